//! A campaign on the whole back end: random LLVM IR, compiled with random flags.
//!
//! Nearly every function is right, so each gets only one check, from its IR to its last MIR, and a batch shares two runs of
//! llc. A failure is reduced under that same check. Only what is left of it gets every stage checked, to blame a pass.
//!
//! A function whose code has a new kind of instruction gets a full check, with the solver, and is mutated in later rounds.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use anyhow::Result;
use gcn_tv_checker::{Finding, Options, Verdict};
use gcn_tv_generator::Dice;
use gcn_tv_generator::ir::{Sample, Vocabulary};
use gcn_tv_mir::{ReadOptions, Target};
use rustc_hash::FxBuildHasher;

use super::state::{self, State};
use crate::input::Input;
use crate::llc::{Candidate, Llc, Request, Selection};
use crate::record::{PassRun, Record};
use crate::reduction::cause;
use crate::results::finding;
use crate::stage::WHOLE_COMPILE;
use crate::system::jobs;

const BATCHES: u64 = 4;
const FUNCTIONS_IN_BATCH: usize = 48;
const FULL_CHECKS_IN_BATCH: usize = 3;
/// How many promising functions are kept.
const PROMISING: usize = 512;
/// A function with more instructions than this is not mutated further.
const LARGEST: usize = 60;
/// How many simpler functions share a run of llc.
const SIMPLER_IN_BATCH: usize = 16;
const REDUCTION_TIME: Duration = Duration::from_secs(20);
/// The limit for each check while a pass is looked for, and for each pass of llc on each function.
const PATIENCE: Duration = Duration::from_secs(2);
const GLOBAL_ISEL: [&str; 2] = ["-global-isel", "-global-isel-abort=0"];

pub(crate) struct WholeCampaign<'a> {
    pub llc: &'a Llc,
    /// Other releases, which say whether they share a fault.
    pub others: &'a [Llc],
    pub targets: Vec<Target>,
    /// llc's flags, unless each batch draws its own.
    pub flags: Option<Vec<String>>,
    /// Users' functions, to mutate.
    pub seeds: Vec<Sample>,
    pub options: Options,
    pub threads: usize,
    pub deadline: Instant,
}

/// How a function is compiled.
#[derive(Clone)]
struct Setup {
    target: Target,
    flags: Vec<String>,
}

/// One function of a batch.
struct Tried {
    sample: Sample,
    setup: Setup,
    /// Its verdict, or why llc refused it.
    verdict: Result<Verdict, String>,
    /// Whether that took a full check.
    is_full: bool,
    kinds: Vec<u32>,
}

/// What the caller of a round is told.
pub(crate) enum Event<'a> {
    /// A function was counted. llc may have refused it for this reason.
    Counted(Option<&'a str>),
    /// A failure was reduced.
    Found(Box<Record>, Box<Finding>),
}

/// How a function fails, in terms that reduction leaves as they are.
fn symptom(verdict: &Verdict) -> String {
    let detail = match verdict {
        Verdict::Illegal(faults) => faults[0].message.split(['[', ']']).nth(1).map(String::from),
        Verdict::Crashed(message) => Some(cause::general(message).split([':']).take(4).collect()),
        _ => None,
    };
    format!("{} {}", verdict.name(), detail.unwrap_or_default()).trim_end().into()
}

/// The key that findings of one cause share: the pass, and the operations of the reduced IR.
pub(crate) fn cause_of(pass: &str, source: &str) -> String {
    let operations: BTreeSet<_> = Sample::all_of(source).iter().flat_map(Sample::operations).collect();
    format!("{pass}: {}", Vec::from_iter(operations).join(" "))
}

/// Whether a key has the start of a `known` one, and all its operations.
pub(crate) fn is_covered(key: &str, known: &str) -> bool {
    let ((head, own), (known_head, needed)) =
        (key.rsplit_once(": ").unwrap_or((key, "")), known.rsplit_once(": ").unwrap_or((known, "")));
    head == known_head
        && own.is_empty() == needed.is_empty()
        && needed.split_whitespace().all(|operation| own.split(' ').any(|it| it == operation))
}

