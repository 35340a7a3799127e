//! `--whole`: every stage of a compile, for each function.
//!
//! The [first two](super::front) start from LLVM IR. The passes from there to register allocation form a
//! [chain](super::chain). Each later stage is one [stretch](super::stretch). A stage that cannot be checked still has a
//! record, which says so.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::candidate::Task;
use super::passes::allocation_start;
use super::pipeline::Compilation;
use super::{Candidate, Request, Runs, Selection, chain};
use crate::input::{Input, Kind};
use crate::record::PassRun;
use crate::skip;
use crate::stage::Stage;

pub(super) const UNREACHED: &str = "llc failed before the end of this stage";

impl<'a> Request<'a> {
    /// The runs that `gcn-tv llc --whole` checks.
    pub(crate) fn whole_runs(&self, input: &Input) -> Result<Runs<'a>> {
        ensure!(input.kind != Kind::Mir, "{}: `--whole` needs LLVM IR; for MIR, name the passes to run", input.name);
        self.stage_runs(input, [None; 2], Stage::value_variants())
    }

    /// As [`Self::pipeline`], with what llc runs of `stages` between the `-start-` and `-stop-` flags.
    pub(crate) fn stage_runs(&self, input: &Input, bounds: [Option<&str>; 2], stages: &[Stage]) -> Result<Runs<'a>> {
        let needs_runs = stages.contains(&Stage::Selection) || stages.contains(&Stage::Virtual);
        let request =
            Self { selection: if needs_runs { Selection::All } else { Selection::Named(Vec::new()) }, ..self.clone() };
        request.compile(input, bounds, |compilation, defined| {
            let mut runs = request.pipeline_runs(compilation, defined);
            for candidate in &mut runs.candidates {
                candidate.stage = Some(compilation.stage(candidate.positions().start));
            }
            let needs_stretches = stages.iter().any(|&stage| stage > Stage::Virtual);
            if needs_stretches
                && runs.errors.is_empty()
                && runs.candidates.iter().all(|candidate| candidate.run.after.is_ok())
            {
                let failure = request.add_stretches(compilation, &mut runs).err();
                runs.errors.extend(failure);
            }
            runs.left_out.clear();
            runs.has_passes = !compilation.range.is_empty();
            complete(compilation, &mut runs.candidates);
            let front: Vec<_> = [Stage::Ir, Stage::Selection].into_iter().filter(|it| stages.contains(it)).collect();
            request.add_front(compilation, &front, &mut runs);
            runs.candidates.retain(|candidate| candidate.stage.is_none_or(|stage| stages.contains(&stage)));
            sort(&mut runs.candidates);
            runs.candidates = chained(compilation, runs.candidates);
            let others = Stage::value_variants().iter().filter(|it| !stages.contains(it));
            runs.skips.extend(others.map(|stage| skip::Kind::LeftOut.because(format!("the stage {stage}"))));
            runs
        })
    }

    /// Adds the stages `allocation` and `late`, as far as llc gets.
    fn add_stretches(&self, compilation: &Arc<Compilation<'a>>, runs: &mut Runs<'a>) -> Result<()> {
        let wanted = compilation.range.start.max(allocation_start(&compilation.passes))..compilation.range.end;
        if wanted.is_empty() {
            return Ok(());
        }
        let reached = compilation.reach(wanted.clone())?;
        for (stage, range) in compilation.stages(wanted.start..reached) {
            for name in compilation.functions_at(range.start)?.filter(|name| self.wants(name)) {
                let run = compilation.stretch(range.clone(), name)?;
                let task = Task::Stretch(range.clone());
                runs.candidates.push(Candidate::of_stage(stage, run, task, compilation));
            }
        }
        if reached < wanted.end {
            for run in compilation.stopped(reached, |name| self.wants(name))? {
                let mut crashed = Candidate::stopped(run, reached, compilation);
                crashed.stage = Some(compilation.stage(reached));
                runs.candidates.push(crashed);
            }
            let reason =
                format!("llc failed at {}, which ends the check of every function", compilation.passes[reached]);
            runs.skips.push(skip::Kind::Unchecked.because(reason));
        }
        Ok(())
    }
}

/// Makes one candidate of each function's passes of the stage `virtual`.
fn chained<'a>(compilation: &Arc<Compilation<'a>>, sorted: Vec<Candidate<'a>>) -> Vec<Candidate<'a>> {
    let is_link = |it: &Candidate| it.stage == Some(Stage::Virtual) && !it.positions().is_empty();
    let (mut all, mut rest) = (Vec::new(), sorted.into_iter().peekable());
    while let Some(first) = rest.next() {
        if !is_link(&first) {
            all.push(first);
            continue;
        }
        let name = first.run.before.name.clone();
        let mut passes = vec![first];
        passes.extend(std::iter::from_fn(|| rest.next_if(|it| is_link(it) && it.run.before.name == name)));
        all.push(Candidate::of_stage(Stage::Virtual, chain::joined(&passes), Task::Chain(passes), compilation));
    }
    all
}

/// Sorts by function and stage. Within a stage, what starts from LLVM IR comes first.
pub(super) fn sort(all: &mut [Candidate]) {
    let mut rank = HashMap::new();
    for candidate in &*all {
        let next = rank.len();
        rank.entry(candidate.run.before.name.clone()).or_insert(next);
    }
    all.sort_by_key(|it| (rank[&it.run.before.name], it.stage.unwrap_or(Stage::Virtual), !it.run.before.is_ir()));
}

/// Adds for each function a record of the machine passes that its runs do not reach, and of the finished code.
fn complete<'a>(compilation: &Arc<Compilation<'a>>, all: &mut Vec<Candidate<'a>>) {
    sort(all);
    let mut back = Vec::new();
    for own in all.chunk_by(|a, b| a.run.before.name == b.run.before.name) {
        let last = &own[own.len() - 1];
        let about = |stage, code: &Arc<_>, task| {
            let (before, after) = (Arc::clone(code), Ok(Arc::clone(code)));
            let run = PassRun { pass: None, instance: 0, before, after, llc: Some(compilation.invocation.clone()) };
            Candidate::of_stage(stage, run, task, compilation)
        };
        let unsupported = |stage, reason, passes: &[String]| {
            about(stage, &own[0].run.before, Task::Unsupported { reason, passes: passes.into() })
        };
        let unreached = last.positions().end..compilation.range.end;
        for (stage, range) in compilation.stages(unreached.clone()) {
            back.push(unsupported(stage, UNREACHED, &compilation.passes[range]));
        }
        let runs_to_end = compilation.range.end == compilation.passes.len();
        back.extend(runs_to_end.then(|| match &last.run.after {
            Ok(code) if unreached.is_empty() => about(Stage::Final, code, Task::Finished),
            _ => unsupported(Stage::Final, UNREACHED, &[]),
        }));
    }
    all.extend(back);
}
