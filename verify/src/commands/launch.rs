//! `gcn-tv launch`, which is also what `gcn-tv clang ...` means.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use gcn_tv_mir::ReadOptions;
use serde::{Deserialize, Serialize};

use crate::exit::Exit;
use crate::input::Input;
use crate::launcher::DeviceJob;
use crate::llc::{Llc, Request, Selection};
use crate::options;
use crate::record::Record;
use crate::results::finding;
use crate::results::folder;
use crate::results::reporter::{counts, describe, printable};
use crate::results::summary::Summary;
use crate::shard::Shard;
use crate::system::interrupt;
use crate::system::jobs::{self, Event, Job};
use crate::system::output;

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

/// What is cached of one device compile.
#[derive(Serialize, Deserialize)]
struct Outcome {
    /// The wrong verdicts, as they are printed.
    wrong: Vec<String>,
    summary: Summary,
}

/// Whether a first argument names a compiler, and no subcommand.
pub fn is_compiler(word: &OsStr) -> bool {
    let name = Path::new(word).file_name().unwrap_or_default().to_string_lossy();
    let is_path = word.as_encoded_bytes().contains(&b'/');
    !name.starts_with('-') && (is_path || ["clang", "cc", "++"].iter().any(|part| name.contains(part)))
}

pub fn run(args: &Args) -> Result<Exit> {
    let (compiler, arguments) = (Path::new(&args.command[0]), &args.command[1..]);
    let status = Command::new(compiler).args(arguments).status();
    let status = status.with_context(|| format!("cannot run {}", compiler.display()))?;
    if !status.success() {
        interrupt::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1));
    }
    for job in DeviceJob::list(compiler, arguments) {
        let said = check(args, &job).unwrap_or_else(|error| printable(&format!("not checked: {error:#}")));
        _ = writeln!(anstream::stderr(), "gcn-tv: {} for {}: {said}", printable(job.source()), job.cpu());
    }
    Ok(Exit::Right)
}

fn check(args: &Args, job: &DeviceJob) -> Result<String> {
    let input = Input::new(job.source().into(), job.ir()?)?;
    let llc = Llc::find(args.llc.clone().or_else(|| job.own_llc()).as_deref())?;
    let request = Request {
        llc: &llc,
        target: ReadOptions::for_cpu(job.cpu()),
        flags: job.llc_flags(),
        selection: Selection::new(&args.passes),
        functions: &[],
        limit: args.timeout,
    };
    let entry = cache_entry(args, &request, &input);
    let cached = entry.as_ref().and_then(|path| serde_json::from_slice::<Outcome>(&fs::read(path).ok()?).ok());
    // The cache holds no findings, so a wrong run is checked again where its finding is wanted.
    let cached = cached.filter(|outcome| outcome.wrong.is_empty() || args.out.is_none());
    let is_cached = cached.is_some();
    let outcome = cached.map_or_else(|| check_anew(args, &request, &input), Ok)?;
    if let Some(path) = entry.filter(|_| !is_cached) {
        // A cache that cannot be written only costs time.
        _ = fs::create_dir_all(path.with_file_name(""));
        _ = output::write(&path, &serde_json::to_vec(&outcome)?);
    }
    if let Some(folder) = &args.out {
        outcome.summary.clone().about([std::path::absolute(job.source())?, job.cpu().into()]).save(folder)?;
    }
    for verdict in &outcome.wrong {
        _ = writeln!(anstream::stderr(), "gcn-tv: {verdict}");
    }
    let counts = counts(&outcome.summary).unwrap_or_else(|| "nothing to check".into());
    Ok(format!("{counts}{}", if is_cached { " (cached)" } else { "" }))
}

/// The file for the verdicts on this IR by these builds of gcn-tv and llc.
fn cache_entry(args: &Args, request: &Request, input: &Input) -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = || Some(variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?.join("gcn-tv"));
    // A local build changes without a new version.
    let stamp = |program: &Path| fs::metadata(program).and_then(|file| Ok((file.len(), file.modified()?))).ok();
    let own = (env!("CARGO_PKG_VERSION"), stamp(&std::env::current_exe().ok()?));
    let llc = (request.llc.version(), request.llc.location().and_then(|path| stamp(&path)));
    let settings = format!("{:?}", (own, llc, &request.target, &request.flags, &request.selection, request.limit));
    let key = crate::system::digest(&[settings.as_bytes(), input.name.as_bytes(), &input.bytes]);
    Some(args.cache.clone().or_else(usual)?.join(key + ".json"))
}

fn check_anew(args: &Args, request: &Request, input: &Input) -> Result<Outcome> {
    let mut runs = request.pipeline(input, None, None)?;
    if let Some(error) = runs.errors.pop() {
        return Err(error);
    }
    let mut options = gcn_tv_checker::Options::default();
    options.time_limit = args.timeout;
    let mut checked: Vec<Result<Record>> = Vec::new();
    let expand = |candidate: crate::llc::Candidate| {
        let result = candidate.check(&options).map(|(run, report)| Record::new(&input.name, run, report));
        vec![Box::new(|| result) as Job<_>]
    };
    jobs::in_order(args.jobs.into(), runs.candidates.into_iter(), expand, |event| {
        if let Event::Result(record) = event {
            checked.push(record);
        }
    });
    let mut outcome = Outcome { wrong: Vec::new(), summary: Summary::new("launch", Shard::default()) };
    for record in checked {
        let record = record?;
        outcome.summary.add(record.pass().unwrap_or_default(), record.target(), record.report.verdict.name());
        if let Some(run) = &record.evidence {
            outcome.wrong.push(describe(&record));
            if let Some(folder) = &args.out {
                folder::save(folder, finding::new(run, &record.report.verdict))?;
            }
        }
    }
    outcome.summary.finished = true;
    Ok(outcome)
}
