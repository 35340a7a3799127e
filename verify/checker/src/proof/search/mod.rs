//! Looks for a witness that the kernel accepts. Nothing here is trusted.
//!
//! A *round* runs both functions. The output's run goes first, and keeps a list of what it has ([`leader`]). The input's
//! run then tries to come out with the same terms, and notes each answer that it gives ([`follower`]). The guesses
//! about loops that the round has refuted are withdrawn ([`invariants`]). A round that refutes none is a witness.

mod cut_points;
mod follower;
mod invariants;
mod leader;
#[cfg(test)]
mod tests;

use gcn_tv_semantics::symbolic;
use gcn_tv_semantics::term::Terms;
use rustc_hash::FxHashSet;

use super::Pair;
use super::gap::Obstacle;
use super::kernel::{Kernel, Proved, Rejection};
use super::names::Pairing;
use super::prover::Prover;
use super::witness::Witness;
use crate::side::Side;
use follower::Follower;
use invariants::Guesses;
use leader::Leader;

/// The most rounds for one witness, and the most witnesses. Each withdraws a guess, so this only bounds the time.
const MAX_ROUNDS: usize = 200;

/// How hard the input's run looks for equal results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Strategy {
    /// Results are equal if their terms are. Most passes need no more.
    #[default]
    Terms,
    /// Results that agree on samples are put to the solver.
    CutPoints,
    /// As with cut points; also, reads keep only the choices that they can meet, and loads see the lane's own stores.
    Narrow,
    /// As with cut points; also, undefined values are these bits, unless the output reads the same register.
    Fill(u32),
}

impl Strategy {
    /// The fills are the identities that a pass may have taken an undefined value to be.
    const WITH_SOLVER: [Self; 6] = [
        Self::CutPoints,
        Self::Narrow,
        Self::Fill(0),
        Self::Fill(u32::MAX),
        Self::Fill(u32::MAX >> 1),
        Self::Fill(1 << 31),
    ];

    fn fill(self) -> Option<u32> {
        if let Self::Fill(bits) = self { Some(bits) } else { None }
    }
}

/// Tries one strategy after the other. If it `hurries`, it leaves out those that need the solver.
pub(super) fn prove(
    terms: &mut Terms,
    prover: &mut Prover,
    sides: Pair<Side>,
    hurries: bool,
) -> Result<Proved, Obstacle> {
    let kernel = Kernel::new(sides)?;
    let mut search = Search::new(&kernel);
    let mut outcome = search.attempt(terms, prover, Strategy::Terms);
    for strategy in Strategy::WITH_SOLVER.into_iter().filter(|_| !hurries) {
        if outcome.is_err() && (search.takes_fill || strategy.fill().is_none()) {
            let next = search.attempt(terms, prover, strategy);
            // The obstacle of the first try with the solver explains the most.
            let explains = strategy == Strategy::CutPoints && !prover.solver.is_late();
            outcome = if explains { next } else { next.or(outcome) };
        }
    }
    outcome
}

/// What the attempts at one proof have in common.
struct Search<'a> {
    kernel: &'a Kernel<'a>,
    /// The pairs of loads that the kernel has rejected under the current strategy.
    refusals: FxHashSet<Pairing>,
    /// Whether the input reads a value that is undefined everywhere.
    takes_fill: bool,
}

impl<'a> Search<'a> {
    fn new(kernel: &'a Kernel<'a>) -> Self {
        Self { kernel, refusals: FxHashSet::default(), takes_fill: false }
    }

    /// Proposes witnesses until the kernel accepts one, or rejects one for more than its pairs of loads.
    fn attempt(&mut self, terms: &mut Terms, prover: &mut Prover, strategy: Strategy) -> Result<Proved, Obstacle> {
        self.refusals.clear();
        for _ in 0..MAX_ROUNDS {
            let Some(witness) = self.propose(terms, prover, strategy) else { break };
            match self.kernel.check(terms, prover, &witness) {
                Ok(proved) => return Ok(proved),
                Err(Rejection::Misnamed(pairs)) => self.refusals.extend(pairs),
                Err(Rejection::Unproved(obstacle)) => return Err(obstacle),
            }
        }
        Err(Obstacle::NO_INVARIANT)
    }

    /// Guesses, runs and guesses again, until a round needs no correction.
    fn propose(&mut self, terms: &mut Terms, prover: &mut Prover, strategy: Strategy) -> Option<Witness> {
        let (sides, plans) = (self.kernel.sides(), self.kernel.plans());
        let mut guesses = Guesses::default();
        prover.solves = strategy != Strategy::Terms;
        for _ in 0..MAX_ROUNDS {
            if terms.exhausted() || prover.solver.is_late() {
                break;
            }
            let mut leader = Leader::new(sides.after, strategy, &mut guesses);
            let after = symbolic::run(terms, sides.after.program, &plans.after, &mut leader);
            let lead = leader.into_lead();
            let mut follower = Follower::new(sides.before, &lead, &after.trace, prover, &self.refusals, &mut guesses);
            let before = symbolic::run(terms, sides.before.program, &plans.before, &mut follower);
            let followed = follower.finish();
            self.takes_fill |= followed.takes_fill;
            if let Some(invariants) =
                guesses.review(terms, prover, Pair { before: &before, after: &after }, &followed.twins)
            {
                return Some(Witness { narrows: strategy == Strategy::Narrow, invariants, answers: followed.answers });
            }
        }
        None
    }
}
