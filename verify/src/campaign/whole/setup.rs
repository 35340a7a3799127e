//! How a batch is compiled: its target and flags, and as few starts of llc as its crashes allow.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use gcn_tv_generator::Dice;
use gcn_tv_generator::ir::Sample;
use gcn_tv_mir::{Dialect, Function, ReadOptions, Target};

use crate::input::Input;
use crate::llc::{Llc, Request, Selection};
use crate::record::PassRun;
use crate::results::finding;

/// The limit for each check while a pass is looked for, and for llc on a few dozen functions.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);

const GLOBAL_ISEL: [&str; 2] = ["-global-isel", "-global-isel-abort=0"];

const NEW_BANKS: &str = "-new-reg-bank-select";

/// Flags that take llc down paths which small functions miss, each with its odds and its first release.
const OPTIONS: [(usize, &str, u8); 5] = [
    (15, "-amdgpu-atomic-optimizer-strategy=DPP", 17),
    (8, "-amdgpu-s-branch-bits=5", 15),
    (8, "-mem-intrinsic-expand-size=8", 17),
    (5, "-amdgpu-spill-sgpr-to-vgpr=0", 15),
    (5, "-amdgpu-early-ifcvt", 15),
];

/// Targets that differ from those of every campaign in what they make of IR. Shaders need another triple.
pub(crate) fn further_targets(dialect: Dialect) -> impl Iterator<Item = Target> {
    const HSA: &str = Target::DEFAULT_TRIPLE;
    const PAL: &str = "amdgcn-amd-amdpal";
    let known_since = [
        (PAL, "gfx600", "", 15),
        (HSA, "gfx700", "", 15),
        (PAL, "gfx900", "", 15),
        (HSA, "gfx900", "+xnack,+enable-flat-scratch", 15),
        (PAL, "gfx1030", "+wavefrontsize64", 15),
        (PAL, "gfx1100", "", 16),
        (PAL, "gfx1200", "+wavefrontsize64", 18),
        (HSA, "gfx1150", "", 18),
        (HSA, "gfx950", "", 20),
        (HSA, "gfx1250", "", 22),
    ];
    let known = known_since.into_iter().filter(move |it| dialect >= Dialect(it.3));
    known.filter_map(|(triple, cpu, features, _)| Target::for_triple(triple, cpu, features).ok())
}

#[derive(Clone)]
pub(super) struct Setup {
    pub target: Target,
    pub flags: Vec<String>,
    /// Whether llc may read the IR otherwise than it is written: it upgrades old IR, and makes attributes of some flags.
    pub has_users_input: bool,
}

/// A batch on its way through llc.
struct Batch<'a> {
    request: Request<'a>,
    has_users_input: bool,
    samples: &'a [Sample],
    /// Each sample as llc has read it, once it has.
    inputs: Vec<Option<Arc<Function>>>,
    runs: Vec<Result<PassRun, String>>,
}

impl Setup {
    /// Draws flags unless some are given.
    pub fn new(target: Target, flags: Option<Vec<String>>, has_seeds: bool, llc: &Llc, dice: &mut Dice) -> Self {
        let has_users_input = has_seeds || flags.is_some();
        let flags = flags.unwrap_or_else(|| {
            let mut flags = if dice.percent(35) { GLOBAL_ISEL.to_vec() } else { Vec::new() };
            flags.extend((!flags.is_empty() && llc.dialect().0 == 22 && dice.percent(30)).then_some(NEW_BANKS));
            flags.extend(dice.pick(&[None, None, None, None, Some("-O3"), Some("-O1"), Some("-O0")]));
            flags.extend(OPTIONS.iter().filter(|it| llc.dialect().0 >= it.2 && dice.percent(it.0)).map(|it| it.1));
            flags.into_iter().map(Into::into).collect()
        });
        Self { target, flags, has_users_input }
    }

    pub fn is_global_isel(&self) -> bool {
        self.flags.iter().any(|flag| flag == GLOBAL_ISEL[0])
    }

    /// GlobalISel's old choice of register banks does not, so that many functions with branches fail for that one cause.
    pub fn follows_divergence(&self) -> bool {
        !self.is_global_isel() || self.flags.iter().any(|flag| flag == NEW_BANKS)
    }

