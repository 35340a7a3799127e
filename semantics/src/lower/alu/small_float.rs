//! Conversions to and from bf16 and the floats of 8 and 4 bits, with or without a scale; and arithmetic on bf16.
//!
//! Those that round at random, and those of 32 values at once, are shaped.

use gcn_tv_mir::Role::{self, Src0, Src1, Src2};
use gcn_tv_mir::{Feature, Generation, Number, Type};

use super::ieee_format;
use super::results::Outcome;
use super::sources::{ABS, NEG, OP_SEL, OP_SEL_HI, Sources, signed};
use crate::float::{Format, mode};
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::lower::real::Real;
use crate::model::{Minifloat, Model, UNIT_SCALE};
use crate::program::Nature;

pub(super) fn conversion(x: Sources) -> Option<Outcome> {
    let (cx, opcode) = (x.cx, x.cx.inst.opcode);
    let (is_scaled, count) = match opcode.facts.stem {
        _ if cx.field(Role::Clamp) | cx.field(Role::Omod) != 0 => return None,
        "CVT" => (false, 1),
        "CVT_PK" => (false, 2),
        "CVT_SCALEF32" => (true, 1),
        "CVT_SCALEF32_PK" => (true, 2),
        _ => return None,
    };
    let &[to, from] = opcode.facts.types else { return None };
    let wide =
        |ty: Type| ieee_format(ty).or(((ty.number, ty.width) == (Number::BrainFloat, 16)).then_some(Format::Bf16));
    // The forms that only gfx1250 has place their bytes in ways of their own.
    if cx.target_has(Feature::Gfx1250Insts) && [to, from].into_iter().any(|ty| wide(ty) == Some(Format::F16)) {
        return None;
    }
    let is_fnuz = cx.generation() == Generation::Gfx9 && !cx.target_has(Feature::Gfx950Insts);
    let small = |ty: Type| match (ty.number, ty.width) {
        (Number::SmallFloat, 8) => Some(if is_fnuz { Minifloat::Fp8Fnuz } else { Minifloat::Fp8 }),
        (Number::BrainFloat, 8) => Some(if is_fnuz { Minifloat::Bf8Fnuz } else { Minifloat::Bf8 }),
        (Number::SmallFloat, 4) => Some(Minifloat::Fp4),
        _ => None,
    };
    // Only the exponent counts, which the sign's modifiers leave alone.
    let scale = |role| if is_scaled { x.whole(role, 32).field(23, 8) } else { cx.constant(UNIT_SCALE, 8) };
    let bits = match (wide(to), small(to), wide(from), small(from)) {
        (Some(to), _, _, Some(from)) if to.width() * count >= 32 => widened(x, from, to, count, scale(Src1))?,
        (_, Some(to), Some(from), _) if count == 2 => {
            narrowed(x, from, to, scale(if from == Format::F32 { Src2 } else { Src1 }))?
        }
        (Some(Format::Bf16), _, Some(Format::F32), _) if count == 2 => {
            Bits::join([Src0, Src1].map(|role| to_bf16(cx, x.real(role, Format::F32))))
        }
        _ => return None,
    };
    Some(Outcome::clamped(bits))
}

/// One half of `V_CVT_PK_BF16_F32`.
pub(in crate::lower) fn to_bf16<'a>(cx: Context<'a>, source: Real<'a>) -> Bits<'a> {
    let rounded = source.convert(Format::Bf16, source.mode & !mode::ROUNDING).bits;
    // It is not said whether denormals are flushed, nor whether `FP16_OVFL` counts.
    let is_tiny = (source.bits & Format::F32.infinity()).equals(0) & source.abs().bits.is_nonzero();
    cx.unless_open(is_tiny | source.saturates, "to Bf16", &[source.bits, cx.mode_fields()], rounded)
}

