//! Two vector operations issued together, such as `V_DUAL_MUL_F32_e32_X_MOV_B32_e32_gfx11`.
//!
//! Both halves read before either writes.

use crate::lower::context::Context;

pub(in crate::lower) fn dual(cx: Context) -> Option<()> {
    let halves = cx.inst.halves()?;
    halves.iter().try_for_each(|half| super::vector(cx.within(half)).or_else(|| super::shaped(cx.within(half))))
}
