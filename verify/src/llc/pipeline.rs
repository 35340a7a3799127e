//! Gets the code before and after each pass of llc's real pipeline.
//!
//! MIR is never fed back into llc, since reading it may renumber and rewrite it. There are three ways to look in:
//!
//! - A *stop* runs llc up to a pass and has it write MIR. That is exact, and takes a compilation for each pass.
//! - A *trace* is one compilation under `-print-changed`, which lists each function after each pass that changed it.
//!   The MIR at its end supplies the headers and the IR.
//! - A *glimpse* is a listing that the last stop makes on its way. Code with fences needs two, around the passes that
//!   lower them.
//!
//! Listings are tried first. Stops take over where they fail or cannot be read, and behind every wrong verdict.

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
use super::{Failure, Invocation, Llc, START_LIMIT};
use crate::input::Kind;
use crate::record::PassRun;
use crate::skip;
use crate::stage::Stage;
use crate::system::process::{Output, text_of};

/// The first release whose new pass manager runs a whole pipeline.
const FIRST_NEW_PIPELINE: Dialect = Dialect(22);

/// The functions at one stop.
pub(super) struct Dump {
    pub functions: Vec<Arc<Function>>,
    by_name: HashMap<String, usize>,
    elapsed: Duration,
    /// By earlier position and by name.
    pub glimpses: HashMap<(usize, String), Arc<Function>>,
}

impl Dump {
    pub fn function(&self, name: &str) -> Option<&Arc<Function>> {
        Some(&self.functions[*self.by_name.get(name)?])
    }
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
    pub selectors: Vec<String>,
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

    /// Runs llc up to the flag `stop`. Also gives the passes that it says it has run.
    pub fn run_to(
        &self,
        stop: &str,
        more_flags: &[String],
        limit: Duration,
    ) -> Result<(Output, Arc<Listing>), Failure> {
        let stop = [stop.into(), "-debug-pass=Arguments".into()];
        let output = self.llc.run(&[&self.flags, &stop[..], more_flags].concat(), &self.input, limit)?;
        let ran = match self.listing.is_new {
            true => self.llc.listing(&[&self.flags, &stop[..1]].concat()).ok(),
            false => Listing::legacy(&output.stderr).map(Arc::new),
        };
        Ok((output, ran.ok_or_else(|| Failure::Refused("it does not list its passes".into()))?))
    }

    /// llc takes a stop that it never reaches in silence, so its own list of passes has to confirm it.
    pub fn compile(&self, position: usize, more_flags: &[String], limit: Duration) -> Result<(Dump, String), Failure> {
        let start = Instant::now();
        let (output, ran) = self.run_to(&self.stop_flag(position), more_flags, limit)?;
        let elapsed = start.elapsed();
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
        let functions: Vec<_> = read_output(output.stdout, &self.read)?.functions.into_iter().map(Arc::new).collect();
        let by_name = functions.iter().enumerate().map(|(index, function)| (function.name.clone(), index)).collect();
        Ok((Dump { functions, by_name, elapsed, glimpses: HashMap::new() }, text_of(output.stderr)))
    }

    fn dump(&self, position: usize, limit: Duration) -> Result<&Dump, &Failure> {
        let stop = || match (position == self.passes.len()).then(|| self.around_fences()).flatten() {
            Some(watched) => self.last_with_glimpses(watched, limit),
            None => Ok(self.compile(position, &[], limit)?.0),
        };
        self.dumps[position].get_or_init(stop).as_ref()
    }

    /// Lets `dump` be the stop at `position`, unless there is one.
    pub fn keep(&self, position: usize, dump: Dump) -> Option<&Dump> {
        self.dumps[position].get_or_init(|| Ok(dump)).as_ref().ok()
    }

    /// The functions at some stop that has been made.
    pub fn any_functions(&self) -> Option<Vec<Arc<Function>>> {
        self.dumps.iter().find_map(|dump| Some(dump.get()?.as_ref().ok()?.functions.clone()))
    }

    /// The function at `position`, with the header that it has at the end, if the last stop has listed it.
    pub fn glimpse(&self, position: usize, name: &str) -> Option<&Arc<Function>> {
        self.dumps.last()?.get()?.as_ref().ok()?.glimpses.get(&(position, name.into()))
    }

    pub fn pass_run(
        &self,
        position: usize,
        mut before: Arc<Function>,
        after: Result<Arc<Function>, String>,
    ) -> PassRun {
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

    pub fn functions(&self, position: usize) -> Result<&[Arc<Function>]> {
        Ok(&self.reached(position)?.functions)
    }

    pub fn function_at(&self, position: usize, name: &str) -> Result<&Arc<Function>> {
        self.reached(position)?
            .function(name)
            .with_context(|| format!("llc compiled `{name}` once, and then not again"))
    }

    pub fn functions_at(&self, position: usize) -> Result<impl Iterator<Item = &str>> {
        Ok(self.reached(position)?.functions.iter().map(|function| function.name.as_str()))
    }

    /// The passes at `range` on one function, as a run of the last of them.
    pub fn stretch(&self, range: Range<usize>, name: &str) -> Result<PassRun> {
        let before = self.function_at(range.start, name)?.clone();
        let after = self.reached(range.end)?.function(name).cloned().ok_or_else(|| "the function is gone".into());
        Ok(self.run_of(range, before, after))
    }

    /// The same, between two given states.
    pub fn run_of(&self, range: Range<usize>, before: Arc<Function>, after: Result<Arc<Function>, String>) -> PassRun {
        PassRun { llc: Some(self.invocation_of(range.clone())), ..self.pass_run(range.end - 1, before, after) }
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
                    let after = after.function(&before.name).cloned();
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
}
