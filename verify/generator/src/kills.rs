//! True `killed` and `dead` flags, which many rewrites depend on.

use std::collections::HashSet;

use gcn_tv_mir::{Function, Inst, PhysReg, Reg, RegFile, RegFlags};

use crate::Dice;
use crate::liveness::units;

/// Marks the ends of values that no other block names. SCC and VCC never live across an edge here.
pub(crate) fn mark_kills(function: &mut Function, dice: &mut Dice) {
    let (kills, deaths, on_last_read) = (dice.percent(60), dice.percent(85), dice.percent(30));
    for block in function.layout.clone() {
        let elsewhere = function
            .layout
            .iter()
            .flat_map(|&other| function[other].insts.iter().filter(move |inst| other != block || inst.is_phi()));
        let mut live: HashSet<Reg> = elsewhere.flat_map(Inst::regs).flat_map(|operand| units(operand.reg)).collect();
        let successors = function[block].successors.iter().map(|edge| &function[edge.block]);
        live.extend(successors.flat_map(|it| &it.live_ins).flat_map(|&reg| units(reg.into())));
        for unit in [PhysReg::SCC, PhysReg::VCC].into_iter().flat_map(|reg| units(reg.into())) {
            live.remove(&unit);
        }
        for inst in function[block].insts.iter_mut().rev().filter(|inst| !inst.is_phi()) {
            for writes in [true, false] {
                let operands =
                    inst.regs_mut().filter(|it| it.is_def() == writes && !it.is_undef() && is_tracked(it.reg));
                let mut operands: Vec<_> = operands.collect();
                // Of several reads in one instruction, any may carry the flag.
                if on_last_read {
                    operands.reverse();
                }
                for operand in operands {
                    let ends = units(operand.reg).all(|unit| !live.contains(&unit));
                    if ends && if writes { deaths } else { kills } {
                        operand.flags |= if writes { RegFlags::DEAD } else { RegFlags::KILLED };
                    }
                    match operand.reg {
                        _ if !writes => live.extend(units(operand.reg)),
                        Reg::Physical(reg) if is_scc_or_vcc(reg) => {
                            units(operand.reg).for_each(|unit| _ = live.remove(&unit))
                        }
                        _ => {}
                    }
                }
            }
        }
    }
}

fn is_scc_or_vcc(reg: PhysReg) -> bool {
    reg == PhysReg::SCC || PhysReg::VCC.contains(reg)
}

fn is_tracked(reg: Reg) -> bool {
    reg.as_physical().is_none_or(|reg| is_scc_or_vcc(reg) || reg.file != RegFile::Special)
}
