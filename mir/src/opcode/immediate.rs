//! What an immediate encodes to, and what the hardware then reads.
//!
//! llc looks at only as many bits of an immediate as the operand's type has. If they match an inline constant it emits
//! that, and otherwise a 32-bit literal. The hardware widens either in its own way, so the value read can differ from the
//! number written: in the high half of a 16-bit operand, and in the high dword of a 64-bit one. The short encodings of
//! gfx1250 also have literals of 64 bits.

use super::{Accepts, Encoding, OperandSpec, Role, Row, ValueType};
use crate::{Dialect, Feature, Generation, Target};

/// 0.5, 1, 2 and 4, each with its negation, and then 1/(2π).
const INLINE_F16: [u64; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const INLINE_BF16: [u64; 9] = [0x3f00, 0xbf00, 0x3f80, 0xbf80, 0x4000, 0xc000, 0x4080, 0xc080, 0x3e22];
const INLINE_F32: [u64; 9] = [
    0x3f00_0000,
    0xbf00_0000,
    0x3f80_0000,
    0xbf80_0000,
    0x4000_0000,
    0xc000_0000,
    0x4080_0000,
    0xc080_0000,
    0x3e22_f983,
];
const INLINE_F64: [u64; 9] = [
    0x3fe0 << 48,
    0xbfe0 << 48,
    0x3ff0 << 48,
    0xbff0 << 48,
    0x4000 << 48,
    0xc000 << 48,
    0x4010 << 48,
    0xc010 << 48,
    0x3fc4_5f30_6dc9_c882,
];

/// An immediate as the hardware gets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Constant {
    /// The bits that the operand reads, before modifiers: 32 of them, or 64 for a 64-bit type. A matrix operand reads
    /// them into each element.
    pub bits: u64,
    /// The dword that follows the instruction, or the low one of two, or `None` for an inline constant.
    pub literal: Option<u32>,
}

impl Constant {
    fn inline(bits: u64) -> Self {
        Self { bits, literal: None }
    }

    fn literal(dword: u32) -> Self {
        Self { bits: dword.into(), literal: Some(dword) }
    }
}

impl ValueType {
    /// The bits of the floating-point inline constants of this type. Integer types take those of a float.
    pub fn inline_floats(self, target: Target) -> &'static [u64] {
        let all = match self {
            Self::F16 | Self::PackedF16 => &INLINE_F16,
            Self::Bf16 | Self::PackedBf16 => &INLINE_BF16,
            Self::I64 | Self::F64 => &INLINE_F64,
            _ => &INLINE_F32,
        };
        &all[..if target.has(Feature::Inv2Pi) { 9 } else { 8 }]
    }

    /// The inline constant that gives `value`, read as signed or as the bits of a float.
    fn inline(self, signed: i64, float: u64, target: Target) -> Option<u64> {
        if (-16..=64).contains(&signed) {
            Some(signed as u64)
        } else {
            self.inline_floats(target).contains(&float).then_some(float)
        }
    }

    fn encode32(self, dword: u32, target: Target) -> Constant {
        match self.inline((dword as i32).into(), dword.into(), target) {
            Some(_) => Constant::inline(dword.into()),
            None => Constant::literal(dword),
        }
    }

    fn encode16(self, imm: i64, target: Target) -> Constant {
        match self.inline((imm as i16).into(), (imm as u16).into(), target) {
            Some(bits) => Constant::inline((bits as u32).into()),
            None => Constant::literal(imm as u32),
        }
    }
}

impl Row {
    /// What `imm` gives in the operand at `index`, whether or not there is room for a literal.
    ///
    /// Returns `None` if the operand takes no immediate, or if a literal cannot hold all bits that llc means by it.
    pub fn constant(&self, index: usize, imm: i64, target: Target) -> Option<Constant> {
        use ValueType::*;
        let spec = self.operands.get(index)?;
        let ty = match self.encoded_type(spec) {
            LaneMask | Untyped if spec.bits_on(target) == 64 => I64,
            ty => ty,
        };
        if !spec.accepts.contains(Accepts::INLINE) {
            let dword = imm as u32;
            return match spec.accepts {
                accepts if accepts.contains(Accepts::LITERAL) && ty == F64 => {
                    Some(Constant { bits: imm as u64, literal: Some(dword) })
                }
                accepts if accepts.contains(Accepts::LITERAL) => Some(Constant::literal(dword)),
                accepts if accepts.contains(Accepts::FIELD) => Some(Constant::inline(imm as u64)),
                _ => None,
            };
        }
        let constant = match ty {
            I64 | F64 => return self.constant64(ty, imm, target),
            // gfx1250 reads one dword, and gives it to both halves.
            PackedF32 if target.has(Feature::Gfx1250Insts) => {
                let dword = ty.encode32(imm as u32, target);
                Constant { bits: dword.bits << 32 | dword.bits, ..dword }
            }
            PackedI32 | PackedF32 => match ty.encode32(imm as u32, target) {
                Constant { literal: None, .. } if (-16..0).contains(&(imm as i32)) => {
                    Constant::inline(imm as i32 as u64)
                }
                constant => constant,
            },
            I16 if self.dialect < Dialect(19) => ty.encode16(imm, target),
            F16 | Bf16 if self.dialect >= Dialect(22) => ty.encode16(imm & 0xffff, target),
            F16 | Bf16 => ty.encode16(imm, target),
            PackedI16 | PackedF16 | PackedBf16 => self.packed_constant(ty, spec.accepts, imm, target),
            I16 | I32 | F32 | LaneMask | Untyped => ty.encode32(imm as u32, target),
        };
        // llc gives these the codes of the inline constants all the same, and nothing says what those read as.
        let is_inline_float = constant.literal.is_none() && ty.inline_floats(target).contains(&constant.bits);
        if ty == F16 && is_inline_float && target.generation() < Generation::Gfx8 {
            return None;
        }
        // A float operand reads an inline constant in its own format, whichever llc had in mind.
        // On gfx1250 that of a bf16 is an f32, so the number is in the high half: llvm/llvm-project#209861.
        let is_widened = matches!(spec.ty, Bf16 | PackedBf16)
            && self.encoding != Encoding::Matrix
            && target.has(Feature::Gfx1250Insts);
        let format = if self.is_decoded_as_f16(spec) {
            F16
        } else if is_widened {
            F32
        } else {
            spec.ty
        };
        if format != ty
            && (is_widened || matches!(format, F16 | Bf16 | PackedF16))
            && let Some(float) = ty.inline_floats(target).iter().position(|&bits| Constant::inline(bits) == constant)
        {
            return Some(Constant::inline(format.inline_floats(target)[float]));
        }
        Some(constant)
    }

