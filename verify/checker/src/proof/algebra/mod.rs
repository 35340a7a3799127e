//! Integer algebra: shows that two terms are equal by writing both as polynomials.
//!
//! Every term is an unsigned number, and gets a polynomial over the integers with exactly that value. A sum of 32 bits
//! is `a + b - 2^32 * ((a + b) / 2^32)`, and its carry is the same quotient. So when a wide value is put together from
//! its halves, the carries cancel, and so do the high halves of products. A solver would turn those into circuits.
//!
//! The variables, or *atoms*, are quotients by powers of two ([`quotient`]), operations that are no arithmetic, and
//! the terms that the caller leaves closed. Each has a range, from the known bits of its term.

mod polynomial;
mod quotient;
#[cfg(test)]
mod tests;

use gcn_tv_semantics::operator::{Operator, ones};
use gcn_tv_semantics::term::{Kind, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use super::gap::Claim;
use polynomial::{Atom, Polynomial};

/// The most runs of set bits in a mask that is taken apart into slices.
const MAX_SLICES: u32 = 4;

/// How many choices within each other a slice is taken through.
const MAX_CHOICES: u32 = 3;

/// How many steps of the term graph take as long as working out one monomial.
const MONOMIAL_COST: u64 = 4;

/// The least and the most that a value can be, if that is known.
type Range = Option<(i128, i128)>;

/// What an atom stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Definition {
    /// A term, without the low bits that are known to be 0.
    Closed(Term),
    /// A value, divided by 2 to this power and rounded down.
    Quotient(Polynomial, u8),
    /// 1 if a value is 0 modulo 2 to this power, and else 0.
    IsZero(Polynomial, u8),
    /// A lane-wise operation, with the width of its result, on values of these widths.
    Applied(Kind, u8, Vec<(Polynomial, u8)>),
}

/// Whether `claim` holds by algebra on the definitions of the lane-wise terms that are `open`.
pub(super) fn proves(terms: &mut Terms, Claim { guard, sides }: Claim, open: &FxHashSet<Term>) -> bool {
    let width = terms[sides[0]].width;
    let mut algebra = Algebra::new(terms, guard, 32);
    algebra.translate(&sides, |term| open.contains(&term));
    let [a, b] = sides.map(|side| algebra.value(side));
    let monomials = algebra.values.values().map(|value| value.monomials().len() as u64).sum::<u64>();
    terms.spend(MONOMIAL_COST * monomials);
    a.plus(-1, &b).is_some_and(|difference| difference.split(width).1.as_constant() == Some(0))
}

struct Algebra<'a> {
    terms: &'a mut Terms,
    /// Where the polynomials have the values of their terms.
    guard: Term,
    /// The width of a register, at which instructions split wide values.
    word: u8,
    atoms: Vec<(Definition, Range)>,
    numbers: FxHashMap<Definition, Atom>,
    values: FxHashMap<Term, Polynomial>,
    /// How many quotients are being simplified.
    depth: u32,
    /// Each rule for quotients that was applied, with the value, the shift and the result.
    #[cfg(test)]
    applied: Vec<(&'static str, Polynomial, u8, Polynomial)>,
}

impl<'a> Algebra<'a> {
    fn new(terms: &'a mut Terms, guard: Term, word: u8) -> Self {
        let (atoms, numbers, values) = Default::default();
        Self {
            terms,
            guard,
            word,
            atoms,
            numbers,
            values,
            depth: 0,
            #[cfg(test)]
            applied: Vec::new(),
        }
    }

    /// Gives a polynomial to each open term that `roots` are made of. One whose polynomial grows too large stays closed.
    fn translate(&mut self, roots: &[Term], is_open: impl Fn(Term) -> bool) {
        for term in self.terms.cone(roots, |term| self.terms.is_lane_wise(term) && is_open(term)) {
            let value = self.definition(term);
            self.values.extend(value.map(|value| (term, value)));
        }
    }

    fn value(&mut self, term: Term) -> Polynomial {
        if let Some(value) = self.values.get(&term) {
            return value.clone();
        }
        let possible = self.terms[term].possible;
        if let Some(bits) = self.terms.as_constant(term).or((possible == 0).then_some(0)) {
            return Polynomial::constant(bits.into());
        }
        let zeros = possible.trailing_zeros();
        let high = self.atom(Definition::Closed(term), Some((0, (possible >> zeros).into())));
        Polynomial::default().plus(1 << zeros, &high).expect("an atom can be shifted")
    }

    fn atom(&mut self, definition: Definition, range: Range) -> Polynomial {
        let number = self.numbers.entry(definition).or_insert_with_key(|definition| {
            self.atoms.push((definition.clone(), range));
            self.atoms.len() as Atom - 1
        });
        Polynomial::atom(*number)
    }

