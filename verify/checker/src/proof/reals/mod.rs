//! Shows that a result with all fast-math flags equals a term of the output in real numbers.
//!
//! Both are written as polynomials, whose variables are terms and may have negative powers. The newest variable that is a
//! sum, a product or a reciprocal is replaced by its definition, until the two are the same. A term that the input
//! computes without the flags is never replaced, so nothing is rearranged across it.
//!
//! A compiler rounds the constants that it folds. So a coefficient has some slack if, and only if, it was made by an
//! operation whose result the format cannot hold.

mod extremes;

use std::collections::{BTreeMap, BTreeSet};

use gcn_tv_semantics::float::{FloatFunction, FloatOperator, Format, mode};
use gcn_tv_semantics::operator::{Operator, ones, signed};
use gcn_tv_semantics::symbolic::Relaxed;
use gcn_tv_semantics::term::{Kind, Name, Term, Terms, Unknown};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// The most monomials of one polynomial, and the most variables that are replaced.
const MAX_SIZE: usize = 256;

/// The most slack of a coefficient, in units of its last place. More comes from constants that cancel.
const MAX_SLACK: f64 = 16.0;

/// Whether `other` equals `result`. The `exact` terms stay variables.
pub(super) fn are_equal(terms: &mut Terms, result: Relaxed, other: Term, exact: &FxHashSet<Term>) -> bool {
    let reals = Reals { format: result.format, input: Some((result.mode, exact)) };
    let mut sides = [result.value, other].map(|term| reals.of(terms, term));
    let mut pending: BTreeSet<Term> = sides.iter().flat_map(Polynomial::variables).collect();
    // The variables that each side has had. Those of the output are struck off when they are replaced.
    let mut seen: [FxHashSet<Term>; 2] = sides.each_ref().map(|side| side.variables().collect());
    for _ in 0..MAX_SIZE {
        if reals.are_same(&sides) {
            // A value that the input does not use must not come in, though it cancels.
            return seen[1].is_subset(&seen[0]);
        }
        let Some(term) = pending.pop_last() else { break };
        let Some(definition) = reals.definition(terms, term) else { continue };
        pending.extend(definition.variables());
        for (side, seen) in sides.iter_mut().zip(&mut seen).filter(|(_, seen)| seen.contains(&term)) {
            let Some(replaced) = reals.replace(terms, side, term, &definition) else { return false };
            *side = replaced;
            seen.extend(definition.variables());
        }
        seen[1].remove(&term);
    }
    false
}

/// Variables in order, each with a power other than 0. A condition with the power 1 is 1 where it holds and else 0, and
/// with -1 the reverse.
type Monomial = SmallVec<[(Term, i8); 4]>;

#[derive(Clone, Copy, Debug, Default)]
struct Coefficient {
    value: f64,
    slack: f64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Polynomial(BTreeMap<Monomial, Coefficient>);

impl Polynomial {
    fn monomial(factors: &[(Term, i8)], value: f64) -> Self {
        Self((value != 0.0).then(|| (factors.into(), Coefficient { value, slack: 0.0 })).into_iter().collect())
    }

    pub fn variables(&self) -> impl Iterator<Item = Term> {
        self.0.keys().flatten().map(|&(term, _)| term)
    }

