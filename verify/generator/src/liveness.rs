//! Which values are live where, in code without PHIs: across calls, and into each block.
//!
//! A virtual register counts as a whole, and a physical one by its dwords. SCC and VCC never live across a call or an
//! edge here.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use gcn_tv_mir::{BlockId, Function, Inst, Operand, PhysReg, Reg, RegFile, RegOperand};

use crate::builder::implicit;

type Live = BTreeSet<Reg>;

/// A virtual register, or the dwords of a physical one.
pub(crate) fn units(reg: Reg) -> impl Iterator<Item = Reg> {
    let dwords = reg.as_physical().into_iter().flat_map(PhysReg::dwords).map(Reg::from);
    dwords.chain(reg.as_virtual().map(Reg::from))
}

fn is_tracked(function: &Function, reg: Reg) -> bool {
    let is_numbered = |reg: PhysReg| matches!(reg.file, RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr);
    reg.as_physical().is_none_or(|reg| is_numbered(reg) && !function.is_reserved(reg))
}

pub(crate) fn call_mask(inst: &Inst) -> Option<&str> {
    inst.operands.iter().find_map(|operand| if let Operand::RegMask(mask) = operand { Some(&**mask) } else { None })
}

/// Takes `live` from the end of `inst` to its start. If that is a call, returns what lives across it.
fn step_back(function: &Function, inst: &Inst, live: &mut Live) -> Live {
    let is_whole = |operand: &&RegOperand| operand.reg.as_physical().is_none_or(|reg| reg.bits() >= 32);
    for unit in inst.regs().filter(|it| it.is_def()).filter(is_whole).flat_map(|it| units(it.reg)) {
        live.remove(&unit);
    }
    let across = call_mask(inst).map_or_else(Live::new, |mask| {
        let across = live.clone();
        live.retain(|reg| reg.as_physical().is_none_or(|reg| function.call_preserves(mask, reg)));
        across
    });
    let reads = inst.regs().filter(|it| !it.is_def() && !it.is_undef() && is_tracked(function, it.reg));
    live.extend(reads.flat_map(|it| units(it.reg)));
    across
}

struct Liveness {
    /// By the index of each block.
    on_entry: Vec<Live>,
    /// Each call by its place, with what lives across it.
    calls: Vec<(BlockId, usize, Live)>,
}

impl Liveness {
    fn of(function: &Function) -> Self {
        let mut on_entry = vec![Live::new(); function.blocks.len()];
        loop {
            let (mut calls, mut has_grown) = (Vec::new(), false);
            for &block in function.layout.iter().rev() {
                let successors = function[block].successors.iter();
                let mut live: Live = successors.flat_map(|edge| &on_entry[edge.block.index()]).copied().collect();
                for (index, inst) in function[block].insts.iter().enumerate().rev() {
                    let across = step_back(function, inst, &mut live);
                    calls.extend((!across.is_empty()).then_some((block, index, across)));
                }
                has_grown |= live != on_entry[block.index()];
                on_entry[block.index()] = live;
            }
            if !has_grown {
                return Self { on_entry, calls };
            }
        }
    }
}

/// How long the virtual registers of a function live.
pub(crate) struct Lifetimes {
    pub across_calls: Live,
    /// For each, how many instructions of the layout stand before the last that it is live at.
    pub ends: Vec<usize>,
}

impl Lifetimes {
    pub fn of(function: &Function) -> Self {
        let Liveness { on_entry, calls } = Liveness::of(function);
        let (mut ends, mut position) = (vec![0; function.vregs.len()], 0);
        for block in function.layout.iter().map(|&block| &function[block]) {
            for inst in &block.insts {
                inst.regs().filter_map(|it| it.reg.as_virtual()).for_each(|vreg| ends[vreg.index()] = position);
                position += 1;
            }
            let live_out = block.successors.iter().flat_map(|edge| &on_entry[edge.block.index()]);
            live_out.filter_map(|reg| reg.as_virtual()).for_each(|vreg| ends[vreg.index()] = position);
        }
        Self { across_calls: calls.into_iter().flat_map(|(.., across)| across).collect(), ends }
    }
}

/// Lists the live-ins of each block of allocated code. What is read after a call that destroys it becomes its result.
pub(crate) fn mark_live_ins(function: &mut Function) {
    let Liveness { on_entry, calls } = Liveness::of(function);
    for (block, index, across) in calls {
        let mask = call_mask(&function[block].insts[index]).expect("it is a call");
        let lost = across.into_iter().filter_map(Reg::as_physical).filter(|&reg| !function.call_preserves(mask, reg));
        let results: Vec<_> = lost.map(|reg| implicit(RegOperand::write(reg))).collect();
        function[block].insts[index].operands.extend(results);
    }
    // llc lists a tuple by its own name, and some passes look for just that.
    let named = function.insts().flat_map(Inst::regs).filter_map(|it| it.reg.as_physical());
    let tuples: BTreeSet<_> = named.filter(|reg| reg.bits() > 32).map(|reg| (Reverse(reg.halves), reg)).collect();
    for (block, mut live) in function.blocks.iter_mut().zip(on_entry) {
        block.live_ins.clear();
        for &(_, tuple) in &tuples {
            if units(tuple.into()).all(|unit| live.contains(&unit)) {
                units(tuple.into()).for_each(|unit| _ = live.remove(&unit));
                block.live_ins.push(tuple);
            }
        }
        block.live_ins.extend(live.into_iter().filter_map(Reg::as_physical));
        block.live_ins.sort_unstable();
    }
}
