//! An input that is made up as the functions ask for it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use fastrand::Rng;
use gcn_tv_mir::{FrameIndex, PhysReg, RegFile};
use gcn_tv_semantics::concrete::{Input, LANES, Location, Memory, Reader, Source, mix};
use gcn_tv_semantics::program::{Given, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::uses::{Use, Uses};
use super::values::{self, Constants, Style, pick};
use crate::proof::Hint;
use crate::side::Side;

/// Where frame objects start: above the addresses that tame values make.
const FRAME_START: u64 = 0x10_0000;

/// A run that touches memory mostly touches a few dwords in each lane.
const USUAL_DWORDS: usize = 3 * LANES;

/// What inputs for a pair of functions are made from.
pub(super) struct Material<'a> {
    before: Side<'a>,
    uses: Uses,
    pub constants: Constants,
    frame: BTreeMap<FrameIndex, u32>,
}

impl<'a> Material<'a> {
    pub fn new(before: Side<'a>, after: Side<'a>) -> Self {
        let [of_before, of_after] = [before, after].map(constants_of);
        let all = of_before.union(&of_after).copied().collect();
        let constants = Constants { all, suspects: of_before.symmetric_difference(&of_after).copied().collect() };
        let (mut frame, mut end) = (BTreeMap::new(), FRAME_START);
        for object in before.facts.frame.iter().chain(&after.facts.frame) {
            frame.entry(object.index).or_insert_with(|| {
                let start = end.next_multiple_of(object.alignment.clamp(256, 1 << 24));
                end = start + object.size.min(1 << 24) + 256;
                start as u32
            });
        }
        Self { before, uses: Uses::of(before), constants, frame }
    }
}

fn constants_of(side: Side) -> BTreeSet<u32> {
    let mut constants = FxHashSet::default();
    for node in side.program.blocks.iter().flatten().flat_map(|step| &step.nodes) {
        if let (Op::Constant(value), 8..) = (&node.op, node.width) {
            constants.extend([*value as u32, (*value >> 32) as u32]);
        }
    }
    constants.into_iter().collect()
}

/// The values of one input so far.
#[derive(Clone)]
pub(super) struct Draw {
    pub exec: u64,
    seed: u64,
    rng: Rng,
    style: Style,
    pub registers: FxHashMap<PhysReg, [u32; LANES]>,
    memory: FxHashMap<Location, Dword>,
    /// What others write, by the synchronizing event during which they do.
    changes: FxHashMap<(Location, u32), u32>,
    /// The last value of each use. Giving it again makes comparisons succeed and pointers alias.
    recent: [u32; Use::BufferFlags as usize + 1],
}

#[derive(Clone, Copy)]
struct Dword {
    value: u32,
    /// A scalar load asked for it. Such values steer the run, so variations keep most of them.
    steers: bool,
    /// Others write it at every synchronizing event.
    is_shared: bool,
}

impl Draw {
    /// Input number `number` of a search.
    pub fn new(material: &Material, seed: u64, number: u32) -> Self {
        let mut rng = Rng::with_seed(seed);
        let all = material.before.all_lanes();
        Self {
            exec: match number {
                0 => all,
                1 => (rng.u64(..) | 2) & all & !1,
                _ => values::exec(&mut rng, all),
            },
            seed: seed >> 48,
            style: Style::new(&mut rng, number),
            rng,
            registers: FxHashMap::default(),
            memory: FxHashMap::default(),
            changes: FxHashMap::default(),
            recent: Default::default(),
        }
    }

    /// An input that keeps most of what steers this one; with a `seed` of 0, all of it.
    pub fn vary(&self, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let forgotten = if seed == 0 { 0 } else { pick(&mut rng, &[0, 10, 30, 80]) };
        let keeps = |key: u64| mix(seed, key) as u8 >= forgotten;
        let registers = self.registers.iter().filter(|(register, _)| keeps(register.first.into()));
        let memory = self.memory.iter().filter(|(at, dword)| dword.steers && keeps(at.hashed()));
        Self {
            style: Style { aliases: self.style.aliases, ..Style::new(&mut rng, u32::MAX) },
            registers: registers.map(|(&register, &lanes)| (register, lanes)).collect(),
            memory: memory.map(|(&at, &dword)| (at, dword)).collect(),
            changes: FxHashMap::default(),
            rng,
            ..*self
        }
    }

    /// Takes over the values of a hint, in all lanes, and makes its lane active.
    pub fn follow(&mut self, hint: &Hint, all_lanes: u64) {
        let lane = hint.lane.map(|lane| 1 << (lane % all_lanes.count_ones()));
        self.exec = lane.map_or(self.exec, |lane| pick(&mut self.rng, &[lane, lane | self.exec, all_lanes]));
        self.registers.extend(hint.registers.iter().map(|&(register, value)| (register, [value; LANES])));
    }

    /// The source that answers from this draw, and adds to it.
    pub fn source<'d, 'a>(&'d mut self, material: &'d Material<'a>) -> Drawing<'d, 'a> {
        Drawing { draw: self, material }
    }

    /// The values so far, as a list.
    pub fn to_input(&self, material: &Material) -> Input {
        let mut input = Input::default();
        (input.seed, input.exec, input.frame) = (self.seed, self.exec, material.frame.clone());
        input.registers.extend(&self.registers);
        input.memory.extend(self.memory.iter().map(|(&at, dword)| ((at, 0), dword.value)));
        input.memory.extend(&self.changes);
        input
    }
}

