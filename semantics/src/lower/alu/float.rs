//! Floating-point operations, scalar and vector.

use gcn_tv_mir::Role::{self, Imm, Src0, Src1, Src2};
use gcn_tv_mir::{Generation, Number, Traits};

use super::compare::{GREATER_OR_EQUAL, float_relation};
use super::results::Outcome;
use super::sources::{OP_SEL, OP_SEL_HI, Sources, signed};
use super::{Typed, ieee_format};
use crate::float::{FloatFunction, Format, mode};
use crate::lower::bits::Bits;
use crate::lower::context::{Context, Results};
use crate::lower::real::Real;
use crate::model::{Approximation, Model};
use crate::program::Nature;

pub(super) fn operation<'a>(x: Sources<'a>, name: Typed) -> Option<Outcome<'a>> {
    use FloatFunction::{Exponent, FixQuotient, Fraction, Mantissa, Scale, ScaledMultiplyAdd};
    if x.cx.inst.opcode.is(Traits::CONVERTS) {
        return conversion(x, name);
    }
    let (cx, format) = (x.cx, name.format()?);
    let [a, b, c, k] = [Src0, Src1, Src2, Imm].map(|role| move || x.real(role, format));
    let [min, max] = [FloatFunction::Min, FloatFunction::Max].map(|function| move |a, b| extreme(cx, function, a, b));
    let [minimum, maximum] = [min, max].map(|extreme| move |a, b| propagating_nans(extreme(a, b), a, b));
    let approximate = |function| approximate(cx, name.stem.trim_end_matches("_IFLAG"), function, a());
    Some(Outcome::from(match name.stem {
        "ADD" => a() + b(),
        "SUB" => a() - b(),
        "SUBREV" => b() - a(),
        "MUL" => a() * b(),
        "MUL_LEGACY" => legacy_product(a(), b()),
        "FMA" | "FMAC" => a().fused(b(), c()),
        "FMAAK" => a().fused(b(), k()),
        "FMAMK" => a().fused(k(), b()),
        "FMA_LEGACY" | "FMAC_LEGACY" => {
            let (a, b, c) = (a(), b(), c());
            c.with_bits(has_zero(a, b).select(c.bits, a.fused(b, c).bits))
        }
        "MAD" | "MAC" => flushing(a()) * b() + c(),
        "MADAK" => flushing(a()) * b() + k(),
        "MADMK" => flushing(a()) * k() + b(),
        "MAD_LEGACY" | "MAC_LEGACY" => legacy_product(flushing(a()), flushing(b())) + c(),
        _ if cx.inst.opcode.is(Traits::MIXED) => {
            let [a, b, c] = [Src0, Src1, Src2].map(|role| mixed_source(x, role));
            let is_fused = matches!(name.stem, "FMA_MIX" | "FMA_MIXLO" | "FMA_MIXHI");
            let sum = if is_fused { a.fused(b, c) } else { flushing(a) * b + c };
            if format == Format::F32 { sum } else { converted(cx, cx.real(sum.bits, Format::F32), format) }
        }

        "MIN" | "MIN_NUM" => min(a(), b()),
        "MAX" | "MAX_NUM" => max(a(), b()),
        "MIN3" | "MIN3_NUM" => min(min(a(), b()), c()),
        "MAX3" | "MAX3_NUM" => max(max(a(), b()), c()),
        "MINMAX" => max(min(a(), b()), c()),
        "MAXMIN" => min(max(a(), b()), c()),
        "MED3" => median(cx, [a(), b(), c()]),
        "MINIMUM" => minimum(a(), b()),
        "MAXIMUM" => maximum(a(), b()),
        "MINIMUM3" => minimum(minimum(a(), b()), c()),
        "MAXIMUM3" => maximum(maximum(a(), b()), c()),
        "MINIMUMMAXIMUM" => maximum(minimum(a(), b()), c()),
        "MAXIMUMMINIMUM" => minimum(maximum(a(), b()), c()),

        "RNDNE" => a().round(0),
        "CEIL" => a().round(mode::UP),
        "FLOOR" => a().round(mode::DOWN),
        "TRUNC" => a().round(mode::TOWARD_ZERO),
        "FRACT" if cx.generation() == Generation::Gfx6 => {
            // LLVM bounds the result itself there.
            let (fraction, one) = (a().apply(Fraction, &[]).bits, a().number(1.0).bits);
            let is_rounded = (fraction + 1).equals(one) & !cx.perhaps("V_FRACT stays below 1");
            a().with_bits(if_finite_on_gfx6(cx, a(), is_rounded.select(one, fraction)))
        }
        "FRACT" => a().apply(Fraction, &[]),
        "LDEXP" => a().apply(Scale, &[x.int(Src1, name.width.min(32)).extend(32, true)]),
        "FREXP_MANT" => {
            let a = a();
            a.with_bits(if_finite_on_gfx6(cx, a, a.apply(Mantissa, &[]).bits))
        }
        "FREXP_EXP" => {
            let a = a();
            return Some(if_finite_on_gfx6(cx, a, a.query(Exponent, &[], 32).low(name.width.min(32))).into());
        }
        // What it does to denormals where they are flushed is not known.
        "PACK" if cx.float_mode(format).as_constant()? & mode::DENORMALS == mode::DENORMALS => {
            return Some(b().bits.above(a().bits).into());
        }

        "CUBEID" | "CUBESC" | "CUBETC" | "CUBEMA" => cube(name.stem, a(), b(), c()),

        "RCP" | "RCP_IFLAG" => approximate(Approximation::Reciprocal),
        "RSQ" => approximate(Approximation::ReciprocalRoot),
        "SQRT" => approximate(Approximation::Root),
        "EXP" => approximate(Approximation::Exponential),
        "LOG" => approximate(Approximation::Logarithm),
        "SIN" => approximate(Approximation::Sine),
        "COS" => approximate(Approximation::Cosine),
        "DIV_SCALE" => {
            let (scaled, scales_quotient) = division_scale(cx, [a(), b(), c()]);
            return Some(Outcome::from(scaled).with_carry(scales_quotient));
        }
        // It takes denormals whatever the mode.
        "DIV_FMAS" => {
            let (a, b, c) = (a().under(mode::INPUT_DENORMALS, mode::INPUT_DENORMALS), b(), c());
            a.with_bits(x.condition().select(a.apply(ScaledMultiplyAdd, &[b.bits, c.bits]).bits, a.fused(b, c).bits))
        }
        "DIV_FIXUP" => {
            let (a, b, c) = (a(), b().bits, c().bits);
            let quotient = Real { saturates: cx.constant(0, 1), ..a }.apply(FixQuotient, &[b, c]);
            let saturates = if format == Format::F16 { a.saturates } else { quotient.saturates };
            a.with_bits(cx.unless_open(saturates, "saturating quotient", &[a.bits, b, c, a.mode], quotient.bits))
        }
        _ => return None,
    }))
}

