//! Lowers the two functions of a check, so that both show the same registers to their surroundings.

use std::collections::{BTreeMap, BTreeSet};

use gcn_tv_mir::{Effects, Encoding, Function, InstFlags, PhysReg, Reg, RegFile, Traits};
use gcn_tv_semantics::lower::{Frame, Interface, Kept, Output, implies_modes, lower_output, lower_with};
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::program::{Op, Program};

use crate::late::{Step, kept_registers};
use crate::{Remark, SharedProgram, Version, observed};

/// Where a function that does not name them has its scratch descriptor and its stack pointer.
const USUAL_STACK: [PhysReg; 2] = [PhysReg::ABI_SCRATCH_DESCRIPTOR, PhysReg::ABI_STACK_POINTER];

/// The flags that let a pass compute a result in another way.
const INEXACT: InstFlags =
    InstFlags::CONTRACT.union(InstFlags::RECIPROCAL).union(InstFlags::APPROXIMATE).union(InstFlags::REASSOCIATE);

/// What both functions are lowered with.
pub(crate) struct Agreement<'a> {
    functions: [&'a Function; 2],
    results: [Vec<Reg>; 2],
    ambient: Vec<PhysReg>,
    kept: Vec<Kept>,
    frame: Option<&'a Frame>,
    keeps_lifetimes: bool,
    owes_modes: bool,
}

/// Both programs of a check.
pub(crate) struct Lowered {
    pub programs: [Program; 2],
    output_rests_on_input: bool,
}

impl<'a> Agreement<'a> {
    pub fn new(before: &'a Function, after: &'a Function, step: &'a Step) -> Self {
        // A register that neither writes is the same in both.
        let mut written = written_dwords(before);
        written.append(&mut written_dwords(after));
        let abi = &before.abi;
        let named = [abi.scratch_resource, abi.stack_pointer, abi.frame_pointer, PhysReg::FLAT_SCR];
        let unnamed = [(PhysReg::PRIVATE_RSRC, abi.scratch_resource), (PhysReg::STACK_POINTER, abi.stack_pointer)];
        let usual = unnamed.into_iter().zip(USUAL_STACK).filter(|((placeholder, own), _)| placeholder == own);
        let uses_descriptor = |reg: &PhysReg| reg.bits() == 32 || !before.target.uses_flat_scratch();
        let ambient: Vec<_> = named.into_iter().chain(usual.map(|(_, reg)| reg).filter(uses_descriptor)).collect();
        let is_ambient = |reg: &PhysReg| reg.file == RegFile::Ttmp || ambient.iter().any(|it| it.overlaps(*reg));
        let mut ambient: Vec<PhysReg> = written.into_iter().filter(is_ambient).collect();
        if let Some(frame) = &step.frame {
            // A kernel's descriptor may have moved. Its calls list the copy that they pass.
            ambient.retain(|reg| {
                !abi.is_entry || ![abi, &after.abi].iter().any(|abi| abi.scratch_resource.overlaps(*reg))
            });
            ambient.extend(frame.raised_by.map(|_| abi.stack_pointer));
            ambient.extend(frame.flat_scratch_init.into_iter().flat_map(|_| PhysReg::FLAT_SCR.dwords()));
            ambient.sort_unstable();
            ambient.dedup();
        }
        Self {
            functions: [before, after],
            results: observed::results(before, after),
            kept: kept_registers([before, after], step, &ambient),
            // A callee only preserves the frame pointer, which the input does not have yet.
            ambient: ambient.into_iter().filter(|&reg| step.frame.is_none() || reg != abi.frame_pointer).collect(),
            frame: step.frame.as_ref(),
            // Without markers an object lives throughout, which is always right.
            keeps_lifetimes: after.insts().any(|inst| inst.opcode.is(Traits::LIFETIME)),
            owes_modes: false,
        }
    }

    /// The same, for an output that `pass` has made.
    pub fn after_pass(self, pass: Option<&str>) -> Self {
        Self { owes_modes: owes_modes(self.functions[0], pass), ..self }
    }

