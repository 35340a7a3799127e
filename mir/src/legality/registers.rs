//! Banks, sizes, classes and ties of register operands.

use super::{Check, Rule};
use crate::{
    Accepts, Bank, Dialect, Effects, Encoding, Feature, Function, Generation, Inst, Operand, OperandSpec, PhysReg, Reg,
    RegClass, RegFile, RegFlags, RegOperand, Role, Target, VReg, ValueType,
};

/// The bank and size of what `operand` names, unless it has no class or is `$noreg`.
pub(super) fn shape(function: &Function, operand: &RegOperand) -> Option<(Bank, u32)> {
    let (bank, bits) = match operand.reg {
        Reg::Virtual(vreg) => function[vreg].class.map(|class| (class.bank(), class.bits()))?,
        Reg::Physical(reg) if reg.file == RegFile::Agpr => (Bank::Accumulator, reg.bits()),
        Reg::Physical(reg) if reg.is_vector() || reg == PhysReg::LDS_DIRECT => (Bank::Vector, reg.bits()),
        Reg::Physical(reg) => (Bank::Scalar, reg.bits()),
        Reg::None => return None,
    };
    Some((bank, operand.sub.map_or(bits, |sub| sub.bits())))
}

/// The class of what `operand` names in a register of class `whole`.
fn class_of_part(whole: RegClass, operand: &RegOperand) -> Option<RegClass> {
    operand.sub.map_or(Some(whole), |sub| whole.part(sub))
}

/// A subclass for the virtual register at `index` that suits its place.
pub(super) fn narrowed(function: &Function, inst: &Inst, index: usize) -> Option<(VReg, RegClass)> {
    let (spec, operand) = (inst.opcode.operands.get(index)?, inst.operands[index].as_reg()?);
    let vreg = operand.reg.as_virtual()?;
    let class = function[vreg].class?;
    let banks = [class.bank(), Bank::Vector, Bank::Accumulator, Bank::Scalar];
    let narrower = banks.into_iter().find_map(|bank| {
        let wanted = spec.class_in(bank, function.target)?;
        let whole = match (operand.sub, bank) {
            (None, _) => wanted,
            (Some(_), Bank::Scalar) => RegClass::named(&format!("sgpr_{}", class.bits()))?,
            (Some(_), _) => RegClass::of(bank, class.bits(), function.target)?,
        };
        // llc gives no virtual register this class.
        class.common_subclass(whole).filter(|narrower| narrower.name() != "vgpr_16_lo128")
    })?;
    Some((vreg, narrower))
}

fn exists_on(reg: PhysReg, target: Target) -> bool {
    let apertures = [PhysReg::SHARED_BASE, PhysReg::SHARED_LIMIT, PhysReg::PRIVATE_BASE, PhysReg::PRIVATE_LIMIT];
    match reg.file {
        RegFile::Vgpr => reg.first + reg.halves <= 256 * 2 || target.has(Feature::VgprWindows),
        _ if PhysReg::FLAT_SCR.contains(reg) => target.generation() > Generation::Gfx6,
        _ if PhysReg::XNACK_MASK.contains(reg) => target.generation() >= Generation::Gfx8,
        _ if apertures.iter().any(|aperture| aperture.contains(reg)) => target.generation() >= Generation::Gfx9,
        _ => !PhysReg::FLAT_SCRATCH_BASE.contains(reg) || target.has(Feature::GloballyAddressableScratch),
    }
}

