//! Loads and stores.

use std::collections::hash_map::Entry;
use std::mem::discriminant;
use std::ops::ControlFlow;

use super::bits::Bits;
use super::executable::Transfer;
use super::group::{Accessor, Member, Request, Values, World};
use super::input::Reader;
use super::kernels::mask_where;
use super::machine::{Exit, Wave};
use super::memory::{Dword, Location, Memory};
use super::record::{Accessed, FlawKind, Stored};
use super::storage::{LANES, Shape, lanes_of};
use crate::operator::ones;
use crate::program::Space;

impl Dword {
    fn bits(&self) -> Bits {
        Bits { value: self.value.into(), unknown: self.unknown.into() }
    }
}

/// Makes room for an entry of each lane. A list grows in long strides, since moving it costs as much as filling it.
fn make_room<T>(list: &mut Vec<T>, lanes: Bits) {
    let count = lanes.most().count_ones() as usize;
    if list.capacity() - list.len() < count {
        list.reserve(8 * count);
    }
}

impl Wave<'_, '_> {
    /// Makes a request of each memory that `lanes` reach.
    fn request(&self, transfer: &Transfer, lanes: u64, mut make: impl FnMut(&Request)) {
        let last = self.run.events.last();
        let is_atomic = last.is_some_and(|last| last.site == transfer.site && last.event.kind.announces());
        let member = Member { is_atomic, ..self.member };
        let by = Accessor { member, lane: transfer.per_lane.then_some(0), site: transfer.site };
        let (addresses, mut left) = (self.storage.spread(transfer.address), lanes);
        while let Some(first) = lanes_of(left).next() {
            let memory = self.locate(transfer, first).0.memory;
            let is_alike = |&lane: &usize| discriminant(&self.locate(transfer, lane).0.memory) == discriminant(&memory);
            let lanes = match transfer.space {
                Space::Flat(_) => lanes_of(left).filter(is_alike).fold(0, |lanes, lane| lanes | 1 << lane),
                _ => left,
            };
            make(&Request { memory, addresses: &addresses, lanes, bytes: transfer.data.width / 8, by });
            left &= !lanes;
        }
    }

    /// The lanes whose address is not known.
    fn blind(&self, transfer: &Transfer) -> u64 {
        self.storage.doubt(transfer.address).some | self.storage.doubt(transfer.selector).some
    }

    fn load_from(&mut self, world: &mut dyn World, transfer: &Transfer) {
        let (lanes, to) = (self.takers(transfer), transfer.data);
        let mut data = Values { values: [0; LANES], unknown: [ones(to.width) as u32; LANES] };
        self.request(transfer, lanes.least() & !self.blind(transfer), |request| world.load(request, &mut data));
        self.run.loads_blindly |= lanes.unknown | lanes.most() & self.blind(transfer) != 0;
        let mut left = lanes.most();
        if to.shape == Shape::Narrow && self.open_lanes == u64::MAX {
            self.storage.rows[to.at()].0 = data.values;
            self.storage.set_doubt(to, 0);
            left = if data.unknown == [0; LANES] { 0 } else { left & mask_where(|lane| data.unknown[lane] != 0) };
        }
        for lane in lanes_of(left) {
            self.storage.set(to, lane, Bits { value: data.values[lane].into(), unknown: data.unknown[lane].into() });
        }
    }

    fn store_to(&mut self, world: &mut dyn World, transfer: &Transfer) -> ControlFlow<Exit> {
        let (lanes, from) = (self.takers(transfer), transfer.data);
        if let Some(lane) = lanes_of(lanes.most() & self.blind(transfer)).next() {
            return self.flaw(FlawKind::UnknownAddress, transfer.site, 1 << lane);
        }
        let mut data = Values { values: self.storage.spread(from).map(|value| value as u32), unknown: [0; LANES] };
        for lane in lanes_of(lanes.most() & (self.storage.doubt(from).some | lanes.unknown)) {
            let unknown =
                if lanes.unknown >> lane & 1 == 0 { self.storage.get(from, lane).unknown } else { ones(from.width) };
            data.unknown[lane] = unknown as u32;
        }
        self.request(transfer, lanes.most(), |request| world.store(request, &data));
        ControlFlow::Continue(())
    }

    pub(super) fn load(&mut self, transfer: &Transfer) {
        if let Some(world) = self.world {
            return self.load_from(&mut *world.borrow_mut(), transfer);
        }
        let (lanes, width) = (self.takers(transfer), transfer.data.width);
        let reader = Some(Reader { site: transfer.site, position: transfer.position });
        make_room(&mut self.run.accesses, lanes);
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
                self.run.accesses.push(self.accessed(transfer, lane, at, data));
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
        make_room(&mut self.run.accesses, lanes);
        make_room(&mut self.run.stores, lanes);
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
            self.run.accesses.push(Accessed { is_store: true, is_certain, ..self.accessed(transfer, lane, at, data) });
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
    #[inline(always)]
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

    /// The record of a load that the lane is known to make.
    #[inline(always)]
    fn accessed(&self, transfer: &Transfer, lane: usize, at: Location, data: Bits) -> Accessed {
        Accessed {
            site: transfer.site,
            at,
            bytes: transfer.data.width / 8,
            is_store: false,
            is_certain: true,
            is_texel: transfer.space == Space::Image,
            is_flat: matches!(transfer.space, Space::Flat(_)),
            lane: transfer.per_lane.then_some(lane as u8),
            data,
            policy: transfer.policy,
            epoch: self.epoch,
        }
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
