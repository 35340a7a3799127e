//! Addresses within a buffer of gfx1250, whose descriptor has a base of 57 bits and a size of 45, always in bytes.

use gcn_tv_mir::{Addressing, Role};

use super::buffer::index_and_offset;
use super::{Location, offset_field};
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::operator::ones;
use crate::program::{Assumption, Space};

const OFFSET_WIDTH: u8 = 45;

/// The base, the size, and the stride before its scale.
fn fields(words: [Bits; 4]) -> [Bits; 3] {
    let records = words[2].above(words[1].high(7));
    [
        words[1].low(25).resize(32).above(words[0]),
        words[3].low(6).above(records).resize(64),
        words[3].field(12, 14).resize(64),
    ]
}

pub(super) fn location(cx: Context) -> Location {
    let resource = cx.register(Role::Resource);
    let words = [0, 1, 2, 3].map(|index| cx.read(resource.dword(index), 32));
    let [base, records, stride] = fields(words);
    // The scale is 1, 4, 8 or 32.
    let stride = stride << (cx.constant(0x5320, 32) >> (words[3].field(26, 2).resize(32) << 2) & 7).resize(64);
    let (swizzles, checks_stride, is_buffer) = (words[3].bit(28), words[3].bit(29), words[3].high(2).equals(0));
    let (index, vector_offset) = index_and_offset(cx);
    let (scalar_offset, immediate) = (cx.source(Role::SOffset, 32).resize(64), offset_field(cx));
    let is_indexed = matches!(cx.inst.opcode.addressing, Addressing::VectorIndex | Addressing::VectorIndexAndOffset);
    let record = if is_indexed { index.resize(64) * stride } else { cx.constant(0, 64) };
    let offset = vector_offset.resize(64);
    // Where a swizzling descriptor puts an access is not modelled. Unless the instruction says so, LLVM takes it as linear.
    let may_swizzle = cx.field(Role::Swizzle) != 0 || cx.field(Role::CachePolicy) & super::buffer::SWIZZLED != 0;
    let mut args = vec![base, words[3]];
    if may_swizzle {
        let dwords = cx.inst.opcode.facts.transfer.map_or(0, |moved| moved.count);
        args.extend([index, offset, scalar_offset, cx.constant(immediate, 32), cx.constant(dwords.into(), 32)]);
    } else {
        cx.assume(cx.always(), cx.always(), Assumption::LinearBuffer);
    }
    let start = cx.unless_open(swizzles, if may_swizzle { "swizzled access" } else { "swizzled buffer" }, &args, base)
        + scalar_offset;
    Location::new(cx, Space::Global, move |position, size| {
        let within = offset + immediate.wrapping_add(position);
        let end = within + scalar_offset + size;
        let is_inside = !records.below(record + end) & !(checks_stride & stride.below(end));
        let address = match is_indexed {
            true => start + ((record + within) & ones(OFFSET_WIDTH)),
            false => start + offset + immediate.wrapping_add(position),
        };
        (address, is_buffer & (swizzles | is_inside))
    })
}

/// A scalar load. `aligned` masks the bits of the base that count.
pub(super) fn scalar<'a>(
    cx: Context<'a>,
    words: [Bits<'a>; 4],
    aligned: u64,
    offset: Bits<'a>,
    immediate: u64,
) -> Location<'a> {
    let [base, records, stride] = fields(words);
    // The manual says both that the stride multiplies the size and that it does not, and the same of rounding it down.
    let is_open = stride.is_nonzero() | (records & !aligned).is_nonzero();
    let end = cx.unless_open(is_open, "size of a scalar buffer", &[records, stride, cx.constant(aligned, 64)], records);
    Location::new(cx, Space::Global, move |position, _| {
        let at = immediate.wrapping_add(position);
        ((base & aligned) + offset + at, (offset + at).below(end))
    })
}
