//! Takes the registers that a loop carries apart into halves, for passes that put two 16-bit values into one register.
//!
//! A half is treated as a register of its own, whose upper bits are 0.

use gcn_tv_semantics::program::{Op, Part};
use gcn_tv_semantics::symbolic::{Carried, Header, Held};
use gcn_tv_semantics::term::Terms;

use crate::proof::Pair;
use crate::side::Side;

pub(super) const BOTH: [Part; 2] = [Part::Low, Part::High];

/// Whether either function writes half of a register.
pub(super) fn are_written(sides: Pair<Side>) -> bool {
    let steps = [sides.before, sides.after].into_iter().flat_map(|side| side.program.blocks.iter().flatten());
    steps.flat_map(|step| &step.nodes).any(|node| matches!(node.op, Op::Write { cell, .. } if cell.part != Part::Whole))
}

pub(super) fn widened(terms: &mut Terms, whole: Held, part: Part) -> Held {
    let half = whole.part(terms, part);
    Held { value: half.value.map(|value| terms.zero_extend(value, 32)), ..half }
}

pub(super) fn joined(terms: &mut Terms, halves: [Held; 2]) -> Held {
    let [low, high] = halves.map(|half| half.part(terms, Part::Low));
    Held::join(terms, low, high)
}

/// How one half of a place steps.
pub(super) fn step_of(terms: &mut Terms, whole: &Carried, part: Part) -> Carried {
    let [entry, now, next] = [whole.header.entry, whole.now, whole.next].map(|held| widened(terms, held, part));
    Carried { header: Header { entry, ..whole.header }, now, next, care: whole.care, last_written: None }
}
