//! Lowers `REG_SEQUENCE` and `INSERT_SUBREG` to copies into parts of a register.

use gcn_tv_mir::{Reg, RegFlags, RegOperand, SubReg};

use super::{INSERT_SUBREG, REG_SEQUENCE};
use crate::editor::{Editor, InstId, Place};
use crate::registers::{build, copy, index_at, overlap, reg_at};

pub(super) fn lower_sequence(editor: &mut Editor, id: InstId) {
    let inst = &editor[id];
    let Some(result) = reg_at(inst, 0) else { return };
    let pairs =
        (1..inst.operands.len()).step_by(2).filter(|&it| !reg_at(inst, it).is_some_and(|reg| reg.is_implicit()));
    let pieces = pairs.map(|position| Some((part(result, index_at(inst, position + 1)?)?, reg_at(inst, position)?)));
    if let Some(pieces) = pieces.collect() {
        replace_by_copies(editor, id, pieces).then(|| editor.fired(REG_SEQUENCE));
    }
}

pub(super) fn lower_insertion(editor: &mut Editor, id: InstId) {
    let inst = &editor[id];
    let pieces = || {
        let result = reg_at(inst, 0)?;
        Some(vec![(result, reg_at(inst, 1)?), (part(result, index_at(inst, 3)?)?, reg_at(inst, 2)?)])
    };
    if let Some(pieces) = pieces() {
        replace_by_copies(editor, id, pieces).then(|| editor.fired(INSERT_SUBREG));
    }
}

fn part(whole: RegOperand, sub: SubReg) -> Option<RegOperand> {
    match whole.reg {
        Reg::Physical(reg) => Some(RegOperand::write(reg.part(sub)?)),
        _ => Some(RegOperand { sub: Some(sub), ..whole }).filter(|_| whole.sub.is_none()),
    }
}

/// Each piece is a part of the result with its source. False if the instruction must stay as it is.
fn replace_by_copies(editor: &mut Editor, id: InstId, mut pieces: Vec<(RegOperand, RegOperand)>) -> bool {
    let result = *editor.reg(id.site(0));
    pieces.retain(|(_, source)| !source.is_undef());
    if editor.is_bundled(id) || pieces.iter().skip(1).any(|(_, source)| overlap(source.reg, result.reg)) {
        return false;
    }
    for (index, &(mut part, mut source)) in pieces.iter().enumerate() {
        // A source dies at the last copy that reads it.
        let killed = pieces.iter().any(|(_, it)| it.reg == source.reg && it.flags.contains(RegFlags::KILLED));
        let read_later = pieces[index + 1..].iter().any(|(_, it)| overlap(it.reg, source.reg));
        source.flags.set(RegFlags::KILLED, killed && !read_later && source.reg != result.reg);
        part.flags.set(RegFlags::UNDEF, index == 0 && part.sub.is_some());
        editor.insert(Place::Before(id), copy(editor, part, source));
    }
    if pieces.is_empty() {
        editor.insert(Place::Before(id), build(editor, "IMPLICIT_DEF", [result.into()]));
    }
    editor.remove(id);
    true
}
