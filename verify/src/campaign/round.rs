//! One round of a campaign: batches of functions are made, run and checked, and then new failures are reduced.
//!
//! The batches of a round see the state as it was before it, and their results are taken in order, so the seed decides
//! what is tried, whatever the number of threads. A function that shows a new kind of rewrite is always checked and is
//! mutated in later rounds. Of those that only repeat known rewrites, a share is checked.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};
use std::time::{Duration, Instant};

use anyhow::Result;
use gcn_tv_checker::{Options, Verdict};
use gcn_tv_generator::{Dice, Profile, generate, mutate, splice};
use gcn_tv_mir::{Dialect, Function, ReadOptions, Target};
use rustc_hash::FxBuildHasher;

use super::state::{Sample, State};
use super::tidy::canonical;
use super::{Subject, Trial, cause, reduce};
use crate::jobs::{self, Event, Job};

const BATCHES: u64 = 16;
const FUNCTIONS_IN_BATCH: usize = 64;
/// How many promising functions are kept for each pass.
const PROMISING: usize = 256;
/// Mutation stops growing a function of ours at this many instructions.
const LARGEST: usize = 120;
const REDUCTION_TIME: Duration = Duration::from_secs(20);

pub(crate) struct Campaign<'a> {
    pub subjects: Vec<Subject<'a>>,
    pub targets: Vec<Target>,
    pub dialect: Dialect,
    /// Users' functions, to mutate and splice.
    pub seeds: Vec<Function>,
    pub options: Options,
    pub threads: usize,
    pub deadline: Instant,
}

/// What the caller of a round is told.
pub(crate) enum Outcome {
    /// A function was run.
    Tried,
    /// A failure was reduced.
    Reduced(Trial),
}

/// One function of a batch. Without a trial, it was refused or passed over.
struct Tried {
    subject: usize,
    target: Target,
    verdict: &'static str,
    rewrites: Vec<u32>,
    trial: Option<Trial>,
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

impl Campaign<'_> {
    fn each<U: Send, R: Send>(&self, units: Vec<U>, work: impl Fn(U) -> R + Sync, mut receive: impl FnMut(R)) {
        let work = &work;
        let job = |unit| vec![Box::new(move || work(unit)) as Job<R>];
        jobs::in_order(self.threads, units.into_iter(), job, |event| {
            if let Event::Result(result) = event {
                receive(result);
            }
        });
    }

