//! Keeps a `PHI` on its side of a change of exec.
//!
//! Changes of exec that open a block act before its `PHI`s do. So taking away all that stood between the two would leave
//! lanes without their value, whichever pass did it.

use gcn_tv_mir::{BlockId, Effects, Inst, Opcode, RegClass, RegOperand};

use super::{Editor, InstId, Kind, Place};
use crate::analysis::effects::writes_exec;

impl Editor<'_> {
    /// The `PHI`s of a block, and the changes of exec that open it.
    fn prologue(&self, block: BlockId) -> impl Iterator<Item = InstId> {
        self.insts(block).take_while(|&id| {
            let may_open = || !self.is(id, Kind::COPY) && !self[id].opcode.effects.contains(Effects::TERMINATOR);
            self.is(id, Kind::PHI)
                || self.is(id, Kind::HANDLES_EXEC) && may_open() && writes_exec(&self[id], self.target())
        })
    }

    /// The changes of exec that act before a `PHI` only because of where they stand, in order of their ids.
    fn changes_before_phis(&self) -> Vec<InstId> {
        let has_phi = |&&block: &&BlockId| self.first(block).is_some_and(|id| self.is(id, Kind::PHI));
        let mut changes = Vec::new();
        for &block in self.function.layout.iter().filter(has_phi) {
            changes.extend(
                self.prologue(block).filter(|&id| !self.is(id, Kind::PHI) && self[id].opcode.name != "SI_END_CF"),
            );
        }
        changes.sort_unstable();
        changes
    }

    /// Runs a pass, and then puts an idle instruction before each such change that was none before it.
    pub fn keeping_prologues(&mut self, pass: fn(&mut Editor)) {
        let before = self.changes_before_phis();
        pass(self);
        for id in self.changes_before_phis() {
            if before.binary_search(&id).is_err() {
                let unused = RegOperand::write(self.function.new_vreg(RegClass::known("sreg_32")));
                let idle = Inst::new(Opcode::named("IMPLICIT_DEF", self.function.dialect), vec![unused.into()]);
                self.insert(Place::Before(id), idle);
            }
        }
    }
}
