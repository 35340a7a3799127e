//! Reads the states of each function from what `llc -print-changed` writes: the traces and glimpses of a
//! [compilation](super::pipeline).

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use gcn_tv_lint::RuleSet;
use gcn_tv_mir::{Block, Dialect, Function, Inst, Operand};
use memchr::memmem;

use super::last_stage::has_fences;
use super::passes::allocation_start;
use super::pipeline::{Compilation, Dump};
use super::{Failure, front};
use crate::record::PassRun;

/// The first release whose `-print-changed` covers machine passes.
const FIRST_TRACING: Dialect = Dialect(16);

const TITLE: &str = "*** IR Dump After ";

/// A run that was read from a trace.
pub(super) struct Traced {
    pub position: usize,
    pub run: PassRun,
    /// Whether the listing of its input left alias facts out.
    pub is_lossy: bool,
    /// Whether its output is the end of selection, with no fact left out and no frame that later passes may have changed.
    pub ends_selection: bool,
}

impl Compilation<'_> {
    /// The positions from the last scheduler to the pass that inserts waits, if an earlier stop has shown fences.
    pub(super) fn around_fences(&self) -> Option<RangeInclusive<usize>> {
        let has_any = |function: &Arc<Function>| function.embedded_ir().is_some_and(|[_, own]| has_fences(own));
        self.any_functions().filter(|all| self.can_trace() && all.iter().any(has_any))?;
        let scheduler = self.passes.iter().rposition(|pass| pass == "postmisched" || pass == "post-RA-sched")?;
        Some(scheduler..=self.position_of(RuleSet::Waits)?)
    }

    /// The last stop, with a glimpse before the `watched` pass that lowers fences, and one after them all.
    pub(super) fn last_with_glimpses(&self, watched: RangeInclusive<usize>, limit: Duration) -> Result<Dump, Failure> {
        let names: Vec<_> = watched.clone().map(|at| self.listing.spelling(&self.passes[at])).collect();
        let (mut dump, stderr) = self.compile(self.passes.len(), &flags(&names), limit)?;
        let positions = self.position_of(RuleSet::MemoryModel).into_iter().chain([watched.end() + 1]);
        for (name, states) in split(&stderr).into_iter().flatten() {
            let glimpse = |at: usize| {
                let listing = states.get(..at.checked_sub(*watched.start())?)?.iter().rev().find_map(|it| it.1)?;
                let last = dump.function(name).filter(|_| !hides_metadata(listing))?;
                Some(((at, name.to_owned()), Arc::new(last.parse_listing(listing).ok()?)))
            };
            if states.iter().map(|(pass, _)| pass).eq(&names) {
                let glimpses: Vec<_> = positions.clone().filter_map(glimpse).collect();
                dump.glimpses.extend(glimpses);
            }
        }
        Ok(dump)
    }

    fn can_trace(&self) -> bool {
        self.llc.dialect >= FIRST_TRACING && !self.listing.is_new && !self.selectors.is_empty()
    }

    /// For each function that `wants` takes, its name and its runs at `positions`, or `None` where its listings cannot
    /// be read. `None` altogether means that there is no trace.
    pub fn traced(
        &self,
        positions: &[usize],
        wants: impl Fn(&str) -> bool,
    ) -> Option<Vec<(String, Option<Vec<Traced>>)>> {
        let end = positions.last()? + 1;
        // From register allocation on, passes change the header, which a trace does not show.
        if !self.can_trace() || end > allocation_start(&self.passes) {
            return None;
        }
        let watched = self.selectors.iter().chain(&self.passes[..end]);
        let watched: Vec<_> = watched.map(|pass| self.listing.spelling(pass)).collect();
        let (dump, stderr) = self.compile(end, &flags(&watched), self.limit_up_to(end)).ok()?;
        let dump = self.keep(end, dump)?;
        let trace = split(&stderr)?;
        let runs = |last: &Arc<Function>| {
            let states = trace.get(last.name.as_str())?;
            states.iter().map(|(pass, _)| pass).eq(&watched).then(|| self.traced_runs(last, states, positions))?
        };
        let wanted = dump.functions.iter().filter(|function| wants(&function.name));
        Some(wanted.map(|function| (function.name.clone(), runs(function))).collect())
    }

    fn traced_runs(
        &self,
        last: &Function,
        states: &[(&str, Option<&str>)],
        positions: &[usize],
    ) -> Option<Vec<Traced>> {
        let (selection, states) = states.split_at(self.selectors.len());
        let mut listing = selection.iter().rev().find_map(|&(_, listing)| listing)?;
        let read = |listing| last.parse_listing(listing).ok().map(Arc::new);
        let mut current = None;
        let mut runs = Vec::new();
        for (position, &(_, changed)) in states.iter().enumerate() {
            if positions.contains(&position) {
                let before = current.take().or_else(|| read(listing))?;
                let after = changed.map_or_else(|| Some(before.clone()), read)?;
                current = Some(after.clone());
                let is_lossy = changed.is_some() && hides_metadata(listing);
                let ends_selection = self.passes[position] == front::LAST
                    && after.frame.is_empty()
                    && last.frame.is_empty()
                    && !hides_metadata(changed.unwrap_or(listing));
                runs.push(Traced {
                    position,
                    run: self.pass_run(position, before, Ok(after)),
                    is_lossy,
                    ends_selection,
                });
            } else if changed.is_some() {
                current = None;
            }
            listing = changed.unwrap_or(listing);
        }
        shows(&*current?, last).then_some(runs)
    }
}

