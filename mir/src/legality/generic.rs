//! Sizes in `COPY`, `PHI` and the opcodes that take tuples apart and put them together.

use super::registers::shape;
use super::{Check, Rule};
use crate::{Bank, Operand, PhysReg, Reg, SubReg};

impl Check<'_> {
    pub(super) fn generic(&mut self) {
        let explicit =
            self.inst.operands.iter().take_while(|it| it.as_reg().is_none_or(|reg| !reg.is_implicit())).count();
        let whole = self.bits_at(0);
        match self.opcode.operation {
            "COPY" => self.has_size(1, whole),
            "PHI" | "REG_SEQUENCE" if explicit % 2 == 0 => {
                self.require(false, Rule::Layout, None, "has an unpaired operand")
            }
            "PHI" => (1..explicit).step_by(2).for_each(|index| self.has_size(index, whole)),
            "REG_SEQUENCE" => {
                let mut filled = 0;
                for index in (1..explicit).step_by(2) {
                    let Some(sub) = self.fills_part(index, index + 1, whole) else { continue };
                    let halves = (u128::MAX >> (128 - u32::from(sub.halves).clamp(1, 128))) << sub.first.min(127);
                    self.require(filled & halves == 0, Rule::Size, Some(index + 1), "overlaps an earlier part");
                    filled |= halves;
                }
            }
            "INSERT_SUBREG" => {
                self.has_size(1, whole);
                self.fills_part(2, 3, whole);
            }
            "SUBREG_TO_REG" => _ = self.fills_part(2, 3, whole),
            "EXTRACT_SUBREG" => _ = self.fills_part(0, 2, self.bits_at(1)),
            _ => {}
        }
    }

    /// The size of the register at `index`, unless it is a Boolean, which converts to any size.
    fn bits_at(&self, index: usize) -> Option<u32> {
        let operand = self.inst.operands.get(index)?.as_reg()?;
        // In wave32, `$vcc` and `$exec` may stand for their low halves.
        let mask = matches!(operand.reg, Reg::Physical(PhysReg::VCC | PhysReg::EXEC)) && self.target.wave_size() == 32;
        let (bank, bits) = shape(self.function, operand)?;
        (bank != Bank::LaneBoolean && operand.reg != PhysReg::SCC.into() && !mask).then_some(bits)
    }

    fn has_size(&mut self, index: usize, wanted: Option<u32>) {
        self.require(self.inst.operands[index].as_reg().is_some(), Rule::OperandKind, Some(index), "is no register");
        if let Some((bits, wanted)) = self.bits_at(index).zip(wanted) {
            // A 16-bit value may live in the low half of a whole register.
            self.require(bits.max(32) == wanted.max(32), Rule::Size, Some(index), "has the wrong size");
        }
    }

    /// Checks that the register at `value` fits the part at `part` of a register of `whole` bits.
    fn fills_part(&mut self, value: usize, part: usize, whole: Option<u32>) -> Option<SubReg> {
        let Operand::SubRegIndex(sub) = self.inst.operands[part] else { return None };
        self.has_size(value, Some(sub.bits()));
        let inside = whole.is_none_or(|bits| u32::from(sub.end()) * 16 <= bits);
        self.require(inside, Rule::Size, Some(part), "is a part that the register does not have");
        Some(sub)
    }
}
