//! Lays a program out for running.
//!
//! Constants, reads of whole registers and the halves of wide values cost nothing at run time: their users name the
//! storage that they already have. Every other node gets a temporary, which the next step uses again.

use rustc_hash::FxHashMap;

use super::bits::{Bits, Function};
use super::executable::{Code, CoreCall, EventCall, Executable, Kernel, Lanewise, Operation, Shortcut, Transfer};
use super::record::Site;
use super::storage::{Place, Shape};
use crate::float::{Format, mode};
use crate::operator::{Operator, ones};
use crate::program::{Access, Cell, Class, Given, Node, Op, Part, Program, Slot, Space, Step, Value};

impl<'p> Executable<'p> {
    /// Lays out `program`.
    pub fn new(program: &'p Program) -> Self {
        let lane = Place { index: 0, shape: Shape::Narrow, width: 32 };
        let words = vec![Bits::default(); Place::ACTIVE.at() + 1];
        let executable = Self {
            program,
            blocks: Vec::new(),
            slots: Vec::new(),
            words,
            rows: 1,
            constant_rows: Vec::new(),
            givens: Vec::new(),
            lane,
        };
        let mut compiler = Compiler {
            executable,
            constants: FxHashMap::default(),
            constant_rows: FxHashMap::default(),
            givens: FxHashMap::default(),
            temporaries: Default::default(),
            next_write: vec![NEVER; program.slots.len()],
            notes: Vec::new(),
            step_start: 0,
            is_serial: false,
            operations: Vec::new(),
        };
        for slot in &program.slots {
            let place = compiler.allocate(if slot.per_lane { Shape::Narrow } else { Shape::Shared }, 32);
            compiler.executable.slots.push(place);
        }
        for steps in &program.blocks {
            compiler.operations.reserve(4 * steps.len());
            let steps = steps.iter().map(|step| compiler.step(step)).collect();
            let operations = std::mem::take(&mut compiler.operations);
            compiler.executable.blocks.push(Code { operations, steps });
        }
        compiler.executable
    }
}

const NEVER: u32 = u32::MAX;

/// What is known of one node of the step.
#[derive(Clone, Copy)]
struct Note {
    place: Place,
    /// The last node that uses it; 0 if none does.
    last_use: u32,
    uses: u32,
    /// Something depends on it in inactive lanes.
    needs_all_lanes: bool,
    /// It is a condition that no inactive lane meets.
    within_active: bool,
    /// It reads a register that is written before its last use.
    overwritten: bool,
}

/// Storage that each step uses anew.
#[derive(Default)]
struct Pool {
    indices: Vec<u32>,
    used: usize,
}

struct Compiler<'p> {
    executable: Executable<'p>,
    constants: FxHashMap<u64, u32>,
    constant_rows: FxHashMap<u32, u32>,
    givens: FxHashMap<&'p Given, Place>,
    /// By shape.
    temporaries: [Pool; 4],
    /// For each slot, the next node of the step that writes it.
    next_write: Vec<u32>,
    notes: Vec<Note>,
    /// Where the operations of the step start.
    step_start: usize,
    /// The step is an atomic, whose writes are put off.
    is_serial: bool,
    operations: Vec<Operation<'p>>,
}

impl<'p> Compiler<'p> {
    fn allocate(&mut self, shape: Shape, width: u8) -> Place {
        let Executable { words, rows, .. } = &mut self.executable;
        let index = if matches!(shape, Shape::Shared | Shape::Mask) {
            words.push(Bits::default());
            words.len() - 1
        } else {
            std::mem::replace(rows, *rows + if shape == Shape::Wide { 2 } else { 1 })
        };
        Place { index: index as u32, shape, width }
    }

    fn temporary(&mut self, per_lane: bool, width: u8) -> Place {
        let shape = Shape::of(per_lane, width);
        self.temporary_of(shape, width)
    }

    fn temporary_of(&mut self, shape: Shape, width: u8) -> Place {
        let pool = &self.temporaries[shape as usize];
        if pool.used == pool.indices.len() {
            let place = self.allocate(shape, width);
            self.temporaries[shape as usize].indices.push(place.index);
        }
        let pool = &mut self.temporaries[shape as usize];
        pool.used += 1;
        Place { index: pool.indices[pool.used - 1], shape, width }
    }

