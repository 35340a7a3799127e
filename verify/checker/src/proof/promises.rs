//! Shows that what the output promises or claims, the input did too, or else that it is true.
//!
//! Later passes act on `nuw` and its like, so a new flag is a fault even though the hardware ignores it. A flag of the
//! input speaks of its own iteration and its own path. But a broken one spoils only its result, so an instruction may
//! take it along to where it runs more often, as long as nothing there [uses the result](super::spoilage).

use std::hash::Hash;

use gcn_tv_semantics::program::{Assumption, Program};
use gcn_tv_semantics::symbolic::{Claimed, Promise, Ran, Trace};
use gcn_tv_semantics::term::{Kind, Scope, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Pair;
use super::gap::{Claim, Obstacle};
use super::iterations::in_first_iteration;
use super::prover::Prover;
use super::spoilage::Spoilage;

/// How many of the input's promises a new one of the output is tried against.
const REWORDED: usize = 4;

/// The same for claims. Most are told apart by samples, so more can be tried.
const RECLAIMED: usize = 32;

/// The most terms of a condition that are searched for an unknown.
const MAX_CLOSED_TERMS: usize = 100;

const NEW_FLAG: &str = "the output has a flag or an assumption that the input may not keep";

pub(super) fn compare(
    terms: &mut Terms,
    prover: &mut Prover,
    output: &Program,
    traces: Pair<&Trace>,
) -> Result<(), Obstacle> {
    for promise in traces.before.promises.iter().chain(&traces.after.promises) {
        let is_idle = promise.assumption == Assumption::UniformCopy && promise.holds == Term::TRUE;
        if promise.assumption != Assumption::IntegerFlags && !is_idle {
            rely_on(terms, prover, promise)?;
        }
    }
    let mut spoilage = Spoilage::new(output, traces.after);
    promises(terms, prover, traces, &mut spoilage)
        .and_then(|()| claims(terms, prover, output, traces, &mut spoilage))
        .map_err(Obstacle::about_flags)
}

fn promises(
    terms: &mut Terms,
    prover: &mut Prover,
    traces: Pair<&Trace>,
    spoilage: &mut Spoilage,
) -> Result<(), Obstacle> {
    let said = traces.before.promises.iter().map(|it| ((it.assumption, it.holds), it.guard, it.step));
    let mut said = Said::new(traces.before, said);
    let kept: FxHashSet<_> = traces.after.promises.iter().map(|promise| (promise.holds, promise.scope)).collect();
    let mut dropped = traces.before.promises.iter().filter(|promise| !kept.contains(&(promise.holds, promise.scope)));
    for &Promise { holds, guard, assumption, source, scope, step } in &traces.after.promises {
        let known = said.within(terms, (assumption, holds), traces.after.steps[step]);
        let new = terms.and_not(guard, known);
        let is_flag = assumption == Assumption::IntegerFlags;
        if terms.impossible(new) || is_flag && known != Term::FALSE && spoilage.is_unused(terms, step, new) {
            continue;
        }
        // It may be another form of one of the next promises that the output lacks.
        let follows = dropped.clone().take(REWORDED).position(|old| {
            let broken = terms.and_not(old.guard, old.holds);
            let guard = terms.and_not(new, broken);
            (old.assumption, old.scope) == (assumption, scope) && prover.proves(terms, Claim::holds(guard, holds))
        });
        match follows.and_then(|index| dropped.nth(index)) {
            Some(old) => rely_on(terms, prover, old)?,
            None => prover.require(terms, Claim::holds(new, holds), Obstacle::in_output(NEW_FLAG, source))?,
        }
    }
    Ok(())
}

fn claims(
    terms: &mut Terms,
    prover: &mut Prover,
    output: &Program,
    traces: Pair<&Trace>,
    spoilage: &mut Spoilage,
) -> Result<(), Obstacle> {
    let scope_of = |claimed: &Claimed| traces.before.steps[claimed.step].scope;
    let said = traces.before.claims.iter().map(|it| ((&it.claim, it.about), it.guard, it.step));
    let mut said = Said::new(traces.before, said);
    let kept: FxHashSet<_> = traces.after.claims.iter().map(|it| (&it.claim, it.about)).collect();
    let mut dropped: Vec<_> = traces.before.claims.iter().filter(|it| !kept.contains(&(&it.claim, it.about))).collect();
    for &Claimed { ref claim, about, guard, step } in &traces.after.claims {
        let ran = traces.after.steps[step];
        let known = said.within(terms, (claim, about), ran);
        let new = terms.and_not(guard, known);
        if terms.impossible(new) || known != Term::FALSE && spoilage.is_unused(terms, step, new) {
            continue;
        }
        // It may be about another form of the same value.
        let alike = dropped.iter().enumerate().filter(|(_, old)| old.claim == *claim && scope_of(old) == ran.scope);
        let same = alike.take(RECLAIMED).find(|(_, old)| {
            terms.entails(new, old.guard) && prover.proves(terms, Claim::equal(new, old.about, about))
        });
        let source = output.blocks[ran.at.0.index()][ran.at.1 as usize].source;
        match same {
            Some((index, _)) => _ = dropped.remove(index),
            None => prover.require(terms, Claim::holds(guard, known), Obstacle::in_output(NEW_FLAG, source))?,
        }
    }
    Ok(())
}

/// Where the input says each thing of each term.
struct Said<'a, K> {
    trace: &'a Trace,
    /// The lanes on which it does, at each step.
    guards: FxHashMap<(K, Term), Vec<(Term, usize)>>,
    known: FxHashMap<((K, Term), Scope, u32), Term>,
}

