//! `gcn-tv run`

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use gcn_tv_checker::{Action, Execution, ExecutionError, Finding, State, StateError, execute, execute_ir};
use gcn_tv_mir::{Function, ReadError};
use serde::Serialize;

use crate::exit::Exit;
use crate::input;
use crate::llc::read_as_text;
use crate::options::TargetOptions;
use crate::record::as_ir;
use crate::results::finding;

/// Execute a function on one wave, and show what it stores, exports and returns
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  gcn-tv run kernel.mir --mcpu gfx90a --input state.toml --trace
  gcn-tv run out/findings/NAME          run both sides of a finding on its input

A state file:
  version = 1
  exec = 0xf
  arguments = [{ u64 = 0x1000 }, { u32 = 4 }]
  [registers]
  vgpr0 = { first = 0, step = 1 }
  [[memory]]
  address = 0x1000
  f32 = [1.0, 2.5, -3.0, 0.0]

In a value, ? is a digit that the function leaves undefined, and [0-3] names the lanes that have it.")]
pub struct Args {
    /// MIR, LLVM IR, or the folder of a finding
    file: PathBuf,
    /// The registers and memory on entry [default: a finding's own, or else all lanes active and all values 0]
    #[arg(long, value_name = "STATE")]
    input: Option<PathBuf>,
    /// Show EXEC and the changed lanes after each instruction
    #[arg(long)]
    trace: bool,
    /// The function to run, if the file has several
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Stop after about this many instructions
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    steps: u64,
    /// Print one JSON object a line: one for each traced instruction, and one for each run
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: TargetOptions,
}

/// A line of `--json`.
#[derive(Serialize)]
struct Line<'a, T> {
    file: &'a Path,
    function: &'a str,
    #[serde(flatten)]
    rest: T,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut name = args.function.clone();
    let (files, options, own_state) = if args.file.is_dir() {
        let finding = Finding::read(&args.file)?;
        let [before, wrong] = finding.file_names();
        let before = if args.file.join(before).exists() { before } else { finding::FROM_IR };
        let (names, options) =
            ([before].into_iter().chain(finding.wrong.as_ref().map(|_| wrong)), finding::read_options(&finding));
        name = name.or(finding::text_key(&finding, "function").filter(|_| finding.is_of_ir()).map(Into::into));
        (names.map(|name| args.file.join(name)).collect(), options, finding.state.map(|_| args.file.join("state.toml")))
    } else {
        (vec![args.file.clone()], args.target.read_options(), None)
    };
    let state =
        args.input.as_ref().or(own_state.as_ref()).map_or_else(|| Ok(State::default()), |path| read_state(path))?;
    let mut out = BufWriter::new(io::stdout().lock());
    let mut exit = Exit::Right;
    for file in files {
        let function = choose(read_as_text(&file)?.functions(&options)?, name.as_deref(), &file)?;
        exit = exit.max(run_one(&mut out, args, &file, &function, &state)?);
    }
    out.flush()?;
    Ok(exit)
}

fn read_state(path: &Path) -> Result<State> {
    let text = input::read_text(path)?;
    let state =
        text.parse().map_err(|error: StateError| ReadError::of_pasting(&text).map_or(anyhow!(error), Into::into));
    state.with_context(|| format!("{} is no state file", path.display()))
}

fn choose(mut functions: Vec<Function>, name: Option<&str>, file: &Path) -> Result<Function> {
    let names: Vec<&str> = functions.iter().map(|function| function.name.as_str()).collect();
    let index = match name {
        Some(name) => names
            .iter()
            .position(|other| *other == name)
            .with_context(|| format!("{} has no function `{name}`", file.display()))?,
        None if names.len() == 1 => 0,
        None => bail!(
            "{} has {} functions, such as `{}`; choose one with --function",
            file.display(),
            names.len(),
            names[0]
        ),
    };
    Ok(functions.swap_remove(index))
}

fn run_one(out: &mut impl Write, args: &Args, file: &Path, function: &Function, state: &State) -> Result<Exit> {
    if !args.json {
        writeln!(out, "{}: {}", file.display(), function.name)?;
    }
    let mut written = Ok(());
    let mut show = |action: Action| {
        if written.is_ok() {
            written = if args.json { json(out, file, function, &action) } else { writeln!(out, "{action}") };
        }
    };
    let trace: Option<&mut dyn FnMut(Action)> = args.trace.then_some(&mut show);
    let execution = match as_ir(function) {
        Some(function) => execute_ir(&function, state, args.steps, trace),
        None => execute(function, state, args.steps, trace),
    };
    let execution = match execution {
        Err(ExecutionError::Unsupported(construct)) => {
            let line = construct.line.map(|line| format!(":{line}")).unwrap_or_default();
            eprintln!("{}{line}: unsupported: {}", file.display(), construct.message);
            return Ok(Exit::Unknown);
        }
        execution => execution?,
    };
    written?;
    if args.json {
        json(out, file, function, &execution)?;
    } else {
        print(out, &execution, args.trace)?;
    }
    Ok(if execution.stopped.is_some() { Exit::Unknown } else { Exit::Right })
}

fn json(out: &mut impl Write, file: &Path, function: &Function, rest: impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, &Line { file, function: &function.name, rest })?;
    writeln!(out)
}

fn print(out: &mut impl Write, execution: &Execution, after_trace: bool) -> io::Result<()> {
    if after_trace {
        writeln!(out, "\nobserved:")?;
    }
    execution.events.iter().try_for_each(|event| writeln!(out, "{event}"))?;
    execution.warning.iter().try_for_each(|warning| writeln!(out, "warning: {warning}"))?;
    execution.stopped.iter().try_for_each(|reason| writeln!(out, "no end: {reason}"))
}
