//! Generic loads, stores and atomics. Their pieces are those that the hardware would make of an aligned access.

use gcn_tv_mir::{Feature, MemFlags, Operand};

use super::{Location, Piece};
use crate::float::{FloatFunction, Format, mode};
use crate::lower::alu::propagating_nans;
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::lower::generic::{Element, Reading, Wide, format_of};
use crate::lower::place::Kind;
use crate::model::{Approximation, Model};
use crate::operator::ones;
use crate::program::{Access, Field, Given, Nature, Op, Space};
use crate::translate::space;

/// The most bytes that a load is widened to, if its alignment shows that they can be read.
const WIDEST_LOAD: u64 = 64;

pub(in crate::lower) fn lower<'a>(cx: Context<'a>, name: &str) -> Option<()> {
    let bytes = cx.inst.memory.first()?.bytes.filter(|&bytes| bytes > 0)? as u32;
    match name {
        "LOAD" | "ZEXTLOAD" | "SEXTLOAD" => {
            let (location, size) = (locate(cx, 1)?, cx.type_at(0)?.size());
            let loaded = load(&location, bytes);
            // Only a store of the same type may have written the bits that fill the last byte, and llc clears them.
            if size < loaded.width() {
                cx.expects(|| loaded.field(size, loaded.width() - size).is_zero());
                claim_odd_width(&location, "loads", size);
            }
            let mut value = loaded.extend(size, name == "SEXTLOAD");
            if name == "LOAD" && size > loaded.width() {
                let rest = value.field(loaded.width(), size - loaded.width());
                value = Wide::concatenate([loaded, rest.map(|limb| limb.loosen(cx.always(), ones(limb.width)))]);
            }
            cx.write_foreign(0, value, "memory")
        }
        "STORE" => {
            let (location, value) = (locate(cx, 1)?, cx.observed(0)?);
            let mut whole = value.extend(8 * bytes, false);
            if value.width() < whole.width() {
                claim_odd_width(&location, "stores", value.width());
            }
            // What fills the last byte is not defined.
            if cx.reading() == Reading::Freest && value.width() < whole.width() {
                let rest = whole.field(value.width(), whole.width() - value.width());
                whole = Wide::concatenate([value, rest.map(|limb| limb.loosen(cx.always(), ones(limb.width)))]);
            }
            let data: Vec<_> = layout(bytes).map(|(at, width)| whole.bits(8 * at, width.into())).collect();
            let pieces = pieces(&location, bytes);
            location.announce(&pieces, &data, false);
            pieces.into_iter().zip(data).for_each(|(piece, value)| location.store(piece, value));
            Some(())
        }
        "ATOMIC_CMPXCHG" | "ATOMIC_CMPXCHG_WITH_SUCCESS" => {
            let first = cx.result_count();
            let (location, expected, new) = (locate(cx, first)?, cx.observed(first + 1)?, cx.observed(first + 2)?);
            let old = modify(&location, bytes, |old| Some(Wide::select(old.equals(&expected), &new, old)))?;
            if first == 2 {
                cx.write_elements(1, &[Element { bits: old.equals(&expected).into(), poison: cx.never() }])?;
            }
            cx.write_foreign(0, old, "memory")
        }
        _ => {
            let (operator, location, data) = (name.strip_prefix("ATOMICRMW_")?, locate(cx, 1)?, cx.observed(2)?);
            // All of the new value is poison if the data is, also where the old one decides a bit of an AND.
            let poison = (cx.reading() == Reading::Freest).then(|| cx.element(2, 0)).flatten().map(|it| it.poison);
            let spoil = |new: Wide<'a>| match poison.filter(|_| operator != "XCHG") {
                Some(poison) => new.map(|limb| limb.loosen(poison, ones(limb.width))),
                None => new,
            };
            let old = modify(&location, bytes, |old| changed(cx, operator, old, &data).map(spoil))?;
            cx.write_foreign(0, old, "memory")
        }
    }
}

/// An access of no whole bytes promises or leaves open the rest of the last. So an output may have it only as the input does.
fn claim_odd_width(location: &Location, action: &str, bits: u32) {
    if location.cx.reading() == Reading::Compared {
        location.cx.assert_claim(Field::Text(format!("it {action} {bits} bits").into()), location.piece(0, 8).address);
    }
}

