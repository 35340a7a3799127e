//! `livevars`: makes the `killed` and `dead` flags exact.
//!
//! A flag on a physical register is set only if it is true of every half, so no implicit operands need to be added
//! for sub- and super-registers. A bundle reads all its sources before it writes, and its head carries the flags.
//! Virtual registers are taken one at a time, and only those that have been edited since their flags were last exact.

use std::cmp::Reverse;

use gcn_tv_mir::{BlockId, Reg, RegFlags, VReg};

use super::reg_sites;
use super::two_address::tied_result;
use crate::Rule;
use crate::analysis::liveness::{LiveHalves, needs_value};
use crate::analysis::{LiveRange, PhysicalLiveness};
use crate::editor::{Editor, InstId, Kind, Site};
use crate::pass::{Definition, in_any_form};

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

pub(crate) static PASS: Definition = Definition { name: "livevars", rules: RULES, accepts: in_any_form, run };

fn run(editor: &mut Editor) {
    for change in corrections(editor) {
        change.apply(editor);
        editor.fired(change.rule(editor));
    }
    editor.trust_flags();
}

/// Makes the flags exact again at the end of another pass.
pub(super) fn refresh(editor: &mut Editor) {
    corrections(editor).into_iter().for_each(|change| change.apply(editor));
    editor.trust_flags();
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
    let mut review = Review { editor, corrections: Vec::new() };
    let (mut range, mut accesses) = (LiveRange::new(editor), Vec::new());
    for vreg in editor.vregs().filter(|&vreg| !editor.has_exact_flags(vreg)) {
        if editor.is_local(vreg) && !editor.may_have_bundles() {
            review.local(vreg);
        } else {
            range.trace(editor, vreg);
            review.anywhere(vreg, &range, &mut accesses);
        }
    }
    review.physical();
    review.corrections
}

/// An operand of a virtual register. Within a block they sort from the last bundle to the first, results first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Access {
    block: BlockId,
    bundle: Reverse<u64>,
    is_source: bool,
    site: Site,
}

/// Compares the flags that operands have with those that they should have.
struct Review<'a> {
    editor: &'a Editor<'a>,
    corrections: Vec<Correction>,
}

impl Review<'_> {
    fn expect(&mut self, site: Site, flag: RegFlags, value: bool) {
        if self.editor.reg(site).flags.contains(flag) != value {
            self.corrections.push(Correction { site, flag, value });
        }
    }

    fn carries_flags(&self, id: InstId) -> bool {
        !self.editor.is_bundled(id) || !self.editor.is(id, Kind::IN_BUNDLE) && self.editor[id].opcode.name == "BUNDLE"
    }

    /// Whether the source is killed if nothing later reads the register.
    fn may_kill(&self, site: Site) -> bool {
        self.carries_flags(site.inst) && !self.editor.is(site.inst, Kind::PHI) && needs_value(self.editor.reg(site))
    }

    /// The common case of [`Self::anywhere`]: a register that never leaves its block.
    fn local(&mut self, vreg: VReg) {
        let editor = self.editor;
        let readers = editor.uses(vreg).iter().copied().filter(|&site| needs_value(editor.reg(site)));
        let last = readers.max_by_key(|site| (editor.rank(site.inst), Reverse(site.operand)));
        editor.uses(vreg).iter().for_each(|&site| self.expect(site, RegFlags::KILLED, Some(site) == last));
        if let Some(def) = editor.def(vreg).filter(|def| !editor.is(def.inst, Kind::ANNOTATION)) {
            self.expect(def, RegFlags::DEAD, last.is_none());
        }
    }

    /// Walks backwards over the register's operands in each block. `accesses` is only room to work in.
    fn anywhere(&mut self, vreg: VReg, range: &LiveRange, accesses: &mut Vec<Access>) {
        let editor = self.editor;
        accesses.clear();
        for (sites, is_source) in [(editor.defs(vreg), false), (editor.uses(vreg), true)] {
            accesses.extend(sites.iter().filter(|site| !editor.is(range.head(site.inst), Kind::ANNOTATION)).map(
                |&site| {
                    let bundle = Reverse(editor.rank(range.head(site.inst)));
                    Access { block: editor.block_of(site.inst), bundle, is_source, site }
                },
            ));
        }
        accesses.sort_unstable();
        for in_block in accesses.chunk_by(|a, b| a.block == b.block) {
            let mut is_live = range.is_live_out(in_block[0].block);
            for in_bundle in in_block.chunk_by(|a, b| a.bundle == b.bundle) {
                let (results, sources) = in_bundle.split_at(in_bundle.partition_point(|access| !access.is_source));
                let needs = |access: &Access| needs_value(editor.reg(access.site));
                for &Access { site, .. } in results {
                    self.expect(site, RegFlags::DEAD, self.carries_flags(site.inst) && !is_live);
                }
                // The other parts of a register that is written in part live through the instruction.
                is_live = if results.is_empty() { is_live } else { results.iter().any(needs) };
                for &Access { site, .. } in sources {
                    let is_last = !is_live && self.may_kill(site);
                    is_live |= is_last;
                    self.expect(site, RegFlags::KILLED, is_last);
                }
                is_live |= sources.iter().any(|access| needs(access) && !editor.is(access.site.inst, Kind::PHI));
            }
        }
    }

    /// Walks backwards through each block.
    fn physical(&mut self) {
        let (editor, liveness) = (self.editor, PhysicalLiveness::new(self.editor));
        let (mut live, mut ids) = (LiveHalves::default(), Vec::new());
        for &block in &editor.function.layout {
            live.start_at_end(&liveness, block);
            ids.clear();
            ids.extend(editor.insts(block).filter(|&id| editor.is_physical(id) || editor.is_bundled(id)));
            let bundles = ids.chunk_by(|_, &next| editor.is(next, Kind::IN_BUNDLE)).rev();
            bundles
                .filter(|bundle| !editor.is(bundle[0], Kind::ANNOTATION))
                .for_each(|bundle| self.step_back(bundle, &mut live));
        }
    }

    /// Moves `live` from after a bundle or a single instruction to before it.
    fn step_back(&mut self, bundle: &[InstId], live: &mut LiveHalves) {
        let editor = self.editor;
        let tracked = |id, is_def| {
            let operands = reg_sites(editor, id).filter(move |(_, operand)| operand.is_def() == is_def);
            let physical = operands.filter_map(|(site, operand)| Some((site, operand.reg.as_physical()?)));
            physical.filter(|&(_, reg)| !editor.function.is_reserved(reg))
        };
        for &id in bundle {
            for (site, reg) in tracked(id, true) {
                self.expect(site, RegFlags::DEAD, self.carries_flags(id) && !live.has(editor, reg));
            }
        }
        bundle.iter().for_each(|&id| live.undo_writes(editor, id));
        for &id in bundle {
            for (site, reg) in tracked(id, false) {
                let is_last =
                    self.may_kill(site) && tied_result(&editor[id], site.operand).is_none() && !live.has(editor, reg);
                if is_last {
                    live.add(reg);
                }
                self.expect(site, RegFlags::KILLED, is_last);
            }
        }
        bundle.iter().for_each(|&id| live.add_reads(editor, id));
    }
}
