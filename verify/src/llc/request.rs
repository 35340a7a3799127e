//! Turns a file and a choice of passes into the pass runs to check.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use gcn_tv_mir::{Dialect, Function, ReadOptions, Target};

use super::passes::{ALL, DEFAULT_PASSES, allocation_start, is_transform};
use super::pipeline::Compilation;
use super::{Candidate, Failure, Invocation, Llc, START_LIMIT, Selection, is_bound};
use crate::input::{Input, Kind};
use crate::ir_text;
use crate::record::PassRun;
use crate::skip::{self, Skip};
use crate::stage::{Stage, known_pass};

/// The limit for a compile whose passes are not being judged.
const WHOLE_COMPILE_LIMIT: Duration = Duration::from_secs(3600);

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
    /// The names that stand for the stages before them.
    front_names: Vec<String>,
    /// The functions and passes that were asked for and have no run.
    pub(crate) skips: Vec<Skip>,
    /// The machine passes that llc would run and that were not asked for, each once.
    pub(crate) left_out: Vec<String>,
    /// Whether llc runs a pass that was asked for, on whatever functions there are.
    pub(crate) has_passes: bool,
}

impl From<anyhow::Error> for Runs<'_> {
    fn from(error: anyhow::Error) -> Self {
        Self { errors: vec![error], ..Self::default() }
    }
}

/// The name that `-run-pass` has for a pass of `-passes`.
pub(crate) fn legacy_name(pass: &str) -> &str {
    known_pass(pass).or(pass.split('<').next()).unwrap_or(pass)
}

/// The names, each where it first stands.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).map(Into::into).collect()
}

/// Whether a default pass can take `function`. A release build of llc does not ask, and may crash.
fn suits(pass: &str, function: &Function) -> bool {
    match pass {
        "dead-mi-elimination" => true,
        "twoaddressinstruction" => function.insts().all(|inst| !inst.is_phi()),
        _ => function.is_ssa,
    }
}

impl<'a> Request<'a> {
    pub(super) fn wants(&self, name: &str) -> bool {
        self.functions.is_empty() || self.functions.iter().any(|wanted| wanted == name)
    }

    pub(super) fn read_options(&self) -> ReadOptions {
        ReadOptions { dialect: self.llc.dialect, as_llc: true, ..self.target.clone() }
    }

    /// How llc's MIR of a pipeline is read. Without a flag, a function's processor is that of its attribute.
    pub(super) fn pipeline_read_options(&self) -> ReadOptions {
        ReadOptions { cpu: Some(self.target.cpu.clone().unwrap_or_default()), ..self.read_options() }
    }

    /// The record of a run of the pipeline.
    pub(super) fn invocation(&self) -> Arc<Invocation> {
        let unbounded: Vec<_> = self.flags.iter().filter(|flag| !is_bound(flag)).cloned().collect();
        Arc::new(self.llc.invocation(&unbounded))
    }

    /// The flags beside the triple and the processor. Features that mean nothing here may still matter to llc.
    pub(super) fn further_flags(&self) -> Vec<String> {
        let of_id = self.target.cpu.as_deref().map(|id| Target::split_id(id).1).filter(|features| !features.is_empty());
        let features = self.target.features.iter().chain(&of_id);
        features.map(|features| format!("-mattr={features}")).chain(self.flags.clone()).collect()
    }

