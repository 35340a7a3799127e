//! Checks the single passes of the stage `virtual` on one function together. Each still gets a proof of its own.
//!
//! Each proof starts from the terms and the program that the last one left. The few runs that guard a proof are made
//! once, from the input of the first pass to the output of the last, as they are for a [chain](super::chain). A pass
//! without a quick proof gets a check of its own, and so do all if those runs differ.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use anyhow::Result;
use gcn_tv_checker::{Ambition, Options, SharedProgram, quick_runs_agree};

use super::Candidate;
use super::chain::{has_changed, joined};
use crate::record::{PassRun, Record};

/// Candidates that are checked one after the other.
pub(crate) struct Series<'a>(Vec<Candidate<'a>>);

impl<'a> Series<'a> {
    /// Series of all candidates, in their order. One that can share nothing is a series by itself.
    pub fn all(candidates: Vec<Candidate<'a>>) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for next in candidates {
            let goes_on = |first: &Candidate| {
                first.is_virtual_pass() && next.is_virtual_pass() && first.run.before.name == next.run.before.name
            };
            match all.last_mut().filter(|last| goes_on(&last.0[0])) {
                Some(last) => last.0.push(next),
                None => all.push(Self(vec![next])),
            }
        }
        all
    }

    /// Its verdicts, as of `file`.
    pub fn records(&self, file: &str, options: &Options) -> Vec<Result<Record>> {
        let (Self(passes), start) = (self, Instant::now());
        let is_worth_it = passes.iter().filter(|pass| has_changed(&pass.run)).nth(1).is_some();
        let mut quick = options.for_one_function();
        quick.shared_program = SharedProgram::of(passes.iter().map(|pass| pass.run.before.clone()).collect());
        if !(is_worth_it && runs_agree(&joined(passes), &quick)) {
            return passes.iter().flat_map(|pass| pass.records(file, options)).collect();
        }
        let mut unrecorded = start.elapsed();
        (quick.random_runs, quick.ambition, quick.time_limit) = (false, Ambition::Routine, options.time_limit / 10);
        let records = |pass: &Candidate| {
            let report = pass.run.check(&quick);
            let mut records = if report.verdict.is_right() {
                vec![Ok(pass.record(file, pass.run.clone(), report, pass.run.pass.as_slice()))]
            } else {
                unrecorded += report.elapsed;
                let mut rest = options.clone();
                rest.time_limit = options.time_limit.saturating_sub(report.elapsed);
                pass.records(file, &rest)
            };
            records.iter_mut().flatten().for_each(|record| record.report.elapsed += std::mem::take(&mut unrecorded));
            records
        };
        passes.iter().flat_map(records).collect()
    }
}

/// A fault of the checker's own is for the checks of the passes to report.
fn runs_agree(run: &PassRun, options: &Options) -> bool {
    let agree = || run.after.as_ref().is_ok_and(|after| quick_runs_agree(&run.before, after, options));
    catch_unwind(AssertUnwindSafe(agree)).unwrap_or(false)
}
