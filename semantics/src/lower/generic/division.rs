//! Integer division.
//!
//! The hardware has none. A run computes it by a [`Model`]. A proof takes one of 32 or 64 bits to be llc's sequence, and one by a
//! constant to be a product with a reciprocal, if [`is_exact`] shows that to hold for every dividend.

use gcn_tv_mir::InstFlags;

use super::elements::Args;
use super::integer::high_product;
use super::{Wide, long_division};
use crate::lower::context::Context;
use crate::model::Model;
use crate::operator::{self, ones};
use crate::program::Nature;

/// The widest division that a run can compute.
const MODELLED_WIDTH: u32 = 128;

pub(super) fn divide<'a>(x: &Args<'a>, signed: bool, wants_remainder: bool) -> Option<Wide<'a>> {
    let (cx, a, divisor) = (x.cx, x.get(0)?, x.peek(1)?);
    let b = Some(divisor.bits).filter(|b| b.width() == a.width())?;
    cx.requires(|| {
        let may_be_least = || a.equals(&a.least_signed()) | x.peek(0).map_or(cx.never(), |it| it.poison);
        let overflows = if signed { may_be_least() & b.equals(&b.number(-1)) } else { cx.never() };
        !(divisor.poison | b.is_zero() | overflows)
    });
    let magnitude = |value: &Wide<'a>| if signed { value.negated_if(value.sign()) } else { value.clone() };
    let general = |remainder| {
        let result = exact(cx, &magnitude(&a), &magnitude(&b), remainder);
        if signed { result.negated_if(if remainder { a.sign() } else { a.sign() ^ b.sign() }) } else { result }
    };
    if cx.inst.flags.contains(InstFlags::EXACT) {
        x.spoil(|| !general(true).is_zero());
    }
    let constant = b.as_constant().filter(|&it| it != 0 && (2..=64).contains(&x.width) && cx.reading().chooses());
    let Some(constant) = constant else {
        let Some((a, b)) = a.narrow().zip(b.narrow()).filter(|_| matches!(x.width, 32 | 64) && cx.reading().chooses())
        else {
            return Some(general(wants_remainder));
        };
        let signs = [a, b]
            .map(|it| if signed { it.shift_right(u64::from(it.width) - 1, true) } else { it.constant(0, it.width) });
        let [a, b] = [(a, signs[0]), (b, signs[1])].map(|(it, sign)| ((it + sign).waypoint() ^ sign).waypoint());
        let sign = if wants_remainder { signs[0] } else { signs[0] ^ signs[1] };
        return Some(((long_division::divide(cx, a, b)[usize::from(wants_remainder)] ^ sign) - sign).into());
    };
    let quotients = match signed {
        true => vec![by_signed_constant(&a, operator::signed(constant, x.width as u8))],
        false => by_unsigned_constant(&a, constant),
    };
    let quotient = cx.either(quotients.iter().filter_map(Wide::narrow).collect()).into();
    Some(if wants_remainder { a.subtract(&b.multiply(&quotient)) } else { quotient })
}

/// The unsigned quotient or remainder.
pub(super) fn exact<'a>(cx: Context<'a>, a: &Wide<'a>, b: &Wide<'a>, wants_remainder: bool) -> Wide<'a> {
    let width = a.width().max(MODELLED_WIDTH);
    let nature = if width == MODELLED_WIDTH { Nature::Modelled(Model::Division) } else { Nature::Unmodelled };
    let args = [a.extend(width, false).limbs(), b.extend(width, false).limbs()].concat();
    let results = cx.core("division", &args, None, nature);
    Wide::join((0..a.width().div_ceil(64)).map(|limb| results.get(2 * limb + u32::from(wants_remainder), 64)))
        .low(a.width())
}

/// Whether `x * ceil(2^shift / divisor) >> shift` is `x / divisor` for all `x` up to `most`. If `signed`, it must also
/// be one less than that for all negative `x` down to `-most - 1`.
///
/// The factor is too large by `excess / divisor`. That harms the largest `x` with the largest remainder first.
fn is_exact(divisor: u64, shift: u32, most: u64, signed: bool) -> bool {
    let (divisor, most) = (u128::from(divisor), u128::from(most));
    let excess = divisor - 1 - low_ones(shift) % divisor;
    let error = |most: u128| excess * most.checked_sub((most + 1) % divisor).unwrap_or(most);
    error(most) <= low_ones(shift) && (!signed || error(most + 1).saturating_sub(1) <= low_ones(shift))
}

