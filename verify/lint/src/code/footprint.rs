//! The bytes that the work-items of a workgroup access with one instruction, where their addresses are known up to a
//! common base.

use std::cell::OnceCell;
use std::ops::Range;

use gcn_tv_mir::{Addressing, PhysReg, RegFile, Role, Traits};

use super::origin::Origin;
use super::value::{Numbers, Symbol, Value};
use super::values::dword;
use super::{At, Kind, Op, Values};

/// The bits of M0 that address LDS.
const M0_ADDRESS: u32 = 0x3_ffff;
const M0_ADDRESS_OF_DS: u32 = 0xffff;

/// The longest chain of scalar loads that a base is followed through.
const LOADS_DEEP: u8 = 4;

pub(crate) struct Footprint {
    at: At,
    /// All addresses count from here.
    pub base: Option<Symbol>,
    addresses: Numbers,
    /// What each lane adds for its own number.
    stride: i64,
    offsets: [i64; 2],
    bytes: i64,
    /// All accesses lie within.
    pub bounds: Range<i64>,
    accesses: OnceCell<Vec<Touch>>,
}

/// An access of one wave.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Touch {
    pub start: i64,
    pub wave: usize,
    /// The wave makes it whenever it comes to the instruction.
    pub is_sure: bool,
}

/// Which waves access the same bytes with two instructions.
#[derive(Clone, Copy, Default)]
pub(crate) struct Overlap {
    pub surely_one_wave: bool,
    pub surely_two_waves: bool,
    pub maybe_one_wave: bool,
    pub maybe_two_waves: bool,
}

impl Op<'_> {
    /// The bytes that one lane moves at each of its addresses.
    pub fn element_bytes(&self) -> i64 {
        let data = || self.reg(Role::Data0).or(self.reg(Role::Dst)).map_or(1, |reg| i64::from(reg.bits() / 8));
        if self.is(Kind::ASYNC) {
            let sizes = [("B32", 4), ("B64", 8), ("B128", 16)];
            return sizes.into_iter().find(|it| self.row.has_word(it.0)).map_or(1, |it| it.1);
        }
        self.row.facts.transfer.map_or_else(data, |it| i64::from(it.count) * i64::from(it.width) / 8)
    }

    /// What an access adds to its address. Most have one address, which then stands twice.
    pub fn offsets(&self) -> [i64; 2] {
        let stride = self.element_bytes() * if self.row.is(Traits::STRIDE_64) { 64 } else { 1 };
        [Role::Offset0, Role::Offset1].map(|role| self.imm(Role::Offset) + self.imm(role) * stride)
    }

    /// Whether it reads or writes LDS by an address of its own.
    pub fn accesses_lds(&self) -> bool {
        self.is(Kind::LDS_DMA)
            || self.stores_from_lds()
            || self.is(Kind::DS) && self.is(Kind::LOADS | Kind::STORES) && !self.is(Kind::GDS)
    }

    pub fn stores_from_lds(&self) -> bool {
        self.is(Kind::ASYNC) && self.row.has_word("STORE")
    }
}

