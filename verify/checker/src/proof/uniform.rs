//! Follows the input's promise that a value copied to a scalar register is the same in all active lanes.
//!
//! The input then computes on the one shared value, where the output may compute on each lane's own. A term's *twin*
//! has the lanes' own values in place of the shared ones. The two are equal on the lanes that the promises are about,
//! so there a claim may be proved of the twins instead.

use gcn_tv_semantics::operator::{Operator, ones};
use gcn_tv_semantics::program::Assumption;
use gcn_tv_semantics::symbolic::{Claimed, Item, Promise, Trace};
use gcn_tv_semantics::term::{Kind, Scope, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use super::gap::Claim;

/// A term that equals another on some lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Twin {
    pub term: Term,
    pub lanes: Term,
}

/// That some bits of a shared term are those of its twin.
#[derive(Clone, Copy)]
struct Fact {
    bits: u64,
    twin: Twin,
    /// How many items the input's trace had when it became known.
    position: usize,
}

/// What is known of shared terms.
#[derive(Default)]
pub(super) struct Twins {
    promises_seen: usize,
    facts: FxHashMap<Term, Vec<Fact>>,
    /// No term before this one has a twin other than itself.
    oldest: Option<Term>,
    derived: FxHashMap<Term, Twin>,
}

/// What is known by the time that a loop starts, and that an iteration ends. A later promise may be about the last
/// iteration alone.
pub(super) struct Known {
    pub on_entry: Twins,
    pub at_end: Twins,
}

impl Twins {
    /// Takes in the promises that `input` has made since the last call, and says whether there was one.
    pub fn learn(&mut self, terms: &Terms, input: &Trace) -> bool {
        let mut learned = false;
        for promise in &input.promises[std::mem::replace(&mut self.promises_seen, input.promises.len())..] {
            if promise.assumption == Assumption::UniformCopy
                && let Some([a, b]) = terms.as_applied(promise.holds, Operator::Equal)
            {
                let (own, shared) = if terms[a].per_lane { (a, b) } else { (b, a) };
                self.add(terms, shared, Twin { term: own, lanes: promise.guard }, input.items.len());
                learned = true;
            }
        }
        learned
    }

    /// Each loop of the trace `input`, with what is known in it.
    pub fn by_loop(&self, input: &Trace) -> impl Iterator<Item = (Scope, Known)> {
        let mut entered = Vec::new();
        input.items.iter().enumerate().filter_map(move |(position, item)| match *item {
            Item::Enter(_) => {
                entered.push(position);
                None
            }
            Item::Leave(scope) => {
                Some((scope, Known { on_entry: self.until(entered.pop()?), at_end: self.until(position) }))
            }
            Item::Load(_) | Item::Store(..) | Item::Event(_) => None,
        })
    }

    /// Restates the promises and claims of both runs about twins, so that they can be compared. The output's promise of a uniform
    /// value then says nothing, if the input has made it.
    pub fn restate_promises(&self, terms: &mut Terms, input: &mut Trace, output: &mut Trace) {
        if self.is_empty() {
            return;
        }
        let mut known: FxHashMap<Scope, Self> =
            self.by_loop(input).map(|(scope, known)| (scope, known.at_end)).collect();
        known.insert(Scope::default(), self.until(usize::MAX));
        // What both say alike needs no twin, and the lanes of a twin can be dear to work out.
        let [of_input, of_output] = [&*input, &*output].map(|trace| {
            let claims = trace.claims.iter().map(|claimed| [claimed.about, claimed.guard]);
            claims.chain(trace.promises.iter().map(|promise| [promise.holds, promise.guard])).collect::<FxHashSet<_>>()
        });
        let mut twin_in = |terms: &mut Terms, scope, said: [Term; 2]| {
            let is_new = !of_input.contains(&said) || !of_output.contains(&said);
            Some(known.get_mut(&scope).filter(|_| is_new)?.of(terms, said[0]))
        };
        for claimed in &mut output.claims {
            let twin = twin_in(terms, output.steps[claimed.step].scope, [claimed.about, claimed.guard]);
            if let Some(twin) = twin.filter(|twin| terms.entails(claimed.guard, twin.lanes)) {
                claimed.about = twin.term;
            }
        }
        let wanted: FxHashSet<Term> = output.claims.iter().map(|claimed| claimed.about).collect();
        for claimed in std::mem::take(&mut input.claims) {
            let twin = twin_in(terms, input.steps[claimed.step].scope, [claimed.about, claimed.guard]);
            let restated = twin.filter(|twin| twin.term != claimed.about).map(|Twin { term, lanes }| {
                let guard = terms.and(claimed.guard, lanes);
                Claimed { about: term, guard: terms.absorb(guard), ..claimed.clone() }
            });
            input.claims.extend((restated.is_none() || wanted.contains(&claimed.about)).then_some(claimed));
            input.claims.extend(restated);
        }
        let mut twin_of =
            |terms: &mut Terms, promise: &Promise| twin_in(terms, promise.scope, [promise.holds, promise.guard]);
        for promise in &mut output.promises {
            if let Some(twin) = twin_of(terms, promise).filter(|twin| terms.entails(promise.guard, twin.lanes)) {
                promise.holds = twin.term;
            }
        }
        let wanted: FxHashSet<Term> = output.promises.iter().map(|promise| promise.holds).collect();
        for promise in std::mem::take(&mut input.promises) {
            let twin = twin_of(terms, &promise).filter(|twin| twin.term != promise.holds && twin.term != Term::TRUE);
            if twin.is_none() || promise.assumption != Assumption::IntegerFlags || wanted.contains(&promise.holds) {
                input.promises.push(promise);
            }
            if let Some(Twin { term, lanes }) = twin {
                let guard = terms.and(promise.guard, lanes);
                input.promises.push(Promise { holds: term, guard: terms.absorb(guard), ..promise });
            }
        }
    }

