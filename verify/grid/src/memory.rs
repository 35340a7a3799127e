//! The memory of a dispatch: buffers, the LDS of the workgroup that is running, and the scratch of its work-items.
//!
//! It is kept in small pages that exist once they are touched, so a buffer need have no size.

use std::sync::Arc;

use gcn_tv_semantics::concrete::{Accessor, Bits, Location, Memory as Space, World, mix};
use rustc_hash::FxHashMap;

use crate::Manner;
use crate::launch::BUFFER_REACH;
use crate::races::{Access, History, Log, Race};

pub(crate) const PAGE: usize = 256;
/// A compiler may widen a load up to this alignment, beyond the end of a buffer.
const LINE: u64 = 64;
const WIDEST_LOAD: usize = LINE as usize;
const MOST_SCRATCH: u64 = 1 << 32;

/// What a buffer holds when the kernel starts.
#[derive(Clone)]
pub enum Contents {
    /// These bytes, and it ends there.
    Bytes(Arc<[u8]>),
    /// What a function makes of a hash of each dword's address and of this seed. It has no end, and no start.
    Endless(fn(u64) -> u32, u64),
}

impl std::fmt::Debug for Contents {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Contents")
    }
}

/// Why an access cannot be made.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// Its first byte.
    pub at: Location,
    /// Whether it writes.
    pub is_store: bool,
    /// Who makes it.
    pub access: Access,
}

/// Global memory that something lies in.
pub(crate) struct Region {
    pub start: u64,
    pub contents: Contents,
}

impl Region {
    fn holds(&self, address: u64, bytes: u8, is_store: bool) -> bool {
        let offset = address.wrapping_sub(self.start);
        match &self.contents {
            Contents::Bytes(own) => {
                let end = (own.len() as u64).next_multiple_of(if is_store { 1 } else { LINE });
                offset < end && offset + u64::from(bytes) <= end
            }
            Contents::Endless(..) => offset.wrapping_add(BUFFER_REACH) < 2 * BUFFER_REACH,
        }
    }
}

pub(crate) struct Page {
    pub bytes: [u8; PAGE],
    pub unknown: [u8; PAGE],
    is_written: bool,
    pub history: Option<Box<[History; PAGE]>>,
}

/// A memory, the wave if it is scratch, and the number of a page.
type Key = (Space, u8, u64);

pub(crate) struct Memory {
    pub regions: Vec<Region>,
    pub lds_size: u32,
    pub manner: Manner,
    pub group: [u32; 3],
    pub fault: Option<Fault>,
    /// The first race whose outcome the bytes do not show as unknown.
    pub race: Option<Race>,
    /// The first access beyond the workgroup's LDS, which the hardware drops.
    pub beyond_lds: Option<Fault>,
    pub log: Log,
    pub accesses: u64,
    /// Global pages, and those that last as long as the workgroup.
    pages: [Vec<Page>; 2],
    index: [FxHashMap<Key, usize>; 2],
    last_page: Option<(Key, usize)>,
    last_region: usize,
}

impl Memory {
    pub fn new(regions: Vec<Region>, lds_size: u32, manner: Manner) -> Self {
        let (pages, index, log) = Default::default();
        Self {
            regions,
            lds_size,
            manner,
            group: [0; 3],
            fault: None,
            race: None,
            beyond_lds: None,
            log,
            accesses: 0,
            pages,
            index,
            last_page: None,
            last_region: 0,
        }
    }

    pub fn start_group(&mut self, group: [u32; 3]) {
        (self.group, self.last_page) = (group, None);
        self.pages[1].clear();
        self.index[1].clear();
    }

    /// The addresses of the global pages that were written.
    pub fn written_pages(&self) -> impl Iterator<Item = u64> {
        let pages = self.index[0].iter().filter(|&(_, &place)| self.pages[0][place].is_written);
        pages.map(|(key, _)| key.2 * PAGE as u64)
    }

    /// The earliest load that is on record from a line of a buffer which `other` does not touch.
    pub fn first_load_beyond(&self, other: &Self) -> Option<(u64, Access)> {
        let is_endless = |address| {
            self.regions.iter().any(|it| matches!(it.contents, Contents::Endless(..)) && it.holds(address, 1, false))
        };
        let pages = self.index[0].keys().map(|key| key.2 * PAGE as u64).filter(|&address| is_endless(address));
        let loads = pages.flat_map(|address| {
            let [own, theirs] = [self, other].map(|memory| memory.global_page(address)?.history.as_deref());
            let is_theirs = move |line: usize| {
                theirs.is_some_and(|it| it[line..line + WIDEST_LOAD].iter().any(History::is_touched))
            };
            let bytes = (0..PAGE)
                .step_by(WIDEST_LOAD)
                .filter(move |&line| !is_theirs(line))
                .flat_map(|line| line..line + WIDEST_LOAD);
            bytes.filter_map(move |byte| Some((own?[byte].last_read()?, address + byte as u64)))
        });
        loads.min().and_then(|(stamp, address)| Some((address, self.log.access(stamp)?)))
    }

    pub fn fresh_global_page(&self, address: u64) -> Page {
        self.fresh_page((Space::Global, 0, address / PAGE as u64))
    }

    /// The global page at `address`, if it was touched.
    pub fn global_page(&self, address: u64) -> Option<&Page> {
        Some(&self.pages[0][*self.index[0].get(&(Space::Global, 0, address / PAGE as u64))?])
    }

