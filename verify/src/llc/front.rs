//! The stages `ir` and `selection`, which start from LLVM IR.
//!
//! Each is checked as one stretch. That takes two stops of llc: one before its first pass, where it has only upgraded the
//! input and turned its flags into attributes, and one at the end of selection, whose MIR holds the IR that was selected.
//! A trace that is made anyway mostly stands in for the second. Only a wrong stretch costs more stops, to find the pass to blame.
//!
//! A *position* here counts the passes that have run since llc's start.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, anyhow};
use gcn_tv_checker::{Ambition, Options, Remark, Report, Verdict, Version};
use gcn_tv_mir::Function;

use super::batch::read_output;
use super::candidate::Task;
use super::listing::Listing;
use super::passes::{is_selector, selection_start};
use super::pipeline::Compilation;
use super::stretch::Part;
use super::{Candidate, Failure, Request, Runs, is_bound};
use crate::input::Input;
use crate::record::PassRun;
use crate::skip;
use crate::stage::Stage;
use crate::system::process::Output;

/// The last pass of selection.
pub(super) const LAST: &str = "finalize-isel";

/// The functions at a stop. `None` means that llc cannot stop there.
type Stop = Option<Result<Vec<Arc<Function>>, String>>;

/// The passes of a compilation up to the end of selection.
#[derive(Default)]
pub(super) struct Front {
    /// Those that the `-start-` and `-stop-` flags let run.
    pub passes: Vec<String>,
    /// Those that a `-start-` flag leaves out before them.
    skipped: Vec<String>,
    stops: Vec<OnceLock<Stop>>,
}

impl Front {
    /// Takes llc's lists of passes: all, those from a `-start-` flag on, and those up to a `-stop-` flag.
    pub fn new(all: &[String], from_start: &[String], up_to_stop: &[String]) -> Self {
        let first = all.len().saturating_sub(from_start.len());
        let stop = all.iter().zip(up_to_stop).take_while(|(a, b)| a == b).count();
        let end = from_start.iter().position(|pass| pass == LAST).map_or(0, |last| last + 1);
        let passes = from_start[..end.min(stop.saturating_sub(first))].to_vec();
        let stops = std::iter::repeat_with(OnceLock::new).take(passes.len() + 1).collect();
        Self { passes, skipped: all[..first].into(), stops }
    }

    /// The positions of the passes of a stage.
    pub fn range(&self, stage: Stage) -> Range<usize> {
        match stage {
            Stage::Ir => 0..selection_start(&self.passes),
            Stage::Selection => selection_start(&self.passes)..self.passes.len(),
            _ => 0..0,
        }
    }

    /// The position after the last pass that makes machine instructions of anything else.
    fn selected(&self) -> usize {
        self.passes.iter().rposition(|pass| is_selector(pass)).map_or(self.passes.len(), |last| last + 1)
    }

    /// The names by which `--passes` asks for a stage. The passes that follow the selectors can be checked alone.
    pub fn names(&self, stage: Stage) -> Vec<String> {
        let range = self.range(stage);
        let passes = self.passes[range.start..range.end.min(self.selected())].iter().cloned();
        passes.chain((!range.is_empty()).then(|| stage.to_string())).collect()
    }

    fn instance(&self, position: usize) -> u32 {
        self.skipped.iter().chain(&self.passes[..position]).filter(|&pass| *pass == self.passes[position]).count()
            as u32
    }
}

