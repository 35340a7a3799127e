//! Branches, loops and writes of the exec mask, in the shapes that llc's structurizer leaves.
//!
//! A region that is opened must be closed. So whatever may fail comes first, and the instructions that follow exist on
//! every target.

use gcn_tv_mir::{Bank, BlockId, Encoding, Inst, Operand, RegFlags, RegOperand, Role, Successor, VReg};

use crate::builder::{Builder, implicit, read, result_of};

const ALWAYS: &str = "every target has this instruction";

/// The values that one arm of a branch defined, and the block that it ends in.
struct Arm {
    values: Vec<VReg>,
    end: BlockId,
}

impl Builder<'_, '_> {
    /// A block that has no place in the layout until it is entered.
    fn later_block(&mut self) -> BlockId {
        let block = self.function.new_block();
        self.function.layout.pop();
        block
    }

    fn enter(&mut self, block: BlockId) {
        self.function.layout.push(block);
        self.block = block;
        self.written.clear();
    }

    fn put(&mut self, name: &str, operands: &[(Role, Operand)]) {
        let inst = self.mask_opcode(name).and_then(|opcode| Inst::build(opcode, operands.to_vec())).expect(ALWAYS);
        self.emit_private(inst).expect(ALWAYS);
    }

    fn lead_to(&mut self, block: BlockId) {
        self.function[self.block].successors.push(Successor { block, probability: None });
    }

    fn branch(&mut self, name: &str, to: BlockId, operands: &[(Role, Operand)]) {
        self.put(name, &[operands, &[(Role::Target, Operand::Block(to))]].concat());
        self.lead_to(to);
    }

    fn jump_and_enter(&mut self, block: BlockId) {
        self.branch("S_BRANCH", block, &[]);
        self.enter(block);
    }

    fn new_mask(&mut self) -> VReg {
        self.function.new_vreg(self.target.lane_mask_class())
    }

    fn body(&mut self) {
        let count = 1 + self.dice.below(3);
        self.steps(count);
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

    /// A block of steps that ends by jumping to `join`. What it defines goes out of scope.
    fn arm(&mut self, join: BlockId) -> Arm {
        let (outer, block) = (self.values.clone(), self.later_block());
        self.jump_and_enter(block);
        self.body();
        self.leave(&outer, join)
    }

    /// Jumps to `join`, where only the values of `outer` and the inputs are in scope.
    fn leave(&mut self, outer: &[VReg], join: BlockId) -> Arm {
        let is_input = |vreg: &VReg| {
            self.inputs.iter().any(|copy| copy.operands[0].as_reg().is_some_and(|it| it.reg == (*vreg).into()))
        };
        let (kept, values): (Vec<_>, Vec<_>) =
            self.values.iter().partition(|vreg| outer.contains(vreg) || is_input(vreg));
        if let Some(&last) = values.last().filter(|_| !self.profile.phis || self.dice.percent(25)) {
            let nop = self.opcode("S_NOP").expect(ALWAYS);
            self.emit_private(Inst::new(nop, vec![Operand::Imm(0), implicit(RegOperand::read(last))]));
        }
        let sources = |inst: &Inst| {
            inst.regs().filter(|it| !it.is_def()).filter_map(|it| it.reg.as_virtual()).collect::<Vec<_>>()
        };
        self.earlier.retain(|inst| sources(inst).iter().all(|vreg| kept.contains(vreg)));
        self.values = kept;
        self.branch("S_BRANCH", join, &[]);
        Arm { values, end: self.block }
    }

    fn phi(&mut self, block: BlockId, result: VReg, incoming: [(Operand, BlockId); 2]) {
        let operands = incoming.into_iter().flat_map(|(value, from)| [value, Operand::Block(from)]);
        let phi = self.generic("PHI", RegOperand::write(result), operands);
        self.function[block].insts.insert(0, phi);
    }

    /// Joins the last values of `arm` with values for the path from `other`, and returns the results.
    fn join(&mut self, arm: &Arm, other: BlockId, theirs: &[VReg], scalars: bool) -> Vec<VReg> {
        let joinable = |&&vreg: &&VReg| self.profile.phis && (scalars || self.class(vreg).bank() != Bank::Scalar);
        let joined: Vec<_> = arm.values.iter().rev().filter(joinable).take(3).copied().collect();
        let mut results = Vec::new();
        for value in joined {
            let class = self.class(value);
            let alike: Vec<_> = theirs.iter().copied().filter(|&vreg| self.class(vreg) == class).collect();
            let otherwise = self.dice.recent(&alike).copied().or_else(|| self.input(class.bank(), class.bits()));
            let Some(mut otherwise) = otherwise.map(RegOperand::read) else { continue };
            if self.dice.percent(12) {
                otherwise = RegOperand { flags: RegFlags::UNDEF, ..RegOperand::read(self.function.new_vreg(class)) };
            }
            let result = self.function.new_vreg(class);
            self.phi(self.block, result, [(read(value), arm.end), (otherwise.into(), other)]);
            results.push(result);
        }
        self.values.extend(&results);
        results
    }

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

    fn save_exec(&mut self) -> VReg {
        let saved = self.new_mask();
        let copy = self.generic("COPY", RegOperand::write(saved), [self.exec()]);
        self.emit_private(copy).expect(ALWAYS);
        saved
    }

    fn exec(&self) -> Operand {
        RegOperand::read(self.target.exec()).into()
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
                let narrows = |opcode: gcn_tv_mir::Opcode| {
                    opcode.encoding != Encoding::Scalar || opcode.facts.stem == "AND_SAVEEXEC"
                };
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
