//! A shader returns to its epilog by running off its end. `si-late-branch-lowering` turns several such returns into
//! branches to an empty last block, which no longer says which registers it hands on.

use std::borrow::Cow;

use gcn_tv_mir::{Effects, Function, Inst, Reg};

fn is_return(inst: &&Inst) -> bool {
    inst.opcode.operation == "SI_RETURN_TO_EPILOG"
}

/// A return that other code follows. It emits nothing, so the wave would run on into that.
pub(super) fn misplaced_return(function: &Function) -> Option<&Inst> {
    let mut code = function.insts().filter(|inst| !inst.opcode.effects.contains(Effects::ANNOTATION));
    code.find(is_return).filter(|_| code.next().is_some())
}

/// Gives such a block of the output the return that the input has everywhere.
pub(super) fn restore_return([before, after]: &mut [Cow<Function>; 2]) -> Option<()> {
    let registers =
        |inst: &Inst| inst.regs().map(|operand| (operand.reg, operand.is_undef())).collect::<Vec<(Reg, bool)>>();
    let (first, &last) = (before.insts().find(is_return)?, after.layout.last()?);
    let is_end = after[last].insts.is_empty() && after[last].successors.is_empty();
    let had_end = before.layout.last().is_some_and(|&last| before[last].insts.is_empty());
    let is_uniform = before.insts().filter(is_return).all(|inst| registers(inst) == registers(first));
    (is_end && !had_end && is_uniform).then(|| after.to_mut()[last].insts.push(first.clone()))
}
