//! Addresses within a buffer, which a descriptor of four dwords places and bounds.

use gcn_tv_mir::{Addressing, Encoding, Generation, InstFlags, Role};

use super::{Location, offset_field, scratch};
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::program::{Assumption, Space};

/// The bit of a gfx12 cache policy that stands for the `swz` operand.
pub(super) const SWIZZLED: u64 = 1 << 6;

/// The index and the offset in vector registers, each 0 where the opcode has none.
pub(super) fn index_and_offset(cx: Context) -> (Bits, Bits) {
    let (zero, word) = (cx.constant(0, 32), || cx.source(Role::VAddr, 32));
    match cx.inst.opcode.addressing {
        Addressing::VectorOffset => (zero, word()),
        Addressing::VectorIndex => (word(), zero),
        Addressing::VectorIndexAndOffset => {
            let both = cx.source(Role::VAddr, 64);
            (both.low(32), both.high(32))
        }
        _ => (zero, zero),
    }
}

/// What an instruction reads of a descriptor. Sizes and addresses have 64 bits.
#[derive(Clone, Copy)]
struct Descriptor<'a> {
    words: [Bits<'a>; 4],
    base: Bits<'a>,
    stride: Bits<'a>,
    records: Bits<'a>,
    swizzles: Bits<'a>,
    /// `ADD_TID_ENABLE`: the lane's number is added to the index.
    adds_lane: Bits<'a>,
    /// Otherwise loads give 0, and stores do nothing.
    is_bound: Bits<'a>,
}

impl<'a> Descriptor<'a> {
    fn read(cx: Context<'a>) -> Self {
        let (resource, generation) = (cx.register(Role::Resource), cx.generation());
        let words = [0, 1, 2, 3].map(|index| cx.read(resource.dword(index), 32));
        let (is_typed, adds_lane) = (cx.inst.opcode.encoding == Encoding::TypedBuffer, words[3].bit(23));
        let format = match generation {
            Generation::Gfx10 => words[3].field(12, 7),
            Generation::Gfx11 | Generation::Gfx12 => words[3].field(12, 6),
            _ => words[3].field(15, 4),
        };
        let stride = words[1].field(16, 14);
        let stride = match generation {
            // The scale is 1, 4, 8 or 32.
            Generation::Gfx12 => {
                stride.resize(32) << (cx.constant(0x5320, 32) >> (words[3].field(14, 2).resize(32) << 2) & 7)
            }
            Generation::Gfx8 | Generation::Gfx9 if !is_typed => adds_lane.select(format, 0).above(stride),
            _ => stride,
        };
        // The manuals say both that format 0 is unbound, and that a typed access, or any on gfx12, does not look at it.
        let without_format = match is_typed || generation == Generation::Gfx12 {
            true => adds_lane & !cx.constant(is_typed.into(), 1) | cx.perhaps("a descriptor needs no format"),
            false if generation < Generation::Gfx8 => adds_lane & cx.perhaps("a private buffer needs no format"),
            false => adds_lane,
        };
        let is_buffer = words[3].high(2).equals(0);
        let is_buffer = if generation >= Generation::Gfx11 {
            is_buffer
        } else {
            is_buffer | cx.perhaps("a descriptor's type is ignored")
        };
        Self {
            words,
            base: words[1].low(16).resize(32).above(words[0]),
            stride: stride.resize(64),
            records: words[2].resize(64),
            swizzles: words[1].high(if generation >= Generation::Gfx11 { 2 } else { 1 }).is_nonzero(),
            adds_lane,
            is_bound: is_buffer & (format.is_nonzero() | without_format),
        }
    }

