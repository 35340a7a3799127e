//! Allocas and variables: where they lie, which one a pointer is based on, and whose address may be seen.

use gcn_tv_ir::{self as ir, Body, CastOperator, InstId, LocalId, Module, Name, Operation, Type, Value};
use gcn_tv_mir::{FrameIndex, FrameObject, GenericType, Operand, Symbol, VReg};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Outcome, Translator};
use crate::translate::space;

/// How many sums and casts back a pointer is followed.
const DEPTH: usize = 32;

pub(super) struct Objects<'a> {
    module: &'a Module,
    body: &'a Body,
    /// The allocas and the variables whose addresses may be seen.
    escaping: FxHashSet<Value>,
    frame: FxHashMap<InstId, FrameIndex>,
    lds_variables: Vec<Name>,
}

/// What a pointer is computed from.
pub(super) struct Base<'a> {
    pub pointer: &'a ir::Operand,
    /// The distance from it, if that is a constant.
    pub offset: Option<i64>,
}

impl<'a> Objects<'a> {
    pub fn new(module: &'a Module, body: &'a Body) -> Self {
        let mut pending: Vec<_> = body.instructions.iter().flat_map(|it| shown_operands(&it.operation)).collect();
        let mut escaping = FxHashSet::default();
        while let Some(operand) = pending.pop() {
            let sources = match &operand.value {
                _ if !escaping.insert(operand.value.clone()) => continue,
                Value::Local(local) => body[*local].definition.map(|id| &body[id].operation),
                Value::Expression(operation) => Some(&**operation),
                Value::Aggregate(_) | Value::Splat(_) => {
                    escaping.extend(globals_in(operand).into_iter().cloned().map(Value::Global));
                    None
                }
                _ => None,
            };
            let carries = |operation: &&Operation| {
                !matches!(operation, Operation::Load { .. } | Operation::AtomicRmw { .. } | Operation::CmpXchg { .. })
            };
            pending.extend(sources.filter(carries).into_iter().flat_map(Operation::operands));
        }
        let in_lds = |name: &&Name| {
            module.variable(name).is_some_and(|it| matches!(it.address_space, space::LOCAL | space::REGION))
        };
        let lds_variables = named_globals(body).into_iter().filter(in_lds).cloned().collect();
        Self { module, body, escaping, frame: FxHashMap::default(), lds_variables }
    }

    /// The sizes of the allocas that escape, the variables in LDS, and whether one of those does.
    pub fn summary(self) -> (Vec<u64>, Vec<Name>, bool) {
        let allocas = self.allocas().filter(|(id, _)| self.escapes(*id)).map(|(_, size)| size).collect();
        let lds_escapes = self.lds_variables.iter().any(|name| self.escaping.contains(&Value::Global(name.clone())));
        (allocas, self.lds_variables, lds_escapes)
    }

    fn escapes(&self, alloca: InstId) -> bool {
        self.body[alloca].result.is_some_and(|local| self.escaping.contains(&Value::Local(local)))
    }

    /// Those of the entry block whose size is fixed, with that size.
    fn allocas(&self) -> impl Iterator<Item = (InstId, u64)> {
        self.body.blocks[0].instructions().filter_map(|id| Some((id, self.alloca_size(&self.body[id].operation)?)))
    }

    fn alloca_size(&self, operation: &Operation) -> Option<u64> {
        let Operation::Alloca { element, count, .. } = operation else { return None };
        self.module.layout.alloc_size(element).checked_mul(count.as_ref().map_or(Some(1), ir::Operand::to_u64)?)
    }

