//! Keeps a `PHI` on its side of a change of exec.
//!
//! Changes of exec that open a block act before its `PHI`s do. So taking away all that stood between the two would leave
//! lanes without their value, whichever pass did it.

use gcn_tv_mir::{BlockId, Effects, Inst, Opcode, RegClass, RegOperand, Traits};

use super::{Editor, InstId, Place};
use crate::analysis::effects::writes_exec;

impl Editor<'_> {
    /// The `PHI`s of a block, and the changes of exec that open it.
    fn prologue(&self, block: BlockId) -> impl Iterator<Item = InstId> {
        self.insts(block).take_while(|&id| {
            let Inst { opcode, .. } = self[id];
            let may_open = opcode.name != "COPY" && !opcode.effects.contains(Effects::TERMINATOR);
            opcode.is(Traits::PHI) || may_open && writes_exec(&self[id], self.target())
        })
    }

    /// The changes of exec that act before a `PHI` only because of where they stand, in order of their ids.
    pub(super) fn changes_before_phis(&self) -> Vec<InstId> {
        let has_phi = |&&block: &&BlockId| self.insts(block).next().is_some_and(|id| self[id].is_phi());
        let prologues = self.function.layout.iter().filter(has_phi).flat_map(|&block| self.prologue(block));
        let mut changes: Vec<_> =
            prologues.filter(|&id| !self[id].is_phi() && self[id].opcode.name != "SI_END_CF").collect();
        changes.sort_unstable();
        changes
    }

    /// Puts an idle instruction before each such change that was none when editing began.
    pub(super) fn keep_prologues(&mut self) {
        for id in self.changes_before_phis() {
            if self.changes_before_phis.binary_search(&id).is_err() {
                let unused = RegOperand::write(self.function.new_vreg(RegClass::known("sreg_32")));
                let idle = Inst::new(Opcode::named("IMPLICIT_DEF", self.function.dialect), vec![unused.into()]);
                self.insert(Place::Before(id), idle);
            }
        }
    }
}
