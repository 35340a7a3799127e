//! The symbolic register file.
//!
//! A register is a stack of writes, each with the condition under which it happened: the path to it, and for a vector
//! register its lanes. A read says where its result matters, and looks only as far down as it must. Under exec `g`, a
//! value written under `h` is the plain value whenever `g` implies `h`.
//!
//! Stacks are never changed in place, so remembering a register's content costs one index.

use smallvec::SmallVec;

use super::Machine;
use crate::program::{Part, Slot};
use crate::term::{Kind, Scope, Term, Terms};

/// What a register holds where it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Held {
    /// The value, which means something only where it is defined. `None` if that is nowhere.
    pub value: Option<Term>,
    /// Where its low and its high half are defined.
    pub defined: [Term; 2],
}

impl Held {
    /// Undefined everywhere.
    pub const UNDEFINED: Self = Self { value: None, defined: [Term::FALSE; 2] };

    /// Defined everywhere.
    pub fn known(value: Term) -> Self {
        Self { value: Some(value), defined: [Term::TRUE; 2] }
    }

    /// The value, if it is defined everywhere.
    pub fn as_known(self) -> Option<Term> {
        self.value.filter(|_| self.defined == [Term::TRUE; 2])
    }

    /// One part of a 32-bit register, as a value of its own.
    pub fn part(self, terms: &mut Terms, part: Part) -> Self {
        let half = match part {
            Part::Whole => return self,
            Part::Low => 0,
            Part::High => 1,
        };
        match (self.value, self.defined[half]) {
            (None, _) | (_, Term::FALSE) => Self::UNDEFINED,
            (Some(value), defined) => {
                Self { value: Some(terms.extract(value, 16 * half as u8, 16)), defined: [defined; 2] }
            }
        }
    }

    /// A 32-bit register made of two 16-bit values.
    pub fn join(terms: &mut Terms, low: Self, high: Self) -> Self {
        let zero = terms.constant(16, 0);
        let value =
            low.value.or(high.value).map(|_| terms.concat(high.value.unwrap_or(zero), low.value.unwrap_or(zero)));
        Self { value, defined: [low.defined[0], high.defined[0]] }
    }

    /// The value where it is defined, and `fill` elsewhere.
    pub fn filled(self, terms: &mut Terms, fill: Term) -> Term {
        let Some(value) = self.value else { return fill };
        if self.defined[0] == self.defined[1] {
            return terms.select(self.defined[0], value, fill);
        }
        let [low, high] = [0, 1].map(|half| {
            let [value, fill] = [value, fill].map(|term| terms.extract(term, 16 * half as u8, 16));
            terms.select(self.defined[half], value, fill)
        });
        terms.concat(high, low)
    }
}

/// A register's stack of writes at some moment: an index into the file's layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Content(u32);

impl Content {
    const EMPTY: Self = Self(u32::MAX);
}

/// Where a layer's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Written(Held),
    /// Earlier iterations of this loop.
    Header(Scope),
    /// This loop, now that it has ended.
    Exit(Scope),
}

#[derive(Clone, Copy, Debug)]
struct Layer {
    guard: Term,
    source: Source,
    below: Content,
    /// What it is a copy of.
    original: Option<Identity>,
}

/// Reads with the same identity see the same bits, undefined ones too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity(pub(super) Slot, pub(super) Content);

pub(super) struct File {
    layers: Vec<Layer>,
    contents: Vec<Content>,
    /// How many loops deep the current read has gone.
    depth: u32,
}

impl File {
    pub fn new(slots: usize) -> Self {
        Self { layers: Vec::with_capacity(slots + slots / 2), contents: vec![Content::EMPTY; slots], depth: 0 }
    }

    pub fn content(&self, slot: Slot) -> Content {
        self.contents[slot.index()]
    }

    /// The guards and sources of the writes in `content`, latest first.
    pub fn writes(&self, content: Content) -> impl Iterator<Item = (Term, Source)> {
        let layer = |content: Content| self.layers.get(content.0 as usize);
        std::iter::successors(layer(content), move |above| layer(above.below)).map(|layer| (layer.guard, layer.source))
    }
}

/// Disjoint conditions, each with what a register holds there.
pub(super) type Cases = SmallVec<[(Term, Held); 4]>;

