//! The sequences that stand for operations which the hardware lacks.
//!
//! Each is taken to compute its operation as exactly as LLVM asks. A proof may put it in the operation's place, and then
//! names that as an assumption. The host reference runs those of division, roots and conversions.

use std::f64::consts::{LN_2, LOG2_E, LOG10_2, TAU};

use gcn_tv_mir::{Feature, Generation, InstFlags};

use super::elements::Args;
use super::float::exact;
use crate::float::{FloatFunction, Format, mode};
use crate::lower::alu::{approximate, division_scale, first_one, to_bf16};
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::lower::real::Real;
use crate::model::{Approximation, Exact};
use crate::operator::Operator;
use crate::program::Assumption;

/// Zeros and positive infinity, as a mask of classes.
const OWN_ROOTS: u64 = 0x260;

pub(super) fn rests_on_lemma(cx: Context) {
    if cx.reading().chooses() {
        cx.assume(cx.always(), cx.always(), Assumption::Expansions);
    }
}

pub(super) fn reciprocal<'a>(cx: Context<'a>, a: Real<'a>) -> Real<'a> {
    approximate(cx, "RCP", Approximation::Reciprocal, a)
}

/// A step of a sequence, which llc gives the flags of the whole.
fn flagged<'a>(cx: Context<'a>, a: Real<'a>) -> Real<'a> {
    if cx.reading().chooses() { cx.flagged(a) } else { a }
}

fn in_format<'a>(cx: Context<'a>, a: Real<'a>, format: Format) -> Real<'a> {
    a.convert(format, cx.float_mode(format))
}

fn keeps_denormals(a: Real) -> bool {
    a.mode.as_constant().is_none_or(|it| it & mode::INPUT_DENORMALS != 0)
}

/// What `a / b` may be.
pub(super) fn quotients<'a>(x: &Args<'a>, a: Real<'a>, b: Real<'a>) -> Vec<Real<'a>> {
    let (cx, format, flags) = (x.cx, a.format, x.cx.inst.flags);
    if cx.is_relaxed() {
        return vec![a * reciprocal(cx, b)];
    }
    rests_on_lemma(cx);
    let mut forms = vec![match format {
        Format::F16 => half_quotient(cx, a, b),
        Format::F32 | Format::F64 => scaled_quotient(cx, a, b),
        Format::Bf16 => exact(cx, Exact::Quotient, &[a, b]),
    }];
    let is_loose = flags.contains(InstFlags::APPROXIMATE);
    if let Some(divisor) = b.as_constant() {
        let inverse = format.encode(divisor.recip());
        let is_normal = inverse & format.infinity() != 0 && inverse & format.infinity() != format.infinity();
        let is_power_of_two = divisor.to_bits() << 12 == 0;
        forms.extend(
            (is_normal && (is_power_of_two || is_loose || flags.contains(InstFlags::RECIPROCAL)))
                .then(|| a * a.number(divisor.recip())),
        );
    }
    // The reciprocal of a half is correctly rounded.
    if is_loose || format == Format::F16 {
        forms.extend(
            a.as_constant().filter(|it| it.abs() == 1.0).map(|one| reciprocal(cx, if one < 0.0 { -b } else { b })),
        );
    }
    if is_loose || format == Format::F16 && flags.contains(InstFlags::RECIPROCAL) {
        forms.extend([a * flagged(cx, reciprocal(cx, b)), a * reciprocal(cx, b)]);
    }
    if let Some(square) = x.source_of(1, "G_FSQRT").filter(|_| is_loose && format != Format::F64) {
        let inverse = approximate(cx, "RSQ", Approximation::ReciprocalRoot, square);
        forms.extend([a * inverse, a * flagged(cx, inverse)]);
        forms
            .extend(a.as_constant().filter(|it| it.abs() == 1.0).map(|one| if one < 0.0 { -inverse } else { inverse }));
    }
    if is_loose && format == Format::F64 {
        let refine = |r: Real<'a>| (-b).fused(r, a.number(1.0)).fused(r, r);
        let inverse = refine(refine(reciprocal(cx, b)));
        forms.push((-b).fused(a * inverse, a).fused(inverse, a * inverse));
    }
    forms
}

