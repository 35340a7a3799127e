//! Immediates, literals and the constant bus.

use smallvec::SmallVec;

use super::registers::shape;
use super::{Check, Rule};
use crate::{
    Accepts, Bank, Dialect, Encoding, Feature, Generation, Operand, OperandSpec, PhysReg, Reg, Role, SubReg, ValueType,
};

/// What stands in the one literal after an instruction.
#[derive(PartialEq)]
enum Literal<'a> {
    Bits(u64),
    /// An address that is known later.
    Address(&'a Operand),
}

fn is_source(spec: &OperandSpec) -> bool {
    matches!(spec.role, Role::Src0 | Role::Src1 | Role::Src2)
}

impl Check<'_> {
    pub(super) fn constants(&mut self) {
        let mut literals = SmallVec::<[Literal; 3]>::new();
        for (index, spec, operand) in self.operands() {
            let literal = match *operand {
                _ if !spec.accepts.intersects(Accepts::INLINE | Accepts::LITERAL) => None,
                Operand::Imm(imm) => self.literal_for(index, spec, imm).map(Literal::Bits),
                Operand::Reg(_) | Operand::Frame(_) => None,
                _ => Some(Literal::Address(operand)),
            };
            if let Some(literal) = literal.filter(|literal| !literals.contains(literal)) {
                self.require(
                    self.has_room_for_literal(spec),
                    Rule::Literal,
                    Some(index),
                    "needs a literal, and can have none",
                );
                literals.push(literal);
            }
        }
        let expanded = self.opcode.encoding == Encoding::Pseudo && !self.counts_as_vop3();
        self.require(literals.len() < 2 || expanded, Rule::Literal, None, "needs more than one literal");
        if self.opcode.is_vector_alu() || self.counts_as_vop3() {
            let reads = self.scalar_reads() + literals.len().min(1);
            self.require(reads <= self.bus_width(), Rule::ConstantBus, None, "reads too many scalar values");
        }
    }

    /// llc holds this pseudo-instruction to the limits of the two instructions that it becomes.
    fn counts_as_vop3(&self) -> bool {
        self.opcode.operation == "V_CNDMASK_B64_PSEUDO"
    }

    fn literal_for(&mut self, index: usize, spec: &OperandSpec, imm: i64) -> Option<u64> {
        let has = |feature| self.target.has(feature);
        let possible = match self.opcode.encoding {
            // The hardware has inline constants there from gfx9, but llc refuses them.
            Encoding::Sdwa => false,
            Encoding::E64Dpp if spec.role == Role::Src1 => has(Feature::DppSrc1Sgpr),
            // llc takes the floating-point constants of these accumulators to have another size.
            Encoding::Matrix if self.target.generation() == Generation::Gfx11 => (-16..=64).contains(&imm),
            Encoding::Matrix => !has(Feature::MfmaInlineLiteralBug),
            // Each half becomes a write of an AGPR, which takes no literal.
            _ if self.opcode.operation == "AV_MOV_B64_IMM_PSEUDO" => {
                [imm as i32, (imm >> 32) as i32].iter().all(|half| {
                    (-16..=64).contains(half)
                        || ValueType::F32.inline_floats(self.target).contains(&(*half as u32).into())
                })
            }
            _ => true,
        };
        let constant = self.opcode.constant(index, imm, self.target).filter(|_| possible);
        self.require(constant.is_some(), Rule::Immediate, Some(index), "is an immediate that cannot be encoded there");
        // llc counts on a literal for these, though it later finds an inline constant for their low bits.
        let counted_as_literal = match self.opcode.encoded_type(spec) {
            ValueType::I16 => !(-16..=64).contains(&imm) && self.opcode.dialect >= Dialect(19),
            ValueType::F16 | ValueType::Bf16 => !(-0x8000..=0xffff).contains(&imm),
            ValueType::PackedI16 | ValueType::PackedF16 if self.opcode.dialect < Dialect(18) => {
                !(-0x8000..=0xffff).contains(&imm) && imm as u16 != (imm >> 16) as u16 && imm as u16 != 0
            }
            _ => false,
        };
        let (constant, is_short) = (constant?, matches!(self.opcode.encoding, Encoding::Scalar | Encoding::E32));
        let is_wide = is_short && spec.bits == 64 && self.target.has(Feature::Literals64Bit);
        let literal = constant.literal.or(counted_as_literal.then_some(imm as u32))?;
        Some(if is_wide { constant.bits } else { literal.into() })
    }

    fn has_room_for_literal(&self, spec: &OperandSpec) -> bool {
        let long = matches!(self.opcode.encoding, Encoding::E64 | Encoding::Packed) || self.counts_as_vop3();
        spec.accepts.contains(Accepts::LITERAL) && (!long || self.target.has(Feature::Vop3Literal))
    }

    /// The distinct scalar registers that a vector instruction reads as values.
    fn scalar_reads(&self) -> usize {
        let mut reads = SmallVec::<[(Reg, Option<SubReg>); 4]>::new();
        for (_, _, operand) in self.operands().filter(|(_, spec, _)| is_source(spec)) {
            let Some(reg) = operand.as_reg() else { continue };
            // The lane select of `V_WRITELANE` has a path of its own from `$m0`.
            let own_path = reg.reg == PhysReg::M0.into() && self.opcode.operation == "V_WRITELANE_B32";
            let free = own_path || reg.reg.as_physical().is_some_and(PhysReg::is_null);
            let scalar = shape(self.function, reg).is_some_and(|(bank, _)| bank == Bank::Scalar);
            if scalar && !free && !reads.contains(&(reg.reg, reg.sub)) {
                reads.push((reg.reg, reg.sub));
            }
        }
        let named =
            |implicit: PhysReg| reads.iter().any(|it| it.0.as_physical().is_some_and(|reg| reg.overlaps(implicit)));
        let implicit = self.opcode.implicit_uses.iter().find(|&&reg| reg == PhysReg::VCC || reg == PhysReg::M0);
        reads.len() + usize::from(implicit.is_some_and(|&reg| !named(reg)))
    }

    fn bus_width(&self) -> usize {
        let wide_shift = matches!(self.opcode.operation, "V_LSHLREV_B64" | "V_LSHRREV_B64" | "V_ASHRREV_I64");
        if self.target.generation() >= Generation::Gfx10 && !wide_shift { 2 } else { 1 }
    }
}
