//! Looks for a witness that the kernel accepts. Nothing here is trusted.
//!
//! A *round* runs both functions. The output's run goes first, and keeps a list of what it has ([`leader`]). The input's
//! run then tries to come out with the same terms, and notes each answer that it gives ([`follower`]). The guesses
//! about loops that the round has refuted are withdrawn ([`invariants`]). A round that refutes none is a witness.

mod counters;
mod cut_points;
mod follower;
mod forgery;
mod halves;
mod invariants;
mod leader;
mod rearranged;
mod shapes;
#[cfg(test)]
mod tests;

use gcn_tv_semantics::symbolic;
use gcn_tv_semantics::term::Terms;
use rustc_hash::FxHashSet;

use super::gap::Obstacle;
use super::kernel::{Kernel, Proved, Rejection};
use super::names::Pairing;
use super::prover::{Means, Prover};
use super::witness::{Shape, Witness};
use super::{Pair, Problem};
use follower::Follower;
pub use forgery::accepted_forgery;
use invariants::Guesses;
pub(super) use invariants::Lessons;
use leader::Leader;

/// The most rounds for one witness, and the most witnesses. Each withdraws a guess, so this only bounds the time.
const MAX_ROUNDS: usize = 200;

/// With an input of IR and an output of more steps than this, the solver takes all the time there is and seldom helps.
const MAX_STEPS_FOR_SOLVER: usize = 200;

/// How the search goes about one attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Strategy {
    /// Beyond [`Means::Form`], results that agree on samples are tried as cut points. Most passes need none.
    means: Means,
    /// Whether reads keep only the choices that they can meet, and loads see the lane's own stores.
    narrows: bool,
    /// Whether registers that a loop steps by a fixed amount are described by the number of the iteration.
    counts: bool,
    /// Whether the halves of a vector register that a loop carries are described one by one.
    splits: bool,
    /// The bits of undefined values, unless the output reads the same register.
    fill: Option<u32>,
}

impl Strategy {
    const FORM: Self = Self { means: Means::Form, narrows: false, counts: false, splits: false, fill: None };
    const ALGEBRA: Self = Self { means: Means::Algebra, ..Self::FORM };
    const SOLVER: Self = Self { means: Means::Solver, ..Self::FORM };

    /// From the cheapest to the dearest. The fills are the identities that a pass may have taken an undefined value to be.
    const ALL: [Self; 11] = [
        Self::FORM,
        Self::ALGEBRA,
        Self { narrows: true, ..Self::ALGEBRA },
        Self { splits: true, ..Self::ALGEBRA },
        Self::SOLVER,
        Self { narrows: true, ..Self::SOLVER },
        Self { counts: true, ..Self::SOLVER },
        Self { fill: Some(0), ..Self::SOLVER },
        Self { fill: Some(u32::MAX), ..Self::SOLVER },
        Self { fill: Some(u32::MAX >> 1), ..Self::SOLVER },
        Self { fill: Some(1 << 31), ..Self::SOLVER },
    ];

    /// The others seldom help an input of IR, whose proofs are dear.
    const FROM_IR: [Self; 4] =
        [Self::FORM, Self::ALGEBRA, Self { counts: true, ..Self::ALGEBRA }, Self { narrows: true, ..Self::SOLVER }];
}

/// Tries one strategy after the other. If it `hurries`, it tries only the first.
///
/// The first attempt starts from `lessons`, and a proof leaves its own there.
pub(super) fn prove(
    terms: &mut Terms,
    prover: &mut Prover,
    problem: Problem,
    hurries: bool,
    lessons: &mut Lessons,
) -> Result<Proved, Obstacle> {
    let is_large = problem.sides.after.step_count() > MAX_STEPS_FOR_SOLVER;
    let all: &[_] = match problem.sides.before.facts.ir {
        Some(_) => &Strategy::FROM_IR[..Strategy::FROM_IR.len() - usize::from(is_large)],
        None => &Strategy::ALL,
    };
    let strategies = &all[..if hurries { 1 } else { all.len() }];
    let mut shape = Shape { keeps_helpers: shapes::settles_helpers(problem.sides), ..Shape::default() };
    let mut kernel = Kernel::new(problem, &shape)?;
    if kernel.count_loops().is_err() {
        shape.waterfalls = shapes::new_waterfalls(&kernel);
        kernel = Kernel::new(problem, &shape)?;
        kernel.count_loops()?;
    }
    shape.duplicates = shapes::rotations(&kernel);
    let mut try_on = |kernel, strategies| Search::new(kernel).try_each(terms, prover, strategies, lessons);
    if shape.duplicates.before.is_empty() && shape.duplicates.after.is_empty() {
        return try_on(&kernel, strategies);
    }
    // A loop may only seem rotated, because a block was split or two were merged.
    let rotated = Kernel::new(problem, &shape);
    try_on(&kernel, &strategies[..1])
        .or_else(|obstacle| try_on(rotated.as_ref().map_err(|_| obstacle)?, strategies))
        .or_else(|_| try_on(&kernel, strategies))
}

