//! Division by a power of two, rounded down. It is what carries, borrows, high halves, slices and signs are made of.

use super::polynomial::Polynomial;
use super::{Algebra, Definition, Range};

/// A rule gives `value / 2^shift` in a simpler form, if it applies.
type Rule = fn(&mut Algebra, &Polynomial, u8) -> Option<Polynomial>;

/// Lists functions as rules that carry their names.
macro_rules! rules {
    ($($name:ident),*) => { &[$((stringify!($name), $name)),*] };
}

pub(super) const RULES: &[(&str, Rule)] = rules![by_range, by_words, whole_part, low_part, nested, negative];

/// How many rules may be applied on the way to one quotient.
const MAX_DEPTH: u32 = 12;

impl Algebra<'_> {
    /// `value / 2^shift`, rounded down.
    pub(super) fn quotient(&mut self, value: &Polynomial, shift: u8) -> Polynomial {
        if shift == 0 {
            return value.clone();
        }
        self.depth += 1;
        let rules = if self.depth > MAX_DEPTH { &[] } else { RULES };
        let simpler = rules.iter().find_map(|&(name, rule)| Some((name, rule(self, value, shift)?)));
        self.depth -= 1;
        match simpler {
            Some((_name, quotient)) => {
                #[cfg(test)]
                self.applied.push((_name, value.clone(), shift, quotient.clone()));
                quotient
            }
            None => {
                let range = self.range(value).map(|(least, most)| (least >> shift, most >> shift));
                self.atom(Definition::Quotient(value.clone(), shift), range)
            }
        }
    }

    /// `value` modulo `2^width`.
    pub(super) fn wrapped(&mut self, value: &Polynomial, width: u8) -> Option<Polynomial> {
        let low = value.split(width).1;
        low.plus(-(1 << width), &self.quotient(&low, width))
    }

    /// The least and the most that `value` can be.
    pub(super) fn range(&self, value: &Polynomial) -> Range {
        let mut total = (0i128, 0i128);
        for (monomial, coefficient) in value.monomials() {
            let mut product = (*coefficient, *coefficient);
            for &atom in monomial {
                let (least, most) = self.atoms[atom as usize].1?;
                let [a, b, c, d] = [(product.0, least), (product.0, most), (product.1, least), (product.1, most)]
                    .map(|(a, b)| a.checked_mul(b));
                product = (a?.min(b?).min(c?).min(d?), a?.max(b?).max(c?).max(d?));
            }
            total = (total.0.checked_add(product.0)?, total.1.checked_add(product.1)?);
        }
        Some(total)
    }
}

/// All values in the range have one quotient.
fn by_range(algebra: &mut Algebra, value: &Polynomial, shift: u8) -> Option<Polynomial> {
    let (least, most) = algebra.range(value)?;
    (least >> shift == most >> shift).then(|| Polynomial::constant(least >> shift))
}

/// `x / 2^(32 + k) = x / 2^32 / 2^k`, as a carry chain has it.
fn by_words(algebra: &mut Algebra, value: &Polynomial, shift: u8) -> Option<Polynomial> {
    let rest = shift.checked_sub(algebra.word).filter(|&rest| rest > 0)?;
    let high = algebra.quotient(value, algebra.word);
    Some(algebra.quotient(&high, rest))
}

/// `(2^k x + y) / 2^k = x + y / 2^k`
fn whole_part(algebra: &mut Algebra, value: &Polynomial, shift: u8) -> Option<Polynomial> {
    let (high, low) = Some(value.split(shift)).filter(|(_, low)| low != value)?;
    high.plus(1, &algebra.quotient(&low, shift))
}

/// `(2^j x + y) / 2^k = x / 2^(k - j)`, where `0 <= y < 2^j`
fn low_part(algebra: &mut Algebra, value: &Polynomial, shift: u8) -> Option<Polynomial> {
    let variable = value.monomials().iter().filter(|(monomial, _)| !monomial.is_empty());
    let zeros = variable.fold(0u128, |zeros, (_, coefficient)| zeros | 1 << coefficient.trailing_zeros());
    let (bits, high) = (1..shift).rev().filter(|bits| zeros >> bits & 1 != 0).find_map(|bits| {
        let (high, low) = value.split(bits);
        algebra.range(&low).is_some_and(|(least, most)| least >= 0 && most >> bits == 0).then_some((bits, high))
    })?;
    Some(algebra.quotient(&high, shift - bits))
}

/// `(x / 2^j + y) / 2^k = (x + 2^j y) / 2^(j + k)`, unless the inner one takes a whole word.
fn nested(algebra: &mut Algebra, value: &Polynomial, shift: u8) -> Option<Polynomial> {
    let (whole, bits) = value.monomials().iter().find_map(|(monomial, coefficient)| {
        let (&[atom], 1) = (&monomial[..], coefficient) else { return None };
        let Definition::Quotient(inner, bits) = &algebra.atoms[atom as usize].0 else { return None };
        let rest = value.plus(-1, &Polynomial::atom(atom)).filter(|_| *bits < algebra.word && shift <= algebra.word)?;
        Some((inner.plus(1 << bits, &rest)?, *bits))
    })?;
    Some(algebra.quotient(&whole, bits + shift))
}

/// `x / 2^k = -1 - (-1 - x) / 2^k`, so that a borrow and the carry of the complement meet.
fn negative(algebra: &mut Algebra, value: &Polynomial, shift: u8) -> Option<Polynomial> {
    let complement = |value: &Polynomial| Polynomial::constant(-1).plus(-1, value);
    let positive = complement(value).filter(|_| value.leading() < 0)?;
    complement(&algebra.quotient(&positive, shift))
}
