//! What the IR says of a pointer. These are facts; which of them rule out an alias is for the asker to decide.

use std::sync::{Arc, LazyLock};

use gcn_tv_ir::{self as ir, Call, CastOperator, DataLayout, LocalId, Operand, Operation, Type, Value, spell, unquote};

/// llc takes this layout, whatever the module states.
static LAYOUT: LazyLock<DataLayout> = LazyLock::new(DataLayout::default);

/// How many values one question may visit, so that its cost does not grow with the function.
const MAX_STEPS: usize = 64;

/// The intrinsics whose result is based on their first operand.
const PASS_POINTERS_ON: [&str; 4] =
    ["llvm.ptrmask.", "llvm.amdgcn.make.buffer.rsrc", "llvm.launder.invariant.group", "llvm.strip.invariant.group"];

/// A pointer of the embedded IR.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pointer {
    /// The value that it is a constant distance from, in the same address space; often itself. Within a loop, that
    /// holds between values of one iteration. Variable indices are spelt out, as in `%p + 4 * i64 %i`.
    pub base: Arc<str>,
    /// That distance in bytes, without the memory operand's own offset.
    pub offset: i64,
    /// It is based on one of these, through `getelementptr`, casts, `phi` and `select`. There is at least one.
    pub objects: Vec<Object>,
}

/// A value that pointers are based on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Object {
    /// Its name in the IR, such as `%p` or `@lds`.
    pub name: Arc<str>,
    /// What it is.
    pub kind: ObjectKind,
    /// The address space of its own type.
    pub address_space: u32,
}

/// Where an [`Object`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ObjectKind {
    /// A parameter of the function.
    Argument {
        /// It is `noalias` or `byval`.
        noalias: bool,
        /// It is `readonly` or `readnone`.
        readonly: bool,
    },
    /// A global variable.
    Global {
        /// It is `constant`.
        constant: bool,
    },
    /// An `alloca`.
    Alloca,
    /// The segment that holds a kernel's arguments.
    KernelArguments,
    /// A pointer that was read from memory.
    Loaded {
        /// The address space that it was read from.
        from: u32,
    },
    /// Anything else. It may be based on any other object.
    Unknown,
    /// The result of a call that is marked `noalias`.
    Allocated,
}

/// How a value is made.
enum Step<'a> {
    /// From another pointer, at a distance that may be known.
    From(&'a Operand, Option<i64>),
    OneOf(Vec<&'a Operand>),
    Object(ObjectKind),
}

/// The IR as one function sees it.
pub(super) struct Scope<'a> {
    pub module: &'a ir::Module,
    pub function: &'a ir::Function,
    /// Unless it cannot be read.
    pub body: Option<&'a ir::Body>,
}

impl<'a> Scope<'a> {
    /// The value that is called `name`, without a sigil.
    pub fn local(&self, name: &str) -> Option<LocalId> {
        let name = unquote(name);
        let parameter =
            || self.function.parameters.iter().position(|it| *it.name == *name).map(|at| LocalId(at as u32));
        self.body.map_or_else(parameter, |body| body.local_named(&name))
    }

