//! The counts that a command leaves in its output folder, for `gcn-tv report`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::shard::Shard;
use crate::skip::Skips;
pub use crate::system::now;
use crate::system::{digest, output};

const FORMAT: u32 = 1;

/// The verdicts' words, from the best to the worst.
pub const VERDICTS: [&str; 7] = ["identical", "proved", "unproved", "unsupported", "refuted", "illegal", "crashed"];

/// Counts by verdict.
pub type Tally = BTreeMap<String, u64>;

/// What one shard of one command has checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    format: u32,
    /// The subcommand, such as `fuzz`.
    pub command: String,
    /// The share of the work.
    pub shard: Shard,
    /// When it started, in seconds since 1970.
    pub started: u64,
    /// Whether it ran to its end.
    pub finished: bool,
    /// What sets its file apart from those of the same command on other input.
    #[serde(skip)]
    subject: String,
    /// Counts by pass, then target, then verdict.
    pub counts: BTreeMap<String, BTreeMap<String, Tally>>,
    /// How many runs were no worse than with a baseline, and so have no verdict here.
    #[serde(default)]
    pub(crate) as_in_baseline: u64,
    /// What was asked for and has no verdict.
    #[serde(default, skip_serializing_if = "Skips::is_empty")]
    pub(crate) skipped: Skips,
}

impl Summary {
    /// A summary of nothing yet.
    pub fn new(command: &str, shard: Shard) -> Self {
        let counts = BTreeMap::new();
        Self {
            format: FORMAT,
            command: command.into(),
            shard,
            started: now(),
            finished: false,
            subject: String::new(),
            counts,
            as_in_baseline: 0,
            skipped: Skips::default(),
        }
    }

    /// Lets it stand beside the summaries of other input, in place of replacing them.
    pub fn about(self, input: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let words: Vec<_> = input.into_iter().collect();
        let words: Vec<_> = words.iter().map(|word| word.as_ref().as_encoded_bytes()).collect();
        Self { subject: format!("-{}", &digest(&words)[..12]), ..self }
    }

    /// Counts one verdict, given by its word.
    pub fn add(&mut self, pass: &str, target: &str, verdict: &str) {
        let tally = self.counts.entry(pass.into()).or_default().entry(target.into()).or_default();
        *tally.entry(verdict.into()).or_default() += 1;
    }

    /// The counts over all passes and targets.
    pub fn total(&self) -> Tally {
        let mut total = Tally::new();
        for (verdict, count) in self.counts.values().flat_map(BTreeMap::values).flatten() {
            *total.entry(verdict.clone()).or_default() += count;
        }
        total
    }

    /// How many verdicts it counts. A function that a campaign's pass refused has none.
    pub(crate) fn verdicts(&self) -> u64 {
        let total = self.total();
        VERDICTS.iter().filter_map(|&word| total.get(word).copied()).fold(0, u64::saturating_add)
    }

    pub(crate) fn checked_nothing(&self) -> bool {
        self.verdicts() == 0 && self.as_in_baseline == 0
    }

    /// Writes it into `folder`, in place of what the same shard of the same command left there.
    pub fn save(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let name =
            format!("summary-{}-{}-of-{}{}.json", self.command, self.shard.index, self.shard.count, self.subject);
        output::write(&folder.join(name), &serde_json::to_vec_pretty(self)?)
    }

    /// Reads the file at `path`, if it is named as a summary is.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !(name.starts_with("summary-") && name.ends_with(".json")) {
            return Ok(None);
        }
        let read = || -> Result<Self> {
            let summary: Self = serde_json::from_slice(&fs::read(path)?)?;
            ensure!(summary.format == FORMAT, "it has format {}, and this gcn-tv reads {FORMAT}", summary.format);
            summary.shard.to_string().parse::<Shard>().map_err(anyhow::Error::msg)?;
            Ok(summary)
        };
        read().map(Some).with_context(|| format!("cannot read {}", path.display()))
    }
}
