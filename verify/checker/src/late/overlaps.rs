//! Early-clobber results that overlap a part of a source.
//!
//! The allocator allows that where the part is undefined. So it is no fault by itself: the part is made undefined before
//! the instruction, and the proof or the runs show whether it mattered.

use std::borrow::Cow;

use gcn_tv_mir::{Effects, Encoding, Function, Inst, InstFlags, Opcode, PhysReg, RegFlags, RegOperand};

/// The physical result of a vector instruction that is written early, with each source that it overlaps.
fn overlaps(inst: &Inst) -> impl Iterator<Item = (PhysReg, PhysReg)> {
    let opcode = inst.opcode;
    let is_early = |it: &&RegOperand| {
        it.flags.contains(RegFlags::EARLY_CLOBBER) || opcode.effects.contains(Effects::EARLY_CLOBBER)
    };
    let is_plain = opcode.is_vector_alu() && opcode.encoding != Encoding::Matrix;
    let result =
        inst.regs().next().filter(|it| is_plain && it.is_def()).filter(is_early).and_then(|it| it.reg.as_physical());
    let untied =
        inst.operands.iter().zip(opcode.operands).filter(move |(_, spec)| result.is_some() && spec.tied_to.is_none());
    let sources = untied.filter_map(|(operand, _)| operand.as_reg()).filter(|it| !it.is_def() && !it.is_undef());
    sources
        .filter_map(move |source| result.zip(source.reg.as_physical()))
        .filter(|(result, source)| result.overlaps(*source))
}

/// Whether an instruction's early result overlaps sources, and leaves a part of each.
pub(crate) fn overwrites_only_parts(inst: &Inst) -> bool {
    let has_physical_result = || inst.regs().next().is_some_and(|it| it.reg.as_physical().is_some());
    has_physical_result()
        && overlaps(inst).next().is_some()
        && overlaps(inst).all(|(result, source)| !result.contains(source))
}

/// Makes each such part undefined.
pub(super) fn spoil(function: &mut Cow<Function>) {
    if !function.insts().any(overwrites_only_parts) {
        return;
    }
    let opcode = Opcode::named("IMPLICIT_DEF", function.dialect);
    for block in &mut function.to_mut().blocks {
        for inst in std::mem::take(&mut block.insts) {
            for (result, source) in overlaps(&inst).filter(|_| overwrites_only_parts(&inst)) {
                for part in source.dwords().filter(|part| part.overlaps(result)) {
                    let mut spoiler = Inst::new(opcode, vec![RegOperand::write(part).into()]);
                    (spoiler.line, spoiler.flags) = (inst.line, inst.flags & InstFlags::IN_BUNDLE);
                    block.insts.push(spoiler);
                }
            }
            block.insts.push(inst);
        }
    }
}
