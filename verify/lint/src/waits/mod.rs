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
mod replay;
mod scalar;
mod trace;

use gcn_tv_mir::{CallingConvention, PhysReg};

pub(crate) use self::counter::{Counter, Queue, flat_reach, queues, waits};
pub(crate) use self::pending::{Debt, Entry, Pending, Port, Sort};
use self::trace::port;
pub(crate) use self::trace::trace;
use crate::Rule;
use crate::chip::Chip;
use crate::code::{Access, At, Code, Kind, Op, is_sgpr, whole};
use crate::findings::{Draft, Findings};
use crate::read::register_name;

const SATURATION: &str = "more operations follow it than the counter holds; LLVM still waits, and RDNA4 5.7.1 says that \
    the hardware stalls before a counter overflows";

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
            check_registers(code, pending, at, findings);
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

/// Whether the instruction is sure to write after an earlier one that uses `earlier`. A flat load may use either of two.
fn writes_after(chip: &Chip, op: &Op, earlier: Port) -> bool {
    earlier != Port::Unordered && earlier == port(chip, op) && !(op.is(Kind::FLAT) && flat_reach(chip, op.inst).1)
}

/// The rule that `access` breaks while the debt is open.
fn conflict(chip: &Chip, op: &Op, access: &Access, entry: &Entry) -> Option<Rule> {
    // Only a store can take one half of a register while a load fills the other.
    let reg = if op.is(Kind::VECTOR_MEMORY) && !access.writes { access.reg } else { whole(access.reg) };
    let by_direction = if access.writes { Rule::WriteBeforeWait } else { Rule::ReadBeforeWait };
    match entry.debt {
        Debt::Write(own, _) | Debt::Read(own) if !own.overlaps(reg) => None,
        Debt::Write(_, own) if access.writes && writes_after(chip, op, own) => {
            (own == Port::Lds).then_some(Rule::LdsOverwrite)
        }
        Debt::Write(..) => Some(by_direction),
        Debt::Read(_) => access.writes.then_some(Rule::ExportSource),
        Debt::Caller if entry.queue == Queue::Scalar => is_sgpr(reg).then_some(by_direction),
        Debt::Caller if entry.queue == Queue::OtherExport => {
            (access.writes && reg.is_vector()).then_some(Rule::ExportSource)
        }
        Debt::Caller => reg.is_vector().then_some(by_direction),
        _ => None,
    }
}

fn check_registers(code: &Code, pending: &mut Pending, at: At, findings: &mut Findings) {
    let (chip, op) = (&code.chip, &code[at]);
    loop {
        let conflicts = pending.entries.iter().filter_map(|entry| {
            op.accesses.iter().find_map(|access| Some((*entry, *access, conflict(chip, op, access, entry)?)))
        });
        let is_flat_lds = |entry: &Entry| {
            matches!(entry.queue, Queue::Lds | Queue::FlatLds)
                && entry.producer.is_some_and(|it| code[it].is(Kind::FLAT))
        };
        let Some((entry, access, rule)) = conflicts.min_by_key(|(entry, ..)| pending.age(entry)) else { return };
        let counter = entry.queue.counter(chip);
        let is_saturated = pending.age(&entry) >= counter.limit(chip);
        // The hardware stalls before a counter overflows. For this one LLVM relies on that too.
        if is_saturated && counter == Counter::Exp {
            pending.complete(|_, it| (it.debt, it.queue) == (entry.debt, entry.queue));
            continue;
        }
        let rule = match () {
            _ if rule == Rule::LdsOverwrite => rule,
            _ if is_saturated => Rule::SaturatedWait,
            _ if is_flat_lds(&entry) => Rule::FlatLdsWait,
            _ => rule,
        };
        findings.add(rule, at, || {
            let register = match entry.debt {
                Debt::Write(reg, _) | Debt::Read(reg) if access.reg.contains(reg) => reg,
                _ => access.reg,
            };
            let (name, verb) = (register_name(register), if access.writes { "written" } else { "read" });
            let message = match entry.debt {
                Debt::Caller => format!("{name} is {verb} while an operation of the caller may still hold it"),
                Debt::Read(_) => format!("{name} is written while an earlier instruction may not have read it"),
                _ if rule == Rule::FlatLdsWait => {
                    format!("{name} is {verb} while a flat load from LDS may still write it")
                }
                _ => format!("{name} is {verb} while a load may still write it"),
            };
            // One fix names all that the instruction lacks, since it is reported only once.
            let mut draft = Draft { register: Some(register), ..missing(code, pending, &entry, at, message) };
            let needs = |entry: &&Entry| op.accesses.iter().any(|access| conflict(chip, op, access, entry).is_some());
            let waits = Counter::ALL.into_iter().filter_map(|counter| {
                let own = pending.entries.iter().filter(needs).filter(|entry| entry.queue.counter(chip) == counter);
                Some(format!("`{}`", counter.wait(chip, own.map(|entry| pending.count(chip, entry)).min()?)))
            });
            draft.note = match rule {
                Rule::SaturatedWait => Some(SATURATION),
                Rule::LdsOverwrite => Some("LLVM waits here; the manuals say that LDS operations stay in order"),
                _ => None,
            };
            draft.fix = format!("put {} before it", waits.collect::<Vec<_>>().join(" and "));
            draft
        });
        // Go on as if the wait were there, so that one missing wait is one fault.
        match rule {
            Rule::SaturatedWait | Rule::FlatLdsWait | Rule::LdsOverwrite => {
                pending.complete(|_, it| (it.debt, it.queue) == (entry.debt, entry.queue))
            }
            _ => pending.wait(chip, entry.queue.counter(chip), pending.count(chip, &entry)),
        }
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
