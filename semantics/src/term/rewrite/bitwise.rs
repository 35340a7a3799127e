//! Rules for and, or, xor and not.

use super::{Application, Term, Terms};
use crate::operator::Operator::{self, And, Concat, Not, Or, Xor};
use crate::operator::ones;

/// `!!x = x`
pub(super) fn double_complement(terms: &mut Terms, Application { args: [a, ..], .. }: Application) -> Option<Term> {
    terms.as_applied(a, Not).map(|[inner]| inner)
}

/// An operation with all zeros or all ones.
pub(super) fn neutral_or_absorbing(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, width, args: [a, b, ..] } = application;
    let constant = terms.as_constant(b).filter(|&bits| bits == 0 || bits == ones(width))?;
    Some(match (operator, constant) {
        (And, 0) | (Or, 1..) => b,
        (Xor, 1..) => terms.apply(Not, width, &[a]),
        _ => a,
    })
}

/// `x & x = x | x = x`, and `x ^ x = 0`
pub(super) fn same_twice(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, width, args: [a, b, ..] } = application;
    (a == b).then(|| if operator == Xor { terms.constant(width, 0) } else { a })
}

/// A 64-bit operation is two of 32 bits, as registers hold it.
pub(super) fn by_dwords(terms: &mut Terms, application: Application) -> Option<Term> {
    (application.width == 64).then(|| split_at(terms, application, 32))
}

/// `(x op c) op d = x op (c op d)`
pub(super) fn merge_constants(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, args: [a, b, ..], .. } = application;
    let [inner, first] = terms.as_applied(a, operator)?;
    terms.as_constant(first).and(terms.as_constant(b))?;
    let merged = terms.binary(operator, first, b);
    Some(terms.binary(operator, inner, merged))
}

/// `x & 0b0..01..1` keeps a slice. Clearing just the sign stays as it is, like flipping it.
pub(super) fn low_mask_is_slice(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, width, args: [a, b, ..] } = application;
    let mask = terms.as_constant(b).filter(|_| operator == And)?;
    let kept = mask.trailing_ones() as u8;
    (kept > 0 && kept + 1 < width && mask == ones(kept)).then(|| {
        let slice = terms.extract(a, 0, kept);
        terms.zero_extend(slice, width)
    })
}

/// An operation on fields that constants settle at least in part is done field by field.
pub(super) fn by_fields(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { args: [a, b, ..], .. } = application;
    let [high, low] = terms.as_applied(a, Concat)?;
    let is_constant = |term| terms.as_constant(term).is_some();
    let at = terms[low].width;
    let splits = match terms.as_applied(b, Concat) {
        Some([other_high, other_low]) => [high, low, other_high, other_low].into_iter().any(is_constant),
        None => is_constant(b) && (is_constant(high) || is_constant(low)),
    };
    splits.then(|| split_at(terms, application, at))
}

fn split_at(terms: &mut Terms, Application { operator, width, args }: Application, at: u8) -> Term {
    let args = &args[..if operator == Operator::Not { 1 } else { 2 }];
    let [high, low] = [(at, width - at), (0, at)].map(|(start, width)| {
        let mut fields = [Term::FALSE; 2];
        for (field, &arg) in fields.iter_mut().zip(args) {
            *field = terms.extract(arg, start, width);
        }
        terms.apply(operator, width, &fields[..args.len()])
    });
    terms.concat(high, low)
}
