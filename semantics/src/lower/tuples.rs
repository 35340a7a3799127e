//! What an `implicit-def` of a whole tuple means on one of the instructions that a wide operation was expanded to.
//!
//! llc lists it to say that the tuple is being built. Taken at its word, it would end the parts that earlier
//! instructions of the expansion wrote, and those that later ones have yet to read. The hardware leaves them alone, and
//! so does the model. Any other part that the instruction does not write becomes undefined, as with every `implicit-def`.

use gcn_tv_mir::{Function, Inst, PhysReg, RegFile};
use rustc_hash::{FxHashMap, FxHashSet};

/// The physical registers of an instruction that are `implicit` or not, and `written` or not.
fn listed(inst: &Inst, implicit: bool, written: bool) -> impl Iterator<Item = PhysReg> {
    let operands = inst.regs().filter(move |it| it.is_implicit() == implicit && it.is_def() == written);
    operands.filter_map(|it| it.reg.as_physical()).filter(|reg| reg.file != RegFile::Special)
}

/// The dwords that instructions list in an `implicit-def`, and yet keep.
pub(super) fn spared(function: &Function) -> FxHashSet<(*const Inst, PhysReg)> {
    let mut spared = FxHashSet::default();
    for block in &function.blocks {
        // For each dword that the block has written, whether that was as a part of an expansion.
        let mut is_built: FxHashMap<PhysReg, bool> = FxHashMap::default();
        // The instruction that last listed a dword without sparing it.
        let mut doubted: FxHashMap<PhysReg, &Inst> = FxHashMap::default();
        for inst in block.insts.iter().filter(|inst| inst.opcode.operation != "BUNDLE") {
            for source in listed(inst, false, false).flat_map(PhysReg::dwords) {
                let is_part = listed(inst, true, false).any(|tuple| tuple.contains(source));
                spared.extend(doubted.remove(&source).filter(|_| is_part).map(|by| (std::ptr::from_ref(by), source)));
            }
            let is_own = |tuple: &PhysReg| listed(inst, false, true).any(|result| tuple.contains(result));
            for dword in listed(inst, true, true).filter(is_own).flat_map(PhysReg::dwords) {
                if is_built.get(&dword).copied().unwrap_or_else(|| block.live_ins.iter().any(|it| it.contains(dword))) {
                    spared.insert((std::ptr::from_ref(inst), dword));
                } else {
                    doubted.insert(dword, inst);
                }
            }
            for dword in listed(inst, false, true).flat_map(PhysReg::dwords) {
                let tuples = || listed(inst, true, true).chain(listed(inst, true, false));
                is_built.insert(dword, tuples().next().is_some());
                doubted.remove(&dword);
            }
        }
    }
    spared
}
