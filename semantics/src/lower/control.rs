//! Branches, and the pseudo-instructions that steer EXEC.

use gcn_tv_mir::{BlockId, Inst, Operand};

use super::alu::float_relation;
use super::bits::Bits;
use super::context::Context;
use crate::float::Format;
use crate::program::{EventKind, Nature};

impl<'a> Context<'a> {
    pub(super) fn exec(self) -> Bits<'a> {
        self.read(self.function().target.exec().into(), self.wave_size())
    }

    pub(super) fn set_exec(self, mask: Bits<'a>) {
        self.write(self.function().target.exec().into(), mask);
    }

    fn mask_at(self, index: usize) -> Bits<'a> {
        self.uniform(self.source_at(index, self.wave_size()))
    }
}

/// The blocks that an instruction names.
pub(super) fn targets(inst: &Inst) -> impl Iterator<Item = BlockId> {
    inst.operands.iter().filter_map(|operand| match operand {
        Operand::Block(block) => Some(*block),
        _ => None,
    })
}

/// Whether the instruction's branch is a step of its own: [`pseudo_branch`].
pub(super) fn branches_later(inst: &Inst) -> bool {
    matches!(inst.opcode.operation, "SI_IF" | "SI_ELSE" | "SI_LOOP")
}

pub(super) fn lower(cx: Context) -> Option<()> {
    let branch = |when: Bits| targets(cx.inst).next().map(|to| cx.leave(when, Some(to)));
    let vcc = || cx.read(cx.implied(cx.function().target.vcc()), cx.wave_size());
    match cx.inst.opcode.operation {
        "S_BRANCH" => branch(cx.always())?,
        "S_CBRANCH_SCC0" => branch(!cx.scc())?,
        "S_CBRANCH_SCC1" => branch(cx.scc())?,
        "S_CBRANCH_VCCZ" => branch(vcc().equals(0))?,
        "S_CBRANCH_VCCNZ" => branch(vcc().is_nonzero())?,
        "S_CBRANCH_EXECZ" => branch(cx.exec().equals(0))?,
        "S_CBRANCH_EXECNZ" | "SI_WATERFALL_LOOP" => branch(cx.exec().is_nonzero())?,
        "SI_IF" => {
            let (exec, condition) = (cx.exec(), cx.mask_at(1));
            cx.write(cx.result_at(0), exec & !condition);
            cx.set_exec(exec & condition);
        }
        "SI_ELSE" => {
            let exec = cx.exec();
            let then_side = exec & cx.read(cx.lowering.else_mask(), cx.wave_size());
            cx.write(cx.result_at(0), then_side);
            cx.set_exec(exec ^ then_side);
        }
        "SI_IF_BREAK" => cx.write(cx.result_at(0), cx.exec() & cx.mask_at(1) | cx.mask_at(2)),
        "SI_LOOP" => cx.set_exec(cx.exec() & !cx.mask_at(0)),
        "SI_END_CF" => cx.set_exec(cx.exec() | cx.mask_at(0)),
        "SI_INIT_EXEC" => cx.set_exec(cx.mask_at(0)),
        "EXIT_STRICT_WWM" | "EXIT_STRICT_WQM" => cx.write(cx.result_at(0), cx.mask_at(1)),
        "ENTER_STRICT_WWM" => {
            cx.write(cx.result_at(0), cx.exec());
            cx.set_exec(cx.exec() | cx.mask_at(1));
        }
        "ENTER_STRICT_WQM" => {
            cx.write(cx.result_at(0), cx.exec());
            cx.set_exec(super::alu::whole_quads(cx.exec()));
        }
        name @ ("SI_KILL_I1" | "SI_KILL_I1_PSEUDO" | "SI_KILL_I1_TERMINATOR" | "SI_DEMOTE_I1") => {
            let (bit, kills_on_set) = (cx.lane_bit_at(0), cx.inst.operands.get(1)?.as_imm()? != 0);
            kill(cx, if name == "SI_DEMOTE_I1" { "demote" } else { "kill" }, if kills_on_set { !bit } else { bit });
        }
        "SI_KILL_F32_COND_IMM" | "SI_KILL_F32_COND_IMM_PSEUDO" | "SI_KILL_F32_COND_IMM_TERMINATOR" => {
            // LLVM's condition codes have a bit each for equal, greater, less and unordered, and one for "no matter".
            let code = cx.inst.operands.get(2)?.as_imm()? as u8;
            let relation = (code >> 2 & 1) | (code & 3) << 1 | code & 8;
            let [a, b] = [0, 1].map(|index| cx.real(cx.source_at(index, 32), Format::F32));
            kill(cx, "kill", float_relation(a, b, relation));
        }
        _ => return None,
    }
    Some(())
}

fn kill<'a>(cx: Context<'a>, name: &str, lives: Bits<'a>) {
    cx.event(name, &[lives], cx.active(), EventKind::Ordered, Nature::Arbitrary);
    cx.write_mask(cx.function().target.exec().into(), lives);
}

/// The first half of `SI_ELSE`.
pub(super) fn restore_for_else(cx: Context) -> Option<()> {
    let exec = cx.exec();
    cx.write(cx.lowering.else_mask(), exec);
    cx.set_exec(exec | cx.mask_at(1));
    Some(())
}

/// `SI_IF` and `SI_ELSE` skip a side that no lane takes; `SI_LOOP` goes on while some lane does.
pub(super) fn pseudo_branch(cx: Context) -> Option<()> {
    let idle = cx.exec().equals(0);
    cx.leave(if cx.inst.opcode.operation == "SI_LOOP" { !idle } else { idle }, Some(targets(cx.inst).next()?));
    Some(())
}
