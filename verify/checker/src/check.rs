//! The steps of one check, from the cheapest to the dearest.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use gcn_tv_mir::{Block, Function, Inst, VRegInfo};
use gcn_tv_semantics::program::Program;

use crate::ir::generic;
use crate::late::Step;
use crate::legality::Judgement;
use crate::lowering::{Agreement, owes_modes};
use crate::mir_side::{MirDescriptions, MirSide};
use crate::proof::{self, Budget, Gap, SharedTerms};
use crate::refute::{Effort, Search};
use crate::side::Side;
use crate::unread::{self, Change, MISLEADS};
use crate::{
    Ambition, Assumption, Remark, Report, Runs, SharedProgram, Verdict, Version, conventions, erasure, legality,
    lockstep, observed, unproved,
};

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
    /// Whether the caller will check the parts of a stretch that is not proved. The proof then hurries, and the only runs
    /// are those that any proof follows.
    #[doc(hidden)]
    pub is_tentative: bool,
    /// How hard it tries.
    #[doc(hidden)]
    pub ambition: Ambition,
    /// Whether a check of selection tries no proof, and so few runs that it costs about what compiling does.
    #[doc(hidden)]
    pub only_runs: bool,
    /// A folder that receives each solver query as SMT-LIB text.
    pub query_folder: Option<PathBuf>,
    /// The pass that made the output, as llc names it, or several with commas between. Some owe more than the input's meaning.
    pub pass: Option<String>,
    /// Whether waits, wait states and the memory model's sequences are checked elsewhere, in the finished code.
    pub leaves_to_final: bool,
    /// Where the checks of one function's passes hand their terms on.
    #[doc(hidden)]
    pub shared_terms: SharedTerms,
    /// Where they hand on the program of an output.
    #[doc(hidden)]
    pub shared_program: SharedProgram,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            time_limit: Duration::from_secs(10),
            seed: 0,
            random_runs: true,
            hurries: false,
            is_tentative: false,
            ambition: Ambition::Full,
            only_runs: false,
            query_folder: None,
            pass: None,
            leaves_to_final: false,
            shared_terms: SharedTerms::default(),
            shared_program: SharedProgram::default(),
        }
    }
}

impl Options {
    /// The same, for the checks of several passes on one function. They cost less if they come one after the other.
    #[doc(hidden)]
    pub fn for_one_function(&self) -> Self {
        Self { shared_terms: SharedTerms::new(), ..self.clone() }
    }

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

/// Whether the few runs that come before a proof can be made, and show no difference.
#[doc(hidden)]
pub fn quick_runs_agree(before: &Function, after: &Function, options: &Options) -> bool {
    let step = Step::new(before, after, options);
    let agreement = Agreement::new(before, after, &step);
    let Ok(lowered) = agreement.lower(&options.shared_program) else { return false };
    let sources = MirSide::both([before, after]);
    let [input, output] = [0, 1].map(|index| sources[index].with(&lowered.programs[index]));
    let found = Search::new(input, output, options.seed, options.deadline(Instant::now())).find(Effort::quick(input));
    agreement.hand_on(Version::Before, lowered, &options.shared_program);
    found.is_none()
}

fn decide(before: &Function, after: &Function, options: &Options, start: Instant) -> Result<Verdict, Remark> {
    let settled = unread::settled(before, after);
    let before = settled.as_ref().unwrap_or(before);
    let (as_written, is_same_code) = ([before, after], is_identical(before, after));
    let step = Step::new(before, after, options);
    let ([before, after], taken_for_granted) = step.reduce(as_written, options);
    let (before, after) = (&*before, &*after);
    let owed = options.pass.as_deref().filter(|_| !step.leaves_timing).and_then(unread::owed_by);
    let mut change = step.obstacle.clone().or(owed).or_else(|| unread::change(before, after, !is_same_code, &step));
    if (!is_same_code || change.is_some()) && generic::is_generic(before) {
        return generic::test(as_written[0], as_written[1], options, start);
    }
    let unproved = |change: Change, runs| Verdict::Unproved { reason: change.reason, runs };
    if is_same_code && before.mode == after.mode && !step.owes_code() && !owes_modes(before, options.pass.as_deref()) {
        return Ok(change.map_or(Verdict::Identical, |change| unproved(change, Runs::default())));
    }
    let agreement = Agreement::new(before, after, &step).after_pass(options.pass.as_deref());
    let lowered = agreement.lower(&options.shared_program);
    let mut at_their_word = None;
    // An output may have no meaning because it is illegal.
    if !lowered.as_ref().is_err_and(|construct| construct.side == Version::Before) {
        let Judgement { faults, doubt, at_their_word: stricter } =
            legality::judge(as_written[0], as_written[1], step.restored(before, options));
        at_their_word = stricter;
        let faults = [faults, step.faults.clone()].concat();
        if !faults.is_empty() {
            return Ok(Verdict::Illegal(faults));
        }
        change = change.or(doubt.map(|doubt| Change::new(MISLEADS, doubt)));
    }
    let lowered = lowered?;
    let comparison = Comparison { functions: [before, after], agreement: &agreement, step: &step, options, start };
    let mut verdict = comparison.decide(&lowered.programs, change);
    if let Verdict::Proved { assumptions, .. } = &mut verdict {
        if is_same_code && step.owes_code() && before.mode == after.mode {
            return Ok(Verdict::Identical);
        }
        if let Some([before, after]) = &at_their_word {
            let verdict = decide(before, after, &Options { random_runs: false, ..options.clone() }, start)?;
            if !verdict.is_right() {
                let detail = format!("{DISOWNED}\n  without that value, it is {verdict}");
                return Ok(unproved(Change::new(MISLEADS, detail), Runs::default()));
            }
        }
        assumptions.extend(taken_for_granted);
    }
    agreement.hand_on(Version::After, lowered, &options.shared_program);
    Ok(verdict)
}

/// The part of a check that looks at what two legal functions compute.
struct Comparison<'a> {
    functions: [&'a Function; 2],
    agreement: &'a Agreement<'a>,
    step: &'a Step,
    options: &'a Options,
    start: Instant,
}

impl Comparison<'_> {
    /// A `change` that the programs do not show rules a proof out.
    fn decide(&self, programs: &[Program; 2], change: Option<Change>) -> Verdict {
        let &Self { functions: [before, after], agreement, step, options, start } = self;
        let proved = |mut assumptions: BTreeSet<Assumption>| {
            assumptions.extend(conventions::relied_on([before, after], programs));
            Verdict::Proved { assumptions, nothing_observed: observed::shows_nothing(&programs[0]) }
        };
        if change.is_none() && erasure::holds([before, after], programs) {
            return proved(BTreeSet::new());
        }
        let may_run = options.random_runs && !change.as_ref().is_some_and(|change| change.misleads_runs);
        let sources = MirSide::both([before, after]);
        let sides = [0, 1].map(|index| sources[index].with(&programs[index]));
        let end = options.deadline(start);
        // Most checks never need to know how free the input is.
        let freest = LazyCell::new(|| agreement.freest_input(programs));
        let search = |input| Search::new(sources[0].with(input), sides[1], options.seed, end);
        let sound_search = || {
            let is_sound = may_run && (step.frame.is_some() || !unread::joins_frame_objects(before, after));
            is_sound.then(|| search(freest.as_ref().unwrap_or(&programs[0])))
        };
        let quick = Effort::quick(sides[0]);
        if may_run
            && !options.hurries
            && search(&programs[0]).find(quick).is_some()
            && let Some(counterexample) = sound_search().and_then(|mut search| search.run(quick))
        {
            return Verdict::Refuted(Box::new(counterexample));
        }

        // The rest of the time is for the runs that follow a failed proof.
        let deadline = if may_run { end - (end - start) / 10 } else { end };
        let outcome = match change {
            Some(change) => Err(Gap::new(change.reason)),
            None => prove([before, after], sides, deadline, options),
        };
        let mut gap = match outcome {
            Ok(assumptions) => return proved(assumptions),
            Err(gap) => gap,
        };
        if options.is_tentative {
            return Verdict::Unproved { reason: gap.reason, runs: Runs::default() };
        }
        let Some(mut search) = sound_search() else {
            return Verdict::Unproved {
                reason: unproved::reason(
                    &gap,
                    [before, after],
                    options.random_runs.then(|| unproved::NO_RUNS.into()).into_iter(),
                ),
                runs: Runs::default(),
            };
        };
        search.follow(gap.hint.take().unwrap_or_default());
        let effort =
            if options.hurries || gap.is_about_flags { Effort::moderate(sides[0]) } else { Effort::thorough(sides[0]) };
        if let Some(counterexample) = search.run(effort) {
            return Verdict::Refuted(Box::new(counterexample));
        }
        Verdict::Unproved { reason: unproved::reason(&gap, [before, after], search.remarks()), runs: search.runs }
    }
}

