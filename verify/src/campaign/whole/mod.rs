//! A campaign on the whole back end: random LLVM IR, compiled with random flags.
//!
//! Nearly every function is right, so each gets only random runs of its IR against its last MIR, and a batch shares its
//! [runs of llc](batch). A failure that is [due](causes) is reduced under that same check. Only what is left of it gets
//! every stage checked, to [blame](examine) a pass.
//!
//! A function whose code has a new kind of instruction gets more runs, and is mutated in later rounds.

mod batch;
mod causes;
mod crashes;
mod examine;
mod setup;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::time::Instant;

use anyhow::Result;
use gcn_tv_checker::{Finding, Options, Verdict};
use gcn_tv_generator::Dice;
use gcn_tv_generator::ir::{Sample, Vocabulary};
use gcn_tv_mir::Target;
use rustc_hash::FxBuildHasher;

use self::batch::Batch;
pub(crate) use self::causes::{cause_of, is_covered};
pub(super) use self::crashes::CrashRates;
use self::setup::Setup;
pub(crate) use self::setup::further_targets;
use super::state::{self, State};
use crate::llc::Llc;
use crate::record::{PassRun, Record};
use crate::reduction::cause;
use crate::stage::WHOLE_COMPILE;
use crate::system::jobs;

const BATCHES: u64 = 4;
const FUNCTIONS_IN_BATCH: usize = 128;
/// The lines of a batch of mutants. The user's functions may be large.
const LINES_OF_MUTANTS: usize = 1500;
const MUTANTS_OF_SEED: usize = 24;
/// How many promising functions are kept.
const PROMISING: usize = 512;
/// A function with more instructions than this is not mutated further.
const LARGEST: usize = 25;

pub(crate) struct WholeCampaign<'a> {
    pub llc: &'a Llc,
    /// Other releases, which say whether they share a fault.
    pub others: &'a [Llc],
    pub targets: Vec<Target>,
    /// llc's flags, unless each batch draws its own.
    pub flags: Option<Vec<String>>,
    /// The functions of each of the user's files, to mutate.
    pub seeds: Vec<Vec<Sample>>,
    pub options: Options,
    pub threads: usize,
    pub deadline: Instant,
}

/// One function of a batch.
struct Tried {
    sample: Sample,
    operations: BTreeSet<String>,
    setup: Setup,
    /// Its verdict, or why llc refused it.
    verdict: Result<Verdict, String>,
    /// The kinds of instruction in its code that are new.
    kinds: Vec<u32>,
}

impl Tried {
    /// Whether it gets more runs than most.
    fn is_novel(&self) -> bool {
        !self.kinds.is_empty()
    }

    fn breach(&self) -> Option<String> {
        causes::breach(self.verdict.as_ref().ok()?)
    }

    fn is_crash(&self) -> bool {
        matches!(self.verdict, Ok(Verdict::Crashed(_)))
    }
}

/// What the caller of a round is told.
pub(crate) enum Event<'a> {
    /// A function was counted. llc may have refused it for this reason.
    Counted(Option<&'a str>),
    /// A failure was reduced.
    Found(Box<Record>, Box<Finding>),
}

