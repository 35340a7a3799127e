//! Loads, stores and atomics.
//!
//! An instruction's row says what it moves, and its family says [where](Location). Each dword is an access of its own,
//! whose address is a base plus a constant, so a merged access consists of the same pieces as those that it replaces.

mod alignment;
mod atomic;
mod buffer;
mod data_share;
mod format;
mod generic;
mod image;
mod scratch;
mod wide_buffer;

use std::cell::Cell;

use gcn_tv_mir::{
    Accepts, Addressing, Effects, Encoding, Feature, Generation, MemFlags, MemOperand, PhysReg, RegOperand, Role,
    Traits, Transfer,
};

pub(super) use self::data_share::lds_direct;
pub(super) use self::generic::lower as generic;
pub(super) use self::scratch::{flat_scratch_base, own_flat_scratch, scratch_base};
use super::bits::Bits;
use super::context::Context;
use crate::model::Model;
use crate::program::{Access, Assumption, Class, EventKind, Field, Given, Nature, Op, Signature, Space};

/// The bit of a cache policy operand by which LLVM marks a buffer access as volatile.
const VOLATILE: u64 = 1 << 31;
/// The bit by which gfx1250 multiplies an offset in a register by the size of the data.
const SCALE_OFFSET: u64 = 1 << 11;

/// Where some bytes of an instruction's data lie.
#[derive(Clone, Copy)]
struct Piece<'a> {
    address: Bits<'a>,
    /// Out of range, a load gives 0 and a store does nothing.
    in_range: Bits<'a>,
    /// Its offset within the data.
    position: u32,
}

/// Where an instruction's data lies.
struct Location<'a> {
    cx: Context<'a>,
    space: Space,
    /// What the address of each element may be rounded down to.
    alignment: u64,
    /// Whether an event stands for the access.
    is_announced: Cell<bool>,
    /// The address of so many bytes at an offset within the data, and whether they are in range.
    find: Box<dyn Fn(u64, u64) -> (Bits<'a>, Bits<'a>) + 'a>,
}

impl<'a> Location<'a> {
    fn new(cx: Context<'a>, space: Space, find: impl Fn(u64, u64) -> (Bits<'a>, Bits<'a>) + 'a) -> Self {
        Self { cx, space, alignment: 1, is_announced: Cell::new(false), find: Box::new(find) }
    }

    /// Data that starts `offset` bytes after `base`, without a range.
    fn linear(cx: Context<'a>, space: Space, base: Bits<'a>, offset: u64) -> Self {
        Self::new(cx, space, move |position, _| (base + offset.wrapping_add(position), cx.always()))
    }

