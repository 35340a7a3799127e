//! `SIMULATED_TRAP`, as the code that `finalize-isel` makes of it.
//!
//! On targets whose `S_TRAP` may do nothing, a wave that has an active lane asks its queue to abort, and halts for ever.
//! The pseudo is one event where both functions have it. It is spelled out only to meet an output that has done so.

use gcn_tv_mir::{BlockId, Function, Inst, Opcode, Operand, PhysReg, RegFile, RegOperand};

use super::reaching::Position;

const HSA_TRAP: i64 = 2;
const GET_DOORBELL: i64 = 128;
const DOORBELL_ID: i64 = 0x3ff;
const WAVE_ABORT: i64 = 0x400;
const INTERRUPT: i64 = 1;
const FATAL_HALT: i64 = 5;

/// A pseudo, with the blocks beyond the function's own that it gets.
pub(super) struct Trap {
    pub at: Position,
    /// The block that aborts, unless the pseudo ends the function. Then it aborts in place, whatever EXEC is.
    pub abort: Option<BlockId>,
    /// The loop that halts.
    pub halt: BlockId,
}

/// The pseudos of a function, whose blocks are numbered from `first`.
pub(super) fn find(function: &Function, first: u32) -> Vec<Trap> {
    let (mut traps, mut next) = (Vec::new(), first);
    let mut new_block = || {
        next += 1;
        BlockId(next - 1)
    };
    for &block in &function.layout {
        let contents = &function[block];
        for (_, position) in contents.insts.iter().zip(0..).filter(|(inst, _)| inst.opcode.name == "SIMULATED_TRAP") {
            let goes_on = !contents.successors.is_empty() || position as usize + 1 < contents.insts.len();
            traps.push(Trap { at: (block, position), abort: goes_on.then(&mut new_block), halt: new_block() });
        }
    }
    traps
}

/// The code that asks for the abort.
pub(super) fn abort_code(function: &Function) -> Vec<Inst> {
    let (m0, saved) = (PhysReg::M0, PhysReg::new(RegFile::Ttmp, 2, 1));
    let (write, read) = (|reg| Operand::from(RegOperand::write(reg)), |reg| Operand::from(RegOperand::read(reg)));
    vec![
        inst(function, "S_TRAP", vec![Operand::Imm(HSA_TRAP)]),
        inst(function, "S_MOV_B32", vec![write(saved), read(m0)]),
        inst(function, "S_SENDMSG_RTN_B32", vec![write(m0), Operand::Imm(GET_DOORBELL)]),
        inst(function, "S_AND_B32", vec![write(m0), read(m0), Operand::Imm(DOORBELL_ID)]),
        inst(function, "S_OR_B32", vec![write(m0), read(m0), Operand::Imm(WAVE_ABORT)]),
        inst(function, "S_SENDMSG", vec![Operand::Imm(INTERRUPT)]),
        inst(function, "S_MOV_B32", vec![write(m0), read(saved)]),
    ]
}

/// The body of the loop that halts.
pub(super) fn halt_code(function: &Function) -> Vec<Inst> {
    vec![inst(function, "S_SETHALT", vec![Operand::Imm(FATAL_HALT)])]
}

fn inst(function: &Function, name: &str, mut operands: Vec<Operand>) -> Inst {
    let opcode = Opcode::named(name, function.dialect);
    operands.extend(opcode.implicit_operands());
    Inst::new(opcode, operands)
}
