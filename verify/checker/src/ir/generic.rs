//! Tests a pass of GlobalISel, whose input is generic machine code.
//!
//! Generic code leaves open what LLVM IR does, so it runs under the same readings, and a counterexample must hold for all
//! that they allow. Nothing is proved: no check compares what the two sides claim of banks, types and flags.
//!
//! LLVM's tests show a generic value as an implicit operand, or by leaving it unused. Its register in the output may be
//! wider than its type, or a lane mask. So both sides first copy just the bits of the type to VGPRs.

use std::cell::LazyCell;
use std::time::Instant;

use gcn_tv_mir::{
    Bank, BlockId, Function, GenericType, Inst, Opcode, Operand, Reg, RegClass, RegFlags, RegOperand, VReg,
};
use gcn_tv_semantics::lower::{Interface, Reading};
use gcn_tv_semantics::program::Program;
use gcn_tv_semantics::translate::Surroundings;

use super::{lowered, selected, views};
use crate::mir_side::MirSide;
use crate::refute::{Effort, Search};
use crate::side::{Facts, IrFacts, Side};
use crate::{Options, Remark, Runs, Verdict, Version, observed, unproved};

const ONLY_TESTED: &str = "generic machine code is only tested";

/// Whether a function has registers that no class has been selected for.
pub(crate) fn is_generic(function: &Function) -> bool {
    let mut vregs = function.insts().flat_map(Inst::regs).filter_map(|it| it.reg.as_virtual());
    vregs.any(|vreg| function[vreg].class.is_none() && function[vreg].generic_type().is_some())
}

/// Looks for an input on which `after` does what the generic code `before` does not allow.
pub(crate) fn test(before: &Function, after: &Function, options: &Options, start: Instant) -> Result<Verdict, Remark> {
    if after.header_entries().get("failedISel").is_some_and(|it| it == "true") {
        return Err(Remark::new("code that GlobalISel has given up", Version::After, 0));
    }
    let [input, output] = Runnable::both(before, after)?;
    let for_runs = |it: &Runnable, reading| it.program(reading).map(|program| views::for_runs(program, true));
    let (usual, actual) = (for_runs(&input, Reading::Usual)?, for_runs(&output, Reading::Spoilt)?);
    if !options.random_runs || observed::shows_nothing(&usual) {
        let why = if options.random_runs { "\n  the input shows no result that the output keeps" } else { "" };
        return Ok(Verdict::Unproved { reason: format!("{ONLY_TESTED}{why}"), runs: Runs::default() });
    }

    let [source, theirs] = MirSide::both([&input.function, &output.function]);
    let ir = IrFacts {
        entry: Surroundings::of(before).entry_facts(before),
        work_item_ids: None,
        constants: Vec::new(),
        watches_lds: true,
        diverges: false,
        has_short_addresses: selected::has_pointers_in_descriptors(after),
        doubt: doubt(before, &output.function, [&usual, &actual]),
    };
    let facts = Facts { ir: Some(ir), work_item_id: None, ..source.facts().clone() };
    let scout = Side { program: &usual, facts: &facts, source: &source };
    let freest = LazyCell::new(|| for_runs(&input, Reading::Freest).ok());
    let freest = || Some(Side { program: freest.as_ref()?, ..scout });
    let mut search =
        Search::new(scout, theirs.with(&actual), options.seed, options.deadline(start)).scouting_for(&freest);
    let effort = if options.hurries { Effort::moderate(scout) } else { Effort::thorough(scout) };
    Ok(match search.run(effort) {
        Some(counterexample) => Verdict::Refuted(Box::new(counterexample)),
        None => Verdict::Unproved { reason: unproved::with_remarks(ONLY_TESTED, search.remarks()), runs: search.runs },
    })
}

/// Why a difference may be no fault.
fn doubt(before: &Function, after: &Function, programs: [&Program; 2]) -> Option<&'static str> {
    let has_symbol = before.insts().flat_map(|inst| &inst.operands).any(|it| matches!(it, Operand::Symbol(_)));
    let mode = before.mode;
    let flushes_by_header_alone = !(mode.f32_output_denormals && mode.f64_f16_output_denormals)
        && ["denormal-fp-math", "denormal-fp-math-f32"].iter().all(|key| before.attribute(key).is_none());
    let reads_input = |inst: &Inst| inst.opcode.name == "G_INTRINSIC" && inst.operands.len() == 2;
    let doubts = [
        (
            flushes_by_header_alone && before.insts().any(|inst| inst.opcode.name == "G_FCANONICALIZE"),
            "the header flushes denormals, but GlobalISel asks the IR's attributes",
        ),
        (
            before.insts().any(reads_input) && !before.header_entries().keys().any(|key| key.contains("argumentInfo.")),
            "the header does not say where the function's inputs lie",
        ),
        (views::makes_up_other_values(programs), "the two ask the texture unit in different ways"),
        (has_symbol && before.abi.lds_size != after.abi.lds_size, "the pass has given a variable its address in LDS"),
    ];
    doubts.into_iter().find(|it| it.0).map(|it| it.1)
}

/// A function in the form in which it runs.
pub(crate) struct Runnable {
    pub function: Function,
    /// The registers that it shows where it just ends.
    results: Vec<Reg>,
    version: Version,
}