    fn constant(&mut self, value: u64, width: u8) -> Place {
        let words = &mut self.executable.words;
        let index = *self.constants.entry(value).or_insert_with(|| {
            words.push(Bits::known(value));
            words.len() as u32 - 1
        });
        Place { index, shape: Shape::Shared, width }
    }

    fn given(&mut self, given: &'p Given, width: u8) -> Place {
        if !self.givens.contains_key(given) {
            let place = self.allocate(Shape::Shared, width);
            self.givens.insert(given, place);
            self.executable.givens.push((given, place));
        }
        self.givens[given]
    }

    fn place(&self, value: Value) -> Place {
        self.notes[value.index()].place
    }

    fn places(&self, values: &[Value]) -> Vec<Place> {
        values.iter().map(|&value| self.place(value)).collect()
    }

    fn copy(&mut self, from: Place, shape: Shape) -> Place {
        let to = self.temporary_of(shape, from.width);
        self.operations.push(Operation::Convert { to, from });
        to
    }

    fn shaped(&mut self, from: Place, shape: Shape) -> Place {
        match self.constant_in(from) {
            _ if from.shape == shape => from,
            Some(value) if shape == Shape::Narrow => {
                let Executable { rows, constant_rows, .. } = &mut self.executable;
                let index = *self.constant_rows.entry(value as u32).or_insert_with(|| {
                    constant_rows.push((*rows as u32, value as u32));
                    std::mem::replace(rows, *rows + 1) as u32
                });
                Place { index, shape, width: from.width }
            }
            _ => self.copy(from, shape),
        }
    }

    fn constant_in(&self, place: Place) -> Option<u64> {
        let value = self.executable.words.get(place.at()).filter(|_| place.shape == Shape::Shared)?.value;
        (self.constants.get(&value) == Some(&place.index)).then_some(value)
    }

