//! Guides the input's run, so that it comes out with the output's terms wherever it may, and notes its answers.
//!
//! The input may take any value for an undefined one, the name of a load of the output that reads the same, and any
//! term that is proved equal to its own.

use gcn_tv_semantics::float::Format;
use gcn_tv_semantics::symbolic::{
    Exec, Form, Guide, Header, Held, Identity, Location, OpenRead, Piece, Place, Relaxed, Trace,
};
use gcn_tv_semantics::term::{Kind, Scope, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cut_points::CutPoints;
use super::invariants::Guesses;
use super::leader::{Lead, NARROW, Resemblance, register_name};
use super::rearranged::Numbers;
use crate::proof::forwarding::stored_value;
use crate::proof::gap::Claim;
use crate::proof::names::{Clock, Offer, Pairing, key, loosened};
use crate::proof::prover::{Means, Prover};
use crate::proof::replay::{bound_where, cleared, may_stand_for};
use crate::proof::uniform::Twins;
use crate::proof::witness::{Answers, Choice, Cut, Loosening};
use crate::side::Side;
use crate::verdict::Version;

/// How many of the output's results that agree with one on the samples are put to the solver.
const CANDIDATES: usize = 3;

/// How many more wrong guesses than right ones a round may put to the solver.
const MAX_WRONG_GUESSES: u32 = 24;

/// What the input's run came to.
#[derive(Default)]
pub(super) struct Followed {
    pub answers: Answers,
    pub twins: Twins,
    /// Whether it read a value that is undefined everywhere.
    pub takes_fill: bool,
}

pub(super) struct Follower<'a, 'b> {
    side: Side<'a>,
    lead: &'a Lead,
    output: &'a Trace,
    prover: &'a mut Prover<'b>,
    /// The pairs of loads that were found wrong.
    refusals: &'a FxHashSet<Pairing>,
    guesses: &'a mut Guesses,
    clock: Clock,
    followed: Followed,
    /// How many results there have been.
    results: usize,
    wrong_guesses: u32,
    /// How many of each list of the lead have been taken.
    offers_taken: FxHashMap<Resemblance, usize>,
    loads_taken: FxHashMap<Location, usize>,
    cut_points: Option<CutPoints<'a>>,
    /// All terms that the output's results are made of.
    parts: Option<FxHashSet<Term>>,
    numbers: FxHashMap<Format, Numbers>,
    /// The offers taken for registers that are defined in places.
    fills: FxHashMap<(Identity, bool), Offer>,
}

impl<'a, 'b> Follower<'a, 'b> {
    pub fn new(
        side: Side<'a>,
        lead: &'a Lead,
        output: &'a Trace,
        prover: &'a mut Prover<'b>,
        refusals: &'a FxHashSet<Pairing>,
        guesses: &'a mut Guesses,
    ) -> Self {
        let (clock, followed, results, wrong_guesses, offers_taken, loads_taken, cut_points, fills) =
            Default::default();
        Self {
            side,
            lead,
            output,
            prover,
            refusals,
            guesses,
            clock,
            followed,
            results,
            wrong_guesses,
            offers_taken,
            loads_taken,
            cut_points,
            parts: None,
            numbers: FxHashMap::default(),
            fills,
        }
    }

    pub fn finish(self) -> Followed {
        self.followed
    }

    /// Whether `offer` is usable, and does not stand for the last iteration of a loop that has ended. That is seldom wanted.
    fn is_current(&self, terms: &Terms, offer: Offer, trace: &Trace) -> bool {
        offer.is_usable(terms, trace, self.output)
            && self.output.keeps_meaning(terms[offer.value].scope, trace.scope, offer.scope)
    }

    /// The next offer of this kind, or the last one again.
    fn take_offer(&mut self, terms: &Terms, resemblance: Resemblance, read: OpenRead, trace: &Trace) -> Option<Offer> {
        let offers = self.lead.offers.get(&resemblance)?;
        let taken = self.offers_taken.get(&resemblance).copied().unwrap_or(0).min(offers.len() - 1);
        let usable = |&(_, &offer): &(usize, &Offer)| {
            offer.fits(terms, read, trace, self.output)
                && (matches!(resemblance, Resemblance::Alike(..)) || self.is_current(terms, offer, trace))
        };
        let earlier = offers.iter().enumerate().take(taken).rev().take(CANDIDATES);
        let (index, &offer) = offers.iter().enumerate().skip(taken).take(CANDIDATES).chain(earlier).find(usable)?;
        self.offers_taken.insert(resemblance, taken.max(index + 1));
        Some(offer)
    }

    fn choose(&mut self, terms: &Terms, read: OpenRead, trace: &Trace) -> Option<Offer> {
        let name = register_name(self.side, read);
        let resemblances = match read.held.value {
            Some(defined) => {
                let [named, alike] = [name, None].map(|name| Resemblance::Alike(read.held, name));
                let alike = if self.lead.offers.contains_key(&named) { named } else { alike };
                [alike, Resemblance::Defined(defined), Resemblance::Merged(defined)].map(Some)
            }
            None => {
                self.followed.takes_fill = true;
                let [context, any] = [Resemblance::Context(read.context), Resemblance::Undefined]
                    .map(|resemblance| self.lead.strategy.fill.is_none().then_some(resemblance));
                [name.map(Resemblance::Register), context, any]
            }
        };
        let key = read.identity.filter(|_| read.held.value.is_some()).map(|identity| (identity, read.per_lane));
        // The output may have made a copy between two reads, and then has other bits for the second.
        let is_waiting = |resemblance: &Resemblance| {
            self.lead.offers.get(resemblance).map_or(0, Vec::len) > *self.offers_taken.get(resemblance).unwrap_or(&0)
        };
        if let Some(&fill) = key.and_then(|key| self.fills.get(&key))
            && fill.fits(terms, read, trace, self.output)
            && !(self.narrows() && resemblances.iter().flatten().any(is_waiting))
        {
            return Some(fill);
        }
        let offer =
            resemblances.into_iter().flatten().find_map(|resemblance| self.take_offer(terms, resemblance, read, trace));
        self.fills.extend(key.zip(offer));
        offer
    }

    /// The number of the output's load that `piece` most likely is.
    fn pair_load(&mut self, terms: &mut Terms, piece: &Piece) -> Option<usize> {
        let (location, loads) = (key(piece.location), &self.lead.names.loads);
        let taken = self.loads_taken.entry(location).or_default();
        let allowed = |number: usize| !self.refusals.contains(&[piece.source, loads[number].piece.source]);
        let (earlier, later) = self.lead.loads.get(&location)?.split_at(*taken);
        // The same load, most likely, if it has the same lanes; else one that it was merged with, or that has moved.
        let later = &later[..later.len().min(CANDIDATES)];
        if let Some(index) =
            later.iter().position(|&number| loads[number].piece.guard == piece.guard && allowed(number))
        {
            *taken += index + 1;
            return Some(later[index]);
        }
        let near = earlier.iter().rev().take(4 * CANDIDATES).chain(later).copied().filter(|&number| allowed(number));
        near.min_by_key(|&number| {
            (!terms.entails(piece.guard, loads[number].piece.guard), loads[number].writers.abs_diff(self.clock.writers))
        })
    }

    /// Whether `claim`, which is only a guess, is easily proved. After many wrong guesses the solver is spared.
    fn confirms(&mut self, terms: &mut Terms, claim: Claim) -> bool {
        let claim = self.followed.twins.reduce(terms, claim);
        if claim.sides[0] == claim.sides[1] {
            return true;
        }
        let means = self.prover.means;
        if self.wrong_guesses >= MAX_WRONG_GUESSES {
            self.prover.means = means.min(Means::Algebra);
        }
        let holds = self.prover.confirms(terms, claim);
        self.prover.means = means;
        self.wrong_guesses = if holds { self.wrong_guesses.saturating_sub(1) } else { self.wrong_guesses + 1 };
        holds
    }

    /// The output's results, unless the strategy does without them.
    fn cut_points(&mut self, terms: &Terms) -> Option<&mut CutPoints<'a>> {
        if self.cut_points.is_none() && !self.lead.results.is_empty() {
            self.cut_points = Some(CutPoints::new(terms, self.prover, self.lead));
        }
        self.cut_points.as_mut()
    }

    /// A result of the output that equals `result` where `care` holds.
    fn find_equal(&mut self, terms: &mut Terms, result: Term, care: Term, trace: &Trace) -> Option<Term> {
        if terms.as_constant(result).is_some() {
            return None;
        }
        let is_part = self.cut_points(terms)?.meet(result);
        if is_part && !self.lead.inner.contains(&result) {
            return Some(result);
        }
        let twin = match terms[result].kind {
            Kind::Ballot { high } => {
                let condition = self.followed.twins.of(terms, terms[result].args[0]).term;
                terms.ballot(condition, high)
            }
            _ => self.followed.twins.of(terms, result).term,
        };
        let cut_points = self.cut_points.as_mut()?;
        let mut candidates = Vec::new();
        if twin != result {
            // What a register holds on entry or at a header is no result, but the output may copy it.
            let is_held = terms.name(twin).is_some() && terms[twin].args.is_empty();
            candidates.extend((cut_points.has(twin) || is_held).then_some(Offer { value: twin, scope: trace.scope }));
            candidates.extend(cut_points.candidates(terms, self.prover, twin));
        }
        candidates.extend(cut_points.candidates(terms, self.prover, result));
        let may_differ = terms[result].per_lane || terms[care].per_lane;
        let mut seen = FxHashSet::default();
        candidates.retain(|&offer| {
            (may_differ || !terms[offer.value].per_lane)
                && offer.value != result
                && (!is_part || offer.value > result)
                && self.is_current(terms, offer, trace)
                && seen.insert(offer.value)
        });
        let mut candidates = candidates.into_iter().take(CANDIDATES).map(|offer| offer.value);
        // A later result may merge this part with others, and is then of no use where it is written.
        let care = if is_part { Term::TRUE } else { care };
        let equal = candidates.find(|&other| self.confirms(terms, Claim::equal(care, result, other)));
        let mut equal = equal.or(is_part.then_some(result))?;
        // A later result that merges this one with others would not be taken apart again.
        if let [(_, only)] = terms.choices(equal, care)[..]
            && self.side.facts.ir.is_some()
            && self.cut_points.as_ref()?.has(only)
        {
            equal = only;
        }
        self.cut_points.as_mut()?.meet(equal);
        Some(equal)
    }

    /// The same for a [narrow](NARROW) value of the IR.
    fn find_equal_narrow(&mut self, terms: &mut Terms, result: Term, care: Term, trace: &Trace) -> Option<Term> {
        if self.side.facts.ir.is_none()
            || terms[result].width != 32
            || terms[result].possible <= 1
            || self.cut_points(terms)?.has(result)
        {
            return None;
        }
        let possible = terms[result].possible;
        NARROW.into_iter().rev().filter(|width| possible >> width == 0).find_map(|width| {
            let low = terms.extract(result, 0, width);
            self.find_equal(terms, low, care, trace).map(|equal| terms.zero_extend(equal, 32))
        })
    }

    /// Whether the output has a result that equals `value`, or its low dword.
    fn has_equal(&mut self, terms: &mut Terms, value: Term, care: Term, trace: &Trace) -> bool {
        let dword = if terms[value].width > 32 { terms.extract(value, 0, 32) } else { value };
        self.find_equal(terms, dword, care, trace).is_some()
    }

    /// Links the scalar `result` to what the output computes in each lane instead. Gives the scalar that the output makes
    /// of that again, if there is one.
    fn link(&mut self, terms: &mut Terms, result: Term, path: Term, trace: &Trace) -> Option<Term> {
        let twin = self.followed.twins.of(terms, result);
        if !terms[twin.term].per_lane || terms[result].per_lane || terms[path].per_lane {
            return None;
        }
        let guard = terms.and(path, twin.lanes);
        let own = self.find_equal(terms, result, guard, trace).unwrap_or(twin.term);
        let gathered = self.cut_points.as_mut()?.gathered(terms, own).to_vec();
        let plain = (own != twin.term).then_some(twin.lanes);
        let mut linked = FxHashSet::default();
        for lanes in
            plain.into_iter().chain(gathered.iter().map(|&(_, lanes)| lanes)).filter(|&lanes| linked.insert(lanes))
        {
            let guard = terms.and(path, lanes);
            let confirms = |terms: &mut Terms, claim| self.prover.confirms(terms, claim);
            if terms.entails(guard, twin.lanes)
                && self.followed.twins.link(terms, [result, path], [own, lanes], trace, confirms)
            {
                self.followed.answers.cuts.push((self.results, Cut::Uniform { own, lanes }));
            }
        }
        let scalars: Vec<Term> = match terms[result].width {
            1 => gathered.iter().flat_map(|&(scalar, _)| [scalar, terms.not(scalar)]).collect(),
            _ => gathered.iter().map(|&(scalar, _)| scalar).collect(),
        };
        scalars.into_iter().find(|&scalar| {
            let claim = self.followed.twins.reduce(terms, Claim::equal(path, result, scalar));
            claim.sides[0] == claim.sides[1]
        })
    }

    /// What to do with the `bits` of `value` that are free where `when` holds.
    fn loosening(&mut self, terms: &mut Terms, value: Term, when: Term, bits: u64, trace: &Trace) -> Loosening {
        // Twins are equal only on some lanes, so they must meet as the result is written.
        let twin = self.followed.twins.of(terms, value).term;
        if twin != value && !self.lead.loosened.contains_key(&value) && self.lead.loosened.contains_key(&twin) {
            return Loosening { clears: false, equal: None, follows: Some((bits, when)) };
        }
        if when == Term::FALSE {
            return Loosening::default();
        }
        let bound = bound_where(terms, value, when, bits);
        let equal = self.find_equal(terms, value, bound, trace);
        // Output modifiers, for one, clear the sign of a zero.
        if equal.is_none() && !self.lead.results.is_empty() && !self.lead.loosened.contains_key(&value) {
            let cleared = cleared(terms, value, when, bits);
            let equal = self.find_equal(terms, cleared, Term::TRUE, trace);
            // A result that is no whole register is not among the output's, but its test for -0 is.
            let sign = terms.constant(terms[value].width, bits);
            let is_negative_zero = terms.equal(value, sign);
            if equal.is_some() || self.find_equal(terms, is_negative_zero, Term::TRUE, trace).is_some() {
                return Loosening { clears: true, equal, follows: None };
            }
        }
        let mut offers = self.lead.loosened.get(&equal.unwrap_or(value)).into_iter().flatten().copied();
        let follows = offers.find(|&(changed, changes)| changed & !bits == 0 && terms.implies(changes, when));
        Loosening { clears: false, equal, follows }
    }
}

