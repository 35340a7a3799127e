//! `gcn-tv lit`

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use gcn_tv_checker::Options;
use gcn_tv_mir::Inst;

use crate::exit::Exit;
use crate::input;
use crate::lit::{self, LlcRun, Mode};
use crate::llc::{ALL, Candidate, Llc, Request, Runs, Selection, legacy_name};
use crate::options::{CheckOptions, ReportOptions};
use crate::record::Record;
use crate::results::reporter::{Entry, Reporter, listed};
use crate::shard::Shard;
use crate::skip::{Kind, Skip};
use crate::stage::Stage;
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
    /// Check only these of the passes or stages that a test runs [default: all, from the end of selection up to register
    /// allocation; the stages of a line that runs none of those]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    passes: Vec<String>,
    /// Check every stage that a test runs, and end with a line for each function
    #[arg(long, conflicts_with = "passes")]
    whole: bool,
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
    /// The stages to check, unless single passes are.
    stages: Option<Vec<Stage>>,
    options: Options,
    seen: Mutex<Seen>,
}

/// What the RUN lines so far have come to.
#[derive(Default)]
struct Seen {
    /// The runs of llc, and those of them that have something to check.
    runs: usize,
    checked: usize,
    passes: BTreeSet<String>,
}

/// One RUN line, with the runs that the baseline makes of it.
struct Subject<'a> {
    file: String,
    line: usize,
    run: LlcRun,
    baseline: OnceLock<Option<Runs<'a>>>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let baseline = args.baseline.as_deref().map(|path| Llc::find(Some(path))).transpose()?;
    let llc = Llc::find(args.llc.as_deref())?;
    let stages = if args.whole { Some(Stage::value_variants().into()) } else { Selection::new(&args.passes).stages() };
    let names_passes = stages.is_none();
    let named = || args.passes.iter().filter(|name| *name != ALL && names_passes);
    let is_front_stage = |name: &str| [Stage::Ir, Stage::Selection].iter().any(|stage| stage.to_string() == name);
    if let Some(name) = named().find(|name| !is_front_stage(name) && !llc.has_pass(name)) {
        bail!("unknown pass `{name}`; {} has none of that name", llc.program().display());
    }
    let session = Session { args, llc, baseline, stages, options: args.check.checker(), seen: Mutex::default() };
    let mut reporter = Reporter::new("lit", &args.report, args.shard)?;
    let mut tests = Vec::new();
    for path in &args.tests {
        match find_tests(path) {
            Ok(found) => tests.extend(found),
            Err(error) => reporter.add(Entry::Error(error)),
        }
    }
    reporter.run_lists(&args.check, args.shard.select(tests), "tests", |test| session.jobs(&test));
    reporter.require_functions(&args.check);
    let Seen { runs, checked, passes } = &*session.seen();
    for name in named().filter(|name| !passes.contains(legacy_name(name)) && args.shard.count == 1) {
        reporter.add(Kind::Unchecked.because("no test has a run of this pass").at(name).into());
    }
    let noun = if *runs == 1 { "run" } else { "runs" };
    reporter
        .add(Entry::Note(format!("RUN lines have {runs} {noun} of llc: {checked} checked, {} not", runs - checked)));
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
fn identity<'c>(candidate: &'c Candidate) -> (&'c str, Option<Stage>, Option<(&'c str, u32)>) {
    let Candidate { run, stage, .. } = candidate;
    // A stretch is all of its stage, whatever passes an llc has there.
    let pass = run.pass.as_deref().filter(|_| !candidate.is_stretch());
    (&run.before.name, *stage, pass.map(|pass| (pass, run.instance)))
}

