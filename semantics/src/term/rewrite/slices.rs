//! Rules for extracts, concatenations and extensions.

use super::{Application, Kind, Term, Terms};
use crate::operator::Operator::{self, Concat, Extract, SignExtend};
use crate::operator::ones;

/// The first bit that an extract takes.
pub(super) fn start(operator: Operator) -> Option<u8> {
    match operator {
        Extract(low) => Some(low),
        _ => None,
    }
}

/// What `term` is a slice of, and from which bit.
fn as_slice(terms: &Terms, term: Term) -> Option<(Term, u8)> {
    match terms[term].kind {
        Kind::Apply(Extract(low)) => Some((terms[term].args[0], low)),
        _ => None,
    }
}

/// A shift by a constant moves a slice.
pub(super) fn shift_by_constant(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, width, args: [a, b, ..] } = application;
    let most = if operator == Operator::ShiftRightSigned { width - 1 } else { width };
    let distance = terms.as_constant(b)?.min(most.into()) as u8;
    if distance == 0 || distance == width {
        return Some(if distance == 0 { a } else { terms.constant(width, 0) });
    }
    let kept = terms.extract(a, if operator == Operator::ShiftLeft { 0 } else { distance }, width - distance);
    Some(match operator {
        Operator::ShiftLeft => {
            let zeros = terms.constant(distance, 0);
            terms.concat(kept, zeros)
        }
        Operator::ShiftRight => terms.zero_extend(kept, width),
        _ => terms.apply(SignExtend, width, &[kept]),
    })
}

/// A slice of everything, or of a slice.
pub(super) fn of_slice(terms: &mut Terms, Application { operator, width, args: [a, ..] }: Application) -> Option<Term> {
    if terms[a].width == width {
        return Some(a);
    }
    let (whole, low) = as_slice(terms, a)?;
    Some(terms.extract(whole, low + start(operator)?, width))
}

/// A slice of a concatenation is made of slices of its parts.
pub(super) fn of_concat(
    terms: &mut Terms,
    Application { operator, width, args: [a, ..] }: Application,
) -> Option<Term> {
    let [high, low] = terms.as_applied(a, Concat)?;
    let (first, seam) = (start(operator)?, terms[low].width);
    Some(if first >= seam {
        terms.extract(high, first - seam, width)
    } else if first + width <= seam {
        terms.extract(low, first, width)
    } else {
        let (high, low) = (terms.extract(high, 0, first + width - seam), terms.extract(low, first, seam - first));
        terms.concat(high, low)
    })
}

/// A slice of a sign extension is the extension of a slice.
pub(super) fn of_extension(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, width, args: [a, ..] } = application;
    let [narrow] = terms.as_applied(a, SignExtend)?;
    let available = terms[narrow].width;
    let first = start(operator)?.min(available - 1);
    let slice = terms.extract(narrow, first, width.min(available - first));
    Some(terms.apply(SignExtend, width, &[slice]))
}

/// A slice of `x & c` is one of `x`, if `c` has only ones there, or zeros above them.
pub(super) fn of_masked(
    terms: &mut Terms,
    Application { operator, width, args: [a, ..] }: Application,
) -> Option<Term> {
    let ([whole, mask], low) = (terms.as_applied(a, Operator::And)?, start(operator)?);
    let kept = terms.as_constant(mask)? >> low & ones(width);
    (kept & kept.wrapping_add(1) == 0).then(|| {
        let (slice, kept) = (terms.extract(whole, low, width), terms.constant(width, kept));
        terms.binary(Operator::And, slice, kept)
    })
}

/// An extension by no bits.
pub(super) fn extend_nothing(terms: &mut Terms, Application { width, args: [a, ..], .. }: Application) -> Option<Term> {
    (terms[a].width == width).then_some(a)
}

/// A bit that fills a word chooses between all ones and none, as a lane mask does.
pub(super) fn extend_bit(terms: &mut Terms, Application { width, args: [a, ..], .. }: Application) -> Option<Term> {
    (terms[a].width == 1 && width >= 32).then(|| {
        let [all, none] = [u64::MAX, 0].map(|bits| terms.constant(width, bits));
        terms.select(a, all, none)
    })
}

/// Neighbouring slices of one term are one slice, and neighbouring constants one constant.
pub(super) fn adjacent(terms: &mut Terms, Application { args: [high, low, ..], .. }: Application) -> Option<Term> {
    if let Some(joined) = join(terms, high, low) {
        return Some(joined);
    }
    let [middle, rest] = terms.as_applied(low, Concat)?;
    let joined = join(terms, high, middle)?;
    Some(terms.concat(joined, rest))
}

fn join(terms: &mut Terms, high: Term, low: Term) -> Option<Term> {
    let (high_width, low_width) = (terms[high].width, terms[low].width);
    if terms.as_constant(high).and(terms.as_constant(low)).is_some() {
        return Some(terms.concat(high, low));
    }
    let (whole, seam) = as_slice(terms, high)?;
    let first = seam.checked_sub(low_width)?;
    // The low slice may have been rewritten, so it is built again rather than matched.
    (terms.extract(whole, first, low_width) == low).then(|| terms.extract(whole, first, high_width + low_width))
}

/// `(a : b) : c = a : (b : c)`
pub(super) fn lean_right(terms: &mut Terms, Application { args: [high, low, ..], .. }: Application) -> Option<Term> {
    let [top, middle] = terms.as_applied(high, Concat)?;
    let rest = terms.concat(middle, low);
    Some(terms.concat(top, rest))
}

/// Comparing a constant with something that has a constant top leaves the rest to compare.
pub(super) fn equal_by_fields(terms: &mut Terms, Application { args: [a, b, ..], .. }: Application) -> Option<Term> {
    let [high, low] = terms.as_applied(a, Concat)?;
    let (top, expected) = (terms.as_constant(high)?, terms.as_constant(b)?);
    if expected >> terms[low].width != top {
        return Some(Term::FALSE);
    }
    let rest = terms.constant(terms[low].width, expected);
    Some(terms.equal(low, rest))
}
