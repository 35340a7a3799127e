//! The integer operations whose results [`Values`] knows.

use gcn_tv_mir::{Encoding, Inst, Operand, PhysReg, Role, Traits};

use super::origin::clobbers;
use super::relation::Relation;
use super::value::{Numbers, Value};
use super::values::dword;
use super::{At, Kind, Values};

impl Values<'_> {
    /// What the instruction at `at` writes to a dword. Its sources are followed for `depth` more instructions.
    pub(super) fn result(self, at: At, written: PhysReg, depth: u8) -> Option<Value> {
        let op = &self.code[at];
        let halves = op.inst.halves();
        let is_own = |half: &&Inst| {
            half.regs().next().and_then(|it| it.reg.as_physical()).is_some_and(|it| it.contains(written))
        };
        let inst = halves.iter().flatten().find(is_own).unwrap_or(op.inst);
        let has_modifiers = [Role::Clamp, Role::Omod, Role::Src0Modifiers, Role::Src1Modifiers, Role::Src2Modifiers]
            .into_iter()
            .any(|role| inst.imm(role).is_some_and(|bits| bits != 0));
        let is_plain =
            matches!(inst.opcode.encoding, Encoding::Scalar | Encoding::E32 | Encoding::E64) && !has_modifiers;
        if !is_plain || clobbers(op) || self.may_be_skipped(at) {
            return None;
        }
        let access = op.writes().find(|access| access.reg.contains(written))?;
        let part = (written.first - access.reg.first) / 2;
        let source = |role, part| self.source(at, inst.operand(role)?, part, depth);
        if op.row.is(Traits::COMPARES) {
            return self.comparison(at, part, depth);
        } else if op.row.is(Traits::SAVES_EXEC) && written != PhysReg::SCC {
            let old = self.read(at, dword(PhysReg::EXEC, part), depth)?;
            return match op.row.operation.starts_with("S_AND_SAVEEXEC") {
                _ if !PhysReg::EXEC.contains(written) => Some(old),
                true => old.with(source(Role::Src0, part)?, |a, b| a & b),
                false => None,
            };
        } else if access.role != Role::Dst {
            return None;
        }
        let (a, b, c) = (|| source(Role::Src0, part), || source(Role::Src1, part), || source(Role::Src2, part));
        let own = || self.read(at, written, depth);
        let short = || Some(Value::constant(op.inst.operands.iter().find_map(Operand::as_imm)? as i16 as u32));
        let signed_24 = |a: u32, b: u32| ((a as i32) << 8 >> 8).wrapping_mul((b as i32) << 8 >> 8) as u32;
        let unsigned_24 = |a: u32, b: u32| (a & 0xff_ffff).wrapping_mul(b & 0xff_ffff);
        let shift_signed = |a: u32, b| (a as i32).wrapping_shr(b) as u32;
        let (and, or) = (|a, b| a & b, |a, b| a | b);
        match inst.opcode.operation {
            "S_MOV_B32" | "S_MOV_B64" | "V_MOV_B32" | "V_MOV_B64" => a(),
            "S_AND_B32" | "S_AND_B64" | "V_AND_B32" => a()?.with(b()?, and),
            "S_OR_B32" | "S_OR_B64" | "V_OR_B32" => {
                let ones = [a(), b()].into_iter().flatten().find(|it| it.has_bits(u32::MAX));
                ones.or_else(|| a()?.with(b()?, or))
            }
            "S_XOR_B32" | "S_XOR_B64" | "V_XOR_B32" => a()?.with(b()?, |a, b| a ^ b),
            _ if part != 0 => None,
            "S_MOVK_I32" => short(),
            "S_ADDK_I32" => own()?.plus(short()?),
            "S_MULK_I32" => own()?.with(short()?, u32::wrapping_mul),
            "S_ADD_U32" | "S_ADD_I32" | "S_ADD_U64" | "V_ADD_U32" | "V_ADD_CO_U32" => a()?.plus(b()?),
            "S_SUB_U32" | "S_SUB_I32" | "V_SUB_U32" | "V_SUB_CO_U32" => a()?.minus(b()?),
            "V_SUBREV_U32" | "V_SUBREV_CO_U32" => b()?.minus(a()?),
            "S_MUL_I32" | "V_MUL_LO_U32" => a()?.with(b()?, u32::wrapping_mul),
            "V_MUL_U32_U24" => a()?.with(b()?, unsigned_24),
            "V_MUL_I32_I24" => a()?.with(b()?, signed_24),
            "V_MAD_U32_U24" => a()?.with(b()?, unsigned_24)?.plus(c()?),
            "V_MAD_I32_I24" => a()?.with(b()?, signed_24)?.plus(c()?),
            "S_LSHL_B32" => a()?.with(b()?, u32::wrapping_shl),
            "S_LSHR_B32" => a()?.with(b()?, u32::wrapping_shr),
            "V_LSHLREV_B32" => b()?.with(a()?, u32::wrapping_shl),
            "V_LSHRREV_B32" => b()?.with(a()?, u32::wrapping_shr),
            "S_ASHR_I32" => a()?.with(b()?, shift_signed),
            "V_ASHRREV_I32" => b()?.with(a()?, shift_signed),
            "V_LSHL_ADD_U32" => a()?.with(b()?, u32::wrapping_shl)?.plus(c()?),
            "V_ADD_LSHL_U32" => a()?.plus(b()?)?.with(c()?, u32::wrapping_shl),
            "V_LSHL_OR_B32" => a()?.with(b()?, u32::wrapping_shl)?.with(c()?, or),
            "V_AND_OR_B32" => a()?.with(b()?, and)?.with(c()?, or),
            "V_OR3_B32" => a()?.with(b()?, or)?.with(c()?, or),
            "V_ADD3_U32" => a()?.plus(b()?)?.plus(c()?),
            "V_BFE_U32" => {
                a()?.with(b()?, u32::wrapping_shr)?.with(c()?, |a, width| a & (1u32.wrapping_shl(width) - 1))
            }
            "V_MBCNT_LO_U32_B32" => self.lanes_below(a()?, 0)?.plus(b()?),
            "V_MBCNT_HI_U32_B32" => self.lanes_below(a()?, 32)?.plus(b()?),
            "V_READFIRSTLANE_B32" => self.first_lane(at, a()?, depth),
            _ => None,
        }
    }

    /// How many bits of a half of a mask belong to lanes below each one.
    fn lanes_below(self, mask: Value, first_lane: usize) -> Option<Value> {
        let below = |item: usize| ((1u64 << (item % self.wave_size()).saturating_sub(first_lane).min(32)) - 1) as u32;
        mask.with(Value::each((0..self.work_items()).map(below)), |mask, below| (mask & below).count_ones())
    }

    fn first_lane(self, at: At, value: Value, depth: u8) -> Option<Value> {
        let is_first_active = self.read(at, PhysReg::EXEC_LO, depth)?.has_bits(1);
        if !is_first_active || value.symbol.is_some_and(|symbol| symbol.dword.is_vector()) {
            return None;
        }
        let Numbers::Each(numbers) = &value.numbers else { return Some(value) };
        let firsts = (0..numbers.len()).map(|item| numbers[item - item % self.wave_size()]);
        Some(Value { symbol: value.symbol, ..Value::each(firsts) })
    }

    /// SCC, or a half of the mask that a comparison of integers writes.
    fn comparison(self, at: At, part: u16, depth: u8) -> Option<Value> {
        let op = &self.code[at];
        let relation = Relation::of(op)?;
        let [a, b] = [Role::Src0, Role::Src1].map(|role| self.source(at, op.inst.operand(role)?, 0, depth));
        let holds = a?.with(b?, |a, b| relation.holds(a, b).into())?;
        if op.is(Kind::SALU) {
            return Some(holds);
        }
        let (items, wave) = (self.work_items(), self.wave_size());
        let mask = |first: usize| (first..items).take(32).rev().fold(0, |mask, it| mask << 1 | holds.numbers.of(it));
        let masks: Vec<_> = (0..items).step_by(wave).map(|first| mask(first + 32 * usize::from(part))).collect();
        let active = self.read(at, dword(PhysReg::EXEC, part), depth)?;
        active.with(Value::each((0..items).map(|item| masks[item / wave])), |active, mask| active & mask)
    }
}
