//! gfx1250's XCNT. A memory instruction may be issued again until its addresses are translated, so its sources must stay
//! as they are until then.
//!
//! Vector accesses are translated in order, scalar ones in none. The hardware waits for all of one unit before it issues
//! one of the other. An access that is complete has been translated too.

use gcn_tv_mir::{MemFlags, Traits};

use super::{Counter, Debt, Entry, Pending, Queue, Sort, missing, queues, waits};
use crate::Rule;
use crate::code::{Code, Kind, Op, whole};
use crate::findings::Findings;
use crate::read::register_name;

const FOREVER: i64 = 0x8000;

/// Whether the hardware waits for XCNT to be 0 at it: llvm/llvm-project#198823.
fn drains(op: &Op) -> bool {
    let kinds = Kind::BRANCH | Kind::CALL | Kind::RETURN | Kind::BARRIER | Kind::MESSAGE | Kind::SETREG | Kind::GETREG;
    op.is(kinds) || matches!(op.row.name, "S_BARRIER_WAIT" | "S_SET_VGPR_MSB" | "S_TRAP")
}

fn is_scalar_prefetch(op: &Op) -> bool {
    op.is(Kind::SMEM) && (op.row.is(Traits::PREFETCH) || op.row.name.contains("_PREFETCH_"))
}

/// Whether a replay must not reach it. Only MIR tells an atomic that the memory model orders, or a volatile access.
fn runs_once(code: &Code, op: &Op) -> bool {
    let is_marked = op.inst.memory.iter().any(|it| match it.ordering.as_deref() {
        Some(ordering) => op.is(Kind::STORES) && !ordering.ends_with("unordered"),
        None => it.flags.contains(MemFlags::VOLATILE) && !op.is(Kind::ATOMIC),
    });
    let sleeps_forever = matches!(op.row.name, "S_SLEEP" | "S_MONITOR_SLEEP")
        && op.inst.operands.first().and_then(|it| it.as_imm()).is_some_and(|it| it & FOREVER != 0);
    op.is(Kind::VMEM) && is_marked
        || code.is_handwritten()
            && (op.kind.contains(Kind::ATOMIC) && op.is(Kind::VMEM) || is_scalar_prefetch(op) || sleeps_forever)
}

pub(super) fn check(code: &Code, findings: &mut Findings) {
    let chip = &code.chip;
    if !chip.is_gfx1250() || !chip.may_replay() {
        return;
    }
    let is_open = |entry: &Entry| entry.queue.counter(chip) == Counter::X;
    code.solve(Pending::default(), |pending, at, is_last| {
        let op = &code[at];
        for (counter, count) in waits(chip, op) {
            pending.wait(chip, counter, count);
            let is_complete = |entry: &&Entry| {
                // An earlier access of the other unit may have read the same register.
                let is_scalar = entry.queue == Queue::ScalarTranslation;
                let is_twin =
                    |it: &Entry| !is_open(it) && it.debt == entry.debt && (it.queue == Queue::Scalar) == is_scalar;
                // No counter shows when a prefetch is complete.
                let had_twin =
                    entry.producer.is_some_and(|at| queues(chip, &code[at]).iter().any(|&it| it != Queue::Lds));
                counter != Counter::X && is_open(entry) && had_twin && !pending.entries.iter().any(is_twin)
            };
            let youngest = pending.entries.iter().filter(is_complete).map(|entry| pending.age(entry)).min();
            youngest.into_iter().for_each(|age| pending.wait(chip, Counter::X, age));
        }
        let own = match () {
            _ if op.is(Kind::SMEM) => Some(Queue::ScalarTranslation),
            _ if op.is(Kind::INVALIDATE | Kind::WRITE_BACK) => None,
            _ => op.is(Kind::VMEM).then_some(Queue::Translation),
        };
        // CDNA5 8.5.1 asks for the wait after accesses of either unit.
        if is_last && is_scalar_prefetch(op) {
            check_op(code, pending, at, findings);
        }
        if drains(op) || own.is_some_and(|own| pending.entries.iter().any(|it| is_open(it) && it.queue != own)) {
            pending.complete(|_, _| true);
        }
        if is_last && !pending.entries.is_empty() {
            check_op(code, pending, at, findings);
        }
        let Some(own) = own else { return };
        if own == Queue::Translation {
            // Its result comes after the earlier translations, and nobody may touch the register before that.
            let is_replaced =
                |entry: &&Entry| is_open(entry) && matches!(entry.debt, Debt::Read(reg) if op.writes_reg(whole(reg)));
            let youngest = pending.entries.iter().filter(is_replaced).map(|entry| pending.age(entry)).min();
            youngest.into_iter().for_each(|age| pending.wait(chip, Counter::X, age));
        }
        // Each debt stands in the queue of the access too, which shows when that is complete. A flat access may be
        // over in LDS before it is translated.
        for queue in [own].into_iter().chain(queues(chip, op)) {
            pending.advance(queue);
            let sources = op.reads().map(|access| Debt::Read(access.reg));
            let debts = sources.chain((!op.is(Kind::ATOMIC)).then_some(Debt::Access(Sort::Load)));
            debts.filter(|_| queue != Queue::Lds).for_each(|debt| pending.add(debt, queue, Some(at)));
        }
    });
}

fn check_op(code: &Code, pending: &mut Pending, at: usize, findings: &mut Findings) {
    let (chip, op) = (&code.chip, &code[at]);
    let broken = |entry: &Entry| match entry.debt {
        _ if entry.queue.counter(chip) != Counter::X => None,
        Debt::Read(reg) if !op.is(Kind::VMEM) => {
            let name = register_name(op.writes().find(|access| whole(reg).overlaps(access.reg))?.reg);
            Some((
                Rule::ReplaySource,
                format!("{name} is written while a memory instruction that reads it may be replayed"),
            ))
        }
        Debt::Access(_) if runs_once(code, op) => {
            Some((Rule::ReplayOnce, "the replay of an earlier access may repeat this one".into()))
        }
        _ => None,
    };
    let faults = pending.entries.iter().filter_map(|entry| Some((*entry, broken(entry)?)));
    if let Some((entry, (rule, message))) = faults.min_by_key(|(entry, _)| pending.age(entry)) {
        findings.add(rule, at, || missing(code, pending, &entry, at, message));
        pending.wait(chip, Counter::X, pending.count(chip, &entry));
    }
}
