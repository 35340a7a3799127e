//! Compares what two runs leave in memory, up to rounding.
//!
//! Memory has no types, and a compiler may fuse, approximate and flush. So the reference runs again with small errors in
//! all its floating-point results. How far those *samples* move an element says how far rounding can. A difference
//! counts only if it is many times as large.
//!
//! Distances are counted in units of the last place, for which only an element's size must be known. That of the
//! elements which one instruction stores is the size in which the samples' distances take the fewest bits to write down.

use gcn_tv_lint::read::Memory as Image;
use gcn_tv_semantics::concrete::Site;
use rustc_hash::FxHashMap;

use crate::Access;
use crate::memory::{Memory, PAGE, Page};

/// How many times the largest move of an element a difference must be.
const MARGIN: u64 = 16;
/// The sizes of elements, in bytes.
const SIZES: [usize; 4] = [8, 4, 2, 1];
/// What it costs to have one more element, in bits.
const ELEMENT_COST: u32 = 4;

/// An element that the two runs leave different.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Difference {
    pub address: u64,
    pub size: usize,
    pub expected: u64,
    pub actual: u64,
    /// Who wrote it last, in the reference and in the tested run.
    pub writers: [Option<Access>; 2],
}

/// One page as each run leaves it: the reference, the tested run, and then the samples.
struct Versions<'a> {
    address: u64,
    memories: [&'a Memory; 2],
    pages: Vec<&'a Page>,
}

impl Versions<'_> {
    fn writer(&self, version: usize, offset: usize) -> Option<Access> {
        self.memories[version].log.access(self.pages[version].history.as_ref()?.of(offset).write)
    }

    fn site(&self, offset: usize) -> Option<Site> {
        self.writer(0, offset).map(|access| access.by.site)
    }

    fn element(&self, version: usize, offset: usize, size: usize) -> u64 {
        self.pages[version].bytes[offset..offset + size]
            .iter()
            .rev()
            .fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    fn is_known(&self, offset: usize, size: usize) -> bool {
        self.pages.iter().all(|page| page.unknown[offset..offset + size].iter().all(|&bits| bits == 0))
    }

    /// How far each sample moves an element.
    fn moves(&self, offset: usize, size: usize) -> impl Iterator<Item = u64> {
        let own = self.element(0, offset, size);
        (2..self.pages.len()).map(move |sample| distance(own, self.element(sample, offset, size), size))
    }
}

/// As floats, or as integers if that is less.
fn distance(a: u64, b: u64, size: usize) -> u64 {
    let (sign, unused) = (1 << (8 * size - 1), 64 - 8 * size as u32);
    let as_floats = if (a ^ b) & sign == 0 { a.abs_diff(b) } else { (a & !sign) + (b & !sign) };
    as_floats.min(((a.wrapping_sub(b) << unused) as i64 >> unused).unsigned_abs())
}

/// Whether both are so small that a flush of denormals on the way may be all that parts them.
fn are_tiny(values: [u64; 2], size: usize) -> bool {
    values.iter().all(|value| value << (65 - 8 * size) >> 61 == 0) && size >= 4
}

fn for_each_page<'a>(memories: [&'a Memory; 2], samples: &'a [Memory], mut visit: impl FnMut(&Versions)) {
    let mut addresses: Vec<_> = memories.iter().flat_map(|memory| memory.written_pages()).collect();
    addresses.sort_unstable();
    addresses.dedup();
    for address in addresses {
        let fresh = memories[0].fresh_global_page(address);
        let pages = memories.into_iter().chain(samples).map(|memory| memory.global_page(address).unwrap_or(&fresh));
        visit(&Versions { address, memories, pages: pages.collect() });
    }
}

/// What the samples show of the elements that one instruction stores.
#[derive(Clone, Copy, Default)]
struct Noise {
    /// For each of [`SIZES`], the bits that the moves take, and the bytes that they are of.
    costs: [(u64, u64); 4],
    is_there: bool,
}

impl Noise {
    fn size(&self) -> usize {
        let cost = |&(bits, bytes): &(u64, u64)| (bits * 1024).checked_div(bytes).unwrap_or(u64::MAX);
        let cheapest = SIZES.into_iter().zip(&self.costs).min_by_key(|(_, it)| cost(it));
        cheapest.filter(|_| self.is_there).map_or(4, |it| it.0)
    }
}

fn noise(memories: [&Memory; 2], samples: &[Memory]) -> FxHashMap<Site, Noise> {
    let mut all = FxHashMap::<_, Noise>::default();
    for_each_page(memories, samples, |versions| {
        for (index, size) in SIZES.into_iter().enumerate() {
            for offset in (0..PAGE).step_by(size).filter(|&offset| versions.is_known(offset, size)) {
                // One work-item stores all of an element.
                let writer = versions.writer(0, offset).filter(|&it| versions.writer(0, offset + size - 1) == Some(it));
                let Some(noise) = writer.map(|it| all.entry(it.by.site).or_default()) else { continue };
                for distance in versions.moves(offset, size) {
                    let (bits, bytes) = &mut noise.costs[index];
                    *bits += u64::from(ELEMENT_COST + 64 - distance.leading_zeros());
                    *bytes += size as u64;
                    noise.is_there |= distance != 0;
                }
            }
        }
    });
    all
}

/// The number of known bytes that the reference writes.
pub(crate) fn written_bytes(reference: &Memory) -> usize {
    let mut count = 0;
    for_each_page([reference; 2], &[], |versions| {
        count += (0..PAGE).filter(|&offset| versions.site(offset).is_some() && versions.is_known(offset, 1)).count();
    });
    count
}

/// The differences that the samples do not explain. `rounds` says that the reference has floating-point results.
pub(crate) fn differences(memories: [&Memory; 2], samples: &[Memory], rounds: bool) -> Vec<Difference> {
    let (noises, mut found) = (noise(memories, samples), Vec::new());
    for_each_page(memories, samples, |versions| {
        let mut next = 0;
        for byte in (0..PAGE).filter(|&byte| versions.pages[0].bytes[byte] != versions.pages[1].bytes[byte]) {
            let noise = versions.site(byte).and_then(|site| noises.get(&site)).copied().unwrap_or_default();
            let is_open = |&size: &usize| {
                let offset = byte / size * size;
                let [expected, actual] = [0, 1].map(|version| versions.element(version, offset, size));
                let moved = versions.moves(offset, size).max().unwrap_or(0);
                // The samples leave a result with few digits alone, though an approximation may miss it.
                let has_few_digits =
                    rounds && size >= 4 && expected.trailing_zeros() >= 16 && expected >> (8 * size - 4) & 7 != 0;
                let least = if noise.is_there || has_few_digits { 1 } else { 0 };
                let is_own_address = |value: u64| (Image::START..Image::START + (1 << 24)).contains(&value);
                !versions.is_known(offset, size)
                    || distance(expected, actual, size)
                        <= moved.max(least).saturating_mul(MARGIN >> u32::from(size <= 2))
                    || !samples.is_empty() && noise.is_there && are_tiny([expected, actual], size)
                    || size == 4 && is_own_address(expected) && is_own_address(actual)
            };
            let size = noise.size();
            if byte >= next && !is_open(&size) {
                let offset = byte / size * size;
                let [expected, actual] = [0, 1].map(|version| versions.element(version, offset, size));
                let writers = [0, 1].map(|version| versions.writer(version, byte));
                found.push(Difference { address: versions.address + offset as u64, size, expected, actual, writers });
                next = offset + size;
            }
        }
    });
    found
}
