//! Finds the instruction at which a wrong result begins.
//!
//! The IR and the code share no registers, but each work-item computes much the same values in both. So one workgroup of
//! the reference is watched first, and what it computes and accesses becomes *familiar*. Then the code runs. A value that
//! is not familiar, up to rounding, carries a *suspect*: that of a source, or else its own instruction. A right
//! expansion passes through such values too, but ends in a familiar one, which clears them. The suspect that reaches the
//! wrong element is blamed. This is a guide to the cause, and no part of the evidence.

use gcn_tv_mir::{Function, Number, Role};
use gcn_tv_semantics::concrete::{LANES, Location, Memory as Space, Request, Site, lanes_of, mix};
use gcn_tv_semantics::program::{Op, Origin, Program, Slot, Step};
use rustc_hash::{FxHashMap, FxHashSet};

/// Stands in for a lane, where all active ones have the same value.
const WHOLE_WAVE: usize = LANES;
/// The low bits of an f32 that rounding may change.
const NOISE: u32 = 13;
/// The units in the last place by which it may change a 16-bit float.
const HALF_NOISE: i32 = 2;

#[derive(Clone, Copy)]
enum Sort {
    Dword,
    Float,
    Half,
    Global,
    Lds,
}

/// A Bloom filter of what each lane of each wave has seen.
pub(crate) struct Familiar(Vec<u64>);

/// Where a wrong value may begin.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Suspect {
    pub site: Site,
    pub wave: u8,
    pub lane: Option<u8>,
    pub deed: Deed,
    time: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deed {
    Computes(u32),
    Loads(u32),
    Accesses(Location),
    Stores,
}

/// What an instruction of the code does with its registers.
#[derive(Default)]
struct Shape {
    /// The registers that its results, or the data that it stores, come from.
    sources: Vec<Slot>,
    /// Whether its result may be two 16-bit values.
    has_halves: bool,
    /// Whether it is one with which compilers begin an expansion, so that right code has strange values there.
    expands: bool,
}

pub(crate) struct Tracker {
    familiar: Familiar,
    shapes: FxHashMap<Site, Shape>,
    /// Whether both sides lay out LDS alike.
    compares_lds: bool,
    /// By wave and register.
    registers: FxHashMap<(u8, Slot), Suspect>,
    /// By the address of each 16 bits.
    memory: FxHashMap<Location, Suspect>,
    /// The instructions whose strange values have led to familiar ones.
    cleared: FxHashSet<Site>,
    /// The instruction under way, and what it has from its sources and from memory.
    now: Suspect,
    inherited: Option<Suspect>,
    is_access: bool,
    /// The first access to an address that the reference does not touch.
    pub first_stray: Option<Suspect>,
}

/// What is done with the values of a run.
pub(crate) enum Watcher {
    Learning(Familiar, u8),
    Tracking(Box<Tracker>),
}

fn is_float(value: u32) -> bool {
    (0x10..0xf0).contains(&(value >> 23 & 0xff))
}

fn half_of(at: Location) -> Location {
    Location { address: at.address & !1, ..at }
}

impl Familiar {
    /// With room for a run of so many steps.
    pub fn new(steps: u64) -> Self {
        Self(vec![0; (steps * 64).next_power_of_two().clamp(1 << 12, 1 << 23) as usize])
    }

    fn bits(&self, wave: u8, lane: usize, sort: Sort, value: u64) -> (usize, u64) {
        let hash = mix(u64::from(wave) << 16 | (lane as u64) << 8 | sort as u64, value);
        (hash as usize & (self.0.len() - 1), [40, 46, 52, 58].iter().fold(0, |bits, at| bits | 1 << (hash >> at & 63)))
    }

    fn insert(&mut self, wave: u8, lane: usize, sort: Sort, value: u64) {
        let (word, bits) = self.bits(wave, lane, sort, value);
        self.0[word] |= bits;
    }

    fn has(&self, wave: u8, lane: usize, sort: Sort, value: u64) -> bool {
        [lane, WHOLE_WAVE]
            .into_iter()
            .map(|lane| self.bits(wave, lane, sort, value))
            .any(|(at, bits)| self.0[at] & bits == bits)
    }

