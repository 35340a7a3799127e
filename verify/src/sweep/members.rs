//! Runs a pass on members of a family, and checks each run for all inputs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use gcn_tv_checker::{Assumption, Options, Verdict};
use gcn_tv_mir::{Dialect, Function, Target};
use gcn_tv_optimizer::{Pass, Stats};
use gcn_tv_semantics::lower::{Tier, tiers};

use super::cause::{Group, Groups};
use super::choices::Choices;
use super::families::{Family, Member};
use crate::llc::{Failure, Llc};
use crate::record::PassRun;
use crate::reduction::{Trial, run_own};

/// How many members a sample takes as they come.
const SAMPLE: usize = 150;
/// How many members it holds of each rule that its family makes fire at all, where [`DRAWS`] suffice to find them.
const FOR_EACH_RULE: usize = 4;
const DRAWS: usize = 2000;

/// A member with its name, which is the choices that build it.
pub(super) type Named = (String, Member);

/// How members are chosen and run.
pub(super) struct Sweep<'a> {
    pub dialect: Dialect,
    /// Only members for this processor, if one is given.
    pub cpu: Option<&'a str>,
    /// Whose pass runs, if not ours.
    pub llc: Option<&'a Llc>,
    pub options: Options,
}

/// What became of some members of one family.
#[derive(Default)]
pub(super) struct Outcome {
    /// By processor and verdict.
    pub verdicts: BTreeMap<(&'static str, &'static str), u64>,
    /// By rule of ours and verdict, of the members that the rule changed.
    pub rules: BTreeMap<(&'static str, &'static str), u64>,
    pub assumptions: BTreeSet<Assumption>,
    /// Members that llc does not read, which an older release may not.
    pub refused: u64,
    /// Why it did not read the first of them.
    pub refusal: Option<String>,
    /// Members that are not proved, and hold an opcode of which the semantics know nothing.
    pub unmodelled: u64,
    pub time: Duration,
}

impl Outcome {
    pub fn merge(&mut self, other: Self) {
        other.verdicts.into_iter().for_each(|(key, count)| *self.verdicts.entry(key).or_default() += count);
        other.rules.into_iter().for_each(|(key, count)| *self.rules.entry(key).or_default() += count);
        self.assumptions.extend(other.assumptions);
        self.refused += other.refused;
        self.refusal = self.refusal.take().or(other.refusal);
        self.unmodelled += other.unmodelled;
        self.time += other.time;
    }
}

/// Our pass's output, or how it failed, with the rules that fired.
fn run_ours(pass: Pass, before: &Function) -> (Result<Function, String>, Vec<&'static str>) {
    let mut stats = Stats::default();
    let outcome = match run_own(&[pass], before, &mut stats) {
        // A function that the pass does not take stays as it is.
        Err(Failure::Refused(_)) => Ok(before.clone()),
        outcome => outcome.map_err(|failure| failure.to_string()),
    };
    (outcome, stats.iter().map(|(_, rule, _)| rule.name()).collect())
}

