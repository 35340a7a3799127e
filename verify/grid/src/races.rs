//! Finds accesses whose order is not fixed.
//!
//! A barrier orders the accesses of a workgroup's waves. Within a wave, LDS keeps the order of the instructions. In
//! global memory a compiler need keep only each work-item's own order, so there two lanes may race too.

use gcn_tv_semantics::concrete::{Accessor, Location, Memory};

/// An access, and who made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The workgroup.
    pub group: [u32; 3],
    /// The wave, the lane and the instruction.
    pub by: Accessor,
}

/// Two accesses to one byte, of which one changes it, in no fixed order.
#[derive(Clone, Copy, Debug)]
pub struct Race {
    /// The byte.
    pub at: Location,
    /// The accesses, in the order of this run.
    pub accesses: [Access; 2],
}

/// An access as a byte remembers it: a place in the [`Log`] and a lane. The default is none.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(u32, Option<u8>);

/// The last write of a byte, and the last reads of it by two different readers.
#[derive(Clone, Copy, Default)]
pub(crate) struct History {
    pub write: Stamp,
    reads: [Stamp; 2],
}

impl History {
    pub fn last_read(&self) -> Option<Stamp> {
        Some(self.reads[0]).filter(|&read| read != Stamp::default())
    }

    pub fn is_touched(&self) -> bool {
        self.last_read().is_some() || self.write != Stamp::default()
    }
}

/// The accesses so far. The lanes of one instruction share an entry.
#[derive(Default)]
pub(crate) struct Log(Vec<Access>);

impl Log {
    pub fn stamp(&mut self, access: Access) -> Stamp {
        let entry = Access { by: Accessor { lane: None, ..access.by }, ..access };
        if self.0.last() != Some(&entry) {
            self.0.push(entry);
        }
        Stamp(self.0.len() as u32, access.by.lane)
    }

    pub fn access(&self, Stamp(place, lane): Stamp) -> Option<Access> {
        let entry = self.0[place.checked_sub(1)? as usize];
        Some(Access { by: Accessor { lane, ..entry.by }, ..entry })
    }

    /// The access that `earlier` stands for, if it need not come before `later`.
    fn unordered(&self, earlier: Stamp, later: Access, memory: Memory) -> Option<Access> {
        self.access(earlier).filter(|earlier| {
            let (a, b) = (earlier.by, later.by);
            let is_same = a.member.wave == b.member.wave
                && (memory != Memory::Global || a.lane == b.lane || a.lane.is_none() || b.lane.is_none());
            earlier.group != later.group || !is_same && b.member.passed <= a.member.arrivals
        })
    }

    /// Notes a read, and returns the write that it races with.
    pub fn read(&self, history: &mut History, stamp: Stamp, access: Access, memory: Memory) -> Option<Access> {
        if self.unordered(history.reads[0], access, memory).is_some() {
            history.reads[1] = history.reads[0];
        }
        history.reads[0] = stamp;
        self.unordered(history.write, access, memory)
    }

    /// Notes a write, and returns the write and a read that it races with if it changes the byte.
    pub fn write(&self, history: &mut History, stamp: Stamp, access: Access, memory: Memory) -> [Option<Access>; 2] {
        let write = self.unordered(std::mem::replace(&mut history.write, stamp), access, memory);
        [write, history.reads.iter().find_map(|&read| self.unordered(read, access, memory))]
    }
}