    fn learn(&mut self, wave: u8, lanes: u64, row: &[u32; LANES]) {
        let first = row[lanes.trailing_zeros() as usize % LANES];
        let is_uniform = lanes_of(lanes).all(|lane| row[lane] == first);
        for lane in lanes_of(lanes).take(if is_uniform { 1 } else { LANES }) {
            let (value, lane) = (row[lane], if is_uniform { WHOLE_WAVE } else { lane });
            let (sort, key) = if is_float(value) { (Sort::Float, value >> NOISE) } else { (Sort::Dword, value) };
            self.insert(wave, lane, sort, key.into());
            [value & 0xffff, value >> 16].into_iter().for_each(|half| self.insert(wave, lane, Sort::Half, half.into()));
        }
        // The code keeps a condition as a mask.
        if lanes_of(lanes).all(|lane| row[lane] <= 1) {
            let mask = lanes_of(lanes).fold(0u64, |mask, lane| mask | u64::from(row[lane]) << lane);
            for mask in [mask, !mask & lanes] {
                [mask as u32, (mask >> 32) as u32]
                    .into_iter()
                    .for_each(|it| self.insert(wave, WHOLE_WAVE, Sort::Dword, it.into()));
            }
        }
    }

    fn knows(&self, wave: u8, lane: usize, value: u32, has_halves: bool) -> bool {
        let is_near = |sort, key: u32, noise: i32| {
            (-noise..=noise).any(|step| self.has(wave, lane, sort, key.wrapping_add_signed(step).into()))
        };
        // A compiler may move a negation.
        is_near(Sort::Dword, value, 0)
            || is_float(value) && [value, value ^ 1 << 31].iter().any(|it| is_near(Sort::Float, it >> NOISE, 1))
            || has_halves
                && [value & 0xffff, value >> 16].iter().all(|&it| it == 0 || is_near(Sort::Half, it, HALF_NOISE))
    }
}

/// The key of an address. A compiler may move an access to memory into another lane.
fn key(at: Location, lane: usize) -> Option<(usize, Sort, u64)> {
    match at.memory {
        Space::Global => Some((WHOLE_WAVE, Sort::Global, at.address / 4)),
        Space::Shared => Some((lane, Sort::Lds, at.address / 4)),
        Space::Region | Space::Private(_) => None,
    }
}

impl Shape {
    fn of(function: &Function, program: &Program, step: &Step) -> Self {
        let Some(inst) = function[step.source.0].insts.get(step.source.1 as usize) else { return Self::default() };
        let is_access = step.nodes.iter().any(|node| matches!(node.op, Op::Load(_) | Op::Store(..)));
        let data = [Role::Data0, Role::Data1].map(|role| inst.operand(role)?.as_reg()?.reg.as_physical());
        let is_source = |slot: &Slot| match program.slots[slot.index()].origin {
            Origin::Physical(reg) if is_access => data.iter().flatten().any(|data| data.overlaps(reg)),
            _ => !is_access && !Slot::EXEC.contains(slot),
        };
        let read = step
            .nodes
            .iter()
            .filter_map(|node| if let Op::Read { cell, .. } = node.op { Some(cell.slot) } else { None });
        let is_wide_float =
            inst.opcode.facts.types.first().is_some_and(|ty| ty.number == Number::Float && ty.width > 16);
        let expands = ["RCP", "RSQ", "SQRT", "SCALE", "FREXP", "CLASS"].iter().any(|word| inst.opcode.has_word(word));
        Self { sources: read.filter(is_source).collect(), has_halves: !is_wide_float, expands }
    }
}

impl Tracker {
    pub fn new(familiar: Familiar, function: &Function, program: &Program, compares_lds: bool) -> Self {
        let shapes = program.blocks.iter().flatten().map(|step| (step.source, Shape::of(function, program, step)));
        let (registers, memory, cleared, inherited, is_access, first_stray) = Default::default();
        let now = Suspect { site: (program.entry, 0), wave: 0, lane: None, deed: Deed::Stores, time: 0 };
        Self {
            familiar,
            shapes: shapes.collect(),
            compares_lds,
            registers,
            memory,
            cleared,
            now,
            inherited,
            is_access,
            first_stray,
        }
    }

    /// The suspect for what lies at an address.
    pub fn blame(&self, at: Location) -> Option<Suspect> {
        self.memory.get(&half_of(at)).copied()
    }

    /// Right code keeps strange values mostly in scalar registers, and one that was cleared is likely to be so again.
    fn likelier(&self, a: Option<Suspect>, b: Option<Suspect>) -> Option<Suspect> {
        a.into_iter().chain(b).min_by_key(|it| {
            (self.shapes[&it.site].expands, it.lane.is_none(), self.cleared.contains(&it.site), it.time)
        })
    }

