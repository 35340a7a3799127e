//! What is worked out once for a program: the order of its blocks, and which registers matter where.

use std::collections::BTreeMap;

use gcn_tv_mir::BlockId;
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::program::{Cell, Op, Origin, Part, Program, Slot, Step, Value};
use gcn_tv_semantics::symbolic::Plan;

use super::Point;

/// How much of a register a state should keep.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Nothing,
    /// The active lanes will be written before they are read, but those that wait may not be.
    Waiting,
    All,
}

/// The registers from which a bit can get into EXEC and switch a lane on: for a scalar one 1, else a mask of its lanes.
pub(super) type Enablers = BTreeMap<Slot, u64>;

#[derive(Clone, Copy)]
struct Usage {
    per_lane: bool,
    is_physical: bool,
    /// Whether it is read on lanes that are not active.
    is_read_across: bool,
    /// The position up to which no write of it can have run.
    birth: u32,
    /// The position after which no read of it can follow.
    horizon: u32,
}

pub(super) struct Survey {
    /// By block, its place in an order that is topological but for loops, each of which is in one piece.
    positions: Vec<u32>,
    /// By block, how many points at which a run may stop lie in earlier ones.
    orders: Vec<u32>,
    size: usize,
    successors: Vec<Vec<BlockId>>,
    predecessors: Vec<Vec<BlockId>>,
    /// By block, the slots that some path reads before it writes them, in order.
    live: Vec<Vec<Slot>>,
    usages: Vec<Usage>,
    /// The slots that may be [unborn](Self::is_unborn), by their birth.
    births: Vec<(u32, Slot)>,
}

/// The index of the one lane that `lanes` stands for.
pub(super) fn single_lane(step: &Step, lanes: Value) -> Option<u8> {
    let Op::Apply(Operator::Equal, args) = &step.nodes[lanes.index()].op else { return None };
    match (&step.nodes[args[0].index()].op, &step.nodes[args[1].index()].op) {
        (Op::Lane, &Op::Constant(index)) => u8::try_from(index).ok().filter(|&index| index < 64),
        _ => None,
    }
}

fn halves(cell: Cell) -> std::ops::Range<usize> {
    let first = cell.slot.index() * 2;
    first + usize::from(cell.part == Part::High)..first + 2 - usize::from(cell.part == Part::Low)
}

impl Survey {
    pub fn new(program: &Program) -> Self {
        let targets = |steps: &Vec<Step>| {
            let ops = steps.iter().flat_map(|step| &step.nodes).map(|node| &node.op);
            ops.filter_map(|op| if let Op::Jump { to, .. } = *op { Some(to) } else { None }).collect()
        };
        let successors: Vec<Vec<BlockId>> = program.blocks.iter().map(targets).collect();
        let mut predecessors = vec![Vec::new(); successors.len()];
        for (from, targets) in (0..).map(BlockId).zip(&successors) {
            targets.iter().for_each(|to| predecessors[to.index()].push(from));
        }
        let (positions, extents) = order(program);
        let mut blocks: Vec<usize> = (0..positions.len()).collect();
        blocks.sort_by_key(|&block| positions[block]);
        let (mut orders, mut count) = (vec![0; blocks.len()], 0);
        for block in blocks {
            orders[block] = count;
            count += program.blocks[block].len() as u32 + 1;
        }
        let mut survey = Self {
            positions,
            orders,
            size: count as usize,
            successors,
            predecessors,
            live: Vec::new(),
            usages: Vec::new(),
            births: Vec::new(),
        };
        survey.find_usages(program, &extents);
        let may_be_unborn =
            (0..).map(Slot).zip(&survey.usages).filter(|(_, usage)| usage.is_read_across && !usage.is_physical);
        survey.births = may_be_unborn.map(|(slot, usage)| (usage.birth, slot)).collect();
        survey.births.sort_unstable();
        survey
    }