impl Guide for Follower<'_, '_> {
    fn narrows(&self) -> bool {
        self.lead.strategy.narrows
    }

    fn arbitrary(&mut self, terms: &mut Terms, read: OpenRead, trace: &Trace) -> Term {
        let (offer, fill) = (self.choose(terms, read, trace), self.lead.strategy.fill.unwrap_or(0));
        self.followed.answers.choices.push(offer.map_or(Choice::Own(fill), Choice::Output));
        offer.map(|offer| offer.value).or(read.held.value).unwrap_or_else(|| terms.constant(32, fill.into()))
    }

    fn merged(&mut self, _: Term, _: Term, _: Scope) {}

    fn either(&mut self, terms: &mut Terms, forms: &[Term], care: Term, trace: &Trace) -> Term {
        let parts = self.parts.get_or_insert_with(|| self.lead.parts(terms).into_iter().collect());
        // The output may negate a number or a condition only as it uses it. Of a form within another, the outer is meant.
        let mut rank = |form: Term| {
            if terms[form].width == 1 {
                let is_whole = parts.contains(&form) || parts.contains(&terms.not(form));
                let atoms = terms.atoms(form, |_| true);
                return atoms.iter().all(|it| parts.contains(it)).then_some((is_whole, *atoms.last()?));
            }
            let known = [Some(form), terms.before_negation(form)].into_iter().flatten().filter(|it| parts.contains(it));
            known.max().map(|it| (true, it))
        };
        let ranked = forms.iter().enumerate().rev().filter_map(|(position, &form)| Some((position, rank(form)?)));
        let known = ranked.max_by_key(|it| it.1).map(|it| it.0);
        let position =
            known.or_else(|| forms.iter().position(|&form| self.has_equal(terms, form, care, trace))).unwrap_or(0);
        self.followed.answers.forms.push(position);
        forms[position]
    }

