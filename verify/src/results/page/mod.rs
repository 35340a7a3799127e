//! The HTML report: one page without scripts or links to anything outside it. The template escapes every value.

mod evidence;
mod open_runs;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use gcn_tv_checker::Finding;
use serde::Serialize;

use self::evidence::Evidence;
use self::open_runs::OpenRuns;
use self::timeline::Timeline;
use crate::results::finding::{Details, is_open};
use crate::results::reporter::VERDICTS;
use crate::results::summary::{Summary, Tally};
use crate::skip::{Kind, Skips};

/// The results that a page shows.
#[derive(Default)]
pub struct Page {
    /// By file name and contents, so that a copy of a folder is not counted again.
    summaries: BTreeMap<(String, String), Summary>,
    causes: BTreeMap<String, Cause>,
    open_runs: OpenRuns,
    warnings: Vec<String>,
}

/// The findings with one cause. The smallest stands for all.
#[derive(Serialize)]
struct Cause {
    evidence: Evidence,
    folders: Vec<String>,
    first_found: Option<u64>,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    counts: Vec<u64>,
    /// The share of the runs that changed the code which is proved, in percent.
    proved: Option<String>,
}

fn rows<'a>(tallies: impl Iterator<Item = (&'a String, &'a Tally)>) -> Vec<Row<'a>> {
    let mut sums: BTreeMap<&str, [u64; VERDICTS.len()]> = BTreeMap::new();
    for (name, tally) in tallies {
        for (sum, verdict) in sums.entry(name).or_default().iter_mut().zip(VERDICTS) {
            *sum = sum.saturating_add(tally.get(verdict).copied().unwrap_or(0));
        }
    }
    let row = |(name, counts): (_, [u64; VERDICTS.len()])| {
        let changed: f64 = counts[1..].iter().map(|&count| count as f64).sum();
        let proved = (changed > 0.0).then(|| format!("{:.1}%", (1000.0 * counts[1] as f64 / changed).floor() / 10.0));
        Row { name, counts: counts.into(), proved }
    };
    sums.into_iter().map(row).collect()
}

fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Page {
    /// Adds the summary at `path`, if there is one.
    pub fn add_summary(&mut self, path: &Path, summary: Option<Summary>) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.summaries.extend(summary.map(|summary| ((name.to_string(), format!("{summary:?}")), summary)));
    }

    /// Adds the finding in `folder`.
    pub fn add_finding(&mut self, folder: &Path, finding: Finding) -> Result<()> {
        if is_open(&finding) {
            self.open_runs.add(folder, finding);
            return Ok(());
        }
        let evidence = || Evidence::new(folder, &finding).with_context(|| folder.display().to_string());
        let cause = match self.causes.entry(finding.cause()) {
            std::collections::btree_map::Entry::Vacant(entry) => {
                entry.insert(Cause { evidence: evidence()?, folders: Vec::new(), first_found: None })
            }
            std::collections::btree_map::Entry::Occupied(entry) => entry.into_mut(),
        };
        if finding.before.len() < cause.evidence.size {
            cause.evidence = evidence()?;
        }
        cause.folders.push(folder.display().to_string());
        cause.first_found = cause.first_found.into_iter().chain(finding.found()).min();
        Ok(())
    }

    /// Adds a warning at the top.
    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    /// Whether there is nothing to show.
    pub fn is_empty(&self) -> bool {
        self.summaries.is_empty() && self.causes.is_empty() && self.open_runs.is_empty()
    }

    fn skipped(&self) -> Skips {
        let mut all = Skips::default();
        self.summaries.values().for_each(|summary| all.extend(&summary.skipped));
        all
    }

    /// A sentence for each shard that is missing or did not finish, and for what the commands did not check.
    pub fn gaps(&self) -> Vec<String> {
        const LISTED: usize = 20;
        let mut commands: BTreeMap<_, Vec<&Summary>> = BTreeMap::new();
        for summary in self.summaries.values() {
            commands.entry((&summary.command, summary.shard.count)).or_default().push(summary);
        }
        let mut gaps = Vec::new();
        for ((command, count), shards) in commands {
            let present: BTreeSet<_> = shards.iter().map(|summary| summary.shard.index % count).collect();
            let first = u32::from(shards.iter().any(|summary| summary.shard.index == count));
            let missing: Vec<_> = (first..first + count).filter(|index| !present.contains(&(index % count))).collect();
            for index in missing.iter().take(LISTED) {
                let is_ambiguous = *index == 0;
                let alias = if is_ambiguous { format!(" (also called {count}/{count})") } else { String::new() };
                gaps.push(format!("shard {index}/{count}{alias} of `{command}` is missing"));
            }
            gaps.extend((missing.len() > LISTED).then(|| format!("and {} more are missing", missing.len() - LISTED)));
            let unfinished = shards.iter().filter(|summary| !summary.finished);
            gaps.extend(unfinished.map(|summary| format!("shard {} of `{command}` did not finish", summary.shard)));
            if shards.iter().all(|summary| summary.checked_nothing() && summary.finished) {
                gaps.push(format!("`{command}` checked nothing"));
            }
        }
        let skipped = self.skipped();
        let mut lines = skipped.lines().filter(|(kind, _)| *kind <= Kind::Unchecked).map(|(_, line)| line);
        gaps.extend(lines.by_ref().take(LISTED));
        gaps.extend(
            Some(lines.count()).filter(|&more| more > 0).map(|more| format!("and {more} more were not checked")),
        );
        gaps
    }

    /// The counts in one line.
    pub fn headline(&self) -> String {
        let verdicts = self.summaries.values().map(Summary::verdicts).fold(0, u64::saturating_add);
        let findings = self.causes.values().map(|cause| cause.folders.len()).sum();
        let (verdicts, findings) = (plural(verdicts as usize, "verdict"), plural(findings, "finding"));
        format!("{verdicts}; {findings} with {}", plural(self.causes.len(), "cause"))
    }

    /// The page.
    pub fn render(&self) -> Result<String> {
        let passes = || self.summaries.values().flat_map(|summary| &summary.counts);
        let by_pass = rows(passes().flat_map(|(pass, targets)| targets.values().map(move |tally| (pass, tally))));
        let by_target = rows(passes().flat_map(|(_, targets)| targets));
        let started = self.summaries.values().map(|summary| summary.started).min();
        let skipped = self.skipped();
        let context = minijinja::context! {
            headline => self.headline(),
            warnings => self.warnings,
            verdicts => VERDICTS,
            tables => [("pass", by_pass), ("target", by_target)],
            timeline => Timeline::new(started, self.causes.values().filter_map(|cause| cause.first_found).collect()),
            causes => self.causes.values().collect::<Vec<_>>(),
            open_runs => self.open_runs.by_reason(),
            skipped => skipped.groups().map(|(kind, reason, places)| (kind.label(), reason, places)).collect::<Vec<_>>(),
            version => env!("CARGO_PKG_VERSION"),
        };
        Ok(minijinja::Environment::new().render_named_str("page.html", include_str!("page.html"), context)? + "\n")
    }
}
