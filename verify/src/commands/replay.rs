//! `gcn-tv replay`

use std::io::Write;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gcn_tv_checker::{Finding, Options, Verdict};
use gcn_tv_mir::Function;
use serde::Serialize;

use crate::exit::Exit;
use crate::llc::Llc;
use crate::options::{CheckOptions, seconds};
use crate::record::{PassRun, Record};
use crate::reduction::Subject;
use crate::reduction::ir::IrSubject;
use crate::results::finding::{self, Details, is_open};
use crate::results::folder;
use crate::results::reporter::{print_error, printable};
use crate::skip::{Kind, Skip, Skips};
use crate::system::jobs::{self, Event, Job};

/// Run stored findings again
#[derive(clap::Args)]
#[command(after_help = "\
Each case's stored outputs are checked again, and gcn-tv's own pass must get its input right. With --llc, so must an llc
whose release the case lists in `right_in`.

Examples:
  gcn-tv replay ci/crashers
  gcn-tv replay campaign --llc build/bin/llc    which of them has my patch fixed?

It exits 1 on a regression, and 0 if all is as the cases expect or has been fixed. It exits 3 if it could
check nothing.")]
pub struct Args {
    /// Folders that hold findings, at any depth
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Also run this llc; may be repeated
    #[arg(long, value_name = "PATH")]
    llc: Vec<PathBuf>,
    /// The time limit for each check
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    timeout: Duration,
    /// The number of threads [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<u16>>,
    /// Print one JSON object a line for each check
    #[arg(long)]
    json: bool,
}

/// How a verdict compares with what the case expects.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Standing {
    Expected,
    /// It was wrong, and is right now.
    Fixed,
    Regression,
    /// The case says nothing of this release, or the verdict settles nothing.
    Open,
}

/// One check of one case.
#[derive(Serialize)]
struct Line {
    file: String,
    function: String,
    pass: String,
    /// Whose output was checked: `wrong.mir`, `wrong.ll`, `right.mir`, `gcn-tv` or `llc VERSION`.
    output: String,
    standing: Standing,
    #[serde(flatten)]
    report: gcn_tv_checker::Report,
}

pub fn run(args: &Args) -> Result<Exit> {
    let llcs: Vec<_> = args.llc.iter().map(|path| Llc::find(Some(path))).collect::<Result<_>>()?;
    let cases: Vec<_> = folder::walk(&args.folders)?.into_iter().filter(|folder| Finding::is_in(folder)).collect();
    ensure!(!cases.is_empty(), "no finding is in {}", args.folders[0].display());
    let check = CheckOptions { function: Vec::new(), timeout: args.timeout, jobs: args.jobs, emit_smt: None };
    let (options, llcs) = (&check.checker(), &llcs);
    let job = |folder: PathBuf| -> Vec<Job<_>> {
        vec![Box::new(move || replay(&folder, llcs, options).with_context(|| folder.display().to_string()))]
    };
    let (mut exit, mut printed, mut standings) = (Exit::Right, Ok(()), Vec::new());
    let mut skipped = Skips::default();
    jobs::in_order(check.threads(), cases.iter().cloned(), job, |event| match event {
        Event::Result(Ok((lines, skips))) => {
            skips.into_iter().for_each(|skip| skipped.add(skip));
            standings.extend(lines.iter().map(|line| line.standing));
            printed = std::mem::replace(&mut printed, Ok(())).and_then(|()| print(&lines, args.json));
        }
        Event::Result(Err(error)) => {
            print_error(&error);
            exit = Exit::Error;
        }
        Event::UnitDone => {}
    });
    printed?;
    skipped.lines().try_for_each(|(_, line)| writeln!(std::io::stderr(), "{}", printable(&line)))?;
    if standings.is_empty() {
        exit = exit.max(Exit::Unknown);
    }
    let count = |wanted| standings.iter().filter(|&&standing| standing == wanted).count();
    let (regressions, fixed) = (count(Standing::Regression), count(Standing::Fixed));
    writeln!(std::io::stderr(), "{} cases: {regressions} regressions, {fixed} fixed", cases.len())?;
    Ok(exit.max(if regressions > 0 { Exit::Wrong } else { Exit::Right }))
}

