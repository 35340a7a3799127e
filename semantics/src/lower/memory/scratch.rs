//! Addresses in a lane's own scratch memory.
//!
//! They count from where FLAT_SCR or the scratch descriptor points. While a function leaves those alone, that place
//! needs no name. Once it writes them, each address is displaced by an unknown function of what they hold, so two
//! accesses meet in a proof only if they have the same base.

use gcn_tv_mir::{Encoding, Feature, Generation, PhysReg, Role};

use super::{Location, offset_field, scaled};
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::model::Model;
use crate::program::{Assumption, Given, Nature, Space};

fn displacement<'a>(cx: Context<'a>, name: &str, args: &[Bits<'a>]) -> Bits<'a> {
    cx.core(name, args, None, Nature::Modelled(Model::Displacement)).get(0, 32)
}

/// Where `register` puts scratch.
fn base(cx: Context, register: PhysReg) -> Bits {
    scratch_base(cx, register, None)
}

/// Where `register` puts scratch, or would if it held these `dwords`.
pub(in crate::lower) fn scratch_base<'a>(
    cx: Context<'a>,
    register: PhysReg,
    dwords: Option<Vec<Bits<'a>>>,
) -> Bits<'a> {
    if !cx.lowering.scratch_bases_written.contains(&register) {
        return cx.constant(0, 32);
    }
    let place = cx.implied(register);
    let dwords = dwords.unwrap_or_else(|| (0..place.dwords()).map(|index| cx.read(place.dword(index), 32)).collect());
    displacement(cx, "scratch base", &dwords)
}

/// An offset that counts the bytes of all lanes, as a lane's own. Unless it is of whole dwords, it mixes the lanes.
fn per_lane<'a>(cx: Context<'a>, wave_offset: Bits<'a>) -> Bits<'a> {
    let shift = cx.wave_size().ilog2() as u8;
    let (offset, rest) = (wave_offset >> u64::from(shift), wave_offset.low(shift + 2));
    match rest.as_constant() {
        Some(0) => offset,
        _ => offset + rest.equals(0).select(cx.constant(0, 32), displacement(cx, "scratch lane", &[rest])),
    }
}

/// LLVM folds no offset into an address that may be negative where `is_unsigned`. The manuals do not say why.
fn checked<'a>(cx: Context<'a>, start: Bits<'a>, offset: u64, is_unsigned: bool, parts: &[Bits<'a>]) -> Location<'a> {
    let is_negative = parts.iter().filter(|_| is_unsigned).fold(cx.constant(0, 1), |any, part| any | part.sign());
    let in_range = match is_negative.as_constant() {
        Some(0) => cx.always(),
        _ => !is_negative | cx.perhaps("scratch addresses may be negative"),
    };
    Location::new(cx, Space::Private, move |position, _| (start + offset.wrapping_add(position), in_range))
}

/// A buffer access with the function's scratch descriptor.
pub(super) fn through_buffer<'a>(cx: Context<'a>, vector: Bits<'a>, scalar: Bits<'a>, offset: u64) -> Location<'a> {
    let start = base(cx, cx.function().abi.scratch_resource) + per_lane(cx, scalar) + vector;
    let first = checked(cx, start, offset, cx.generation() < Generation::Gfx9, &[vector]);
    // The dwords of the lanes alternate, and whether a wider access steps over them is up to the descriptor.
    Location::new(cx, Space::Private, move |position, bytes| {
        let (address, in_range) = (first.find)(position, bytes);
        (if position < 4 { address } else { address + displacement(cx, "next element", &[address]) }, in_range)
    })
}

/// A `SCRATCH_` access.
pub(super) fn direct(cx: Context) -> Location {
    let parts = [cx.source_or_zero(Role::SAddr, 32), scaled(cx, cx.source_or_zero(Role::VAddr, 32))];
    let start = base(cx, PhysReg::FLAT_SCR) + parts[0] + parts[1];
    let (offset, [scalar, vector]) = (offset_field(cx), parts);
    // Two faults of the hardware, which LLVM steers clear of.
    let is_odd_and_negative = (offset as i64) < 0 && offset % 4 != 0 && cx.has(Role::VAddr);
    let is_misplaced = match cx.generation() {
        _ if is_odd_and_negative && cx.target_has(Feature::NegativeUnalignedScratchOffsetBug) => cx.always(),
        Generation::Gfx11 if cx.has(Role::SAddr) && cx.has(Role::VAddr) => {
            ((vector & 3) + ((scalar + offset) & 3)).bit(2)
        }
        _ => cx.constant(0, 1),
    };
    let start = match is_misplaced.as_constant() {
        Some(0) => start,
        _ => start + is_misplaced.select(displacement(cx, "scratch fault", &[start]), 0),
    };
    // An address of the IR is not negative, so only a part of one may be.
    let is_whole =
        cx.lowering.interface.reading.is_some() && offset == 0 && !(cx.has(Role::SAddr) && cx.has(Role::VAddr));
    checked(cx, start, offset, cx.generation() < Generation::Gfx12 && !is_whole, &parts)
}

/// `$src_flat_scratch_base`. Its top six bits are not all clear, and mark the scratch of all waves. The next six are for a lane.
pub(in crate::lower) fn flat_scratch_base(cx: Context) -> Bits {
    let given = cx.given(Given::Named("$src_flat_scratch_base".into()));
    let aperture = given.high(6).equals(0).select(cx.constant(8, 6), given.high(6));
    Bits::join([cx.constant(0, 2), given.field(2, 50), cx.constant(0, 6), aperture])
}

/// Where the lane's own scratch starts among the flat addresses of gfx1250.
pub(in crate::lower) fn own_flat_scratch(cx: Context) -> Bits {
    flat_scratch_base(cx) + (cx.lane() << 20).above(cx.constant(0, 32))
}

/// A flat address as it is on the targets whose scratch is one aperture for all lanes.
pub(super) fn with_aperture<'a>(cx: Context<'a>, address: Bits<'a>) -> Bits<'a> {
    if !cx.target_has(Feature::GloballyAddressableScratch) {
        return address;
    }
    cx.assume(cx.always(), cx.always(), Assumption::OwnScratch);
    let (own, aperture) = (own_flat_scratch(cx), cx.given(Given::PrivateAperture).above(cx.constant(0, 32)));
    address + (address - own).high(32).equals(0).select(aperture - own, 0)
}

/// A flat address, moved along with scratch if it points there.
pub(super) fn flat<'a>(cx: Context<'a>, address: Bits<'a>) -> Bits<'a> {
    if cx.inst.opcode.encoding != Encoding::Flat || !cx.lowering.scratch_bases_written.contains(&PhysReg::FLAT_SCR) {
        return address;
    }
    let is_private = address.high(32).equals(cx.given(Given::PrivateAperture));
    address + is_private.select(base(cx, PhysReg::FLAT_SCR), 0).resize(64)
}

/// A spill. Its frame object's address already counts from the stack pointer, which it names as its scalar offset.
pub(super) fn spill(cx: Context) -> Location {
    let function = cx.function();
    let register = if function.target.uses_flat_scratch() { PhysReg::FLAT_SCR } else { function.abi.scratch_resource };
    let is_usual = cx.register(Role::SOffset).lies_in(function.abi.stack_pointer);
    let shift =
        if is_usual { cx.constant(0, 32) } else { displacement(cx, "spill base", &[cx.source(Role::SOffset, 32)]) };
    Location::linear(cx, Space::Private, base(cx, register) + shift + cx.source(Role::VAddr, 32), offset_field(cx))
}