impl Compilation<'_> {
    /// What llc writes when it stops at `position`, if it can.
    ///
    /// llc also lists passes that only another asks for, and neither counts them nor stops at them. So a stop counts only
    /// if llc says that it has run the passes before it.
    fn front_output(&self, position: usize) -> Option<Result<Output, Failure>> {
        let (front, limit) = (&self.front, self.limit_up_to(position));
        if position == 0 {
            let first = front.skipped.iter().chain(&front.passes).next()?;
            let unbounded = self.flags.iter().filter(|flag| !is_bound(flag)).cloned();
            let flags: Vec<_> = unbounded.chain([self.listing.bound("stop-before", first, 0)]).collect();
            return Some(self.llc.run(&flags, &self.input, limit));
        }
        let sides = [("stop-after", position - 1), ("stop-before", position)]
            .into_iter()
            .filter(|it| it.1 < front.passes.len());
        let mut stops = sides.flat_map(|(side, at)| {
            (0..=front.instance(at)).rev().map(move |instance| self.listing.bound(side, &front.passes[at], instance))
        });
        let is_there = |ran: Arc<Listing>| ran.passes == front.passes[..position];
        stops.find_map(|stop| match self.run_to(&stop, &[], limit) {
            Ok((output, ran)) => is_there(ran).then_some(Ok(output)),
            Err(failure) => {
                self.llc.listing(&[&self.flags[..], &[stop]].concat()).is_ok_and(is_there).then_some(Err(failure))
            }
        })
    }

    fn front_stop(&self, position: usize) -> &Stop {
        self.front.stops[position].get_or_init(|| {
            let front = &self.front;
            if position == front.passes.len() && front.passes.last().is_some_and(|last| last == LAST) {
                let end = self.passes.iter().position(|pass| pass == LAST)? + 1;
                return Some(self.functions(end).map(Vec::from).map_err(|error| format!("{error:#}")));
            }
            let ir_end = front.range(Stage::Ir).end;
            let functions = match position == ir_end && (1..front.passes.len()).contains(&position) {
                // Machine passes leave the IR as it is.
                true => self.any_functions().or_else(|| self.front_stop(front.passes.len()).clone()?.ok()),
                false => None,
            };
            let read = |output: Result<Output, Failure>| {
                let module = output.and_then(|output| read_output(output.stdout, &self.read));
                let module = module.map_err(|failure| format!("{} failed: {failure}", self.llc.program.display()))?;
                Ok(module.functions.into_iter().map(Arc::new).collect())
            };
            let functions = functions.map(Ok).or_else(|| self.front_output(position).map(read))?;
            let as_ir = |all: Vec<Arc<Function>>| all.iter().map(|function| function.without_code().into()).collect();
            Some(if position <= ir_end { functions.map(as_ir) } else { functions })
        })
    }

    /// The function at a position, if llc can stop there and has it then.
    fn front_function(&self, position: usize, name: &str) -> Result<Option<Arc<Function>>> {
        match self.front_stop(position) {
            Some(Ok(functions)) => Ok(functions.iter().find(|function| function.name == name).cloned()),
            Some(Err(why)) => Err(anyhow!("{why}")),
            None => Ok(None),
        }
    }

    fn front_run(&self, last: usize, before: Arc<Function>, after: Arc<Function>) -> PassRun {
        let (pass, instance) = (Some(self.front.passes[last].clone()), self.front.instance(last));
        PassRun { pass, instance, before, after: Ok(after), llc: Some(self.invocation.clone()) }
    }
}

impl<'a> Request<'a> {
    /// Whether a stage is asked for, by its own name or by that of a pass which cannot be checked alone.
    pub(super) fn asks_for(&self, front: &Front, stage: Stage) -> bool {
        front.names(stage).iter().any(|name| self.selection.takes(name, false))
    }

    /// The functions of `input` as llc has read them.
    pub(crate) fn inputs(&self, input: &Input) -> Result<Vec<Arc<Function>>> {
        let mut inputs = None;
        self.compile(input, [None; 2], |compilation, _| {
            inputs = compilation.front_stop(0).clone();
            Runs::default()
        })?;
        inputs.unwrap_or_else(|| Err(String::new())).map_err(|why| self.llc.explain(input, anyhow!(why)))
    }