/// A [`Draw`] in use.
pub(super) struct Drawing<'d, 'a> {
    draw: &'d mut Draw,
    material: &'d Material<'a>,
}

impl Drawing<'_, '_> {
    fn value(&mut self, used_as: Use, is_scalar: bool) -> u32 {
        let Draw { rng, style, recent, .. } = self.draw;
        let recent = &mut recent[used_as as usize];
        if rng.u8(..) >= if is_scalar { style.wild_scalars } else { style.wild_vectors } {
            *recent = values::tame(rng, *style, used_as);
        } else if style.is_extreme && used_as == Use::Integer {
            *recent = pick(rng, &values::EXTREMES);
        } else if rng.u8(..8) != 0 || used_as == Use::BufferFlags {
            *recent = values::wild(rng, &self.material.constants, used_as);
        }
        *recent
    }

    fn loaded(&mut self, reader: Option<Reader>) -> Dword {
        let Some(reader) = reader else {
            // What a store overwrites should not happen to be what it writes.
            return Dword { value: self.draw.rng.u32(..), steers: false, is_shared: true };
        };
        let Material { before, uses, .. } = self.material;
        let loaded = uses.loads.get(&reader).copied().unwrap_or_default();
        let is_shared = self.draw.style.interferes
            && !before.access(reader.site).is_unclobbered
            && !before.source.is_invariant(reader.site);
        Dword { value: self.value(loaded.used_as, loaded.is_scalar), steers: loaded.is_scalar, is_shared }
    }

    fn lanes(&mut self, register: PhysReg) -> [u32; LANES] {
        let used_as = self.material.uses.registers.get(&register).copied().unwrap_or_default();
        let is_kernel = self.material.before.facts.is_kernel;
        let as_launched = is_kernel && self.draw.rng.u8(..) >= self.draw.style.wild_scalars / 2;
        match (register.file, register.first / 2) {
            _ if register == PhysReg::SCC => return [self.draw.rng.u32(..2); LANES],
            // Older targets take M0 as the size of LDS.
            _ if register == PhysReg::M0 && self.draw.rng.bool() => return [u32::MAX; LANES],
            _ if self.material.before.facts.ir.as_ref().is_some_and(|facts| facts.work_item_ids == Some(register))
                && self.draw.rng.u8(..8) != 0 =>
            {
                let first = self.material.before.program.wave_size * pick(&mut self.draw.rng, &[0, 0, 0, 1, 3]);
                return std::array::from_fn(|lane| first + lane as u32);
            }
            (RegFile::Vgpr, 0) if as_launched => return std::array::from_fn(|lane| lane as u32),
            (RegFile::Vgpr, 1 | 2) if as_launched => return [0; LANES],
            (RegFile::Sgpr, _) if as_launched && used_as == Use::Integer && self.draw.rng.u8(..4) != 0 => {
                return [0; LANES];
            }
            _ => {}
        }
        let first = self.value(used_as, !register.is_vector());
        let step = match (used_as, self.draw.rng.u8(..8)) {
            _ if !register.is_vector() => 0,
            (Use::AddressHigh | Use::BufferSize | Use::BufferFlags, 0..7) | (_, 0) => 0,
            (Use::Address, 1..7) => pick(&mut self.draw.rng, &[4, 16, 256, 0x4000]),
            (Use::Integer, 1) => 1,
            _ => return std::array::from_fn(|_| self.value(used_as, false)),
        };
        std::array::from_fn(|lane| first.wrapping_add(step * lane as u32))
    }
}

impl Source for Drawing<'_, '_> {
    fn seed(&self) -> u64 {
        self.draw.seed
    }

    fn exec(&self) -> u64 {
        self.draw.exec
    }

    fn register(&mut self, register: PhysReg) -> [u32; LANES] {
        self.draw.registers.get(&register).copied().unwrap_or_else(|| {
            let id = self.material.before.facts.work_item_id.filter(|id| id.0 == register);
            let lanes = self.lanes(register).map(|value| value & id.map_or(u32::MAX, |(_, bits)| bits));
            self.draw.registers.insert(register, lanes);
            lanes
        })
    }

    fn given(&mut self, given: &Given) -> u64 {
        match given {
            Given::Frame { index, .. } if self.material.frame.contains_key(index) => self.material.frame[index].into(),
            _ => Input::default().given(given),
        }
    }

    fn memory(&mut self, at: Location, reader: Option<Reader>) -> u32 {
        self.draw.memory.get(&at).map(|dword| dword.value).unwrap_or_else(|| {
            let dword = self.loaded(reader);
            if self.draw.memory.is_empty() {
                self.draw.memory.reserve(USUAL_DWORDS);
            }
            self.draw.memory.insert(at, dword);
            dword.value
        })
    }

    /// A dword changes at every event or at none, so it does not matter at which ones each function looks.
    fn change(&mut self, at: Location, events: RangeInclusive<u32>, reader: Option<Reader>) -> Option<u32> {
        let is_shared = self.draw.memory.get(&at).is_some_and(|dword| dword.is_shared);
        if !is_shared || !self.draw.style.interferes || matches!(at.memory, Memory::Private(_)) {
            return None;
        }
        let key = (at, *events.end());
        self.draw.changes.get(&key).copied().or_else(|| {
            let value = self.loaded(reader).value;
            self.draw.changes.insert(key, value);
            Some(value)
        })
    }
}