/// Sums and products of pairs of bf16. They round to nearest and keep denormals, whatever the mode.
pub(super) fn packed_arithmetic(cx: Context) -> Option<()> {
    let opcode = cx.inst.opcode;
    let is_plain = cx.field(Role::Clamp) == 0 && cx.saturates_f16().as_constant() == Some(0);
    opcode.source_type().filter(|ty| is_plain && (ty.number, ty.width) == (Number::BrainFloat, 16))?;
    let half = |high| {
        let source = |role| {
            Sources::half(cx, high).real(role, Format::Bf16).under(mode::ROUNDING | mode::DENORMALS, mode::DENORMALS)
        };
        let result = match opcode.facts.stem {
            "ADD" => source(Src0) + source(Src1),
            "MUL" => source(Src0) * source(Src1),
            "FMA" => source(Src0).fused(source(Src1), source(Src2)),
            _ => return None,
        };
        Some(Outcome::from(result).modified(cx))
    };
    cx.write(cx.result(Role::Dst), Bits::join([half(false)?, half(true)?]));
    Some(())
}

fn converted<'a>(cx: Context<'a>, model: Model, args: &[Bits<'a>], width: u8) -> Bits<'a> {
    let results = cx.core(&format!("{model:?}"), args, None, Nature::Modelled(model));
    let args = [args, &[cx.mode_fields()]].concat();
    cx.unless_open(results.get(1, 1), &format!("open {model:?}"), &args, results.get(0, width))
}

fn selects(x: Sources, role: Role) -> u8 {
    (x.modifiers(role) & OP_SEL != 0).into()
}

fn widened<'a>(x: Sources<'a>, from: Minifloat, to: Format, count: u8, scale: Bits<'a>) -> Option<Bits<'a>> {
    let (cx, width) = (x.cx, from.width() * count);
    let packed = match (cx.has(Role::Src1), cx.has(Role::ByteSel), width) {
        (true, ..) if x.modifiers(Src0) & !OP_SEL != 0 => return None,
        (true, _, 8) => x.whole(Src0, 32).field(8 * (selects(x, Src0) | selects(x, Src1) << 1), 8),
        (true, _, _) if selects(x, Src1) == 0 => x.pick(Src0, selects(x, Src0) != 0),
        (true, ..) => return None,
        (_, true, _) => x.int(Src0, 32).field(8 * (cx.field(Role::ByteSel) & 3) as u8, 8),
        _ => x.int(Src0, 16).low(width),
    };
    Some(Bits::join(
        packed.split(from.width()).map(|bits| converted(cx, Model::Widen(from, to), &[bits, scale], to.width())),
    ))
}

fn narrowed<'a>(x: Sources<'a>, from: Format, to: Minifloat, scale: Bits<'a>) -> Option<Bits<'a>> {
    let cx = x.cx;
    let sources: Vec<_> = match from {
        _ if selects(x, Src0) | selects(x, Src1) != 0 => return None,
        Format::F32 => [Src0, Src1].map(|role| signed(cx.real(x.whole(role, 32), from), x.modifiers(role)).bits).into(),
        _ if x.modifiers(Src0) & (NEG | ABS) == 0 => x.whole(Src0, 32).split(16).collect(),
        _ => return None,
    };
    let narrow = |bits| converted(cx, Model::Narrow(from, to), &[bits, scale, cx.saturates_f16()], to.width());
    let pair = Bits::join(sources.into_iter().map(narrow));
    if cx.register_at(cx.position(Role::Dst))?.halves == 1 {
        return Some(pair);
    }
    let high = u8::from(x.modifiers(Src0) & OP_SEL_HI != 0);
    let place = match pair.width {
        8 if cx.has(Src2) => high << 1 | selects(x, Src2),
        16 if selects(x, Src2) == 0 => high,
        _ => return None,
    };
    let old = cx.source_at(cx.tied()?, 32);
    Some(Bits::join(old.split(pair.width).zip(0..).map(|(kept, index)| if index == place { pair } else { kept })))
}
