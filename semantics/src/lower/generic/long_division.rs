//! The sequence by which llc divides integers. Like the [other sequences](super::expansions), it is an assumption.

use super::Wide;
use super::expansions::{multiply_add, reciprocal, rests_on_lemma};
use super::integer::high_product;
use crate::float::{FloatFunction, Format, mode};
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::lower::real::Real;

/// The quotient and the remainder of unsigned numbers of 32 or 64 bits.
///
/// A float gives a reciprocal of `b` in fixed point, which Newton's method refines. The quotient by it is at most 2 too small.
pub(super) fn divide<'a>(cx: Context<'a>, a: Bits<'a>, b: Bits<'a>) -> [Bits<'a>; 2] {
    rests_on_lemma(cx);
    let high_part = |a: Bits<'a>, b: Bits<'a>| {
        let usual = high_product(&a.into(), &b.into(), false).bits(0, a.width.into());
        cx.either([usual].into_iter().chain((a.width == 64).then(|| by_columns(a, b))).collect()).waypoint()
    };
    let (mut inverse, negated) = (fixed_reciprocal(cx, b), (b.constant(0, b.width) - b).waypoint());
    for _ in 0..b.width / 32 {
        inverse = (inverse + high_part(inverse, (negated * inverse).waypoint())).waypoint();
    }
    let estimate = high_part(a, inverse);
    let rest = (a - (b * estimate).waypoint()).waypoint();
    let choose = |when, then: Bits<'a>, otherwise: Bits<'a>| {
        let [then, otherwise] = [then, otherwise].map(|it| Wide::from(it.waypoint()));
        Wide::select(when, &then, &otherwise).bits(0, b.width.into())
    };
    if b.width == 32 {
        let correct = |[quotient, rest]: [Bits<'a>; 2], _| {
            [choose(rest.below(b), quotient, quotient + 1), choose(rest.below(b), rest, rest - b)].map(Bits::waypoint)
        };
        return (0..2).fold([estimate, rest], correct);
    }
    let less = (rest - b).waypoint();
    let is_below = |it: Bits<'a>| {
        it.high(32).equals(b.high(32)).select(it.low(32).below(b.low(32)), it.high(32).below(b.high(32)))
    };
    let corrected = |[exact, one_off, two_off]: [Bits<'a>; 3]| {
        choose(is_below(rest), exact, choose(is_below(less), one_off, two_off))
    };
    [corrected([estimate, estimate + 1, estimate + 2]), corrected([rest, less, less - b])]
}

/// A little less than 2 to the power of its width, over `b`.
fn fixed_reciprocal<'a>(cx: Context<'a>, b: Bits<'a>) -> Bits<'a> {
    let to_float = |dword| cx.real(dword, Format::F32).apply(FloatFunction::FromUnsigned, &[]);
    let to_dword = |number: Real<'a>| number.query(FloatFunction::ToUnsigned, &[], 32);
    let low = to_float(b.low(32));
    let number = |bits| low.number(f32::from_bits(bits).into());
    if b.width == 32 {
        return to_dword(reciprocal(cx, low) * number(0x4f7f_fffe));
    }
    let scaled =
        reciprocal(cx, multiply_add(cx, [to_float(b.high(32)), number(0x4f80_0000), low])) * number(0x5f7f_fffc);
    let upper = (scaled * number(0x2f80_0000)).round(mode::TOWARD_ZERO);
    to_dword(upper).above(to_dword(multiply_add(cx, [upper, number(0xcf80_0000), scaled])))
}

/// The high half of an unsigned product of 64 bits as GlobalISel adds it up: a column of dwords at a time.
fn by_columns<'a>(a: Bits<'a>, b: Bits<'a>) -> Bits<'a> {
    let [a, b] = [a, b].map(|it| [it.low(32), it.high(32)]);
    let (low, high) =
        (|i: usize, j: usize| a[i] * b[j], |i: usize, j: usize| (a[i].resize(64) * b[j].resize(64)).high(32));
    let column = |first: Bits<'a>, rest: &[Bits<'a>]| {
        rest.iter().fold((first, first.constant(0, 32)), |(sum, carries), &next| {
            let carry = (sum.resize(33) + next.resize(33)).high(1);
            (sum + next, carries + carry.select(sum.constant(1, 32), 0))
        })
    };
    let (_, carries) = column(low(1, 0), &[low(0, 1), high(0, 0)]);
    let (third, carries) = column(low(1, 1), &[high(1, 0), high(0, 1), carries]);
    (high(1, 1) + carries).above(third)
}
