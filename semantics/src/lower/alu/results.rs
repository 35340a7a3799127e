//! The way from an operation's outcome to the registers.
//!
//! In order: the instruction's flags loosen it, `omod` scales it, `clamp` bounds it, and SDWA or `op_sel` puts it in a
//! part of the destination. Lanes that DPP disables keep the tied source.

use gcn_tv_mir::{Encoding, Generation, InstFlags, PhysReg, Role, Traits};

use super::sources::{OP_SEL_HI, selected_part};
use crate::float::{FloatFunction, Format, mode};
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::lower::place::{Kind, Place};
use crate::lower::real::Real;
use crate::operator::ones;

/// What an operation computes. A single bit is a compare's.
#[derive(Clone, Copy)]
pub(super) struct Outcome<'a> {
    bits: Bits<'a>,
    /// Set for a floating-point result, which takes output modifiers.
    format: Option<Format>,
    /// Whether the operation has already heeded `clamp`.
    clamped: bool,
    carry: Option<Bits<'a>>,
}

impl<'a> From<Bits<'a>> for Outcome<'a> {
    fn from(bits: Bits<'a>) -> Self {
        // On a compare, `clamp` only asks for exceptions.
        Self { bits, format: None, clamped: bits.width == 1, carry: None }
    }
}

impl<'a> From<Real<'a>> for Outcome<'a> {
    fn from(real: Real<'a>) -> Self {
        Self { format: Some(real.format), ..real.bits.into() }
    }
}

impl<'a> Outcome<'a> {
    pub(super) fn clamped(bits: Bits<'a>) -> Self {
        Self { clamped: true, ..bits.into() }
    }

    pub(super) fn with_carry(self, carry: Bits<'a>) -> Self {
        Self { carry: Some(carry), ..self }
    }

    /// The result after the instruction's flags and output modifiers.
    pub(super) fn modified(self, cx: Context<'a>) -> Bits<'a> {
        let clamps = cx.field(Role::Clamp) != 0;
        cx.claim_flags(self.bits);
        let Some(format) = self.format else {
            return if clamps && !self.clamped { cx.give_up(self.bits) } else { self.bits };
        };
        let value = scaled(cx, loosened(cx, cx.real(cx.with_freedoms(self.bits), format)).into_modifier());
        if clamps { value.apply(FloatFunction::Clamp, &[]).bits } else { value.bits }
    }
}

/// The freedom that `nnan`, `ninf` and `nsz` give. Only the result is looked at, which grants no more than LLVM does.
pub(in crate::lower) fn loosened<'a>(cx: Context<'a>, value: Real<'a>) -> Real<'a> {
    let (bits, format, flags) = (value.bits, value.format, cx.inst.flags);
    let excluded = match (flags.contains(InstFlags::NO_NANS), flags.contains(InstFlags::NO_INFS)) {
        (true, true) => Some((bits & format.infinity()).equals(format.infinity())),
        (true, false) => Some(!value.is_number()),
        (false, true) => Some(value.abs().bits.equals(format.infinity())),
        (false, false) => None,
    };
    let any_zero = flags.contains(InstFlags::NO_SIGNED_ZEROS) || cx.lowering.ignores_zero_signs;
    let bits = if any_zero { bits.loosen(value.abs().bits.equals(0), format.sign()) } else { bits };
    value.with_bits(excluded.map_or(bits, |excluded| bits.loosen(excluded, ones(bits.width))))
}

/// `omod` flushes denormals and turns -0 into +0. Before gfx12 it is ignored in IEEE mode and where denormals are kept.
fn scaled<'a>(cx: Context<'a>, value: Real<'a>) -> Real<'a> {
    let factor = match cx.field(Role::Omod) & 3 {
        0 => return value,
        1 => 2.0,
        2 => 4.0,
        _ => 0.5,
    };
    let applies = match cx.generation() {
        Generation::Gfx12 => cx.always(),
        _ => (value.mode & (mode::IEEE | mode::OUTPUT_DENORMALS)).equals(0),
    };
    let product = (value.under(mode::OUTPUT_DENORMALS, 0) * value.number(factor)).bits;
    let product = product.equals(value.format.sign()).select(cx.constant(0, product.width), product);
    value.with_bits(applies.select(product, value.bits))
}

/// Writes an outcome where `enabled` is set.
pub(super) fn write<'a>(cx: Context<'a>, outcome: Outcome<'a>, enabled: Bits<'a>) {
    let (opcode, target) = (cx.inst.opcode, cx.function().target);
    let write_mask = |role, bit: Bits<'a>| {
        if cx.has(role) {
            cx.write_mask(cx.result(role), enabled & bit);
        } else if opcode.implicit_defs.contains(&PhysReg::VCC) {
            cx.write_mask(target.vcc().into(), enabled & bit);
        }
    };
    let value = outcome.modified(cx);
    if value.width == 1 {
        write_mask(Role::Dst, value);
        if opcode.implicit_defs.contains(&PhysReg::EXEC) {
            cx.write_mask(target.exec().into(), enabled & value);
        }
        return;
    }

    let result = cx.result(Role::Dst);
    let old = || cx.tied().and_then(|index| cx.register_at(index)).unwrap_or(result);
    let (first, value) = match opcode.encoding {
        Encoding::Sdwa if value.width <= 32 => (0, placed_by_sdwa(cx, value, old)),
        _ if value.width == 16 && result.halves > 1 => placed_in_half(cx, value, result, old),
        _ => (0, value),
    };
    let place = if value.width == 16 { result.part(first, 1) } else { result };
    if enabled.as_constant() == Some(1) {
        cx.write(place, value);
    } else if cx.tied().is_none() {
        // Without a tie, LLVM keeps nothing in the register.
        cx.undefine(place);
        cx.write_on(place, value, cx.lanes_of(place) & enabled);
    } else {
        let (old, width) = (cx.read(old().after(first), value.width), value.width.min(32));
        cx.write(
            place,
            Bits::join(value.split(width).zip(old.split(width)).map(|(new, old)| enabled.select(new, old))),
        );
    }
    if let Some(carry) = outcome.carry {
        write_mask(Role::CarryOut, carry);
    }
}