    /// The polynomial of `term`, from those of its arguments.
    fn definition(&mut self, term: Term) -> Option<Polynomial> {
        let node = self.terms[term].clone();
        let (width, source_width) = (node.width, self.terms[*node.args.first()?].width);
        let [a, b, c] = [0, 1, 2].map(|index| node.args.get(index).map(|&arg| self.value(arg)).unwrap_or_default());
        let operator = match node.kind {
            Kind::Apply(operator) => operator,
            Kind::Branch => Operator::Select,
            _ => return Some(self.applied(node.kind, width, &node.args)),
        };
        match operator {
            Operator::Add => self.wrapped(&a.plus(1, &b)?, width),
            Operator::Subtract => self.wrapped(&a.plus(-1, &b)?, width),
            Operator::Multiply => self.wrapped(&self.product(&a.split(width).1, &b.split(width).1)?, width),
            Operator::Not => Polynomial::constant(ones(width).into()).plus(-1, &a),
            Operator::And => self.conjunction(node.args[0], node.args[1]),
            Operator::Or => a.plus(1, &b)?.plus(-1, &self.conjunction(node.args[0], node.args[1])?),
            Operator::Xor => a.plus(1, &b)?.plus(-2, &self.conjunction(node.args[0], node.args[1])?),
            Operator::Concat => b.plus(1 << (width - source_width), &a),
            Operator::Extract(low) => self.slice_of(node.args[0], low, width, MAX_CHOICES),
            Operator::SignExtend => a.plus((1 << width) - (1 << source_width), &self.quotient(&a, source_width - 1)),
            Operator::Less => self.is_negative(&a.plus(-1, &b)?, source_width),
            Operator::LessSigned => {
                let [a, b] =
                    [a, b].map(|value| value.plus(-(1 << source_width), &self.quotient(&value, source_width - 1)));
                self.is_negative(&a?.plus(-1, &b?)?, source_width)
            }
            Operator::Equal => {
                let difference = a.plus(-1, &b)?.split(source_width).1.min(b.plus(-1, &a)?.split(source_width).1);
                Some(match difference.as_constant() {
                    Some(difference) => Polynomial::constant((difference == 0).into()),
                    None => self.atom(Definition::IsZero(difference, source_width), Some((0, 1))),
                })
            }
            Operator::Select => self.choice(node.args[0], b, c),
            Operator::ShiftLeft
            | Operator::ShiftRight
            | Operator::ShiftRightSigned
            | Operator::CountOnes
            | Operator::LeadingZeros
            | Operator::TrailingZeros
            | Operator::Reverse
            | Operator::Float(_) => Some(self.applied(node.kind, width, &node.args)),
        }
    }

    fn product(&self, a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
        a.times(b, |atom| self.atoms[atom as usize].1 == Some((0, 1)))
    }

    fn slice(&mut self, value: &Polynomial, low: u8, width: u8) -> Option<Polynomial> {
        self.quotient(value, low).plus(-(1 << width), &self.quotient(value, low + width))
    }

    /// A slice of a choice is a choice of slices, down to `depth` choices.
    fn slice_of(&mut self, term: Term, low: u8, width: u8, depth: u32) -> Option<Polynomial> {
        match self.terms.as_applied(term, Operator::Select).filter(|_| depth > 0 && self.values.contains_key(&term)) {
            Some([condition, then, otherwise]) => {
                let [then, otherwise] = [then, otherwise].map(|arm| self.slice_of(arm, low, width, depth - 1));
                self.choice(condition, then?, otherwise?)
            }
            None if low == 0 && self.terms[term].possible & !ones(width) == 0 => Some(self.value(term)),
            None => {
                let value = self.value(term);
                self.slice(&value, low, width)
            }
        }
    }

    fn choice(&mut self, condition: Term, then: Polynomial, otherwise: Polynomial) -> Option<Polynomial> {
        if self.terms.entails(self.guard, condition) {
            return Some(then);
        }
        if !self.terms.overlap(self.guard, condition) {
            return Some(otherwise);
        }
        let bit = self.value(condition);
        otherwise.plus(1, &self.product(&bit, &then.plus(-1, &otherwise)?)?)
    }

    /// 1 if `value`, which lies strictly between `-2^bits` and `2^bits`, is negative.
    fn is_negative(&mut self, value: &Polynomial, bits: u8) -> Option<Polynomial> {
        Polynomial::default().plus(-1, &self.quotient(value, bits))
    }

    /// `a & b`
    fn conjunction(&mut self, a: Term, b: Term) -> Option<Polynomial> {
        let (width, possible) = (self.terms[a].width, self.terms[a].possible);
        if possible & self.terms[b].possible == 0 {
            return Some(Polynomial::default());
        }
        let Some(mut mask) = self.terms.as_constant(b).filter(|mask| (mask & !(mask << 1)).count_ones() <= MAX_SLICES)
        else {
            return Some(self.applied(Kind::Apply(Operator::And), width, &[a, b]));
        };
        let value = self.value(a);
        if possible & !mask == 0 {
            return Some(value);
        }
        let mut kept = Polynomial::default();
        while mask != 0 {
            let low = mask.trailing_zeros() as u8;
            let length = (mask >> low).trailing_ones() as u8;
            kept = kept.plus(1 << low, &self.slice(&value, low, length)?)?;
            mask &= !(ones(length) << low);
        }
        Some(kept)
    }

    /// An operation of which only this is known: equal arguments give equal results.
    fn applied(&mut self, kind: Kind, width: u8, args: &[Term]) -> Polynomial {
        let mut values: Vec<_> = args.iter().map(|&arg| (self.value(arg), self.terms[arg].width)).collect();
        if matches!(kind, Kind::Apply(operator) if operator.commutes()) {
            values[..2].sort();
        }
        let most = match kind {
            Kind::Apply(Operator::And) => self.terms[args[0]].possible & self.terms[args[1]].possible,
            _ => ones(width),
        };
        self.atom(Definition::Applied(kind, width, values), Some((0, most.into())))
    }
}