impl Sweep<'_> {
    fn wants(&self, target: Target) -> bool {
        self.cpu.is_none_or(|cpu| cpu == target.cpu())
    }

    /// Every member, legal or not, in a fixed order.
    pub fn every_member(&self, family: &'static Family) -> impl Iterator<Item = Named> {
        let mut choices = Some(Choices::in_order(self.dialect));
        let runs = std::iter::from_fn(move || {
            let current = choices.as_mut()?;
            let member = (family.build)(current).map(|member| (current.name(), member));
            if !current.advance() {
                choices = None;
            }
            Some(member)
        });
        runs.flatten().filter(|(_, member)| self.wants(member.target))
    }

    /// Some members at random, and more on which our pass shows its rarer rules. With each, the rules that fire on it.
    pub fn sample(&self, family: &Family, seed: u64) -> Result<Vec<(Named, Vec<&'static str>)>> {
        let (pass, mut choices) = (family.pass.parse()?, Choices::at_random(self.dialect, seed));
        let (mut sample, mut seen, mut shown) = (Vec::new(), BTreeSet::new(), BTreeMap::<_, usize>::new());
        for _ in 0..DRAWS {
            let member = (family.build)(&mut choices).filter(|member| self.wants(member.target));
            let name = choices.name();
            choices.advance();
            let Some(member) = member.filter(|_| seen.insert(name.clone())) else { continue };
            let Some(function) = member.read(self.dialect)? else { continue };
            let rules = run_ours(pass, &function).1;
            if sample.len() < SAMPLE
                || rules.iter().any(|rule| shown.get(rule).is_none_or(|&count| count < FOR_EACH_RULE))
            {
                rules.iter().for_each(|&rule| *shown.entry(rule).or_default() += 1);
                sample.push(((name, member), rules));
            }
        }
        Ok(sample)
    }

    /// What became of the members, and those that were not proved.
    pub fn run(&self, family: &Family, members: Vec<Named>) -> Result<(Outcome, Groups)> {
        let (start, pass) = (Instant::now(), family.pass.parse()?);
        let (mut names, mut functions) = (Vec::new(), Vec::new());
        for (name, member) in members {
            if let Some(mut function) = member.read(self.dialect)? {
                if self.llc.is_some() {
                    function.renumber();
                }
                names.push(name);
                functions.push(function);
            }
        }
        let outputs: Vec<_> = match self.llc {
            None => functions.iter().map(|before| Ok(run_ours(pass, before))).collect(),
            Some(llc) => {
                let outputs = llc.run_passes(&functions, family.pass, self.options.time_limit)?.into_iter();
                // Its reader runs the verifier, and aborts on what that rejects.
                let is_refusal = |failure: &Failure| {
                    matches!(failure, Failure::Refused(_)) || failure.to_string().contains("Bad machine code")
                };
                let sort = |output: Result<Function, Failure>| match output {
                    Err(failure) if is_refusal(&failure) => Err(failure),
                    output => Ok((output.map_err(|failure| failure.to_string()), Vec::new())),
                };
                outputs.map(sort).collect()
            }
        };

        let (mut outcome, mut failures) = (Outcome::default(), Groups::default());
        for ((name, before), output) in names.into_iter().zip(functions).zip(outputs) {
            let (after, rules) = match output {
                Ok(output) => output,
                Err(refusal) => {
                    outcome.refused += 1;
                    outcome.refusal.get_or_insert_with(|| refusal.to_string());
                    continue;
                }
            };
            let llc = self.llc.map(|llc| Arc::new(llc.invocation(&[])));
            let run = PassRun {
                pass: Some(family.pass.into()),
                instance: 0,
                before: before.into(),
                after: after.map(Arc::new),
                llc,
            };
            let verdict = self.check(&run);
            if matches!(verdict, Verdict::Unproved { .. }) && tiers(&run.before).contains(&Some(Tier::Unknown)) {
                outcome.unmodelled += 1;
                continue;
            }
            *outcome.verdicts.entry((run.before.target.cpu(), verdict.name())).or_default() += 1;
            rules.iter().for_each(|&rule| *outcome.rules.entry((rule, verdict.name())).or_default() += 1);
            match &verdict {
                Verdict::Identical => {}
                Verdict::Proved { assumptions, .. } => outcome.assumptions.extend(assumptions),
                _ => failures.add(Group::new(family.name, name, rules, Trial { run, verdict })),
            }
        }
        outcome.time = start.elapsed();
        Ok((outcome, failures))
    }

    /// A hurried check settles most members, the wrong ones too. Without random runs in the options, they are made only
    /// where a proof fails.
    fn check(&self, run: &PassRun) -> Verdict {
        let check = |hurries, random_runs| {
            let mut options = self.options.clone();
            (options.hurries, options.random_runs) = (hurries, random_runs);
            run.check(&options).verdict
        };
        let cheaper = [(true, true), (false, false)].into_iter().filter(|_| !self.options.random_runs);
        let mut verdicts = cheaper.map(|(hurries, random_runs)| check(hurries, random_runs));
        verdicts.find(|verdict| !matches!(verdict, Verdict::Unproved { .. })).unwrap_or_else(|| check(false, true))
    }
}
