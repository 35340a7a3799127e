//! One instruction of any opcode, with operands that its row of the table accepts.

use gcn_tv_mir::{
    Accepts, Bank, Effects, Encoding, Feature, Inst, InstFlags, Opcode, Operand, OperandSpec, PhysReg, RegOperand,
    Role, Rule, SourceModifiers, Traits, ValueType,
};

use crate::builder::{Builder, read};

/// One control of each kind. The low bits of most are a count.
const DPP_CONTROLS: &[i64] =
    &[0xb1, 0x1b, 0, 0x101, 0x111, 0x114, 0x121, 0x130, 0x138, 0x140, 0x141, 0x142, 0x151, 0x161];

fn is_source(role: Role) -> bool {
    role.modifiers().is_some()
}

impl Builder<'_, '_> {
    /// Emits `opcode` with the given operands, and random ones for the rest.
    pub fn instruction(&mut self, opcode: Opcode, given: &[(Role, Operand)]) -> Option<Inst> {
        let inst = self.draft(opcode, given)?;
        self.complete(inst, given)
    }

    /// An instruction that may not be legal yet. Those that make its operands are emitted.
    pub fn draft(&mut self, opcode: Opcode, given: &[(Role, Operand)]) -> Option<Inst> {
        let (mut index, mut previous) = (0, None::<(Operand, u16)>);
        let mut inst = Inst::build_with(opcode, |spec| {
            index += 1;
            let again = previous.clone().filter(|it| is_source(spec.role) && it.1 == spec.bits && self.dice.percent(8));
            let operand = match given.iter().find(|given| given.0 == spec.role) {
                Some(given) => given.1.clone(),
                None if index <= opcode.results => self.result(spec)?,
                None => again.map(|it| it.0).or_else(|| self.source(opcode, index - 1))?,
            };
            if is_source(spec.role) {
                previous = Some((operand.clone(), spec.bits));
            }
            Some(operand)
        })?;
        if opcode.facts.stem == "DIV_SCALE" {
            *inst.operand_mut(self.dice.pick(&[Role::Src1, Role::Src2]))? = inst.operand(Role::Src0)?.clone();
        }
        if opcode.implicit_uses.contains(&PhysReg::MODE) {
            inst.flags.set(InstFlags::NO_FP_EXCEPT, self.dice.percent(90));
            inst.flags.set(InstFlags::NO_SIGNED_ZEROS, self.dice.percent(25));
        }
        Some(inst)
    }

    /// Replaces operands until `inst` is legal, gives its implicit sources a value, and emits it.
    pub fn complete(&mut self, mut inst: Inst, given: &[(Role, Operand)]) -> Option<Inst> {
        let opcode = inst.opcode;
        for _ in 0..5 {
            if self.function.constrain_operands(&inst) {
                self.provide_implicit_sources(opcode)?;
                return self.emit(inst);
            }
            let faults = self.function.faults_in(&inst);
            let fault = faults.iter().find(|fault| fault.rule != Rule::Class).or(faults.first())?;
            let index = fault.operand.or_else(|| self.scalar_source(&inst, given))?;
            let spec = opcode.operands.get(index)?;
            inst.operands[index] = if index < opcode.results {
                RegOperand::write(self.target.vcc()).into()
            } else if spec.takes_register() {
                let vector = spec.accepts.contains(Accepts::VGPR);
                let bank = if vector { Bank::Vector } else { self.bank_for(spec) };
                read(self.input(bank, spec.bits_on(self.target))?)
            } else {
                Operand::Imm(opcode.neutral(spec.role))
            };
        }
        None
    }

    /// A source that is no vector register, and whose place could take one.
    fn scalar_source(&mut self, inst: &Inst, given: &[(Role, Operand)]) -> Option<usize> {
        let is_vector = |operand: &Operand| {
            operand
                .as_reg()
                .and_then(|reg| reg.reg.as_virtual())
                .is_some_and(|vreg| self.class(vreg).bank() != Bank::Scalar)
        };
        let replaceable = |&index: &usize| {
            let (spec, operand) = (&inst.opcode.operands[index], &inst.operands[index]);
            let helps = spec.accepts.contains(Accepts::VGPR) || operand.as_imm().is_some();
            is_source(spec.role) && helps && !is_vector(operand) && given.iter().all(|given| given.0 != spec.role)
        };
        let candidates: Vec<_> = (0..inst.opcode.operands.len()).filter(replaceable).collect();
        self.dice.choose(&candidates).copied()
    }

    pub fn provide_implicit_sources(&mut self, opcode: Opcode) -> Option<()> {
        for &reg in opcode.implicit_uses {
            let wanted = if reg == PhysReg::VCC { self.target.vcc() } else { reg };
            if self.written.iter().any(|written| written.contains(wanted)) && reg != PhysReg::M0 {
                continue;
            }
            match reg {
                PhysReg::SCC => self.set_scc()?,
                PhysReg::VCC => {
                    let mask = read(self.condition()?);
                    self.emit(self.generic("COPY", RegOperand::write(wanted), [mask])).map(drop)?;
                }
                PhysReg::M0 if !self.written.contains(&reg) || self.dice.percent(10) => {
                    let name = self.dice.pick(&["S_MOV_B32", "S_MOV_B32", "COPY"]);
                    let limit = if name == "COPY" {
                        read(self.constant(Bank::Scalar, 32, u64::MAX)?)
                    } else {
                        Operand::Imm(-1)
                    };
                    self.emit(self.generic(name, RegOperand::write(reg), [limit])).map(drop)?;
                }
                _ => {}
            }
        }
        Some(())
    }

