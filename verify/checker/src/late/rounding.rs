//! The instructions with a rounding mode of their own, around which `si-mode-register` must write MODE.

use std::borrow::Cow;

use gcn_tv_mir::{Function, Inst, Opcode, Operand, PhysReg, RegFlags, RegOperand, Role};

use crate::{Remark, Version};

/// The operand of `S_SETREG` that names the rounding mode of f16 and f64: two bits of MODE, from bit 2.
const ROUNDING_FIELD: i64 = 1 | 2 << 6 | 1 << 11;

const TOWARD_ZERO: i64 = 3;

/// The name of the plain conversion that a pseudo stands for.
fn conversion(inst: &Inst) -> Option<String> {
    let (formats, variant) = inst.opcode.name.strip_prefix("FPTRUNC_ROUND_")?.split_once("_PSEUDO")?;
    Some(format!("V_CVT_{formats}{}", if variant.is_empty() { "_e32" } else { variant }))
}

/// The interpolations of f16 that must round toward zero.
fn truncates(inst: &Inst) -> bool {
    matches!(inst.opcode.name, "V_INTERP_P1LL_F16" | "V_INTERP_P1LV_F16" | "V_INTERP_P2_F16")
}

/// Whether the output must have the writes, which `is_named` says that its pass is there for. The input must have none.
pub(super) fn is_owed(before: &Function, after: &Function, is_named: bool) -> bool {
    let has_pseudo = |function: &Function| function.insts().any(|inst| conversion(inst).is_some());
    (has_pseudo(before) && !has_pseudo(after) || is_named && before.insts().any(truncates))
        && !before.insts().any(may_set_rounding)
}

/// A pseudo that `si-mode-register` has left. No later pass lowers it, and it has no encoding.
pub(super) fn left_over(after: &Function) -> Option<Remark> {
    let inst = after.insts().find(|inst| inst.opcode.name.starts_with("FPTRUNC_"))?;
    Some(Remark::new(format!("`{}` is left, which has no encoding", inst.opcode.name), Version::After, inst.line))
}

/// Why it cannot be told which writes the pass owes.
pub(super) fn flaw(before: &Function, is_named: bool) -> Option<&'static str> {
    (is_named && before.insts().any(truncates) && before.insts().any(may_set_rounding))
        .then_some("an interpolation needs a rounding mode, and the input sets one of its own")
}

fn may_set_rounding(inst: &Inst) -> bool {
    let overlaps = |field: i64| {
        let (register, first, last) = (field & 63, field >> 6 & 31, (field >> 6 & 31) + (field >> 11 & 31));
        register == ROUNDING_FIELD & 63 && first < 4 && last >= 2
    };
    match inst.opcode.operation {
        "S_DENORM_MODE" => false,
        "S_SETREG_B32" | "S_SETREG_IMM32_B32" => inst.imm(Role::Imm).is_none_or(overlaps),
        _ => inst.opcode.implicit_defs.contains(&PhysReg::MODE),
    }
}

/// Puts each such instruction between a write of its mode and one of the default.
pub(super) fn spell_out(before: &mut Cow<Function>) {
    let dialect = before.dialect;
    let set_rounding = |mode| {
        let listed = [RegFlags::DEF, RegFlags::empty()]
            .map(|flags| RegOperand { flags: flags | RegFlags::IMPLICIT, ..RegOperand::read(PhysReg::MODE) });
        let operands = [mode, ROUNDING_FIELD].map(Operand::Imm).into_iter().chain(listed.map(Operand::Reg));
        Inst::new(Opcode::named("S_SETREG_IMM32_B32", dialect), operands.collect())
    };
    for block in &mut before.to_mut().blocks {
        for mut inst in std::mem::take(&mut block.insts) {
            let Some((name, mode)) = conversion(&inst).zip(inst.operands.get(2).and_then(Operand::as_imm)) else {
                match truncates(&inst) {
                    true => block.insts.extend([set_rounding(TOWARD_ZERO), inst, set_rounding(0)]),
                    false => block.insts.push(inst),
                }
                continue;
            };
            inst.opcode = Opcode::named(&name, dialect);
            inst.operands.remove(2);
            block.insts.extend([set_rounding(mode), inst, set_rounding(0)]);
        }
    }
}