impl<'a> Session<'a> {
    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn jobs(&'a self, test: &Test) -> Result<Vec<Job<'a, Vec<Entry>>>> {
        let file = test.path.display().to_string();
        let lit::Test { runs, proviso } = lit::Test::new(&test.path, &input::read_text(&test.path)?);
        if runs.is_empty() {
            ensure!(!test.is_named, "{file} has no RUN line that runs llc");
            bail!(Kind::NotApplicable.because("no RUN line runs llc").at(&file));
        }
        self.seen().runs += runs.len();
        let mut jobs = Vec::new();
        for (line, run) in runs {
            let skips = match run {
                Ok(run) => {
                    let subject = Arc::new(Subject { file: file.clone(), line, run, baseline: OnceLock::new() });
                    self.add_checks(&subject, proviso.as_deref(), &mut jobs)
                }
                Err(skip) => vec![skip],
            };
            jobs.extend(skips.into_iter().map(|skip| listed(self.entry(skip, &file, line))));
        }
        Ok(jobs)
    }

    fn entry(&self, mut skip: Skip, file: &str, line: usize) -> Entry {
        // What cannot be followed is no worse than with the baseline.
        if skip.kind == Kind::Unchecked && self.baseline.is_some() {
            skip.kind = Kind::NotApplicable;
        }
        skip.reason = skip.reason.strip_prefix(&format!("{file}: ")).unwrap_or(&skip.reason).into();
        skip.at(&format!("{file}:{line}")).into()
    }

    /// Adds a job for each pass run of a line, and gives what of the line they do not cover.
    fn add_checks(
        &'a self,
        subject: &Arc<Subject<'a>>,
        proviso: Option<&str>,
        jobs: &mut Vec<Job<'a, Vec<Entry>>>,
    ) -> Vec<Skip> {
        let mut runs = self.runs(&self.llc, subject).unwrap_or_else(Runs::from);
        let mut skips = std::mem::take(&mut runs.skips);
        skips.extend(self.left_out(&subject.run.mode, &runs));
        let count = runs.errors.len();
        for mut skip in runs.errors.into_iter().map(Skip::from) {
            let fails_too = || self.baseline_runs(subject).is_none_or(|runs| runs.errors.len() >= count);
            if skip.kind == Kind::Failed && self.baseline.is_some() && fails_too() {
                skip = Kind::NotApplicable.because("it fails with the baseline too");
            } else if let Some(proviso) = proviso.filter(|_| skip.kind == Kind::Failed && self.baseline.is_none()) {
                skip = Kind::Unchecked.because(format!("{skip} (the test says `{proviso}`)"));
            }
            skips.push(skip);
        }
        let mut seen = self.seen();
        seen.checked += usize::from(!runs.candidates.is_empty());
        for candidate in runs.candidates {
            seen.passes.extend(candidate.names());
            let subject = subject.clone();
            jobs.push(Box::new(move || self.check(&subject, &candidate)));
        }
        skips
    }

    /// The passes of a line that are not checked, or why none is.
    fn left_out(&self, mode: &Mode, runs: &Runs) -> Option<Skip> {
        let passes = runs.left_out.join(", ");
        let is_named = matches!(Selection::new(&self.args.passes), Selection::Named(_));
        let selects = matches!(mode, Mode::Pipeline(None, _)) && runs.candidates.iter().all(|it| it.stage.is_none());
        let skip = match (runs.candidates.is_empty(), runs.has_passes) {
            (true, _) if !runs.errors.is_empty() => return None,
            (true, true) if self.args.check.function.is_empty() => {
                Kind::NotApplicable.because("llc compiles no function")
            }
            (true, true) => Kind::NotApplicable.because("it has none of the functions of --function"),
            (true, false) if is_named => Kind::NotApplicable.because("it runs none of the passes of --passes"),
            (true, false) if matches!(mode, Mode::Passes(..)) => {
                Kind::NotApplicable.because("its passes change no code")
            }
            (true, false) => Kind::NotApplicable.because("it runs no pass"),
            (false, _) => {
                let which =
                    if is_named { "the passes that --passes does not name" } else { "from register allocation on" };
                let parts = [
                    selects.then(|| "the passes on LLVM IR and instruction selection".into()),
                    (!passes.is_empty()).then(|| format!("{which}: {passes}")),
                ];
                let parts: Vec<String> = parts.into_iter().flatten().collect();
                return (!parts.is_empty()).then(|| Kind::LeftOut.because(parts.join(", and ")));
            }
        };
        Some(skip)
    }

    fn selection(&self) -> Selection {
        match Selection::new(&self.args.passes) {
            selection @ Selection::Named(_) if self.stages.is_none() => selection,
            _ => Selection::All,
        }
    }

    fn runs(&'a self, llc: &'a Llc, subject: &Subject) -> Result<Runs<'a>> {
        let (input, target) = subject.run.input(llc)?;
        let (functions, limit) = (&self.args.check.function, self.args.check.timeout);
        let request =
            Request { llc, target, flags: subject.run.flags.clone(), selection: self.selection(), functions, limit };
        match &subject.run.mode {
            Mode::Passes(flag, passes) if input.kind == input::Kind::Mir => {
                let mut runs = request.chain(&input, flag, passes)?;
                for Candidate { run, stage, .. } in runs.candidates.iter_mut().filter(|_| self.stages.is_some()) {
                    let is_virtual = run.before.insts().flat_map(Inst::regs).any(|it| it.reg.as_virtual().is_some());
                    *stage = run.pass.as_deref().map(|pass| Stage::of_pass(pass, is_virtual));
                }
                let is_asked = |stage| self.stages.as_ref().is_some_and(|stages| stages.contains(&stage));
                let others = runs.candidates.extract_if(.., |it| it.stage.is_some_and(|stage| !is_asked(stage)));
                let others: BTreeSet<_> = others.filter_map(|it| it.run.pass).collect();
                runs.has_passes &= others.is_empty() || !runs.candidates.is_empty();
                runs.left_out.extend(others);
                Ok(runs)
            }
            Mode::Passes(..) => bail!(Kind::Unchecked.because("it runs only passes on LLVM IR")),
            Mode::Pipeline(start, stop) => match &self.stages {
                Some(stages) => request.stage_runs(&input, [start.as_deref(), stop.as_deref()], stages),
                None => {
                    let bounds = [start.as_deref(), stop.as_deref()];
                    // A line that is about another part of the compile than `all` gets the checks of that part.
                    let is_free = request.selection == Selection::All;
                    if is_free && bounds[1] == Some("-stop-after=finalize-isel") && input.kind != input::Kind::Mir {
                        return request.stage_runs(&input, bounds, &[Stage::Selection]);
                    }
                    match request.pipeline(&input, bounds[0], bounds[1])? {
                        runs if !is_free || runs.has_passes || !runs.errors.is_empty() => Ok(runs),
                        _ => request.stage_runs(&input, bounds, Stage::value_variants()),
                    }
                }
            },
        }
    }

