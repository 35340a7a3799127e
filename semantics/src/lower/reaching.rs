//! The definitions that reach a read of a register, virtual or physical, in SSA form or not.

use gcn_tv_mir::{BlockId, Cfg, Function, Reg, RegOperand};
use rustc_hash::{FxHashMap, FxHashSet};

/// A block, and the position of an instruction in it.
pub(super) type Position = (BlockId, u32);

/// A virtual register or one dword of a physical one, and a bit for each of its halves that is meant.
type Unit = (Reg, u64);

pub(super) struct Definitions<'f> {
    function: &'f Function,
    cfg: &'f Cfg,
    /// In order, with the halves that each one writes and those whose value it ends.
    by_register: FxHashMap<Reg, Vec<(Position, u64, u64)>>,
    /// The ends of blocks that a search for some purpose has passed.
    searched: FxHashSet<(BlockId, Unit, u8)>,
}

fn units(operand: &RegOperand) -> Vec<Unit> {
    let halves = |first: u32, count: u32| (u64::MAX >> (64 - count.clamp(1, 64))).wrapping_shl(first);
    match operand.reg {
        Reg::None => Vec::new(),
        Reg::Virtual(_) => {
            vec![(operand.reg, operand.sub.map_or(u64::MAX, |sub| halves(sub.first.into(), sub.halves.into())))]
        }
        Reg::Physical(reg) => {
            let written = if reg.halves == 1 { 1 << (reg.first % 2) } else { 3 };
            reg.dwords().map(|dword| (dword.into(), written)).collect()
        }
    }
}

impl<'f> Definitions<'f> {
    pub(super) fn new(function: &'f Function, cfg: &'f Cfg) -> Self {
        let mut by_register = FxHashMap::<_, Vec<_>>::default();
        for (block, contents) in (0..).map(BlockId).zip(&function.blocks) {
            for (inst, position) in contents.insts.iter().zip(0..) {
                for operand in inst.regs().filter(|operand| operand.is_def()) {
                    for (reg, halves) in units(operand) {
                        let ended = if operand.is_undef() { u64::MAX } else { halves };
                        by_register.entry(reg).or_default().push(((block, position), halves, ended));
                    }
                }
            }
        }
        Self { function, cfg, by_register, searched: FxHashSet::default() }
    }

    /// The definitions that reach `operand` at a position. Some that were returned before for the same `purpose` are
    /// left out. As in LLVM's live intervals, none reaches a reserved register.
    pub(super) fn reaching(&mut self, operand: &RegOperand, at: Position, purpose: u8) -> Vec<Position> {
        let mut found = Vec::new();
        if operand.is_undef() || operand.reg.as_physical().is_some_and(|reg| self.function.is_reserved(reg)) {
            return found;
        }
        for (reg, wanted) in units(operand) {
            let Some(definitions) = self.by_register.get(&reg) else { continue };
            if let ([(only, ..)], Reg::Virtual(_)) = (&definitions[..], reg) {
                found.push(*only);
                continue;
            }
            let mut pending = vec![(at, wanted)];
            while let Some(((block, end), mut wanted)) = pending.pop() {
                let earlier = &definitions[..definitions.partition_point(|definition| definition.0 < (block, end))];
                for &(position, written, ended) in earlier.iter().rev().take_while(|definition| definition.0.0 == block)
                {
                    found.extend((written & wanted != 0).then_some(position));
                    wanted &= !ended;
                    if wanted == 0 {
                        break;
                    }
                }
                for &predecessor in self.cfg.predecessors(block).iter().filter(|_| wanted != 0) {
                    if self.searched.insert((predecessor, (reg, wanted), purpose)) {
                        pending.push(((predecessor, u32::MAX), wanted));
                    }
                }
            }
        }
        found
    }
}
