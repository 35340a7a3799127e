//! Accesses of disassembled code that meet another one in flight, which takes another way to the same memory.
//!
//! MIR says by its memory operands and fences what must be ordered. Here only the addresses do, as far as they are known.

use std::cell::OnceCell;

use super::barriers::{Barriers, writes};
use super::{Debt, Entry, Pending, Queue, missing, queues, waits};
use crate::Rule;
use crate::code::{At, Code, Footprint, Kind, Op, Overlap};
use crate::findings::{Draft, Findings};

/// With more accesses in flight than this, those that a counter can no longer hold are dropped.
const CROWD: usize = 96;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Lds,
    Memory,
}

pub(super) struct Accesses<'c> {
    pub code: &'c Code<'c>,
    /// By instruction and space.
    footprints: Vec<[OnceCell<Option<Box<Footprint>>>; 2]>,
}

impl Space {
    /// The memory in which an access in flight may meet another. For a direct load that is LDS.
    pub fn of(code: &Code, entry: &Entry) -> Self {
        let is_direct = entry.producer.is_some_and(|at| code[at].is(Kind::LDS_DMA | Kind::ASYNC));
        if is_direct || matches!(entry.queue, Queue::Lds | Queue::FlatLds) { Self::Lds } else { Self::Memory }
    }
}

fn is_in_memory(op: &Op) -> bool {
    op.is(Kind::LOADS | Kind::STORES) && op.is(Kind::GLOBAL | Kind::BUFFER | Kind::FLAT | Kind::SMEM)
}

/// Whether some path may lead from a store to an access of the other unit, or of the scalar one again.
fn may_follow_store(code: &Code) -> bool {
    let Some(store) = code.all(Kind::STORES).find(|&at| is_in_memory(&code[at])) else { return false };
    let heads =
        code.runs.iter().enumerate().flat_map(|(index, run)| run.successors.iter().filter(move |&&to| to <= index));
    let earliest = heads.map(|&head| code.runs[head].ops.start).fold(store, At::min);
    code.all(Kind::SMEM).last() >= Some(earliest)
}

pub(super) fn check(code: &Code, findings: &mut Findings) {
    let chip = &code.chip;
    if code.listing.is_none() {
        return;
    }
    let (minds_all, minds_stores) = (code.has(Kind::BARRIER) && chip.has_unordered_waves(), may_follow_store(code));
    if !minds_stores && !code.has(Kind::BARRIER | Kind::LDS_DMA | Kind::ASYNC) {
        return;
    }
    let accesses = Accesses { code, footprints: code.ops.iter().map(|_| Default::default()).collect() };
    let barriers = Barriers::new(&accesses);
    let matters = |at: At| code[at].is(Kind::WAIT | Kind::CALL | Kind::BARRIER | Kind::VECTOR_MEMORY | Kind::SMEM);
    code.solve_over(matters, Pending::default(), |pending, at, is_last| {
        let op = &code[at];
        if op.is(Kind::WAIT) {
            waits(chip, op).into_iter().for_each(|(counter, count)| pending.wait(chip, counter, count));
        } else if op.is(Kind::CALL) {
            *pending = Pending::default();
        } else if op.is(Kind::BARRIER) || pending.entries.len() > CROWD && op.is(Kind::VECTOR_MEMORY) {
            pending.complete(|pending, entry| !pending.is_counted(chip, entry));
        }
        if is_last && op.is(Kind::BARRIER) {
            barriers.check(pending, at, findings);
        } else if op.is(Kind::VECTOR_MEMORY | Kind::SMEM) {
            if is_last {
                accesses.check_in_flight(pending, at, findings);
            }
            for queue in queues(chip, op) {
                pending.advance(queue);
                let matters = match queue {
                    Queue::Lds | Queue::FlatLds => op.accesses_lds() || op.is(Kind::STORES),
                    _ if op.is(Kind::LDS_DMA) || op.stores_from_lds() => true,
                    _ => is_in_memory(op) && (minds_all && op.is(Kind::VMEM) || minds_stores && op.is(Kind::STORES)),
                };
                if matters {
                    pending.add(Debt::Named(at), queue, Some(at));
                }
            }
        }
    });
    code.all(Kind::LDS_DMA).for_each(|at| accesses.check_awaited(at, findings));
}