    /// The runs that `gcn-tv llc` checks.
    pub fn runs(&self, input: &Input) -> Result<Runs<'a>> {
        match (&self.selection, input.kind) {
            (Selection::Named(passes), Kind::Mir) if !passes.contains(&ALL.into()) => {
                let mut runs = self.chain(input, "-run-pass", passes)?;
                let idle = passes.iter().filter(|pass| !is_transform(pass));
                runs.skips.extend(idle.map(|pass| skip::Kind::NotApplicable.because("it changes no code").at(pass)));
                Ok(runs)
            }
            (Selection::Default, Kind::Mir) => self.each_alone(input),
            (_, Kind::Mir) => {
                bail!("{}: `--passes all` needs LLVM IR; for MIR, name the passes to run", input.name)
            }
            (Selection::Named(names), _) => {
                if let Some(stages) = self.selection.stages() {
                    return self.stage_runs(input, [None, None], &stages);
                }
                let runs = self.pipeline(input, None, None)?;
                let lists = [&runs.front_names, &runs.passes, &runs.later_passes];
                match names.iter().find(|&name| name != ALL && !lists.iter().any(|list| list.contains(name))) {
                    Some(name) => bail!("unknown pass `{name}`; llc runs {}, and later ones", runs.passes.join(", ")),
                    None => Ok(runs),
                }
            }
            (Selection::Default, _) => {
                let mut runs = self.pipeline(input, None, None)?;
                let absent: Vec<_> =
                    DEFAULT_PASSES.into_iter().filter(|&pass| !runs.passes.iter().any(|it| it == pass)).collect();
                let reason = format!("llc does not run {} with these flags", absent.join(", "));
                runs.skips.extend((!absent.is_empty()).then(|| skip::Kind::NotApplicable.because(reason)));
                Ok(runs)
            }
            (Selection::All, _) => self.pipeline(input, None, None),
        }
    }

    /// The assembly that llc makes of IR.
    pub(crate) fn assembly(&self, input: &Input) -> Result<Vec<u8>> {
        let flags = [self.pipeline_target(input)?, self.further_flags()].concat();
        let output = self.llc.run(&flags, &input.bytes, WHOLE_COMPILE_LIMIT);
        Ok(output.with_context(|| format!("{} failed", self.llc.program.display()))?.stdout)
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
                    let what = if failure.is_about_target() {
                        "failed".into()
                    } else {
                        format!("cannot read `{}`", function.name)
                    };
                    let error = self.llc.explain(input, anyhow!("{}: {program} {what}: {failure}", input.name));
                    if errors.last().is_none_or(|last| last.to_string() != error.to_string()) {
                        errors.push(error);
                    }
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

    /// The run, unless llc gave no result for a reason that is no fault of the pass.
    fn pass_run(
        &self,
        input: &Input,
        (pass, instance): (&str, usize),
        before: &Arc<Function>,
        after: Result<Function, Failure>,
    ) -> Result<PassRun> {
        if let Err(Failure::Refused(why)) = &after {
            bail!("{}: {} failed at {pass} on `{}`: {why}", input.name, self.llc.program.display(), before.name);
        }
        Ok(PassRun {
            pass: Some(legacy_name(pass).into()),
            instance: instance as u32,
            before: before.clone(),
            after: after.map(Arc::new).map_err(|failure| format!("llc: {failure}")),
            llc: Some(Arc::new(self.llc.invocation(&self.flags))),
        })
    }

    /// Runs `passes` on MIR one after the other. `flag` is `-run-pass` or `-passes`.
    pub fn chain(&self, input: &Input, flag: &str, passes: &[String]) -> Result<Runs<'a>> {
        let is_asked = |pass: &str| [pass, legacy_name(pass)].iter().any(|name| self.selection.takes(name, true));
        let transforms: Vec<_> =
            passes.iter().map(String::as_str).enumerate().filter(|it| is_transform(it.1)).collect();
        let left_out = distinct(transforms.iter().map(|it| it.1).filter(|pass| !is_asked(pass)));
        let Some(last) = transforms.iter().rposition(|it| is_asked(it.1)) else {
            return Ok(Runs { left_out, ..Runs::default() });
        };
        let mut runs = Runs { left_out, has_passes: true, ..Runs::default() };
        let functions = self.read_mir(input, &mut runs.errors)?;
        let mut states: Vec<_> = functions.iter().map(|(_, read)| Some(read.clone())).collect();
        let mut all = Vec::new();
        for (step, &(position, pass)) in transforms[..=last].iter().enumerate() {
            let alive = states.iter_mut().enumerate().filter_map(|(index, state)| Some((index, state.take()?)));
            let alive: Vec<_> = alive.collect();
            let inputs = alive.iter().map(|&(index, _)| &functions[index].0);
            let outputs = self.run_flag(inputs, format!("{flag}={}", passes[..=position].join(",")))?;
            let instance = passes[..position].iter().filter(|&earlier| earlier == pass).count();
            for ((index, before), after) in alive.into_iter().zip(outputs) {
                let run = self.pass_run(input, (pass, instance), &before, after);
                states[index] = run.as_ref().ok().and_then(|run| run.after.clone().ok());
                if states[index].is_none() && step < last {
                    let reason = format!("the passes after {pass}, at which llc failed");
                    runs.skips.push(skip::Kind::Unchecked.because(reason).at(&before.name));
                }
                match run {
                    Ok(run) => all.extend(is_asked(pass).then(|| (index, Candidate::of_mir(run, step == 0)))),
                    Err(error) => runs.errors.push(error),
                }
            }
        }
        all.sort_by_key(|&(index, _)| index);
        runs.candidates = all.into_iter().map(|(_, candidate)| candidate).collect();
        Ok(runs)
    }

    /// Runs each default pass on the MIR as it stands.
    fn each_alone(&self, input: &Input) -> Result<Runs<'a>> {
        let mut runs = Runs { has_passes: true, ..Runs::default() };
        let functions = self.read_mir(input, &mut runs.errors)?;
        let mut all = Vec::new();
        for pass in DEFAULT_PASSES {
            let suited: Vec<_> = functions.iter().enumerate().filter(|(_, (_, read))| suits(pass, read)).collect();
            let outputs = self.run_flag(suited.iter().map(|(_, (written, _))| written), format!("-run-pass={pass}"))?;
            for ((index, (_, before)), after) in suited.into_iter().zip(outputs) {
                match self.pass_run(input, (pass, 0), before, after) {
                    Ok(run) => all.push((index, run)),
                    Err(error) => runs.errors.push(error),
                }
            }
        }
        for (_, function) in &functions {
            let unsuited: Vec<_> = DEFAULT_PASSES.into_iter().filter(|pass| !suits(pass, function)).collect();
            let reason = format!("the passes that do not take a function in this form: {}", unsuited.join(", "));
            runs.skips.extend((!unsuited.is_empty()).then(|| skip::Kind::LeftOut.because(reason).at(&function.name)));
        }
        all.sort_by_key(|&(index, _)| index);
        runs.candidates = all.into_iter().map(|(_, run)| Candidate::of_mir(run, true)).collect();
        Ok(runs)
    }

    /// The triple and the processor as llc's flags. What the user leaves out, the IR must say.
    pub(super) fn pipeline_target(&self, input: &Input) -> Result<Vec<String>> {
        let decoded;
        let mut text = input.text();
        if input.kind == Kind::Bitcode && (self.target.triple.is_none() || self.target.cpu.is_none()) {
            let output =
                self.llc.run(&["-stop-after=pre-isel-intrinsic-lowering".into()], &input.bytes, START_LIMIT * 3);
            decoded = output.with_context(|| format!("{} failed", self.llc.program.display()))?.stdout;
            text = std::str::from_utf8(&decoded).unwrap_or_default();
        }
        let triple = self.target.triple.as_deref().or(ir_text::triple(text)).unwrap_or(Target::DEFAULT_TRIPLE);
        let (target, implied) = (Target::for_triple(triple, "", "")?, Target::processor_in(triple));
        if self.target.cpu.is_none() && implied.is_none() && !text.contains("\"target-cpu\"") {
            bail!("no function has a `target-cpu` attribute; name a processor with --mcpu");
        }
        // An llc up to release 22 takes the processor only by its flag.
        let is_too_new = triple.starts_with("amdgpu") && self.llc.dialect() <= Dialect(22);
        let (triple, implied) = if is_too_new { (target.triple(), implied) } else { (triple, None) };
        let cpu = self.target.cpu.as_deref().filter(|cpu| !cpu.is_empty()).or(implied);
        let cpu = cpu.map(|cpu| format!("-mcpu={}", Target::split_id(cpu).0));
        Ok([format!("-mtriple={triple}")].into_iter().chain(cpu).collect())
    }

    /// Runs the real pipeline. `start` and `stop` are llc's flags for a part of it, such as `-stop-after=livevars`.
    pub fn pipeline(&self, input: &Input, start: Option<&str>, stop: Option<&str>) -> Result<Runs<'a>> {
        self.compile(input, [start, stop], |compilation, defined| {
            let (front, mut runs) = (&compilation.front, self.pipeline_runs(compilation, defined));
            let stages = [Stage::Ir, Stage::Selection];
            runs.front_names = stages.iter().flat_map(|&stage| front.names(stage)).collect();
            let asked: Vec<_> = stages.into_iter().filter(|&stage| self.asks_for(front, stage)).collect();
            if !asked.is_empty() {
                self.add_front(compilation, &asked, &mut runs);
                super::whole::sort(&mut runs.candidates);
            }
            runs
        })
    }

    /// What `take` makes of the compilation of `input`, and of the functions that it defines.
    pub(super) fn compile(
        &self,
        input: &Input,
        bounds: [Option<&str>; 2],
        take: impl FnOnce(&Arc<Compilation<'a>>, Vec<String>) -> Runs<'a>,
    ) -> Result<Runs<'a>> {
        let bytes = match input.kind {
            Kind::Mir => input.module(&self.read_options())?.to_string().into_bytes(),
            _ => ir_text::with_names(input.text()).map_or_else(|| input.bytes.clone(), Into::into),
        };
        let text = std::str::from_utf8(&bytes).unwrap_or_default();
        // A name with an escape is spelled otherwise in MIR.
        let defined = ir_text::defined_functions(text).filter(|name| self.wants(name) && !name.contains('\\'));
        let defined = distinct(defined.filter(|name| name.parse::<u32>().is_err()));
        let runs = || {
            let (given, further): (Vec<_>, _) = self.further_flags().into_iter().partition(|flag| is_bound(flag));
            let given =
                |word| given.iter().map(String::as_str).rfind(|flag| flag.trim_start_matches('-').starts_with(word));
            let bounds = [bounds[0].or(given("start-")), bounds[1].or(given("stop-"))];
            let flags = [self.pipeline_target(input)?, further].concat();
            let (input, read, invocation) = ((bytes, input.kind), self.pipeline_read_options(), self.invocation());
            let compilation = Compilation::new(self.llc, input, flags, bounds, read, invocation, self.limit)?;
            anyhow::Ok(take(&Arc::new(compilation), defined))
        };
        let explain = |error: anyhow::Error| self.llc.explain(input, error.context(input.name.clone()));
        let mut runs = runs().map_err(explain)?;
        runs.errors = runs.errors.into_iter().map(explain).collect();
        Ok(runs)
    }

    /// `defined` are the functions that should have runs.
    pub(super) fn pipeline_runs(&self, compilation: &Arc<Compilation<'a>>, defined: Vec<String>) -> Runs<'a> {
        let passes = &compilation.passes;
        let allocation = allocation_start(passes);
        let selects = self.asks_for(&compilation.front, Stage::Selection);
        let is_asked = |&at: &usize| {
            self.selection.takes(&passes[at], at < allocation) || selects && compilation.stage(at) == Stage::Selection
        };
        let (positions, others): (Vec<_>, Vec<_>) = compilation.range.clone().partition(is_asked);
        let mut runs = Runs {
            passes: passes[..allocation].into(),
            later_passes: passes[allocation..].into(),
            left_out: distinct(others.into_iter().map(|at| &*passes[at])),
            has_passes: !positions.is_empty(),
            ..Runs::default()
        };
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
            if stopped.iter().any(|run| run.after.is_err()) {
                let reason = format!("llc failed at {}, which ends the check of every function", passes[position]);
                runs.skips.push(skip::Kind::Unchecked.because(reason));
            }
            runs.candidates.extend(stopped.into_iter().map(|run| Candidate::stopped(run, position, compilation)));
            if !runs.errors.is_empty() || !runs.skips.is_empty() {
                break;
            }
        }
        let rank: HashMap<_, _> = order.iter().zip(0..).collect();
        runs.candidates.sort_by_key(|candidate| rank.get(&candidate.run.before.name).copied().unwrap_or(usize::MAX));
        if runs.has_passes && runs.errors.is_empty() && runs.skips.is_empty() {
            let absent = defined.iter().filter(|name| !rank.contains_key(name));
            runs.skips.extend(absent.map(|name| skip::Kind::NotApplicable.because("llc makes no code of it").at(name)));
        }
        runs
    }
}
