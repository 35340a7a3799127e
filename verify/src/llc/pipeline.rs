//! Gets the code before and after each pass of llc's real pipeline.
//!
//! MIR is never fed back into llc, since reading it may renumber and rewrite it. There are two ways to look in:
//!
//! - A *stop* runs llc up to a pass and has it write MIR. That is exact, and takes a compilation for each pass.
//! - A *trace* is one compilation under `-print-changed`, which lists each function after each pass that changed it.
//!   The MIR at its end supplies the headers and the IR.
//!
//! The trace is tried first. Stops take over where it fails or cannot be read, and behind every wrong verdict.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use gcn_tv_mir::{Dialect, Function, ReadOptions};

use super::batch::read_output;
use super::passes::{after_selection, is_selector, is_transform};
use super::{Failure, Invocation, Llc, START_LIMIT, trace};
use crate::input::Kind;
use crate::record::PassRun;

/// The first release whose `-print-changed` covers machine passes.
const FIRST_TRACING: Dialect = Dialect(16);

/// The functions at one stop.
struct Dump {
    functions: Vec<Arc<Function>>,
    by_name: HashMap<String, usize>,
    elapsed: Duration,
}

/// One input on its way through llc. A *position* counts the machine passes that have run.
pub(super) struct Compilation<'a> {
    pub llc: &'a Llc,
    pub input: Vec<u8>,
    /// All flags but the one that stops it.
    pub flags: Vec<String>,
    pub read: ReadOptions,
    pub invocation: Arc<Invocation>,
    /// The limit for each function and pass.
    pub limit: Duration,
    /// The passes that make machine code of IR. There are none for MIR input.
    selectors: Vec<String>,
    /// The passes that follow them and may change the code.
    pub passes: Vec<String>,
    /// The positions of those that the `-start-` and `-stop-` flags let run.
    pub range: Range<usize>,
    dumps: Vec<OnceLock<Result<Dump, Failure>>>,
}

/// A run that was read from a trace.
pub(super) struct Traced {
    pub position: usize,
    pub run: PassRun,
    /// Whether the listing of its input left alias facts out.
    pub is_lossy: bool,
}

/// The passes in what `-debug-pass=Arguments` writes.
fn listed_passes(stderr: &[u8]) -> Vec<String> {
    let stderr = String::from_utf8_lossy(stderr);
    let list = stderr.lines().filter_map(|line| line.strip_prefix("Pass Arguments:")).max_by_key(|list| list.len());
    let names = list.unwrap_or_default().split_whitespace().filter_map(|flag| flag.strip_prefix('-'));
    names.filter(|name| is_transform(name)).map(Into::into).collect()
}

impl Llc {
    /// The passes that it runs under `flags`.
    pub(super) fn pipeline(&self, flags: &[String]) -> Result<Vec<String>> {
        let mut known = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(flags) {
            let output = self.run(&[flags, &["-debug-pass=Arguments".into()]].concat(), b"", START_LIMIT);
            let output = output.with_context(|| format!("{} failed", self.program.display()))?;
            known.insert(flags.into(), listed_passes(&output.stderr));
        }
        Ok(known[flags].clone())
    }
}

impl<'a> Compilation<'a> {
    /// `bounds` are the `-start-` and `-stop-` flags. llc itself says where they fall, as they may name any pass.
    pub fn new(
        llc: &'a Llc,
        (input, kind): (Vec<u8>, Kind),
        mut flags: Vec<String>,
        [start, stop]: [Option<&str>; 2],
        read: ReadOptions,
        invocation: Arc<Invocation>,
        limit: Duration,
    ) -> Result<Self> {
        let listed = |bound: Option<&str>| llc.pipeline(&[&flags[..], &Vec::from_iter(bound.map(Into::into))].concat());
        let all = listed(None)?;
        let mut selectors: Vec<_> = all.iter().filter(|pass| is_selector(pass)).cloned().collect();
        ensure!(!selectors.is_empty(), "{} does not list its passes", llc.program.display());
        let passes = after_selection(&all).to_vec();
        let (from_start, up_to_stop) = (listed(start)?, listed(stop)?);
        let first = passes.len() - passes.iter().rev().zip(from_start.iter().rev()).take_while(|(a, b)| a == b).count();
        let end = passes.iter().zip(after_selection(&up_to_stop)).take_while(|(a, b)| a == b).count();
        flags.extend(start.map(Into::into));
        if kind == Kind::Mir {
            flags.extend(["-x".into(), "mir".into()]);
            selectors.clear();
        }
        let dumps = std::iter::repeat_with(OnceLock::new).take(passes.len() + 1).collect();
        Ok(Self { llc, input, flags, read, invocation, limit, selectors, passes, range: first..end.max(first), dumps })
    }

    /// How often the pass at `position` stands before it.
    fn instance(&self, position: usize) -> u32 {
        self.passes[..position].iter().filter(|&pass| *pass == self.passes[position]).count() as u32
    }

    /// `-stop-after` would also run whatever the target inserts behind a pass, so every stop is before one.
    fn stop_flags(&self, position: usize) -> Vec<String> {
        let stop = match self.passes.get(position) {
            Some(next) => format!("-stop-before={next},{}", self.instance(position)),
            None => format!("-stop-after={},{}", self.passes[position - 1], self.instance(position - 1)),
        };
        [&self.flags[..], &[stop, "-debug-pass=Arguments".into()]].concat()
    }

