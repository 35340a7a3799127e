//! Rules for floating point. Everything else about it is left to the solver.

use super::{Application, Kind, Term, Terms};
use crate::float::{FloatFunction, FloatOperator, mode};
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

/// `max(x, x) = x` when `x` comes from arithmetic in the same mode, and so is quiet and flushed already.
pub(super) fn extreme_of_itself(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, args: [a, b, mode, _], .. } = application;
    let (outer, inner) = (float_operator(Kind::Apply(operator))?, float_operator(terms[a].kind)?);
    let applies = matches!(outer.function, FloatFunction::Min | FloatFunction::Max)
        && matches!(inner.function, FloatFunction::Add | FloatFunction::Multiply | FloatFunction::MultiplyAdd)
        && a == b
        && inner.format == outer.format
        && terms[a].args.last() == Some(&mode)
        && is_symmetric(terms, mode);
    applies.then_some(a)
}

/// `clamp(max(x, x)) = clamp(x)`
pub(super) fn clamp_of_extreme(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, width, args: [a, mode, ..] } = application;
    let clamp = float_operator(Kind::Apply(operator)).filter(|outer| outer.function == FloatFunction::Clamp)?;
    let max = Operator::Float(FloatOperator { function: FloatFunction::Max, ..clamp });
    let [x, y, inner_mode] = terms.as_applied(a, max)?;
    (x == y && inner_mode == mode && is_symmetric(terms, mode)).then(|| terms.apply(operator, width, &[x, mode]))
}
