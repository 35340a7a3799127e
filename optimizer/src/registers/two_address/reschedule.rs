//! Swaps an instruction with the last use of its tied source, when that is near, so that the source dies in it.
//!
//! What moves is free of effects and loads nothing, and it passes only instructions that it shares no written register
//! with. It never passes a change of exec.

use gcn_tv_mir::{Effects, Inst, Reg, RegFlags, Target, VReg};
use smallvec::SmallVec;

use super::{kills, open_ties};
use crate::analysis::effects::{clobbers, is_annotation, loads, physical_reads, physical_writes, writes_exec};
use crate::analysis::liveness::needs_value;
use crate::editor::{Editor, InstId, Place};
use crate::registers::{overlap, sources};

/// How far the last use may be.
const WINDOW: usize = 11;

/// Moves `id` just below the last use of `source`.
pub(super) fn sink_below_kill(editor: &mut Editor, id: InstId, source: VReg) -> bool {
    let Some(window) = down_to_kill(editor, id, source) else { return false };
    let passed = &window[1..];
    // Moving another source's last use down would only trade one long life for another.
    let extends_others =
        sources(editor, id).any(|(_, vreg)| vreg != source && passed.iter().any(|&it| kills(&editor[it], vreg.into())));
    if extends_others || !can_pass(editor, id, passed) {
        return false;
    }
    editor.move_to(id, Place::After(window[window.len() - 1]));
    settle_kills(editor, id, &window);
    true
}

/// Moves the last use of `source` just above `id`, and returns it.
pub(super) fn hoist_kill(editor: &mut Editor, id: InstId, source: VReg) -> Option<InstId> {
    let window = down_to_kill(editor, id, source)?;
    let (&last, passed) = window.split_last()?;
    let reads_source = |&it: &InstId| sources(editor, it).any(|(_, vreg)| vreg == source);
    // A tied instruction could trade places with this one for ever.
    if passed[1..].iter().any(reads_source) || !open_ties(&editor[last]).is_empty() || !can_pass(editor, last, passed) {
        return None;
    }
    editor.move_to(last, Place::Before(id));
    settle_kills(editor, last, &window);
    Some(last)
}

/// The instructions from `id` to the later one that kills `source`, if that is worth swapping with.
fn down_to_kill(editor: &Editor, id: InstId, source: VReg) -> Option<SmallVec<[InstId; WINDOW + 1]>> {
    let mut window = SmallVec::new();
    for later in [id].into_iter().chain(editor.after(id)).filter(|&it| !is_annotation(&editor[it])).take(WINDOW + 1) {
        window.push(later);
        let inst = &editor[later];
        if kills(inst, source.into()) {
            // A copy may vanish anyway, and an instruction that is tied to the source needs the kill itself.
            let is_tied = open_ties(inst).iter().any(|tie| editor.reg(later.site(tie.source)).reg == source.into());
            return (later != id && !is_tied && !matches!(inst.opcode.name, "COPY" | "SUBREG_TO_REG"))
                .then_some(window);
        }
    }
    None
}

fn can_pass(editor: &Editor, moved: InstId, passed: &[InstId]) -> bool {
    let (inst, target) = (&editor[moved], editor.target());
    let barrier = Effects::TERMINATOR | Effects::ORDERED;
    let (read, written) = (reads(inst, target), writes(inst, target));
    editor.is_repeatable(moved)
        && !loads(inst)
        && !editor.is_bundled(moved)
        // Then no flag on a physical register has to move.
        && physical_reads(inst, target).chain(physical_writes(inst, target)).all(|reg| editor.function.is_reserved(reg))
        && !written.iter().any(|reg| reg.as_physical().is_some_and(|reg| !reg.is_null()))
        && passed.iter().all(|&id| {
            let other = &editor[id];
            let other_writes = writes(other, target);
            !other.opcode.effects.intersects(barrier)
                && !clobbers(other)
                && !writes_exec(other, target)
                && !editor.is_bundled(id)
                && !share(&other_writes, &read)
                && !share(&other_writes, &written)
                && !share(&reads(other, target), &written)
        })
}

type Regs = SmallVec<[Reg; 8]>;

fn reads(inst: &Inst, target: Target) -> Regs {
    let listed = inst.regs().filter(|reg| needs_value(reg)).map(|reg| reg.reg);
    listed.chain(physical_reads(inst, target).map(Reg::from)).collect()
}

fn writes(inst: &Inst, target: Target) -> Regs {
    let listed = inst.regs().filter(|reg| reg.is_def()).map(|reg| reg.reg);
    listed.chain(physical_writes(inst, target).map(Reg::from)).collect()
}

fn share(these: &[Reg], those: &[Reg]) -> bool {
    these.iter().any(|&a| those.iter().any(|&b| overlap(a, b)))
}

/// Puts the `killed` of each source of `moved` on what is now its last use in the window.
fn settle_kills(editor: &mut Editor, moved: InstId, window: &[InstId]) {
    for (_, vreg) in sources(editor, moved).collect::<Vec<_>>() {
        let uses: Vec<_> =
            window.iter().flat_map(|&id| sources(editor, id)).filter(|it| it.1 == vreg).map(|it| it.0).collect();
        let dies = uses.iter().any(|&site| editor.reg(site).flags.contains(RegFlags::KILLED));
        let last = uses.iter().copied().max_by_key(|site| editor.rank(site.inst));
        uses.into_iter().for_each(|site| editor.set_flags(site, RegFlags::KILLED, dies && Some(site) == last));
    }
}
