//! Proves an output that is its input without some instructions that nothing needs, and with other liveness flags.
//!
//! **The idea.** In each block, the output's steps are a subsequence of the input's. Those are *kept*: each comes from
//! the same instruction, and has the same operations on corresponding registers. The others are *erased*.
//!
//! **Why it is sound.** An erased step has no effect but on registers, and no kept step can read what it wrote. So,
//! by induction over a run, kept steps see equal values in both programs, and do and claim the same. That needs no
//! assumption. `killed` and `dead` mean nothing to a program, and are for [`legality`](crate::legality) to judge.

use gcn_tv_mir::{Function, Likeness};
use gcn_tv_semantics::program::{Cell, Node, Op, Origin, Part, Program, Slot, Step};

use crate::mir_side::inst_at;

/// Whether the output refines the input in this way.
pub(crate) fn holds(functions: [&Function; 2], programs: &[Program; 2]) -> bool {
    let outline = |program: &Program| (program.wave_size, program.entry, program.blocks.len());
    if outline(&programs[0]) != outline(&programs[1]) || !Likeness::new(functions[0], functions[1]).is_verbatim() {
        return false;
    }
    let (mut partners, mut flow) = (Partners::new(programs), Flow::new(&programs[0]));
    for (before, after) in programs[0].blocks.iter().zip(&programs[1].blocks) {
        let mut rest = after.iter().peekable();
        flow.enter_block();
        for step in before {
            let is_fine = match rest.next_if(|next| is_same_instruction(functions, [step, next])) {
                Some(kept) => partners.pair_steps([step, kept]) && flow.keep(step),
                None => flow.erase(step),
            };
            if !is_fine {
                return false;
            }
        }
        if rest.next().is_some() {
            return false;
        }
    }
    flow.stays_within_blocks()
}

fn is_same_instruction(functions: [&Function; 2], steps: [&Step; 2]) -> bool {
    let [a, b] = [0, 1].map(|side| inst_at(functions[side], steps[side].source));
    let (Some(a), Some(b)) = (a, b) else { return a.is_none() && b.is_none() };
    a.has_same_operation(b, |own, other| functions[0].means_the_same(own, (functions[1], other)))
        && (&a.memory, &a.annotations) == (&b.memory, &b.annotations)
}

/// The slots that correspond, one to one. Partners hold the same on entry.
struct Partners<'a> {
    programs: &'a [Program; 2],
    of: [Vec<Option<Slot>>; 2],
}

impl<'a> Partners<'a> {
    fn new(programs: &'a [Program; 2]) -> Self {
        Self { programs, of: programs.each_ref().map(|program| vec![None; program.slots.len()]) }
    }

    fn pair_steps(&mut self, [a, b]: [&Step; 2]) -> bool {
        let pair_nodes = |(a, b): (&Node, &Node)| {
            let Node { op, width, per_lane } = a;
            (*width, *per_lane) == (b.width, b.per_lane) && self.pair_operations(op, &b.op)
        };
        a.nodes.len() == b.nodes.len() && a.nodes.iter().zip(&b.nodes).all(pair_nodes)
    }

    fn pair_operations(&mut self, a: &Op, b: &Op) -> bool {
        match (a, b) {
            (Op::Read { cell, lanes }, Op::Read { cell: other, lanes: theirs })
            | (Op::Carry { cell, lanes }, Op::Carry { cell: other, lanes: theirs }) => {
                lanes == theirs && self.pair_cells([*cell, *other])
            }
            (Op::Write { cell, value, lanes }, Op::Write { cell: other, value: written, lanes: theirs }) => {
                (value, lanes) == (written, theirs) && self.pair_cells([*cell, *other])
            }
            // Their slots are only names.
            (Op::Undefined(_), Op::Undefined(_)) | (Op::Arbitrary(_), Op::Arbitrary(_)) => true,
            _ => a == b,
        }
    }

