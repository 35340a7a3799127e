//! From a failure to a finding: reduces its IR and its flags, blames a pass, and asks other releases.

use std::collections::HashSet;
use std::slice;
use std::time::{Duration, Instant};

use anyhow::Result;
use gcn_tv_checker::{Finding, Verdict};
use gcn_tv_generator::ir::Sample;

use super::batch::{Batch, hang_time};
use super::causes::{cause_of, is_hang, symptom};
use super::setup::{PATIENCE, Setup};
use super::{Tried, WholeCampaign};
use crate::input::Input;
use crate::llc::Candidate;
use crate::record::{PassRun, Record};
use crate::results::finding;

/// How many simpler functions share a run of llc.
const SIMPLER_IN_BATCH: usize = 20;
const REDUCTION_TIME: Duration = Duration::from_secs(10);

impl WholeCampaign<'_> {
    /// The position of the first of `samples` that is found to fail as `tried` did.
    fn first_failing(&self, tried: &Tried, setup: &Setup, samples: &[Sample]) -> Option<usize> {
        let wanted = symptom(tried.verdict.as_ref().ok()?);
        let fails = |run: &PassRun| {
            run.after.is_err() == tried.is_crash() && symptom(&self.check(run, tried.is_novel())) == wanted
        };
        Batch::new(self.llc, setup, samples).find(|(_, run)| run.as_ref().is_ok_and(fails)).map(|(at, _)| at)
    }

    /// The smallest function that is found to fail as `tried` did, or the first on the way that `is_known`.
    pub(super) fn reduced(&self, tried: &Tried, is_known: impl Fn(&Sample) -> bool) -> Sample {
        let deadline = Instant::now() + REDUCTION_TIME;
        // Different edits, and edits of different steps, often give the same function.
        let mut passed = HashSet::new();
        // The bolder edits that come before one which worked will mostly fail again, so the next step tries them last.
        let mut start = 0;
        let simpler = |sample: &Sample| {
            let ranked = || sample.simpler().zip(0..);
            let bolder = std::iter::once_with(ranked).flatten().take(start);
            let mut all = (!is_known(sample)).then(|| ranked().skip(start).chain(bolder))?;
            while Instant::now() < deadline {
                let (mut batch, ranks): (Vec<_>, Vec<usize>) =
                    all.by_ref().filter(|it| !passed.contains(&it.0)).take(SIMPLER_IN_BATCH).unzip();
                if batch.is_empty() {
                    break;
                }
                let first = self.first_failing(tried, &tried.setup, &batch);
                passed.extend(batch.drain(..first.unwrap_or(batch.len())));
                if let Some(first) = first {
                    start = ranks[first].saturating_sub(SIMPLER_IN_BATCH / 2);
                    return batch.into_iter().next();
                }
            }
            None
        };
        std::iter::successors(Some(tried.sample.clone()), simpler).last().unwrap_or_else(|| tried.sample.clone())
    }

    /// The finding of a failure, of which `reduced` is left.
    pub(super) fn finding(&self, tried: &Tried, reduced: &Sample) -> Result<Option<(Record, Finding)>> {
        let was_hang = tried.verdict.as_ref().is_ok_and(|verdict| is_hang(&symptom(verdict)));
        match self.finding_in(tried, reduced)? {
            // Reduction does not wait long, and so may turn a hang into a slow compile.
            None if was_hang && *reduced != tried.sample => self.finding_in(tried, &tried.sample),
            found => Ok(found),
        }
    }

    /// The finding of one function, with the drawn flags that it needs.
    fn finding_in(&self, tried: &Tried, sample: &Sample) -> Result<Option<(Record, Finding)>> {
        let mut setup = tried.setup.clone();
        for flag in tried.setup.flags.iter().rev().filter(|_| self.flags.is_none()) {
            let plainer =
                Setup { flags: setup.flags.iter().filter(|it| *it != flag).cloned().collect(), ..setup.clone() };
            if self.first_failing(tried, &plainer, slice::from_ref(sample)).is_some() {
                setup = plainer;
            }
        }
        let source = format!("target triple = \"{}\"\n\n{}", setup.target.triple(), Sample::module([sample]));
        let Some(record) = self.blame(&setup, &source, tried.is_crash())? else { return Ok(None) };
        let Some(mut finding) = finding::of(&record) else { return Ok(None) };
        let cause = match &record.report.verdict {
            crash @ Verdict::Crashed(_) => symptom(crash),
            _ => cause_of(&finding.case.pass, &source),
        };
        let [wrong_in, right_in] = self.releases(&setup, sample);
        finding.case.extra.extend([
            ("cause".into(), cause.into()),
            ("wrong_in".into(), wrong_in.into()),
            ("right_in".into(), right_in.into()),
        ]);
        Ok(Some((record, finding)))
    }

    /// The first wrong verdict on a stage, or else that on the whole compile. A crash gets the second at once.
    fn blame(&self, setup: &Setup, source: &str, is_crash: bool) -> Result<Option<Record>> {
        let input = Input::new(finding::FROM_IR.into(), source.into())?;
        let (request, mut options) = (setup.request(self.llc, source), self.options.clone());
        options.time_limit = options.time_limit.max(PATIENCE);
        let stages = if is_crash { Vec::new() } else { request.whole_runs(&input)?.candidates };
        let records = |stage: &Candidate, options| stage.records(finding::FROM_IR, options).into_iter().flatten();
        // A fault that a few runs show needs no proofs of the other stages. Only full checks tell which pass it is in.
        let mut hurried = options.clone();
        hurried.hurries = true;
        let suspects = stages.iter().filter(|stage| records(stage, &hurried).any(|it| it.report.verdict.is_wrong()));
        let of_stages = suspects.chain(&stages).flat_map(|stage| records(stage, &options));
        let end_to_end = || request.end_to_end(&input, hang_time(self.llc));
        let of_all = std::iter::once_with(end_to_end).flatten().flatten();
        let of_all = of_all.map(|run| Record::new(&input.name, run.clone(), run.check(&options)).with_source(source));
        Ok(of_stages.chain(of_all).find(|record| record.report.verdict.is_wrong()))
    }

    /// The releases at hand that are wrong on a sample, and those in which no fault shows.
    fn releases(&self, setup: &Setup, sample: &Sample) -> [Vec<u8>; 2] {
        let mut releases = [vec![self.llc.dialect().0], Vec::new()];
        for llc in self.others {
            let run = Batch::new(llc, setup, slice::from_ref(sample)).next().and_then(|(_, run)| run.ok());
            match run.map(|run| self.check(&run, true)) {
                Some(Verdict::Refuted(_) | Verdict::Illegal(_)) => releases[0].push(llc.dialect().0),
                Some(Verdict::Unproved { runs, .. }) if runs.compared > 0 => releases[1].push(llc.dialect().0),
                Some(verdict) if verdict.is_right() => releases[1].push(llc.dialect().0),
                _ => {}
            }
        }
        releases.iter_mut().for_each(|list| list.sort_unstable());
        releases
    }
}