/// Whether a listing has the code of the stop at the same point. So the proofs of a trace end at real MIR.
fn shows(listed: &Function, stop: &Function) -> bool {
    // `liveintervals` rewrites the liveness flags, and is not traced.
    let is_same_operand = |a: &Operand, b: &Operand| match (a, b) {
        (Operand::Block(a), Operand::Block(b)) => listed[*a].number == stop[*b].number,
        _ => listed.means_the_same(a, (stop, b)),
    };
    let is_same = |(a, b): (&Inst, &Inst)| {
        a.has_same_operation(b, is_same_operand) && a.memory == b.memory && a.tags().eq(b.tags())
    };
    let outline = |function: &Function| {
        let of_block = |block: &Block| {
            let successors: Vec<_> = block.successors.iter().map(|it| function[it.block].number).collect();
            (block.number, block.insts.len(), successors, block.live_parts())
        };
        Vec::from_iter(function.layout.iter().map(|&block| of_block(&function[block])))
    };
    outline(listed) == outline(stop) && listed.insts().zip(stop.insts()).all(is_same)
}

/// For each function, each pass that llc was asked about, with the listing after it if it changed the function.
type Trace<'a> = HashMap<&'a str, Vec<(&'a str, Option<&'a str>)>>;

/// Reads lines such as `*** IR Dump After Machine code sinking (machine-sink) on f ***`, and what follows them.
fn split(stderr: &str) -> Option<Trace<'_>> {
    let mut trace = Trace::new();
    let starts: Vec<_> = memmem::find_iter(stderr.as_bytes(), TITLE).chain([stderr.len()]).collect();
    for entry in starts.windows(2).map(|ends| &stderr[ends[0] + TITLE.len()..ends[1]]) {
        let (title, rest) = entry.split_once(" ***\n")?;
        if title.ends_with(" filtered out") {
            continue;
        }
        let (pass, function) = title.split_once(") on ")?;
        let (function, listing) = match function.strip_suffix(" omitted because no change") {
            Some(function) => (function, None),
            None => (function, Some(rest.rsplit_once("# End machine code for function")?.0)),
        };
        trace.entry(function).or_default().push((pass.rsplit_once('(')?.1, listing));
    }
    Some(trace)
}

/// The flags that make llc trace `passes`.
fn flags(passes: &[&str]) -> [String; 2] {
    ["-print-changed".into(), format!("-filter-passes={}", passes.join(","))]
}

/// Whether a listing has metadata that it names by its address alone.
fn hides_metadata(listing: &str) -> bool {
    memmem::find(listing.as_bytes(), b" <0x").is_some()
}