    fn find_usages(&mut self, program: &Program, extents: &[[u32; 2]]) {
        let unused = |info: &gcn_tv_semantics::program::SlotInfo| Usage {
            per_lane: info.per_lane,
            is_physical: matches!(info.origin, Origin::Physical(_)),
            is_read_across: false,
            birth: u32::MAX,
            horizon: 0,
        };
        self.usages = program.slots.iter().map(unused).collect();
        // For each half of a slot, the blocks that read it first, and those that write it first.
        let (mut reading, mut writing) =
            (vec![Vec::new(); self.usages.len() * 2], vec![Vec::new(); self.usages.len() * 2]);
        let mut last_met = vec![usize::MAX; reading.len()];
        for (block, steps) in program.blocks.iter().enumerate() {
            let mut may_have_left = false;
            for (step, node) in steps.iter().flat_map(|step| step.nodes.iter().map(move |node| (step, node))) {
                let is = |lanes: Value, test: fn(&Op) -> bool| test(&step.nodes[lanes.index()].op);
                let (cell, first_met) = match node.op {
                    Op::Read { cell, lanes } | Op::Carry { cell, lanes } => {
                        let usage = &mut self.usages[cell.slot.index()];
                        usage.horizon = usage.horizon.max(extents[block][1]);
                        usage.is_read_across |= usage.per_lane && !is(lanes, |op| matches!(op, Op::Active));
                        (cell, &mut reading)
                    }
                    Op::Write { cell, lanes, .. } => {
                        let usage = &mut self.usages[cell.slot.index()];
                        usage.birth = usage.birth.min(extents[block][0]);
                        if may_have_left || !is(lanes, |op| matches!(op, Op::Active | Op::Constant(1))) {
                            continue;
                        }
                        (cell, &mut writing)
                    }
                    _ => {
                        may_have_left |= matches!(node.op, Op::Jump { .. });
                        continue;
                    }
                };
                for half in halves(cell).filter(|&half| std::mem::replace(&mut last_met[half], block) != block) {
                    first_met[half].push(block);
                }
            }
        }
        self.live = vec![Vec::new(); program.blocks.len()];
        let mut last_reached = vec![usize::MAX; program.blocks.len()];
        for (half, (mut pending, writing)) in reading.into_iter().zip(writing).enumerate() {
            pending.iter().chain(&writing).for_each(|&block| last_reached[block] = half);
            let slot = Slot(half as u32 / 2);
            while let Some(block) = pending.pop() {
                if self.live[block].last() != Some(&slot) {
                    self.live[block].push(slot);
                }
                let earlier = self.predecessors[block].iter().map(|from| from.index());
                pending.extend(earlier.filter(|&from| std::mem::replace(&mut last_reached[from], half) != half));
            }
        }
    }

    /// A bound on the number of steps.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn is_join(&self, block: BlockId) -> bool {
        self.predecessors[block.index()].len() > 1
    }

    /// A number for a point, which grows along every edge but those that close a loop.
    pub fn order(&self, point: Point) -> u32 {
        self.orders[point.block.index()] + point.step
    }

    /// Whether a path from `point` may read a slot before it writes it.
    pub fn is_live(&self, slot: Slot, point: Point) -> bool {
        point.step > 0 || Slot::EXEC.contains(&slot) || self.live[point.block.index()].binary_search(&slot).is_ok()
    }

    pub fn is_per_lane(&self, slot: Slot) -> bool {
        self.usages[slot.index()].per_lane
    }

    pub fn need(&self, slot: Slot, point: Point) -> Need {
        let usage = self.usages[slot.index()];
        match usage.per_lane {
            _ if Slot::EXEC.contains(&slot) => Need::All,
            _ if self.positions[point.block.index()] > usage.horizon => Need::Nothing,
            _ if self.is_live(slot, point) => Need::All,
            false => Need::Nothing,
            // Once the branches around regions without lanes are gone, no edge leads the way that a waiting lane takes.
            true if usage.is_physical || usage.is_read_across => Need::All,
            true => Need::Waiting,
        }
    }

    /// Whether a slot is surely still undefined at `point`, and that matters to a read of inactive lanes.
    pub fn is_unborn(&self, slot: Slot, point: Point) -> bool {
        let usage = self.usages[slot.index()];
        usage.is_read_across && !usage.is_physical && self.age(point) <= usage.birth
    }

    /// The slots that are unborn at the first point, and no longer at the second.
    pub fn born_between(&self, points: [Point; 2]) -> impl Iterator<Item = Slot> {
        let [first, end] = points.map(|point| self.births.partition_point(|birth| birth.0 < self.age(point)));
        self.births[first..end.max(first)].iter().map(|birth| birth.1)
    }

    fn age(&self, point: Point) -> u32 {
        self.positions[point.block.index()] + point.step.min(1)
    }

    /// The enablers at the start of each block.
    pub fn enablers(&self, program: &Program) -> Vec<Enablers> {
        let mut enablers = vec![Enablers::new(); program.blocks.len()];
        let mut pending: std::collections::BTreeSet<_> = self.positions.iter().copied().zip(0usize..).collect();
        while let Some((_, block)) = pending.pop_last() {
            let mut found = Enablers::new();
            for (&slot, &lanes) in self.successors[block].iter().flat_map(|to| &enablers[to.index()]) {
                *found.entry(slot).or_default() |= lanes;
            }
            program.blocks[block].iter().rev().for_each(|step| step_back(program, step, &mut found));
            // Growing only keeps this finite.
            let before = enablers[block].clone();
            found.into_iter().for_each(|(slot, lanes)| *enablers[block].entry(slot).or_default() |= lanes);
            if enablers[block] != before {
                pending
                    .extend(self.predecessors[block].iter().map(|from| (self.positions[from.index()], from.index())));
            }
        }
        enablers
    }
}

