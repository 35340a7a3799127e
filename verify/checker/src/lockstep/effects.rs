//! Compares what the two programs did between two nodes: their events, their accesses, and what they claimed.
//!
//! Events are paired in order, and accesses by their bytes. Memory is the same in both at the first node. If each pair
//! is equal, and every two effects that changed places are independent, then paired loads read the same and memory is
//! the same again at the next.

use std::hash::BuildHasher;

use gcn_tv_mir::InstFlags;
use gcn_tv_semantics::concrete::Site;
use gcn_tv_semantics::program::{self, Event, EventKind, Field, Queue, Space, Step};
use gcn_tv_semantics::term::Term;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Mismatch;
use super::choices::Reading;
use super::debts::{Computed, Constant, Debts, NEW_FLAG};
use super::value::{Register, Values};
use crate::side::{self, Descriptions, Iterations, Side, Support};
use crate::{Assumption, Version};

/// Which bytes an access touches, and how.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Bytes {
    pub space: Space<Term>,
    pub address: Term,
    pub count: u8,
    pub policy: u32,
    /// The number of the event that makes it volatile or atomic.
    pub event: Option<u32>,
    pub is_store: bool,
}

pub(super) struct Access {
    pub bytes: Bytes,
    /// How many such accesses came before it.
    pub ordinal: u32,
    /// Whether it is a store or a part of an atomic.
    pub writes: bool,
    pub lanes: Term,
    pub data: Option<Term>,
    pub site: Site,
    /// Where it lies within the instruction's data.
    pub position: u32,
}

impl Access {
    pub fn described(&self) -> side::Bytes {
        side::Bytes { site: self.site, position: self.position, count: self.bytes.count }
    }
}

/// An operand of an event.
pub(super) enum Shown {
    Bits(Term),
    /// With its width, and whether lanes may differ in it.
    Register(Register, u8, bool),
}

pub(super) struct Occurrence<'a> {
    pub event: &'a Event,
    pub number: u32,
    pub lanes: Term,
    pub args: Vec<Shown>,
    pub site: Site,
}

pub(super) enum Effect<'a> {
    Access(Access),
    Event(Occurrence<'a>),
}

/// What a program says of a term.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Said<'a> {
    /// That it holds.
    Promise(program::Assumption),
    Claim(&'a Field),
}

/// What a program has done since a node.
#[derive(Default)]
pub(super) struct Log<'a> {
    pub effects: Vec<Effect<'a>>,
    /// With the term, the lanes and the instruction.
    pub said: Vec<(Said<'a>, Term, Term, Site)>,
    pub constants: Vec<Constant>,
    /// How many events the wave may not have got past.
    pub exits: u32,
    /// The steps, each with the number of its first reading.
    pub steps: Vec<(&'a Step, usize)>,
    pub readings: Vec<Reading>,
    /// For a value, when and in which bits it was left open, and what that gave.
    pub loosened: FxHashMap<Term, Vec<(Term, u64, Term)>>,
    results: Vec<(Computed, Site)>,
    /// For the flags among what is said, the result that they may spoil.
    spoils: FxHashMap<usize, Computed>,
    events: [u32; 3],
    accesses: FxHashMap<Bytes, u32>,
}

impl Log<'_> {
    pub fn number_event(&mut self, queue: Queue) -> u32 {
        self.events[queue as usize] += 1;
        self.events[queue as usize] * 4 + queue as u32
    }

    /// The entries of what is said, from the `first` on, that are flags which may spoil a result.
    fn flags(&self, first: usize) -> impl Iterator<Item = usize> {
        (first..self.said.len()).filter(|&index| match self.said[index] {
            (Said::Promise(kind), holds, ..) => kind == program::Assumption::IntegerFlags && holds != Term::TRUE,
            (Said::Claim(claim), ..) => *claim != Field::Flags(InstFlags::NO_FP_EXCEPT),
        })
    }

    /// A hash of those, or 0 if there is none.
    pub fn hash_of_flags(&self, first: usize) -> u64 {
        let hash = |index: usize| FxBuildHasher.hash_one((self.said[index].0, self.said[index].1));
        self.flags(first).map(hash).fold(0, u64::wrapping_add)
    }

    /// Notes the results of a step, which has said all from `first_said` on. Its flags may spoil each, and are
    /// known by the first.
    pub fn note_results(&mut self, mut results: impl Iterator<Item = Term>, first_said: usize, site: Site) {
        let Some(result) = results.next() else { return };
        let entry = (result, self.hash_of_flags(first_said));
        let flags: Vec<_> = self.flags(first_said).map(|index| (index, entry)).collect();
        self.spoils.extend(flags);
        self.results.push((entry, site));
        self.results.extend(results.map(|other| ((other, entry.1), site)));
    }

    pub fn number_access(&mut self, bytes: Bytes) -> u32 {
        let count = self.accesses.entry(bytes).or_default();
        std::mem::replace(count, *count + 1)
    }
}

