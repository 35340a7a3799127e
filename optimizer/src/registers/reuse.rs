//! When one instruction's results can stand in for another's. Both `machine-cse` and `early-machinelicm` ask this.
//!
//! In SSA form, equal sources give equal scalar results. A vector instruction writes only the active lanes, so more
//! is needed when the stand-in ran with more of them:
//! - A lane mask then has bits set that were 0. No reader may look at those.
//! - In a loop, a vector result then changes in lanes that kept an earlier iteration's value. No reader may look at
//!   those either.
//! - A result that depends on other lanes is another value altogether.

use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;

use gcn_tv_mir::{BlockId, Inst, InstFlags, Opcode, Operand, PhysReg, Reg, RegClass, RegFlags, RegOperand, Unit, VReg};
use rustc_hash::FxBuildHasher;

use super::{reg_at, results, sources};
use crate::analysis::effects::{ExecUse, exec_use, is_lane_mask, is_per_lane};
use crate::analysis::exec::{Mask, names_exec};
use crate::analysis::{ExecRegions, Flow};
use crate::editor::{Editor, InstId, Site};

/// How many readers of a lane mask are followed before giving up.
const MASK_READERS: usize = 64;

/// What an instruction computes, apart from the values of the physical registers that it reads.
#[derive(PartialEq, Eq)]
pub(super) struct Expression {
    opcode: Opcode,
    operands: Vec<Operand>,
}

impl Expression {
    pub fn of(inst: &Inst) -> Self {
        let mut operands = inst.operands.clone();
        for reg in operands.iter_mut().filter_map(Operand::as_reg_mut) {
            reg.flags -= RegFlags::KILLED | RegFlags::DEAD | RegFlags::RENAMABLE;
            if reg.is_def() && reg.reg.as_virtual().is_some() {
                reg.reg = Reg::None;
            }
        }
        Self { opcode: inst.opcode, operands }
    }
}

impl Hash for Expression {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(&*self.opcode, state);
        self.operands.iter().for_each(|operand| state.write_u64(digest(operand)));
    }
}

/// A number that equal instructions share, and that swapping their sources does not change.
pub(super) fn fingerprint(inst: &Inst) -> u64 {
    let sources = inst.operands.iter().map(digest).fold(0, u64::wrapping_add);
    // Mirror images such as a subtraction and its reverse differ in name, but not in their encoding and types.
    sources ^ FxBuildHasher.hash_one((inst.opcode.encoding, inst.opcode.source_type()))
}

/// A hash of a source. That of an immediate is linear, since swapping sources may move a bit between their modifiers.
fn digest(operand: &Operand) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    match operand {
        Operand::Imm(value) => (*value as u64).wrapping_mul(ODD),
        Operand::Reg(reg @ RegOperand { reg: Reg::Virtual(vreg), .. }) if !reg.is_def() => {
            let part = reg.sub.map_or(0, |sub| sub.end());
            let mixed = (u64::from(vreg.0) << 16 | u64::from(part)).wrapping_add(1).wrapping_mul(ODD);
            (mixed ^ mixed >> 29).wrapping_mul(ODD)
        }
        Operand::Symbol(symbol) => FxBuildHasher.hash_one(symbol),
        Operand::Frame(index) => FxBuildHasher.hash_one(index),
        Operand::Reg(RegOperand { reg: Reg::Physical(reg), flags, .. }) if !flags.contains(RegFlags::IMPLICIT) => {
            FxBuildHasher.hash_one(reg)
        }
        _ => 0,
    }
}

/// A place that dominates an instruction, where its results are or would be computed.
#[derive(Clone, Copy)]
pub(super) struct Earlier {
    pub block: BlockId,
    pub mask: Option<Mask>,
}

/// The analyses that the question needs.
pub(super) struct Lanes {
    pub flow: Rc<Flow>,
    pub exec: ExecRegions,
}

impl Lanes {
    pub fn new(editor: &Editor) -> Self {
        let flow = editor.flow();
        Self { exec: ExecRegions::new(editor, &flow), flow }
    }

    pub fn place_of(&self, editor: &Editor, id: InstId) -> Earlier {
        Earlier { block: editor.block_of(id), mask: self.exec.at(id) }
    }

    /// Moves an instruction to the end of a block that dominates it.
    pub fn move_up(&mut self, editor: &mut Editor, id: InstId, to: Earlier) {
        for (_, vreg) in results(editor, id).chain(sources(editor, id)).collect::<Vec<_>>() {
            editor.clear_kills(vreg);
        }
        editor.move_to(id, editor.before_terminators(to.block));
        self.exec.set(id, to.mask);
    }

    /// Whether the readers of `id` would see the same if it ran at `earlier`, on the same sources.
    pub fn same_if_run_at(&self, editor: &Editor, id: InstId, earlier: Earlier) -> bool {
        let mask = self.exec.at(id);
        let same_lanes = self.exec.same(mask, earlier.mask);
        let enough_lanes = match exec_use(editor.function, &editor[id]) {
            ExecUse::Ignores => return true,
            ExecUse::LaneWise => self.exec.within(mask, earlier.mask),
            ExecUse::WholeMask => same_lanes,
        };
        let is_unread = results(editor, id).all(|(_, result)| editor.uses(result).is_empty());
        if is_unread || (same_lanes && earlier.block == editor.block_of(id)) {
            return true;
        }
        enough_lanes
            && results(editor, id).all(|(_, result)| {
                if is_per_lane(editor.function, result.into()) {
                    editor.uses(result).iter().all(|&reader| self.sees_no_stale_lane(editor, reader, id, earlier))
                } else {
                    same_lanes || self.only_active_bits_are_read(editor, result, mask)
                }
            })
    }

