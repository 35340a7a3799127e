//! The dataflow: what each instruction adds to the open debts, and which ones it settles.

use gcn_tv_mir::{PhysReg, Role};

use super::{Counter, Debt, Pending, Port, Queue, Sort, overlap, queues, waits};
use crate::chip::Chip;
use crate::code::{At, Code, Kind, Op};

/// Runs the dataflow, and shows `visit` what is pending when each instruction has done its own waiting.
pub(crate) fn trace(code: &Code, mut visit: impl FnMut(&mut Pending, At)) {
    let chip = &code.chip;
    let mut entry = Pending::default();
    let abi = &code.function.abi;
    if !abi.is_entry {
        entry.lds_is_filled = true;
        let split = [Queue::Sample, Queue::Bvh].into_iter().filter(|_| chip.is_gfx12() && !chip.is_gfx1250());
        let exports =
            (!chip.is_gfx1250() && (!chip.follows_manuals || !chip.since_gfx90a())).then_some(Queue::OtherExport);
        for queue in [Queue::Load, Queue::Lds, Queue::Scalar].into_iter().chain(exports).chain(split) {
            entry.add(Debt::Caller, queue, None);
        }
        entry.add(Debt::Access(Sort::Load), Queue::Load, None);
        entry.add(Debt::Access(Sort::Lds), Queue::Lds, None);
        add_foreign_stores(chip, &mut entry, None);
    }
    let matters = |at: At| !code[at].is(Kind::VALU) || code[at].is(Kind::WAIT | Kind::INTERP | Kind::CALL);
    code.solve_over(matters, entry, |pending, at, is_last| {
        let op = &code[at];
        if op.is(Kind::WAIT | Kind::INTERP) {
            wait(chip, pending, op);
        }
        if is_last {
            visit(pending, at);
        }
        if op.is(Kind::CALL) {
            pending.complete(|_, _| true);
            pending.lds_is_filled = true;
            add_foreign_stores(chip, pending, Some(at));
        } else if !op.is(Kind::VALU) {
            issue(code, pending, at);
        }
    });
}

/// From gfx10 on, functions do not wait for stores when they begin or return.
fn add_foreign_stores(chip: &Chip, pending: &mut Pending, call: Option<At>) {
    if !chip.is_gcn() {
        pending.add(Debt::Access(Sort::Store), Queue::Store, call);
    }
}

fn wait(chip: &Chip, pending: &mut Pending, op: &Op) {
    for (counter, count) in waits(chip, op) {
        pending.wait(chip, counter, count);
    }
    if op.row.name == "S_WAITCNT_lds_direct" {
        pending.complete(|_, entry| entry.debt == Debt::Access(Sort::LdsDma));
    }
}

fn issue(code: &Code, pending: &mut Pending, at: At) {
    let (chip, op) = (&code.chip, &code[at]);
    if chip.is_gfx12() && op.row.name == "S_BARRIER_WAIT" {
        // The barrier cannot complete before this wave's signal has.
        pending.complete(|_, entry| matches!(entry.debt, Debt::Write(PhysReg::SCC, _)));
    }
    for queue in queues(chip, op) {
        pending.advance(queue);
        let mut add = |debt| pending.add(debt, queue, Some(at));
        if queue == Queue::StoreSource {
            op.reads().filter(|access| access.role == Role::Data0).for_each(|access| add(Debt::Read(access.reg)));
            continue;
        } else if op.is(Kind::ASYNC) && code.listing.is_none() {
            // llc leaves the waits for these to the program.
            continue;
        } else if queue.counter(chip) == Counter::Exp && queue != Queue::LdsDirect {
            let sources = op.reads().filter(|it| it.reg.is_vector() || PhysReg::EXEC.contains(it.reg));
            sources.for_each(|access| add(Debt::Read(access.reg)));
        } else {
            let port = match queue {
                Queue::Lds | Queue::FlatLds => Port::Lds,
                _ => port(chip, op),
            };
            op.writes().for_each(|access| add(Debt::Write(access.reg, port)));
        }
        sort(code, op, queue).into_iter().for_each(|sort| add(Debt::Access(sort)));
        let is_mir = code.listing.is_none();
        if op.is(Kind::LDS_DMA) && is_mir || op.is(Kind::SMEM) && overlap::may_change(op) {
            add(Debt::Named(at));
        }
        if op.is(Kind::LDS_DMA) && !is_mir && !pending.lds_is_filled {
            if pending.entries.iter().all(|entry| entry.debt != Debt::FirstFill) {
                pending.add(Debt::FirstFill, queue, Some(at));
            }
        } else if op.is(Kind::STORES) && matches!(queue, Queue::Lds | Queue::FlatLds) && code.has(Kind::LDS_DMA) {
            pending.complete(|_, entry| entry.debt == Debt::FirstFill);
            pending.lds_is_filled = true;
        }
    }
}

/// Through which port the instruction writes its results, if in order with others.
pub(super) fn port(chip: &Chip, op: &Op) -> Port {
    match () {
        _ if op.is(Kind::LDS_DIRECT) => Port::LdsDirect,
        _ if op.is(Kind::DS) && !op.is(Kind::GDS) => Port::Lds,
        _ if !op.is(Kind::VMEM) || chip.is_gfx12() => Port::Unordered,
        // gfx11.5 may run a point sample as a load.
        _ if op.row.operation == "IMAGE_SAMPLE" && chip.is_gfx11() && !chip.is_gfx11_0() => Port::Unordered,
        _ if op.is(Kind::BVH) => Port::Bvh,
        _ if op.is(Kind::SAMPLE) && !op.row.name.starts_with("IMAGE_MSAA_LOAD_X") => Port::Sampler,
        _ => Port::Memory,
    }
}

fn sort(code: &Code, op: &Op, queue: Queue) -> Option<Sort> {
    let may_reach_scratch = || match code.listing {
        Some(listing) => listing.descriptor.as_ref().is_none_or(|descriptor| descriptor.enables_scratch()),
        None => op.inst.memory.iter().any(|it| it.address_space % 5 == 0),
    };
    let is_private = || op.is(Kind::SCRATCH) || op.is(Kind::FLAT) && may_reach_scratch();
    Some(match queue {
        _ if op.is(Kind::WRITE_BACK) && op.is(Kind::VMEM) => Sort::WriteBack,
        _ if !op.is(Kind::LOADS | Kind::STORES | Kind::EXPORT) || op.is(Kind::ASYNC) => return None,
        Queue::Lds | Queue::FlatLds => Sort::Lds,
        Queue::Gds => Sort::Gds,
        Queue::Scalar => Sort::Scalar,
        _ if !op.is(Kind::VMEM) => Sort::Export,
        _ if op.is(Kind::LDS_DMA) => Sort::LdsDma,
        Queue::Store if is_private() => Sort::ScratchStore,
        _ if op.is(Kind::STORES) && op.writes().next().is_none() => Sort::Store,
        _ if op.is(Kind::SAMPLE | Kind::BVH) => Sort::Texture,
        _ => Sort::Load,
    })
}