    /// A page as it is at the start. What nothing has filled is garbage, or unknown.
    fn fresh_page(&self, (space, wave, number): Key) -> Page {
        let address = number * PAGE as u64;
        let dwords = |make: &dyn Fn(u64) -> u32| {
            let dwords: [u32; PAGE / 4] = std::array::from_fn(|index| make(address + 4 * index as u64));
            std::array::from_fn(|byte| dwords[byte / 4].to_le_bytes()[byte % 4])
        };
        let is_tracked = match space {
            Space::Global => self.manner != Manner::Shown,
            _ => space == Space::Shared && self.manner != Manner::Tested,
        };
        let history = is_tracked.then(|| Box::new([History::default(); PAGE]));
        let region = self.regions.iter().find(|it| space == Space::Global && it.holds(address, 1, false));
        if let Some(Region { contents: Contents::Endless(make, seed), .. }) = region {
            return Page { bytes: dwords(&|at| make(mix(*seed, at))), unknown: [0; PAGE], is_written: false, history };
        }
        let unknown = [if self.manner == Manner::Tested { 0 } else { u8::MAX }; PAGE];
        let mut page = Page { bytes: dwords(&|at| mix(wave.into(), at) as u32), unknown, is_written: false, history };
        if let Some(Region { start, contents: Contents::Bytes(bytes) }) = region {
            let own = bytes.get((address - start) as usize..).unwrap_or_default();
            let length = own.len().min(PAGE);
            page.bytes[..length].copy_from_slice(&own[..length]);
            page.unknown[..length].fill(0);
        }
        page
    }

    /// Where the page of a byte is kept.
    fn place(&mut self, at: Location, wave: u8) -> (usize, usize) {
        let key = (at.memory, if matches!(at.memory, Space::Private(_)) { wave } else { 0 }, at.address / PAGE as u64);
        let kind = usize::from(at.memory != Space::Global);
        let known = self.last_page.filter(|last| last.0 == key).map(|last| last.1);
        let place = known.or_else(|| self.index[kind].get(&key).copied()).unwrap_or_else(|| {
            let page = self.fresh_page(key);
            self.pages[kind].push(page);
            self.index[kind].insert(key, self.pages[kind].len() - 1);
            self.pages[kind].len() - 1
        });
        self.last_page = Some((key, place));
        (kind, place)
    }

    /// Whether the access reaches memory.
    fn admits(&mut self, at: Location, bytes: u8, is_store: bool, access: Access) -> bool {
        self.accesses += 1;
        let holds = |region: &Region| region.holds(at.address, bytes, is_store);
        let is_there = match at.memory {
            Space::Global if self.regions.get(self.last_region).is_some_and(holds) => true,
            Space::Global => self.regions.iter().position(holds).map(|region| self.last_region = region).is_some(),
            Space::Shared => at.address + u64::from(bytes) <= self.lds_size.into(),
            Space::Private(_) => at.address < MOST_SCRATCH,
            Space::Region => false,
        };
        if !is_there {
            let first = if at.memory == Space::Shared { &mut self.beyond_lds } else { &mut self.fault };
            first.get_or_insert(Fault { at, is_store, access });
        }
        is_there
    }

    fn note_race(&mut self, at: Location, earlier: Option<Access>, access: Access) {
        let is_plain = |earlier: &Access| !(earlier.by.member.is_atomic && access.by.member.is_atomic);
        self.race = self.race.or(earlier.filter(is_plain).map(|earlier| Race { at, accesses: [earlier, access] }));
    }
}

impl World for Memory {
    fn load(&mut self, at: Location, bytes: u8, by: Accessor) -> Bits {
        let (access, mut data) = (Access { group: self.group, by }, Bits::known(0));
        if !self.admits(at, bytes, false, access) {
            return data;
        }
        for byte in 0..u64::from(bytes) {
            let at = at.plus(byte);
            let ((kind, place), offset) = (self.place(at, by.member.wave), at.address as usize % PAGE);
            let page = &mut self.pages[kind][place];
            let (value, mut unknown) = (page.bytes[offset], page.unknown[offset]);
            if let Some(history) = &mut page.history {
                let stamp = self.log.stamp(access);
                match self.log.read(&mut history[offset], stamp, access, at.memory) {
                    Some(_) if self.manner == Manner::Reference => unknown = u8::MAX,
                    _ if self.manner == Manner::Tested => {}
                    write => self.note_race(at, write, access),
                }
            }
            data.value |= u64::from(value) << (8 * byte);
            data.unknown |= u64::from(unknown) << (8 * byte);
        }
        data
    }

    fn store(&mut self, at: Location, bytes: u8, data: Bits, by: Accessor) {
        let access = Access { group: self.group, by };
        if !self.admits(at, bytes, true, access) {
            return;
        }
        for byte in 0..u64::from(bytes) {
            let (at, new) = (at.plus(byte), data.field(8 * byte as u32, 8));
            let ((kind, place), offset) = (self.place(at, by.member.wave), at.address as usize % PAGE);
            let page = &mut self.pages[kind][place];
            let changes = page.bytes[offset] != new.value as u8 || page.unknown[offset] != 0 || new.unknown != 0;
            (page.bytes[offset], page.unknown[offset]) = (new.value as u8, new.unknown as u8);
            page.is_written = true;
            let Some(history) = &mut page.history else { continue };
            let stamp = self.log.stamp(access);
            let [write, read] =
                self.log.write(&mut history[offset], stamp, access, at.memory).map(|it| it.filter(|_| changes));
            match self.manner {
                Manner::Tested => {}
                Manner::Shown => self.note_race(at, write.or(read), access),
                Manner::Reference => {
                    page.unknown[offset] |= if write.is_some() { u8::MAX } else { 0 };
                    self.race = self.race.or(read.map(|read| Race { at, accesses: [read, access] }));
                }
            }
        }
    }

    fn has_failed(&self) -> bool {
        self.fault.is_some() || self.manner == Manner::Reference && self.race.is_some()
    }
}
