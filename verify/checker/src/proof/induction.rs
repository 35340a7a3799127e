//! Loop induction: shows that what both runs took for granted at each loop's header holds in every iteration.
//!
//! The witness defines *variables*, each by its first value and by its next one. It describes each place as a function
//! of them. That is an invariant if the place holds the function of the first values on entry, and the function of
//! the next values after an iteration. Two places that are the same function are equal, and any other relation, such as
//! an affine one, needs no further rule. The functions share the variables, so their loops must also run in step.

use gcn_tv_semantics::symbolic::{Carried, Exec, Held, LoopSummary, Run};
use gcn_tv_semantics::term::{Kind, Name, Scope, Term, Terms};
use rustc_hash::FxHashMap;

use super::Pair;
use super::gap::{Claim, Obstacle};
use super::prover::Prover;
use super::uniform::Twins;
use super::witness::{Invariants, Variable};

/// Shows that `invariants` hold. The loops of the two runs are nested alike.
pub(super) fn check(
    terms: &mut Terms,
    prover: &mut Prover,
    runs: Pair<&Run>,
    invariants: &Invariants,
    twins: &Twins,
) -> Result<(), Obstacle> {
    let unproved = Obstacle::NO_INVARIANT;
    if !runs.before.overrun.is_empty() || !runs.after.overrun.is_empty() {
        return Err(unproved);
    }
    let mut places: FxHashMap<Scope, Vec<&Carried>> = FxHashMap::default();
    for place in runs.before.carried.iter().chain(&runs.after.carried) {
        places.entry(place.header.place.scope).or_default().push(place);
    }
    for (scope, mut known) in twins.by_loop(&runs.before.trace) {
        let loops = Pair { before: runs.before.trace.summary(scope), after: runs.after.trace.summary(scope) };
        if weaker_exec(terms, loops.before).or(weaker_exec(terms, loops.after)).is_some() {
            return Err(unproved);
        }
        run_in_step(terms, prover, loops)?;
        for &Carried { header, now, next, care, last_written: _ } in places.remove(&scope).into_iter().flatten() {
            let first =
                describe(terms, now, scope, &invariants.variables, |variable| variable.first).ok_or(unproved)?;
            let second =
                describe(terms, now, scope, &invariants.variables, |variable| variable.next).ok_or(unproved)?;
            let base = agreement(terms, &mut known.on_entry, header.entered, header.entry, first);
            let step = agreement(terms, &mut known.at_end, care, next, second);
            base.into_iter().chain(step).try_for_each(|claim| prover.require(terms, claim, unproved))?;
        }
    }
    Ok(())
}

/// Something weaker than what the run took the loop to do to EXEC, unless an iteration keeps to that.
pub(super) fn weaker_exec(terms: &mut Terms, summary: &LoopSummary) -> Option<Exec> {
    let LoopSummary { exec, reached, path, active, repeats, staying, .. } = *summary;
    if exec == Exec::Free {
        return None;
    }
    let back = terms.and(path, repeats);
    let (stay, stayed) = (terms.and(back, staying), terms.and(back, active));
    if !terms.entails(stay, active) {
        Some(Exec::Free)
    } else if exec == Exec::Steady && !terms.entails(stayed, staying) {
        Some(Exec::Draining)
    } else if path != reached {
        // The header's path says that some lane is active.
        let some_stay = terms.any(staying);
        (!terms.entails(back, some_stay)).then_some(Exec::Shrinking)
    } else {
        None
    }
}

/// The claims that a place that holds `actual` holds `expected`, where `care` does: both are defined alike, and equal there.
pub(super) fn agreement(terms: &mut Terms, twins: &mut Twins, care: Term, actual: Held, expected: Held) -> Vec<Claim> {
    if actual == expected {
        return Vec::new();
    }
    let defined = terms.or(actual.defined[0], actual.defined[1]);
    let matters = terms.and(care, defined);
    let [low, high] = [0, 1].map(|half| Claim::equal(care, actual.defined[half], expected.defined[half]));
    let values = match (actual.value, expected.value) {
        (Some(actual), Some(expected)) => Claim::equal(matters, actual, expected),
        _ => Claim::holds(matters, Term::FALSE),
    };
    [low, high, values].map(|claim| twins.reduce(terms, claim)).into()
}

/// Shows that the two loops run equally often, with the same lanes.
fn run_in_step(terms: &mut Terms, prover: &mut Prover, loops: Pair<&LoopSummary>) -> Result<(), Obstacle> {
    let Pair { before, after } = loops;
    let back = terms.and(before.path, before.repeats);
    let claims = [
        (Claim::equal(Term::TRUE, before.reached, after.reached), "a loop may be entered on other paths"),
        (Claim::equal(Term::TRUE, before.path, after.path), "a loop may be entered on other paths"),
        (Claim::equal(before.reached, before.entering, after.entering), "a loop may be entered under another EXEC"),
        (Claim::equal(back, before.staying, after.staying), "lanes may leave a loop in other iterations"),
        (Claim::equal(before.path, before.repeats, after.repeats), "a loop's trip count may differ"),
    ];
    let obstacle = |what| Obstacle::between(what, (before.header, 0), (after.header, 0));
    claims.into_iter().try_for_each(|(claim, what)| prover.require(terms, claim, obstacle(what)))
}

/// `now`, with `value` of each variable in its place. It is `None` if anything else in it changes with the loop `scope`.
pub(super) fn describe(
    terms: &mut Terms,
    now: Held,
    scope: Scope,
    variables: &FxHashMap<Term, Variable>,
    value: fn(&Variable) -> Term,
) -> Option<Held> {
    let mut describe = |term| {
        substitute(terms, term, scope, |terms, unknown| {
            let variable = variables.get(&unknown).filter(|variable| defines(terms, variable, unknown))?;
            (terms[unknown].scope == scope).then(|| value(variable))
        })
    };
    let defined = [describe(now.defined[0])?, describe(now.defined[1])?];
    Some(Held { value: if let Some(value) = now.value { Some(describe(value)?) } else { None }, defined })
}

/// `term` with `value` of each unknown that changes with the loop `scope` in its place, if each has one.
pub(super) fn substitute(
    terms: &mut Terms,
    term: Term,
    scope: Scope,
    value: impl Fn(&Terms, Term) -> Option<Term>,
) -> Option<Term> {
    let mut replaced = FxHashMap::default();
    for part in terms.cone(&[term], |part| terms[part].scope >= scope) {
        let new = match terms[part].kind {
            Kind::Unknown(id) if terms[id].scope >= scope => value(terms, part)?,
            _ => {
                let mut args = terms[part].args.clone();
                args.iter_mut().for_each(|arg| *arg = replaced.get(arg).copied().unwrap_or(*arg));
                terms.with_args(part, &args)
            }
        };
        replaced.insert(part, new);
    }
    Some(replaced.get(&term).copied().unwrap_or(term))
}

/// Whether `term` means nothing but what `variable` says, and can take its values.
fn defines(terms: &Terms, &Variable { first, next }: &Variable, term: Term) -> bool {
    let node = &terms[term];
    let fits = |value: Term| terms[value].width == node.width && (node.per_lane || !terms[value].per_lane);
    matches!(terms.name(term), Some(Name::Carried(_)))
        && node.args.is_empty()
        && terms[first].scope < node.scope
        && fits(first)
        && fits(next)
}
