//! What a function shows when it just ends, as many of LLVM's tests do.
//!
//! Such a function has no live-out registers, so a pass may delete whatever it computes. But a value that nothing uses
//! and that the pass kept is plainly meant as a result, and should still be the same.

use std::collections::BTreeMap;

use gcn_tv_mir::{Bank, Block, Effects, Function, Inst, PhysReg, Reg, RegFlags, VReg, VRegLabel};
use gcn_tv_semantics::program::{Class, EventKind, Op, Origin, Program, Slot, Step};
use rustc_hash::FxHashMap;

/// The registers that each function shows where it just ends. The two lists correspond, entry by entry.
pub(crate) fn results(before: &Function, after: &Function) -> [Vec<Reg>; 2] {
    if !before.blocks.iter().any(just_ends) {
        return Default::default();
    }
    let kept = physical_results(after);
    let physical = physical_results(before).into_iter().filter(|register| kept.contains(register));
    let physical = physical.map(|register| (Reg::from(register), Reg::from(register)));

    let shape = |function: &Function, vreg: VReg| {
        function[vreg].class.map(|class| (class.bits(), class.bank() == Bank::LaneBoolean))
    };
    let virtuals = unused_values(before, after).into_iter().filter_map(|[vreg, other]| {
        (shape(before, vreg)? == shape(after, other)?).then_some((Reg::from(vreg), Reg::from(other)))
    });
    let (of_before, of_after) = physical.chain(virtuals).unzip();
    [of_before, of_after]
}

/// The virtual registers that both functions define under one name, and do not use.
pub(crate) fn unused_values(before: &Function, after: &Function) -> Vec<[VReg; 2]> {
    let kept: FxHashMap<&VRegLabel, VReg> = virtual_results(after).map(|vreg| (&after[vreg].label, vreg)).collect();
    virtual_results(before).filter_map(|vreg| Some([vreg, *kept.get(&before[vreg].label)?])).collect()
}

pub(crate) fn just_ends(block: &Block) -> bool {
    block.successors.is_empty() && !block.insts.iter().any(|inst| inst.opcode.effects.contains(Effects::RETURN))
}

/// The dwords whose last mention is a definition that is written out and not dead.
fn physical_results(function: &Function) -> Vec<PhysReg> {
    let mut is_result = BTreeMap::new();
    let is_real = |inst: &&Inst| !inst.opcode.effects.contains(Effects::ANNOTATION) && inst.opcode.name != "FAKE_USE";
    for inst in function.insts().filter(is_real) {
        let (uses, defs) = (inst.regs().filter(|reg| !reg.is_def()), inst.regs().filter(|reg| reg.is_def()));
        for operand in uses.chain(defs) {
            let Some(register) = operand.reg.as_physical() else { continue };
            let stays = operand.is_def() && !operand.flags.intersects(RegFlags::IMPLICIT | RegFlags::DEAD);
            for dword in register.dwords() {
                is_result.insert(dword, stays);
            }
        }
    }
    is_result.retain(|&register, stays| *stays && !function.is_reserved(register));
    is_result.into_keys().collect()
}

/// The virtual registers that are defined, never dead, and never used.
fn virtual_results(function: &Function) -> impl Iterator<Item = VReg> {
    let mut is_result = vec![None; function.vregs.len()];
    for operand in function.insts().flat_map(|inst| inst.regs()).filter(|reg| !reg.flags.contains(RegFlags::DEBUG)) {
        if let Some(vreg) = operand.reg.as_virtual() {
            *is_result[vreg.index()].get_or_insert(true) &= operand.is_def() && !operand.flags.contains(RegFlags::DEAD);
        }
    }
    (0..).zip(is_result).filter(|&(_, is_result)| is_result == Some(true)).map(|(index, _)| VReg(index))
}

/// Whether a program stores nothing, has no event but its end, and shows no register there that says anything.
pub(crate) fn shows_nothing(program: &Program) -> bool {
    let steps = || program.blocks.iter().flatten();
    let is_control = |slot: Slot| {
        matches!(program.slots[slot.index()].origin,
            Origin::Physical(register) if PhysReg::EXEC.contains(register) || register == PhysReg::MODE)
    };
    let shows_a_register = |step: &Step| {
        step.nodes
            .iter()
            .any(|node| matches!(node.op, Op::Read { cell, .. } | Op::Carry { cell, .. } if !is_control(cell.slot)))
    };
    steps().all(|step| {
        step.nodes.iter().all(|node| match &node.op {
            Op::Store(..) => false,
            Op::Event(event) if event.signature.class == Class::Marker => true,
            Op::Event(event) => event.kind == EventKind::End && !shows_a_register(step),
            _ => true,
        })
    })
}
