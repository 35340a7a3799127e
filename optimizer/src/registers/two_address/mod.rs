//! `twoaddressinstruction`: gives tied operands one register, and lowers the instructions that build tuples.
//!
//! The plain way is a copy of the source into the result. It is free if the source dies there, as the coalescer then
//! removes it. Otherwise the pass first looks for a way to make the source die ([`reschedule`]) or for a form without
//! the tie ([`untie`]). The `killed` flags guide that choice, so they affect speed alone.

mod reschedule;
mod tuples;
mod untie;

use gcn_tv_mir::{Bank, Generation, Inst, Reg, RegClass, RegFile, RegFlags, RegOperand};

use super::{copy, overlap, reg_at};
use crate::analysis::effects::reads_inactive_lanes;
use crate::editor::{Editor, InstId, Kind, Place};
use crate::pass::Definition;

rules! {
    /// Copies a tied source into the result first.
    COPY = "copy";
    /// Ties an `undef` source by naming the result, with no copy.
    UNDEFINED = "undefined";
    /// Switches a MAC, MFMA or WMMA whose accumulator lives on to the form with a separate result.
    THREE_ADDRESS = "three-address";
    /// Switches such a MAC to the form with a constant addend or factor, and drops the move of the constant.
    CONSTANT = "constant";
    /// As `constant`, after swapping the factors, since only the second can be the constant.
    COMMUTE = "commute";
    /// Moves the instruction below the last other use of its tied source.
    SINK_BELOW_KILL = "sink-below-kill";
    /// Moves the last other use of the tied source above the instruction.
    HOIST_KILL = "hoist-kill";
    /// Turns a `REG_SEQUENCE` into copies to the parts of its result.
    REG_SEQUENCE = "reg-sequence";
    /// Turns an `INSERT_SUBREG` into a copy of the whole and one to the part.
    INSERT_SUBREG = "insert-subreg";
}

pub(crate) static PASS: Definition = Definition { name: "twoaddressinstruction", rules: RULES, accepts, run };

/// How many copies are followed to see where a value comes from or goes.
const COPY_DEPTH: usize = 8;

fn accepts(editor: &Editor) -> Result<(), String> {
    let stuck = editor.all(Kind::IN_BUNDLE).map(|id| &editor[id]).find(|inst| !open_ties(inst).is_empty());
    stuck.map_or(Ok(()), |inst| Err(format!("the tied operands on line {} stand in a bundle", inst.line)))
}

fn run(editor: &mut Editor) {
    editor.function.is_ssa = false;
    for block in editor.function.layout.clone() {
        let mut next = editor.first(block);
        while let Some(id) = next {
            next = editor.next(id);
            match editor[id].opcode.name {
                "REG_SEQUENCE" => tuples::lower_sequence(editor, id),
                "INSERT_SUBREG" => tuples::lower_insertion(editor, id),
                _ if !may_have_ties(&editor[id]) => {}
                _ => next = satisfy(editor, id).unwrap_or(next),
            }
        }
    }
}

/// The position of the result that the source at `position` is tied to.
pub(super) fn tied_result(inst: &Inst, position: usize) -> Option<usize> {
    let by_opcode = inst.opcode.operands.get(position).and_then(|spec| spec.tied_to).map(usize::from);
    by_opcode.or(reg_at(inst, position)?.tied_def.map(usize::from))
}

fn may_have_ties(inst: &Inst) -> bool {
    inst.opcode.operands.iter().any(|spec| spec.tied_to.is_some()) || inst.regs().any(|reg| reg.tied_def.is_some())
}

/// A source and a result that must be one register, and are not yet.
#[derive(Clone, Copy)]
struct Tie {
    source: usize,
    result: usize,
}

fn open_ties(inst: &Inst) -> Vec<Tie> {
    let tie = |source| {
        let result = tied_result(inst, source)?;
        let (read, written) = (reg_at(inst, source)?, reg_at(inst, result)?);
        (!read.is_def() && written.is_def() && (read.reg, read.sub) != (written.reg, written.sub))
            .then_some(Tie { source, result })
    };
    (0..inst.operands.len()).filter_map(tie).collect()
}

/// Returns where the walk goes on, if instructions were moved.
fn satisfy(editor: &mut Editor, id: InstId) -> Option<Option<InstId>> {
    let ties = open_ties(&editor[id]);
    if let [tie] = ties[..]
        && let source = *editor.reg(id.site(tie.source))
        && let Some(vreg) = source.reg.as_virtual().filter(|_| !source.is_undef() && !editor.is_bundled(id))
    {
        let next = editor.next(id);
        // From gfx10 on a vector instruction takes several cycles, which moving it towards its readers would expose.
        if editor.target().generation() < Generation::Gfx10 && reschedule::sink_below_kill(editor, id, vreg) {
            editor.fired(SINK_BELOW_KILL);
            return Some(next);
        }
        if !copy_is_free(editor, id, tie) && untie::untie(editor, id) {
            return None;
        }
        if let Some(hoisted) = reschedule::hoist_kill(editor, id, vreg) {
            editor.fired(HOIST_KILL);
            return Some(Some(hoisted));
        }
    }
    ties.into_iter().for_each(|tie| tie_by_copy(editor, id, tie));
    None
}