    fn shortcut(&self, kernel: Kernel, to: Place, args: [Place; 3]) -> Operation<'p> {
        let absent_lanes = !ones(self.executable.program.wave_size as u8);
        Operation::Shortcut(Shortcut {
            kernel,
            to: to.index,
            args: args.map(|arg| arg.index),
            replaces: 1,
            absent_lanes,
        })
    }

    /// A shortcut for a lanewise function, if there is one.
    fn shortcut_for(&self, &Lanewise { function, to, args, active_only }: &Lanewise) -> Option<Operation<'p>> {
        if !active_only || (function.width, function.source_width) != (32, 32) {
            return None;
        }
        let (kernel, count) = match function.operator {
            Operator::Float(operator) if operator.format == Format::F32 && operator.source_count() > 1 => {
                let mode = self.constant_in(args[operator.source_count()]).filter(|mode| mode & mode::ROUNDING == 0)?;
                let flushes = !mode & (mode::INPUT_DENORMALS | mode::OUTPUT_DENORMALS) != 0;
                (Kernel::Float { function: operator.function, flushes }, operator.source_count())
            }
            Operator::Float(_) => return None,
            operator => (Kernel::Integer(operator), if args[1] == Place::ZERO { 1 } else { 2 }),
        };
        Some(self.shortcut(kernel, to, std::array::from_fn(|index| args[index.min(count - 1)])))
    }

    fn step(&mut self, step: &'p Step) -> std::ops::Range<usize> {
        (self.step_start, self.is_serial) = (self.operations.len(), false);
        self.temporaries.iter_mut().for_each(|pool| pool.used = 0);
        let writes_exec = self.analyse(&step.nodes);
        let mut serial = None;
        for (index, node) in step.nodes.iter().enumerate() {
            if self.notes[index].last_use == 0 && !has_effect(&node.op) {
                continue;
            }
            if let Some(place) = self.node(step, index, writes_exec) {
                self.notes[index].place = place;
            }
            if let Op::Event(event) = &node.op
                && event.kind.is_atomic()
            {
                self.is_serial = true;
                serial = Some((self.operations.len(), self.place(event.lanes)));
            }
        }
        if let Some((first, lanes)) = serial {
            let is_write = |operation: &Operation| matches!(operation, Operation::Write { .. });
            let (writes, body): (Vec<_>, Vec<_>) = self.operations.drain(first..).partition(is_write);
            self.operations.push(Operation::Serial { lanes, body: body.into() });
            self.operations.extend(writes);
        }
        self.step_start..self.operations.len()
    }

    /// Fills in the notes, but for their places. Returns whether the step writes EXEC.
    fn analyse(&mut self, nodes: &[Node]) -> bool {
        let written = |node: &Node| match node.op {
            Op::Write { cell, .. } => Some(cell.slot),
            _ => None,
        };
        let writes_exec = nodes.iter().filter_map(written).any(|slot| Slot::EXEC.contains(&slot));
        let notes = &mut self.notes;
        notes.clear();
        for node in nodes {
            let within_active = match &node.op {
                Op::Active => !writes_exec,
                Op::Apply(Operator::And, args) => args.iter().any(|arg| notes[arg.index()].within_active),
                _ => false,
            };
            notes.push(Note {
                place: Place::ZERO,
                last_use: 0,
                uses: 0,
                needs_all_lanes: false,
                within_active,
                overwritten: false,
            });
        }
        for (index, node) in nodes.iter().enumerate().rev() {
            let note = notes[index];
            match node.op {
                Op::Write { cell, .. } => self.next_write[cell.slot.index()] = index as u32,
                Op::Read { cell, .. } | Op::Carry { cell, .. } => {
                    notes[index].overwritten = self.next_write[cell.slot.index()] < note.last_use;
                }
                _ if note.last_use == 0 && !has_effect(&node.op) => continue,
                _ => {}
            }
            let guard = guard_of(&node.op, notes).filter(|guard| notes[guard.index()].within_active);
            let same_lane = matches!(node.op, Op::Apply(..) | Op::Loosen { .. } | Op::Result(..))
                || matches!(&node.op, Op::Core(core) if core.across.is_none());
            // A shared result is computed in lane 0, active or not.
            let needs_all_lanes = note.needs_all_lanes || !same_lane || !node.per_lane && node.width > 0;
            for_each_operand(&node.op, |operand| {
                let operand_note = &mut notes[operand.index()];
                operand_note.uses += 1;
                operand_note.last_use = operand_note.last_use.max(index as u32);
                operand_note.needs_all_lanes |= needs_all_lanes && guard.is_none_or(|guard| guard == operand);
            });
        }
        nodes.iter().filter_map(written).for_each(|slot| self.next_write[slot.index()] = NEVER);
        writes_exec
    }

    /// Emits a node, and returns where its value is, unless that is settled elsewhere.
    fn node(&mut self, step: &'p Step, index: usize, writes_exec: bool) -> Option<Place> {
        let &Node { ref op, width, per_lane } = &step.nodes[index];
        let (note, site) = (self.notes[index], step.source);
        let operation = match *op {
            Op::Constant(value) => return Some(self.constant(value, width)),
            Op::Lane => return Some(self.executable.lane),
            Op::Active if writes_exec => return Some(self.copy(Place::ACTIVE, Shape::Mask)),
            Op::Active => return Some(Place::ACTIVE),
            Op::Given(ref given) => return Some(self.given(given, width)),
            Op::Apply(operator, ref args) => {
                let args = std::array::from_fn(|index| args.get(index).map_or(Place::ZERO, |&arg| self.place(arg)));
                return Some(self.apply(operator, width, args, !note.needs_all_lanes));
            }
            Op::Read { cell, .. } | Op::Carry { cell, .. } => {
                let slot = self.executable.slots[cell.slot.index()];
                return Some(match cell.part {
                    Part::Whole if note.overwritten => self.copy(slot, slot.shape),
                    Part::Whole => slot,
                    Part::Low => self.half(slot, 0, !note.needs_all_lanes),
                    Part::High => self.half(slot, 16, !note.needs_all_lanes),
                });
            }
            Op::Either(ref forms) => return Some(self.copy(self.place(forms[0]), Shape::of(per_lane, width))),
            Op::Relax { value, .. } => return Some(self.copy(self.place(value), Shape::of(per_lane, width))),
            Op::Undefined(_) | Op::Arbitrary(_) => Operation::Undefine { to: self.temporary(per_lane, width) },
            Op::Loosen { value, when, bits } => {
                let (value, when) = (self.place(value), self.place(when));
                let shared = value.shape == Shape::Shared && when.shape == Shape::Shared;
                let value = self.copy(value, if shared { Shape::Shared } else { Shape::per_lane(width) });
                Operation::Loosen { value, when, bits }
            }
            Op::Write { cell, value, lanes } => {
                self.write(cell, value, lanes);
                return None;
            }
            Op::MaskBit { halves, .. } => {
                Operation::MaskBit { to: self.temporary(true, 1), halves: halves.map(|half| self.place(half)) }
            }
            Op::Ballot { condition, high } => {
                Operation::Ballot { to: self.temporary(false, 32), condition: self.place(condition), high }
            }
            Op::AtLane { value, lane } => {
                let lane = self.place(lane);
                let to = self.temporary(lane.shape != Shape::Shared, width);
                Operation::AtLane { to, value: self.place(value), lane }
            }
            Op::Core(ref core) => {
                let (args, across) = (self.places(&core.args), core.across.map(|lanes| self.place(lanes)));
                let (results, active_only) = (self.results(step, index), !note.needs_all_lanes);
                Operation::Core(Box::new(CoreCall { core, args, across, active_only, results }))
            }
            Op::Result(..) | Op::Claim { .. } => return None,
            Op::Load(ref access) => {
                let data = self.temporary(per_lane, width);
                Operation::Load(self.transfer(site, access, data))
            }
            Op::Store(ref access, value) => Operation::Store(self.transfer(site, access, self.place(value))),
            Op::Event(ref event) => {
                let (args, lanes) = (self.places(&event.args), self.place(event.lanes));
                Operation::Event(Box::new(EventCall { site, event, args, lanes, results: self.results(step, index) }))
            }
            Op::Assume { holds, lanes, assumption } => {
                Operation::Assume { holds: self.place(holds), lanes: self.place(lanes), assumption, site }
            }
            Op::Jump { when, to } => Operation::Jump { when: self.place(when), to, site },
            Op::Stop { when } => Operation::Stop { when: self.place(when), site },
        };
        let result = match operation {
            Operation::Undefine { to }
            | Operation::Loosen { value: to, .. }
            | Operation::MaskBit { to, .. }
            | Operation::Ballot { to, .. }
            | Operation::AtLane { to, .. } => Some(to),
            Operation::Load(ref transfer) => Some(transfer.data),
            _ => None,
        };
        self.operations.push(operation);
        result
    }

    fn half(&mut self, whole: Place, low: u8, active_only: bool) -> Place {
        self.apply(Operator::Extract(low), 16, [whole, Place::ZERO, Place::ZERO, Place::ZERO], active_only)
    }

    fn write(&mut self, cell: Cell, value: Value, lanes: Value) {
        let to = self.executable.slots[cell.slot.index()];
        let is_only_use = self.notes[value.index()].uses == 1;
        let (value, active_only) = (self.place(value), self.notes[lanes.index()].within_active);
        let halves = match cell.part {
            Part::Whole => None,
            Part::Low => Some((self.half(to, 16, active_only), value)),
            Part::High => Some((value, self.half(to, 0, active_only))),
        };
        let from = halves.map_or(value, |(high, low)| {
            self.apply(Operator::Concat, 32, [high, low, Place::ZERO, Place::ZERO], active_only)
        });
        let (from, lanes) = (self.shaped(from, to.shape), self.place(lanes));
        if lanes == Place::ACTIVE && to.shape == Shape::Narrow && !self.is_serial {
            match &mut self.operations[self.step_start..] {
                // A result that goes straight into its register needs no temporary.
                [.., Operation::Shortcut(shortcut), Operation::Lanes(lanewise)]
                    if lanewise.to == from && is_only_use =>
                {
                    (shortcut.to, shortcut.replaces) = (to.index, 2);
                }
                _ => self.operations.push(self.shortcut(Kernel::Copy, to, [from; 3])),
            }
        }
        self.operations.push(Operation::Write { slot: cell.slot, to, from, lanes });
    }

    fn apply(&mut self, operator: Operator, width: u8, mut args: [Place; 4], active_only: bool) -> Place {
        let function = Function { operator, width, source_width: args[0].width };
        if let (Operator::Extract(low @ (0 | 32)), Shape::Wide, 32) = (operator, args[0].shape, width)
            && low + width <= args[0].width
        {
            return Place { index: args[0].index + u32::from(low / 32), shape: Shape::Narrow, width };
        }
        let per_lane = args.iter().any(|arg| arg.shape != Shape::Shared);
        let to = self.temporary(per_lane, width);
        let operation = if !per_lane {
            Operation::Scalar { function, to, args: args.map(|arg| arg.index) }
        } else if width == 1 && args.iter().all(|arg| arg.width == 1) {
            Operation::Logic { function, to, args: [args[0], args[1], args[2]] }
        } else {
            let in_rows = match operator {
                Operator::Select => 1..3,
                // The mode comes last, and stays a word.
                Operator::Float(operator) => 0..operator.source_count(),
                _ => 0..2,
            };
            for arg in &mut args[in_rows] {
                if *arg != Place::ZERO {
                    *arg = self.shaped(*arg, if arg.width > 32 { Shape::Wide } else { Shape::Narrow });
                }
            }
            let lanewise = Lanewise { function, to, args, active_only };
            self.operations.extend(self.shortcut_for(&lanewise));
            Operation::Lanes(lanewise)
        };
        self.operations.push(operation);
        to
    }

    /// Gives a place to each result of the core or event at `index` that is used.
    fn results(&mut self, step: &Step, index: usize) -> Vec<(u32, Place)> {
        let mut results = Vec::new();
        for user in index + 1..=self.notes[index].last_use as usize {
            let Node { ref op, width, per_lane } = step.nodes[user];
            if let Op::Result(of, number) = *op
                && of.index() == index
            {
                self.notes[user].place = self.temporary(per_lane, width);
                results.push((number, self.notes[user].place));
            }
        }
        results
    }

    fn transfer(&mut self, site: Site, access: &Access, data: Place) -> Box<Transfer> {
        let selector = match access.space {
            Space::Flat(selector) => self.place(selector),
            _ => Place::ZERO,
        };
        let (address, lanes) = (self.place(access.address), self.place(access.lanes));
        let per_lane = [selector, address, lanes, data].iter().any(|place| place.shape != Shape::Shared);
        let &Access { space, policy, position, .. } = access;
        Box::new(Transfer { site, space, selector, address, lanes, data, per_lane, policy, position })
    }
}

