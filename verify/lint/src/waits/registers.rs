//! Instructions that read or write a register which an operation in flight has yet to write or read.

use super::trace::port;
use super::{Counter, Debt, Entry, Pending, Port, Queue, flat_reach, missing};
use crate::Rule;
use crate::chip::Chip;
use crate::code::{Access, At, Code, Kind, Op, is_sgpr, whole};
use crate::findings::{Draft, Findings};
use crate::read::register_name;

const SATURATION: &str = "more operations follow it than the counter holds; LLVM still waits, and RDNA4 5.7.1 says that \
    the hardware stalls before a counter overflows";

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

pub(super) fn check(code: &Code, pending: &mut Pending, at: At, findings: &mut Findings) {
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