/// Newton's method on operands that are scaled clear of denormals.
fn scaled_quotient<'a>(cx: Context<'a>, a: Real<'a>, b: Real<'a>) -> Real<'a> {
    let ((divisor, _), (dividend, is_scaled)) = (division_scale(cx, [b, b, a]), division_scale(cx, [a, b, a]));
    let unflushed =
        |it: Real<'a>| if a.format == Format::F32 { it.under(mode::DENORMALS, mode::DENORMALS) } else { it };
    let mut inverse = unflushed(reciprocal(cx, divisor));
    let (negated, dividend) = (unflushed(-divisor), unflushed(dividend));
    for _ in 0..if a.format == Format::F64 { 2 } else { 1 } {
        inverse = negated.fused(inverse, a.number(1.0)).fused(inverse, inverse);
    }
    let mut quotient = dividend * inverse;
    if a.format == Format::F32 {
        quotient = negated.fused(quotient, dividend).fused(inverse, quotient);
    }
    let rest = a.with_bits(negated.fused(quotient, dividend).bits).under(mode::INPUT_DENORMALS, mode::INPUT_DENORMALS);
    let last = is_scaled.select(
        rest.apply(FloatFunction::ScaledMultiplyAdd, &[inverse.bits, quotient.bits]).bits,
        rest.fused(inverse, quotient).bits,
    );
    a.with_bits(last).apply(FloatFunction::FixQuotient, &[b.bits, a.bits])
}

/// A step of a sequence that llc leaves unfused where it has `V_MAD`. GlobalISel then keeps denormals as the mode says.
pub(super) fn multiply_add<'a>(cx: Context<'a>, [a, b, c]: [Real<'a>; 3]) -> Real<'a> {
    let unfused = [a.under(mode::DENORMALS, 0), a].into_iter().filter(|_| cx.target_has(Feature::MadMacF32));
    a.with_bits(cx.either([a.fused(b, c)].into_iter().chain(unfused.map(|a| a * b + c)).map(|it| it.bits).collect()))
}

fn half_quotient<'a>(cx: Context<'a>, a: Real<'a>, b: Real<'a>) -> Real<'a> {
    let [dividend, divisor] = [a, b].map(|it| in_format(cx, it, Format::F32));
    let negated = divisor.with_bits(cx.either(vec![in_format(cx, -b, Format::F32).bits, (-divisor).bits]));
    let inverse = reciprocal(cx, divisor);
    let first = dividend * inverse;
    let quotient = multiply_add(cx, [multiply_add(cx, [negated, first, dividend]), inverse, first]);
    let error = multiply_add(cx, [negated, quotient, dividend]) * inverse;
    let nudged = error.with_bits(error.bits & (Format::F32.sign() | Format::F32.infinity())) + quotient;
    in_format(cx, nudged, Format::F16).apply(FloatFunction::FixQuotient, &[b.bits, a.bits])
}