    /// Puts a candidate for each of `stages` before the others of each function. That of selection takes in the runs of
    /// its last passes.
    pub(super) fn add_front(&self, compilation: &Arc<Compilation<'a>>, stages: &[Stage], runs: &mut Runs<'a>) {
        let front = &compilation.front;
        let stages: Vec<_> = stages.iter().copied().filter(|&stage| !front.range(stage).is_empty()).collect();
        if stages.is_empty() || runs.candidates.is_empty() && !runs.errors.is_empty() {
            return;
        }
        let has_machine_passes = std::mem::replace(&mut runs.has_passes, true);
        let functions = match compilation.front_stop(front.range(Stage::Ir).end) {
            Some(Ok(functions)) => functions,
            Some(Err(why)) => return runs.errors.push(anyhow!("{why}")),
            None => return runs.errors.push(anyhow!("llc cannot stop at the end of its passes on LLVM IR")),
        };
        if !has_machine_passes && let Some(Ok(inputs)) = compilation.front_stop(0) {
            let gone =
                inputs.iter().filter(|it| self.wants(&it.name) && functions.iter().all(|kept| kept.name != it.name));
            runs.skips.extend(gone.map(|it| skip::Kind::NotApplicable.because("llc makes no code of it").at(&it.name)));
        }
        let is_of_selection = |it: &Candidate| it.positions().any(|at| compilation.stage(at) == Stage::Selection);
        let takes_in = |it: &Candidate| stages.contains(&Stage::Selection) && is_of_selection(it);
        let (mut last_passes, later): (Vec<_>, _) =
            std::mem::take(&mut runs.candidates).into_iter().partition(takes_in);
        for selected in functions.iter().filter(|function| self.wants(&function.name)) {
            for &stage in &stages {
                let range = front.range(stage);
                let is_own = |it: &mut Candidate| stage == Stage::Selection && it.run.before.name == selected.name;
                let own: Vec<_> = last_passes.extract_if(.., is_own).collect();
                let (run, task) =
                    match ends(compilation, stage, selected, own.last().and_then(Candidate::traced_output)) {
                        Ok([before, after]) => (compilation.front_run(range.end - 1, before, after), Task::Front(own)),
                        Err(reason) => {
                            let unchecked = range.start..range.end.min(front.selected());
                            let run = compilation.front_run(unchecked.end - 1, selected.clone(), selected.clone());
                            runs.candidates.extend(own);
                            (run, Task::Unsupported { reason, passes: front.passes[unchecked].into() })
                        }
                    };
                runs.candidates.push(Candidate::of_stage(stage, run, task, compilation));
            }
        }
        runs.candidates.extend(last_passes.into_iter().chain(later));
    }
}

/// A function at both ends of a stage, or why the stage cannot be checked.
fn ends(
    compilation: &Compilation,
    stage: Stage,
    selected: &Arc<Function>,
    traced: Option<&Arc<Function>>,
) -> Result<[Arc<Function>; 2], &'static str> {
    let front = &compilation.front;
    let at = |position| compilation.front_function(position, &selected.name);
    if stage == Stage::Ir {
        let input = at(0).map_err(|_| "llc cannot write its input as it has read it")?;
        return Ok([
            input.ok_or("llc has made this function, and its input has none to compare it with")?,
            selected.clone(),
        ]);
    }
    if front.passes.iter().any(|pass| pass == "amdgpu-isel") && front.passes.iter().all(|pass| pass != LAST) {
        return Err("llc stops before finalize-isel, where a scalar register may still hold a value for each lane");
    }
    let code = traced
        .map_or_else(|| at(front.passes.len()), |code| Ok(Some(code.clone())))
        .map_err(|_| super::whole::UNREACHED)?;
    Ok([selected.clone(), code.filter(|code| !code.is_ir()).ok_or("llc has selected no code for it")?])
}

/// One function on its way through the front of a compilation.
pub(super) struct FrontCheck<'s, 'a> {
    pub compilation: &'s Compilation<'a>,
    pub function: &'s str,
    pub options: &'s Options,
}

impl FrontCheck<'_, '_> {
    /// Verdicts that cover the passes on IR at `range`. The last pass of a wrong one is to blame.
    pub fn ir(&self, range: Range<usize>) -> Result<Vec<Part>> {
        let mut options = self.options.clone();
        options.ambition = Ambition::Low;
        let Some(whole) = self.part(range.clone(), &options)? else { return Ok(Vec::new()) };
        if !whole.report.verdict.is_wrong() {
            return Ok(vec![whole]);
        }
        let (sound, wrong) = self.shortest_wrong(whole)?;
        let end = wrong.range.end;
        // The pass alone makes the smaller finding, but its input may allow what the stage's does not.
        let alone = sound.as_ref().map(|sound| self.part(sound.range.end..end, self.options)).transpose()?.flatten();
        let mut parts = match alone.filter(|alone| alone.report.verdict.is_wrong()) {
            Some(alone) => sound.into_iter().chain([alone]).collect(),
            None => vec![wrong],
        };
        if end < range.end {
            parts.extend(self.ir(end..range.end)?);
        }
        Ok(parts)
    }