impl Accesses<'_> {
    pub fn overlap(&self, first: At, second: At, space: Space) -> Option<Overlap> {
        let values = self.code.values();
        let find = |at: At| match space {
            Space::Lds => self.code[at].accesses_lds().then(|| values.footprint(at))?,
            Space::Memory => values.footprint_in_memory(at),
        };
        let footprint = |at: At| self.footprints[at][space as usize].get_or_init(|| find(at).map(Box::new)).as_deref();
        values.overlap(footprint(first)?, footprint(second)?)
    }

    /// The wave's own accesses that keep no order with the one at `at`.
    fn check_in_flight(&self, pending: &mut Pending, at: At, findings: &mut Findings) {
        let (code, chip, op) = (self.code, &self.code.chip, &self.code[at]);
        let has_scalar_store = || pending.entries.iter().any(|entry| entry.queue == Queue::Scalar);
        let meets_direct_load = op.accesses_lds() && code.has(Kind::LDS_DMA | Kind::ASYNC);
        if !(op.is(Kind::SMEM) || meets_direct_load || op.is(Kind::VMEM) && has_scalar_store()) {
            return;
        }
        let broken = |entry: &Entry| {
            let (from, earlier) = entry.producer.map(|from| (from, &code[from]))?;
            let space = Space::of(code, entry);
            let fault = match space {
                Space::Lds if earlier.is(Kind::LDS_DMA) && op.is(Kind::DS) => {
                    (Rule::LdsDmaWait, "LDS is accessed while a direct load may still write it")
                }
                Space::Lds
                    if earlier.is(Kind::ASYNC)
                        && op.accesses_lds()
                        && (writes(earlier, space) || writes(op, space)) =>
                {
                    (Rule::LdsDmaWait, "LDS is accessed while an asynchronous transfer may still use it")
                }
                Space::Lds if earlier.is(Kind::DS) && op.is(Kind::LDS_DMA) => {
                    (Rule::LdsDmaOvertakes, "a direct load writes LDS that an earlier access may not have reached")
                }
                Space::Lds if earlier.kind.contains(Kind::DS | Kind::STORES) && op.stores_from_lds() => (
                    Rule::LdsDmaOvertakes,
                    "an asynchronous store reads LDS that an earlier write may not have reached",
                ),
                Space::Memory
                    if earlier.is(Kind::STORES)
                        && is_in_memory(op)
                        && (earlier.kind | op.kind).contains(Kind::SMEM) =>
                {
                    (
                        Rule::ScalarLoadStale,
                        "the scalar unit keeps no order with a store of the same bytes that is in flight",
                    )
                }
                _ => return None,
            };
            (pending.is_counted(chip, entry) && self.overlap(from, at, space)?.surely_one_wave)
                .then_some((*entry, fault))
        };
        if let Some((entry, (rule, message))) =
            pending.entries.iter().filter_map(broken).min_by_key(|it| pending.age(&it.0))
        {
            findings.add(rule, at, || missing(code, pending, &entry, at, message.into()));
            pending.complete(|_, it| it.debt == entry.debt);
        }
    }

    /// Whatever the addresses, a loop that reads LDS must somewhere wait for each of its direct loads.
    fn check_awaited(&self, from: At, findings: &mut Findings) {
        let (code, chip, values) = (self.code, &self.code.chip, self.code.values());
        let (own_loop, Some(&queue)) = (values.loop_end(code.run_index(from)), queues(chip, &code[from]).first())
        else {
            return;
        };
        let (mut is_awaited, mut repeats, mut reader) = (own_loop.is_none(), false, None);
        code.explore(from, 0, |age: u8, at| {
            let op = Some(&code[at]).filter(|_| !is_awaited && values.loop_end(code.run_index(at)) == own_loop)?;
            if op.is(Kind::WAIT | Kind::CALL) {
                is_awaited |=
                    op.is(Kind::CALL) || waits(chip, op).iter().any(|it| it.0 == queue.counter(chip) && it.1 <= age);
            } else if reader.is_none()
                && op.kind.contains(Kind::DS | Kind::LOADS)
                && self.overlap(from, at, Space::Lds).is_none()
            {
                reader = Some(at);
            }
            repeats |= at == from;
            Some((age + u8::from(op.is(Kind::VMEM) && queues(chip, op).contains(&queue))).min(63))
        });
        if let Some(at) = reader.filter(|_| repeats && !is_awaited) {
            let message = "a loop reads LDS, and no wait in it covers one of its direct loads";
            let fix = "wait for the load before the data is read";
            findings.add(Rule::LdsDmaWait, at, || Draft { producer: Some(from), ..Draft::new(message, fix) });
        }
    }
}
