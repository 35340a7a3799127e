//! The registers that a function's caller expects back.
//!
//! The allocators may use any of them. `si-lower-sgpr-spills` must then restore the SGPRs, and `prologepilog` the stack
//! pointer, the callee-saved VGPRs and the inactive lanes of all other VGPRs. Each later pass must leave them as its
//! input does.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use gcn_tv_mir::{CallingConvention, Effects, Feature, Function, Inst, Operand, PhysReg, RegFile};
use gcn_tv_semantics::lower::Kept;

use super::{Step, has_virtual_scalars};
use crate::lowering::written_dwords;
use crate::unread::is_allocated;

/// The VGPRs of which a chain function keeps no lane.
const CHAIN_SCRATCH: PhysReg = PhysReg::new(RegFile::Vgpr, 0, 8);

/// What both functions show at a return, beside its operands. The `ambient` registers come first.
pub(crate) fn kept_registers([before, after]: [&Function; 2], step: &Step, ambient: &[PhysReg]) -> Vec<Kept> {
    let abi = &before.abi;
    let by_input = LazyCell::new(|| written_dwords(before));
    let lays_out = step.frame.is_some();
    let has_caller =
        !abi.is_entry && !matches!(abi.convention, CallingConvention::PixelShader | CallingConvention::Shader);
    let returns_to_it = has_caller && abi.convention != CallingConvention::Chain;
    let mut kept: Vec<Kept> = (ambient.iter())
        .map(|&register| {
            let is_restored = lays_out && returns_to_it && register == abi.stack_pointer;
            let is_owed = is_restored
                || returns_to_it
                    && (lays_out && !by_input.contains(&register) || step.follows_prologue && is_allocated(before));
            Kept { register, only_inactive: false, is_restored, is_owed }
        })
        .collect();
    if !has_caller {
        return kept;
    }

    let by_output = written_dwords(after);
    let returns = before.insts().filter(|inst| inst.opcode.effects.contains(Effects::RETURN));
    let passed: Vec<BTreeSet<PhysReg>> = returns.map(passed_by).collect();
    let saves_nothing = has_only_known_callers(before);
    let is_saved = |register: PhysReg| {
        is_callee_saved(before, register)
            && (passed.is_empty() || !passed.iter().all(|it| it.contains(&register)))
            && (!saves_nothing || PhysReg::RETURN_ADDRESS.contains(register))
    };
    let (saved_by_input, saved_by_output) = (saved(before), saved(after));
    let has_scalars = !has_virtual_scalars(before) && (is_allocated(before) || !before.is_ssa) || step.saves_scalars;
    // A callee that runs on the whole wave also destroys the lanes that are off.
    let may_call_on_all_lanes = lays_out && after.insts().any(|inst| inst.opcode.name.starts_with("ENTER_STRICT_"));
    let destroyed = destroyed_by_calls(after).into_iter().filter(|&register| {
        (lays_out || step.saves_scalars) && is_saved(register) || may_call_on_all_lanes && register.is_vector()
    });
    let mut candidates: BTreeSet<PhysReg> = by_input.union(&by_output).copied().chain(destroyed).collect();
    candidates.retain(|register| !ambient.contains(register));
    let has_lanes = after.insts().any(|inst| inst.opcode.operation == "SI_SPILL_S32_TO_VGPR");
    let takes_vectors = step.allocates && (!is_allocated(before) || has_lanes && !step.follows_prologue);
    for register in candidates {
        // What only some returns pass may be meant to change.
        let is_plain = returns_to_it && !passed.iter().any(|it| it.contains(&register) && is_saved(register));
        let is_intact = !by_input.contains(&register) || saved_by_input.contains(&register);
        if !register.is_vector() && is_saved(register) && has_scalars {
            let is_saved_now = saved_by_output.contains(&register) && !saved_by_input.contains(&register);
            let is_restored = returns_to_it && (step.saves_scalars || step.allocates && is_saved_now);
            let is_owed = is_plain && (is_restored || is_intact && !before.is_ssa || !by_input.contains(&register));
            kept.push(Kept { register, only_inactive: false, is_restored, is_owed });
        } else if lays_out && register.file == RegFile::Agpr && !is_saved(register) {
            // The ABI says nothing of their inactive lanes, and llc spills whole-wave registers to them.
        } else if register.is_vector() && (lays_out || !takes_vectors) {
            let only_inactive = !is_saved(register) || !lays_out && !is_allocated(before);
            // llc saves the inactive lanes of those registers that it knows to be written there.
            let is_known = !only_inactive
                || after.is_reserved(register)
                || by_output.contains(&register) && !by_input.contains(&register);
            let is_owed = is_plain && is_known && (lays_out || step.follows_prologue && is_intact);
            let is_restored =
                lays_out && (returns_to_it || !only_inactive || hands_on_inactive_lanes(before, register));
            kept.push(Kept { register, only_inactive, is_restored, is_owed });
        }
    }
    kept
}

