//! Compares the memory accesses of two runs whose events and loops agree.
//!
//! Each store of the input is paired with an equal one of the output, or else
//! moves down to the one that overwrites it. If every two *writers* (stores, events, loop
//! bounds) that changed places are independent, memory is the same wherever it is observed. A load of the input has
//! the value of the output's load if it is independent of every writer that comes before one of them and after the
//! other. Independence is judged on the input's accesses alone, so the output's memory operands are never trusted.
//! They must [follow](crate::descriptions) from the input's.

use gcn_tv_semantics::concrete::Site;
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::program::{Class, EventKind, Given, Queue, Space};
use gcn_tv_semantics::symbolic::{Item, Location, Piece, Trace};
use gcn_tv_semantics::term::{Name, Scope, Term, Terms, Unknown};
use rustc_hash::FxHashMap;

use super::Pair;
use super::gap::{Claim, Obstacle};
use super::names::{BorrowedLoad, Pairing, key};
use super::overlap::{Overlap, may_meet};
use super::prover::Prover;
use crate::Assumption;
use crate::side::{Bytes, Descriptions, Side, Support};

pub(super) const SAYS_MORE: &str =
    "the output says more of an access than the input, or makes it through the scalar cache";

/// Shows that both runs leave memory alike, and returns the borrowed loads that may read something else.
pub(super) fn compare<'a>(
    terms: &mut Terms,
    prover: &mut Prover,
    sides: Pair<Side<'a>>,
    descriptions: &'a dyn Descriptions,
    traces: Pair<&Trace>,
    borrowed: &[BorrowedLoad],
) -> Result<Vec<Pairing>, Obstacle> {
    let writers = |trace| writers(trace).collect::<Vec<_>>();
    let (before, after) = (writers(traces.before), writers(traces.after));
    let mut memory = Memory {
        terms,
        prover,
        sides,
        overlap: Overlap { input: sides.before },
        descriptions,
        vouched: FxHashMap::default(),
        trace: traces.before,
        writers: before,
    };
    let places = memory.pair_writers(&after)?;
    let moves = Moves::new(places);
    let misnamed: Vec<Pairing> = borrowed
        .iter()
        .filter(|load| {
            !memory.reads_the_same((&load.piece, load.writers), (&load.lender.piece, load.lender.writers), &moves)
        })
        .map(|load| [load.piece.source, load.lender.piece.source])
        .collect();
    if misnamed.is_empty() {
        memory.check_stores(&after, &moves.places)?;
        memory.check_order(&moves.places)?;
        memory.check_loads(traces.after, &moves)?;
        let unplaced = memory.vouched.iter().filter(|&(_, &support)| support != Support::Full).map(|(&site, _)| site);
        unplaced.min().map_or(Ok(()), |site| Err(Obstacle::in_output(SAYS_MORE, site)))?;
    }
    Ok(misnamed)
}

fn writers(trace: &Trace) -> impl Iterator<Item = &Item> {
    trace.items.iter().filter(|item| !matches!(item, Item::Load(_)))
}

/// Where each of the input's writers is among the output's.
pub(super) struct Moves {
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
    pub fn crossed(&self, before: usize, after: usize) -> impl Iterator<Item = usize> {
        let overtaken = (0..before).rev().take_while(move |&index| self.latest[index] >= after);
        let awaited = (before..self.places.len()).take_while(move |&index| self.earliest[index] < after);
        overtaken.chain(awaited).filter(move |&index| (index < before) != (self.places[index] < after))
    }
}

pub(super) struct Memory<'a, 'b, 'f> {
    pub terms: &'a mut Terms,
    pub prover: &'a mut Prover<'b>,
    pub sides: Pair<Side<'f>>,
    pub overlap: Overlap<'f>,
    descriptions: &'f dyn Descriptions,
    /// For each access of the output, the best support that any of its pieces has.
    vouched: FxHashMap<Site, Support>,
    /// The input's trace, and its writers.
    pub trace: &'a Trace,
    pub writers: Vec<&'a Item>,
}

/// What keeps writers in order when they are paired.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Line {
    Stores(Location, Scope),
    Events(Queue),
}