    /// Whether this is one of the integer sources for which the hardware supplies the inline constants of a half.
    fn is_decoded_as_f16(&self, spec: &OperandSpec) -> bool {
        spec.role == Role::Src1
            && matches!(spec.ty, ValueType::I16 | ValueType::I32)
            && matches!(self.operation, "V_LDEXP_F16" | "V_CMP_CLASS_F16" | "V_CMPX_CLASS_F16")
    }

    /// The type by which llc matches an immediate against the inline constants. Nearly always it is the operand's own.
    pub(crate) fn encoded_type(&self, spec: &OperandSpec) -> ValueType {
        use ValueType::*;
        match (spec.ty, self.encoding) {
            (I16, _) | (I32, Encoding::Sdwa) if self.is_decoded_as_f16(spec) => {
                let since = Dialect(if self.facts.stem == "LDEXP" { 17 } else { 20 });
                if self.dialect >= since { F16 } else { spec.ty }
            }
            (F16, Encoding::Scalar) if self.is(super::Traits::COMPARES) => I16,
            (F16, Encoding::Scalar) if self.position(Role::Src1).is_none() => I32,
            // The WMMA of gfx11, whose names end in the wave size.
            (F16 | Bf16, Encoding::Matrix) if self.name.ends_with("_w32") || self.name.ends_with("_w64") => F32,
            (Bf16, Encoding::Sdwa) => F16,
            (PackedF16, Encoding::Sdwa) => F32,
            (ty, _) => ty,
        }
    }

    fn constant64(&self, ty: ValueType, imm: i64, target: Target) -> Option<Constant> {
        let (low, high) = (imm as u32, (imm >> 32) as u32);
        let is_short = matches!(self.encoding, Encoding::Scalar | Encoding::E32);
        if let Some(bits) = ty.inline(imm, imm as u64, target) {
            Some(Constant::inline(bits))
        } else if self.encoding == Encoding::Pseudo || is_short && target.has(Feature::Literals64Bit) {
            // A pseudo-instruction is split into halves before anything is encoded.
            Some(Constant { bits: imm as u64, literal: Some(low) })
        } else if ty == ValueType::F64 {
            let (dword, rest) = if self.dialect >= Dialect(18) { (high, low) } else { (low, high) };
            (rest == 0).then_some(Constant { bits: u64::from(dword) << 32, literal: Some(dword) })
        } else {
            let bits = if self.has_word("I64") { low as i32 as u64 } else { low.into() };
            (high == 0 || i32::try_from(imm).is_ok()).then_some(Constant { bits, literal: Some(low) })
        }
    }

    fn packed_constant(&self, ty: ValueType, accepts: Accepts, imm: i64, target: Target) -> Constant {
        let dword = imm as u32;
        let literals = target.has(Feature::Vop3Literal) && accepts.contains(Accepts::LITERAL);
        // From gfx11, this one operation repeats an inline constant in the high half.
        let repeats = self.operation == "V_PK_FMAC_F16" && target.generation() >= Generation::Gfx11;
        let constant = if self.dialect < Dialect(18) && (dword <= 0xffff || !literals) {
            ty.encode16(imm, target)
        } else if repeats && self.dialect >= Dialect(22) {
            if dword >> 16 == dword & 0xffff { ty.encode16(imm, target) } else { Constant::literal(dword) }
        } else {
            ty.encode32(dword, target)
        };
        if repeats && constant.literal.is_none() {
            Constant::inline((constant.bits & 0xffff) * 0x1_0001)
        } else {
            constant
        }
    }

    /// An immediate that makes the operand at `index` read exactly `bits` of its type, as an inline constant if one does.
    ///
    /// The high half of a 16-bit operand is left open.
    pub fn immediate_for(&self, index: usize, bits: u64, target: Target) -> Option<i64> {
        use ValueType::*;
        let spec = self.operands.get(index)?;
        let (mask, signed) = match spec.ty {
            I16 | F16 | Bf16 => (0xffff, (bits as i16).into()),
            I64 | F64 | PackedI32 | PackedF32 => (u64::MAX, bits as i64),
            LaneMask | Untyped if spec.bits_on(target) == 64 => (u64::MAX, bits as i64),
            _ => (0xffff_ffff, (bits as i32).into()),
        };
        let unsigned = (bits & mask) as i64;
        let exact = |&imm: &i64| self.constant(index, imm, target).is_some_and(|it| (it.bits ^ bits) & mask == 0);
        let prefer_signed = (-16..0).contains(&signed) || mask == 0xffff_ffff;
        if prefer_signed { [signed, unsigned] } else { [unsigned, signed] }.into_iter().find(exact)
    }
}
