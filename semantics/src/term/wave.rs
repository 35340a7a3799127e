//! Terms that relate lanes: masks, "any lane", and reads of another lane.
//!
//! A lane mask is kept as the ballot of a condition, and the rewrites move bitwise operations inside the ballot, so
//! that mask arithmetic is Boolean arithmetic on one lane.

use super::{Kind, Memo, Name, Term, Terms};
use crate::operator::Operator;

/// How deep into a word's definition its lane bit is followed. Past it, the word is an atom.
const MASK_DEPTH: u32 = 12;

/// The most tests of "any lane" in one condition whose masks are compared with each other.
const RELATED_TESTS: usize = 6;

/// The most atoms that all lanes share for which "any lane" is taken case by case.
const SHARED_ATOMS: usize = 4;

impl Terms {
    /// The word of `condition` in lanes 0 to 31, or with `high` in lanes 32 to 63.
    pub fn ballot(&mut self, condition: Term, high: bool) -> Term {
        if high && self.wave_size == 32 {
            return self.constant(32, 0);
        }
        let condition =
            if self[condition].tests_half { self.cofactor(condition, Term::LOW_LANE, !high) } else { condition };
        let node = &self[condition];
        if !node.per_lane {
            let (all, none) = (self.constant(32, u32::MAX.into()), self.constant(32, 0));
            return self.select(condition, all, none);
        }
        if node.kind == Kind::MaskBit && !self[node.args[0]].per_lane {
            return node.args[0];
        }
        self.intern(Kind::Ballot { high }, 32, &[condition])
    }

    /// The lane's bit of the mask with these halves. In wave32 the second is ignored.
    pub fn mask_bit(&mut self, [low, high]: [Term; 2]) -> Term {
        let low = self.half_bit(low, false);
        if self.wave_size == 32 {
            return low;
        }
        let high = self.half_bit(high, true);
        self.choose(Term::LOW_LANE, low, high)
    }

    /// The lane's bit of one half of a mask, for the lanes of that half.
    pub fn half_bit(&mut self, word: Term, high: bool) -> Term {
        self.word_bit(word, high, MASK_DEPTH)
    }

    fn word_bit(&mut self, word: Term, high: bool, depth: u32) -> Term {
        match self[word].kind {
            Kind::Constant(0) => Term::FALSE,
            Kind::Constant(0xffff_ffff) => Term::TRUE,
            Kind::Ballot { high: half } if half == high => self[word].args[0],
            Kind::Apply(
                operator @ (Operator::Not | Operator::And | Operator::Or | Operator::Xor | Operator::Select),
            ) if depth > 0 => self.remembered(Memo::MaskBit(word, high), Term::FALSE, |terms| {
                let mut args = terms[word].args.clone();
                for arg in args.iter_mut().skip(usize::from(operator == Operator::Select)) {
                    *arg = terms.word_bit(*arg, high, depth - 1);
                }
                terms.apply(operator, 1, &args)
            }),
            _ => self.intern(Kind::MaskBit, 1, &[word]),
        }
    }

    /// Whether `condition` holds in some lane.
    pub fn any(&mut self, condition: Term) -> Term {
        if !self[condition].per_lane {
            return condition;
        }
        let is_entry = |terms: &Self, term| terms.name(term) == Some(&Name::EntryExec);
        if is_entry(self, condition) {
            return Term::TRUE;
        }
        let entry = self.atoms(condition, |_| true).into_iter().find(|&atom| is_entry(self, atom));
        if entry.is_some_and(|entry| self.implies(entry, condition)) {
            return Term::TRUE;
        }
        // What all lanes share comes out of the test, case by case or as a factor.
        let mut shared = self.atoms(condition, |_| true);
        shared.retain(|&atom| !self[atom].per_lane);
        match shared.last() {
            Some(&atom) if shared.len() <= SHARED_ATOMS => {
                let [set, clear] = [true, false].map(|value| {
                    let case = self.cofactor(condition, atom, value);
                    if self.exhausted { Term::FALSE } else { self.any(case) }
                });
                self.choose(atom, set, clear)
            }
            Some(_) => {
                let (of_wave, of_lane) = (self.forget(condition, true), self.forget(condition, false));
                if self.and(of_wave, of_lane) != condition || self.exhausted {
                    return self.intern(Kind::Any, 1, &[condition]);
                }
                let some_lane = self.any(of_lane);
                self.and(of_wave, some_lane)
            }
            None => self.intern(Kind::Any, 1, &[condition]),
        }
    }