    /// The request for a module with this text.
    pub fn request<'l>(&self, llc: &'l Llc, text: &str) -> Request<'l> {
        let mut target = ReadOptions::for_target(self.target, llc.dialect());
        target.features = target.features.filter(|features| !features.is_empty());
        // Only the check of the passes on IR can tell an array that was moved to LDS from a stray store.
        let may_promote = text.contains("amdgpu_kernel") && text.contains("alloca");
        let flags = self.flags.iter().cloned().chain(may_promote.then(|| "-disable-promote-alloca-to-lds".into()));
        Request { llc, target, flags: flags.collect(), selection: Selection::All, functions: &[], limit: PATIENCE / 20 }
    }

    /// The run of each sample, or why llc refuses it.
    pub fn compile(&self, llc: &Llc, samples: &[Sample]) -> Vec<Result<PassRun, String>> {
        let mut batch = Batch {
            request: self.request(llc, &Sample::module(samples)),
            has_users_input: self.has_users_input,
            samples,
            inputs: vec![None; samples.len()],
            runs: vec![Err("llc makes no code of it".into()); samples.len()],
        };
        batch.compile((0..samples.len()).collect());
        batch.runs
    }
}

/// How long llc may take on so many functions. A debug build of it takes longer to start too.
pub(super) fn hang_time(llc: &Llc, functions: usize) -> Duration {
    (PATIENCE + llc.start_time * 20) * (1 + functions as u32 / 100)
}

impl Batch<'_> {
    fn number(&self, function: &Function) -> Option<usize> {
        function.name.strip_prefix('f')?.parse().ok().filter(|&number| number < self.samples.len())
    }

    fn run(&mut self, numbers: &[usize]) -> Result<Vec<PassRun>> {
        let text = Sample::numbered_module(numbers.iter().map(|&number| (number, &self.samples[number])));
        let input = Input::new(finding::FROM_IR.into(), text.into())?;
        if numbers.iter().any(|&number| self.inputs[number].is_none()) {
            let read = if self.has_users_input { Request::inputs } else { Request::inputs_as_written };
            for function in read(&self.request, &input)? {
                self.number(&function).into_iter().for_each(|number| self.inputs[number] = Some(function.clone()));
            }
        }
        let inputs: Vec<_> = numbers.iter().filter_map(|&number| self.inputs[number].clone()).collect();
        self.request.end_to_end(&input, &inputs, hang_time(self.request.llc, numbers.len()))
    }

    /// A crash loses the code of all functions. Those before it then go last, so that they meet no further one.
    fn compile(&mut self, mut numbers: Vec<usize>) {
        while let Some(&first) = numbers.first() {
            let mut runs = match self.run(&numbers) {
                Ok(runs) => runs,
                Err(error) if numbers.len() == 1 => return self.runs[first] = Err(format!("{error:#}")),
                Err(error) => {
                    let why = format!("{error:#}");
                    let is_named = |number: &usize| why.contains(&format!("in function f{number} "));
                    let Some(at) = numbers.iter().position(is_named) else { return self.compile_halves(numbers) };
                    self.runs[numbers.remove(at)] = Err(why);
                    continue;
                }
            };
            let Some(crash) = runs.pop_if(|run| run.after.is_err() && numbers.len() > 1) else {
                for run in runs {
                    self.number(&run.before).into_iter().for_each(|number| self.runs[number] = Ok(run.clone()));
                }
                return;
            };
            let crashed = self.number(&crash.before).unwrap_or(first);
            numbers.iter().position(|&number| number == crashed).into_iter().for_each(|at| numbers.rotate_left(at));
            numbers.remove(0);
            // The first is also named when llc does not say.
            if crashed != first {
                self.runs[crashed] = Ok(crash);
                continue;
            }
            self.compile(vec![first]);
            if self.runs[first].as_ref().is_ok_and(|run| run.after.is_ok()) {
                return self.compile_halves(numbers);
            }
        }
    }

    fn compile_halves(&mut self, mut numbers: Vec<usize>) {
        self.compile(numbers.split_off(numbers.len() / 2));
        self.compile(numbers);
    }
}
