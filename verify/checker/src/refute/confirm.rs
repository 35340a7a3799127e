//! Whether a run of the input function keeps the assumptions that the interpreter does not check itself.
//!
//! Where one can be read in two ways, the stricter reading is taken: that loses a counterexample at worst.

use gcn_tv_semantics::concrete::{Accessed, Bits, Input, Location, Machine, Memory, Run, Settings, Site, Source};
use gcn_tv_semantics::program::{Assumption, EventKind, Node, Op, Origin, Slot, Step};
use rustc_hash::{FxHashMap, FxHashSet};

use super::sharing::Sharing;
use crate::side::Side;

/// One access to one byte.
struct Touch<'a> {
    at: Location,
    value: Bits,
    access: &'a Accessed,
}

/// `None` if no lanes race and the facts in the memory operands hold. Else lanes without which they might.
pub(super) fn lanes_at_fault(side: Side, input: &Input, run: &Run) -> Option<u64> {
    let atomics = run.events.iter().filter(|event| event.event.kind.is_atomic());
    let atomics: FxHashMap<Site, EventKind> = atomics.map(|event| (event.site, event.event.kind)).collect();
    let changed: FxHashSet<Location> = input.memory.keys().filter(|key| key.1 > 0).map(|key| key.0).collect();
    let stores = run.accesses.iter().filter(|access| access.is_store);
    let stored: FxHashSet<Location> = stores.flat_map(Accessed::each_byte).map(|(at, _)| at).collect();
    let mut touches: Vec<Touch> = (run.accesses.iter())
        .flat_map(|access| access.each_byte().map(move |(at, value)| Touch { at, value, access }))
        .filter(|touch| stored.contains(&touch.at) || changed.contains(&touch.at.dword()))
        .collect();
    // The sort is stable, so each byte's accesses stay in the order in which they ran.
    touches.sort_by_key(|touch| touch.at);

    let astray = run
        .accesses
        .iter()
        .filter(|access| is_misaligned(side, access) || is_near_aperture(input, access) || is_too_high(side, access));
    let mut faults: Vec<u64> = astray.map(lanes_of_access).collect();
    faults.extend(beyond_launch_bounds(side, input));
    let mut sharing = Sharing::new(side);
    for byte in touches.chunk_by(|a, b| a.at == b.at) {
        let dword = byte[0].at.dword();
        let changes = changed.contains(&dword);
        faults.extend(sharing.first_breach(byte.iter().map(|touch| touch.access), changes).map(lanes_of_access));
        if !matches!(dword.memory, Memory::Private(_)) {
            let epochs = byte.chunk_by(|a, b| a.access.epoch == b.access.epoch);
            faults.extend(epochs.filter_map(|epoch| race(epoch, &atomics, input.exec)));
        }
    }
    faults.into_iter().reduce(|a, b| a | b)
}

/// The active lanes whose work-item id no launch of the kernel has, if there are any.
fn beyond_launch_bounds(side: Side, input: &Input) -> Option<u64> {
    let (register, bits) = side.facts.work_item_id?;
    side.program.slots.iter().find(|slot| slot.origin == Origin::Physical(register))?;
    let ids = input.clone().register(register);
    let lanes = (0..ids.len()).filter(|&lane| ids[lane] & !bits != 0).fold(0, |lanes, lane| lanes | 1 << lane);
    Some(lanes & input.exec & side.all_lanes()).filter(|&lanes| lanes != 0)
}

/// Whether no descriptor asks for swizzling where the model takes that for granted.
pub(super) fn buffers_are_linear(side: Side, machine: &mut Machine, input: &mut Input, step_limit: u64) -> bool {
    let assumes = |node: &Node| matches!(node.op, Op::Assume { assumption: Assumption::LinearBuffer, .. });
    let steps = side.program.blocks.iter().flatten().filter(|step| step.nodes.iter().any(assumes));
    let descriptors: FxHashMap<Site, Vec<(Slot, u64)>> =
        steps.map(|step| (step.source, swizzle_bits(side, step))).collect();
    let mut are_linear = true;
    if !descriptors.is_empty() {
        machine.trace(input, Settings::specification(step_limit), &mut |step| {
            let mut words = descriptors.get(&step.site).into_iter().flatten();
            are_linear &= words.all(|&(slot, bits)| step.register(slot, 0).least() & bits == 0);
        });
    }
    are_linear
}

/// The bits of a step's descriptor that ask for swizzling, or for the lane to be added to the index.
fn swizzle_bits(side: Side, step: &Step) -> Vec<(Slot, u64)> {
    let slots = step.nodes.iter().filter_map(|node| match node.op {
        Op::Read { cell, .. } => Some(cell.slot),
        _ => None,
    });
    let bits = |slot| Some((slot, side.facts.swizzle_bits[side.descriptor_dword(step.source, slot)?].into()));
    slots.filter_map(bits).collect()
}

fn lanes_of_access(access: &Accessed) -> u64 {
    access.lane.map_or(u64::MAX, |lane| 1 << lane)
}

fn is_misaligned(side: Side, access: &Accessed) -> bool {
    let promised = side.access(access.site).alignment;
    !access.is_texel
        && promised.is_some_and(|alignment| !access.at.address.is_multiple_of(alignment.min(access.bytes.into())))
}

fn is_too_high(side: Side, access: &Accessed) -> bool {
    side.facts.ir.as_ref().is_some_and(|facts| facts.has_short_addresses)
        && access.at.memory == Memory::Global
        && access.at.address >> 48 != 0
}

/// Global instructions must stay clear of the apertures, and so must their addresses before an offset is added.
fn is_near_aperture(input: &Input, access: &Accessed) -> bool {
    let is_near = |aperture: u32| ((access.at.address >> 32) as u32).abs_diff(aperture) <= 1;
    access.at.memory == Memory::Global
        && !access.is_flat
        && !access.is_texel
        && (is_near(input.shared_aperture) || is_near(input.private_aperture))
}

/// All lanes but the first that touch a byte within one epoch, if they race. A scalar access is made by every lane.
///
/// An atomic without ordering races with another lane's plain access, as the proof takes it.
fn race(touches: &[Touch], atomics: &FxHashMap<Site, EventKind>, exec: u64) -> Option<u64> {
    touches.iter().find(|touch| !atomics.contains_key(&touch.access.site))?;
    let plain = || touches.iter().filter(|touch| atomics.get(&touch.access.site) != Some(&EventKind::Atomic));
    let store = plain().find(|touch| touch.access.is_store)?;
    plain().find(|touch| touch.access.lane.is_some())?;
    let lanes = plain().fold(0, |lanes, touch| lanes | touch.access.lane.map_or(exec, |lane| 1 << lane));
    let all_store_one_value =
        plain().all(|touch| touch.access.is_store && touch.value == Bits::known(store.value.value));
    let kept = store.access.lane.map_or(lanes & lanes.wrapping_neg(), |lane| 1 << lane);
    (lanes != kept && !all_store_one_value).then_some(lanes & !kept)
}
