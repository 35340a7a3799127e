//! What a register holds at a loop's header, and after the loop.
//!
//! **At the header** a register has up to three zones: the active lanes, those that have left the loop, and those that
//! never entered. Each is a [`Place`], which holds unknowns named by its *class*: its content on entry, and a colour.
//! Places of one class are guessed to be equal in every iteration. They are equal on entry by construction, so the
//! guess is an invariant if they also get equal values from one iteration. That is for the caller to check, from the
//! [`Carried`] list, and to correct by giving them other colours. Guesses about a single place are checked here.
//!
//! **After the loop**, a lane that left early still has what it had when it left, provided that the loop writes only
//! active lanes. So its value is that of the end of an iteration, with every unknown of the loop replaced by its value
//! in *the lane's own* last iteration. That makes scalars differ by lane, as they do in a copy that outlives a
//! divergent loop, and it relates masks, values and definedness without any invariant between them.

use rustc_hash::FxHashMap;

use super::loops::Written;
use super::registers::Cases;
use super::{Held, LoopSummary, Machine};
use crate::program::Slot;
use crate::term::{Kind, Name, Scope, Term, Unknown};

/// What a loop does to EXEC, from the strongest guess to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exec {
    /// Every iteration starts with the lanes that entered.
    Steady,
    /// Lanes leave, none comes back, and the loop ends with the last.
    Draining,
    /// Lanes leave, and none comes back.
    Shrinking,
    /// Anything. All lanes count as active, and EXEC is a mask like any other.
    Free,
}

impl Exec {
    pub fn loses_lanes(self) -> bool {
        matches!(self, Self::Draining | Self::Shrinking)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Zone {
    /// The active lanes; for a scalar register, the whole of it.
    Active,
    Left,
    Outside,
}

/// A zone of a register at the header of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    scope: Scope,
    slot: Slot,
    zone: Zone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Moment {
    Header,
    Exit,
}

/// Whether a place keeps the value that it has on entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Constancy {
    /// It gets an unknown. Guessing otherwise first would cost a round for nearly every loop.
    #[default]
    Untried,
    /// An iteration seemed to leave it alone, as a waterfall loop does the lanes that it has yet to serve.
    Guessed,
    Refuted,
}

/// The guesses about one place. Each starts strong, at its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Guess {
    colour: u32,
    constancy: Constancy,
    /// The loop changes lanes that never entered it.
    changes_outside: bool,
    /// Lanes come to differ in a value that they share on entry.
    diverges: bool,
    /// Where it is defined changes.
    definedness_changes: bool,
    /// Its halves come to be defined in different places.
    halves_differ: bool,
}

/// The guesses about the loops of one program.
#[derive(Debug, Default)]
pub struct Guesses {
    places: FxHashMap<Place, Guess>,
    exec: FxHashMap<Scope, Exec>,
    weakened: bool,
    reshaped: bool,
}

impl Guesses {
    /// Moves `place` to another class.
    pub fn recolour(&mut self, place: Place, colour: u32) {
        self.places.entry(place).or_default().colour = colour;
    }

    /// Whether a guess about a register has failed since the last call.
    pub fn take_weakened(&mut self) -> bool {
        std::mem::take(&mut self.weakened)
    }

    /// Gives both programs the weaker of their guesses about each loop's EXEC. Says whether such a guess has changed
    /// since the last call, or a stronger one has come up. That voids the last runs, and all that they refuted.
    pub fn reconcile(&mut self, other: &mut Self) -> bool {
        for (&scope, &exec) in &other.exec {
            self.weaken_exec(scope, exec);
        }
        for (&scope, &exec) in &self.exec {
            other.weaken_exec(scope, exec);
        }
        let reshaped = std::mem::take(&mut self.reshaped) | std::mem::take(&mut other.reshaped);
        if reshaped {
            for guess in self.places.values_mut().chain(other.places.values_mut()) {
                *guess = Guess { constancy: guess.constancy, ..Guess::default() };
            }
        }
        reshaped
    }

    pub(super) fn exec(&mut self, scope: Scope, drops_lanes: bool) -> Exec {
        *self.exec.entry(scope).or_insert(if drops_lanes { Exec::Draining } else { Exec::Steady })
    }

    pub(super) fn weaken_exec(&mut self, scope: Scope, to: Exec) {
        let exec = self.exec.entry(scope).or_insert(to);
        self.reshaped |= to > *exec;
        *exec = to.max(*exec);
    }

    fn get(&self, place: Place) -> Guess {
        self.places.get(&place).copied().unwrap_or_default()
    }

