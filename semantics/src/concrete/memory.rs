//! Sparse memory: a dword exists once the run has touched it.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};

use gcn_tv_mir::FrameIndex;
use rustc_hash::FxHashMap;

use super::input::mix;

/// One of the memories that a wave can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Memory {
    /// Global and constant memory.
    Global,
    /// LDS.
    Shared,
    /// GDS.
    Region,
    /// The scratch memory of this lane.
    Private(u8),
}

impl Memory {
    #[inline]
    fn number(self) -> u64 {
        match self {
            Self::Global => 64,
            Self::Shared => 65,
            Self::Region => 66,
            Self::Private(lane) => lane.into(),
        }
    }
}

/// A byte of some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// The memory.
    pub memory: Memory,
    /// The address in it.
    pub address: u64,
}

impl Location {
    /// The location `bytes` further on. Addresses wrap around.
    pub fn plus(self, bytes: u64) -> Self {
        let address = self.address.wrapping_add(bytes);
        Self { address: if self.memory == Memory::Global { address } else { address & 0xffff_ffff }, ..self }
    }

    /// The start of the aligned dword that it lies in.
    pub fn dword(self) -> Self {
        Self { address: self.address & !3, ..self }
    }

    /// A hash that never changes.
    pub fn hashed(self) -> u64 {
        mix(self.memory.number(), self.address)
    }
}

/// As one word, since runs spend much of their time looking locations up.
impl Hash for Location {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.address ^ self.memory.number() << 32);
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.memory {
            Memory::Global => write!(f, "global[{:#x}]", self.address),
            Memory::Shared => write!(f, "lds[{:#x}]", self.address),
            Memory::Region => write!(f, "gds[{:#x}]", self.address),
            Memory::Private(lane) => write!(f, "scratch[{:#x}] of lane {lane}", self.address),
        }
    }
}

/// An aligned dword that the run has touched.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dword {
    pub value: u32,
    pub unknown: u32,
    /// The number of synchronizing events before it was last touched.
    pub epoch: u32,
    /// Its entry among the stores of that epoch.
    pub stored: Option<u32>,
}

pub(super) type Dwords = FxHashMap<Location, Dword>;

/// Where the frame objects lie in scratch: by the address of each, the object and its size.
#[derive(Default)]
pub(super) struct Frame(BTreeMap<u64, (FrameIndex, u64)>);

impl Frame {
    pub fn add(&mut self, index: FrameIndex, address: u64, size: u64) {
        self.0.insert(address, (index, size));
    }

    /// The object that an aligned dword is a part of.
    pub fn object_at(&self, at: Location) -> Option<FrameIndex> {
        let Memory::Private(_) = at.memory else { return None };
        let (&start, &(index, size)) = self.0.range(..at.address + 4).next_back()?;
        (at.address < start.saturating_add(size)).then_some(index)
    }
}