fn replay(folder: &Path, llcs: &[Llc], options: &Options) -> Result<(Vec<Line>, Vec<Skip>)> {
    let finding = Finding::read(folder)?;
    let (case, (before, wrong)) = (&finding.case, finding.functions()?);
    let (mut lines, mut skips) = (Vec::new(), Vec::new());
    let mut add = |output: &str, run: PassRun, judge: &dyn Fn(&Verdict) -> Standing| {
        let report = run.check(options);
        let (file, function, pass) = (folder.display().to_string(), run.before.name.clone(), case.pass.clone());
        lines.push(Line { file, function, pass, output: output.into(), standing: judge(&report.verdict), report });
    };
    let required = |holds| if holds { Standing::Expected } else { Standing::Regression };
    let stored = |before: Function, after: Function| PassRun {
        pass: Some(case.pass.clone()),
        instance: 0,
        before: before.into(),
        after: Ok(after.into()),
        llc: None,
    };
    let read = |text: &str, release| Function::parse(text, &case.read_options(release));
    if let Some(wrong) = wrong {
        let judge = |verdict: &Verdict| if is_open(&finding) { Standing::Open } else { required(verdict.is_wrong()) };
        add(finding.file_names()[1], stored(before.clone(), wrong), &judge);
    }
    if let Some(right) = &finding.right {
        let pair = stored(read(&finding.before, case.right_from)?, read(right, case.right_from).context("right.mir")?);
        add("right.mir", pair, &|verdict| required(verdict.is_right()));
    }
    if let Ok(ours) = Subject::new(&case.pass, None, options.time_limit)
        && let Ok(run) = ours.run(vec![before.clone()])?.remove(0)
    {
        add("gcn-tv", run, &|verdict| required(!verdict.is_wrong()));
    }
    for llc in llcs.iter().filter(|_| !finding.is_of_ir()) {
        let release = llc.dialect().0;
        let (was_wrong, listed) = expectation(&finding, release);
        let mut before = read(&finding.before, Some(release))?;
        before.renumber();
        let subject = Subject::new(&case.pass, Some(llc), options.time_limit)?.with_flags(finding::flags(&finding));
        // A release that the case does not list may lack its pass, its target or its opcodes.
        let run = match subject.run(vec![before]).and_then(|mut runs| runs.remove(0).map_err(anyhow::Error::msg)) {
            Ok(run) if listed || run.after.is_ok() || !subject.rejects(&run.before)? => run,
            Err(error) if listed => return Err(error),
            outcome => {
                let why = outcome.map_or_else(|error| format!("{error:#}"), |_| "it cannot read the input".into());
                skips.push(Kind::NotApplicable.because(why).at(&format!("llc {}", llc.version())));
                continue;
            }
        };
        add(&format!("llc {}", llc.version()), run, &|verdict| standing(was_wrong, listed, verdict));
    }
    for llc in llcs.iter().filter(|_| finding.is_of_ir()) {
        match replay_ir(folder, &finding, llc, options)? {
            Ok(line) => lines.push(line),
            Err(why) => skips.push(Kind::NotApplicable.because(why).at(&format!("llc {}", llc.version()))),
        }
    }
    if lines.is_empty() {
        skips
            .push(Kind::Unchecked.because("it has no stored output, and only an llc that runs its pass can replay it"));
    }
    Ok((lines, skips.into_iter().map(|skip| skip.at(&folder.display().to_string())).collect()))
}

/// Whether a release was wrong, and whether the case says anything of it.
fn expectation(finding: &Finding, release: u8) -> (bool, bool) {
    let case = &finding.case;
    let lists = |key| finding::lists(finding, key, release);
    let was_wrong =
        lists("wrong_in").unwrap_or(case.wrong_from == Some(release) && finding.llc().is_some() && !is_open(finding));
    (was_wrong, was_wrong || lists("right_in") == Some(true))
}

fn standing(was_wrong: bool, is_listed: bool, verdict: &Verdict) -> Standing {
    match (was_wrong, verdict.is_wrong()) {
        _ if !is_listed => Standing::Open,
        (true, false) if verdict.is_right() => Standing::Fixed,
        (true, false) => Standing::Open,
        (false, true) => Standing::Regression,
        _ => Standing::Expected,
    }
}

/// Compiles the IR of a case, and checks the stage of its pass. The inner error says why this release cannot.
fn replay_ir(folder: &Path, finding: &Finding, llc: &Llc, options: &Options) -> Result<Result<Line, String>> {
    let (subject, (was_wrong, is_listed)) = (IrSubject::of(finding, llc), expectation(finding, llc.dialect().0));
    let source = finding::source(folder).unwrap_or(finding.before.clone());
    let records = match subject.records(finding::FROM_IR, &source, options) {
        Err(error) if !is_listed => return Ok(Err(format!("{error:#}"))),
        records => records?,
    };
    let weight = |record: &Record| (subject.is_blamed_by(record), Exit::from(&record.report.verdict));
    let Some(record) = records.into_iter().max_by_key(weight) else {
        return Ok(Err("it does not run the pass".into()));
    };
    let standing = match &record.report.verdict {
        verdict if !verdict.is_wrong() || subject.is_blamed_by(&record) => standing(was_wrong, is_listed, verdict),
        _ if was_wrong => Standing::Regression,
        _ => Standing::Open,
    };
    let pass = record.pass().filter(|_| record.report.verdict.is_wrong()).unwrap_or(&subject.pass).into();
    let (file, function, output) =
        (folder.display().to_string(), record.function().into(), format!("llc {}", llc.version()));
    Ok(Ok(Line { file, function, pass, output, standing, report: record.report }))
}

fn print(lines: &[Line], json: bool) -> Result<()> {
    let mut out = std::io::stdout().lock();
    if json {
        return lines.iter().try_for_each(|line| Ok(writeln!(out, "{}", serde_json::to_string(line)?)?));
    }
    let describe = |line: &Line| {
        let note = match line.standing {
            Standing::Fixed => " (fixed)",
            Standing::Regression => " (REGRESSION)",
            Standing::Expected | Standing::Open => "",
        };
        format!("{} {}{note}", line.output, line.report.verdict.name())
    };
    if let Some(first) = lines.first() {
        writeln!(out, "{}: {}", printable(&first.file), lines.iter().map(describe).collect::<Vec<_>>().join(", "))?;
    }
    Ok(())
}
