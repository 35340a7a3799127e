//! The memory of a dispatch: buffers, the LDS of the workgroup that is running, and the scratch of its work-items.
//!
//! It is kept in small pages that exist once they are touched, so a buffer need have no size.

use std::sync::Arc;

use gcn_tv_semantics::concrete::{LANES, Location, Memory as Space, Request, Site, Values, World, lanes_of, mix};
use gcn_tv_semantics::program::Slot;
use rustc_hash::FxHashMap;

use crate::Manner;
use crate::blame::Watcher;
use crate::launch::BUFFER_REACH;
use crate::races::{Access, Histories, Log, Race, Stamp};

pub(crate) const PAGE: usize = 256;
/// A compiler may widen a load up to this alignment, beyond the end of a buffer.
const LINE: u64 = 64;
const WIDEST_LOAD: usize = LINE as usize;
const MOST_LDS_PAGES: usize = 4096;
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
    pub history: Option<Histories>,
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
    /// Whether some load is not on record, since its address is not known.
    pub has_blind_loads: bool,
    pub log: Log,
    pub watcher: Option<Watcher>,
    /// Global pages, and those that last as long as the workgroup.
    pages: [Vec<Page>; 2],
    index: [FxHashMap<Key, usize>; 2],
    /// The places of the pages of LDS, by their numbers.
    lds_places: Vec<Option<usize>>,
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
            has_blind_loads: false,
            log,
            watcher: None,
            pages,
            index,
            lds_places: Vec::new(),
            last_page: None,
            last_region: 0,
        }
    }

    pub fn start_group(&mut self, group: [u32; 3]) {
        (self.group, self.last_page) = (group, None);
        self.pages[1].clear();
        self.index[1].clear();
        self.lds_places = vec![None; (self.lds_size as usize).div_ceil(PAGE).min(MOST_LDS_PAGES)];
    }

    /// The addresses of the global pages that were accessed.
    pub fn touched_pages(&self) -> impl Iterator<Item = u64> {
        self.index[0].keys().map(|key| key.2 * PAGE as u64)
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
        let pages = self.touched_pages().filter(|&address| is_endless(address));
        let loads = pages.flat_map(|address| {
            let [own, theirs] = [self, other].map(|memory| memory.global_page(address)?.history.as_ref());
            let is_theirs = move |line: usize| {
                theirs.is_some_and(|it| (line..line + WIDEST_LOAD).any(|byte| it.of(byte).is_touched()))
            };
            let bytes = (0..PAGE)
                .step_by(WIDEST_LOAD)
                .filter(move |&line| !is_theirs(line))
                .flat_map(|line| line..line + WIDEST_LOAD);
            bytes.filter_map(move |byte| Some((own?.of(byte).last_read()?, address + byte as u64)))
        });
        loads.min().and_then(|(stamp, address)| Some((address, self.log.access(stamp)?)))
    }

    /// A store of this run to a byte that `site` stores in `other`.
    pub fn counterpart(&self, other: &Self, site: Site) -> Option<Access> {
        let writer =
            |memory: &Self, page, byte| memory.log.access(memory.global_page(page)?.history.as_ref()?.of(byte).write);
        let mut pages: Vec<_> = self.written_pages().collect();
        pages.sort_unstable();
        let mut bytes = pages.into_iter().flat_map(|page| (0..PAGE).map(move |byte| (page, byte)));
        bytes.find_map(|(page, byte)| {
            writer(self, page, byte).filter(|_| writer(other, page, byte).is_some_and(|it| it.by.site == site))
        })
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
            let mut bytes = [0; PAGE];
            (address..).step_by(4).zip(bytes.as_chunks_mut().0).for_each(|(at, dword)| *dword = make(at).to_le_bytes());
            bytes
        };
        let is_tracked = match space {
            Space::Global => self.manner != Manner::Shown,
            _ => space == Space::Shared && self.manner != Manner::Tested,
        };
        let history = is_tracked.then(Histories::new);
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
    #[inline]
    fn place(&mut self, at: Location, wave: u8) -> (usize, usize) {
        let (number, kind) = (at.address / PAGE as u64, usize::from(at.memory != Space::Global));
        let key = (at.memory, if matches!(at.memory, Space::Private(_)) { wave } else { 0 }, number);
        let known = match at.memory {
            Space::Shared => self.lds_places.get(number as usize).copied().flatten(),
            _ => self.last_page.filter(|last| last.0 == key).map(|last| last.1),
        };
        (kind, known.unwrap_or_else(|| self.find_page(kind, key)))
    }

    #[inline(never)]
    fn find_page(&mut self, kind: usize, key: Key) -> usize {
        let place = self.index[kind].get(&key).copied().unwrap_or_else(|| {
            let page = self.fresh_page(key);
            self.pages[kind].push(page);
            self.index[kind].insert(key, self.pages[kind].len() - 1);
            self.pages[kind].len() - 1
        });
        match self.lds_places.get_mut(key.2 as usize).filter(|_| key.0 == Space::Shared) {
            Some(known) => *known = Some(place),
            None => self.last_page = Some((key, place)),
        }
        place
    }

    /// Whether a lane's access reaches memory.
    #[inline]
    fn admits(&mut self, request: &Request, lane: usize, is_store: bool) -> bool {
        let (at, bytes) = (request.location(lane), request.bytes);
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
            first.get_or_insert(Fault {
                at,
                is_store,
                access: Access { group: self.group, by: request.accessor(lane) },
            });
        }
        is_there
    }

    #[cold]
    fn note_race(&mut self, at: Location, stamps: [Stamp; 2]) {
        let [Some(earlier), Some(later)] = stamps.map(|stamp| self.log.access(stamp)) else { return };
        // Which of two atomics comes first is up to the program, but nothing can be held to one such order.
        if self.manner == Manner::Reference || !(earlier.by.member.is_atomic && later.by.member.is_atomic) {
            self.race.get_or_insert(Race { at, accesses: [earlier, later] });
        }
    }

    /// The values and the unknown bits of so many bytes within one page.
    #[inline(always)]
    fn read<const BYTES: usize>(&mut self, at: Location, wave: u8, stamp: Stamp) -> [u32; 2] {
        let ((kind, place), offset) = (self.place(at, wave), at.address as usize % PAGE);
        let (page, mut race) = (&mut self.pages[kind][place], None);
        let (value, unknown) = (get::<BYTES>(&page.bytes, offset), get::<BYTES>(&page.unknown, offset));
        if let Some(histories) = &mut page.history {
            for history in histories.of_all(offset, BYTES) {
                race = self.log.read(history, stamp, at.memory).or(race);
            }
        }
        match (race, self.manner) {
            (Some(_), Manner::Reference) if self.log.1.is_empty() => return [value, u32::MAX >> (32 - 8 * BYTES)],
            (Some(write), Manner::Reference | Manner::Shown) => self.note_race(at, [write, stamp]),
            (None, _) | (_, Manner::Tested) => {}
        }
        [value, unknown]
    }

    #[inline(always)]
    fn put<const BYTES: usize>(&mut self, at: Location, wave: u8, stamp: Stamp, [value, unknown]: [u32; 2]) {
        let ((kind, place), offset) = (self.place(at, wave), at.address as usize % PAGE);
        let (page, mut write, mut read) = (&mut self.pages[kind][place], None, None);
        let changed = get::<BYTES>(&page.bytes, offset) ^ value | get::<BYTES>(&page.unknown, offset) | unknown;
        page.bytes[offset..][..BYTES].copy_from_slice(&value.to_le_bytes()[..BYTES]);
        page.unknown[offset..][..BYTES].copy_from_slice(&unknown.to_le_bytes()[..BYTES]);
        page.is_written = true;
        let Some(histories) = &mut page.history else { return };
        for history in histories.of_all(offset, BYTES) {
            let races = self.log.write(history, stamp, at.memory);
            (write, read) = (races[0].or(write), races[1].or(read));
        }
        if changed << (32 - 8 * BYTES) == 0 || self.manner == Manner::Tested {
            return;
        }
        if self.manner == Manner::Reference && write.take().is_some() {
            page.unknown[offset..][..BYTES].fill(u8::MAX);
        }
        write.or(read).into_iter().for_each(|earlier| self.note_race(at, [earlier, stamp]));
    }

    fn load_each<const BYTES: usize>(&mut self, request: &Request, data: &mut Values) {
        let (stamp, wave) = (self.log.stamp(Access { group: self.group, by: request.by }), request.by.member.wave);
        for lane in lanes_of(request.lanes) {
            let (at, stamp) = (request.location(lane), stamp(request.by.lane.and(Some(lane as u8))));
            [data.values[lane], data.unknown[lane]] = match self.admits(request, lane, false) {
                false => [0; 2],
                true if at.address as usize % PAGE + BYTES <= PAGE => self.read::<BYTES>(at, wave, stamp),
                true => (0..BYTES).fold([0; 2], |[value, unknown], byte| {
                    let own = self.read::<1>(at.plus(byte as u64), wave, stamp);
                    [value | own[0] << (8 * byte), unknown | own[1] << (8 * byte)]
                }),
            };
        }
    }

    fn store_each<const BYTES: usize>(&mut self, request: &Request, data: &Values) {
        let (stamp, wave) = (self.log.stamp(Access { group: self.group, by: request.by }), request.by.member.wave);
        for lane in lanes_of(request.lanes) {
            let (at, stamp) = (request.location(lane), stamp(request.by.lane.and(Some(lane as u8))));
            let own = [data.values[lane], data.unknown[lane]];
            match self.admits(request, lane, true) {
                false => {}
                true if at.address as usize % PAGE + BYTES <= PAGE => self.put::<BYTES>(at, wave, stamp, own),
                true => (0..BYTES)
                    .for_each(|byte| self.put::<1>(at.plus(byte as u64), wave, stamp, own.map(|it| it >> (8 * byte)))),
            }
        }
    }
}

