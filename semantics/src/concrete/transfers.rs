//! Loads and stores.

use std::collections::hash_map::Entry;
use std::ops::ControlFlow;

use super::bits::Bits;
use super::executable::Transfer;
use super::group::{Accessor, Member, World};
use super::input::Reader;
use super::machine::{Exit, Wave};
use super::memory::{Dword, Location, Memory};
use super::record::{Accessed, FlawKind, Stored};
use super::storage::lanes_of;
use crate::operator::ones;
use crate::program::Space;

impl Dword {
    fn bits(&self) -> Bits {
        Bits { value: self.value.into(), unknown: self.unknown.into() }
    }
}

impl Wave<'_, '_> {
    fn accessor(&self, transfer: &Transfer, lane: usize) -> Accessor {
        let last = self.run.events.last();
        let is_atomic = last.is_some_and(|last| last.site == transfer.site && last.event.kind.announces());
        let lane = transfer.per_lane.then_some(lane as u8);
        Accessor { member: Member { is_atomic, ..self.member }, lane, site: transfer.site }
    }

    fn load_from(&mut self, world: &mut dyn World, transfer: &Transfer) {
        let (lanes, width) = (self.takers(transfer), transfer.data.width);
        for lane in lanes_of(lanes.most()) {
            let data = match self.locate(transfer, lane) {
                (at, true) if lanes.unknown >> lane & 1 == 0 => {
                    world.load(at, width / 8, self.accessor(transfer, lane))
                }
                _ => Bits { value: 0, unknown: ones(width) },
            };
            self.storage.set(transfer.data, lane, data);
        }
    }

    fn store_to(&mut self, world: &mut dyn World, transfer: &Transfer) -> ControlFlow<Exit> {
        let (lanes, width) = (self.takers(transfer), transfer.data.width);
        for lane in lanes_of(lanes.most()) {
            let (at, true) = self.locate(transfer, lane) else {
                return self.flaw(FlawKind::UnknownAddress, transfer.site, 1 << lane);
            };
            let mut data = self.storage.get(transfer.data, lane);
            data.unknown |= if lanes.unknown >> lane & 1 == 0 { 0 } else { ones(width) };
            world.store(at, width / 8, data, self.accessor(transfer, lane));
        }
        ControlFlow::Continue(())
    }

    pub(super) fn load(&mut self, transfer: &Transfer) {
        if let Some(world) = self.world {
            return self.load_from(&mut *world.borrow_mut(), transfer);
        }
        let (lanes, width) = (self.takers(transfer), transfer.data.width);
        let reader = Some(Reader { site: transfer.site, position: transfer.position });
        for lane in lanes_of(lanes.most()) {
            let (at, is_known) = self.locate(transfer, lane);
            let offset = 8 * (at.address as u32 & 3);
            let mut data = self.dword(at.dword(), reader).bits();
            if offset + u32::from(width) > 32 {
                let high = self.dword(at.dword().plus(4), reader).bits();
                data = high.map(|bits| bits << 32).merge(data, ones(32));
            }
            data = data.field(offset, width);
            if is_known && lanes.unknown >> lane & 1 == 0 {
                self.log(transfer, lane, at, data, false);
            } else {
                data.unknown = ones(width);
                self.run.loads_blindly |= transfer.space != Space::Image;
            }
            self.storage.set(transfer.data, lane, data);
        }
    }

