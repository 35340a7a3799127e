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

/// `x`, if `term` is `x op mask` in the dword that holds its sign.
fn before_sign_change(terms: &mut Terms, term: Term, operator: Operator) -> Option<Term> {
    let width = terms[term].width;
    let [top, rest] = if width == 64 { terms.as_applied(term, Operator::Concat)? } else { [term; 2] };
    let ([inner, mask], sign) = (terms.as_applied(top, operator)?, 1 << (terms[top].width - 1));
    (terms.as_constant(mask)? == if operator == Operator::And { sign - 1 } else { sign })
        .then(|| if width == 64 { terms.concat(inner, rest) } else { inner })
}

impl Terms {
    /// `x`, if `term` is `-x` as a floating-point number.
    pub fn before_negation(&mut self, term: Term) -> Option<Term> {
        before_sign_change(self, term, Operator::Xor)
    }
}

fn without_sign_change(terms: &mut Terms, term: Term) -> Term {
    [Operator::Xor, Operator::And]
        .into_iter()
        .fold(term, |term, it| before_sign_change(terms, term, it).unwrap_or(term))
}

/// `-x * -y = x * y`. One negation goes to a constant factor, or else to the older one.
pub(super) fn negated_factors(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, width, mut args } = application;
    let FloatOperator { function, format } = float_operator(Kind::Apply(operator))?;
    let arity = match function {
        FloatFunction::Multiply => 3,
        FloatFunction::MultiplyAdd => 4,
        _ => return None,
    };
    let plain = [0, 1].map(|at| before_sign_change(terms, args[at], Operator::Xor));
    let factors = [0, 1].map(|at| plain[at].unwrap_or(args[at]));
    let rank = |at: usize| (terms.as_constant(factors[at]).is_none(), factors[at]);
    let (bearer, is_negative) = (usize::from(rank(1) < rank(0)), plain[0].is_some() != plain[1].is_some());
    plain[1 - bearer].filter(|_| !is_negative || factors[0] != factors[1])?;
    args[..2].copy_from_slice(&factors);
    let sign = terms.constant(width, if is_negative { format.sign() } else { 0 });
    args[bearer] = terms.binary(Operator::Xor, args[bearer], sign);
    Some(terms.apply(operator, width, &args[..arity]))
}

/// Whether `x` is a number does not depend on its sign.
pub(super) fn is_number(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, args: [a, b, mode, _], .. } = application;
    float_operator(Kind::Apply(operator)).filter(|it| it.function == FloatFunction::Equal && a == b)?;
    let plain = without_sign_change(terms, a);
    (plain != a).then(|| terms.apply(operator, 1, &[plain, plain, mode]))
}

/// A comparison with an infinity asks for a class.
pub(super) fn against_infinity(terms: &mut Terms, application: Application) -> Option<Term> {
    let Application { operator, args: [a, b, mode, _], .. } = application;
    let FloatOperator { function, format } = float_operator(Kind::Apply(operator))
        .filter(|it| matches!(it.function, FloatFunction::Equal | FloatFunction::Less))?;
    let infinite = |term| terms.as_constant(term).filter(|bits| bits & !format.sign() == format.infinity());
    let (number, bound, is_last) = infinite(b).map(|it| (a, it, true)).or_else(|| Some((b, infinite(a)?, false)))?;
    let (width, is_negative) = (format.width(), bound & format.sign() != 0);
    let [unsigned, infinity] = [!format.sign(), format.infinity()].map(|bits| terms.constant(width, bits));
    let magnitude = terms.binary(Operator::And, number, unsigned);
    let (is_infinite, sign) = (terms.equal(magnitude, infinity), terms.extract(number, width - 1, 1));
    let is_bound = if is_negative { terms.and(is_infinite, sign) } else { terms.and_not(is_infinite, sign) };
    if function == FloatFunction::Equal || is_negative == is_last {
        return Some(if function == FloatFunction::Equal { is_bound } else { Term::FALSE });
    }
    let equal = Operator::Float(FloatOperator { function: FloatFunction::Equal, format });
    let is_number = terms.apply(equal, 1, &[number, number, mode]);
    Some(terms.and_not(is_number, is_bound))
}
