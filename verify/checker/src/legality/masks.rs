//! What the register allocator needs to see of the changes to EXEC, while there are vector registers left to allocate.

use gcn_tv_mir::{Bank, Effects, Inst, PhysReg, VReg};

use super::Faults;

fn writes_exec(inst: &Inst) -> bool {
    inst.regs()
        .any(|operand| operand.is_def() && operand.reg.as_physical().is_some_and(|it| it.overlaps(PhysReg::EXEC)))
}

impl Faults<'_> {
    pub(super) fn check_masks(&mut self) {
        let function = self.function;
        let is_vector = |vreg: &VReg| function[*vreg].class.is_some_and(|class| class.bank() != Bank::Scalar);
        let vectors = |inst: &Inst, written: bool| {
            inst.regs().filter(|it| it.is_def() == written).filter_map(|it| it.reg.as_virtual()).find(is_vector)
        };
        if !function.insts().any(|inst| vectors(inst, true).is_some()) {
            return;
        }
        for block in &function.blocks {
            let mut is_unmarked = false;
            for (at, inst) in block.insts.iter().enumerate() {
                let is_terminator = inst.opcode.effects.contains(Effects::TERMINATOR);
                let skips = block.insts.get(at + 1).is_some_and(|next| next.opcode.operation == "S_CBRANCH_EXECZ");
                if writes_exec(inst) && skips && !is_terminator {
                    self.doubt(inst, "a write of EXEC before a branch is no terminator, so spills may follow it");
                }
                let result = vectors(inst, true);
                let is_copy = matches!(inst.opcode.name, "COPY" | "WWM_COPY");
                let is_ordinary = result.is_some_and(|vreg| !is_copy || function[vreg].lacks_flag("WWM_REG"));
                if (is_unmarked || inst.opcode.name == "WWM_COPY") && is_ordinary {
                    self.doubt(inst, "a register is written on the whole wave, and nothing marks it so");
                }
                if writes_exec(inst) {
                    let sets_all = inst.operands.get(1).and_then(|operand| operand.as_imm()) == Some(-1);
                    is_unmarked = sets_all && inst.opcode.facts.stem == "OR_SAVEEXEC";
                }
            }
        }
    }
}
