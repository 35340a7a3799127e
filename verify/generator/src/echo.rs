//! Earlier instructions again, for the passes that look for equal ones. Some are a little changed, and must not be
//! taken for the same.

use gcn_tv_mir::{Encoding, Inst, PhysReg, Role, Traits};

use crate::builder::Builder;

impl Builder<'_, '_> {
    /// An earlier instruction again: the same, or with its sources swapped, one operand changed, or in another form.
    pub fn echo(&mut self) -> Option<()> {
        if self.earlier.len() < 2 || self.dice.percent(35) {
            let catalog = self.catalog;
            let shelves = [(4, &catalog.vector), (2, &catalog.scalar), (2, &catalog.compare), (1, &catalog.cross_lane)];
            let shelf = self.dice.weighted(&shelves);
            self.any_of(shelf)?;
        }
        let inst = self.dice.recent(&self.earlier)?.clone();
        self.follow_up(|this| this.repeat(inst))
    }

    pub fn repeat(&mut self, mut inst: Inst) -> Option<()> {
        let opcode = inst.opcode;
        if opcode.implicit_defs.contains(&PhysReg::EXEC) || opcode.is(Traits::PHI) {
            return None;
        }
        self.renew_results(&mut inst);
        match self.dice.below(10) {
            0..=2 => swap_sources(&mut inst),
            3 if opcode.encoding != Encoding::Generic && opcode.encoding != Encoding::Image => {
                let index = opcode.results + self.dice.below(opcode.operands.len() - opcode.results);
                *inst.operands.get_mut(index)? = self.source(opcode, index)?;
            }
            _ => {}
        }
        let again = self.complete(inst, &[])?;
        self.use_mask(&again)
    }

    fn renew_results(&mut self, inst: &mut Inst) {
        for result in inst.regs_mut().filter(|reg| reg.is_def()) {
            if let Some(vreg) = result.reg.as_virtual() {
                result.reg = self.function.new_vreg(self.class(vreg)).into();
            }
        }
    }
}

/// Exchanges the first two sources, each with its modifiers and its selector.
pub(crate) fn swap_sources(inst: &mut Inst) {
    if inst.opcode.position(Role::Src1).is_some() && inst.opcode.encoding != Encoding::Generic {
        for pair in
            [(Role::Src0, Role::Src1), (Role::Src0Modifiers, Role::Src1Modifiers), (Role::Src0Sel, Role::Src1Sel)]
        {
            if let Some((first, second)) = inst.opcode.position(pair.0).zip(inst.opcode.position(pair.1)) {
                inst.operands.swap(first, second);
            }
        }
    }
}
