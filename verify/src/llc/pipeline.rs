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
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use gcn_tv_mir::{Dialect, Function, ReadOptions};

use super::batch::read_output;
use super::front::Front;
use super::listing::Listing;
use super::passes::{after_selection, allocation_end, allocation_start, is_selector};
use super::{Failure, Invocation, Llc, START_LIMIT, trace};
use crate::input::Kind;
use crate::record::PassRun;
use crate::skip;
use crate::stage::Stage;

/// The first release whose `-print-changed` covers machine passes.
const FIRST_TRACING: Dialect = Dialect(16);

/// The first release whose new pass manager runs a whole pipeline.
const FIRST_NEW_PIPELINE: Dialect = Dialect(22);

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
    /// All passes, with llc's names for them.
    pub listing: Arc<Listing>,
    /// The passes that make machine code of IR. There are none for MIR input.
    selectors: Vec<String>,
    /// The passes of the stages `ir` and `selection` that run, with the stops among them.
    pub front: Front,
    /// The passes that follow them and may change the code.
    pub passes: Vec<String>,
    /// The positions of those that the `-start-` and `-stop-` flags let run.
    pub range: Range<usize>,
    dumps: Vec<OnceLock<Result<Dump, Failure>>>,
    kind: Kind,
    source: OnceLock<Option<Arc<str>>>,
    /// The functions of its object, or why they cannot be read.
    pub object: OnceLock<Result<Vec<gcn_tv_lint::read::Finished>, String>>,
}

