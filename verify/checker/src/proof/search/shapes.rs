//! Guesses how the control flow must be changed for the two functions to have the same loops.

use gcn_tv_mir::BlockId;
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::program::{Op, Program};
use gcn_tv_semantics::symbolic::Plan;

use crate::proof::Pair;
use crate::proof::kernel::Kernel;
use crate::proof::reshape::is_choice_of_helpers;
use crate::proof::witness::Duplicate;
use crate::side::Side;

/// Whether the input leaves open what helper lanes run, and the output does not. It mostly leaves them on.
pub(super) fn settles_helpers(sides: Pair<Side>) -> bool {
    let is_open = |side: Side| {
        side.program.blocks.iter().flatten().flat_map(|step| &step.nodes).any(|node| is_choice_of_helpers(&node.op))
    };
    is_open(sides.before) && !is_open(sides.after)
}

/// The waterfall loops that the output has beyond the input's.
pub(super) fn new_waterfalls(kernel: &Kernel) -> Vec<Vec<BlockId>> {
    let plans = kernel.plans();
    let added = plans.after.loop_count().saturating_sub(plans.before.loop_count());
    let bodies = (0..plans.after.loop_count()).map(|index| plans.after.blocks_of_loop(index));
    bodies.filter(|body| is_waterfall(kernel.sides().after.program, body)).take(added).collect()
}

/// Rotates each loop that tests at its top, where its counterpart does not.
pub(super) fn rotations(kernel: &Kernel) -> Pair<Vec<Duplicate>> {
    let (sides, plans) = (kernel.sides(), kernel.plans());
    let mut duplicates = Pair::<Vec<Duplicate>>::default();
    for index in 0..plans.before.loop_count().min(plans.after.loop_count()) {
        match (rotation(sides.before.program, &plans.before, index), rotation(sides.after.program, &plans.after, index))
        {
            (Some(duplicate), None) => duplicates.before.push(duplicate),
            (None, Some(duplicate)) => duplicates.after.push(duplicate),
            _ => {}
        }
    }
    duplicates
}

/// What rotates a loop, if its header may leave it and cannot go round.
fn rotation(program: &Program, plan: &Plan, index: usize) -> Option<Duplicate> {
    let body = plan.blocks_of_loop(index);
    let (block, next) = (body[0], successors(program, body[0]));
    let outside = (0..program.blocks.len() as u32).map(BlockId).filter(|other| !body.contains(other));
    (!next.contains(&block) && next.iter().any(|next| !body.contains(next))).then(|| Duplicate {
        block,
        from: outside.filter(|&other| successors(program, other).contains(&block)).collect(),
    })
}

/// Whether the loop's header reads another lane and compares, and the loop is no larger than two nested waterfalls.
fn is_waterfall(program: &Program, body: &[BlockId]) -> bool {
    let has = |test: fn(&Op) -> bool| operations(program, body[0]).any(test);
    body.len() <= 5
        && has(|op| matches!(op, Op::AtLane { .. }))
        && has(|op| matches!(op, Op::Apply(Operator::Equal, _)))
        && !has(|op| matches!(op, Op::Load(_) | Op::Store(..) | Op::Event(_) | Op::Apply(Operator::Add, _)))
}

fn successors(program: &Program, block: BlockId) -> Vec<BlockId> {
    operations(program, block).filter_map(|op| if let Op::Jump { to, .. } = *op { Some(to) } else { None }).collect()
}

fn operations(program: &Program, block: BlockId) -> impl Iterator<Item = &Op> {
    program.blocks[block.index()].iter().flat_map(|step| &step.nodes).map(|node| &node.op)
}
