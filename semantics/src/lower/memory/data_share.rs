//! LDS and GDS.

use gcn_tv_mir::{Feature, Generation, PhysReg, Role, Traits, Transfer};

use super::atomic::Atomic;
use super::{Location, aligned, offset_field, transfer, transposed};
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::operator::ones;
use crate::program::{Access, Nature, Op, Space};

pub(super) fn lower(cx: Context) -> Option<()> {
    let (opcode, offset) = (cx.inst.opcode, cx.field(Role::Offset) & 0xffff);
    let single = || location(cx, move |position| offset + position);
    match opcode.facts.transfer {
        Some(moved) if cx.has(Role::Offset1) => {
            let size = u64::from(moved.count) * 4;
            let stride = if opcode.is(Traits::STRIDE_64) { 64 * size } else { size };
            let offsets = [Role::Offset0, Role::Offset1].map(|role| (cx.field(role) & 0xff) * stride);
            transfer(moved, location(cx, move |position| offsets[(position / size) as usize] + position % size));
        }
        Some(moved) => transfer(moved, single()),
        None if opcode.is(Traits::TRANSPOSES) => transposed(&single())?,
        None => Atomic::of(opcode)?.run(&single()),
    }
    Some(())
}

/// `offset` gives the constant part of the address of each position within the data.
fn location<'a>(cx: Context<'a>, offset: impl Fn(u64) -> u64 + 'a) -> Location<'a> {
    let m0 = || cx.read(cx.implied(PhysReg::M0), 32);
    let start = || m0() & ones(if cx.target_has(Feature::Gfx1250Insts) { 20 } else { 16 });
    let base = if cx.has(Role::VAddr) { cx.source(Role::VAddr, 32) } else { start() + (cx.lane() << 2) };
    // LLVM says that gfx6 checks the base before it adds the offset.
    let may_drop = cx.generation() == Generation::Gfx6 && !cx.target_has(Feature::UnsafeDsOffsetFolding);
    let checked = move |in_range: Bits<'a>| match may_drop {
        true => in_range & (!base.sign() | cx.perhaps("an LDS base may be negative")),
        false => in_range,
    };
    if cx.field(Role::Gds) != 0 {
        // M0 holds the start and the size of the wave's part of GDS.
        let (start, size) = (base + (m0() >> 16), m0() & 0xffff);
        return Location::new(cx, Space::Region, move |at, _| {
            (start + offset(at), checked((base + offset(at)).below(size)))
        });
    }
    // Before gfx9, M0 is the size of LDS, and compilers set it to -1 for no limit.
    let limit = (cx.generation() < Generation::Gfx9).then(m0);
    Location::new(cx, Space::Shared, move |at, _| {
        let address = base + offset(at);
        (address, checked(limit.map_or(cx.always(), |limit| limit.equals(ones(32)) | address.below(limit))))
    })
}

/// A load whose data goes to LDS, where the lanes' slots follow one another from M0 plus the offset on.
pub(super) fn fill(transfer: Transfer, from: Location) {
    let (cx, from) = (from.cx, aligned(transfer, from));
    let m0 = cx.read(cx.implied(PhysReg::M0), 32);
    // The manuals differ on which bits of M0 count.
    let surely = if cx.target_has(Feature::Gfx950Insts) { 0x3fffc } else { 0xfffc };
    let start = cx.unless_open((m0 & !surely).is_nonzero(), "LDS offset in M0", &[m0], m0);
    let slot = start + (cx.lane() << if transfer.count > 1 { 4 } else { 2 });
    let to = Location::linear(cx, Space::Shared, slot, offset_field(cx));
    for (value, position) in from.load_all(transfer.count.into(), transfer.width).into_iter().zip((0..).step_by(4)) {
        // Nor do they say what becomes of the rest of a slot.
        let padded = || {
            cx.core(cx.inst.opcode.operation, &[value], None, Nature::Unmodelled).get(0, 32 - value.width).above(value)
        };
        to.store(to.piece(position, 32), if value.width == 32 { value } else { padded() });
    }
}

/// What `LDS_DIRECT` gives to all lanes. M0 has the address, and above it the type.
pub(in crate::lower) fn lds_direct(cx: Context) -> Bits {
    let m0 = cx.read(cx.implied(PhysReg::M0), 32);
    let (address, lanes) = ((m0 & 0xfffc).value(), cx.always().value());
    let access = Access { space: Space::Shared, address, lanes, policy: 0, position: 0 };
    let (dword, ty) = (cx.nodes().push(Op::Load(access.into()), 32, false), m0.field(16, 3));
    let part = |width| ty.sign().select(dword.low(width).extend(32, true), dword.low(width).resize(32));
    let value = ty.bit(1).select(dword, ty.bit(0).select(part(16), part(8)));
    let is_reserved = m0.low(2).is_nonzero() | ty.bit(1) & !ty.equals(2);
    cx.unless_open(is_reserved, "LDS_DIRECT", &[m0.low(19), dword], value)
}
