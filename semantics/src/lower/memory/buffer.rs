//! Addresses within a buffer, which a descriptor of four dwords places and bounds.

use gcn_tv_mir::{Addressing, Generation, Role};

use super::{Location, offset_field};
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::program::{Assumption, Space};

/// The bit of a gfx12 cache policy that stands for the `swz` operand.
const SWIZZLED: u64 = 1 << 6;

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

pub(super) fn location(cx: Context) -> Location {
    let (resource, addressing) = (cx.register(Role::Resource), cx.inst.opcode.addressing);
    let (index, vector_offset) = index_and_offset(cx);
    let (scalar_offset, immediate) = (cx.source(Role::SOffset, 32), offset_field(cx));
    let is_indexed = matches!(addressing, Addressing::VectorIndex | Addressing::VectorIndexAndOffset);
    if resource.lies_in(cx.function().abi.scratch_resource) && !is_indexed {
        // The scratch descriptor interleaves the lanes, so the scalar offset counts the bytes of all of them.
        let base = (scalar_offset >> u64::from(cx.wave_size().ilog2())) + vector_offset;
        return Location::linear(cx, Space::Private, base, immediate);
    }

    let words = [0, 1, 2, 3].map(|index| cx.read(resource.dword(index), 32));
    let start = words[1].low(16).resize(32).above(words[0]) + scalar_offset.resize(64);
    if addressing == Addressing::Address64 {
        return Location::linear(cx, Space::Global, start + cx.source(Role::VAddr, 64), immediate);
    }
    let [index, offset, stride, records, scalar_offset] =
        [index, vector_offset, words[1].field(16, 14), words[2], scalar_offset].map(|part| part.resize(64));
    let is_gfx12 = cx.generation() >= Generation::Gfx12;
    let (base, constant) = if cx.field(Role::Swizzle) != 0 || (is_gfx12 && cx.field(Role::CachePolicy) & SWIZZLED != 0)
    {
        (start + swizzled(index, offset + immediate, stride, words[3]), 0)
    } else {
        cx.assume(cx.always(), cx.always(), Assumption::LinearBuffer);
        (if is_indexed { start + index * stride } else { start } + offset, immediate)
    };
    let has_record = index.below(records);
    Location::new(cx, Space::Global, move |position, size| {
        // Only from gfx11 on must the last byte be in range too.
        let last = if cx.generation() >= Generation::Gfx11 { size - 1 } else { 0 };
        let reach = offset + immediate.wrapping_add(position + last);
        let in_range = match cx.generation() {
            generation if generation >= Generation::Gfx10 => {
                let (raw, structured) = ((reach + scalar_offset).below(records), has_record & reach.below(stride));
                let (unstructured, stricter) = (words[3].bit(29), words[3].bit(28));
                unstructured.select(stricter.select(raw, records.is_nonzero()), stricter.select(has_record, structured))
            }
            _ if is_indexed => stride.equals(0).select(reach.below(records), has_record),
            _ => reach.below(records),
        };
        (base + constant.wrapping_add(position), in_range)
    })
}

/// Dwords of neighbouring records lie side by side. A wider access is not split, and so runs into the next record.
fn swizzled<'a>(index: Bits<'a>, offset: Bits<'a>, stride: Bits<'a>, last_word: Bits<'a>) -> Bits<'a> {
    let group = last_word.field(21, 2).resize(64) + 3;
    let within_group = index - (index >> group << group);
    (((index >> group) * stride + (offset & !3)) << group) + (within_group << 2) + (offset & 3)
}
