//! Two vector operations issued together, such as `V_DUAL_MUL_F32_e32_X_MOV_B32_e32_gfx11`.
//!
//! The operands are both results and then the sources of each half. Both halves read before either writes.

use gcn_tv_mir::{Inst, Opcode};

use crate::lower::context::Context;

pub(in crate::lower) fn dual(cx: Context) -> Option<()> {
    let [first, second] = cx.inst.opcode.halves()?;
    let mut sources = cx.inst.operands.iter().skip(2);
    let mut half = |opcode: Opcode, result: usize| {
        let operands = cx.inst.operands.get(result).into_iter().chain(sources.by_ref().take(opcode.operands.len() - 1));
        let implicit = cx.inst.regs().filter(|operand| operand.is_implicit()).map(|&operand| operand.into());
        Inst::new(opcode, operands.cloned().chain(implicit).collect())
    };
    let halves = [half(first, 0), half(second, 1)];
    halves.iter().try_for_each(|half| super::vector(cx.within(half)).or_else(|| super::shaped(cx.within(half))))
}
