//! Runs in which every result arrives as late as the waits allow. Code that the rules accept must survive them.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};

use gcn_tv_mir::{Function, PhysReg, RegFile};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::code::{Code, InlineCode, Kind, Op};
use crate::waits::{Counter, Queue, queues, waits};

type Half = (RegFile, u16);

fn halves(reg: PhysReg) -> impl Iterator<Item = Half> {
    (reg.first..reg.first + reg.halves).map(move |half| (reg.file, half))
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

/// An operation in flight, with the values that it will write.
type Flight = (Queue, Vec<(Half, u64)>);

/// One wave. Each value is a hash of the instruction and the values that made it, so that two runs agree only if each
/// instruction reads what the same instructions wrote.
#[derive(Default)]
struct Wave {
    registers: FxHashMap<Half, u64>,
    /// For each counter, the oldest first.
    in_flight: FxHashMap<Counter, VecDeque<Flight>>,
}

impl Wave {
    fn read(&self, op: &Op) -> u64 {
        let values = op.reads().flat_map(|access| halves(access.reg)).map(|half| self.registers.get(&half));
        values.fold(0, |sum, value| hash((sum, value)))
    }

    /// Completes as few operations as the wait allows. The seed chooses among those that the hardware might.
    fn wait(&mut self, counter: Counter, count: u8, seed: u64) {
        let flights = self.in_flight.entry(counter).or_default();
        while flights.len() > count.into() {
            let chosen = hash((seed, flights.len())) as usize % flights.len();
            let queue = flights[chosen].0;
            let oldest = flights.iter().position(|flight| flight.0 == queue).filter(|_| queue.is_ordered());
            let done = oldest.unwrap_or(chosen);
            // A flat access may leave its counter early, but its data keeps its place in the pipeline.
            let is_flat_twin = |other: Queue| {
                [[Queue::Load, Queue::FlatMemory], [Queue::Lds, Queue::FlatLds]]
                    .iter()
                    .any(|it| it.contains(&queue) && it.contains(&other))
            };
            let has_data = !flights[done].1.is_empty();
            for earlier in flights.iter_mut().take(done).filter(|flight| has_data && is_flat_twin(flight.0)) {
                self.registers.extend(earlier.1.drain(..));
            }
            self.registers.extend(flights.remove(done).into_iter().flat_map(|flight| flight.1));
        }
    }
}

/// Runs one random path twice: with each result there at once, and with each as late as the waits allow. Returns the
/// place of the first instruction that reads other values in the second run.
///
/// This shares the description of the instructions with the rules, but none of their reasoning about ages and paths.
pub fn late_delivery(function: &Function, seed: u64, most_steps: usize) -> Option<usize> {
    let inline = InlineCode::new(function);
    let code = Code::new(function, None, &inline);
    let (mut prompt, mut late, mut run, mut steps) = (Wave::default(), Wave::default(), code.runs.first()?, 0);
    // llc guards a trap by two branches on EXEC, behind which no wave comes.
    let mut is_exec_zero = None;
    while steps < most_steps {
        steps += 1;
        for op in &code.ops[run.ops.clone()] {
            steps += 1;
            is_exec_zero.take_if(|_| op.writes_reg(PhysReg::EXEC) || op.is(Kind::CALL));
            let all = Counter::ALL.into_iter().map(|counter| (counter, 0)).filter(|_| op.is(Kind::CALL));
            waits(&code.chip, op)
                .into_iter()
                .for_each(|(counter, count)| late.wait(counter, count, hash((seed, steps))));
            let read = prompt.read(op);
            if late.read(op) != read {
                return Some(op.ordinal as usize);
            }
            all.for_each(|(counter, count)| late.wait(counter, count, seed));
            if op.row.name == "S_BARRIER_WAIT" {
                let scc = halves(PhysReg::SCC).filter_map(|half| Some((half, *prompt.registers.get(&half)?)));
                late.registers.extend(scc);
            }
            let mut results: Vec<_> =
                op.writes().flat_map(|it| halves(it.reg)).map(|half| (half, hash((steps, read, half)))).collect();
            prompt.registers.extend(results.iter().copied());
            // A flat access finds its data in one of its two queues.
            let mut entered = queues(&code.chip, op);
            if op.is(Kind::FLAT) && hash((seed, steps)) & 1 == 0 {
                entered.reverse();
            }
            for queue in entered {
                late.in_flight
                    .entry(queue.counter(&code.chip))
                    .or_default()
                    .push_back((queue, std::mem::take(&mut results)));
            }
            late.registers.extend(results);
        }
        let mut way = hash((seed, steps)) as usize % run.successors.len().max(1);
        let branch = code.ops[run.ops.clone()].last().filter(|_| run.successors.len() == 2);
        if let Some(name @ ("S_CBRANCH_EXECZ" | "S_CBRANCH_EXECNZ")) = branch.map(|op| op.row.name) {
            way = usize::from(*is_exec_zero.get_or_insert(way == 0) == (name == "S_CBRANCH_EXECZ"));
        }
        run = &code.runs[*run.successors.get(way)?];
    }
    None
}
