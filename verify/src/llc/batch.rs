//! Runs passes on many MIR functions with few starts of llc, and finds out which functions make it fail.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::{Result, bail};
use gcn_tv_mir::{Function, Module, ReadOptions, RegClass, Target};

use super::{Failure, Llc, START_LIMIT};
use crate::system::process::text_of;

/// What starting llc may add to the limit of a run.
const START_ALLOWANCE: Duration = Duration::from_millis(900);

/// About as many small functions cost as much as starting llc.
const WORTH_A_START: usize = 64;

/// The flags that make llc run `passes` on MIR: `further`, and `-run-pass` unless those name a part of the pipeline.
pub(crate) fn pass_flags(passes: &str, further: &[String]) -> Vec<String> {
    let is_bounded = further.iter().any(|flag| is_bound(flag));
    further.iter().cloned().chain((!is_bounded).then(|| format!("-run-pass={passes}"))).collect()
}

/// Whether a flag says where the pipeline starts or stops.
pub(crate) fn is_bound(flag: &str) -> bool {
    ["start-", "stop-"].iter().any(|word| flag.trim_start_matches('-').starts_with(word))
}

/// The flags that give llc this target.
pub fn target_flags(target: Target) -> Vec<String> {
    let mattr = Some(target.mattr()).filter(|mattr| !mattr.is_empty()).map(|mattr| format!("-mattr={mattr}"));
    [format!("-mtriple={}", target.triple()), format!("-mcpu={}", target.cpu())].into_iter().chain(mattr).collect()
}

impl Llc {
    /// Runs `passes`, as `-run-pass` takes them, on each function. Each may take `limit`.
    ///
    /// The functions may differ in target and IR, and may share names. llc renumbers registers and blocks as it reads,
    /// so compare a result with that of the pass `none`, or call [`Function::renumber`] first.
    ///
    /// # Errors
    /// If llc refuses to run whatever the input is, as for an unknown pass.
    pub fn run_passes(
        &self,
        functions: &[Function],
        passes: &str,
        limit: Duration,
    ) -> Result<Vec<Result<Function, Failure>>> {
        self.run_batch(&functions.iter().collect::<Vec<_>>(), &[format!("-run-pass={passes}")], limit)
    }

    /// Like [`Self::run_passes`], with any flags that make llc write MIR.
    pub(crate) fn run_batch(
        &self,
        functions: &[&Function],
        flags: &[String],
        limit: Duration,
    ) -> Result<Vec<Result<Function, Failure>>> {
        let mut pending: Vec<(Vec<String>, Vec<usize>)> = Vec::new();
        for (index, function) in functions.iter().enumerate() {
            let flags = [&["-x".into(), "mir".into()], &target_flags(function.target)[..], flags].concat();
            match pending.iter_mut().find(|(own, group)| *own == flags && functions[group[0]].shares_ir_with(function))
            {
                Some((_, group)) => group.push(index),
                None => pending.push((flags, vec![index])),
            }
        }
        let mut results = vec![Err(Failure::Refused("it did not print the function".into())); functions.len()];
        let mut flags_are_known_good = false;
        while let Some((flags, mut group)) = pending.pop() {
            let module = batch_module(group.iter().map(|&index| functions[index]));
            let failure = match self.run_module(&module, &flags, limit) {
                Ok(mut outputs) => {
                    for (&index, sent) in group.iter().zip(&module.functions) {
                        if let Some(mut output) = outputs.remove(&sent.name) {
                            output.name.clone_from(&functions[index].name);
                            results[index] = Ok(output);
                        }
                    }
                    continue;
                }
                Err(failure) => failure,
            };
            if failure.is_about_target() {
                group.into_iter().for_each(|index| results[index] = Err(failure.clone()));
                continue;
            }
            if matches!(failure, Failure::Refused(_))
                && !std::mem::replace(&mut flags_are_known_good, true)
                && let Err(Failure::Refused(why)) = self.run(&flags, b"", START_LIMIT)
            {
                bail!("{} failed: {why}", self.program.display());
            }
            // A class that llc refuses in one function it refuses in all, and each would cost a start of its own.
            let class = refused_class(&failure);
            let has_class = |index: &usize| functions[*index].vregs.iter().any(|it| it.class == class);
            if class.is_some() && group.iter().any(has_class) {
                let (refused, rest): (Vec<_>, Vec<_>) = group.into_iter().partition(has_class);
                refused.into_iter().for_each(|index| results[index] = Err(failure.clone()));
                pending.extend((!rest.is_empty()).then_some((flags, rest)));
                continue;
            }
            let is_suspect = |sent: &Function| group.len() == 1 || failure.function() == Some(&sent.name);
            let suspect = module.functions.iter().position(is_suspect);
            match suspect {
                Some(position) => {
                    let mut later = group.split_off(position);
                    let suspect = later.remove(0);
                    if matches!(failure, Failure::Hung { .. }) && group.len() + later.len() > 0 {
                        // The functions before it may have used the time up, so it gets a run of its own.
                        pending.push((flags.clone(), vec![suspect]));
                    } else {
                        results[suspect] = Err(failure);
                    }
                    // Those before it are right, and should not run again for each later failure.
                    if group.len() > WORTH_A_START && !later.is_empty() {
                        pending.push((flags.clone(), later));
                    } else {
                        group.append(&mut later);
                    }
                }
                None => pending.push((flags.clone(), group.split_off(group.len() / 2))),
            }
            if !group.is_empty() {
                pending.push((flags, group));
            }
        }
        Ok(results)
    }

    /// A batch gets the limit of one function. If it needs more, it is split.
    fn run_module(
        &self,
        module: &Module,
        flags: &[String],
        limit: Duration,
    ) -> Result<HashMap<String, Function>, Failure> {
        let output = self.run(flags, module.to_string().as_bytes(), limit + START_ALLOWANCE)?;
        let module = read_output(output.stdout, &ReadOptions::for_target(module.functions[0].target, self.dialect))?;
        Ok(module.functions.into_iter().map(|function| (function.name.clone(), function)).collect())
    }
}

fn refused_class(failure: &Failure) -> Option<RegClass> {
    let Failure::Refused(why) = failure else { return None };
    let (name, _) = why.split_once("non-allocatable class '")?.1.split_once('\'')?;
    RegClass::named(&name.to_lowercase())
}

pub(super) fn read_output(stdout: Vec<u8>, options: &ReadOptions) -> Result<Module, Failure> {
    Module::parse(&text_of(stdout), options)
        .map_err(|error| Failure::Refused(format!("its output cannot be read: {error}")))
}

/// One file of the functions, under names that differ.
fn batch_module<'a>(functions: impl Iterator<Item = &'a Function>) -> Module {
    let mut names = HashSet::new();
    let renamed = functions.cloned().enumerate().map(|(index, mut function)| {
        while !names.insert(function.name.clone()) {
            function.name = format!("{}.copy{index}", function.name);
        }
        function
    });
    Module::new(renamed.collect())
}
