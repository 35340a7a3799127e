//! Swapping `src0` and `src1`.
//!
//! Which operations allow it follows from what the manuals say that they compute. A DPP instruction never does: its
//! permutation stays with `src0`.

use gcn_tv_mir::{Encoding, Function, Inst, Operand, Role, Traits};

use super::{OP_SEL_HI, are_clear, recast};

/// The stems of operations that are symmetric in their first two sources.
const SYMMETRIC: &[&str] = &[
    "ADD",
    "ADD3",
    "ADDC",
    "ADD_CO",
    "ADD_LSHL",
    "ADD_NC",
    "AND",
    "AND_OR",
    "FMA",
    "FMAAK",
    "FMAC",
    "FMAC_DX9_ZERO",
    "FMAC_LEGACY",
    "FMA_DX9_ZERO",
    "FMA_LEGACY",
    "MAC",
    "MAC_LEGACY",
    "MAD",
    "MADAK",
    "MAD_LEGACY",
    "MUL",
    "MUL_HI",
    "MUL_LEGACY",
    "MUL_LO",
    "NAND",
    "NOR",
    "OR",
    "OR3",
    "SAD",
    "SAD_HI",
    "XAD",
    "XNOR",
    "XOR",
    "XOR3",
];

/// Those that only the vector unit has in a symmetric form: the scalar ones tell in SCC which source won.
const SYMMETRIC_IN_VECTOR: &[&str] = &["MAX", "MAX3", "MAXIMUM", "MAX_NUM", "MIN", "MIN3", "MINIMUM", "MIN_NUM"];

const SYMMETRIC_COMPARES: &[&str] = &["EQ", "F", "LG", "NE", "NEQ", "NLG", "O", "T", "TRU", "U"];

/// Operations that are each other's mirror image.
const MIRRORED: &[(&str, &str)] = &[
    ("SUB", "SUBREV"),
    ("SUB_CO", "SUBREV_CO"),
    ("SUBB", "SUBBREV"),
    ("LSHL", "LSHLREV"),
    ("LSHR", "LSHRREV"),
    ("ASHR", "ASHRREV"),
    ("LT", "GT"),
    ("LE", "GE"),
    ("NLT", "NGT"),
    ("NLE", "NGE"),
];

/// The instruction that does the same with `src0` and `src1` swapped. It need not be legal.
pub(crate) fn commuted(function: &Function, inst: &Inst) -> Option<Inst> {
    let opcode = inst.opcode;
    let packed = opcode.encoding == Encoding::Packed;
    if !(packed || matches!(opcode.encoding, Encoding::Scalar | Encoding::E32 | Encoding::E64 | Encoding::Sdwa))
        || !are_clear(inst, &[Role::OpSel, Role::OpSelHi, Role::NegLo, Role::NegHi])
    {
        return None;
    }
    let stem = opcode.facts.stem;
    let symmetric = if opcode.is(Traits::COMPARES) {
        SYMMETRIC_COMPARES.contains(&stem)
    } else {
        SYMMETRIC.contains(&stem) || (opcode.encoding != Encoding::Scalar && SYMMETRIC_IN_VECTOR.contains(&stem))
    };
    let mut swapped = if symmetric {
        inst.clone()
    } else {
        let mirror = MIRRORED.iter().find_map(|&(a, b)| (stem == a).then_some(b).or((stem == b).then_some(a)))?;
        recast(function, inst, opcode.with_stem(mirror)?.name, &[])?
    };
    // Unless it is packed, this bit of `src0` picks the half of the result, so it stays where it is.
    let [first, second] = [Role::Src0Modifiers, Role::Src1Modifiers].map(|role| inst.imm(role).unwrap_or(0));
    let result_half = if packed { 0 } else { (first ^ second) & OP_SEL_HI };
    for (first, second) in
        [(Role::Src0, Role::Src1), (Role::Src0Modifiers, Role::Src1Modifiers), (Role::Src0Sel, Role::Src1Sel)]
    {
        match (inst.operand(first), inst.operand(second)) {
            (Some(a), Some(b)) => {
                *swapped.operand_mut(first)? = b.clone();
                *swapped.operand_mut(second)? = a.clone();
            }
            (None, None) if first != Role::Src0 => {}
            _ => return None,
        }
    }
    if result_half != 0 {
        for role in [Role::Src0Modifiers, Role::Src1Modifiers] {
            *swapped.operand_mut(role)? = Operand::Imm(swapped.imm(role)? ^ result_half);
        }
    }
    Some(swapped)
}
