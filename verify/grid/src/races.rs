//! Finds accesses whose order is not fixed.
//!
//! A barrier orders the accesses of a workgroup's waves. Within a wave, LDS keeps the order of the instructions. In
//! global memory a compiler need keep only each work-item's own order, so there two lanes may race too.
//!
//! Atomics that commute, and whose results are not used, leave the same memory in any order. They do not race.

use std::sync::Arc;

use gcn_tv_mir::{Function, Inst, Traits};
use gcn_tv_semantics::concrete::{Accessor, Location, Memory, Site};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::memory::PAGE;

/// For each such atomic, its operation.
pub(crate) type Commuting = FxHashMap<Site, &'static str>;

/// The atomics of code with virtual registers that commute with others of their operation, up to rounding.
pub(crate) fn commuting_atomics(function: &Function) -> Commuting {
    const COMMUTING: [&str; 15] = [
        "ADD", "SUB", "AND", "OR", "XOR", "MIN", "MAX", "UMIN", "UMAX", "SMIN", "SMAX", "FADD", "FSUB", "FMIN", "FMAX",
    ];
    let used: FxHashSet<_> = function.insts().flat_map(Inst::regs).filter(|it| !it.is_def()).map(|it| it.reg).collect();
    let commutes = |inst: &Inst| {
        let is_atomic = inst.opcode.name.starts_with("G_ATOMICRMW_") || inst.opcode.is(Traits::ATOMIC);
        is_atomic
            && COMMUTING.iter().any(|word| inst.opcode.has_word(word))
            && !inst.opcode.has_word("COND")
            && inst.regs().all(|it| !it.is_def() || !used.contains(&it.reg))
    };
    let sites = function
        .layout
        .iter()
        .flat_map(|&block| (0..).zip(&function[block].insts).map(move |(at, it)| ((block, at), it)));
    sites.filter(|it| commutes(it.1)).map(|(site, inst)| (site, inst.opcode.operation)).collect()
}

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

/// The histories of a page's bytes. Neighbours share one until an access tells them apart.
pub(crate) struct Histories {
    /// Each stands for 2 to this power of bytes.
    shift: u32,
    cells: Vec<History>,
}

impl Histories {
    pub fn new() -> Self {
        Self { shift: 2, cells: vec![History::default(); PAGE / 4] }
    }

    pub fn of(&self, offset: usize) -> &History {
        &self.cells[offset >> self.shift]
    }

    /// Those of exactly these bytes.
    #[inline]
    pub fn of_all(&mut self, offset: usize, bytes: usize) -> &mut [History] {
        while (offset | bytes).trailing_zeros() < self.shift {
            (self.cells, self.shift) = (self.cells.iter().flat_map(|&cell| [cell; 2]).collect(), self.shift - 1);
        }
        &mut self.cells[offset >> self.shift..(offset + bytes) >> self.shift]
    }
}

/// The accesses so far. The lanes of one instruction share an entry.
#[derive(Default)]
pub(crate) struct Log(Vec<Access>, pub Arc<Commuting>);

impl Log {
    /// The stamp of each lane of an instruction.
    pub fn stamp(&mut self, access: Access) -> impl Fn(Option<u8>) -> Stamp + use<> {
        let entry = Access { by: Accessor { lane: None, ..access.by }, ..access };
        if self.0.last() != Some(&entry) {
            self.0.push(entry);
        }
        let place = self.0.len() as u32;
        move |lane| Stamp(place, lane)
    }

    pub fn access(&self, Stamp(place, lane): Stamp) -> Option<Access> {
        let entry = self.0[place.checked_sub(1)? as usize];
        Some(Access { by: Accessor { lane, ..entry.by }, ..entry })
    }

    /// Whether `earlier` need not come before `later`.
    #[inline]
    fn is_unordered(&self, earlier: Stamp, later: Stamp, memory: Memory) -> bool {
        let Some(place) = earlier.0.checked_sub(1) else { return false };
        let (a, b) = (&self.0[place as usize], &self.0[later.0 as usize - 1]);
        let is_same = a.by.member.wave == b.by.member.wave
            && (memory != Memory::Global || earlier.1 == later.1 || earlier.1.is_none() || later.1.is_none());
        !is_same && b.by.member.passed <= a.by.member.arrivals || a.group != b.group
    }

    /// The operation of an atomic that commutes.
    fn operation(&self, stamp: Stamp) -> Option<&str> {
        self.1.get(&self.access(stamp)?.by.site).copied()
    }

    #[inline]
    fn races(&self, earlier: Stamp, later: Stamp, memory: Memory) -> bool {
        self.is_unordered(earlier, later, memory)
            && self.operation(earlier).is_none_or(|it| self.operation(later) != Some(it))
    }

    /// Notes a read, and returns the write that it races with.
    #[inline]
    pub fn read(&self, history: &mut History, stamp: Stamp, memory: Memory) -> Option<Stamp> {
        let mut write = Some(history.write).filter(|&write| self.races(write, stamp, memory));
        // Of the atomics that did not race, only the last is on record as a write.
        if !self.1.is_empty() && write.is_none() {
            write = history.reads.into_iter().find(|&it| self.operation(it).is_some() && self.races(it, stamp, memory));
        }
        if self.is_unordered(history.reads[0], stamp, memory) {
            history.reads[1] = history.reads[0];
        }
        history.reads[0] = stamp;
        write
    }

    /// Notes a write, and returns the write and a read that it races with if it changes the byte.
    #[inline]
    pub fn write(&self, history: &mut History, stamp: Stamp, memory: Memory) -> [Option<Stamp>; 2] {
        let races = |earlier: &Stamp| self.races(*earlier, stamp, memory);
        [Some(std::mem::replace(&mut history.write, stamp)).filter(races), history.reads.into_iter().find(races)]
    }
}
