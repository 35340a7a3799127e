//! Shows that the output loads only what the input loads or says can be loaded, and says no more of it.

use gcn_tv_semantics::concrete::Site;
use gcn_tv_semantics::program::Space;
use gcn_tv_semantics::symbolic::{Item, Location, Piece, Trace};
use gcn_tv_semantics::term::{Term, Terms};
use rustc_hash::FxHashMap;

use super::gap::{Claim, Obstacle};
use super::iterations::in_first_iteration;
use super::memory::{Memory, Moves, SAYS_MORE};
use super::names::key;
use crate::side::{Side, Support};

/// A load, with the number of items before it that are not loads.
type Load<'t> = (&'t Piece, usize);

fn loads(trace: &Trace) -> impl Iterator<Item = Load<'_>> {
    let mut writers = 0;
    trace.items.iter().filter_map(move |item| match item {
        Item::Load(piece) => Some((piece, writers)),
        _ => {
            writers += 1;
            None
        }
    })
}

/// The addresses that a run loads from after their last use, with no store between. Each comes with that use.
fn read_after_last_use(side: Side, trace: &Trace) -> FxHashMap<Term, Site> {
    let (mut used, mut found) = (FxHashMap::default(), FxHashMap::default());
    for item in &trace.items {
        match item {
            Item::Load(piece) => {
                let address = piece.location.address;
                found.extend(used.get(&address).map(|&site| (address, site)));
                used.extend(side.access(piece.source).is_last_use.then_some((address, piece.source)));
            }
            Item::Store(piece, _) => _ = used.remove(&piece.location.address),
            _ => {}
        }
    }
    found
}

/// Where the loads of the input give some support to one of the output.
struct Cover {
    wanted: Support,
    /// The lanes of those that do.
    supported: Term,
    /// The lanes of those that give less.
    contested: Term,
    /// Whether one of those that do cannot fault, so that it may be made where the input makes none.
    is_speculable: bool,
}

impl Cover {
    fn new(wanted: Support) -> Self {
        Self { wanted, supported: Term::FALSE, contested: Term::FALSE, is_speculable: false }
    }

    fn add(&mut self, terms: &mut Terms, lanes: Term, support: Support, cannot_fault: bool) {
        let place = if support >= self.wanted { &mut self.supported } else { &mut self.contested };
        *place = terms.or(*place, lanes);
        self.is_speculable |= cannot_fault && support >= self.wanted;
    }

    fn lanes(self, terms: &mut Terms) -> Term {
        let free = if self.is_speculable { terms.not(self.contested) } else { Term::FALSE };
        terms.or(self.supported, free)
    }
}

