//! Waits: no instruction depends on an operation that may not have completed.
//!
//! A memory instruction enters one or two [`Queue`]s, and each queue counts in one counter. The state of the dataflow
//! is the set of *debts* that may be open, such as "write v3", each with its *age*: the number of later operations in
//! its queue. If a queue keeps order and an operation of age `n` has not completed, its counter is above `n`. So a wait
//! for a count of `n` or less settles the debt, whatever else counts there. In a queue without order the age stays 0.
//! Where paths meet, the debts are united, and each keeps its least age. Ages only fall and are bounded, so this ends.
//!
//! A function that others call begins with all its caller's operations open, and must leave none open but stores.

mod barriers;
mod counter;
mod expert;
mod memory;
mod overlap;
mod pending;
mod registers;
mod replay;
mod scalar;
mod trace;

use gcn_tv_mir::{CallingConvention, PhysReg};

pub(crate) use self::counter::{Counter, Queue, flat_reach, queues, waits};
pub(crate) use self::pending::{Debt, Entry, Pending, Port, Sort};
pub(crate) use self::trace::trace;
use crate::Rule;
use crate::code::{At, Code, Kind, Op};
use crate::findings::{Draft, Findings};

/// Describes a missing wait for `entry` before the instruction at `consumer`.
pub(crate) fn missing(code: &Code, pending: &Pending, entry: &Entry, consumer: At, message: String) -> Draft {
    let (chip, counter) = (&code.chip, entry.queue.counter(&code.chip));
    let still_open = |age: u8, at| {
        let op: &Op = &code[at];
        let is_settled =
            op.is(Kind::CALL) || waits(chip, op).iter().any(|&(own, count)| own == counter && count <= age);
        let is_behind = entry.queue.is_ordered() && queues(chip, op).contains(&entry.queue);
        (!is_settled).then_some((age + u8::from(is_behind)).min(counter.limit(chip)))
    };
    Draft {
        producer: entry.producer,
        path: entry.producer.and_then(|producer| code.path(producer, consumer, 0, still_open)),
        ..Draft::new(message, format!("put `{}` before it", counter.wait(chip, pending.count(chip, entry))))
    }
}

pub(crate) fn check(code: &Code, findings: &mut Findings) {
    let chip = &code.chip;
    trace(code, |pending, at| {
        let op = &code[at];
        if !pending.entries.is_empty() && op.accesses.iter().any(|access| pending.may_concern(access.reg)) {
            registers::check(code, pending, at, findings);
        }
        let is_scalar_load = |entry: &Entry| entry.queue == Queue::Scalar && matches!(entry.debt, Debt::Named(_));
        if op.is(Kind::STORES)
            && op.is(Kind::VMEM)
            && code.listing.is_some()
            && pending.entries.iter().any(is_scalar_load)
        {
            findings.assume("no store overtakes a scalar load of its address through another pointer");
        }
        if op.is(Kind::VECTOR_MEMORY | Kind::RETURN | Kind::MESSAGE | Kind::BARRIER | Kind::READS_M0) {
            check_memory(code, pending, at, findings);
        }
    });
    scalar::check(code, findings);
    if chip.since_gfx11() && !chip.is_gfx1250() {
        check_dealloc(code, findings);
    }
    expert::check(code, findings);
    memory::check(code, findings);
    barriers::check_split_barriers(code, findings);
    replay::check(code, findings);
    if code.has(Kind::ASYNC) {
        findings.assume("the program waits for its asynchronous transfers, other than at known addresses in LDS");
    }
    if code.listing.is_some() {
        if code.has(Kind::BARRIER) {
            findings.assume("no barrier is missing, nor a wait before one for other than a write to LDS where an address is not known");
        }
        if code.has(Kind::LDS_DMA) {
            findings.assume("no access to LDS whose address is not known overlaps a direct load that is in flight");
        }
        if code.has(Kind::FLAT) && chip.flat_is_global {
            findings.assume("flat addresses do not point into LDS");
        }
        if code.has_unknown_index {
            findings.assume("an access by an index that is not known depends only on the register that it names");
        }
        if code.has(Kind::IMAGE) && chip.is_gcn() {
            findings.assume("an image address is ready when the registers that the disassembly names are");
        }
        if code.has(Kind::VSKIP) {
            findings.assume("no wait counts on a memory instruction that VSKIP skips");
        }
    }
    if code.has(Kind::CALL) {
        findings.assume("a callee waits on entry and before it returns, as llc's functions do");
    }
}

