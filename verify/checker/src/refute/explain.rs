//! Turns a confirmed input into a counterexample that a person can follow.

use gcn_tv_semantics::concrete::{Bits, Executed, Input, LANES, Settings, Site, lanes_of};
use gcn_tv_semantics::program::Slot;
use rustc_hash::{FxHashMap, FxHashSet};

use super::compare::Difference;
use super::loss::{self, Loss};
use super::{Pair, Trial, output_limit};
use crate::side::Side;
use crate::{Counterexample, Remark, State, Version};

/// The most inputs, and the most lanes of one, that are shown. The state has them all.
const SHOWN: usize = 12;

/// The most writes of a run that are searched for the first difference.
const WRITES: usize = 1 << 20;

/// The counterexample that `input` is, if it is one.
pub(super) fn explain(pair: &mut Pair, mut input: Input, step_limit: u64) -> Option<Counterexample> {
    let Trial::Differs(difference) = pair.confirm(&mut input, step_limit) else { return None };
    let facts = pair.before.facts.ir.as_ref();
    facts.into_iter().for_each(|facts| facts.settle(&mut input));
    input.registers.retain(|_, lanes| *lanes != [0; LANES]);
    input.memory.retain(|&(_, event), value| event > 0 || *value != 0);
    let mut others = input.clone();
    let inputs = [pair.before.source.take_arguments(&mut others), inputs(&others)].concat();
    facts.into_iter().for_each(|facts| facts.lay_out_constants(&mut input));
    let (first_difference, cause) = first_difference(pair, &mut input, &difference, step_limit);
    let Difference { what, expected, actual, lane, wrong_lanes, .. } = difference;
    Some(Counterexample {
        replay: None,
        what,
        expected,
        actual,
        exec: format!("{:#x}", input.exec),
        lane: lane.map(u32::from),
        wrong_lanes: lanes_of(wrong_lanes).map(|lane| lane as u32).collect(),
        inputs,
        first_difference,
        cause,
        state: State::new(input).to_string(),
    })
}

fn inputs(input: &Input) -> Vec<String> {
    let registers = input.registers.iter().map(|(register, values)| {
        if !register.is_vector() {
            return format!("{register} = {:#x}", values[0]);
        }
        let lanes: Vec<usize> = (0..LANES).filter(|&lane| values[lane] != 0).collect();
        let shown = lanes.iter().take(SHOWN).map(|&lane| format!("{:#x} in lane {lane}", values[lane]));
        let more = if lanes.len() > SHOWN { ", ..." } else { "" };
        format!("{register} = {}{more}", shown.collect::<Vec<_>>().join(", "))
    });
    let memory = input.memory.iter().map(|((at, event), value)| match event {
        0 => format!("{at} = {value:#x}"),
        _ => format!("{at} = {value:#x}, written by others at synchronizing event {event}"),
    });
    let mut lines: Vec<String> = registers.chain(memory).take(SHOWN).collect();
    let left_out = input.registers.len() + input.memory.len() - lines.len();
    if left_out > 0 {
        lines.push(format!("and {left_out} more"));
    }
    lines
}

/// One value that a run wrote to a register in the lane of interest.
struct Write {
    site: Site,
    slot: Slot,
    value: Bits,
}

/// Where a value was [lost](loss), with the cause. Else the first instruction of the output that gives a register of the input a value that the input has nowhere, or else
/// not in that register. Without one, the instruction that shows the difference. This is a guide, and no evidence.
fn first_difference(
    pair: &mut Pair,
    input: &mut Input,
    difference: &Difference,
    step_limit: u64,
) -> (Remark, Option<String>) {
    let lane = difference.lane.map_or_else(|| lanes_of(input.exec).next().unwrap_or(0), usize::from);
    let (mut by_input, mut by_output) = (Vec::new(), Vec::new());
    let settings = Settings::specification(step_limit);
    let run = pair.machines[0].trace(input, settings, &mut |step| record(&mut by_input, step, lane));
    let settings = Settings::implementation(output_limit(&run));
    pair.machines[1].trace(input, settings, &mut |step| record(&mut by_output, step, lane));

    let remark = |side: Side, version, site| Remark::new(side.text(site), version, side.line(site));
    let both = [Settings::specification(step_limit), settings];
    if pair.after.facts.is_allocated
        && pair.before.facts.ir.is_none()
        && let Some(Loss { site, cause }) = loss::find([pair.before, pair.after], &mut pair.machines, input, both, lane)
    {
        return (remark(pair.after, Version::After, site), Some(cause));
    }

    let (names_before, names_after) = (names(pair.before), names(pair.after));
    let mut values = FxHashMap::<&str, FxHashSet<Bits>>::default();
    for write in &by_input {
        if let Some(name) = &names_before[write.slot.index()] {
            values.entry(name).or_default().insert(write.value);
        }
    }
    let is_new_there = |write: &&Write| {
        let had = names_after[write.slot.index()].as_deref().and_then(|name| values.get(name));
        had.is_some_and(|had| !had.contains(&write.value) && had.iter().all(|old| old.conflicts(write.value) != 0))
    };
    let anywhere: FxHashSet<u64> = by_input.iter().map(|write| write.value.value).collect();
    // Leaving SSA copies a source into the result before the instruction proper runs.
    let is_overwritten = |(index, write): (usize, &Write)| {
        by_output[index + 1..].iter().take(8).any(|later| later.slot == write.slot && later.site > write.site)
    };
    let mut candidates = by_output.iter().enumerate().filter(|&entry| !is_overwritten(entry)).map(|(_, write)| write);
    let first = (candidates.clone().filter(|write| !anywhere.contains(&write.value.value)).find(is_new_there))
        .or_else(|| candidates.find(is_new_there));

    let first = match (first.map(|write| write.site).or(difference.after), difference.before) {
        (None, Some(site)) => remark(pair.before, Version::Before, site),
        (site, _) => remark(pair.after, Version::After, site.unwrap_or((pair.after.program.entry, 0))),
    };
    (first, None)
}

fn record(writes: &mut Vec<Write>, step: &Executed, lane: usize) {
    let in_lane = step.writes.iter().filter(|written| written.new.is_shared() || written.lanes >> lane & 1 != 0);
    if writes.len() < WRITES {
        writes.extend(in_lane.map(|written| Write {
            site: step.site,
            slot: written.slot,
            value: written.new.lane(lane),
        }));
    }
}

fn names(side: Side) -> Vec<Option<String>> {
    (0..side.program.slots.len() as u32).map(|slot| side.name(Slot(slot))).collect()
}
