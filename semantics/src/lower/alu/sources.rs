//! The way from a source operand to the value that an operation sees.
//!
//! In order: the register or constant is read, DPP moves it between lanes, SDWA or `op_sel` picks a part of it, and then
//! come the absolute value and the negation.

use gcn_tv_mir::{Dialect, Encoding, Feature, OperandSpec, PhysReg, Role, ValueType};

use crate::float::Format;
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::lower::lanes::Route;
use crate::lower::place::Kind;
use crate::lower::real::Real;

// The bits of a `srcN_modifiers` operand. They are read here afresh, so as to share no mistake with the optimizer.
pub(super) const NEG: u64 = 1;
/// On a packed source, it negates the high half.
pub(super) const ABS: u64 = 2;
pub(super) const OP_SEL: u64 = 4;
/// On the first source of an instruction that is not packed, it selects the result's half.
pub(super) const OP_SEL_HI: u64 = 8;
/// Before LLVM 21, [`NEG`] stands for it on integer sources.
const SEXT: u64 = 16;

pub(super) fn format_of(ty: ValueType) -> Option<Format> {
    match ty {
        ValueType::F16 => Some(Format::F16),
        ValueType::F32 => Some(Format::F32),
        ValueType::F64 => Some(Format::F64),
        _ => None,
    }
}

pub(super) fn is_float(ty: ValueType) -> bool {
    use ValueType::{Bf16, PackedBf16, PackedF16, PackedF32};
    format_of(ty).is_some() || matches!(ty, Bf16 | PackedF16 | PackedBf16 | PackedF32)
}

/// The size of an operand's value, which may be less than that of its register.
pub(super) fn width_of(spec: &OperandSpec) -> u8 {
    match spec.ty {
        ValueType::I16 | ValueType::F16 | ValueType::Bf16 => 16,
        _ => spec.bits.clamp(32, 64) as u8,
    }
}

/// The lowest bit and the width of the part of a dword that an SDWA selector names.
pub(super) fn selected_part(cx: Context, role: Role) -> (u8, u8) {
    match cx.field(role) {
        _ if !cx.has(role) => (0, 32),
        byte @ 0..=3 => (byte as u8 * 8, 8),
        word @ 4..=5 => ((word as u8 - 4) * 16, 16),
        6 => (0, 32),
        _ => cx.give_up((0, 32)),
    }
}

/// The sources of an instruction.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub(super) cx: Context<'a>,
    /// The source that DPP moves.
    route: Option<(Role, Route<'a>)>,
    /// In a packed instruction, whether the result's high half is being computed.
    half: Option<bool>,
}

