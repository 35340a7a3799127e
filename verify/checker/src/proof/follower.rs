//! Guides the input's run, so that it comes out with the output's terms wherever it may.
//!
//! The input may take any value for an undefined one, and any term that is proved equal to its own. Taking the name
//! of one of the output's loads is a guess, which [`memory`](super::memory) checks afterwards.

use gcn_tv_mir::BlockId;
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::symbolic::{Guide, Identity, OpenRead, Piece, Trace};
use gcn_tv_semantics::term::{Name, Scope, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Strategy;
use super::cut_points::CutPoints;
use super::forwarding::stored_value;
use super::gap::Claim;
use super::leader::{Clock, Lead, NamedLoad, Resemblance, key};
use super::prover::Prover;
use super::uniform::Twins;
use crate::Assumption;
use crate::side::Side;

/// How many of the output's results that agree with one on the samples are put to the solver.
const CANDIDATES: usize = 3;

/// A load of the input and one of the output, by their instructions.
pub(super) type Pairing = [(BlockId, u32); 2];

/// The pairings that were found wrong.
pub(super) type Refusals = FxHashSet<Pairing>;

/// A load of the input that took the value of one of the output.
#[derive(Clone, Copy)]
pub(super) struct BorrowedLoad {
    pub piece: Piece,
    /// How many items that are not loads come before it.
    pub writers: usize,
    pub lender: NamedLoad,
}

/// What is left to check of the input's run.
pub(super) struct Followed {
    pub borrowed: Vec<BorrowedLoad>,
    /// Where it computes each result that the output makes a promise about.
    pub computed: FxHashMap<Term, Term>,
    /// Whether it read a value that is undefined everywhere.
    pub takes_fill: bool,
}

pub(super) struct Follower<'a, 'b> {
    side: Side<'a>,
    lead: &'a Lead,
    output: &'a Trace,
    prover: &'a mut Prover<'b>,
    refusals: &'a Refusals,
    clock: Clock,
    followed: Followed,
    /// How many of each list of the lead have been taken.
    offers_taken: FxHashMap<Resemblance, usize>,
    loads_taken: FxHashMap<gcn_tv_semantics::symbolic::Location, usize>,
    cut_points: Option<CutPoints<'a>>,
    twins: Twins,
    /// The offers taken for registers that are defined in places.
    fills: FxHashMap<(Identity, bool), Term>,
}

impl<'a, 'b> Follower<'a, 'b> {
    pub fn new(
        side: Side<'a>,
        lead: &'a Lead,
        output: &'a Trace,
        prover: &'a mut Prover<'b>,
        refusals: &'a Refusals,
    ) -> Self {
        let computed = output.promises.iter().filter_map(|promise| Some((promise.result?, Term::FALSE))).collect();
        let followed = Followed { borrowed: Vec::new(), computed, takes_fill: false };
        let (clock, offers_taken, loads_taken, fills, twins) = Default::default();
        Self {
            side,
            lead,
            output,
            prover,
            refusals,
            clock,
            followed,
            offers_taken,
            loads_taken,
            cut_points: None,
            twins,
            fills,
        }
    }

    pub fn finish(mut self) -> Followed {
        self.followed.computed.retain(|_, care| *care != Term::FALSE);
        self.followed
    }

    /// Whether `term`, formed by the output in the loop `from`, has one meaning at the input's current point.
    fn is_usable(&self, terms: &Terms, term: Term, from: Scope, trace: &Trace) -> bool {
        let scope = terms[term].scope;
        scope.index() <= trace.loops.len()
            && self.output.loops.len() >= trace.loops.len()
            && self.output.keeps_meaning(scope, from, trace.scope)
    }

    /// Whether it is usable, and does not stand for the last iteration of a loop that has ended. That is seldom wanted.
    fn is_current(&self, terms: &Terms, term: Term, from: Scope, trace: &Trace) -> bool {
        self.is_usable(terms, term, from, trace) && self.output.keeps_meaning(terms[term].scope, trace.scope, from)
    }

    /// The next offer of this kind, or the last one again.
    fn take_offer(&mut self, terms: &Terms, resemblance: Resemblance, read: OpenRead, trace: &Trace) -> Option<Term> {
        let offers = self.lead.offers.get(&resemblance)?;
        let taken = self.offers_taken.get(&resemblance).copied().unwrap_or(0).min(offers.len() - 1);
        let usable = |&(_, offer): &(usize, &super::leader::Offer)| {
            let fits = if matches!(resemblance, Resemblance::Alike(_)) { Self::is_usable } else { Self::is_current };
            (read.per_lane || !terms[offer.value].per_lane) && fits(self, terms, offer.value, offer.scope, trace)
        };
        let earlier = offers.iter().enumerate().take(taken).rev().take(CANDIDATES);
        let (index, offer) = offers.iter().enumerate().skip(taken).take(CANDIDATES).chain(earlier).find(usable)?;
        self.offers_taken.insert(resemblance, taken.max(index + 1));
        Some(offer.value)
    }

    /// A result of the output that equals `result` where `care` holds.
    fn find_equal(&mut self, terms: &mut Terms, result: Term, care: Term, trace: &Trace) -> Option<Term> {
        if self.lead.results.is_empty() || terms.as_constant(result).is_some() {
            return None;
        }
        let cut_points = self.cut_points.get_or_insert_with(|| CutPoints::new(terms, self.prover, self.lead));
        if cut_points.meet(result) {
            return Some(result);
        }
        self.twins.learn(terms, trace, |shared| cut_points.has(shared));
        if let Some(twin) = self.twins.of(terms, result) {
            if terms[care].per_lane && terms.entails(care, twin.lanes) {
                return Some(self.find_by_samples(terms, twin.term, care, trace).unwrap_or(twin.term));
            }
            // A condition that all of some lanes share holds if it holds in any of them.
            let some_lane = terms.any(twin.lanes);
            if terms[result].width == 1 && !terms[result].per_lane && terms.entails(care, some_lane) {
                let holds = terms.and(twin.lanes, twin.term);
                let anywhere = terms.any(holds);
                if cut_points.has(anywhere) || cut_points.has(terms.not(anywhere)) {
                    self.twins.add(terms, anywhere, twin);
                    return Some(anywhere);
                }
            }
            return None;
        }
        self.find_by_samples(terms, result, care, trace)
    }

    fn find_by_samples(&mut self, terms: &mut Terms, result: Term, care: Term, trace: &Trace) -> Option<Term> {
        let cut_points = self.cut_points.as_mut()?;
        if cut_points.meet(result) {
            return Some(result);
        }
        let mut candidates = cut_points.candidates(terms, self.prover, result);
        candidates.retain(|&(term, from)| self.is_current(terms, term, from, trace));
        let mut candidates = candidates.into_iter().take(CANDIDATES).map(|(term, _)| term);
        let equal = candidates.find(|&other| self.prover.confirms(terms, Claim::equal(care, result, other)))?;
        self.cut_points.as_mut()?.meet(equal);
        Some(equal)
    }
}

impl Guide for Follower<'_, '_> {
    fn narrows(&self) -> bool {
        self.lead.strategy == Strategy::Narrow
    }

    fn arbitrary(&mut self, terms: &mut Terms, read: OpenRead, trace: &Trace) -> Term {
        let resemblances = match read.held.value {
            Some(defined) => {
                [Resemblance::Alike(read.held), Resemblance::Defined(defined), Resemblance::Merged(defined)].map(Some)
            }
            None => {
                self.followed.takes_fill = true;
                let [context, any] = [Resemblance::Context(read.context), Resemblance::Undefined]
                    .map(|resemblance| self.lead.strategy.fill().is_none().then_some(resemblance));
                [Resemblance::of_register(self.side, read), context, any]
            }
        };
        let key = read.identity.filter(|_| read.held.value.is_some()).map(|identity| (identity, read.per_lane));
        // The output may have made a copy between two reads, and then has other bits for the second.
        let is_waiting = |resemblance: &Resemblance| {
            self.lead.offers.get(resemblance).map_or(0, Vec::len) > *self.offers_taken.get(resemblance).unwrap_or(&0)
        };
        if let Some(&fill) = key.and_then(|key| self.fills.get(&key))
            && !(self.narrows() && resemblances.iter().flatten().any(is_waiting))
        {
            return fill;
        }
        let offer =
            resemblances.into_iter().flatten().find_map(|resemblance| self.take_offer(terms, resemblance, read, trace));
        self.fills.extend(key.zip(offer));
        offer.or(read.held.value).unwrap_or_else(|| terms.constant(32, self.lead.strategy.fill().unwrap_or(0).into()))
    }

    fn merged(&mut self, _: Term, _: Term, _: Scope) {}

    fn loosen(&mut self, terms: &mut Terms, value: Term, when: Term, bits: u64, trace: &Trace) -> Term {
        let (mut value, care) = (value, Term::TRUE);
        match self.find_equal(terms, value, care, trace) {
            Some(equal) => value = equal,
            // Output modifiers, for one, clear the sign of a zero.
            None if !self.lead.results.is_empty() && !self.lead.loosened.contains_key(&value) => {
                let kept = terms.constant(terms[value].width, !bits);
                let cleared = terms.binary(Operator::And, value, kept);
                let cleared = terms.select(when, cleared, value);
                if let Some(equal) = self.find_equal(terms, cleared, care, trace) {
                    return equal;
                }
                // A result that is no whole register is not among the output's, but its test for -0 is.
                let sign = terms.constant(terms[value].width, bits);
                let is_negative_zero = terms.equal(value, sign);
                if self.find_equal(terms, is_negative_zero, care, trace).is_some() {
                    return cleared;
                }
            }
            None => {}
        }
        let is_allowed = |terms: &mut Terms, loose: Term| {
            matches!(terms.name(loose), Some(&Name::Loosened(theirs)) if theirs & !bits == 0)
                && terms.implies(terms[loose].args[1], when)
        };
        let offers = self.lead.loosened.get(&value).map_or(&[][..], Vec::as_slice);
        offers.iter().copied().find(|&loose| is_allowed(terms, loose)).unwrap_or(value)
    }

    fn load(&mut self, terms: &mut Terms, piece: &Piece, trace: &Trace) -> Term {
        if self.narrows()
            && let Some(value) = stored_value(terms, piece, trace)
        {
            self.prover.assume(Assumption::NoRaces);
            return value;
        }
        self.clock.advance(trace);
        let (location, writers) = (key(piece.location), self.clock.writers);
        let loads = self.lead.loads.get(&location).map_or(&[][..], Vec::as_slice);
        let taken = self.loads_taken.entry(location).or_default();
        let allowed = |load: &NamedLoad| !self.refusals.contains(&[piece.source, load.piece.source]);
        let (earlier, later) = loads.split_at(*taken);
        // The same load, most likely, if it has the same lanes; else one that it was merged with, or that has moved.
        let next = later.iter().take(CANDIDATES).position(|load| load.piece.guard == piece.guard && allowed(load));
        let lender = match next {
            Some(index) => {
                *taken += index + 1;
                Some(&later[index])
            }
            None => {
                let near = earlier.iter().rev().take(4 * CANDIDATES).chain(later.iter().take(CANDIDATES));
                let mut near: Vec<&NamedLoad> = near.filter(|load| allowed(load)).collect();
                near.sort_by_cached_key(|load| {
                    (!terms.entails(piece.guard, load.piece.guard), load.writers.abs_diff(writers))
                });
                near.first().copied()
            }
        };
        let Some(&lender) = lender else { return self.clock.read(terms, "input memory", piece, trace) };
        self.followed.borrowed.push(BorrowedLoad { piece: *piece, writers, lender });
        lender.value
    }

    fn settle(&mut self, terms: &mut Terms, result: Term, care: Term, trace: &Trace) -> Term {
        let result = self.find_equal(terms, result, care, trace).unwrap_or(result);
        if let Some(computed) = self.followed.computed.get_mut(&result) {
            *computed = terms.or(*computed, care);
        }
        result
    }
}