/// The result of the instruction with this `stem`, which is known only closely.
pub(in crate::lower) fn approximate<'a>(cx: Context<'a>, stem: &str, function: Approximation, a: Real<'a>) -> Real<'a> {
    let args = [a.bits, a.mode, a.saturates];
    let args = &args[..if a.format == Format::F16 { 3 } else { 2 }];
    a.with_bits(approximation(cx, stem, function, a.format, args).get(0, a.bits.width))
}

/// The results of `V_DIV_SCALE`.
pub(in crate::lower) fn division_scale<'a>(cx: Context<'a>, [a, b, c]: [Real<'a>; 3]) -> (Real<'a>, Bits<'a>) {
    let args = [a.bits, b.bits, c.bits, a.mode];
    let results = approximation(cx, "DIV_SCALE", Approximation::DivisionScale, a.format, &args);
    // LLVM says that gfx6 gives a condition that is of no use, and does without it for `f64`.
    let is_of_no_use =
        cx.generation() == Generation::Gfx6 && cx.inst.opcode.facts.stem == "DIV_SCALE" && a.bits.width == 64;
    let condition =
        if is_of_no_use { cx.core("the condition of V_DIV_SCALE", &args, None, Nature::Unmodelled) } else { results };
    (a.with_bits(results.get(0, a.bits.width)), condition.get(1, 1))
}

