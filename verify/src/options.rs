//! The options that several commands share.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use gcn_tv_mir::{Dialect, Function, ReadOptions, Target};

/// The GPU and the dialect of the input.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Target")]
pub struct TargetOptions {
    /// The processor or target id, such as gfx90a or gfx90a:xnack- [default: the function's "target-cpu" attribute]
    #[arg(long, value_name = "CPU", value_parser = processor)]
    pub mcpu: Option<String>,
    /// Features, such as +wavefrontsize64 [default: the function's "target-features" attribute]
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    pub mattr: Option<String>,
    /// The triple [default: the IR's, or else amdgcn-amd-amdhsa]
    #[arg(long, value_name = "TRIPLE")]
    pub mtriple: Option<String>,
    /// The LLVM release whose MIR is read [default: that of llc where one runs, or else 22]
    #[arg(long, value_name = "MAJOR", value_parser = dialect)]
    pub llvm_version: Option<Dialect>,
}

fn processor(name: &str) -> Result<String> {
    Target::new(name, "")?;
    Ok(name.into())
}

fn dialect(version: &str) -> Result<Dialect> {
    match version.split('.').next().unwrap_or_default().parse() {
        Ok(major @ 13..) => {
            crate::input::warn_if_newer("the MIR", Dialect(major));
            Ok(Dialect(major))
        }
        _ => bail!("expected a release of LLVM from 13 on, such as 22"),
    }
}

impl TargetOptions {
    /// For a command that runs no llc, and so does not know whose MIR it reads.
    pub(crate) fn withdraw_doubtful_rows(&self) {
        crate::llc::withdraw_rows_of_any_build(self.llvm_version.unwrap_or_default());
    }

    /// How to read the user's MIR.
    pub fn read_options(&self) -> ReadOptions {
        ReadOptions {
            cpu: self.mcpu.clone(),
            features: self.mattr.clone(),
            triple: self.mtriple.clone(),
            dialect: self.llvm_version.unwrap_or_default(),
            as_llc: false,
        }
    }
}

/// Which functions are checked, and with how much effort.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Checking")]
pub struct CheckOptions {
    /// Take only the function with this name; may be repeated
    #[arg(long, value_name = "NAME")]
    pub function: Vec<String>,
    /// The time limit for each function and pass
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    pub timeout: Duration,
    /// The number of threads [default: one for each core]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZero<u16>>,
    /// Write each solver query into this folder as SMT-LIB
    #[arg(long, value_name = "DIR", value_parser = created_folder)]
    pub emit_smt: Option<PathBuf>,
}

fn created_folder(path: &str) -> Result<PathBuf> {
    std::fs::create_dir_all(path)?;
    Ok(path.into())
}

/// Parses a positive number of seconds, up to a year.
pub fn seconds(text: &str) -> Result<Duration> {
    match text.parse::<f64>() {
        Ok(seconds) if seconds > 0.0 => Ok(Duration::from_secs_f64(seconds.min(365.0 * 86_400.0))),
        _ => bail!("expected a number of seconds above 0"),
    }
}

impl CheckOptions {
    /// The number of threads.
    pub fn threads(&self) -> usize {
        self.jobs.map(NonZero::from).or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get)
    }

    /// The checker's options.
    pub fn checker(&self) -> gcn_tv_checker::Options {
        let mut options = gcn_tv_checker::Options::default();
        options.time_limit = self.timeout;
        options.query_folder.clone_from(&self.emit_smt);
        options
    }

    /// Whether `--function` lets this one through.
    pub fn wants(&self, name: &str) -> bool {
        self.function.is_empty() || self.function.iter().any(|wanted| wanted == name)
    }

    /// Fails if `--function` names one that `file` lacks.
    pub fn require_functions(&self, functions: &[Function], file: &str) -> Result<()> {
        match self.function.iter().find(|&wanted| functions.iter().all(|function| function.name != *wanted)) {
            Some(missing) => bail!("{file} has no function `{missing}`"),
            None => Ok(()),
        }
    }
}

/// Where verdicts go.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Output")]
pub struct ReportOptions {
    /// Print one JSON object a line for each function and pass run
    #[arg(long)]
    pub json: bool,
    /// Also list the pass runs that changed nothing
    #[arg(long, short)]
    pub verbose: bool,
    /// Write the verdicts to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Keep findings and counts in this folder, for `run`, `replay` and `report`
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}
