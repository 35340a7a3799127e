//! Entering and leaving loops.
//!
//! At the header, each register that the loop writes is covered by a layer that stands for earlier iterations; at the
//! end, by one that stands for the finished loop. [`carried`](super::carried) and [`exits`](super::exits) give
//! those layers their values, and only when something reads them.
//! After the loop, its unknowns describe the last iteration.

use gcn_tv_mir::BlockId;
use rustc_hash::FxHashMap;

use super::registers::{Content, Source};
use super::{Item, LoopSummary, Machine};
use crate::program::Slot;
use crate::term::{Name, Scope, Term, Unknown};

/// What a loop does to EXEC, from the strongest statement to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exec {
    /// Every iteration starts with the lanes that entered.
    Steady,
    /// Lanes leave, none comes back, and the loop ends with the last.
    Draining,
    /// Lanes leave, and none comes back.
    Shrinking,
    /// Anything. All lanes count as active, and EXEC is a mask like any other.
    Free,
}

impl Exec {
    pub(super) fn loses_lanes(self) -> bool {
        matches!(self, Self::Draining | Self::Shrinking)
    }
}

/// A register that a loop writes.
#[derive(Clone, Copy)]
pub(super) struct Written {
    /// Its content before the loop.
    pub entry: Content,
    /// Its content when an iteration ends, on whichever path.
    pub end: Content,
    /// Whether an iteration writes only lanes that were active at the header.
    pub confined: bool,
}

pub(super) struct Loop {
    pub written: FxHashMap<Slot, Written>,
    /// The edges that leave it, with their conditions.
    exits: Vec<(BlockId, Term)>,
    /// The values that terms have in a lane's last iteration.
    pub at_exit: FxHashMap<Term, Term>,
}

impl Machine<'_> {
    pub(super) fn enter_loop(&mut self, header: BlockId) {
        let index = self.loops.len();
        let scope = Scope(index as u32 + 1);
        let body = self.plan.body(index);
        let reached = self.reached[header.index()];
        self.move_to(reached);
        let exec = self.guide.exec(scope, body.drops_lanes);
        let entering = if exec == Exec::Free || reached == Term::FALSE { Term::TRUE } else { self.active() };
        let (mut active, mut path) = (entering, reached);
        if exec.loses_lanes() {
            let looping = self.terms.unknown(Unknown::within(scope, Name::Looping, true), 1, &[]);
            active = self.terms.and(entering, looping);
        }
        if exec == Exec::Draining {
            let (some_enter, some_active) = (self.terms.any(entering), self.terms.any(active));
            if self.terms.entails(reached, some_enter) {
                path = self.terms.and(reached, some_active);
            }
        }
        self.reached[header.index()] = path;
        let mut written = FxHashMap::default();
        for &slot in &body.written {
            let entry = self.registers.content(slot);
            written.insert(slot, Written { entry, end: entry, confined: false });
            self.cover(slot, entry, reached, Source::Header(scope));
        }
        if exec != Exec::Free && Slot::EXEC.iter().any(|slot| written.contains_key(slot)) {
            self.write_exec(active, false);
        }
        self.loops.push(Loop { written, exits: Vec::new(), at_exit: FxHashMap::default() });
        self.trace.loops.push(LoopSummary {
            parent: self.trace.scope,
            header,
            exec,
            writes_memory: body.writes_memory,
            reached,
            path,
            entering,
            active,
            repeats: Term::FALSE,
            staying: Term::TRUE,
        });
        self.trace.items.push(Item::Enter(scope));
        self.trace.scope = scope;
    }

    /// Notes that the wave goes to `block` when `condition` holds.
    pub(super) fn jump(&mut self, block: BlockId, condition: Term) {
        let joined = match self.trace.scope.index().checked_sub(1) {
            Some(index) if !self.plan.is_in_loop(block, index) => {
                return self.loops[index].exits.push((block, condition));
            }
            Some(index) if self.trace.loops[index].header == block => &mut self.trace.loops[index].repeats,
            _ => &mut self.reached[block.index()],
        };
        *joined = self.terms.or(*joined, condition);
    }

    pub(super) fn leave_loop(&mut self) {
        let scope = self.trace.scope;
        let index = scope.index() - 1;
        let LoopSummary { parent, exec, reached, path, entering, active, repeats: back, .. } = self.trace.loops[index];
        if exec != Exec::Free && back != Term::FALSE {
            self.move_to(back);
            self.trace.loops[index].staying = self.active();
        }
        let repeats = self.terms.within(back, path);
        self.trace.loops[index].repeats = repeats;

        let entered = self.terms.and(reached, entering);
        let entered = self.terms.absorb(entered);
        for &slot in &self.plan.body(index).written {
            let end = self.registers.content(slot);
            let confined = self.program.slots[slot.index()].per_lane && self.is_confined(end, scope, active);
            let Some(written) = self.loops[index].written.get_mut(&slot) else { continue };
            (written.end, written.confined) = (end, confined);
            let entry = written.entry;
            self.cover(slot, entry, if confined { entered } else { reached }, Source::Exit(scope));
        }

        self.trace.items.push(Item::Leave(scope));
        self.trace.scope = parent;
        let ends = self.terms.not(repeats);
        for (block, condition) in std::mem::take(&mut self.loops[index].exits) {
            let condition = self.terms.within(condition, path);
            let condition = self.terms.constrain(condition, ends);
            let condition = self.terms.and(reached, condition);
            self.jump(block, condition);
        }
    }

    /// Whether all writes in `content` since the header of `scope` lie within `lanes`.
    fn is_confined(&mut self, content: Content, scope: Scope, lanes: Term) -> bool {
        for (guard, source) in self.registers.writes(content) {
            if source == Source::Header(scope) {
                return true;
            }
            if !self.terms.entails(guard, lanes) {
                return false;
            }
        }
        // The header's layer is gone only if a write covered it, and then `lanes` is all that there are.
        true
    }
}