impl Machine<'_> {
    pub(super) fn write(&mut self, slot: Slot, guard: Term, held: Held) {
        self.last_written.extend(held.value.filter(|_| self.narrows).map(|value| (slot, value)));
        self.cover(slot, self.registers.content(slot), guard, Source::Written(held));
    }

    /// Makes `slot` hold `source` where `guard` holds, and `below` elsewhere.
    pub(super) fn cover(&mut self, slot: Slot, mut below: Content, guard: Term, source: Source) {
        while let Some(&layer) = self.registers.layers.get(below.0 as usize)
            && self.terms.implies(layer.guard, guard)
        {
            below = layer.below;
        }
        self.registers.contents[slot.index()] = Content(self.registers.layers.len() as u32);
        self.registers.layers.push(Layer { guard, source, below, original: None });
        if Slot::EXEC.contains(&slot) {
            self.active = None;
        }
    }

    /// Notes that the latest write of any register copied `original`.
    pub(super) fn mark_copy(&mut self, original: Identity) {
        if let Some(layer) = self.registers.layers.last_mut() {
            layer.original = Some(original);
        }
    }

    /// The identity of `slot` where `care` holds, when its stack is `content`.
    pub(super) fn identity(&mut self, slot: Slot, content: Content, care: Term) -> Identity {
        let layer = self.registers.layers.get(content.0 as usize);
        let original = layer.and_then(|layer| layer.original.filter(|_| self.terms.entails(care, layer.guard)));
        original.unwrap_or(Identity(slot, content))
    }

    /// What `slot` holds now, where `care` holds.
    pub(super) fn read(&mut self, slot: Slot, care: Term) -> Held {
        self.read_content(slot, self.registers.content(slot), care)
    }

    /// What `slot` holds where `care` holds, when its stack is `content`.
    pub(super) fn read_content(&mut self, slot: Slot, content: Content, care: Term) -> Held {
        if let Some(&Layer { guard, source: Source::Written(held), .. }) = self.registers.layers.get(content.0 as usize)
            && held.as_known().is_some()
            && !self.narrows
            && self.terms.implies(care, guard)
        {
            return held;
        }
        let mut cases = Cases::new();
        self.collect(slot, content, care, &mut cases);
        self.merge(&cases, care)
    }

    /// Adds the cases of `content` within `care`. Where none applies, it is undefined.
    pub(super) fn collect(&mut self, slot: Slot, mut content: Content, mut care: Term, cases: &mut Cases) {
        const MAX_DEPTH: u32 = 400;
        if self.registers.depth > MAX_DEPTH {
            return self.terms.give_up();
        }
        self.registers.depth += 1;
        while let Some(&Layer { guard, source, below, .. }) = self.registers.layers.get(content.0 as usize)
            && care != Term::FALSE
        {
            content = below;
            let hit = if self.terms.entails(care, guard) { care } else { self.terms.and(care, guard) };
            if hit != care && self.terms.impossible(hit) {
                continue;
            }
            match source {
                Source::Written(held) => cases.push((hit, held)),
                Source::Header(scope) => self.collect_at_header(scope, slot, hit, cases),
                Source::Exit(scope) => self.collect_at_exit(scope, slot, hit, cases),
            }
            care = self.terms.and_not(care, hit);
        }
        self.registers.depth -= 1;
    }

    /// One description of `cases`, as simple as `care` allows.
    pub(super) fn merge(&mut self, cases: &Cases, care: Term) -> Held {
        let terms = &mut *self.terms;
        let mut defined = [Term::FALSE; 2];
        let mut values: SmallVec<[(Term, Term); 4]> = SmallVec::new();
        for &(hit, held) in cases {
            let Some(value) = held.value else { continue };
            let halves = held.defined.map(|defined| terms.and(hit, defined));
            let matters = terms.or(halves[0], halves[1]);
            if matters != hit && terms.impossible(matters) {
                continue;
            }
            defined = [0, 1].map(|half| terms.or(defined[half], halves[half]));
            let choices =
                if self.narrows { terms.choices(value, matters) } else { [(matters, value)].into_iter().collect() };
            for (matters, value) in choices {
                match values.iter_mut().find(|(_, other)| *other == value) {
                    Some((condition, _)) => *condition = terms.or(*condition, matters),
                    None => values.push((matters, value)),
                }
            }
        }
        if self.narrows {
            values.sort_unstable_by_key(|&(_, value)| value);
        }
        let Some((mut later, earliest)) = values.pop() else { return Held::UNDEFINED };
        let mut value = earliest;
        for &(condition, first) in values.iter().rev() {
            let choice = terms.separate(condition, later);
            let choice = terms.absorb(choice);
            value = terms.select(choice, first, value);
            later = terms.or(later, condition);
        }
        if let Kind::Ballot { high } = terms[value].kind {
            let bit = terms.absorb(terms[value].args[0]);
            value = terms.ballot(bit, high);
        }
        for part in values.iter().map(|&(_, part)| part).chain((!values.is_empty()).then_some(earliest)) {
            self.guide.merged(part, value, self.trace.scope);
        }
        let defined = defined.map(|defined| {
            if terms.entails(care, defined) {
                return Term::TRUE;
            }
            let simple = terms.within(defined, care);
            terms.absorb(simple)
        });
        Held { value: Some(value), defined }
    }
}