impl<'a> Sources<'a> {
    pub(super) fn new(cx: Context<'a>, route: Option<(Role, Route<'a>)>) -> Self {
        Self { cx, route, half: None }
    }

    pub(super) fn half(cx: Context<'a>, high: bool) -> Self {
        Self { cx, route: None, half: Some(high) }
    }

    pub(super) fn modifiers(self, role: Role) -> u64 {
        role.modifiers().map_or(0, |modifiers| self.cx.field(modifiers))
    }

    /// Whether integer results saturate.
    pub(super) fn clamps(self) -> bool {
        self.cx.field(Role::Clamp) != 0
    }

    /// A source before any part of it is picked.
    pub(super) fn whole(self, role: Role, width: u8) -> Bits<'a> {
        match self.route {
            Some((moved, route)) if moved == role => route.fetch(self.cx, role, width),
            // LLVM lists no accumulator for `V_PK_FMAC_F16`.
            _ if role == Role::Src2 && self.half.is_some() && !self.cx.has(role) => self.cx.source(Role::Dst, width),
            _ => self.cx.source(role, width),
        }
    }

    /// The half of a 16-bit source that `high` picks. A 16-bit register is its own half.
    pub(super) fn pick(self, role: Role, high: bool) -> Bits<'a> {
        let is_half = || self.cx.register_at(self.cx.position(role)).is_some_and(|place| place.halves == 1);
        if high && !is_half() { self.whole(role, 32).high(16) } else { self.whole(role, 16) }
    }

    /// A source's part of `width` bits, and those of [`NEG`] and [`ABS`] that are still to be applied to it.
    fn part(self, role: Role, width: u8, is_float: bool) -> (Bits<'a>, u64) {
        let (cx, modifiers) = (self.cx, self.modifiers(role));
        if let Some(high) = self.half {
            let (select, negate) = if high { (OP_SEL_HI, ABS) } else { (OP_SEL, NEG) };
            let upper = if cx.inst.opcode.encoding == Encoding::Packed { modifiers & select != 0 } else { high };
            // gfx1250 gives the low dword of a scalar to both halves.
            let is_scalar = || cx.register_at(cx.position(role)).is_some_and(|place| place.kind == Kind::Scalar);
            let upper = upper && !(width == 32 && cx.target_has(Feature::Gfx1250Insts) && is_scalar());
            let bits = self.whole(role, width * 2).field(if upper { width } else { 0 }, width);
            return (bits, if modifiers & negate != 0 { NEG } else { 0 });
        }
        if cx.inst.opcode.encoding == Encoding::Sdwa && role != Role::Src2 {
            let sext = if cx.function().dialect >= Dialect(21) { SEXT } else { NEG };
            // The select of a float source has no bit for it, and that of `V_CNDMASK_B32` has one only where it is its own.
            let is_integer = !is_float || (sext == SEXT && cx.inst.opcode.facts.stem == "CNDMASK");
            let (low, size) = selected_part(cx, if role == Role::Src0 { Role::Src0Sel } else { Role::Src1Sel });
            let bits = self.whole(role, 32).field(low, size).extend(width, is_integer && modifiers & sext != 0);
            return (bits, if is_float { modifiers } else { modifiers & !sext } & (NEG | ABS));
        }
        let bits = match (width, cx.has(Role::OpSel) && modifiers & OP_SEL != 0) {
            (16, high) => self.pick(role, high),
            (_, false) => self.whole(role, width),
            (_, true) => cx.give_up(self.whole(role, width)),
        };
        (bits, modifiers & (NEG | ABS))
    }

    pub(super) fn int(self, role: Role, width: u8) -> Bits<'a> {
        match self.part(role, width, false) {
            (bits, 0) => {
                self.cx.note_source(|| bits);
                bits
            }
            (bits, _) => self.cx.give_up(bits),
        }
    }

    pub(super) fn real(self, role: Role, format: Format) -> Real<'a> {
        let (bits, modifiers) = self.part(role, format.width(), true);
        self.cx.note_source(|| self.cx.real(bits, format).abs().bits);
        signed(self.cx.real(bits, format), modifiers)
    }

    /// A source of an operation that is not known, and the modifiers that are left for it to apply.
    pub(super) fn opaque(self, role: Role) -> (Bits<'a>, u64) {
        let (cx, modifiers) = (self.cx, self.modifiers(role));
        let Some(spec) = cx.inst.opcode.spec(role) else { return cx.give_up((cx.always(), 0)) };
        let encoding = cx.inst.opcode.encoding;
        match format_of(spec.ty) {
            Some(format) if encoding == Encoding::Sdwa || (modifiers <= NEG | ABS && !cx.has(Role::OpSelHi)) => {
                (self.real(role, format).bits, 0)
            }
            None if encoding == Encoding::Sdwa || (modifiers == 0 && !cx.has(Role::OpSelHi)) => {
                (self.int(role, width_of(spec)), 0)
            }
            None if modifiers <= NEG | ABS && width_of(spec) == 16 && !cx.has(Role::OpSelHi) => {
                (self.whole(role, spec.bits.max(16) as u8).low(16), modifiers)
            }
            _ => (self.whole(role, spec.bits.max(16) as u8), modifiers),
        }
    }

    /// The lane's bit of the mask that is the third source, or else in VCC.
    pub(super) fn condition(self) -> Bits<'a> {
        let cx = self.cx;
        match cx.inst.opcode.implicit_uses.contains(&PhysReg::VCC) {
            true => cx.lane_bit(cx.implied(cx.function().target.vcc())),
            false => cx.mask_operand_bit(cx.position(Role::Src2)),
        }
    }
}

/// Applies [`ABS`], and then [`NEG`].
pub(super) fn signed(value: Real, modifiers: u64) -> Real {
    let value = if modifiers & ABS != 0 { value.abs() } else { value };
    if modifiers & NEG != 0 { -value } else { value }
}