    /// Elements of neighbouring records lie side by side. A wider access is not split, and so runs into the next record.
    fn swizzled(self, cx: Context<'a>, index: Bits<'a>, offset: Bits<'a>) -> Bits<'a> {
        let [_, second, _, last] = self.words;
        let (element, is_reserved) = match cx.generation() {
            Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => {
                (last.field(19, 2).resize(64) + 1, cx.constant(0, 1))
            }
            Generation::Gfx9 | Generation::Gfx10 => (cx.constant(2, 64), cx.constant(0, 1)),
            _ => (second.high(2).resize(64) + 1, second.high(2).equals(2)),
        };
        let group = last.field(21, 2).resize(64) + 3;
        let rounded = |value: Bits<'a>, bits| value >> bits << bits;
        let (within_group, within_element) = (index - rounded(index, group), offset - rounded(offset, element));
        let whole = ((index >> group) * self.stride + rounded(offset, element)) << group;
        let address = whole + (within_group << element) + within_element;
        cx.unless_open(is_reserved, "reserved swizzle", &[second, last, index, offset], address)
    }
}

/// What the range check looks at.
#[derive(Clone, Copy)]
struct Request<'a> {
    is_indexed: bool,
    index: Bits<'a>,
    /// The offset, without the scalar one, of the byte that must be in range.
    reach: Bits<'a>,
    scalar_offset: Bits<'a>,
    swizzles: Bits<'a>,
}

fn in_range<'a>(cx: Context<'a>, descriptor: Descriptor<'a>, request: Request<'a>) -> Bits<'a> {
    let Descriptor { words, stride, records, adds_lane, .. } = descriptor;
    let Request { is_indexed, index, reach, scalar_offset, swizzles } = request;
    let has_record = index.below(records);
    let structured = || has_record & reach.below(stride);
    let interleaves = swizzles & stride.is_nonzero();
    if cx.generation() >= Generation::Gfx10 {
        let raw = interleaves.select(structured(), (reach + scalar_offset).below(records));
        let (unstructured, stricter) = (words[3].bit(29), words[3].bit(28));
        return unstructured
            .select(stricter.select(raw, records.is_nonzero()), stricter.select(has_record, structured()));
    }
    // Mesa's `si_state.c` says in which units each generation counts.
    let checked = match (cx.generation(), is_indexed) {
        // LLVM says that these do not check the scalar offset as their manuals have it.
        (Generation::Gfx6 | Generation::Gfx7, _) => {
            let bytes =
                cx.perhaps("the scalar offset is not checked").select(reach, reach + scalar_offset).below(records);
            let in_record = reach.below(stride) | cx.perhaps("only the index is checked");
            match is_indexed {
                true => stride.equals(0).select(bytes, has_record & in_record),
                false => cx.unless_open(
                    stride.is_nonzero(),
                    "range without an index",
                    &[stride, records, reach, scalar_offset],
                    bytes,
                ),
            }
        }
        (Generation::Gfx8, _) => {
            let bytes = if is_indexed { index * stride + reach } else { reach };
            let counted = cx.perhaps("the scalar offset is not checked").select(bytes, bytes + scalar_offset);
            interleaves.select(has_record, counted.below(records))
        }
        (_, true) => stride.equals(0).select(reach.below(records), has_record),
        (_, false) => reach.below(records),
    };
    let args = [words[1], words[2], words[3], index, reach, scalar_offset];
    match is_indexed {
        true => cx.unless_open(adds_lane, "range of an indexed private buffer", &args, checked),
        false => adds_lane | cx.unless_open(swizzles, "range of a swizzled raw buffer", &args, checked),
    }
}

