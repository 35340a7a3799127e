//! Accesses that go through the texture unit: images, and buffers with a format or a status that is not modelled.
//!
//! Each channel is a load from an address that is an arbitrary function of the descriptors, the coordinates and the
//! channel. So equal requests give equal values until something stores to global memory, and nothing else is known. The
//! channel mask is no part of the request, which lets two loads merge. A sample with implicit derivatives has the
//! coordinates of its whole quad in the request.

use gcn_tv_mir::{Addressing, Effects, Feature, Role, Traits, Transfer};

use super::{Location, atomic_kind, buffer};
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::lower::opaque::Call;
use crate::lower::whole_wave::takes_derivatives;
use crate::program::{Class, Field, Nature, Space};

/// The number of the result that `tfe` and `lwe` add.
const STATUS: u32 = 255;

/// What is added to the number of a result for that of the bit which says whether it is written.
const WRITTEN: u32 = 256;

pub(super) fn lower(cx: Context) -> Option<()> {
    let opcode = cx.inst.opcode;
    let mut call = Call::for_core(cx);
    let of_quad = |role| role == Role::VAddr && takes_derivatives(cx.inst);
    call.explicit(|role| !matches!(role, Role::Dmask | Role::CachePolicy | Role::Data0) && !of_quad(role));
    for (index, _) in opcode.operands.iter().enumerate().filter(|(_, spec)| of_quad(spec.role)) {
        call.args.extend(cx.read_quad(cx.register_at(index)?));
    }
    // Which way a derivative points depends on the lane's place in its quad.
    call.args.extend(takes_derivatives(cx.inst).then(|| cx.lane() & 3));
    if opcode.effects.contains(Effects::STORES) {
        store(cx, call);
        return Some(());
    }
    let mask = (cx.field(Role::Dmask) as u32 & 15).max(1);
    // A gather gives one channel of four texels.
    let channels: Vec<_> = match opcode.is(Traits::GATHERS) {
        true => (0..4).map(|texel| mask << 2 | texel).collect(),
        false => (0..4).filter(|channel| mask >> channel & 1 != 0).collect(),
    };
    let has_status = cx.field(Role::Tfe) | cx.field(Role::Lwe) != 0;
    fetch(cx, call, &channels, cx.field(Role::D16) != 0, has_status, Nature::Arbitrary);
    Some(())
}

/// An event that shows all operands, and changes the texel that a load with this `request` would read.
fn store<'a>(cx: Context<'a>, request: Call<'a>) {
    let request = cx.core(&request.name().replace("STORE", "LOAD"), &request.args, None, Nature::Arbitrary);
    let channels = [0, 1, 2, 3].map(|channel| (request.get(channel, 64), request.get(4 + channel, 32)));
    let mut call = Call::for_event(cx, cx.active());
    call.explicit(|_| true);
    let results = call.raise(Class::ImageStore, atomic_kind(cx), Nature::Arbitrary);
    for (address, value) in channels {
        let location = Location::linear(cx, Space::Image, address, 0);
        location.store(location.piece(0, 32), value);
    }
    cx.write_results(results, |operand| !operand.is_implicit());
}

/// A buffer load with a format or a status, unless it keeps a half of its result.
pub(super) fn formatted_load(cx: Context, moved: Transfer) -> Option<()> {
    let is_scratch = cx.register(Role::Resource).lies_in(cx.function().abi.scratch_resource);
    if !cx.has(Role::Dst) || cx.has(Role::Old) || is_scratch || cx.inst.opcode.addressing == Addressing::Address64 {
        return None;
    }
    let (is_half, has_status) = (moved.half.is_some(), cx.inst.opcode.is(Traits::STATUS) || cx.field(Role::Tfe) != 0);
    let (index, offset) = buffer::index_and_offset(cx);
    let mut call = Call::for_core(cx);
    call.fields.push(Field::Text(format!("{:?}", cx.inst.opcode.addressing).into()));
    call.args.extend([index, offset]);
    call.explicit(|role| !matches!(role, Role::VAddr | Role::CachePolicy));
    fetch(cx, call, &(0..moved.count.into()).collect::<Vec<_>>(), is_half, has_status, Nature::Unmodelled);
    Some(())
}

fn fetch<'a>(cx: Context<'a>, call: Call<'a>, channels: &[u32], is_half: bool, has_status: bool, nature: Nature) {
    let effects = cx.inst.opcode.effects;
    let request = cx.core(&call.name(), &call.args, None, nature);
    let width = if is_half { 16 } else { 32 };
    let wanted: Vec<_> =
        channels.iter().map(|&channel| (channel, width)).chain(has_status.then_some((STATUS, 32))).collect();
    let values: Vec<Bits> = if effects.contains(Effects::LOADS) {
        let addresses: Vec<_> = wanted.iter().map(|&(channel, _)| request.get(channel, 64)).collect();
        let location =
            Location::new(cx, Space::Image, move |position, _| (addresses[position as usize / 4], cx.always()));
        let pieces: Vec<_> =
            wanted.iter().zip(0..).map(|(&(_, width), index)| location.piece(index * 4, width)).collect();
        location.announce(&pieces, &[], false);
        pieces.into_iter().zip(&wanted).map(|(piece, &(_, width))| location.load(piece, width)).collect()
    } else {
        wanted.iter().map(|&(channel, width)| request.get(channel, width)).collect()
    };

    // With a status, what a request does not deliver stays as it was: the channels if it fails, or else the status.
    let mut rest = cx.result(Role::Dst);
    match cx.tied().and_then(|index| cx.register_at(index)) {
        _ if !has_status => {}
        Some(old) => cx.copy(rest, old),
        None => cx.undefine(rest),
    }
    let stride = if is_half && !cx.target_has(Feature::UnpackedD16) { 1 } else { 2 };
    let write = |place, value, channel| match has_status {
        true => cx.write_on(place, value, cx.active() & request.get(WRITTEN + channel, 1)),
        false => cx.write(place, value),
    };
    for (&value, &channel) in values.iter().zip(channels) {
        write(rest.part(0, stride), value, channel);
        rest = rest.after(stride);
    }
    let padding = channels.len() as u16 * stride % 2;
    cx.undefine(rest.part(0, padding));
    rest = rest.after(padding);
    if let Some(&status) = values.get(channels.len()) {
        write(rest.part(0, 2), status, STATUS);
        rest = rest.after(2);
    }
    cx.undefine(rest);
}
