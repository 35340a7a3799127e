//! All of llc as one pass, from its input to its last MIR, in a single run.
//!
//! A campaign makes thousands of these, mostly on a few small functions, so that each start of llc counts.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use gcn_tv_mir::{Function, Module};

use super::batch::read_output;
use super::{Failure, Request, is_bound};
use crate::input::Input;
use crate::ir_text;
use crate::record::PassRun;
use crate::stage::WHOLE_COMPILE;
use crate::system::process::{Output, run_despite_errors};

/// What llc made of a module.
pub(crate) enum Ending {
    /// It got through. For each input that it has compiled, the run, or the error that it has reported in it.
    Finished(Vec<(Arc<Function>, Result<PassRun, String>)>),
    /// It did not, and so the code of all functions is lost.
    Failed(Failure),
}

impl Request<'_> {
    /// As [`Self::inputs`] but without a run of llc, for IR that it would take as it is.
    pub(crate) fn inputs_as_written(&self, input: &Input) -> Result<Vec<Arc<Function>>> {
        Ok(Module::parse_ir(input.text(), &self.read_options())?.functions.into_iter().map(Arc::new).collect())
    }

    /// For each function of `input`, one run to its last MIR. If llc crashes, the only run is the one that crashed, which
    /// is the first unless llc names it.
    pub(crate) fn end_to_end(&self, input: &Input, limit: Duration) -> Result<Vec<PassRun>> {
        let inputs = self.inputs(input)?;
        let runs = match self.ending(input, &inputs, limit)? {
            Ending::Finished(runs) => runs.into_iter().map(|(_, run)| run).collect(),
            Ending::Failed(Failure::Refused(why)) => Err(why),
            Ending::Failed(failure) => {
                let crashed = inputs.iter().find(|it| Some(&*it.name) == failure.function()).or(inputs.first());
                Ok(crashed.map(|before| self.whole_run(before, Err(failure.to_string()))).into_iter().collect())
            }
        };
        let runs: Vec<_> = runs.map_err(|why| self.llc.explain(input, anyhow!("{}: {why}", input.name)))?;
        Ok(runs.into_iter().filter(|run| self.wants(&run.before.name)).collect())
    }

    /// Compiles `input`, whose functions llc reads as `inputs`.
    pub(crate) fn ending(&self, input: &Input, inputs: &[Arc<Function>], limit: Duration) -> Result<Ending> {
        let further = self.further_flags().into_iter().filter(|flag| !is_bound(flag));
        let mut flags: Vec<_> = self.pipeline_target(input)?.into_iter().chain(further).collect();
        flags.extend([self.last_stop()?, "-simplify-mir".into(), "-o".into(), "-".into(), "-".into()]);
        let named = ir_text::with_names(input.text());
        let bytes = named.as_ref().map_or(&input.bytes[..], String::as_bytes);
        let output = run_despite_errors(&self.llc.program, &flags, bytes, limit);
        Ok(output.and_then(|output| self.runs_in(output, inputs)).unwrap_or_else(Ending::Failed))
    }

    /// The run of all of llc on `before`, which may have ended with a crash.
    pub(crate) fn whole_run(&self, before: &Arc<Function>, after: Result<Function, String>) -> PassRun {
        let after = after.map(Arc::new).map_err(|crash| format!("llc: {crash}"));
        PassRun {
            pass: Some(WHOLE_COMPILE.into()),
            instance: 0,
            before: before.clone(),
            after,
            llc: Some(self.invocation()),
        }
    }

    /// All pipelines of one pass manager end alike, so llc need not list its passes for each target and flag.
    fn last_stop(&self) -> Result<String> {
        let manager = self.flags.iter().filter(|flag| flag.contains("new-pm")).cloned();
        let listing = self.llc.listing(&Vec::from_iter(manager.chain(["-mtriple=amdgcn".into()])))?;
        let (last, earlier) = listing.passes.split_last().context("llc lists no passes")?;
        Ok(listing.bound("stop-after", last, earlier.iter().filter(|&pass| pass == last).count() as u32))
    }

    /// After an error in one function, llc still writes the code of all.
    fn runs_in(&self, output: Output, inputs: &[Arc<Function>]) -> Result<Ending, Failure> {
        self.llc.heed_warnings(&output.stderr)?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        let errors: Vec<_> = stderr.lines().filter(|line| line.contains("error:")).collect();
        let is_in_an_input = |error: &&str| inputs.iter().any(|input| function_of(error) == Some(&input.name));
        let is_each_in_a_function = !errors.is_empty() && errors.iter().all(is_in_an_input);
        if let Some(failure) = output.failure().filter(|_| !is_each_in_a_function || output.stdout.is_empty()) {
            return Err(failure);
        }
        let run = |code: Function| {
            let before = inputs.iter().find(|input| input.name == code.name)?;
            let run = match errors.iter().find(|error| function_of(error) == Some(&code.name)) {
                None => Ok(self.whole_run(before, Ok(code))),
                // llc reports as an error of the input that it has made a copy which it cannot encode.
                Some(error) if error.contains("illegal") => {
                    Ok(self.whole_run(before, Err(error.rsplit(": ").next().unwrap_or(error).into())))
                }
                Some(&error) => Err(error.into()),
            };
            Some((before.clone(), run))
        };
        let module = read_output(output.stdout, &self.pipeline_read_options())?;
        Ok(Ending::Finished(module.functions.into_iter().filter_map(run).collect()))
    }
}

/// The function that an error of llc's is in.
fn function_of(error: &str) -> Option<&str> {
    error.split_once("in function ")?.1.trim_start_matches('\'').split([' ', ':', '\'']).next()
}
