//! `gcn-tv lit`

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use gcn_tv_checker::Options;

use crate::exit::Exit;
use crate::input::{Input, Kind};
use crate::lit::{LlcRun, Mode, llc_runs};
use crate::llc::{Candidate, Llc, Request, Runs, Selection};
use crate::options::{CheckOptions, ReportOptions};
use crate::record::{PassRun, Record};
use crate::results::reporter::{Entry, Reporter, ready};
use crate::shard::Shard;
use crate::system::jobs::Job;

/// Check the runs of llc that lit tests name in their RUN lines
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  gcn-tv lit llvm/test/CodeGen/AMDGPU/fold-imm-copy.mir --llc build/bin/llc
  gcn-tv lit llvm/test/CodeGen/AMDGPU --llc build/bin/llc --baseline base/bin/llc --junit lit.xml")]
pub struct Args {
    /// Tests (.mir, .ll), or folders of them
    #[arg(required = true, value_name = "FILE")]
    tests: Vec<PathBuf>,
    /// The llc to run [default: llc-22 or llc on PATH]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// Another llc, such as one without your patch. Only verdicts that are worse than its own are reported
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// Check only these of the passes that a test runs [default: all, up to register allocation]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    passes: Vec<String>,
    /// Take only share I of N of the tests
    #[arg(long, value_name = "I/N", default_value_t, hide_default_value = true)]
    shard: Shard,
    #[command(flatten)]
    check: CheckOptions,
    #[command(flatten)]
    report: ReportOptions,
}

struct Test {
    path: PathBuf,
    /// A test that the user named must have something to check. One from a folder need not.
    is_named: bool,
}

struct Session<'a> {
    args: &'a Args,
    llc: Llc,
    baseline: Option<Llc>,
    options: Options,
}

/// One RUN line, with the runs that the baseline makes of it.
struct Subject<'a> {
    input: Arc<Input>,
    line: usize,
    run: LlcRun,
    baseline: OnceLock<Option<Runs<'a>>>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let baseline = args.baseline.as_deref().map(|path| Llc::find(Some(path))).transpose()?;
    let session = Session { args, llc: Llc::find(args.llc.as_deref())?, baseline, options: args.check.checker() };
    let mut reporter = Reporter::new("lit", &args.report, args.shard)?;
    let mut tests = Vec::new();
    for path in &args.tests {
        match find_tests(path) {
            Ok(found) => tests.extend(found),
            Err(error) => reporter.add(Entry::Error(error)),
        }
    }
    reporter.run(&args.check, args.shard.select(tests), "tests", |test| session.jobs(&test));
    reporter.require_functions(&args.check);
    if let Some(baseline) = &session.baseline {
        reporter.add(Entry::Note(format!(
            "verdicts that are no worse than with {} are left out",
            baseline.program().display()
        )));
    }
    reporter.finish()
}

fn find_tests(path: &Path) -> Result<Vec<Test>> {
    if !path.is_dir() {
        return Ok(vec![Test { path: path.into(), is_named: true }]);
    }
    let mut tests = Vec::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "mir" || extension == "ll") && path.is_file() {
            tests.push(Test { path, is_named: false });
        }
    }
    ensure!(!tests.is_empty(), "{} holds no .mir or .ll file", path.display());
    Ok(tests)
}

/// What pairs a run with that of another llc.
fn identity(run: &PassRun) -> (&str, Option<&str>, u32) {
    (&run.before.name, run.pass.as_deref(), run.instance)
}

