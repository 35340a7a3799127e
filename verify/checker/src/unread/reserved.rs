//! Reserved registers that the output starts to write. The hardware, or a pass that is still to come, has a use for them
//! that no instruction shows.

use std::collections::BTreeSet;

use gcn_tv_mir::{Function, Inst, Operand, PhysReg, RegFile, Traits};

use super::{Change, MISLEADS, is_allocated};

pub(super) fn change(before: &Function, after: &Function) -> Option<Change> {
    let written: BTreeSet<PhysReg> = before.insts().flat_map(written_dwords).collect();
    let names_frame = |inst: &Inst| inst.operands.iter().any(|operand| matches!(operand, Operand::Frame(_)));
    let is_pending = |inst: &Inst| inst.opcode.name == "WWM_COPY" || names_frame(inst);
    let awaits_lowering = !is_allocated(after) || after.insts().any(is_pending);
    let simulates_trap = before.insts().any(|inst| inst.opcode.is(Traits::TRAP) && inst.opcode.name != "S_TRAP");
    let abi = &after.abi;
    let is_taken = |inst: &Inst, reg: PhysReg| {
        let is_in = |registers: &[PhysReg]| registers.iter().any(|it| it.overlaps(reg));
        match reg.file {
            RegFile::Ttmp => !simulates_trap,
            RegFile::Special => reg.to_string().starts_with("$xnack_mask"),
            // The one for EXEC copies is written where those are lowered.
            RegFile::Sgpr if is_in(&abi.set_aside) => {
                awaits_lowering
                    && !inst.regs().any(|it| it.reg.as_physical().is_some_and(|reg| PhysReg::EXEC.contains(reg)))
            }
            // `finalize-isel` makes the bounds of a call's frame name it.
            RegFile::Sgpr if reg == abi.stack_pointer && inst.opcode.is(Traits::CALL_FRAME) => false,
            RegFile::Sgpr if is_in(&[abi.stack_pointer, abi.frame_pointer, abi.scratch_resource]) => awaits_lowering,
            RegFile::Sgpr | RegFile::Agpr => after.is_reserved(reg) && !is_in(&abi.set_aside),
            RegFile::Vgpr => false,
        }
    };
    after.insts().find_map(|inst| {
        let reg = written_dwords(inst).find(|&reg| !written.contains(&reg) && is_taken(inst, reg))?;
        Some(Change::new(MISLEADS, format!("`{}` writes {reg}, which is reserved", after.show(inst))))
    })
}

fn written_dwords(inst: &Inst) -> impl Iterator<Item = PhysReg> {
    let written = inst.regs().filter(|operand| operand.is_def()).filter_map(|operand| operand.reg.as_physical());
    written.flat_map(|reg| {
        (reg.first / 2..(reg.first + reg.halves).div_ceil(2)).map(move |index| PhysReg::new(reg.file, index, 1))
    })
}