#[inline(always)]
fn get<const BYTES: usize>(page: &[u8; PAGE], offset: usize) -> u32 {
    let mut bytes = [0; 4];
    bytes[..BYTES].copy_from_slice(&page[offset..][..BYTES]);
    u32::from_le_bytes(bytes)
}

impl World for Memory {
    fn load(&mut self, request: &Request, data: &mut Values) {
        self.watcher.iter_mut().for_each(|watcher| watcher.access(request, false));
        match request.bytes {
            1 => self.load_each::<1>(request, data),
            2 => self.load_each::<2>(request, data),
            _ => self.load_each::<4>(request, data),
        }
    }

    fn store(&mut self, request: &Request, data: &Values) {
        self.watcher.iter_mut().for_each(|watcher| watcher.access(request, true));
        match request.bytes {
            1 => self.store_each::<1>(request, data),
            2 => self.store_each::<2>(request, data),
            _ => self.store_each::<4>(request, data),
        }
    }

    fn has_failed(&self) -> bool {
        self.fault.is_some() || self.manner == Manner::Reference && self.race.is_some()
    }

    fn watches(&self) -> bool {
        self.watcher.is_some()
    }

    fn step(&mut self, wave: u8, site: Site) {
        self.watcher.iter_mut().for_each(|watcher| watcher.step(wave, site));
    }

    fn write(&mut self, slot: Slot, lanes: Option<u64>, row: &[u32; LANES]) {
        self.watcher.iter_mut().for_each(|watcher| watcher.write(slot, lanes, row));
    }
}
