//! Turns a file and a choice of passes into the pass runs to check.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use gcn_tv_mir::{Function, ReadOptions, Target};

use super::passes::{DEFAULT_PASSES, allocation_start, is_transform};
use super::pipeline::Compilation;
use super::{Candidate, Failure, Llc, START_LIMIT, Selection};
use crate::input::{Input, Kind};
use crate::record::PassRun;

/// What to have llc do with a file.
#[derive(Clone)]
pub struct Request<'a> {
    /// The llc.
    pub llc: &'a Llc,
    /// The target, as llc's flags would give it.
    pub target: ReadOptions,
    /// Further flags for llc.
    pub flags: Vec<String>,
    /// The passes to check.
    pub selection: Selection,
    /// The functions to check; none means all.
    pub functions: &'a [String],
    /// The limit for each function and pass.
    pub limit: Duration,
}

/// What came of a request.
#[derive(Default)]
pub struct Runs<'a> {
    /// The runs, function by function, each in the order of the passes.
    pub candidates: Vec<Candidate<'a>>,
    /// What kept further runs from being had.
    pub errors: Vec<anyhow::Error>,
    /// The pipeline's machine passes that `all` takes.
    passes: Vec<String>,
    /// Those that follow them.
    pub later_passes: Vec<String>,
}

impl From<anyhow::Error> for Runs<'_> {
    fn from(error: anyhow::Error) -> Self {
        Self { errors: vec![error], ..Self::default() }
    }
}

/// The name that `-run-pass` has for a pass of `-passes`.
fn legacy_name(pass: &str) -> &str {
    match pass.split('<').next().unwrap_or(pass) {
        "two-address-instruction" => "twoaddressinstruction",
        name => name,
    }
}

/// Whether a default pass can take `function`. A release build of llc does not ask, and may crash.
fn suits(pass: &str, function: &Function) -> bool {
    match pass {
        "dead-mi-elimination" => true,
        "twoaddressinstruction" => function.insts().all(|inst| inst.opcode.name != "PHI"),
        _ => function.is_ssa,
    }
}

impl<'a> Request<'a> {
    fn wants(&self, name: &str) -> bool {
        self.functions.is_empty() || self.functions.iter().any(|wanted| wanted == name)
    }

    fn read_options(&self) -> ReadOptions {
        ReadOptions { dialect: self.llc.dialect, as_llc: true, ..self.target.clone() }
    }

    /// The flags beside the triple and the processor. Features that mean nothing here may still matter to llc.
    fn further_flags(&self) -> Vec<String> {
        self.target.features.iter().map(|features| format!("-mattr={features}")).chain(self.flags.clone()).collect()
    }