    /// `value` as the lane with index `lane` has it.
    pub fn at_lane(&mut self, value: Term, lane: Term) -> Term {
        if !self[value].per_lane || lane == Term::LANE {
            return value;
        }
        if let Some(bit) = self.in_quad(value, lane) {
            return bit;
        }
        // Slices are taken afterwards, so that reading a half and reading its register meet.
        if matches!(self[value].kind, Kind::Apply(Operator::Concat | Operator::Extract(_) | Operator::SignExtend)) {
            let mut args = self[value].args.clone();
            args.iter_mut().for_each(|arg| *arg = self.at_lane(*arg, lane));
            return self.with_args(value, &args);
        }
        self.intern(Kind::AtLane, self[value].width, &[value, lane])
    }

    /// The index of the first of `lanes`, or 0 if there is none.
    pub fn first_lane(&mut self, lanes: Term) -> Term {
        let mut mask = self.ballot(lanes, false);
        if self.wave_size == 64 {
            let high = self.ballot(lanes, true);
            mask = self.concat(high, mask);
        }
        let zeros = self.apply(Operator::TrailingZeros, self[mask].width, &[mask]);
        let index = self.extract(zeros, 0, self.wave_size.ilog2() as u8);
        self.zero_extend(index, 32)
    }

    /// A condition as another lane of the quad has it, in terms of its atoms. Facts about whole quads are then Boolean.
    fn in_quad(&mut self, condition: Term, lane: Term) -> Option<Term> {
        let flip = self.flip_in_quad(lane).filter(|_| self[condition].width == 1)?;
        let args = self[condition].args.clone();
        match self[condition].kind {
            _ if condition == Term::LOW_LANE => Some(condition),
            Kind::Branch => Some(self.remembered(Memo::AtLane(condition, lane), condition, |terms| {
                let [atom, set, clear] = [0, 1, 2].map(|index| terms.at_lane(args[index], lane));
                terms.choose(atom, set, clear)
            })),
            Kind::AtLane => {
                let both = self.flip_in_quad(args[1])? ^ flip;
                let both = self.constant(32, both);
                let lane = self.binary(Operator::Xor, Term::LANE, both);
                Some(self.at_lane(args[0], lane))
            }
            _ => None,
        }
    }

    /// The `n` of a lane that is this one's index xor 1, 2 or 3.
    fn flip_in_quad(&self, lane: Term) -> Option<u64> {
        let node = &self[lane];
        let is_flip = node.kind == Kind::Apply(Operator::Xor) && node.args.contains(&Term::LANE);
        node.args.iter().find_map(|&arg| self.as_constant(arg)).filter(|&flip| is_flip && flip < 4)
    }

    /// `condition` without the tests "is any lane in this mask" that matter only to the lanes in that mask: for them
    /// the answer is yes. This is how a branch around an empty region drops out of the region's masks.
    pub fn absorb(&mut self, condition: Term) -> Term {
        if !self[condition].tests_any {
            return condition;
        }
        self.remembered(Memo::Absorb(condition), condition, |terms| {
            let mut result = condition;
            for any in terms.any_atoms(condition).into_iter().rev() {
                let (some, none) = (terms.cofactor(result, any, true), terms.cofactor(result, any, false));
                let differs = terms.xor(some, none);
                if terms.implies(differs, terms[any].args[0]) {
                    result = some;
                }
            }
            result
        })
    }

    /// Whether `condition` never holds, given that a mask is not empty if this lane, or a mask that is not, lies in it.
    pub fn impossible(&mut self, condition: Term) -> bool {
        if !self[condition].tests_any {
            return condition == Term::FALSE;
        }
        Term::FALSE
            == self.remembered(Memo::Impossible(condition), condition, |terms| {
                let mut rest = condition;
                let tests = terms.any_atoms(condition);
                for &any in tests.iter().rev() {
                    let contradiction = terms.and_not(terms[any].args[0], any);
                    rest = terms.and_not(rest, contradiction);
                    for &wider in tests.iter().filter(|&&wider| wider != any && tests.len() <= RELATED_TESTS) {
                        if rest != Term::FALSE && terms.implies(terms[any].args[0], terms[wider].args[0]) {
                            let contradiction = terms.and_not(any, wider);
                            rest = terms.and_not(rest, contradiction);
                        }
                    }
                }
                rest
            })
    }

    /// Whether `b` holds wherever `a` does, by Boolean reasoning and by that of [`Terms::impossible`].
    pub fn entails(&mut self, a: Term, b: Term) -> bool {
        self.implies(a, b) || {
            let outside = self.and_not(a, b);
            self.impossible(outside)
        }
    }

    /// The condition that holds in exactly the lanes of one half of the wave.
    pub(super) fn half_lanes(&mut self, high: bool) -> Term {
        match (self.wave_size, high) {
            (32, false) => Term::TRUE,
            (32, true) => Term::FALSE,
            (_, false) => Term::LOW_LANE,
            (_, true) => self.not(Term::LOW_LANE),
        }
    }

    /// The tests "is any lane in this mask" that `condition` makes, oldest first.
    pub fn any_atoms(&self, condition: Term) -> Vec<Term> {
        self.atoms(condition, |term| self[term].tests_any)
    }
}