const SAYS_MORE: &str = "the output says more of an access than the input";

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Access(Bytes, u32),
    Event(u32),
}

impl Effect<'_> {
    fn key(&self) -> Key {
        match self {
            Self::Access(access) => Key::Access(access.bytes, access.ordinal),
            Self::Event(occurrence) => Key::Event(occurrence.number),
        }
    }

    fn site(&self) -> Site {
        match self {
            Self::Access(access) => access.site,
            Self::Event(occurrence) => occurrence.site,
        }
    }

    fn only_loads(&self) -> bool {
        matches!(self, Self::Access(Access { writes: false, bytes: Bytes { event: None, .. }, .. }))
    }
}

struct Comparison<'a> {
    values: &'a mut Values,
    input: Side<'a>,
    descriptions: &'a dyn Descriptions,
    debts: Debts,
}

pub(super) fn compare(
    values: &mut Values,
    sides: [Side; 2],
    descriptions: &dyn Descriptions,
    logs: [&Log; 2],
) -> Result<Debts, Mismatch> {
    let debts = Debts {
        constants: logs.map(|log| log.constants.clone()),
        results: logs.map(|log| log.results.clone()),
        ..Debts::default()
    };
    let mut comparison = Comparison { values, input: sides[0], descriptions, debts };
    comparison.effects(logs)?;
    comparison.said(logs)?;
    Ok(comparison.debts)
}

