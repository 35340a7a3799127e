//! Random terms, for the tests of the ways to decide a claim.

use fastrand::Rng;
use gcn_tv_semantics::operator::Operator::{self, *};
use gcn_tv_semantics::operator::ones;
use gcn_tv_semantics::term::{Scope, Term, Terms};

pub(super) const OPERATORS: [Operator; 15] = [
    Add,
    Subtract,
    Multiply,
    Not,
    And,
    Or,
    Xor,
    Concat,
    Extract(0),
    SignExtend,
    Less,
    LessSigned,
    Equal,
    Select,
    ShiftRight,
];

/// Builds random terms of at most two words, without simplifying them.
pub(super) struct Builder {
    pub terms: Terms,
    pub rng: Rng,
    word: u8,
    pool: Vec<Term>,
}

impl Builder {
    pub fn new(seed: u64, word: u8) -> Self {
        Self { terms: Terms::new(64, None), rng: Rng::with_seed(seed), word, pool: Vec::new() }
    }

    pub fn width(&mut self) -> u8 {
        let any = self.rng.u8(2..=2 * self.word);
        self.rng.choice([self.word, 2 * self.word, any]).unwrap()
    }

    pub fn term(&mut self, width: u8, depth: u32) -> Term {
        let alike: Vec<Term> = self.pool.iter().copied().filter(|&term| self.terms[term].width == width).collect();
        let term = match self.rng.u8(..if depth == 0 { 5 } else { 12 }) {
            0 | 1 if !alike.is_empty() => self.rng.choice(alike).unwrap(),
            2 => self.terms.constant(width, ones(self.rng.u8(1..=width)) << self.rng.u8(..width) ^ self.rng.u64(..2)),
            0..5 => self.terms.fresh(Scope::default(), width, false),
            _ => {
                let operator = self.rng.choice(OPERATORS).unwrap();
                self.applied(operator, width, depth - 1)
            }
        };
        self.pool.push(term);
        term
    }

    pub fn applied(&mut self, mut operator: Operator, width: u8, depth: u32) -> Term {
        let (part, other) = (self.rng.u8(1..width.max(2)), self.width());
        let widths = match operator {
            Less | LessSigned | Equal if width == 1 => vec![other; 2],
            Less | LessSigned | Equal => {
                let (zeros, bit) = (self.terms.constant(width - 1, 0), self.applied(operator, 1, depth));
                return self.terms.verbatim(Concat, width, &[zeros, bit]);
            }
            Extract(_) => {
                operator = Extract(self.rng.u8(..=other.max(width) - width));
                vec![other.max(width)]
            }
            Concat if width == 1 => return self.term(width, depth),
            Concat => vec![width - part, part],
            SignExtend => vec![part],
            Select => vec![1, width, width],
            Not => vec![width],
            _ => vec![width; 2],
        };
        let args: Vec<Term> = widths.into_iter().map(|width| self.term(width, depth)).collect();
        self.terms.verbatim(operator, width, &args)
    }
}
