//! `gcn-tv fuzz`

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gcn_tv_checker::{Finding, Report};
use gcn_tv_generator::ir::Sample;
use gcn_tv_mir::{Dialect, Function, Target};
use gcn_tv_optimizer::Pass;

use crate::campaign::whole::{self, Event, WholeCampaign};
use crate::campaign::{self, Campaign, Outcome, State, Subject};
use crate::exit::Exit;
use crate::input;
use crate::llc::{Llc, read_as_text};
use crate::options::{CheckOptions, TargetOptions, seconds};
use crate::record::Record;
use crate::reduction;
use crate::results::finding::{self, Details, is_open};
use crate::results::folder;
use crate::results::reporter::{Progress, printable};
use crate::results::summary::Tally;
use crate::shard::Shard;
use crate::skip::{Kind, Skip, Skips};
use crate::stage::WHOLE_COMPILE;
use crate::system::messages::warn;

/// A batch that takes this many times as long as starting llc is suspected to hang.
const PATIENCE: u32 = 20;

/// The first release that reads the IR of `--whole`.
const OPAQUE_POINTERS: Dialect = Dialect(15);

/// Try passes on random functions, and keep what goes wrong
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  gcn-tv fuzz --out campaign --whole --seconds 600 --known ci/crashers    all of llc, on random LLVM IR
  gcn-tv fuzz --out campaign --llc llc-22 --passes gcn-dpp-combine --seconds 600 --known ci/crashers
  gcn-tv fuzz --out campaign --from kernel.mir --mcpu gfx90a    our passes, also on mutants of a kernel

The same command goes on where it stopped. It exits 1 if DIR holds a finding that is not known, 3 if a pass
took no function, and else 0.")]
pub struct Args {
    /// The folder for findings, counts and the campaign's state
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The passes to try, each on its own [default: those that gcn-tv has too]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    passes: Vec<String>,
    /// Try all of llc on random LLVM IR, with any -O level and either selector
    #[arg(long, conflicts_with = "passes")]
    whole: bool,
    /// With --whole, a flag for llc in place of the random ones; may be repeated
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true, requires = "whole")]
    llc_flag: Vec<String>,
    /// Try this llc's passes, not gcn-tv's [default with --whole: llc-22 or llc on PATH]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// How long to look. Reducing the last failures may take a little longer
    #[arg(long, value_name = "N", default_value = "60", value_parser = seconds)]
    seconds: Duration,
    /// Stop after this many rounds of about a thousand functions, or of five hundred with --whole
    #[arg(long, value_name = "N")]
    rounds: Option<u64>,
    /// The seed [default: that of the campaign in DIR, or else the time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Take share I of N, so that machines with one seed try different functions
    #[arg(long, value_name = "I/N", default_value_t)]
    shard: Shard,
    /// Hide the causes of the findings in this folder; may be repeated
    #[arg(long, value_name = "DIR")]
    known: Vec<PathBuf>,
    /// Also mutate and splice the functions of this MIR file, or with --whole of this LLVM IR; may be repeated
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    /// The time limit for each check
    #[arg(long, value_name = "SECONDS", default_value = "0.1", value_parser = seconds)]
    timeout: Duration,
    /// The number of threads [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<u16>>,
    /// Print one JSON object a line for each finding
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: TargetOptions,
}

pub fn run(args: &Args) -> Result<Exit> {
    fs::create_dir_all(args.out.join("findings")).with_context(|| format!("cannot create {}", args.out.display()))?;
    if args.whole { run_whole(args) } else { run_passes(args) }
}