    /// Whether `reader`, of a vector result of `def`, sees only lanes that are undefined or hold the value that
    /// `earlier` last gave them.
    pub fn sees_no_stale_lane(&self, editor: &Editor, reader: Site, def: InstId, earlier: Earlier) -> bool {
        let mask = self.exec.at_use(editor, reader);
        let written_once = !self.flow.loops.may_repeat(earlier.block);
        if editor.reg(reader).is_undef() {
            true
        } else if self.exec.may_read_inactive_lane(editor, reader.inst) {
            written_once && self.exec.same(self.exec.at(def), earlier.mask)
        } else {
            written_once || self.exec.has_written_since(editor, &self.flow, def, mask, (earlier.block, earlier.mask))
        }
    }

    /// Whether the bits of the lane mask `vreg` outside `active` affect nothing.
    fn only_active_bits_are_read(&self, editor: &Editor, vreg: VReg, active: Option<Mask>) -> bool {
        let mut pending = vec![vreg];
        let mut budget = MASK_READERS;
        while let Some(vreg) = pending.pop() {
            let Some(left) = budget.checked_sub(editor.uses(vreg).len()) else { return false };
            budget = left;
            for &reader in editor.uses(vreg) {
                let inst = &editor[reader.inst];
                if editor.reg(reader).sub.is_some() || editor.reg(reader).is_implicit() {
                    return false;
                }
                if !(masks_with_exec(editor, reader) && self.exec.within(self.exec.at(reader.inst), active)) {
                    match bitwise_result(editor, inst) {
                        Some(result) => pending.push(result),
                        None => return false,
                    }
                }
            }
        }
        true
    }
}

/// Whether the reader of a lane mask looks only at the bits of active lanes.
fn masks_with_exec(editor: &Editor, reader: Site) -> bool {
    let inst = &editor[reader.inst];
    match inst.opcode.operation {
        "SI_IF" | "S_AND_SAVEEXEC_B32" | "S_AND_SAVEEXEC_B64" => true,
        "S_AND_B32" | "S_AND_B64" => names_exec(editor, inst, 1) || names_exec(editor, inst, 2),
        _ => {
            inst.opcode.facts.unit == Unit::Vector
                && is_lane_mask(inst, reader.operand)
                && exec_use(editor.function, inst) == ExecUse::LaneWise
        }
    }
}

/// The one result of a scalar instruction that works bit by bit.
fn bitwise_result(editor: &Editor, inst: &Inst) -> Option<VReg> {
    let stem = inst.opcode.facts.stem;
    let dead_scc = |reg: &RegOperand| reg.reg == PhysReg::SCC.into() && reg.flags.contains(RegFlags::DEAD);
    let bitwise = stem == "COPY"
        || (inst.opcode.facts.unit == Unit::Scalar
            && matches!(stem, "AND" | "OR" | "XOR" | "ANDN2" | "ORN2" | "NOT")
            && inst.regs().any(dead_scc));
    let result = reg_at(inst, 0).filter(|reg| bitwise && !is_per_lane(editor.function, reg.reg))?;
    result.reg.as_virtual()
}

/// The virtual results of two instructions with the same [`Expression`], side by side.
fn paired_results(editor: &Editor, kept: InstId, dropped: InstId) -> Vec<(VReg, VReg)> {
    results(editor, kept).zip(results(editor, dropped)).map(|(kept, dropped)| (kept.1, dropped.1)).collect()
}

/// Whether each result of `kept` can be given a class that the readers of both accept.
pub(super) fn classes_agree(editor: &Editor, kept: InstId, dropped: InstId) -> bool {
    paired_results(editor, kept, dropped)
        .into_iter()
        .all(|(kept, dropped)| common_class(editor, kept, dropped).is_some())
}

pub(super) fn common_class(editor: &Editor, a: VReg, b: VReg) -> Option<RegClass> {
    editor.class(a)?.common_subclass(editor.class(b)?)
}

/// Removes `dropped`, whose readers then read the results of `kept`.
pub(super) fn merge(editor: &mut Editor, kept: InstId, dropped: InstId) {
    // A flag such as `nnan` gives a freedom that only holds for the readers of an instruction that had it.
    let shared = editor[kept].flags & (editor[dropped].flags | InstFlags::IN_BUNDLE);
    if shared != editor[kept].flags {
        editor.edit(kept, |inst| inst.flags = shared);
    }
    for (kept, dropped) in paired_results(editor, kept, dropped) {
        if let Some(class) = common_class(editor, kept, dropped) {
            editor.set_class(kept, class);
        }
        // Marks that came along would make each merge look at all uses so far.
        editor.clear_kills(dropped);
        editor.replace_uses(dropped, kept);
    }
    editor.remove(dropped);
}
