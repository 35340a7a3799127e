//! The steps of one check, from the cheapest to the dearest.

use std::cell::LazyCell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use gcn_tv_mir::{Block, Function, Inst, VRegInfo};

use crate::legality::Judgement;
use crate::lowering::{Agreement, owes_modes};
use crate::mir_side::{MirDescriptions, MirSide};
use crate::proof::{self, Gap};
use crate::refute::{Effort, Search};
use crate::unread::{self, Change, MISLEADS};
use crate::{Remark, Report, Runs, Verdict, Version, conventions, legality, observed, unproved};

/// A longer time limit might not fit the clock.
const LONGEST_TIME: Duration = Duration::from_secs(1 << 30);

const DISOWNED: &str = "by its flags or live-ins, a part of a register holds nothing where its value may matter";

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
    /// The pass that made the output, as llc names it, or several with commas between. Some owe more than the input's meaning.
    pub pass: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            time_limit: Duration::from_secs(10),
            seed: 0,
            random_runs: true,
            hurries: false,
            query_folder: None,
            pass: None,
        }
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
    let settled = unread::settled(before, after);
    let before = settled.as_ref().unwrap_or(before);
    let is_same_code = is_identical(before, after);
    let owed = options.pass.as_deref().and_then(unread::owed_by);
    let mut change = owed.or_else(|| unread::change(before, after, !is_same_code));
    let unproved = |change: Change, runs| Verdict::Unproved { reason: change.reason, runs };
    if is_same_code && before.mode == after.mode && !owes_modes(before, options.pass.as_deref()) {
        return Ok(change.map_or(Verdict::Identical, |change| unproved(change, Runs::default())));
    }
    let agreement = Agreement::new(before, after).after_pass(options.pass.as_deref());
    let programs = agreement.programs();
    let mut at_their_word = None;
    // An output may have no meaning because it is illegal.
    if !programs.as_ref().is_err_and(|construct| construct.side == Version::Before) {
        let Judgement { faults, doubt, at_their_word: stricter } = legality::judge(before, after);
        at_their_word = stricter;
        if !faults.is_empty() {
            return Ok(Verdict::Illegal(faults));
        }
        change = change.or(doubt.map(|doubt| Change::new(MISLEADS, doubt)));
    }
    let programs = programs?;
    let may_run = options.random_runs && !change.as_ref().is_some_and(|change| change.misleads_runs);
    let sources = MirSide::both([before, after]);
    let sides = [0, 1].map(|index| sources[index].with(&programs[index]));
    let end = options.deadline(start);
    // Most checks never need to know how free the input is.
    let freest = LazyCell::new(|| agreement.freest_input(&programs));
    let search = |input| Search::new(sources[0].with(input), sides[1], options.seed, end);
    let sound_search = || {
        let is_sound = may_run && !unread::joins_frame_objects(before, after);
        is_sound.then(|| search(freest.as_ref().unwrap_or(&programs[0])))
    };
    let quick = Effort::quick(sides[0]);
    if may_run
        && !options.hurries
        && search(&programs[0]).find(quick).is_some()
        && let Some(counterexample) = sound_search().and_then(|mut search| search.run(quick))
    {
        return Ok(Verdict::Refuted(Box::new(counterexample)));
    }

    // The rest of the time is for the runs that follow a failed proof.
    let deadline = if may_run { end - (end - start) / 10 } else { end };
    let outcome = match change {
        Some(change) => Err(Gap::new(change.reason)),
        None => proof::prove(sides, &MirDescriptions::new(before, after), deadline, options),
    };
    let mut gap = match outcome {
        Ok(proved) => {
            if let Some([before, after]) = &at_their_word
                && !decide(before, after, &Options { random_runs: false, ..options.clone() }, start)?.is_right()
            {
                return Ok(unproved(Change::new(MISLEADS, DISOWNED), Runs::default()));
            }
            let mut assumptions = proved.into_assumptions();
            assumptions.extend(conventions::relied_on([before, after], &programs));
            return Ok(Verdict::Proved { assumptions, nothing_observed: observed::shows_nothing(&programs[0]) });
        }
        Err(gap) => gap,
    };
    let Some(mut search) = sound_search() else {
        return Ok(Verdict::Unproved {
            reason: unproved::reason(
                &gap,
                [before, after],
                options.random_runs.then(|| unproved::NO_RUNS.into()).into_iter(),
            ),
            runs: Runs::default(),
        });
    };
    search.follow(gap.hint.take().unwrap_or_default());
    let effort = if options.hurries { Effort::moderate(sides[0]) } else { Effort::thorough(sides[0]) };
    if let Some(counterexample) = search.run(effort) {
        return Ok(Verdict::Refuted(Box::new(counterexample)));
    }
    Ok(Verdict::Unproved { reason: unproved::reason(&gap, [before, after], search.remarks()), runs: search.runs })
}

/// Whether two functions have the same code. All else is for [`unread`] to compare.
fn is_identical(a: &Function, b: &Function) -> bool {
    let same_inst = |(a, b): (&Inst, &Inst)| {
        (a.opcode, a.flags, &a.operands, &a.memory, &a.annotations)
            == (b.opcode, b.flags, &b.operands, &b.memory, &b.annotations)
    };
    let same_block = |(a, b): (&Block, &Block)| {
        (&a.successors, a.live_parts(), a.insts.len()) == (&b.successors, b.live_parts(), b.insts.len())
            && a.insts.iter().zip(&b.insts).all(same_inst)
    };
    let same_vreg = |(a, b): (&VRegInfo, &VRegInfo)| (&a.label, a.class) == (&b.label, b.class);
    (a.target, a.dialect, &a.layout) == (b.target, b.dialect, &b.layout)
        && (a.blocks.len(), a.tracks_liveness) == (b.blocks.len(), b.tracks_liveness)
        && (a.is_ssa || !b.is_ssa || b.has_single_definitions())
        && a.blocks.iter().zip(&b.blocks).all(same_block)
        // Only one of them can have registers that no instruction names.
        && a.vregs.iter().zip(&b.vregs).all(same_vreg)
}