impl WholeCampaign<'_> {
    /// Runs the next round, or as much of it as there is time for.
    pub fn round(&self, state: &mut State, mut tell: impl FnMut(Event) -> Result<()>) -> Result<()> {
        let (mut all, numbers) = (Vec::new(), (state.round * BATCHES..(state.round + 1) * BATCHES).collect());
        jobs::each(self.threads, numbers, |number| self.batch(state, number), |batch| all.extend(batch));
        let mut failures = Vec::new();
        for tried in all {
            let Setup { target, flags } = &tried.setup;
            state.summary.add(
                WHOLE_COMPILE,
                &target.to_string(),
                tried.verdict.as_ref().map_or("refused", Verdict::name),
            );
            tell(Event::Counted(tried.verdict.as_ref().err().map(String::as_str)))?;
            let known = state.rewrites.len();
            state.rewrites.extend(&tried.kinds);
            if let Some(verdict) = tried.verdict.as_ref().ok().filter(|verdict| verdict.is_wrong()) {
                let selector = if flags.iter().any(|it| it == GLOBAL_ISEL[0]) { "GlobalISel" } else { "SelectionDAG" };
                failures.push((format!("{selector} {}", symptom(verdict)), tried));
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
            let due = group
                .iter()
                .filter(|(head, tried)| is_due(state, head, tried) && Instant::now() < self.deadline)
                .collect();
            let mut found = Vec::new();
            jobs::each(self.threads, due, |(head, tried)| (head, self.examine(tried)), |it| found.push(it));
            for (head, examined) in found {
                let Some((sample, record, finding)) = examined? else { continue };
                state.symptoms.entry(key(head, &sample)).or_insert(1);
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
        let setup =
            Setup { target: dice.pick(&self.targets), flags: self.flags.clone().unwrap_or_else(|| some_flags(dice)) };
        let samples = self.samples(dice, state, setup.target);
        let (mut batch, mut full_checks, mut seen) = (Vec::new(), FULL_CHECKS_IN_BATCH, BTreeSet::new());
        for (run, sample) in self.compile(self.llc, &setup, &samples).into_iter().zip(samples) {
            let kinds = run.iter().flat_map(cause::rewrites).map(|kind| FxBuildHasher.hash_one(kind) as u32);
            let kinds: Vec<_> = kinds.collect();
            let is_new = kinds.iter().filter(|&&kind| !state.rewrites.contains(&kind) && seen.insert(kind)).count() > 0;
            let (mut verdict, mut is_full) =
                (run.as_ref().map(|run| self.check(run, false)).map_err(Clone::clone), false);
            if let (Ok(run), Ok(Verdict::Unproved { .. }), true, 1..) = (&run, &verdict, is_new, full_checks) {
                (verdict, is_full, full_checks) = (Ok(self.check(run, true)), true, full_checks - 1);
            }
            batch.push(Tried { sample, setup: setup.clone(), verdict, is_full, kinds });
        }
        batch
    }

    /// Mutants of one of the user's functions, since those of different files may define one name differently; or else new
    /// functions and mutants of promising ones.
    fn samples(&self, dice: &mut Dice, state: &State, target: Target) -> Vec<Sample> {
        if let Some(seed) = dice.choose(&self.seeds).filter(|_| dice.percent(50)) {
            let count = (FUNCTIONS_IN_BATCH * 15 / seed.size().0).clamp(1, FUNCTIONS_IN_BATCH / 2);
            return [seed.clone()].into_iter().chain((0..count).filter_map(|_| seed.mutated(dice))).collect();
        }
        let vocabulary = Vocabulary::new(target, self.llc.dialect());
        let promising = state.promising.get(target.triple()).into_iter().flatten();
        let promising: Vec<_> = promising.filter(|it| it.mcpu == target.cpu() && it.mattr == target.mattr()).collect();
        let sample = |_| {
            let parent = dice.choose(&promising).filter(|_| self.seeds.is_empty() && dice.percent(15));
            let mutant = parent.and_then(|parent| Sample::all_of(&parent.text).pop()?.mutated(dice));
            mutant.unwrap_or_else(|| vocabulary.generate(dice))
        };
        (0..FUNCTIONS_IN_BATCH).map(sample).collect()
    }

    /// How long llc may take on a batch. A debug build of it takes longer to start too.
    fn hang_time(&self) -> Duration {
        PATIENCE + self.llc.start_time * 20
    }

    fn request<'l>(&self, llc: &'l Llc, setup: &Setup, input: &Input) -> Request<'l> {
        let mut target = ReadOptions::for_target(setup.target, llc.dialect());
        target.features = target.features.filter(|features| !features.is_empty());
        // Only the check of the passes on IR can tell an array that was moved to LDS from a stray store.
        let may_promote = input.text().contains("amdgpu_kernel") && input.text().contains("alloca");
        let flags =
            setup.flags.iter().cloned().chain(may_promote.then(|| "-disable-promote-alloca-to-lds".into())).collect();
        Request { llc, target, flags, selection: Selection::All, functions: &[], limit: PATIENCE / 20 }
    }

    /// The run of each sample, or why llc refuses it. One that llc fails on is set apart.
    fn compile(&self, llc: &Llc, setup: &Setup, samples: &[Sample]) -> Vec<Result<PassRun, String>> {
        if samples.is_empty() {
            return Vec::new();
        }
        let input = Input::new(finding::FROM_IR.into(), Sample::module(samples).into());
        let runs = input
            .and_then(|input| self.request(llc, setup, &input).end_to_end(&input, self.hang_time()))
            .map_err(|error| format!("{error:#}"));
        let index =
            |run: &PassRun| run.before.name.strip_prefix('f')?.parse::<usize>().ok().filter(|&at| at < samples.len());
        let cuts = match runs {
            Ok(runs) if samples.len() == 1 || runs.iter().all(|run| run.after.is_ok()) => {
                let mut ordered = vec![Err("llc makes no code of it".into()); samples.len()];
                runs.into_iter()
                    .filter_map(|run| Some((index(&run)?, run)))
                    .for_each(|(at, run)| ordered[at] = Ok(run));
                return ordered;
            }
            Err(why) if samples.len() == 1 => return vec![Err(why)],
            runs => match runs.ok().and_then(|runs| index(runs.first()?)) {
                Some(at @ 1..) => [at, at + 1],
                // The first is also named when llc does not say.
                Some(0) => [1, samples.len().div_ceil(2)],
                None => [samples.len() / 2; 2],
            },
        };
        let parts = [&samples[..cuts[0]], &samples[cuts[0]..cuts[1]], &samples[cuts[1]..]];
        parts.into_iter().flat_map(|part| self.compile(llc, setup, part)).collect()
    }

    fn check(&self, run: &PassRun, is_full: bool) -> Verdict {
        let mut options = self.options.clone();
        options.hurries = !is_full;
        run.check(&options).verdict
    }

    /// The first of `samples` that fails as `tried` did, if one is found by `deadline`.
    fn first_failing(&self, tried: &Tried, setup: &Setup, samples: &[Sample], deadline: Instant) -> Option<Sample> {
        let wanted = symptom(tried.verdict.as_ref().ok()?);
        let is_crash = matches!(tried.verdict, Ok(Verdict::Crashed(_)));
        let fails =
            |run: &PassRun| run.after.is_err() == is_crash && symptom(&self.check(run, tried.is_full)) == wanted;
        // A crash takes a run of its own anyway.
        let batches = samples.chunks(if is_crash { 1 } else { SIMPLER_IN_BATCH });
        batches.take_while(|_| Instant::now() < deadline).find_map(|batch| {
            let mut runs = self.compile(self.llc, setup, batch).into_iter().zip(batch);
            runs.find(|(run, _)| run.as_ref().is_ok_and(fails)).map(|it| it.1.clone())
        })
    }

    /// Reduces a failure, and blames a pass for it.
    fn examine(&self, tried: &Tried) -> Result<Option<(Sample, Record, Finding)>> {
        let (mut setup, deadline) = (tried.setup.clone(), Instant::now() + REDUCTION_TIME);
        let mut sample = tried.sample.clone();
        for flag in tried.setup.flags.iter().rev().filter(|_| self.flags.is_none()) {
            let plainer =
                Setup { flags: setup.flags.iter().filter(|it| *it != flag).cloned().collect(), ..setup.clone() };
            if self.first_failing(tried, &plainer, std::slice::from_ref(&sample), deadline).is_some() {
                setup = plainer;
            }
        }
        while let Some(simpler) = self.first_failing(tried, &setup, &sample.simpler(), deadline) {
            sample = simpler;
        }
        let source = format!("target triple = \"{}\"\n\n{}", setup.target.triple(), Sample::module([&sample]));
        let Some(record) = self.blame(&setup, &source, matches!(tried.verdict, Ok(Verdict::Crashed(_))))? else {
            return Ok(None);
        };
        let Some(mut finding) = finding::of(&record) else { return Ok(None) };
        let cause = match &record.report.verdict {
            crash @ Verdict::Crashed(_) => symptom(crash),
            _ => cause_of(&finding.case.pass, &source),
        };
        let [wrong_in, right_in] = self.releases(&setup, &sample);
        finding.case.extra.extend([
            ("cause".into(), cause.into()),
            ("wrong_in".into(), wrong_in.into()),
            ("right_in".into(), right_in.into()),
        ]);
        Ok(Some((sample, record, finding)))
    }

    /// The first wrong verdict on a stage, or else that on the whole compile. A crash gets the second at once.
    fn blame(&self, setup: &Setup, source: &str, is_crash: bool) -> Result<Option<Record>> {
        let input = Input::new(finding::FROM_IR.into(), source.into())?;
        let (request, mut options) = (self.request(self.llc, setup, &input), self.options.clone());
        options.time_limit = options.time_limit.max(PATIENCE);
        let stages = if is_crash { Vec::new() } else { request.whole_runs(&input)?.candidates };
        let records = |stage: &Candidate, options| stage.records(finding::FROM_IR, options).into_iter().flatten();
        // A fault that a few runs show needs no proofs of the other stages. Only full checks tell which pass it is in.
        let mut hurried = options.clone();
        hurried.hurries = true;
        let suspects = stages.iter().filter(|stage| records(stage, &hurried).any(|it| it.report.verdict.is_wrong()));
        let of_stages = suspects.chain(&stages).flat_map(|stage| records(stage, &options));
        let of_all = std::iter::once_with(|| request.end_to_end(&input, self.hang_time())).flatten().flatten();
        let of_all = of_all.map(|run| Record::new(&input.name, run.clone(), run.check(&options)).with_source(source));
        Ok(of_stages.chain(of_all).find(|record| record.report.verdict.is_wrong()))
    }

    /// The releases at hand that are wrong on a sample, and those in which no fault shows.
    fn releases(&self, setup: &Setup, sample: &Sample) -> [Vec<u8>; 2] {
        let mut releases = [vec![self.llc.dialect().0], Vec::new()];
        for llc in self.others {
            match self
                .compile(llc, setup, std::slice::from_ref(sample))
                .pop()
                .and_then(Result::ok)
                .map(|run| self.check(&run, true))
            {
                Some(Verdict::Refuted(_) | Verdict::Illegal(_)) => releases[0].push(llc.dialect().0),
                Some(Verdict::Unproved { runs, .. }) if runs.compared > 0 => releases[1].push(llc.dialect().0),
                Some(verdict) if verdict.is_right() => releases[1].push(llc.dialect().0),
                _ => {}
            }
        }
        releases.iter_mut().for_each(|list| list.sort_unstable());
        releases
    }
}

fn some_flags(dice: &mut Dice) -> Vec<String> {
    let selector = if dice.percent(40) { &GLOBAL_ISEL[..] } else { &[] };
    let level = [None, None, None, None, Some("-O3"), Some("-O1"), Some("-O0")];
    selector.iter().copied().chain(dice.pick(&level)).map(Into::into).collect()
}

/// A failure's selector and symptom, and unless it is a crash, its operations.
fn key(head: &str, sample: &Sample) -> String {
    let operations = if head.contains(" crashed ") { BTreeSet::new() } else { sample.operations() };
    format!("{head}: {}", Vec::from_iter(operations).join(" "))
}

/// A few causes make most failures, and reducing costs far more than finding. So a failure that has all the operations
/// of a reduced one is reduced ever more seldom.
fn is_due(state: &mut State, head: &str, tried: &Tried) -> bool {
    let own = key(head, &tried.sample);
    let known = state.symptoms.iter_mut().filter(|(known, _)| is_covered(&own, known)).max_by_key(|it| *it.1);
    known.is_none_or(|(_, count)| {
        *count += 1;
        !head.contains(" crashed ") && 8_u64.pow(count.ilog(8)) == *count
    })
}
