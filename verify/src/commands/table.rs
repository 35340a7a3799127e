//! `gcn-tv table`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::exit::Exit;
use crate::llc::Llc;

/// Compare the opcode table with your build of LLVM, and take the rows that differ as unknown from then on
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  gcn-tv table --llc build/bin/llc

Every command that runs this llc, or reads MIR of its release without running any, then takes those opcodes as
unknown ones. The exit status is 3 if a row differs.")]
pub struct Args {
    /// The llc of the build [default: llc-22, or else llc]
    #[arg(long, value_name = "PROGRAM", env = "GCN_TV_LLC")]
    llc: Option<PathBuf>,
    /// The build's llvm-config [default: the one beside llc]
    #[arg(long, value_name = "PROGRAM")]
    llvm_config: Option<PathBuf>,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let llc = Llc::find(args.llc.as_deref())?;
    let llvm_config = args.llvm_config.clone().or_else(|| llc.companion("llvm-config"));
    let comparison = llc.compare_table(
        &llvm_config.context("llc has no llvm-config beside it; build that, or name it with --llvm-config")?,
    )?;
    let mut out = io::stdout().lock();
    if args.json {
        let (rows, differences, absent) = (comparison.rows, &comparison.differences, &comparison.absent);
        writeln!(out, "{}", serde_json::json!({ "rows": rows, "differences": differences, "absent": absent }))?;
    } else {
        comparison.differences.iter().try_for_each(|(name, found)| writeln!(out, "{name}: {}", found.join("; ")))?;
        let (rows, differing, absent) = (comparison.rows, comparison.differences.len(), comparison.absent.len());
        writeln!(
            out,
            "of {rows} rows, {differing} differ from LLVM {} and are taken as unknown; it lacks {absent}",
            llc.version()
        )?;
    }
    Ok(if comparison.differences.is_empty() { Exit::Right } else { Exit::Unknown })
}
