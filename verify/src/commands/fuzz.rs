//! `gcn-tv fuzz`

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gcn_tv_checker::Finding;
use gcn_tv_mir::{Function, Target};
use gcn_tv_optimizer::Pass;

use crate::campaign::{self, Campaign, Outcome, State, Subject, Trial};
use crate::exit::Exit;
use crate::input;
use crate::llc::Llc;
use crate::options::{CheckOptions, TargetOptions, seconds};
use crate::record::Record;
use crate::results::finding::is_open;
use crate::results::folder;
use crate::results::reporter::{Progress, printable};
use crate::results::summary::Tally;
use crate::shard::Shard;
use crate::skip::{Kind, Skip, Skips};
use crate::system::messages::warn;

/// A batch that takes this many times as long as starting llc is suspected to hang.
const PATIENCE: u32 = 20;

/// Try passes on random functions, and keep what goes wrong
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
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
    /// Try this llc's passes, not gcn-tv's
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// How long to look. Reducing the last failures may take a little longer
    #[arg(long, value_name = "N", default_value = "60", value_parser = seconds)]
    seconds: Duration,
    /// Stop after this many rounds of about a thousand functions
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
    /// Also mutate and splice the functions of this MIR file; may be repeated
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
    let llc = args.llc.as_deref().map(|path| Llc::for_target(Some(path), &args.target)).transpose()?;
    let campaign = campaign(args, llc.as_ref())?;
    let names: Vec<_> = campaign.subjects.iter().map(Subject::name).collect();
    let known = causes(&args.known, &names)?;
    fs::create_dir_all(args.out.join("findings")).with_context(|| format!("cannot create {}", args.out.display()))?;
    let mut found = causes(&[args.out.join("findings")], &names)?;

    let targets: Vec<_> = campaign.targets.iter().map(Target::to_string).collect();
    let settings = format!("{names:?} of {:?} on {targets:?} from {:?}", llc.as_ref().map(Llc::version), args.from);
    let mut state = State::open(&args.out, args.shard, settings, args.seed)?;
    writeln!(std::io::stderr(), "seed {}, from round {}", state.seed, state.round)?;
    state.summary.finished = false;
    let (start, last_round) =
        (Instant::now(), args.rounds.map_or(u64::MAX, |rounds| state.round.saturating_add(rounds)));
    let campaign = Campaign { deadline: start + args.seconds, ..campaign };
    let (mut progress, mut shown) = (Progress::new(args.seconds.as_secs().max(1), "seconds"), 0);
    let mut intakes: BTreeMap<_, _> =
        campaign.subjects.iter().map(|it| (it.name().to_owned(), Intake::default())).collect();
    while !state.summary.finished {
        campaign.round(&mut state, |outcome| {
            match outcome {
                Outcome::Tried => progress.count(),
                Outcome::Counted(pass, refusal) => intakes.entry(pass.into()).or_default().count(refusal),
                Outcome::Reduced(trial) if !known.contains(&trial.cause()) && found.insert(trial.cause()) => {
                    progress.suspend(|| keep(args, trial))?;
                }
                Outcome::Reduced(_) => {}
            }
            let elapsed = start.elapsed().min(args.seconds).as_secs();
            (std::mem::replace(&mut shown, elapsed)..elapsed).for_each(|_| progress.advance());
            Ok(())
        })?;
        state.summary.finished = Instant::now() >= campaign.deadline || state.round >= last_round;
        state.summary.skipped = Skips::default();
        intakes.iter().filter_map(|(pass, it)| Some(it.skip()?.at(pass))).for_each(|it| state.summary.skipped.add(it));
        state.save(&args.out)?;
    }
    progress.finish();
    let new = found.difference(&known).count();
    summarize(&campaign, &state, new)?;
    let nothing = if intakes.values().all(|intake| intake.taken == 0) { Exit::Unknown } else { Exit::Right };
    Ok(if new > 0 { Exit::Wrong } else { state.summary.skipped.exit().max(nothing) })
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

fn campaign<'a>(args: &Args, llc: Option<&'a Llc>) -> Result<Campaign<'a>> {
    let dialect = llc.map(Llc::dialect).or(args.target.llvm_version).unwrap_or_default();
    let ours: Vec<_> = Pass::all().map(|pass| pass.name().to_owned()).collect();
    let names = if args.passes.is_empty() { &ours } else { &args.passes };
    let limit = llc.map_or(Duration::ZERO, |llc| llc.start_time * PATIENCE);
    let subjects = names.iter().map(|name| Subject::new(name, llc, limit)).collect::<Result<_>>()?;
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
    let check = CheckOptions { function: Vec::new(), timeout: args.timeout, jobs: args.jobs, emit_smt: None };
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
            let aliases = finding.case.extra.get("same_cause").and_then(toml::Value::as_array);
            causes.extend(aliases.into_iter().flatten().filter_map(|key| Some(key.as_str()?.to_owned())));
        }
    }
    Ok(causes)
}

fn keep(args: &Args, trial: Trial) -> Result<()> {
    let folder = folder::save(&args.out, campaign::finding(&trial))?.display().to_string();
    let line = if args.json {
        let report = gcn_tv_checker::Report::new(trial.verdict, Duration::ZERO);
        serde_json::to_string(&Record::new(&folder, trial.run, report))?
    } else {
        let (target, size) = (trial.run.before.target, trial.run.before.insts().count());
        printable(&format!("{folder}: {target}, {size} instructions: {}", trial.cause()))
    };
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

fn summarize(campaign: &Campaign, state: &State, new: usize) -> Result<()> {
    let mut out = std::io::stderr().lock();
    for subject in &campaign.subjects {
        let mut tally = Tally::new();
        for (verdict, count) in
            state.summary.counts.get(subject.name()).into_iter().flat_map(|it| it.values()).flatten()
        {
            *tally.entry(verdict.clone()).or_default() += count;
        }
        let counts: Vec<_> = tally.iter().map(|(verdict, count)| format!(", {count} {verdict}")).collect();
        writeln!(out, "{}: {} functions{}", subject.name(), tally.values().sum::<u64>(), counts.concat())?;
        let idle = subject.idle_rules();
        if !idle.is_empty() {
            writeln!(out, "  rules that did not fire in this run: {}", idle.join(", "))?;
        }
    }
    state.summary.skipped.lines().try_for_each(|(_, line)| writeln!(out, "{}", printable(&line)))?;
    Ok(writeln!(out, "{} kinds of rewrite; {new} findings that are not known", state.rewrites.len())?)
}
