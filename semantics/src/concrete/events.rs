//! Cores and events: operations whose results are made up from the seed.

use super::bits::Bits;
use super::executable::{CoreCall, EventCall};
use super::input::{hash_name, mix};
use super::machine::Wave;
use super::record::{Observed, Shown};
use super::storage::{Place, Shape, lanes_of};
use crate::operator::ones;
use crate::program::{EventKind, Nature};

impl<'p> Wave<'_, 'p> {
    /// Makes results up as a hash of the arguments, so that equal calls give equal results.
    pub(super) fn core(&mut self, call: &CoreCall) {
        let storage = &*self.storage;
        let hash_lane = |hash, lane| call.args.iter().fold(hash, |hash, &arg| mix(hash, storage.get(arg, lane).value));
        let mut doubted = call.args.iter().fold(0, |lanes, &arg| lanes | storage.doubt(arg).some);
        let name = mix(self.seed, hash_name(&call.core.name));
        let mut keys = [0; super::LANES];
        match call.across.map(|lanes| storage.mask(lanes).map(|bits| bits & self.lanes)) {
            None => lanes_of(self.lanes).for_each(|lane| keys[lane] = hash_lane(name, lane)),
            Some(lanes) => {
                let hash = lanes_of(lanes.value).fold(mix(name, lanes.value), hash_lane);
                lanes_of(self.lanes).for_each(|lane| keys[lane] = mix(hash, lane as u64));
                doubted = if doubted & lanes.value | lanes.unknown != 0 { u64::MAX } else { 0 };
            }
        }
        self.make_up(&call.results, |lane| keys[lane], call.core.nature, doubted);
    }

    pub(super) fn event(&mut self, call: &EventCall<'p>) {
        let event = call.event;
        let synchronizes = matches!(event.kind, EventKind::Synchronizing | EventKind::Atomic);
        let shows_memory = synchronizes || event.kind == EventKind::End;
        let observed = Observed {
            site: call.site,
            event,
            lanes: self.storage.mask(call.lanes).map(|bits| bits & self.lanes),
            args: call.args.iter().map(|&arg| self.show(arg)).collect(),
            stores: if shows_memory { std::mem::take(&mut self.run.stores) } else { Vec::new() },
            first_access: self.run.accesses.len(),
            steps: self.run.steps,
        };
        self.run.events.push(observed);
        // What an event keeps counts against the limit, so that the limit bounds the run's memory.
        self.run.steps += call.args.len() as u64;
        self.changes += 1;
        if shows_memory {
            self.epoch += 1;
        }
        if synchronizes && event.nature == Nature::Unmodelled && self.settings.doubts_unmodelled {
            self.last_unmodelled_epoch = self.epoch;
        }
        let key = mix(self.seed, self.run.events.len() as u64);
        self.make_up(&call.results, |lane| mix(key, lane as u64), event.nature, 0);
    }

    pub(super) fn show(&self, place: Place) -> Shown {
        let lanes = lanes_of(if place.shape == Shape::Shared { 1 } else { self.lanes });
        Shown { width: place.width, values: lanes.map(|lane| self.storage.get(place, lane)).collect() }
    }

    fn make_up(&mut self, results: &[(u32, Place)], key: impl Fn(usize) -> u64, nature: Nature, doubted: u64) {
        let doubted = if nature == Nature::Unmodelled && self.settings.doubts_unmodelled { u64::MAX } else { doubted };
        for &(number, place) in results {
            for lane in lanes_of(if place.shape == Shape::Shared { 1 } else { self.lanes }) {
                let value = plausible(mix(key(lane), number.into()), place.width);
                let unknown = if doubted >> lane & 1 != 0 { ones(place.width) } else { 0 };
                self.storage.set(place, lane, Bits { value, unknown });
            }
        }
    }
}

/// A value for a hash. Dwords are often small integers or moderate floats, which take a run further than noise does.
/// Wider values are aligned and never meet, since they serve as addresses.
fn plausible(hash: u64, width: u8) -> u64 {
    let value = match (width, hash >> 62) {
        (33.., _) => hash & !0xff,
        (32, 0) => hash & 7,
        (32, 1 | 2) => hash & 0x81ff_ffff | 0x3e00_0000,
        _ => hash,
    };
    value & ones(width)
}