impl Memory<'_, '_, '_> {
    pub(super) fn check_loads(&mut self, output: &Trace, moves: &Moves) -> Result<(), Obstacle> {
        let mut inputs: FxHashMap<Location, Vec<Load>> = FxHashMap::default();
        for load in loads(self.trace) {
            inputs.entry(key(load.0.location)).or_default().push(load);
        }
        let spent = read_after_last_use(self.sides.before, self.trace);
        let mut spent_anew =
            read_after_last_use(self.sides.after, output).into_iter().filter(|it| !spent.contains_key(&it.0));
        spent_anew.next().map_or(Ok(()), |(_, site)| Err(Obstacle::in_output(SAYS_MORE, site)))?;
        let mut counts = FxHashMap::<_, usize>::default();
        loads(output).for_each(|load| *counts.entry(key(load.0.location)).or_default() += 1);
        for load @ (piece, writers) in loads(output) {
            // Its own counterpart is most likely among the nearest.
            let all = inputs.get(&key(piece.location)).map_or(&[][..], Vec::as_slice);
            let (earlier, later) = all.split_at(all.partition_point(|other| other.1 < writers));
            let [mut partial, mut full] = [Support::Partial, Support::Full].map(Cover::new);
            let mut doubted = None;
            let is_shared = counts[&key(piece.location)] < all.len()
                && self.sides.after.access(piece.source).speaks_of_its_time
                && (self.sides.after.access(piece.source).has_range
                    || !all.iter().any(|other| self.sides.before.source.is_invariant(other.0.source)));
            for &candidate in later.iter().chain(earlier.iter().rev()) {
                if !is_shared && self.terms.implies(piece.guard, full.supported) {
                    break;
                }
                let lanes = self.lanes_covered(candidate, load, moves);
                let cannot_fault = self.sides.before.access(candidate.0.source).is_dereferenceable
                    && self.same_space(&Piece { guard: piece.guard, ..*candidate.0 }, piece);
                if lanes == Term::FALSE && !cannot_fault {
                    continue;
                }
                let is_timely = !self.sides.after.access(piece.source).speaks_of_its_time
                    || self.reads_the_same(candidate, load, moves);
                let is_repeated = self.sides.after.access(piece.source).is_last_use && candidate.0.scope != piece.scope;
                let support = if is_repeated { Support::None } else { self.support_of_load(candidate, piece) };
                if support == Support::None || !is_timely {
                    doubted = Some(candidate.0.source);
                }
                // Bytes that the input does not ask for may lend support, but contest nothing.
                let asked = self.sides.before.access(candidate.0.source).asked_bytes;
                let is_asked = asked.is_none_or(|bytes| u64::from(candidate.0.position) < bytes);
                for cover in
                    [&mut partial, &mut full].into_iter().filter(|it| is_timely && (is_asked || support >= it.wanted))
                {
                    cover.add(self.terms, lanes, support, cannot_fault);
                }
            }
            let obstacle = match doubted {
                Some(source) => Obstacle::between(SAYS_MORE, source, piece.source),
                None => Obstacle::in_output("the output may load what the input does not", piece.source),
            };
            // One load that stands for several must say no more than any.
            if is_shared {
                partial.supported = self.terms.and_not(partial.supported, partial.contested);
            }
            let [partial, full] = [partial, full].map(|cover| cover.lanes(self.terms));
            self.prover.require(self.terms, Claim::holds(piece.guard, partial), obstacle)?;
            let is_full = full == partial || self.prover.proves(self.terms, Claim::holds(piece.guard, full));
            self.vouch(piece, if is_full { Support::Full } else { Support::Partial });
        }
        Ok(())
    }

    /// A merged load keeps the flags of its first part. That no store precedes the others can be seen from the code.
    fn support_of_load(&mut self, (input, writers): Load, output: &Piece) -> Support {
        match [false, true].map(|is_unclobbered| self.support(input, output, is_unclobbered)) {
            [Support::None, support]
                if support != Support::None
                    && self.sides.before.facts.has_no_caller
                    && self.is_unclobbered(input, writers) =>
            {
                support
            }
            [support, _] => support,
        }
    }

    /// The lanes on which a load of the input shows that the output may make its load of the same bytes.
    fn lanes_covered(&mut self, (piece, writers): Load, (load, load_writers): Load, moves: &Moves) -> Term {
        let address = piece.location.address;
        let scope = self.terms[piece.guard].scope.max(self.terms[address].scope);
        if !self.trace.keeps_meaning(scope, piece.scope, load.scope) || !self.same_space(piece, load) {
            return Term::FALSE;
        }
        let mut lanes = in_first_iteration(self.terms, self.trace, [piece.guard, address], piece.scope, load.scope);
        // One lane's load shows that any may make it, if all have the same address in the same memory.
        if !self.terms[address].per_lane && matches!(piece.location.space, Space::Global | Space::Shared) {
            let some_lane = self.terms.any(lanes);
            lanes = self.terms.or(lanes, some_lane);
        }
        // The input never gets to its load if the wave ends on the way.
        for index in moves.crossed(writers, load_writers).filter(|&index| index < writers) {
            if let Item::Event(event) = self.writers[index]
                && event.signature.class.may_end()
            {
                lanes = self.terms.and_not(lanes, event.path);
            }
        }
        lanes
    }
}
