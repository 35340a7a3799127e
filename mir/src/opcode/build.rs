//! Builds an instruction from the operands of its roles.

use super::{Accepts, Effects, Encoding, Opcode, OperandSpec, Role, SourceModifiers};
use crate::{Inst, Operand, RegFlags, RegOperand};

/// The SDWA selector of a whole register.
const DWORD: i64 = 6;
/// `quad_perm:[0,1,2,3]`
const SAME_LANE: i64 = 0xe4;

impl Opcode {
    /// The implicit operands that llc expects, in its order. They name `$vcc` in wave32 too, as llc's reader demands.
    pub fn implicit_operands(self) -> impl Iterator<Item = Operand> {
        let implicit = |flags| move |&reg| Operand::Reg(RegOperand { flags, ..RegOperand::read(reg) });
        let defs = self.0.implicit_defs.iter().map(implicit(RegFlags::IMPLICIT | RegFlags::DEF));
        defs.chain(self.0.implicit_uses.iter().map(implicit(RegFlags::IMPLICIT)))
    }

    /// The value that leaves the field `role` without effect.
    pub fn neutral(self, role: Role) -> i64 {
        let reads_both_halves = match self.encoding {
            Encoding::Matrix => self.has_word("WMMA") || self.has_word("SWMMAC"),
            _ => self.position(Role::NegLo).is_some(),
        };
        match role {
            Role::Src0Modifiers | Role::Src1Modifiers | Role::Src2Modifiers if reads_both_halves => {
                SourceModifiers::OP_SEL_HI_BIT
            }
            Role::DstSel | Role::Src0Sel | Role::Src1Sel => DWORD,
            Role::RowMask | Role::BankMask => 0xf,
            Role::DppCtrl => SAME_LANE,
            _ => 0,
        }
    }
}

impl Inst {
    /// An instruction with the given operands, neutral values in its other fields, and its implicit operands.
    ///
    /// Operands of one role are taken in order, and results are marked as such. Returns `None` if an operand is missing
    /// that is no field, or if the opcode has no place for one that is given.
    pub fn build(opcode: Opcode, operands: impl IntoIterator<Item = (Role, Operand)>) -> Option<Self> {
        let mut given: Vec<_> = operands.into_iter().collect();
        let inst = Self::build_with(opcode, |spec| {
            given.iter().position(|(role, _)| *role == spec.role).map(|index| given.remove(index).1)
        })?;
        given.is_empty().then_some(inst)
    }

    /// Like [`Self::build`], asking `operand` for each explicit operand in turn.
    pub fn build_with(opcode: Opcode, mut operand: impl FnMut(&OperandSpec) -> Option<Operand>) -> Option<Self> {
        let mut operands = Vec::with_capacity(opcode.operands.len() + 3);
        for (index, spec) in opcode.operands.iter().enumerate() {
            let neutral = || (spec.accepts == Accepts::FIELD).then(|| Operand::Imm(opcode.neutral(spec.role)));
            let mut operand = operand(spec).or_else(neutral)?;
            if let Some(reg) = operand.as_reg_mut() {
                reg.flags.set(RegFlags::DEF, index < opcode.results);
                reg.flags.set(RegFlags::EARLY_CLOBBER, index == 0 && opcode.effects.contains(Effects::EARLY_CLOBBER));
                reg.flags.remove(RegFlags::IMPLICIT);
            }
            operands.push(operand);
        }
        operands.extend(opcode.implicit_operands());
        Some(Self::new(opcode, operands))
    }

    /// Whether it asks gfx1250 to multiply the offset in a register by the size of its data.
    #[doc(hidden)]
    pub fn scales_offset(&self) -> bool {
        self.imm(Role::CachePolicy).is_some_and(|policy| policy & 1 << 11 != 0)
    }

    /// The two instructions that a VOPD instruction issues together. The third source that `BITOP2` lacks is 0.
    #[doc(hidden)]
    pub fn halves(&self) -> Option<[Self; 2]> {
        let (pair, halves) = (self.opcode, self.opcode.halves()?);
        let half = |half: usize| {
            let own =
                |role| (0..pair.operands.len()).find(|&at| pair.operands[at].role == role && pair.half_of(at) == half);
            let operand =
                |spec: &OperandSpec| own(spec.role).map_or(Some(Operand::Imm(0)), |at| self.operands.get(at).cloned());
            let implicit = self.regs().filter(|operand| operand.is_implicit()).map(|&operand| Some(operand.into()));
            Some(Self::new(
                halves[half],
                halves[half].operands.iter().map(operand).chain(implicit).collect::<Option<_>>()?,
            ))
        };
        Some([half(0)?, half(1)?])
    }

    /// This instruction under another opcode: each role keeps its operand unless `changes` gives another.
    ///
    /// Flags, memory operands and implicit operands beyond the old opcode's own carry over. An operand whose role the
    /// new opcode lacks is dropped, so the caller must know it to be without effect.
    pub fn converted(&self, opcode: Opcode, changes: impl IntoIterator<Item = (Role, Operand)>) -> Option<Self> {
        let mut known: Vec<_> = changes.into_iter().collect();
        let changed: Vec<_> = known.iter().map(|(role, _)| *role).collect();
        let own = self.opcode.operands.iter().map(|spec| spec.role).zip(self.operands.iter().cloned());
        known.extend(own.filter(|(role, _)| !changed.contains(role)));
        let mut operands = Self::build_with(opcode, |spec| {
            known.iter().position(|(role, _)| *role == spec.role).map(|index| known.remove(index).1)
        })?
        .operands;
        let mut expected: Vec<_> = self.opcode.implicit_operands().filter_map(|it| it.as_reg().copied()).collect();
        let same = |a: &RegOperand, b: &RegOperand| {
            let overlap = a.reg.as_physical().zip(b.reg.as_physical()).is_some_and(|(a, b)| a.overlaps(b));
            overlap && a.is_def() == b.is_def()
        };
        for old in self.regs().filter(|reg| reg.is_implicit()) {
            let Some(index) = expected.iter().position(|own| same(own, old)) else {
                operands.push((*old).into());
                continue;
            };
            expected.remove(index);
            let mut implicit = operands.iter_mut().filter_map(Operand::as_reg_mut).filter(|reg| reg.is_implicit());
            if let Some(new) = implicit.find(|new| same(new, old)) {
                *new = *old;
            }
        }
        let (memory, annotations) = (self.memory.clone(), self.annotations.clone());
        Some(Self { opcode, operands, memory, annotations, ..*self })
    }
}
