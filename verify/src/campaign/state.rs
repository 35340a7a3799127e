//! What a campaign has learnt, kept in its folder so that it can go on after a kill.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::whole::CrashRates;
use crate::results::summary::Summary;
use crate::shard::Shard;
use crate::system::output;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct State {
    format: u32,
    /// The options that decide which functions are tried, as text.
    pub settings: String,
    pub seed: u64,
    /// The number of the next round.
    pub round: u64,
    /// Hashes of the kinds of rewrite that have been checked.
    pub rewrites: BTreeSet<u32>,
    /// How often each symptom has shown at each encoding, and been reduced at each operation.
    pub symptoms: BTreeMap<String, u64>,
    /// For each pass, the text of the latest functions that showed a new rewrite.
    pub promising: BTreeMap<String, Vec<Sample>>,
    #[serde(default)]
    pub crash_rates: CrashRates,
    pub summary: Summary,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub mcpu: String,
    pub mattr: String,
    pub text: String,
}

impl State {
    fn path(folder: &Path, shard: Shard) -> PathBuf {
        folder.join(format!("campaign-{}-of-{}.json", shard.index, shard.count))
    }

    /// The state that `folder` holds, if it is of the same settings and of `seed` where one is given, or else a new one.
    pub fn open(folder: &Path, shard: Shard, settings: String, seed: Option<u64>) -> Result<Self> {
        let path = Self::path(folder, shard);
        if path.exists() {
            let read = || -> Result<Self> {
                let state: Self = serde_json::from_slice(&fs::read(&path)?)?;
                ensure!(state.format == FORMAT, "it has format {}, and this gcn-tv reads {FORMAT}", state.format);
                Ok(state)
            };
            let state = read().with_context(|| format!("cannot read {}", path.display()))?;
            if state.settings == settings && seed.is_none_or(|seed| seed == state.seed) {
                return Ok(state);
            }
        }
        let (rewrites, symptoms, promising, crash_rates) = Default::default();
        let (seed, summary) = (seed.unwrap_or_else(crate::system::now), Summary::new("fuzz", shard));
        Ok(Self { format: FORMAT, settings, seed, round: 0, rewrites, symptoms, promising, crash_rates, summary })
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        self.summary.save(folder)?;
        output::write(&Self::path(folder, self.summary.shard), &serde_json::to_vec(self)?)
    }
}
