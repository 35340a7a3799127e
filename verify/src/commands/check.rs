//! `gcn-tv check`

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use gcn_tv_mir::{Function, ReadOptions};

use crate::exit::Exit;
use crate::finished::{ToolOptions, is_finished};
use crate::input::{self, Input, Kind};
use crate::kernel_check::Pair;
use crate::llc::{as_text, is_transform, read_as_text};
use crate::options::{CheckOptions, ReportOptions, TargetOptions};
use crate::record::{PassRun, Record};
use crate::results::reporter::{Entry, Reporter, ready};
use crate::shard::Shard;
use crate::skip;
use crate::stage::known_pass;
use crate::system::jobs::Job;

/// Decide whether the functions of one file refine those of another: MIR, LLVM IR, or any code that was made of IR
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -run-pass=si-fold-operands before.mir -o after.mir
  gcn-tv check before.mir after.mir --mcpu gfx90a
  gcn-tv check kernel.ll optimized.ll --mcpu gfx90a
  gcn-tv check kernel.ll selected.mir
  gcn-tv check kernel.ll kernel.hsaco     also assembly, from any compiler")]
pub struct Args {
    /// The input of a pass, or - for standard input
    before: PathBuf,
    /// Its output. Functions pair up by name
    after: PathBuf,
    /// The pass that made AFTER, as llc's -stop-after names it. AFTER then owes what code at that point owes
    #[arg(long, value_name = "PASS")]
    after_pass: Option<String>,
    #[command(flatten)]
    tools: ToolOptions,
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    check: CheckOptions,
    #[command(flatten)]
    report: ReportOptions,
}

/// The passes in a list such as `-run-pass` or `-stop-after` takes. A misspelt name would owe nothing, so it is refused.
fn passes(list: &str) -> Result<String> {
    let names = list.split(',').map(str::trim).filter(|name| is_transform(name) && name.parse::<u32>().is_err());
    let known = |name| {
        known_pass(name).with_context(|| {
            format!("unknown machine pass `{name}`; for a pass that LLVM 22 lacks, name the one that runs before it")
        })
    };
    let names: Vec<_> = names.map(known).collect::<Result<_>>()?;
    ensure!(!names.is_empty(), "no pass among these changes code");
    Ok(names.join(","))
}

pub fn run(args: &Args) -> Result<Exit> {
    args.target.withdraw_doubtful_rows();
    ensure!(args.before.as_os_str() != "-" || args.after.as_os_str() != "-", "only one file can be standard input");
    let (before, bytes) = (read_as_text(&args.before)?, input::read_bytes(&args.after)?);
    if before.kind == Kind::Ir && is_finished(&bytes) {
        return check_finished(args, &before, bytes);
    }
    let after = as_text(Input::new(args.after.display().to_string(), bytes)?)?;
    ensure!(
        before.kind == Kind::Ir || after.kind != Kind::Ir,
        "{} is LLVM IR, which no pass makes of MIR; the input comes first",
        after.name
    );
    // LLVM IR owes nothing, whatever pass made it.
    let named = |list: &String| if after.kind == Kind::Ir { Ok(list.clone()) } else { passes(list) };
    let pass = args.after_pass.as_ref().map(named).transpose().context("--after-pass")?;
    let [inputs, outputs] = read_both(&before, &after, &args.target.read_options())?;
    args.check.require_functions(&inputs, &before.name)?;

    let mut outputs: HashMap<_, _> = outputs.into_iter().map(|function| (function.name.clone(), function)).collect();
    let wanted = inputs.into_iter().filter(|function| args.check.wants(&function.name));
    let pairs: Vec<_> = wanted.map(|input| (outputs.remove(&input.name), input)).collect();
    let (file, options) = (&before.name, &args.check.checker());
    let mut reporter = Reporter::new("check", &args.report, Shard::default())?;
    reporter.run(&args.check, pairs, "functions", |(output, input)| {
        if output.is_none() && input.is_ir() && input.is_local() {
            bail!(skip::Kind::NotApplicable.because("it is local, and only the input has it").at(&input.name));
        }
        let output = output.with_context(|| format!("{} has no function `{}`", after.name, input.name))?;
        let run = PassRun { pass: pass.clone(), ..pair(input, output)? };
        let report = run.check(options);
        Ok(vec![Box::new(move || Record::new(file, run, report).into()) as Job<Entry>])
    });
    let mut extra: Vec<_> = outputs.keys().filter(|name| args.check.wants(name)).collect();
    extra.sort();
    for name in extra {
        reporter.add(match before.kind == Kind::Ir && outputs[name].is_local() {
            true => skip::Kind::Unchecked.because("it is local, and only the output has it").at(name).into(),
            false => Entry::Error(anyhow!("{file} has no function `{name}`")),
        });
    }
    reporter.finish()
}

fn check_finished(args: &Args, before: &Input, bytes: Vec<u8>) -> Result<Exit> {
    ensure!(args.after_pass.is_none(), "finished code owes what all passes do; leave out --after-pass");
    let object = args.tools.tools().read(&args.after, bytes, &args.target)?;
    let name = args.after.display().to_string();
    let target = object.functions.first().with_context(|| format!("{name} has no code"))?.function.target;
    let mut inputs = before.functions(&ReadOptions::for_target(target, args.target.read_options().dialect))?;
    args.check.require_functions(&inputs, &before.name)?;
    inputs.retain(|input| args.check.wants(&input.name));
    let (options, mut reporter) = (&args.check.checker(), Reporter::new("check", &args.report, Shard::default())?);
    reporter.run(&args.check, inputs, "functions", |input| {
        let index = object.functions.iter().position(|it| it.function.name == input.name);
        if index.is_none() && input.is_local() {
            bail!(skip::Kind::NotApplicable.because("it is local, and only the input has it").at(&input.name));
        }
        let index = index.with_context(|| format!("{name} has no function `{}`", input.name))?;
        let record = Pair { input, object: &object, index, dynamic_lds: None, out: args.report.out.as_deref() }
            .check(&name, options, 0.5)?;
        Ok(vec![ready(record.into())])
    });
    reporter.finish()
}

/// Reads both files. llc's output names its target, so its input need not.
fn read_both(before: &Input, after: &Input, options: &ReadOptions) -> Result<[Vec<Function>; 2]> {
    let borrowing = |input: &Input, other: &[Function]| {
        input.functions(&ReadOptions { as_llc: true, ..ReadOptions::for_target(other[0].target, options.dialect) })
    };
    let read = |input: &Input| input.functions(options);
    match (read(before), read(after)) {
        (Ok(inputs), Ok(outputs)) => Ok([inputs, outputs]),
        (Ok(inputs), Err(_)) => borrowing(after, &inputs).map(|outputs| [inputs, outputs]),
        (Err(_), Ok(outputs)) => borrowing(before, &outputs).map(|inputs| [inputs, outputs]),
        (Err(error), Err(_)) => Err(error),
    }
}

fn pair(mut before: Function, after: Function) -> Result<PassRun> {
    ensure!(
        before.target.to_string() == after.target.to_string() || before.target == after.target,
        "`{}` is for {} in one file and for {} in the other; say which with --mcpu and --mattr",
        before.name,
        before.target,
        after.target
    );
    // llc writes down the triple and the features that its flags gave it.
    before.target = after.target;
    Ok(PassRun { pass: None, instance: 0, before: Arc::new(before), after: Ok(Arc::new(after)), llc: None })
}
