//! Cores and events: operations whose results come from a model, or are made up from the seed.

use super::bits::{Bits, free_nan_bits};
use super::executable::{CoreCall, EventCall};
use super::input::{hash_name, mix};
use super::jitter::rounded_by;
use super::machine::Wave;
use super::record::{Observed, Shown};
use super::storage::{Place, Shape, Storage, lanes_of};
use crate::model::Model;
use crate::operator::ones;
use crate::program::{Class, EventKind, Nature, Queue};

impl<'p> Wave<'_, 'p> {
    /// Without a model, results are a hash of the arguments, so that equal calls give equal results.
    pub(super) fn core(&mut self, call: &CoreCall) {
        let storage = &*self.storage;
        let across = call.across.map(|lanes| storage.mask(lanes).map(|bits| bits & self.lanes));
        let mut doubted = call.args.iter().fold(0, |lanes, &arg| lanes | storage.doubt(arg).some);
        if let Some(lanes) = across {
            doubted = if doubted & lanes.value | lanes.unknown != 0 { u64::MAX } else { 0 };
        }
        let needed = if call.active_only { self.active().most() } else { self.lanes };
        let nature = call.core.nature;
        if let Nature::Modelled(Model::Matrix(matrix)) = nature {
            let args: Vec<_> = call.args.iter().map(|&arg| storage.spread(arg)).collect();
            let product =
                matrix.multiply(&args, call.results.iter().map(|result| result.0 as usize + 1).max().unwrap_or(0));
            return self
                .deliver(&call.results, needed, nature, doubted, |_, number, _, lane| product[number as usize][lane]);
        } else if let Nature::Modelled(model) = nature {
            let nudge = self.settings.nudge.unwrap_or(0);
            self.deliver(&call.results, needed, nature, doubted, |storage, number, _, lane| {
                model.nudged(model.evaluate(number, lane, &|arg, lane| storage.get(call.args[arg], lane).value), nudge)
            });
            if let (Model::Approximate(_, format), Some(&(0, place))) = (model, call.results.first())
                && self.world.is_none()
                && place.width == format.width()
            {
                for lane in lanes_of(if place.shape == Shape::Shared { 1 } else { needed }) {
                    let bits = self.storage.get(place, lane);
                    if format.is_nan(bits.value) {
                        self.storage.set(
                            place,
                            lane,
                            Bits { unknown: bits.unknown | free_nan_bits(format, bits.value), ..bits },
                        );
                    }
                }
            }
            return call.results.iter().for_each(|&(_, place)| self.jitter(place, || rounded_by(model)));
        }
        let hash_lane = |storage: &Storage, hash, lane| {
            call.args.iter().fold(hash, |hash, &arg| mix(hash, storage.get(arg, lane).value))
        };
        let name = mix(self.seed, hash_name(&call.core.name));
        let of_wave = across.map(|lanes| {
            lanes_of(lanes.value).fold(mix(name, lanes.value), |hash, lane| hash_lane(storage, hash, lane))
        });
        self.deliver(&call.results, needed, nature, doubted, |storage, number, width, lane| {
            let key = of_wave.map_or_else(|| hash_lane(storage, name, lane), |hash| mix(hash, lane as u64));
            plausible(mix(key, number.into()), width)
        });
    }

    pub(super) fn event(&mut self, call: &EventCall<'p>) {
        let event = call.event;
        let lanes = self.storage.mask(call.lanes).map(|bits| bits & self.lanes);
        let repeats = |last: &Observed| {
            let is_adjacent = last.first_access == self.run.accesses.len()
                || self.settings.merges_fences_over_loads && self.run.stores.is_empty();
            is_adjacent && last.event.signature.acts_like(&event.signature)
        };
        let is_second_fence = event.signature.class == Class::Fence && self.run.events.last().is_some_and(repeats);
        if lanes.most() == 0 && event.kind.announces() || is_second_fence {
            return;
        }
        let synchronizes = event.surely_synchronizes();
        let shows_memory = synchronizes || event.kind == EventKind::End;
        let observed = Observed {
            site: call.site,
            event,
            lanes,
            args: call.args.iter().map(|&arg| self.show(arg)).collect(),
            stores: if shows_memory { std::mem::take(&mut self.run.stores) } else { Vec::new() },
            first_access: self.run.accesses.len(),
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
        // Exports may change places with other events, whose results must not depend on that.
        self.main_events += u64::from(event.signature.class.queue() == Queue::Main);
        let key = mix(self.seed, self.main_events);
        self.deliver(&call.results, self.lanes, event.nature, 0, |_, number, width, lane| {
            plausible(mix(key ^ lane as u64, number.into()), width)
        });
    }

    pub(super) fn show(&self, place: Place) -> Shown {
        let count = if place.shape == Shape::Shared { 1 } else { self.lanes.count_ones() as usize };
        Shown { width: place.width, values: (0..count).map(|lane| self.storage.get(place, lane)).collect() }
    }

    /// Sets each result on `lanes` to `value(storage, number, width, lane)`.
    fn deliver(
        &mut self,
        results: &[(u32, Place)],
        lanes: u64,
        nature: Nature,
        doubted: u64,
        value: impl Fn(&Storage, u32, u8, usize) -> u64,
    ) {
        let is_made_up = match nature {
            Nature::Unmodelled => true,
            Nature::Modelled(model) => {
                !model.is_exact() && self.world.is_none() && (self.settings.nudge.is_none() || model == Model::Likely)
            }
            Nature::Arbitrary => self.world.is_some(),
        };
        let doubted = if is_made_up && self.settings.doubts_unmodelled { u64::MAX } else { doubted };
        for &(number, place) in results {
            let keep = ones(place.width);
            if place.shape == Shape::Narrow && lanes == self.lanes {
                for lane in 0..lanes.count_ones() as usize {
                    self.storage.rows[place.at()].0[lane] =
                        (value(self.storage, number, place.width, lane) & keep) as u32;
                }
                self.storage.set_doubt(place, doubted & lanes);
                continue;
            }
            for lane in lanes_of(if place.shape == Shape::Shared { 1 } else { lanes }) {
                let value = value(self.storage, number, place.width, lane) & keep;
                self.storage.set(place, lane, Bits { value, unknown: if doubted >> lane & 1 != 0 { keep } else { 0 } });
            }
        }
    }
}

/// A value for a hash. Dwords are often small integers or moderate floats, which take a run further than noise does.
/// Wider values are aligned and never meet, since they serve as addresses.
fn plausible(hash: u64, width: u8) -> u64 {
    match (width, hash >> 62) {
        (33.., _) => hash & !0xff,
        (32, 0) => hash & 7,
        (32, 1 | 2) => hash & 0x81ff_ffff | 0x3e00_0000,
        _ => hash,
    }
}
