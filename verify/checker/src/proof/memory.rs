//! Compares the memory accesses of two runs whose events and loops agree.
//!
//! Each store of the input is paired with an equal one of the output, or else
//! moves down to the one that overwrites it. If every two *writers* (stores, events, loop
//! bounds) that changed places are independent, memory is the same wherever it is observed. A load of the input has
//! the value of the output's load if it is independent of every writer that comes before one of them and after the
//! other. Independence is judged on the input's accesses alone, so the output's memory operands are never trusted.

use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::program::{EventKind, Given, Space};
use gcn_tv_semantics::symbolic::{Item, Location, Piece, Trace};
use gcn_tv_semantics::term::{Name, Scope, Term, Terms, Unknown};
use rustc_hash::FxHashMap;

use super::Pair;
use super::gap::{Claim, Obstacle};
use super::names::{BorrowedLoad, Pairing, key};
use super::overlap::Overlap;
use super::prover::Prover;
use crate::Assumption;
use crate::side::Side;

/// Shows that both runs leave memory alike, and returns the borrowed loads that may read something else.
pub(super) fn compare(
    terms: &mut Terms,
    prover: &mut Prover,
    input: Side,
    traces: Pair<&Trace>,
    borrowed: &[BorrowedLoad],
) -> Result<Vec<Pairing>, Obstacle> {
    let writers = |trace| writers(trace).collect::<Vec<_>>();
    let (before, after) = (writers(traces.before), writers(traces.after));
    let mut memory = Memory { terms, prover, overlap: Overlap::new(input), trace: traces.before, writers: before };
    let places = memory.pair_writers(&after)?;
    let moves = Moves::new(places);
    let misnamed: Vec<Pairing> = borrowed
        .iter()
        .filter(|load| !memory.reads_the_same(load, &moves))
        .map(|load| [load.piece.source, load.lender.piece.source])
        .collect();
    if misnamed.is_empty() {
        memory.check_stores(&after, &moves.places)?;
        memory.check_order(&moves.places)?;
        memory.check_no_new_loads(traces.after)?;
    }
    Ok(misnamed)
}

fn writers(trace: &Trace) -> impl Iterator<Item = &Item> {
    trace.items.iter().filter(|item| !matches!(item, Item::Load(_)))
}

fn loads(trace: &Trace) -> impl Iterator<Item = &Piece> {
    trace.items.iter().filter_map(|item| match item {
        Item::Load(piece) => Some(piece),
        _ => None,
    })
}

/// Where each of the input's writers is among the output's.
struct Moves {
    places: Vec<usize>,
    /// The latest place of any writer up to this one.
    latest: Vec<usize>,
    /// The earliest place of any writer from this one on.
    earliest: Vec<usize>,
}

impl Moves {
    fn new(places: Vec<usize>) -> Self {
        let (mut latest, mut earliest) = (places.clone(), places.clone());
        for index in 1..places.len() {
            latest[index] = latest[index].max(latest[index - 1]);
            let index = places.len() - 1 - index;
            earliest[index] = earliest[index].min(earliest[index + 1]);
        }
        Self { places, latest, earliest }
    }

    /// The writers that are among the first `before` of the input or the first `after` of the output, but not both.
    fn crossed(&self, before: usize, after: usize) -> impl Iterator<Item = usize> {
        let overtaken = (0..before).rev().take_while(move |&index| self.latest[index] >= after);
        let awaited = (before..self.places.len()).take_while(move |&index| self.earliest[index] < after);
        overtaken.chain(awaited).filter(move |&index| (index < before) != (self.places[index] < after))
    }
}

struct Memory<'a, 'b> {
    terms: &'a mut Terms,
    prover: &'a mut Prover<'b>,
    overlap: Overlap<'a>,
    /// The input's trace, and its writers.
    trace: &'a Trace,
    writers: Vec<&'a Item>,
}

impl Memory<'_, '_> {
    /// For each of the input's writers, the position of its partner in `output`.
    fn pair_writers(&mut self, output: &[&Item]) -> Result<Vec<usize>, Obstacle> {
        let mut queues: FxHashMap<Option<(Location, Scope)>, Vec<usize>> = FxHashMap::default();
        let queue_of = |item: &Item| match item {
            Item::Store(piece, _) => Some((key(piece.location), piece.scope)),
            _ => None,
        };
        for (place, item) in output.iter().enumerate() {
            queues.entry(queue_of(item)).or_default().push(place);
        }
        // From the end, so that stores that the output lacks share the place of the one that overwrites them.
        let mut overwriting = FxHashMap::default();
        let place_of = |item: &&Item| match (queue_of(item), queues.get_mut(&queue_of(item))?.pop()) {
            (Some(bytes), None) => overwriting.get(&bytes).copied(),
            (bytes, place) => {
                overwriting.extend(bytes.zip(place));
                place
            }
        };
        let mut places: Vec<Option<usize>> = self.writers.iter().rev().map(place_of).collect();
        places.reverse();
        // Stores whose addresses are not the same term are paired in order.
        let mut spare: Vec<usize> = queues.into_values().flatten().collect();
        spare.sort_unstable_by(|a, b| b.cmp(a));
        let obstacle = |item: &Item, at: fn(&'static str, _) -> Obstacle| match item {
            Item::Store(piece, _) => at("a store has no counterpart", piece.source),
            _ => Obstacle::general("an instruction with side effects has no counterpart"),
        };
        let pair = |(place, item): (Option<usize>, &&Item)| {
            place.or_else(|| spare.pop()).ok_or(obstacle(item, Obstacle::in_input))
        };
        let places = places.into_iter().zip(&self.writers).map(pair).collect::<Result<_, _>>()?;
        spare.pop().map_or(Ok(places), |place| Err(obstacle(output[place], Obstacle::in_output)))
    }

