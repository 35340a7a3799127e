//! `gcn-tv reduce`

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use gcn_tv_checker::{Finding, Verdict};
use gcn_tv_mir::Function;

use crate::exit::Exit;
use crate::input;
use crate::llc::{Llc, is_bound, read_as_text};
use crate::options::{CheckOptions, TargetOptions, seconds};
use crate::reduction::ir::IrSubject;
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
  gcn-tv reduce kernel.ll --passes amdgpu-isel --llc llc-22 --mcpu gfx90a -o small.ll
  gcn-tv reduce campaign/findings/NAME --llc llc-22 --case ci/crashers/fold-drops-clamp
  gcn-tv reduce fuzz/artifacts/machine-cse/crash-0123 --artifact machine-cse --case ci/crashers/cse-across-exec

It exits 0 once it has written a function that still fails, and 2 if none fails.")]
pub struct Args {
    /// MIR, LLVM IR, a finding's folder, or an artifact of cargo-fuzz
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
    if args.artifact.is_none()
        && let Some((source, finding)) = ir_input(&args.file)?
    {
        let llc = llc.map_or_else(|| Llc::for_target(None, &args.target), Ok)?;
        return reduce_ir(args, &llc, &source, finding.as_ref()).map(|()| Exit::Right);
    }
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

/// The text of a file of LLVM IR, or that of a finding whose pass takes IR.
fn ir_input(path: &Path) -> Result<Option<(String, Option<Finding>)>> {
    if Finding::is_in(path) {
        let finding = Some(Finding::read(path)?).filter(Finding::is_of_ir);
        return Ok(finding.map(|it| (finding::source(path).unwrap_or(it.before.clone()), Some(it))));
    }
    // Standard input can be read only once.
    let input = path.is_file().then(|| read_as_text(path)).transpose()?;
    Ok(input.filter(|input| input.kind == input::Kind::Ir).map(|input| (input.text().into(), None)))
}

fn reduce_ir(args: &Args, llc: &Llc, source: &str, finding: Option<&Finding>) -> Result<()> {
    let mut subject = match finding {
        Some(finding) => IrSubject::of(finding, llc),
        None => {
            let pass = args.passes.clone().context("--passes must name the pass that goes wrong")?;
            IrSubject {
                llc,
                pass,
                target: args.target.read_options(),
                flags: Vec::new(),
                functions: args.check.function.clone(),
            }
        }
    };
    subject.pass = args.passes.clone().unwrap_or(subject.pass);
    subject.flags.extend_from_slice(&args.llc_flag);
    let name = args.file.display().to_string();
    let record = subject.reduce(&name, source, &args.check.checker(), Instant::now() + args.seconds)?;
    let is_right = || format!("{} does not go wrong on {name}", subject.pass);
    let (record, reduced) = record.and_then(|record| Some((record.clone(), record.source?))).with_context(is_right)?;
    if let Some(path) = &args.output {
        output::write(path, reduced.as_bytes())?;
    }
    if let Some(folder) = &args.case {
        keep(folder, finding::of(&record).with_context(is_right)?, vec![llc.dialect().0])?;
    }
    summarize([source, &reduced].map(reduction::ir::size), &record.report.verdict)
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
        if llc.is_none() {
            args.target.withdraw_doubtful_rows();
        }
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
        let mut finding = reduction::finding(trial);
        finding::inherit_source(&mut finding, &args.file);
        keep(folder, finding, trial.run.llc.iter().map(|_| trial.run.before.dialect.0).collect())?;
    }
    summarize([size, trial.run.before.insts().count()], &trial.verdict)
}

fn summarize([size, reduced]: [usize; 2], verdict: &Verdict) -> Result<()> {
    let summary = format!("{size} instructions became {reduced}: {verdict}");
    Ok(writeln!(std::io::stderr(), "{}", summary.lines().map(printable).collect::<Vec<_>>().join("\n"))?)
}

/// A case says which releases are wrong, and nothing of when or where it was found.
fn keep(folder: &Path, mut finding: Finding, wrong_in: Vec<u8>) -> Result<()> {
    let (flags, is_of_ir) = (finding::flags(&finding), finding.is_of_ir());
    let is_kept = |key: &str| ["cause", "mtriple", finding::LLC_FLAGS].contains(&key) || is_of_ir && key == "function";
    let is_from_llc = finding.llc().is_some();
    finding.case.extra.retain(|key, _| is_kept(key));
    finding.case.extra.extend((is_from_llc && !flags.is_empty()).then(|| ("flags".into(), flags.into())));
    finding.case.extra.extend([("wrong_in".into(), wrong_in.into()), ("right_in".into(), Vec::<u8>::new().into())]);
    let written = interrupt::uninterrupted(|| finding.write(folder))?;
    ensure!(written, "{} already holds something", folder.display());
    Ok(())
}
