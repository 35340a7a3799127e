//! The two ways in which rules cover all paths: dataflow to a fixed point, and a search forward from one instruction.

use std::collections::{BTreeSet, VecDeque};
use std::hash::Hash;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{At, Code};

/// The state of a forward dataflow.
pub(crate) trait Join: Clone {
    /// Adds what holds on another path, and says whether that changed anything.
    fn join(&mut self, other: &Self) -> bool;
}

/// Whether something holds on some path.
impl Join for bool {
    fn join(&mut self, other: &Self) -> bool {
        std::mem::replace(self, *self | other) != *self
    }
}

impl Join for u128 {
    fn join(&mut self, other: &Self) -> bool {
        std::mem::replace(self, *self | other) != *self
    }
}

impl Join for u64 {
    fn join(&mut self, other: &Self) -> bool {
        std::mem::replace(self, *self | other) != *self
    }
}

impl<A: Join, B: Join> Join for (A, B) {
    fn join(&mut self, other: &Self) -> bool {
        self.0.join(&other.0) | self.1.join(&other.1)
    }
}

impl<T: Join, const N: usize> Join for [T; N] {
    fn join(&mut self, other: &Self) -> bool {
        self.iter_mut().zip(other).fold(false, |changed, (own, other)| own.join(other) | changed)
    }
}

