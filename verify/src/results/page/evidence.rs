//! What the page shows of one finding: both sides next to each other, and the lanes of the witness.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use gcn_tv_checker::Counterexample;
use gcn_tv_checker::Finding;
use serde::Serialize;
use similar::{DiffTag, TextDiff};

use crate::record::PassRun;
use crate::results::finding::{Details, listing};

/// The unchanged lines that are shown around a change.
const CONTEXT: usize = 6;

#[derive(Serialize)]
pub(super) struct Evidence {
    /// The size of the input, to choose the smallest finding by.
    pub size: usize,
    folder: String,
    pass: String,
    function: String,
    target: String,
    kind: String,
    why: String,
    llvm: Option<String>,
    /// Runs of lines, with unchanged ones left out between them.
    hunks: Vec<Vec<Line>>,
    witness: Option<Counterexample>,
    lanes: Vec<Lane>,
}

#[derive(Serialize)]
struct Line {
    before: Option<String>,
    after: Option<String>,
    changed: bool,
}

#[derive(Serialize)]
struct Lane {
    active: bool,
    wrong: bool,
}

impl Evidence {
    pub fn new(folder: &Path, finding: &Finding) -> Result<Self> {
        let (before, wrong) = finding.functions()?;
        let witness = finding.counterexample().or_else(|| {
            let (before, after) = (before.clone().into(), Ok(wrong.clone()?.into()));
            let report = PassRun { pass: None, instance: 0, before, after, llc: None }.check(&Default::default());
            report.verdict.counterexample().cloned()
        });
        let old = listing(&before);
        Ok(Self {
            size: finding.before.len(),
            folder: folder.display().to_string(),
            pass: finding.case.pass.clone(),
            target: before.target.to_string(),
            kind: finding.case.kind.replace('-', " "),
            why: finding.case.why.clone(),
            llvm: finding.llc().map(|llc| llc.version),
            hunks: match wrong {
                Some(wrong) => side_by_side(&old, &listing(&wrong)),
                None => vec![
                    old.lines().map(|line| Line { before: Some(line.into()), after: None, changed: false }).collect(),
                ],
            },
            lanes: witness.as_ref().map(|witness| lanes(witness, before.target.wave_size())).unwrap_or_default(),
            witness,
            function: before.name,
        })
    }
}

fn side_by_side(old: &str, new: &str) -> Vec<Vec<Line>> {
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(old, new);
    let lines = |operation: &similar::DiffOp| {
        let (tag, old, new) = operation.as_tag_tuple();
        let (old, new) = (&diff.old_slices()[old], &diff.new_slices()[new]);
        let text = |side: &[&str], index| side.get(index).map(|line: &&str| line.trim_end().to_owned());
        (0..old.len().max(new.len())).map(move |index| Line {
            before: text(old, index),
            after: text(new, index),
            changed: tag != DiffTag::Equal,
        })
    };
    diff.grouped_ops(CONTEXT).iter().map(|hunk| hunk.iter().flat_map(lines).collect()).collect()
}

fn lanes(witness: &Counterexample, wave_size: u32) -> Vec<Lane> {
    let digits: String = witness.exec.trim_start_matches("0x").chars().filter(char::is_ascii_hexdigit).collect();
    let exec = u64::from_str_radix(&digits, 16).unwrap_or(0);
    let is_wrong = |lane| witness.lane == Some(lane) || witness.wrong_lanes.contains(&lane);
    (0..wave_size).map(|lane| Lane { active: exec >> lane & 1 == 1, wrong: is_wrong(lane) }).collect()
}
