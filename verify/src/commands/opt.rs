//! `gcn-tv opt`

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use gcn_tv_mir::Function;
use gcn_tv_optimizer::{Pass, Stats, run_passes, trace_passes};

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
    if !verify {
        let Ok(outcome) = catch_unwind(AssertUnwindSafe(|| run_passes(passes, function, stats))) else {
            bail!("a pass panicked on `{}`, which is a bug in gcn-tv; --verify says which", function.name);
        };
        return Ok(outcome.map(|()| Vec::new())?);
    }
    let mut versions = vec![Arc::new(function.clone())];
    let keep = |mut version: Function| {
        // New instructions have no line, and copies share one.
        lines::number(&mut version, 1..);
        versions.push(Arc::new(version));
    };
    catch_unwind(AssertUnwindSafe(|| trace_passes(passes, function, stats, keep))).ok().transpose()?;
    let run = |(position, (pass, before)): (usize, (&Pass, &Arc<Function>))| PassRun {
        pass: Some(pass.name().into()),
        instance: passes[..position].iter().filter(|&earlier| earlier == pass).count() as u32,
        before: before.clone(),
        after: versions.get(position + 1).cloned().ok_or_else(|| "the pass panicked".into()),
        llc: None,
    };
    Ok(passes.iter().zip(&versions).enumerate().map(run).collect())
}
