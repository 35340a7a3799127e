//! What the IR says of a pointer. These are facts; which of them rule out an alias is for the asker to decide.

use std::sync::Arc;

use super::module::IrModule;
use super::token::Tokens;
use super::types::{Type, address_space};

/// How many values one question may visit, so that its cost does not grow with the function.
const MAX_STEPS: usize = 64;

/// The words that may stand between `getelementptr` and its type.
const GEP_FLAGS: [&str; 3] = ["inbounds", "nuw", "nusw"];

/// The intrinsics whose result is based on their first operand.
const PASS_POINTERS_ON: [&str; 4] =
    ["@llvm.ptrmask.", "@llvm.amdgcn.make.buffer.rsrc", "@llvm.launder.invariant.group", "@llvm.strip.invariant.group"];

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
    /// The result of a call that is marked `noalias`.
    Allocated,
    /// The segment that holds a kernel's arguments.
    KernelArguments,
    /// A pointer that was read from memory.
    Loaded {
        /// The address space that it was read from.
        from: u32,
    },
    /// Anything else. It may be based on any other object.
    Unknown,
}

/// How a value is made.
enum Step<'a> {
    /// From another pointer, at a distance that may be known.
    From(&'a str, Option<i64>),
    OneOf(Vec<&'a str>),
    Object(ObjectKind),
}

/// The IR as one function sees it.
pub(super) struct Scope<'a> {
    pub module: &'a IrModule,
    pub function: usize,
}

/// The value in `TYPE VALUE`: a name, or a constant expression.
fn value_of(operand: &str) -> &str {
    let mut tokens = Tokens::new(operand);
    let mut last = "";
    loop {
        let rest = tokens.rest.trim_start();
        match tokens.next() {
            None => return last,
            Some("getelementptr" | "bitcast" | "addrspacecast" | "inttoptr" | "select") => return rest,
            Some(token) => last = token,
        }
    }
}

/// The address space of the pointer type that starts `text`. With typed pointers, the outermost comes last.
fn space_of_type(text: &str) -> u32 {
    let mut tokens = Tokens::new(text);
    let (mut space, mut stated) = (0, 0);
    while let Some(token) = tokens.peek() {
        if token == "addrspace" {
            stated = address_space(&mut tokens).unwrap_or(0);
            continue;
        }
        tokens.next();
        match token {
            "ptr" if !text.contains('*') => return address_space(&mut tokens).unwrap_or(0),
            "*" => space = std::mem::take(&mut stated),
            "getelementptr" | "bitcast" | "addrspacecast" => break,
            _ if token.starts_with('@') => break,
            _ => {}
        }
    }
    space
}