/// What the square root of `a` may be.
pub(super) fn roots<'a>(x: &Args<'a>, a: Real<'a>) -> Vec<Real<'a>> {
    let cx = x.cx;
    rests_on_lemma(cx);
    let (plain, half) = (|it| approximate(cx, "SQRT", Approximation::Root, it), a.number(0.5));
    // Goldschmidt's method gives the root, and half its reciprocal.
    let iterated = |it: Real<'a>| {
        let inverse = approximate(cx, "RSQ", Approximation::ReciprocalRoot, it);
        let (root, inverse) = (it * inverse, inverse * half);
        let error = (-inverse).fused(root, half);
        (root.fused(error, root), inverse.fused(error, inverse))
    };
    let refined = |it: Real<'a>, (root, inverse): (Real<'a>, Real<'a>)| (-root).fused(root, it).fused(inverse, root);
    let mut forms = match a.format {
        Format::F16 => vec![plain(a)],
        Format::Bf16 => vec![exact(cx, Exact::Root, &[a])],
        Format::F32 => {
            let is_small = a.less(a.number(2f64.powi(-96)));
            let scaled = a.select(is_small, a * a.number(2f64.powi(32)));
            let finish = |root: Real<'a>| {
                root.select(is_small, root * a.number(2f64.powi(-16)))
                    .select(scaled.is_in_classes(cx.constant(OWN_ROOTS, 16)), scaled)
            };
            let first = plain(scaled);
            let [below, above] = [u64::MAX, 1].map(|step| first.with_bits(first.bits + step));
            let [under, over] = [below, above].map(|it| (-it).fused(first, scaled));
            let zero = a.number(0.0);
            let nearest = first.select(under.less(zero) | under.equals(zero), below).select(zero.less(over), above);
            vec![finish(if keeps_denormals(a) { nearest } else { refined(scaled, iterated(scaled)) })]
        }
        Format::F64 => {
            let is_small = a.less(a.number(2f64.powi(-767)));
            let scale = |it: Real<'a>, power: i64| {
                it.apply(FloatFunction::Scale, &[is_small.select(cx.constant(power as u64, 32), 0)])
            };
            let scaled = scale(a, 256);
            let (root, inverse) = iterated(scaled);
            let root = refined(scaled, (refined(scaled, (root, inverse)), inverse));
            vec![scale(root, -128).select(scaled.is_in_classes(cx.constant(OWN_ROOTS, 16)), scaled)]
        }
    };
    if cx.inst.flags.contains(InstFlags::APPROXIMATE) && a.format == Format::F32 {
        forms.insert(0, plain(a));
    }
    forms
}

/// What an exponential, a logarithm, a sine or a cosine may be. LLVM does not say how exact these are.
pub(super) fn approximations<'a>(x: &Args<'a>, name: &str, a: Real<'a>) -> Vec<Real<'a>> {
    let cx = x.cx;
    if !matches!(a.format, Format::F16 | Format::F32) {
        return Vec::new();
    }
    rests_on_lemma(cx);
    [true, false]
        .into_iter()
        .flat_map(|has_flags| sequences(cx, name, a, &|it| if has_flags { flagged(cx, it) } else { it }))
        .collect()
}

