//! What the bits of a `srcN_modifiers` operand mean.

use super::{Encoding, Role, Row, ValueType};
use crate::Dialect;

bitflags::bitflags! {
    /// The modifiers of one source, free of how a release packs them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct SourceModifiers: u8 {
        /// Negates the value, or the low one of a pair.
        const NEG = 1 << 0;
        /// Takes the absolute value, before any negation.
        const ABS = 1 << 1;
        /// Negates the high value of a pair.
        const NEG_HI = 1 << 2;
        /// Sign-extends the part that SDWA selects.
        const SEXT = 1 << 3;
        /// Reads the value, or the low one of a pair, from the high half.
        const OP_SEL = 1 << 4;
        /// Reads the high value of a pair from the high half. In `V_FMA_MIX`: reads an f16, not an f32.
        const OP_SEL_HI = 1 << 5;
        /// Writes the result to the high half. It stands among the modifiers of the first source.
        const DST_OP_SEL = 1 << 6;
    }
}

impl SourceModifiers {
    pub(super) const OP_SEL_HI_BIT: i64 = 8;

    /// The modifiers that `bits` stand for on the source `role` of `row`, or `None` if one of them has no meaning there.
    pub fn decode(bits: i64, row: &Row, role: Role) -> Option<Self> {
        let meanings = meanings(row, role)?;
        let known = meanings.iter().fold(0, |known, (bit, _)| known | bit);
        (bits & !known == 0).then(|| meanings.iter().filter(|(bit, _)| bits & bit != 0).map(|it| it.1).collect())
    }

    /// The bits for these modifiers on the source `role` of `row`, or `None` if it cannot have one of them.
    pub fn encode(self, row: &Row, role: Role) -> Option<i64> {
        let meanings = meanings(row, role)?;
        self.iter().map(|modifier| meanings.iter().find(|it| it.1 == modifier).map(|it| it.0)).sum()
    }
}

impl Row {
    /// Whether an SDWA form selects 8-bit floats. Its source is typed as an integer, but takes no modifier.
    pub(crate) fn reads_8_bit_floats(&self) -> bool {
        self.has_word("FP8") || self.has_word("BF8")
    }
}

impl Role {
    /// The role of this source's modifiers.
    pub fn modifiers(self) -> Option<Self> {
        match self {
            Self::Src0 => Some(Self::Src0Modifiers),
            Self::Src1 => Some(Self::Src1Modifiers),
            Self::Src2 => Some(Self::Src2Modifiers),
            _ => None,
        }
    }
}

fn meanings(row: &Row, role: Role) -> Option<Vec<(i64, SourceModifiers)>> {
    use SourceModifiers as M;
    use ValueType::*;
    let ty = row.spec(role)?.ty;
    let mut meanings = Vec::new();
    if row.position(role.modifiers()?).is_none() {
        return Some(meanings);
    }
    let has = |role| row.position(role).is_some();
    let float =
        matches!(ty, F16 | Bf16 | F32 | F64 | PackedF16 | PackedBf16 | PackedF32) || row.facts.stem == "CNDMASK";
    if has(Role::NegLo) {
        // The mixed-sign dot products and WMMA take the first bit to mean that an integer source is signed.
        if float || row.source_type().is_some_and(|ty| ty.number == super::Number::EitherSign) {
            meanings.push((1, M::NEG));
        }
        if float {
            meanings.push((2, M::NEG_HI));
        }
    } else if float {
        meanings.extend([(1, M::NEG), (2, M::ABS)]);
    } else if row.encoding == Encoding::Sdwa && !row.reads_8_bit_floats() {
        meanings.push((if row.dialect >= Dialect(21) { 16 } else { 1 }, M::SEXT));
    }
    if has(Role::OpSel) {
        meanings.push((4, M::OP_SEL));
    }
    if has(Role::OpSelHi) || has(Role::NegLo) {
        meanings.push((M::OP_SEL_HI_BIT, M::OP_SEL_HI));
    } else if has(Role::OpSel) && role == Role::Src0 {
        meanings.push((8, M::DST_OP_SEL));
    }
    Some(meanings)
}
