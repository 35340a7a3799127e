//! Mends the liveness of physical registers after an edit.
//!
//! Once registers are allocated, removing an instruction lets an older value, or none, reach its readers. Such a register
//! becomes live-in up to the entry, where it is an input, and no flag may end it on the way.

use gcn_tv_mir::{Cfg, Function, Inst, InstFlags, PhysReg, RegFile, RegFlags, RegOperand};
use rustc_hash::FxHashSet;

/// Registers of 32 bits.
type Live = FxHashSet<PhysReg>;

/// The parts of an operand's register whose liveness is tracked.
fn parts<'a>(function: &'a Function, operand: &RegOperand) -> impl Iterator<Item = PhysReg> + use<'a> {
    let is_tracked =
        |reg: &PhysReg| matches!(reg.file, RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr) || reg.overlaps(PhysReg::VCC);
    let parts = operand.reg.as_physical().filter(is_tracked).into_iter().flat_map(PhysReg::dwords);
    parts.filter(|&part| !function.is_reserved(part))
}

/// Turns what is live after `inst` into what is live before it.
fn step_back(function: &Function, inst: &Inst, live: &mut Live) {
    inst.regs().filter(|it| it.is_def()).flat_map(|it| parts(function, it)).for_each(|part| _ = live.remove(&part));
    let reads = inst.regs().filter(|it| !it.flags.intersects(RegFlags::DEF | RegFlags::UNDEF));
    live.extend(reads.flat_map(|it| parts(function, it)));
}

fn live_out(function: &Function, live_in: &[Live], block: gcn_tv_mir::BlockId) -> Live {
    function[block].successors.iter().flat_map(|edge| &live_in[edge.block.index()]).copied().collect()
}

/// Lists as live-in what is read and not written before, and drops the flags that this makes false.
pub(super) fn repair_liveness(function: &mut Function) {
    let order = Cfg::new(function).reverse_postorder().to_vec();
    let mut live_in = vec![Live::default(); function.blocks.len()];
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for &block in order.iter().rev() {
            let mut live = live_out(function, &live_in, block);
            function[block].insts.iter().rev().for_each(|inst| step_back(function, inst, &mut live));
            has_grown |= live.len() > live_in[block.index()].len();
            live_in[block.index()] = live;
        }
    }
    for block in order {
        let mut live = live_out(function, &live_in, block);
        let mut insts = std::mem::take(&mut function[block].insts);
        for inst in insts.iter_mut().rev() {
            let written: Live = inst.regs().filter(|it| it.is_def()).flat_map(|it| parts(function, it)).collect();
            for operand in inst.regs_mut() {
                let is_def = operand.is_def();
                if parts(function, operand).any(|part| live.contains(&part) && (is_def || !written.contains(&part))) {
                    operand.flags -= RegFlags::KILLED | RegFlags::DEAD;
                }
            }
            step_back(function, inst, &mut live);
        }
        let block = &mut function[block];
        block.insts = insts;
        block.live_ins.retain(|&reg| reg == PhysReg::SCC || live.iter().any(|part| part.overlaps(reg)));
        let listed = block.live_parts();
        let mut missing: Vec<_> = live.into_iter().filter(|&part| !listed.iter().any(|it| it.overlaps(part))).collect();
        missing.sort_unstable();
        block.live_ins.extend(missing);
    }
}

/// Dissolves every bundle, so that its members can go one by one.
pub(super) fn unbundle(function: &mut Function) {
    for block in &mut function.blocks {
        block.insts.retain(|inst| inst.opcode.name != "BUNDLE");
        for inst in &mut block.insts {
            inst.flags -= InstFlags::IN_BUNDLE;
            inst.regs_mut().for_each(|operand| operand.flags -= RegFlags::INTERNAL);
        }
    }
}
