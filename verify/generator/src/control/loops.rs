//! Loops. Each ends after a few trips, whatever its inputs, so that a random run gets past it.

use gcn_tv_mir::{Bank, BlockId, Inst, Operand, Role, VReg};

use super::ALWAYS;
use crate::builder::{Builder, read, result_of};

impl Builder<'_, '_> {
    /// A loop of at most four trips. With a vector counter, lanes leave it one by one.
    pub fn counted_loop(&mut self, bank: Bank) -> Option<()> {
        let divergent = bank == Bank::Vector;
        let [and, shift] = if divergent { ["V_AND_B32_e32", "V_LSHRREV_B32_e32"] } else { ["S_AND_B32", "S_LSHR_B32"] };
        let input = read(self.input(bank, 32)?);
        let start = self.plain(self.opcode(and)?, &[(Role::Src0, Operand::Imm(15)), (Role::Src1, input)])??;
        let none_left = self.plain(self.mask_opcode("S_MOV_B$")?, &[(Role::Src0, Operand::Imm(0))])??;
        self.withhold(none_left);
        let mut carried = vec![(start, self.fresh(bank, 32)?)];
        if divergent && self.dice.percent(50) {
            let initial = self.input(Bank::Scalar, 32)?;
            carried.push((initial, self.fresh(Bank::Scalar, 32)?));
        }
        let induction = carried.get(1).map(|it| it.1);
        for _ in 0..self.dice.below(3) {
            let initial = *self.dice.recent(&self.values)?;
            carried.push((initial, self.function.new_vreg(self.class(initial))));
        }
        let guarded = !divergent && self.dice.percent(25) && self.set_scc().is_some();
        let (before, header, exit) = (self.block, self.later_block(), self.later_block());
        let skip = guarded.then(|| (self.later_block(), self.values.clone()));
        if let Some((past, _)) = skip {
            self.branch("S_CBRANCH_SCC0", past, &[]);
        }
        self.jump_and_enter(header);
        let (outer_values, outer_insts) = (self.values.clone(), self.earlier.clone());
        self.values.extend(carried.iter().map(|it| it.1));
        if let Some(scalar) = induction {
            let step = [(Role::Src0, read(scalar)), (Role::Src1, Operand::Imm(3))];
            self.opcode("S_ADD_I32").and_then(|it| self.plain(it, &step)).expect(ALWAYS);
            self.dice.percent(50).then(|| self.broadcast());
        }
        self.body();
        let values: Vec<_> = self.values.iter().copied().filter(|value| !outer_values.contains(value)).collect();
        let insts: Vec<_> = self.earlier.iter().filter(|inst| !outer_insts.contains(inst)).cloned().collect();

        let (one, counter) = (Operand::Imm(1), read(carried[0].1));
        let (first, second) = if divergent { (one, counter) } else { (counter, one) };
        let next = self
            .opcode(shift)
            .and_then(|it| self.plain(it, &[(Role::Src0, first), (Role::Src1, second)])?)
            .expect(ALWAYS);
        for (index, &(initial, current)) in carried.iter().enumerate() {
            let alike = self.values.iter().rev().find(|&&vreg| vreg != next && self.class(vreg) == self.class(current));
            let following = if index == 0 { next } else { alike.copied().unwrap_or(current) };
            self.phi(header, current, [(read(initial), before), (read(following), self.block)]);
        }
        if !divergent {
            self.branch("S_CBRANCH_SCC1", header, &[]);
            self.jump_and_enter(exit);
            if let Some((past, outer)) = skip {
                let arm = self.leave(&outer, past);
                self.enter(past);
                self.join(&arm, before, &outer, true);
            }
            return Some(());
        }
        let (done, left, leaving) = (self.new_mask(), self.new_mask(), self.new_mask());
        self.phi(header, left, [(read(none_left), before), (read(leaving), self.block)]);
        self.put(
            "V_CMP_EQ_U32_e64",
            &[(Role::Dst, read(done)), (Role::Src0, Operand::Imm(0)), (Role::Src1, read(next))],
        );
        self.put("SI_IF_BREAK", &[(Role::Dst, read(leaving)), (Role::Src0, read(done)), (Role::Src1, read(left))]);
        self.branch("SI_LOOP", header, &[(Role::Src0, read(leaving))]);
        self.jump_and_enter(exit);
        self.put("SI_END_CF", &[(Role::Src0, read(leaving))]);
        self.look_back(&values, &insts);
        Some(())
    }

    /// After a loop, often reads a value of its body or repeats one of its instructions: lanes that left early differ there.
    fn look_back(&mut self, values: &[VReg], insts: &[Inst]) {
        if let Some(&value) = self.dice.choose(values).filter(|_| self.dice.percent(50)) {
            self.user(read(value), self.class(value).bits(), |_| true);
        }
        if let Some(inst) = self.dice.choose(insts).filter(|_| self.dice.percent(40)) {
            self.repeat(inst.clone());
        }
    }