fn placed_by_sdwa<'a>(cx: Context<'a>, value: Bits<'a>, old: impl Fn() -> Place) -> Bits<'a> {
    const SIGN_EXTEND: u64 = 1;
    const PRESERVE: u64 = 2;
    let ((low, width), unused) = (selected_part(cx, Role::DstSel), cx.field(Role::DstUnused));
    let rest = if unused == PRESERVE && width < 32 { cx.read(old(), 32) } else { cx.constant(0, 32) };
    let mut bits = value.resize(width);
    if low + width < 32 {
        bits =
            if unused == SIGN_EXTEND { bits.extend(32 - low, true) } else { rest.high(32 - low - width).above(bits) };
    }
    if low > 0 { bits.above(rest.low(low)) } else { bits }
}

/// Settles the other half of a 16-bit result's register. Returns the half to write, and what to write from there on.
///
/// Where the hardware leaves the other half alone, it is undefined: LLVM takes the instruction to define the whole
/// register, and keeps nothing there.
fn placed_in_half<'a>(cx: Context<'a>, value: Bits<'a>, result: Place, old: impl Fn() -> Place) -> (u16, Bits<'a>) {
    let operation = cx.inst.opcode.operation;
    if cx.inst.opcode.is(Traits::MIXED) {
        let half = u16::from(matches!(cx.inst.opcode.facts.stem, "FMA_MIXHI" | "MAD_MIXHI"));
        cx.copy(result.part(1 - half, 1), old().part(1 - half, 1));
        return (half, value);
    }
    let zeroes = match cx.generation() {
        _ if result.kind == Kind::Scalar => true,
        Generation::Gfx9 => !cx.has(Role::OpSel) && !matches!(operation, "V_MAC_F16" | "V_MADAK_F16" | "V_MADMK_F16"),
        generation => generation < Generation::Gfx9,
    };
    if zeroes {
        return (0, value.resize(32));
    }
    let half = u16::from(cx.has(Role::OpSel) && cx.field(Role::Src0Modifiers) & OP_SEL_HI != 0);
    cx.undefine(result.part(1 - half, 1));
    (half, value)
}
