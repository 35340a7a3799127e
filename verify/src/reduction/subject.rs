//! The passes on trial: ours or an llc's.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use gcn_tv_checker::{Options, Verdict};
use gcn_tv_mir::{Dialect, Function};
use gcn_tv_optimizer::{Pass, Stats, run_passes};

use crate::llc::{Failure, Llc, pass_flags};
use crate::record::PassRun;

/// One pass, or several in a row that count as one.
pub struct Subject<'a> {
    name: String,
    runner: Runner<'a>,
    /// Further flags for an llc.
    flags: Vec<String>,
}

enum Runner<'a> {
    Own { passes: Vec<Pass>, stats: Mutex<Stats> },
    Llc { llc: &'a Llc, limit: Duration },
}

/// A run, with the verdict on it.
pub struct Trial {
    /// The input and what became of it.
    pub run: PassRun,
    /// The verdict.
    pub verdict: Verdict,
}

impl Trial {
    /// Checks `run`.
    pub fn new(run: PassRun, options: &Options) -> Self {
        Self { verdict: run.check(options).verdict, run }
    }
}

impl<'a> Subject<'a> {
    /// The passes that `names` lists with commas between: those of `llc`, each function within `limit`, or else ours.
    pub fn new(names: &str, llc: Option<&'a Llc>, limit: Duration) -> Result<Self> {
        let runner = match llc {
            Some(llc) => Runner::Llc { llc, limit },
            None => {
                let passes = names.split(',').map(str::parse).collect::<Result<_, _>>()?;
                Runner::Own { passes, stats: Mutex::default() }
            }
        };
        Ok(Self { name: names.into(), runner, flags: Vec::new() })
    }

    /// Gives an llc further flags. Those that bound a part of its pipeline take the place of the passes' names.
    pub(crate) fn with_flags(self, flags: Vec<String>) -> Self {
        Self { flags, ..self }
    }

    /// The names of its passes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The MIR that it takes, where that is fixed.
    pub fn dialect(&self) -> Option<Dialect> {
        if let Runner::Llc { llc, .. } = self.runner { Some(llc.dialect()) } else { None }
    }

    /// How many functions are worth running at once. Starting llc costs as much as running it on dozens.
    pub(crate) fn batch(&self) -> usize {
        if self.dialect().is_some() { 48 } else { 1 }
    }

    /// The same subject, which counts as hung after `limit`.
    pub(crate) fn with_limit(&self, limit: Duration) -> Option<Self> {
        let Runner::Llc { llc, .. } = self.runner else { return None };
        Some(Self { name: self.name.clone(), runner: Runner::Llc { llc, limit }, flags: self.flags.clone() })
    }

    /// The rules of our passes that have not fired in any run so far.
    pub fn idle_rules(&self) -> Vec<&'static str> {
        let Runner::Own { passes, stats } = &self.runner else { return Vec::new() };
        let stats = stats.lock().unwrap_or_else(PoisonError::into_inner);
        let rules = passes.iter().flat_map(|&pass| pass.rules().iter().map(move |rule| (pass, rule.name())));
        rules.filter(|&(pass, rule)| stats.count(pass, rule) == 0).map(|(_, rule)| rule).collect()
    }

    /// Runs it on each function, or says why it does not take that one. The functions must be numbered as llc would.
    ///
    /// # Errors
    /// If llc refuses to run at all.
    pub fn run(&self, functions: Vec<Function>) -> Result<Vec<Result<PassRun, String>>> {
        let (outputs, llc) = match &self.runner {
            Runner::Own { passes, stats } => {
                let mut fired = Stats::default();
                let outputs = functions.iter().map(|function| run_own(passes, function, &mut fired)).collect();
                stats.lock().unwrap_or_else(PoisonError::into_inner).merge(&fired);
                (outputs, None)
            }
            Runner::Llc { llc, limit } => {
                let (inputs, flags): (Vec<_>, _) = (functions.iter().collect(), pass_flags(&self.name, &self.flags));
                (llc.run_batch(&inputs, &flags, *limit)?, Some(Arc::new(llc.invocation(&self.flags))))
            }
        };
        let run = |(mut before, output): (Function, Result<Function, Failure>)| {
            let after = match output {
                Err(Failure::Refused(why)) => return Err(why),
                output => output.map(Arc::new).map_err(|failure| failure.to_string()),
            };
            if let (Ok(after), Some(_)) = (&after, &llc) {
                adopt_probabilities(&mut before, after);
            }
            Ok(PassRun {
                pass: Some(self.name.clone()),
                instance: 0,
                before: Arc::new(before),
                after,
                llc: llc.clone(),
            })
        };
        Ok(functions.into_iter().zip(outputs).map(run).collect())
    }

    /// Whether llc fails on `function` even without the passes, so that its failure says nothing of them.
    pub(crate) fn rejects(&self, function: &Function) -> Result<bool> {
        let Runner::Llc { llc, limit } = self.runner else { return Ok(false) };
        Ok(llc.run_passes(std::slice::from_ref(function), "none", limit)?.iter().any(Result::is_err))
    }
}

/// Runs our passes on a copy of `function`. A panic counts as a crash.
pub(crate) fn run_own(passes: &[Pass], function: &Function, stats: &mut Stats) -> Result<Function, Failure> {
    let mut function = function.clone();
    let ran = catch_unwind(AssertUnwindSafe(|| run_passes(passes, &mut function, stats)));
    match ran {
        Ok(Ok(())) => Ok(function),
        Ok(Err(unsuitable)) => Err(Failure::Refused(unsuitable.to_string())),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Failure::Crashed {
                message: format!("the pass panicked: {}", text.unwrap_or_default()),
                function: None,
            })
        }
    }
}

/// llc gives each edge a probability as it reads it. That is no change by the pass.
fn adopt_probabilities(before: &mut Function, after: &Function) {
    for (own, printed) in before.blocks.iter_mut().zip(&after.blocks) {
        if own.successors.iter().map(|edge| edge.block).eq(printed.successors.iter().map(|edge| edge.block)) {
            own.successors.clone_from(&printed.successors);
        }
    }
}