    /// The same loop as it stands after allocation: without PHIs, and with its exec mask written out.
    pub fn allocated_loop(&mut self, bank: Bank) -> Option<()> {
        let (input, counter) = (read(self.input(bank, 32)?), read(self.fresh(bank, 32)?));
        let (divergent, left) = (bank == Bank::Vector, read(self.new_mask()));
        let operands = |result: &Operand, first: &Operand, second: &Operand| {
            [(Role::Dst, result.clone()), (Role::Src0, first.clone()), (Role::Src1, second.clone())]
        };
        let (zero, one, exec) = (Operand::Imm(0), Operand::Imm(1), self.exec());
        let start = operands(&counter, &Operand::Imm(15), &input);
        self.put(if divergent { "V_AND_B32_e32" } else { "S_AND_B32" }, &start);
        if divergent {
            self.put("S_MOV_B$", &[(Role::Dst, left.clone()), (Role::Src0, zero.clone())]);
        }
        let (header, exit, outer) = (self.later_block(), self.later_block(), self.values.clone());
        self.jump_and_enter(header);
        self.body();
        self.carry(header, &outer);
        if !divergent {
            self.put("S_LSHR_B32", &operands(&counter, &counter, &one));
            self.branch("S_CBRANCH_SCC1", header, &[]);
            self.jump_and_enter(exit);
            return Some(());
        }
        let done = read(self.new_mask());
        self.put("V_LSHRREV_B32_e32", &operands(&counter, &one, &counter));
        self.put("V_CMP_EQ_U32_e64", &operands(&done, &zero, &counter));
        self.put("S_AND_B$", &operands(&done, &exec, &done));
        self.put("S_OR_B$", &operands(&left, &done, &left));
        self.put("S_ANDN2_B$_term", &operands(&exec, &exec, &left));
        self.branch("S_CBRANCH_EXECNZ", header, &[]);
        self.jump_and_enter(exit);
        self.put("S_OR_B$", &operands(&exec, &exec, &left));
        Some(())
    }

    /// Lets a result of the loop at `header` replace a value that the loop reads, so that the next trip gets it.
    fn carry(&mut self, header: BlockId, outer: &[VReg]) -> Option<()> {
        let blocks = self.function.layout.iter().skip_while(|&&block| block != header);
        let body: Vec<_> = blocks.flat_map(|&block| &self.function[block].insts).collect();
        let names = |inst: &Inst, vreg: VReg| inst.regs().any(|it| it.reg == vreg.into());
        let is_input = |vreg| self.inputs.iter().any(|copy| names(copy, vreg));
        let named = self.values.iter().copied().filter(|&vreg| body.iter().any(|inst| names(inst, vreg)));
        let (older, results): (Vec<_>, Vec<_>) = named.partition(|&vreg| outer.contains(&vreg) || is_input(vreg));
        // Some results may not share a register with their sources.
        let may_replace = |&(result, old): &(VReg, VReg)| {
            self.class(result) == self.class(old)
                && body.iter().all(|inst| !names(inst, old) || result_of(inst) != Some(result))
        };
        let pairs = results.iter().flat_map(|&result| older.iter().map(move |&old| (result, old)));
        let pairs: Vec<_> = pairs.filter(may_replace).collect();
        let &(result, old) = self.dice.choose(&pairs)?;
        let insts = self.function.blocks.iter_mut().flat_map(|block| &mut block.insts).chain(&mut self.earlier);
        insts.flat_map(Inst::regs_mut).filter(|it| it.reg == result.into()).for_each(|it| it.reg = old.into());
        self.withhold(result);
        Some(())
    }

    /// A loop that runs once for each value that the active lanes have in a register.
    pub fn waterfall(&mut self) -> Option<()> {
        let varying = self.existing(Bank::Vector, 32)?;
        let (saved, header, exit) = (self.save_exec(), self.later_block(), self.later_block());
        self.jump_and_enter(header);
        let first = self
            .opcode("V_READFIRSTLANE_B32")
            .and_then(|it| self.plain(it, &[(Role::Src0, varying.clone())])?)
            .expect(ALWAYS);
        let (same, waiting) = (self.new_mask(), self.new_mask());
        self.put("V_CMP_EQ_U32_e64", &[(Role::Dst, read(same)), (Role::Src0, read(first)), (Role::Src1, varying)]);
        self.put("S_AND_SAVEEXEC_B$", &[(Role::Dst, read(waiting)), (Role::Src0, read(same))]);
        self.any_of(&self.catalog.vector);
        self.put("S_XOR_B$_term", &[(Role::Dst, self.exec()), (Role::Src0, self.exec()), (Role::Src1, read(waiting))]);
        self.branch("SI_WATERFALL_LOOP", header, &[]);
        self.jump_and_enter(exit);
        self.put("S_MOV_B$", &[(Role::Dst, self.exec()), (Role::Src0, read(saved))]);
        Some(())
    }
}