    pub fn set_scc(&mut self) -> Option<()> {
        let name = self.dice.pick(&["S_CMP_LT_U32", "S_CMP_GE_I32", "S_BITCMP1_B32"]);
        let sources = [(Role::Src0, self.existing(Bank::Scalar, 32)?), (Role::Src1, self.existing(Bank::Scalar, 32)?)];
        self.plain(self.opcode(name)?, &sources).map(drop)
    }

    pub fn bank_for(&mut self, spec: &OperandSpec) -> Bank {
        let weight = |kind, weight| if spec.accepts.contains(kind) { weight } else { 0 };
        let only_accumulators = !spec.accepts.contains(Accepts::VGPR);
        let accumulators = if only_accumulators || self.target.has(Feature::Gfx90aInsts) { 2 } else { 0 };
        self.dice.weighted(&[
            (weight(Accepts::VGPR, 8), Bank::Vector),
            (weight(Accepts::SGPR, 4), Bank::Scalar),
            (weight(Accepts::AGPR, accumulators), Bank::Accumulator),
        ])
    }

    fn result(&mut self, spec: &OperandSpec) -> Option<Operand> {
        if spec.ty == ValueType::LaneMask {
            return Some(read(self.function.new_vreg(self.target.lane_mask_class())));
        }
        let bank = self.bank_for(spec);
        Some(read(self.function.new_vreg(spec.class_in(bank, self.target)?)))
    }

    pub fn source(&mut self, opcode: Opcode, index: usize) -> Option<Operand> {
        let spec = &opcode.operands[index];
        if spec.accepts == Accepts::FIELD {
            return Some(Operand::Imm(self.field(opcode, spec.role)));
        }
        let bits = spec.bits_on(self.target);
        let takes_immediate =
            spec.accepts.intersects(Accepts::INLINE | Accepts::LITERAL) && opcode.encoding != Encoding::Sdwa;
        if takes_immediate && spec.tied_to.is_none() && (!spec.takes_register() || self.dice.percent(15)) {
            let value = self.constant_bits(spec.ty, bits.min(64));
            return Some(Operand::Imm(opcode.immediate_for(index, value, self.target).unwrap_or(0)));
        }
        if spec.ty == ValueType::LaneMask && self.dice.percent(60) {
            return self.condition().map(read);
        }
        let bank = self.bank_for(spec);
        self.register(bank, if bank == Bank::Scalar { bits.max(32) } else { bits }, spec.ty)
    }

    pub fn field(&mut self, opcode: Opcode, role: Role) -> i64 {
        let (odds, bound) = match role {
            Role::Src0Modifiers => return self.modifiers(opcode, Role::Src0),
            Role::Src1Modifiers => return self.modifiers(opcode, Role::Src1),
            Role::Src2Modifiers => return self.modifiers(opcode, Role::Src2),
            Role::DppCtrl => {
                let known: Vec<_> =
                    DPP_CONTROLS.iter().filter(|&&it| opcode.allows_dpp_control(it, self.target)).collect();
                return self.dice.choose(&known).map_or(0, |control| **control);
            }
            Role::Imm => return self.constant_bits(ValueType::I16, 16) as i16 as i64,
            Role::Offset | Role::Offset0 | Role::Offset1 => return self.offset(opcode),
            Role::Format => return self.format(opcode),
            // A tied source fixes the whole result of SDWA.
            Role::DstSel if opcode.position(Role::Src2).is_some() => (0, 0),
            Role::Clamp if opcode.is(Traits::COMPARES) => (0, 0),
            Role::Clamp | Role::DstUnused => (30, 2),
            Role::Omod | Role::ByteSel => (15, 4),
            Role::BitOp => (100, 256),
            Role::DstSel | Role::Src0Sel | Role::Src1Sel => (60, 7),
            Role::RowMask | Role::BankMask => (25, 16),
            Role::BoundCtrl => (100, 2),
            Role::Gds if opcode.implicit_uses.contains(&PhysReg::M0) => (25, 2),
            Role::CachePolicy if !opcode.effects.contains(Effects::ORDERED) => (10, 2),
            Role::CachePolicy => return opcode.results as i64,
            Role::Swizzle | Role::Tfe | Role::Lwe | Role::D16 | Role::Unorm | Role::Da => (16, 2),
            _ => (0, 0),
        };
        if self.dice.percent(odds) { self.dice.below(bound) as i64 } else { opcode.neutral(role) }
    }

    fn modifiers(&mut self, opcode: Opcode, source: Role) -> i64 {
        let neutral = source.modifiers().map_or(0, |role| opcode.neutral(role));
        // The half of a 16-bit register is chosen with the register, and matrices have their own meanings.
        let fixed = opcode.encoding == Encoding::Matrix
            || opcode.effects.contains(Effects::CROSS_LANE) && opcode.position(Role::DppCtrl).is_none();
        let halves = opcode.operands.iter().any(|spec| spec.bits == 16);
        let narrow = |role| {
            opcode.spec(role).is_some_and(|spec| matches!(spec.ty, ValueType::I16 | ValueType::F16 | ValueType::Bf16))
        };
        let packed = opcode.position(Role::OpSelHi).is_some();
        let mut bits = neutral;
        if !fixed && self.dice.percent(40) {
            for modifier in SourceModifiers::all() {
                let applies = match modifier {
                    SourceModifiers::OP_SEL => packed || !halves && narrow(source),
                    SourceModifiers::DST_OP_SEL => !halves && narrow(Role::Dst),
                    _ => true,
                };
                if let Some(bit) = modifier.encode(&opcode, source).filter(|_| applies && self.dice.percent(40)) {
                    bits ^= bit;
                }
            }
        }
        bits
    }
}
