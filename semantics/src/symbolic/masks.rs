//! Finds the scalar slots that hold lane masks, which a loop carries bit by bit.
//!
//! The answer only picks the form of a guess: any word can be described either way.

use crate::operator::Operator;
use crate::program::{Op, Program, Slot, Step};

/// For each dword of a value, the half of the wave that it is a mask of.
type Halves = [Option<bool>; 2];

/// By slot, the half of the wave that it holds a mask of.
pub(super) fn find(program: &Program) -> Vec<Option<bool>> {
    let mut masks = vec![None; program.slots.len()];
    masks[Slot::EXEC[0].index()] = Some(false);
    masks[Slot::EXEC[1].index()] = (program.wave_size == 64).then_some(true);
    let writes_scalar = |step: &&Step| {
        let mut nodes = step.nodes.iter();
        nodes.any(|node| matches!(node.op, Op::Write { cell, .. } if !program.slots[cell.slot.index()].per_lane))
    };
    let steps: Vec<&Step> = program.blocks.iter().flatten().filter(writes_scalar).collect();
    let mut values = Vec::new();
    // Masks flow forward but for back edges, so a few sweeps find nearly all.
    for _ in 0..4 {
        let found = steps.iter().filter(|step| propagate(program, step, &mut masks, &mut values)).count();
        if found == 0 {
            break;
        }
    }
    masks
}

/// Marks the slots that `step` writes masks to, and says whether one is new.
fn propagate(program: &Program, step: &Step, masks: &mut [Option<bool>], values: &mut Vec<Halves>) -> bool {
    let mut found = false;
    values.clear();
    for node in &step.nodes {
        let halves = match &node.op {
            Op::Ballot { high, .. } => [Some(*high), None],
            Op::Read { cell, .. } | Op::Carry { cell, .. } => [masks[cell.slot.index()], None],
            Op::Apply(operator, args) if node.width >= 32 => {
                let arg = |index: usize| values[args[index].index()];
                let either = |a: Halves, b: Halves| [a[0].or(b[0]), a[1].or(b[1])];
                match operator {
                    Operator::Not | Operator::Extract(0) => arg(0),
                    Operator::Extract(32) => [arg(0)[1], None],
                    Operator::Concat => [arg(1)[0], arg(0)[0]],
                    Operator::And | Operator::Or | Operator::Xor => either(arg(0), arg(1)),
                    Operator::Select => either(arg(1), arg(2)),
                    _ => [None; 2],
                }
            }
            Op::Write { cell, value, .. } => {
                let slot = cell.slot.index();
                if masks[slot].is_none() && !program.slots[slot].per_lane {
                    masks[slot] = values[value.index()][0].filter(|&high| !high || program.wave_size == 64);
                    found |= masks[slot].is_some();
                }
                [None; 2]
            }
            _ => [None; 2],
        };
        values.push(halves);
    }
    found
}
