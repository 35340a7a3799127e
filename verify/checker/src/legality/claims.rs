//! What operands and bundle headers tell later passes of the registers that an instruction touches.

use gcn_tv_mir::{AsmKind, Effects, Inst, PhysReg, Reg, RegFlags, RegOperand, Rule, Traits};

use super::{FaultKind, Faults, steps};

const TIE: FaultKind = FaultKind::Instruction(Rule::Tie);

fn overlap(a: &RegOperand, b: &RegOperand) -> bool {
    match (a.reg, b.reg, a.sub.zip(b.sub)) {
        (Reg::Physical(a), Reg::Physical(b), _) => a.overlaps(b),
        (_, _, Some((x, y))) => a.reg == b.reg && u16::from(x.first) < y.end() && u16::from(y.first) < x.end(),
        _ => a.reg == b.reg && a.reg != Reg::None,
    }
}

/// Whether the operands of a bundle's `header` name all of `operand`, in its direction.
fn lists(header: &Inst, operand: &RegOperand) -> bool {
    let listed = || header.regs().filter(|other| other.is_def() == operand.is_def());
    let Reg::Physical(reg) = operand.reg else {
        return operand.reg == Reg::None || listed().any(|it| it.reg == operand.reg);
    };
    let mut halves = (reg.first..reg.first + reg.halves).map(|first| PhysReg { first, halves: 1, ..reg });
    halves.all(|half| listed().filter_map(|other| other.reg.as_physical()).any(|other| other.contains(half)))
}

impl Faults<'_> {
    pub(super) fn check_claims_of_operands(&mut self) {
        let function = self.function;
        for block in &function.blocks {
            for run in steps(block) {
                let insts = &block.insts[run];
                for (at, inst) in
                    insts.iter().enumerate().filter(|(_, it)| !it.opcode.effects.contains(Effects::ANNOTATION))
                {
                    self.check_flags(inst, &insts[..at]);
                    self.check_implicit_operands(inst);
                    self.check_ties(inst);
                    self.check_constraints(inst);
                }
                if let [header, members @ ..] = insts
                    && header.opcode.name == "BUNDLE"
                {
                    self.check_header(header, members);
                }
            }
        }
    }

    /// `earlier` are the instructions before `inst` in its bundle.
    fn check_flags(&mut self, inst: &Inst, earlier: &[Inst]) {
        let follows_abi =
            inst.opcode.effects.intersects(Effects::CALL | Effects::RETURN) && !inst.opcode.is(Traits::ENDS_WAVE);
        for (index, operand) in inst.operands.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_reg()?))) {
            let has = |flag| operand.flags.contains(flag);
            let is_fixed = |reg| self.function.is_reserved(reg) || follows_abi && index >= inst.opcode.operands.len();
            let members = || earlier.iter().filter(|it| it.opcode.name != "BUNDLE").flat_map(Inst::regs);
            if has(RegFlags::RENAMABLE) && operand.reg.as_physical().is_some_and(is_fixed) {
                self.doubt(inst, "a register that the ABI fixes is marked renamable");
            } else if has(RegFlags::DEBUG) {
                self.doubt(inst, "an operand of a real instruction is marked debug-use");
            } else if has(RegFlags::INTERNAL) && !members().any(|other| other.is_def() && overlap(other, operand)) {
                self.doubt(inst, "a register is marked internal, but its bundle has not written it");
            }
        }
    }

    /// Later passes see only what an instruction lists.
    fn check_implicit_operands(&mut self, inst: &Inst) {
        for (registers, written) in [(inst.opcode.implicit_uses, false), (inst.opcode.implicit_defs, true)] {
            let listed = || inst.regs().filter(|it| it.is_def() == written && it.is_implicit());
            let is_listed = |&reg: &PhysReg| listed().filter_map(|it| it.reg.as_physical()).any(|it| it.overlaps(reg));
            if !registers.iter().all(is_listed) && !inst.opcode.effects.contains(Effects::CALL) {
                self.doubt(inst, "an implicit operand of the opcode is not listed");
            }
        }
    }

    fn check_ties(&mut self, inst: &Inst) {
        for (index, source) in inst.operands.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_reg()?))) {
            let spec = inst.opcode.operands.get(index);
            let own = spec.and_then(|spec| spec.tied_to).map(u16::from);
            let Some(tied) = source.tied_def.or(own).filter(|_| !source.is_def()) else { continue };
            let result = inst.operands.get(usize::from(tied)).and_then(|it| it.as_reg()).filter(|it| it.is_def());
            let is_apart = result.is_none_or(|result| (result.reg, result.sub) != (source.reg, source.sub));
            if spec.is_some() && own != Some(tied) || result.is_none() {
                self.doubt(inst, "an operand is tied otherwise than its opcode has it");
            } else if is_apart && source.reg.as_physical().is_some() && own.is_none() {
                self.doubt(inst, "an operand is tied to another register");
            } else if is_apart && self.expects_ties_resolved && !source.is_undef() {
                self.doubt(inst, "a tied operand is no longer in the register of its result");
            }
        }
    }

    fn check_constraints(&mut self, inst: &Inst) {
        let Some(asm) = inst.as_inline_asm() else { return };
        let operands = |kind| {
            let groups = asm.groups.iter().filter(move |group| group.kind == kind);
            groups.flat_map(|group| &inst.operands[group.operands.clone()]).filter_map(|operand| operand.as_reg())
        };
        for early in operands(AsmKind::EarlyClobber).chain(operands(AsmKind::Clobber)) {
            if !early.flags.contains(RegFlags::EARLY_CLOBBER) {
                self.doubt(inst, "a register that the statement writes early is not marked early-clobber");
            }
        }
        let is_read = |source: &&RegOperand| source.tied_def.is_none() && !source.is_undef();
        for early in operands(AsmKind::EarlyClobber) {
            if operands(AsmKind::Use).filter(is_read).any(|source| overlap(source, early)) {
                self.add(TIE, inst, [early.reg], "a source overlaps a result that is written early");
            }
        }
    }

    fn check_header(&mut self, header: &Inst, members: &[Inst]) {
        let real = || members.iter().filter(|it| !it.opcode.effects.contains(Effects::ANNOTATION)).flat_map(Inst::regs);
        let is_from_outside = |operand: &RegOperand| !operand.flags.intersects(RegFlags::INTERNAL | RegFlags::UNDEF);
        for operand in real().filter(|it| (it.is_def() || is_from_outside(it)) && !lists(header, it)) {
            if operand.is_def() && operand.reg.as_physical().is_none_or(|reg| !self.function.is_reserved(reg)) {
                self.add_for(
                    FaultKind::Liveness,
                    header,
                    operand.reg,
                    "is written in a bundle whose header does not list it",
                );
            } else {
                self.doubt(header, "the header of a bundle does not list a register of a member");
            }
        }
        let is_written = |listed: &RegOperand| real().any(|it| it.is_def() && overlap(it, listed));
        if !header.regs().filter(|listed| listed.is_def()).all(is_written) {
            self.doubt(header, "the header of a bundle defines a register that no member writes");
        }
    }
}