    pub(super) fn store(&mut self, transfer: &Transfer) -> ControlFlow<Exit> {
        if let Some(world) = self.world {
            return self.store_to(&mut *world.borrow_mut(), transfer);
        }
        let (lanes, width) = (self.takers(transfer), transfer.data.width);
        for lane in lanes_of(lanes.most()) {
            let (at, is_known) = self.locate(transfer, lane);
            if !is_known {
                self.flaw(FlawKind::UnknownAddress, transfer.site, 1 << lane)?;
            }
            let is_certain = lanes.unknown >> lane & 1 == 0;
            let mut data = self.storage.get(transfer.data, lane);
            if !is_certain {
                data.unknown = ones(width);
            }
            self.log(transfer, lane, at, data, true);
            let offset = 8 * (at.address & 3);
            let (data, written) = (data.map(|bits| bits << offset), ones(width) << offset);
            for (low, at) in [(0, at.dword()), (32, at.dword().plus(4))] {
                let written = (written >> low) as u32;
                if written != 0 {
                    let stored = self.store_dword(transfer, lane, at, data.field(low, 32), written);
                    stored.certainly_written |= if is_certain { written } else { 0 };
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn store_dword(&mut self, transfer: &Transfer, lane: usize, at: Location, data: Bits, written: u32) -> &mut Stored {
        let next = self.run.stores.len() as u32;
        let dword = self.dword(at, None);
        let (old, index) = (dword.bits(), *dword.stored.get_or_insert(next));
        let new = old.merge(data, written.into());
        (dword.value, dword.unknown) = (new.value as u32, new.unknown as u32);
        self.changes += u64::from(new != old);
        let (site, lane) = (transfer.site, transfer.per_lane.then_some(lane as u8));
        if index == next {
            let in_frame = self.frame.object_at(at).is_some();
            self.run.stores.push(Stored { at, in_frame, old, new, written: 0, certainly_written: 0, site, lane });
        }
        let stored = &mut self.run.stores[index as usize];
        *stored = Stored { new, written: stored.written | written, site, lane, ..*stored };
        stored
    }

    /// The lanes that make an access. Lane 0 stands for the wave in a scalar one.
    fn takers(&self, transfer: &Transfer) -> Bits {
        let open = if transfer.per_lane { self.lanes & self.open_lanes } else { 1 };
        self.storage.mask(transfer.lanes).map(|bits| bits & open)
    }

    /// Where a lane's access begins, and whether that is known.
    fn locate(&self, transfer: &Transfer, lane: usize) -> (Location, bool) {
        let (address, selector) = (self.storage.get(transfer.address, lane), self.storage.get(transfer.selector, lane));
        let memory = match transfer.space {
            Space::Shared => Memory::Shared,
            Space::Region => Memory::Region,
            Space::Private => Memory::Private(lane as u8),
            Space::Flat(_) if selector.value == self.apertures[0] => Memory::Shared,
            Space::Flat(_) if selector.value == self.apertures[1] => Memory::Private(lane as u8),
            Space::Global | Space::Flat(_) | Space::Image => Memory::Global,
        };
        (Location { memory, address: address.value }.plus(0), address.unknown | selector.unknown == 0)
    }

    fn log(&mut self, transfer: &Transfer, lane: usize, at: Location, data: Bits, is_store: bool) {
        self.run.accesses.push(Accessed {
            site: transfer.site,
            at,
            bytes: transfer.data.width / 8,
            is_store,
            is_certain: self.takers(transfer).unknown >> lane & 1 == 0,
            is_texel: transfer.space == Space::Image,
            is_flat: matches!(transfer.space, Space::Flat(_)),
            lane: transfer.per_lane.then_some(lane as u8),
            data,
            policy: transfer.policy,
            epoch: self.epoch,
        });
    }

    /// An aligned dword, with what others have written to it up to now.
    fn dword(&mut self, at: Location, reader: Option<Reader>) -> &mut Dword {
        let dword = match self.dwords.entry(at) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let is_undefined =
                    self.settings.is_specification && self.frame.object_at(at).is_some_and(|index| !index.fixed);
                let unknown = if is_undefined { u32::MAX } else { 0 };
                entry.insert(Dword { value: self.source.memory(at, reader), unknown, epoch: 0, stored: None })
            }
        };
        if dword.epoch != self.epoch {
            if let Some(value) = self.source.change(at, dword.epoch + 1..=self.epoch, reader) {
                (dword.value, dword.unknown) = (value, 0);
            }
            if dword.epoch < self.last_unmodelled_epoch {
                dword.unknown = u32::MAX;
            }
            (dword.epoch, dword.stored) = (self.epoch, None);
        }
        dword
    }
}
