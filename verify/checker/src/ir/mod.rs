//! Checks whose input is LLVM IR: against other IR, or against the machine code that was selected for it.
//!
//! The IR is [translated](gcn_tv_semantics::translate) to generic machine code, so the prover and the refuter are those
//! of machine passes. They see both programs through a [view](views) that leaves out what a compiler is free to change.

pub(crate) mod generic;
mod obstacles;
mod selected;
mod side;
mod signature;
mod spelling;
mod unread;
mod views;
mod waterfalls;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use gcn_tv_ir::{CastOperator, Instruction, Module, Operand, Operation, Value, Variable};
use gcn_tv_mir::{Function, InstFlags, Pointee, Target, VRegInfo};
use gcn_tv_semantics::lower::{Interface, Reading, lower_with};
use gcn_tv_semantics::program::Program;
use gcn_tv_semantics::translate::{Translation, space, translate};

use self::side::IrSide;
use crate::execution::{self, Action, Execution, ExecutionError};
use crate::mir_side::{MirDescriptions, MirSide};
use crate::proof::{self, Budget, Gap};
use crate::refute::{Effort, Search};
use crate::side::{Facts, Side, Source};
use crate::{Assumption, Options, Remark, Report, Runs, State, Verdict, Version, conventions, observed, unproved};

/// The most dwords of all values of a function that is run, and of one that is proved. They keep a check below 1 GB.
const MAX_DWORDS: u32 = 200_000;
const MAX_PROVED_DWORDS: u32 = 80_000;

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

fn instructions(function: &IrFunction) -> impl Iterator<Item = &Instruction> {
    let body = function.module.function(&function.name).and_then(|it| function.module.body(it).ok());
    body.into_iter().flat_map(|body| &body.instructions)
}

/// The translation gives `undef` one value, which is enough for an input.
fn has_undef(function: &IrFunction) -> bool {
    instructions(function).flat_map(|it| it.operation.operands()).any(|it| it.value.has_undef())
}

fn has_no_poison_in_variables(function: &Function) -> bool {
    fn has_poison(operand: &Operand) -> bool {
        match &operand.value {
            Value::Poison => true,
            Value::Aggregate(parts) => parts.iter().any(has_poison),
            Value::Splat(part) => has_poison(part),
            Value::Expression(operation) => {
                !matches!(**operation, Operation::Cast { .. }) || operation.operands().into_iter().any(has_poison)
            }
            _ => false,
        }
    }
    let is_in_memory = |variable: &&Variable| variable.address_space != space::LOCAL;
    function.ir().is_some_and(|(module, _)| {
        !module.variables.iter().filter(is_in_memory).filter_map(|it| it.initializer.as_ref()).any(has_poison)
    })
}

fn dwords_of_values(function: &Function) -> u32 {
    let bits = |it: &VRegInfo| it.generic_type().map(|ty| ty.size()).or(it.class.map(|class| class.bits()));
    function.vregs.iter().filter_map(bits).fold(0, |sum, bits| sum.saturating_add(bits.div_ceil(32)))
}

fn addresses_as_numbers(function: &IrFunction) -> usize {
    use CastOperator::{PtrToAddr, PtrToInt};
    instructions(function)
        .filter(|it| matches!(it.operation, Operation::Cast { operator: PtrToInt | PtrToAddr, .. }))
        .count()
}

/// The value of a fence is that of its source, which would not hold rearranged arithmetic apart.
fn has_arithmetic_fence(function: &IrFunction) -> bool {
    let mut callees = instructions(function).filter_map(|it| it.operation.call()?.callee_name());
    callees.any(|name| name.starts_with("llvm.arithmetic.fence"))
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

/// An input of IR, and an output of either kind.
struct Check<'a> {
    input: &'a Translation,
    source: &'a IrSide<'a>,
    output: &'a Function,
    theirs: (&'a Facts, &'a dyn Source),
    /// What rules a proof out.
    obstacle: Option<String>,
    is_ir: bool,
    /// Whether arithmetic with all fast-math flags may be rearranged.
    relaxes: bool,
}