    fn weaken(&mut self, place: Place, change: impl FnOnce(&mut Guess)) {
        change(self.places.entry(place).or_default());
        self.weakened = true;
    }
}

/// A place whose content at the header was read.
#[derive(Clone, Copy)]
pub(super) enum Demand {
    /// It was taken to be what it was on entry.
    Unchanged(Place),
    /// Its active lanes were taken to keep this value.
    Constant(Place, Held),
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
                cases.push((hit, self.resolve(place, Moment::Header)));
            }
        }
    }

    /// Adds the cases of `slot` within `care`, after the loop `scope`.
    pub(super) fn collect_at_exit(&mut self, scope: Scope, slot: Slot, care: Term, cases: &mut Cases) {
        let entering = self.trace.summary(scope).entering;
        for (zone, lanes) in self.zones(slot, entering, entering) {
            let hit = self.terms.and(care, lanes);
            if !self.terms.impossible(hit) {
                cases.push((hit, self.resolve(Place { scope, slot, zone }, Moment::Exit)));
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
                Demand::Unknowns(place, now) => carried.extend(self.step_of(place, now)),
            }
        }
        carried
    }

    fn zones(&mut self, slot: Slot, entering: Term, active: Term) -> [(Zone, Term); 3] {
        let (entering, active) =
            if self.program.slots[slot.index()].per_lane { (entering, active) } else { (Term::TRUE, Term::TRUE) };
        let (left, outside) = (self.terms.and_not(entering, active), self.terms.not(entering));
        [(Zone::Active, active), (Zone::Left, left), (Zone::Outside, outside)]
    }

    /// Where `place` lies when the wave is on `path` and the lanes `active` are at the header.
    fn extent(&mut self, place: Place, path: Term, active: Term) -> Term {
        let zones = self.zones(place.slot, self.trace.summary(place.scope).entering, active);
        self.terms.and(path, zones[place.zone as usize].1)
    }

    fn written(&self, place: Place) -> Written {
        self.loops[place.scope.index() - 1].written[&place.slot]
    }

    fn resolve(&mut self, place: Place, moment: Moment) -> Held {
        if let Some(&held) = self.resolved.get(&(place, moment)) {
            return held;
        }
        let held = match moment {
            Moment::Header => self.at_header(place),
            Moment::Exit => self.after_loop(place),
        };
        self.resolved.insert((place, moment), held);
        held
    }

    /// `held` with a mask's word replaced by its lane's bit.
    fn bitwise(&mut self, slot: Slot, held: Held) -> Held {
        let Some(high) = self.plan.mask_half(slot) else { return held };
        Held { value: held.value.map(|word| self.terms.half_bit(word, high)), ..held }
    }

    fn on_entry(&mut self, place: Place) -> Held {
        let LoopSummary { reached, entering, .. } = *self.trace.summary(place.scope);
        let care = self.extent(place, reached, entering);
        let held = self.read_content(place.slot, self.written(place).entry, care);
        self.bitwise(place.slot, held)
    }

    fn at_header(&mut self, place: Place) -> Held {
        let Place { scope, slot, zone } = place;
        let guess = self.guesses.get(place);
        let vector = self.program.slots[slot.index()].per_lane;
        let mask = self.plan.mask_half(slot);
        // No lane has left on entry, so any guess holds there.
        let entry =
            if zone == Zone::Left { Held { value: None, defined: [Term::TRUE; 2] } } else { self.on_entry(place) };

        if guess.constancy == Constancy::Guessed && entry.as_known().is_some() {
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

        if let (Some(high), Some(mut bit)) = (mask, now.value) {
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

    fn step_of(&mut self, place: Place, now: Held) -> Option<Carried> {
        let (mut next, mut care) = self.at_next_header(place)?;
        let (guess, entering) = (self.guesses.get(place), self.trace.summary(place.scope).entering);
        let is_word = place.zone == Zone::Active && self.plan.mask_half(place.slot).is_none();
        if is_word && guess.constancy == Constancy::Untried {
            let entry = self.on_entry(place);
            if entry.as_known().is_some() && (next == now || next == entry) {
                self.guesses.weaken(place, |guess| guess.constancy = Constancy::Guessed);
                self.guesses.reshaped = true;
            }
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

    fn after_loop(&mut self, place: Place) -> Held {
        let Place { scope, slot, zone } = place;
        let LoopSummary { path, entering, repeats, .. } = *self.trace.summary(scope);
        let written = self.written(place);
        let shrinking = self.loops[scope.index() - 1].exec.loses_lanes();
        if shrinking && written.confined && zone == Zone::Active {
            let (care, leaves) = self.lane_leaves(scope);
            let held = self.read_content(slot, written.end, care);
            let defined = held.defined.map(|defined| self.condition_at_exit(scope, defined, leaves));
            return Held { value: held.value.map(|value| self.at_exit(scope, value)), defined };
        }

        let ends = self.terms.not(repeats);
        let last = self.terms.and(path, ends);
        let care = self.extent(place, last, entering);
        let mut held = self.read_content(slot, written.end, care);
        held.defined = held.defined.map(|defined| self.given(scope, defined, ends));
        if let (Some(high), Some(word)) = (self.plan.mask_half(slot), held.value) {
            let bit = self.terms.half_bit(word, high);
            let mut bit = self.given(scope, bit, ends);
            if shrinking && let Some(kept) = self.mask_bit_at_exit(place) {
                bit = self.terms.select(entering, kept, bit);
            }
            held.value = Some(self.terms.ballot(bit, high));
        }
        held
    }

    /// The bit that a mask has after the loop, on lanes that entered, if iterations change only their active lanes.
    fn mask_bit_at_exit(&mut self, place: Place) -> Option<Term> {
        let Place { scope, slot, .. } = place;
        let LoopSummary { path, entering, active, .. } = *self.trace.summary(scope);
        let end = self.read_content(slot, self.written(place).end, path);
        let end = self.bitwise(slot, end).as_known()?;
        let mut left = self.terms.and_not(entering, active);
        left = self.terms.and(left, path);
        let mut start = Term::FALSE;
        if !Slot::EXEC.contains(&slot) {
            let header = self.resolve(place, Moment::Header);
            start = self.bitwise(slot, header).value?;
            // A lane has left only after an iteration, and every iteration leaves the mask defined.
            left = header.defined.into_iter().fold(left, |left, defined| self.terms.and(left, defined));
        }
        let changed = self.terms.xor(start, end);
        let changed = self.terms.and(changed, left);
        self.terms.impossible(changed).then(|| {
            let (care, leaves) = self.lane_leaves(scope);
            let end = self.terms.within(end, care);
            self.condition_at_exit(scope, end, leaves)
        })
    }

    /// When an iteration is the lane's last: in full, and given that the lane takes part in it.
    fn lane_leaves(&mut self, scope: Scope) -> (Term, Term) {
        let LoopSummary { path, active, repeats, staying, .. } = *self.trace.summary(scope);
        let stays = self.terms.and(repeats, staying);
        let stays = self.terms.absorb(stays);
        let takes_part = self.terms.and(path, active);
        let care = self.terms.and_not(takes_part, stays);
        (care, self.terms.within(care, takes_part))
    }

    /// `condition`, with a `fact` about the loop's unknowns built in.
    fn given(&mut self, scope: Scope, condition: Term, fact: Term) -> Term {
        if self.terms[condition].scope < scope { condition } else { self.terms.constrain(condition, fact) }
    }

    fn condition_at_exit(&mut self, scope: Scope, condition: Term, leaves: Term) -> Term {
        let condition = self.given(scope, condition, leaves);
        self.at_exit(scope, condition)
    }

    /// The value that `term` had in the last iteration that the lane took part in.
    fn at_exit(&mut self, scope: Scope, term: Term) -> Term {
        let terms = &mut *self.terms;
        let known = &mut self.loops[scope.index() - 1].at_exit;
        let mut opaque = Vec::new();
        let open = terms.cone(&[term], |part| {
            if terms[part].scope < scope || known.contains_key(&part) {
                return false;
            }
            let changes_itself = matches!(terms[part].kind, Kind::Unknown(id) if terms[id].scope >= scope);
            let is_open = terms.is_lane_wise(part) && !changes_itself;
            opaque.extend((!is_open).then_some(part));
            is_open
        });
        opaque.sort_unstable();
        for part in opaque {
            let unknown = Unknown { name: Name::AtExit, per_lane: true, scope, lane_wise: false };
            let is_looping = terms.name(part) == Some(&Name::Looping) && terms[part].scope == scope;
            known
                .insert(part, if is_looping { Term::TRUE } else { terms.unknown(unknown, terms[part].width, &[part]) });
        }
        for part in open {
            let mut args = terms[part].args.clone();
            args.iter_mut().for_each(|arg| *arg = known.get(arg).copied().unwrap_or(*arg));
            known.insert(part, terms.with_args(part, &args));
        }
        known.get(&term).copied().unwrap_or(term)
    }
}