    /// The limit for getting to `position`. A function takes some 2 kB at least.
    fn limit_up_to(&self, position: usize) -> Duration {
        let pass_runs = (1 + self.input.len() / 20_000) * (position + 1);
        START_LIMIT + self.limit.saturating_mul(pass_runs.try_into().unwrap_or(u32::MAX))
    }

    /// llc takes a stop that it never reaches in silence, so its own list of passes has to confirm it.
    fn compile(&self, position: usize, more_flags: &[String], limit: Duration) -> Result<(Dump, Vec<u8>), Failure> {
        let start = Instant::now();
        let output = self.llc.run(&[&self.stop_flags(position), more_flags].concat(), &self.input, limit)?;
        let elapsed = start.elapsed();
        let ran = listed_passes(&output.stderr);
        let ran = after_selection(&ran);
        let is_mir_without_passes = self.selectors.is_empty() && ran.iter().all(|pass| !self.passes.contains(pass));
        let overlap = if self.selectors.is_empty() { ran.len().min(1) } else { ran.len().max(position) };
        let stopped_there = overlap <= position && ran.ends_with(&self.passes[position - overlap..position]);
        if !stopped_there && !is_mir_without_passes {
            return Err(Failure::Refused(format!(
                "it cannot stop at {}",
                self.passes[position.min(self.passes.len() - 1)]
            )));
        }
        let functions: Vec<_> = read_output(&output.stdout, &self.read)?.functions.into_iter().map(Arc::new).collect();
        let by_name = functions.iter().enumerate().map(|(index, function)| (function.name.clone(), index)).collect();
        Ok((Dump { functions, by_name, elapsed }, output.stderr))
    }

    fn dump(&self, position: usize, limit: Duration) -> Result<&Dump, &Failure> {
        self.dumps[position].get_or_init(|| Ok(self.compile(position, &[], limit)?.0)).as_ref()
    }

    fn pass_run(&self, position: usize, mut before: Arc<Function>, after: Result<Arc<Function>, String>) -> PassRun {
        // This pass chooses what the placeholders in its input stand for. Its choice is no change of meaning.
        if let ("finalize-isel", Ok(after)) = (self.passes[position].as_str(), &after) {
            Arc::make_mut(&mut before).settle_abi(&after.abi);
        }
        let (pass, llc) = (Some(self.passes[position].clone()), Some(self.invocation.clone()));
        PassRun { pass, instance: self.instance(position), before, after, llc }
    }

    /// The runs of the pass at `position` on the functions that `wants` takes, from the stops around it.
    ///
    /// If the pass crashes, the only run is the one that crashed.
    pub fn stopped(&self, position: usize, wants: impl Fn(&str) -> bool) -> Result<Vec<PassRun>> {
        let (program, pass) = (self.llc.program.display(), &self.passes[position]);
        let before = self.dump(position, self.limit_up_to(position));
        let before = before.map_err(|failure| anyhow!("{program} failed before {pass}: {failure}"))?;
        let count = u32::try_from(before.functions.len()).unwrap_or(u32::MAX);
        match self.dump(position + 1, before.elapsed * 2 + self.limit.saturating_mul(count)) {
            Ok(after) => {
                let pair = |before: &Arc<Function>| {
                    let after = after.by_name.get(&before.name).map(|&index| after.functions[index].clone());
                    self.pass_run(position, before.clone(), after.ok_or_else(|| "the function is gone".into()))
                };
                Ok(before.functions.iter().filter(|function| wants(&function.name)).map(pair).collect())
            }
            Err(Failure::Refused(why)) => Err(anyhow!("{program} failed at {pass}: {why}")),
            Err(failure) => {
                let named = if let Failure::Crashed { function, .. } = failure { function.as_ref() } else { None };
                let (index, doubt) = match named.and_then(|name| before.by_name.get(name)) {
                    Some(&index) => (index, ""),
                    None => (0, if count > 1 { ", on this or another function of the file" } else { "" }),
                };
                let crashed = before.functions.get(index).with_context(|| format!("{program} failed: {failure}"))?;
                Ok(vec![self.pass_run(position, crashed.clone(), Err(format!("llc: {failure}{doubt}")))])
            }
        }
    }

    /// For each function that `wants` takes, its name and its runs at `positions`, or `None` where its listings cannot
    /// be read. `None` altogether means that there is no trace.
    pub fn traced(
        &self,
        positions: &[usize],
        wants: impl Fn(&str) -> bool,
    ) -> Option<Vec<(String, Option<Vec<Traced>>)>> {
        if self.llc.dialect < FIRST_TRACING || self.selectors.is_empty() {
            return None;
        }
        let end = positions.last()? + 1;
        let watched = [&self.selectors, &self.passes[..end]].concat();
        let flags = ["-print-changed".into(), format!("-filter-passes={}", watched.join(","))];
        let (dump, stderr) = self.compile(end, &flags, self.limit_up_to(end)).ok()?;
        let stderr = String::from_utf8_lossy(&stderr);
        let trace = trace::split(&stderr)?;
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
                let is_lossy = changed.is_some() && listing.contains(" <0x");
                runs.push(Traced { position, run: self.pass_run(position, before, Ok(after)), is_lossy });
            } else if changed.is_some() {
                current = None;
            }
            listing = changed.unwrap_or(listing);
        }
        Some(runs)
    }
}
