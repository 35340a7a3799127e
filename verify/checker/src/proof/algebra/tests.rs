//! Z3 proves the polynomial of each operator, and each rule for quotients, from the code that runs. It can do so only
//! for narrow values, so polynomials of real widths are also evaluated, and must decide some real identities.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use gcn_tv_semantics::operator::Operator::*;
use gcn_tv_semantics::operator::ones;
use gcn_tv_semantics::term::{Kind, Sampler, Scope, Term, Terms};

use super::quotient::RULES;
use super::{Algebra, Claim, Definition, Polynomial, proves};
use crate::proof::random_terms::{Builder, OPERATORS};
use crate::solver::{Answer, Effort, Precision, Query, Solver};

/// The width in which Z3 computes polynomials.
const WIDE: u8 = 20;

impl Algebra<'_> {
    /// A signed term of [`WIDE`] bits with the value of `value`, unless a part of it may not fit.
    fn as_term(&mut self, value: &Polynomial) -> Option<Term> {
        self.range(value).filter(|(least, most)| least.abs().max(most.abs()) >> (WIDE - 1) == 0)?;
        let mut sum = self.terms.constant(WIDE, 0);
        for (monomial, coefficient) in value.monomials() {
            let mut product = self.terms.constant(WIDE, *coefficient as u64);
            for &atom in monomial {
                let factor = self.atom_as_term(self.atoms[atom as usize].0.clone())?;
                product = self.terms.verbatim(Multiply, WIDE, &[product, factor]);
            }
            sum = self.terms.verbatim(Add, WIDE, &[sum, product]);
        }
        Some(sum)
    }

    fn atom_as_term(&mut self, definition: Definition) -> Option<Term> {
        let (term, shift) = match definition {
            Definition::Closed(term) => (term, self.terms[term].possible.trailing_zeros() as u8),
            Definition::Quotient(value, shift) => (self.as_term(&value)?, shift),
            Definition::IsZero(value, width) => {
                let sides = [self.narrowed(&value, width)?, self.terms.constant(width, 0)];
                (self.terms.verbatim(Equal, 1, &sides), 0)
            }
            Definition::Applied(kind, width, args) => {
                let Kind::Apply(operator) = kind else { return None };
                let args: Option<Vec<Term>> = args.iter().map(|(value, width)| self.narrowed(value, *width)).collect();
                (self.terms.verbatim(operator, width, &args?), 0)
            }
        };
        let args = [self.terms.zero_extend(term, WIDE), self.terms.constant(WIDE, shift.into())];
        Some(self.terms.verbatim(ShiftRightSigned, WIDE, &args))
    }

    fn narrowed(&mut self, value: &Polynomial, width: u8) -> Option<Term> {
        let wide = self.as_term(value)?;
        Some(self.terms.verbatim(Extract(0), width, &[wide]))
    }

    /// Has Z3 prove that `value` is `expected`. Says whether it could be asked.
    fn assert_is(&mut self, what: &str, value: &Polynomial, expected: Option<Term>) -> bool {
        let Some((actual, expected)) = self.as_term(value).zip(expected) else { return false };
        let solver = Solver { deadline: Instant::now() + Duration::from_secs(300), folder: None };
        let query = Query::new(self.terms, &[self.guard], [actual, expected], Precision::Exact, |_| true);
        assert_eq!(
            solver.decide(&query, Effort::FULL).unwrap(),
            Answer::Holds,
            "{what}: {value:?} of {:?}",
            self.atoms
        );
        true
    }

    /// The number that `value` is at a point of the samples, modulo 2^128, unless that of a quotient is not known.
    fn evaluate(&self, value: &Polynomial, sampler: &mut Sampler, point: usize) -> Option<i128> {
        let mut sum = 0i128;
        for (monomial, coefficient) in value.monomials() {
            let mut product = *coefficient;
            for &atom in monomial {
                let (definition, range) = &self.atoms[atom as usize];
                let factor = match definition {
                    &Definition::Closed(term) => {
                        (sampler.sample(self.terms, term)[point] >> self.terms[term].possible.trailing_zeros()).into()
                    }
                    Definition::Quotient(value, shift) => range.and(self.evaluate(value, sampler, point))? >> shift,
                    Definition::IsZero(value, width) => {
                        (self.evaluate(value, sampler, point)? as u64 & ones(*width) == 0).into()
                    }
                    Definition::Applied(kind, width, args) => {
                        let Kind::Apply(operator) = kind else { return None };
                        let [a, b] = [0, 1].map(|index| self.evaluate(&args[index].0, sampler, point));
                        operator.evaluate(*width, args[0].1, [a? as u64, b? as u64, 0, 0]).into()
                    }
                };
                assert!(
                    range.is_none_or(|(least, most)| (least..=most).contains(&factor)),
                    "{definition:?} is {factor}"
                );
                product = product.wrapping_mul(factor);
            }
            sum = sum.wrapping_add(product);
        }
        Some(sum)
    }
}

/// How many applications of each operator and each rule are proved, unless the environment asks for more.
fn applications() -> usize {
    if std::env::var_os("GCN_TV_THOROUGH").is_some() { 200 } else { 5 }
}