fn run_passes(args: &Args) -> Result<Exit> {
    let llc = args.llc.as_deref().map(|path| Llc::for_target(Some(path), &args.target)).transpose()?;
    let mut campaign = campaign(args, llc.as_ref())?;
    let names: Vec<_> = campaign.subjects.iter().map(Subject::name).collect();
    let known = causes(&args.known, &names)?;
    let mut found = causes(&[args.out.join("findings")], &names)?;
    let mut session = Session::new(args, &names, llc.as_ref(), &campaign.targets)?;
    campaign.deadline = session.deadline();
    session.run(|state, meter| {
        campaign.round(state, |outcome| {
            match outcome {
                Outcome::Tried => meter.tick(),
                Outcome::Counted(pass, refusal) => meter.intakes.entry(pass.into()).or_default().count(refusal),
                Outcome::Reduced(trial) if !known.contains(&trial.cause()) && found.insert(trial.cause()) => {
                    let (finding, size) = (campaign::finding(&trial), trial.run.before.insts().count());
                    let record = Record::new("", trial.run, Report::new(trial.verdict, Duration::ZERO));
                    meter.progress.suspend(|| keep(args, finding, record, size))?;
                }
                Outcome::Reduced(_) => {}
            }
            Ok(())
        })
    })?;
    let idle =
        |name: &str| campaign.subjects.iter().filter(|it| it.name() == name).flat_map(Subject::idle_rules).collect();
    session.finish(&names, idle, found.difference(&known).count())
}

fn run_whole(args: &Args) -> Result<Exit> {
    let llc = Llc::for_target(args.llc.as_deref(), &args.target)?;
    ensure!(llc.dialect() >= OPAQUE_POINTERS, "--whole needs llc 15 or later, which reads opaque pointers");
    let mut targets = targets(args, llc.dialect())?;
    targets.extend(whole::further_targets(llc.dialect()).filter(|_| args.target.mcpu.is_none()));
    let mut others = llc.other_releases();
    others.retain(|other| other.dialect() >= OPAQUE_POINTERS);
    let mut seeds = Vec::new();
    for path in &args.from {
        let samples = Sample::all_of(read_as_text(path)?.text());
        ensure!(!samples.is_empty(), "{} has no function of LLVM IR that can be read", path.display());
        seeds.push(samples);
    }
    let known = whole_causes(&args.known, llc.dialect())?;
    let mut found = whole_causes(&[args.out.join("findings")], llc.dialect())?;
    let is_among = |cause: &str, causes: &BTreeSet<String>| causes.iter().any(|it| whole::is_covered(cause, it));
    let mut session = Session::new(args, &[WHOLE_COMPILE], Some(&llc), &targets)?;
    let campaign = WholeCampaign {
        llc: &llc,
        others: &others,
        targets,
        flags: Some(args.llc_flag.clone()).filter(|flags| !flags.is_empty()),
        seeds,
        options: check_options(args).checker(),
        threads: check_options(args).threads(),
        deadline: session.deadline(),
    };
    session.run(|state, meter| {
        campaign.round(state, |event| {
            match event {
                Event::Counted(refusal) => {
                    meter.tick();
                    meter.intakes.entry(WHOLE_COMPILE.into()).or_default().count(refusal);
                }
                Event::Found(record, finding)
                    if !is_among(&finding.cause(), &known) && found.insert(finding.cause()) =>
                {
                    let size = reduction::ir::size(record.source.as_deref().unwrap_or_default());
                    meter.progress.suspend(|| keep(args, *finding, *record, size))?;
                }
                Event::Found(..) => {}
            }
            Ok(())
        })
    })?;
    session.finish(&[WHOLE_COMPILE], |_| Vec::new(), found.iter().filter(|cause| !is_among(cause, &known)).count())
}

/// One run of the command on a campaign's state.
struct Session<'a> {
    args: &'a Args,
    state: State,
    meter: Meter,
}

/// What this run has tried so far.
struct Meter {
    start: Instant,
    seconds: u64,
    shown: u64,
    progress: Progress,
    intakes: BTreeMap<String, Intake>,
}

impl Meter {
    fn tick(&mut self) {
        self.progress.count();
        let elapsed = self.start.elapsed().as_secs().min(self.seconds);
        (std::mem::replace(&mut self.shown, elapsed)..elapsed).for_each(|_| self.progress.advance());
    }
}

