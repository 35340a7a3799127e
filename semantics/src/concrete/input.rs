//! What a run starts from.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use gcn_tv_mir::{FrameIndex, PhysReg};

use super::memory::Location;
use super::record::Site;
use super::storage::LANES;
use crate::program::Given;

/// The piece of a load that asks for a dword of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reader {
    /// The instruction.
    pub site: Site,
    /// Where the piece lies within the instruction's data, in bytes.
    pub position: u32,
}

/// Everything that a run takes from its surroundings. A source may make values up when they are first asked for, but
/// gives the same answer to the same question.
pub trait Source {
    /// Where undefined values, and the results of cores and events, come from.
    fn seed(&self) -> u64;

    /// EXEC on entry.
    fn exec(&self) -> u64;

    /// A 32-bit register on entry, by lane. A scalar register's value is the first.
    fn register(&mut self, register: PhysReg) -> [u32; LANES];

    /// The value of an aperture, a frame object's address or a symbol.
    fn given(&mut self, given: &Given) -> u64;

    /// An aligned dword of memory on entry. A store that asks has no reader.
    fn memory(&mut self, at: Location, reader: Option<Reader>) -> u32;

    /// What others last wrote to an aligned dword during these synchronizing events, which count from 1.
    fn change(&mut self, at: Location, events: RangeInclusive<u32>, reader: Option<Reader>) -> Option<u32>;
}

/// What an [`Input`] has where it lists nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fill {
    /// Zeros.
    #[default]
    Zero,
    /// Values that come from the seed.
    Random,
}

/// A [`Source`] that lists its values.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Input {
    /// See [`Source::seed`].
    pub seed: u64,
    /// The registers and memory that are not listed.
    pub fill: Fill,
    /// EXEC on entry. Lanes beyond the wave are ignored.
    pub exec: u64,
    /// 32-bit registers, by lane.
    pub registers: BTreeMap<PhysReg, [u32; LANES]>,
    /// Aligned dwords, each with the synchronizing event during which it is written, or 0 for its value on entry.
    pub memory: BTreeMap<(Location, u32), u32>,
    /// Bits 32 to 63 of the flat addresses that reach LDS.
    pub shared_aperture: u32,
    /// Bits 32 to 63 of the flat addresses that reach scratch.
    pub private_aperture: u32,
    /// The addresses of frame objects. One that is not listed has 1 MiB of its own, above all listed ones in practice.
    pub frame: BTreeMap<FrameIndex, u32>,
    /// The values of symbols. One that is not listed gets an aligned value from its name.
    pub symbols: BTreeMap<Box<str>, u64>,
}

impl Default for Input {
    fn default() -> Self {
        Self {
            seed: 0,
            fill: Fill::Zero,
            exec: u64::MAX,
            registers: BTreeMap::new(),
            memory: BTreeMap::new(),
            shared_aperture: 0x1_0000,
            private_aperture: 0x2_0000,
            frame: BTreeMap::new(),
            symbols: BTreeMap::new(),
        }
    }
}

impl Input {
    fn filler(&self, key: u64) -> u32 {
        match self.fill {
            Fill::Zero => 0,
            Fill::Random => mix(self.seed, key) as u32,
        }
    }
}

impl Source for Input {
    fn seed(&self) -> u64 {
        self.seed
    }

    fn exec(&self) -> u64 {
        self.exec
    }

    fn register(&mut self, register: PhysReg) -> [u32; LANES] {
        self.registers.get(&register).copied().unwrap_or_else(|| {
            let key = mix(register.file as u64, register.first.into());
            let lanes = std::array::from_fn(|lane| self.filler(key ^ lane as u64));
            if register == PhysReg::SCC { lanes.map(|value| value & 1) } else { lanes }
        })
    }

    fn given(&mut self, given: &Given) -> u64 {
        match given {
            Given::SharedAperture => self.shared_aperture.into(),
            Given::PrivateAperture => self.private_aperture.into(),
            Given::Frame { index, .. } => {
                let unlisted = (index.id.wrapping_mul(2) + u32::from(index.fixed)).wrapping_add(1) << 20;
                self.frame.get(index).copied().unwrap_or(unlisted).into()
            }
            Given::Named(name) => self.symbols.get(name).copied().unwrap_or_else(|| hash_name(name) & 0x0fff_ff00),
        }
    }

    fn memory(&mut self, at: Location, _: Option<Reader>) -> u32 {
        self.memory.get(&(at, 0)).copied().unwrap_or_else(|| self.filler(at.hashed()))
    }

    fn change(&mut self, at: Location, events: RangeInclusive<u32>, _: Option<Reader>) -> Option<u32> {
        self.memory.range((at, *events.start())..=(at, *events.end())).next_back().map(|(_, &value)| value)
    }
}

/// Hashes two words into one. Stored states rely on it, so it never changes.
#[inline]
pub fn mix(a: u64, b: u64) -> u64 {
    // The finalizer of SplitMix64.
    let scramble = |bits: u64| {
        let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    };
    scramble(scramble(a.wrapping_add(0x9e37_79b9_7f4a_7c15)) ^ b)
}

pub(super) fn hash_name(name: &str) -> u64 {
    name.bytes().fold(0, |hash, byte| mix(hash, byte.into()))
}
