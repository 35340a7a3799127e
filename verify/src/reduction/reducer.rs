//! Shrinks a function on which a pass fails.
//!
//! Edits are tried from the coarsest to the finest, until none helps. A candidate must be simpler, as legal as the
//! original, and fail with the same symptom. Candidates run in batches, because starting llc costs more than running it.

use std::time::Instant;

use anyhow::{Context, Result};
use gcn_tv_checker::{Options, Verdict, legality};
use gcn_tv_mir::Function;

use super::editor::Editor;
use super::edits::{self, Edit};
use super::masks::stays_sensible;
use super::tidy::{bare, canonical};
use super::{Subject, Trial};

/// Up to this many instructions, edits within instructions are worth their number.
const SMALL: usize = 120;

struct Reducer<'a> {
    subject: &'a Subject<'a>,
    options: Options,
    deadline: Instant,
    symptom: String,
    best: Trial,
}

/// The smallest function found by `deadline` on which `subject` fails as it does on `function`; `None` if it does not fail.
///
/// # Errors
/// If the subject cannot run, or does not take the function.
pub fn reduce(subject: &Subject, function: Function, options: &Options, deadline: Instant) -> Result<Option<Trial>> {
    let failing = |function: Function| -> Result<Option<Trial>> {
        let function = canonical(function).context("the function cannot be read back from its text")?;
        let run = subject.run(vec![function])?.remove(0).map_err(anyhow::Error::msg)?;
        Ok(Some(Trial::new(run, options)).filter(|trial| trial.verdict.is_wrong()))
    };
    let plain = bare(&function);
    let Some(whole) = failing(function)? else { return Ok(None) };
    let plain = failing(plain).ok().flatten().filter(|plain| plain.symptom() == whole.symptom());
    shrink(subject, plain.unwrap_or(whole), options, deadline).map(Some)
}

pub(crate) fn shrink(subject: &Subject, trial: Trial, options: &Options, deadline: Instant) -> Result<Trial> {
    let mut reducer = Reducer { subject, options: options.clone(), deadline, symptom: trial.symptom(), best: trial };
    // A candidate that takes much more to refute than the original is no better a finding.
    reducer.options.hurries = true;
    if !reducer.best.run.check(&reducer.options).verdict.is_wrong() {
        reducer.options.hurries = false;
        let needed = reducer.best.run.check(options).elapsed;
        reducer.options.time_limit = options.time_limit.min(needed * 3 + std::time::Duration::from_millis(150));
    }
    reducer.try_all(edits::slices)?;
    let mut first = true;
    while reducer.sweep(std::mem::take(&mut first))? {}
    Ok(reducer.best)
}

impl Reducer<'_> {
    fn function(&self) -> &Function {
        &self.best.run.before
    }

    /// Tries every kind of edit once, and says whether any helped.
    fn sweep(&mut self, first: bool) -> Result<bool> {
        let start = edits::size(self.function());
        let mut length = self.function().insts().count().next_power_of_two() / 2;
        if !first && self.function().insts().count() <= SMALL {
            length = length.min(2);
        }
        let mut has_changed = true;
        while length > 0 {
            has_changed |= self.try_all(|function| {
                [edits::unobservations(function, length), edits::removals(function, length)].concat()
            })?;
            while has_changed {
                has_changed = self.try_all(edits::structural)?;
            }
            length = (length / 2).min(self.function().insts().count().next_power_of_two() / 2);
        }
        if self.function().insts().count() <= SMALL {
            self.try_all(edits::details)?;
        }
        Ok(edits::size(self.function()) < start)
    }

    /// Tries each edit alone, and keeps as many of those that work as work together.
    fn try_all(&mut self, list: impl Fn(&Function) -> Vec<Edit>) -> Result<bool> {
        let base = self.best.run.before.clone();
        let (size, edits) = (edits::size(&base), list(&base));
        // Every candidate that hangs costs the whole limit.
        let width = if self.best.hangs() { 1 } else { self.subject.batch() };
        let mut kept: Vec<&Edit> = Vec::new();
        let mut pending: Vec<&Edit> = edits.iter().rev().collect();
        while !pending.is_empty() && Instant::now() < self.deadline {
            let mut batch = Vec::new();
            while let Some(edit) = pending.pop_if(|_| batch.len() < width) {
                batch
                    .extend(self.candidate(&base, kept.iter().copied().chain([edit])).map(|function| (edit, function)));
            }
            let (tried, functions): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            let mut working = Vec::new();
            for (edit, run) in tried.into_iter().zip(self.subject.run(functions)?) {
                if let Some(trial) = run.ok().filter(|_| Instant::now() < self.deadline).and_then(|run| self.fails(run))
                {
                    working.push((edit, trial));
                }
            }
            let mut working = working.into_iter();
            let Some((first, trial)) = working.next() else { continue };
            kept.push(first);
            self.best = trial;
            let rest: Vec<_> = working.map(|(edit, _)| edit).collect();
            let together = self.longest_run(&base, &kept, &rest)?;
            kept.extend(&rest[..together]);
            pending.extend(rest.iter().skip(together + 1).rev());
        }
        Ok(edits::size(self.function()) < size)
    }

    /// How many of `more`, from the first, can be made on top of `kept`. The best function is updated to match.
    fn longest_run(&mut self, base: &Function, kept: &[&Edit], more: &[&Edit]) -> Result<usize> {
        let prefix = |count| Some((count, self.candidate(base, kept.iter().chain(&more[..count]).copied())?));
        let (counts, functions): (Vec<_>, Vec<_>) = (1..=more.len()).rev().filter_map(prefix).unzip();
        for (count, run) in counts.into_iter().zip(self.subject.run(functions)?) {
            if let Some(trial) = run.ok().filter(|_| Instant::now() < self.deadline).and_then(|run| self.fails(run)) {
                self.best = trial;
                return Ok(count);
            }
        }
        Ok(0)
    }

    /// `base` with the edits made, if that is legal and simpler than the best so far.
    fn candidate<'e>(&self, base: &Function, edits: impl Iterator<Item = &'e Edit>) -> Option<Function> {
        let mut editor = Editor::new(base);
        edits.into_iter().try_for_each(|edit| editor.apply(edit))?;
        // Unused code may be what a crash or a wrong flag is about.
        let function = editor.finish(matches!(self.best.verdict, Verdict::Refuted(_)))?;
        let fit = edits::size(&function) < edits::size(self.function()) && stays_sensible(base, &function);
        fit.then(|| canonical(function))?
    }

    fn fails(&self, run: crate::record::PassRun) -> Option<Trial> {
        let crashed = matches!(self.best.verdict, Verdict::Crashed(_));
        let possible = match &run.after {
            Ok(after) => {
                !crashed
                    && legality::new_faults(&run.before, after).is_empty()
                        == matches!(self.best.verdict, Verdict::Refuted(_))
            }
            Err(_) => crashed,
        };
        possible.then(|| Trial::new(run, &self.options)).filter(|trial| trial.symptom() == self.symptom)
    }
}
