//! How often each rule fired.

use std::collections::BTreeMap;

use crate::{Pass, Rule};

/// How often each rule fired, over any number of runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    counts: BTreeMap<(Pass, Rule), u64>,
}

impl Stats {
    /// How often the rule of `pass` with this name fired.
    pub fn count(&self, pass: Pass, rule: &str) -> u64 {
        self.iter().find(|entry| entry.0 == pass && entry.1.name() == rule).map_or(0, |entry| entry.2)
    }

    /// Every rule that fired, with its pass and count, sorted by their names.
    pub fn iter(&self) -> impl Iterator<Item = (Pass, Rule, u64)> + '_ {
        self.counts.iter().map(|(&(pass, rule), &count)| (pass, rule, count))
    }

    /// Adds the counts of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (pass, rule, count) in other.iter() {
            self.add(pass, rule, count);
        }
    }

    pub(crate) fn add(&mut self, pass: Pass, rule: Rule, count: u64) {
        *self.counts.entry((pass, rule)).or_default() += count;
    }
}