    /// The runs that `gcn-tv llc` checks.
    pub fn runs(&self, input: &Input) -> Result<Runs<'a>> {
        match (&self.selection, input.kind) {
            (Selection::Named(passes), Kind::Mir) => self.chain(input, "-run-pass", passes),
            (Selection::Default, Kind::Mir) => self.each_alone(input),
            (Selection::All, Kind::Mir) => {
                bail!("{}: `--passes all` needs LLVM IR; for MIR, name the passes to run", input.name)
            }
            (Selection::Named(names), _) => {
                let runs = self.pipeline(input, None, None)?;
                match names.iter().find(|&name| !runs.passes.contains(name) && !runs.later_passes.contains(name)) {
                    Some(name) => bail!("unknown pass `{name}`; llc runs {}, and later ones", runs.passes.join(", ")),
                    None => Ok(runs),
                }
            }
            _ => self.pipeline(input, None, None),
        }
    }

    /// The functions of a MIR file, each with itself as llc prints it when no pass runs.
    fn read_mir(&self, input: &Input, errors: &mut Vec<anyhow::Error>) -> Result<Vec<(Function, Arc<Function>)>> {
        let mut functions = input.module(&self.read_options())?.functions;
        functions.retain(|function| self.wants(&function.name));
        let outputs = self.run_flag(functions.iter(), "-run-pass=none".into())?;
        let mut pairs = Vec::new();
        for (function, output) in functions.into_iter().zip(outputs) {
            match output {
                Ok(mut output) => {
                    // So that a message points into the user's file.
                    let insts = output.blocks.iter_mut().flat_map(|block| &mut block.insts);
                    insts.zip(function.insts()).for_each(|(inst, written)| inst.line = written.line);
                    pairs.push((function, Arc::new(output)));
                }
                Err(failure) => {
                    let program = self.llc.program.display();
                    errors.push(anyhow!("{}: {program} cannot read `{}`: {failure}", input.name, function.name));
                }
            }
        }
        Ok(pairs)
    }

    fn run_flag<'f>(
        &self,
        functions: impl Iterator<Item = &'f Function>,
        flag: String,
    ) -> Result<Vec<Result<Function, Failure>>> {
        self.llc.run_batch(&functions.collect::<Vec<_>>(), &[self.further_flags(), vec![flag]].concat(), self.limit)
    }

    fn pass_run(
        &self,
        pass: &str,
        instance: usize,
        before: &Arc<Function>,
        after: Result<Function, Failure>,
    ) -> PassRun {
        PassRun {
            pass: Some(legacy_name(pass).into()),
            instance: instance as u32,
            before: before.clone(),
            after: after.map(Arc::new).map_err(|failure| format!("llc: {failure}")),
            llc: Some(Arc::new(self.llc.invocation(&self.flags))),
        }
    }

    /// Runs `passes` on MIR one after the other. `flag` is `-run-pass` or `-passes`.
    pub fn chain(&self, input: &Input, flag: &str, passes: &[String]) -> Result<Runs<'a>> {
        let mut runs = Runs::default();
        let functions = self.read_mir(input, &mut runs.errors)?;
        let mut chains: Vec<Vec<PassRun>> = vec![Vec::new(); functions.len()];
        for (position, pass) in passes.iter().enumerate().filter(|(_, pass)| is_transform(pass)) {
            let state = |index: usize| match chains[index].last() {
                Some(run) => Some((index, run.after.clone().ok()?)),
                None => Some((index, functions[index].1.clone())),
            };
            let alive: Vec<_> = (0..functions.len()).filter_map(state).collect();
            let inputs = alive.iter().map(|&(index, _)| &functions[index].0);
            let outputs = self.run_flag(inputs, format!("{flag}={}", passes[..=position].join(",")))?;
            let instance = passes[..position].iter().filter(|&earlier| earlier == pass).count();
            for ((index, before), after) in alive.into_iter().zip(outputs) {
                chains[index].push(self.pass_run(pass, instance, &before, after));
            }
        }
        let numbered = chains.into_iter().flat_map(|chain| chain.into_iter().enumerate());
        let selected = numbered.filter(|(_, run)| self.selection.takes(run.pass.as_deref().unwrap_or_default(), true));
        runs.candidates = selected.map(|(position, run)| Candidate::of_mir(run, position == 0)).collect();
        Ok(runs)
    }

    /// Runs each default pass on the MIR as it stands.
    fn each_alone(&self, input: &Input) -> Result<Runs<'a>> {
        let mut runs = Runs::default();
        let functions = self.read_mir(input, &mut runs.errors)?;
        let mut all = Vec::new();
        for pass in DEFAULT_PASSES {
            let suited: Vec<_> = functions.iter().enumerate().filter(|(_, (_, read))| suits(pass, read)).collect();
            let outputs = self.run_flag(suited.iter().map(|(_, (written, _))| written), format!("-run-pass={pass}"))?;
            for ((index, (_, before)), after) in suited.into_iter().zip(outputs) {
                all.push((index, self.pass_run(pass, 0, before, after)));
            }
        }
        all.sort_by_key(|&(index, _)| index);
        runs.candidates = all.into_iter().map(|(_, run)| Candidate::of_mir(run, true)).collect();
        Ok(runs)
    }

    /// The triple and the processor as llc's flags. What the user leaves out, the IR must say.
    fn pipeline_target(&self, input: &Input) -> Result<Vec<String>> {
        let decoded;
        let mut text = input.text();
        if input.kind == Kind::Bitcode && (self.target.triple.is_none() || self.target.cpu.is_none()) {
            let output =
                self.llc.run(&["-stop-after=pre-isel-intrinsic-lowering".into()], &input.bytes, START_LIMIT * 3);
            decoded = output.with_context(|| format!("{} failed", self.llc.program.display()))?.stdout;
            text = std::str::from_utf8(&decoded).unwrap_or_default();
        }
        let own = text.lines().find_map(|line| line.trim_start().strip_prefix("target triple")?.split('"').nth(1));
        let triple =
            self.target.triple.as_deref().or(own.filter(|own| !own.is_empty())).unwrap_or(Target::DEFAULT_TRIPLE);
        Target::for_triple(triple, "", "")?;
        if self.target.cpu.is_none() && !text.contains("\"target-cpu\"") {
            bail!("no function has a `target-cpu` attribute; name a processor with --mcpu");
        }
        let cpu = self.target.cpu.iter().filter(|cpu| !cpu.is_empty()).map(|cpu| format!("-mcpu={cpu}"));
        Ok([format!("-mtriple={triple}")].into_iter().chain(cpu).collect())
    }

    /// Runs the real pipeline. `start` and `stop` are llc's flags for a part of it, such as `-stop-after=livevars`.
    pub fn pipeline(&self, input: &Input, start: Option<&str>, stop: Option<&str>) -> Result<Runs<'a>> {
        let bytes = match input.kind {
            Kind::Mir => input.module(&self.read_options())?.to_string().into_bytes(),
            _ => input.bytes.clone(),
        };
        let runs = || {
            let flags = [self.pipeline_target(input)?, self.further_flags()].concat();
            let read = ReadOptions { cpu: Some(self.target.cpu.clone().unwrap_or_default()), ..self.read_options() };
            let invocation = Arc::new(self.llc.invocation(&self.flags));
            let resumes = start.filter(|_| input.kind == Kind::Mir);
            let compilation = Compilation::new(self.llc, bytes, flags, resumes, read, invocation, self.limit)?;
            self.pipeline_runs(&Arc::new(compilation), resumes, stop)
        };
        let mut runs = runs().with_context(|| input.name.clone())?;
        runs.errors = runs.errors.into_iter().map(|error| error.context(input.name.clone())).collect();
        Ok(runs)
    }

    fn pipeline_runs(
        &self,
        compilation: &Arc<Compilation<'a>>,
        start: Option<&str>,
        stop: Option<&str>,
    ) -> Result<Runs<'a>> {
        let passes = &compilation.passes;
        // A pass that is no machine pass comes before all that are.
        let bound = |flag: &str| {
            let (side, pass) = flag.split_once('=').unwrap_or_default();
            compilation.position(pass).map_or(0, |position| position + usize::from(side.ends_with("after")))
        };
        let allocation = allocation_start(passes);
        let range = start.map_or(0, bound)..stop.map_or(passes.len(), bound);
        let positions: Vec<_> = range.filter(|&at| self.selection.takes(&passes[at], at < allocation)).collect();
        let mut runs =
            Runs { passes: passes[..allocation].into(), later_passes: passes[allocation..].into(), ..Runs::default() };
        let mut order: Vec<String> = Vec::new();
        let mut unread = None;
        if let Some(functions) = compilation.traced(&positions, |name| self.wants(name)) {
            let unread = unread.insert(Vec::new());
            for (name, traced) in functions {
                let candidate = |traced| Candidate::traced(traced, compilation);
                match traced {
                    Some(traced) => runs.candidates.extend(traced.into_iter().map(candidate)),
                    None => unread.push(name.clone()),
                }
                order.push(name);
            }
        }
        let wants =
            |name: &str| unread.as_ref().map_or(self.wants(name), |unread| unread.iter().any(|own| own == name));
        for &position in positions.iter().filter(|_| unread.as_ref().is_none_or(|unread| !unread.is_empty())) {
            let stopped = compilation.stopped(position, wants).unwrap_or_else(|error| {
                runs.errors.push(error);
                Vec::new()
            });
            if order.is_empty() {
                order.extend(stopped.iter().map(|run| run.before.name.clone()));
            }
            let is_over = !runs.errors.is_empty() || stopped.iter().any(|run| run.after.is_err());
            runs.candidates.extend(stopped.into_iter().map(Candidate::from));
            if is_over {
                break;
            }
        }
        let rank: std::collections::HashMap<_, _> = order.iter().zip(0..).collect();
        runs.candidates.sort_by_key(|candidate| rank.get(&candidate.run.before.name).copied().unwrap_or(usize::MAX));
        Ok(runs)
    }
}