fn has_effect(op: &Op) -> bool {
    use Op::{Assume, Event, Jump, Load, Stop, Store, Write};
    match op {
        Event(event) => event.signature.class != Class::Marker,
        _ => matches!(op, Write { .. } | Load(_) | Store(..) | Assume { .. } | Jump { .. } | Stop { .. }),
    }
}

/// The operand outside whose lanes the others make no difference.
fn guard_of(op: &Op, notes: &[Note]) -> Option<Value> {
    match op {
        Op::Write { lanes, .. } | Op::Assume { lanes, .. } => Some(*lanes),
        Op::Load(access) | Op::Store(access, _) => Some(access.lanes),
        Op::Apply(Operator::And, args) => args.iter().copied().find(|arg| notes[arg.index()].within_active),
        _ => None,
    }
}

/// Visits the values that running `op` needs.
fn for_each_operand(op: &Op, mut visit: impl FnMut(Value)) {
    let mut visit_all = |values: &[Value]| values.iter().copied().for_each(&mut visit);
    match op {
        Op::Constant(_) | Op::Lane | Op::Active | Op::Given(_) | Op::Undefined(_) | Op::Arbitrary(_) => {}
        Op::Read { .. } | Op::Carry { .. } | Op::Claim { .. } => {}
        Op::Apply(_, args) => visit_all(args),
        Op::Either(forms) => visit_all(&forms[..1]),
        Op::Relax { value, .. } => visit_all(&[*value]),
        Op::MaskBit { halves, .. } => visit_all(halves),
        Op::Loosen { value: a, when: b, .. }
        | Op::Write { value: a, lanes: b, .. }
        | Op::AtLane { value: a, lane: b }
        | Op::Assume { holds: a, lanes: b, .. } => visit_all(&[*a, *b]),
        Op::Ballot { condition: a, .. } | Op::Result(a, _) | Op::Jump { when: a, .. } | Op::Stop { when: a } => {
            visit_all(&[*a]);
        }
        Op::Core(core) => {
            visit_all(&core.args);
            visit_all(core.across.as_slice());
        }
        Op::Event(event) => {
            visit_all(&event.args);
            visit_all(&[event.lanes]);
        }
        Op::Load(access) | Op::Store(access, _) => {
            visit_all(&[access.address, access.lanes]);
            if let Space::Flat(selector) = access.space {
                visit_all(&[selector]);
            }
            if let Op::Store(_, value) = op {
                visit_all(&[*value]);
            }
        }
    }
}