/// Whether a function's convention has it hand all lanes of a dword back, or on to the next of its chain.
pub(crate) fn is_callee_saved(function: &Function, register: PhysReg) -> bool {
    let mask = match (function.abi.convention, function.target.has(Feature::Gfx90aInsts)) {
        (CallingConvention::PixelShader | CallingConvention::Shader, _) => return false,
        (CallingConvention::Chain, _) => {
            let preserves =
                function.ir().is_some_and(|(_, it)| it.convention == gcn_tv_ir::CallingConvention::CsChainPreserve);
            return preserves && is_beyond_chain_scratch(register);
        }
        (CallingConvention::Callable, true) => "csr_amdgpu_gfx90ainsts",
        (CallingConvention::Callable, false) => "csr_amdgpu",
        (_, true) => "csr_amdgpu_si_gfx_gfx90ainsts",
        (_, false) => "csr_amdgpu_si_gfx",
    };
    function.call_preserves(mask, register)
}

/// The registers that a return or a tail call passes. The target of the call is none of them.
fn passed_by(inst: &Inst) -> BTreeSet<PhysReg> {
    let is_call = inst.opcode.effects.contains(Effects::CALL);
    let passed = inst.regs().filter(|it| !it.is_undef() && (it.is_implicit() || !is_call));
    passed
        .filter_map(|it| it.reg.as_physical())
        .filter(|it| !it.overlaps(PhysReg::RETURN_ADDRESS))
        .flat_map(PhysReg::dwords)
        .collect()
}

fn is_beyond_chain_scratch(register: PhysReg) -> bool {
    register.file == RegFile::Vgpr && !CHAIN_SCRATCH.contains(register)
}

/// Whether a chain function must hand the next one the lanes of a register that were off on entry.
fn hands_on_inactive_lanes(function: &Function, register: PhysReg) -> bool {
    is_beyond_chain_scratch(register) && function.header_entry("machineFunctionInfo.hasInitWholeWave").is_none()
}

/// Whether all uses of a function are plain calls in its own module, which llc tells what it really destroys.
fn has_only_known_callers(function: &Function) -> bool {
    let Some(((_, own), [ir, _])) = function.ir().zip(function.embedded_ir()) else { return false };
    // A name may be quoted, and then have escapes.
    let defined = ir.get(own.name_span.start as usize..own.name_span.end as usize).filter(|it| it.starts_with('@'));
    let (bare, quoted) = (format!("@{}", function.name), format!("@\"{}\"", function.name));
    let is_plain = |line: &str, name: &str| {
        let mut rests = line.match_indices(name).map(|(at, _)| line[at + name.len()..].chars().next().unwrap_or(' '));
        rests.all(|next| next.is_alphanumeric() || "._$-".contains(next) || next == '(' && !line.contains("tail call"))
    };
    let mut names = [&*bare, &*quoted].into_iter().chain(defined);
    function.is_local()
        && function.has_attribute("norecurse")
        && names.all(|name| ir.lines().all(|line| is_plain(line, name)))
}

/// The registers that the entry block stores or spills before it writes them.
fn saved(function: &Function) -> BTreeSet<PhysReg> {
    let (mut saved, mut written) = (BTreeSet::new(), BTreeSet::new());
    for inst in function.layout.first().into_iter().flat_map(|&entry| &function[entry].insts) {
        let operation = inst.opcode.operation;
        let saves = inst.opcode.effects.contains(Effects::STORES)
            || ["SI_SPILL_S32_TO_VGPR", "V_WRITELANE_B32"].contains(&operation);
        let source =
            inst.regs().find(|operand| saves && !operand.is_def()).and_then(|operand| operand.reg.as_physical());
        saved.extend(source.into_iter().flat_map(PhysReg::dwords).filter(|dword| !written.contains(dword)));
        written.extend(
            inst.regs().filter(|it| it.is_def()).filter_map(|it| it.reg.as_physical()).flat_map(PhysReg::dwords),
        );
    }
    saved
}

/// The registers that some callee does not preserve.
fn destroyed_by_calls(function: &Function) -> Vec<PhysReg> {
    let calls = function.insts().filter(|inst| !inst.opcode.effects.contains(Effects::RETURN));
    let masks = calls
        .flat_map(|inst| &inst.operands)
        .filter_map(|it| if let Operand::RegMask(mask) = it { Some(&**mask) } else { None });
    let masks: BTreeSet<&str> = masks.collect();
    let vgprs = if function.target.has(Feature::VgprWindows) { 1024 } else { 256 };
    let files =
        [(RegFile::Sgpr, 106), (RegFile::Vgpr, vgprs), (RegFile::Agpr, 256)].into_iter().filter(|_| !masks.is_empty());
    let registers = files.flat_map(|(file, count)| PhysReg::new(file, 0, count).dwords());
    // A callee does not know what this function has set aside.
    let is_own = |it: PhysReg| {
        !function.is_reserved(it) || !it.is_vector() && function.abi.set_aside.iter().any(|aside| aside.overlaps(it))
    };
    registers.filter(|&it| is_own(it) && masks.iter().any(|mask| !function.call_preserves(mask, it))).collect()
}
