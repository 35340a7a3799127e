//! `gcn-tv prove`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use gcn_tv_optimizer::Pass;

use crate::exit::Exit;
use crate::llc::Llc;
use crate::options::{CheckOptions, TargetOptions};
use crate::shard::Shard;
use crate::sweep::Plan;

/// Prove a pass on whole families of inputs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  gcn-tv prove all --quick                              a sample that touches every rule
  gcn-tv prove si-load-store-opt                        every member of each family, and the rule proofs
  gcn-tv prove gcn-dpp-combine --llc llc-22 --out dpp   the same families through LLVM's pass")]
#[command(mut_arg("function", |arg| arg.long("family").help("Sweep only this family; may be repeated")))]
#[command(mut_arg("mcpu", |arg| arg.help("Take only the members for this processor")))]
#[command(mut_arg("mattr", |arg| arg.hide(true)), mut_arg("mtriple", |arg| arg.hide(true)))]
pub struct Args {
    /// The passes, or `all`
    #[arg(required = true, value_name = "PASS", value_delimiter = ',')]
    passes: Vec<String>,
    /// Prove this llc's passes instead of gcn-tv's own
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// Take a random sample of each family, in which every rule fires
    #[arg(long)]
    quick: bool,
    /// The seed of that sample
    #[arg(long, value_name = "N", default_value = "0", requires = "quick")]
    seed: u64,
    /// Do only share I of N
    #[arg(long, value_name = "I/N", default_value_t)]
    shard: Shard,
    /// Print one JSON object a line for each family, failure, rule proof, rule and pass
    #[arg(long)]
    json: bool,
    /// Keep findings and counts in this folder, for `run`, `replay` and `report`
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    check: CheckOptions,
}

pub fn run(args: &Args) -> Result<Exit> {
    ensure!(
        args.target.mattr.is_none() && args.target.mtriple.is_none(),
        "the families are stated for each processor's default features, so --mattr and --mtriple do not apply"
    );
    let passes = match args.passes.iter().any(|name| name == "all") {
        true => Pass::all().collect(),
        false => args.passes.iter().map(|name| name.parse()).collect::<Result<_, _>>()?,
    };
    let llc = args.llc.as_deref().map(|path| Llc::for_target(Some(path), &args.target)).transpose()?;
    let plan = Plan {
        passes,
        families: &args.check.function,
        cpu: args.target.mcpu.as_deref(),
        dialect: llc.as_ref().map(Llc::dialect).or(args.target.llvm_version).unwrap_or_default(),
        llc: llc.as_ref(),
        sample: args.quick.then_some(args.seed),
        shard: args.shard,
        threads: args.check.threads(),
        options: args.check.checker(),
        json: args.json,
        out: args.out.as_deref(),
    };
    plan.run()
}