#[test]
fn every_operator_has_its_polynomial() {
    for operator in OPERATORS {
        let is_proved = |&seed: &u64| {
            let mut builder = Builder::new(seed, 3);
            let width = builder.width();
            let term = builder.applied(operator, width, 1);
            let guard = if operator == Select { builder.term(1, 0) } else { Term::TRUE };
            let mut algebra = Algebra::new(&mut builder.terms, guard, 3);
            algebra.translate(&[term], |_| true);
            let (value, expected) = (algebra.value(term), algebra.terms.zero_extend(term, WIDE));
            algebra.assert_is(&format!("{operator:?}"), &value, Some(expected))
        };
        assert_eq!((0..5000).filter(is_proved).take(applications()).count(), applications(), "{operator:?}");
    }
}

#[test]
fn a_slice_of_a_choice_has_its_polynomial() {
    let is_proved = |&seed: &u64| {
        let mut builder = Builder::new(seed, 3);
        let args = [builder.term(1, 0), builder.applied(Select, 6, 0), builder.applied(Concat, 6, 0)];
        let choice = builder.terms.verbatim(Select, 6, &args);
        let term = builder.terms.verbatim(Extract(builder.rng.u8(..=3)), 3, &[choice]);
        let mut algebra = Algebra::new(&mut builder.terms, Term::TRUE, 3);
        algebra.translate(&[term], |_| true);
        let (value, expected) = (algebra.value(term), algebra.terms.zero_extend(term, WIDE));
        algebra.assert_is("a slice of a choice", &value, Some(expected))
    };
    assert_eq!((0..5000).filter(is_proved).take(applications()).count(), applications());
}

#[test]
fn every_rule_for_quotients_is_an_identity() {
    let mut proved: BTreeMap<&str, usize> = RULES.iter().map(|&(name, _)| (name, 0)).collect();
    for seed in 0..200 * applications() as u64 {
        let mut builder = Builder::new(seed, 3);
        let term = builder.term(6, 3);
        let mut algebra = Algebra::new(&mut builder.terms, Term::TRUE, 3);
        algebra.translate(&[term], |_| true);
        for (rule, value, shift, quotient) in std::mem::take(&mut algebra.applied) {
            if proved[rule] < applications() && (2..5).contains(&value.monomials().len()) && builder.rng.bool() {
                let expected = algebra.atom_as_term(Definition::Quotient(value, shift));
                *proved.get_mut(rule).unwrap() += usize::from(algebra.assert_is(rule, &quotient, expected));
            }
        }
    }
    proved.retain(|_, count| *count < applications());
    assert!(proved.is_empty(), "these rules seldom fired: {proved:?}");
}

#[test]
fn polynomials_of_real_widths_have_the_values_of_their_terms() {
    let mut compared = 0;
    for seed in 0..600 * applications() as u64 {
        let mut builder = Builder::new(seed, 32);
        let width = builder.width();
        let term = builder.term(width, 4);
        let mut algebra = Algebra::new(&mut builder.terms, Term::TRUE, 32);
        algebra.translate(&[term], |part| seed % 2 == 0 || part.index() % 5 != 0);
        let (value, mut sampler) = (algebra.value(term), Sampler::default());
        for (point, expected) in sampler.sample(algebra.terms, term).into_iter().enumerate() {
            let Some(actual) = algebra.evaluate(&value, &mut sampler, point) else { continue };
            assert_eq!(actual, expected.into(), "seed {seed}");
            compared += 1;
        }
    }
    assert!(compared > 40_000, "only {compared} values were compared");
}

#[test]
fn wide_sums_and_products_meet_their_halves() {
    let mut graph = Terms::new(64, None);
    let terms = &mut graph;
    let [a, b, c] = [(); 3].map(|()| terms.fresh(Scope::default(), 64, false));
    let halves = |terms: &mut Terms, wide| [0, 32].map(|low| terms.extract(wide, low, 32));
    let split_product = |terms: &mut Terms, a, b, extension: fn(&mut Terms, Term) -> Term| {
        let ([a_low, a_high], [b_low, b_high]) = (halves(terms, a), halves(terms, b));
        let [a, b] = [a_low, b_low].map(|low| extension(terms, low));
        let whole = terms.binary(Multiply, a, b);
        let [low, mut high] = halves(terms, whole);
        for (a, b) in [(a_low, b_high), (a_high, b_low)] {
            let cross = terms.binary(Multiply, a, b);
            high = terms.binary(Add, high, cross);
        }
        terms.concat(high, low)
    };
    // The carry is found by a comparison.
    let split_sum = |terms: &mut Terms, a, b| {
        let ([a_low, a_high], [b_low, b_high]) = (halves(terms, a), halves(terms, b));
        let (low, high) = (terms.binary(Add, a_low, b_low), terms.binary(Add, a_high, b_high));
        let carry = terms.apply(Less, 1, &[low, a_low]);
        let carry = terms.zero_extend(carry, 32);
        let high = terms.binary(Add, high, carry);
        terms.concat(high, low)
    };
    let sum = terms.binary(Add, b, c);
    let whole = terms.binary(Multiply, a, sum);
    let unsigned: fn(&mut Terms, Term) -> Term = |terms, low| terms.zero_extend(low, 64);
    for (extension, is_right) in [(unsigned, true), (|terms, low| terms.apply(SignExtend, 64, &[low]), false)] {
        let [first, second] = [b, c].map(|factor| split_product(terms, a, factor, extension));
        let split = split_sum(terms, first, second);
        for (whole, split) in [(whole, split), (halves(terms, whole)[1], halves(terms, split)[1])] {
            let open = terms.cone(&[whole, split], |_| true).into_iter().collect();
            assert_eq!(proves(terms, Claim::equal(Term::TRUE, whole, split), &open), is_right);
        }
    }
}
