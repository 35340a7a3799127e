//! Checks whose input is LLVM IR: against other IR, or against the machine code that was selected for it.
//!
//! The IR is [translated](gcn_tv_semantics::translate) to generic machine code, so the prover and the refuter are those
//! of machine passes. They see both programs through a [view](views) that leaves out what a compiler is free to change.

mod abi;
mod contents;
pub(crate) mod generic;
mod obstacles;
mod selected;
mod side;
mod signature;
mod spelling;
mod steps;
mod unread;
mod views;
mod waterfalls;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use gcn_tv_ir::Module;
use gcn_tv_mir::{Function, InstFlags, Pointee, Target};
use gcn_tv_semantics::lower::{Interface, Reading, lower_with};
use gcn_tv_semantics::program::Program;
use gcn_tv_semantics::translate::{Translation, translate};

use self::contents::{addresses_as_numbers, has_arithmetic_fence, has_undef};
use self::side::IrSide;
use self::steps::Check;
use crate::execution::{self, Action, Execution, ExecutionError};
use crate::mir_side::MirSide;
use crate::{Options, Remark, Report, State, Verdict, Version};

/// A function of LLVM IR, with the GPU that it is compiled for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IrFunction {
    /// The module that defines it.
    pub module: Arc<Module>,
    /// Its name, without `@`.
    pub name: String,
    /// The GPU.
    pub target: Target,
    /// Whether any product may be fused with a sum, as under llc's `-fp-contract=fast`.
    pub contracts: bool,
}

impl IrFunction {
    /// The function `name` of `module`.
    pub fn new(module: Arc<Module>, name: impl Into<String>, target: Target) -> Self {
        Self { module, name: name.into(), target, contracts: false }
    }

    /// As generic machine code, whose inputs and objects lie where `compiled` has them.
    #[doc(hidden)]
    pub fn translate(&self, compiled: Option<&Function>, side: Version) -> Result<Translation, Remark> {
        let flags = if self.contracts { InstFlags::CONTRACT } else { InstFlags::empty() };
        translate(&self.module, &self.name, self.target, compiled, flags)
            .map_err(|construct| Remark::of(construct, side))
    }
}

/// Decides whether the IR `after` refines the IR `before`.
pub fn check_ir(before: &IrFunction, after: &IrFunction, options: &Options) -> Report {
    timed(|start| {
        if signature::is_identical(before, after) {
            return Ok(Verdict::Identical);
        }
        let change = signature::change(before, after)?;
        let (input, mut output) = (before.translate(None, Version::Before)?, after.translate(None, Version::After)?);
        // An access of the IR is to its own pointer, whatever that is called.
        let accesses =
            output.function.blocks.iter_mut().flat_map(|block| &mut block.insts).flat_map(|inst| &mut inst.memory);
        accesses.for_each(|access| access.pointee = Pointee::Unknown);
        let mut source = IrSide::new(&input, Version::Before);
        source.facts.ir.iter_mut().for_each(|facts| signature::allow_for_layout(facts, [&input, &output], change));
        let theirs = IrSide::new(&output, Version::After);
        Check {
            input: &input,
            source: &source,
            output: &output.function,
            theirs: (&theirs.facts, &theirs),
            obstacle: change
                .map(|it| it.reason)
                .or(has_undef(after).then_some("the output has `undef`, whose uses may each differ"))
                .or(has_arithmetic_fence(before).then_some("what an arithmetic fence holds apart is not compared"))
                .or((addresses_as_numbers(after) > addresses_as_numbers(before)).then_some(
                    "the output takes more addresses as numbers, and may reach one object by way of another",
                ))
                .map(String::from),
            is_ir: true,
            relaxes: false,
        }
        .decide(options, start, BTreeSet::new())
    })
}

/// Decides whether the machine code `after` refines the IR `before`. It may be generic, selected or finished.
pub fn check_selection(before: &IrFunction, after: &Function, options: &Options) -> Report {
    timed(|start| selection(before, after, options, start))
}

/// Whether runs alone refute `after`.
pub(crate) fn runs_differ(before: &IrFunction, after: &Function, options: &Options) -> bool {
    let options = Options { hurries: false, only_runs: true, ..options.clone() };
    matches!(selection(before, after, &options, Instant::now()), Ok(Verdict::Refuted(_)))
}

fn selection(before: &IrFunction, after: &Function, options: &Options, start: Instant) -> Result<Verdict, Remark> {
    let input = before.translate(Some(after), Version::Before)?;
    let selected::Selected { function: output, obstacle, doubt, assumptions } = selected::prepare(&input, after)?;
    let obstacle = options
        .only_runs
        .then(|| "only runs were asked for".into())
        .or(obstacle)
        .or_else(|| own_ir_change(before, after));
    let mut source = IrSide::new(&input, Version::Before);
    if let Some(facts) = &mut source.facts.ir {
        facts.doubt = facts.doubt.or(doubt);
        facts.has_short_addresses = selected::has_pointers_in_descriptors(after);
        facts.entry.extend(selected::aligned_stack(after));
    }
    let theirs = MirSide::new(&output);
    Check {
        input: &input,
        source: &source,
        output: &output,
        theirs: (theirs.facts(), &theirs),
        obstacle,
        is_ir: false,
        relaxes: !has_arithmetic_fence(before),
    }
    .decide(options, start, assumptions)
}

/// Later passes read the IR in the output's own file, which may be another version than the input.
fn own_ir_change(before: &IrFunction, after: &Function) -> Option<String> {
    let (module, _) = after.ir().filter(|(module, _)| !Arc::ptr_eq(module, &before.module))?;
    let own = IrFunction { module: module.clone(), ..before.clone() };
    let reason =
        signature::change(before, &own).map_or(Some("the function has another type"), |it| Some(it?.reason))?;
    Some(format!("in the output's own IR, {reason}"))
}

/// Runs `function` on one wave, as [`execute`](crate::execute) runs machine code.
pub fn execute_ir(
    function: &IrFunction,
    state: &State,
    step_limit: u64,
    trace: Option<&mut dyn FnMut(Action)>,
) -> Result<Execution, ExecutionError> {
    let translation = function.translate(None, Version::Before).map_err(ExecutionError::Unsupported)?;
    let program = lowered(&translation.function, Reading::Strict, Interface::default(), Version::Before)
        .map_err(ExecutionError::Unsupported)?;
    let source = IrSide::new(&translation, Version::Before);
    let mut input = state.input_for(&translation.function)?;
    source.facts.ir.iter().for_each(|facts| facts.lay_out_constants(&mut input));
    Ok(execution::run(source.with(&program), input, step_limit, trace))
}

fn timed(decide: impl FnOnce(Instant) -> Result<Verdict, Remark>) -> Report {
    let start = Instant::now();
    Report::new(decide(start).unwrap_or_else(Verdict::Unsupported), start.elapsed())
}

fn lowered(function: &Function, reading: Reading, interface: Interface, side: Version) -> Result<Program, Remark> {
    lower_with(function, Interface { reading: Some(reading), ..interface })
        .map_err(|construct| Remark::of(construct, side))
}
