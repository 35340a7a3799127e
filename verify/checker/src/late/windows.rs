//! The VGPR windows of gfx1250, which are owed from `amdgpu-lower-vgpr-encoding` on.
//!
//! MIR names whole registers on both sides of that pass. So if the windows give each instruction those, the instructions
//! that select them can be left out.

use std::borrow::Cow;

use gcn_tv_mir::{Function, Operand};

use super::{Step, finish};
use crate::unread::{Change, is_relative};
use crate::{Remark, Version};

const PASS: &str = "amdgpu-lower-vgpr-encoding";

/// `has` tells whether one of some passes lies between the two functions.
pub(super) fn judge(step: &mut Step, [before, after]: [&Function; 2], has: impl Fn(&[&str]) -> bool) {
    let from_pass = &finish::PASSES[finish::PASSES.iter().position(|&pass| pass == PASS).unwrap_or_default()..];
    if !(has(from_pass) || before.selects_windows() || after.selects_windows()) {
        return;
    }
    let was_wrong = (before.selects_windows() || !has(&[PASS])) && !before.window_faults().is_empty();
    for fault in after.window_faults() {
        if fault.is_sure && !was_wrong {
            step.faults.push(Remark::new(fault.problem, Version::After, fault.line));
            return;
        }
        step.obstacle.get_or_insert_with(|| Change::new("the output may lack what it owes", fault.problem));
    }
}

pub(super) fn leave_out(function: &mut Cow<Function>) {
    if !function.selects_windows() || !function.window_faults().is_empty() {
        return;
    }
    let target = function.target;
    for block in &mut function.to_mut().blocks {
        // What lies within a sum with the program counter is a part of its value.
        let mut is_in_sum = false;
        block.insts.reverse();
        block.insts.retain_mut(|inst| {
            is_in_sum = is_relative(inst) || is_in_sum && inst.opcode.operation != "S_GETPC_B64";
            let stray = inst.stray_window_bits(target);
            if let Some(Operand::Imm(value)) = inst.operands.first_mut() {
                *value &= !stray;
            }
            is_in_sum || inst.opcode.operation != "S_SET_VGPR_MSB"
        });
        block.insts.reverse();
    }
}
