//! The parts of registers that a function says hold nothing, though an instruction reads them.
//!
//! That is legal: a tuple may be read of which only a part has a value. But later passes are free to reuse the rest. So a
//! proof must also hold when the function is taken at its word, and each such part is undefined.

use std::collections::BTreeSet;

use gcn_tv_mir::{BlockId, Function, Inst, Opcode, PhysReg, Reg, RegFlags, RegOperand};

use super::{Faults, steps};

/// A register that holds nothing before the instruction at a position.
pub(super) struct Disowned {
    pub at: (BlockId, usize),
    pub register: RegOperand,
    /// The operation that reads it or says so, by which it is known across a pass.
    pub operation: &'static str,
}

impl Faults<'_> {
    /// Finds the flags that liveness does not follow: those of a part of a virtual register, and those of M0.
    pub(super) fn find_untracked_claims(&mut self) {
        let function = self.function;
        for &id in &function.layout {
            for run in steps(&function[id]) {
                for inst in &function[id].insts[run.clone()] {
                    for operand in inst.regs().filter(|it| is_untracked_claim(it)) {
                        let at = (id, if operand.is_def() { run.end } else { run.start });
                        let register = RegOperand { sub: operand.sub, ..RegOperand::write(operand.reg) };
                        self.disowned.push(Disowned { at, register, operation: inst.opcode.operation });
                    }
                }
            }
        }
    }

    /// Whether it disowns a register at an operation where `input` does not.
    pub(super) fn disowns_more_than(&self, input: &Faults) -> bool {
        let [old, new] = [input, self].map(|side| {
            let key =
                |it: &Disowned| (it.register.reg.as_physical(), it.register.sub.map(|sub| sub.first), it.operation);
            let mut keys: Vec<_> = side.disowned.iter().map(key).collect();
            keys.sort_unstable();
            keys
        });
        let count = |list: &[_], key| list.partition_point(|it| it <= key) - list.partition_point(|it| it < key);
        new.iter().collect::<BTreeSet<_>>().into_iter().any(|key| count(&new, key) > count(&old, key))
    }

    /// The function with an `IMPLICIT_DEF` for each register that it disowns.
    pub(super) fn at_its_word(mut self) -> Function {
        let mut function = self.function.clone();
        for operand in function.blocks.iter_mut().flat_map(|block| &mut block.insts).flat_map(Inst::regs_mut) {
            if is_untracked_claim(operand) {
                operand.flags.remove(if operand.is_def() { RegFlags::DEAD } else { RegFlags::UNDEF });
            }
        }
        self.disowned.sort_by_key(|it| it.at);
        let opcode = Opcode::named("IMPLICIT_DEF", function.dialect);
        for in_block in self.disowned.chunk_by(|a, b| a.at.0 == b.at.0) {
            let insts = &mut function[in_block[0].at.0].insts;
            let mut pending = in_block.iter().peekable();
            let old = std::mem::take(insts).into_iter().map(Some).chain([None]);
            for (position, inst) in old.enumerate() {
                while let Some(disowned) = pending.next_if(|it| it.at.1 == position) {
                    insts.push(Inst::new(opcode, vec![disowned.register.into()]));
                }
                insts.extend(inst);
            }
        }
        function
    }
}

fn is_untracked_claim(operand: &RegOperand) -> bool {
    let is_m0 = operand.reg == Reg::from(PhysReg::M0);
    match operand.is_def() {
        true => operand.flags.contains(RegFlags::DEAD) && (is_m0 || operand.sub.is_some()),
        false => is_m0 && operand.is_undef() && operand.is_implicit(),
    }
}
