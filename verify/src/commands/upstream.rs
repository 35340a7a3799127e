//! `gcn-tv upstream`

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gcn_tv_checker::{Finding, Options};

use crate::exit::Exit;
use crate::llc::Llc;
use crate::options::seconds;
use crate::reduction::ir::IrSubject;
use crate::reduction::{self, Subject};
use crate::results::finding::{self, Details};
use crate::results::{bug_report, folder};

/// Reduce a finding, and write a bug report and a lit test for LLVM
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  gcn-tv upstream results/findings/si-fold-operands-7789fbdfb580 -o bug
  # bug/report.md is the text of an issue, and bug/test.mir or test.ll goes into llvm/test/CodeGen/AMDGPU")]
pub struct Args {
    /// A finding's folder
    finding: PathBuf,
    /// The new folder for the reduced finding, with report.md and the test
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
    let release = if finding.is_of_ir() { llc.dialect().0 } else { function.dialect.0 };
    ensure!(llc.dialect().0 == release, "{source} is from LLVM {release}; name an llc of that release with --llc");

    let deadline = Instant::now() + args.seconds;
    let is_right = || format!("{pass} of LLVM {} does not go wrong on {source} by itself", llc.version());
    let (reduced, [size, new_size]) = if finding.is_of_ir() {
        let text = finding::source(&args.finding).unwrap_or(finding.before.clone());
        let record = IrSubject::of(&finding, &llc)
            .reduce(finding::FROM_IR, &text, &options, deadline)?
            .with_context(is_right)?;
        let sizes = [&*text, record.source.as_deref().unwrap_or_default()].map(reduction::ir::size);
        (finding::of(&record).with_context(is_right)?, sizes)
    } else {
        let size = function.insts().count();
        let subject = Subject::new(pass, Some(&llc), options.time_limit)?.with_flags(finding::flags(&finding));
        let trial = reduction::reduce(&subject, function, &options, deadline)?.with_context(is_right)?;
        let mut reduced = reduction::finding(&trial);
        finding::inherit_source(&mut reduced, &args.finding);
        (reduced, [size, trial.run.before.insts().count()])
    };
    let test = bug_report::test_name(&reduced);
    ensure!(folder::write(&args.output, reduced)?, "{target} already holds something");
    writeln!(std::io::stderr(), "{size} instructions became {new_size}; see {target}/report.md and {target}/{test}")?;
    Ok(Exit::Right)
}
