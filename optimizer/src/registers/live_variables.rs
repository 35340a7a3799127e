//! `livevars`: makes the `killed` and `dead` flags exact.
//!
//! A flag on a physical register is set only if it is true of every half, so no implicit operands need to be added
//! for sub- and super-registers. A bundle reads all its sources before it writes, and its head carries the flags.

use gcn_tv_mir::{Cfg, Reg, RegFlags};

use super::{in_any_form, reg_sites};
use crate::Rule;
use crate::analysis::Liveness;
use crate::analysis::effects::is_annotation;
use crate::analysis::liveness::{bundles, needs_value};
use crate::editor::{Editor, Site};
use crate::pass::{Definition, always};

rules! {
    /// Marks the last use of a virtual register `killed`.
    LAST_USE = "last-use";
    /// Marks a virtual result that is never read `dead`.
    UNREAD_RESULT = "unread-result";
    /// Marks a use of a physical register `killed` when no part of it is read later.
    LAST_PHYSICAL_USE = "last-physical-use";
    /// Marks a write of a physical register `dead` when no part of it is read.
    UNREAD_PHYSICAL_RESULT = "unread-physical-result";
    /// Drops a `killed` or `dead` that is false or misplaced.
    STALE_FLAG = "stale-flag";
}

pub(crate) static PASS: Definition =
    Definition { name: "livevars", rules: RULES, accepts: in_any_form, may_apply: always, run };

fn run(editor: &mut Editor) {
    for change in corrections(editor) {
        change.apply(editor);
        editor.fired(change.rule(editor));
    }
}

/// Makes the flags exact again at the end of another pass.
pub(super) fn refresh(editor: &mut Editor) {
    corrections(editor).into_iter().for_each(|change| change.apply(editor));
}

#[derive(Clone, Copy)]
struct Correction {
    site: Site,
    flag: RegFlags,
    value: bool,
}

impl Correction {
    fn apply(self, editor: &mut Editor) {
        editor.set_flags(self.site, self.flag, self.value);
    }

    fn rule(self, editor: &Editor) -> Rule {
        match (editor.reg(self.site).reg, self.flag) {
            _ if !self.value => STALE_FLAG,
            (Reg::Virtual(_), RegFlags::KILLED) => LAST_USE,
            (Reg::Virtual(_), _) => UNREAD_RESULT,
            (_, RegFlags::KILLED) => LAST_PHYSICAL_USE,
            _ => UNREAD_PHYSICAL_RESULT,
        }
    }
}

fn corrections(editor: &Editor) -> Vec<Correction> {
    let liveness = Liveness::new(editor, &Cfg::new(editor.function));
    let mut corrections = Vec::new();
    let mut correct = |site, flag, value| {
        if editor.reg(site).flags.contains(flag) != value {
            corrections.push(Correction { site, flag, value });
        }
    };
    let tracked = |reg: Reg| reg != Reg::None && !reg.as_physical().is_some_and(|reg| editor.function.is_reserved(reg));
    let mut live = liveness.walker();
    for &block in &editor.function.layout {
        let ids: Vec<_> = editor.insts(block).collect();
        live.start_at_end(block);
        for bundle in bundles(editor, &ids).rev().filter(|bundle| !is_annotation(&editor[bundle[0]])) {
            let head = &editor[bundle[0]];
            let carries_flags =
                |site: Site| site.inst == bundle[0] && (bundle.len() == 1 || head.opcode.name == "BUNDLE");
            let operands = || bundle.iter().flat_map(|&id| reg_sites(editor, id)).filter(|(_, reg)| tracked(reg.reg));
            for (site, reg) in operands().filter(|(_, reg)| reg.is_def()) {
                correct(site, RegFlags::DEAD, carries_flags(site) && !live.has(editor, reg.reg));
            }
            live.undo_writes(editor, bundle);
            // The other parts of a register that is written in part live through the instruction.
            operands().filter(|(_, reg)| reg.is_def() && needs_value(reg)).for_each(|(_, reg)| live.add(reg.reg));
            for (site, reg) in operands().filter(|(_, reg)| !reg.is_def()) {
                let tied =
                    reg.reg.as_physical().is_some() && super::two_address::tied_result(head, site.operand).is_some();
                let last =
                    carries_flags(site) && !head.is_phi() && needs_value(&reg) && !tied && !live.has(editor, reg.reg);
                if last {
                    live.add(reg.reg);
                }
                correct(site, RegFlags::KILLED, last);
            }
            live.add_reads(editor, bundle);
        }
    }
    corrections
}
