//! Checks one run of an llc pass, or one stage of a compile.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gcn_tv_checker::{Ambition, Options, Remark, Report, Verdict, Version};
use gcn_tv_mir::Function;

use super::chain::{self, Link};
use super::front::FrontCheck;
use super::pipeline::Compilation;
use super::stretch::{Part, Stretches};
use super::trace::Traced;
use crate::lines::point_into_prints;
use crate::owed;
use crate::record::{PassRun, Record};
use crate::stage::Stage;

/// A pass run that is ready to be checked.
pub struct Candidate<'a> {
    /// The run.
    pub run: PassRun,
    /// Its stage, where every stage is checked.
    pub(crate) stage: Option<Stage>,
    task: Task<'a>,
    compilation: Option<Arc<Compilation<'a>>>,
}

/// What checking a candidate means. Positions are those of its compilation.
pub(super) enum Task<'a> {
    /// One pass that ran by itself. The lines of its input may be those of the user's file.
    Alone { has_users_lines: bool },
    /// One pass, from the stops around it.
    Stopped(usize),
    /// One pass, from a trace that may have lost facts.
    Traced { position: usize, is_lossy: bool, ends_selection: bool },
    /// Several passes, which may get several verdicts.
    Stretch(Range<usize>),
    /// The passes of the stage `virtual`, each of which has a run of its own.
    Chain(Vec<Candidate<'a>>),
    /// The stage `ir` or `selection`. The last passes of selection go from MIR to MIR, and have runs of their own.
    Front(Vec<Candidate<'a>>),
    /// What finished code owes.
    Finished,
    /// Passes that cannot be checked.
    Unsupported { reason: &'static str, passes: Vec<String> },
}

impl From<PassRun> for Candidate<'_> {
    fn from(run: PassRun) -> Self {
        Self::of_mir(run, false)
    }
}

impl<'a> Candidate<'a> {
    pub(super) fn traced(traced: Traced, compilation: &Arc<Compilation<'a>>) -> Self {
        let Traced { position, run, is_lossy, ends_selection } = traced;
        Self {
            run,
            stage: None,
            task: Task::Traced { position, is_lossy, ends_selection },
            compilation: Some(compilation.clone()),
        }
    }

    pub(super) fn stopped(run: PassRun, position: usize, compilation: &Arc<Compilation<'a>>) -> Self {
        Self { run, stage: None, task: Task::Stopped(position), compilation: Some(compilation.clone()) }
    }

    pub(super) fn of_stage(stage: Stage, run: PassRun, task: Task<'a>, compilation: &Arc<Compilation<'a>>) -> Self {
        Self { run, stage: Some(stage), task, compilation: Some(compilation.clone()) }
    }

    /// A run whose input is the user's MIR, if it `is_first`.
    pub(super) fn of_mir(run: PassRun, is_first: bool) -> Self {
        Self { run, stage: None, task: Task::Alone { has_users_lines: is_first }, compilation: None }
    }

    /// Where the passes that it checks stand in the pipeline.
    pub(super) fn positions(&self) -> Range<usize> {
        match self.task {
            Task::Stopped(position) | Task::Traced { position, .. } => position..position + 1,
            Task::Stretch(ref range) => range.clone(),
            Task::Chain(ref passes) => passes[0].positions().start..passes[passes.len() - 1].positions().end,
            Task::Alone { .. } | Task::Front(_) | Task::Finished | Task::Unsupported { .. } => 0..0,
        }
    }

    /// The code at the end of selection, if this is its output and a trace shows all of it.
    pub(super) fn traced_output(&self) -> Option<&Arc<Function>> {
        self.run.after.as_ref().ok().filter(|_| matches!(self.task, Task::Traced { ends_selection: true, .. }))
    }

    /// Whether it is one pass of a compilation, between selection and register allocation.
    pub(super) fn is_virtual_pass(&self) -> bool {
        let (Task::Stopped(position) | Task::Traced { position, .. }) = self.task else { return false };
        self.compilation.as_ref().is_some_and(|it| it.stage(position) == Stage::Virtual)
    }

    pub(crate) fn is_stretch(&self) -> bool {
        matches!(self.task, Task::Stretch(_) | Task::Chain(_) | Task::Front(_))
    }

    /// The names by which `--passes` may have asked for it.
    pub(crate) fn names(&self) -> Vec<String> {
        let of_stage = self.compilation.iter().zip(self.stage).flat_map(|(it, stage)| it.front.names(stage));
        let inner = if let Task::Front(inner) | Task::Chain(inner) = &self.task { &inner[..] } else { &[] };
        of_stage.chain(inner.iter().chain([self]).filter_map(|it| it.run.pass.clone())).collect()
    }

    /// Its verdicts, as of `file`. Where an error leaves a part of a stage without one, a record says so too.
    pub(crate) fn records(&self, file: &str, options: &Options) -> Vec<Result<Record>> {
        let record = |run, report, passes: &[String]| Ok(self.record(file, run, report, passes));
        let unsupported = |reason, passes| {
            let verdict = Verdict::Unsupported(Remark::new(reason, Version::Before, 0));
            record(self.run.clone(), Report::new(verdict, Duration::ZERO), passes)
        };
        let failed = |error, passes| {
            let gap = self.stage.map(|_| unsupported("llc failed when it was run again", passes));
            gap.into_iter().chain([Err(error)]).collect()
        };
        match (&self.task, &self.compilation) {
            (Task::Stretch(range), Some(compilation)) => {
                let record = |Part { range, run, report }| record(run, report, &compilation.passes[range]);
                match (Stretches { compilation, function: &self.run.before.name, options }).check(range.clone()) {
                    Ok(parts) => parts.into_iter().map(record).collect(),
                    Err(error) => failed(error, &compilation.passes[range.clone()]),
                }
            }
            (Task::Chain(passes), _) => {
                let options = &options.for_one_function();
                let records = |link| match link {
                    Link::Proved(passes, report) => vec![record(chain::joined(passes), report, &chain::names(passes))],
                    Link::Single(pass) => pass.records(file, options),
                };
                chain::links(passes, options).into_iter().flat_map(records).collect()
            }
            (Task::Front(last_passes), Some(compilation)) => {
                let (front, stage) = (&compilation.front, self.stage.unwrap_or(Stage::Ir));
                let record = |Part { range, run, report }| record(run, report, &front.passes[range]);
                let mut options = options.clone();
                options.ambition = Ambition::Routine;
                let check = FrontCheck { compilation, function: &self.run.before.name, options: &options };
                let checked = match stage {
                    Stage::Ir => check.ir(front.range(stage)).map(|parts| (parts, Vec::new())),
                    _ => check_selection(&check, &self.run, last_passes, file),
                };
                match checked {
                    Ok((parts, later)) => parts.into_iter().map(record).chain(later).collect(),
                    Err(error) => failed(error, &front.passes[front.range(stage)]),
                }
            }
            (Task::Finished, Some(compilation)) => {
                let start = Instant::now();
                match compilation.last_stage(&self.run) {
                    Ok((run, outcome)) => {
                        let report = Report::new(owed::verdict(&outcome), start.elapsed());
                        // The lines of faults are in the verdict, which has them as they are in the kept files.
                        let lint = report.verdict.is_right().then_some(outcome);
                        vec![record(run, report, &[]).map(|record| record.with_lint(lint))]
                    }
                    Err(error) => failed(error, &[]),
                }
            }
            (Task::Unsupported { reason, passes }, _) => vec![unsupported(*reason, passes)],
            _ => match self.check_exactly(options) {
                Ok((run, report)) => vec![record(run, report, self.run.pass.as_slice())],
                Err(error) => failed(error, self.run.pass.as_slice()),
            },
        }
    }

    pub(super) fn record(&self, file: &str, mut run: PassRun, mut report: Report, passes: &[String]) -> Record {
        point_into_prints(&mut run, &mut report.verdict, self.has_users_lines());
        let mut record = Record::new(file, run, report);
        record.stage = self.stage;
        record.passes = self.stage.map(|_| passes.into());
        record.source = record.evidence.as_ref().and_then(|_| self.compilation.as_ref()?.source());
        record
    }

    fn has_users_lines(&self) -> bool {
        matches!(self.task, Task::Alone { has_users_lines: true })
    }

    /// Checks the run. Lines in the verdict are those of the user's MIR, or else of the files that `--out` keeps.
    pub fn check(&self, options: &Options) -> Result<(PassRun, Report)> {
        let (mut run, mut report) = self.check_exactly(options)?;
        point_into_prints(&mut run, &mut report.verdict, self.has_users_lines());
        Ok((run, report))
    }

    /// A verdict that blames llc always comes from real MIR.
    fn check_exactly(&self, options: &Options) -> Result<(PassRun, Report)> {
        let report = self.run.check(options);
        let (&Task::Traced { position, is_lossy, .. }, Some(compilation)) = (&self.task, &self.compilation) else {
            return Ok((self.run.clone(), report));
        };
        let needs_mir = match &report.verdict {
            Verdict::Unproved { .. } => is_lossy,
            verdict => verdict.is_wrong(),
        };
        if !needs_mir {
            return Ok((self.run.clone(), report));
        }
        let name = &self.run.before.name;
        let run = compilation.stopped(position, |function| function == name)?.pop();
        let run = run.with_context(|| format!("llc compiled `{name}` once, and then not again"))?;
        let mut options = options.clone();
        options.time_limit = options.time_limit.saturating_sub(report.elapsed).max(options.time_limit / 10);
        let mut exact = run.check(&options);
        exact.elapsed += report.elapsed;
        Ok((run, exact))
    }
}

/// The verdict on selection as a whole. Its `last_passes` are checked too, since illegal code may compute what it should,
/// but their records are given only beside a wrong verdict.
fn check_selection(
    check: &FrontCheck,
    run: &PassRun,
    last_passes: &[Candidate],
    file: &str,
) -> Result<(Vec<Part>, Vec<Result<Record>>)> {
    let is_traced = last_passes.last().and_then(Candidate::traced_output).is_some();
    let (whole, mut options) = (check.selection(run, is_traced)?, check.options.for_one_function());
    let verdict = &whole.report.verdict;
    if !verdict.is_wrong() {
        (options.hurries, options.ambition) = (true, Ambition::Low);
    }
    let needs_check = |pass: &&Candidate| !verdict.is_right() || chain::is_suspect(&pass.run);
    let mut records: Vec<_> =
        last_passes.iter().filter(needs_check).flat_map(|pass| pass.records(file, &options)).collect();
    for record in records.iter_mut().flatten() {
        (record.stage, record.passes) =
            (Some(Stage::Selection), Some(record.pass().into_iter().map(Into::into).collect()));
    }
    let is_wrong = |record: &Result<Record>| record.as_ref().is_ok_and(|record| record.report.verdict.is_wrong());
    let part = match (whole.report.verdict.is_wrong(), records.iter().any(is_wrong)) {
        (true, true) => check.hidden_selector(whole),
        (true, false) => check.blame_selector(whole)?,
        (false, _) => {
            records.retain(|record| record.is_err() || is_wrong(record));
            whole
        }
    };
    Ok((vec![part], records))
}
