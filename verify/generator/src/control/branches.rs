//! `if` and `else`, on a condition of the whole wave or of each lane.

use gcn_tv_mir::{BlockId, Operand, RegOperand, Role};

use super::Arm;
use crate::builder::{Builder, read};

impl Builder<'_, '_> {
    /// What a branch on VCC is lowered to: a compare or a constant, of which only the active lanes stay.
    fn active_lanes_in_vcc(&mut self) -> Option<()> {
        let (vcc, exec) = (Operand::from(RegOperand::read(self.target.vcc())), self.exec());
        if self.dice.percent(60) {
            self.instruction(self.opcode("V_CMP_LT_U32_e32")?, &[])?;
        } else {
            let constant = Operand::Imm(self.dice.pick(&[0, -1]));
            self.put("S_MOV_B$", &[(Role::Dst, vcc.clone()), (Role::Src0, constant)]);
        }
        let name = self.dice.pick(&["S_AND_B$", "S_AND_B$", "S_ANDN2_B$"]);
        self.put(name, &[(Role::Dst, vcc.clone()), (Role::Src0, exec), (Role::Src1, vcc)]);
        if self.dice.percent(30) { self.read_scc() } else { Some(()) }
    }

    pub fn uniform_if(&mut self) -> Option<()> {
        let name = self.dice.pick(&["S_CBRANCH_SCC0", "S_CBRANCH_SCC1", "S_CBRANCH_VCCZ", "S_CBRANCH_VCCNZ"]);
        if name.contains("VCC") && self.profile.allocated {
            self.active_lanes_in_vcc()?;
        }
        self.provide_implicit_sources(self.opcode(name)?)?;
        let (head, join, before) = (self.block, self.later_block(), self.values.clone());
        let second = self.dice.percent(50).then(|| self.later_block());
        self.branch(name, second.unwrap_or(join), &[]);
        let arm = self.arm(join);
        let mut other = Arm { values: before, end: head };
        if let Some(second) = second {
            self.enter(second);
            self.body();
            other = self.leave(&other.values, join);
        }
        self.enter(join);
        self.join(&arm, other.end, &other.values, true);
        Some(())
    }

    pub fn divergent_if(&mut self) -> Option<()> {
        let (condition, mut saved) = (self.condition()?, self.new_mask());
        let (head, join, before) = (self.block, self.later_block(), self.values.clone());
        self.branch("SI_IF", join, &[(Role::Dst, read(saved)), (Role::Src0, read(condition))]);
        let then = self.arm(join);
        self.enter(join);
        let joined = self.join(&then, head, &before, false);
        if self.dice.percent(65) {
            let (flow, end, first) = (join, self.later_block(), std::mem::replace(&mut saved, self.new_mask()));
            self.branch("SI_ELSE", end, &[(Role::Dst, read(saved)), (Role::Src0, read(first))]);
            // The lanes of the second arm have no use for what the first computed.
            self.values.retain(|value| !joined.contains(value));
            let otherwise = self.arm(end);
            self.enter(end);
            self.values.extend(&joined);
            self.join(&otherwise, flow, &joined, false);
        } else if self.profile.phis && self.dice.percent(15) {
            let first = read(std::mem::replace(&mut saved, self.new_mask()));
            self.phi(join, saved, [(first.clone(), head), (first, then.end)]);
        }
        self.put("SI_END_CF", &[(Role::Src0, read(saved))]);
        Some(())
    }

    /// A block of steps that ends by jumping to `join`. What it defines goes out of scope.
    fn arm(&mut self, join: BlockId) -> Arm {
        let (outer, block) = (self.values.clone(), self.later_block());
        self.jump_and_enter(block);
        self.body();
        self.leave(&outer, join)
    }
}