    fn pair_cells(&mut self, [a, b]: [Cell; 2]) -> bool {
        let slots = [a.slot, b.slot];
        let [old, new] = [0, 1].map(|side| self.programs[side].slots[slots[side].index()]);
        let starts_alike = match (old.origin, new.origin) {
            (Origin::Physical(_), _) | (_, Origin::Physical(_)) => old.origin == new.origin,
            (Origin::Virtual(..) | Origin::Hidden, Origin::Virtual(..) | Origin::Hidden) => true,
        };
        let mut is_partner =
            |side: usize| *self.of[side][slots[side].index()].get_or_insert(slots[1 - side]) == slots[1 - side];
        (a.part, old.per_lane) == (b.part, new.per_lane) && starts_alike && is_partner(0) && is_partner(1)
    }
}

/// Follows what the erased steps write, through the slots of the input.
struct Flow<'a> {
    program: &'a Program,
    /// The number of the block, from 1.
    block: usize,
    uses: Vec<Uses>,
    /// The slots that erased steps have written since the last jump.
    recent: Vec<Slot>,
}

#[derive(Clone, Copy, Default)]
struct Uses {
    /// The last block in which an erased step wrote it, unless a kept step has since written all of it.
    differs_in: usize,
    /// The last block in which a kept step wrote all of it.
    set_in: usize,
    /// Whether it may differ at a jump.
    escapes: bool,
    /// Whether a kept step may read what another block, or an earlier run of its own, has left in it.
    is_exposed: bool,
}

impl<'a> Flow<'a> {
    fn new(program: &'a Program) -> Self {
        Self { program, block: 0, uses: vec![Uses::default(); program.slots.len()], recent: Vec::new() }
    }

    fn enter_block(&mut self) {
        self.block += 1;
        self.recent.clear();
    }

    /// Whether the step reads nothing that an erased step of its block wrote.
    fn keep(&mut self, step: &Step) -> bool {
        for node in &step.nodes {
            match node.op {
                Op::Read { cell, .. } | Op::Carry { cell, .. } => {
                    let uses = &mut self.uses[cell.slot.index()];
                    uses.is_exposed |= uses.set_in != self.block;
                    if uses.differs_in == self.block {
                        return false;
                    }
                }
                Op::Write { cell: Cell { slot, part: Part::Whole }, .. }
                    if !self.program.slots[slot.index()].per_lane =>
                {
                    let uses = &mut self.uses[slot.index()];
                    (uses.differs_in, uses.set_in) = (0, self.block);
                }
                Op::Jump { .. } => {
                    for slot in self.recent.drain(..) {
                        let uses = &mut self.uses[slot.index()];
                        uses.escapes |= uses.differs_in == self.block;
                    }
                }
                _ => {}
            }
        }
        true
    }

    /// Whether the step does nothing but write registers, other than EXEC, which is also read without being named.
    fn erase(&mut self, step: &Step) -> bool {
        step.nodes.iter().all(|node| match node.op {
            Op::Write { cell, .. } => {
                self.uses[cell.slot.index()].differs_in = self.block;
                self.recent.push(cell.slot);
                !Slot::EXEC.contains(&cell.slot)
            }
            Op::Store(..) | Op::Event(_) | Op::Jump { .. } | Op::Stop { .. } => false,
            Op::Constant(_)
            | Op::Lane
            | Op::Active
            | Op::Given(_)
            | Op::Apply(..)
            | Op::Read { .. }
            | Op::Carry { .. }
            | Op::Undefined(_)
            | Op::Arbitrary(_)
            | Op::Loosen { .. }
            | Op::Either(_)
            | Op::Relax { .. }
            | Op::MaskBit { .. }
            | Op::Ballot { .. }
            | Op::AtLane { .. }
            | Op::Core(_)
            | Op::Result(..)
            | Op::Load(_)
            | Op::Assume { .. }
            | Op::Claim { .. } => true,
        })
    }

    fn stays_within_blocks(&self) -> bool {
        self.uses.iter().all(|uses| !uses.escapes || !uses.is_exposed)
    }
}
