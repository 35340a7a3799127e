//! `gcn-tv opt`

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use gcn_tv_mir::Function;
use gcn_tv_optimizer::{Pass, Stats};

use crate::exit::Exit;
use crate::input::Input;
use crate::lines;
use crate::options::{CheckOptions, ReportOptions, TargetOptions};
use crate::record::{PassRun, Record};
use crate::results::reporter::{Entry, Reporter};
use crate::shard::Shard;
use crate::system::jobs::Job;
use crate::system::output;

/// Run gcn-tv's own passes on MIR
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  gcn-tv opt kernel.mir --passes si-fold-operands,dead-mi-elimination --verify -o folded.mir
  gcn-tv opt kernel.mir --passes none    read and print")]
pub struct Args {
    /// The MIR file, or - for standard input
    file: PathBuf,
    /// The passes to run, in order, or `none`
    #[arg(long, required = true, value_name = "A,B", value_delimiter = ',')]
    passes: Vec<String>,
    /// Where the result goes [default: standard output, unless --json takes that]
    #[arg(long, short, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Check each run of each pass, and write nothing if one is wrong
    #[arg(long)]
    verify: bool,
    /// Print to standard error how often each rule fired
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    check: CheckOptions,
    #[command(flatten)]
    report: ReportOptions,
}

pub fn run(args: &Args) -> Result<Exit> {
    args.target.withdraw_doubtful_rows();
    let names = args.passes.iter().filter(|name| *name != "none");
    let passes: Vec<Pass> = names.map(|name| name.parse()).collect::<Result<_, _>>()?;
    let input = Input::read(&args.file)?;
    let mut module = input.module(&args.target.read_options())?;
    args.check.require_functions(&module.functions, &input.name)?;

    let json_takes_stdout = args.report.json && args.verify;
    let output = args.output.clone().or_else(|| (!json_takes_stdout).then(|| "-".into()));
    let prints_mir = output.as_ref().is_some_and(|path| path.as_os_str() == "-");
    let mut reporter = Reporter::new("opt", &args.report, Shard::default())?
        .on_stderr(prints_mir)
        .owing_verdicts(args.verify && !passes.is_empty());
    let (file, options, stats) = (&input.name, &args.check.checker(), Mutex::new(Stats::default()));
    let functions = module.functions.iter_mut().filter(|function| args.check.wants(&function.name));
    reporter.run(&args.check, functions.collect(), "functions", |function| {
        let mut own_stats = Stats::default();
        let runs = optimize(function, &passes, args.verify, &mut own_stats).with_context(|| file.clone())?;
        stats.lock().unwrap_or_else(PoisonError::into_inner).merge(&own_stats);
        let job = |(position, mut run): (usize, PassRun)| -> Job<Entry> {
            Box::new(move || {
                let mut report = run.check(options);
                lines::point_into_prints(&mut run, &mut report.verdict, position == 0);
                Record::new(file, run, report).into()
            })
        };
        Ok(runs.into_iter().enumerate().map(job).collect())
    });
    let exit = reporter.finish()?;
    if args.stats {
        for (pass, rule, count) in stats.into_inner().unwrap_or_else(PoisonError::into_inner).iter() {
            writeln!(std::io::stderr(), "{count:>8} {pass} {}", rule.name())?;
        }
    }
    if let Some(path) = output.filter(|_| exit < Exit::Wrong) {
        output::write(&path, module.to_string().as_bytes())?;
    }
    Ok(exit)
}

/// Runs the passes, and gives each run if they are to be verified.
fn optimize(function: &mut Function, passes: &[Pass], verify: bool, stats: &mut Stats) -> Result<Vec<PassRun>> {
    let mut runs = Vec::new();
    let mut before = verify.then(|| Arc::new(function.clone()));
    for (position, pass) in passes.iter().enumerate() {
        let outcome = catch_unwind(AssertUnwindSafe(|| pass.run(function, stats))).ok().transpose()?;
        let Some(input) = before.take() else {
            match outcome {
                Some(()) => continue,
                None => bail!("{pass} panicked on `{}`, which is a bug in gcn-tv", function.name),
            }
        };
        // New instructions have no line, and copies share one.
        lines::number(function, 1..);
        before = outcome.map(|()| Arc::new(function.clone()));
        runs.push(PassRun {
            pass: Some(pass.name().into()),
            instance: passes[..position].iter().filter(|&earlier| earlier == pass).count() as u32,
            before: input,
            after: before.clone().ok_or_else(|| "the pass panicked".into()),
            llc: None,
        });
        if outcome.is_none() {
            break;
        }
    }
    Ok(runs)
}
