//! Whether a physical register such as SCC or VCC is free near an instruction.
//!
//! The answer comes from a short scan, so it costs constant time and stays true while a pass edits. In doubt the
//! register is taken to be live.

use gcn_tv_mir::{Effects, Inst, PhysReg, RegFlags, RegOperand};

use super::effects::{clobbers, is_annotation, physical_reads, physical_writes};
use crate::editor::{Editor, InstId};

/// How many instructions are scanned in each direction.
const REACH: usize = 48;

/// Whether nothing reads the value that `reg` holds after the instruction.
pub(crate) fn is_dead_after(editor: &Editor, id: InstId, reg: PhysReg) -> bool {
    scan_ahead(editor, id, reg).or_else(|| scan_back(editor, id, reg)).unwrap_or(false)
}

/// Whether nothing reads any of the instruction's results but the first.
pub(crate) fn side_results_are_dead(editor: &Editor, id: InstId) -> bool {
    let inst = &editor[id];
    let mut others = inst.operands.iter().skip(1).filter_map(|operand| operand.as_reg()).filter(|reg| reg.is_def());
    let is_free = |reg: PhysReg| {
        (reg == PhysReg::SCC || PhysReg::VCC.contains(reg))
            && (is_marked_dead(inst, reg) || is_dead_after(editor, id, reg))
    };
    others.all(|other| match other.reg.as_virtual() {
        Some(vreg) => editor.uses(vreg).is_empty(),
        None => other.reg.as_physical().is_some_and(|reg| reg.is_null() || is_free(reg)),
    })
}

fn is_marked_dead(inst: &Inst, reg: PhysReg) -> bool {
    let covers = |operand: &RegOperand| operand.reg.as_physical().is_some_and(|named| named.contains(reg));
    inst.regs().any(|operand| operand.flags.contains(RegFlags::DEF | RegFlags::DEAD) && covers(operand))
}

fn scan_ahead(editor: &Editor, id: InstId, reg: PhysReg) -> Option<bool> {
    let (function, target) = (&*editor.function, editor.target());
    let mut returns = false;
    for (seen, inst) in editor.after(id).map(|id| &editor[id]).filter(|inst| !is_annotation(inst)).enumerate() {
        if physical_reads(inst, target).any(|read| read.overlaps(reg)) {
            return Some(false);
        }
        if seen == REACH || clobbers(inst) {
            return None;
        }
        if physical_writes(inst, target).any(|written| written.contains(reg)) {
            return Some(true);
        }
        returns |= inst.opcode.effects.contains(Effects::RETURN);
    }
    // A function that just ends shows its registers, and without tracked liveness the live-in lists say nothing.
    let successors = &function[editor.block_of(id)].successors;
    let known = if successors.is_empty() { returns } else { function.tracks_liveness };
    known.then(|| successors.iter().all(|edge| function[edge.block].live_ins.iter().all(|live| !live.overlaps(reg))))
}

fn scan_back(editor: &Editor, id: InstId, reg: PhysReg) -> Option<bool> {
    let earlier = std::iter::once(id).chain(editor.before(id)).map(|id| &editor[id]);
    for (seen, inst) in earlier.filter(|inst| !is_annotation(inst)).enumerate() {
        if physical_writes(inst, editor.target()).any(|written| written.overlaps(reg)) {
            return Some(is_marked_dead(inst, reg));
        }
        if seen == REACH || clobbers(inst) {
            return None;
        }
    }
    let (function, block) = (&*editor.function, editor.block_of(id));
    let known = function.tracks_liveness || function.layout == [block];
    known.then(|| function[block].live_ins.iter().all(|live| !live.overlaps(reg)))
}
