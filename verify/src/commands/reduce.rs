//! `gcn-tv reduce`

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use gcn_tv_checker::Finding;
use gcn_tv_mir::Function;

use crate::exit::Exit;
use crate::input;
use crate::llc::{Llc, is_bound};
use crate::options::{CheckOptions, TargetOptions, seconds};
use crate::reduction::{self, Subject, Trial};
use crate::results::finding::{self, Details};
use crate::results::reporter::printable;
use crate::system::interrupt;
use crate::system::output;

/// Shrink a function on which a pass goes wrong
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  gcn-tv reduce kernel.mir --passes si-fold-operands --llc llc-22 --mcpu gfx90a -o small.mir
  gcn-tv reduce campaign/findings/NAME --llc llc-22 --case ci/crashers/fold-drops-clamp
  gcn-tv reduce fuzz/artifacts/machine-cse/crash-0123 --artifact machine-cse --case ci/crashers/cse-across-exec

It exits 0 once it has written a function that still fails, and 2 if none fails.")]
pub struct Args {
    /// A MIR file, a finding's folder, or an artifact of cargo-fuzz
    file: PathBuf,
    /// The passes that go wrong, in order [default: those of the finding or the artifact]
    #[arg(long, value_name = "A,B")]
    passes: Option<String>,
    /// Run this llc's passes, not gcn-tv's
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// A further flag for llc, such as -O0; may be repeated
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true, requires = "llc")]
    llc_flag: Vec<String>,
    /// Where the reduced function goes; - is standard output
    #[arg(long, short, value_name = "OUT", required_unless_present = "case")]
    output: Option<PathBuf>,
    /// Keep the result as a case for `replay`, in this new folder
    #[arg(long, value_name = "DIR")]
    case: Option<PathBuf>,
    /// Take FILE as an input of this cargo-fuzz target
    #[arg(long, value_name = "TARGET")]
    artifact: Option<String>,
    /// Settle for the smallest function found in this time
    #[arg(long, value_name = "N", default_value = "300", value_parser = seconds)]
    seconds: Duration,
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    check: CheckOptions,
}

pub fn run(args: &Args) -> Result<Exit> {
    if let Some(case) = &args.case {
        ensure!(
            fs::read_dir(case).map_or(true, |mut it| it.next().is_none()),
            "{} already holds something",
            case.display()
        );
    }
    let llc = args.llc.as_deref().map(|path| Llc::for_target(Some(path), &args.target)).transpose()?;
    let (own_passes, functions) = read(args, llc.as_ref())?;
    let passes = args.passes.clone().or(own_passes).context("--passes must name the pass that goes wrong")?;
    let mut flags = Finding::read(&args.file).map(|finding| finding::flags(&finding)).unwrap_or_default();
    flags.retain(|flag| args.passes.is_none() || !is_bound(flag));
    flags.extend_from_slice(&args.llc_flag);
    let subject = Subject::new(&passes, llc.as_ref(), args.check.timeout)?.with_flags(flags);
    let (name, deadline) = (args.file.display().to_string(), Instant::now() + args.seconds);
    args.check.require_functions(&functions, &name)?;
    let mut refusal = None;
    for function in functions.into_iter().filter(|function| args.check.wants(&function.name)) {
        let (size, about) = (function.insts().count(), format!("{name}: `{}`", function.name));
        match reduction::reduce(&subject, function, &args.check.checker(), deadline).context(about) {
            Ok(Some(trial)) => return write(args, &trial, size).map(|()| Exit::Right),
            Ok(None) => {}
            Err(error) => refusal = refusal.or(Some(error)),
        }
    }
    match refusal {
        Some(error) => Err(error),
        None if llc.is_some() => bail!("{passes} does not go wrong on {name}"),
        None => bail!("gcn-tv's own {passes} does not go wrong on {name}; --llc names an llc to run instead"),
    }
}

/// The functions to try, with the passes that the input names.
fn read(args: &Args, llc: Option<&Llc>) -> Result<(Option<String>, Vec<Function>)> {
    if let Some(target) = &args.artifact {
        let bytes = fs::read(&args.file).with_context(|| format!("cannot read {}", args.file.display()))?;
        let (passes, function) = crate::campaign::targets::decode(target, &bytes)?;
        Ok((Some(passes), vec![function]))
    } else if Finding::is_in(&args.file) {
        let finding = Finding::read(&args.file)?;
        let function = finding.functions().with_context(|| args.file.display().to_string())?.0;
        Ok((Some(finding.case.pass), vec![function]))
    } else {
        let mut options = args.target.read_options();
        options.dialect = llc.map_or(options.dialect, Llc::dialect);
        Ok((None, input::read_module(&args.file, &options)?.functions))
    }
}

fn write(args: &Args, trial: &Trial, size: usize) -> Result<()> {
    if let Some(path) = &args.output {
        output::write(path, trial.run.before.to_string().as_bytes())?;
    }
    if let Some(folder) = &args.case {
        keep(folder, trial, &args.file)?;
    }
    let summary = format!("{size} instructions became {}: {}", trial.run.before.insts().count(), trial.verdict);
    Ok(writeln!(std::io::stderr(), "{}", summary.lines().map(printable).collect::<Vec<_>>().join("\n"))?)
}

/// A case says which releases are wrong, and nothing of when or where it was found.
fn keep(folder: &Path, trial: &Trial, original: &Path) -> Result<()> {
    let mut finding = reduction::finding(trial);
    let flags = finding::flags(&finding);
    finding.case.extra.retain(|key, _| key == "cause" || key == "mtriple");
    finding.case.extra.extend((!flags.is_empty()).then(|| ("flags".into(), flags.into())));
    finding::inherit_source(&mut finding, original);
    let wrong_in: Vec<_> = trial.run.llc.iter().map(|_| trial.run.before.dialect.0).collect();
    finding.case.extra.extend([("wrong_in".into(), wrong_in.into()), ("right_in".into(), Vec::<u8>::new().into())]);
    let written = interrupt::uninterrupted(|| finding.write(folder))?;
    ensure!(written, "{} already holds something", folder.display());
    Ok(())
}