    /// Its value, if `power` gives that of each variable with its power.
    pub fn evaluate(&self, power: impl Fn(Term, i8) -> f64) -> f64 {
        let product = |monomial: &Monomial| monomial.iter().map(|it| power(it.0, it.1)).product::<f64>();
        self.0.iter().map(|(monomial, coefficient)| coefficient.value * product(monomial)).sum()
    }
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
                (width == self.format.width().to_string() && self.allows(terms, *args.get(1)?)).then_some(())?;
                let divisor = match stem {
                    "RCP" => args[0],
                    "RSQ" => {
                        let root = Unknown::fixed(Name::Core(format!("V_SQRT_F{width}").into(), 0), false);
                        terms.unknown(root, self.format.width(), &args)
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

    /// `value`, which is off the true result by `error`, with the slack that it gets if it must be rounded.
    fn rounded(self, value: f64, error: f64, slack: f64) -> Coefficient {
        let fits = error == 0.0 && self.format.decode(self.format.encode(value)) == value;
        Coefficient { value, slack: if fits { slack } else { slack + self.last_place(value) } }
    }

    fn last_place(self, value: f64) -> f64 {
        value.abs() * 0.5f64.powi(self.format.fraction_width().into())
    }

    fn add_to(self, sum: &mut Polynomial, monomial: Monomial, b: Coefficient) {
        let Some(a) = sum.0.remove(&monomial) else {
            sum.0.insert(monomial, b);
            return;
        };
        let value = a.value + b.value;
        let is_exact = value - a.value == b.value && value - b.value == a.value;
        let total = self.rounded(value, f64::from(u8::from(!is_exact)), a.slack + b.slack);
        sum.0.extend((total.value != 0.0 || total.slack != 0.0).then_some((monomial, total)));
    }

    fn sum(self, mut a: Polynomial, b: Polynomial) -> Polynomial {
        b.0.into_iter().for_each(|(monomial, coefficient)| self.add_to(&mut a, monomial, coefficient));
        a
    }

    fn product(self, terms: &Terms, a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
        let is_condition = |term: Term| terms[term].width == 1;
        let mut product = Polynomial::default();
        for (left, a) in &a.0 {
            'pairs: for (right, b) in &b.0 {
                let mut powers: BTreeMap<Term, i8> = left.iter().copied().collect();
                for &(term, power) in right {
                    match powers.insert(term, power) {
                        Some(other) if is_condition(term) && other != power => continue 'pairs,
                        Some(other) if !is_condition(term) => _ = powers.insert(term, power.checked_add(other)?),
                        _ => {}
                    }
                }
                let value = Some(a.value * b.value).filter(|it| it.is_normal())?;
                let slack = a.slack * b.value.abs() + b.slack * a.value.abs() + a.slack * b.slack;
                let monomial = powers.into_iter().filter(|&(_, power)| power != 0).collect();
                self.add_to(&mut product, monomial, self.rounded(value, a.value.mul_add(b.value, -value), slack));
            }
        }
        (product.0.len() <= MAX_SIZE).then_some(product)
    }

    /// The reciprocal of a single monomial of numbers.
    fn inverse(self, divisor: &Polynomial) -> Option<Polynomial> {
        let (monomial, a) = divisor.0.first_key_value().filter(|_| divisor.0.len() == 1)?;
        let value = Some(a.value.recip()).filter(|it| it.is_normal())?;
        let coefficient = self.rounded(value, a.value.mul_add(value, -1.0), a.slack * value * value);
        let powers = monomial.iter().map(|&(term, power)| Some((term, power.checked_neg()?)));
        Some(Polynomial([(powers.collect::<Option<_>>()?, coefficient)].into()))
    }

    /// `polynomial` with `definition` for `term`. A divisor stays if its definition has no reciprocal.
    fn replace(
        self,
        terms: &Terms,
        polynomial: &Polynomial,
        term: Term,
        definition: &Polynomial,
    ) -> Option<Polynomial> {
        let inverse = self.inverse(definition).filter(|it| it.variables().all(|it| terms[it].width > 1));
        let mut result = Polynomial::default();
        for (monomial, &coefficient) in &polynomial.0 {
            let power = monomial.iter().find(|it| it.0 == term).map_or(0, |it| it.1);
            let Some(factor) = (if power < 0 { inverse.as_ref() } else { Some(definition) }).filter(|_| power != 0)
            else {
                self.add_to(&mut result, monomial.clone(), coefficient);
                continue;
            };
            let rest = Polynomial([(monomial.iter().filter(|it| it.0 != term).copied().collect(), coefficient)].into());
            let part = (0..power.unsigned_abs()).try_fold(rest, |part, _| self.product(terms, &part, factor))?;
            result = self.sum(result, part);
        }
        (result.0.len() <= MAX_SIZE).then_some(result)
    }

    fn are_same(self, [a, b]: &[Polynomial; 2]) -> bool {
        let is_near = |(a, b): (&Coefficient, &Coefficient)| {
            let slack = a.slack + b.slack;
            (a.value - b.value).abs() <= slack && slack <= MAX_SLACK * self.last_place(a.value)
        };
        a.0.keys().eq(b.0.keys()) && a.0.values().zip(b.0.values()).all(is_near)
    }
}
