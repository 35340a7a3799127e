//! Finds where the output has lost a value that the input keeps: at which spill or copy, and in which lanes.
//!
//! The instructions that compute are lined up in the two runs, up to the first that reads another value in the output.
//! That value is then followed back through the output's copies and spills. This is a guide, and no evidence.

use gcn_tv_semantics::concrete::{Bits, Executed, Input, LANES, Machine, Settings, Site, lanes_of};
use gcn_tv_semantics::program::{Op, Slot, Step};
use rustc_hash::FxHashMap;

use crate::side::Side;

/// The most steps of a run that are looked at.
const STEPS: usize = 1 << 18;

/// How many instructions in a row the output may have added, by computing values anew.
const LOOKAHEAD: usize = 8;

/// The instruction of the output that is to blame, and what it does.
pub(super) struct Loss {
    pub site: Site,
    pub cause: String,
}

/// An instruction that is no copy, with what it read in the lane of interest.
struct Use {
    time: usize,
    site: Site,
    reads: Vec<(Slot, Bits)>,
}

/// A write of the output. The masks are of lanes, and have all of them for a scalar.
struct Write {
    time: usize,
    site: Site,
    lanes: u64,
    /// Where the register had the lost value before.
    had_it: u64,
    /// For a copy, its source, the one lane that it reads if so, and where that had the lost value.
    source: Option<(Slot, Option<usize>, u64)>,
}

/// The register that a step copies to `target`, and the lane if it reads just one.
fn source_of(step: &Step, target: Slot) -> Option<(Slot, Option<usize>)> {
    let op = |value: gcn_tv_semantics::program::Value| &step.nodes[value.index()].op;
    let written = step.nodes.iter().find_map(|node| match node.op {
        Op::Write { cell, value, .. } if cell.slot == target => Some(value),
        _ => None,
    });
    match *op(written?) {
        Op::Carry { cell, .. } | Op::Read { cell, .. } => Some((cell.slot, None)),
        Op::AtLane { value, lane } => match (op(value), op(lane)) {
            (Op::Read { cell, .. }, &Op::Constant(lane)) => Some((cell.slot, Some(lane as usize % LANES))),
            _ => None,
        },
        _ => None,
    }
}

/// What a register held in a lane before a step.
fn earlier(executed: &Executed, slot: Slot, lane: usize) -> Bits {
    let written = executed.writes.iter().find(|written| written.slot == slot);
    written.map_or_else(|| executed.register(slot, lane), |written| written.old.lane(lane))
}

/// Runs a program, and shows each step with its number.
fn watch(
    side: Side,
    machine: &mut Machine,
    input: &mut Input,
    settings: Settings,
    mut see: impl FnMut(usize, &Step, &Executed),
) {
    let mut steps = FxHashMap::<Site, Vec<&Step>>::default();
    side.program.blocks.iter().flatten().for_each(|step| steps.entry(step.source).or_default().push(step));
    let (mut time, mut last, mut repeats) = (0, None, 0);
    machine.trace(input, settings, &mut |executed| {
        repeats = if last.replace(executed.site) == Some(executed.site) { repeats + 1 } else { 0 };
        time += 1;
        if let Some(step) = steps.get(&executed.site).and_then(|steps| steps.get(repeats)).filter(|_| time < STEPS) {
            see(time, step, executed);
        }
    });
}

fn uses(side: Side, machine: &mut Machine, input: &mut Input, settings: Settings, lane: usize) -> Vec<Use> {
    let mut uses = Vec::new();
    watch(side, machine, input, settings, |time, step, executed| {
        let is_copy = executed.writes.iter().any(|written| source_of(step, written.slot).is_some());
        let read = |node: &gcn_tv_semantics::program::Node| match node.op {
            Op::Read { cell, .. } | Op::Carry { cell, .. }
                if !node.per_lane || executed.exec.least() >> lane & 1 != 0 =>
            {
                Some((cell.slot, earlier(executed, cell.slot, lane)))
            }
            _ => None,
        };
        let reads: Vec<_> = step.nodes.iter().filter_map(read).collect();
        if !is_copy && !reads.is_empty() {
            uses.push(Use { time, site: executed.site, reads });
        }
    });
    uses
}

