//! What selected code owes its callers, its callees and its launch, beside the values that the IR computes.

use gcn_tv_ir::{Linkage, Module};
use gcn_tv_mir::{Block, Effects, Function, Inst, Operand, PhysReg, Reg, RegFile, Traits};
use gcn_tv_semantics::translate::{Surroundings, Translation};
use rustc_hash::FxHashSet;

use crate::late::is_callee_saved;

/// Why the output may break the ABI.
pub(super) fn flaw(input: &Translation, output: &Function) -> Option<&'static str> {
    let module = input.function.ir().map(|(module, _)| &**module);
    let flaws = [
        (withholds_descriptor(output), "a callee may not get the scratch descriptor"),
        (moves_stack(output), "the output writes a register that says where scratch is, or one of the trap handler's"),
        (
            output.insts().any(|inst| is_bold_tail_call(input, output, inst)),
            "a tail call may not leave what a return would",
        ),
        (!Surroundings::suit_callers(output), "the output looks for an input where no caller puts it"),
        (module.is_some_and(|it| lacks_lds(it, input, output)), "a variable ends beyond the output's LDS"),
        (
            module.is_some_and(|it| takes_weak_symbol_as_near(it, output)),
            "a symbol that may be null is reached from the program counter",
        ),
    ];
    flaws.into_iter().find(|it| it.0).map(|it| it.1)
}

/// Whether code writes such a register, other than to hand a callee the descriptor, or in the prologue of a kernel that calls nothing.
fn moves_stack(function: &Function) -> bool {
    let abi = &function.abi;
    let meets_others = !abi.is_entry || function.insts().any(|inst| inst.opcode.effects.contains(Effects::CALL));
    let mut fixed = vec![abi.stack_pointer, abi.frame_pointer, abi.scratch_resource, PhysReg::FLAT_SCR];
    fixed.extend(meets_others.then_some(PhysReg::ABI_STACK_POINTER));
    fixed.extend(meets_others.then_some(PhysReg::ABI_SCRATCH_DESCRIPTOR));
    if function.target.uses_flat_scratch() {
        fixed.retain(|it| it.bits() != PhysReg::ABI_SCRATCH_DESCRIPTOR.bits());
    }
    let mut descriptors: FxHashSet<Reg> =
        [abi.scratch_resource, PhysReg::PRIVATE_RSRC].map(Reg::from).into_iter().collect();
    (function.is_ssa || meets_others)
        && function.insts().filter(|inst| !inst.opcode.is(Traits::CALL_FRAME)).any(|inst| {
            if let ("COPY", [Operand::Reg(to), Operand::Reg(from)]) = (inst.opcode.name, &inst.operands[..])
                && descriptors.contains(&from.reg)
                && !from.is_undef()
                && (to.reg.as_virtual().is_some() && function.is_ssa
                    || to.reg == PhysReg::ABI_SCRATCH_DESCRIPTOR.into())
            {
                descriptors.extend(to.reg.as_virtual().map(Reg::from));
                return false;
            }
            let mut written = inst.regs().filter(|it| it.is_def()).filter_map(|it| it.reg.as_physical());
            written.any(|reg| reg.file == RegFile::Ttmp || fixed.iter().any(|it| it.overlaps(reg)))
        })
}

/// Whether a kernel or a shader makes a call for which it has not set the callee's descriptor.
fn withholds_descriptor(function: &Function) -> bool {
    let lacks_it = |block: &Block| {
        let mut is_set = false;
        block.insts.iter().any(|inst| {
            is_set |= inst.regs().any(|it| it.is_def() && it.reg == PhysReg::ABI_SCRATCH_DESCRIPTOR.into());
            let is_passed = || inst.regs().any(|it| it.reg == PhysReg::ABI_SCRATCH_DESCRIPTOR.into() && !it.is_undef());
            inst.opcode.name.starts_with("SI_CALL") && !(std::mem::take(&mut is_set) && is_passed())
        })
    };
    function.abi.is_entry && !function.target.uses_flat_scratch() && function.blocks.iter().any(lacks_it)
}

/// Whether `inst` is a tail call without a caller to return to, with a frame that its callee may use, or of a callee that
/// keeps fewer registers than this function must.
fn is_bold_tail_call(input: &Translation, output: &Function, inst: &Inst) -> bool {
    if !inst.opcode.name.starts_with("SI_TCRETURN") {
        return false;
    }
    let mask = inst.operands.iter().find_map(|it| if let Operand::RegMask(mask) = it { Some(mask) } else { None });
    let files = [(RegFile::Sgpr, 106), (RegFile::Vgpr, 256), (RegFile::Agpr, 256)];
    let mut saved = files
        .into_iter()
        .flat_map(|(file, count)| PhysReg::new(file, 0, count).dwords())
        .filter(|&it| is_callee_saved(output, it));
    output.abi.is_entry
        || !input.escaping_allocas.is_empty()
        || mask.is_some_and(|mask| saved.any(|it| !output.call_preserves(mask, it)))
}

fn lacks_lds(module: &Module, input: &Translation, output: &Function) -> bool {
    let variables = input.lds_variables.iter().filter_map(|name| module.variable(name));
    let end = |it: &gcn_tv_ir::Variable| {
        module.absolute_address(it).unwrap_or(0).saturating_add(module.layout.alloc_size(&it.ty))
    };
    let mut sized = variables.filter(|it| {
        it.address_space == gcn_tv_semantics::translate::space::LOCAL && module.layout.alloc_size(&it.ty) > 0
    });
    output.abi.is_entry && sized.any(|it| end(it) > output.abi.lds_size.into())
}

fn takes_weak_symbol_as_near(module: &Module, output: &Function) -> bool {
    let variables = module.variables.iter().map(|it| (&it.name, it.linkage));
    let all = variables.chain(module.functions.iter().map(|it| (&it.name, it.linkage)));
    let weak: FxHashSet<_> =
        all.filter(|it| it.1 == Linkage::ExternWeak).map(|it| gcn_tv_ir::spell('@', it.0)).collect();
    output.insts().flat_map(|inst| &inst.operands).any(|operand| {
        matches!(operand, Operand::Symbol(symbol)
            if symbol.target_flags.as_deref().is_some_and(|it| it.starts_with("amdgpu-rel")) && weak.contains(&*symbol.name))
    })
}