impl<'a> Scope<'a> {
    /// The IR's spelling of a [`crate::Pointee::Ir`].
    fn value(&self, pointee: &'a str) -> &'a str {
        match pointee.strip_prefix("%ir.") {
            Some(name) => self.module.local(self.function, name).map_or(pointee, |local| local.name),
            None => value_of(pointee.trim_matches('`')),
        }
    }

    pub fn address_space(&self, pointee: &'a str) -> u32 {
        match pointee.strip_prefix('`') {
            Some(typed) => space_of_type(typed),
            None => self.step(self.value(pointee)).1,
        }
    }

    pub fn pointer(&self, pointee: &'a str) -> Pointer {
        let (mut base, mut offset) = (self.value(pointee), 0_i64);
        for _ in 0..MAX_STEPS {
            let (Step::From(from, Some(distance)), _) = self.step(base) else { break };
            let Some(sum) = offset.checked_add(distance) else { break };
            (base, offset) = (from, sum);
        }
        let objects = self.objects(base);
        let (base, offset) = self.with_variable_indices(base, offset).unwrap_or((base.into(), offset));
        Pointer { base, offset, objects }
    }

    /// Spells a chain of `getelementptr` out as its start plus multiples of variables, and adds the rest to `offset`.
    fn with_variable_indices(&self, mut value: &'a str, mut offset: i64) -> Option<(Arc<str>, i64)> {
        let mut terms = Vec::new();
        for _ in 0..MAX_STEPS {
            let local = value.strip_prefix('%').and_then(|name| self.module.local(self.function, name));
            let mut tokens = Tokens::new(local.map_or("", |local| local.text));
            if !tokens.eat("getelementptr") {
                break;
            }
            while GEP_FLAGS.iter().any(|flag| tokens.eat(flag)) {}
            let mut items = tokens.items();
            items.retain(|item| !item.starts_with('!'));
            let [ty, from, indices @ ..] = &items[..] else { return None };
            let is_variable = |index: &str| value_of(index).parse::<i64>().is_err();
            let mut constants: Vec<_> = indices.iter().map(|&it| if is_variable(it) { "i32 0" } else { it }).collect();
            let distance = self.distance(ty, &constants)?;
            for (at, index) in indices.iter().enumerate().filter(|(_, index)| is_variable(index)) {
                constants[at] = "i32 1";
                terms.push(format!(" + {} * {index}", self.distance(ty, &constants)?.checked_sub(distance)?));
                constants[at] = "i32 0";
            }
            (value, offset) = (value_of(from), offset.checked_add(distance)?);
        }
        terms.sort_unstable();
        Some(((value.to_owned() + &terms.concat()).into(), offset))
    }

    fn objects(&self, value: &'a str) -> Vec<Object> {
        let (mut values, mut objects) = (vec![value], Vec::new());
        let mut next = 0;
        while let Some(&name) = values.get(next)
            && values.len() <= MAX_STEPS
        {
            next += 1;
            let sources = match self.step(name) {
                (Step::From(from, _), _) => vec![from],
                (Step::OneOf(choices), _) => choices,
                (Step::Object(kind), address_space) => {
                    objects.push(Object { name: name.into(), kind, address_space });
                    continue;
                }
            };
            for source in sources.into_iter().take(MAX_STEPS + 1) {
                if !values.contains(&source) {
                    values.push(source);
                }
            }
        }
        if next < values.len() || objects.is_empty() {
            let address_space = self.step(value).1;
            return vec![Object { name: value.into(), kind: ObjectKind::Unknown, address_space }];
        }
        objects
    }

    /// How `value` is made, and its address space.
    fn step(&self, value: &'a str) -> (Step<'a>, u32) {
        let step = match value.split_at_checked(1) {
            Some(("%", name)) => self.module.local(self.function, name).and_then(|local| match local.is_parameter {
                true => Some(parameter(local.text)),
                false => self.operation(local.text, false),
            }),
            Some(("@", _)) => self.module.global(value).and_then(variable),
            _ => self.operation(value, true),
        };
        step.unwrap_or((Step::Object(ObjectKind::Unknown), 0))
    }

    fn operation(&self, text: &'a str, is_constant: bool) -> Option<(Step<'a>, u32)> {
        let mut tokens = Tokens::new(text);
        let opcode = tokens.next()?;
        while GEP_FLAGS.iter().any(|flag| tokens.eat(flag)) {}
        if is_constant && !tokens.eat("(") {
            return None;
        }
        let rest = tokens.rest;
        let mut items = tokens.items();
        items.retain(|item| !item.starts_with('!'));
        let unknown = Step::Object(ObjectKind::Unknown);
        Some(match (opcode, &items[..]) {
            ("getelementptr", [ty, from, indices @ ..]) => {
                (Step::From(value_of(from), self.distance(ty, indices)), space_of_type(from))
            }
            ("bitcast" | "addrspacecast" | "inttoptr", [cast]) => {
                let (from, to) = cast.rsplit_once(" to ")?;
                let distance = (opcode == "bitcast").then_some(0);
                (if opcode == "inttoptr" { unknown } else { Step::From(value_of(from), distance) }, space_of_type(to))
            }
            ("select", [_, a, b]) => (Step::OneOf(vec![value_of(a), value_of(b)]), space_of_type(a)),
            ("phi", [first, ..]) => {
                let incoming = items.iter().map(|item| Some(Tokens::new(item.rsplit_once('[')?.1).item()));
                (Step::OneOf(incoming.collect::<Option<_>>()?), space_of_type(first.rsplit_once('[')?.0))
            }
            ("load", [ty, from, ..]) => {
                (Step::Object(ObjectKind::Loaded { from: space_of_type(from) }), space_of_type(ty))
            }
            ("alloca", _) => {
                let stated = items.iter().find(|item| item.starts_with("addrspace"));
                (
                    Step::Object(ObjectKind::Alloca),
                    stated.map_or(Some(0), |item| address_space(&mut Tokens::new(item)))?,
                )
            }
            _ if rest.contains("@llvm.amdgcn.kernarg.segment.ptr(") => (Step::Object(ObjectKind::KernelArguments), 4),
            ("call" | "tail", [call, ..]) if PASS_POINTERS_ON.iter().any(|name| call.contains(name)) => {
                let first = Tokens::new(call.split_once('@')?.1.split_once('(')?.1).item();
                (Step::From(value_of(first), None), space_of_type(call))
            }
            // Which field it takes is not followed.
            ("extractvalue", _) => (unknown, 0),
            ("call" | "tail", [call, ..]) if self.allocates(call) => {
                (Step::Object(ObjectKind::Allocated), space_of_type(call))
            }
            _ => (unknown, space_of_type(items.first()?)),
        })
    }

    /// Whether a call or its callee says that the result is `noalias`.
    fn allocates(&self, call: &str) -> bool {
        let first = Tokens::new(call).find(|token| token.starts_with(['@', '%']) || *token == "noalias");
        first.is_some_and(|token| token == "noalias" || self.module.allocates(token))
    }

    /// The bytes that a `getelementptr` adds, if all of its indices are constants.
    fn distance(&self, ty: &'a str, indices: &[&str]) -> Option<i64> {
        let indices: Vec<i64> = indices.iter().map(|index| value_of(index).parse().ok()).collect::<Option<_>>()?;
        let Some((first, inner)) = indices.split_first() else { return Some(0) };
        let whole = Type::parse(ty, &|name| self.module.global(name)?.trim_start().strip_prefix("type"))?;
        let start = (first.checked_mul(whole.size.try_into().ok()?)?, &whole);
        let (distance, _) = inner.iter().try_fold(start, |(distance, ty), &index| {
            let (offset, part) = ty.part(index)?;
            Some((distance.checked_add(offset)?, part))
        })?;
        Some(distance)
    }
}

fn parameter(text: &str) -> (Step<'_>, u32) {
    let has = |word| Tokens::new(text).any(|token| token == word);
    let kind =
        ObjectKind::Argument { noalias: has("noalias") || has("byval"), readonly: has("readonly") || has("readnone") };
    (Step::Object(kind), space_of_type(text))
}

fn variable(text: &str) -> Option<(Step<'_>, u32)> {
    let mut tokens = Tokens::new(text);
    let mut space = 0;
    loop {
        match tokens.peek()? {
            "addrspace" => space = address_space(&mut tokens)?,
            // The linker may put another definition in its place.
            "ifunc" | "weak" | "linkonce" if text.contains(" alias ") || text.contains("ifunc ") => return None,
            "alias" => {
                let aliasee = *tokens.items().get(1)?;
                return Some((Step::From(value_of(aliasee), Some(0)), space_of_type(aliasee)));
            }
            word @ ("global" | "constant") => {
                return Some((Step::Object(ObjectKind::Global { constant: word == "constant" }), space));
            }
            _ => _ = tokens.next(),
        }
    }
}
