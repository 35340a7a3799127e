//! Proves that one function refines another, for all inputs, exec masks and trip counts.
//!
//! The [`search`] guesses how the two functions correspond, and writes that down as a [`witness`]. The [`kernel`] runs
//! both functions under the witness, checks each of its items, and alone can make a [`Proved`]. So nothing in `search`
//! is trusted: a bad guess costs the proof, never its truth. The other modules here are the kernel's.

mod algebra;
mod bits;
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

/// Proves that `after` refines `before`. Both have one wave size.
pub(crate) fn prove(
    [before, after]: [Side; 2],
    descriptions: &dyn Descriptions,
    deadline: Instant,
    options: &Options,
) -> Result<Proved, Gap> {
    let problem = Problem { sides: Pair { before, after }, descriptions };
    let mut terms = Terms::new(before.program.wave_size, Some(deadline));
    let mut prover = Prover::new(Solver { deadline, folder: options.query_folder.as_deref() });
    let hurries = options.hurries || options.is_tentative;
    let outcome = search::prove(&mut terms, &mut prover, problem, hurries);
    if let Some(error) = prover.take_write_error() {
        return Err(Gap::new(format!("a query could not be written: {error}")));
    }
    outcome.map_err(|obstacle| {
        if prover.solver.is_late() {
            return Gap::late(obstacle.has_place().then(|| obstacle.explain(&terms, None)));
        }
        if terms.exhausted() {
            return Obstacle::EXHAUSTED.explain(&terms, None);
        }
        // A hint takes time, and serves only the runs that follow.
        let wants_hint = options.random_runs && !hurries;
        obstacle.explain(&terms, wants_hint.then_some(prover.solver))
    })
}