/// The offset and the width of each piece of so many bytes.
fn layout(bytes: u32) -> impl Iterator<Item = (u32, u8)> {
    let dwords = (0..bytes / 4).map(|index| (4 * index, 32));
    dwords.chain((bytes & 2 != 0).then_some((bytes & !3, 16))).chain((bytes & 1 != 0).then(|| (bytes - 1, 8)))
}

fn pieces<'a>(location: &Location<'a>, bytes: u32) -> Vec<Piece<'a>> {
    layout(bytes).map(|(at, width)| location.piece(at, width)).collect()
}

fn locate(cx: Context, index: usize) -> Option<Location> {
    let (pointer, operand) = (cx.element(index, 0)?, cx.inst.memory.first()?);
    let address_space = cx.type_at(index)?.address_space()?;
    let bits = pointer.bits.narrow()?;
    cx.requires(|| !pointer.poison);
    cx.expects(|| {
        let near = |given| (bits.high(32) - cx.given(given) + 1).below(3);
        let exists = match address_space {
            space::LOCAL | space::PRIVATE | space::REGION => {
                !(bits.sign() | (bits + operand.bytes.unwrap_or(0)).sign())
            }
            // One access cannot straddle an aperture's end, and LLVM takes null to point nowhere.
            space::FLAT => {
                bits.is_nonzero() & !((near(Given::SharedAperture) | near(Given::PrivateAperture)) & bits.bit(31))
            }
            // Such a target may put the address into a buffer's descriptor.
            _ if bits.width == 64 && !cx.target_has(Feature::GlobalInsts) => bits.high(16).equals(0),
            _ => cx.always(),
        };
        // No object reaches round the end of the address space.
        let wraps = (bits + operand.bytes.unwrap_or(0)).below(bits);
        exists & !wraps & (bits & (operand.alignment() - 1)).equals(0)
    });
    let address = if cx.reading() == Reading::ChosenWithPoison { cx.settled(pointer).narrow()? } else { bits };
    let (space, address) = match address_space {
        space::LOCAL => (Space::Shared, address),
        space::REGION => (Space::Region, address),
        space::PRIVATE => (Space::Private, address),
        space::CONSTANT_32BIT => (Space::Global, cx.constant(space::high_bits(cx.function()), 32).above(address)),
        _ if address.width != 64 => return None,
        space::FLAT => {
            let address = super::scratch::with_aperture(cx, address);
            (Space::Flat(address.high(32).value()), address)
        }
        // Without global instructions, the event of an access is that of a flat one.
        _ if !cx.target_has(Feature::GlobalInsts) && cx.reading().chooses() && is_announced(cx) => {
            (Space::Flat(address.high(32).value()), address)
        }
        _ => (Space::Global, address),
    };
    // The loads of a kernel's arguments have an offset of their own.
    let offset = cx.inst.operands.get(index + 1).and_then(Operand::as_imm).unwrap_or(0);
    Some(Location::linear(cx, space, address, offset as u64))
}

fn is_announced(cx: Context) -> bool {
    cx.inst.memory.iter().any(|operand| operand.ordering.is_some() || operand.flags.contains(MemFlags::VOLATILE))
}

fn load<'a>(location: &Location<'a>, bytes: u32) -> Wide<'a> {
    let cx = location.cx;
    let is_shared = cx.result_at(0).kind == Kind::Scalar && !location.piece(0, 8).address.per_lane && !is_announced(cx);
    let lanes = if is_shared { cx.active().ballot(cx.wave_size()).is_nonzero() } else { cx.loading_lanes() };
    let plain = |position: u32, width| {
        Bits::join(location.parts(location.piece(position, width), width).map(
            |(Piece { address, position, .. }, width)| {
                let access = Access {
                    space: location.space,
                    address: address.value(),
                    lanes: lanes.value(),
                    policy: 0,
                    position,
                };
                cx.nodes().push(Op::Load(access.into()), width, !is_shared)
            },
        ))
    };
    if is_announced(cx) {
        let pieces = pieces(location, bytes);
        location.announce(&pieces, &[], false);
        return Wide::join(
            pieces.into_iter().zip(layout(bytes)).map(|(piece, (_, width))| location.load(piece, width)),
        );
    }
    // What shares an aligned block with bytes that are read can be read too.
    let block = cx.inst.memory[0].alignment().min(WIDEST_LOAD) as u32;
    let widens = cx.reading().chooses() && block >= 4;
    let rest = (bytes & !3..bytes.next_multiple_of(block)).step_by(4).filter(|_| widens);
    let last = rest.map(|position| plain(position, 32)).collect::<Vec<_>>().first().copied();
    Wide::join(layout(bytes).map(|(at, width)| match last.filter(|_| width < 32) {
        Some(dword) => cx.either(vec![dword.field(8 * (at % 4) as u8, width), plain(at, width)]),
        None => plain(at, width),
    }))
}