pub(super) fn location(cx: Context) -> Location {
    let addressing = cx.inst.opcode.addressing;
    let (index, vector_offset) = index_and_offset(cx);
    let (scalar_offset, immediate) = (cx.source(Role::SOffset, 32), offset_field(cx));
    let is_indexed = matches!(addressing, Addressing::VectorIndex | Addressing::VectorIndexAndOffset);
    if cx.register(Role::Resource).lies_in(cx.function().abi.scratch_resource) {
        let location = scratch::through_buffer(cx, vector_offset, scalar_offset, immediate);
        return if is_indexed || addressing == Addressing::Address64 { cx.give_up(location) } else { location };
    }

    let descriptor = Descriptor::read(cx);
    let Descriptor { words, base, stride, adds_lane, .. } = descriptor;
    let [offset, scalar_offset] = [vector_offset, scalar_offset].map(|part| part.resize(64));
    if addressing == Addressing::Address64 {
        // There is no range. What a swizzle or the lane's number would add is not said.
        let address = cx.source(Role::VAddr, 64);
        let start = match cx.field(Role::Swizzle) {
            0 => {
                cx.assume(cx.always(), cx.always(), Assumption::LinearBuffer);
                cx.unless_open(descriptor.swizzles, "swizzled buffer", &[base, words[1], words[3]], base)
            }
            _ => cx.give_up(base),
        };
        let start = cx.unless_open(adds_lane, "private buffer with an address", &[start, stride, cx.lane()], start);
        let start = start + scalar_offset + address;
        return Location::new(cx, Space::Global, move |position, _| {
            (start + immediate.wrapping_add(position), descriptor.is_bound)
        });
    }
    let index = (index + adds_lane.select(cx.lane(), 0)).resize(64);
    let record = if is_indexed { index * stride } else { adds_lane.select(cx.lane().resize(64) * stride, 0) };
    // What the sum of the vector offset and a constant loses, if it wraps as llc takes it to.
    let lost = move |constant: u64| match vector_offset.as_constant() {
        Some(0) => cx.constant(0, 32),
        _ => cx.perhaps("buffer offsets wrap").select((offset + constant).high(32), 0),
    };
    let wrapped = move |sum, constant| less_high(sum, lost(constant));
    let is_gfx12 = cx.generation() >= Generation::Gfx12;
    let may_swizzle = cx.field(Role::Swizzle) != 0 || (is_gfx12 && cx.field(Role::CachePolicy) & SWIZZLED != 0);
    let swizzles = if may_swizzle { descriptor.swizzles } else { cx.constant(0, 1) };
    let (linear, swizzled) = if may_swizzle {
        let within = wrapped(offset + immediate, immediate);
        let swizzled = match is_gfx12 {
            true => descriptor.swizzled(cx, index, (within + scalar_offset).low(32).resize(64)),
            false => descriptor.swizzled(cx, index, within) + scalar_offset,
        };
        (base + scalar_offset + record + offset, base + swizzled)
    } else {
        // LLVM may treat the access as linear. Should the descriptor swizzle all the same, the address is not known.
        cx.assume(cx.always(), cx.always(), Assumption::LinearBuffer);
        let start = cx.unless_open(descriptor.swizzles, "swizzled buffer", &[base, words[1], words[3]], base);
        (start + scalar_offset + record + offset, base)
    };
    Location::new(cx, Space::Global, move |position, size| {
        let constant = immediate.wrapping_add(position);
        // Only from gfx11 on must the last byte be in range too.
        let last = if cx.generation() >= Generation::Gfx11 { size - 1 } else { 0 };
        let reach = wrapped(offset + constant, constant) + last;
        let in_range = in_range(cx, descriptor, Request { is_indexed, index, reach, scalar_offset, swizzles });
        if cx.inst.flags.contains(InstFlags::IN_BOUNDS) {
            cx.expects(|| descriptor.is_bound & in_range);
        }
        let address = wrapped(linear + constant, constant);
        (
            if may_swizzle { swizzles.select(swizzled + position, address) } else { address },
            descriptor.is_bound & in_range,
        )
    })
}

/// `value` with `amount` taken from its high dword. The low one stays the same term, by which accesses are told apart.
fn less_high<'a>(value: Bits<'a>, amount: Bits<'a>) -> Bits<'a> {
    if amount.as_constant() == Some(0) { value } else { (value.high(32) - amount).above(value.low(32)) }
}
