//! The header of a bundle, which is all that most passes read of it.

use gcn_tv_mir::{Effects, Inst, PhysReg, Reg, RegFlags, RegOperand};

use super::claims::overlap;
use super::{FaultKind, Faults};

pub(super) const UNWRITTEN: &str = "the header of a bundle defines a register that no member writes";

/// Whether `inst` copies a register to its own low half, and defines the rest. llc expands that to a bundle without members.
pub(super) fn becomes_empty(inst: &Inst) -> bool {
    let mut registers = inst.regs().map(|operand| operand.reg.as_physical());
    let (result, source, listed) = (registers.next().flatten(), registers.next().flatten(), registers.next().flatten());
    inst.opcode.name == "COPY"
        && listed == source
        && result.is_some_and(|it| source == Some(PhysReg { halves: 2, ..it }))
}

/// Whether some of `others` name all of `operand`.
fn cover<'a>(others: impl Iterator<Item = &'a RegOperand> + Clone, operand: &RegOperand) -> bool {
    let Reg::Physical(reg) = operand.reg else {
        let is_same = |it: &RegOperand| it.reg == operand.reg && (it.sub.is_none() || it.sub == operand.sub);
        return operand.reg == Reg::None || others.into_iter().any(is_same);
    };
    let mut halves = (reg.first..reg.first + reg.halves).map(|first| PhysReg { first, halves: 1, ..reg });
    halves.all(|half| others.clone().filter_map(|other| other.reg.as_physical()).any(|other| other.contains(half)))
}

fn operands(members: &[Inst]) -> impl Iterator<Item = &RegOperand> + Clone {
    let real =
        members.iter().filter(|it| !it.opcode.effects.contains(Effects::ANNOTATION) && it.opcode.name != "BUNDLE");
    real.flat_map(|inst| &inst.operands).filter_map(|operand| operand.as_reg())
}

/// Whether `members` write all of a physical register, or some of a virtual one.
pub(super) fn is_written_by(members: &[Inst], operand: &RegOperand) -> bool {
    let mut written = operands(members).filter(|it| it.is_def());
    if operand.reg.as_physical().is_some() { cover(written, operand) } else { written.any(|it| overlap(it, operand)) }
}

impl Faults<'_> {
    pub(super) fn check_header(&mut self, header: &Inst, members: &[Inst]) {
        let listed = || header.operands.iter().filter_map(|operand| operand.as_reg());
        let is_from_outside = |operand: &RegOperand| !operand.flags.intersects(RegFlags::INTERNAL | RegFlags::UNDEF);
        // llc selects VGPR windows within finished bundles. They are judged by themselves.
        let runs = members.split(|inst| inst.opcode.operation == "S_SET_VGPR_MSB");
        for operand in runs.flat_map(operands).filter(|it| it.is_def() || is_from_outside(it)) {
            let alike = listed().filter(|it| it.is_def() == operand.is_def() && (it.is_def() || !it.is_undef()));
            let is_early = |it: &RegOperand| it.flags.contains(RegFlags::EARLY_CLOBBER);
            if cover(alike.clone(), operand) {
                if is_early(operand)
                    && operand.reg.as_virtual().is_some()
                    && !cover(alike.filter(|it| is_early(it)), operand)
                {
                    self.doubt(header, "the header of a bundle lacks the early-clobber of a member");
                }
            } else if operand.is_def() && operand.reg.as_physical().is_none_or(|reg| !self.function.is_reserved(reg)) {
                let problem = "is written in a bundle whose header does not list it";
                self.add_for(FaultKind::Liveness, header, operand.reg, problem);
            } else {
                self.doubt(header, "the header of a bundle does not list a register of a member");
            }
        }
        let is_listed = |inst: &Inst| {
            let touches_memory = inst.opcode.effects.intersects(Effects::LOADS | Effects::STORES);
            inst.memory.iter().all(|it| header.memory.contains(it)) && !(touches_memory && inst.memory.is_empty())
        };
        if !header.memory.is_empty() && !members.iter().all(is_listed) {
            self.doubt(header, "the header of a bundle has memory operands, but not those of each member");
        }
        for defined in listed().filter(|it| it.is_def()) {
            let of_it = |it: &&RegOperand| overlap(it, defined) && (it.is_def() || it.flags.contains(RegFlags::KILLED));
            // Within one instruction, reads come first.
            let last = members.iter().rev().find_map(|inst| inst.regs().filter(of_it).max_by_key(|it| it.is_def()));
            let ends = last.is_some_and(|it| it.flags.intersects(RegFlags::DEAD | RegFlags::KILLED));
            if !is_written_by(members, defined) {
                self.doubt(header, UNWRITTEN);
            } else if defined.flags.contains(RegFlags::DEAD) && !ends {
                self.doubt(header, "the header of a bundle calls a register dead, and no member does");
            }
        }
    }
}
