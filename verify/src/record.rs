//! One verdict, with what it is about.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use gcn_tv_checker::{Options, Report, Runs, Verdict};
use gcn_tv_mir::{Cfg, Function};
use serde::Serialize;

/// One run of one pass on one function.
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
    /// What was checked. It is kept only for a wrong or `unproved` verdict.
    #[serde(skip)]
    pub evidence: Option<PassRun>,
}

impl PassRun {
    /// Checks it. A fault of the checker's own costs this verdict alone.
    pub fn check(&self, options: &Options) -> Report {
        let (start, mut options) = (Instant::now(), options.clone());
        options.pass.clone_from(&self.pass);
        match &self.after {
            Ok(after) => catch_unwind(AssertUnwindSafe(|| gcn_tv_checker::check(&self.before, after, &options)))
                .unwrap_or_else(|_| {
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
            loops: Cfg::new(&run.before).has_loop(),
            run_line: None,
            evidence: (report.verdict.is_wrong() || matches!(report.verdict, Verdict::Unproved { .. })).then_some(run),
            kept: None,
            report,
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

    /// The processor.
    pub fn target(&self) -> &str {
        &self.target
    }
}
