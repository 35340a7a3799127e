//! Finds the branches that skip a region which does nothing without lanes. `si-pre-emit-peephole` takes them out.
//!
//! A symbolic run of the region under an empty EXEC must show that it has no effect, and leaves each scalar register
//! that is read later as it was. The program then does the same whether or not it takes the branch.

use gcn_tv_mir::BlockId;
use gcn_tv_semantics::program::{Assumption, Class, Op, Program, Slot, Step};
use gcn_tv_semantics::term::{Term, Terms};

use super::Point;
use super::effects::{Effect, Said};
use super::lanes::Lanes;
use super::machine::Machine;
use super::survey::Survey;
use super::value::{Register, Values, word};
use crate::Version;
use crate::side::Side;

/// The most steps of a region that are looked at. llc keeps the branch around far fewer.
const MAX_STEPS: usize = 400;

/// The conditional jump that a step makes.
fn branch(step: &Step) -> Option<BlockId> {
    step.nodes.iter().find_map(|node| match node.op {
        Op::Jump { when, to } if !matches!(step.nodes[when.index()].op, Op::Constant(1)) => Some(to),
        _ => None,
    })
}

/// Whether the branch at `point` may as well not be taken.
pub(super) fn is_idle_skip(side: Side, survey: &Survey, point: Point) -> bool {
    let mut machine = Machine::new(side, survey, Version::After);
    let mut values = Values::new(Terms::new(side.program.wave_size, None));
    let step = &side.program.blocks[point.block.index()][point.step as usize];
    branch(step).is_some_and(|to| {
        let is_live = |slot| survey.is_live(slot, Point { block: to, step: 0 });
        tests_exec(&mut machine, &mut values, step, point)
            && region(side.program, point, to)
                .is_some_and(|it| is_idle(&mut machine, &mut values, &it, is_live, survey))
            && !values.terms.exhausted()
    })
}

/// Whether a step does nothing but jump if no lane is active.
fn tests_exec<'a>(machine: &mut Machine<'a>, values: &mut Values, step: &'a Step, point: Point) -> bool {
    let only_computes = |op: &Op| matches!(op, Op::Constant(_) | Op::Apply(..) | Op::Read { .. } | Op::Jump { .. });
    values.start(1, Lanes { possible: Term::TRUE, inhabited: Vec::new() });
    let active = values.fresh(1, true);
    let exec = Slot::EXEC.map(|slot| (slot, Register::plain(word(values.terms.ballot(active, slot == Slot::EXEC[1])))));
    machine.start(&exec.to_vec(), point);
    let some_active = values.terms.any(active);
    step.nodes.iter().all(|node| only_computes(&node.op))
        && matches!(machine.run(values, None, true), Ok(super::machine::Stop::Branch { when, .. }) if when == values.terms.not(some_active))
}

/// The steps that follow the branch at `point`, if they come to `end` without another.
fn region(program: &Program, point: Point, end: BlockId) -> Option<Vec<&Step>> {
    let mut rest = &program.blocks[point.block.index()][point.step as usize + 1..];
    let mut region = Vec::new();
    while region.len() < MAX_STEPS {
        let step = rest.first().filter(|step| branch(step).is_none())?;
        region.push(step);
        rest = &rest[1..];
        for node in &step.nodes {
            match node.op {
                Op::Jump { to, .. } if to == end => return Some(region),
                Op::Jump { to, .. } => rest = &program.blocks[to.index()],
                Op::Stop { .. } => return None,
                _ => {}
            }
        }
    }
    None
}

fn is_idle<'a>(
    machine: &mut Machine<'a>,
    values: &mut Values,
    region: &[&'a Step],
    is_live: impl Fn(Slot) -> bool,
    survey: &Survey,
) -> bool {
    let cells = region.iter().flat_map(|step| &step.nodes).filter_map(|node| match node.op {
        Op::Read { cell, .. } | Op::Carry { cell, .. } | Op::Write { cell, .. } => Some(cell.slot),
        _ => None,
    });
    let mut slots: Vec<Slot> = cells.chain(Slot::EXEC).collect();
    slots.sort_unstable();
    slots.dedup();
    let exec = &Slot::EXEC[..values.terms.wave_size() as usize / 32];
    let start = |&slot: &Slot| {
        let term = if exec.contains(&slot) {
            values.terms.constant(32, 0)
        } else {
            values.fresh(32, survey.is_per_lane(slot))
        };
        (slot, Register::plain(word(term)))
    };
    let file: Vec<_> = slots.iter().map(start).collect();
    machine.start(&file, Point { block: BlockId(0), step: 0 });
    let has_lanes = |effect: &Effect| match effect {
        Effect::Access(_) => true,
        Effect::Event(occurrence) => {
            occurrence.lanes != Term::FALSE || occurrence.event.signature.class != Class::Access
        }
    };
    region.iter().all(|step| machine.step(values, step, None).is_ok())
        && !machine.log.effects.iter().any(has_lanes)
        && machine.log.constants.is_empty()
        // Matrix instructions ignore EXEC.
        && !machine.log.said.iter().any(|said| said.0 == Said::Promise(Assumption::FullWave))
        && file
            .iter()
            .all(|(slot, held)| machine.register(*slot) == held || !survey.is_per_lane(*slot) && !is_live(*slot))
}