impl Code<'_> {
    /// A node of the graph of paths: the run that it stands for, and the nodes that may follow.
    fn node(&self, index: usize) -> (usize, &[usize]) {
        match &self.paths {
            Some(paths) => (paths.nodes[index].run, &paths.nodes[index].successors),
            None => (index, &self.runs[index].successors),
        }
    }

    fn node_count(&self) -> usize {
        self.paths.as_ref().map_or(self.runs.len(), |paths| paths.nodes.len())
    }

    /// Runs `step` over all paths until the states settle. The third argument is `true` in one last round, which
    /// visits each reachable instruction once, with all that can hold before it.
    pub fn solve<S: Join>(&self, entry: S, step: impl FnMut(&mut S, At, bool)) {
        self.solve_over(|_| true, entry, step);
    }

    /// As [`Self::solve`], where only the instructions that `matter` can change the state before the last round.
    pub fn solve_over<S: Join>(&self, matters: impl Fn(At) -> bool, entry: S, mut step: impl FnMut(&mut S, At, bool)) {
        // The instructions that matter, and for each run that has been visited the place of its own among them.
        let (mut chosen, mut places) = (Vec::new(), vec![None; self.runs.len()]);
        let mut states: Vec<Option<S>> = vec![None; self.node_count()];
        let Some(first) = states.first_mut() else { return };
        *first = Some(entry);
        let mut work = BTreeSet::from([0]);
        // Sweeps in layout order carry a change through all loops at once.
        let mut cursor = 0;
        while let Some(index) = work.range(cursor..).next().or(work.first()).copied() {
            work.remove(&index);
            cursor = index + 1;
            let (run, successors) = self.node(index);
            let Some(mut state) = states[index].as_ref().filter(|_| !successors.is_empty()).cloned() else { continue };
            let place: &mut Range<usize> = places[run].get_or_insert_with(|| {
                let start = chosen.len();
                chosen.extend(self.runs[run].ops.clone().filter(|&at| matters(at)));
                start..chosen.len()
            });
            chosen[place.clone()].iter().for_each(|&at| step(&mut state, at, false));
            for &next in successors {
                let changed = match &mut states[next] {
                    Some(known) => known.join(&state),
                    unknown => unknown.replace(state.clone()).is_none(),
                };
                work.extend(changed.then_some(next));
            }
        }
        let mut states = states.into_iter().enumerate().filter_map(|(at, it)| Some((self.node(at).0, it?))).peekable();
        while let Some((run, mut state)) = states.next() {
            while let Some((_, other)) = states.next_if(|next| next.0 == run) {
                state.join(&other);
            }
            self.runs[run].ops.clone().for_each(|at| step(&mut state, at, true));
        }
    }

    /// Follows every path from the instruction after `from`, for as long as `step` gives a next state. Paths that meet
    /// in the same state are followed once.
    pub fn explore<S: Copy + Eq + Hash>(&self, from: At, state: S, mut step: impl FnMut(S, At) -> Option<S>) {
        self.search(from, state, |state, at, _| step(state, at));
    }

    /// Visits what may follow `from` on any way of each branch, up to where `visit` says no. Another wave is not bound
    /// by the outcomes of this one's tests.
    pub fn explore_any_way(&self, from: At, mut visit: impl FnMut(At) -> bool) {
        let (mut seen, mut work) = (FxHashSet::default(), VecDeque::from([(self.run_index(from), from + 1)]));
        while let Some((index, start)) = work.pop_front() {
            if (start..self.runs[index].ops.end).all(&mut visit) {
                let new = self.runs[index].successors.iter().filter(|&&next| seen.insert(next));
                work.extend(new.map(|&next| (next, self.runs[next].ops.start)));
            }
        }
    }

    /// Whether `to` may follow `from`, on any way of each branch.
    pub fn leads_to(&self, from: At, to: At) -> bool {
        let mut is_found = false;
        self.explore_any_way(from, |at| {
            is_found |= at == to;
            !is_found
        });
        is_found
    }

    /// The branches that are taken on a path from `from` to `to` on which `step` always gives a next state.
    pub fn path<S: Copy + Eq + Hash>(
        &self,
        from: At,
        to: At,
        state: S,
        mut step: impl FnMut(S, At) -> Option<S>,
    ) -> Option<Vec<At>> {
        let mut arrival = None;
        let trail = self.search(from, state, |state, at, leg| {
            arrival = arrival.or((at == to).then_some(leg));
            if arrival.is_some() { None } else { step(state, at) }
        });
        let legs = std::iter::successors(arrival?, |&leg| trail[leg].0);
        let mut jumps: Vec<_> = legs.filter_map(|leg| trail[leg].1).collect();
        jumps.reverse();
        Some(jumps)
    }

    /// A breadth-first search. A leg is one visit of a run; the result has, for each, the leg before it and the jump
    /// that led to it.
    fn search<S: Copy + Eq + Hash>(
        &self,
        from: At,
        state: S,
        mut step: impl FnMut(S, At, Option<usize>) -> Option<S>,
    ) -> Vec<(Option<usize>, Option<At>)> {
        let (mut trail, mut seen, mut work) = (Vec::new(), FxHashSet::default(), VecDeque::new());
        let first = self.node_count() - self.runs.len() + self.run_index(from);
        let mut next = Some((first, from + 1, state, None));
        while let Some((node, start, state, leg)) = next {
            let (index, successors) = self.node(node);
            let run = &self.runs[index];
            if let Some(state) = (start..run.ops.end).try_fold(state, |state, at| step(state, at, leg)) {
                for &successor in successors.iter().filter(|&&successor| seen.insert((successor, state))) {
                    let entered = self.node(successor).0;
                    work.push_back((successor, self.runs[entered].ops.start, state, Some(trail.len())));
                    trail.push((leg, run.ops.clone().last().filter(|_| entered != index + 1)));
                }
            }
            next = work.pop_front();
        }
        trail
    }

    /// The nearest instruction before `to` that `is_source` accepts, on a path through none that `is_barrier` accepts.
    pub fn nearest_before(
        &self,
        to: At,
        is_source: impl Fn(At) -> bool,
        is_barrier: impl Fn(At) -> bool,
    ) -> Option<At> {
        let mut predecessors = vec![Vec::new(); self.runs.len()];
        for (index, run) in self.runs.iter().enumerate().filter(|(_, run)| run.is_reachable) {
            run.successors.iter().for_each(|&successor| predecessors[successor].push(index));
        }
        let mut work = VecDeque::from([(self.run_index(to), to)]);
        while let Some((index, end)) = work.pop_front() {
            match (self.runs[index].ops.start..end).rev().find(|&at| is_source(at) || is_barrier(at)) {
                Some(at) if is_source(at) => return Some(at),
                Some(_) => {}
                None => work.extend(predecessors[index].drain(..).map(|before| (before, self.runs[before].ops.end))),
            }
        }
        None
    }
}
