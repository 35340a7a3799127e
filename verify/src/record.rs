//! One verdict, with what it is about.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use gcn_tv_checker::{IrFunction, Options, Report, Runs, Verdict};
use gcn_tv_mir::{Cfg, Function};
use serde::Serialize;

use crate::stage::{Stage, WHOLE_COMPILE, known_passes};

/// One run of one pass on one function. A function without code stands for its LLVM IR.
#[derive(Clone, Debug)]
pub struct PassRun {
    /// The pass, or `None` where two files are compared.
    pub pass: Option<String>,
    /// How often the pass ran on the function before.
    pub instance: u32,
    /// Its input.
    pub before: Arc<Function>,
    /// Its output, or how it crashed.
    pub after: Result<Arc<Function>, String>,
    /// The llc that ran it, if one did.
    pub llc: Option<Arc<Invocation>>,
}

/// How llc ran a pass, for a bug report.
#[derive(Clone, Debug, Default, Serialize, serde::Deserialize)]
pub struct Invocation {
    /// The program, as it was named.
    pub program: String,
    /// Its version, such as `22.1.8`.
    pub version: String,
    /// The flags that it was given beside the target and the passes.
    pub flags: Vec<String>,
}

/// A line of `--json`.
#[derive(Clone, Debug, Serialize)]
pub struct Record {
    file: String,
    function: String,
    pass: Option<String>,
    instance: u32,
    /// The stage, where every stage is checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) stage: Option<Stage>,
    /// With a stage, the passes that the verdict covers. `pass` is the last of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) passes: Option<Vec<String>>,
    target: String,
    /// Whether the input has a loop.
    loops: bool,
    /// The line of the RUN line that a test's run comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_line: Option<usize>,
    /// The folder in which the run is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) kept: Option<String>,
    /// The verdict.
    #[serde(flatten)]
    pub report: Report,
    /// What the rules of finished code found, where the verdict is theirs alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) lint: Option<gcn_tv_lint::Outcome>,
    /// The verdict in words, where those are not the usual ones.
    #[serde(skip)]
    pub(crate) text: Option<String>,
    /// What was checked. It is kept only for a wrong or `unproved` verdict.
    #[serde(skip)]
    pub evidence: Option<PassRun>,
    /// With the evidence, the IR that llc was given.
    #[serde(skip)]
    pub(crate) source: Option<Arc<str>>,
}

/// The LLVM IR that a function stands for, if it has no code.
pub(crate) fn as_ir(function: &Function) -> Option<IrFunction> {
    let (module, own) = function.ir().filter(|_| function.is_ir())?;
    Some(IrFunction::new(module.clone(), &*own.name, function.target))
}

fn has_loop(function: &Function) -> bool {
    match function.ir().filter(|_| function.is_ir()) {
        Some((module, own)) => module.body(own).is_ok_and(|body| body.has_loop()),
        None => Cfg::new(function).has_loop(),
    }
}

impl PassRun {
    /// Whether it has the input and the output of `other`.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let ir = |run: &'_ Self| -> Vec<String> {
            run.after.iter().chain([&run.before]).filter(|it| it.is_ir()).map(|it| it.to_file()).collect()
        };
        self.before == other.before && self.after == other.after && ir(self) == ir(other)
    }

    /// Checks it. A fault of the checker's own costs this verdict alone.
    pub fn check(&self, options: &Options) -> Report {
        let all = || known_passes().map(|it| it.1).collect::<Vec<_>>().join(",");
        let passes = self.pass.clone().map(|pass| if pass == WHOLE_COMPILE { all() } else { pass });
        let report = self.check_computation(passes.clone(), options);
        match (&passes, &self.after) {
            (Some(passes), Ok(after)) if !after.is_ir() => crate::owed::by_passes(passes, &self.before, after, report),
            _ => report,
        }
    }

    /// Checks what its output computes. `passes` made that, and have commas between them.
    pub(crate) fn check_computation(&self, passes: Option<String>, options: &Options) -> Report {
        let (start, mut options) = (Instant::now(), options.clone());
        // Whoever names the passes also checks what they owe.
        (options.leaves_to_final, options.pass) = (passes.is_some(), passes);
        // The value may be a word of its own.
        let words: Vec<_> = self.llc.iter().flat_map(|llc| &llc.flags).flat_map(|flag| flag.split('=')).collect();
        let setting = words.windows(2).rfind(|pair| pair[0].trim_start_matches('-') == "fp-contract");
        let contracts = setting.is_some_and(|pair| pair[1] == "fast");
        let as_ir = |function| {
            let mut function = as_ir(function)?;
            function.contracts = contracts;
            Some(function)
        };
        let check = |after| match (as_ir(&self.before), as_ir(after)) {
            (Some(before), Some(after)) => gcn_tv_checker::check_ir(&before, &after, &options),
            (Some(before), None) => gcn_tv_checker::check_selection(&before, after, &options),
            (None, _) => gcn_tv_checker::check(&self.before, after, &options),
        };
        match &self.after {
            Ok(after) => catch_unwind(AssertUnwindSafe(|| check(after))).unwrap_or_else(|_| {
                let reason = "the checker failed, which is a bug in gcn-tv".into();
                Report::new(Verdict::Unproved { reason, runs: Runs::default() }, start.elapsed())
            }),
            Err(crash) => Report::new(Verdict::Crashed(crash.clone()), Duration::ZERO),
        }
    }
}

