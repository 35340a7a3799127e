//! Polynomials with integer coefficients. An operation that would overflow or grow too large gives `None`.

use smallvec::SmallVec;

/// The most monomials of one polynomial.
const MAX_MONOMIALS: usize = 96;

/// The most factors of one monomial.
const MAX_DEGREE: usize = 6;

/// A variable: an index into the [`Algebra`](super::Algebra)'s table of atoms.
pub(super) type Atom = u32;

/// A product of atoms, in order. The empty one is 1.
pub(super) type Monomial = SmallVec<[Atom; 4]>;

/// Distinct monomials, in order, each with a coefficient other than 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Polynomial(Vec<(Monomial, i128)>);

impl Polynomial {
    pub fn constant(value: i128) -> Self {
        Self((value != 0).then_some((Monomial::new(), value)).into_iter().collect())
    }

    pub fn atom(atom: Atom) -> Self {
        Self(vec![([atom].into_iter().collect(), 1)])
    }

    pub fn monomials(&self) -> &[(Monomial, i128)] {
        &self.0
    }

    pub fn as_constant(&self) -> Option<i128> {
        match &self.0[..] {
            [] => Some(0),
            [(monomial, value)] if monomial.is_empty() => Some(*value),
            _ => None,
        }
    }

    /// The coefficient of the monomial that comes last.
    pub fn leading(&self) -> i128 {
        self.0.last().map_or(0, |&(_, coefficient)| coefficient)
    }

    /// `self + factor * other`
    pub fn plus(&self, factor: i128, other: &Self) -> Option<Self> {
        let (mut all, mut own) = (Vec::with_capacity(self.0.len() + other.0.len()), self.0.iter().peekable());
        for (monomial, coefficient) in &other.0 {
            all.extend(std::iter::from_fn(|| own.next_if(|it| it.0[..] < monomial[..])).map(copy));
            let same = own.next_if(|it| it.0[..] == monomial[..]).map_or(0, |it| it.1);
            let total = coefficient.checked_mul(factor)?.checked_add(same)?;
            all.extend((total != 0).then(|| (Monomial::from_slice(monomial), total)));
        }
        all.extend(own.map(copy));
        (all.len() <= MAX_MONOMIALS).then_some(Self(all))
    }

    /// `self * other`, where the atoms that `is_bit` names are their own squares.
    pub fn times(&self, other: &Self, is_bit: impl Fn(Atom) -> bool) -> Option<Self> {
        if self.0.len() * other.0.len() > 2 * MAX_MONOMIALS {
            return None;
        }
        let mut all = Vec::new();
        for (left, a) in &self.0 {
            for (right, b) in &other.0 {
                let mut monomial: Monomial = left.iter().chain(right).copied().collect();
                monomial.sort_unstable();
                monomial.dedup_by(|a, b| a == b && is_bit(*a));
                all.push(((monomial.len() <= MAX_DEGREE).then_some(monomial)?, a.checked_mul(*b)?));
            }
        }
        Self::sum(all)
    }

    /// `(high, low)` with `self = 2^bits * high + low`, for at most 64 bits. The coefficients of `low` are as near to 0
    /// as can be, but its constant is not negative. So polynomials that are equal modulo `2^bits` have one `low`.
    pub fn split(&self, bits: u8) -> (Self, Self) {
        let (mut high, mut low) = (Vec::with_capacity(self.0.len()), Vec::with_capacity(self.0.len()));
        for (monomial, coefficient) in &self.0 {
            let (quotient, rest) = (coefficient >> bits, coefficient & ((1 << bits) - 1));
            let up = i128::from(!monomial.is_empty() && 2 * rest > 1 << bits);
            for (part, coefficient) in [(&mut high, quotient + up), (&mut low, rest - (up << bits))] {
                part.extend((coefficient != 0).then(|| (Monomial::from_slice(monomial), coefficient)));
            }
        }
        (Self(high), Self(low))
    }

    fn sum(mut all: Vec<(Monomial, i128)>) -> Option<Self> {
        all.sort_by(|a, b| a.0.cmp(&b.0));
        let mut merged: Vec<(Monomial, i128)> = Vec::with_capacity(all.len());
        for (monomial, coefficient) in all {
            match merged.last_mut() {
                Some((last, total)) if *last == monomial => *total = total.checked_add(coefficient)?,
                _ => merged.push((monomial, coefficient)),
            }
        }
        merged.retain(|&(_, coefficient)| coefficient != 0);
        (merged.len() <= MAX_MONOMIALS).then_some(Self(merged))
    }
}

/// `clone` would go through the atoms one by one.
fn copy((monomial, coefficient): &(Monomial, i128)) -> (Monomial, i128) {
    (Monomial::from_slice(monomial), *coefficient)
}