fn sequences<'a>(cx: Context<'a>, name: &str, a: Real<'a>, step: &dyn Fn(Real<'a>) -> Real<'a>) -> Vec<Real<'a>> {
    let is_loose = cx.inst.flags.contains(InstFlags::APPROXIMATE);
    let scales = a.format == Format::F32 && keeps_denormals(a);
    let last_power = |it| approximate(cx, "EXP", Approximation::Exponential, it);
    let last_logarithm = |it| approximate(cx, "LOG", Approximation::Logarithm, it);
    let (power, logarithm) = (|it| step(last_power(it)), |it| step(last_logarithm(it)));
    // By a power of two where a condition holds, in the two forms that llc has for that.
    let scaled = |it: Real<'a>, when: Bits<'a>, power: i32| {
        [
            it.apply(FloatFunction::Scale, &[when.select(cx.constant(power as u64, 32), 0)]),
            it * it.choose(when, 2f64.powi(power), 1.0),
        ]
    };
    match name {
        "FEXP2" if scales => {
            let is_small = a.less(a.number(-126.0));
            let forms = scaled(power(step(a + a.choose(is_small, 64.0, 0.0))), is_small, -64);
            forms.into_iter().chain(is_loose.then(|| last_power(a))).collect()
        }
        "FEXP2" => vec![last_power(a)],
        "FLOG2" if scales => {
            let is_small = a.less(a.number(2f64.powi(-126)));
            let forms = scaled(a, is_small, 32).map(|it| logarithm(step(it)) - a.choose(is_small, 32.0, 0.0));
            forms.into_iter().chain(is_loose.then(|| last_logarithm(a))).collect()
        }
        "FLOG2" => vec![last_logarithm(a)],
        "FEXP" => {
            let plain = |it: Real<'a>| last_power(step(it * it.number(LOG2_E)));
            let is_small = a.less(a.number(f32::from_bits(0xc2ae_ac50).into()));
            match a.format {
                Format::F16 => [in_format(cx, plain(in_format(cx, a, Format::F32)), a.format)]
                    .into_iter()
                    .chain(is_loose.then(|| plain(a)))
                    .collect(),
                _ if !is_loose => vec![exponential(cx, a)],
                _ if !scales => vec![plain(a)],
                _ => {
                    let result = step(plain(a.select(is_small, step(a + a.number(64.0)))));
                    vec![result.select(is_small, step(result * a.number((-64f64).exp()))), plain(a)]
                }
            }
        }
        "FLOG" | "FLOG10" => {
            let unit = if name == "FLOG" { LN_2 } else { LOG10_2 };
            let is_small = a.less(a.number(2f64.powi(-126)));
            let sources = if scales { scaled(a, is_small, 32).to_vec() } else { Vec::new() };
            if is_loose || a.format == Format::F16 {
                let offset = a.choose(is_small, -32.0 * unit, 0.0);
                let forms = sources
                    .into_iter()
                    .map(step)
                    .flat_map(|it| [logarithm(it), last_logarithm(it)])
                    .flat_map(|it| [it.fused(a.number(unit), offset), it * a.number(unit) + offset]);
                return forms.chain([logarithm(a), last_logarithm(a)].map(|it| it * a.number(unit))).collect();
            }
            let parts = if name == "FLOG" { [0x3f31_7217, 0x3377_d1cf] } else { [0x3e9a_209a, 0x3284_fbcf] };
            let converted = |binary: Real<'a>| {
                let (high, low) = long_product(binary, parts);
                binary.select(binary.abs().less(a.number(f64::INFINITY)), high + low)
            };
            let offset = a.choose(is_small, 32.0 * unit, 0.0);
            let forms = sources.into_iter().map(|it| converted(logarithm(it)) - offset);
            forms.chain((!scales).then(|| converted(logarithm(a)))).collect()
        }
        "FSIN" | "FCOS" => {
            let turns = step(a * a.number(TAU.recip()));
            let turns =
                if cx.generation() < Generation::Gfx9 { turns.apply(FloatFunction::Fraction, &[]) } else { turns };
            let function = if name == "FSIN" { Approximation::Sine } else { Approximation::Cosine };
            vec![approximate(cx, &name[1..], function, turns)]
        }
        _ => Vec::new(),
    }
}

/// The product with a constant that is the sum of two floats: its rounded value, and the rest.
fn long_product(a: Real, parts: [u32; 2]) -> (Real, Real) {
    let [high, low] = parts.map(|bits| a.number(f32::from_bits(bits).into()));
    let product = a * high;
    (product, a.fused(low, a.fused(high, -product)))
}

/// The whole part of the binary exponent is split off first, so that no bit of the rest is lost.
fn exponential<'a>(cx: Context<'a>, a: Real<'a>) -> Real<'a> {
    let (high, low) = long_product(a, [0x3fb8_aa3b, 0x32a5_705f]);
    let whole = high.round(0);
    let result = approximate(cx, "EXP", Approximation::Exponential, high - whole + low)
        .apply(FloatFunction::Scale, &[whole.query(FloatFunction::ToSigned, &[], 32)]);
    let [least, most] = [0xc2ce_8ed0, 0x42b1_7218].map(|bits| a.number(f32::from_bits(bits).into()));
    result.select(a.less(least), a.number(0.0)).select(most.less(a), a.number(f64::INFINITY))
}

