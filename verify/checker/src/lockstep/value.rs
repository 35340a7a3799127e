//! What a register holds: for each half, and in a vector register for each set of lanes.

use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::program::Part;
use gcn_tv_semantics::term::{Kind, Name, Scope, Term, Terms, Unknown};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::lanes::Lanes;

/// Sixteen bits of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Half {
    /// The low or, with `true`, the high half of a term.
    Known(Term, bool),
    /// Only in the input: undefined, or else equal to each member of this [set](Values::open).
    Open(u32),
    /// Nothing is known, so it equals nothing. What the output leaves undefined is this too.
    Lost,
}

impl Half {
    /// Undefined on every path.
    pub const UNDEFINED: Self = Self::Open(0);
}

/// The low and the high half of a register.
pub(super) type Word = [Half; 2];

/// The word that holds a term of 32 bits.
pub(super) fn word(term: Term) -> Word {
    [Half::Known(term, false), Half::Known(term, true)]
}

/// The term that a word is all of.
pub(super) fn whole(word: Word) -> Option<Term> {
    match word {
        [Half::Known(low, false), Half::Known(high, true)] if low == high => Some(low),
        _ => None,
    }
}

/// Sets of lanes with their values. Each possible lane is in exactly one.
pub(super) type Cases = SmallVec<[(Term, Word); 1]>;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Register {
    pub cases: Cases,
    /// Single lanes that hold a scalar, by index, whatever the cases say. Spilled SGPRs live here.
    pub pins: Vec<(u8, Word)>,
}

impl Register {
    pub fn plain(word: Word) -> Self {
        Self { cases: smallvec![(Term::TRUE, word)], pins: Vec::new() }
    }

    /// Its word, if that is the same in all lanes but its pins.
    pub fn only(&self) -> Option<Word> {
        if let [(_, word)] = self.cases[..] { Some(word) } else { None }
    }

    pub fn pin(&self, lane: u8) -> Option<Word> {
        self.pins.binary_search_by_key(&lane, |pin| pin.0).ok().map(|index| self.pins[index].1)
    }

    pub fn set_pin(&mut self, lane: u8, word: Word) {
        match self.pins.binary_search_by_key(&lane, |pin| pin.0) {
            Ok(index) => self.pins[index].1 = word,
            Err(index) => self.pins.insert(index, (lane, word)),
        }
    }

    /// The register with `part` in both of its halves, if that is one half.
    pub fn narrowed(mut self, part: Part) -> Self {
        if part != Part::Whole {
            let words = self.cases.iter_mut().map(|case| &mut case.1).chain(self.pins.iter_mut().map(|pin| &mut pin.1));
            words.for_each(|word| *word = [word[usize::from(part == Part::High)]; 2]);
        }
        self
    }

    pub fn halves(&self) -> impl Iterator<Item = Half> {
        self.cases.iter().map(|case| case.1).chain(self.pins.iter().map(|pin| pin.1)).flatten()
    }

    pub fn is_open(&self) -> bool {
        self.halves().any(|half| matches!(half, Half::Open(_)))
    }

    /// Whether it is undefined in all lanes but its pins.
    pub fn is_blank(&self) -> bool {
        self.cases.iter().all(|case| case.1 == [Half::UNDEFINED; 2])
    }
}

/// The terms of a proof, and what is known at the node that is running.
pub(super) struct Values {
    pub terms: Terms,
    pub rank: u32,
    pub lanes: Lanes,
    sets: Vec<Vec<Half>>,
    set_numbers: FxHashMap<Vec<Half>, u32>,
    fresh: u64,
}

impl Values {
    pub fn new(terms: Terms) -> Self {
        let lanes = Lanes { possible: Term::TRUE, inhabited: Vec::new() };
        Self { terms, rank: 0, lanes, sets: vec![Vec::new()], set_numbers: FxHashMap::default(), fresh: 0 }
    }

    pub fn start(&mut self, rank: u32, lanes: Lanes) {
        (self.rank, self.lanes, self.fresh) = (rank, lanes, 0);
    }

    /// A variable that is born at the running node.
    pub fn variable(&mut self, name: Name, width: u8, per_lane: bool, args: &[Term]) -> Term {
        self.terms.unknown(Unknown::within(Scope(self.rank), name, per_lane), width, args)
    }

