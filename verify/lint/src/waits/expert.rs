//! gfx12's expert scheduling mode, in which the hardware no longer holds a memory instruction back until the vector ALU
//! has written its registers, nor a write until a memory instruction has read them.

use rustc_hash::FxHashMap;

use super::{Counter, Debt, Entry, Pending, Port, Queue, missing, queues, waits};
use crate::Rule;
use crate::code::hardware_register::SCHED_MODE;
use crate::code::{At, Code, Kind, Op, whole};
use crate::findings::Findings;
use crate::hazards::written_value;
use crate::read::register_name;

/// The `s_setreg`s that may switch the mode on, and those that are sure to switch it off. It lies in the two lowest bits.
fn switches(code: &Code) -> FxHashMap<At, bool> {
    let switch = |at: At| {
        let (register, field) = (code[at].hardware_register(), code[at].hardware_bits());
        let (offset, size) = (field.start, field.end - field.start);
        let written = Some(((1u64 << size) - 1) << offset & 3).filter(|&bits| bits != 0 && register == SCHED_MODE)?;
        let is_on = written_value(code, at).is_none_or(|value| u64::from(value) << offset & written != 0);
        (is_on || written & 2 != 0).then_some((at, is_on))
    };
    code.all(Kind::SETREG).filter_map(switch).collect()
}

/// Beside what is pending, the state says whether the mode is on along some path.
pub(super) fn check(code: &Code, findings: &mut Findings) {
    let chip = &code.chip;
    let switches = if chip.is_gfx12() { switches(code) } else { FxHashMap::default() };
    if !switches.values().any(|&is_on| is_on) {
        return;
    }
    if code.has(Kind::CALL) {
        findings.assume("a callee that runs in the expert scheduling mode switches it on itself");
    }
    let is_source = |entry: &Entry| entry.queue.counter(chip) == Counter::VmVsrc;
    code.solve((Pending::default(), false), |(pending, is_on), at, is_last| {
        let op = &code[at];
        if let Some(&switch) = switches.get(&at) {
            *is_on = switch;
        }
        if !*is_on {
            return pending.complete(|_, _| true);
        }
        for (counter, count) in waits(chip, op) {
            pending.wait(chip, counter, count);
            // An operation that has completed has also read its registers.
            let open: Vec<_> = pending.entries.iter().filter(|it| !is_source(it)).map(|it| it.debt).collect();
            pending.complete(|_, entry| is_source(entry) && !open.contains(&entry.debt));
        }
        let conflicts = |entry: &Entry| {
            op.accesses.iter().find(|access| match entry.debt {
                Debt::Write(reg, _) => op.is(Kind::VECTOR_MEMORY | Kind::EXPORT) && whole(reg).overlaps(access.reg),
                Debt::Read(reg) => is_source(entry) && access.writes && whole(reg).overlaps(access.reg),
                _ => false,
            })
        };
        if is_last && let Some((&entry, access)) = pending.entries.iter().find_map(|it| Some((it, conflicts(it)?))) {
            let name = register_name(access.reg);
            let message = match is_source(&entry) {
                true => format!("{name} is written while a memory instruction may not have read it"),
                false => format!("{name} is used while the vector ALU may still write it"),
            };
            findings.add(Rule::ExpertMode, at, || missing(code, pending, &entry, at, message));
            pending.wait(chip, entry.queue.counter(chip), pending.count(chip, &entry));
        }
        if op.is(Kind::CALL) {
            pending.complete(|_, _| true);
        }
        for queue in own_queue(op).into_iter().chain(queues(chip, op)) {
            pending.advance(queue);
            for access in op.accesses.iter().filter(|it| it.reg.is_vector() && it.writes == op.is(Kind::VALU)) {
                let debt =
                    if access.writes { Debt::Write(access.reg, Port::Unordered) } else { Debt::Read(access.reg) };
                pending.add(debt, queue, Some(at));
            }
        }
    });
}

fn own_queue(op: &Op) -> Option<Queue> {
    Some(match () {
        _ if op.is(Kind::DS) => Queue::LdsSource,
        _ if op.is(Kind::FLAT) => Queue::FlatSource,
        _ if op.is(Kind::VMEM) => Queue::VmemSource,
        _ if !op.is(Kind::VALU) => return None,
        _ if op.is(Kind::WMMA) => Queue::Matrix,
        _ if op.is(Kind::TRANS) => Queue::Trans,
        _ if op.row.has_word("F64") => Queue::Double,
        _ => Queue::Valu,
    })
}
