//! What one workgroup of the reference computes and accesses, so that the values of other code can be held to it.

use gcn_tv_semantics::concrete::{LANES, Location, Memory as Space, Request, lanes_of, mix};

/// Stands in for a lane, where all active ones have the same value.
const WHOLE_WAVE: usize = LANES;
/// The low bits of an f32 that rounding may change.
const NOISE: u32 = 13;
/// The units in the last place by which it may change a 16-bit float.
const HALF_NOISE: i32 = 2;

#[derive(Clone, Copy)]
enum Sort {
    Dword,
    Float,
    Half,
    Global,
    Lds,
    /// The values of all lanes together.
    Row,
    /// The same, less the value of the first.
    Slope,
    Addresses,
}

/// How well the reference knows a value of a wave, or the addresses of an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    Familiar,
    /// An index that is familiar but for a number added to all lanes. Or addresses that are so only one by one.
    Plausible,
    /// It is not familiar in this lane.
    Strange(usize),
}

/// A Bloom filter of what each lane of each wave has seen.
pub(crate) struct Familiar(Vec<u64>);

fn is_float(value: u32) -> bool {
    (0x10..0xf0).contains(&(value >> 23 & 0xff))
}

fn first_lane(lanes: u64) -> usize {
    lanes.trailing_zeros() as usize % LANES
}

pub(crate) fn is_uniform(lanes: u64, row: &[u32; LANES]) -> bool {
    lanes_of(lanes).all(|lane| row[lane] == row[first_lane(lanes)])
}

fn row_keys(lanes: u64, row: &[u32; LANES]) -> [(Sort, u64); 2] {
    let hash = |base: u32| lanes_of(lanes).fold(lanes, |hash, lane| mix(hash, row[lane].wrapping_sub(base).into()));
    [(Sort::Row, hash(0)), (Sort::Slope, hash(row[first_lane(lanes)]))]
}

/// The key of an address. A compiler may move an access to memory into another lane.
fn address_key(at: Location, lane: usize) -> Option<(usize, Sort, u64)> {
    match at.memory {
        Space::Global => Some((WHOLE_WAVE, Sort::Global, at.address / 4)),
        Space::Shared => Some((lane, Sort::Lds, at.address / 4)),
        Space::Region | Space::Private(_) => None,
    }
}

fn addresses_key(request: &Request, byte: u8) -> u64 {
    let dwords = lanes_of(request.lanes).map(|lane| request.location(lane).plus(byte.into()).address / 4);
    dwords.fold(request.lanes, mix)
}

impl Familiar {
    /// With room for a run of so many steps.
    pub fn new(steps: u64) -> Self {
        Self(vec![0; (steps * 64).next_power_of_two().clamp(1 << 12, 1 << 23) as usize])
    }

    fn bits(&self, wave: u8, lane: usize, sort: Sort, value: u64) -> (usize, u64) {
        let hash = mix(u64::from(wave) << 16 | (lane as u64) << 8 | sort as u64, value);
        (hash as usize & (self.0.len() - 1), [40, 46, 52, 58].iter().fold(0, |bits, at| bits | 1 << (hash >> at & 63)))
    }

    fn insert(&mut self, wave: u8, lane: usize, sort: Sort, value: u64) {
        let (word, bits) = self.bits(wave, lane, sort, value);
        self.0[word] |= bits;
    }

    fn has(&self, wave: u8, lane: usize, sort: Sort, value: u64) -> bool {
        [lane, WHOLE_WAVE]
            .into_iter()
            .map(|lane| self.bits(wave, lane, sort, value))
            .any(|(at, bits)| self.0[at] & bits == bits)
    }

