//! The scratch descriptor of a kernel or a shader.
//!
//! A kernel is given its descriptor in registers. For PAL and Mesa the prologue builds one, from the driver's tables or
//! symbols, which are not modelled. So the instructions that build it count as copies from registers that are given.
//! What the prologue does with it from there on is checked as for a kernel.

use std::borrow::Cow;
use std::collections::BTreeSet;

use gcn_tv_mir::{Effects, Function, Inst, InstFlags, Opcode, Operand, PhysReg, RegFile, RegOperand};
use rustc_hash::FxHashSet;

use crate::{Remark, Version};

/// Where the descriptor is taken to be given. Only trap handlers use these registers.
pub(super) const STAND_IN: PhysReg = PhysReg::new(RegFile::Ttmp, 12, 4);

const BUILDERS: [&str; 7] =
    ["S_GETPC_B64", "S_MOV_B32", "S_MOVK_I32", "S_MOV_B64", "S_LOAD_DWORDX2", "S_LOAD_DWORDX4", "S_BITSET0_B32"];

/// The part of the descriptor that an instruction builds.
fn built_by(function: &Function, inst: &Inst) -> Option<PhysReg> {
    let result = inst.regs().next().filter(|it| it.is_def())?.reg.as_physical()?;
    (function.abi.scratch_resource.contains(result) && BUILDERS.contains(&inst.opcode.operation)).then_some(result)
}

/// Replaces the instructions that build it, up to the first that does anything else with it.
pub(super) fn take_as_given(after: &mut Cow<Function>) {
    let (entry, descriptor) = (after.layout[0], after.abi.scratch_resource);
    let (mut insts, mut is_used) = (after[entry].insts.clone(), BTreeSet::new());
    for inst in insts.iter_mut().filter(|inst| inst.opcode.name != "BUNDLE") {
        match built_by(after, inst).filter(|&part| !part.dwords().any(|dword| is_used.contains(&dword))) {
            Some(part) => {
                let given =
                    PhysReg { file: STAND_IN.file, first: STAND_IN.first + part.first - descriptor.first, ..part };
                let operands = vec![RegOperand::write(part).into(), RegOperand::read(given).into()];
                let (line, flags) = (inst.line, inst.flags & InstFlags::IN_BUNDLE);
                *inst = Inst::new(Opcode::named("COPY", after.dialect), operands);
                (inst.line, inst.flags) = (line, flags);
            }
            None => is_used.extend(
                inst.regs()
                    .filter(|it| !it.is_implicit())
                    .filter_map(|it| it.reg.as_physical())
                    .flat_map(PhysReg::dwords),
            ),
        }
    }
    after.to_mut()[entry].insts = insts;
}

/// The fault of a use of the descriptor that follows a call which does not preserve it. A callee keeps its own.
pub(super) fn lost_in_call(function: &Function) -> Option<Remark> {
    let descriptor = Some(function.abi.scratch_resource)
        .filter(|it| ![PhysReg::ABI_SCRATCH_DESCRIPTOR, PhysReg::PRIVATE_RSRC].contains(it))?;
    let destroys =
        |operand: &Operand| matches!(operand, Operand::RegMask(mask) if !function.call_preserves(mask, descriptor));
    let names = |operand: &RegOperand| operand.reg.as_physical().is_some_and(|it| it.overlaps(descriptor));
    let mut seen = FxHashSet::default();
    let mut pending = vec![(*function.layout.first()?, false)];
    while let Some((block, mut is_lost)) = pending.pop() {
        if !seen.insert((block, is_lost)) {
            continue;
        }
        for inst in &function[block].insts {
            let is_call = inst.opcode.effects.contains(Effects::CALL);
            if is_lost && inst.regs().any(|it| names(it) && !it.is_def() && (is_call || !it.is_implicit())) {
                let problem = format!("a call may have destroyed the scratch descriptor: {}", function.show(inst));
                return Some(Remark::new(problem, Version::After, inst.line));
            }
            is_lost &= !inst.regs().any(|it| names(it) && it.is_def());
            is_lost |= inst.operands.iter().any(destroys);
        }
        pending.extend(function[block].successors.iter().map(|successor| (successor.block, is_lost)));
    }
    None
}