    fn piece(&self, position: u32, width: u8) -> Piece<'a> {
        let (mut address, in_range) = (self.find)(position.into(), (width / 8).into());
        if self.alignment > 1 {
            let (element, _) = (self.find)(u64::from(position) & !(self.alignment - 1), 1);
            let excess = element.low(self.alignment.ilog2() as u8);
            let excess = (!self.cx.perhaps("misaligned addresses are taken as they are")).select(excess, 0);
            address = address - excess.resize(address.width);
        }
        Piece { address, in_range, position }
    }

    fn lanes(&self) -> Bits<'a> {
        if self.cx.inst.opcode.encoding == Encoding::ScalarMemory { self.cx.always() } else { self.cx.active() }
    }

    fn access(&self, piece: Piece<'a>) -> Box<Access> {
        let is_plain_load = !self.is_announced.get() && !self.cx.inst.opcode.effects.contains(Effects::STORES);
        let is_scalar = self.cx.inst.opcode.encoding == Encoding::ScalarMemory;
        let lanes = if is_plain_load && !is_scalar { self.cx.loading_lanes() } else { self.lanes() };
        let (address, lanes) = (piece.address.value(), (lanes & piece.in_range).value());
        let policy = (policy(self.cx) & !VOLATILE) as u32;
        Box::new(Access { space: self.space, address, lanes, policy, position: piece.position })
    }

    fn load(&self, piece: Piece<'a>, width: u8) -> Bits<'a> {
        let per_lane = self.cx.inst.opcode.encoding != Encoding::ScalarMemory;
        let load = |(piece, width)| self.cx.nodes().push(Op::Load(self.access(piece)), width, per_lane);
        piece.in_range.select(Bits::join(self.parts(piece, width).map(load)), 0)
    }

    fn store(&self, piece: Piece<'a>, value: Bits<'a>) {
        for ((piece, width), index) in self.parts(piece, value.width).zip(0..) {
            self.cx.nodes().effect(Op::Store(self.access(piece), value.field(index * width, width).value()));
        }
    }

    /// A piece with its width, or else each of its bytes.
    fn parts(&self, piece: Piece<'a>, width: u8) -> impl Iterator<Item = (Piece<'a>, u8)> {
        let splits = self.cx.lowering.interface.in_bytes && !self.is_announced.get() && self.space != Space::Image;
        let size = if splits { 8 } else { width };
        let part = move |index: u32| Piece {
            address: piece.address + u64::from(index),
            position: piece.position + index,
            ..piece
        };
        (0..u32::from(width / size)).map(move |index| (part(index), size))
    }

    /// Starts an access that is volatile or atomic with its event.
    fn announce(&self, pieces: &[Piece<'a>], data: &[Bits<'a>], modifies: bool) {
        let (cx, memory) = (self.cx, &self.cx.inst.memory);
        let ordering = memory.iter().find_map(|operand| operand.ordering.as_deref());
        let policy = policy(cx);
        let kind = if modifies || ordering.is_some() {
            atomic_kind(cx)
        } else if policy & VOLATILE != 0 || memory.iter().any(|operand| operand.flags.contains(MemFlags::VOLATILE)) {
            EventKind::Volatile
        } else {
            return;
        };
        self.is_announced.set(true);
        // Whether an atomic returns a value is no concern of memory.
        let mut signature = Signature::new(Class::Access, cx.inst.opcode.operation_without_result());
        signature.fields.extend(memory.iter().filter_map(|operand| operand.ordering.clone()).map(Field::Text));
        signature.fields.push(Field::Number(Role::CachePolicy, policy));
        // An `unordered` access may move or go, so no difference at it is a fault for sure.
        let nature =
            if ordering.is_some_and(|it| it.ends_with("unordered")) { Nature::Unmodelled } else { Nature::Arbitrary };
        let args: Vec<_> = pieces.iter().map(|piece| piece.address).chain(data.iter().copied()).collect();
        cx.event(signature, &args, self.lanes(), kind, nature);
    }

    /// Loads values of `width` bits that follow one another.
    fn load_all(&self, count: u32, width: u8) -> Vec<Bits<'a>> {
        let pieces: Vec<_> = (0..count).map(|index| self.piece(index * u32::from(width / 8), width)).collect();
        self.announce(&pieces, &[], false);
        pieces.into_iter().map(|piece| self.load(piece, width)).collect()
    }

    /// Stores values of one width that follow one another.
    fn store_all(&self, data: &[Bits<'a>]) {
        let piece = |(value, index): (&Bits, u32)| self.piece(index * u32::from(value.width / 8), value.width);
        let pieces: Vec<_> = data.iter().zip(0..).map(piece).collect();
        self.announce(&pieces, data, false);
        pieces.into_iter().zip(data).for_each(|(piece, &value)| self.store(piece, value));
    }
}

/// The cache policy. An atomic's lowest bit asks for its result, and is left set only if it disagrees with the opcode.
fn policy(cx: Context) -> u64 {
    let (opcode, bits) = (cx.inst.opcode, cx.field(Role::CachePolicy));
    let bits = if scales_offset(cx) { bits & !SCALE_OFFSET } else { bits };
    match opcode.is(Traits::ATOMIC) && opcode.results > 0 {
        // There the encoder sets it.
        true if cx.generation() < Generation::Gfx12 => bits & !1,
        true => bits ^ u64::from(cx.has(Role::CachePolicy)),
        false => bits,
    }
}