    fn interface(&self, side: Version) -> Interface<'_> {
        Interface {
            relaxes: false,
            results: &self.results[usize::from(side == Version::After)],
            ambient: &self.ambient,
            kept: &self.kept,
            frame: self.frame,
            keeps_lifetimes: self.keeps_lifetimes,
            expands_traps: !self.functions[1].insts().any(|inst| inst.opcode.name == "SIMULATED_TRAP"),
            shows_all_modes: self.owes_modes && side == Version::After,
            freedoms: None,
            in_bytes: false,
            trusts_alignment: false,
            trusts_constants: false,
            reading: None,
        }
    }

    /// The programs of the input and of the output.
    pub fn programs(&self) -> Result<[Program; 2], Remark> {
        Ok(self.lower(&SharedProgram::default())?.programs)
    }

    /// The same, with the input's from an earlier check if that has left it.
    pub fn lower(&self, shared: &SharedProgram) -> Result<Lowered, Remark> {
        let [before, after] = self.functions;
        if before.target.wave_size() != after.target.wave_size() {
            return Err(Remark::new("another wave size than the input has", Version::After, 0));
        }
        let interface = self.interface(Version::Before);
        let input = shared.take(before, interface).map_or_else(|| lower_with(before, interface), Ok);
        let input = input.map_err(|construct| Remark::of(construct, Version::Before))?;
        let Output { program, rests_on_input } = lower_output(after, self.interface(Version::After), before)
            .map_err(|construct| Remark::of(construct, Version::After))?;
        Ok(Lowered { programs: [input, program], output_rests_on_input: rests_on_input })
    }

    /// Leaves the program of one side for a check whose input is that function.
    pub fn hand_on(&self, side: Version, lowered: Lowered, shared: &SharedProgram) {
        let Lowered { programs: [input, output], output_rests_on_input } = lowered;
        match side {
            Version::Before => shared.keep(self.functions[0], self.interface(side), input),
            Version::After if output_rests_on_input => {}
            Version::After => shared.keep(self.functions[1], self.interface(side), output),
        }
    }

    /// The input with all the freedom that its flags and ranges give, if they give any. A counterexample must hold for it.
    pub fn freest_input(&self, programs: &[Program; 2]) -> Option<Program> {
        let before = self.functions[0];
        let flags = before.insts().fold(InstFlags::empty(), |flags, inst| flags | inst.flags);
        let of_integers = InstFlags::NO_UNSIGNED_WRAP | InstFlags::NO_SIGNED_WRAP | InstFlags::SAME_SIGN;
        let of_sources = InstFlags::NO_NANS | InstFlags::NO_INFS | InstFlags::NO_SIGNED_ZEROS | of_integers;
        // An output with the same floating-point operations has fused and approximated nothing, though it may have
        // regrouped some. Leaving every such result open would hide all faults in code that has the flags.
        let regroups = before.insts().filter(|inst| inst.flags.contains(InstFlags::REASSOCIATE)).nth(1).is_some();
        let freedoms = match float_operations(&programs[0]) == float_operations(&programs[1]) {
            true if regroups => InstFlags::REASSOCIATE,
            true => InstFlags::empty(),
            false => flags & INEXACT,
        };
        let has_range = before.insts().any(|inst| {
            let is_flat = inst.opcode.encoding == Encoding::Flat;
            inst.memory.iter().any(|operand| operand.range.is_some() || is_flat && operand.address_space != 0)
        });
        let is_freer = has_range || flags.intersects(of_sources) || !freedoms.is_empty();
        let interface = || Interface { freedoms: Some(freedoms), ..self.interface(Version::Before) };
        is_freer.then(|| lower_with(before, interface()).ok()).flatten()
    }
}

/// Whether one of `passes` must make EXEC show the helper lanes and whole-wave code that `input` only implies.
pub(crate) fn owes_modes(input: &Function, passes: Option<&str>) -> bool {
    passes.is_some_and(|list| list.split(',').any(|pass| pass == "si-wqm")) && implies_modes(input)
}

pub(crate) fn written_dwords(function: &Function) -> BTreeSet<PhysReg> {
    let insts = function.insts().filter(|inst| !inst.opcode.effects.contains(Effects::ANNOTATION));
    let written = insts.flat_map(|inst| inst.regs()).filter(|it| it.is_def()).filter_map(|it| it.reg.as_physical());
    written.flat_map(PhysReg::dwords).collect()
}

/// How often each floating-point operation, exact or approximate, stands in a program.
fn float_operations(program: &Program) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for node in program.blocks.iter().flatten().flat_map(|step| &step.nodes) {
        let name = match &node.op {
            Op::Apply(Operator::Float(operator), _) if operator.rounds() => format!("{operator:?}"),
            Op::Core(core) if core.across.is_none() => core.name.to_string(),
            _ => continue,
        };
        *counts.entry(name).or_default() += 1;
    }
    counts
}
