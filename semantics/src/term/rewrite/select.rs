//! Rules for choices.

use super::{Application, Term, Terms, slices};
use crate::operator::Operator::{Less, LessSigned, Select};

/// A choice with a constant condition, or between equals.
pub(super) fn known_choice(_: &mut Terms, Application { args, .. }: Application) -> Option<Term> {
    match args {
        [Term::TRUE, then, ..] => Some(then),
        [Term::FALSE, _, otherwise, _] => Some(otherwise),
        [_, then, otherwise, _] => (then == otherwise).then_some(then),
    }
}

/// `if !c { x } else { y } = if c { y } else { x }`
pub(super) fn positive_condition(terms: &mut Terms, Application { args, .. }: Application) -> Option<Term> {
    let [condition, then, otherwise, _] = args;
    let negated = terms.holds_by_default(condition).then(|| terms.not(condition))?;
    // An exhausted graph no longer negates.
    (negated != condition).then(|| terms.select(negated, otherwise, then))
}

/// A choice within a choice, when the outer condition settles it or when they share an arm.
pub(super) fn nested(terms: &mut Terms, Application { args, .. }: Application) -> Option<Term> {
    let [condition, then, otherwise, _] = args;
    for (arm, other) in [(then, otherwise), (otherwise, then)] {
        let Some([inner, first, second]) = terms.as_applied(arm, Select) else { continue };
        let reached = if arm == then { condition } else { terms.not(condition) };
        let (takes_first, takes_second) = (terms.and(reached, inner), terms.and_not(reached, inner));
        if takes_second == Term::FALSE || second == other {
            return Some(terms.select(takes_first, first, other));
        }
        if takes_first == Term::FALSE || first == other {
            return Some(terms.select(takes_second, second, other));
        }
    }
    None
}

/// A minimum or a maximum may compare its arms in either order, and may take either where they are equal.
pub(super) fn extreme(terms: &mut Terms, Application { args, .. }: Application) -> Option<Term> {
    let [condition, then, otherwise, _] = args;
    [Less, LessSigned].into_iter().find_map(|less| {
        let [a, b] = terms.as_applied(condition, less)?;
        let other = if a == then { otherwise } else { Some(then).filter(|_| a == otherwise)? };
        let Some(bound) = terms.as_constant(b) else {
            return (a > b && b == other).then(|| {
                let swapped = terms.apply(less, 1, &[b, a]);
                terms.select(swapped, otherwise, then)
            });
        };
        let least = if less == Less { 0 } else { 1 << (terms[b].width - 1) };
        (bound != least && terms.constant(terms[b].width, bound.wrapping_sub(1)) == other).then(|| {
            let strict = terms.apply(less, 1, &[a, other]);
            terms.select(strict, then, otherwise)
        })
    })
}

/// A slice of a choice is a choice of slices, if an arm is constant or if both are Booleans.
pub(super) fn slice_of_choice(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, width, args: [a, ..] } = application;
    let ([condition, then, otherwise], low) = (terms.as_applied(a, Select)?, slices::start(operator)?);
    let is_boolean = width == 1 && terms[a].possible == 1;
    if !is_boolean && terms.as_constant(then).or(terms.as_constant(otherwise)).is_none() {
        return None;
    }
    let (then, otherwise) = (terms.extract(then, low, width), terms.extract(otherwise, low, width));
    Some(terms.select(condition, then, otherwise))
}

/// `(if c { k } else { l }) == m`, for constants, is a function of `c`.
pub(super) fn equal_to_choice(terms: &mut Terms, Application { args: [a, b, ..], .. }: Application) -> Option<Term> {
    let [condition, then, otherwise] = terms.as_applied(a, Select)?;
    [then, otherwise, b].into_iter().all(|term| terms.as_constant(term).is_some()).then(|| {
        let (then, otherwise) = (terms.equal(then, b), terms.equal(otherwise, b));
        terms.choose(condition, then, otherwise)
    })
}
