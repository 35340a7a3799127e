//! Accesses of disassembled code that are in flight at a barrier, and that another wave's depend on.
//!
//! Other waves can count on such an access only after the next barrier. Until then they run this barrier's *segment*:
//! the code from it to the next barrier, on any path. They may also run the segment of a *partner*, a barrier on another
//! path at which they wait while this wave waits at its own.

use std::cell::OnceCell;
use std::collections::{BTreeMap, VecDeque};

use gcn_tv_mir::PhysReg;

use super::memory::{Accesses, Space};
use super::{Entry, Pending, flat_reach};
use crate::Rule;
use crate::code::{At, Code, Kind, Op};
use crate::findings::{Draft, Findings};

const WORKGROUP: i16 = -1;

pub(super) struct Barriers<'a, 'c> {
    accesses: &'a Accesses<'c>,
    ranks: OnceCell<Vec<(At, Rank)>>,
}

/// Which barriers of two paths can be the same one.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Rank {
    /// The fewest barriers that a path passes before it.
    passed: usize,
    /// It lies behind a loop with barriers.
    is_behind_loop: bool,
}

pub(super) fn writes(op: &Op, space: Space) -> bool {
    if op.is(Kind::LDS_DMA) { space == Space::Lds } else { op.is(Kind::STORES | Kind::CALL | Kind::RETURN) }
}

/// The barrier that a signal or a wait names, unless M0 does.
fn id(op: &Op) -> Option<i16> {
    op.inst.operands.first()?.as_imm().map(|it| it as i16)
}

fn is_wait(op: &Op) -> bool {
    op.row.name == "S_BARRIER_WAIT"
}

/// Whether the two leave the same memory in either order, and return nothing.
fn commute(a: &Op, b: &Op) -> bool {
    let is_blind = |op: &Op| op.is(Kind::ATOMIC) && op.writes().next().is_none();
    let commutes = matches!(a.row.facts.stem, "ADD" | "SUB" | "MIN" | "MAX" | "AND" | "OR" | "XOR");
    is_blind(a) && is_blind(b) && a.row.operation == b.row.operation && commutes
}

impl<'a, 'c> Barriers<'a, 'c> {
    pub fn new(accesses: &'a Accesses<'c>) -> Self {
        Self { accesses, ranks: OnceCell::new() }
    }

    /// Checks what is in flight at a barrier.
    pub fn check(&self, pending: &Pending, barrier: At, findings: &mut Findings) {
        let (code, chip) = (self.accesses.code, &self.accesses.code.chip);
        if pending.entries.is_empty() || code.values().work_items() <= code.values().wave_size() {
            return;
        }
        let mut segment = Vec::new();
        for start in [barrier].into_iter().chain(self.partners(barrier, findings)) {
            self.explore_segment(start, |at| {
                segment.extend(
                    [Space::Lds, Space::Memory]
                        .map(|it| (at, it))
                        .into_iter()
                        .filter(|it| self.reaches(&code[at], it.1)),
                );
            });
        }
        for entry in &pending.entries {
            let Some(from) = entry.producer else { continue };
            let space = Space::of(code, entry);
            let mut others = segment.iter().filter(|it| it.1 == space).map(|it| it.0);
            let Some((at, rule)) = others.find_map(|at| Some((at, self.conflict(from, at, space, findings)?))) else {
                continue;
            };
            findings.add(rule, barrier, || {
                let (what, place) = (describe(code, entry), code.site(at).place());
                let message = format!(
                    "the wave enters a barrier before its {what} is known to be complete; another wave may access the same \
                    bytes at {place}"
                );
                let fix = format!("put `{}` before it", entry.queue.counter(chip).wait(chip, pending.count(chip, entry)));
                Draft { producer: entry.producer, ..Draft::new(message, fix) }
            });
        }
    }

    /// A barrier in two halves holds a wave only at its wait, so the segment runs through that to the next.
    fn explore_segment(&self, barrier: At, mut visit: impl FnMut(At)) {
        let code = self.accesses.code;
        let own = id(&code[barrier]);
        let is_own_wait = |op: &Op| is_wait(op) && (own.is_none() || id(op) == own);
        let holds = |op: &Op| match code.chip.since_gfx12() {
            true => is_own_wait(op) || is_wait(op) && id(op) == Some(WORKGROUP) || op.row.operation == "S_BARRIER",
            false => op.is(Kind::BARRIER),
        };
        let mut walk = |start: At| {
            let mut own_waits = Vec::new();
            code.explore_any_way(start, |at| {
                visit(at);
                own_waits.extend(is_own_wait(&code[at]).then_some(at));
                !holds(&code[at])
            });
            own_waits
        };
        for wait in walk(barrier) {
            walk(wait);
        }
    }

    /// Whether the instruction may access that memory, or let other code do so.
    fn reaches(&self, op: &Op, space: Space) -> bool {
        let chip = &self.accesses.code.chip;
        match space {
            Space::Memory => {
                op.is(Kind::LOADS | Kind::STORES) && op.is(Kind::VMEM.difference(Kind::SCRATCH) | Kind::SMEM)
            }
            Space::Lds => {
                op.accesses_lds()
                    || op.is(Kind::CALL | Kind::RETURN | Kind::LDS_DIRECT | Kind::ASYNC)
                    || op.is(Kind::READS_M0) && op.reads_reg(PhysReg::LDS_DIRECT)
                    || op.is(Kind::FLAT) && flat_reach(chip, op.inst).1
            }
        }
    }

