//! The steps of one check, from the cheapest to the dearest.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use gcn_tv_mir::Function;

use crate::{Report, Runs, Verdict};

/// How a check is made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// How long it may take.
    pub time_limit: Duration,
    /// Where its random inputs come from.
    pub seed: u64,
    /// Whether random runs look for a difference. Without them, only the proof stands between a fault and `proved`.
    pub random_runs: bool,
    /// A folder that receives each solver query as SMT-LIB text.
    pub query_folder: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self { time_limit: Duration::from_secs(10), seed: 0, random_runs: true, query_folder: None }
    }
}

/// Decides whether `after` refines `before`.
pub fn check(before: &Function, after: &Function, _options: &Options) -> Report {
    let start = Instant::now();
    let verdict = if before == after {
        Verdict::Identical
    } else {
        Verdict::Unproved { reason: "the functions are not identical".into(), runs: Runs::default() }
    };
    Report::new(verdict, start.elapsed())
}
