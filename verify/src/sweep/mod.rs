//! Proves a pass on whole families of inputs.
//!
//! A *sweep* runs the real pass on each member of a finite family ([`families`]) and proves each run for all run-time
//! inputs. A *rule proof* ([`lemmas`]) leaves the constants symbolic too. Neither says anything of a function outside
//! its family, which is why the report states each family, and what all of them leave out.

mod cause;
mod choices;
mod families;
mod formats;
mod lemmas;
mod members;
mod report;

use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use gcn_tv_checker::Options;
use gcn_tv_mir::Dialect;
use gcn_tv_optimizer::Pass;

use self::cause::Groups;
use self::families::Family;
use self::lemmas::{Lemma, Proof};
use self::members::{Named, Outcome, Sweep};
use self::report::PassReport;
use crate::exit::Exit;
use crate::llc::Llc;
use crate::reduction::Subject;
use crate::results::finding;
use crate::results::folder;
use crate::results::reporter::{Progress, printable};
use crate::results::summary::Summary;
use crate::shard::Shard;
use crate::system::jobs::{self, Event, Job};

/// How many members make one job.
const BATCH: usize = 2048;
/// The same for llc, one start of which serves all that have one target.
const BATCH_FOR_LLC: usize = 8192;

/// What to prove, and where the results go.
pub struct Plan<'a> {
    /// The passes.
    pub passes: Vec<Pass>,
    /// The families to sweep, by name. All of them, and the rule proofs, if this is empty.
    pub families: &'a [String],
    /// The only processor to sweep, if not all.
    pub cpu: Option<&'a str>,
    /// The dialect of the members.
    pub dialect: Dialect,
    /// Whose passes run, if not ours.
    pub llc: Option<&'a Llc>,
    /// The seed of a sample of each family, if that is to run in place of the whole.
    pub sample: Option<u64>,
    /// The share of the work.
    pub shard: Shard,
    /// The number of threads.
    pub threads: usize,
    /// How each member is checked.
    pub options: Options,
    /// Whether the report is JSON.
    pub json: bool,
    /// The folder for findings and counts.
    pub out: Option<&'a Path>,
}

enum Unit {
    Members(usize, Vec<Named>),
    Sample(usize, u64),
    Lemma(&'static Lemma),
    /// Marks the end of a family or a rule proof.
    Done,
}

enum Piece {
    Swept(usize, (Outcome, Groups)),
    Proved(&'static Lemma, Proof, Duration),
    Done,
}

impl Plan<'_> {
    /// Proves each pass in turn, and prints its report.
    pub fn run(&self) -> Result<Exit> {
        let known =
            || self.passes.iter().flat_map(|&pass| families::all().filter(move |family| family.pass == pass.name()));
        if let Some(name) = self.families.iter().find(|&name| known().all(|family| family.name != name)) {
            let names: Vec<_> = known().map(|family| family.name).collect();
            bail!("no family is called `{name}`; there are {}", names.join(", "));
        }
        if let Some(cpu) = self.cpu.filter(|cpu| !families::PROCESSORS.contains(cpu)) {
            bail!("no family is stated for {cpu}; they cover {}", families::PROCESSORS.join(", "));
        }
        let (mut exit, mut summary) = (Exit::Right, Summary::new("prove", self.shard));
        self.out.map(|folder| summary.save(folder)).transpose()?;
        let is_chosen = |pass: &&Pass| {
            let mut own = known().filter(|family| family.pass == pass.name());
            self.families.is_empty() || own.any(|family| self.families.iter().any(|name| name == family.name))
        };
        for &pass in self.passes.iter().filter(is_chosen) {
            let report = self.prove(pass)?;
            exit = exit.max(report.exit());
            let lines = if self.json {
                report.json().iter().map(ToString::to_string).collect()
            } else {
                vec![report.to_string()]
            };
            writeln!(anstream::stdout(), "{}", printable(&lines.join("\n")))?;
            self.out.map(|folder| keep(&report, &mut summary, folder)).transpose()?;
        }
        summary.finished = true;
        match self.out {
            Some(folder) => summary.save(folder)?,
            None if exit != Exit::Right => {
                writeln!(std::io::stderr(), "add `--out DIR` to keep each failure as a finding")?
            }
            None => {}
        }
        Ok(exit)
    }