impl Runnable {
    pub fn both(before: &Function, after: &Function) -> Result<[Self; 2], Remark> {
        let results = observed::results(before, after);
        let mut sides = [(before, Version::Before), (after, Version::After)].map(|(function, version)| Self {
            function: function.clone(),
            results: results[usize::from(version == Version::After)].clone(),
            version,
        });
        let shown = implicit_uses(before, |_| true);
        let shows_alike = |inst: &Inst| shown.iter().any(|it| it.inst(before).opcode.name == inst.opcode.name);
        let kept = implicit_uses(after, shows_alike);
        if kept.len() != shown.len() {
            return Err(Remark::new("other implicit operands than the input has", Version::After, 0));
        }
        let values: Vec<_> = shown.iter().map(|it| Value::of(before, it.vreg)).collect();
        sides[0].show_operands(&shown, &values);
        sides[1].show_operands(&kept, &values);
        for vregs in observed::unused_values(before, after).into_iter().filter(|it| before[it[0]].class.is_none()) {
            let Some(value) = Value::of(before, vregs[0]) else { continue };
            sides.iter_mut().zip(vregs).for_each(|(side, vreg)| side.show_at_ends(vreg, value));
        }
        for side in &mut sides {
            side.function = selected::restate(&side.function, None, side.version)?.0;
        }
        Ok(sides)
    }

    pub fn program(&self, reading: Reading) -> Result<Program, Remark> {
        lowered(&self.function, reading, Interface { results: &self.results, ..Interface::default() }, self.version)
    }

    fn show_operands(&mut self, uses: &[Use], values: &[Option<Value>]) {
        let mut copies = Vec::new();
        for (at, value) in uses.iter().zip(values).filter_map(|(at, &value)| Some((at, value?))) {
            let (copy, insts) = value.copy(&mut self.function, at.vreg);
            self.function[at.block].insts[at.position].operands[at.operand] =
                RegOperand { flags: RegFlags::IMPLICIT, ..RegOperand::read(copy) }.into();
            copies.push((at, insts));
        }
        // From the last, so that the positions of the others stay.
        for (at, insts) in copies.into_iter().rev() {
            self.function[at.block].insts.splice(at.position..at.position, insts);
        }
    }

    fn show_at_ends(&mut self, vreg: VReg, value: Value) {
        let (copy, insts) = value.copy(&mut self.function, vreg);
        let ends = self.function.blocks.iter_mut().filter(|block| observed::just_ends(block));
        ends.for_each(|block| block.insts.extend(insts.clone()));
        self.results.push(copy.into());
    }
}

/// An implicit operand that reads a virtual register.
struct Use {
    block: BlockId,
    position: usize,
    operand: usize,
    vreg: VReg,
}

impl Use {
    fn inst<'f>(&self, function: &'f Function) -> &'f Inst {
        &function[self.block].insts[self.position]
    }
}

/// Those of the target's instructions that `counts` accepts, in the order of the layout.
fn implicit_uses(function: &Function, counts: impl Fn(&Inst) -> bool) -> Vec<Use> {
    let mut uses = Vec::new();
    for &block in &function.layout {
        let insts = function[block].insts.iter().enumerate();
        for (position, inst) in insts.filter(|(_, inst)| !inst.opcode.name.starts_with("G_") && counts(inst)) {
            uses.extend(inst.operands.iter().enumerate().filter_map(|(operand, it)| {
                let vreg = it.as_reg().filter(|it| it.is_implicit() && !it.is_def())?.reg.as_virtual()?;
                Some(Use { block, position, operand, vreg })
            }));
        }
    }
    uses
}

/// What the input says of a value that both sides show.
#[derive(Clone, Copy)]
struct Value {
    bits: u32,
    /// Whether it is a condition that selection keeps in the lowest bit of an SGPR, and not as a lane mask.
    is_scalar_condition: bool,
    class: RegClass,
}

impl Value {
    fn of(function: &Function, vreg: VReg) -> Option<Self> {
        let bits = function[vreg].generic_type()?.size();
        let class = RegClass::of(Bank::Vector, bits.next_multiple_of(32), function.target)?;
        Some(Self { bits, is_scalar_condition: bits == 1 && function[vreg].is_in_scalar_bank(), class })
    }

    /// VGPRs that have its bits with zeros above them, and the instructions that fill them from `source`.
    fn copy(self, function: &mut Function, mut source: VReg) -> (VReg, Vec<Inst>) {
        let is_in_dword = self.is_scalar_condition && function[source].class.is_some();
        let steps = [
            is_in_dword.then_some(("COPY", 32)),
            Some((if is_in_dword { "G_TRUNC" } else { "COPY" }, self.bits)),
            (self.bits < self.class.bits()).then_some(("G_ZEXT", self.class.bits())),
        ];
        let mut results: Vec<_> = (steps.into_iter().flatten())
            .map(|(name, bits)| (name, function.new_generic_vreg(GenericType::scalar(bits), false)))
            .collect();
        results.push(("COPY", function.new_vreg(self.class)));
        let insts = results.into_iter().map(|(name, result)| {
            let operands = [RegOperand::write(result), RegOperand::read(std::mem::replace(&mut source, result))];
            Inst::new(Opcode::named(name, function.dialect), operands.map(Operand::from).into())
        });
        let insts = insts.collect();
        (source, insts)
    }
}