impl<'a, K: Copy + Eq + Hash> Said<'a, K> {
    fn new(trace: &'a Trace, all: impl Iterator<Item = ((K, Term), Term, usize)>) -> Self {
        let mut guards = FxHashMap::<_, Vec<_>>::default();
        all.for_each(|(what, guard, step)| guards.entry(what).or_default().push((guard, step)));
        Self { trace, guards, known: FxHashMap::default() }
    }

    /// The lanes on which the input says `what` of the same iteration as a step of the output, with no trap between.
    fn within(&mut self, terms: &mut Terms, what: (K, Term), to: Ran) -> Term {
        *self.known.entry((what, to.scope, to.traps)).or_insert_with(|| {
            let mut known = Term::FALSE;
            for &(guard, step) in self.guards.get(&what).into_iter().flatten() {
                let from = self.trace.steps[step];
                let between = self.trace.traps.get(to.traps as usize..from.traps as usize).unwrap_or_default();
                let guard = between.iter().fold(guard, |guard, &trap| terms.and_not(guard, trap));
                if self.trace.keeps_meaning(terms[what.1].scope.max(terms[guard].scope), from.scope, to.scope) {
                    let first = in_first_iteration(terms, self.trace, [guard, what.1], from.scope, to.scope);
                    known = terms.or(known, guard);
                    known = terms.or(known, first);
                }
            }
            // What one lane knows of a value that all share, all do.
            if known != Term::FALSE && !terms[what.1].per_lane {
                let some_lane = terms.any(known);
                known = terms.or(known, some_lane);
            }
            known
        })
    }
}

/// Lets the proof rest on a promise, unless the function is sure to break it. Everything would follow from that.
fn rely_on(terms: &mut Terms, prover: &mut Prover, promise: &Promise) -> Result<(), Obstacle> {
    prover.assume(promise.assumption);
    let mut broken = terms.and_not(promise.guard, promise.holds);
    let is_refuted = promise.assumption == Assumption::IntegerFlags && !terms.impossible(promise.guard) && {
        let fails = terms.not(promise.holds);
        prover.confirms(terms, Claim::holds(promise.guard, fails))
    };
    // What is left is where it is broken whatever the inputs are: on some path, in some lane.
    let of_promise: FxHashSet<Term> = terms.atoms(promise.holds, |_| true).into_iter().collect();
    for atom in terms.atoms(broken, |_| true) {
        if broken != Term::FALSE && (terms[atom].per_lane || of_promise.contains(&atom)) && !is_closed(terms, atom) {
            let [set, clear] = [true, false].map(|value| terms.cofactor(broken, atom, value));
            broken = terms.and(set, clear);
        }
    }
    match is_refuted || !terms.impossible(broken) {
        true => Err(Obstacle::in_input("the proof would rest on an assumption that no run can meet", promise.source)),
        false => Ok(()),
    }
}

/// Whether a term depends on nothing but the lane.
fn is_closed(terms: &Terms, term: Term) -> bool {
    let (mut count, mut is_closed) = (0, true);
    terms.cone(&[term], |part| {
        count += 1;
        is_closed &= count <= MAX_CLOSED_TERMS && !matches!(terms[part].kind, Kind::Unknown(_));
        is_closed
    });
    is_closed
}
