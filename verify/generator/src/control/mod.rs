//! Branches, loops and writes of the exec mask, in the shapes that llc's structurizer leaves.
//!
//! A region that is opened must be closed. So whatever may fail comes first, and the instructions that follow exist on
//! every target. This file has the parts that the shapes share: blocks, edges, scopes and PHIs.

mod branches;
mod exec;
mod loops;

use gcn_tv_mir::{Bank, BlockId, Inst, Operand, RegFlags, RegOperand, Role, Successor, VReg};

use crate::builder::{Builder, implicit, read};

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

    fn save_exec(&mut self) -> VReg {
        let saved = self.new_mask();
        let copy = self.generic("COPY", RegOperand::write(saved), [self.exec()]);
        self.emit_private(copy).expect(ALWAYS);
        saved
    }

    fn exec(&self) -> Operand {
        RegOperand::read(self.target.exec()).into()
    }
}
