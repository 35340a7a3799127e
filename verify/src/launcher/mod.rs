//! Checks the device code of a compiler's command.
//!
//! clang cannot be stopped between passes, so its optimized IR goes to llc. That is the user's compile only if both
//! make the same code of it, which [`same_code`] finds out.

mod cache;
mod device_code;
mod same_code;

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

pub(crate) use self::device_code::DeviceJob;
use crate::input::Input;
use crate::llc::{Llc, Request, Selection, Series};
use crate::results::folder;
use crate::results::reporter::{counts, describe};
use crate::results::stages::Stages;
use crate::results::summary::Summary;
use crate::shard::Shard;
use crate::skip::{Kind, Skip};
use crate::system::jobs;
use crate::system::messages::printable;

/// How compiles are checked.
pub(crate) struct Launcher<'a> {
    pub llc: Option<&'a Path>,
    pub selection: Selection,
    pub is_whole: bool,
    pub limit: Duration,
    pub threads: usize,
    pub out: Option<&'a Path>,
    pub cache: Option<&'a Path>,
}

/// What came of one device compile, as it is cached.
#[derive(Serialize, Deserialize)]
struct Outcome {
    /// The wrong verdicts, as they are printed.
    wrong: Vec<String>,
    /// Where an output folder has each wrong and unproved run.
    kept: Vec<PathBuf>,
    summary: Summary,
    /// The closing line of each function.
    stages: Vec<String>,
}

/// Prints a line of the launcher's.
pub(crate) fn say(text: &str) {
    _ = writeln!(anstream::stderr(), "gcn-tv: {text}");
}

impl Launcher<'_> {
    /// Checks a job and says what came of it. Nothing that goes wrong here is the build's concern.
    pub fn report(&self, job: &DeviceJob) {
        let place = format!("{} for {}", job.source(), job.cpu());
        let checked = catch_unwind(AssertUnwindSafe(|| self.check(job, &place)));
        let checked = checked.unwrap_or_else(|_| Err(anyhow!("that is a bug in gcn-tv")));
        let (Outcome { wrong, summary, stages, .. }, is_cached) = checked.unwrap_or_else(|error| {
            let mut outcome = Outcome::new();
            outcome.summary.skipped.add(Skip::from(error).at(&place));
            (outcome, false)
        });
        wrong.iter().for_each(|verdict| say(verdict));
        for (_, reason, _) in summary.skipped.groups().filter(|group| group.0 <= Kind::Unchecked) {
            say(&printable(&format!("{place}: not checked: {reason}")));
        }
        if summary.skipped.count(Kind::Failed) == 0 {
            let counts = counts(&summary).unwrap_or_else(|| "nothing to check".into());
            say(&printable(&format!("{place}: {counts}{}", if is_cached { " (cached)" } else { "" })));
        }
        stages.iter().for_each(|line| say(&printable(line)));
        let save = |folder| summary.about([std::path::absolute(job.source())?, job.cpu().into()]).save(folder);
        if let Some(Err(error)) = self.out.map(save) {
            say(&printable(&format!("{place}: not kept: {error:#}")));
        }
    }

    /// The outcome, and whether it comes from the cache. A failure is never cached.
    fn check(&self, job: &DeviceJob, place: &str) -> Result<(Outcome, bool)> {
        let input = Input::new(job.source().into(), job.ir()?)?;
        let llc = Llc::find(self.llc.map(PathBuf::from).or_else(|| job.own_llc()).as_deref())?;
        let request = Request {
            llc: &llc,
            target: job.target(),
            flags: job.llc_flags(),
            selection: self.selection.clone(),
            functions: &[],
            limit: self.limit,
        };
        let entry = cache::entry(self, job, &request, &input);
        // The cache holds no findings, so a run is checked again where the output folder lacks it.
        let is_kept =
            |outcome: &Outcome| self.out.is_none_or(|out| outcome.kept.iter().all(|it| out.join(it).exists()));
        if let Some(outcome) = entry.as_ref().and_then(|entry| entry.read::<Outcome>()).filter(is_kept) {
            return Ok((outcome, true));
        }
        let mut outcome = self.check_anew(&request, &input, place)?;
        match same_code::difference(job, &request, &input) {
            Ok(difference) => {
                difference.into_iter().for_each(|skip| outcome.summary.skipped.add(skip.at(place)));
                entry.inspect(|entry| entry.write(&outcome));
            }
            Err(error) => {
                let reason = format!("whether llc's code is the compiler's own: {error:#}");
                outcome.summary.skipped.add(Kind::Unchecked.because(reason).at(place));
            }
        }
        Ok((outcome, false))
    }

    fn check_anew(&self, request: &Request, input: &Input, place: &str) -> Result<Outcome> {
        let mut runs = if self.is_whole { request.whole_runs(input) } else { request.runs(input) }?;
        if let Some(error) = runs.errors.pop() {
            return Err(error);
        }
        let mut options = gcn_tv_checker::Options::default();
        options.time_limit = self.limit;
        let mut checked = Vec::new();
        let check = |series: Series| series.records(&input.name, &options);
        jobs::each(self.threads, Series::all(runs.candidates), check, |records| checked.extend(records));
        let mut outcome = Outcome::new();
        runs.skips.into_iter().for_each(|skip| outcome.summary.skipped.add(skip.at(place)));
        let mut stages = Stages::default();
        for record in checked {
            let record = record?;
            stages.add(&record);
            outcome.summary.add(&record.heading(), record.target(), record.report.verdict.name());
            outcome.wrong.extend(record.report.verdict.is_wrong().then(|| describe(&record)));
            if let Some(finding) = crate::results::finding::of(&record) {
                outcome.kept.push(folder::place(&finding));
                if let Some(Err(error)) = self.out.map(|out| folder::save(out, finding)) {
                    say(&printable(&format!("{place}: not kept: {error:#}")));
                }
            }
        }
        outcome.stages = stages.lines().collect();
        Ok(outcome)
    }
}

impl Outcome {
    fn new() -> Self {
        let mut summary = Summary::new("launch", Shard::default());
        summary.finished = true;
        Self { wrong: Vec::new(), kept: Vec::new(), summary, stages: Vec::new() }
    }
}
