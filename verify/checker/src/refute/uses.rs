//! What a function uses each of its inputs for.
//!
//! Noise takes a real kernel nowhere: its bounds checks fail, its loops never end, and its floats overflow. So each use
//! is traced back, through copies and address arithmetic, to the registers and loads that feed it. This only steers
//! the search, and may be wrong.

use gcn_tv_mir::PhysReg;
use gcn_tv_semantics::concrete::Reader;
use gcn_tv_semantics::float::{FloatFunction, Format};
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::program::{Access, Op, Origin, Part, Space, Step, Value};
use rustc_hash::FxHashMap;

use crate::side::Side;

/// How often the program is walked. Uses travel one loop further back each time.
const WALKS: usize = 2;

/// The most pairs of a register and a block whose uses are kept apart.
const MAX_ENTRIES: usize = 1 << 25;

/// What a value is used as. Where there are several uses, the later in this list wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Use {
    /// A count, an index, or anything else.
    #[default]
    Integer,
    /// A bit for each lane.
    Mask,
    /// One or two halves.
    Half,
    Single,
    /// A double, or its low dword.
    Double,
    DoubleHigh,
    /// An address, or its low dword.
    Address,
    AddressHigh,
    /// The third dword of a descriptor.
    BufferSize,
    /// The fourth.
    BufferFlags,
}

/// The first dwords of a descriptor.
const DESCRIPTOR: [Use; 4] = [Use::Address, Use::AddressHigh, Use::BufferSize, Use::BufferFlags];

/// What one piece of a load gives.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Loaded {
    pub used_as: Use,
    /// The whole wave shares it, as it does a kernel's arguments.
    pub is_scalar: bool,
}

/// The uses of a function's inputs.
#[derive(Default)]
pub(super) struct Uses {
    pub registers: FxHashMap<PhysReg, Use>,
    pub loads: FxHashMap<Reader, Loaded>,
}

impl Uses {
    pub fn of(side: Side) -> Self {
        let (program, unused) = (side.program, vec![Use::Integer; side.program.slots.len()]);
        // An allocator gives one register to many values, whose uses must be kept apart.
        let by_value = side.facts.is_allocated && program.slots.len() * program.blocks.len() <= MAX_ENTRIES;
        let mut on_entry = vec![Vec::new(); program.blocks.len()];
        let mut walk = Walk { slots: unused.clone(), nodes: Vec::new(), by_value, uses: Self::default() };
        for _ in 0..WALKS {
            for (block, steps) in program.blocks.iter().enumerate().rev() {
                if by_value {
                    walk.slots.clone_from(&unused);
                    for node in steps.iter().flat_map(|step| &step.nodes) {
                        if let Op::Jump { to, .. } = node.op {
                            let later = walk.slots.iter_mut().zip(&on_entry[to.index()]);
                            later.for_each(|(own, &there)| *own = Use::max(*own, there));
                        }
                    }
                }
                steps.iter().rev().for_each(|step| walk.step(side, step));
                if by_value {
                    on_entry[block].clone_from(&walk.slots);
                }
            }
        }
        if by_value {
            walk.slots = on_entry.swap_remove(program.entry.index());
        }
        for (slot, used_as) in side.program.slots.iter().zip(walk.slots) {
            if let Origin::Physical(register) = slot.origin {
                walk.uses.registers.insert(register, used_as);
            }
        }
        walk.uses
    }
}

struct Walk {
    slots: Vec<Use>,
    /// Of the step at hand.
    nodes: Vec<Use>,
    /// Whether a write ends the uses of its register.
    by_value: bool,
    uses: Uses,
}

impl Walk {
    fn mark(&mut self, value: Value, used_as: Use) {
        self.nodes[value.index()] = self.nodes[value.index()].max(used_as);
    }

    fn step(&mut self, side: Side, step: &Step) {
        self.nodes.clear();
        self.nodes.resize(step.nodes.len(), Use::Integer);
        for (index, node) in step.nodes.iter().enumerate().rev() {
            let used_as = self.nodes[index];
            match &node.op {
                Op::Write { cell, value, .. } => {
                    self.mark(*value, self.slots[cell.slot.index()]);
                    if self.by_value && cell.part == Part::Whole {
                        self.slots[cell.slot.index()] = Use::Integer;
                    }
                }
                Op::Read { cell, .. } | Op::Carry { cell, .. } => {
                    let in_descriptor =
                        side.descriptor_dword(step.source, cell.slot).and_then(|dword| DESCRIPTOR.get(dword).copied());
                    let slot = &mut self.slots[cell.slot.index()];
                    *slot = (*slot).max(in_descriptor.unwrap_or(used_as));
                }
                Op::Load(access) => {
                    let reader = Reader { site: step.source, position: access.position };
                    self.uses.loads.insert(reader, Loaded { used_as, is_scalar: !node.per_lane });
                    self.address(access);
                }
                Op::Store(access, _) => self.address(access),
                Op::MaskBit { halves, .. } => halves.iter().for_each(|&half| self.mark(half, Use::Mask)),
                Op::Loosen { value, .. } | Op::AtLane { value, .. } => self.mark(*value, used_as),
                Op::Apply(operator, args) => self.apply(*operator, args, node.width, used_as),
                _ => {}
            }
        }
    }

    fn address(&mut self, access: &Access) {
        if access.space != Space::Image {
            self.mark(access.address, Use::Address);
        }
    }

    fn apply(&mut self, operator: Operator, args: &[Value], width: u8, used_as: Use) {
        let is_address = matches!(used_as, Use::Address | Use::AddressHigh);
        match (operator, used_as) {
            (Operator::Float(operator), _) => {
                let used_as = match operator.format {
                    Format::F16 | Format::Bf16 => Use::Half,
                    Format::F32 => Use::Single,
                    Format::F64 => Use::Double,
                };
                let count = if operator.function == FloatFunction::Scale { 1 } else { operator.float_source_count() };
                args[..count].iter().for_each(|&arg| self.mark(arg, used_as));
            }
            (_, Use::Integer) => {}
            (Operator::Concat, Use::Address | Use::Double) if width > 33 => {
                self.mark(args[0], if is_address { Use::AddressHigh } else { Use::DoubleHigh });
                self.mark(args[1], used_as);
            }
            (Operator::Extract(32), Use::AddressHigh) => self.mark(args[0], Use::Address),
            (Operator::Extract(32), Use::DoubleHigh) => self.mark(args[0], Use::Double),
            (Operator::Select, _) => args[1..].iter().for_each(|&arg| self.mark(arg, used_as)),
            (Operator::Add | Operator::Subtract, _) if !is_address => {}
            (Operator::Add | Operator::Subtract | Operator::And | Operator::Or | Operator::Xor, _)
            | (Operator::Concat | Operator::Extract(_), _)
                if width > 1 =>
            {
                args.iter().for_each(|&arg| self.mark(arg, used_as));
            }
            _ => {}
        }
    }
}
