//! A pass of llc that takes LLVM IR, as something to run again and to reduce for.
//!
//! Such a pass runs only within the pipeline, so the input is that of llc, and it fails if its stage blames it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use gcn_tv_checker::{Finding, Options};
use gcn_tv_mir::ReadOptions;

use crate::input::Input;
use crate::llc::{Failure, Llc, Request, Selection, is_bound};
use crate::record::{PassRun, Record};
use crate::results::finding;
use crate::stage::WHOLE_COMPILE;
use crate::system::process::run_program;

/// Runs its arguments, and succeeds if a verdict of theirs refutes the pass `$0`.
const IS_INTERESTING: &str = r#""$@" 2>/dev/null | grep -F "\"pass\":\"$0\"" | grep -qF '"verdict":"refuted"'"#;

/// The steps of `llvm-reduce` that cost many checks, or that make a test harder to read.
const SKIPPED_STEPS: &str = "operands-poison,operands-nan,ir-passes,target-features-attr,module-data";

/// A pass, with how llc gets to it.
pub(crate) struct IrSubject<'a> {
    pub llc: &'a Llc,
    pub pass: String,
    pub target: ReadOptions,
    pub flags: Vec<String>,
    /// None means all.
    pub functions: Vec<String>,
}

impl<'a> IrSubject<'a> {
    pub fn of(finding: &Finding, llc: &'a Llc) -> Self {
        Self {
            llc,
            pass: finding.case.pass.clone(),
            target: finding::read_options(finding),
            flags: finding::flags(finding).into_iter().filter(|flag| !is_bound(flag)).collect(),
            functions: finding::text_key(finding, "function").map(Into::into).into_iter().collect(),
        }
    }

    /// The verdicts on the stage of the pass. There are none if this llc does not run it.
    pub fn records(&self, name: &str, source: &str, options: &Options) -> Result<Vec<Record>> {
        let request = Request {
            llc: self.llc,
            target: self.target.clone(),
            flags: self.flags.clone(),
            selection: Selection::Named(vec![self.pass.clone()]),
            functions: &self.functions,
            limit: options.time_limit,
        };
        let input = Input::new(name.into(), source.into())?;
        if self.pass == WHOLE_COMPILE {
            let record = |run: PassRun| Record::new(name, run.clone(), run.check(options)).with_source(source);
            let runs = request.end_to_end(&input, options.time_limit)?;
            return Ok(runs.into_iter().map(record).collect());
        }
        let mut runs = request.pipeline(&input, None, None)?;
        runs.errors.pop().map_or(Ok(()), Err)?;
        runs.candidates.iter().flat_map(|candidate| candidate.records(name, options)).collect()
    }

    pub fn is_blamed_by(&self, record: &Record) -> bool {
        record.report.verdict.is_wrong() && record.pass() == Some(&self.pass)
    }

    /// The wrong verdict on the smallest input that is found by `deadline`, if the pass goes wrong on `source` at all.
    pub fn reduce(&self, name: &str, source: &str, options: &Options, deadline: Instant) -> Result<Option<Record>> {
        let blamed = |source| -> Result<_> {
            Ok(self.records(name, source, options)?.into_iter().find(|record| self.is_blamed_by(record)))
        };
        let Some(first) = blamed(source)? else { return Ok(None) };
        if self.pass == WHOLE_COMPILE {
            return Ok(Some(first));
        }
        let program = self.llc.companion("llvm-reduce");
        let program = program.with_context(|| format!("no llvm-reduce is beside {}", self.llc.program().display()))?;
        let folder = tempfile::tempdir()?;
        let [input, output] = ["input.ll", "output.ll"].map(|file| folder.path().join(file));
        std::fs::write(&input, source)?;
        let mut arguments = vec!["--test=/bin/sh".into(), format!("--skip-delta-passes={}", skipped_steps(&program))];
        // An input that is not refuted would take the whole limit.
        let limit = (first.report.elapsed * 3).max(Duration::from_secs(1)).min(options.time_limit);
        let test =
            ["-c".into(), IS_INTERESTING.into(), self.pass.clone()].into_iter().chain(self.command(&first, limit)?);
        arguments.extend(test.map(|word| format!("--test-arg={word}")));
        arguments.extend([format!("--output={}", output.display()), input.display().to_string()]);
        // It writes each smaller input as it finds it, so it may be cut short.
        let ended = run_program(&program, &arguments, b"", deadline.saturating_duration_since(Instant::now()));
        let Ok(reduced) = std::fs::read_to_string(&output) else {
            return match ended {
                Ok(_) | Err(Failure::Hung { .. }) => Ok(Some(first)),
                Err(failure) => bail!("{} failed: {failure}", program.display()),
            };
        };
        let is_noise = |line: &&str| ["; ModuleID", "source_filename"].iter().any(|start| line.starts_with(start));
        let reduced: String = reduced.split_inclusive('\n').filter(|line| !is_noise(line)).collect();
        Ok(Some(blamed(&reduced).ok().flatten().unwrap_or(first)))
    }

    /// The command that checks the stage of `record` on a file which follows it.
    fn command(&self, record: &Record, limit: Duration) -> Result<Vec<String>> {
        let target = record.evidence.as_ref().context("the verdict has no run")?.before.target;
        let mut words =
            vec![std::env::current_exe()?.display().to_string(), "llc".into(), "--json".into(), "--jobs=1".into()];
        words.extend([
            format!("--llc={}", self.llc.location().unwrap_or_default().display()),
            format!("--passes={}", self.pass),
            format!("--function={}", record.function()),
            format!("--timeout={}", limit.as_secs_f64()),
            format!("--mtriple={}", target.triple()),
            format!("--mcpu={}", target.cpu()),
        ]);
        words.extend(self.target.features.iter().map(|features| format!("--mattr={features}")));
        words.extend(self.flags.iter().map(|flag| format!("--llc-flag={flag}")));
        Ok(words)
    }
}

/// The number of instructions in a module.
pub(crate) fn size(source: &str) -> usize {
    let (module, _) = gcn_tv_ir::Module::parse_partly(source);
    module.definitions().filter_map(|function| module.body(function).ok()).map(|body| body.instructions.len()).sum()
}

/// Those of [`SKIPPED_STEPS`] that this release has.
fn skipped_steps(program: &std::path::Path) -> String {
    let listed = run_program(program, &["--print-delta-passes"], b"", Duration::from_secs(20));
    let listed =
        listed.map(|it| String::from_utf8_lossy(&[it.stdout, it.stderr].concat()).into_owned()).unwrap_or_default();
    SKIPPED_STEPS
        .split(',')
        .filter(|step| listed.split_whitespace().any(|it| it == *step))
        .collect::<Vec<_>>()
        .join(",")
}
