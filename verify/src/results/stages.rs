//! The closing line for each function: what is known of each stage of its compile.

use std::collections::{BTreeMap, HashMap};

use gcn_tv_checker::Verdict;

use crate::record::Record;
use crate::stage::Stage;

/// What is known of a stage. Of its records, the greatest counts.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Proved,
    /// No difference in random runs: the fewest of any record, and the least percentage of blocks that a record's reached.
    Tested(u32, Option<u32>),
    Untested,
    NotChecked,
    /// With the first pass to blame.
    Wrong(String),
}

/// The stages of each function, in the order in which the functions came.
#[derive(Default)]
pub(crate) struct Stages {
    functions: Vec<(String, BTreeMap<Stage, Standing>)>,
    by_name: HashMap<String, usize>,
}

impl Stages {
    pub fn add(&mut self, record: &Record) {
        let Some(stage) = record.stage else { return };
        let standing = match &record.report.verdict {
            verdict if verdict.is_right() => Standing::Proved,
            verdict if verdict.is_wrong() => Standing::Wrong(record.pass_instance().unwrap_or_default()),
            Verdict::Unproved { runs, .. } if runs.compared > 0 => {
                Standing::Tested(runs.compared, (runs.blocks_reached * 100).checked_div(runs.blocks))
            }
            Verdict::Unproved { .. } => Standing::Untested,
            _ => Standing::NotChecked,
        };
        let name = format!("{}: {}", record.place(), record.function());
        let index = *self.by_name.entry(name.clone()).or_insert(self.functions.len());
        if index == self.functions.len() {
            self.functions.push((name, BTreeMap::new()));
        }
        let known = self.functions[index].1.entry(stage).or_insert(Standing::Proved);
        *known = match (known.clone(), standing) {
            (Standing::Tested(runs, blocks), Standing::Tested(other_runs, other_blocks)) => {
                Standing::Tested(runs.min(other_runs), blocks.into_iter().chain(other_blocks).min())
            }
            (first @ Standing::Wrong(_), _) => first,
            (known, standing) => known.max(standing),
        };
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.functions.iter().map(|(name, stages)| {
            let mut groups = ["wrong", "proved", "only tested", "neither proved nor tested", "not checked"]
                .map(|title| (title, Vec::new()));
            for (stage, standing) in stages {
                let (group, text) = match standing {
                    Standing::Wrong(pass) if pass.is_empty() => (0, stage.to_string()),
                    Standing::Wrong(pass) => (0, format!("{stage} ({pass})")),
                    Standing::Proved => (1, stage.to_string()),
                    Standing::Tested(runs, None) => (2, format!("{stage} ({runs} runs)")),
                    Standing::Tested(runs, Some(share)) => (2, format!("{stage} ({runs} runs, {share}% of blocks)")),
                    Standing::Untested => (3, stage.to_string()),
                    Standing::NotChecked => (4, stage.to_string()),
                };
                groups[group].1.push(text);
            }
            let groups = groups.iter().filter(|group| !group.1.is_empty());
            let groups: Vec<_> = groups.map(|(title, stages)| format!("{title}: {}", stages.join(", "))).collect();
            format!("{name}: {}", groups.join("; "))
        })
    }
}