    pub fn learn(&mut self, wave: u8, lanes: u64, row: &[u32; LANES]) {
        let is_uniform = is_uniform(lanes, row);
        for lane in lanes_of(lanes).take(if is_uniform { 1 } else { LANES }) {
            let (value, lane) = (row[lane], if is_uniform { WHOLE_WAVE } else { lane });
            let (sort, key) = if is_float(value) { (Sort::Float, value >> NOISE) } else { (Sort::Dword, value) };
            self.insert(wave, lane, sort, key.into());
            [value & 0xffff, value >> 16].into_iter().for_each(|half| self.insert(wave, lane, Sort::Half, half.into()));
        }
        if !is_uniform {
            row_keys(lanes, row).into_iter().for_each(|(sort, key)| self.insert(wave, WHOLE_WAVE, sort, key));
        }
        // The code keeps a condition as a mask.
        if lanes_of(lanes).all(|lane| row[lane] <= 1) {
            let mask = lanes_of(lanes).fold(0u64, |mask, lane| mask | u64::from(row[lane]) << lane);
            for mask in [mask, !mask & lanes] {
                [mask as u32, (mask >> 32) as u32]
                    .into_iter()
                    .for_each(|it| self.insert(wave, WHOLE_WAVE, Sort::Dword, it.into()));
            }
        }
    }

    pub fn learn_access(&mut self, wave: u8, request: &Request) {
        for byte in [0, request.bytes - 1] {
            self.insert(wave, WHOLE_WAVE, Sort::Addresses, addresses_key(request, byte));
            for lane in lanes_of(request.lanes) {
                let own = if request.by.lane.is_some() { lane } else { WHOLE_WAVE };
                let key = address_key(request.location(lane).plus(byte.into()), own);
                key.into_iter().for_each(|(lane, sort, address)| self.insert(wave, lane, sort, address));
            }
        }
    }

    /// A value that comes from memory is compared lane by lane, up to rounding. `has_halves` says that it may be two.
    pub fn of_data(&self, wave: u8, lanes: u64, row: &[u32; LANES], has_halves: bool) -> Standing {
        let is_known = |&lane: &usize| {
            let value = row[lane];
            let is_near = |sort, key: u32, noise: i32| {
                (-noise..=noise).any(|step| self.has(wave, lane, sort, key.wrapping_add_signed(step).into()))
            };
            // A compiler may move a negation.
            is_near(Sort::Dword, value, 0)
                || is_float(value) && [value, value ^ 1 << 31].iter().any(|it| is_near(Sort::Float, it >> NOISE, 1))
                || has_halves
                    && [value & 0xffff, value >> 16].iter().all(|&it| it == 0 || is_near(Sort::Half, it, HALF_NOISE))
        };
        lanes_of(lanes).find(|lane| !is_known(lane)).map_or(Standing::Familiar, Standing::Strange)
    }

    /// An index is compared in all lanes at once, since one lane meets most small numbers by chance.
    pub fn of_index(&self, wave: u8, lanes: u64, row: &[u32; LANES]) -> Standing {
        let by_lane = self.of_data(wave, lanes, row, false);
        if is_uniform(lanes, row) {
            return by_lane;
        }
        // The reference may have computed it for other lanes.
        let is_partial = ![u64::MAX, u32::MAX.into()].contains(&lanes);
        match row_keys(lanes, row).map(|(sort, key)| self.has(wave, WHOLE_WAVE, sort, key)) {
            [true, _] => Standing::Familiar,
            _ if is_partial && by_lane == Standing::Familiar => by_lane,
            [_, true] => Standing::Plausible,
            _ => by_lane.max(Standing::Strange(first_lane(lanes))),
        }
    }

    pub fn of_access(&self, wave: u8, request: &Request) -> Standing {
        let is_stray = |&lane: &usize| {
            address_key(request.location(lane), lane).is_some_and(|(lane, sort, key)| !self.has(wave, lane, sort, key))
        };
        match lanes_of(request.lanes).find(is_stray) {
            Some(lane) => Standing::Strange(lane),
            None if self.has(wave, WHOLE_WAVE, Sort::Addresses, addresses_key(request, 0)) => Standing::Familiar,
            None => Standing::Plausible,
        }
    }
}
