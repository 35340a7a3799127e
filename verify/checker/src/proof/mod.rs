//! Proves that one function refines another, for all inputs, exec masks and trip counts.
//!
//! Both functions run symbolically into one term graph, the output first. The output's run names everything that it
//! leaves open: loaded values, undefined values, results of events ([`leader`]). The input's run then tries to follow
//! it: it takes the output's name for a load, the output's choice for an undefined value, and the output's term for a
//! result that a small query shows to be equal ([`follower`]). Then three things are checked:
//!
//! - both have the same events and loops ([`effects`]);
//! - both have the same stores, each load reads what its name stands for, and nothing has passed anything that it
//!   depends on ([`memory`]);
//! - registers that were guessed to be equal at a loop's header are equal after an iteration ([`invariants`]).
//!
//! A guess that fails is withdrawn and both run again. A proof is a round in which none fails.
//!
//! **Why it is sound.** Take any run of the output, and give each name the value that it has there. By induction over
//! the input's steps, the input can run with the same values: an undefined value may be anything, a load sees equal
//! stores, and an event has equal operands. So every behaviour of the output is one of the input. The names are only
//! ever hints, and a bad one costs the proof, not its truth.

mod cut_points;
mod effects;
mod follower;
mod forwarding;
mod gap;
mod invariants;
mod leader;
mod memory;
mod overlap;
mod promises;
mod prover;
mod uniform;

use std::collections::BTreeSet;
use std::time::Instant;

pub(crate) use gap::{Gap, Hint};
use gcn_tv_semantics::symbolic::{self, Guesses, Plan};
use gcn_tv_semantics::term::Terms;

use crate::side::Side;
use crate::solver::Solver;
use crate::{Assumption, Options};
use follower::{Follower, Refusals};
use gap::Obstacle;
use leader::Leader;
use prover::Prover;

/// The most rounds of guessing. Each withdraws a guess, so this only bounds the time.
const MAX_ROUNDS: usize = 200;

/// The same thing of both functions.
#[derive(Clone, Copy, Debug, Default)]
struct Pair<T> {
    before: T,
    after: T,
}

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

/// Proves that `after` refines `before`, and returns what the proof assumes. Both have one wave size.
pub(crate) fn prove(
    before: Side,
    after: Side,
    deadline: Instant,
    options: &Options,
) -> Result<BTreeSet<Assumption>, Gap> {
    let sides = Pair { before, after };
    let plan = |side: Side| Plan::new(side.program).map_err(|error| Gap::new(error.to_string()));
    let plans = Pair { before: plan(before)?, after: plan(after)? };
    if plans.before.loop_count() != plans.after.loop_count() {
        return Err(Gap::new("the pass added or removed a loop"));
    }
    let mut terms = Terms::new(before.program.wave_size, Some(deadline));
    let mut prover = Prover::new(Solver { deadline, folder: options.query_folder.as_deref() });
    let mut takes_fill = false;
    let mut outcome = attempt(&mut terms, &mut prover, sides, &plans, Strategy::Terms, &mut takes_fill);
    let plain_obstacle = outcome.err();
    for strategy in Strategy::WITH_SOLVER.into_iter().filter(|_| !options.hurries) {
        if outcome.is_err() && (takes_fill || strategy.fill().is_none()) {
            let next = attempt(&mut terms, &mut prover, sides, &plans, strategy, &mut takes_fill);
            // The obstacle of the first try with the solver explains the most.
            outcome = if strategy == Strategy::CutPoints { next } else { next.or(outcome) };
        }
    }
    if let Some(error) = prover.take_write_error() {
        return Err(Gap::new(format!("a query could not be written: {error}")));
    }
    match outcome {
        Ok(()) if !terms.exhausted() => Ok(prover.into_assumptions()),
        _ if prover.solver.is_late() => {
            Err(Gap::late(plain_obstacle.filter(Obstacle::has_place).map(|obstacle| obstacle.explain(&terms, None))))
        }
        Err(obstacle) if !terms.exhausted() => {
            // A hint takes time, and serves only the runs that follow.
            let wants_hint = options.random_runs && !options.hurries;
            Err(obstacle.explain(&terms, wants_hint.then_some(prover.solver)))
        }
        _ => Err(Gap::new("the branch conditions and exec masks are too many to follow")),
    }
}

/// Guesses, checks and guesses again, until a round needs no correction.
///
/// Sets `takes_fill` if the input reads a value that is undefined everywhere.
fn attempt(
    terms: &mut Terms,
    prover: &mut Prover,
    sides: Pair<Side>,
    plans: &Pair<Plan>,
    strategy: Strategy,
    takes_fill: &mut bool,
) -> Result<(), Obstacle> {
    let mut guesses = Pair::<Guesses>::default();
    let mut refusals = Refusals::default();
    let (mut colours, solver) = (0, prover.solver);
    for _ in (0..MAX_ROUNDS).take_while(|_| !solver.is_late()) {
        prover.start_round(strategy);
        let mut leader = Leader::new(sides.after, strategy);
        let after = symbolic::run(terms, sides.after.program, &plans.after, &mut guesses.after, &mut leader);
        let lead = leader.into_lead();
        if lead.forwards {
            prover.assume(Assumption::NoRaces);
        }
        let mut follower = Follower::new(sides.before, &lead, &after.trace, prover, &refusals);
        let before = symbolic::run(terms, sides.before.program, &plans.before, &mut guesses.before, &mut follower);
        let followed = follower.finish();
        *takes_fill |= followed.takes_fill;
        if terms.exhausted() || prover.solver.is_late() {
            break;
        }
        if guesses.before.reconcile(&mut guesses.after) {
            continue;
        }

        let carried = Pair { before: &before.carried[..], after: &after.carried[..] };
        let split = invariants::refine(terms, prover, carried, &mut guesses, &mut colours);
        if guesses.before.take_weakened() | guesses.after.take_weakened() | split {
            continue;
        }
        let traces = Pair { before: &before.trace, after: &after.trace };
        effects::compare(terms, prover, traces)?;
        promises::compare(terms, prover, traces, &followed.computed)?;
        let misnamed = memory::compare(terms, prover, sides.before, traces, &followed.borrowed)?;
        if misnamed.is_empty() {
            return Ok(());
        }
        refusals.extend(misnamed);
        guesses = Pair::default();
    }
    Err(Obstacle::general("the registers that a loop carries could not be matched"))
}