    fn prove(&self, pass: Pass) -> Result<PassReport> {
        let chosen =
            |family: &&Family| self.families.is_empty() || self.families.iter().any(|name| name == family.name);
        let families: Vec<_> = families::all().filter(|family| family.pass == pass.name()).filter(chosen).collect();
        // The rule proofs are about our own code.
        let lemmas =
            lemmas::all().filter(|lemma| lemma.pass == pass.name() && self.llc.is_none() && self.families.is_empty());
        let lemmas = self.shard.select(lemmas);
        let mut options = self.options.clone();
        // A sample can afford to run the concrete interpreter beside each proof, as a check on the prover.
        options.random_runs = self.sample.is_some();
        let sweep = &Sweep { dialect: self.dialect, cpu: self.cpu, llc: self.llc, options };

        let of_family = |(index, &family): (usize, &&'static Family)| -> Box<dyn Iterator<Item = Unit> + Send> {
            let Some(seed) = self.sample else {
                let mut members =
                    sweep.every_member(family).enumerate().filter(|it| self.shard.takes(it.0)).map(|it| it.1);
                let size = if self.llc.is_some() { BATCH_FOR_LLC } else { BATCH };
                let batches = std::iter::from_fn(move || Some(members.by_ref().take(size).collect::<Vec<_>>()));
                return Box::new(
                    batches.take_while(|batch| !batch.is_empty()).map(move |batch| Unit::Members(index, batch)),
                );
            };
            Box::new([Unit::Sample(index, seed)].into_iter())
        };
        let sweeps = families.iter().enumerate().flat_map(|family| of_family(family).chain([Unit::Done]));
        let units = lemmas.iter().flat_map(|&lemma| [Unit::Lemma(lemma), Unit::Done]).chain(sweeps);
        let families = &families;
        let batch = |index: usize, members| -> Job<Result<Piece>> {
            Box::new(move || Ok(Piece::Swept(index, sweep.run(families[index], members)?)))
        };
        let expand = |unit| match unit {
            Unit::Members(index, members) => vec![batch(index, members)],
            Unit::Sample(index, seed) => match sweep.sample(families[index], seed) {
                Ok(sample) => vec![batch(index, self.shard.select(sample.into_iter().map(|(member, _)| member)))],
                Err(error) => vec![Box::new(|| Err(error)) as Job<_>],
            },
            Unit::Lemma(lemma) => vec![Box::new(move || {
                let start = Instant::now();
                Ok(Piece::Proved(lemma, lemma.prove(&self.options)?, start.elapsed()))
            }) as Job<_>],
            Unit::Done => vec![Box::new(|| Ok(Piece::Done)) as Job<_>],
        };

        let mut report = PassReport {
            pass,
            is_ours: self.llc.is_none(),
            is_complete: self.shard.count == 1 && self.families.is_empty() && self.cpu.is_none(),
            extent: self.extent(),
            sweeps: families.iter().map(|&family| (family, Outcome::default())).collect(),
            proofs: Vec::new(),
            failures: Groups::default(),
        };
        let (mut progress, mut error) = (Progress::new((families.len() + lemmas.len()) as u64, "families"), None);
        let failed = AtomicBool::new(false);
        let units = units.take_while(|_| !failed.load(Ordering::Relaxed));
        jobs::in_order(self.threads, units, expand, |event| match event {
            Event::Result(Ok(Piece::Swept(index, (outcome, failures)))) => {
                (0..outcome.verdicts.values().sum()).for_each(|_| progress.count());
                report.sweeps[index].1.merge(outcome);
                failures.0.into_iter().for_each(|group| report.failures.add(group));
            }
            Event::Result(Ok(Piece::Proved(lemma, proof, time))) => report.proofs.push((lemma, proof, time)),
            Event::Result(Ok(Piece::Done)) => progress.advance(),
            Event::Result(Err(cause)) => {
                failed.store(true, Ordering::Relaxed);
                error.get_or_insert(cause);
            }
            Event::UnitDone => {}
        });
        progress.finish();
        error.map_or(Ok(()), Err)?;
        let subject = Subject::new(pass.name(), self.llc, self.options.time_limit)?;
        report.failures = report.failures.joined(&subject, &self.options, self.threads);
        Ok(report)
    }

    fn extent(&self) -> String {
        let mut words =
            vec![self.sample.map_or("whole families".to_owned(), |seed| format!("a sample with seed {seed}"))];
        words.extend((self.shard.count > 1).then(|| format!("shard {}", self.shard)));
        words.extend(self.cpu.map(|cpu| format!("{cpu} alone")));
        words.extend(self.llc.map(|llc| format!("llc {}", llc.version())));
        words.join(", ")
    }
}

/// Writes the counts, and a finding for each cause of failure.
fn keep(report: &PassReport, summary: &mut Summary, folder: &Path) -> Result<()> {
    let pass = report.pass.name();
    for (_, outcome) in &report.sweeps {
        for (&(cpu, verdict), &count) in &outcome.verdicts {
            let tally = summary.counts.entry(pass.into()).or_default().entry(cpu.into()).or_default();
            *tally.entry(verdict.into()).or_default() += count;
        }
    }
    report.skips().for_each(|skip| summary.skipped.add(skip));
    for group in &report.failures.0 {
        let mut finding = finding::new(&group.trial.run, &group.trial.verdict);
        finding.case.extra.insert("cause".into(), format!("{pass} {}", group.cause).into());
        let kind = if group.trial.verdict.is_wrong() { "findings" } else { "unproved" };
        folder::write(&folder.join(kind).join(format!("{pass}-{}-{}", group.families[0], group.member)), finding)?;
    }
    for (lemma, proof, _) in report.proofs.iter().filter(|(_, proof, _)| !proof.refuted.is_empty()) {
        let text = format!("{}\n\nThis is false for:\n{}\n", lemma.statement, proof.refuted.join("\n"));
        crate::system::output::write(&folder.join(format!("{pass}-{}.txt", lemma.name)), text.as_bytes())?;
    }
    summary.save(folder)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_rule_fires_in_the_sample_of_some_family() {
        let sweep = Sweep { dialect: Dialect::default(), cpu: None, llc: None, options: Options::default() };
        for pass in Pass::all() {
            let mut missing: BTreeSet<_> = pass.rules().iter().map(|rule| rule.name()).collect();
            for family in families::all().filter(|family| family.pass == pass.name()) {
                if !missing.is_empty() {
                    sweep
                        .sample(family, 0)
                        .unwrap()
                        .into_iter()
                        .flat_map(|(_, rules)| rules)
                        .for_each(|rule| _ = missing.remove(rule));
                }
            }
            assert!(missing.is_empty(), "no family of {pass} makes these rules fire: {missing:?}");
        }
    }

    #[test]
    fn families_and_rule_proofs_name_real_passes_and_rules() {
        families::all().for_each(|family| assert!(family.pass.parse::<Pass>().is_ok(), "{}", family.pass));
        for lemma in lemmas::all() {
            let rules: Vec<_> = lemma.pass.parse::<Pass>().unwrap().rules().iter().map(|rule| rule.name()).collect();
            assert!(lemma.rules.iter().all(|rule| rules.contains(rule)), "{}", lemma.name);
        }
    }
}
