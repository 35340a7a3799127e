//! A value that the input computes twice, with a flag and without, must still be used without it.
//!
//! Both are one term, so nothing else tells which of them an instruction reads. If only the flagged copy is left, those
//! that read the other now get a result that may be spoilt.

use gcn_tv_mir::InstFlags;
use gcn_tv_semantics::program::{Assumption, Field, Program};
use gcn_tv_semantics::symbolic::Trace;
use gcn_tv_semantics::term::{Term, Terms};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Pair;
use super::gap::{Claim, Obstacle};
use super::prover::Prover;
use super::spoilage::Spoilage;

/// What a step says of its result.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Flag<'a> {
    Holds(Term),
    Claim(&'a Field),
}

fn flags(trace: &Trace) -> impl Iterator<Item = (usize, Flag<'_>, Term)> {
    let promises =
        trace.promises.iter().filter(|it| it.assumption == Assumption::IntegerFlags && it.holds != Term::TRUE);
    // It speaks of the instruction, and spoils no value.
    let claims = trace.claims.iter().filter(|it| it.claim != Field::Flags(InstFlags::NO_FP_EXCEPT));
    let claims = claims.map(|it| (it.step, Flag::Claim(&it.claim), it.guard));
    promises.map(|it| (it.step, Flag::Holds(it.holds), it.guard)).chain(claims)
}

/// The steps of a run that compute each of some values.
struct Copies<'a> {
    steps: FxHashMap<(Term, u64), Vec<usize>>,
    flags: FxHashSet<(usize, Flag<'a>)>,
}

impl<'a> Copies<'a> {
    fn new(trace: &'a Trace, values: &FxHashSet<(Term, u64)>) -> Self {
        let value_of = |step: usize| trace.steps[step].computed.filter(|value| values.contains(value));
        let mut steps = FxHashMap::<_, Vec<_>>::default();
        for step in 0..trace.steps.len() {
            value_of(step).into_iter().for_each(|value| steps.entry(value).or_default().push(step));
        }
        Self { steps, flags: flags(trace).filter_map(|(step, flag, _)| value_of(step).map(|_| (step, flag))).collect() }
    }

    fn without(&self, value: (Term, u64), flag: Flag<'a>) -> impl Iterator<Item = usize> {
        self.steps.get(&value).into_iter().flatten().copied().filter(move |&step| !self.flags.contains(&(step, flag)))
    }
}

pub(super) fn check(
    terms: &mut Terms,
    prover: &mut Prover,
    programs: Pair<&Program>,
    traces: Pair<&Trace>,
) -> Result<(), Obstacle> {
    if flags(traces.after).next().is_none() {
        return Ok(());
    }
    let mut once = FxHashSet::with_capacity_and_hasher(traces.before.steps.len(), FxBuildHasher);
    let repeated = traces.before.steps.iter().filter_map(|ran| ran.computed).filter(|&it| !once.insert(it)).collect();
    let (before, after) = (Copies::new(traces.before, &repeated), Copies::new(traces.after, &repeated));
    let mut spoilage = Spoilage::new(programs.before, traces.before);
    let mut in_output = Spoilage::new(programs.after, traces.after);
    let mut seen = FxHashSet::default();
    for (step, flag, guard) in flags(traces.after) {
        let ran = traces.after.steps[step];
        let Some(value) = ran.computed.filter(|it| repeated.contains(it) && seen.insert((*it, flag, guard))) else {
            continue;
        };
        // A flag that the input has on no copy is for `promises` to judge.
        let copies = before.steps.get(&value).map_or(0, Vec::len);
        if before.without(value, flag).count() == copies
            || after.without(value, flag).any(|plain| !in_output.is_unused(terms, plain, Term::TRUE))
        {
            continue;
        }
        for plain in before.without(value, flag) {
            let lanes =
                terms.and(traces.before.steps[plain].path, traces.before.steps[plain].active.unwrap_or(Term::TRUE));
            let both = terms.and(lanes, guard);
            let mut is_true =
                |terms: &mut Terms| matches!(flag, Flag::Holds(it) if prover.proves(terms, Claim::holds(both, it)));
            if !terms.impossible(both) && !spoilage.is_unused(terms, plain, both) && !is_true(terms) {
                let source = programs.after.blocks[ran.at.0.index()][ran.at.1 as usize].source;
                let obstacle = Obstacle::in_output("the output keeps a flag that only one of two copies had", source);
                return Err(obstacle.about_flags());
            }
        }
    }
    Ok(())
}