/// What `a` may be in another format.
pub(super) fn conversions<'a>(cx: Context<'a>, a: Real<'a>, to: Format) -> Vec<Real<'a>> {
    let mut forms = vec![in_format(cx, a, to)];
    let is_loose = cx.inst.flags.contains(InstFlags::APPROXIMATE);
    match (a.format, to) {
        _ if !cx.reading().chooses() => {}
        (Format::Bf16, Format::F32) => forms.push(cx.real(a.bits.above(cx.constant(0, 16)), to)),
        (Format::F16, Format::F64) => forms.push(in_format(cx, in_format(cx, a, Format::F32), to)),
        (Format::F64, Format::F16) if is_loose => forms.push(in_format(cx, in_format(cx, a, Format::F32), to)),
        (Format::F32, Format::Bf16) => {
            rests_on_lemma(cx);
            let rounded = a.bits.bit(16).resize(32) + a.bits + 0x7fff;
            forms.push(cx.real(a.is_number().select(rounded, a.bits | a.format.quiet()).high(16), to));
            forms.push(cx.real(to_bf16(cx, a), to));
        }
        _ => {}
    }
    forms
}

/// A 64-bit integer as a floating-point number.
pub(super) fn from_integer<'a>(cx: Context<'a>, a: Bits<'a>, signed: bool, format: Format) -> Option<Real<'a>> {
    let of_dword = |dword: Bits<'a>, signed| {
        cx.real(dword, format).apply(if signed { FloatFunction::FromSigned } else { FloatFunction::FromUnsigned }, &[])
    };
    let (high, low, dword) = (a.high(32), a.low(32), cx.constant(32, 32));
    rests_on_lemma(cx);
    match format {
        Format::F64 => Some(of_dword(high, signed).apply(FloatFunction::Scale, &[dword]) + of_dword(low, false)),
        // All but the leading 32 bits count only as one sticky bit.
        Format::F32 => {
            let distance = match signed {
                true => (first_one(high ^ high.shift_right(31, true), Operator::LeadingZeros) - 1)
                    .min((high ^ low).shift_right(31, true) + 32, false),
                false => first_one(high, Operator::LeadingZeros).min(32, false),
            };
            let normal = a << (distance.resize(64) & 63);
            Some(
                of_dword(normal.high(32) | normal.low(32).min(1, false), signed)
                    .apply(FloatFunction::Scale, &[dword - distance]),
            )
        }
        Format::F16 | Format::Bf16 => None,
    }
}

/// A number as a 64-bit integer, if it fits. A float has too few bits for the low half of a negative one.
pub(super) fn to_integer<'a>(cx: Context<'a>, a: Real<'a>, signed: bool) -> Option<Bits<'a>> {
    let rounds = ["G_FFLOOR", "G_FCEIL", "G_FRINT", "G_FNEARBYINT", "G_INTRINSIC_TRUNC", "G_INTRINSIC_ROUNDEVEN"];
    let is_whole = cx.producer(1).is_some_and(|it| rounds.contains(&it.inst.opcode.name));
    if !matches!(a.format, Format::F32 | Format::F64) {
        return None;
    }
    rests_on_lemma(cx);
    let forms = [a.round(mode::TOWARD_ZERO).bits].into_iter().chain(is_whole.then_some(a.bits));
    let (rounded, by_magnitude) = (a.with_bits(cx.either(forms.collect())), signed && a.format == Format::F32);
    let whole = if by_magnitude { rounded.abs() } else { rounded };
    let high = match a.format {
        Format::F64 => whole.apply(FloatFunction::Scale, &[cx.constant(-32_i64 as u64, 32)]),
        _ => whole * a.number(2f64.powi(-32)),
    };
    let high = high.round(mode::DOWN);
    let low = high.fused(a.number(-(2f64.powi(32))), whole).query(FloatFunction::ToUnsigned, &[], 32);
    let function = if signed && !by_magnitude { FloatFunction::ToSigned } else { FloatFunction::ToUnsigned };
    let result = high.query(function, &[], 32).above(low);
    let sign = if by_magnitude { rounded.bits.sign().extend(64, true) } else { cx.constant(0, 64) };
    Some((result ^ sign) - sign)
}
