//! The command line. Each subcommand has a file, with its `Args` and its `run`.

mod check;
mod completions;
mod fuzz;
mod launch;
mod lit;
mod llc;
mod opt;
mod prove;
mod reduce;
mod replay;
mod report;
mod run;
mod upstream;

use std::process::ExitCode;

use clap::Parser;

use crate::exit::Exit;
use crate::results::reporter;
use crate::system::interrupt;

/// Proves or refutes optimizations of AMD GPU machine code
#[derive(Parser)]
#[command(
    name = "gcn-tv",
    version,
    after_help = "\
Examples:
  gcn-tv llc kernel.ll --mcpu gfx90a --passes all    which pass broke my kernel?
  gcn-tv check before.mir after.mir --mcpu gfx1100   is this change right?
  gcn-tv lit llvm/test/CodeGen/AMDGPU --llc build/bin/llc --baseline llc-22
                                                     is my LLVM patch right?
  gcn-tv clang -c kernel.cl ...                      check a build as it runs

Exit status: 0 identical or proved; 1 refuted, illegal or crashed; 2 bad usage or input; 3 unproved or unsupported."
)]
enum Command {
    Check(check::Args),
    Llc(llc::Args),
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
    Completions(completions::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| launch::is_compiler(first)) {
        arguments.insert(1, "launch".into());
    }
    let command = Command::parse_from(arguments);
    let outcome = interrupt::install().map_err(anyhow::Error::from).and_then(|()| match command {
        Command::Check(args) => check::run(&args),
        Command::Llc(args) => llc::run(&args),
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
        Command::Completions(args) => completions::run(&args),
    });
    outcome.inspect_err(reporter::print_error).unwrap_or(Exit::Error).into()
}
