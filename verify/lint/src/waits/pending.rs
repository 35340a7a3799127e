//! The operations that may not have completed: the state of the dataflow.

use gcn_tv_mir::PhysReg;

use super::counter::{Counter, Queue};
use crate::chip::Chip;
use crate::code::{At, Join};

/// What an operation has yet to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Debt {
    /// To write a register. Loads through the same port write in the order of their issue.
    Write(PhysReg, Port),
    /// To read a register.
    Read(PhysReg),
    /// Anything: it was issued before the function began.
    Caller,
    /// To access memory. This stands for the newest operation of its sort in the queue.
    Access(Sort),
    /// To access the memory that this instruction names.
    Named(At),
    /// To put the first data into LDS.
    FirstFill,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Port {
    Unordered,
    Memory,
    Sampler,
    Bvh,
    Lds,
    LdsDirect,
}

/// The sorts of access that the memory model tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sort {
    Load,
    /// A sample, or a traversal of a BVH.
    Texture,
    Store,
    ScratchStore,
    Lds,
    LdsDma,
    Gds,
    WriteBack,
    Scalar,
    Export,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub debt: Debt,
    pub queue: Queue,
    /// The instruction, unless it lies outside the function.
    pub producer: Option<At>,
    /// The clock of its queue when it was issued.
    stamp: i32,
}

/// A set of registers that may hold more than was put into it.
#[derive(Clone, Copy, Default)]
struct Filter([u64; 32]);

impl Filter {
    /// The word that holds the register's first dword, and its bits in that word and the next.
    fn bits(reg: PhysReg) -> (usize, u128) {
        let first = reg.file as usize * 256 + usize::from(reg.first / 2);
        (first / 64, ((1 << reg.halves.div_ceil(2).min(64)) - 1) << (first % 64))
    }

    fn insert(&mut self, reg: PhysReg) {
        let (word, bits) = Self::bits(reg);
        self.0[word % 32] |= bits as u64;
        self.0[(word + 1) % 32] |= (bits >> 64) as u64;
    }

    fn may_hold(&self, reg: PhysReg) -> bool {
        let (word, bits) = Self::bits(reg);
        self.0[word % 32] & bits as u64 != 0 || self.0[(word + 1) % 32] & (bits >> 64) as u64 != 0
    }
}

#[derive(Clone, Default)]
pub(crate) struct Pending {
    /// No two have the same debt and queue.
    pub entries: Vec<Entry>,
    /// Whether something has been written to LDS on every path.
    pub lds_is_filled: bool,
    clocks: [i32; Queue::COUNT],
    registers: Filter,
    has_callers: bool,
}

/// An age beyond every count that a wait can name.
const OLD: i32 = 63;

impl Pending {
    /// How many operations, at the least, cannot complete before it.
    pub fn age(&self, entry: &Entry) -> u8 {
        (self.clocks[entry.queue as usize] - entry.stamp).min(OLD) as u8
    }

    /// Whether its counter may still hold it. The hardware stalls before a counter overflows.
    pub fn is_counted(&self, chip: &Chip, entry: &Entry) -> bool {
        self.age(entry) < entry.queue.counter(chip).limit(chip)
    }

    /// The largest count that a wait for it may name.
    pub fn count(&self, chip: &Chip, entry: &Entry) -> u8 {
        self.age(entry).min(entry.queue.counter(chip).limit(chip) - 1)
    }

    /// Notes that one more operation enters the queue.
    pub fn advance(&mut self, queue: Queue) {
        self.clocks[queue as usize] += i32::from(queue.is_ordered());
    }

    /// Adds a debt of the newest operation in the queue. It replaces an older one, which completes no later.
    pub fn add(&mut self, debt: Debt, queue: Queue, producer: Option<At>) {
        self.put(Entry { debt, queue, producer, stamp: self.clocks[queue as usize] }, 0);
    }

    /// Keeps the younger of it and a known entry, which is likely to stand at `hint`. Says whether it is kept.
    fn put(&mut self, entry: Entry, hint: usize) -> bool {
        let may_be_known = match entry.debt {
            Debt::Write(reg, _) | Debt::Read(reg) => self.registers.may_hold(reg),
            _ => true,
        };
        let is_same = |known: &Entry| known.queue == entry.queue && known.debt == entry.debt;
        let hinted = self.entries.get(hint).filter(|known| is_same(known)).map(|_| hint);
        let Some(known) = hinted.or_else(|| may_be_known.then(|| self.entries.iter().rposition(is_same))?) else {
            self.note(entry.debt);
            self.entries.push(entry);
            return true;
        };
        let is_younger = self.age(&entry) < self.age(&self.entries[known]);
        if is_younger {
            self.entries[known] = entry;
        }
        is_younger
    }

    fn note(&mut self, debt: Debt) {
        match debt {
            Debt::Write(reg, _) | Debt::Read(reg) => self.registers.insert(reg),
            Debt::Caller => self.has_callers = true,
            _ => {}
        }
    }

    /// Whether any entry may be about the register.
    pub fn may_concern(&self, reg: PhysReg) -> bool {
        self.has_callers || self.registers.may_hold(reg)
    }

    /// Drops what has completed once the counter is at most `count`: had it not, more than that would be left.
    pub fn wait(&mut self, chip: &Chip, counter: Counter, count: u8) {
        let is_complete =
            |pending: &Self, entry: &Entry| entry.queue.counter(chip) == counter && pending.age(entry) >= count;
        if self.entries.iter().any(|entry| is_complete(self, entry)) {
            self.complete(is_complete);
        }
    }

    pub fn complete(&mut self, is_complete: impl Fn(&Self, &Entry) -> bool) {
        let mut entries = std::mem::take(&mut self.entries);
        (self.registers, self.has_callers) = Default::default();
        entries.retain(|entry| {
            let is_complete = is_complete(self, entry);
            match is_complete {
                true => self.lds_is_filled |= entry.debt == Debt::FirstFill,
                false => self.note(entry.debt),
            }
            !is_complete
        });
        self.entries = entries;
    }
}

impl Join for Pending {
    fn join(&mut self, other: &Self) -> bool {
        let mut changed = self.lds_is_filled && !other.lds_is_filled;
        self.lds_is_filled &= other.lds_is_filled;
        for (position, entry) in other.entries.iter().enumerate() {
            let stamp = self.clocks[entry.queue as usize] - i32::from(other.age(entry));
            changed |= self.put(Entry { stamp, ..*entry }, position);
        }
        changed
    }
}
