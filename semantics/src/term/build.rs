//! Shorthands for building and taking apart terms.

use smallvec::SmallVec;

use super::{Kind, Memo, Term, Terms};
use crate::operator::{Operator, ones};

impl Terms {
    /// The low `width` bits of `bits`.
    pub fn constant(&mut self, width: u8, bits: u64) -> Term {
        match width {
            1 => Term(bits as u32 & 1),
            _ => self.intern(Kind::Constant(bits & ones(width)), width, &[]),
        }
    }

    /// The bits of `term`, if it is a constant.
    pub fn as_constant(&self, term: Term) -> Option<u64> {
        match self[term].kind {
            Kind::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// The arguments of `term`, if it applies `operator`.
    pub fn as_applied<const N: usize>(&self, term: Term, operator: Operator) -> Option<[Term; N]> {
        let node = &self[term];
        (node.kind == Kind::Apply(operator)).then(|| node.args[..].try_into().ok())?
    }

    /// `term` as a sum of a term and a constant. A constant has no such term.
    pub fn base_and_offset(&self, term: Term) -> (Option<Term>, u64) {
        if let Some(offset) = self.as_constant(term) {
            return (None, offset);
        }
        self.as_applied(term, Operator::Add)
            .and_then(|[base, offset]| Some((Some(base), self.as_constant(offset)?)))
            .unwrap_or((Some(term), 0))
    }

    /// An operator whose two arguments and result have one width.
    pub fn binary(&mut self, operator: Operator, a: Term, b: Term) -> Term {
        self.apply(operator, self[a].width, &[a, b])
    }

    /// `a == b`
    pub fn equal(&mut self, a: Term, b: Term) -> Term {
        self.apply(Operator::Equal, 1, &[a, b])
    }

    /// `if condition { then } else { otherwise }`
    pub fn select(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        self.apply(Operator::Select, self[then].width, &[condition, then, otherwise])
    }

    /// `width` bits of `term`, from bit `low` upwards.
    pub fn extract(&mut self, term: Term, low: u8, width: u8) -> Term {
        if width == self[term].width {
            return term;
        }
        if let Some(known) = self.recall(Memo::Extract(term, low, width)) {
            return known;
        }
        let fallback = self.constant(width, 0);
        self.remembered(Memo::Extract(term, low, width), fallback, |terms| {
            terms.apply(Operator::Extract(low), width, &[term])
        })
    }

    /// `high` above `low`.
    pub fn concat(&mut self, high: Term, low: Term) -> Term {
        self.apply(Operator::Concat, self[high].width + self[low].width, &[high, low])
    }

    /// `term` widened with zeros.
    pub fn zero_extend(&mut self, term: Term, width: u8) -> Term {
        match width - self[term].width {
            0 => term,
            extra => {
                let zeros = self.constant(extra, 0);
                self.concat(zeros, term)
            }
        }
    }

    /// What `term` chooses between where `care` holds, each with its condition. Only so many choices are opened.
    pub fn choices(&mut self, term: Term, care: Term) -> SmallVec<[(Term, Term); 4]> {
        const MAX_OPENED: usize = 24;
        let (mut choices, mut pending) = (SmallVec::new(), vec![(care, term)]);
        let mut opened = 0;
        while let Some((care, term)) = pending.pop() {
            let Some([condition, then, otherwise]) =
                self.as_applied(term, Operator::Select).filter(|_| opened < MAX_OPENED)
            else {
                choices.push((care, term));
                continue;
            };
            opened += 1;
            let arms = [(self.and(care, condition), then), (self.and_not(care, condition), otherwise)];
            pending.extend(arms.into_iter().filter(|&(care, _)| !self.impossible(care)));
        }
        choices
    }

    /// `term`'s own operation on other arguments of the same widths.
    pub fn with_args(&mut self, term: Term, args: &[Term]) -> Term {
        let (kind, width) = (self[term].kind, self[term].width);
        match kind {
            Kind::Apply(operator) => self.apply(operator, width, args),
            Kind::Branch => self.choose(args[0], args[1], args[2]),
            Kind::Ballot { high } => self.ballot(args[0], high),
            Kind::Any => self.any(args[0]),
            Kind::AtLane => self.at_lane(args[0], args[1]),
            Kind::Constant(_) | Kind::Lane | Kind::Unknown(_) | Kind::MaskBit => self.intern(kind, width, args),
        }
    }
}