    /// A variable that equals nothing so far.
    pub fn fresh(&mut self, width: u8, per_lane: bool) -> Term {
        self.fresh += 1;
        self.variable(Name::Numbered("any bits", self.fresh), width, per_lane, &[])
    }

    /// A name of its own for a result that these `flags` may spoil. A mask keeps its form, and gains no lane.
    pub fn spoilt(&mut self, result: Term, flags: u64) -> Term {
        let (terms, name) = (&mut self.terms, Unknown::fixed(Name::Numbered("spoilt", flags), false));
        let Kind::Ballot { high } = terms[result].kind else {
            return terms.unknown(name, terms[result].width, &[result]);
        };
        let lanes = terms[result].args[0];
        let spoilt = terms.unknown(name, 1, &[lanes]);
        let lanes = terms.and(lanes, spoilt);
        terms.ballot(lanes, high)
    }

    /// A value of the input that is undefined, or equal to each of the `members`.
    pub fn open(&mut self, mut members: Vec<Half>) -> Half {
        if members.is_empty() {
            return Half::Lost;
        }
        members.sort_unstable();
        members.dedup();
        let sets = &mut self.sets;
        Half::Open(*self.set_numbers.entry(members).or_insert_with_key(|members| {
            sets.push(members.clone());
            sets.len() as u32 - 1
        }))
    }

    /// The values that the input may take `half` to be. The list of an undefined one is empty.
    pub fn members<'a>(&'a self, half: &'a Half) -> &'a [Half] {
        match half {
            Half::Known(..) => std::slice::from_ref(half),
            Half::Open(set) => &self.sets[*set as usize],
            Half::Lost => &[],
        }
    }

    /// Whether the input may take its `before` to be the output's `after`.
    pub fn allows(&mut self, before: Half, after: Half) -> bool {
        before == Half::UNDEFINED
            || self.members(&before).contains(&after)
            || matches!((before, after), (Half::Known(..), Half::Known(..)))
                && self.half_term(before, true) == self.half_term(after, true)
    }

    /// Like [`Self::allows`], for registers on the lanes of `care`.
    pub fn refines(&mut self, before: &Register, after: &Register, care: Term) -> bool {
        let words = |values: &mut Self, x: Word, y: Word| (0..2).all(|half| values.allows(x[half], y[half]));
        before.pins.iter().all(|&(lane, x)| words(self, x, after.pin(lane).unwrap_or([Half::Lost; 2])))
            && after.pins.iter().all(|&(lane, _)| before.pin(lane).is_some() || before.is_blank())
            && before.cases.iter().all(|&(ours, x)| {
                after.cases.iter().all(|&(theirs, y)| {
                    words(self, x, y) || {
                        let both = self.terms.and(ours, theirs);
                        !self.terms.overlap(both, care)
                    }
                })
            })
    }

    /// The word that holds a term of 32 bits, or one of 16 in both halves.
    pub fn word_of(&self, term: Term) -> Word {
        let node = &self.terms[term];
        match node.kind {
            _ if node.width == 32 => word(term),
            Kind::Apply(Operator::Extract(low @ (0 | 16))) if self.terms[node.args[0]].width == 32 => {
                [Half::Known(node.args[0], low == 16); 2]
            }
            _ => [Half::Known(term, false); 2],
        }
    }

    fn half_term(&mut self, half: Half, per_lane: bool) -> Term {
        match half {
            Half::Known(term, is_high) => self.terms.extract(term, if is_high { 16 } else { 0 }, 16),
            Half::Open(_) | Half::Lost => self.fresh(16, per_lane),
        }
    }

    /// The low `width` bits of a word, which are 16 or 32.
    pub fn word_term(&mut self, word: Word, width: u8, per_lane: bool) -> Term {
        match whole(word) {
            _ if width == 16 => self.half_term(word[0], per_lane),
            Some(term) => term,
            None => {
                let [low, high] = word.map(|half| self.half_term(half, per_lane));
                self.terms.concat(high, low)
            }
        }
    }

    /// The register without the cases that no lane of `care` is in.
    pub fn restricted(&mut self, register: &Register, care: Term) -> Register {
        let mut cases = register.cases.clone();
        if cases.len() > 1 {
            cases.retain(|case| self.terms.overlap(case.0, care));
        }
        Register { cases, pins: register.pins.clone() }
    }

