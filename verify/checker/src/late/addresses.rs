//! The sequences that add to the program counter, each folded into the one instruction that it stands for.
//!
//! The addresses of code are not modelled. But the sequence that computes the address of a symbol is right exactly if
//! its offsets make up for the distance of its literals from the `S_GETPC_B64`, and those are checked here. MIR does not
//! show the offset of a long branch, so that is assumed to reach the block's successor.

use std::borrow::Cow;
use std::sync::Arc;

use gcn_tv_mir::{
    Block, Dialect, Encoding, Function, Inst, InstFlags, Opcode, Operand, PhysReg, RegFlags, RegOperand, Role,
};
use gcn_tv_semantics::timing;

use crate::Assumption;

/// The bytes of a scalar instruction, and of its literal.
const DWORD: i64 = 4;

/// `pair = pc + offset`, in instructions that follow one another.
struct Sum<'a> {
    pair: PhysReg,
    /// For the low and the high half, what is added, and how far that literal lies from the value of the counter.
    addends: [(&'a Operand, i64); 2],
    is_extended: bool,
    /// How many instructions it takes, and the waits among them.
    length: usize,
    waits: Vec<Inst>,
}

impl<'a> Sum<'a> {
    fn at(function: &Function, insts: &'a [Inst]) -> Option<Self> {
        let first = insts.first().filter(|inst| inst.opcode.name == "S_GETPC_B64")?;
        let pair = first.regs().next()?.reg.as_physical().filter(|pair| pair.bits() == 64)?;
        let halves = [0, 1].map(|index| PhysReg::new(pair.file, pair.first / 2 + index, 1));
        let changes = |inst: &Inst, name, half: usize| {
            let is_half = |it: &Operand| it.as_reg().is_some_and(|it| it.reg == halves[half].into() && !it.is_undef());
            let writes_no_more = inst.regs().skip(1).all(|it| !it.is_def() || it.reg == PhysReg::SCC.into());
            inst.opcode.name == name
                && inst.operands.iter().take(2).filter(|it| is_half(it)).count() == 2
                && writes_no_more
        };
        let (mut addends, mut waits, mut is_extended, mut distance) = (Vec::new(), Vec::new(), false, 0);
        for (inst, length) in insts[1..].iter().zip(2..) {
            distance += DWORD;
            if timing::of(inst, function.target).is_some() && inst.opcode.encoding == Encoding::Scalar {
                waits.push(inst.clone());
                distance += match inst.operand(Role::Src0) {
                    _ if inst.opcode.operation == "S_SETREG_IMM32_B32" => DWORD,
                    None | Some(Operand::Reg(_) | Operand::Imm(-16..=64)) => 0,
                    Some(_) => return None,
                };
            } else if addends.is_empty() && changes(inst, "S_SEXT_I32_I16", 1) {
                is_extended = true;
            } else if changes(inst, ["S_ADD_U32", "S_ADDC_U32"][addends.len()], addends.len()) {
                addends.push((inst.operands.get(2)?, distance));
                distance += DWORD;
            } else {
                return None;
            }
            if let [low, high] = addends[..] {
                return Some(Self { pair, addends: [low, high], is_extended, length, waits });
            }
        }
        None
    }

    /// The `SI_PC_ADD_REL_OFFSET` that these `insts` compute.
    fn as_pseudo(&self, function: &Function, insts: &[Inst]) -> Option<Inst> {
        let is_whole = insts[1..self.length].iter().all(|inst| inst.flags.contains(InstFlags::IN_BUNDLE))
            && self.is_extended == function.target.reads_pc_without_sign();
        // Up to LLVM 17 the pseudo has the usual distances in its offsets.
        let usual = if function.dialect < Dialect(18) { [DWORD, 3 * DWORD] } else { [0, 0] };
        let addend = |half: usize| match self.addends[half] {
            (Operand::Symbol(symbol), distance) => {
                let offset = symbol.offset.checked_sub(distance - usual[half])?;
                Some(Operand::Symbol(Arc::new(gcn_tv_mir::Symbol { offset, ..(**symbol).clone() })))
            }
            (Operand::Imm(0), _) if half == 1 => Some(Operand::Imm(0)),
            _ => None,
        };
        let operands = vec![RegOperand::write(self.pair).into(), addend(0)?, addend(1)?, implicit_scc()];
        is_whole.then(|| like(&insts[0], function, "SI_PC_ADD_REL_OFFSET", operands))
    }

    /// The instructions that do what these `insts` do, if they are a long branch that ends `block`.
    fn as_branch(&self, function: &Function, block: &Block, insts: &[Inst]) -> Option<Vec<Inst>> {
        let ([to], (last, between)) = (&block.successors[..], insts[self.length..].split_last()?) else { return None };
        let is_label = |(addend, _): &(&Operand, i64)| function.show_operand(addend).to_string().contains("<mcsymbol ");
        // llc prints both symbols without a name.
        let [low, high] = self.addends.map(|(addend, _)| function.show_operand(addend).to_string());
        let is_branch = (low != high || low.contains("<mcsymbol >"))
            && last.opcode.name == "S_SETPC_B64"
            && last.regs().map(|operand| (operand.reg, operand.is_undef())).eq([(self.pair.into(), false)])
            && self.addends.iter().all(is_label)
            && insts[0].annotations.as_deref().is_some_and(|text| text.contains("post-instr-symbol"))
            && between.iter().all(|inst| timing::of(inst, function.target).is_some());
        let clobbers = [self.pair, PhysReg::SCC]
            .map(|it| like(&insts[0], function, "IMPLICIT_DEF", vec![RegOperand::write(it).into()]));
        let branch = like(last, function, "S_BRANCH", vec![Operand::Block(to.block)]);
        is_branch.then(|| [&clobbers, &self.waits[..], between, &[branch]].concat())
    }
}

/// The `SI_PC_ADD_REL_OFFSET64` that the first two of these `insts` compute. The literal follows one dword of the sum.
fn wide_pseudo(function: &Function, insts: &[Inst]) -> Option<Inst> {
    let [first, sum, ..] = insts else { return None };
    let pair = first.regs().next().filter(|_| first.opcode.name == "S_GETPC_B64")?.reg;
    let [Operand::Reg(result), Operand::Reg(source), Operand::Symbol(symbol)] = &sum.operands[..] else { return None };
    let is_sum = sum.opcode.name == "S_ADD_U64" && sum.flags.contains(InstFlags::IN_BUNDLE) && !source.is_undef();
    let symbol = gcn_tv_mir::Symbol { offset: symbol.offset.checked_sub(DWORD)?, ..(**symbol).clone() };
    let operands = vec![RegOperand::write(pair).into(), Operand::Symbol(Arc::new(symbol))];
    (is_sum && [result.reg, source.reg] == [pair; 2] && !function.target.reads_pc_without_sign())
        .then(|| like(first, function, "SI_PC_ADD_REL_OFFSET64", operands))
}

/// The branch that the last instruction of a block stands for, if that adds a label's offset to the counter.
fn relative_branch(function: &Function, block: &Block, insts: &[Inst]) -> Option<Inst> {
    let ([to], [last]) = (&block.successors[..], insts) else { return None };
    let is_label = last.operands.first().is_some_and(|it| function.show_operand(it).to_string().contains("<mcsymbol "));
    let is_placed = last.annotations.as_deref().is_some_and(|text| text.contains("post-instr-symbol"));
    (last.opcode.name == "S_ADD_PC_I64" && is_label && is_placed)
        .then(|| like(last, function, "S_BRANCH", vec![Operand::Block(to.block)]))
}

fn implicit_scc() -> Operand {
    RegOperand { flags: RegFlags::DEF | RegFlags::IMPLICIT, ..RegOperand::write(PhysReg::SCC) }.into()
}

/// An instruction in the place of another.
fn like(other: &Inst, function: &Function, name: &str, operands: Vec<Operand>) -> Inst {
    let mut inst = Inst::new(Opcode::named(name, function.dialect), operands);
    (inst.line, inst.flags) = (other.line, other.flags & InstFlags::IN_BUNDLE);
    inst
}

/// Folds the sequences of a function, and returns what that assumes.
pub(super) fn fold(function: &mut Cow<Function>) -> Option<Assumption> {
    let mut assumption = None;
    for index in 0..function.blocks.len() {
        let block = &function.blocks[index];
        if !block.insts.iter().any(|inst| matches!(inst.opcode.name, "S_GETPC_B64" | "S_ADD_PC_I64")) {
            continue;
        }
        let (mut folded, mut rest) = (Vec::new(), &block.insts[..]);
        while let Some(first) = rest.first() {
            let sum = Sum::at(function, rest);
            if let Some((pseudo, sum)) = sum.as_ref().and_then(|sum| Some((sum.as_pseudo(function, rest)?, sum))) {
                folded.extend([pseudo].into_iter().chain(sum.waits.iter().cloned()));
                rest = &rest[sum.length..];
            } else if let Some(branch) = sum.and_then(|sum| sum.as_branch(function, block, rest)) {
                folded.extend(branch);
                (rest, assumption) = (&[], Some(Assumption::LongBranches));
            } else if let Some(pseudo) = wide_pseudo(function, rest) {
                folded.push(pseudo);
                rest = &rest[2..];
            } else if let Some(branch) = relative_branch(function, block, rest) {
                folded.push(branch);
                (rest, assumption) = (&[], Some(Assumption::LongBranches));
            } else {
                folded.push(first.clone());
                rest = &rest[1..];
            }
        }
        function.to_mut().blocks[index].insts = folded;
    }
    assumption
}