fn kills(inst: &Inst, reg: Reg) -> bool {
    inst.regs().any(|it| it.reg == reg && it.flags.contains(RegFlags::KILLED))
}

/// Whether the coalescer can be expected to give the source and the result one register.
fn copy_is_free(editor: &Editor, id: InstId, tie: Tie) -> bool {
    let as_copy = |id: InstId| (editor[id].opcode.name == "COPY").then_some(id);
    let (mut reader, mut source) = (id, editor.reg(id.site(tie.source)).reg);
    // A copy of something that lives on is about to become that something.
    for _ in 0..COPY_DEPTH {
        let Some(vreg) = source.as_virtual() else { break };
        if !kills(&editor[reader], source) {
            return false;
        }
        let Some(def) = editor.def(vreg).and_then(|def| as_copy(def.inst)) else { break };
        (reader, source) = (def, reg_at(&editor[def], 1).map_or(Reg::None, |reg| reg.reg));
    }
    // A value that arrives in one physical register and leaves in another needs a move somewhere.
    let mut result = editor.reg(id.site(tie.result)).reg;
    for _ in 0..COPY_DEPTH {
        let Some([only]) = result.as_virtual().map(|vreg| editor.uses(vreg)) else { break };
        let Some(copy) = as_copy(only.inst) else { break };
        result = reg_at(&editor[copy], 0).map_or(Reg::None, |reg| reg.reg);
    }
    let local = editor.block_of(reader) == editor.block_of(id);
    source.as_physical().zip(result.as_physical()).is_none_or(|(from, to)| !local || from.overlaps(to))
}

fn tie_by_copy(editor: &mut Editor, id: InstId, tie: Tie) {
    let (source, result) = (*editor.reg(id.site(tie.source)), *editor.reg(id.site(tie.result)));
    let rename = |reg: &mut RegOperand, to: RegOperand| {
        (reg.reg, reg.sub) = (to.reg, to.sub);
        reg.flags.remove(RegFlags::KILLED);
    };
    if source.is_undef() {
        editor.edit_reg(id.site(tie.source), |reg| rename(reg, result));
        editor.fired(UNDEFINED);
        return;
    }

    // Outside SSA form another source may name the result, and the copy must not overwrite it.
    let is_read = (0..editor[id].operands.len()).filter(|&position| position != tie.source).any(|position| {
        reg_at(&editor[id], position)
            .is_some_and(|reg| !reg.is_def() && !reg.is_undef() && overlap(reg.reg, result.reg))
    });
    let spare = is_read.then(|| class_of(editor, result)).flatten().map(|class| editor.function.new_vreg(class));
    let shared = spare.map_or(result, RegOperand::write);

    // The copy moves only active lanes, and an early clobber is written too soon, so those keep reading the source.
    // So do those that may need its narrower class.
    let fits = class_of(editor, shared)
        .zip(class_of(editor, source))
        .is_some_and(|(new, old)| new.common_subclass(old) == Some(new));
    let others_follow = fits && !result.flags.contains(RegFlags::EARLY_CLOBBER) && !reads_inactive_lanes(&editor[id]);
    let killed = kills(&editor[id], source.reg);
    let still_read = editor.edit(id, |inst| {
        let tied: Vec<_> = (0..inst.operands.len()).map(|position| tied_result(inst, position).is_some()).collect();
        for (position, operand) in inst.operands.iter_mut().enumerate() {
            let Some(reg) = operand.as_reg_mut() else { continue };
            let is_same = !reg.is_def() && (reg.reg, reg.sub) == (source.reg, source.sub) && !tied[position];
            if position == tie.source
                || position == tie.result
                || (others_follow && is_same && source.reg.as_virtual().is_some())
            {
                rename(reg, shared);
            }
            if position == tie.result {
                reg.flags.remove(RegFlags::UNDEF);
            }
        }
        let remaining = inst.regs_mut().find(|reg| !reg.is_def() && !reg.is_undef() && reg.reg == source.reg);
        remaining.map(|reg| reg.flags.set(RegFlags::KILLED, killed)).is_some()
    });
    let mut moved = source;
    moved
        .flags
        .set(RegFlags::KILLED, killed && !still_read && source.reg.as_virtual().is_some() && source.reg != result.reg);
    editor.insert(Place::Before(id), copy(editor, shared, moved));
    if let Some(spare) = spare {
        editor.set_flags(id.site(tie.result), RegFlags::DEAD, false);
        editor.insert(Place::After(id), copy(editor, result, RegOperand::read(spare)));
    }
    editor.fired(COPY);
}

/// A class for the value that an operand names.
fn class_of(editor: &Editor, reg: RegOperand) -> Option<RegClass> {
    let whole = match reg.reg {
        Reg::Virtual(vreg) => editor.class(vreg)?,
        Reg::Physical(reg) if reg.file == RegFile::Vgpr => RegClass::of(Bank::Vector, reg.bits(), editor.target())?,
        Reg::Physical(reg) if reg.file == RegFile::Agpr => {
            RegClass::of(Bank::Accumulator, reg.bits(), editor.target())?
        }
        Reg::Physical(reg) => RegClass::of(Bank::Scalar, reg.bits(), editor.target())?,
        Reg::None => return None,
    };
    reg.sub.map_or(Some(whole), |sub| whole.part(sub))
}
