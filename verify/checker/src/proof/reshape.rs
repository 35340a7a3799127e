//! Changes a program, so that its loops and lanes are those of the other. Its behaviour stays the same, but that the
//! input may give up a choice.
//!
//! Where a change rests on something, the program gets a promise of it. Only the output is changed in that way, and
//! the kernel shows each promise of the output to hold.

use gcn_tv_mir::BlockId;
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::program::{Assumption, Core, Node, Op, Program, Step, Value};

/// Gives the edges from the blocks `from` to `block` a copy of that block. For the header of a loop and the edges that
/// enter it, this rotates the loop.
pub(super) fn duplicate(program: &mut Program, block: BlockId, from: &[BlockId]) {
    let Some(steps) = program.blocks.get(block.index()).cloned() else { return };
    let copy = BlockId(program.blocks.len() as u32);
    program.blocks.push(steps);
    for (steps, _) in program.blocks.iter_mut().zip(0..).filter(|&(_, index)| from.contains(&BlockId(index))) {
        for node in steps.iter_mut().flat_map(|step| &mut step.nodes) {
            if let Op::Jump { to, .. } = &mut node.op
                && *to == block
            {
                *to = copy;
            }
        }
    }
}

/// Lets helper lanes run all that `si-wqm` may let them run. That is one of the things that the input allows.
pub(super) fn keep_helpers(program: &mut Program) {
    for step in program.blocks.iter_mut().flatten() {
        for index in 0..step.nodes.len() {
            if matches!(step.nodes[index].op, Op::Result(of, _) if is_choice_of_helpers(&step.nodes[of.index()].op)) {
                step.nodes[index].op = Op::Constant(1);
            }
        }
    }
}

pub(super) fn is_choice_of_helpers(op: &Op) -> bool {
    matches!(op, Op::Core(core) if &*core.name == Core::HELPERS_RUN)
}

/// Makes a waterfall loop run once. Such a loop compares each lane's operand with the first lane's, and goes round for
/// the lanes that differ. The program now promises that none does, and that no block of `body` goes back to the first.
pub(super) fn straighten(program: &mut Program, body: &[BlockId]) {
    for (steps, index) in program.blocks.iter_mut().zip(0..).filter(|&(_, index)| body.contains(&BlockId(index))) {
        for step in steps {
            if BlockId(index) == body[0] {
                promise_equal_operands(step);
            }
            promise_no_jump(step, body[0]);
        }
    }
}

/// If `step` tests the lanes' operands for equality, it promises instead that the active lanes pass.
fn promise_equal_operands(step: &mut Step) {
    let is_test = |node: &Node| node.per_lane && matches!(node.op, Op::Apply(Operator::Equal, _));
    let is_active = |node: &Node| matches!(node.op, Op::Active);
    // The last one, as an operand's own lanes may come from a test.
    let Some(test) = step.nodes.iter().rposition(is_test) else { return };
    let test = Value(test as u32);
    let is_masked_test = |node: &Node| match &node.op {
        Op::Apply(Operator::And, args) => {
            args.contains(&test) && args.iter().any(|arg| is_active(&step.nodes[arg.index()]))
        }
        _ => false,
    };
    let Some(masked) = step.nodes.iter().position(is_masked_test) else { return };
    let Op::Apply(_, args) = &mut step.nodes[masked].op else { return };
    let active = if args[0] == test { args[1] } else { args[0] };
    args.fill(active);
    step.nodes.push(promise(test, active));
}

/// If `step` ends with a jump to `block`, it promises instead that it does not take it.
fn promise_no_jump(step: &mut Step, block: BlockId) {
    let last = Value(step.nodes.len().saturating_sub(1) as u32);
    if let Some(&Node { op: Op::Jump { when, to }, .. }) = step.nodes.last()
        && to == block
    {
        let bit = |op| Node { op, width: 1, per_lane: false };
        step.nodes[last.index()] = bit(Op::Apply(Operator::Not, [when].into_iter().collect()));
        step.nodes.extend([bit(Op::Constant(1)), promise(last, Value(last.0 + 1))]);
    }
}

fn promise(holds: Value, lanes: Value) -> Node {
    Node { op: Op::Assume { holds, lanes, assumption: Assumption::UniformCopy }, width: 0, per_lane: false }
}
