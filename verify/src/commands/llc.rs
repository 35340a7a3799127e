//! `gcn-tv llc`

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::exit::Exit;
use crate::input::Input;
use crate::llc::{Llc, Request, Selection, Series};
use crate::options::{CheckOptions, ReportOptions, TargetOptions};
use crate::results::reporter::{Entry, Reporter, listed};
use crate::shard::Shard;
use crate::skip::Kind;
use crate::system::jobs::Job;

/// Check llc's passes on your code, each run of each on its own
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  gcn-tv llc kernel.ll --mcpu gfx90a --whole --out results
  gcn-tv llc kernel.ll --mcpu gfx90a --passes all
  gcn-tv llc test.mir --mcpu gfx1100 --passes si-fold-operands --llc build/bin/llc")]
pub struct Args {
    /// LLVM IR (.ll, .bc), which takes the real pipeline, or MIR; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The passes, or `all` for every machine pass up to register allocation. On MIR they run one after the other.
    /// The name of a stage of --whole, or a pass of `ir` or `selection` that takes no MIR, stands for that stage
    /// [default: those that `gcn-tv opt` has]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    passes: Vec<String>,
    /// Check every stage from llc's input to its object code, and end with a line for each function
    #[arg(long, conflicts_with = "passes")]
    whole: bool,
    /// The llc to run [default: llc-22 or llc on PATH]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// A further flag for llc, such as -O3; may be repeated
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    llc_flag: Vec<String>,
    /// Take only share I of N of the files
    #[arg(long, value_name = "I/N", default_value_t, hide_default_value = true)]
    shard: Shard,
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    check: CheckOptions,
    #[command(flatten)]
    report: ReportOptions,
}

pub fn run(args: &Args) -> Result<Exit> {
    let llc = Llc::for_target(args.llc.as_deref(), &args.target)?;
    let request = Request {
        llc: &llc,
        target: args.target.read_options(),
        flags: args.llc_flag.clone(),
        selection: Selection::new(&args.passes),
        functions: &args.check.function,
        limit: args.check.timeout,
    };
    let options = &args.check.checker();
    let mut reporter = Reporter::new("llc", &args.report, args.shard)?;
    reporter.run_lists(&args.check, args.shard.select(&args.files), "files", |path| {
        let input = Input::read(path)?;
        let runs = if args.whole { request.whole_runs(&input) } else { request.runs(&input) }?;
        let is_empty = runs.candidates.is_empty() && runs.errors.is_empty() && request.functions.is_empty();
        ensure!(!is_empty, "{}: llc runs none of the passes on any function", input.name);
        let mut jobs: Vec<_> =
            Series::all(runs.candidates).into_iter().map(|series| job(&input.name, series, options)).collect();
        jobs.extend(runs.errors.into_iter().map(|error| listed(Entry::Error(error))));
        jobs.extend(runs.skips.into_iter().map(|skip| listed(skip.at(&input.name))));
        let left_out = match request.selection {
            _ if runs.left_out.is_empty() => None,
            Selection::All => Some(format!(
                "the passes on LLVM IR, instruction selection, and from register allocation on: {}",
                runs.left_out.join(", ")
            )),
            Selection::Default => Some("llc's other passes; `--whole` takes them all".into()),
            Selection::Named(_) => None,
        };
        jobs.extend(left_out.map(|reason| listed(Kind::LeftOut.because(reason))));
        Ok(jobs)
    });
    reporter.require_functions(&args.check);
    reporter.finish()
}

fn job<'a>(file: &str, series: Series<'a>, options: &'a gcn_tv_checker::Options) -> Job<'a, Vec<Entry>> {
    let file = file.to_owned();
    Box::new(move || {
        let records = series.records(&file, options).into_iter();
        records
            .map(|record| record.map_or_else(|error| Entry::Error(error.context(file.clone())), Entry::from))
            .collect()
    })
}
