//! Shows that a result with all fast-math flags equals a term of the output in real numbers.
//!
//! Both are written as polynomials, whose variables are terms and may have negative powers. The newest variable that is a
//! sum, a product or a reciprocal is replaced by its definition, until the two are the same. A term that the input
//! computes without the flags is never replaced, so nothing is rearranged across it.

mod extremes;
mod polynomial;

use std::collections::BTreeSet;

use gcn_tv_semantics::float::{FloatFunction, FloatOperator, Format, mode};
use gcn_tv_semantics::operator::{Operator, ones, signed};
use gcn_tv_semantics::symbolic::Relaxed;
use gcn_tv_semantics::term::{Kind, Name, Term, Terms, Unknown};
use rustc_hash::FxHashSet;

use self::polynomial::Polynomial;

/// The most monomials of one polynomial, and the most variables that are replaced.
const MAX_SIZE: usize = 256;

/// Whether `other` equals `result`. The `exact` terms stay variables.
pub(super) fn are_equal(terms: &mut Terms, result: Relaxed, other: Term, exact: &FxHashSet<Term>) -> bool {
    let reals = Reals { format: result.format, input: Some((result.mode, exact)) };
    let mut sides = [result.value, other].map(|term| reals.of(terms, term));
    let mut pending: BTreeSet<Term> = sides.iter().flat_map(Polynomial::variables).collect();
    // The variables that each side has had. Those of the output are struck off when they are replaced.
    let mut seen: [FxHashSet<Term>; 2] = sides.each_ref().map(|side| side.variables().collect());
    // Likewise what each side divides by. The output may not bring in a division by 0, though it cancels.
    let mut divisors = [FxHashSet::default(), FxHashSet::default()];
    for _ in 0..MAX_SIZE {
        if reals.are_same(&sides) && divisors[1].is_subset(&divisors[0]) {
            // A value that the input does not use must not come in, though it cancels.
            return seen[1].is_subset(&seen[0]);
        }
        let Some(term) = pending.pop_last() else { break };
        let Some(definition) = reals.definition(terms, term) else { continue };
        pending.extend(definition.variables());
        // A product with 0 has no variables, but still needs its other factor to be a number.
        let is_product = matches!(terms[term].kind, Kind::Apply(Operator::Float(it)) if matches!(it.function, FloatFunction::Multiply | FloatFunction::MultiplyAdd));
        let factors = terms[term].args.iter().take(if is_product { 2 } else { 0 });
        let factors: Vec<Term> = factors.copied().filter(|&it| reals.number(terms, it).is_none()).collect();
        let both = sides.iter_mut().zip(&mut seen).zip(&mut divisors);
        for ((side, seen), divisors) in both.filter(|((_, seen), _)| seen.contains(&term)) {
            let is_divisor = divisors.contains(&term) && definition.is_monomial();
            let powers = definition.powers().filter(|&(it, power)| terms[it].width > 1 && (power < 0 || is_divisor));
            divisors.extend(powers.map(|(it, _)| it));
            let Some(replaced) = reals.replace(terms, side, term, &definition) else { return false };
            *side = replaced;
            seen.extend(definition.variables().chain(factors.iter().copied()));
        }
        seen[1].remove(&term);
        if definition.is_monomial() {
            divisors[1].remove(&term);
        }
    }
    false
}

/// The arithmetic of one format.
#[derive(Clone, Copy)]
pub(super) struct Reals<'a> {
    pub format: Format,
    /// The input's mode, and its exact terms. An operation counts only if it rounds so, flushes no more, and is not exact.
    pub input: Option<(Term, &'a FxHashSet<Term>)>,
}

