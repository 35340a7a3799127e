//! Runs `llc`. It is never linked, so any release or local build serves.
//!
//! Input goes through a pipe, so there is no temporary file to leave behind.

mod batch;
mod candidate;
mod chain;
mod complaints;
mod end_to_end;
mod front;
mod last_stage;
mod listing;
mod passes;
mod pipeline;
mod request;
mod series;
mod stretch;
mod table;
mod trace;
mod whole;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use gcn_tv_mir::Dialect;

pub use self::batch::target_flags;
pub(crate) use self::batch::{is_bound, pass_flags};
pub use self::candidate::Candidate;
pub(crate) use self::end_to_end::Ending;
use self::listing::Listing;
pub(crate) use self::passes::{ALL, is_transform};
pub use self::passes::{DEFAULT_PASSES, Selection};
pub(crate) use self::request::legacy_name;
pub use self::request::{Request, Runs};
pub(crate) use self::series::Series;
pub(crate) use self::table::withdraw_rows_of_any_build;
use crate::input::{Input, Kind, warn_if_newer};
use crate::options::TargetOptions;
pub use crate::record::Invocation;
pub use crate::system::process::Failure;
use crate::system::process::{Output, run_program};

/// The limit for a run that compiles nothing, and what starting llc may add to any other limit.
const START_LIMIT: Duration = Duration::from_secs(20);

/// An `llc` that is known to start.
#[derive(Debug)]
pub struct Llc {
    program: PathBuf,
    version: String,
    dialect: Dialect,
    /// Its shortest run so far. The first may have had to wait for the disk.
    shortest_run: Mutex<Duration>,
    /// The features that the user asked for, which it must know.
    required_features: Vec<String>,
    /// The passes that it runs, by its flags.
    listings: Mutex<HashMap<Vec<String>, Arc<Listing>>>,
}

pub(crate) fn locate(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return Some(program.into());
    }
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// Reads a file, and turns bitcode into text with the `llvm-dis` beside the default llc.
pub(crate) fn read_as_text(path: &Path) -> Result<Input> {
    as_text(Input::read(path)?)
}

/// The same for a file that is read already.
pub(crate) fn as_text(input: Input) -> Result<Input> {
    if input.kind != Kind::Bitcode {
        return Ok(input);
    }
    let text = Llc::find(None).ok().and_then(|llc| llc.disassemble(&input.bytes));
    let text =
        text.with_context(|| format!("{} is bitcode that no llvm-dis here can read; give it as text", input.name))?;
    Input::new(input.name, text.into())
}

impl Llc {
    /// The llc at `path`, or else `llc-22` or `llc` on PATH.
    pub fn find(path: Option<&Path>) -> Result<Self> {
        if let Some(path) = path {
            return Self::start(path);
        }
        match ["llc-22", "llc"].into_iter().find(|name| locate(Path::new(name)).is_some()) {
            Some(name) => Self::start(Path::new(name)),
            None => bail!("neither llc-22 nor llc is on PATH; install LLVM 22, or name an llc with --llc"),
        }
    }

    /// As [`Self::find`], for the target that the user has named.
    pub(crate) fn for_target(path: Option<&Path>, target: &TargetOptions) -> Result<Self> {
        let features = target.mattr.iter().flat_map(|features| features.split(','));
        let required_features = features.map(|feature| feature.trim().into()).collect();
        let llc = Self { required_features, ..Self::find(path)?.with_dialect(target.llvm_version) };
        // Code for a feature that llc ignores may crash it, which would hide the cause.
        if let Some(features) = &target.mattr
            && let Err(failure) = llc.run(&["-mtriple=amdgcn".into(), format!("-mattr={features}")], b"", START_LIMIT)
            && failure.is_about_target()
        {
            bail!("{}: {failure}", llc.program.display());
        }
        Ok(llc)
    }

