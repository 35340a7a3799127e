//! The VGPR windows of gfx1250, which are owed from `amdgpu-lower-vgpr-encoding` on.
//!
//! MIR names whole registers on both sides of that pass. So if the windows give each instruction those, the instructions
//! that select them can be left out.

use std::borrow::Cow;

use gcn_tv_mir::Function;

use super::Step;
use crate::unread::Change;
use crate::{Remark, Version};

pub(super) const PASS: &str = "amdgpu-lower-vgpr-encoding";

/// With `is_lowered`, the pass lies between the two functions.
pub(super) fn judge(step: &mut Step, [before, after]: [&Function; 2], is_lowered: bool) {
    if !(is_lowered || before.selects_windows() || after.selects_windows()) {
        return;
    }
    let was_wrong = before.selects_windows() && !before.window_faults().is_empty();
    for fault in after.window_faults() {
        if fault.is_sure && !was_wrong {
            step.faults.push(Remark::new(fault.problem, Version::After, fault.line));
            return;
        }
        step.obstacle.get_or_insert_with(|| Change::new("the output may lack what it owes", fault.problem));
    }
}

pub(super) fn leave_out(function: &mut Cow<Function>) {
    if function.selects_windows() && function.window_faults().is_empty() {
        super::finish::retain(function, |inst| inst.opcode.operation != "S_SET_VGPR_MSB");
    }
}
