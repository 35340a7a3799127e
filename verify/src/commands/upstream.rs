//! `gcn-tv upstream`

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gcn_tv_checker::{Finding, Options};
use gcn_tv_mir::{Function, MemOperand};

use crate::campaign::{self, Subject};
use crate::exit::Exit;
use crate::findings::{self, Details};
use crate::llc::Llc;
use crate::options::seconds;

/// Reduce a finding, and write a bug report and a lit test for LLVM
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  gcn-tv upstream results/findings/si-fold-operands-7789fbdfb580 -o bug
  # bug/report.md is the text of an issue, and bug/test.mir goes into llvm/test/CodeGen/AMDGPU")]
pub struct Args {
    /// A finding's folder
    finding: PathBuf,
    /// The new folder for the reduced finding, with report.md and test.mir
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
    /// The llc that goes wrong [default: llc-22 or llc on PATH]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// Settle for the smallest function found in this time
    #[arg(long, value_name = "N", default_value = "300", value_parser = seconds)]
    seconds: Duration,
}

pub fn run(args: &Args) -> Result<Exit> {
    let (source, target) = (args.finding.display(), args.output.display());
    let is_free = std::fs::read_dir(&args.output).map_or(true, |mut entries| entries.next().is_none());
    ensure!(is_free, "{target} already holds something");
    let finding = Finding::read(&args.finding)?;
    let (function, _) = finding.functions().with_context(|| source.to_string())?;
    let (llc, pass, options) = (Llc::find(args.llc.as_deref())?, &finding.case.pass, Options::default());
    let release = function.dialect.0;
    ensure!(llc.dialect().0 == release, "{source} is from LLVM {release}; name an llc of that release with --llc");

    let size = function.insts().count();
    let subject = Subject::new(pass, Some(&llc), options.time_limit)?;
    let deadline = Instant::now() + args.seconds;
    let trial = match campaign::reduce(&subject, bare(&function), &options, deadline) {
        Ok(Some(trial)) => Some(trial),
        _ => campaign::reduce(&subject, function, &options, deadline)?,
    };
    let trial =
        trial.with_context(|| format!("{pass} of LLVM {} does not go wrong on {source} by itself", llc.version()))?;
    ensure!(findings::write(&args.output, campaign::finding(&trial))?, "{target} already holds something");
    let reduced = trial.run.before.insts().count();
    writeln!(std::io::stderr(), "{size} instructions became {reduced}; see {target}/report.md and {target}/test.mir")?;
    Ok(Exit::Right)
}

/// The code without its IR and the rest of its header. They are most of a dump, and few bugs need them.
fn bare(function: &Function) -> Function {
    let mut bare = Function::new(&function.name, function.target);
    (bare.dialect, bare.mode, bare.abi) = (function.dialect, function.mode, function.abi.clone());
    (bare.tracks_liveness, bare.is_ssa) = (function.tracks_liveness, function.is_ssa);
    (bare.vregs, bare.frame) = (function.vregs.clone(), function.frame.clone());
    bare.frame.iter_mut().for_each(|object| object.name = None);
    for block in &function.blocks {
        let id = bare.new_block();
        let copy = &mut bare[id];
        (copy.successors, copy.live_ins) = (block.successors.clone(), block.live_ins.clone());
        copy.insts.extend(block.insts.iter().filter(|inst| !inst.opcode.name.starts_with("DBG_")).cloned());
    }
    for inst in bare.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        inst.annotations = None;
        for memory in &mut inst.memory {
            let mut plain = MemOperand::new(memory.flags, memory.bytes, memory.address_space);
            (plain.ordering, plain.base_alignment) = (memory.ordering.clone(), Some(memory.alignment()));
            *memory = plain;
        }
    }
    bare.layout.clone_from(&function.layout);
    bare.renumber();
    bare
}