impl Comparison<'_> {
    fn effects(&mut self, [input, output]: [&Log; 2]) -> Result<(), Mismatch> {
        let mut places: FxHashMap<Key, usize> = output.effects.iter().map(Effect::key).zip(0..).collect();
        // The input's loads and its other effects so far, in the output's order.
        let mut earlier: [Vec<(usize, &Effect)>; 2] = Default::default();
        for effect in &input.effects {
            let fail = |what| Mismatch::at(what, Version::Before, effect.site());
            let Some(place) = places.remove(&effect.key()) else {
                // No value of the output has the name of this load's.
                if effect.only_loads() {
                    continue;
                }
                return Err(fail("a store or an instruction with side effects has no counterpart"));
            };
            match (effect, &output.effects[place]) {
                (Effect::Access(before), Effect::Access(after)) => self.accesses(before, after),
                (Effect::Event(before), Effect::Event(after)) => self.events(before, after),
                _ => unreachable!("keys tell them apart"),
            }
            .map_err(fail)?;
            let kind = usize::from(!effect.only_loads());
            for list in &earlier[1 - kind..] {
                let mut overtaken = list.iter().rev().take_while(|other| other.0 > place);
                if !overtaken.all(|other| self.are_independent(other.1, effect)) {
                    return Err(fail("an access has moved past one that it may depend on"));
                }
            }
            let at = earlier[kind].partition_point(|other| other.0 < place);
            earlier[kind].insert(at, (place, effect));
        }
        match places.into_values().min() {
            Some(place) => {
                Err(Mismatch::at("an access or an event is new", Version::After, output.effects[place].site()))
            }
            None => Ok(()),
        }
    }

    fn same_lanes(&mut self, a: Term, b: Term) -> bool {
        let differ = self.values.terms.xor(a, b);
        !self.values.terms.overlap(differ, self.values.lanes.possible)
    }

    fn accesses(&mut self, before: &Access, after: &Access) -> Result<(), &'static str> {
        if !self.same_lanes(before.lanes, after.lanes) {
            return Err("an access may run under another EXEC");
        }
        if before.data != after.data {
            return Err("a stored value may differ");
        }
        // The operands of an atomic are compared with its event.
        let is_atomic =
            before.writes && before.bytes.event.is_some() && self.descriptions.are_kept(before.site, after.site);
        let is_supported =
            is_atomic || self.descriptions.support(before.described(), after.described(), false) == Support::Full;
        if is_supported { Ok(()) } else { Err(SAYS_MORE) }
    }

    fn events(&mut self, before: &Occurrence, after: &Occurrence) -> Result<(), &'static str> {
        let (ours, theirs) = (&before.event.signature, &after.event.signature);
        if !ours.acts_like(theirs) || before.event.kind != after.event.kind || ours.claims != theirs.claims {
            return Err("the next instruction with side effects is another");
        }
        if !self.descriptions.are_kept(before.site, after.site) {
            return Err(SAYS_MORE);
        }
        if !self.same_lanes(before.lanes, after.lanes) {
            return Err("an instruction with side effects may run under another EXEC");
        }
        let counterparts = ours.counterparts(before.args.len(), theirs, after.args.len());
        let counterparts = counterparts.ok_or("an instruction with side effects takes other registers")?;
        let active = self.values.terms.and(self.values.lanes.possible, before.lanes);
        let agree = |(ours, at): (&Shown, Option<usize>)| match (ours, at.map(|at| &after.args[at])) {
            (Shown::Bits(x), Some(Shown::Bits(y))) => x == y,
            (Shown::Register(x, width, per_lane), Some(Shown::Register(y, other_width, _))) if width == other_width => {
                let care = if *per_lane { active } else { Term::TRUE };
                self.values.refines(x, y, care)
            }
            _ => false,
        };
        if before.args.iter().zip(counterparts).all(agree) {
            Ok(())
        } else {
            Err("an operand of a return or of an instruction with side effects may differ")
        }
    }

    /// Whether the input's `first` may as well follow its `second`.
    fn are_independent(&mut self, first: &Effect, second: &Effect) -> bool {
        match (first, second) {
            (Effect::Access(a), Effect::Access(b)) => self.are_apart(a, b),
            (Effect::Event(a), Effect::Event(b)) => {
                [a, b].iter().all(|it| it.event.signature.class.queue() != Queue::Main)
            }
            (Effect::Access(access), Effect::Event(other)) | (Effect::Event(other), Effect::Access(access)) => {
                let (kind, is_plain) = (other.event.kind, access.bytes.event.is_none());
                let is_invariant = !access.writes && self.input.source.is_invariant(access.site);
                self.debts.assumptions.extend(is_invariant.then_some(Assumption::AliasFacts));
                is_plain
                    && kind != EventKind::End
                    && (is_invariant || !kind.synchronizes())
                    && (!other.event.signature.class.may_end() || self.input.access(access.site).is_dereferenceable)
            }
        }
    }

    fn are_apart(&mut self, a: &Access, b: &Access) -> bool {
        let (x, y) = (a.bytes, b.bytes);
        let may_meet = match (x.space, y.space) {
            _ if !a.writes && !b.writes => false,
            (Space::Flat(_), other) | (other, Space::Flat(_)) => other != Space::Region,
            (Space::Global | Space::Image, Space::Global | Space::Image) => true,
            (one, other) => one == other,
        };
        if !may_meet {
            return true;
        }
        self.debts.assumptions.insert(Assumption::NoRaces);
        let terms = &mut self.values.terms;
        // In every space but that of texels, addresses whose low dwords differ name different bytes.
        let [first, second] = [x, y].map(|bytes| {
            let low = terms.extract(bytes.address, 0, 32);
            terms.base_and_offset(low)
        });
        let distance = (second.1 as u32).wrapping_sub(first.1 as u32);
        let are_neighbours =
            first.0 == second.0 && distance >= x.count.into() && distance.wrapping_neg() >= y.count.into();
        // The bits that a base may have also bound it.
        let ends = [(first, x.count), (second, y.count)]
            .map(|((base, offset), count)| base.map_or(0, |base| terms[base].possible) + offset + u64::from(count));
        let are_distant = ends[0].max(ends[1]) <= 1 << 32 && (ends[0] <= second.1 || ends[1] <= first.1);
        if (are_neighbours || are_distant) && x.space != Space::Image && y.space != Space::Image {
            return true;
        }
        self.debts.assumptions.insert(Assumption::AliasFacts);
        // Two blocks of one run may belong to different iterations.
        a.site.0 == b.site.0 && self.input.source.are_disjoint([a.site, b.site], Iterations::Same)
    }

    /// The output may promise and claim only what the input does, of the same terms on the same lanes.
    fn said(&mut self, logs: [&Log; 2]) -> Result<(), Mismatch> {
        let (terms, possible) = (&mut self.values.terms, self.values.lanes.possible);
        let mut known = FxHashMap::default();
        for (side, log) in logs.into_iter().enumerate() {
            for (index, &(said, term, lanes, site)) in log.said.iter().enumerate() {
                let mut open = terms.and(lanes, possible);
                match said {
                    Said::Claim(Field::Flags(InstFlags::NO_FP_EXCEPT)) => {
                        self.debts.quiet[side].push((term, site));
                        continue;
                    }
                    Said::Claim(_) => {}
                    Said::Promise(_) if term == Term::FALSE && open != Term::FALSE => {
                        let version = [Version::Before, Version::After][side];
                        return Err(Mismatch::at("no run can meet an assumption", version, site));
                    }
                    Said::Promise(assumption) => {
                        open = terms.and_not(open, term);
                        let is_relied_on = open != Term::FALSE && assumption != program::Assumption::IntegerFlags;
                        self.debts.assumptions.extend(is_relied_on.then(|| Assumption::from(assumption)));
                    }
                }
                let by_input = known.entry((said, term)).or_insert(Term::FALSE);
                if side == 0 {
                    *by_input = terms.or(*by_input, lanes);
                } else if !terms.implies(open, *by_input) {
                    let result = log.spoils.get(&index).ok_or(Mismatch::at(NEW_FLAG, Version::After, site))?;
                    self.debts.moved.push((*result, site));
                }
            }
        }
        Ok(())
    }
}
