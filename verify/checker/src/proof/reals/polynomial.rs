//! Polynomials whose variables are terms, and whose coefficients are floating-point constants.
//!
//! A compiler rounds the constants that it folds. So a coefficient has some slack if, and only if, it was made by an
//! operation whose result the format cannot hold.

use std::collections::BTreeMap;

use gcn_tv_semantics::term::{Term, Terms};
use smallvec::SmallVec;

use super::{MAX_SIZE, Reals};

/// The most slack of a coefficient, in units of its last place. More comes from constants that cancel.
const MAX_SLACK: f64 = 16.0;

/// Variables in order, each with a power other than 0. A condition with the power 1 is 1 where it holds and else 0, and
/// with -1 the reverse.
type Monomial = SmallVec<[(Term, i8); 4]>;

#[derive(Clone, Copy, Debug, Default)]
struct Coefficient {
    value: f64,
    slack: f64,
}

#[derive(Clone, Debug, Default)]
pub(in crate::proof) struct Polynomial(BTreeMap<Monomial, Coefficient>);

impl Polynomial {
    pub fn monomial(factors: &[(Term, i8)], value: f64) -> Self {
        Self((value != 0.0).then(|| (factors.into(), Coefficient { value, slack: 0.0 })).into_iter().collect())
    }

    pub fn variables(&self) -> impl Iterator<Item = Term> {
        self.powers().map(|(term, _)| term)
    }

    pub fn powers(&self) -> impl Iterator<Item = (Term, i8)> {
        self.0.keys().flatten().copied()
    }

    pub fn is_monomial(&self) -> bool {
        self.0.len() == 1
    }

    /// Its value, if `power` gives that of each variable with its power.
    pub fn evaluate(&self, power: impl Fn(Term, i8) -> f64) -> f64 {
        let product = |monomial: &Monomial| monomial.iter().map(|it| power(it.0, it.1)).product::<f64>();
        self.0.iter().map(|(monomial, coefficient)| coefficient.value * product(monomial)).sum()
    }
}

impl Reals<'_> {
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

    pub(super) fn sum(self, mut a: Polynomial, b: Polynomial) -> Polynomial {
        b.0.into_iter().for_each(|(monomial, coefficient)| self.add_to(&mut a, monomial, coefficient));
        a
    }

    pub(super) fn product(self, terms: &Terms, a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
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
    pub(super) fn inverse(self, divisor: &Polynomial) -> Option<Polynomial> {
        let (monomial, a) = divisor.0.first_key_value().filter(|_| divisor.0.len() == 1)?;
        let value = Some(a.value.recip()).filter(|it| it.is_normal())?;
        let coefficient = self.rounded(value, a.value.mul_add(value, -1.0), a.slack * value * value);
        let powers = monomial.iter().map(|&(term, power)| Some((term, power.checked_neg()?)));
        Some(Polynomial([(powers.collect::<Option<_>>()?, coefficient)].into()))
    }

    /// `polynomial` with `definition` for `term`. A divisor stays if its definition has no reciprocal.
    pub(super) fn replace(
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

    pub(super) fn are_same(self, [a, b]: &[Polynomial; 2]) -> bool {
        let is_near = |(a, b): (&Coefficient, &Coefficient)| {
            let slack = a.slack + b.slack;
            (a.value - b.value).abs() <= slack && slack <= MAX_SLACK * self.last_place(a.value)
        };
        a.0.keys().eq(b.0.keys()) && a.0.values().zip(b.0.values()).all(is_near)
    }
}
