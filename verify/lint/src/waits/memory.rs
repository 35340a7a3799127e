//! Accesses of disassembled code that meet another one in flight: one that takes another way to the same memory, or one
//! of another wave beyond a barrier.
//!
//! MIR says by its memory operands and fences what must be ordered. Here only the addresses do, as far as they are
//! known. An access that is in flight at a barrier has *crossed* it, and other waves can count on it only after the next.

use std::cell::OnceCell;

use super::{Counter, Debt, Entry, Pending, Queue, flat_reach, missing, queues, waits};
use crate::Rule;
use crate::code::{At, Code, Footprint, Join, Kind, Op, Overlap};
use crate::findings::{Draft, Findings};

/// With more accesses in flight than this, those that a counter can no longer hold are dropped.
const CROWD: usize = 96;

#[derive(Clone, Default)]
struct State {
    pending: Pending,
    /// Each with the barrier that it crossed, and the count that would have waited for it there.
    crossed: Vec<(Entry, At, u8)>,
}

impl Join for State {
    fn join(&mut self, other: &Self) -> bool {
        let known = self.crossed.len();
        for new in &other.crossed {
            if !self.crossed[..known].iter().any(|old| (old.0.debt, old.1) == (new.0.debt, new.1)) {
                self.crossed.push(*new);
            }
        }
        self.pending.join(&other.pending) | (self.crossed.len() > known)
    }
}

struct Accesses<'c> {
    code: &'c Code<'c>,
    footprints: Vec<OnceCell<Option<Box<Footprint>>>>,
}

fn is_direct(op: &Op) -> bool {
    op.is(Kind::LDS_DMA)
}

fn stores_to_memory(op: &Op) -> bool {
    op.is(Kind::STORES) && op.is(Kind::GLOBAL | Kind::BUFFER | Kind::FLAT) && !op.is(Kind::ATOMIC)
}

fn is_in_lds(entry: &Entry) -> bool {
    matches!(entry.queue, Queue::Lds | Queue::FlatLds)
}

pub(super) fn check(code: &Code, findings: &mut Findings) {
    let chip = &code.chip;
    let first_store = code.all(Kind::STORES).find(|&at| stores_to_memory(&code[at]));
    let follows_store = |at: At| Some(at) > first_store || code.runs.iter().any(|run| run.successors.contains(&0));
    let minds_stores = first_store.is_some()
        && (code.has(Kind::BARRIER) && chip.splits_workgroups
            || code.all(Kind::SMEM).last().is_some_and(follows_store));
    if code.listing.is_none() || !minds_stores && !code.has(Kind::BARRIER | Kind::LDS_DMA) {
        return;
    }
    let accesses = Accesses { code, footprints: code.ops.iter().map(|_| OnceCell::new()).collect() };
    let matters = Kind::VECTOR_MEMORY | Kind::SMEM | Kind::WAIT | Kind::BARRIER | Kind::CALL | Kind::RETURN;
    code.solve(State::default(), |state, at, is_last| {
        let op = &code[at];
        if !op.is(matters) {
            return;
        } else if op.is(Kind::WAIT) {
            return waits(chip, op).into_iter().for_each(|(counter, count)| state.pending.wait(chip, counter, count));
        }
        let is_held = |pending: &Pending, entry: &Entry| pending.age(entry) < entry.queue.counter(chip).limit(chip);
        if op.is(Kind::BARRIER) || state.pending.entries.len() > CROWD {
            state.pending.complete(|pending, entry| !is_held(pending, entry));
        }
        if op.is(Kind::BARRIER) {
            state.crossed = state.pending.entries.iter().map(|it| (*it, at, state.pending.count(chip, it))).collect();
            state
                .crossed
                .iter()
                .filter(|_| is_last)
                .for_each(|crossed| accesses.check_readers_elsewhere(crossed, findings));
            return;
        }
        if is_last {
            accesses.check_in_flight(&mut state.pending, at, findings);
            state.crossed.retain(|crossed| !accesses.check_crossed(crossed, at, findings));
        }
        if op.is(Kind::CALL) {
            *state = State::default();
        }
        for queue in queues(chip, op) {
            state.pending.advance(queue);
            let writes_lds = op.is(Kind::STORES) && matches!(queue, Queue::Lds | Queue::FlatLds);
            if op.accesses_lds() || writes_lds || minds_stores && stores_to_memory(op) {
                state.pending.add(Debt::Named(at), queue, Some(at));
            }
        }
    });
    code.all(Kind::LDS_DMA).for_each(|at| accesses.check_awaited(at, findings));
}

