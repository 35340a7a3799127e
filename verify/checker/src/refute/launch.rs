//! Keeps the runs of a function of the IR to what its launch guarantees, and to what a compiler must preserve.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use gcn_tv_mir::PhysReg;
use gcn_tv_semantics::concrete::{Input, LANES, Location, Memory, Reader, Run, Source, Stored};
use gcn_tv_semantics::program::{EventKind, Given};
use gcn_tv_semantics::translate::Constant;

use crate::side::IrFacts;

/// A source whose answers keep the facts.
pub(super) struct Launch<'a> {
    source: &'a mut dyn Source,
    facts: &'a IrFacts,
    /// The constants, by their addresses.
    constants: BTreeMap<u64, &'a Constant>,
}

impl<'a> Launch<'a> {
    pub fn new(source: &'a mut dyn Source, facts: &'a IrFacts) -> Self {
        let constants = facts.constants.iter().map(|it| (source.given(&Given::Named(it.symbol.clone())), it)).collect();
        Self { source, facts, constants }
    }

    /// The dword of a constant at an address.
    fn constant(&mut self, at: Location) -> Option<u32> {
        let (&start, &constant) =
            self.constants.range(..=at.address).next_back().filter(|_| at.memory == Memory::Global)?;
        let first = usize::try_from(at.address - start).ok().filter(|&first| first < constant.bytes.len())?;
        Some(u32::from_le_bytes(std::array::from_fn(|index| {
            let Some((place, symbol)) = constant.addresses.iter().find(|(place, _)| place.contains(&(first + index)))
            else {
                return constant.bytes.get(first + index).copied().unwrap_or(0);
            };
            let distance =
                constant.bytes[place.clone()].iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
            self.source.given(&Given::Named(symbol.clone())).wrapping_add(distance).to_le_bytes()
                [first + index - place.start]
        })))
    }
}

impl Source for Launch<'_> {
    fn seed(&self) -> u64 {
        self.source.seed()
    }

    fn exec(&self) -> u64 {
        self.source.exec()
    }

    fn register(&mut self, register: PhysReg) -> [u32; LANES] {
        self.facts.fit(register, self.source.register(register))
    }

    fn given(&mut self, given: &Given) -> u64 {
        self.source.given(given)
    }

    /// LDS that may have moved is the same everywhere.
    fn memory(&mut self, at: Location, reader: Option<Reader>) -> u32 {
        let moved = (at.memory == Memory::Shared && !self.facts.watches_lds).then_some(0);
        moved.or_else(|| self.constant(at)).unwrap_or_else(|| self.source.memory(at, reader))
    }

    /// LLVM may know that nobody else writes some global memory.
    fn change(&mut self, at: Location, events: RangeInclusive<u32>, reader: Option<Reader>) -> Option<u32> {
        (at.memory == Memory::Shared && self.facts.watches_lds).then(|| self.source.change(at, events, reader))?
    }
}

impl IrFacts {
    fn fit(&self, register: PhysReg, lanes: [u32; LANES]) -> [u32; LANES] {
        self.entry
            .iter()
            .filter(|fact| fact.register() == register)
            .fold(lanes, |lanes, fact| lanes.map(|value| fact.fit(value)))
    }

    /// Makes `input` list what a [`Launch`] answers for it, but for the constants.
    pub(super) fn settle(&self, input: &mut Input) {
        input.registers.iter_mut().for_each(|(&register, lanes)| *lanes = self.fit(register, *lanes));
        input.memory.retain(|&(at, event), _| if at.memory == Memory::Shared { self.watches_lds } else { event == 0 });
    }

    pub(crate) fn lay_out_constants(&self, input: &mut Input) {
        let mut dwords = Vec::new();
        let mut launch = Launch::new(input, self);
        for (start, constant) in launch.constants.clone() {
            let places = (start..start + constant.bytes.len() as u64)
                .step_by(4)
                .map(|address| Location { memory: Memory::Global, address }.dword());
            dwords.extend(places.filter_map(|at| Some(((at, 0), launch.constant(at)?))));
        }
        input.memory.extend(dwords);
    }

    /// Leaves at each barrier of a run only what it has stored to LDS. The rest is shown at the end.
    pub(super) fn defer_stores(&self, run: &mut Run) {
        let mut deferred = BTreeMap::<Location, Stored>::new();
        for event in &mut run.events {
            event.stores.retain(|stored| self.watches_lds || stored.at.memory != Memory::Shared);
            let is_end = event.event.kind == EventKind::End;
            if is_end && deferred.is_empty() {
                return;
            }
            for mut stored in event.stores.extract_if(.., |stored| stored.at.memory != Memory::Shared) {
                if let Some(earlier) = deferred.get(&stored.at) {
                    stored.old = earlier.old;
                    stored.written |= earlier.written;
                    stored.certainly_written |= earlier.certainly_written;
                }
                deferred.insert(stored.at, stored);
            }
            if is_end {
                event.stores.extend(std::mem::take(&mut deferred).into_values());
            }
        }
    }
}
