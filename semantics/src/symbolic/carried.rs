//! What a register holds at a loop's header.
//!
//! A register has up to three zones: the active lanes, those that have left the loop, and those that never entered.
//! Each is a [`Place`]. The guide says what a place holds in an arbitrary iteration, and the run takes its word. It
//! reports what the place holds on entry and after the iteration, as a [`Carried`], for the caller's induction.

use super::loops::Written;
use super::registers::{Cases, Content};
use super::{Held, LoopSummary, Machine};
use crate::program::Slot;
use crate::term::{Scope, Term};

/// Some lanes of a register, at the header of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Zone {
    /// The active lanes; for a scalar register, the whole of it.
    Active,
    /// The lanes that have left the loop.
    Left,
    /// The lanes that never entered it.
    Outside,
}

/// A zone of a register at the header of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// The loop.
    pub scope: Scope,
    /// The register.
    pub slot: Slot,
    /// The lanes.
    pub zone: Zone,
}

/// How the values of a place are given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// 32 bits that all lanes share.
    Scalar,
    /// 32 bits for each lane.
    Vector,
    /// The lane's bit of a scalar that holds a lane mask.
    Mask,
}

/// A place that is read, and how it enters its loop.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// The place.
    pub place: Place,
    /// How its values are given.
    pub form: Form,
    /// What it holds on entry.
    pub entry: Held,
    /// Where `entry` matters.
    pub entered: Term,
}

/// One step of a place's value.
#[derive(Clone, Copy, Debug)]
pub struct Carried {
    /// The place, and its first value.
    pub header: Header,
    /// What the guide said that it holds.
    pub now: Held,
    /// What it holds at the next header.
    pub next: Held,
    /// Where `next` matters.
    pub care: Term,
    /// The value last written to its register, if the run narrows. It only suggests an invariant.
    pub last_written: Option<Term>,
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
            if zone == Zone::Outside && self.guide.is_spared(place) {
                self.spared.push(place);
                self.collect(slot, self.written(place).entry, hit, cases);
            } else {
                cases.push((hit, self.at_header(place)));
            }
        }
    }

    /// The step of each place that was read. Finding one may read more places.
    pub(super) fn close_loops(&mut self) -> Vec<Carried> {
        let mut carried = Vec::new();
        while let Some((header, now)) = self.demanded.pop()
            && !self.terms.exhausted()
        {
            let (next, care) = self.at_next_header(header.place);
            let last_written = self.last_written.get(&header.place.slot).copied();
            carried.push(Carried { header, now, next, care, last_written });
        }
        carried
    }

    /// The places that the guide called spared, though their loop may write them.
    pub(super) fn overrun(&self) -> Vec<Place> {
        self.spared.iter().copied().filter(|&place| !self.written(place).confined).collect()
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
        let held = self.at_headers.get(&place).copied().unwrap_or_else(|| self.ask_guide(place));
        self.at_headers.insert(place, held);
        held
    }

    /// `held` with a mask's word replaced by its lane's bit.
    pub(super) fn bitwise(&mut self, slot: Slot, held: Held) -> Held {
        let Some(high) = self.plan.mask_half(slot) else { return held };
        Held { value: held.value.map(|word| self.terms.half_bit(word, high)), ..held }
    }

    fn ask_guide(&mut self, place: Place) -> Held {
        let LoopSummary { reached, entering, .. } = *self.trace.summary(place.scope);
        let mask = self.plan.mask_half(place.slot);
        let form = match mask {
            Some(_) => Form::Mask,
            None if self.program.slots[place.slot.index()].per_lane => Form::Vector,
            None => Form::Scalar,
        };
        let entered = self.extent(place, reached, entering);
        let entry = self.read_place(place, self.written(place).entry, entered);
        let header = Header { place, form, entry, entered };
        let now = self.guide.at_header(self.terms, &header, &self.trace);
        self.demanded.push((header, now));
        let (Some(high), Some(bit)) = (mask, now.value) else { return now };
        for atom in self.terms.atoms(bit, |part| self.terms[part].scope >= place.scope) {
            self.masks.entry(atom).or_default().push(place);
        }
        Held { value: Some(self.terms.ballot(bit, high)), ..now }
    }

    /// What `place` holds after an iteration, and where that matters.
    fn at_next_header(&mut self, place: Place) -> (Held, Term) {
        let LoopSummary { path, repeats, staying, .. } = *self.trace.summary(place.scope);
        let back = self.terms.and(path, repeats);
        let care = self.extent(place, back, staying);
        let care = if self.terms.impossible(care) { Term::FALSE } else { care };
        (self.read_place(place, self.written(place).end, care), care)
    }

    fn read_place(&mut self, place: Place, content: Content, care: Term) -> Held {
        if care == Term::FALSE {
            return Held::UNDEFINED;
        }
        let held = self.read_content(place.slot, content, care);
        self.bitwise(place.slot, held)
    }
}
