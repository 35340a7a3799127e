//! `gcn-tv run`

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use gcn_tv_checker::{Action, Execution, ExecutionError, Finding, State, StateError, execute, execute_ir};
use gcn_tv_grid::{IrKernel, Kernel, Places, first_wave};
use gcn_tv_lint::read::Loaded;
use gcn_tv_mir::{CallingConvention, Function, ReadError};
use gcn_tv_semantics::lower::{Unsupported, lower};
use serde::Serialize;

use super::grid;
use crate::exit::Exit;
use crate::finished::{Object, ToolOptions, is_finished};
use crate::input::{self, Input};
use crate::llc::as_text;
use crate::options::TargetOptions;
use crate::record::as_ir;
use crate::results::finding;

const STEPS: u64 = 1_000_000;

/// Execute a function on one wave, or a kernel on a whole grid
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  gcn-tv run kernel.mir --mcpu gfx90a --input state.toml --trace
  gcn-tv run out/findings/NAME          run both sides of a finding on its input
  gcn-tv run add.hsaco --grid 4 --arg x.npy --arg y.npy --arg sum.npy --arg 1000 --out results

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
    /// MIR, LLVM IR, assembly, a code object, or the folder of a finding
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
    /// Stop after about this many instructions of the wave, or of one workgroup [default: a million; for a grid, 100 million]
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
    /// Print one JSON object a line: one for each traced instruction, and one for each run
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tools: ToolOptions,
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    grid: grid::Args,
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
    args.target.withdraw_doubtful_rows();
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
        let bytes = input::read_bytes(&file)?;
        if is_finished(&bytes) {
            exit = exit.max(run_finished(&mut out, args, &file, bytes, &state)?);
            continue;
        }
        let mut functions = as_text(Input::new(file.display().to_string(), bytes)?)?.functions(&options)?;
        let names: Vec<_> = functions.iter().map(|function| function.name.as_str()).collect();
        let function = functions.swap_remove(choose(&names, name.as_deref(), &file)?);
        exit = exit.max(match args.grid.grid {
            Some(_) => run_ir_grid(&mut out, args, &file, &function)?,
            None => run_one(&mut out, args, &file, &function, &state)?,
        });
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

fn choose(names: &[&str], name: Option<&str>, file: &Path) -> Result<usize> {
    Ok(match name {
        Some(name) => names
            .iter()
            .position(|other| *other == name)
            .with_context(|| format!("{} has no function `{name}`", file.display()))?,
        None if names.len() == 1 => 0,
        None if names.is_empty() => bail!("{} has no code", file.display()),
        None => bail!(
            "{} has {} functions, such as `{}`; choose one with --function",
            file.display(),
            names.len(),
            names[0]
        ),
    })
}

fn run_finished(out: &mut impl Write, args: &Args, file: &Path, bytes: Vec<u8>, state: &State) -> Result<Exit> {
    let Object { bytes, functions } = args.tools.tools().read(file, bytes, &args.target)?;
    let names: Vec<_> = functions.iter().map(|it| it.function.name.as_str()).collect();
    let kernels: Vec<_> =
        functions.iter().filter(|it| it.listing.is_kernel()).map(|it| it.function.name.as_str()).collect();
    let name = args.function.as_deref().or(kernels.first().copied().filter(|_| kernels.len() == 1));
    let loaded =
        Loaded::new(&bytes, &functions, choose(&names, name, file)?).with_context(|| file.display().to_string())?;
    let function = &loaded.function;
    if args.grid.grid.is_none() {
        let state = state.in_surroundings(&first_wave(&loaded));
        return run_one(out, args, file, function, &state);
    }
    ensure!(loaded.signature.is_some(), "`{}` has no kernel descriptor, so it cannot be launched", function.name);
    match lower(function, &[]) {
        Ok(program) => run_grid(out, args, file, function, &Kernel::loaded(&loaded, &program), &|site| {
            loaded.site(site).to_string()
        }),
        Err(construct) => Ok(refuse(file, &construct)),
    }
}

fn run_ir_grid(out: &mut impl Write, args: &Args, file: &Path, function: &Function) -> Result<Exit> {
    let ir = as_ir(function)
        .with_context(|| format!("--grid takes LLVM IR, assembly or a code object, and {} is MIR", file.display()))?;
    ensure!(
        function.abi.convention == CallingConvention::Kernel,
        "`{}` is no kernel, so it cannot be launched",
        ir.name
    );
    match IrKernel::new(&ir.module, &ir.name, ir.target, None) {
        Ok(kernel) => run_grid(out, args, file, function, &kernel.kernel(), &|site| kernel.place(site)),
        Err(construct) => Ok(refuse(file, &construct)),
    }
}

fn refuse(file: &Path, construct: &Unsupported) -> Exit {
    eprintln!("{}: unsupported: {construct}", file.display());
    Exit::Unknown
}

fn run_grid(
    out: &mut impl Write,
    args: &Args,
    file: &Path,
    function: &Function,
    kernel: &Kernel,
    places: &Places,
) -> Result<Exit> {
    let outcome = args.grid.run(kernel, places, args.steps.unwrap_or(100 * STEPS))?;
    match args.json {
        true => json(out, file, function, &outcome)?,
        false => write!(out, "{}: {}\n{outcome}", file.display(), function.name)?,
    }
    Ok(outcome.exit)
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
        Some(function) => execute_ir(&function, state, args.steps.unwrap_or(STEPS), trace),
        None => execute(function, state, args.steps.unwrap_or(STEPS), trace),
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