impl Values<'_> {
    /// For a transfer between memory and LDS, its bytes in LDS.
    pub fn footprint(self, at: At) -> Option<Footprint> {
        let op = &self.code[at];
        if op.is(Kind::ASYNC) {
            let loaded = op.accesses.first().filter(|_| op.is(Kind::LDS_DMA)).map(|access| access.reg);
            let address = loaded.or(op.reg(Role::Data0)).filter(|reg| reg.is_vector())?;
            return Some(self.around(at, self.before(at, address)?, false));
        } else if !op.is(Kind::LDS_DMA | Kind::DS) {
            return self.footprint_in_memory(at);
        } else if op.is(Kind::DS) && !op.row.is(Traits::BY_LANE) {
            return Some(self.around(at, self.before(at, op.reg(Role::VAddr)?)?, false));
        }
        let (m0, bits) = (self.before(at, PhysReg::M0)?, if op.is(Kind::DS) { M0_ADDRESS_OF_DS } else { M0_ADDRESS });
        Some(self.around(at, m0.clone().with(Value::constant(bits), |m0, bits| m0 & bits).unwrap_or(m0), true))
    }

    /// Only the low dword of the address is followed.
    pub fn footprint_in_memory(self, at: At) -> Option<Footprint> {
        Some(self.around(at, self.address_in_memory(at)?, false))
    }

    fn around(self, at: At, address: Value, by_lane: bool) -> Footprint {
        let op = &self.code[at];
        let (bytes, offsets) = (op.element_bytes(), op.offsets());
        let stride = if by_lane { (bytes.max(4) as u64).next_power_of_two() as i64 } else { 0 };
        let (least, most) = match &address.numbers {
            &Numbers::Same(number) => (number as i32, number as i32),
            Numbers::Each(all) => {
                all.iter().fold((i32::MAX, i32::MIN), |(least, most), &it| (least.min(it as i32), most.max(it as i32)))
            }
        };
        let end = i64::from(most) + stride * (self.wave_size() as i64 - 1) + offsets[0].max(offsets[1]) + bytes;
        let bounds = i64::from(least) + offsets[0].min(offsets[1])..end;
        let (base, addresses) = (address.symbol, address.numbers);
        Footprint { at, base, addresses, stride, offsets, bytes, bounds, accesses: OnceCell::new() }
    }

    fn address_in_memory(self, at: At) -> Option<Value> {
        let op = &self.code[at];
        let is_indexed = matches!(op.row.addressing, Addressing::VectorIndex | Addressing::VectorIndexAndOffset);
        if is_indexed
            || op.inst.scales_offset()
            || op.is(Kind::IMAGE | Kind::ASYNC)
            || op.row.is(Traits::FORMATTED | Traits::BY_LANE)
        {
            return None;
        }
        let parts = [Role::SAddr, Role::Resource, Role::VAddr, Role::SOffset];
        parts.into_iter().filter_map(|role| op.row.position(role)).try_fold(
            Value::constant(0),
            |sum, position| match op.inst.operands.get(position)?.as_reg().and_then(|it| it.reg.as_physical()) {
                Some(reg) if reg.is_null() => Some(sum),
                Some(reg) => sum.plus(self.before(at, dword(reg, 0))?),
                None => sum.plus(self.operand(at, position)?),
            },
        )
    }

    /// Whether the symbol is one number for all waves and all time.
    fn is_fixed(self, symbol: Symbol, depth: u8) -> bool {
        let is_fixed = |at, reg| {
            let value = self.before(at, reg).filter(|value| matches!(value.numbers, Numbers::Same(_)));
            value.is_some_and(|value| value.symbol.is_none_or(|symbol| self.is_fixed(symbol, depth - 1)))
        };
        match symbol.origin {
            _ if symbol.dword.file != RegFile::Sgpr || depth == 0 => false,
            Origin::Entry => self.code.descriptor().is_some(),
            Origin::Op(at) => {
                let op = &self.code[at];
                let is_load = op.is(Kind::SMEM) && op.is(Kind::LOADS) && !op.is(Kind::ATOMIC) && !self.is_in_loop(at);
                is_load && op.reads().all(|access| is_fixed(at, dword(access.reg, 0)))
            }
            Origin::Merge(_) => false,
        }
    }

    /// How an instruction's accesses meet those of a later one, if they can be compared.
    pub fn overlap(self, first: &Footprint, second: &Footprint) -> Option<Overlap> {
        let meets = first.bounds.start < second.bounds.end && second.bounds.start < first.bounds.end;
        let Some(base) = first.base.filter(|&base| !self.is_fixed(base, LOADS_DEEP)) else {
            return (first.base == second.base)
                .then(|| if meets { first.compare(second, self) } else { Overlap::default() });
        };
        // Another wave or another iteration may have another base, and another lane too if it lies in a VGPR.
        let (run, own_run) = (self.code.run_index(first.at), self.code.run_index(second.at));
        let run_once = !self.is_in_loop(first.at) && !self.is_in_loop(second.at);
        let is_kept = run_once || run == own_run && first.at < second.at;
        let is_plain = |it: &Footprint| matches!(it.addresses, Numbers::Same(_)) && it.stride == 0;
        let is_comparable =
            second.base == Some(base) && (!base.dword.is_vector() || is_plain(first) && is_plain(second));
        let own =
            (is_kept && is_comparable).then(|| if meets { first.compare(second, self) } else { Overlap::default() })?;
        let is_known = own.surely_one_wave || !own.maybe_one_wave && run_once && !base.dword.is_vector();
        is_known.then_some(Overlap { surely_two_waves: false, maybe_two_waves: true, ..own })
    }
}

impl Footprint {
    /// Its accesses, by their addresses.
    pub fn touches(&self, values: Values) -> &[Touch] {
        self.accesses.get_or_init(|| {
            let (wave_size, active, waves) = (values.wave_size(), values.active(self.at), values.waves_at(self.at));
            // Code with a barrier is meant for at least two waves. Only a required size shows that there are more.
            let sure_waves = if values.required_size().is_some() { usize::MAX } else { 2 };
            let needs_no_mask = matches!(self.addresses, Numbers::Same(_)) || self.stride != 0;
            let mut touches = Vec::new();
            for item in (0..values.work_items()).filter(|&item| active.as_ref().is_none_or(|active| active(item))) {
                let (wave, lane) = (item / wave_size, (item % wave_size) as i64);
                let is_sure = (active.is_some() || needs_no_mask) && wave < sure_waves;
                let address = i64::from(self.addresses.of(item) as i32) + self.stride * lane;
                let offsets = &self.offsets[..1 + usize::from(self.offsets[0] != self.offsets[1])];
                let own = offsets.iter().map(|offset| Touch { start: address + offset, wave, is_sure });
                touches.extend(own.filter(|_| waves >> wave & 1 != 0));
            }
            touches.sort_unstable();
            touches.dedup();
            touches
        })
    }

    /// Where an access that begins at `touch` ends.
    pub fn end(&self, touch: &Touch) -> i64 {
        touch.start + self.bytes
    }

    fn compare(&self, other: &Self, values: Values) -> Overlap {
        let (mut overlap, mut rest) = (Overlap::default(), other.touches(values));
        for own in self.touches(values) {
            while rest.first().is_some_and(|first| other.end(first) <= own.start) {
                rest = &rest[1..];
            }
            for touch in rest.iter().take_while(|touch| touch.start < self.end(own)) {
                let (is_sure, is_own_wave) = (own.is_sure && touch.is_sure, own.wave == touch.wave);
                overlap.maybe_one_wave |= is_own_wave;
                overlap.maybe_two_waves |= !is_own_wave;
                overlap.surely_one_wave |= is_sure && is_own_wave;
                overlap.surely_two_waves |= is_sure && !is_own_wave;
            }
        }
        overlap
    }
}
