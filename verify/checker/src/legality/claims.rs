//! What operands tell later passes of the registers that an instruction touches.

use gcn_tv_mir::{
    AsmKind, Bank, Dialect, Effects, Encoding, Feature, Inst, Opcode, Operand, PhysReg, Reg, RegClass, RegFlags,
    RegOperand, Role, Rule, Traits,
};

use super::bundles::is_written_by;
use super::{FaultKind, Faults, steps};

const TIE: FaultKind = FaultKind::Instruction(Rule::Tie);

pub(super) fn overlap(a: &RegOperand, b: &RegOperand) -> bool {
    match (a.reg, b.reg, a.sub.zip(b.sub)) {
        (Reg::Physical(a), Reg::Physical(b), _) => a.overlaps(b),
        (_, _, Some((x, y))) => a.reg == b.reg && u16::from(x.first) < y.end() && u16::from(y.first) < x.end(),
        _ => a.reg == b.reg && a.reg != Reg::None,
    }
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
                    self.check_call(inst);
                    self.check_demands(inst, insts.get(at + 1));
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
        let asm = inst.as_inline_asm();
        for (index, operand) in inst.operands.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_reg()?))) {
            let has = |flag| operand.flags.contains(flag);
            let is_own = |reg: PhysReg| {
                let mut own = inst.opcode.implicit_uses.iter().chain(inst.opcode.implicit_defs);
                operand.is_implicit() && own.any(|it| it.overlaps(reg))
            };
            let is_named =
                asm.iter().flat_map(|asm| &asm.groups).any(|it| it.names_registers && it.operands.contains(&index));
            let is_bound = is_named || follows_abi && (index >= inst.opcode.operands.len() || operand.is_def());
            let is_fixed = |reg| self.function.is_reserved(reg) || is_own(reg) || is_bound;
            if has(RegFlags::RENAMABLE) && operand.reg.as_physical().is_some_and(is_fixed) {
                self.doubt(inst, "a register that the ABI, a constraint or the opcode fixes is marked renamable");
            } else if has(RegFlags::DEBUG) {
                self.doubt(inst, "an operand of a real instruction is marked debug-use");
            } else if has(RegFlags::INTERNAL) && !is_written_by(earlier, operand) {
                self.doubt(inst, "a register is marked internal, but its bundle has not written it");
            }
        }
    }

    /// Later passes see only what an instruction lists.
    fn check_implicit_operands(&mut self, inst: &Inst) {
        for (registers, written) in [(inst.opcode.implicit_uses, false), (inst.opcode.implicit_defs, true)] {
            let listed = || inst.regs().filter(|it| it.is_def() == written && it.is_implicit());
            let is_listed = |&reg: &PhysReg| {
                let reg = match reg {
                    PhysReg::VCC => self.function.target.vcc(),
                    PhysReg::EXEC => self.function.target.exec(),
                    other => other,
                };
                listed().filter_map(|it| it.reg.as_physical()).any(|it| it.contains(reg))
            };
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
        let results = || operands(AsmKind::Def).chain(operands(AsmKind::EarlyClobber));
        let is_clobbered = |operand| operands(AsmKind::Clobber).any(|clobbered| overlap(clobbered, operand));
        if results().chain(operands(AsmKind::Use)).any(is_clobbered) {
            self.doubt(inst, "an operand lies in a register that the statement clobbers");
        }
        if results().enumerate().any(|(at, result)| results().take(at).any(|other| overlap(result, other))) {
            self.doubt(inst, "two results overlap");
        }
        let is_odd = |operand: &RegOperand| match operand.reg {
            Reg::Physical(reg) => reg.is_vector() && reg.halves > 2 && reg.first % 4 != 0,
            Reg::Virtual(vreg) => self.function[vreg].class.is_some_and(|class| {
                let is_tuple = class.bank() != Bank::Scalar && operand.sub.map_or(class.bits(), |sub| sub.bits()) > 32;
                is_tuple && (!class.name().ends_with("_align2") || operand.sub.is_some_and(|sub| sub.first % 4 != 0))
            }),
            Reg::None => false,
        };
        if self.function.target.has(Feature::Gfx90aInsts) && results().chain(operands(AsmKind::Use)).any(is_odd) {
            self.doubt(inst, "a tuple may be unaligned");
        }
    }

    fn check_call(&mut self, inst: &Inst) {
        let effects = inst.opcode.effects;
        if !effects.intersects(Effects::CALL | Effects::RETURN)
            && inst.operands.iter().any(|it| matches!(it, Operand::RegMask(_)))
        {
            self.doubt(inst, "an instruction that is no call has a register mask");
        }
        // The epilogue restores callee-saved registers before a tail call jumps.
        let class = match inst.opcode.operation {
            "SI_TCRETURN" => "ccr_sgpr_64",
            "SI_TCRETURN_GFX" => "gfx_ccr_sgpr_64",
            _ => return,
        };
        let is_safe = |(target, safe): (&RegOperand, RegClass)| match target.reg {
            Reg::Physical(reg) => safe.contains(reg),
            Reg::Virtual(vreg) => self.function[vreg].class.is_none_or(|class| class.is_subclass_of(safe)),
            Reg::None => true,
        };
        if !inst.regs().next().zip(RegClass::named(class)).is_none_or(is_safe) {
            self.doubt(inst, "the target of a tail call may be in a callee-saved register");
        }
    }

    /// What the hardware or the allocator needs of some opcodes. `next` follows `inst` in its bundle.
    fn check_demands(&mut self, inst: &Inst, next: Option<&Inst>) {
        let (function, opcode) = (self.function, inst.opcode);
        if opcode.encoding == Encoding::DataShare
            && opcode.is(Traits::BARRIER)
            && next.is_none_or(|next| next.opcode.operation != "S_WAITCNT")
        {
            self.doubt(inst, "a GWS instruction is not bundled with the wait that must follow it");
        }
        let physical = |role| inst.operand(role)?.as_reg()?.reg.as_physical();
        // These read a pair, even where the operand is one register.
        let paired = match opcode.encoding {
            Encoding::DataShare if opcode.is(Traits::BARRIER) => physical(Role::Data0),
            Encoding::Image => physical(Role::VAddr),
            _ => None,
        };
        if function.target.has(Feature::Gfx90aInsts) && paired.is_some_and(|reg| reg.first % 4 != 0) {
            self.doubt(inst, "an operand that must be an even register is odd");
        }
        let is_shifted =
            |(result, addend): (PhysReg, PhysReg)| result != addend && result.overlaps(addend) && result.bits() > 128;
        if opcode.encoding == Encoding::Matrix && physical(Role::Dst).zip(physical(Role::Src2)).is_some_and(is_shifted)
        {
            self.doubt(inst, "the result of a matrix instruction lies over a part of its addend");
        }
        let Some((result, vreg)) = inst.regs().next().and_then(|it| Some((it, it.reg.as_virtual()?))) else { return };
        let bytes = function[vreg].class.map_or(0, |class| u64::from(class.bits()) / 8);
        if opcode.encoding == Encoding::ScalarMemory
            && opcode.effects.contains(Effects::LOADS)
            && function.target.has(Feature::Xnack)
            && Opcode::find(&format!("{}_ec", opcode.name), function.dialect).is_some()
            && !result.flags.contains(RegFlags::EARLY_CLOBBER)
            && inst.memory.iter().any(|operand| operand.alignment() < bytes)
        {
            self.doubt(inst, "a scalar load that may be replayed in part may overwrite its address");
        }
        if opcode.operation == "SI_SPILL_S32_TO_VGPR"
            && function.dialect >= Dialect(20)
            && function[vreg].lacks_flag("WWM_REG")
        {
            self.doubt(inst, "a register that holds spills in its lanes is not flagged WWM_REG");
        }
    }
}