/// What the attempts at one proof have in common.
struct Search<'a> {
    kernel: &'a Kernel<'a>,
    /// The pairs of loads that the kernel has rejected under the current strategy.
    refusals: FxHashSet<Pairing>,
    /// Whether the input reads a value that is undefined everywhere.
    takes_fill: bool,
    /// Whether the two have other events or loops, whatever their values are.
    has_other_effects: bool,
}

impl<'a> Search<'a> {
    fn new(kernel: &'a Kernel<'a>) -> Self {
        Self { kernel, refusals: FxHashSet::default(), takes_fill: false, has_other_effects: false }
    }

    /// Leaves out the strategies that cannot get past what stopped the others.
    fn try_each(
        &mut self,
        terms: &mut Terms,
        prover: &mut Prover,
        strategies: &[Strategy],
        lessons: &mut Lessons,
    ) -> Result<Proved, Obstacle> {
        let (mut reported, mut stopped_fill) = (Obstacle::NO_INVARIANT, None);
        for &strategy in strategies {
            if strategy.fill.is_some() && !self.takes_fill
                || (strategy.counts || strategy.splits) && self.kernel.plans().before.loop_count() == 0
                || strategy.splits && !halves::are_written(self.kernel.sides())
            {
                continue;
            }
            let obstacle = match self.attempt(terms, prover, strategy, lessons) {
                Ok(proved) => return Ok(proved),
                Err(obstacle) => obstacle,
            };
            if terms.exhausted() || prover.solver.is_late() {
                break;
            }
            // The plain attempt with the most means explains the most.
            if strategy == (Strategy { means: strategy.means, ..Strategy::FORM }) {
                reported = obstacle;
            }
            // What stops two fills alike does not depend on the fill.
            let ignores_fill =
                strategy.fill.is_some() && stopped_fill.replace(obstacle.claim()) == Some(obstacle.claim());
            if ignores_fill || self.has_other_effects && strategy.means > Means::Form {
                break;
            }
        }
        Err(reported)
    }

    /// Proposes witnesses until the kernel accepts one, or rejects one for more than its pairs of loads.
    fn attempt(
        &mut self,
        terms: &mut Terms,
        prover: &mut Prover,
        strategy: Strategy,
        lessons: &mut Lessons,
    ) -> Result<Proved, Obstacle> {
        self.refusals.clear();
        for _ in 0..MAX_ROUNDS {
            let mut guesses = Guesses::new(strategy, std::mem::take(lessons));
            let Some(witness) = self.propose(terms, prover, strategy, &mut guesses) else { break };
            match self.kernel.check(terms, prover, &witness) {
                Ok(proved) => {
                    *lessons = guesses.lessons();
                    return Ok(proved);
                }
                Err(Rejection::Misnamed(pairs)) => self.refusals.extend(pairs),
                Err(Rejection::Effects(obstacle)) => {
                    self.has_other_effects = obstacle.claim().is_none();
                    return Err(obstacle);
                }
                Err(Rejection::Unproved(obstacle)) => return Err(obstacle),
            }
        }
        Err(Obstacle::NO_INVARIANT)
    }

    /// Guesses, runs and guesses again, until a round needs no correction.
    fn propose(
        &mut self,
        terms: &mut Terms,
        prover: &mut Prover,
        strategy: Strategy,
        guesses: &mut Guesses,
    ) -> Option<Witness> {
        let (sides, plans) = (self.kernel.sides(), self.kernel.plans());
        prover.means = strategy.means;
        for _ in 0..MAX_ROUNDS {
            if terms.exhausted() || prover.solver.is_late() {
                break;
            }
            guesses.start_round();
            let mut leader = Leader::new(sides, strategy, guesses);
            let after = symbolic::run(terms, sides.after.program, &plans.after, &mut leader);
            let lead = leader.into_lead();
            let mut follower = Follower::new(sides.before, &lead, &after.trace, prover, &self.refusals, guesses);
            let before = symbolic::run(terms, sides.before.program, &plans.before, &mut follower);
            let followed = follower.finish();
            self.takes_fill |= followed.takes_fill;
            if let Some(invariants) =
                guesses.review(terms, prover, Pair { before: &before, after: &after }, &followed.twins)
            {
                return Some(Witness { narrows: strategy.narrows, invariants, answers: followed.answers });
            }
        }
        None
    }
}
