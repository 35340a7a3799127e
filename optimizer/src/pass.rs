//! The list of passes, and what happens around each run.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use gcn_tv_mir::Function;

use crate::editor::Editor;
use crate::{Error, Rule, Stats, run_passes};

/// In the order in which llc first runs them.
static PASSES: &[&Definition] = &[
    &crate::registers::dead_code::PASS,
    &crate::registers::licm::PASS,
    &crate::registers::cse::PASS,
    &crate::fold::PASS,
    &crate::dpp::PASS,
    &crate::memory::PASS,
    &crate::registers::dead_lanes::PASS,
    &crate::registers::live_variables::PASS,
    &crate::registers::vgpr_ranges::PASS,
    &crate::registers::phis::PASS,
    &crate::registers::two_address::PASS,
];

/// What a pass's module provides.
pub(crate) struct Definition {
    /// llc's name for it.
    pub name: &'static str,
    pub rules: &'static [Rule],
    /// Says what keeps the pass from taking a function, if anything does.
    pub accepts: fn(&Editor) -> Result<(), String>,
    pub run: fn(&mut Editor),
}

/// Accepts every function.
pub(crate) fn in_any_form(_: &Editor) -> Result<(), String> {
    Ok(())
}

/// Accepts a function whose virtual registers each have one definition.
pub(crate) fn in_ssa_form(editor: &Editor) -> Result<(), String> {
    if editor.function.is_ssa { Ok(()) } else { Err("it is not in SSA form".to_owned()) }
}

/// An optimization pass. Parse its `llc` name to get one.
#[derive(Clone, Copy)]
pub struct Pass(&'static Definition);

impl Pass {
    /// Every pass, in the order in which llc first runs them.
    pub fn all() -> impl Iterator<Item = Self> {
        PASSES.iter().copied().map(Self)
    }

    /// Its name, which is also llc's.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// The kinds of rewrite that it makes.
    pub fn rules(self) -> &'static [Rule] {
        self.0.rules
    }

    /// Rewrites `function`, and adds what each rule did to `stats`.
    ///
    /// # Errors
    /// If the function is not of a form that the pass takes. It is then unchanged.
    pub fn run(self, function: &mut Function, stats: &mut Stats) -> Result<(), Error> {
        run_passes(&[self], function, stats)
    }

    pub(crate) fn run_in(self, editor: &mut Editor, stats: &mut Stats) -> Result<(), Error> {
        (self.0.accepts)(editor).map_err(|reason| Error::Unsuitable {
            pass: self.name(),
            function: editor.function.name.clone(),
            reason,
        })?;
        editor.keeping_prologues(self.0.run);
        for (rule, count) in editor.take_fired() {
            debug_assert!(self.rules().contains(&rule), "{} is no rule of {self}", rule.name());
            stats.add(self, rule, count);
        }
        Ok(())
    }
}

impl FromStr for Pass {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::all().find(|pass| pass.name() == name).ok_or_else(|| Error::UnknownPass { name: name.to_owned() })
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl PartialEq for Pass {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Pass {}

impl Hash for Pass {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl PartialOrd for Pass {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Pass {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name().cmp(other.name())
    }
}