/// A run that was read from a trace.
pub(super) struct Traced {
    pub position: usize,
    pub run: PassRun,
    /// Whether the listing of its input left alias facts out.
    pub is_lossy: bool,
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
        let listed = |bound: Option<&str>| llc.listing(&[&flags[..], &Vec::from_iter(bound.map(Into::into))].concat());
        let listing = listed(None)?;
        ensure!(
            !listing.is_new || llc.dialect >= FIRST_NEW_PIPELINE,
            skip::Kind::Unchecked.because("before LLVM 22, the new pass manager has no whole pipeline")
        );
        let all = &listing.passes;
        let mut selectors: Vec<_> = all.iter().filter(|pass| is_selector(pass)).cloned().collect();
        ensure!(!selectors.is_empty(), "{} lists no pass that selects instructions", llc.program.display());
        let passes = after_selection(all).to_vec();
        let (from_start, up_to_stop) = (&listed(start)?.passes, &listed(stop)?.passes);
        let first = passes.len() - passes.iter().rev().zip(from_start.iter().rev()).take_while(|(a, b)| a == b).count();
        let end = passes.iter().zip(after_selection(up_to_stop)).take_while(|(a, b)| a == b).count();
        flags.extend(start.map(Into::into));
        if kind == Kind::Mir {
            flags.extend(["-x".into(), "mir".into()]);
            selectors.clear();
        }
        let dumps = std::iter::repeat_with(OnceLock::new).take(passes.len() + 1).collect();
        let (range, source) = (first..end.max(first), OnceLock::new());
        let front = if selectors.is_empty() { Front::default() } else { Front::new(all, from_start, up_to_stop) };
        Ok(Self {
            llc,
            input,
            flags,
            read,
            invocation,
            limit,
            listing,
            selectors,
            front,
            passes,
            range,
            dumps,
            kind,
            source,
            object: OnceLock::new(),
        })
    }

    /// The IR that it starts from, as text.
    pub fn source(&self) -> Option<Arc<str>> {
        let text = || match self.kind {
            Kind::Ir => Some(String::from_utf8_lossy(&self.input).into()),
            Kind::Bitcode => self.llc.disassemble(&self.input).map(Into::into),
            Kind::Mir => None,
        };
        self.source.get_or_init(text).clone()
    }

    /// The stage of the pass at `position`.
    pub fn stage(&self, position: usize) -> Stage {
        if self.passes[position..].iter().any(|pass| pass == "finalize-isel") {
            Stage::Selection
        } else if position < allocation_start(&self.passes) {
            Stage::Virtual
        } else if position < allocation_end(&self.passes) {
            Stage::Allocation
        } else {
            Stage::Late
        }
    }

    /// The part of each stage that lies in `range`.
    pub fn stages(&self, range: Range<usize>) -> Vec<(Stage, Range<usize>)> {
        let positions: Vec<_> = range.collect();
        let stages = positions.chunk_by(|&a, &b| self.stage(a) == self.stage(b));
        stages.map(|own| (self.stage(own[0]), own[0]..own[0] + own.len())).collect()
    }

    /// How often the pass at `position` stands before it.
    fn instance(&self, position: usize) -> u32 {
        self.passes[..position].iter().filter(|&pass| *pass == self.passes[position]).count() as u32
    }

    /// `-stop-after` would also run whatever the target inserts behind a pass, so every stop is before one.
    fn stop_flag(&self, position: usize) -> String {
        match self.passes.get(position) {
            Some(_) => self.bound("stop-before", position),
            None => self.bound("stop-after", position - 1),
        }
    }

    fn bound(&self, flag: &str, position: usize) -> String {
        self.listing.bound(flag, &self.passes[position], self.instance(position))
    }

    /// The limit for getting to `position`. A function takes some 2 kB at least.
    pub fn limit_up_to(&self, position: usize) -> Duration {
        let pass_runs = (1 + self.input.len() / 20_000) * (position + 1);
        START_LIMIT + self.limit.saturating_mul(pass_runs.try_into().unwrap_or(u32::MAX))
    }

    /// llc takes a stop that it never reaches in silence, so its own list of passes has to confirm it.
    fn compile(&self, position: usize, more_flags: &[String], limit: Duration) -> Result<(Dump, Vec<u8>), Failure> {
        let start = Instant::now();
        let stop = [self.stop_flag(position), "-debug-pass=Arguments".into()];
        let output = self.llc.run(&[&self.flags, &stop[..], more_flags].concat(), &self.input, limit)?;
        let elapsed = start.elapsed();
        let ran = match self.listing.is_new {
            true => self.llc.listing(&[&self.flags, &stop[..1]].concat()).ok(),
            false => Listing::legacy(&output.stderr).map(Arc::new),
        };
        let ran = ran.ok_or_else(|| Failure::Refused("it does not list its passes".into()))?;
        let ran = after_selection(&ran.passes);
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
        let (pass, llc) = (Some(self.passes[position].clone()), Some(self.invocation_of(position..position + 1)));
        PassRun { pass, instance: self.instance(position), before, after, llc }
    }

    /// How llc runs the passes at `range` again. `-run-pass` takes one, and knows nothing of the rounds of allocation.
    fn invocation_of(&self, range: Range<usize>) -> Arc<Invocation> {
        let mut invocation = self.invocation.clone();
        let runs_alone = range.len() == 1 && self.listing.runs_alone(&self.passes[range.start]);
        if !runs_alone || self.stage(range.start) == Stage::Allocation {
            let start = self.bound("start-before", range.start);
            Arc::make_mut(&mut invocation).flags.extend([start, self.stop_flag(range.end)]);
        }
        invocation
    }

    /// The functions at a stop that llc should reach.
    fn reached(&self, position: usize) -> Result<&Dump> {
        let (program, pass) = (self.llc.program.display(), self.passes.get(position).map_or("its end", |pass| pass));
        let dump = self.dump(position, self.limit_up_to(position));
        dump.map_err(|failure| anyhow!("{program} failed before {pass}: {failure}"))
    }

    /// The functions at `range.end`, if the passes at `range` keep to their limits.
    fn dump_after(&self, range: Range<usize>) -> Result<Result<&Dump, &Failure>> {
        let before = self.reached(range.start)?;
        let count = u32::try_from(before.functions.len() * range.len()).unwrap_or(u32::MAX);
        Ok(self.dump(range.end, before.elapsed * 2 + self.limit.saturating_mul(count)))
    }

    /// The position of the first pass in `range` at which llc fails, or else its end.
    pub fn reach(&self, range: Range<usize>) -> Result<usize> {
        if self.dump_after(range.clone())?.is_err() {
            for position in range.clone() {
                if self.dump_after(position..position + 1)?.is_err() {
                    return Ok(position);
                }
            }
        }
        Ok(range.end)
    }

    /// The functions after the last pass, or how llc failed.
    pub fn last_functions(&self, limit: Duration) -> Result<&[Arc<Function>], &Failure> {
        Ok(&self.dump(self.passes.len(), limit)?.functions)
    }

    pub fn functions(&self, position: usize) -> Result<&[Arc<Function>]> {
        Ok(&self.reached(position)?.functions)
    }

    pub fn function_at(&self, position: usize, name: &str) -> Result<&Function> {
        let dump = self.reached(position)?;
        let index =
            dump.by_name.get(name).with_context(|| format!("llc compiled `{name}` once, and then not again"))?;
        Ok(&dump.functions[*index])
    }

    pub fn functions_at(&self, position: usize) -> Result<impl Iterator<Item = &str>> {
        Ok(self.reached(position)?.functions.iter().map(|function| function.name.as_str()))
    }

    /// The passes at `range` on one function, as a run of the last of them.
    pub fn stretch(&self, range: Range<usize>, name: &str) -> Result<PassRun> {
        let find = |dump: &Dump| dump.by_name.get(name).map(|&index| dump.functions[index].clone());
        let before = find(self.reached(range.start)?);
        let before = before.with_context(|| format!("llc compiled `{name}` once, and then not again"))?;
        let after = find(self.reached(range.end)?).ok_or_else(|| "the function is gone".into());
        Ok(PassRun { llc: Some(self.invocation_of(range.clone())), ..self.pass_run(range.end - 1, before, after) })
    }

    /// The runs of the pass at `position` on the functions that `wants` takes, from the stops around it.
    ///
    /// If the pass crashes, the only run is the one that crashed.
    pub fn stopped(&self, position: usize, wants: impl Fn(&str) -> bool) -> Result<Vec<PassRun>> {
        let (program, pass) = (self.llc.program.display(), &self.passes[position]);
        let before = self.reached(position)?;
        let count = before.functions.len();
        match self.dump_after(position..position + 1)? {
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
        let end = positions.last()? + 1;
        // From register allocation on, passes change the header, which a trace does not show.
        let has_trace = self.llc.dialect >= FIRST_TRACING && !self.listing.is_new;
        if !has_trace || self.selectors.is_empty() || end > allocation_start(&self.passes) {
            return None;
        }
        let watched = self.selectors.iter().chain(&self.passes[..end]);
        let watched: Vec<_> = watched.map(|pass| self.listing.spelling(pass)).collect();
        let flags = ["-print-changed".into(), format!("-filter-passes={}", watched.join(","))];
        let (dump, stderr) = self.compile(end, &flags, self.limit_up_to(end)).ok()?;
        let dump = self.dumps[end].get_or_init(|| Ok(dump)).as_ref().ok()?;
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