impl Check<'_> {
    fn sides<'p>(&'p self, [before, after]: [&'p Program; 2]) -> [Side<'p>; 2] {
        [self.source.with(before), Side { program: after, facts: self.theirs.0, source: self.theirs.1 }]
    }

    fn decide(
        &self,
        options: &Options,
        start: Instant,
        mut assumptions: BTreeSet<Assumption>,
    ) -> Result<Verdict, Remark> {
        let sizes = [&self.input.function, self.output].map(dwords_of_values);
        if let Some((_, side)) = sizes.into_iter().zip([Version::Before, Version::After]).find(|it| it.0 > MAX_DWORDS) {
            return Err(Remark::new(format!("a function whose values take more than {MAX_DWORDS} dwords"), side, 0));
        }
        let for_runs = |function, reading, side| {
            lowered(function, reading, Interface::default(), side).map(|it| views::for_runs(it, self.input.is_one_wave))
        };
        let usual = for_runs(&self.input.function, Reading::Usual, Version::Before)?;
        let freest = options
            .random_runs
            .then(|| for_runs(&self.input.function, Reading::Freest, Version::Before))
            .transpose()?;
        let output = for_runs(self.output, Reading::Spoilt, Version::After)?;
        // A proof starts by lowering both again, which cannot be interrupted.
        let preparation = start.elapsed();
        let (end, [scout, after]) = (options.deadline(start), self.sides([&usual, &output]));
        let mut search = Search::new(self.source.with(freest.as_ref().unwrap_or(&usual)), after, options.seed, end)
            .with_scout(scout);
        search.doubt(
            views::makes_up_other_values([&usual, &output]).then_some("the two ask the texture unit in different ways"),
        );
        if options.random_runs
            && let Some(counterexample) = search.run(Effort::quick(scout))
        {
            return Ok(Verdict::Refuted(Box::new(counterexample)));
        }

        // The rest of the time is for the runs that follow a failed proof.
        let deadline = if options.random_runs { end - (end - start) / 3 } else { end };
        let mut gap = match self
            .obstacle
            .clone()
            .or_else(|| {
                sizes.iter().any(|&it| it > MAX_PROVED_DWORDS).then(|| "the function is too large for a proof".into())
            })
            .or_else(|| (Instant::now() + preparation > deadline).then(|| "the time limit was reached".into()))
            .map_or_else(|| self.prove(deadline, options), |reason| Ok(Err(Gap::new(reason))))?
        {
            Ok(used) => {
                assumptions.extend(used);
                assumptions.extend(conventions::has_arithmetic(&output).then_some(Assumption::NanBits));
                return Ok(Verdict::Proved { assumptions, nothing_observed: observed::shows_nothing(&usual) });
            }
            Err(gap) => gap,
        };
        if !options.random_runs {
            return Ok(Verdict::Unproved {
                reason: unproved::reason_of_sides(&gap, [scout, after], std::iter::empty()),
                runs: Runs::default(),
            });
        }
        search.follow(gap.hint.take().unwrap_or_default());
        let found = match (options.only_runs, options.hurries) {
            (true, true) => search.run(Effort::brief(scout)),
            (true, false) | (false, true) => search.run(Effort::moderate(scout)),
            (false, false) => search.explore(options.ambition.rounds()),
        };
        if let Some(counterexample) = found {
            return Ok(Verdict::Refuted(Box::new(counterexample)));
        }
        Ok(Verdict::Unproved {
            reason: unproved::reason_of_sides(&gap, [scout, after], search.remarks()),
            runs: search.runs,
        })
    }

    /// Tries the cheapest reading first. It follows poison, or splits accesses into bytes, only if that may help.
    fn prove(&self, deadline: Instant, options: &Options) -> Result<Result<BTreeSet<Assumption>, Gap>, Remark> {
        let descriptions = MirDescriptions::new(&self.input.function, self.output);
        let keeps_lifetimes = self.output.insts().any(|inst| inst.opcode.is(gcn_tv_mir::Traits::LIFETIME));
        let trusts_constants = [&self.input.function, self.output].into_iter().all(has_no_poison_in_variables);
        let lower = |reading, in_bytes| {
            let relaxes = self.relaxes;
            let interface = Interface {
                in_bytes,
                keeps_lifetimes,
                relaxes,
                trusts_alignment: true,
                trusts_constants,
                ..Interface::default()
            };
            let view = |program| views::for_proofs(program, &self.input.entry_facts, self.is_ir);
            let of_output = if self.is_ir { Reading::Compared } else { Reading::Spoilt };
            let before = lowered(&self.input.function, reading, interface, Version::Before)?;
            Ok([before, lowered(self.output, of_output, interface, Version::After)?].map(view))
        };
        let reading = if self.is_ir { Reading::Compared } else { Reading::Chosen };
        let whole = lower(reading, false)?;
        let in_bytes = views::splits_accesses_otherwise(whole.each_ref());
        let may_narrow = !in_bytes && views::loads_less_than_dwords(&whole[1]);
        let later = [may_narrow.then_some((reading, true)), Some((Reading::ChosenWithPoison, in_bytes))];
        let work = options.ambition.work(self.sides(whole.each_ref()), options.time_limit);
        let mut budget = Budget { deadline, work };
        let attempt = |programs: [Program; 2], budget: &mut Budget| {
            proof::prove(self.sides(programs.each_ref()), &descriptions, budget, options)
                .map(proof::Proved::into_assumptions)
        };
        let first = attempt(if in_bytes { lower(reading, true)? } else { whole }, &mut budget);
        for (reading, in_bytes) in
            later.into_iter().flatten().filter(|_| first.is_err() && !self.is_ir && !options.hurries)
        {
            if Instant::now() < deadline
                && budget.work > 0
                && let Ok(assumptions) = attempt(lower(reading, in_bytes)?, &mut budget)
            {
                return Ok(Ok(assumptions));
            }
        }
        Ok(first)
    }
}