impl WholeCampaign<'_> {
    /// Runs the next round, or as much of it as there is time for.
    pub fn round(&self, state: &mut State, mut tell: impl FnMut(Event) -> Result<()>) -> Result<()> {
        let (mut all, numbers) = (Vec::new(), (state.round * BATCHES..(state.round + 1) * BATCHES).collect());
        jobs::each(self.threads, numbers, |number| self.batch(state, number), |batch| all.extend(batch));
        let mut failures = Vec::new();
        for tried in all {
            let target = tried.setup.target;
            state.summary.add(
                WHOLE_COMPILE,
                &target.to_string(),
                tried.verdict.as_ref().map_or("refused", Verdict::name),
            );
            tell(Event::Counted(tried.verdict.as_ref().err().map(String::as_str)))?;
            state.crash_rates.count(&tried.operations, tried.is_crash());
            let known = state.rewrites.len();
            state.rewrites.extend(&tried.kinds);
            if let Some(verdict) = tried.verdict.as_ref().ok().filter(|verdict| verdict.is_wrong()) {
                failures.push((causes::head(&tried.setup, verdict), tried));
            } else if state.rewrites.len() > known && tried.sample.size().0 < LARGEST {
                let promising = state.promising.entry(target.triple().into()).or_default();
                promising.push(state::Sample {
                    mcpu: target.cpu().into(),
                    mattr: target.mattr(),
                    text: Sample::module([&tried.sample]),
                });
                promising.drain(..promising.len().saturating_sub(PROMISING));
            }
        }
        failures.sort_by_key(|failure| failure.1.sample.size());
        for group in failures.chunks(self.threads) {
            let is_due =
                |(head, tried): &&(String, Tried)| causes::is_due(state, head, &tried.sample, tried.breach().as_ref());
            let due = group.iter().filter(is_due).filter(|_| Instant::now() < self.deadline).collect();
            let mut found = Vec::new();
            let examine = |(head, tried): &(String, Tried)| {
                let sample = self.reduced(tried, |sample| state.symptoms.contains_key(&causes::key(head, sample)));
                let key = causes::key(head, &sample);
                let blamed = (!state.symptoms.contains_key(&key)).then(|| self.finding(tried, &sample));
                ([Some(key), tried.breach()], blamed)
            };
            jobs::each(self.threads, due, examine, |it| found.push(it));
            for (keys, blamed) in found {
                keys.into_iter().flatten().for_each(|key| _ = state.symptoms.entry(key).or_insert(1));
                let Some((record, finding)) = blamed.transpose()?.flatten() else { continue };
                tell(Event::Found(record.into(), finding.into()))?;
            }
        }
        state.round += 1;
        Ok(())
    }

    fn batch(&self, state: &State, number: u64) -> Vec<Tried> {
        if Instant::now() >= self.deadline {
            return Vec::new();
        }
        let shard = state.summary.shard;
        let dice = &mut Dice::seeded(FxBuildHasher.hash_one((state.seed, shard.index % shard.count, number)));
        let setup = Setup::new(dice.pick(&self.targets), self.flags.clone(), !self.seeds.is_empty(), self.llc, dice);
        let samples = match dice.choose(&self.seeds).filter(|_| dice.percent(75)) {
            Some(seeds) => mutants(seeds, dice),
            None => self.samples(dice, state, &setup),
        };
        let mut samples: Vec<_> = samples.into_iter().map(|sample| (sample.operations(), sample)).collect();
        samples.sort_by_cached_key(|(operations, _)| Reverse(state.crash_rates.highest(operations)));
        let (operations, samples): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
        let mut runs: Vec<_> = Batch::new(self.llc, &setup, &samples).patient_if(!causes::has_hang(state)).collect();
        runs.sort_by_key(|(at, _)| *at);
        let mut seen = BTreeSet::new();
        let tried = |(((_, run), sample), operations): (((_, Result<PassRun, _>), _), _)| {
            let kinds = run.iter().flat_map(cause::rewrites).map(|kind| FxBuildHasher.hash_one(kind) as u32);
            let kinds: Vec<_> = kinds.filter(|kind| !state.rewrites.contains(kind) && seen.insert(*kind)).collect();
            let verdict = run.map(|run| self.check(&run, !kinds.is_empty()));
            Tried { sample, operations, setup: setup.clone(), verdict, kinds }
        };
        runs.into_iter().zip(samples).zip(operations).map(tried).collect()
    }

    /// New functions, and mutants of promising ones.
    fn samples(&self, dice: &mut Dice, state: &State, setup: &Setup) -> Vec<Sample> {
        let (target, mut vocabulary) = (setup.target, Vocabulary::new(setup.target, self.llc.dialect()));
        vocabulary.favours_branches = setup.follows_divergence();
        let promising = state.promising.get(target.triple()).into_iter().flatten();
        let promising: Vec<_> = promising.filter(|it| it.mcpu == target.cpu() && it.mattr == target.mattr()).collect();
        let sample = |_| {
            let parent = dice.choose(&promising).filter(|_| self.seeds.is_empty() && dice.percent(8));
            let mutant = parent.and_then(|parent| Sample::all_of(&parent.text).pop()?.mutated(dice));
            mutant.unwrap_or_else(|| vocabulary.generate(dice))
        };
        (0..FUNCTIONS_IN_BATCH).map(sample).collect()
    }

    fn check(&self, run: &PassRun, is_full: bool) -> Verdict {
        let mut options = self.options.clone();
        (options.hurries, options.only_runs) = (!is_full, true);
        run.check(&options).verdict
    }
}

/// Some of `seeds`, with mutants. They are of one file, since different files may define one name differently.
fn mutants(seeds: &[Sample], dice: &mut Dice) -> Vec<Sample> {
    let (mut samples, mut lines) = (Vec::new(), 0);
    let each = (FUNCTIONS_IN_BATCH / seeds.len()).clamp(3, MUTANTS_OF_SEED);
    for seed in seeds.iter().cycle().skip(dice.below(seeds.len())).take(seeds.len()) {
        let count = each.min(LINES_OF_MUTANTS.div_ceil(seed.size().0));
        samples.push(seed.clone());
        samples.extend((0..count).filter_map(|_| seed.mutated(dice)));
        lines += seed.size().0 * (count + 1);
        if lines >= LINES_OF_MUTANTS || samples.len() >= FUNCTIONS_IN_BATCH {
            break;
        }
    }
    samples
}
