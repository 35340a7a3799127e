//! Checks a witness. Only this module can make a [`Proved`].
//!
//! Both functions run symbolically into one term graph, the output first. The output's run gives a name to everything
//! that it leaves open ([`names`](super::names)). The input's run takes those names where the witness says so, and
//! where it may ([`replay`]). Then the two runs are compared:
//!
//! - the loops run in step, and the invariants hold on entry and after an iteration ([`induction`]);
//! - both have the same events ([`effects`]);
//! - the output promises no more than the input ([`promises`]);
//! - both have the same stores, each load reads what its name stands for, and nothing has passed anything that it
//!   depends on ([`memory`]).
//!
//! **Why it is sound.** Take any run of the output, and give each name the value that it has there. By induction over
//! the input's steps, the input can run with the same values: an undefined value may be anything, a load sees equal
//! stores, and an event has equal operands. So every behaviour of the output is one of the input.

use std::borrow::Cow;
use std::collections::BTreeSet;

use gcn_tv_semantics::program::Program;
use gcn_tv_semantics::symbolic::Plan;
use gcn_tv_semantics::term::Terms;

use super::gap::Obstacle;
use super::names::Pairing;
use super::prover::Prover;
use super::witness::{Duplicate, Shape, Witness};
use super::{Pair, Problem, effects, flagged_copies, induction, memory, promises, replay, reshape};
use crate::Assumption;
use crate::side::Side;

/// That the output refines the input.
#[derive(Debug)]
pub(crate) struct Proved {
    assumptions: BTreeSet<Assumption>,
}

impl Proved {
    /// What the proof rests on.
    pub fn into_assumptions(self) -> BTreeSet<Assumption> {
        self.assumptions
    }
}

/// Why a witness proves nothing.
pub(super) enum Rejection {
    /// These pairs of loads may read different values.
    Misnamed(Vec<Pairing>),
    /// The events or the loops differ.
    Effects(Obstacle),
    Unproved(Obstacle),
}

impl From<Obstacle> for Rejection {
    fn from(obstacle: Obstacle) -> Self {
        Self::Unproved(obstacle)
    }
}

/// Two functions, ready to be run.
pub(super) struct Kernel<'a> {
    problem: Problem<'a>,
    programs: Pair<Cow<'a, Program>>,
    plans: Pair<Plan>,
}

impl<'a> Kernel<'a> {
    /// Gives the functions their `shape`.
    pub fn new(problem: Problem<'a>, shape: &Shape) -> Result<Self, Obstacle> {
        let sides = problem.sides;
        let mut programs =
            Pair { before: Cow::Borrowed(sides.before.program), after: Cow::Borrowed(sides.after.program) };
        if shape.keeps_helpers {
            reshape::keep_helpers(programs.before.to_mut());
        }
        shape.waterfalls.iter().for_each(|body| reshape::straighten(programs.after.to_mut(), body));
        for (program, duplicates) in
            [(&mut programs.before, &shape.duplicates.before), (&mut programs.after, &shape.duplicates.after)]
        {
            duplicates.iter().for_each(|Duplicate { block, from }| reshape::duplicate(program.to_mut(), *block, from));
        }
        let plan = |program| Plan::new(program).map_err(|_| Obstacle::general("the control flow is irreducible"));
        let plans = Pair { before: plan(&programs.before)?, after: plan(&programs.after)? };
        Ok(Self { problem, programs, plans })
    }

    pub fn sides(&self) -> Pair<Side<'_>> {
        let Self { problem, programs, plans: _ } = self;
        Pair {
            before: Side { program: &programs.before, ..problem.sides.before },
            after: Side { program: &programs.after, ..problem.sides.after },
        }
    }

    /// Fails unless both functions have as many loops.
    pub fn count_loops(&self) -> Result<(), Obstacle> {
        let is_equal = self.plans.before.loop_count() == self.plans.after.loop_count();
        if is_equal { Ok(()) } else { Err(Obstacle::general("the pass added or removed a loop")) }
    }

    pub fn plans(&self) -> &Pair<Plan> {
        &self.plans
    }

    /// Runs both functions once under `witness`, and compares the runs.
    pub fn check(&self, terms: &mut Terms, prover: &mut Prover, witness: &Witness) -> Result<Proved, Rejection> {
        self.count_loops()?;
        // Those of the search count for nothing.
        prover.take_assumptions();
        let (mut after, names) = replay::output(terms, prover, &self.programs.after, &self.plans.after, witness);
        let (mut before, taken) =
            replay::input(terms, prover, &self.programs.before, &self.plans.before, witness, (&after.trace, &names));
        taken.twins.restate_promises(terms, &mut before.trace, &mut after.trace);
        stop_if_exhausted(terms)?;

        let traces = Pair { before: &before.trace, after: &after.trace };
        let descriptions = self.problem.descriptions;
        effects::compare(terms, prover, descriptions, traces).map_err(Rejection::Effects)?;
        induction::check(terms, prover, Pair { before: &before, after: &after }, &witness.invariants, &taken.twins)?;
        let misnamed = memory::compare(terms, prover, self.sides(), descriptions, traces, &taken.borrowed)?;
        if !misnamed.is_empty() {
            return Err(Rejection::Misnamed(misnamed));
        }
        promises::compare(terms, prover, &self.programs.after, traces)?;
        flagged_copies::check(
            terms,
            prover,
            Pair { before: &self.programs.before, after: &self.programs.after },
            traces,
        )?;
        stop_if_exhausted(terms)?;
        Ok(Proved { assumptions: prover.take_assumptions() })
    }
}

/// Nothing follows from a graph that has run out of time or room.
fn stop_if_exhausted(terms: &Terms) -> Result<(), Obstacle> {
    if terms.exhausted() { Err(Obstacle::EXHAUSTED) } else { Ok(()) }
}