/// Whether the instruction asks for a scaled offset, in a form that has one.
fn scales_offset(cx: Context) -> bool {
    let has_offset = match cx.inst.opcode.encoding {
        Encoding::ScalarMemory => cx.has(Role::SOffset) && !cx.has(Role::Resource),
        Encoding::Flat | Encoding::Global => cx.has(Role::SAddr),
        encoding => encoding == Encoding::Scratch && cx.has(Role::VAddr),
    };
    has_offset && cx.target_has(Feature::Gfx1250Insts) && cx.field(Role::CachePolicy) & SCALE_OFFSET != 0
}

/// An offset in a register, in bytes.
fn scaled<'a>(cx: Context<'a>, offset: Bits<'a>) -> Bits<'a> {
    if !scales_offset(cx) {
        return offset;
    }
    let opcode = cx.inst.opcode;
    let bits = match opcode.facts.transfer {
        Some(moved) => u64::from(moved.count) * u64::from(moved.width),
        None if opcode.is(Traits::PACKED) => 32,
        None if opcode.is(Traits::ATOMIC) => opcode.source_type().map_or(0, |ty| ty.width.into()),
        None => opcode.spec(Role::Dst).map_or(0, |result| result.bits.into()),
    };
    match bits / 8 {
        0 => cx.give_up(offset),
        bytes if bytes.is_power_of_two() => offset << u64::from(bytes.ilog2()),
        bytes => offset * bytes,
    }
}

/// As in LLVM, an access without a memory operand is taken to be ordered.
fn atomic_kind(cx: Context) -> EventKind {
    let memory = &cx.inst.memory;
    let is_ordered = memory.is_empty() || memory.iter().any(|operand| operand.ordering.is_some());
    if is_ordered { EventKind::Atomic } else { EventKind::UnorderedAtomic }
}

fn aligned(transfer: Transfer, location: Location) -> Location {
    let bytes = u64::from(transfer.count) * u64::from(transfer.width / 8);
    Location { alignment: alignment::forced(location.cx, location.space, bytes), ..location }
}

/// An access to a spill area, as a copy.
fn spill_area(transfer: Transfer, location: &Location) -> Option<()> {
    let (cx, bytes) = (location.cx, transfer.count * u16::from(transfer.width / 8));
    let data = cx.inst.opcode.position(Role::Data0);
    let register = cx.register_at(data.or(cx.inst.opcode.position(Role::Dst))?)?;
    let is_extended = data.is_none() && (bytes, register.halves, transfer.half) == (2, 2, None);
    let is_copy =
        location.space == Space::Private && (register.halves * 2 == bytes || is_extended) && !cx.has(Role::Data1);
    let (area, address) = is_copy.then(|| cx.spill_area(bytes))??;
    // A buffer interleaves the dwords of its lanes, so that only the first of a wide access may be where it seems.
    let doubtful = if cx.inst.opcode.encoding == Encoding::Buffer { transfer.count } else { 1 };
    let is_placed = (0..u32::from(doubtful)).fold(cx.always(), |all, dword| {
        let piece = location.piece(4 * dword, transfer.width);
        all & piece.address.equals(address + u64::from(4 * dword)) & piece.in_range
    });
    if is_extended {
        cx.write(register, cx.read(area, 16).extend(32, transfer.signed));
        cx.drop_if_last_use(area);
    } else {
        cx.move_spilled(area, data);
    }
    cx.promise_place(is_placed, if data.is_some() { area } else { register });
    Some(())
}

/// A plain load or store.
fn transfer(transfer: Transfer, location: Location) {
    let (cx, location) = (location.cx, aligned(transfer, location));
    if cx.lowering.interface.frame.is_some() && spill_area(transfer, &location).is_some() {
        return spoil_other_half(cx);
    }
    if cx.has(Role::Data0) {
        let sources = [Role::Data0, Role::Data1].into_iter().filter_map(|role| cx.inst.opcode.position(role));
        let dwords = sources.flat_map(|index| cx.source_dwords(index, transfer.count, 32));
        let low = transfer.half.unwrap_or(0) as u8 * 16;
        return location.store_all(&dwords.map(|dword| dword.field(low, transfer.width)).collect::<Vec<_>>());
    }
    let result = cx.result(Role::Dst);
    let elements = if cx.has(Role::Offset1) { 2 } else { 1 };
    let values = location.load_all(u32::from(transfer.count) * elements, transfer.width);
    match transfer.half.filter(|_| result.halves > 1) {
        None => cx.write_dwords(result, values.into_iter().map(|value| value.extend(32, transfer.signed))),
        Some(half) => {
            cx.write(result.part(half, 1), values[0].extend(16, transfer.signed));
            // With error correction, the hardware may zero the other half.
            let old = cx.tied().filter(|_| cx.function().target.d16_preserves_unused_bits());
            match old.and_then(|index| cx.register_at(index)) {
                Some(old) => cx.copy(result.part(1 - half, 1), old.part(1 - half, 1)),
                None => cx.undefine(result.part(1 - half, 1)),
            }
        }
    }
    spoil_other_half(cx);
}

