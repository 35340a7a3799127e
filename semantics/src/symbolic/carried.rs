//! What a register holds at a loop's header.
//!
//! A register has up to three zones: the active lanes, those that have left the loop, and those that
//! never entered. Each is a [`Place`], which holds unknowns named by its *class*: its content on entry, and a colour.
//! Places of one class are guessed to be equal in every iteration. They are equal on entry by construction, so the
//! guess is an invariant if they also get equal values from one iteration. That is for the caller to check, from the
//! [`Carried`] list, and to correct by giving them other colours. Guesses about a single place are checked here.

use super::guesses::{Constancy, Guess, Place, Zone};
use super::loops::Written;
use super::registers::Cases;
use super::{Held, LoopSummary, Machine};
use crate::program::Slot;
use crate::term::{Name, Scope, Term, Unknown};

/// A place whose content at the header was read.
#[derive(Clone, Copy)]
pub(super) enum Demand {
    /// It was taken to be what it was on entry.
    Unchanged(Place),
    /// Its active lanes were taken to keep this value.
    Constant(Place, Held),
    /// It was taken to have this value wherever it is defined.
    WhereDefined(Place, Term),
    /// It was taken to be these unknowns.
    Unknowns(Place, Held),
}

/// One step of a place's value. For a lane mask, the values are its lane's bit.
#[derive(Clone, Copy, Debug)]
pub struct Carried {
    /// The place.
    pub place: Place,
    /// Its unknowns. Places with the same unknown value are guessed to be equal, and defined alike.
    pub now: Held,
    /// What it holds at the next header.
    pub next: Held,
    /// Where `next` matters.
    pub care: Term,
}

