//! Which operations tend to crash llc.
//!
//! A crash loses the code of the functions before it, which then have to be compiled again. Most crashes have one of a
//! few causes, so a batch starts with the functions that look like earlier ones which crashed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Each operation counts as if so many functions had got through with it, so that a single crash says little.
const BENEFIT_OF_DOUBT: u64 = 10;

/// By operation, how many functions with it have crashed llc, and how many were tried.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct CrashRates(BTreeMap<String, (u64, u64)>);

impl CrashRates {
    pub(super) fn count(&mut self, operations: &BTreeSet<String>, has_crashed: bool) {
        for operation in operations {
            let (crashed, tried) = self.0.entry(operation.clone()).or_default();
            (*crashed, *tried) = (crashed.saturating_add(has_crashed.into()), tried.saturating_add(1));
        }
    }

    /// The highest rate among `operations`, in thousandths.
    pub(super) fn highest(&self, operations: &BTreeSet<String>) -> u64 {
        let rate =
            |&(crashed, tried): &(u64, u64)| crashed.saturating_mul(1000) / tried.saturating_add(BENEFIT_OF_DOUBT);
        operations.iter().filter_map(|operation| self.0.get(operation)).map(rate).max().unwrap_or(0)
    }
}
