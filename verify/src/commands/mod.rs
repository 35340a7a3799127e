//! The command line. Each subcommand has a file, with its `Args` and its `run`.

mod check;
mod completions;
mod fuzz;
mod grid;
mod launch;
mod lint;
mod lit;
mod llc;
mod opt;
mod paths;
mod prove;
mod reduce;
mod replay;
mod report;
mod run;
mod table;
mod triton;
mod upstream;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::exit::Exit;
use crate::system::interrupt;
use crate::system::messages::{print_error, warn};

/// Proves or refutes optimizations of AMD GPU machine code
#[derive(Parser)]
#[command(
    name = "gcn-tv",
    version,
    after_help = "\
Examples:
  gcn-tv llc kernel.ll --mcpu gfx90a --whole         which pass broke my kernel?
  gcn-tv check before.mir after.mir --mcpu gfx1100   is this change right?
  gcn-tv lint kernel.s --mcpu gfx942                 does my assembly lack a wait?
  gcn-tv triton                                      are my Triton kernels compiled right?
  gcn-tv lit llvm/test/CodeGen/AMDGPU --llc build/bin/llc --baseline llc-22
                                                     is my LLVM patch right?
  gcn-tv clang -c kernel.cl ...                      check a build as it runs

Exit status: 0 identical or proved; 1 refuted, illegal or crashed; 2 bad usage or input; 3 unproved, unsupported or not checked."
)]
enum Command {
    Check(check::Args),
    Llc(llc::Args),
    Lint(lint::Args),
    Triton(triton::Args),
    Opt(opt::Args),
    Prove(prove::Args),
    Run(run::Args),
    Lit(lit::Args),
    Launch(launch::Args),
    Report(report::Args),
    Fuzz(fuzz::Args),
    Reduce(reduce::Args),
    Replay(replay::Args),
    Upstream(upstream::Args),
    Table(table::Args),
    Completions(completions::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| launch::is_compiler(first)) {
        arguments.insert(1, "launch".into());
    }
    if let Err(error) = interrupt::install() {
        warn(&format!("Ctrl-C may leave a file half written: {error}"));
    }
    run(&arguments).inspect_err(print_error).unwrap_or(Exit::Error).into()
}

/// An empty variable is an unset one.
fn without_empty_variable(option: clap::Arg) -> clap::Arg {
    let is_empty = option.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
    if is_empty { option.env(None) } else { option }
}

fn run(arguments: &[OsString]) -> Result<Exit> {
    let parser = Command::command().mut_subcommands(|command| command.mut_args(without_empty_variable));
    let matches = match parser.try_get_matches_from(arguments) {
        Ok(matches) => matches,
        Err(error) => {
            let is_launch = error.use_stderr() && arguments.get(1).is_some_and(|command| command == "launch");
            let launched = is_launch.then(|| launch::run_despite(&error, &arguments[2..]));
            return launched.flatten().unwrap_or_else(|| error.exit());
        }
    };
    matches.subcommand().map(|(name, own)| paths::require_apart(name, own)).transpose()?;
    match Command::from_arg_matches(&matches)? {
        Command::Check(args) => check::run(&args),
        Command::Llc(args) => llc::run(&args),
        Command::Lint(args) => lint::run(&args),
        Command::Triton(args) => triton::run(&args),
        Command::Opt(args) => opt::run(&args),
        Command::Prove(args) => prove::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Lit(args) => lit::run(&args),
        Command::Launch(args) => launch::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Fuzz(args) => fuzz::run(&args),
        Command::Reduce(args) => reduce::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Upstream(args) => upstream::run(&args),
        Command::Table(args) => table::run(&args),
        Command::Completions(args) => completions::run(&args),
    }
}
