//! What the page shows of the runs that are neither proved nor refuted: each reason, with its runs.

use std::collections::BTreeMap;
use std::path::Path;

use gcn_tv_checker::Finding;
use serde::Serialize;

#[derive(Default)]
pub(super) struct OpenRuns(BTreeMap<String, Vec<OpenRun>>);

#[derive(Serialize)]
pub(super) struct OpenRun {
    folder: String,
    pass: String,
    function: String,
    target: String,
    /// The instructions that did not meet, and what to try.
    details: String,
}

impl OpenRuns {
    pub fn add(&mut self, folder: &Path, Finding { case, .. }: Finding) {
        let why = case.why.strip_prefix("unproved: ").unwrap_or(&case.why);
        let (reason, details) = why.split_once('\n').unwrap_or((why, ""));
        self.0.entry(reason.into()).or_default().push(OpenRun {
            folder: folder.display().to_string(),
            function: case.extra.get("function").and_then(toml::Value::as_str).unwrap_or_default().into(),
            details: details.into(),
            pass: case.pass,
            target: case.mcpu,
        });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The commonest reason first.
    pub fn by_reason(&self) -> Vec<(&String, &Vec<OpenRun>)> {
        let mut reasons: Vec<_> = self.0.iter().collect();
        reasons.sort_by_key(|(_, runs)| std::cmp::Reverse(runs.len()));
        reasons
    }
}
