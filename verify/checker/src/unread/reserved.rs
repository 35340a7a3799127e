//! Reserved registers that the output starts to write. The hardware, or a pass that is still to come, has a use for them
//! that no instruction shows.

use std::collections::BTreeSet;

use gcn_tv_mir::{Function, Generation, Inst, Operand, PhysReg, RegFile, Traits};

use super::{Change, MISLEADS, is_allocated};

/// A wave of Iceland or Tonga always gets 96 SGPRs. VCC, FLAT_SCR and XNACK_MASK lie at their end.
const FIXED_SGPRS: u16 = 96 - 2;

pub(super) fn change(before: &Function, after: &Function) -> Option<Change> {
    let written: BTreeSet<PhysReg> = before.insts().flat_map(written_dwords).collect();
    let names_frame = |inst: &Inst| inst.operands.iter().any(|operand| matches!(operand, Operand::Frame(_)));
    let is_pending = |inst: &Inst| inst.opcode.name == "WWM_COPY" || names_frame(inst);
    let awaits_lowering = !is_allocated(after) || after.insts().any(is_pending);
    let simulates_trap = before.insts().any(|inst| inst.opcode.is(Traits::TRAP) && inst.opcode.name != "S_TRAP");
    let abi = &after.abi;
    let mut writable = vec![PhysReg::VCC, PhysReg::SCC, PhysReg::M0, PhysReg::MODE, after.target.exec()];
    // From gfx10 on it is no operand.
    writable.extend((after.target.generation() < Generation::Gfx10).then_some(PhysReg::FLAT_SCR));
    let is_named = |inst: &Inst, reg: PhysReg| {
        let named = inst.regs().filter(|it| it.is_def() && !it.is_implicit()).filter_map(|it| it.reg.as_physical());
        named.into_iter().any(|it| it.overlaps(reg) && !it.is_null())
    };
    let is_taken = |inst: &Inst, reg: PhysReg| {
        let is_in = |registers: &[PhysReg]| registers.iter().any(|it| it.overlaps(reg));
        match reg.file {
            RegFile::Ttmp => !simulates_trap,
            RegFile::Special => is_named(inst, reg) && !is_in(&writable),
            RegFile::Sgpr if reg.first / 2 >= FIXED_SGPRS && ["gfx802", "gfx805"].contains(&after.target.cpu()) => true,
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
    written.flat_map(PhysReg::dwords)
}
