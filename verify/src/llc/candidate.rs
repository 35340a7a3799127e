//! Checks one run of an llc pass.

use std::sync::Arc;

use anyhow::{Context, Result};
use gcn_tv_checker::{Options, Report, Verdict};

use super::pipeline::{Compilation, Traced};
use crate::lines::point_into_prints;
use crate::record::PassRun;

/// A pass run that is ready to be checked.
pub struct Candidate<'a> {
    /// The run.
    pub run: PassRun,
    /// For a run from a trace: where the exact one is had, and whether the trace lost facts.
    origin: Option<(Arc<Compilation<'a>>, usize, bool)>,
    /// Whether the lines of its input are those of the user's file.
    has_users_lines: bool,
}

impl From<PassRun> for Candidate<'_> {
    fn from(run: PassRun) -> Self {
        Self { run, origin: None, has_users_lines: false }
    }
}

impl<'a> Candidate<'a> {
    pub(super) fn traced(Traced { position, run, is_lossy }: Traced, compilation: &Arc<Compilation<'a>>) -> Self {
        Self { run, origin: Some((compilation.clone(), position, is_lossy)), has_users_lines: false }
    }

    /// A run whose input is the user's MIR, if it `is_first`.
    pub(super) fn of_mir(run: PassRun, is_first: bool) -> Self {
        Self { run, origin: None, has_users_lines: is_first }
    }

    /// Checks the run. Lines in the verdict are those of the user's MIR, or else of the files that `--out` keeps.
    pub fn check(&self, options: &Options) -> Result<(PassRun, Report)> {
        let (mut run, mut report) = self.check_exactly(options)?;
        point_into_prints(&mut run, &mut report.verdict, self.has_users_lines);
        Ok((run, report))
    }

    /// A verdict that blames llc always comes from real MIR.
    fn check_exactly(&self, options: &Options) -> Result<(PassRun, Report)> {
        let report = self.run.check(options);
        let Some((compilation, position, is_lossy)) = &self.origin else { return Ok((self.run.clone(), report)) };
        let needs_mir = match &report.verdict {
            Verdict::Unproved { .. } => *is_lossy,
            verdict => verdict.is_wrong(),
        };
        if !needs_mir {
            return Ok((self.run.clone(), report));
        }
        let name = &self.run.before.name;
        let run = compilation.stopped(*position, |function| function == name)?.pop();
        let run = run.with_context(|| format!("llc compiled `{name}` once, and then not again"))?;
        let mut options = options.clone();
        options.time_limit = options.time_limit.saturating_sub(report.elapsed).max(options.time_limit / 10);
        let mut exact = run.check(&options);
        exact.elapsed += report.elapsed;
        Ok((run, exact))
    }
}