impl<'a> Session<'a> {
    fn jobs(&'a self, test: &Test) -> Result<Vec<Job<'a, Entry>>> {
        let input = Arc::new(Input::read(&test.path)?);
        let runs = llc_runs(input.text());
        if test.is_named && runs.is_empty() {
            bail!("{} has no RUN line that runs llc", input.name);
        }
        let mut jobs = Vec::new();
        for (line, run) in runs {
            let place = format!("{}:{line}", input.name);
            let subject = match run {
                Ok(run) => Arc::new(Subject { input: input.clone(), line, run, baseline: OnceLock::new() }),
                Err(why) => {
                    jobs.push(ready(Entry::Note(format!("not checked: {place}: {why}"))));
                    continue;
                }
            };
            let runs = self.runs(&self.llc, &subject);
            let Runs { candidates, errors, .. } = runs.unwrap_or_else(Runs::from);
            for candidate in candidates {
                let subject = subject.clone();
                jobs.push(Box::new(move || self.check(&subject, &candidate).unwrap_or_else(Entry::Error)));
            }
            if errors.is_empty() {
                continue;
            }
            if self.baseline.is_some()
                && self.baseline_runs(&subject).is_none_or(|runs| runs.errors.len() >= errors.len())
            {
                jobs.push(ready(Entry::Note(format!("not checked: {place}: it fails with the baseline too"))));
            } else {
                let located = errors.into_iter().map(|error| error.context(format!("RUN line {line}")));
                jobs.extend(located.map(|error| ready(Entry::Error(error))));
            }
        }
        Ok(jobs)
    }

    fn runs(&'a self, llc: &'a Llc, subject: &Subject) -> Result<Runs<'a>> {
        let selection = match Selection::new(&self.args.passes) {
            Selection::Default => Selection::All,
            selection => selection,
        };
        let (functions, limit) = (&self.args.check.function, self.args.check.timeout);
        let request = Request {
            llc,
            target: subject.run.target(),
            flags: subject.run.flags.clone(),
            selection,
            functions,
            limit,
        };
        match &subject.run.mode {
            Mode::Passes(flag, passes) if subject.input.kind == Kind::Mir => {
                request.chain(&subject.input, flag, passes)
            }
            Mode::Passes(..) => Ok(Runs::default()),
            Mode::Pipeline(start, stop) => request.pipeline(&subject.input, start.as_deref(), stop.as_deref()),
        }
    }

    fn baseline_runs<'s>(&'a self, subject: &'s Subject<'a>) -> Option<&'s Runs<'a>> {
        let sorted = || {
            let mut runs = self.runs(self.baseline.as_ref()?, subject).ok()?;
            runs.candidates.sort_by(|a, b| identity(&a.run).cmp(&identity(&b.run)));
            Some(runs)
        };
        subject.baseline.get_or_init(sorted).as_ref()
    }

    fn check(&'a self, subject: &Subject<'a>, candidate: &Candidate) -> Result<Entry> {
        if self.is_as_in_baseline(subject, candidate) {
            return Ok(Entry::Hidden(candidate.run.before.name.clone()));
        }
        let (run, report) = candidate.check(&self.options).with_context(|| subject.input.name.clone())?;
        if self.baseline.is_some() {
            let outcome = Exit::from(&report.verdict);
            let earlier = || self.counterpart(subject, &run)?.check(&self.options).ok();
            if outcome == Exit::Right || earlier().is_some_and(|(_, earlier)| Exit::from(&earlier.verdict) >= outcome) {
                return Ok(Entry::Hidden(run.before.name.clone()));
            }
        }
        let mut record = Record::new(&subject.input.name, run, report);
        record.run_line = Some(subject.line);
        Ok(record.into())
    }

    /// The baseline's run of the same pass on the same function.
    fn counterpart<'s>(&'a self, subject: &'s Subject<'a>, run: &PassRun) -> Option<&'s Candidate<'a>> {
        let candidates = &self.baseline_runs(subject)?.candidates;
        Some(&candidates[candidates.binary_search_by_key(&identity(run), |candidate| identity(&candidate.run)).ok()?])
    }

    /// A patch leaves nearly every run as it was, and those need no check.
    fn is_as_in_baseline(&'a self, subject: &Subject<'a>, candidate: &Candidate) -> bool {
        let run = &candidate.run;
        self.baseline.is_some()
            && self
                .counterpart(subject, run)
                .is_some_and(|other| other.run.before == run.before && other.run.after == run.after)
    }
}