impl Check<'_> {
    pub(super) fn registers_exist(&mut self) {
        for (index, operand) in self.inst.operands.iter().enumerate() {
            let named = operand.as_reg().filter(|it| !it.is_implicit()).and_then(|it| it.reg.as_physical());
            let exists = named.is_none_or(|reg| exists_on(reg, self.target));
            self.require(exists, Rule::Class, Some(index), "is a register that the target lacks");
        }
    }

    pub(super) fn parts_exist(&mut self) {
        for (index, operand) in self.inst.operands.iter().enumerate() {
            let Some((operand, sub)) = operand.as_reg().and_then(|reg| Some((reg, reg.sub?))) else { continue };
            let exists = match operand.reg {
                Reg::Virtual(vreg) => self.function[vreg].class.is_none_or(|class| class.part(sub).is_some()),
                _ => false,
            };
            self.require(exists, Rule::Size, Some(index), "names a part that its register does not have");
        }
    }

    /// The banks that the target allows in this place, which may be fewer than the opcode does elsewhere.
    fn accepted(&self, spec: &OperandSpec) -> Accepts {
        let has = |feature| self.target.has(feature);
        let scalar = match self.opcode.encoding {
            _ if spec.ty == ValueType::LaneMask => true,
            Encoding::Sdwa => has(Feature::SdwaScalar),
            Encoding::E64Dpp if spec.role == Role::Src1 => has(Feature::DppSrc1Sgpr),
            _ => self.opcode.operation != "V_ACCVGPR_WRITE_B32" || has(Feature::Gfx90aInsts),
        };
        let in_memory = self.opcode.encoding != Encoding::Pseudo && !self.opcode.is_vector_alu();
        let mut accepts = spec.accepts;
        if !scalar {
            accepts.remove(Accepts::SGPR);
        }
        if in_memory && !has(Feature::Gfx90aInsts) {
            accepts.remove(Accepts::AGPR);
        }
        accepts
    }

    pub(super) fn register_fits(&mut self, index: usize, spec: &OperandSpec, operand: &RegOperand) {
        let is_source = self.opcode.is_vector_alu() && matches!(spec.role, Role::Src0 | Role::Src1 | Role::Src2);
        let is_missing = is_source && operand.reg == Reg::None && !operand.is_undef();
        self.require(!is_missing, Rule::Bank, Some(index), "is no register");
        let Some((bank, bits)) = shape(self.function, operand).filter(|(bank, _)| *bank != Bank::LaneBoolean) else {
            return;
        };
        let accepts = self.accepted(spec);
        let in_bank = match bank {
            Bank::Scalar => accepts.contains(Accepts::SGPR),
            Bank::Accumulator => accepts.contains(Accepts::AGPR),
            Bank::VectorOrAccumulator => spec.accepts.contains(Accepts::VGPR | Accepts::AGPR),
            Bank::VectorOrScalar => accepts.contains(Accepts::VGPR | Accepts::SGPR),
            Bank::Vector | Bank::LaneBoolean => accepts.contains(Accepts::VGPR),
        };
        self.require(in_bank, Rule::Bank, Some(index), "is in a bank of registers that it cannot reach");
        let wanted = spec.bits_on(self.target);
        let null = operand.reg.as_physical().is_some_and(PhysReg::is_null);
        let sized = wanted == 0 || bits == wanted || null || (wanted, bits, bank) == (16, 32, Bank::Scalar);
        self.require(sized, Rule::Size, Some(index), "has the wrong size");
        if in_bank && bits == wanted && !null {
            let fits = self.is_in_class(spec, bank, operand);
            self.require(
                fits,
                Rule::Class,
                Some(index),
                "may be a register outside the class or alignment that it needs",
            );
        }
    }

    fn is_in_class(&self, spec: &OperandSpec, bank: Bank, operand: &RegOperand) -> bool {
        let Some(mut wanted) = spec.class_in(bank, self.target) else { return true };
        if spec.ty == ValueType::LaneMask && wanted.bits() == 32 && self.opcode.dialect < Dialect(22) {
            wanted = spec.class.map_or(wanted, |_| RegClass::known("sreg_32_xexec"));
        } else if bank == Bank::Scalar && wanted.bits() > 64 && spec.class.is_none() {
            // Wide operands also take trap temporaries, so only the alignment is left to check.
            return operand.reg.as_physical().is_none_or(|reg| reg.file != RegFile::Sgpr || wanted.contains(reg));
        }
        match operand.reg {
            Reg::Virtual(vreg) => (self.function[vreg].class.and_then(|class| class_of_part(class, operand)))
                .is_none_or(|class| class.is_subclass_of(wanted) || class.bank() == Bank::VectorOrScalar),
            Reg::Physical(PhysReg::LDS_DIRECT | PhysReg::SCC) | Reg::None => true,
            Reg::Physical(reg) => wanted.contains(reg),
        }
    }

    pub(super) fn ties(&mut self) {
        let physical = |index: usize| self.inst.operands[index].as_reg()?.reg.as_physical();
        // llc sets the flag from the opcode when it reads an instruction.
        let early = self.opcode.effects.contains(Effects::EARLY_CLOBBER)
            || self.inst.regs().next().is_some_and(|result| result.flags.contains(RegFlags::EARLY_CLOBBER));
        let clobbered = self.inst.operands.first().and_then(|result| result.as_reg()).filter(|_| early);
        let mut faults = Vec::new();
        for (index, spec, operand) in self.operands().skip(self.opcode.results) {
            if let Some(result) = spec.tied_to {
                let same = physical(index).zip(physical(result.into())).is_none_or(|(source, result)| source == result);
                faults.extend((!same || operand.as_reg().is_none()).then_some((index, "is tied to another register")));
            } else if let Some((result, source)) = clobbered.zip(operand.as_reg()) {
                // A matrix instruction may accumulate in place.
                let is_addend = self.opcode.encoding == Encoding::Matrix && spec.role == Role::Src2;
                let is_spoilt = overlap(result, source) && !source.is_undef() && !is_addend;
                faults.extend(is_spoilt.then_some((index, "overlaps a result that is written early")));
            }
        }
        for (index, problem) in faults {
            self.require(false, Rule::Tie, Some(index), problem);
        }
    }

    /// One bit selects the bank of all data that a memory instruction moves.
    pub(super) fn data_banks(&mut self) {
        if self.opcode.effects.intersects(Effects::LOADS | Effects::STORES) {
            let banks = [Role::Dst, Role::Data0, Role::Data1].map(|role| shape(self.function, self.register(role)?));
            let has = |bank| banks.iter().flatten().any(|shape| shape.0 == bank);
            self.require(!(has(Bank::Vector) && has(Bank::Accumulator)), Rule::Bank, None, "mixes VGPRs and AGPRs");
        }
    }
}

