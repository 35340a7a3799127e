//! A shader returns to its epilog by running off its end. `si-late-branch-lowering` turns several such returns into
//! branches to an empty last block, which no longer says which registers it hands on.

use std::borrow::Cow;
use std::collections::BTreeSet;

use gcn_tv_ir::Type;
use gcn_tv_mir::{
    BlockId, CallingConvention, Dialect, Effects, Function, Inst, Opcode, PhysReg, Reg, RegFile, RegFlags, RegOperand,
    Traits,
};
use gcn_tv_semantics::timing;

use crate::lowering::written_dwords;
use crate::observed::just_ends;

fn is_return(inst: &&Inst) -> bool {
    inst.opcode.operation == "SI_RETURN_TO_EPILOG"
}

/// A return that other code follows. It emits nothing, so the wave would run on into that.
pub(super) fn misplaced_return(function: &Function) -> Option<&Inst> {
    let mut code = function.insts().filter(|inst| !inst.opcode.effects.contains(Effects::ANNOTATION));
    code.find(is_return).filter(|_| code.next().is_some())
}

/// Gives such a block of the output the return that the input has everywhere, though some may leave a register undefined.
pub(super) fn restore_return([before, after]: &mut [Cow<Function>; 2]) -> Option<()> {
    let registers = |inst: &Inst| inst.regs().map(|operand| operand.reg).collect::<Vec<Reg>>();
    let (mut first, last) = (before.insts().find(is_return)?.clone(), empty_end(after)?);
    first.regs_mut().for_each(|operand| operand.flags.remove(RegFlags::UNDEF));
    let is_uniform = before.insts().filter(is_return).all(|inst| registers(inst) == registers(&first));
    is_uniform.then(|| after.to_mut()[last].insts.push(first))
}

/// The last block, if it does nothing but wait and no return is left.
fn empty_end(function: &Function) -> Option<BlockId> {
    let is_idle = |inst: &Inst| inst.opcode.is(Traits::DEBUG) || timing::of(inst, function.target).is_some();
    let is_end = |block: &BlockId| function[*block].insts.iter().all(is_idle) && function[*block].successors.is_empty();
    function.layout.last().copied().filter(|block| is_end(block) && !function.insts().any(|inst| is_return(&inst)))
}

/// The same, in a shader that has results.
fn end_block(function: &Function) -> Option<BlockId> {
    empty_end(function).filter(|_| has_epilog(function))
}

fn has_epilog(function: &Function) -> bool {
    // Older releases leave the key out, and so does `-simplify-mir` where it is true.
    let is_void = function.ir().is_some_and(|(_, definition)| definition.result == Type::Void)
        && function.header_entry("machineFunctionInfo.returnsVoid").is_none();
    matches!(function.abi.convention, CallingConvention::PixelShader | CallingConvention::Shader) && !is_void
}

/// Whether a shader with results runs off the end of a block that is no such block.
pub(super) fn ends_with_work(function: &Function) -> bool {
    has_epilog(function)
        && function.layout.last().is_some_and(|&it| just_ends(&function[it]))
        && empty_end(function).is_none()
}

/// Whether the input has such a block, and the output has a way to end that does not lead off the end of its code.
pub(super) fn loses_end(before: &Function, after: &Function) -> bool {
    let dead_ends = |function: &Function| function.layout.iter().filter(|&&it| just_ends(&function[it])).count();
    end_block(before).is_some() && (end_block(after).is_none() || dead_ends(after) > dead_ends(before))
}

/// Where both have such a block, the epilog may read any register. So a proof must show all that either of them writes.
pub(super) fn show_all(functions: &mut [Cow<Function>; 2]) -> Option<()> {
    let ends = [end_block(&functions[0])?, end_block(&functions[1])?];
    let written: BTreeSet<PhysReg> = functions.iter().flat_map(|function| written_dwords(function)).collect();
    let shown = written.into_iter().filter(|it| it.file != RegFile::Special).chain([PhysReg::MODE, PhysReg::EXEC]);
    let operands = shown.map(|it| RegOperand { flags: RegFlags::IMPLICIT, ..RegOperand::read(it) }.into());
    let marker = Inst::new(Opcode::named("FAKE_USE", Dialect::default()), operands.collect());
    functions.iter_mut().zip(ends).for_each(|(function, end)| function.to_mut()[end].insts.push(marker.clone()));
    Some(())
}
