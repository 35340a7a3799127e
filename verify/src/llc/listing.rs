//! The passes that llc runs under some flags, with either pass manager.
//!
//! The two list their passes in different ways, spell some of them differently, and count the runs of a pass from 0 and
//! from 1. Everything else here uses the names of [`known_pass`](crate::stage::known_pass), and counts from 0.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

use anyhow::{Context, Result};

use super::passes::is_transform;
use super::{Llc, START_LIMIT, legacy_name};
use crate::system::process::lines_that_begin;

/// The passes that may change the code, in their order.
#[derive(Debug, Default)]
pub(super) struct Listing {
    pub passes: Vec<String>,
    /// llc's own name for each pass that it spells otherwise.
    spellings: HashMap<String, String>,
    /// Whether the new pass manager runs them.
    pub is_new: bool,
}

impl Listing {
    fn of<'a>(names: impl Iterator<Item = &'a str>, is_new: bool) -> Self {
        let mut listing = Self { is_new, ..Self::default() };
        for name in names.filter(|name| is_transform(name)) {
            let (ours, theirs) = (legacy_name(name), name.split('<').next().unwrap_or(name));
            listing.spellings.extend((ours != theirs).then(|| (ours.into(), theirs.into())));
            listing.passes.push(ours.into());
        }
        listing
    }

    /// From what `-debug-pass=Arguments` writes, if the legacy pass manager made the code.
    pub fn legacy(stderr: &[u8]) -> Option<Self> {
        let lists = lines_that_begin(stderr, "Pass Arguments:");
        let list = String::from_utf8_lossy(lists.max_by_key(|list| list.len())?);
        Some(Self::of(list.split_whitespace().filter_map(|flag| flag.strip_prefix('-')), false))
    }

    /// From what `-print-pipeline-passes` writes, such as `function(a,machine-function(b<c,d>))`.
    fn nested(text: &str) -> Self {
        let mut depth = 0;
        let ends_name = |character| {
            depth += i32::from(character == '<') - i32::from(character == '>');
            depth == 0 && matches!(character, ',' | '(' | ')')
        };
        let names = text.trim().split_inclusive(ends_name).filter(|name| !name.ends_with('('));
        Self::of(names.map(|name| name.trim_end_matches([',', ')'])).filter(|name| !name.is_empty()), true)
    }

    /// The name that llc's flags have for `pass`.
    pub fn spelling<'a>(&'a self, pass: &'a str) -> &'a str {
        self.spellings.get(pass).map_or(pass, String::as_str)
    }

    /// A flag such as `-stop-before`, for the run of `pass` that has `instance` others before it.
    pub fn bound(&self, flag: &str, pass: &str, instance: u32) -> String {
        format!("-{flag}={},{}", self.spelling(pass), instance + u32::from(self.is_new))
    }

    /// Whether `-run-pass` runs `pass` under our name for it.
    pub fn runs_alone(&self, pass: &str) -> bool {
        !self.is_new && !self.spellings.contains_key(pass)
    }
}

impl Llc {
    /// The passes that it runs under `flags`.
    pub(super) fn listing(&self, flags: &[String]) -> Result<Arc<Listing>> {
        let mut known = self.listings.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(flags) {
            let ask = |question: &str| {
                let output = self.run(&[flags, &[question.into()]].concat(), b"", START_LIMIT);
                output.with_context(|| format!("{} failed", self.program.display()))
            };
            let listing = match Listing::legacy(&ask("-debug-pass=Arguments")?.stderr) {
                Some(listing) => listing,
                None => Listing::nested(&String::from_utf8_lossy(&ask("-print-pipeline-passes")?.stdout)),
            };
            known.insert(flags.into(), Arc::new(listing));
        }
        Ok(known[flags].clone())
    }
}

#[cfg(test)]
mod tests {
    use super::Listing;

    #[test]
    fn both_managers_give_the_same_names_and_take_their_own() {
        let new = "require<a>,cgscc(function(machine-function(greedy<b,c>,prolog-epilog),free-machine-function))\n";
        let (new, old) =
            (Listing::nested(new), Listing::legacy(b"Pass Arguments: -tti -greedy -prolog-epilog").unwrap());
        assert_eq!([&new.passes, &old.passes], [&["greedy", "prologepilog"]; 2]);
        assert_eq!(new.bound("stop-before", "greedy", 0), "-stop-before=greedy,1");
        assert_eq!(old.bound("stop-after", "prologepilog", 0), "-stop-after=prolog-epilog,0");
        assert!(old.runs_alone("greedy") && !old.runs_alone("prologepilog") && !new.runs_alone("greedy"));
    }
}