fn low_ones(count: u32) -> u128 {
    u128::MAX >> (128 - count)
}

/// The least shift from `width` on at which a reciprocal [is exact](is_exact), and that reciprocal.
fn reciprocal(divisor: u64, width: u32, most: u64, signed: bool) -> (u32, u128) {
    let shift = (width..2 * width).find(|&shift| is_exact(divisor, shift, most, signed)).unwrap_or(2 * width);
    (shift - width, low_ones(shift) / u128::from(divisor) + 1)
}

/// The quotient in each form that compilers give it.
fn by_unsigned_constant<'a>(a: &Wide<'a>, divisor: u64) -> Vec<Wide<'a>> {
    let width = a.width();
    if divisor.is_power_of_two() {
        return vec![a.shifted_right(divisor.ilog2(), false)];
    }
    let form = |zeros: u32| {
        let a = a.shifted_right(zeros, false);
        let (shift, factor) = reciprocal(divisor >> zeros, width, ones(width as u8) >> zeros, false);
        let high = high_product(&a, &a.number(factor as i64), false);
        // The factor may have one bit too many, which stands for the dividend itself.
        match factor >> width {
            0 => high.shifted_right(shift, false),
            _ => a.subtract(&high).shifted_right(1, false).add(&high).shifted_right(shift - 1, false),
        }
    };
    vec![form(0), form(divisor.trailing_zeros())]
}

fn by_signed_constant<'a>(a: &Wide<'a>, divisor: i64) -> Wide<'a> {
    let (width, magnitude) = (a.width(), divisor.unsigned_abs());
    let quotient = if magnitude == 1 {
        a.clone()
    } else if magnitude.is_power_of_two() {
        let bias = a.shifted_right(width - 1, true).shifted_right(width - magnitude.ilog2(), false);
        a.add(&bias).shifted_right(magnitude.ilog2(), true)
    } else {
        // The product of a negative dividend is rounded down to one less than the quotient.
        let (shift, factor) = reciprocal(magnitude, width, ones(width as u8) >> 1, true);
        let high = high_product(a, &a.number(factor as i64), true);
        let rounded = if factor >> (width - 1) == 0 { high } else { high.add(a) }.shifted_right(shift, true);
        rounded.add(&rounded.shifted_right(width - 1, false))
    };
    if divisor < 0 { a.number(0).subtract(&quotient) } else { quotient }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lower::bits::Nodes;

    /// On constants, each operation folds as it is built.
    #[test]
    fn every_form_divides_every_byte_and_the_corners_of_wider_types() {
        let nodes = Nodes::default();
        let corners =
            |width: u8| [1, 3, 6, 7, 10, 14, 641, 1000, ones(width) / 3, ones(width) / 2 - 1, ones(width) - 6];
        let bytes = (0..256).flat_map(|a| (1..256).map(move |b| (8, a, b)));
        let wider = [16, 32, 64].into_iter().flat_map(|width| {
            let near = move |b: u64| {
                [ones(width), ones(width) / 2, ones(width) / 2 + 1]
                    .map(|top| [top, top - top % b, (top - top % b).wrapping_sub(1) & ones(width)])
            };
            corners(width).into_iter().flat_map(move |b| near(b).into_iter().flatten().map(move |a| (width, a, b)))
        });
        for (width, a, b) in bytes.chain(wider) {
            let dividend = Wide::from(nodes.constant(a, width));
            for form in by_unsigned_constant(&dividend, b) {
                assert_eq!(form.as_constant(), Some(a / b), "{a} / {b}");
            }
            let [a, b] = [a, b].map(|it| operator::signed(it, width));
            let expected = a.wrapping_div(b) as u64 & ones(width);
            assert_eq!(by_signed_constant(&dividend, b).as_constant(), Some(expected), "{a} / {b}");
        }
    }
}
