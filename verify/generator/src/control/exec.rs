//! Steps under another exec mask, which is written without the pseudos of control flow.

use gcn_tv_mir::{Encoding, Inst, Opcode, RegOperand, Role};

use crate::builder::{Builder, read};

impl Builder<'_, '_> {
    /// Changes the exec mask, takes some steps, and restores it.
    pub fn exec_write(&mut self) -> Option<()> {
        if self.profile.allocated && self.dice.percent(40) {
            return self.under_other_exec(Self::skipped_without_lanes);
        }
        self.under_other_exec(Self::body)
    }

    /// Steps that a branch skips if no lane is active. Its probabilities often say that this is rare.
    fn skipped_without_lanes(&mut self) {
        let (head, join) = (self.block, self.later_block());
        self.branch("S_CBRANCH_EXECZ", join, &[]);
        let (outer, block) = (self.values.clone(), self.later_block());
        self.lead_to(block);
        if self.dice.percent(60) {
            let shares = self.function[head].successors.iter_mut().zip([1 << 16, (1 << 31) - (1 << 16)]);
            shares.for_each(|(edge, share)| edge.probability = Some(share));
        }
        self.enter(block);
        self.body();
        self.leave(&outer, join);
        // The branch is removed only from code that falls through.
        self.function[self.block].insts.pop();
        // An `S_NOP` that shows a value is an effect, and a wave without lanes must have none.
        let shows_value = |inst: &Inst| inst.opcode.name == "S_NOP" && inst.regs().next().is_some();
        self.function.blocks[block.index()..].iter_mut().for_each(|it| it.insts.retain(|inst| !shows_value(inst)));
        self.enter(join);
    }

    /// Takes a step that goes on from earlier ones, now and then with other lanes than they had.
    pub fn follow_up<T>(&mut self, step: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.interlude();
        if self.may_nest() && self.dice.percent(8) { self.under_other_exec(step)? } else { step(self) }
    }

    fn under_other_exec<T>(&mut self, steps: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let condition = self.condition()?;
        // A mask that lives on keeps the compare and the write of exec apart.
        let is_private = self.dice.percent(70);
        if is_private {
            self.withhold(condition);
        }
        let (condition, mut saved) = (read(condition), self.new_mask());
        match self.dice.below(5) {
            0 | 1 => self.put("S_AND_SAVEEXEC_B$", &[(Role::Dst, read(saved)), (Role::Src0, condition)]),
            2 => {
                saved = self.save_exec();
                let narrows =
                    |opcode: Opcode| opcode.encoding != Encoding::Scalar || opcode.facts.stem == "AND_SAVEEXEC";
                if let Some(opcode) = self.catalog.exec.pick_where(self.dice, narrows) {
                    self.instruction(opcode, &[]);
                }
            }
            _ => {
                // The form that control flow is lowered to: a copy, a logical operation, and a write that ends the block.
                saved = self.save_exec();
                let name = self.dice.pick(&[
                    "S_AND_B$",
                    "S_AND_B$",
                    "S_ANDN2_B$",
                    "S_OR_B$",
                    "S_XOR_B$",
                    "S_ORN2_B$",
                    "S_NAND_B$",
                ]);
                let (mask, mut sources) = (self.new_mask(), [read(saved), condition]);
                sources.rotate_left(self.dice.below(2));
                let [first, second] = sources;
                self.put(name, &[(Role::Dst, read(mask)), (Role::Src0, first), (Role::Src1, second)]);
                self.put("S_MOV_B$_term", &[(Role::Dst, self.exec()), (Role::Src0, read(mask))]);
                let next = self.later_block();
                self.lead_to(next);
                self.enter(next);
            }
        }
        let outcome = steps(self);
        let restore = self.generic("COPY", RegOperand::write(self.target.exec()), [read(saved)]);
        self.emit_private(restore).map(|()| outcome)
    }
}