    fn relax(&mut self, terms: &mut Terms, result: Relaxed, trace: &Trace) -> Term {
        let numbers =
            self.numbers.entry(result.format).or_insert_with(|| Numbers::new(terms, self.lead, result.format));
        let mut candidates = numbers.candidates(terms, self.lead, result).into_iter();
        let other = candidates.find(|&other| may_stand_for(terms, result, other, trace, self.output));
        self.followed.answers.rearranged.push(other);
        other.unwrap_or(result.value)
    }

    fn loosen(&mut self, terms: &mut Terms, value: Term, when: Term, bits: u64, trace: &Trace) -> Term {
        let loosening = self.loosening(terms, value, when, bits, trace);
        self.followed.answers.loosenings.push(loosening);
        let Loosening { clears, equal, follows } = loosening;
        let value = equal.unwrap_or_else(|| if clears { cleared(terms, value, when, bits) } else { value });
        follows.map_or(value, |(changed, changes)| loosened(terms, value, changes, changed))
    }

    fn load(&mut self, terms: &mut Terms, piece: &Piece, trace: &Trace) -> Term {
        if self.narrows()
            && let Some(value) = stored_value(terms, piece, trace)
        {
            return value;
        }
        self.clock.advance(trace);
        let number = self.pair_load(terms, piece);
        self.followed.answers.loads.push(number);
        number.map_or_else(
            || self.clock.read(terms, "input memory", piece, trace),
            |number| self.lead.names.loads[number].value,
        )
    }

