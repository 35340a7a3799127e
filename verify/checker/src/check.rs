//! The steps of one check, from the cheapest to the dearest.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use gcn_tv_mir::{Block, Function, Inst, VRegInfo};
use gcn_tv_semantics::lower::lower;
use gcn_tv_semantics::program::Program;

use crate::proof;
use crate::refute::{Effort, Search};
use crate::side::Side;
use crate::{Remark, Report, Runs, Verdict, Version, legality, observed, unproved};

/// A longer time limit might not fit the clock.
const LONGEST_TIME: Duration = Duration::from_secs(1 << 30);

/// How a check is made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How long it may take.
    pub time_limit: Duration,
    /// Where its random inputs come from.
    pub seed: u64,
    /// Whether random runs look for a difference. Without them, only the proof stands between a fault and `proved`.
    pub random_runs: bool,
    /// Whether it gives up early: a proof without the solver, or else a few dozen runs. Most verdicts need no more.
    pub hurries: bool,
    /// A folder that receives each solver query as SMT-LIB text.
    pub query_folder: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self { time_limit: Duration::from_secs(10), seed: 0, random_runs: true, hurries: false, query_folder: None }
    }
}

impl Options {
    pub(crate) fn deadline(&self, start: Instant) -> Instant {
        start + self.time_limit.min(LONGEST_TIME)
    }
}

/// Decides whether `after` refines `before`.
pub fn check(before: &Function, after: &Function, options: &Options) -> Report {
    let start = Instant::now();
    let verdict = decide(before, after, options, start).unwrap_or_else(Verdict::Unsupported);
    Report::new(verdict, start.elapsed())
}

fn decide(before: &Function, after: &Function, options: &Options, start: Instant) -> Result<Verdict, Remark> {
    if is_identical(before, after) {
        return Ok(Verdict::Identical);
    }
    let programs = lower_both(before, after);
    // An output may have no meaning because it is illegal.
    if !programs.as_ref().is_err_and(|construct| construct.side == Version::Before) {
        let faults = legality::new_faults(before, after);
        if !faults.is_empty() {
            return Ok(Verdict::Illegal(faults));
        }
    }
    let programs = programs?;
    let (before, after) =
        (Side { function: before, program: &programs[0] }, Side { function: after, program: &programs[1] });
    let end = options.deadline(start);
    let new_search = || options.random_runs.then(|| Search::new(before, after, options.seed, end));
    let mut search = if options.hurries { None } else { new_search() };
    if let Some(counterexample) = search.as_mut().and_then(|search| search.run(Effort::quick(before))) {
        return Ok(Verdict::Refuted(Box::new(counterexample)));
    }

    // The rest of the time is for the runs that follow a failed proof.
    let deadline = if options.random_runs { end - (end - start) / 10 } else { end };
    let mut gap = match proof::prove(before, after, deadline, options) {
        Ok(proved) => {
            let assumptions = proved.into_assumptions();
            return Ok(Verdict::Proved { assumptions, nothing_observed: observed::shows_nothing(before.program) });
        }
        Err(gap) => gap,
    };
    let Some(mut search) = search.or_else(new_search) else {
        let reason = unproved::reason(&gap, [before, after], std::iter::empty());
        return Ok(Verdict::Unproved { reason, runs: Runs::default() });
    };
    search.follow(gap.hint.take().unwrap_or_default());
    let effort = if options.hurries { Effort::moderate(before) } else { Effort::thorough(before) };
    if let Some(counterexample) = search.run(effort) {
        return Ok(Verdict::Refuted(Box::new(counterexample)));
    }
    Ok(Verdict::Unproved { reason: unproved::reason(&gap, [before, after], search.remarks()), runs: search.runs })
}

/// The programs of both functions, which show the same registers where they just end.
pub(crate) fn lower_both(before: &Function, after: &Function) -> Result<[Program; 2], Remark> {
    if before.target.wave_size() != after.target.wave_size() {
        return Err(Remark::new("another wave size than the input has", Version::After, 0));
    }
    let [of_before, of_after] = observed::results(before, after);
    let before = lower(before, &of_before).map_err(|construct| Remark::of(construct, Version::Before))?;
    Ok([before, lower(after, &of_after).map_err(|construct| Remark::of(construct, Version::After))?])
}

/// Whether two functions are the same but for where their instructions stand in a file.
fn is_identical(a: &Function, b: &Function) -> bool {
    let same_inst = |(a, b): (&Inst, &Inst)| {
        (a.opcode, a.flags, &a.operands, &a.memory, &a.annotations)
            == (b.opcode, b.flags, &b.operands, &b.memory, &b.annotations)
    };
    let same_block = |(a, b): (&Block, &Block)| {
        (&a.successors, &a.live_ins, a.insts.len()) == (&b.successors, &b.live_ins, b.insts.len())
            && a.insts.iter().zip(&b.insts).all(same_inst)
    };
    let same_vreg = |(a, b): (&VRegInfo, &VRegInfo)| (&a.label, a.class) == (&b.label, b.class);
    (a.target, a.dialect, a.mode, &a.abi, &a.frame, &a.layout) == (b.target, b.dialect, b.mode, &b.abi, &b.frame, &b.layout)
        && (a.blocks.len(), a.tracks_liveness) == (b.blocks.len(), b.tracks_liveness)
        && (a.is_ssa || !b.is_ssa || b.has_single_definitions())
        && a.blocks.iter().zip(&b.blocks).all(same_block)
        // Only one of them can have registers that no instruction names.
        && a.vregs.iter().zip(&b.vregs).all(same_vreg)
}
