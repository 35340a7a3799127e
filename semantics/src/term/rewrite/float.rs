//! Rules for floating point. Everything else about it is left to the solver.

use super::{Application, Kind, Term, Terms};
use crate::float::{FloatFunction, FloatOperator, Format, mode};
use crate::operator::Operator;

fn float_operator(kind: Kind) -> Option<FloatOperator> {
    match kind {
        Kind::Apply(Operator::Float(operator)) => Some(operator),
        _ => None,
    }
}

/// Whether the mode treats denormal sources and results alike.
fn is_symmetric(terms: &Terms, mode: Term) -> bool {
    terms
        .as_constant(mode)
        .is_some_and(|bits| (bits & mode::INPUT_DENORMALS == 0) == (bits & mode::OUTPUT_DENORMALS == 0))
}

/// Whether `term` is a number of `format` that an operator gave in `mode`, and so is quiet and flushed already.
fn is_canonical(terms: &Terms, term: Term, format: Format, mode: Term) -> bool {
    float_operator(terms[term].kind).is_some_and(|inner| inner.result_format() == Some(format))
        && terms[term].args.last() == Some(&mode)
        && is_symmetric(terms, mode)
}

/// `max(x, x) = x`, for a canonical `x`.
pub(super) fn extreme_of_itself(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, args: [a, b, mode, _], .. } = application;
    let FloatOperator { function, format } = float_operator(Kind::Apply(operator))?;
    let applies = matches!(function, FloatFunction::Min | FloatFunction::Max) && a == b;
    (applies && is_canonical(terms, a, format, mode)).then_some(a)
}

/// `x + x = x * 2`
pub(super) fn sum_of_itself(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, width, args: [a, b, mode, _] } = application;
    let sum = float_operator(Kind::Apply(operator)).filter(|sum| sum.function == FloatFunction::Add && a == b)?;
    let two = terms.constant(width, sum.format.encode(2.0));
    Some(terms.apply(
        Operator::Float(FloatOperator { function: FloatFunction::Multiply, ..sum }),
        width,
        &[a, two, mode],
    ))
}

/// `clamp(clamp(x)) = clamp(x)`
pub(super) fn clamp_twice(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, args: [a, mode, ..], .. } = application;
    let clamp = float_operator(Kind::Apply(operator)).filter(|outer| outer.function == FloatFunction::Clamp)?;
    (terms[a].kind == Kind::Apply(operator) && is_canonical(terms, a, clamp.format, mode)).then_some(a)
}

/// `clamp(max(x, x)) = clamp(x)`
pub(super) fn clamp_of_extreme(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, width, args: [a, mode, ..] } = application;
    let clamp = float_operator(Kind::Apply(operator)).filter(|outer| outer.function == FloatFunction::Clamp)?;
    let max = Operator::Float(FloatOperator { function: FloatFunction::Max, ..clamp });
    let [x, y, inner_mode] = terms.as_applied(a, max)?;
    (x == y && inner_mode == mode && is_symmetric(terms, mode)).then(|| terms.apply(operator, width, &[x, mode]))
}