impl Record {
    /// The record of `run`, which comes from `file`.
    pub fn new(file: &str, run: PassRun, report: Report) -> Self {
        Self {
            file: file.into(),
            function: run.before.name.clone(),
            pass: run.pass.clone(),
            instance: run.instance,
            target: run.before.target.to_string(),
            loops: has_loop(&run.before),
            run_line: None,
            stage: None,
            passes: None,
            source: None,
            lint: None,
            text: None,
            evidence: (report.verdict.is_wrong() || matches!(report.verdict, Verdict::Unproved { .. })).then_some(run),
            kept: None,
            report,
        }
    }

    pub(crate) fn in_file(self, file: &str) -> Self {
        Self { file: file.into(), ..self }
    }

    pub(crate) fn with_source(self, source: &str) -> Self {
        Self { source: Some(source.into()), ..self }
    }

    pub(crate) fn with_lint(self, lint: Option<gcn_tv_lint::Outcome>) -> Self {
        Self { lint, ..self }
    }

    /// The verdict as a person reads it. It begins with the verdict's name.
    pub(crate) fn verdict_text(&self) -> String {
        match (&self.text, &self.lint) {
            (Some(text), _) => text.clone(),
            (None, Some(outcome)) => format!("{}{outcome}", self.report.verdict.name()),
            (None, None) => self.report.verdict.to_string(),
        }
    }

    /// The file, with the RUN line if there is one.
    pub fn place(&self) -> String {
        self.run_line.map_or_else(|| self.file.clone(), |line| format!("{}:{line}", self.file))
    }

    /// The function's name.
    pub fn function(&self) -> &str {
        &self.function
    }

    /// The pass's name.
    pub fn pass(&self) -> Option<&str> {
        self.pass.as_deref()
    }

    /// The pass as `-stop-before` takes it: `machine-cse,1` is its second run.
    pub fn pass_instance(&self) -> Option<String> {
        self.pass().map(|pass| if self.instance == 0 { pass.into() } else { format!("{pass},{}", self.instance) })
    }

    /// What the verdict is about, beside the function: a pass, a stretch of passes, or a stage.
    pub(crate) fn subject(&self) -> Option<String> {
        let (last, is_wrong) = (self.pass_instance(), self.report.verdict.is_wrong());
        match (self.stage, self.passes.as_deref(), last) {
            (Some(stage), Some(passes @ [_, _, ..]), Some(last)) if !is_wrong => {
                Some(format!("{stage} ({} passes up to {last})", passes.len()))
            }
            (stage, _, last) => last.or(stage.map(|stage| stage.to_string())),
        }
    }

    /// What it is counted under: its pass, or the stage where that has no verdict of its own.
    pub(crate) fn heading(&self) -> String {
        let is_stretch = self.passes.as_ref().is_some_and(|it| it.len() > 1) && !self.report.verdict.is_wrong();
        match (self.stage, self.pass()) {
            (Some(stage), pass) if is_stretch || pass.is_none() => format!("(stage {stage})"),
            (None, None) if self.lint.is_some() && self.text.is_none() => "(lint)".into(),
            (_, pass) => pass.unwrap_or("(two files)").into(),
        }
    }

    /// The processor.
    pub fn target(&self) -> &str {
        &self.target
    }
}