    /// The rule that is broken if another wave runs `at` while `from` is in flight. A plain write to LDS is held to be
    /// meant for others unless its address shows otherwise. All else counts only where the addresses are known to meet.
    fn conflict(&self, from: At, at: At, space: Space, findings: &mut Findings) -> Option<Rule> {
        let code = self.accesses.code;
        let (earlier, op) = (&code[from], &code[at]);
        let is_unordered = space == Space::Lds || code.chip.has_unordered_waves();
        if !is_unordered || !writes(earlier, space) && !writes(op, space) || commute(earlier, op) {
            return None;
        }
        let is_plain_write =
            space == Space::Lds && writes(earlier, space) && !(earlier.kind | op.kind).intersects(Kind::LDS_DMA);
        let is_shared = match self.accesses.overlap(from, at, space) {
            Some(overlap) if is_plain_write => overlap.maybe_two_waves,
            Some(overlap) => overlap.surely_two_waves,
            None => is_plain_write,
        };
        if !is_shared && code.values().required_size().is_none() {
            findings.assume("workgroups have one dimension");
        }
        is_shared.then_some(match space {
            Space::Memory => Rule::StoreBarrier,
            Space::Lds if op.is(Kind::LDS_DMA) && !earlier.is(Kind::LDS_DMA) => Rule::LdsDmaOvertakes,
            Space::Lds => Rule::LdsBarrier,
        })
    }

    /// The barriers that other waves may wait at instead: those of the same rank, on a path that other waves are known
    /// to take, or that excludes this one. Behind a loop the rank says too little for the latter.
    fn partners(&self, barrier: At, findings: &mut Findings) -> Vec<At> {
        let (code, ranks) = (self.accesses.code, self.ranks.get_or_init(|| ranks(self.accesses.code)));
        if ranks.iter().any(|it| code.run_index(it.0) != code.run_index(barrier)) {
            findings.assume(
                "waves on different paths meet at barriers with equally many before them, and leave loops together",
            );
        }
        let rank = ranks.iter().find(|it| it.0 == barrier).map(|it| it.1);
        let is_partner = |&other: &At| {
            code.values().waves_at(other) & !code.values().waves_at(barrier) != 0
                || rank.is_some_and(|it| !it.is_behind_loop)
                    && !code.leads_to(barrier, other)
                    && !code.leads_to(other, barrier)
        };
        ranks.iter().filter(|it| it.0 != barrier && Some(it.1) == rank).map(|it| it.0).filter(is_partner).collect()
    }
}

fn ranks(code: &Code) -> Vec<(At, Rank)> {
    let (mut least, mut work) = (vec![usize::MAX; code.runs.len()], VecDeque::from([(0, 0)]));
    let barriers = |index: usize| code.runs[index].ops.clone().filter(|&at| code[at].is(Kind::BARRIER));
    while let Some((index, passed)) = work.pop_front() {
        if passed < least[index] {
            least[index] = passed;
            let passed = passed + barriers(index).count();
            work.extend(code.runs[index].successors.iter().map(|&next| (next, passed)));
        }
    }
    let reached_from = |start: usize| {
        let (mut is_reached, mut work) = (vec![false; code.runs.len()], vec![start]);
        while let Some(index) = work.pop() {
            work.extend(
                code.runs[index].successors.iter().filter(|&&it| !std::mem::replace(&mut is_reached[it], true)),
            );
        }
        is_reached
    };
    let may_repeat = |&index: &usize| code.values().loop_end(index).is_some() && barriers(index).next().is_some();
    let reach = (0..code.runs.len()).filter(may_repeat).map(|index| (index, reached_from(index)));
    let loops: BTreeMap<_, _> = reach.filter(|(index, reaches)| reaches[*index]).collect();
    let ranked = |(index, passed): (usize, usize)| {
        let leads_back = |to: usize| loops.get(&index).is_some_and(|reaches| reaches[to]);
        let is_behind_loop = loops.iter().any(|(&from, reaches)| reaches[index] && !leads_back(from));
        barriers(index).zip((passed..).map(move |passed| Rank { passed, is_behind_loop }))
    };
    least.into_iter().enumerate().filter(|it| it.1 != usize::MAX).flat_map(ranked).collect()
}

fn describe(code: &Code, entry: &Entry) -> &'static str {
    let is = |kind| entry.producer.is_some_and(|at| code[at].is(kind));
    match Space::of(code, entry) {
        Space::Lds if is(Kind::LDS_DMA) => "direct load into LDS",
        Space::Lds if is(Kind::STORES) => "write to LDS",
        Space::Lds => "read of LDS",
        Space::Memory if is(Kind::STORES) => "store",
        Space::Memory => "load",
    }
}

/// gfx12's barrier has two halves, and each needs the other.
pub(super) fn check_split_barriers(code: &Code, findings: &mut Findings) {
    if !code.chip.since_gfx12() || code.listing.is_none() || !code.function.abi.is_entry || code.has(Kind::CALL) {
        return;
    }
    code.solve(false, |is_signalled, at, is_last| {
        // Only the workgroup's own barrier needs every wave's signal.
        let op = &code[at];
        *is_signalled |= op.is(Kind::BARRIER) && id(op).is_none_or(|it| it == WORKGROUP);
        if is_wait(op) && id(op) == Some(WORKGROUP) && !std::mem::take(is_signalled) && is_last {
            let message = "the wave waits for a barrier that it has signalled on no path";
            findings.add(Rule::BarrierPair, at, || Draft::new(message, "put `s_barrier_signal -1` before it"));
        }
    });
    for from in code.all(Kind::BARRIER) {
        let (mut is_awaited, mut reader) = (false, None);
        code.explore(from, (), |(), at| {
            is_awaited |=
                is_wait(&code[at]) && (id(&code[from]) != Some(WORKGROUP) || id(&code[at]) == Some(WORKGROUP));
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
