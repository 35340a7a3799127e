//! One machine's share of a command's work.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Share `index` of `count`. Shares may be numbered from 0 or from 1: `N/N` is `0/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shard {
    /// Its number, as it was given.
    pub index: u32,
    /// The number of shares.
    pub count: u32,
}

impl Shard {
    /// Whether the piece of work at `position` belongs to this share.
    pub fn takes(self, position: usize) -> bool {
        position % self.count as usize == (self.index % self.count) as usize
    }

    /// Its share of `items`.
    pub fn select<T>(self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        items.into_iter().enumerate().filter(|&(position, _)| self.takes(position)).map(|(_, item)| item).collect()
    }
}

/// All of the work.
impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (index, count) = text.split_once('/').unwrap_or_default();
        match (index.parse(), count.parse()) {
            (Ok(index), Ok(count @ 1..=1_000_000)) if index <= count => Ok(Self { index, count }),
            _ => Err("expected I/N, such as 0/4, with I at most N and N from 1 to a million"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}