    fn settle(&mut self, terms: &mut Terms, result: Term, care: Term, trace: &Trace) -> Term {
        let mut equal = None;
        if self.lead.strategy.means > Means::Form {
            self.followed.twins.learn(terms, trace);
            equal = self
                .find_equal(terms, result, care, trace)
                .or_else(|| self.find_equal_narrow(terms, result, care, trace))
                .or_else(|| self.link(terms, result, care, trace));
        }
        let cut = equal.filter(|&equal| equal != result).map(|equal| (self.results, Cut::Equal(equal)));
        self.followed.answers.cuts.extend(cut);
        self.results += 1;
        equal.unwrap_or(result)
    }

    /// The output may have one address in two forms, and load from only one.
    fn settle_source(&mut self, terms: &mut Terms, address: Term, care: Term, trace: &Trace) -> Term {
        let (number, address) = (self.results, self.settle(terms, address, care, trace));
        self.clock.advance(trace);
        let source =
            self.cut_points.as_ref().and_then(|it| it.source_like(terms, self.prover, address, self.clock.writers));
        let source = source.filter(|&offer| offer.value != address && self.is_current(terms, offer, trace));
        let equal =
            source.map(|offer| offer.value).filter(|&other| self.confirms(terms, Claim::equal(care, address, other)));
        self.followed.answers.cuts.extend(equal.map(|equal| (number, Cut::Equal(equal))));
        equal.unwrap_or(address)
    }

    fn exec(&mut self, scope: Scope, drops_lanes: bool) -> Exec {
        self.guesses.exec(scope, drops_lanes)
    }

    fn is_spared(&mut self, place: Place) -> bool {
        self.guesses.is_spared(Version::Before, place)
    }

    fn at_header(&mut self, terms: &mut Terms, header: &Header, trace: &Trace) -> Held {
        let scalar = header.entry.value.filter(|_| header.form == Form::Scalar);
        let twin = scalar.map(|value| self.followed.twins.of(terms, value).term).filter(|&twin| terms[twin].per_lane);
        self.guesses.describe(terms, Version::Before, header, twin, trace)
    }
}