fn check_memory(code: &Code, pending: &mut Pending, at: At, findings: &mut Findings) {
    let (chip, op) = (&code.chip, &code[at]);
    let in_lds = op.is(Kind::LOADS | Kind::STORES)
        && (op.is(Kind::DS) && !op.is(Kind::GDS) || op.is(Kind::FLAT) && flat_reach(chip, op.inst).1);
    let is_dealloc = op.is(Kind::DEALLOC);
    // A tail call leaves the waiting to its callee.
    let returns = op.is(Kind::RETURN) && !op.is(Kind::CALL);
    let is_shader = code.function.abi.is_entry || code.function.abi.convention == CallingConvention::Chain;
    let stalls = op.is(Kind::BARRIER) && chip.is_gcn() && !chip.since_gfx90a() && chip.may_replay();
    let broken = |entry: &Entry| match entry.debt {
        Debt::Named(dma) if in_lds && code[dma].is(Kind::LDS_DMA) => overlap::shares_lds(code.function, &code[dma], op)
            .then_some((Rule::LdsDmaWait, "LDS is accessed while a direct load may still write it")),
        Debt::FirstFill
            if in_lds && op.is(Kind::DS) && op.writes().next().is_some() || op.reads_reg(PhysReg::LDS_DIRECT) =>
        {
            Some((Rule::LdsDmaWait, "LDS is read before the first direct load into it is known to have arrived"))
        }
        Debt::Named(load) if op.is(Kind::STORES) && op.is(Kind::VMEM) && code[load].is(Kind::SMEM) => {
            overlap::overwrites(code, load, at)
                .then_some((Rule::ScalarLoadOvertaken, "the store may overtake a scalar load of the same memory"))
        }
        Debt::Access(Sort::ScratchStore) if is_dealloc => {
            Some((Rule::DeallocScratch, "the wave's VGPRs and scratch are freed while a scratch store is in flight"))
        }
        Debt::Write(..) | Debt::Read(_) | Debt::Caller if returns => {
            Some((Rule::ReturnWait, "the function returns while an operation still holds a register"))
        }
        Debt::Access(sort) if returns && !is_shader && entry.queue != Queue::Store && sort != Sort::WriteBack => {
            Some((Rule::ReturnWait, "the function returns with an access in flight, which its caller does not expect"))
        }
        Debt::Access(Sort::Load | Sort::Texture | Sort::Store) if stalls && code.listing.is_none() => {
            Some((Rule::BarrierWait, "the wave enters a barrier while an access may still fault and be replayed"))
        }
        _ => None,
    };
    let faults = pending.entries.iter().filter_map(|entry| Some((*entry, broken(entry)?)));
    if let Some((entry, (rule, message))) = faults.min_by_key(|(entry, _)| pending.age(entry)) {
        findings.add(rule, at, || missing(code, pending, &entry, at, message.into()));
        pending.wait(chip, entry.queue.counter(chip), pending.count(chip, &entry));
    }
}

fn check_dealloc(code: &Code, findings: &mut Findings) {
    for at in code.all(Kind::DEALLOC) {
        let before = (0..at).rfind(|&it| code[it].wait_states > 0);
        if before.is_none_or(|before| code[before].row.name != "S_NOP") {
            findings.add(Rule::DeallocNop, at, || Draft {
                note: Some("the manuals do not list this rule"),
                ..Draft::new("the message that frees the VGPRs has no `s_nop` before it", "put `s_nop 0` before it")
            });
        }
    }
}