/// With error correction, a load into a register of 16 bits may zero its neighbour.
fn spoil_other_half(cx: Context) {
    let result = cx.inst.operand(Role::Dst).and_then(|it| it.as_reg());
    let Some(result) = result.filter(|_| !cx.function().target.d16_preserves_unused_bits()) else { return };
    match (result.reg.as_physical(), result.sub) {
        (Some(half), _) if half.halves == 1 => cx.undefine(PhysReg { first: half.first ^ 1, ..half }.into()),
        (None, Some(sub)) if sub.halves == 1 => {
            cx.undefine(cx.place(&RegOperand::read(result.reg)).part(u16::from(sub.first ^ 1), 1))
        }
        _ => {}
    }
}

pub(super) fn lower(cx: Context) -> Option<()> {
    let opcode = cx.inst.opcode;
    match opcode.encoding {
        Encoding::DataShare => return data_share::lower(cx),
        Encoding::Image => return image::lower(cx),
        Encoding::ScalarMemory if opcode.implicit_uses.contains(&PhysReg::FLAT_SCR) => return None,
        _ => {}
    }
    let location = || match opcode.encoding {
        Encoding::ScalarMemory => scalar(cx),
        Encoding::Buffer | Encoding::TypedBuffer if cx.target_has(Feature::WideBufferResource) => {
            wide_buffer::location(cx)
        }
        Encoding::Buffer | Encoding::TypedBuffer => buffer::location(cx),
        Encoding::Scratch => scratch::direct(cx),
        _ => flat(cx),
    };
    if opcode.is(Traits::ATOMIC) {
        atomic::Atomic::of(opcode).filter(|_| opcode.encoding != Encoding::ScalarMemory)?.run(&location());
        return Some(());
    }
    if opcode.is(Traits::TRANSPOSES) {
        return transposed(&location());
    }
    let (moved, is_formatted) = (opcode.facts.transfer?, opcode.is(Traits::FORMATTED));
    if opcode.is(Traits::TO_LDS) {
        return (!is_formatted).then(|| data_share::fill(moved, location()));
    }
    let is_plain = cx.field(Role::Tfe) == 0 && !opcode.is(Traits::STATUS);
    match format::Components::of(cx, moved) {
        _ if is_plain && !is_formatted => transfer(moved, location()),
        Some(components) if is_plain => components.run(&location()),
        _ if matches!(opcode.encoding, Encoding::Buffer | Encoding::TypedBuffer) => image::formatted_load(cx, moved)?,
        _ => return None,
    }
    Some(())
}

/// A load whose lanes then exchange elements, in a pattern that the manuals do not give.
fn transposed(location: &Location) -> Option<()> {
    let cx = location.cx;
    let dwords = u32::from(cx.inst.opcode.spec(Role::Dst)?.bits / 32);
    let nature = match cx.inst.opcode.operation {
        "DS_READ_B64_TR_B16" => Nature::Modelled(Model::Transpose(16)),
        "DS_READ_B64_TR_B8" => Nature::Modelled(Model::Transpose(8)),
        _ => Nature::Unmodelled,
    };
    let results = cx.core(cx.inst.opcode.operation, &location.load_all(dwords, 32), Some(cx.active()), nature);
    cx.write_dwords(cx.result(Role::Dst), (0..dwords).map(|dword| results.get(dword, 32)));
    Some(())
}

/// The immediate offset. LLVM sometimes writes a negative one as its unsigned 32 bits, which encode the same.
fn offset_field(cx: Context) -> u64 {
    cx.field(Role::Offset) as i32 as u64
}

