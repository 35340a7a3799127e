//! Checks a stretch of passes on one function: as a whole if that is easy, and else in halves.
//!
//! Refinement is transitive, so proofs of parts that meet end to end prove the stretch. A stretch goes from one stop of
//! llc to another, since from register allocation on passes change the header, which a listing does not show.
//!
//! A failed proof costs its whole time limit. So a stretch that can be split gets only a tentative check, which
//! is a full one if it succeeds without the solver.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use gcn_tv_checker::{Options, Remark, Report, Verdict, Version};
use gcn_tv_mir::Function;

use super::passes::assignment_start;
use super::pipeline::Compilation;
use crate::record::PassRun;

/// The verdict on the passes at some positions.
pub(super) struct Part {
    pub range: Range<usize>,
    pub run: PassRun,
    pub report: Report,
}

/// One function on its way through a compilation.
pub(super) struct Stretches<'s, 'a> {
    pub compilation: &'s Compilation<'a>,
    pub function: &'s str,
    pub options: &'s Options,
}

impl Stretches<'_, '_> {
    /// Verdicts that cover `range`. The last pass of a wrong one is to blame.
    pub fn check(&self, range: Range<usize>) -> Result<Vec<Part>> {
        if let Some(parts) = self.around_glimpse(range.clone()) {
            return Ok(parts);
        }
        let parts = self.cover(range.clone())?;
        let is_open = |part: &Part| !part.report.verdict.is_right();
        if parts.len() == 1 || parts.iter().any(|it| it.report.verdict.is_wrong()) || !parts.iter().any(is_open) {
            return Ok(parts);
        }
        // Runs of the whole may show a fault that no run of a part does.
        let whole = self.part(range.clone(), &self.hurried())?;
        if !whole.report.verdict.is_wrong() {
            return Ok(parts);
        }
        let wrong = self.shortest_wrong(whole)?;
        let rest = if wrong.range.end < range.end { self.cover(wrong.range.end..range.end)? } else { Vec::new() };
        Ok([wrong].into_iter().chain(rest).collect())
    }

    /// Proofs up to the pass that lowers fences and from there on, if llc has listed the code between them.
    fn around_glimpse(&self, range: Range<usize>) -> Option<Vec<Part>> {
        let (compilation, name) = (self.compilation, self.function);
        let (middle, between) = range.clone().skip(1).find_map(|at| Some((at, compilation.glimpse(at, name)?)))?;
        let [first, last] = [range.start, range.end].map(|at| compilation.function_at(at, name).ok());
        let halves = [(range.start..middle, first?, between), (middle..range.end, between, last?)];
        let proof = |(range, before, after): (Range<usize>, &Arc<Function>, &Arc<Function>)| {
            let run = compilation.run_of(range.clone(), before.clone(), Ok(after.clone()));
            Some(self.checked(range, run, &self.tentative())).filter(|part| part.report.verdict.is_right())
        };
        halves.into_iter().map(proof).collect()
    }

    fn cover(&self, range: Range<usize>) -> Result<Vec<Part>> {
        let passes = &self.compilation.passes;
        let cuts: Vec<_> = (range.start + 1..range.end).filter(|&at| assignment_start(passes, at) == at).collect();
        // Code with fences or waits can be proved on either side of this pass, but not across it.
        let legalizer = cuts.iter().find(|&&at| passes[at] == "si-memory-legalizer");
        let Some(&middle) = legalizer.or(cuts.get(cuts.len() / 2)) else {
            let part = self.part(range.clone(), self.options)?;
            return Ok(vec![if part.report.verdict.is_wrong() { self.shortest_wrong(part)? } else { part }]);
        };
        let attempt = self.part(range.clone(), &self.tentative())?;
        // What has no line, such as the target, is as unsupported in every part.
        let verdict = &attempt.report.verdict;
        if verdict.is_right()
            || matches!(verdict, Verdict::Unsupported(Remark { side: Version::Before, line: None, .. }))
        {
            return Ok(vec![attempt]);
        }
        let mut parts = self.cover(range.start..middle)?;
        parts.extend(self.cover(middle..range.end)?);
        Ok(parts)
    }

    /// Cuts a wrong part short, up to a pass before which it is not known to be wrong.
    fn shortest_wrong(&self, mut wrong: Part) -> Result<Part> {
        let mut not_wrong_up_to = wrong.range.start;
        while not_wrong_up_to + 1 < wrong.range.end {
            let middle = not_wrong_up_to.midpoint(wrong.range.end);
            let part = self.part(wrong.range.start..middle, self.options)?;
            if part.report.verdict.is_wrong() {
                wrong = part;
            } else {
                not_wrong_up_to = middle;
            }
        }
        Ok(wrong)
    }

    fn tentative(&self) -> Options {
        let mut options = self.options.clone();
        options.is_tentative = true;
        options
    }

    fn hurried(&self) -> Options {
        let mut options = self.options.clone();
        (options.hurries, options.random_runs, options.query_folder) = (true, true, None);
        options.time_limit /= 4;
        options
    }

    fn part(&self, range: Range<usize>, options: &Options) -> Result<Part> {
        Ok(self.checked(range.clone(), self.compilation.stretch(range, self.function)?, options))
    }

    fn checked(&self, range: Range<usize>, run: PassRun, options: &Options) -> Part {
        let report = run.check_computation(Some(self.compilation.passes[range.clone()].join(",")), options);
        Part { range, run, report }
    }
}