/// Stores what `change` makes of the old value, which it returns.
fn modify<'a>(
    location: &Location<'a>,
    bytes: u32,
    change: impl FnOnce(&Wide<'a>) -> Option<Wide<'a>>,
) -> Option<Wide<'a>> {
    location.cx.type_at(0).filter(|ty| ty.size() == 8 * bytes)?;
    let pieces = pieces(location, bytes);
    location.announce(&pieces, &[], true);
    let old = Wide::join(pieces.iter().zip(layout(bytes)).map(|(&piece, (_, width))| location.load(piece, width)));
    let new = change(&old).filter(|new| new.width() == old.width())?;
    pieces
        .into_iter()
        .zip(layout(bytes))
        .for_each(|(piece, (at, width))| location.store(piece, new.bits(8 * at, width.into())));
    Some(old)
}

fn changed<'a>(cx: Context<'a>, operator: &str, old: &Wide<'a>, data: &Wide<'a>) -> Option<Wide<'a>> {
    let (one, signed) = (old.number(1), !operator.starts_with('U'));
    Some(match operator {
        _ if data.width() != old.width() => return None,
        "XCHG" => data.clone(),
        "ADD" => old.add(data),
        "SUB" => old.subtract(data),
        "AND" => old.zip(data, |a, b| a & b),
        "NAND" => old.zip(data, |a, b| !(a & b)),
        "OR" => old.zip(data, |a, b| a | b),
        "XOR" => old.zip(data, |a, b| a ^ b),
        "MIN" | "UMIN" => Wide::select(old.less(data, signed), old, data),
        "MAX" | "UMAX" => Wide::select(old.less(data, signed), data, old),
        "UINC_WRAP" => Wide::select(old.less(data, false), &old.add(&one), &old.number(0)),
        "UDEC_WRAP" => Wide::select(old.is_zero() | data.less(old, false), data, &old.subtract(&one)),
        "USUB_COND" => Wide::select(old.less(data, false), old, &old.subtract(data)),
        "USUB_SAT" => Wide::select(old.less(data, false), &old.number(0), &old.subtract(data)),
        _ => {
            let ty = cx.type_at(0)?;
            let (format, pairs) = (format_of(ty)?, old.split(ty.bits).zip(data.split(ty.bits)));
            Wide::join(
                pairs
                    .map(|(old, data)| changed_float(cx, operator, format, [old, data]))
                    .collect::<Option<Vec<_>>>()?,
            )
        }
    })
}

/// The memory system has its own ways with denormals, NaNs and the signs of zeros, and LLVM lets it.
fn changed_float<'a>(cx: Context<'a>, operator: &str, format: Format, sources: [Bits<'a>; 2]) -> Option<Bits<'a>> {
    if cx.reading().chooses() && operator == "FADD" {
        let nature = Nature::Modelled(Model::Approximate(Approximation::Sum, format));
        return Some(cx.core("FADD", &[sources[0], sources[1], cx.mode_fields()], None, nature).get(0, format.width()));
    }
    let [a, b] = sources.map(|it| cx.real(it, format).under(mode::DENORMALS | mode::IEEE, mode::DENORMALS));
    let extreme =
        || a.apply(if operator.starts_with("FMIN") { FloatFunction::Min } else { FloatFunction::Max }, &[b.bits]);
    let result = match operator {
        "FADD" => a + b,
        "FSUB" => a - b,
        "FMIN" | "FMAX" | "FMINIMUMNUM" | "FMAXIMUMNUM" => extreme(),
        "FMINIMUM" | "FMAXIMUM" => propagating_nans(extreme(), a, b),
        _ => return None,
    };
    if cx.reading() != Reading::Freest {
        return Some(result.bits);
    }
    let is_odd = [a, b, result]
        .into_iter()
        .fold(cx.never(), |any, it| any | !it.is_number() | (it.abs().bits - 1).below(ones(format.fraction_width())));
    let are_zeros = (a.abs().bits | b.abs().bits).equals(0) & cx.constant(operator.starts_with("FM").into(), 1);
    Some(result.bits.loosen(is_odd | are_zeros, ones(format.width())))
}