    fn start(program: &Path) -> Result<Self> {
        let (name, start) = (program.display(), Instant::now());
        let output =
            run_program(program, &["--version"], b"", START_LIMIT).with_context(|| format!("cannot run {name}"))?;
        let text = String::from_utf8_lossy(&output.stdout);
        let version = text.split_once("LLVM version ").and_then(|(_, rest)| rest.split_whitespace().next());
        let Some((version, major)) = version.and_then(|full| Some((full, full.split('.').next()?.parse().ok()?)))
        else {
            bail!("{name} is no llc: its --version names no LLVM version");
        };
        if major < 13 {
            bail!("{name} is LLVM {version}; the oldest that is supported is 13");
        }
        if text.contains("Registered Targets") && !text.contains("amdgcn") {
            bail!("{name} was built without the AMDGPU target");
        }
        warn_if_newer(&name.to_string(), Dialect(major));
        let llc = Self {
            required_features: Vec::new(),
            program: program.into(),
            version: version.into(),
            dialect: Dialect(major),
            shortest_run: Mutex::new(start.elapsed()),
            listings: Mutex::default(),
        };
        llc.withdraw_rows();
        Ok(llc)
    }

    /// Takes its MIR as that of another release, where one is given. A build between releases may need that.
    pub fn with_dialect(self, dialect: Option<Dialect>) -> Self {
        Self { dialect: dialect.unwrap_or(self.dialect), ..self }
    }

    /// The program, as it was named.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// The file that the name stands for.
    pub fn location(&self) -> Option<PathBuf> {
        locate(&self.program)
    }

    /// Each `llc-N` on PATH that is of another release.
    pub(crate) fn other_releases(&self) -> Vec<Self> {
        let names =
            (13..=Dialect::default().0).filter(|&it| it != self.dialect.0).map(|release| format!("llc-{release}"));
        names.filter_map(|name| Self::start(&locate(Path::new(&name))?).ok()).collect()
    }

    /// Another tool of its release, such as `opt`.
    pub(crate) fn companion(&self, name: &str) -> Option<PathBuf> {
        let beside = self.location().and_then(|path| path.canonicalize().ok()).map(|path| path.with_file_name(name));
        beside.filter(|path| path.is_file()).or_else(|| locate(Path::new(&format!("{name}-{}", self.dialect.0))))
    }

    /// Bitcode as text, with the order of its use lists, on which llc's code may depend.
    fn disassemble(&self, bitcode: &[u8]) -> Option<String> {
        let flags = ["--preserve-ll-uselistorder", "-o", "-", "-"];
        String::from_utf8(run_program(&self.companion("llvm-dis")?, &flags, bitcode, START_LIMIT * 3).ok()?.stdout).ok()
    }

    /// Whether it has a machine pass of this name, under either pass manager.
    pub(crate) fn has_pass(&self, name: &str) -> bool {
        let flags = |flag| ["-mtriple=amdgcn".into(), "-x=mir".into(), format!("{flag}={name}")];
        ["-run-pass", "-passes"].into_iter().any(|flag| self.run(&flags(flag), b"", START_LIMIT).is_ok())
    }

    /// Its version, such as `22.1.8`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The MIR that it reads and writes.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// About how long it takes to start and end, which tells a debug build from a release.
    pub(crate) fn start_time(&self) -> Duration {
        *self.shortest_run.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The record of a run with these flags beside the target and the passes.
    pub fn invocation(&self, flags: &[String]) -> Invocation {
        Invocation { program: self.program.display().to_string(), version: self.version.clone(), flags: flags.into() }
    }

    /// Runs it from standard input to standard output.
    fn run(&self, flags: &[String], input: &[u8], limit: Duration) -> Result<Output, Failure> {
        let flags: Vec<&str> = flags.iter().map(String::as_str).chain(["-o", "-", "-"]).collect();
        let start = Instant::now();
        let output = run_program(&self.program, &flags, input, limit)?;
        let mut shortest = self.shortest_run.lock().unwrap_or_else(PoisonError::into_inner);
        *shortest = start.elapsed().min(*shortest);
        self.heed_warnings(&output.stderr)?;
        Ok(output)
    }
}
