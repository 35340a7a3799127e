//! Rules for sums, products and comparisons. A sum keeps its constant outermost, so an address is a base and an offset.

use super::{Application, Kind, Term, Terms, slices};
use crate::operator::Operator::{self, Add, Multiply, Subtract};
use crate::operator::ones;

/// `x + 0 = x`
pub(super) fn add_zero(terms: &mut Terms, Application { args: [a, b, ..], .. }: Application) -> Option<Term> {
    (terms.as_constant(b)? == 0).then_some(a)
}

/// `(x + c) + (y + d) = (x + y) + (c + d)`
pub(super) fn constants_outward(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { width, args: [a, b, ..], .. } = application;
    let ((first, c), (second, d)) = (terms.base_and_offset(a), terms.base_and_offset(b));
    let base = match (first?, second) {
        (first, None) if c != 0 => first,
        (first, Some(second)) if c != 0 || d != 0 => terms.binary(Add, first, second),
        _ => return None,
    };
    let offset = terms.constant(width, c.wrapping_add(d));
    Some(terms.binary(Add, base, offset))
}

/// `x - x = 0`
pub(super) fn subtract_self(terms: &mut Terms, Application { width, args, .. }: Application) -> Option<Term> {
    (args[0] == args[1]).then(|| terms.constant(width, 0))
}

/// `x - c = x + -c`
pub(super) fn subtract_constant(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { width, args: [a, b, ..], .. } = application;
    let negated = terms.constant(width, terms.as_constant(b)?.wrapping_neg());
    Some(terms.binary(Add, a, negated))
}

/// `x * 2^n = x << n`, and `x * 0 = 0`
pub(super) fn multiply_by_power_of_two(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { width, args: [a, b, ..], .. } = application;
    let factor = terms.as_constant(b).filter(|factor| factor.count_ones() <= 1)?;
    let distance = terms.constant(width, factor.trailing_zeros().min(width.into()).into());
    Some(terms.binary(Operator::ShiftLeft, a, distance))
}

/// `x == x`, and never `x < x`
pub(super) fn compare_self(_: &mut Terms, Application { operator, args, .. }: Application) -> Option<Term> {
    (args[0] == args[1]).then_some(if operator == Operator::Equal { Term::TRUE } else { Term::FALSE })
}

/// `c < x = !(x < c + 1)`
pub(super) fn bound_last(
    terms: &mut Terms,
    Application { operator, args: [a, b, ..], .. }: Application,
) -> Option<Term> {
    let (bound, width) = (terms.as_constant(a)?, terms[a].width);
    if bound == ones(width) >> u8::from(operator == Operator::LessSigned) {
        return Some(Term::FALSE);
    }
    let next = terms.constant(width, bound.wrapping_add(1));
    let is_less = terms.apply(operator, 1, &[b, next]);
    Some(terms.not(is_less))
}

/// A constant that has a bit which `x` cannot have is not `x`. If `x` can have just one bit, that bit decides.
pub(super) fn equal_by_known_bits(
    terms: &mut Terms,
    Application { args: [a, b, ..], .. }: Application,
) -> Option<Term> {
    let (possible, expected) = (terms[a].possible, terms.as_constant(b)?);
    if expected & !possible != 0 {
        return Some(Term::FALSE);
    }
    let bit = possible.is_power_of_two().then(|| terms.extract(a, possible.trailing_zeros() as u8, 1))?;
    Some(if expected == 0 { terms.not(bit) } else { bit })
}

/// The low dword of a wider sum or product depends on the low dwords alone.
pub(super) fn low_bits(terms: &mut Terms, Application { operator, width, args: [a, ..] }: Application) -> Option<Term> {
    let Kind::Apply(inner @ (Add | Subtract | Multiply)) = terms[a].kind else { return None };
    (slices::start(operator)? == 0 && width == 32).then(|| {
        let [left, right] = [0, 1].map(|index| terms.extract(terms[a].args[index], 0, width));
        terms.binary(inner, left, right)
    })
}

/// The high dword of a 64-bit sum or difference is that of the high dwords and the carry, as two instructions have it.
pub(super) fn high_dword(
    terms: &mut Terms,
    Application { operator, width, args: [a, ..] }: Application,
) -> Option<Term> {
    let Kind::Apply(inner @ (Add | Subtract)) = terms[a].kind else { return None };
    (slices::start(operator)? == 32 && width == 32).then(|| {
        let [(left_high, left_low), (right_high, right_low)] = [0, 1].map(|index| {
            let whole = terms[a].args[index];
            let low = terms.extract(whole, 0, 32);
            (terms.extract(whole, 32, 32), terms.zero_extend(low, 33))
        });
        let (high, low) = (terms.binary(inner, left_high, right_high), terms.binary(inner, left_low, right_low));
        let carry = terms.extract(low, 32, 1);
        let carry = terms.zero_extend(carry, 32);
        terms.binary(inner, high, carry)
    })
}