    fn operation_of(&self, operand: &'a ir::Operand) -> Option<&'a Operation> {
        match &operand.value {
            Value::Local(local) => Some(&self.body[self.body[*local].definition?].operation),
            Value::Expression(operation) => Some(operation),
            _ => None,
        }
    }

    pub fn base(&self, mut pointer: &'a ir::Operand) -> Base<'a> {
        let mut offset = Some(0_i64);
        for _ in 0..DEPTH {
            pointer = match self.operation_of(pointer) {
                Some(Operation::GetElementPtr { element, pointer, indices, .. }) => {
                    offset =
                        offset.zip(constant_offset(self.module, element, indices)).and_then(|(a, b)| a.checked_add(b));
                    pointer
                }
                Some(Operation::Cast { operator: CastOperator::BitCast, operand, .. }) => operand,
                Some(Operation::Cast { operator: CastOperator::AddrSpaceCast, operand, .. })
                    if pointer.ty.address_space() == Some(space::FLAT) =>
                {
                    operand
                }
                _ => break,
            };
        }
        Base { pointer, offset }
    }

    /// The size of the alloca or the variable that an operand is.
    pub fn size(&self, object: &'a ir::Operand) -> Option<u64> {
        match &object.value {
            Value::Global(name) => {
                let variable = self.module.variable(name).filter(|it| it.linkage != ir::Linkage::ExternWeak)?;
                Some(self.module.layout.alloc_size(&variable.ty)).filter(|&size| size > 0)
            }
            _ => self.alloca_size(self.operation_of(object)?),
        }
    }

    pub fn is_object(&self, pointer: &'a ir::Operand) -> bool {
        self.size(pointer).is_some()
    }

    /// How many bytes can be read from where a call's result or an object starts.
    pub fn readable(&self, base: &'a ir::Operand) -> Option<u64> {
        self.size(base).or_else(|| self.operation_of(base)?.call()?.result_attributes.integer("dereferenceable"))
    }

    /// Whether a `getelementptr` with these operands is sure to stay within its object.
    pub fn stays_inside(&self, pointer: &'a ir::Operand, element: &Type, indices: &[ir::Operand]) -> bool {
        let base = self.base(pointer);
        let ends = base
            .offset
            .zip(constant_offset(self.module, element, indices))
            .map(|(start, step)| [start, start.saturating_add(step)]);
        let room = self.readable(base.pointer).filter(|_| indices.len() == 1);
        ends.zip(room)
            .is_some_and(|(ends, room)| ends.iter().all(|&end| u64::try_from(end).is_ok_and(|end| end <= room)))
    }
}

/// The operands of an instruction whose values may be seen, and not only used as addresses or passed on.
fn shown_operands(operation: &Operation) -> Vec<&ir::Operand> {
    match operation {
        Operation::Store { value, .. } | Operation::AtomicRmw { value, .. } => vec![value],
        Operation::CmpXchg { expected, new, .. } => vec![expected, new],
        Operation::Ret { .. } | Operation::Cast { operator: CastOperator::PtrToInt | CastOperator::PtrToAddr, .. } => {
            operation.operands()
        }
        Operation::Call(call) if !call.callee_name().is_some_and(|name| name.starts_with("llvm.")) => {
            operation.operands()
        }
        _ => operation
            .operands()
            .into_iter()
            .filter(|it| matches!(it.value, Value::Expression(_)) && it.ty.address_space().is_none())
            .collect(),
    }
}

/// The globals that a function names, each once.
pub fn named_globals(body: &Body) -> Vec<&Name> {
    let operands = body.instructions.iter().flat_map(|instruction| instruction.operation.operands());
    let mut names: Vec<_> = operands.flat_map(globals_in).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// The globals that a constant names.
pub(super) fn globals_in(operand: &ir::Operand) -> Vec<&Name> {
    match &operand.value {
        Value::Global(name) => vec![name],
        Value::Expression(operation) => operation.operands().into_iter().flat_map(globals_in).collect(),
        Value::Aggregate(parts) => parts.iter().flat_map(globals_in).collect(),
        Value::Splat(element) => globals_in(element),
        _ => Vec::new(),
    }
}

/// What a `getelementptr` adds, if its indices are constants.
pub(super) fn constant_offset(module: &Module, element: &Type, indices: &[ir::Operand]) -> Option<i64> {
    let (mut offset, mut current) = (0_i64, None::<&Type>);
    for index in indices {
        let number =
            if let Value::Integer(integer) = &index.value { integer.to_i64()? } else { index.to_u64()? as i64 };
        let next = current.map_or(Some(element), |it| it.part(number as u64))?;
        offset = offset.checked_add(match current.replace(next) {
            Some(Type::Struct(fields)) => module.layout.field_offsets(fields)[number as usize] as i64,
            _ => number.checked_mul(module.layout.alloc_size(next) as i64)?,
        })?;
    }
    Some(offset)
}

impl<'a> Translator<'a> {
    /// Gives each alloca a frame object. llc numbers them in order. Between two versions of the IR only those that
    /// escape must correspond, and no pass removes one of them.
    pub(super) fn lay_out_frame(&mut self) -> Outcome<()> {
        let mut allocas: Vec<_> = self.objects.allocas().collect();
        if !self.is_compiled() {
            allocas.sort_by_key(|&(id, _)| !self.objects.escapes(id));
        }
        for ((id, size), number) in allocas.into_iter().zip(0..) {
            let Operation::Alloca { align, address_space: space::PRIVATE, .. } = self.body[id].operation else {
                return self.refuse("an `alloca` outside scratch memory");
            };
            let index = FrameIndex { fixed: false, id: number };
            let theirs = self.surroundings.machine.iter().flat_map(|it| &it.frame).find(|it| it.index == index);
            let object = theirs.filter(|it| it.size >= size && it.alignment >= align).cloned();
            if self.is_compiled() && object.is_none() && self.objects.escapes(id) {
                self.doubt = Some("the output has no frame object for an `alloca`");
            }
            self.out.function.frame.push(object.unwrap_or_else(|| FrameObject::new(index, size.max(1), align)));
            self.objects.frame.insert(id, index);
        }
        Ok(())
    }

    pub(super) fn frame_index(&self, local: LocalId) -> Option<FrameIndex> {
        self.objects.frame.get(&self.body[local].definition?).copied()
    }

    pub(super) fn alloca(&mut self, id: InstId) -> Outcome<VReg> {
        match self.objects.frame.get(&id) {
            Some(&index) => {
                Ok(self.out.pure("G_FRAME_INDEX", GenericType::pointer(space::PRIVATE), [Operand::Frame(index)]))
            }
            None => self.refuse("an `alloca` that grows the stack"),
        }
    }

    /// The address of a global. Compiled code has that of a variable in LDS as a number.
    pub(super) fn global(&mut self, name: &Name, ty: GenericType) -> VReg {
        let variable = self.module.variable(name).filter(|it| matches!(it.address_space, space::LOCAL | space::REGION));
        if let Some((variable, machine)) = variable.zip(self.surroundings.machine.as_ref()) {
            let is_dynamic = self.module.layout.alloc_size(&variable.ty) == 0;
            let is_alone =
                self.objects.lds_variables.len() == 1 && self.out.function.attribute("amdgpu-lds-size").is_none();
            let address = self
                .module
                .absolute_address(variable)
                .or(is_dynamic.then_some(machine.lds_size.into()))
                .or(is_alone.then_some(0));
            match address
                .filter(|_| self.out.function.abi.is_entry || variable.metadata.get("absolute_symbol").is_some())
            {
                Some(address) => return self.out.constant(ty, address as i64),
                None => self.doubt = Some("the output does not say where it has put a variable in LDS"),
            }
        }
        let symbol = Symbol { name: gcn_tv_ir::spell('@', name).into(), offset: 0, target_flags: None };
        self.out.pure("G_GLOBAL_VALUE", ty, [Operand::Symbol(symbol.into())])
    }
}
