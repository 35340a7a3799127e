//! Rules that keep lane masks as ballots.

use super::{Application, Kind, Term, Terms};
use crate::operator::Operator;

/// The half of the wave that `words` are masks of: one is a ballot, and no lane has its own value of the others.
fn mask_half(terms: &Terms, words: &[Term]) -> Option<bool> {
    let high = words.iter().find_map(|&word| match terms[word].kind {
        Kind::Ballot { high } => Some(high),
        _ => None,
    })?;
    words.iter().all(|&word| !terms[word].per_lane).then_some(high)
}

/// `ballot(a) op x = ballot(a op bit(x))`
pub(super) fn bitwise_inside_ballot(
    terms: &mut Terms,
    Application { operator, args, .. }: Application,
) -> Option<Term> {
    let words = &args[..if operator == Operator::Not { 1 } else { 2 }];
    let high = mask_half(terms, words)?;
    let mut bits = [Term::FALSE; 2];
    for (bit, &word) in bits.iter_mut().zip(words) {
        *bit = terms.half_bit(word, high);
    }
    let condition = terms.apply(operator, 1, &bits[..words.len()]);
    Some(terms.ballot(condition, high))
}

/// A choice between masks that all lanes make alike is the ballot of a choice between bits.
pub(super) fn select_inside_ballot(terms: &mut Terms, Application { args, .. }: Application) -> Option<Term> {
    let [condition, then, otherwise, _] = args;
    let high = mask_half(terms, &[then, otherwise, condition])?;
    let (then, otherwise) = (terms.half_bit(then, high), terms.half_bit(otherwise, high));
    let bit = terms.choose(condition, then, otherwise);
    Some(terms.ballot(bit, high))
}

/// Masks that can differ in only one lane are compared by that bit of a ballot, as a test of a bit has it.
pub(super) fn equal_in_one_lane(terms: &mut Terms, Application { args: [a, b, ..], .. }: Application) -> Option<Term> {
    let high = mask_half(terms, &[a, b])?;
    let (a, b) = (terms.half_bit(a, high), terms.half_bit(b, high));
    let differ = terms.xor(a, b);
    let (is_lane, lane) = terms.atoms(differ, |_| true).into_iter().find_map(|atom| {
        let word = (terms[atom].kind == Kind::MaskBit).then(|| terms.as_constant(terms[atom].args[0]))??;
        (word.is_power_of_two() && terms.implies(differ, atom)).then(|| (atom, word.trailing_zeros() as u8))
    })?;
    let differ = terms.cofactor(differ, is_lane, true);
    let is_negated = terms.holds_by_default(differ);
    let condition = if is_negated { terms.not(differ) } else { differ };
    let word = terms.ballot(condition, high);
    let bit = terms.extract(word, lane, 1);
    Some(if is_negated { bit } else { terms.not(bit) })
}

/// Two masks are equal if no lane's bits differ.
pub(super) fn equal_masks(terms: &mut Terms, Application { args: [a, b, ..], .. }: Application) -> Option<Term> {
    let differ = match terms[a].width {
        32 => {
            let high = mask_half(terms, &[a, b])?;
            let (a, b) = (terms.half_bit(a, high), terms.half_bit(b, high));
            let (differ, lanes) = (terms.xor(a, b), terms.half_lanes(high));
            terms.and(differ, lanes)
        }
        64 if terms.wave_size == 64 && !terms[a].per_lane && !terms[b].per_lane => {
            let has_ballot = |word| {
                terms.as_applied::<2>(word, Operator::Concat).is_some_and(|halves| mask_half(terms, &halves).is_some())
            };
            if !has_ballot(a) && !has_ballot(b) {
                return None;
            }
            let [a, b] = [a, b].map(|word| {
                let halves = [0, 32].map(|low| terms.extract(word, low, 32));
                terms.mask_bit(halves)
            });
            terms.xor(a, b)
        }
        _ => return None,
    };
    let some_differ = terms.any(differ);
    Some(terms.not(some_differ))
}