fn approximation<'a>(
    cx: Context<'a>,
    stem: &str,
    function: Approximation,
    format: Format,
    args: &[Bits<'a>],
) -> Results<'a> {
    cx.core(
        &format!("V_{stem}_F{}", format.width()),
        args,
        None,
        Nature::Modelled(Model::Approximate(function, format)),
    )
}

/// LLVM does not trust what gfx6 makes of an infinity or a NaN when it takes a number apart.
fn if_finite_on_gfx6<'a>(cx: Context<'a>, source: Real<'a>, result: Bits<'a>) -> Bits<'a> {
    if cx.generation() != Generation::Gfx6 {
        return result;
    }
    let infinity = source.format.infinity();
    cx.unless_open((source.bits & infinity).equals(infinity), cx.inst.opcode.operation, &[source.bits], result)
}

/// The unfused multiply-add has no denormals.
fn flushing(value: Real) -> Real {
    value.under(mode::DENORMALS, 0)
}

fn has_zero<'a>(a: Real<'a>, b: Real<'a>) -> Bits<'a> {
    a.equals(a.number(0.0)) | b.equals(b.number(0.0))
}

/// Zero times anything is +0.
fn legacy_product<'a>(a: Real<'a>, b: Real<'a>) -> Real<'a> {
    a.with_bits(has_zero(a, b).select(a.number(0.0).bits, (a * b).bits))
}

/// Before gfx9, minimum and maximum never flush.
pub(in crate::lower) fn extreme<'a>(cx: Context<'a>, function: FloatFunction, a: Real<'a>, b: Real<'a>) -> Real<'a> {
    let kept = if cx.generation() < Generation::Gfx9 { mode::DENORMALS } else { 0 };
    a.with_bits(a.under(kept, kept).apply(function, &[b.bits]).bits)
}

/// With a NaN among them, it is the minimum.
pub(in crate::lower) fn median<'a>(cx: Context<'a>, [a, b, c]: [Real<'a>; 3]) -> Real<'a> {
    let [min, max] = [FloatFunction::Min, FloatFunction::Max].map(|function| move |a, b| extreme(cx, function, a, b));
    let (smaller, ordered) = (min(a, b), a.is_number() & b.is_number() & c.is_number());
    a.with_bits(ordered.select(max(smaller, min(max(a, b), c)).bits, min(smaller, c).bits))
}

pub(in crate::lower) fn propagating_nans<'a>(result: Real<'a>, a: Real<'a>, b: Real<'a>) -> Real<'a> {
    result.with_bits((a.is_number() & b.is_number()).select(result.bits, (a + b).bits))
}

/// The face of a cube map that a direction points at, the coordinates on it, or twice the direction's largest component.
fn cube<'a>(stem: &str, x: Real<'a>, y: Real<'a>, z: Real<'a>) -> Real<'a> {
    let signed = |axis: Real<'a>, negative: Real<'a>, other: Real<'a>| {
        axis.less(x.number(0.0)).select(negative.bits, other.bits)
    };
    let face = |axis, first: f64| signed(axis, x.number(first + 1.0), x.number(first));
    let [on_x, on_y, on_z] = match stem {
        "CUBEID" => [face(x, 0.0), face(y, 2.0), face(z, 4.0)],
        "CUBESC" => [signed(x, z, -z), x.bits, signed(z, -x, x)],
        "CUBETC" => [(-y).bits, signed(y, -z, z), (-y).bits],
        _ => [x.bits, y.bits, z.bits],
    };
    let reaches = |a: Real<'a>, b: Real<'a>| float_relation(a.abs(), b.abs(), GREATER_OR_EQUAL);
    let chosen = x.with_bits((reaches(z, x) & reaches(z, y)).select(on_z, reaches(y, x).select(on_y, on_x)));
    // As a product, the result is flushed and its NaNs are free, like that of any other operation.
    chosen * x.number(if stem == "CUBEMA" { 2.0 } else { 1.0 })
}

