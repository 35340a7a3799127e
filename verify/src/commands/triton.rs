//! `gcn-tv triton`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gcn_tv_checker::{Assumption, Report, Runs, Verdict};
use gcn_tv_mir::ReadOptions;
use serde::{Deserialize, Serialize};

use crate::exit::Exit;
use crate::finished::ToolOptions;
use crate::input::{self, Input};
use crate::kernel_check::{Pair, launches};
use crate::options::{CheckOptions, ReportOptions, TargetOptions};
use crate::record::Record;
use crate::results::folder;
use crate::results::reporter::{Entry, Reporter};
use crate::shard::Shard;
use crate::system::jobs::Job;
use crate::system::{cache, digest};

/// The share of the time limit that a proof may take. Few of Triton's kernels are proved, however long it is tried.
const PROOF_SHARE: f64 = 0.15;

/// Check and lint each AMD kernel in Triton's cache
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  python train.py && gcn-tv triton
  gcn-tv triton /scratch/triton-cache --function attention")]
pub struct Args {
    /// Triton's cache, or one kernel's folder in it [default: $TRITON_CACHE_DIR, or else ~/.triton/cache]
    #[arg(value_name = "CACHE")]
    folder: Option<PathBuf>,
    /// Where verdicts are remembered [default: gcn-tv in the user's cache folder]
    #[arg(long, value_name = "DIR", env = "GCN_TV_CACHE")]
    cache: Option<PathBuf>,
    /// Check again what is remembered
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    tools: ToolOptions,
    /// Take only share I of N of the kernels
    #[arg(long, value_name = "I/N", default_value_t, hide_default_value = true)]
    shard: Shard,
    #[command(flatten)]
    check: CheckOptions,
    #[command(flatten)]
    report: ReportOptions,
}

/// What Triton records of a kernel.
#[derive(Deserialize)]
struct Metadata {
    /// The bytes of LDS that its launches add.
    shared: Option<u32>,
}

/// A verdict that is not wrong. A wrong one is always reached anew, so that it is shown in full.
#[derive(Serialize, Deserialize)]
enum Remembered {
    Proved(BTreeSet<Assumption>, bool),
    Unproved(String, Runs),
}

fn usual_folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("TRITON_CACHE_DIR").or_else(|| Some(variable("TRITON_HOME").or(variable("HOME"))?.join(".triton/cache")))
}

pub fn run(args: &Args) -> Result<Exit> {
    let root = args.folder.clone().or_else(usual_folder).context("name Triton's cache")?;
    ensure!(root.is_dir(), "{} is no folder; name Triton's cache, or run a kernel first", root.display());
    let has_extension = |path: &Path, wanted: &str| path.extension().is_some_and(|it| it == wanted);
    let is_code = |path: &PathBuf| {
        has_extension(path, "hsaco") || has_extension(path, "amdgcn") && !path.with_extension("hsaco").exists()
    };
    let objects: Vec<_> = folder::walk(std::slice::from_ref(&root))?.into_iter().filter(is_code).collect();
    let mut reporter = Reporter::new("triton", &args.report, args.shard)?;
    if objects.is_empty() {
        reporter.add(Entry::Note(format!("{} has no kernel for an AMD GPU", root.display())));
    }
    reporter.run_lists(&args.check, args.shard.select(&objects), "kernels", |path| {
        let job = move || args.check_object(path).unwrap_or_else(|error| vec![Entry::Error(error)]);
        Ok(vec![Box::new(job) as Job<_>])
    });
    reporter.require_functions(&args.check);
    reporter.finish()
}

impl Args {
    fn check_object(&self, path: &Path) -> Result<Vec<Entry>> {
        let (ir, bytes) = (Input::read(&path.with_extension("llir"))?, input::read_bytes(path)?);
        let metadata = std::fs::read(path.with_extension("json")).unwrap_or_default();
        let dynamic_lds = serde_json::from_slice::<Metadata>(&metadata).ok().and_then(|it| it.shared);
        let settings = format!("{:?}", (cache::own_build(), self.check.timeout, dynamic_lds));
        let key = digest(&[settings.as_bytes(), &ir.bytes, &bytes]);
        let object = self.tools.tools().read(path, bytes, &TargetOptions::default())?;
        let target =
            object.functions.first().with_context(|| format!("{} has no code", path.display()))?.function.target;
        let mut inputs = ir.functions(&ReadOptions::for_target(target, Default::default()))?;
        let mut entries = Vec::new();
        for (index, finished) in object.functions.iter().enumerate() {
            let name = &finished.function.name;
            if !finished.listing.is_kernel() || !self.check.wants(name) {
                continue;
            }
            let position = inputs.iter().position(|it| it.name == *name);
            let input = inputs.swap_remove(position.with_context(|| format!("{} has no kernel `{name}`", ir.name))?);
            let pair = Pair { input, object: &object, index, dynamic_lds, out: self.report.out.as_deref() };
            let entry = cache::Entry::new(self.cache.as_deref(), &format!("{key}-{index}"));
            entries.push(self.in_one_line(self.check_pair(&pair, &path.display().to_string(), entry)?).into());
        }
        Ok(entries)
    }

    fn check_pair(&self, pair: &Pair, file: &str, entry: Option<cache::Entry>) -> Result<Record> {
        if let Some(remembered) = entry.as_ref().filter(|_| !self.again).and_then(cache::Entry::read::<Remembered>) {
            let verdict = match remembered {
                Remembered::Proved(assumptions, nothing_observed) => Verdict::Proved { assumptions, nothing_observed },
                Remembered::Unproved(reason, runs) => Verdict::Unproved { reason, runs },
            };
            return Ok(pair.record(file, Report::new(verdict, Duration::ZERO), None));
        }
        let record = pair.check(file, &self.check.checker(), PROOF_SHARE)?;
        let remembered = match record.report.verdict.clone() {
            Verdict::Proved { assumptions, nothing_observed } => {
                Some(Remembered::Proved(assumptions, nothing_observed))
            }
            Verdict::Unproved { reason, runs } => Some(Remembered::Unproved(reason, runs)),
            _ => None,
        };
        entry.zip(remembered).into_iter().for_each(|(entry, remembered)| entry.write(&remembered));
        Ok(record)
    }

    /// Leaves out why there is no proof, unless the user asks.
    fn in_one_line(&self, mut record: Record) -> Record {
        let is_linted = record.lint.as_ref().is_none_or(|it| it.unsupported.is_none());
        let remembered = if record.lint.is_none() { " (remembered)" } else { "" };
        if let Verdict::Unproved { runs, .. } = record.report.verdict
            && runs.compared > 0
            && is_linted
            && !self.report.verbose
        {
            record.text = Some(format!("unproved: on {}, {}{remembered}", record.target(), launches(runs)));
        }
        record
    }
}