impl<'a> Session<'a> {
    fn new(args: &'a Args, names: &[&str], llc: Option<&Llc>, targets: &[Target]) -> Result<Self> {
        let targets: Vec<_> = targets.iter().map(Target::to_string).collect();
        let settings = format!("{names:?} of {:?} on {targets:?} from {:?}", llc.map(Llc::version), args.from);
        let mut state = State::open(&args.out, args.shard, settings + &args.llc_flag.concat(), args.seed)?;
        writeln!(std::io::stderr(), "seed {}, from round {}", state.seed, state.round)?;
        state.summary.finished = false;
        let (seconds, intakes) =
            (args.seconds.as_secs(), names.iter().map(|&it| (it.into(), Intake::default())).collect());
        let progress = Progress::new(seconds.max(1), "seconds");
        Ok(Self { args, state, meter: Meter { start: Instant::now(), seconds, shown: 0, progress, intakes } })
    }

    fn deadline(&self) -> Instant {
        self.meter.start + self.args.seconds
    }

    /// Runs rounds until the time or their number is used up, and saves the state after each.
    fn run(&mut self, mut round: impl FnMut(&mut State, &mut Meter) -> Result<()>) -> Result<()> {
        let (deadline, state) = (self.deadline(), &mut self.state);
        let last_round = self.args.rounds.map_or(u64::MAX, |rounds| state.round.saturating_add(rounds));
        while !state.summary.finished {
            round(state, &mut self.meter)?;
            state.summary.finished = Instant::now() >= deadline || state.round >= last_round;
            state.summary.skipped = Skips::default();
            let skips = self.meter.intakes.iter().filter_map(|(pass, it)| Some(it.skip()?.at(pass)));
            skips.for_each(|skip| state.summary.skipped.add(skip));
            state.save(&self.args.out)?;
        }
        self.meter.progress.finish();
        Ok(())
    }

    /// Prints the counts of each pass, with its rules that are `idle`.
    fn finish(self, names: &[&str], idle: impl Fn(&str) -> Vec<&'static str>, new: usize) -> Result<Exit> {
        let (mut out, summary) = (std::io::stderr().lock(), &self.state.summary);
        for name in names {
            let mut tally = Tally::new();
            for (verdict, count) in summary.counts.get(*name).into_iter().flat_map(|it| it.values()).flatten() {
                *tally.entry(verdict.clone()).or_default() += count;
            }
            let counts: Vec<_> = tally.iter().map(|(verdict, count)| format!(", {count} {verdict}")).collect();
            writeln!(out, "{name}: {} functions{}", tally.values().sum::<u64>(), counts.concat())?;
            let idle = idle(name);
            if !idle.is_empty() {
                writeln!(out, "  rules that did not fire in this run: {}", idle.join(", "))?;
            }
        }
        summary.skipped.lines().try_for_each(|(_, line)| writeln!(out, "{}", printable(&line)))?;
        writeln!(out, "{} kinds of rewrite; {new} findings that are not known", self.state.rewrites.len())?;
        let took_nothing = self.meter.intakes.values().all(|intake| intake.taken == 0);
        Ok(if new > 0 {
            Exit::Wrong
        } else {
            summary.skipped.exit().max(if took_nothing { Exit::Unknown } else { Exit::Right })
        })
    }
}

/// What a pass made of the functions of this run.
#[derive(Default)]
struct Intake {
    taken: u64,
    refused: u64,
    first_refusal: Option<String>,
}

impl Intake {
    fn count(&mut self, refusal: Option<&str>) {
        *if refusal.is_some() { &mut self.refused } else { &mut self.taken } += 1;
        self.first_refusal = self.first_refusal.take().or(refusal.map(Into::into));
    }

    fn skip(&self) -> Option<Skip> {
        match (self.taken, &self.first_refusal) {
            (0, None) => Some(Kind::LeftOut.because("the run ended before it tried this pass")),
            (0, Some(why)) => Some(Kind::Unchecked.because(format!("every function was refused: {why}"))),
            (_, Some(why)) => {
                Some(Kind::LeftOut.because(format!("{} functions, the first because: {why}", self.refused)))
            }
            (_, None) => None,
        }
    }
}

