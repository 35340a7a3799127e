//! Branches, and the pseudo-instructions that steer EXEC.

use gcn_tv_mir::{BlockId, Inst, Operand};

use super::bits::Bits;
use super::context::Context;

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
        "SI_INIT_EXEC_FROM_INPUT" => {
            let (size, shift) = (cx.wave_size(), cx.inst.operands.get(1)?.as_imm()? as u64 & 31);
            let count = (cx.uniform(cx.source_at(0, 32)) >> shift & 0x7f).resize(size);
            let lanes = (cx.constant(1, size) << (count & u64::from(size - 1))) - 1;
            cx.set_exec(count.equals(u64::from(size)).select(cx.constant(u64::MAX, size), lanes));
        }
        "SI_INIT_WHOLE_WAVE" => {
            cx.write(cx.result_at(0), cx.exec());
            cx.set_exec(cx.constant(u64::MAX, cx.wave_size()));
        }
        "EXIT_STRICT_WWM" | "EXIT_STRICT_WQM" => cx.write(cx.result_at(0), cx.mask_at(1)),
        "ENTER_STRICT_WWM" => {
            cx.write(cx.result_at(0), cx.exec());
            cx.set_exec(cx.exec() | cx.mask_at(1));
        }
        "ENTER_STRICT_WQM" => {
            cx.write(cx.result_at(0), cx.exec());
            cx.set_exec(cx.whole_quads(cx.exec()));
        }
        _ => return None,
    }
    Some(())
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