impl Accesses<'_> {
    fn overlap(&self, first: At, second: At) -> Option<Overlap> {
        let values = self.code.values();
        let footprint = |at: At| self.footprints[at].get_or_init(|| values.footprint(at).map(Box::new)).as_deref();
        values.overlap(footprint(first)?, footprint(second)?)
    }

    /// The wave's own accesses that count on another counter than the one at `at`.
    fn check_in_flight(&self, pending: &mut Pending, at: At, findings: &mut Findings) {
        let (code, chip, op) = (self.code, &self.code.chip, &self.code[at]);
        if !op.is(Kind::SMEM) && !(op.accesses_lds() && code.has(Kind::LDS_DMA)) {
            return;
        }
        let broken = |entry: &Entry| {
            let (from, earlier) = entry.producer.map(|from| (from, &code[from]))?;
            let fault = match () {
                _ if is_direct(earlier) && op.is(Kind::DS) => {
                    (Rule::LdsDmaWait, "LDS is accessed while a direct load may still write it")
                }
                _ if earlier.is(Kind::DS) && is_direct(op) => {
                    (Rule::LdsDmaOvertakes, "a direct load writes LDS that an earlier access may not have reached")
                }
                _ if op.kind.contains(Kind::SMEM | Kind::LOADS) && stores_to_memory(earlier) && !is_in_lds(entry) => {
                    (Rule::ScalarLoadStale, "a scalar load reads what a vector store in flight writes")
                }
                _ => return None,
            };
            let is_held = pending.age(entry) < entry.queue.counter(chip).limit(chip);
            (is_held && self.overlap(from, at)?.surely_one_wave).then_some((*entry, fault))
        };
        if let Some((entry, (rule, message))) =
            pending.entries.iter().filter_map(broken).min_by_key(|it| pending.age(&it.0))
        {
            findings.add(rule, at, || missing(code, pending, &entry, at, message.into()));
            pending.complete(|_, it| it.debt == entry.debt);
        }
    }

    /// Whether the instruction may access LDS, or let other code do so.
    fn may_use_lds(&self, op: &Op) -> bool {
        op.accesses_lds()
            || op.is(Kind::CALL | Kind::RETURN)
            || op.is(Kind::FLAT) && flat_reach(&self.code.chip, op.inst).1
    }

    /// Whether another wave may access at `to` what this one writes to LDS at `from`.
    fn may_share(&self, from: At, to: At) -> bool {
        let are_in_lds = self.code[from].accesses_lds() && self.code[to].accesses_lds();
        are_in_lds.then(|| self.overlap(from, to)).flatten().is_none_or(|overlap| overlap.maybe_two_waves)
    }

    /// Reports an access that has crossed a barrier, if another wave's at `at` depends on it.
    fn check_crossed(&self, crossed: &(Entry, At, u8), at: At, findings: &mut Findings) -> bool {
        let Some(from) = crossed.0.producer else { return false };
        let (earlier, op) = (&self.code[from], &self.code[at]);
        let is_shared = || self.overlap(from, at).is_some_and(|overlap| overlap.surely_two_waves);
        let (rule, what) = match () {
            _ if earlier.is(Kind::ATOMIC) && op.is(Kind::ATOMIC) && op.writes().next().is_none() => return false,
            _ if earlier.is(Kind::DS) && is_direct(op) && is_shared() => (Rule::LdsDmaOvertakes, "its access to LDS"),
            _ if is_direct(op) => return false,
            _ if earlier.is(Kind::STORES) && is_in_lds(&crossed.0) => {
                if !self.may_use_lds(op) || !self.may_share(from, at) {
                    return false;
                }
                (Rule::LdsBarrier, "its write to LDS")
            }
            _ if is_direct(earlier) && op.is(Kind::DS) && op.accesses_lds() && is_shared() => {
                (Rule::LdsBarrier, "its direct load into LDS")
            }
            _ if earlier.is(Kind::DS) && op.accesses_lds() && op.is(Kind::STORES) && is_shared() => {
                (Rule::LdsBarrier, "its read of LDS")
            }
            _ if stores_to_memory(earlier) && self.code.chip.splits_workgroups && op.is(Kind::VMEM) => {
                if !op.is(Kind::LOADS) || !is_shared() {
                    return false;
                }
                (Rule::StoreBarrier, "its store")
            }
            _ => return false,
        };
        self.report(rule, what, crossed, at, findings);
        true
    }

    /// Waves may take different paths. What one writes to LDS and never reads is meant for those on another.
    fn check_readers_elsewhere(&self, crossed: &(Entry, At, u8), findings: &mut Findings) {
        let code = self.code;
        let Some(from) = crossed.0.producer.filter(|&from| code[from].is(Kind::STORES) && is_in_lds(&crossed.0)) else {
            return;
        };
        let reads = |at: At| code[at].is(Kind::LOADS) && !is_direct(&code[at]) && self.may_use_lds(&code[at]);
        let mut is_read = false;
        code.explore(crossed.1, (), |(), at| {
            is_read = is_read || reads(at) && self.may_share(from, at);
            (!is_read).then_some(())
        });
        if is_read {
            findings.assume("waves on other paths wait as long for a write to LDS as the wave that makes it");
            if code.values().required_size().is_none() {
                findings.assume("workgroups have one dimension");
            }
        } else if let Some(at) = code.all(Kind::LOADS).find(|&at| reads(at) && self.may_share(from, at)) {
            self.report(Rule::LdsBarrier, "its write to LDS", crossed, at, findings);
        }
    }

    fn report(
        &self,
        rule: Rule,
        what: &str,
        &(entry, barrier, count): &(Entry, At, u8),
        at: At,
        findings: &mut Findings,
    ) {
        let (code, chip) = (self.code, &self.code.chip);
        findings.add(rule, barrier, || {
            let message = format!(
                "the wave enters a barrier before {what} is known to be complete; another wave may access the same bytes at {}",
                code.site(at).place()
            );
            let fix = format!("put `{}` before it", entry.queue.counter(chip).wait(chip, count));
            Draft { producer: entry.producer, ..Draft::new(message, fix) }
        });
    }

    /// Whatever the addresses, a loop that reads LDS must somewhere wait for each of its direct loads.
    fn check_awaited(&self, from: At, findings: &mut Findings) {
        let (code, chip, values) = (self.code, &self.code.chip, self.code.values());
        let own_loop = values.loop_end(code.run_index(from));
        let (mut is_awaited, mut repeats, mut reader) = (own_loop.is_none(), false, None);
        code.explore(from, 0, |age: u8, at| {
            let op = Some(&code[at]).filter(|_| !is_awaited && values.loop_end(code.run_index(at)) == own_loop)?;
            if op.is(Kind::WAIT | Kind::CALL) {
                is_awaited |=
                    op.is(Kind::CALL) || waits(chip, op).iter().any(|it| it.0 == Counter::Load && it.1 <= age);
            } else if reader.is_none() && op.kind.contains(Kind::DS | Kind::LOADS) && self.overlap(from, at).is_none() {
                reader = Some(at);
            }
            repeats |= at == from;
            Some((age + u8::from(op.is(Kind::VMEM) && queues(chip, op).contains(&Queue::Load))).min(63))
        });
        if let Some(at) = reader.filter(|_| repeats && !is_awaited) {
            let message = "a loop reads LDS, and no wait in it covers one of its direct loads";
            let fix = "wait for `vmcnt` before the data is read";
            findings.add(Rule::LdsDmaWait, at, || Draft { producer: Some(from), ..Draft::new(message, fix) });
        }
    }
}