/// The memory of a flat address is chosen before the offset is added, but on gfx1250 after it.
fn flat(cx: Context) -> Location {
    let base = match cx.inst.opcode.addressing {
        Addressing::ScalarBase => {
            let is_signed = cx.target_has(Feature::Gfx1250Insts);
            cx.source(Role::SAddr, 64) + scaled(cx, cx.source(Role::VAddr, 32).extend(64, is_signed))
        }
        _ => cx.source(Role::VAddr, 64),
    };
    let is_flat = cx.inst.opcode.encoding == Encoding::Flat;
    let tests_sum = is_flat && cx.target_has(Feature::Gfx1250Insts);
    let (base, offset) = if tests_sum { (base + offset_field(cx), 0) } else { (base, offset_field(cx)) };
    let base = if is_flat { scratch::with_aperture(cx, base) } else { base };
    let is_global = |operand: &MemOperand| matches!(operand.address_space, 1 | 4);
    if is_flat && cx.lowering.interface.freedoms.is_some() && cx.inst.memory.iter().any(is_global) {
        let [shared, private] =
            [Given::SharedAperture, Given::PrivateAperture].map(|it| base.high(32).equals(cx.given(it)));
        cx.assume(!(shared | private), cx.active(), Assumption::ValueRanges);
    }
    let space = if is_flat { Space::Flat(base.high(32).value()) } else { Space::Global };
    Location::linear(cx, space, scratch::flat(cx, base), offset)
}

/// Each part of a scalar address is rounded down to the size of a piece.
fn scalar(cx: Context) -> Location {
    let opcode = cx.inst.opcode;
    let size = opcode.facts.transfer.map_or(32, |it| it.width) / 8;
    let aligned = !u64::from(size - 1);
    let unit = if cx.generation() < Generation::Gfx8 { 4 } else { 1 };
    let immediate = offset_field(cx).wrapping_mul(unit) & aligned;
    let offset = cx.uniform(cx.source_or_zero(Role::SOffset, 32));
    let offset = if scales_offset(cx) { scaled(cx, offset.resize(64)) } else { (offset & aligned).resize(64) };
    let base = cx.register(if cx.has(Role::Resource) { Role::Resource } else { Role::SAddr });
    let word = |index| cx.uniform(cx.read(base.dword(index), 32));
    if !cx.has(Role::Resource) {
        let is_aligned = cx.lowering.interface.trusts_alignment
            && matches!(&cx.inst.memory[..], [operand] if operand.alignment() >= size.into());
        let mut start = word(1).above(if is_aligned { word(0) } else { word(0) & aligned }) + offset;
        if (immediate as i64) < 0 && !cx.target_has(Feature::Gfx1250Insts) {
            let is_misplaced = (offset + immediate).sign() & !cx.perhaps("scalar offsets may sum to less than 0");
            start = is_misplaced.select(cx.core("misplaced", &[start], None, Nature::Unmodelled).get(0, 64), start);
        }
        return Location::linear(cx, Space::Global, start, immediate);
    }
    if cx.target_has(Feature::WideBufferResource) {
        return wide_buffer::scalar(cx, [0, 1, 2, 3].map(word), aligned, offset, immediate);
    }
    let start = word(1).low(16).resize(32).above(word(0) & aligned) + offset;
    let (stride, records) = (word(1).field(16, 14).resize(64), word(2).resize(64));
    let end = stride.equals(0).select(records, stride * records);
    Location::new(cx, Space::Global, move |position, _| {
        let at = immediate.wrapping_add(position);
        (start + at, (offset + at).below(end))
    })
}

/// The saving and restoring of vector registers in a frame object that is more than a spill slot.
pub(super) fn spill(cx: Context) -> Option<()> {
    let opcode = cx.inst.opcode;
    if !opcode.is(Traits::SPILL) || opcode.operands[0].accepts.contains(Accepts::SGPR) || opcode.operands[0].bits < 32 {
        return None;
    }
    let count = cx.register_at(0)?.dwords();
    transfer(Transfer { count, width: 32, signed: false, half: None }, scratch::spill(cx));
    Some(())
}
