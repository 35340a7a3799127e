//! A value that the input computes twice, with a flag and without, must still be used without it.
//!
//! Both are one term, so nothing else tells which of them an instruction reads. If only the flagged copy is left, those
//! that read the other now get a result that may be spoilt.

use gcn_tv_mir::InstFlags;
use gcn_tv_semantics::program::{Assumption, Field, Program};
use gcn_tv_semantics::symbolic::Trace;
use gcn_tv_semantics::term::{Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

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

/// The steps of a run that compute each value.
struct Copies<'a> {
    steps: FxHashMap<(Term, u64), Vec<usize>>,
    flags: FxHashSet<(usize, Flag<'a>)>,
}

impl<'a> Copies<'a> {
    fn new(trace: &'a Trace) -> Self {
        let mut steps = FxHashMap::<_, Vec<_>>::default();
        for (step, ran) in trace.steps.iter().enumerate() {
            ran.computed.into_iter().for_each(|value| steps.entry(value).or_default().push(step));
        }
        Self { steps, flags: flags(trace).map(|(step, flag, _)| (step, flag)).collect() }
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
    let (before, after) = (Copies::new(traces.before), Copies::new(traces.after));
    let mut spoilage = Spoilage::new(programs.before, traces.before);
    let mut in_output = Spoilage::new(programs.after, traces.after);
    let mut seen = FxHashSet::default();
    for (step, flag, guard) in flags(traces.after) {
        let ran = traces.after.steps[step];
        let Some(value) = ran.computed.filter(|&value| seen.insert((value, flag, guard))) else { continue };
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
                return Err(Obstacle::in_output("the output keeps a flag that only one of two copies had", source));
            }
        }
    }
    Ok(())
}
