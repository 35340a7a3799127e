//! Which instructions deal with physical registers. Before register allocation few do, so analyses skip the rest.

use gcn_tv_mir::{Effects, Encoding, Opcode, Operand, PhysReg, RegOperand};

use super::{Editor, InstId};
use crate::analysis::effects::physical_writes;

impl Editor<'_> {
    /// False only if the instruction writes and clobbers no physical register, and reads none but exec and the mode.
    pub fn is_physical(&self, id: InstId) -> bool {
        self.nodes[id.index()].is_physical
    }

    /// Every instruction that [is physical](Self::is_physical), in no particular order.
    pub fn physical_insts(&self) -> impl Iterator<Item = InstId> + '_ {
        (0..).zip(&self.nodes).filter(|(_, node)| node.is_physical && !node.removed).map(|(index, _)| InstId(index))
    }

    /// Whether some instruction changes the floating-point mode.
    pub fn writes_mode(&self) -> bool {
        self.physical_insts().any(|id| physical_writes(&self[id], self.target()).any(|reg| reg == PhysReg::MODE))
    }
}

fn is_ambient(reg: PhysReg) -> bool {
    matches!(reg, PhysReg::EXEC | PhysReg::EXEC_LO | PhysReg::MODE)
}

pub(super) fn is_physical_opcode(opcode: Opcode) -> bool {
    // Some pseudos write exec without listing it.
    matches!(opcode.encoding, Encoding::Pseudo | Encoding::Unknown)
        || opcode.effects.contains(Effects::CALL)
        || !opcode.implicit_defs.is_empty()
        || !opcode.implicit_uses.iter().copied().all(is_ambient)
}

pub(super) fn is_physical_operand(operand: &Operand) -> bool {
    let counts = |reg: &RegOperand| reg.reg.as_physical().is_some_and(|physical| reg.is_def() || !is_ambient(physical));
    operand.as_reg().is_some_and(counts) || matches!(operand, Operand::RegMask(_))
}