/// An f32, or with `op_sel_hi` the f16 in the half that `op_sel` picks.
fn mixed_source(x: Sources, role: Role) -> Real {
    let (cx, modifiers) = (x.cx, x.modifiers(role));
    match modifiers & OP_SEL_HI {
        0 => signed(cx.real(x.whole(role, 32), Format::F32), modifiers),
        _ => converted(cx, signed(cx.real(x.pick(role, modifiers & OP_SEL != 0), Format::F16), modifiers), Format::F32),
    }
}

fn converted<'a>(cx: Context<'a>, value: Real<'a>, format: Format) -> Real<'a> {
    value.convert(format, cx.float_mode(format))
}

fn conversion<'a>(x: Sources<'a>, name: Typed) -> Option<Outcome<'a>> {
    let cx = x.cx;
    if let Some(byte) = ["CVT_UBYTE0", "CVT_UBYTE1", "CVT_UBYTE2", "CVT_UBYTE3"].iter().position(|&it| it == name.stem)
    {
        return Some(from_integer(cx, x.int(Src0, 32).field(8 * byte as u8, 8), false, Format::F32).into());
    }
    let (result, result_format) = (name.result?, name.result.and_then(ieee_format));
    let Some(format) = name.format() else {
        let to = result_format.filter(|_| name.stem == "CVT")?;
        return Some(from_integer(cx, x.int(Src0, name.width), name.is_signed(), to).into());
    };
    let integer = |role, signed, width| {
        let function = if signed { FloatFunction::ToSigned } else { FloatFunction::ToUnsigned };
        let whole = x.real(role, format).query(function, &[], 32);
        if width == 32 { whole } else { whole.extend(64, signed).saturate(width, signed) }
    };
    let halves = |rounding| {
        let mode = cx.float_mode(Format::F16) & !mode::ROUNDING | rounding;
        Outcome::clamped(Bits::join([Src0, Src1].map(|role| {
            let half = x.real(role, format).convert(Format::F16, mode);
            if x.clamps() {
                cx.real(half.bits, Format::F16).into_modifier().apply(FloatFunction::Clamp, &[])
            } else {
                half
            }
            .bits
        })))
    };
    let is_signed = result.number == Number::Signed;
    Some(match (name.stem, result_format) {
        ("CVT", Some(to)) => converted(cx, x.real(Src0, format), to).into(),
        ("CVT_HI", Some(to)) => converted(cx, cx.real(x.pick(Src0, true), format), to).into(),
        ("CVT", None) => integer(Src0, is_signed, result.width).into(),
        ("CVT_PK", None) if result.width == 16 => {
            Bits::join([Src0, Src1].map(|role| integer(role, is_signed, 16))).into()
        }
        ("CVT_PKRTZ" | "CVT_PK_RTZ", Some(Format::F16)) if cx.field(Role::Omod) == 0 => halves(mode::TOWARD_ZERO),
        ("CVT_PK", Some(Format::F16)) if cx.field(Role::Omod) == 0 => halves(0),
        _ => return None,
    })
}

fn from_integer<'a>(cx: Context<'a>, integer: Bits<'a>, signed: bool, format: Format) -> Real<'a> {
    let function = if signed { FloatFunction::FromSigned } else { FloatFunction::FromUnsigned };
    cx.real(integer.extend(32, signed), format).apply(function, &[])
}
