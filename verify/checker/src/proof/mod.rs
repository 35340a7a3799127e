//! Proves that one function refines another, for all inputs, exec masks and trip counts.
//!
//! The [`search`] guesses how the two functions correspond, and writes that down as a [`witness`]. The [`kernel`] runs
//! both functions under the witness, checks each of its items, and alone can make a [`Proved`]. So nothing in `search`
//! is trusted: a bad guess costs the proof, never its truth. The other modules here are the kernel's.

mod algebra;
mod bits;
mod diagram;
mod effects;
mod flagged_copies;
mod forwarding;
mod gap;
mod induction;
mod iterations;
mod kernel;
mod memory;
mod names;
mod new_loads;
mod overlap;
mod promises;
mod prover;
#[cfg(test)]
mod random_terms;
mod reals;
mod replay;
mod reshape;
mod search;
mod shared;
mod spoilage;
mod trial;
mod uniform;
mod witness;

use std::time::Instant;

pub(crate) use gap::{Gap, Hint};
use gcn_tv_semantics::term::Terms;
pub(crate) use kernel::Proved;
pub use search::accepted_forgery;
pub use shared::SharedTerms;

use crate::Options;
use crate::side::{Descriptions, Side};
use crate::solver::Solver;
use gap::Obstacle;
use prover::Prover;
use search::Lessons;
use shared::Legacy;

/// The same thing of both functions.
#[derive(Clone, Copy, Debug, Default)]
struct Pair<T> {
    before: T,
    after: T,
}

/// Two programs, of which the output should refine the input.
#[derive(Clone, Copy)]
struct Problem<'a> {
    sides: Pair<Side<'a>>,
    descriptions: &'a dyn Descriptions,
}

/// The most steps of an output for which the solver is asked where runs of IR should look.
const MAX_STEPS_FOR_HINT: usize = 100;

/// The steps that a proof may take in however small a shared graph.
const LEAST_WORK: u64 = 20_000;

/// What the proofs of one check may still take. Work is counted beside the time, so that most verdicts repeat.
pub(crate) struct Budget {
    pub deadline: Instant,
    /// In steps of the term graph.
    pub work: u64,
}

/// Tries the cheapest strategy in the graph of an earlier proof, if there is one and the attempt does not double it.
///
/// The other strategies take the order of terms for that of the code, which it is not there.
pub(crate) fn prove_in_shared(
    [before, after]: [Side; 2],
    descriptions: &dyn Descriptions,
    deadline: Instant,
    shared: &SharedTerms,
) -> Option<Result<Proved, Gap>> {
    let Legacy { mut terms, mut lessons } = shared.take(before.program.wave_size)?;
    terms.set_deadline(deadline);
    terms.allow(terms.size() as u64 + LEAST_WORK);
    let problem = Problem { sides: Pair { before, after }, descriptions };
    let (mut prover, has_lessons) = (Prover::new(Solver { deadline, folder: None }), !lessons.is_empty());
    // The first attempt uses the lessons up. They mislead where a pass has changed the order in which a loop reads.
    let mut attempt = || search::prove(&mut terms, &mut prover, problem, true, &mut lessons);
    let outcome = attempt().or_else(|obstacle| if has_lessons { attempt() } else { Err(obstacle) });
    let outcome = (!terms.exhausted()).then(|| outcome.map_err(|obstacle| obstacle.explain(&terms, None)));
    shared.keep(Legacy { terms, lessons });
    outcome
}

/// Proves that `after` refines `before`. Both have one wave size.
pub(crate) fn prove(
    [before, after]: [Side; 2],
    descriptions: &dyn Descriptions,
    budget: &mut Budget,
    options: &Options,
) -> Result<Proved, Gap> {
    let deadline = budget.deadline;
    let problem = Problem { sides: Pair { before, after }, descriptions };
    let mut terms = Terms::new(before.program.wave_size, Some(deadline));
    terms.allow(budget.work);
    let mut prover = Prover::new(Solver { deadline, folder: options.query_folder.as_deref() });
    let hurries = options.hurries || options.is_tentative;
    let mut lessons = Lessons::default();
    let outcome = search::prove(&mut terms, &mut prover, problem, hurries, &mut lessons);
    budget.work = terms.allowance();
    if let Some(error) = prover.take_write_error() {
        return Err(Gap::new(format!("a query could not be written: {error}")));
    }
    let outcome = outcome.map_err(|obstacle| {
        if prover.solver.is_late() || budget.work == 0 {
            let limit =
                if budget.work == 0 { "the time limit allows no more work" } else { "the time limit was reached" };
            return Gap::late(limit, obstacle.has_place().then(|| obstacle.explain(&terms, None)));
        }
        if terms.exhausted() {
            return Obstacle::EXHAUSTED.explain(&terms, None);
        }
        // A hint takes time, and serves only the runs that follow.
        let wants_hint =
            options.random_runs && !hurries && (before.facts.ir.is_none() || after.step_count() <= MAX_STEPS_FOR_HINT);
        obstacle.explain(&terms, wants_hint.then_some(prover.solver))
    });
    options.shared_terms.keep(Legacy { terms, lessons });
    outcome
}