fn targets(args: &Args, dialect: Dialect) -> Result<Vec<Target>> {
    let targets = match (&args.target.mcpu, &args.target.mattr) {
        (Some(cpu), features) => {
            let triple = args.target.mtriple.as_deref().unwrap_or(Target::DEFAULT_TRIPLE);
            vec![Target::for_triple(triple, cpu, features.as_deref().unwrap_or_default())?]
        }
        (None, features) => {
            ensure!(features.is_none() && args.target.mtriple.is_none(), "--mattr and --mtriple need --mcpu");
            gcn_tv_generator::targets(dialect)
        }
    };
    ensure!(targets[0].is_modelled(), "gcn-tv does not model {}", targets[0]);
    Ok(targets)
}

fn check_options(args: &Args) -> CheckOptions {
    CheckOptions { function: Vec::new(), timeout: args.timeout, jobs: args.jobs, emit_smt: None }
}

fn campaign<'a>(args: &Args, llc: Option<&'a Llc>) -> Result<Campaign<'a>> {
    let dialect = llc.map(Llc::dialect).or(args.target.llvm_version).unwrap_or_default();
    let ours: Vec<_> = Pass::all().map(|pass| pass.name().to_owned()).collect();
    let names = if args.passes.is_empty() { &ours } else { &args.passes };
    let limit = llc.map_or(Duration::ZERO, |llc| llc.start_time() * PATIENCE);
    let subjects = names.iter().map(|name| Subject::new(name, llc, limit)).collect::<Result<_>>()?;
    let targets = targets(args, dialect)?;
    let read_options = TargetOptions { llvm_version: Some(dialect), ..args.target.clone() }.read_options();
    let mut seeds: Vec<Function> = Vec::new();
    for path in &args.from {
        for function in input::read_module(path, &read_options)?.functions {
            if function.target.is_modelled() && !function.layout.is_empty() {
                seeds.push(function);
            } else {
                let (file, name) = (path.display(), &function.name);
                warn(&format!("{file}: `{name}` is not mutated, as it is empty or its target is not modelled"));
            }
        }
    }
    let check = check_options(args);
    Ok(Campaign {
        subjects,
        targets,
        dialect,
        seeds,
        options: check.checker(),
        threads: check.threads(),
        deadline: Instant::now(),
    })
}

/// The causes of the findings of these passes at or below `folders`.
fn causes(folders: &[PathBuf], passes: &[&str]) -> Result<BTreeSet<String>> {
    let mut causes = BTreeSet::new();
    for folder in folder::walk(folders)?.into_iter().filter(|folder| Finding::is_in(folder)) {
        let finding = Finding::read(&folder)?;
        if passes.contains(&finding.case.pass.as_str()) && !is_open(&finding) {
            causes.insert(campaign::cause_of(&finding).with_context(|| folder.display().to_string())?);
            causes.extend(same_causes(&finding));
        }
    }
    Ok(causes)
}

/// The causes of the findings at or below `folders` that LLVM IR reaches, unless `release` has mended them.
fn whole_causes(folders: &[PathBuf], release: Dialect) -> Result<BTreeSet<String>> {
    let mut causes = BTreeSet::new();
    for folder in folder::walk(folders)?.into_iter().filter(|folder| Finding::is_in(folder)) {
        let finding = Finding::read(&folder)?;
        let is_mended = finding::lists(&finding, "right_in", release.0) == Some(true);
        let Some(source) = finding::source(&folder).filter(|_| !is_open(&finding) && !is_mended) else { continue };
        causes.insert(if finding.case.kind == "crash" {
            finding.cause()
        } else {
            whole::cause_of(&finding.case.pass, &source)
        });
        causes.extend(same_causes(&finding));
    }
    Ok(causes)
}

fn same_causes(finding: &Finding) -> impl Iterator<Item = String> {
    let keys = finding.case.extra.get("same_cause").and_then(toml::Value::as_array);
    keys.into_iter().flatten().filter_map(|key| Some(key.as_str()?.to_owned()))
}

fn keep(args: &Args, finding: Finding, record: Record, size: usize) -> Result<()> {
    let cause = finding.cause();
    let folder = folder::save(&args.out, finding)?.display().to_string();
    let line = match args.json {
        true => serde_json::to_string(&record.in_file(&folder))?,
        false => printable(&format!("{folder}: {}, {size} instructions: {cause}", record.target())),
    };
    Ok(writeln!(std::io::stdout(), "{line}")?)
}
