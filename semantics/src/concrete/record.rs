//! What a run leaves behind.

use gcn_tv_mir::BlockId;

use super::bits::Bits;
use super::memory::Location;
use crate::program::{Assumption, Event};

/// An instruction: its block and its position there.
pub type Site = (BlockId, u32);

/// All that can be observed of one run, and what is needed to judge it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Run<'p> {
    /// How it ended.
    pub ending: Ending,
    /// The first reason why it shows nothing for certain.
    pub flaw: Option<Flaw>,
    /// Its events, in order.
    pub events: Vec<Observed<'p>>,
    /// The dwords written since the last event that showed memory.
    pub stores: Vec<Stored>,
    /// Its loads and stores, in order.
    pub accesses: Vec<Accessed>,
    /// Some load had an unknown address or lane, so that `accesses` may lack bytes that the function reads.
    pub loads_blindly: bool,
    /// The number of steps in the blocks that it entered.
    pub steps: u64,
    /// By block, whether it was entered with a lane active.
    pub reached: Vec<bool>,
}

impl Run<'_> {
    /// The accesses that the volatile or atomic event at `index` announces.
    pub fn announced(&self, index: usize) -> impl Iterator<Item = &Accessed> {
        let event = &self.events[index];
        let end = self.events.get(index + 1).map_or(self.accesses.len(), |next| next.first_access);
        self.accesses[event.first_access..end].iter().take_while(|access| access.site == event.site)
    }
}

/// How a run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// The function ended.
    #[default]
    Finished,
    /// It came back to an earlier state, in this block, and so never ends.
    Forever(BlockId),
    /// It used up its steps.
    OutOfSteps,
    /// It touched more memory than [`Settings::most_kept`](super::Settings::most_kept) allows.
    OutOfRoom,
    /// It was stopped at its flaw.
    Flawed,
}

/// A reason why a run shows nothing for certain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flaw {
    /// What happened.
    pub kind: FlawKind,
    /// Where.
    pub site: Site,
    /// The lanes at fault.
    pub lanes: u64,
}

/// The kind of a [`Flaw`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlawKind {
    /// A branch depends on unknown bits.
    UnknownBranch,
    /// A store's address depends on unknown bits.
    UnknownAddress,
    /// A promise of the function does not hold.
    Broken(Assumption),
}

/// An event as it happened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Observed<'p> {
    /// The instruction.
    pub site: Site,
    /// What happened.
    pub event: &'p Event,
    /// The lanes that took part.
    pub lanes: Bits,
    /// Its operands.
    pub args: Vec<Shown>,
    /// If it shows memory, the dwords written since the last event that did.
    pub stores: Vec<Stored>,
    /// The number of accesses before it.
    pub(super) first_access: usize,
}

/// A value as an event or a trace shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shown {
    /// Its size in bits.
    pub width: u8,
    /// One value for each lane, or one for all.
    pub values: Vec<Bits>,
}

impl Shown {
    /// Whether all lanes share one value.
    pub fn is_shared(&self) -> bool {
        self.values.len() == 1
    }

    /// What a lane has.
    pub fn lane(&self, lane: usize) -> Bits {
        self.values[if self.is_shared() { 0 } else { lane }]
    }
}

/// An aligned dword that was written between two synchronizing events.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Stored {
    /// Where it is.
    pub at: Location,
    /// Whether it lies in a frame object.
    pub in_frame: bool,
    /// What it held at the first of the two.
    pub old: Bits,
    /// What it holds at the second.
    pub new: Bits,
    /// The bits that may have been written.
    pub written: u32,
    /// Those among them that certainly were.
    pub certainly_written: u32,
    /// The last instruction that wrote it.
    pub site: Site,
    /// The lane that did, unless the store was scalar.
    pub lane: Option<u8>,
}

/// One lane's piece of a load or a store.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Accessed {
    /// The instruction.
    pub site: Site,
    /// Its first byte.
    pub at: Location,
    /// Its size: 1, 2 or 4.
    pub bytes: u8,
    /// Whether it writes.
    pub is_store: bool,
    /// Whether the lane is known to make it.
    pub is_certain: bool,
    /// Whether its address was made up for a texel.
    pub is_texel: bool,
    /// Whether its address chose the memory.
    pub is_flat: bool,
    /// The lane, unless the access is scalar.
    pub lane: Option<u8>,
    /// What was read or written.
    pub data: Bits,
    /// The instruction's cache policy bits.
    pub policy: u32,
    /// The number of synchronizing events before it.
    pub epoch: u32,
}

impl Accessed {
    /// The aligned dwords that it touches, each with a bit for each byte there.
    pub fn each_dword(&self) -> impl Iterator<Item = (Location, u8)> {
        let (first, bytes) = (self.at.dword(), ((1_u8 << self.bytes) - 1) << (self.at.address & 3));
        [(first, bytes & 0xf), (first.plus(4), bytes >> 4)].into_iter().filter(|&(_, bytes)| bytes != 0)
    }

    /// Each of its bytes, with the value there.
    pub fn each_byte(&self) -> impl Iterator<Item = (Location, Bits)> {
        (0..u32::from(self.bytes)).map(|byte| (self.at.plus(byte.into()), self.data.field(8 * byte, 8)))
    }
}