/// The position of each block, and the first and the last position of the outermost loop around it.
fn order(program: &Program) -> (Vec<u32>, Vec<[u32; 2]>) {
    let blocks = || (0..program.blocks.len() as u32).map(BlockId);
    let Ok(plan) = Plan::new(program) else {
        let positions = blocks().map(|block| if block == program.entry { 1 } else { block.0 + 2 }).collect();
        return (positions, vec![[0, u32::MAX]; program.blocks.len()]);
    };
    let positions: Vec<u32> = blocks().map(|block| plan.position(block) as u32 + 1).collect();
    let mut extents: Vec<[u32; 2]> = positions.iter().map(|&position| [position; 2]).collect();
    for body in (0..plan.loop_count()).map(|index| plan.blocks_of_loop(index)) {
        let within = || body.iter().map(|block| positions[block.index()]);
        // A write in a loop may have run before its header does.
        let (first, last) = (within().min().unwrap_or(1) - 1, within().max().unwrap_or(0));
        for block in &body {
            let extent = &mut extents[block.index()];
            *extent = [extent[0].min(first), extent[1].max(last)];
        }
    }
    (positions, extents)
}

/// Turns the enablers after a step into those before it.
fn step_back(program: &Program, step: &Step, enablers: &mut Enablers) {
    let mut sources = Vec::new();
    for node in &step.nodes {
        let Op::Write { cell, value, lanes } = node.op else { continue };
        let written = single_lane(step, lanes).map_or(u64::MAX, |lane| 1 << lane);
        let mut wanted = u64::from(Slot::EXEC.contains(&cell.slot));
        if let Some(held) = enablers.get_mut(&cell.slot) {
            wanted |= *held & written;
            *held &= !written;
        }
        sources.extend((wanted != 0).then_some((value, wanted)));
    }
    enablers.retain(|_, lanes| *lanes != 0);
    // The first lane of a mask is sought to read or write it, so it matters which lanes the mask can have.
    sources.extend(step.nodes.iter().filter_map(|node| match &node.op {
        Op::Apply(Operator::TrailingZeros, args) if !node.per_lane => Some((args[0], 1)),
        _ => None,
    }));
    let mut seen = vec![false; if sources.is_empty() { 0 } else { step.nodes.len() }];
    while let Some((value, wanted)) = sources.pop() {
        match &step.nodes[value.index()].op {
            _ if std::mem::replace(&mut seen[value.index()], true) => {}
            Op::Read { cell, lanes } | Op::Carry { cell, lanes } if !Slot::EXEC.contains(&cell.slot) => {
                let lanes = match single_lane(step, *lanes) {
                    _ if !program.slots[cell.slot.index()].per_lane => 1,
                    Some(lane) => 1 << lane,
                    None => wanted,
                };
                *enablers.entry(cell.slot).or_default() |= lanes;
            }
            Op::Apply(Operator::Or | Operator::Xor | Operator::Extract(_) | Operator::Concat, args) => {
                sources.extend(args.iter().map(|&arg| (arg, wanted)));
            }
            Op::AtLane { value, .. } => sources.push((*value, wanted)),
            _ => {}
        }
    }
}