    /// The verdict on `run`, which is all of selection. One that blames llc always comes from real MIR.
    pub fn selection(&self, run: &PassRun, is_traced: bool) -> Result<Part> {
        let range = self.compilation.front.range(Stage::Selection);
        let report = self.check(range.clone(), run, self.options);
        if !is_traced || !report.verdict.is_wrong() {
            return Ok(Part { range, run: run.clone(), report });
        }
        let whole = self.part(range, self.options)?;
        whole.ok_or_else(|| anyhow!("llc compiled `{}` once, and then not again", self.function))
    }

    /// Blames a wrong selection on one of the passes up to the selector, since the later ones are not known to be wrong.
    pub fn blame_selector(&self, mut wrong: Part) -> Result<Part> {
        let front = &self.compilation.front;
        let generic_end = front.passes.iter().position(|pass| pass == "instruction-select").map(|last| last + 1);
        let has_fallen_back = wrong.run.after.as_ref().is_ok_and(|code| !code.is_from_global_isel())
            && front.passes.iter().any(|pass| pass == "amdgpu-isel");
        wrong.range.end = generic_end.filter(|_| !has_fallen_back).unwrap_or(front.selected());
        let last = wrong.range.end - 1;
        (wrong.run.pass, wrong.run.instance) = (Some(front.passes[last].clone()), front.instance(last));
        Ok(if has_fallen_back { wrong } else { self.shortest_wrong(wrong)?.1 })
    }

    /// In place of a wrong selection that a later pass explains, the verdict on the passes before that one.
    pub fn hidden_selector(&self, mut wrong: Part) -> Part {
        let (front, reason) =
            (&self.compilation.front, "a later pass of selection is wrong, which hides what these do");
        wrong.range.end = front.selected();
        wrong.run.pass = Some(front.passes[wrong.range.end - 1].clone());
        wrong.report = Report::new(Verdict::Unsupported(Remark::new(reason, Version::Before, 0)), Duration::ZERO);
        wrong
    }

    /// Cuts a wrong part short. Also gives the part up to its last pass, if that was checked: it is not known to be wrong.
    fn shortest_wrong(&self, mut wrong: Part) -> Result<(Option<Part>, Part)> {
        let (start, mut sound) = (wrong.range.start, None::<Part>);
        let mut ends: Vec<_> = (start + 1..wrong.range.end).collect();
        while !ends.is_empty() {
            let end = ends.remove(ends.len() / 2);
            let Some(run) = self.run(start..end)? else { continue };
            // Most passes change nothing.
            let known = sound.iter().chain([&wrong]).find(|part| run.before.is_ir() && part.run.is_same_as(&run));
            let report = known.map_or_else(|| self.check(start..end, &run, self.options), |part| part.report.clone());
            let part = Part { range: start..end, run, report };
            if part.report.verdict.is_wrong() {
                ends.retain(|&other| other < end);
                wrong = part;
            } else {
                ends.retain(|&other| other > end);
                sound = Some(part);
            }
        }
        Ok((sound, wrong))
    }

    fn run(&self, range: Range<usize>) -> Result<Option<PassRun>> {
        let [before, after] = [range.start, range.end].map(|at| self.compilation.front_function(at, self.function));
        Ok(before?.zip(after?).map(|(before, after)| self.compilation.front_run(range.end - 1, before, after)))
    }

    fn check(&self, range: Range<usize>, run: &PassRun, options: &Options) -> Report {
        run.check_computation(Some(self.compilation.front.passes[range].join(",")), options)
    }

    /// The verdict on the passes at `range`, if llc can stop at both of its ends and has the function there.
    fn part(&self, range: Range<usize>, options: &Options) -> Result<Option<Part>> {
        Ok(self.run(range.clone())?.map(|run| Part { report: self.check(range.clone(), &run, options), range, run }))
    }
}