    /// A term that equals a [restricted](Self::restricted) register on the lanes of `care`.
    pub fn term(&mut self, register: &Register, care: Term, width: u8, per_lane: bool) -> Term {
        let mut choices: SmallVec<[(Term, Term); 4]> = SmallVec::new();
        for &(lanes, word) in &register.cases {
            let term = self.word_term(word, width, per_lane);
            match choices.iter_mut().find(|choice| choice.0 == term) {
                Some(choice) => choice.1 = self.terms.or(choice.1, lanes),
                None => choices.push((term, lanes)),
            }
        }
        choices.sort_unstable();
        let Some((mut result, _)) = choices.pop() else { return self.terms.constant(width, 0) };
        for (term, lanes) in choices {
            let lanes = self.terms.and(lanes, care);
            result = self.terms.select(lanes, term, result);
        }
        self.with_pins(result, &register.pins)
    }

    fn with_pins(&mut self, base: Term, pins: &[(u8, Word)]) -> Term {
        pins.iter().fold(base, |rest, &(lane, word)| {
            let (index, pinned) =
                (self.terms.constant(32, lane.into()), self.word_term(word, self.terms[base].width, false));
            let is_pinned = self.terms.equal(Term::LANE, index);
            self.terms.select(is_pinned, pinned, rest)
        })
    }

    /// The cases of a register, with its pins worked in.
    fn flattened(&mut self, register: &Register, width: u8) -> Cases {
        let mut cases = register.cases.clone();
        for (_, word) in cases.iter_mut().filter(|_| !register.pins.is_empty()) {
            let base = self.word_term(*word, width, true);
            let term = self.with_pins(base, &register.pins);
            *word = self.word_of(term);
        }
        cases
    }

    /// The mask of `lanes`, if it is a constant.
    pub fn constant_mask(&mut self, lanes: Term) -> Option<u64> {
        let [low, high] = [false, true].map(|high| self.terms.ballot(lanes, high));
        Some(self.terms.as_constant(low)? | self.terms.as_constant(high)? << 32)
    }

    /// Like [`Self::overwritten`] for whole registers, where `lanes` is a constant `mask`. Each pin is then moved or left
    /// for sure, as when SGPRs go to memory through the first lanes of a VGPR.
    pub fn overwritten_in(&mut self, mut target: Register, mut source: Register, lanes: Term, mask: u64) -> Register {
        let is_written = |pin: &(u8, Word)| mask >> pin.0 & 1 != 0;
        let left = std::mem::take(&mut target.pins).into_iter().filter(|pin| !is_written(pin));
        let mut pins: Vec<_> = left.chain(std::mem::take(&mut source.pins).into_iter().filter(is_written)).collect();
        pins.sort_unstable();
        Register { pins, ..self.overwritten(target, Part::Whole, source, lanes) }
    }

    /// `target` after `part` of it has been set to a [narrowed](Register::narrowed) `source` on `lanes`.
    pub fn overwritten(&mut self, target: Register, part: Part, source: Register, lanes: Term) -> Register {
        let possible = self.lanes.possible;
        if part == Part::Whole && self.terms.implies(possible, lanes) {
            return source;
        }
        if !self.terms.overlap(possible, lanes) {
            return target;
        }
        let (old, new) =
            (self.flattened(&target, 32), self.flattened(&source, if part == Part::Whole { 32 } else { 16 }));
        let mut cases = Cases::new();
        let mut add = |terms: &mut Terms, lanes: Term, word: Word| {
            if terms.overlap(lanes, possible) {
                match cases.iter_mut().find(|case| case.1 == word) {
                    Some(case) => case.0 = terms.or(case.0, lanes),
                    None => cases.push((lanes, word)),
                }
            }
        };
        for &(within, word) in &old {
            let spared = self.terms.and_not(within, lanes);
            add(&mut self.terms, spared, word);
        }
        for &(within, word) in &new {
            let written = self.terms.and(within, lanes);
            if part == Part::Whole {
                add(&mut self.terms, written, word);
                continue;
            }
            for &(within, mut mixed) in &old {
                mixed[usize::from(part == Part::High)] = word[0];
                let both = self.terms.and(within, written);
                add(&mut self.terms, both, mixed);
            }
        }
        Register { cases, pins: Vec::new() }
    }
}