impl Machine<'_> {
    /// Adds the cases of `slot` within `care`, at the header of the loop `scope`.
    pub(super) fn collect_at_header(&mut self, scope: Scope, slot: Slot, care: Term, cases: &mut Cases) {
        let LoopSummary { entering, active, .. } = *self.trace.summary(scope);
        for (zone, lanes) in self.zones(slot, entering, active) {
            let (place, hit) = (Place { scope, slot, zone }, self.terms.and(care, lanes));
            if self.terms.impossible(hit) {
                continue;
            }
            if zone == Zone::Outside && !self.guesses.get(place).changes_outside {
                self.demanded.push(Demand::Unchanged(place));
                self.collect(slot, self.written(place).entry, hit, cases);
            } else {
                cases.push((hit, self.at_header(place)));
            }
        }
    }

    /// Checks the guesses about single places, and lists what the others step to. Reading that may demand more.
    pub(super) fn close_loops(&mut self) -> Vec<Carried> {
        let mut carried = Vec::new();
        while let Some(demand) = self.demanded.pop()
            && !self.terms.exhausted()
        {
            match demand {
                Demand::Unchanged(place) if !self.written(place).confined => {
                    self.guesses.weaken(place, |guess| guess.changes_outside = true);
                }
                Demand::Unchanged(_) => {}
                Demand::Constant(place, entry) => {
                    if self.at_next_header(place).is_some_and(|(next, _)| next != entry) {
                        self.guesses.weaken(place, |guess| guess.constancy = Constancy::Refuted);
                    }
                }
                Demand::WhereDefined(place, value) => {
                    if self.at_next_header(place).and_then(|(next, _)| next.value).is_some_and(|next| next != value) {
                        self.guesses.weaken(place, |guess| guess.constancy = Constancy::Refuted);
                    }
                }
                Demand::Unknowns(place, now) => carried.extend(self.step_of(place, now)),
            }
        }
        carried
    }

    pub(super) fn zones(&mut self, slot: Slot, entering: Term, active: Term) -> [(Zone, Term); 3] {
        let (entering, active) =
            if self.program.slots[slot.index()].per_lane { (entering, active) } else { (Term::TRUE, Term::TRUE) };
        let (left, outside) = (self.terms.and_not(entering, active), self.terms.not(entering));
        [(Zone::Active, active), (Zone::Left, left), (Zone::Outside, outside)]
    }

    /// Where `place` lies when the wave is on `path` and the lanes `active` are at the header.
    pub(super) fn extent(&mut self, place: Place, path: Term, active: Term) -> Term {
        let zones = self.zones(place.slot, self.trace.summary(place.scope).entering, active);
        self.terms.and(path, zones[place.zone as usize].1)
    }

    pub(super) fn written(&self, place: Place) -> Written {
        self.loops[place.scope.index() - 1].written[&place.slot]
    }

    /// What `place` is taken to hold at the header.
    pub(super) fn at_header(&mut self, place: Place) -> Held {
        let held = self.at_headers.get(&place).copied().unwrap_or_else(|| self.describe(place));
        self.at_headers.insert(place, held);
        held
    }

    /// `held` with a mask's word replaced by its lane's bit.
    pub(super) fn bitwise(&mut self, slot: Slot, held: Held) -> Held {
        let Some(high) = self.plan.mask_half(slot) else { return held };
        Held { value: held.value.map(|word| self.terms.half_bit(word, high)), ..held }
    }

    fn on_entry(&mut self, place: Place) -> Held {
        let LoopSummary { reached, entering, .. } = *self.trace.summary(place.scope);
        let care = self.extent(place, reached, entering);
        let held = self.read_content(place.slot, self.written(place).entry, care);
        self.bitwise(place.slot, held)
    }

    fn describe(&mut self, place: Place) -> Held {
        let Place { scope, slot, zone } = place;
        let guess = self.guesses.get(place);
        let vector = self.program.slots[slot.index()].per_lane;
        let mask = self.plan.mask_half(slot);
        // No lane has left on entry, so any guess holds there.
        let entry =
            if zone == Zone::Left { Held { value: None, defined: [Term::TRUE; 2] } } else { self.on_entry(place) };

        if guess.constancy == Constancy::Guessed && entry.value.is_some() {
            self.demanded.push(Demand::Constant(place, entry));
            return entry;
        }
        let shared =
            zone != Zone::Left && !guess.diverges && entry.value.is_none_or(|value| !self.terms[value].per_lane);
        let (width, per_lane) = if mask.is_some() { (1, true) } else { (32, vector && !shared) };
        let class = self.class_number(place, guess, entry);
        let mut unknown = |part, width, per_lane| {
            self.terms.unknown(Unknown::within(scope, Name::Carried { class, part }, per_lane), width, &[])
        };
        let one_definedness = entry.defined[0] == entry.defined[1] && !guess.halves_differ;
        let defined = [0, 1].map(|half| match entry.defined[half] {
            Term::FALSE | Term::TRUE if !guess.definedness_changes => entry.defined[half],
            _ => unknown(if one_definedness { 1 } else { 2 + half as u8 }, 1, vector),
        });
        let mut now = Held { value: Some(unknown(0, width, per_lane)), defined };
        self.demanded.push(Demand::Unknowns(place, now));

        if let Constancy::WhereDefined(value) = guess.constancy
            && entry.value.is_none_or(|first| first == value)
        {
            self.demanded.push(Demand::WhereDefined(place, value));
            now.value = Some(value);
        }
        if let (Some(high), Some(mut bit)) = (mask, now.value) {
            self.masks.entry(bit).or_default().push(place);
            if let Some(outside) = entry.value.filter(|_| !guess.changes_outside) {
                bit = self.terms.select(self.trace.summary(scope).entering, bit, outside);
            }
            now.value = Some(self.terms.ballot(bit, high));
        }
        now
    }

    /// A number that stands for everything that makes a class, in any run on this graph.
    fn class_number(&mut self, Place { scope, slot, zone }: Place, guess: Guess, entry: Held) -> u32 {
        let Guess { colour, changes_outside, diverges, definedness_changes, halves_differ, .. } = guess;
        let is_mask = self.plan.mask_half(slot).is_some();
        let flags = [changes_outside, diverges, definedness_changes, halves_differ, is_mask, entry.value.is_some()];
        let tag = flags.into_iter().fold(u64::from(colour) << 2 | zone as u64, |tag, flag| tag << 1 | u64::from(flag));
        let parts = [entry.value.unwrap_or(Term::FALSE), entry.defined[0], entry.defined[1]];
        self.terms.unknown(Unknown::within(scope, Name::Numbered("class", tag), false), 8, &parts).index() as u32
    }

    /// What `place` holds after an iteration, and where that matters, unless that is nowhere.
    fn at_next_header(&mut self, place: Place) -> Option<(Held, Term)> {
        let LoopSummary { path, repeats, staying, .. } = *self.trace.summary(place.scope);
        let back = self.terms.and(path, repeats);
        let care = self.extent(place, back, staying);
        if self.terms.impossible(care) {
            return None;
        }
        let next = self.read_content(place.slot, self.written(place).end, care);
        Some((self.bitwise(place.slot, next), care))
    }

    fn guess_constancy(&mut self, place: Place, now: Held, next: Held) {
        let entry = if place.zone == Zone::Active { self.on_entry(place) } else { Held::UNDEFINED };
        let is_known = entry.as_known().is_some();
        if (is_known || self.narrows && entry.value.is_some()) && (next == now || next == entry) {
            self.guesses.guess_constant(place, Constancy::Guessed);
        } else if let Some(&value) = self.last_written.get(&place.slot).filter(|_| !is_known)
            && self.terms[value].scope < place.scope
        {
            self.guesses.guess_constant(place, Constancy::WhereDefined(value));
        }
    }

    fn step_of(&mut self, place: Place, now: Held) -> Option<Carried> {
        let (mut next, mut care) = self.at_next_header(place)?;
        let (guess, entering) = (self.guesses.get(place), self.trace.summary(place.scope).entering);
        if guess.constancy == Constancy::Untried && self.plan.mask_half(place.slot).is_none() {
            self.guess_constancy(place, now, next);
        }

        if (0..2).any(|half| now.defined[half] <= Term::TRUE && now.defined[half] != next.defined[half]) {
            self.guesses.weaken(place, |guess| guess.definedness_changes = true);
        }
        if now.defined[0] == now.defined[1] && next.defined[0] != next.defined[1] {
            self.guesses.weaken(place, |guess| guess.halves_differ = true);
        }
        let (Some(unknown), Some(value)) = (now.value, next.value) else {
            return Some(Carried { place, now, next, care });
        };
        if self.terms[value].per_lane && !self.terms[unknown].per_lane {
            self.guesses.weaken(place, |guess| guess.diverges = true);
        }
        if self.plan.mask_half(place.slot).is_some()
            && !guess.changes_outside
            && let Some(outside) = self.on_entry(place).value
        {
            let (changed, beyond) = (self.terms.xor(value, outside), self.terms.and_not(care, entering));
            if self.terms.overlap(changed, beyond) {
                self.guesses.weaken(place, |guess| guess.changes_outside = true);
            }
            care = self.terms.and(care, entering);
            next.value = Some(self.terms.within(value, care));
        }
        Some(Carried { place, now, next, care })
    }
}