    /// The instruction that defines a value.
    pub fn definition(&self, local: LocalId) -> Option<&'a ir::Instruction> {
        let body = self.body?;
        Some(&body[body[local].definition?])
    }

    fn name_and_type(&self, local: LocalId) -> (&'a str, &'a Type) {
        match self.body {
            Some(body) => (&body[local].name, &body[local].ty),
            None => (&self.function.parameters[local.0 as usize].name, &self.function.parameters[local.0 as usize].ty),
        }
    }

    /// The value that a [`crate::Pointee::Ir`] names.
    fn value(&self, pointee: &str) -> Option<Operand> {
        if let Some(name) = pointee.strip_prefix("%ir.") {
            let local = self.local(name)?;
            return Some(Operand { ty: self.name_and_type(local).1.clone(), value: Value::Local(local) });
        }
        if !pointee.starts_with('@') {
            return self.module.parse_constant(pointee.trim_matches('`'));
        }
        let name = unquote(pointee);
        let of_alias = || self.module.alias(&name)?.aliasee.ty.address_space();
        let space = self.module.variable(&name).map(|variable| variable.address_space).or_else(of_alias);
        Some(Operand { ty: Type::Pointer(space.unwrap_or(0)), value: Value::Global(name.into()) })
    }

    /// A name that no other value has.
    pub fn name(&self, value: &Value) -> String {
        match value {
            Value::Local(local) => spell('%', self.name_and_type(*local).0),
            Value::Global(name) => spell('@', name),
            constant => format!("{constant:?}"),
        }
    }

    pub fn address_space(&self, pointee: &str) -> u32 {
        self.value(pointee).and_then(|value| value.ty.address_space()).unwrap_or(0)
    }

    pub fn pointer(&self, pointee: &str) -> Pointer {
        let Some(value) = self.value(pointee) else {
            let objects = vec![Object { name: pointee.into(), kind: ObjectKind::Unknown, address_space: 0 }];
            return Pointer { base: pointee.into(), offset: 0, objects };
        };
        let (mut base, mut offset) = (&value, 0_i64);
        for _ in 0..MAX_STEPS {
            let Step::From(from, Some(distance)) = self.step(base) else { break };
            let Some(sum) = offset.checked_add(distance) else { break };
            (base, offset) = (from, sum);
        }
        let objects = self.objects(base);
        let (base, offset) =
            self.with_variable_indices(base, offset).unwrap_or_else(|| (self.name(&base.value), offset));
        Pointer { base: base.into(), offset, objects }
    }

    /// Spells a chain of `getelementptr` out as its start plus multiples of variables, and adds the rest to `offset`.
    fn with_variable_indices(&self, mut value: &'a Operand, mut offset: i64) -> Option<(String, i64)> {
        let mut terms = Vec::new();
        for _ in 0..MAX_STEPS {
            let Value::Local(local) = value.value else { break };
            let operation = self.definition(local).map(|instruction| &instruction.operation);
            let Some(Operation::GetElementPtr { element, pointer, indices, .. }) = operation else { break };
            let (distance, variables) = distance(element, indices)?;
            terms
                .extend(variables.iter().map(|(scale, it)| format!(" + {scale} * {} {}", it.ty, self.name(&it.value))));
            (value, offset) = (pointer, offset.checked_add(distance)?);
        }
        terms.sort_unstable();
        Some((self.name(&value.value) + &terms.concat(), offset))
    }

    fn objects(&self, value: &'a Operand) -> Vec<Object> {
        let object = |value: &Operand, kind| Object {
            name: self.name(&value.value).into(),
            kind,
            address_space: value.ty.address_space().unwrap_or(0),
        };
        let (mut values, mut objects) = (vec![value], Vec::new());
        let mut next = 0;
        while let Some(&current) = values.get(next)
            && values.len() <= MAX_STEPS
        {
            next += 1;
            let sources = match self.step(current) {
                Step::From(from, _) => vec![from],
                Step::OneOf(choices) => choices,
                Step::Object(kind) => {
                    objects.push(object(current, kind));
                    continue;
                }
            };
            for source in sources {
                if values.len() <= MAX_STEPS && !values.contains(&source) {
                    values.push(source);
                }
            }
        }
        if next < values.len() || objects.is_empty() { vec![object(value, ObjectKind::Unknown)] } else { objects }
    }

    fn step(&self, value: &'a Operand) -> Step<'a> {
        let step = match &value.value {
            Value::Local(local) => match self.function.parameters.get(local.0 as usize) {
                Some(ir::Parameter { attributes, .. }) => Some(Step::Object(ObjectKind::Argument {
                    noalias: attributes.has("noalias") || attributes.has("byval"),
                    readonly: attributes.has("readonly") || attributes.has("readnone"),
                })),
                None => self.definition(*local).and_then(|instruction| self.operation(&instruction.operation)),
            },
            Value::Global(name) => match self.module.variable(name) {
                Some(variable) => Some(Step::Object(ObjectKind::Global { constant: variable.is_constant })),
                // The linker may put another definition in an alias's place.
                None => (self.module.alias(name).filter(|alias| !alias.is_ifunc && !alias.linkage.is_interposable()))
                    .map(|alias| Step::From(&alias.aliasee, Some(0))),
            },
            Value::Expression(operation) => self.operation(operation),
            _ => None,
        };
        step.unwrap_or(Step::Object(ObjectKind::Unknown))
    }

    fn operation(&self, operation: &'a Operation) -> Option<Step<'a>> {
        Some(match operation {
            Operation::GetElementPtr { element, pointer, indices, .. } => {
                Step::From(pointer, distance(element, indices).filter(|it| it.1.is_empty()).map(|it| it.0))
            }
            Operation::Cast { operator: CastOperator::BitCast, operand, .. } => Step::From(operand, Some(0)),
            Operation::Cast { operator: CastOperator::AddrSpaceCast, operand, .. } => Step::From(operand, None),
            Operation::Select { if_true, if_false, .. } => Step::OneOf(vec![if_true, if_false]),
            Operation::Phi { incoming, .. } => Step::OneOf(incoming.iter().map(|it| &it.0).collect()),
            Operation::Load { access, .. } => {
                Step::Object(ObjectKind::Loaded { from: access.pointer.ty.address_space()? })
            }
            Operation::Alloca { .. } => Step::Object(ObjectKind::Alloca),
            Operation::Call(call) => return self.call(call),
            _ => return None,
        })
    }

    fn call(&self, call: &'a Call) -> Option<Step<'a>> {
        let name = call.callee_name().map_or("", |name| name);
        let declaration = self.module.function(name).filter(|callee| !callee.is_definition());
        if name == "llvm.amdgcn.kernarg.segment.ptr" {
            Some(Step::Object(ObjectKind::KernelArguments))
        } else if PASS_POINTERS_ON.iter().any(|start| name.starts_with(start)) {
            Some(Step::From(&call.arguments.first()?.operand, None))
        } else {
            let is_fresh = call.result_attributes.has("noalias") || declaration?.result_attributes.has("noalias");
            is_fresh.then_some(Step::Object(ObjectKind::Allocated))
        }
    }
}

/// The bytes that the constant indices of a `getelementptr` add, and each other index with the bytes of its unit.
fn distance<'a>(element: &Type, indices: &'a [Operand]) -> Option<(i64, Vec<(i64, &'a Operand)>)> {
    let (mut ty, mut bytes, mut variables) = (element, 0_i64, Vec::new());
    for (position, index) in indices.iter().enumerate() {
        let constant = if let Value::Integer(integer) = &index.value { integer.to_i64() } else { None };
        match ty {
            _ if position == 0 => {}
            Type::Struct(fields) => {
                let field = usize::try_from(constant?).ok()?;
                bytes = bytes.checked_add((*LAYOUT.field_offsets(fields).get(field)?).try_into().ok()?)?;
                ty = &fields.fields[field];
                continue;
            }
            Type::Vector(_, element) if LAYOUT.bits(element) != LAYOUT.alloc_size(element) * 8 => return None,
            _ => ty = ty.part(0)?,
        }
        let unit = i64::try_from(LAYOUT.alloc_size(ty)).ok().filter(|_| !matches!(ty, Type::Opaque(_)))?;
        match constant {
            Some(constant) => bytes = bytes.checked_add(constant.checked_mul(unit)?)?,
            None => variables.push((unit, index)),
        }
    }
    Some((bytes, variables))
}
