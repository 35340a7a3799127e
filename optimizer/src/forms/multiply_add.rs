//! The forms of a multiply-add: accumulating (`MAC`), three-address (`MAD`), and with a constant (`MADAK`, `MADMK`).

use gcn_tv_mir::{Encoding, Function, Generation, Inst, Operand, Role};

use super::{commuted, if_legal, recast};

/// The form of `V_MAC` or `V_FMAC` whose `src2` is not tied to its result. It need not be legal.
pub(crate) fn three_address(function: &Function, inst: &Inst) -> Option<Inst> {
    if !matches!(inst.opcode.encoding, Encoding::E32 | Encoding::E64) {
        return None;
    }
    let name = match inst.opcode.operation {
        "V_MAC_F32" => "V_MAD_F32_e64",
        "V_MAC_F16" => "V_MAD_F16_e64",
        "V_MAC_LEGACY_F32" => "V_MAD_LEGACY_F32_e64",
        "V_FMAC_F32" => "V_FMA_F32_e64",
        "V_FMAC_F64" => "V_FMA_F64_e64",
        "V_FMAC_LEGACY_F32" => "V_FMA_LEGACY_F32_e64",
        "V_FMAC_F16" => &format!("V_FMA_F16_gfx9{}_e64", inst.opcode.register_variant()),
        _ => return None,
    };
    recast(function, inst, name, &[])
}

/// The legal form of a multiply-add without modifiers that holds `constant` in place of the source `role`.
pub(crate) fn with_constant(function: &Function, inst: &Inst, role: Role, constant: i64) -> Option<Inst> {
    let [with_addend, with_factor] = match inst.opcode.facts.stem {
        "MAC" | "MAD" => ["MADAK", "MADMK"],
        "FMAC" | "FMA" => ["FMAAK", "FMAMK"],
        _ => return None,
    };
    if !matches!(inst.opcode.encoding, Encoding::Scalar | Encoding::E32 | Encoding::E64) {
        return None;
    }
    // There it clears the high half of its result, and the forms with a constant do not.
    if inst.opcode.operation == "V_MAD_F16" && function.target.generation() == Generation::Gfx9 {
        return None;
    }
    let form = |stem: &str, inst: &Inst, src0: Role, src1: Role| {
        let changes = [
            (Role::Src0, inst.operand(src0).cloned()),
            (Role::Src1, inst.operand(src1).cloned()),
            (Role::Src2, None),
            (Role::Imm, Some(Operand::Imm(constant))),
        ];
        if_legal(function, recast(function, inst, inst.opcode.only_form_of(stem)?.name, &changes)?)
    };
    match role {
        Role::Src0 => form(with_factor, inst, Role::Src1, Role::Src2),
        Role::Src1 => form(with_factor, inst, Role::Src0, Role::Src2),
        Role::Src2 => form(with_addend, inst, Role::Src0, Role::Src1)
            .or_else(|| form(with_addend, &commuted(function, inst)?, Role::Src0, Role::Src1)),
        _ => None,
    }
}