fn overlap(a: &RegOperand, b: &RegOperand) -> bool {
    match (a.reg, b.reg) {
        (Reg::Physical(a), Reg::Physical(b)) => a.overlaps(b),
        (Reg::Virtual(_), _) => a.reg == b.reg && (a.sub.is_none() || b.sub.is_none() || a.sub == b.sub),
        _ => false,
    }
}

impl Check<'_> {
    /// The halves of a VOPD instruction write one even and one odd register, and each port reads two different banks. Those
    /// of VOPD3 may write any two registers.
    pub(super) fn dual_banks(&mut self) {
        let Some(halves) = self.inst.halves() else { return };
        let is_vopd3 = self.opcode.has_word("e96");
        let vgpr = |operand: &Operand| operand.as_reg()?.reg.as_physical().filter(|reg| reg.is_vector());
        let pair = |role| {
            // The second source of `V_FMAMK` goes through the accumulator's port.
            let own = |half: &Inst| {
                half.operand(role).and_then(vgpr).filter(|_| role != Role::Src1 || half.opcode.facts.stem != "FMAMK")
            };
            own(&halves[0]).zip(own(&halves[1]))
        };
        let share_bank = |(a, b): (PhysReg, PhysReg), banks: u16| {
            let dwords = |reg: PhysReg| reg.first / 2..(reg.first + reg.halves) / 2;
            dwords(a).any(|a| dwords(b).any(|b| a % banks == b % banks))
        };
        // So does, from gfx12 on, the source of the second of two moves.
        let are_moves =
            self.target.generation() >= Generation::Gfx12 && halves.iter().all(|half| half.opcode.facts.stem == "MOV");
        let ports = [Role::Src0, Role::Src1, Role::Src2].into_iter().take(if is_vopd3 { 3 } else { 2 });
        let clashes = ports.filter_map(pair).any(|pair| pair.0 != pair.1 && share_bank(pair, 4)) && !are_moves;
        if self.target.has(Feature::Gfx1250Insts) {
            // The first half writes before the second has read if it is on 64 bits, or if a port reads one register for
            // both: llvm/llvm-project#191264.
            let shares = !are_moves && [Role::Src0, Role::Src1].into_iter().filter_map(pair).any(|(a, b)| a == b);
            let is_slow = shares || halves[0].opcode.operands[0].bits > 32;
            let result = halves[0].operand(Role::Dst).and_then(vgpr);
            let reached = &halves[1].operands[..if is_slow { halves[1].opcode.operands.len() } else { 1 }];
            let is_spoilt = reached.iter().filter_map(vgpr).any(|reg| result.is_some_and(|it| it.overlaps(reg)));
            self.require(!is_spoilt, Rule::Tie, None, "has a result that overlaps a register of its other half");
        }
        if !is_vopd3 {
            let results_clash = pair(Role::Dst).is_some_and(|pair| share_bank(pair, 2));
            self.require(!results_clash, Rule::Class, None, "has two results that are both even or both odd");
        }
        self.require(!clashes, Rule::Class, None, "has two sources in one bank");
    }
}