    /// Runs the next round, or as much of it as there is time for.
    pub fn round(&self, state: &mut State, mut tell: impl FnMut(Outcome) -> Result<()>) -> Result<()> {
        let mut batches = Vec::new();
        let numbers = (state.round * BATCHES..(state.round + 1) * BATCHES).collect();
        self.each(
            numbers,
            |number| self.batch(state, number),
            |batch| {
                let told = batch.iter().flatten().try_for_each(|_| tell(Outcome::Tried));
                batches.push(told.and(batch));
            },
        );
        let mut failures = Vec::new();
        for tried in batches.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            let name = self.subjects[tried.subject].name();
            state.summary.add(name, &tried.target.to_string(), tried.verdict);
            let Some(trial) = tried.trial else { continue };
            let known = state.rewrites.len();
            state.rewrites.extend(tried.rewrites);
            if trial.verdict.is_wrong() {
                failures.extend(urgency(state, name, &trial).map(|urgency| (urgency, tried.subject, trial)));
            } else if state.rewrites.len() > known && trial.run.before.insts().count() < LARGEST {
                let (promising, target) = (state.promising.entry(name.into()).or_default(), tried.target);
                promising.push(Sample {
                    mcpu: target.cpu().into(),
                    mattr: target.mattr(),
                    text: trial.run.before.to_string(),
                });
                promising.drain(..promising.len().saturating_sub(PROMISING));
            }
        }
        failures.sort_by_key(|failure| failure.0);
        let mut outcome = Ok(());
        self.each(
            failures,
            |(urgency, subject, trial)| self.reduced(&self.subjects[subject], trial, urgency),
            |reduced| {
                let told = reduced.and_then(|trial| trial.map_or(Ok(()), |trial| tell(Outcome::Reduced(trial))));
                outcome = std::mem::replace(&mut outcome, Ok(())).and(told);
            },
        );
        state.round += 1;
        outcome
    }

    /// The first failure of its kind is reduced even when the time is over.
    fn reduced(&self, subject: &Subject, trial: Trial, urgency: u64) -> Result<Option<Trial>> {
        let now = Instant::now();
        if now > self.deadline && urgency > 1 {
            return Ok(None);
        }
        let crashed = matches!(trial.verdict, Verdict::Crashed(_));
        let trial = reduce::shrink(subject, trial, &self.options, now + REDUCTION_TIME)?;
        Ok((!crashed || !subject.rejects(&trial.run.before)?).then_some(trial))
    }

    fn batch(&self, state: &State, number: u64) -> Result<Vec<Tried>> {
        if Instant::now() >= self.deadline {
            return Ok(Vec::new());
        }
        let shard = state.summary.shard;
        let dice = &mut Dice::seeded(hash((state.seed, shard.index % shard.count, number)));
        let index = number as usize % self.subjects.len();
        let (subject, target) = (&self.subjects[index], dice.pick(&self.targets));
        let promising = state.promising.get(subject.name()).map_or(&[][..], Vec::as_slice);
        let promising: Vec<_> =
            promising.iter().filter(|it| it.mcpu == target.cpu() && it.mattr == target.mattr()).collect();
        let profile = Profile::for_pass(subject.name());
        let functions =
            (0..FUNCTIONS_IN_BATCH).filter_map(|_| self.function(dice, profile, target, &promising)).collect();
        let mut seen = BTreeSet::new();
        let mut batch = Vec::new();
        for run in subject.run(functions)?.into_iter().take_while(|_| Instant::now() < self.deadline) {
            let mut tried = Tried { subject: index, target, verdict: "refused", rewrites: Vec::new(), trial: None };
            if let Ok(run) = run
                && (run.after.is_ok() || !subject.rejects(&run.before)?)
            {
                tried.target = run.before.target;
                tried.rewrites =
                    cause::rewrites(&run).iter().map(|rewrite| hash((subject.name(), rewrite)) as u32).collect();
                let new = tried.rewrites.iter().filter(|&&it| !state.rewrites.contains(&it) && seen.insert(it)).count();
                if new > 0 || tried.rewrites.is_empty() || dice.percent(50) {
                    tried.trial = Some(Trial::new(run, &self.options));
                }
                tried.verdict = tried.trial.as_ref().map_or("repeated", |trial| trial.verdict.name());
            }
            batch.push(tried);
        }
        Ok(batch)
    }

    fn function(&self, dice: &mut Dice, profile: &Profile, target: Target, promising: &[&Sample]) -> Option<Function> {
        let parent = match dice.below(100) {
            0..40 if !self.seeds.is_empty() => dice.choose(&self.seeds).cloned(),
            75.. => {
                let options = ReadOptions::for_target(target, self.dialect);
                dice.choose(promising).and_then(|sample| Function::parse(&sample.text, &options).ok())
            }
            _ => None,
        };
        let Some(parent) = parent else { return canonical(generate(dice, profile, target, self.dialect)) };
        let mut function = parent.clone();
        for _ in 0..=dice.below(4) {
            match dice.choose(&self.seeds).filter(|_| dice.percent(30)) {
                Some(donor) => splice(&mut function, donor, dice, profile),
                None => mutate(&mut function, dice, profile),
            }
        }
        gcn_tv_checker::legality::new_faults(&parent, &function).is_empty().then(|| canonical(function))?
    }
}

/// A few causes make most failures, and reducing costs far more than finding. So a symptom is reduced when it first shows
/// at an operation while that is rare for its encoding, and otherwise ever more seldom.
///
/// Returns how often it has shown at its encoding, if it is due.
fn urgency(state: &mut State, pass: &str, trial: &Trial) -> Option<u64> {
    let culprit = trial.culprit();
    let mut count = |place: String| {
        let count = state.symptoms.entry(format!("{pass} {} at {place}", trial.symptom())).or_default();
        *count += 1;
        *count
    };
    let at_operation = count(culprit.map_or("", |opcode| opcode.operation).into());
    let at_encoding = count(culprit.map_or("any".into(), |opcode| format!("{:?}", opcode.encoding)));
    let is_square = at_encoding.isqrt().pow(2) == at_encoding;
    let refuted = matches!(trial.verdict, Verdict::Refuted(_));
    let due = if refuted { is_square || at_operation == 1 && at_encoding < 24 } else { at_encoding.is_power_of_two() };
    due.then_some(at_encoding)
}