impl Reals<'_> {
    fn is_exact(self, term: Term) -> bool {
        self.input.is_some_and(|(_, exact)| exact.contains(&term))
    }

    /// `term` as a number, or else as a variable.
    pub fn of(self, terms: &Terms, term: Term) -> Polynomial {
        match self.number(terms, term) {
            Some(value) => Polynomial::monomial(&[], value),
            None => Polynomial::monomial(&[(term, 1)], 1.0),
        }
    }

    fn number(self, terms: &Terms, term: Term) -> Option<f64> {
        terms.as_constant(term).map(|bits| self.format.decode(bits)).filter(|value| value.is_finite())
    }

    /// `term` as a polynomial of other terms, if it is arithmetic.
    pub fn definition(self, terms: &mut Terms, term: Term) -> Option<Polynomial> {
        if terms[term].width != self.format.width() || self.is_exact(term) {
            return None;
        }
        if let Some(negated) = terms.before_negation(term) {
            return self.product(terms, &self.of(terms, negated), &Polynomial::monomial(&[], -1.0));
        }
        if let Some(plain) = self.before_flag(terms, term) {
            return Some(self.of(terms, plain));
        }
        if let Some(nest) = extremes::canonical(self, terms, term) {
            return Some(self.of(terms, nest));
        }
        let args = terms[term].args.clone();
        let source = |index: usize| self.of(terms, args[index]);
        match terms[term].kind {
            Kind::Apply(Operator::Float(FloatOperator { function, format })) => {
                (format == self.format && self.allows(terms, *args.last()?)).then_some(())?;
                match function {
                    FloatFunction::Add => Some(self.sum(source(0), source(1))),
                    FloatFunction::Multiply => self.product(terms, &source(0), &source(1)),
                    FloatFunction::MultiplyAdd => {
                        Some(self.sum(self.product(terms, &source(0), &source(1))?, source(2)))
                    }
                    FloatFunction::Scale => {
                        let power = |term| {
                            Some(2f64.powi(signed(terms.as_constant(term)?, 32) as i32)).filter(|it| it.is_normal())
                        };
                        self.product(terms, &source(0), &self.choice(terms, args[1], power)?)
                    }
                    _ => None,
                }
            }
            Kind::Apply(Operator::Select) => self.choice(terms, term, |term| self.number(terms, term)),
            _ => {
                let Some(Name::Core(name, 0)) = terms.name(term) else { return None };
                let (stem, width) = name.strip_prefix("V_")?.split_once("_F")?;
                (width == self.format.width().to_string()
                    && self.format != Format::Bf16
                    && self.allows(terms, *args.get(1)?))
                .then_some(())?;
                let divisor = match stem {
                    "RCP" => args[0],
                    "RSQ" => {
                        let root = Unknown::fixed(Name::Core(format!("V_SQRT_F{width}").into(), 0), false);
                        Some(terms.unknown(root, self.format.width(), &args)).filter(|&it| !self.is_exact(it))?
                    }
                    _ => return None,
                };
                self.inverse(&self.of(terms, divisor))
            }
        }
    }

    fn allows(self, terms: &Terms, theirs: Term) -> bool {
        self.input.is_none_or(|(mine, _)| {
            let differs =
                |(mine, theirs): (u64, u64)| (mine ^ theirs) & mode::ROUNDING | mine & !theirs & mode::DENORMALS;
            mine == theirs || terms.as_constant(mine).zip(terms.as_constant(theirs)).map(differs) == Some(0)
        })
    }

    /// What `term` is but for what `nsz`, `nnan` and `ninf` free, or but for the sign of a zero that `omod` clears.
    pub fn before_flag(self, terms: &mut Terms, term: Term) -> Option<Term> {
        let (format, width) = (self.format, self.format.width());
        let has = |terms: &mut Terms, value, mask, bits| {
            let [mask, bits] = [mask, bits].map(|it| terms.constant(width, it));
            let field = terms.binary(Operator::And, value, mask);
            terms.equal(field, bits)
        };
        if let Some([is_negative_zero, zero, value]) = terms.as_applied(term, Operator::Select) {
            let is_cleared =
                terms.as_constant(zero) == Some(0) && has(terms, value, ones(width), format.sign()) == is_negative_zero;
            return is_cleared.then_some(value);
        }
        let (&Name::Loosened(bits), &[value, when]) = (terms.name(term)?, &terms[term].args[..]) else { return None };
        let free = if bits == format.sign() {
            has(terms, value, !format.sign(), 0)
        } else {
            // The flag looks at the result as it is before its zero may change sign.
            let plain = if terms.name(value) == Some(&Name::Loosened(format.sign())) {
                self.before_flag(terms, value)?
            } else {
                value
            };
            let masks = [format.infinity(), !format.sign()].map(|mask| has(terms, plain, mask, format.infinity()));
            terms.or(masks[0], masks[1])
        };
        terms.implies(when, free).then_some(value)
    }

    /// A constant, or a choice between two, of which `number` gives the values.
    fn choice(self, terms: &Terms, term: Term, number: impl Fn(Term) -> Option<f64>) -> Option<Polynomial> {
        let Some([condition, then, otherwise]) = terms.as_applied(term, Operator::Select) else {
            return Some(Polynomial::monomial(&[], number(term)?));
        };
        // Each arm has a variable of its own, so that no difference of the two is rounded.
        let arms = [(1, number(then)?), (-1, number(otherwise)?)]
            .map(|(side, value)| Polynomial::monomial(&[(condition, side)], value));
        arms.into_iter().reduce(|a, b| self.sum(a, b))
    }
}
