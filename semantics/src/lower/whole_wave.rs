//! The instructions that will run on more lanes than EXEC has.
//!
//! `STRICT_WWM` and `STRICT_WQM` ask that their operand be computed with the whole wave, or whole quads, switched on.
//! `si-wqm` later does that for every instruction that the operand depends on, back to `V_SET_INACTIVE`. Until then the
//! code does not show it, so the same instructions are found here.

use gcn_tv_mir::{BlockId, Function, Inst, RegOperand, Role};
use rustc_hash::FxHashMap;

/// The lanes that an instruction runs on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    #[default]
    Exec,
    /// The quads that have a lane in EXEC.
    Quads,
    Wave,
}

/// The instructions whose reach is not [`Reach::Exec`], by block and position.
pub(super) fn reaches(function: &Function) -> FxHashMap<(BlockId, u32), Reach> {
    let demand = |inst: &Inst| match inst.opcode.operation {
        "STRICT_WWM" => Some(Reach::Wave),
        "STRICT_WQM" => Some(Reach::Quads),
        _ => None,
    };
    let mut pending: Vec<(&RegOperand, Reach)> = function
        .insts()
        .filter_map(|inst| Some((inst, demand(inst)?)))
        .filter_map(|(inst, reach)| Some((inst.operands.get(1)?.as_reg()?, reach)))
        .collect();
    let mut reaches = FxHashMap::default();
    if pending.is_empty() {
        return reaches;
    }

    let mut definitions = FxHashMap::<_, Vec<_>>::default();
    for &block in &function.layout {
        for (inst, position) in function[block].insts.iter().zip(0..) {
            for vreg in inst.regs().filter(|operand| operand.is_def()).filter_map(|operand| operand.reg.as_virtual()) {
                definitions.entry(vreg).or_default().push((inst, (block, position)));
            }
        }
    }
    while let Some((operand, reach)) = pending.pop() {
        let vreg = operand.reg.as_virtual().filter(|_| !operand.is_undef());
        for &(inst, at) in vreg.and_then(|vreg| definitions.get(&vreg)).into_iter().flatten() {
            if reaches.get(&at).is_some_and(|&known| known >= reach) {
                continue;
            }
            reaches.insert(at, reach);
            match inst.opcode.operation.starts_with("V_SET_INACTIVE") {
                true => pending.extend(inst.operand(Role::Src1).and_then(|inactive| Some((inactive.as_reg()?, reach)))),
                false => {
                    pending.extend(inst.regs().filter(|operand| !operand.is_def()).map(|operand| (operand, reach)))
                }
            }
        }
    }
    reaches
}