    /// What was known when the input's trace had `position` items.
    fn until(&self, position: usize) -> Self {
        let early = |facts: &[Fact]| facts.iter().copied().filter(|fact| fact.position <= position).collect();
        let facts = self.facts.iter().map(|(&shared, facts)| (shared, early(facts))).collect();
        Self { facts, oldest: self.oldest, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.oldest.is_none()
    }

    /// Notes that the scalar `shared` is `own` on each of `lanes` where `path` holds, if `proves` can show that.
    /// Then it is also what the first of those lanes has, and as a condition, whether any of them meets it.
    pub fn link(
        &mut self,
        terms: &mut Terms,
        [shared, path]: [Term; 2],
        [own, lanes]: [Term; 2],
        input: &Trace,
        proves: impl FnOnce(&mut Terms, Claim) -> bool,
    ) -> bool {
        if terms[shared].per_lane || terms[path].per_lane || terms[lanes].width != 1 {
            return false;
        }
        let guard = terms.and(path, lanes);
        let claim = self.reduce(terms, Claim::equal(guard, shared, own));
        if !proves(terms, claim) {
            return false;
        }
        let twin = self.of(terms, own);
        let twin = Twin { term: twin.term, lanes: terms.and(guard, twin.lanes) };
        let position = input.items.len();
        // A fact hides what follows from the term's arguments, so it keeps those lanes too.
        let known = self.of(terms, shared);
        let more = if known.term == twin.term { known.lanes } else { Term::FALSE };
        let widest = Twin { lanes: terms.or(twin.lanes, more), ..twin };
        self.add(terms, shared, widest, position);
        if terms[own].width == 1 {
            for (own, term) in [(own, twin.term), (terms.not(own), terms.not(twin.term))] {
                let holds = terms.and(lanes, own);
                let anywhere = terms.any(holds);
                self.add(terms, anywhere, Twin { term, ..twin }, position);
            }
        } else {
            let first = terms.first_lane(lanes);
            let copy = terms.at_lane(own, first);
            self.add(terms, copy, twin, position);
        }
        true
    }

    /// A claim from which `claim` follows, about the twins of its sides if they are known wherever it is made.
    pub fn reduce(&mut self, terms: &mut Terms, claim: Claim) -> Claim {
        let Claim { guard, sides } = claim;
        if self.is_empty() || sides[0] == sides[1] {
            return claim;
        }
        if let [a, b] = sides.map(|side| terms[side].kind)
            && matches!(a, Kind::Ballot { .. })
            && a == b
            && !terms[guard].per_lane
        {
            return self.reduce(terms, Claim { guard, sides: sides.map(|side| terms[side].args[0]) });
        }
        let [a, b] = sides.map(|side| self.of(terms, side));
        if [a.term, b.term] == sides {
            return claim;
        }
        let lanes = terms.and(a.lanes, b.lanes);
        if !is_enough(terms, guard, lanes, sides) {
            return claim;
        }
        let (guard, of_guard) = (terms.and(guard, lanes), self.of(terms, guard));
        let excluded = terms.and_not(of_guard.lanes, of_guard.term);
        Claim::equal(terms.and_not(guard, excluded), a.term, b.term)
    }

    /// The twin of `term`, which may be the term itself.
    pub fn of(&mut self, terms: &mut Terms, term: Term) -> Twin {
        let own = |term| Twin { term, lanes: Term::TRUE };
        let Some(oldest) = self.oldest else { return own(term) };
        let mut pending = vec![term];
        while let Some(&part) = pending.last() {
            if part < oldest || self.derived.contains_key(&part) {
                pending.pop();
            } else if let Some(twin) = self.stated(terms, part).or((!terms.is_lane_wise(part)).then_some(own(part))) {
                self.derived.insert(part, twin);
            } else {
                let twin_of = |&arg: &Term| if arg < oldest { Some(own(arg)) } else { self.derived.get(&arg).copied() };
                match terms[part].args.iter().map(twin_of).collect::<Option<Vec<Twin>>>() {
                    Some(args) => _ = self.derived.insert(part, combine(terms, part, &args)),
                    None => pending.extend(&terms[part].args),
                }
            }
        }
        self.derived.get(&term).copied().unwrap_or(own(term))
    }

    /// Notes that `shared` has this twin, and so have the fields that both are made of.
    fn add(&mut self, terms: &Terms, mut shared: Term, mut twin: Twin, position: usize) {
        let (mine, theirs) = (&terms[shared], &terms[twin.term]);
        if mine.per_lane || shared == twin.term || terms.as_constant(shared).is_some() {
            return;
        }
        let mut bits = ones(mine.width);
        self.derived.remove(&shared);
        match mine.kind {
            Kind::Apply(operator)
                if mine.kind == theirs.kind && terms[mine.args[0]].width == terms[theirs.args[0]].width =>
            {
                match operator {
                    Operator::Concat | Operator::SignExtend => {
                        for (&field, &term) in mine.args.iter().zip(&theirs.args) {
                            self.add(terms, field, Twin { term, ..twin }, position);
                        }
                        return;
                    }
                    Operator::Extract(low) => {
                        (shared, twin.term, bits) = (mine.args[0], theirs.args[0], bits << low);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        self.oldest = Some(self.oldest.map_or(shared, |oldest| oldest.min(shared)));
        self.derived.remove(&shared);
        let facts = self.facts.entry(shared).or_default();
        // A promise that is made again, on other lanes, widens all that has been derived from the first.
        if !facts.is_empty() && !facts.iter().any(|fact| (fact.bits, fact.twin) == (bits, twin)) {
            self.derived.retain(|&term, _| term < shared);
        }
        facts.push(Fact { bits, twin, position });
    }

    /// The twin that the facts give for `term`, or for the term that it is a slice of.
    fn stated(&self, terms: &mut Terms, term: Term) -> Option<Twin> {
        let width = terms[term].width;
        self.covering(terms, term, ones(width)).or_else(|| {
            let Kind::Apply(Operator::Extract(low)) = terms[term].kind else { return None };
            let whole = self.covering(terms, terms[term].args[0], ones(width) << low)?;
            Some(Twin { term: terms.extract(whole.term, low, width), ..whole })
        })
    }

    /// A term that has the `needed` bits of `shared`, by the latest facts.
    fn covering(&self, terms: &mut Terms, shared: Term, mut needed: u64) -> Option<Twin> {
        let facts = self.facts.get(&shared)?;
        let term = facts.iter().rev().find(|fact| fact.bits & needed != 0)?.twin.term;
        let mut lanes = Term::TRUE;
        while needed != 0 {
            let relevant = || facts.iter().filter(move |fact| fact.twin.term == term && fact.bits & needed != 0);
            let bits = relevant().next_back()?.bits;
            let same = relevant().filter(|fact| fact.bits == bits);
            let known = same.fold(Term::FALSE, |known, fact| terms.or(known, fact.twin.lanes));
            (lanes, needed) = (terms.and(lanes, known), needed & !bits);
        }
        Some(Twin { term, lanes })
    }
}

/// Whether `values` that are related on `lanes` are so wherever `guard` holds.
fn is_enough(terms: &mut Terms, guard: Term, lanes: Term, values: [Term; 2]) -> bool {
    // What all lanes share may be shown in any one of them.
    terms.entails(guard, lanes)
        || [guard, values[0], values[1]].iter().all(|&term| !terms[term].per_lane) && {
            let some_lanes = terms.within(lanes, guard);
            let some_lane = terms.any(some_lanes);
            terms.entails(guard, some_lane)
        }
}

/// The twin of the lane-wise `term`, from those of its arguments.
fn combine(terms: &mut Terms, term: Term, twins: &[Twin]) -> Twin {
    let args: Vec<Term> = twins.iter().map(|twin| twin.term).collect();
    if args[..] == terms[term].args[..] {
        return Twin { term, lanes: Term::TRUE };
    }
    let lanes = match (terms[term].kind, twins) {
        // Only the arm that is taken counts, and the condition only where the arms differ.
        (Kind::Branch | Kind::Apply(Operator::Select), &[condition, then, otherwise]) => {
            let arm = terms.select(terms[term].args[0], then.lanes, otherwise.lanes);
            let differ = if terms[term].width == 1 { terms.xor(then.term, otherwise.term) } else { Term::TRUE };
            let unsure = terms.and_not(differ, condition.lanes);
            terms.and_not(arm, unsure)
        }
        _ => twins.iter().fold(Term::TRUE, |lanes, twin| terms.and(lanes, twin.lanes)),
    };
    Twin { term: terms.with_args(term, &args), lanes }
}