/// The loss behind a difference in `lane`, if a spill or a copy has a part in it.
pub(super) fn find(
    sides: [Side; 2],
    machines: &mut [Machine; 2],
    input: &mut Input,
    settings: [Settings; 2],
    lane: usize,
) -> Option<Loss> {
    let [expected, actual] = [0, 1].map(|side| uses(sides[side], &mut machines[side], input, settings[side], lane));
    let mut rest = &actual[..];
    let mut first_wrong = None;
    for old in &expected {
        let is_alike = |new: &Use| {
            sides[0].source.operation(old.site) == sides[1].source.operation(new.site)
                && old.reads.len() == new.reads.len()
        };
        let Some(at) = rest.iter().take(LOOKAHEAD).position(is_alike) else { continue };
        let new = &rest[at];
        rest = &rest[at + 1..];
        if let Some((x, y)) = old.reads.iter().zip(&new.reads).find(|(x, y)| x.1.conflicts(y.1) != 0) {
            first_wrong = Some((*x, y.0, new.time));
            break;
        }
    }
    let ((original, value), slot, time) = first_wrong?;

    let mut writes = FxHashMap::<Slot, Vec<Write>>::default();
    watch(sides[1], &mut machines[1], input, settings[1], |now, step, executed| {
        let holding = |slot| {
            (0..sides[1].program.wave_size as usize)
                .filter(|&lane| earlier(executed, slot, lane) == value)
                .fold(0, |all, lane| all | 1 << lane)
        };
        for written in executed.writes.iter().filter(|_| now < time) {
            let lanes = if written.new.is_shared() { u64::MAX } else { written.lanes };
            let source = source_of(step, written.slot).map(|(from, lane)| (from, lane, holding(from)));
            writes.entry(written.slot).or_default().push(Write {
                time: now,
                site: executed.site,
                lanes,
                had_it: holding(written.slot),
                source,
            });
        }
    });
    let name = sides[0].name(original)?;
    let (site, what) =
        blame(sides[1], &writes, (slot, lane, time), input.exec, sides[1].name(slot).as_ref() != Some(&name))?;
    Some(Loss { site, cause: format!("the input's {name} is lost: {what}") })
}

/// Follows what a register holds in a lane at some time back to the earliest write that could have kept the value.
fn blame(
    side: Side,
    writes: &FxHashMap<Slot, Vec<Write>>,
    start: (Slot, usize, usize),
    exec: u64,
    mut has_moved: bool,
) -> Option<(Site, String)> {
    let (mut next, mut culprit) = (Some(start), None);
    while let Some((slot, lane, time)) = next.take() {
        has_moved |= side.name(slot).is_none() || lane != start.1;
        let place = match (side.name(slot), side.program.slots[slot.index()].per_lane) {
            (Some(name), true) => format!("lane {lane} of {name}"),
            (Some(name), false) => name,
            (None, _) => "its spill slot".into(),
        };
        for write in writes.get(&slot).into_iter().flatten().rev().filter(|write| write.time < time) {
            let has = |lanes: u64| lanes >> lane & 1 != 0;
            if !has(write.lanes) {
                if write
                    .source
                    .is_some_and(|(from, _, had_it)| has(had_it) && side.program.slots[from.index()].per_lane)
                {
                    let off: Vec<String> =
                        lanes_of(exec & !write.lanes | 1 << lane).map(|lane| lane.to_string()).collect();
                    let lanes = if off.len() == 1 {
                        format!("lane {lane} is")
                    } else {
                        format!("lanes {} are", off.join(", "))
                    };
                    return has_moved.then(|| (write.site, format!("{lanes} off where this instruction copies it")));
                }
                continue;
            }
            if has(write.had_it) {
                culprit = Some((write.site, format!("this instruction overwrites it in {place}")));
            } else if culprit.is_none() && write.source.is_none() && (slot, lane, time) != start {
                culprit = Some((write.site, format!("what this instruction puts in {place} is read in its place")));
            }
            next = write.source.map(|(from, read, _)| (from, read.unwrap_or(lane), write.time));
            break;
        }
    }
    culprit.filter(|_| has_moved)
}
