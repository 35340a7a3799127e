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
mod spoilage;
mod trial;
mod uniform;
mod witness;

use std::time::Instant;

pub(crate) use gap::{Gap, Hint};
use gcn_tv_semantics::term::Terms;
pub(crate) use kernel::Proved;
pub use search::accepted_forgery;

use crate::Options;
use crate::side::{Descriptions, Side};
use crate::solver::Solver;
use gap::Obstacle;
use prover::Prover;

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

/// What the proofs of one check may still take. Work is counted beside the time, so that most verdicts repeat.
pub(crate) struct Budget {
    pub deadline: Instant,
    /// In steps of the term graph.
    pub work: u64,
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
    let outcome = search::prove(&mut terms, &mut prover, problem, hurries);
    budget.work = terms.allowance();
    if let Some(error) = prover.take_write_error() {
        return Err(Gap::new(format!("a query could not be written: {error}")));
    }
    outcome.map_err(|obstacle| {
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
    })
}