/// gfx12's barrier has two halves, and each needs the other.
pub(super) fn check_split_barriers(code: &Code, findings: &mut Findings) {
    let is_wait = |op: &Op| op.row.name == "S_BARRIER_WAIT";
    if !code.chip.since_gfx12() || code.listing.is_none() || !code.function.abi.is_entry || code.has(Kind::CALL) {
        return;
    }
    code.solve(0u128, |is_signalled, at, is_last| {
        *is_signalled |= u128::from(code[at].is(Kind::BARRIER));
        // Only the workgroup's own barrier needs every wave's signal.
        let is_workgroups =
            || code[at].inst.operands.first().and_then(|it| it.as_imm()).is_some_and(|it| it as i16 == -1);
        if is_last && *is_signalled == 0 && is_wait(&code[at]) && is_workgroups() {
            let message = "the wave waits for a barrier that it has signalled on no path";
            findings.add(Rule::BarrierPair, at, || Draft::new(message, "put `s_barrier_signal -1` before it"));
        }
    });
    for from in code.all(Kind::BARRIER) {
        let (mut is_awaited, mut reader) = (false, None);
        code.explore(from, (), |(), at| {
            is_awaited |= is_wait(&code[at]);
            reader = reader.or(code[at].kind.contains(Kind::DS | Kind::LOADS).then_some(at));
            (!is_awaited).then_some(())
        });
        if let Some(at) = reader.filter(|_| !is_awaited) {
            let message = "LDS is read after a barrier's signal, which no path follows with a wait";
            let draft = Draft::new(message, "put `s_barrier_wait -1` before it");
            findings.add(Rule::BarrierPair, at, || Draft { producer: Some(from), ..draft });
        }
    }
}