    fn check_stores(&mut self, output: &[&Item], places: &[usize]) -> Result<(), Obstacle> {
        let last_to_reach: FxHashMap<usize, usize> = places.iter().copied().zip(0..).collect();
        for (index, &place) in places.iter().enumerate() {
            let Item::Store(before, expected) = self.writers[index] else { continue };
            let obstacle = |what| Obstacle::in_input(what, before.source);
            let shape = |piece: &Piece| (Location { address: Term::FALSE, ..key(piece.location) }, piece.scope);
            let Item::Store(after, actual) = output[place] else { return Err(obstacle("a store has no counterpart")) };
            let obstacle = |what| Obstacle::between(what, before.source, after.source);
            if shape(before) != shape(after) || !self.same_space(before, after) {
                return Err(obstacle("a store has no counterpart"));
            }
            let guard = before.guard;
            if last_to_reach[&place] != index {
                self.prover.assume(Assumption::NoRaces);
                self.prover.require(
                    self.terms,
                    Claim::holds(guard, after.guard),
                    obstacle("a store has no counterpart"),
                )?;
                continue;
            }
            let claims = [
                (Claim::equal(Term::TRUE, guard, after.guard), "a store may run under another EXEC"),
                (Claim::equal(guard, before.location.address, after.location.address), "a store's address may differ"),
                (Claim::equal(guard, *expected, *actual), "a stored value may differ"),
            ];
            claims.into_iter().try_for_each(|(claim, what)| self.prover.require(self.terms, claim, obstacle(what)))?;
        }
        Ok(())
    }

    /// Whether `after`, with the address and the [`key`] of `before`, reaches the same memory when `before` happens.
    fn same_space(&mut self, before: &Piece, after: &Piece) -> bool {
        if before.location.space == after.location.space {
            return true;
        }
        let terms = &mut *self.terms;
        [Given::SharedAperture, Given::PrivateAperture].into_iter().all(|aperture| {
            let aperture = terms.unknown(Unknown::fixed(Name::Given(aperture), false), 32, &[]);
            let [expected, actual] = [before, after].map(|piece| match piece.location.space {
                Space::Flat(base) => terms.equal(base, aperture),
                _ => Term::FALSE,
            });
            let mut guard = before.guard;
            if before.location.space == Space::Global {
                self.prover.assume(Assumption::AliasFacts);
                // Apertures lie far from all global memory: their neighbours hold none either.
                let (high, one) = (terms.extract(before.location.address, 32, 32), terms.constant(32, 1));
                let (above, below) =
                    (terms.binary(Operator::Add, high, one), terms.binary(Operator::Subtract, high, one));
                for nearby in [high, above, below] {
                    let inside = terms.equal(nearby, aperture);
                    guard = terms.and_not(guard, inside);
                }
            }
            self.prover.proves(terms, Claim::equal(guard, expected, actual))
        })
    }

    /// Sorts the input's writers into the output's order, by swaps of independent neighbours.
    fn check_order(&mut self, places: &[usize]) -> Result<(), Obstacle> {
        let mut order: Vec<usize> = Vec::with_capacity(places.len());
        for (index, &place) in places.iter().enumerate() {
            let slot = order.partition_point(|&earlier| places[earlier] <= place);
            for &earlier in &order[slot..] {
                let (store, other) = match (self.writers[earlier], self.writers[index]) {
                    (Item::Store(store, _), other) | (other, Item::Store(store, _)) => (store, other),
                    _ => return Err(Obstacle::general("instructions with side effects have changed places")),
                };
                let independent = match other {
                    Item::Enter(scope) | Item::Leave(scope) => {
                        self.never_both(store.guard, self.trace.summary(*scope).reached)
                    }
                    Item::Event(event) if event.kind == EventKind::End => self.never_both(store.guard, event.path),
                    _ => self.is_independent(store, other, None),
                };
                if !independent || self.prover.solver.is_late() {
                    return Err(Obstacle::in_input(
                        "a store has moved past an access, a barrier or a loop that it may depend on",
                        store.source,
                    ));
                }
            }
            order.insert(slot, index);
        }
        Ok(())
    }