    fn step(&mut self, wave: u8, site: Site) {
        self.now = Suspect { site, wave, time: self.now.time + 1, ..self.now };
        let sources = self.shapes[&site].sources.iter().map(|&slot| self.registers.get(&(wave, slot)).copied());
        (self.inherited, self.is_access) = (sources.fold(None, |a, b| self.likelier(a, b)), false);
    }

    fn access(&mut self, request: &Request, is_store: bool) {
        self.is_access = true;
        let is_stray = |&lane: &usize| {
            let key =
                key(request.location(lane), lane).filter(|_| request.memory == Space::Global || self.compares_lds);
            key.is_some_and(|(lane, sort, address)| !self.familiar.has(self.now.wave, lane, sort, address))
        };
        // A scalar load may be wider than the IR's.
        let stray = lanes_of(request.lanes).find(is_stray).filter(|_| request.by.lane.is_some()).map(|lane| Suspect {
            lane: Some(lane as u8),
            deed: Deed::Accesses(request.location(lane)),
            ..self.now
        });
        self.first_stray = self.first_stray.or(stray);
        self.inherited = stray.or(self.inherited);
        for lane in lanes_of(request.lanes) {
            for at in (0..request.bytes.into()).step_by(2).map(|byte| half_of(request.location(lane).plus(byte))) {
                let own = Suspect { lane: request.accessor(lane).lane, deed: Deed::Stores, ..self.now };
                match self.memory.get(&at).copied() {
                    _ if is_store => _ = self.memory.insert(at, self.inherited.unwrap_or(own)),
                    // A store of familiar values is suspect only if nothing else is.
                    Some(stored) if stored.deed == Deed::Stores => self.inherited = self.inherited.or(Some(stored)),
                    None => {}
                    stored => {
                        self.inherited = self.likelier(self.inherited.filter(|it| it.deed != Deed::Stores), stored)
                    }
                }
            }
        }
    }

    fn write(&mut self, slot: Slot, lanes: Option<u64>, row: &[u32; LANES]) {
        let (Suspect { site, wave, .. }, shape) = (self.now, &self.shapes[&self.now.site]);
        let own = |lane: usize| if lanes.is_some() { lane } else { WHOLE_WAVE };
        let is_strange =
            |&lane: &usize| !self.familiar.knows(wave, own(lane), row[lane], shape.has_halves && lanes.is_some());
        // A wrong constant is blamed where it is used.
        let is_constant = shape.sources.is_empty() && !self.is_access;
        let Some(lane) = lanes_of(lanes.unwrap_or(1)).find(is_strange).filter(|_| !is_constant) else {
            self.cleared.extend(self.inherited.filter(|_| lanes.is_some() && !self.is_access).map(|it| it.site));
            self.registers.remove(&(wave, slot));
            return;
        };
        let deed = if self.is_access { Deed::Loads(row[lane]) } else { Deed::Computes(row[lane]) };
        let own = Suspect { site, lane: lanes.map(|_| lane as u8), deed, ..self.now };
        self.registers.insert((wave, slot), self.inherited.unwrap_or(own));
    }
}

impl Watcher {
    pub fn step(&mut self, wave: u8, site: Site) {
        match self {
            Self::Learning(_, current) => *current = wave,
            Self::Tracking(tracker) => tracker.step(wave, site),
        }
    }

    pub fn write(&mut self, slot: Slot, lanes: Option<u64>, row: &[u32; LANES]) {
        match self {
            _ if lanes == Some(0) => {}
            Self::Learning(familiar, wave) => familiar.learn(*wave, lanes.unwrap_or(1), row),
            Self::Tracking(tracker) => tracker.write(slot, lanes, row),
        }
    }

    pub fn access(&mut self, request: &Request, is_store: bool) {
        let (familiar, wave) = match self {
            Self::Learning(familiar, wave) => (familiar, *wave),
            Self::Tracking(tracker) => return tracker.access(request, is_store),
        };
        for lane in lanes_of(request.lanes) {
            let own = if request.by.lane.is_some() { lane } else { WHOLE_WAVE };
            let keys = [0, request.bytes - 1].map(|byte| key(request.location(lane).plus(byte.into()), own));
            keys.into_iter().flatten().for_each(|(lane, sort, address)| familiar.insert(wave, lane, sort, address));
        }
    }
}