/// Tries what is cheap first: the terms of an earlier proof, or out of SSA form the proof in step.
fn prove(
    functions: [&Function; 2],
    sides: [Side; 2],
    deadline: Instant,
    options: &Options,
) -> Result<BTreeSet<Assumption>, Gap> {
    let descriptions = MirDescriptions::new(functions[0], functions[1]);
    let is_allocated = sides[1].facts.is_allocated;
    let shared = (!is_allocated).then(|| proof::prove_in_shared(sides, &descriptions, deadline, &options.shared_terms));
    let in_shared = match shared.flatten() {
        Some(Ok(proved)) => return Ok(proved.into_assumptions()),
        failed => failed.and_then(Result::err),
    };
    let mut out_of_step = None;
    if !functions[0].is_ssa || is_allocated {
        let now = Instant::now();
        match lockstep::prove(sides, &descriptions, now + deadline.saturating_duration_since(now) * 3 / 4) {
            Ok(assumptions) => return Ok(assumptions),
            Err(mismatch) => out_of_step = Some(mismatch).filter(|_| is_allocated),
        }
    }
    if let Some(mismatch) = out_of_step.filter(|mismatch| mismatch.is_final()) {
        return Err(Gap::new(Change::new(MISLEADS, mismatch.explain(sides)).reason));
    }
    if let Some(gap) = in_shared.filter(|_| options.is_tentative) {
        return Err(gap);
    }
    let now = Instant::now();
    let deadline = if options.is_tentative { now + deadline.saturating_duration_since(now) / 4 } else { deadline };
    let budget = &mut Budget { deadline, work: options.ambition.work(sides, options.time_limit) };
    proof::prove(sides, &descriptions, budget, options).map(proof::Proved::into_assumptions).map_err(|mut gap| {
        gap.reason.extend(out_of_step.map(|mismatch| format!("\n  {}", mismatch.explain(sides))));
        gap
    })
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
    let same_vreg = |(a, b): (&VRegInfo, &VRegInfo)| match a.class {
        Some(_) => (&a.label, a.class) == (&b.label, b.class),
        None => a == b,
    };
    (a.target, a.dialect, &a.layout) == (b.target, b.dialect, &b.layout)
        && (a.blocks.len(), a.tracks_liveness) == (b.blocks.len(), b.tracks_liveness)
        && (a.is_ssa || !b.is_ssa || b.has_single_definitions())
        && a.blocks.iter().zip(&b.blocks).all(same_block)
        // Only one of them can have registers that no instruction names.
        && a.vregs.iter().zip(&b.vregs).all(same_vreg)
}
