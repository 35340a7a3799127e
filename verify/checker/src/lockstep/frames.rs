//! The arithmetic by which a prologue reaches a save that lies beyond an instruction's offset.
//!
//! It adds the offset to the stack pointer, which may count the bytes of all lanes. Few bits of that can be set, so the sum
//! neither wraps nor turns negative, and a shift can be taken into it.

use gcn_tv_semantics::operator::{Operator, ones};
use gcn_tv_semantics::term::{Term, Terms};

/// Some bits of a term, which are 0 if none of them can be set.
pub(super) fn slice(terms: &mut Terms, term: Term, low: u8, width: u8) -> Term {
    let is_sum = terms.as_applied::<2>(term, Operator::Add).is_some();
    match is_sum && terms[term].possible >> low & ones(width) == 0 {
        true => terms.constant(width, 0),
        false => terms.extract(term, low, width),
    }
}

/// `(x + c) >> n = (x >> n) + (c >> n)`, if the shift drops no bit of `x` or `c`, and the sum does not wrap.
pub(super) fn shifted_sum(terms: &mut Terms, sum: Term, distance: Term) -> Option<Term> {
    let ((base, offset), width) = (terms.base_and_offset(sum), terms[sum].width);
    let (base, bits) = (base?, terms.as_constant(distance).filter(|bits| (1..u64::from(width)).contains(bits))?);
    let is_exact = (terms[base].possible | offset) & ones(bits as u8) == 0
        && terms[base].possible.checked_add(offset).is_some_and(|most| most <= ones(width));
    (offset != 0 && is_exact).then(|| {
        let (base, offset) =
            (terms.binary(Operator::ShiftRight, base, distance), terms.constant(width, offset >> bits));
        terms.binary(Operator::Add, base, offset)
    })
}
