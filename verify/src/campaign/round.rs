//! One round of a campaign: batches of functions are made, run and checked, and then new failures are reduced.
//!
//! The batches of a round see the state as it was before it, and their results are taken in order, so the seed decides
//! what is tried, whatever the number of threads. A function that shows a new kind of rewrite is mutated in later rounds.
//! Every function gets a hurried check. A full one costs as much as a hundred of those, so a batch has only one to give.

use std::hash::{BuildHasher, Hash};
use std::time::{Duration, Instant};

use anyhow::Result;
use gcn_tv_checker::{Options, Verdict};
use gcn_tv_generator::{Dice, Profile, generate, mutate, splice};
use gcn_tv_mir::{Dialect, Function, ReadOptions, Target};
use rustc_hash::FxBuildHasher;

use super::state::{Sample, State};
use crate::reduction::{Subject, Trial, canonical, cause, shrink, stays_sensible};
use crate::system::jobs;

const BATCHES: u64 = 16;
const FUNCTIONS_IN_BATCH: usize = 64;
/// How many promising functions are kept for each pass.
const PROMISING: usize = 256;
/// Mutation stops growing a function of ours at this many instructions.
const LARGEST: usize = 120;
/// How many failures a round reduces only because their operation is new.
const SPARE_REDUCTIONS: usize = 4;
/// How long llc must take on a reduced function for that to be a finding.
const HANG_TIME: Duration = Duration::from_secs(10);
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
pub(crate) enum Outcome<'a> {
    /// A function was run.
    Tried,
    /// A function was counted for this pass, which may have refused it for this reason.
    Counted(&'a str, Option<&'a str>),
    /// A failure was reduced.
    Reduced(Trial),
}

/// One function of a batch.
struct Tried {
    subject: usize,
    target: Target,
    rewrites: Vec<u32>,
    /// Its trial, or why it was refused.
    trial: Result<Trial, String>,
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

impl Campaign<'_> {
    /// Runs the next round, or as much of it as there is time for.
    pub fn round(&self, state: &mut State, mut tell: impl FnMut(Outcome) -> Result<()>) -> Result<()> {
        let mut batches = Vec::new();
        let numbers = (state.round * BATCHES..(state.round + 1) * BATCHES).collect();
        jobs::each(
            self.threads,
            numbers,
            |number| self.batch(state, number),
            |batch| {
                let told = batch.iter().flatten().try_for_each(|_| tell(Outcome::Tried));
                batches.push(told.and(batch));
            },
        );
        let (mut failures, mut spare) = (Vec::new(), SPARE_REDUCTIONS);
        for tried in batches.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            let name = self.subjects[tried.subject].name();
            let verdict = tried.trial.as_ref().map_or("refused", |trial| trial.verdict.name());
            state.summary.add(name, &tried.target.to_string(), verdict);
            tell(Outcome::Counted(name, tried.trial.as_ref().err().map(String::as_str)))?;
            let Ok(trial) = tried.trial else { continue };
            let known = state.rewrites.len();
            state.rewrites.extend(tried.rewrites);
            if trial.verdict.is_wrong() {
                failures
                    .extend(urgency(state, name, &trial, &mut spare).map(|urgency| (urgency, tried.subject, trial)));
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
        jobs::each(
            self.threads,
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
        let trial = shrink(subject, trial, &self.options, now + REDUCTION_TIME)?;
        let trial = match subject.with_limit(HANG_TIME).filter(|_| trial.hangs()) {
            Some(patient) => match patient.run(vec![Function::clone(&trial.run.before)])?.remove(0) {
                Ok(run) if run.after.is_err() => Trial::new(run, &self.options),
                _ => return Ok(None),
            },
            None => trial,
        };
        Ok((!crashed || !subject.rejects(&trial.run.before)?).then_some(trial))
    }

    fn batch(&self, state: &State, number: u64) -> Result<Vec<Tried>> {
        if Instant::now() >= self.deadline {
            return Ok(Vec::new());
        }
        let shard = state.summary.shard;
        let dice = &mut Dice::seeded(hash((state.seed, shard.index % shard.count, number)));
        let index = number as usize % self.subjects.len();
        let (subject, profile) = (&self.subjects[index], Profile::for_pass(self.subjects[index].name()));
        let suited: Vec<_> = self.targets.iter().copied().filter(|&target| profile.suits(target)).collect();
        let target = dice.pick(if suited.is_empty() { &self.targets } else { &suited });
        let promising = state.promising.get(subject.name()).map_or(&[][..], Vec::as_slice);
        let promising: Vec<_> =
            promising.iter().filter(|it| it.mcpu == target.cpu() && it.mattr == target.mattr()).collect();
        let functions =
            (0..FUNCTIONS_IN_BATCH).filter_map(|_| self.function(dice, profile, target, &promising)).collect();
        let mut hurried = self.options.clone();
        hurried.hurries = true;
        let mut batch = Vec::new();
        for run in subject.run(functions)?.into_iter().take_while(|_| Instant::now() < self.deadline) {
            let run = match run {
                Ok(run) if run.after.is_err() && subject.rejects(&run.before)? => Err("llc fails on reading it".into()),
                run => run,
            };
            batch.push(Tried {
                subject: index,
                target: run.as_ref().map_or(target, |run| run.before.target),
                rewrites: run.iter().flat_map(cause::rewrites).map(|it| hash((subject.name(), it)) as u32).collect(),
                trial: run.map(|run| Trial::new(run, &hurried)),
            });
        }
        let open = batch.iter_mut().filter_map(|tried| {
            let trial = tried.trial.as_mut().ok().filter(|trial| matches!(trial.verdict, Verdict::Unproved { .. }))?;
            let is_new = tried.rewrites.iter().any(|rewrite| !state.rewrites.contains(rewrite));
            Some((!is_new, trial.run.before.insts().count(), trial))
        });
        if let Some((.., trial)) = open.min_by_key(|&(is_known, size, _)| (is_known, size)) {
            trial.verdict = trial.run.check(&self.options).verdict;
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
        stays_sensible(&parent, &function).then(|| canonical(function))?
    }
}

/// A few causes make most failures, and reducing costs far more than finding. So a symptom is reduced ever more seldom at
/// an encoding, and unless it is a crash also once at each operation, for as long as the round has `spare` reductions.
///
/// Returns how often it has shown at its encoding, if it is due.
fn urgency(state: &mut State, pass: &str, trial: &Trial, spare: &mut usize) -> Option<u64> {
    let key = |place: &str| format!("{pass} {} at {place}", trial.symptom());
    let encoding = trial.culprit().map_or("any".into(), |opcode| format!("{:?}", opcode.encoding));
    let count = state.symptoms.entry(key(&encoding)).or_default();
    *count += 1;
    let count = *count;
    if matches!(trial.verdict, Verdict::Crashed(_)) {
        return count.is_power_of_two().then_some(count);
    }
    let operation = key(trial.culprit().map_or("", |opcode| opcode.operation));
    if count.isqrt().pow(2) != count {
        *spare = spare.checked_sub(1).filter(|_| !state.symptoms.contains_key(&operation))?;
    }
    *state.symptoms.entry(operation).or_default() += 1;
    Some(count)
}
