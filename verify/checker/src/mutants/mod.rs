//! Puts the proof engine on trial.
//!
//! A mutant is the output of a pass with one small fault put in. Where random runs tell it from the input, it is wrong
//! for certain, and then the proof alone, with the runs switched off, must not accept it. Mutants that break a rule of
//! legality never reach the proof, so they do not count.

mod edits;
mod late;
mod rare;

use std::fmt;
use std::time::Instant;

use fastrand::Rng;
use gcn_tv_mir::{Function, RegFlags};

use crate::late::{Step, has_met_allocator};
use crate::lowering::Agreement;
use crate::mir_side::{MirDescriptions, MirSide};
use crate::refute::{Effort, Search};
use crate::{IrFunction, Options, Verdict, check, check_selection, legality, lockstep};

/// How often a mutator looks for a place where it applies.
const TRIES: usize = 40;

/// Changes a function, or returns `None` and leaves it as it is.
type Mutator = fn(&mut Function, &mut Rng) -> Option<()>;

const MUTATORS: &[(&str, Mutator)] = &[
    ("opcode", edits::opcode),
    ("operand order", edits::operand_order),
    ("register", edits::register),
    ("immediate", edits::immediate),
    ("modifier", edits::modifier),
    ("subregister", edits::subregister),
    ("offset", edits::offset),
    ("DPP control", edits::dpp_control),
    ("flag", edits::flag),
    ("dropped", edits::dropped),
    ("moved across an exec write", edits::across_exec_write),
    ("moved across a store", edits::across_store),
    ("moved across an edge", edits::across_edge),
    ("moved across a loop edge", edits::across_loop_edge),
    ("one value", rare::one_value),
    ("one lane", rare::one_lane),
    ("100th iteration", rare::late_iteration),
];

/// Those for code that has been through an allocator.
const LATE_MUTATORS: &[(&str, Mutator)] = &[
    ("register", edits::register),
    ("assignment", late::assignment),
    ("spill slot", late::slot),
    ("spill lane", late::lane),
    ("spill across an exec write", late::across_exec_write),
    ("lost save or restore", late::lost),
    ("whole-wave spill", late::whole_wave),
    ("offset", edits::offset),
    ("immediate", edits::immediate),
    ("opcode", edits::opcode),
    ("dropped", edits::dropped),
    ("moved across an exec write", edits::across_exec_write),
    ("moved across a store", edits::across_store),
    ("moved across an edge", edits::across_edge),
];

/// A function with one fault put in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mutant {
    /// The kind of fault.
    pub kind: &'static str,
    /// The function.
    pub function: Function,
}

/// What came of one mutant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// It is illegal or unsupported, and says nothing of the proof.
    Illegal,
    /// Random runs do not tell it from the input. It may well be right.
    Unseen,
    /// It is wrong, and the proof failed as it must.
    Refused,
    /// It is wrong, and the proof ran out of time.
    TimedOut,
    /// It is wrong, and was proved: a fault of the checker.
    FalselyProved,
}

/// The mutant of `function` that `seed` chooses, unless its kind of fault has no place there.
pub fn mutate(function: &Function, seed: u64) -> Option<Mutant> {
    let mut rng = Rng::with_seed(seed);
    let &(kind, mutator) = rng.choice(if has_met_allocator(function) { LATE_MUTATORS } else { MUTATORS })?;
    let mut function = function.clone();
    (0..TRIES).find_map(|_| mutator(&mut function, &mut rng))?;
    // Stale claims would make most mutants illegal.
    for operand in function.blocks.iter_mut().flat_map(|block| &mut block.insts).flat_map(|inst| inst.regs_mut()) {
        operand.flags.remove(RegFlags::KILLED | RegFlags::DEAD);
    }
    Some(Mutant { kind, function })
}

/// Tries `mutant` as an output for the input `before`.
pub fn judge(before: &Function, mutant: &Function, options: &Options) -> Outcome {
    let step = Step::new(before, mutant, options);
    let is_legal = legality::new_faults(before, mutant).is_empty() && step.faults.is_empty() && step.obstacle.is_none();
    let ([input, output], _) = step.reduce([before, mutant], options);
    let programs = is_legal.then(|| Agreement::new(&input, &output, &step).programs());
    let Some(Ok([of_before, of_mutant])) = programs else { return Outcome::Illegal };
    let sources = [&*input, &*output].map(MirSide::new);
    let sides = (sources[0].with(&of_before), sources[1].with(&of_mutant));
    let mut search = Search::new(sides.0, sides.1, options.seed, options.deadline(Instant::now()));
    if search.find(Effort::moderate(sides.0)).is_none() {
        return Outcome::Unseen;
    }
    // A doubt about liveness would keep many of these from the proof that is on trial.
    let descriptions = MirDescriptions::new(&input, &output);
    if has_met_allocator(mutant)
        && lockstep::prove([sides.0, sides.1], &descriptions, options.deadline(Instant::now())).is_ok()
    {
        return Outcome::FalselyProved;
    }
    let report = check(before, mutant, &Options { random_runs: false, ..options.clone() });
    match report.verdict {
        Verdict::Identical | Verdict::Proved { .. } => Outcome::FalselyProved,
        _ if report.elapsed >= options.time_limit => Outcome::TimedOut,
        _ => Outcome::Refused,
    }
}

/// Tries `mutant` as the code that is selected for `before`.
#[doc(hidden)]
pub fn judge_selection(before: &IrFunction, mutant: &Function, options: &Options) -> Outcome {
    if !legality::faults(mutant).is_empty() {
        return Outcome::Illegal;
    }
    if !crate::ir::runs_differ(before, mutant, options) {
        return Outcome::Unseen;
    }
    let report = check_selection(before, mutant, &Options { random_runs: false, ..options.clone() });
    match report.verdict {
        Verdict::Identical | Verdict::Proved { .. } => Outcome::FalselyProved,
        _ if report.elapsed >= options.time_limit => Outcome::TimedOut,
        _ => Outcome::Refused,
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Illegal => "illegal",
            Self::Unseen => "unseen",
            Self::Refused => "refused",
            Self::TimedOut => "timed out",
            Self::FalselyProved => "proved",
        })
    }
}
