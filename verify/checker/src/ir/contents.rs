//! What a function of the IR contains that its translation does not show, and a proof must know of.

use gcn_tv_ir::{Body, CastOperator, Instruction, Operand, Operation, Value, Variable};
use gcn_tv_mir::Function;
use gcn_tv_semantics::translate::space;

use super::IrFunction;

fn instructions(function: &IrFunction) -> impl Iterator<Item = &Instruction> {
    let body = function.module.function(&function.name).and_then(|it| function.module.body(it).ok());
    body.into_iter().flat_map(|body| &body.instructions)
}

/// The translation gives `undef` one value, which is enough for an input.
pub(super) fn has_undef(function: &IrFunction) -> bool {
    instructions(function).flat_map(|it| it.operation.operands()).any(|it| it.value.has_undef())
}

pub(super) fn has_no_poison_in_variables(function: &Function) -> bool {
    fn has_poison(operand: &Operand) -> bool {
        match &operand.value {
            Value::Poison => true,
            Value::Aggregate(parts) => parts.iter().any(has_poison),
            Value::Splat(part) => has_poison(part),
            Value::Expression(operation) => {
                !matches!(**operation, Operation::Cast { .. }) || operation.operands().into_iter().any(has_poison)
            }
            _ => false,
        }
    }
    let is_in_memory = |variable: &&Variable| variable.address_space != space::LOCAL;
    function.ir().is_some_and(|(module, _)| {
        !module.variables.iter().filter(is_in_memory).filter_map(|it| it.initializer.as_ref()).any(has_poison)
    })
}

pub(super) fn addresses_as_numbers(function: &IrFunction) -> usize {
    use CastOperator::{PtrToAddr, PtrToInt};
    instructions(function)
        .filter(|it| matches!(it.operation, Operation::Cast { operator: PtrToInt | PtrToAddr, .. }))
        .count()
}

/// The value of a fence is that of its source, which would not hold rearranged arithmetic apart.
pub(super) fn has_arithmetic_fence(function: &IrFunction) -> bool {
    let mut callees = instructions(function).filter_map(|it| it.operation.call()?.callee_name());
    callees.any(|name| name.starts_with("llvm.arithmetic.fence"))
}

/// Whether two bodies have the same instructions in the same order, whatever their metadata and their names.
pub(super) fn has_same_code(old: &Body, new: &Body) -> bool {
    old.instructions.iter().map(|it| &it.operation).eq(new.instructions.iter().map(|it| &it.operation))
}