    /// Whether no run both makes an access and reaches `path`. An access by another lane counts.
    fn never_both(&mut self, guard: Term, path: Term) -> bool {
        let both = self.terms.and(guard, path);
        self.terms.impossible(both)
    }

    /// Whether `access` may pass the store or event `writer`, which with `across` is any of that loop's.
    fn is_independent(&mut self, access: &Piece, writer: &Item, across: Option<Scope>) -> bool {
        match writer {
            Item::Store(store, _) => self.overlap.are_apart(self.terms, self.prover, access, store, across),
            Item::Event(event) if event.kind.synchronizes() => {
                across.is_none() && self.never_both(access.guard, event.path)
            }
            Item::Event(event) if event.kind.is_atomic() => {
                event.pieces.iter().all(|piece| self.overlap.are_apart(self.terms, self.prover, access, piece, across))
            }
            _ => true,
        }
    }

    fn reads_the_same(&mut self, load: &BorrowedLoad, moves: &Moves) -> bool {
        let (piece, lender) = (&load.piece, &load.lender);
        if !self.same_space(piece, &lender.piece) {
            return false;
        }
        let mut crossed = moves.crossed(load.writers, lender.writers).peekable();
        if crossed.peek().is_none() {
            return true;
        }
        if self.overlap.is_invariant(piece) {
            self.prover.assume(Assumption::AliasFacts);
            return true;
        }
        crossed.all(|index| match *self.writers[index] {
            Item::Enter(scope) => self.is_independent_of_loop(piece, scope, index..self.writers.len()),
            Item::Leave(scope) => self.is_independent_of_loop(piece, scope, (0..=index).rev()),
            ref writer => self.is_independent(piece, writer, None),
        })
    }

    /// Whether `load` may pass every iteration of a loop, whose writers `from_bound` lists from one of its bounds on.
    fn is_independent_of_loop(&mut self, load: &Piece, scope: Scope, from_bound: impl Iterator<Item = usize>) -> bool {
        let is_bound = |item: &Item| matches!(*item, Item::Enter(other) | Item::Leave(other) if other == scope);
        let body: Vec<&Item> =
            from_bound.skip(1).map(|index| self.writers[index]).take_while(|item| !is_bound(item)).collect();
        body.into_iter().all(|writer| self.is_independent(load, writer, Some(scope)))
    }

    /// Shows that the output loads only what the input loads, or says can be loaded.
    fn check_no_new_loads(&mut self, output: &Trace) -> Result<(), Obstacle> {
        let mut inputs: FxHashMap<Location, Vec<&Piece>> = FxHashMap::default();
        for piece in loads(self.trace) {
            inputs.entry(key(piece.location)).or_default().push(piece);
        }
        let known: rustc_hash::FxHashSet<_> =
            loads(self.trace).map(|piece| (piece.location, piece.guard, piece.scope)).collect();
        for load in loads(output).filter(|load| !known.contains(&(load.location, load.guard, load.scope))) {
            let mut covered = Term::FALSE;
            for &piece in inputs.get(&key(load.location)).into_iter().flatten() {
                if self.overlap.is_dereferenceable(piece)
                    && self.same_space(&Piece { guard: load.guard, ..*piece }, load)
                {
                    covered = Term::TRUE;
                    break;
                }
                let scope = self.terms[piece.guard].scope.max(self.terms[piece.location.address].scope);
                if self.trace.keeps_meaning(scope, piece.scope, load.scope) && self.same_space(piece, load) {
                    let guard = self.in_first_iteration(piece, load.scope);
                    covered = self.terms.or(covered, guard);
                }
            }
            let obstacle = Obstacle::in_output("the output may load what the input does not", load.source);
            self.prover.require(self.terms, Claim::holds(load.guard, covered), obstacle)?;
        }
        Ok(())
    }

    /// The lanes that make `load`, counting the first iteration, in which none has left, of loops that `from` is not in.
    fn in_first_iteration(&mut self, load: &Piece, from: Scope) -> Term {
        let mut guard = load.guard;
        for scope in
            self.trace.enclosing(load.scope).take_while(|&scope| self.trace.enclosing(from).all(|outer| outer != scope))
        {
            let looping = self.terms.unknown(Unknown::within(scope, Name::Looping, true), 1, &[]);
            let mut first = self.terms.cofactor(guard, looping, true);
            let summary = self.trace.summary(scope);
            if summary.path != summary.reached {
                let some_active = self.terms.any(summary.active);
                for atom in self.terms.any_atoms(some_active) {
                    first = self.terms.cofactor(first, atom, true);
                }
            }
            if self.terms[first].scope < scope && self.terms[load.location.address].scope < scope {
                guard = first;
            }
        }
        guard
    }
}