impl Memory<'_, '_, '_> {
    /// How far what the output says of `after` follows from what the input says of `before`.
    pub fn support(&self, before: &Piece, after: &Piece, is_unclobbered: bool) -> Support {
        let bytes = |piece: &Piece| Bytes { site: piece.source, position: piece.position, count: piece.location.bytes };
        self.descriptions.support(bytes(before), bytes(after), is_unclobbered)
    }

    pub fn vouch(&mut self, after: &Piece, support: Support) {
        let best = self.vouched.entry(after.source).or_insert(support);
        *best = support.max(*best);
    }

    /// For each of the input's writers, the position of its partner in `output`.
    fn pair_writers(&mut self, output: &[&Item]) -> Result<Vec<usize>, Obstacle> {
        let mut queues: FxHashMap<Line, Vec<usize>> = FxHashMap::default();
        let queue_of = |item: &Item| match item {
            Item::Store(piece, _) => Line::Stores(key(piece.location), piece.scope),
            Item::Event(event) => Line::Events(event.signature.class.queue()),
            _ => Line::Events(Queue::Main),
        };
        for (place, item) in output.iter().enumerate() {
            queues.entry(queue_of(item)).or_default().push(place);
        }
        // From the end, so that stores that the output lacks share the place of the one that overwrites them.
        let mut overwriting = FxHashMap::default();
        let place_of = |item: &&Item| match (queue_of(item), queues.get_mut(&queue_of(item))?.pop()) {
            (line @ Line::Stores(..), None) => overwriting.get(&line).copied(),
            (line, place) => {
                overwriting.extend(place.map(|place| (line, place)));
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
            match self.support(before, after, false) {
                Support::None => return Err(Obstacle::between(SAYS_MORE, before.source, after.source)),
                support => self.vouch(after, support),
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
    pub fn same_space(&mut self, before: &Piece, after: &Piece) -> bool {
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
                    (Item::Event(a), Item::Event(b))
                        if [a, b].iter().all(|it| it.signature.class.queue() != Queue::Main) =>
                    {
                        continue;
                    }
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

    /// Whether a load of the input gives what one of the output does. Each comes with the number of writers before it.
    pub fn reads_the_same(
        &mut self,
        (piece, writers): (&Piece, usize),
        lender: (&Piece, usize),
        moves: &Moves,
    ) -> bool {
        if !self.same_space(piece, lender.0) {
            return false;
        }
        let mut crossed = moves.crossed(writers, lender.1).peekable();
        if crossed.peek().is_none() {
            return true;
        }
        let is_overwritten = moves.crossed(writers, lender.1).any(|index| {
            let place = |it: &Piece| (it.location.space, it.location.address);
            matches!(self.writers[index], Item::Store(store, _) if place(store) == place(piece))
        });
        if self.sides.before.source.is_invariant(piece.source) && !is_overwritten {
            self.prover.assume(Assumption::AliasFacts);
            return true;
        }
        crossed.all(|index| match *self.writers[index] {
            Item::Enter(scope) => self.is_independent_of_loop(piece, scope, index..self.writers.len()),
            Item::Leave(scope) => self.is_independent_of_loop(piece, scope, (0..=index).rev()),
            ref writer => self.is_independent(piece, writer, None),
        })
    }

    /// Whether none of the first `writers`, nor any iteration of their loops, may write what `load` reads.
    ///
    /// A barrier or a fence writes nothing. But it may bring the stores of other lanes, which addresses say nothing of.
    pub fn is_unclobbered(&mut self, load: &Piece, writers: usize) -> bool {
        let only_orders = |item: &Item| matches!(item, Item::Event(event) if matches!(event.signature.class, Class::Barrier | Class::Fence | Class::Marker));
        let ends_loop = |item: &&Item| matches!(**item, Item::Leave(scope) if self.trace.enclosing(load.scope).last() == Some(scope));
        let end = self.writers.iter().position(ends_loop).unwrap_or(writers).max(writers);
        if self.writers[..end].iter().any(|item| only_orders(item)) {
            let is_elsewhere = |store: &Piece| !may_meet(store.location.space, load.location.space);
            return self.writers[..end].iter().all(|&item| match item {
                Item::Store(store, _) => is_elsewhere(store),
                Item::Event(event) if event.kind.is_atomic() => event.pieces.iter().all(is_elsewhere),
                Item::Event(event) => only_orders(item) || !event.kind.synchronizes() || event.kind == EventKind::End,
                Item::Load(_) | Item::Enter(_) | Item::Leave(_) => true,
            });
        }
        (0..writers).all(|index| match *self.writers[index] {
            Item::Enter(scope) => self.is_independent_of_loop(load, scope, index..self.writers.len()),
            ref writer => self.is_independent(load, writer, None),
        })
    }

    /// Whether `load` may pass every iteration of a loop, whose writers `from_bound` lists from one of its bounds on.
    fn is_independent_of_loop(&mut self, load: &Piece, scope: Scope, from_bound: impl Iterator<Item = usize>) -> bool {
        let is_bound = |item: &Item| matches!(*item, Item::Enter(other) | Item::Leave(other) if other == scope);
        let body: Vec<&Item> =
            from_bound.skip(1).map(|index| self.writers[index]).take_while(|item| !is_bound(item)).collect();
        body.into_iter().all(|writer| self.is_independent(load, writer, Some(scope)))
    }
}