    fn baseline_runs<'s>(&'a self, subject: &'s Subject<'a>) -> Option<&'s Runs<'a>> {
        let sorted = || {
            let mut runs = self.runs(self.baseline.as_ref()?, subject).ok()?;
            runs.candidates.sort_by(|a, b| identity(a).cmp(&identity(b)));
            Some(runs)
        };
        subject.baseline.get_or_init(sorted).as_ref()
    }

    fn check(&'a self, subject: &Subject<'a>, candidate: &Candidate) -> Vec<Entry> {
        let hidden = || Entry::Hidden(candidate.run.before.name.clone());
        if self.is_as_in_baseline(subject, candidate) {
            return vec![hidden()];
        }
        let outcome = |record: &Record| Exit::from(&record.report.verdict);
        let earlier = LazyCell::new(|| {
            let records = self.counterpart(subject, candidate)?.records(&subject.file, &self.options);
            records.iter().flatten().map(outcome).max()
        });
        let entry = |mut record: Record| {
            record.run_line = Some(subject.line);
            let is_no_worse = || outcome(&record) == Exit::Right || *earlier >= Some(outcome(&record));
            if self.baseline.is_some() && is_no_worse() { hidden() } else { record.into() }
        };
        let failed = |error: anyhow::Error| self.entry(error.into(), &subject.file, subject.line);
        candidate.records(&subject.file, &self.options).into_iter().map(|it| it.map_or_else(failed, entry)).collect()
    }

    /// The baseline's run of the same pass on the same function.
    fn counterpart<'s>(&'a self, subject: &'s Subject<'a>, candidate: &Candidate) -> Option<&'s Candidate<'a>> {
        let candidates = &self.baseline_runs(subject)?.candidates;
        Some(&candidates[candidates.binary_search_by(|other| identity(other).cmp(&identity(candidate))).ok()?])
    }

    /// A patch leaves nearly every run as it was, and those need no check.
    fn is_as_in_baseline(&'a self, subject: &Subject<'a>, candidate: &Candidate) -> bool {
        self.baseline.is_some()
            && self.counterpart(subject, candidate).is_some_and(|other| other.run.is_same_as(&candidate.run))
    }
}
