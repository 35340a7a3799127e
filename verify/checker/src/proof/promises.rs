//! Shows that what the output promises, the input promised too, or else that it is true.
//!
//! Later passes act on `nuw` and its like, so a new one is a fault even though the hardware ignores it. But a broken
//! flag spoils only its result. An instruction may therefore take its flag along to where it runs more often, as long
//! as its result stands in for none that the input computed without the flag.

use gcn_tv_semantics::program::Assumption;
use gcn_tv_semantics::symbolic::{Promise, Trace};
use gcn_tv_semantics::term::{Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Pair;
use super::gap::{Claim, Obstacle};
use super::prover::Prover;

/// How many of the input's promises a new one of the output is tried against.
const REWORDED: usize = 4;

/// `computed` says where the input computes the results that the output makes promises about.
pub(super) fn compare(
    terms: &mut Terms,
    prover: &mut Prover,
    traces: Pair<&Trace>,
    computed: &FxHashMap<Term, Term>,
) -> Result<(), Obstacle> {
    let mut promised: FxHashMap<(Assumption, Term), Term> = FxHashMap::default();
    for &Promise { holds, guard, assumption, .. } in &traces.before.promises {
        let known = promised.entry((assumption, holds)).or_insert(Term::FALSE);
        *known = terms.or(*known, guard);
    }
    for promise in traces.before.promises.iter().chain(&traces.after.promises) {
        if promise.assumption != Assumption::IntegerFlags {
            prover.assume(promise.assumption);
        }
    }
    let kept: FxHashSet<Term> = traces.after.promises.iter().map(|promise| promise.holds).collect();
    let mut dropped = traces.before.promises.iter().filter(|promise| !kept.contains(&promise.holds));
    for &Promise { holds, guard, assumption, source, scope, result } in &traces.after.promises {
        let known = promised.get(&(assumption, holds)).copied();
        let mut new = terms.and_not(guard, known.unwrap_or(Term::FALSE));
        if assumption == Assumption::IntegerFlags
            && known.is_some()
            && let Some(&needed) = result.and_then(|result| computed.get(&result))
        {
            new = terms.and(new, needed);
        }
        if terms.impossible(new) {
            continue;
        }
        // It may be another form of one of the next promises that the output lacks.
        let follows = dropped.clone().take(REWORDED).position(|old| {
            let broken = terms.and_not(old.guard, old.holds);
            let guard = terms.and_not(new, broken);
            (old.assumption, old.scope) == (assumption, scope) && prover.proves(terms, Claim::holds(guard, holds))
        });
        if let Some(index) = follows {
            dropped.nth(index);
            prover.assume(assumption);
        } else {
            let obstacle =
                Obstacle::in_output("the output has a flag or an assumption that the input may not keep", source);
            prover.require(terms, Claim::holds(new, holds), obstacle)?;
        }
    }
    Ok(())
}
