//! `gcn-tv launch`, which is also what `gcn-tv clang ...` means.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::exit::Exit;
use crate::launcher::{DeviceJob, Launcher, say};
use crate::llc::Selection;
use crate::options;
use crate::system::interrupt;
use crate::system::messages::printable;

/// Run a compiler, and then check the device code of its OpenCL and HIP compiles
///
/// The compiler's outputs and status stay as they are; verdicts go to standard error. The word `launch` may be left
/// out before a compiler, and the options then come from the environment.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  gcn-tv clang -O2 -target amdgcn-amd-amdhsa -mcpu=gfx90a -c kernel.cl
  cmake -B build -DCMAKE_HIP_COMPILER_LAUNCHER='gcn-tv;launch;--out;/path/to/results'")]
pub struct Args {
    /// The llc to run [default: the one beside the compiler, or else llc-22 or llc on PATH]
    #[arg(long, value_name = "PATH", env = "GCN_TV_LLC")]
    llc: Option<PathBuf>,
    /// The passes, or `all` [default: those that `gcn-tv opt` has]
    #[arg(long, value_name = "A,B", value_delimiter = ',', env = "GCN_TV_PASSES")]
    passes: Vec<String>,
    /// Check every stage of the compile, whatever --passes says, and end with a line for each function
    #[arg(long, env = "GCN_TV_WHOLE", value_parser = clap::builder::BoolishValueParser::new())]
    whole: bool,
    /// The time limit for each function and pass
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = options::seconds, env = "GCN_TV_TIMEOUT")]
    timeout: Duration,
    /// The number of threads. The build runs its compiles side by side already
    #[arg(long, value_name = "N", default_value = "1", env = "GCN_TV_JOBS")]
    jobs: u16,
    /// Keep findings and counts in this folder, for `run`, `replay` and `report`
    #[arg(long, value_name = "DIR", env = "GCN_TV_OUT")]
    out: Option<PathBuf>,
    /// Where verdicts are cached [default: gcn-tv in $XDG_CACHE_HOME or ~/.cache]
    #[arg(long, value_name = "DIR", env = "GCN_TV_CACHE")]
    cache: Option<PathBuf>,
    /// The compiler and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Whether a first argument names a compiler, and no subcommand.
pub fn is_compiler(word: &OsStr) -> bool {
    let name = Path::new(word).file_name().unwrap_or_default().to_string_lossy();
    let is_path = word.as_encoded_bytes().contains(&b'/');
    !name.starts_with('-') && (is_path || ["clang", "cc", "++"].iter().any(|part| name.contains(part)))
}

pub fn run(args: &Args) -> Result<Exit> {
    let launcher = Launcher {
        llc: args.llc.as_deref(),
        selection: Selection::new(&args.passes),
        is_whole: args.whole,
        limit: args.timeout,
        threads: args.jobs.into(),
        out: args.out.as_deref(),
        cache: args.cache.as_deref(),
    };
    compile(&args.command)?.iter().for_each(|job| launcher.report(job));
    Ok(Exit::Right)
}

/// Runs the compiler among the launcher's `arguments`, whose settings are wrong. `None` means that there is none.
pub fn run_despite(error: &clap::Error, arguments: &[OsString]) -> Option<Result<Exit>> {
    let is_program = |word: &OsStr| {
        let is_executable = |file: std::fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
        let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
        let here = word.as_encoded_bytes().contains(&b'/').then(PathBuf::new);
        here.iter().chain(&folders).any(|folder| folder.join(word).metadata().is_ok_and(is_executable))
    };
    // The value of an option may name a program too, but no compiler.
    let is_value = |at: usize| {
        at > 0 && arguments[at - 1].to_str().is_some_and(|it| it.starts_with("--") && it != "--" && !it.contains('='))
    };
    let is_command = |at: usize| !is_value(at) || arguments[at - 1] != "--llc" && is_compiler(&arguments[at]);
    let start = (0..arguments.len()).find(|&at| is_program(&arguments[at]) && is_command(at))?;
    let cause = error.to_string();
    let cause = cause.lines().next().unwrap_or_default().trim_start_matches("error: ");
    Some(compile(&arguments[start..]).map(|_| {
        say(&printable(&format!("not checked: an option or a GCN_TV_ variable is wrong: {cause}")));
        Exit::Right
    }))
}

/// Runs the compiler, and gives its device jobs. If it fails, so does this process.
fn compile(command: &[OsString]) -> Result<Vec<DeviceJob>> {
    let (compiler, arguments) = (Path::new(&command[0]), &command[1..]);
    let status = Command::new(compiler).args(arguments).status();
    let status = status.with_context(|| format!("cannot run {}", compiler.display()))?;
    if !status.success() {
        interrupt::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1));
    }
    Ok(DeviceJob::list(compiler, arguments))
}
