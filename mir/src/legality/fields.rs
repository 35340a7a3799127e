//! The ranges of offsets and control fields, and the limits of DPP, SDWA and images.

use std::ops::RangeInclusive;

use super::registers::shape;
use super::{Check, Rule};
use crate::{
    Addressing, Bank, Effects, Encoding, Feature, Generation, Number, Opcode, PhysReg, Reg, Role, Target, Traits,
    ValueType,
};

const ABS: i64 = 2;
/// `op_sel` and `op_sel_hi`, among the modifiers of a source.
const SELECTS: i64 = 12;
const UNUSED_PRESERVE: i64 = 2;

fn signed(bits: u32) -> RangeInclusive<i64> {
    -(1 << (bits - 1))..=(1 << (bits - 1)) - 1
}

fn unsigned(bits: u32) -> RangeInclusive<i64> {
    0..=(1 << bits) - 1
}

pub(super) fn offset_range(opcode: Opcode, target: Target) -> RangeInclusive<i64> {
    use Generation::*;
    let generation = target.generation();
    let flat_bits = match generation {
        Gfx12 => 24,
        Gfx10 => 12,
        _ => 13,
    };
    let buffer = opcode.position(Role::Resource).is_some();
    match opcode.encoding {
        Encoding::DataShare => unsigned(if opcode.position(Role::Offset0).is_some() { 8 } else { 16 }),
        Encoding::Buffer | Encoding::TypedBuffer => unsigned(if generation == Gfx12 { 23 } else { 12 }),
        Encoding::Flat if !target.has(Feature::FlatOffsets) || target.has(Feature::FlatSegmentOffsetBug) => 0..=0,
        Encoding::Flat if generation < Gfx12 => unsigned(flat_bits - 1),
        Encoding::Scratch
            if target.has(Feature::NegativeScratchOffsetBug) && opcode.addressing != Addressing::Plain =>
        {
            unsigned(flat_bits - 1)
        }
        Encoding::Flat | Encoding::Global | Encoding::Scratch => signed(flat_bits),
        Encoding::ScalarMemory => match generation {
            Gfx6 | Gfx7 => unsigned(if opcode.has_word("ci") { 31 } else { 8 }),
            Gfx12 if buffer => unsigned(23),
            Gfx12 => signed(24),
            _ if generation == Gfx8 || buffer => unsigned(20),
            _ => signed(21),
        },
        _ => i64::MIN..=i64::MAX,
    }
}

pub(super) fn allows_dpp_control(opcode: Opcode, control: i64, target: Target) -> bool {
    let rdna = target.generation() >= Generation::Gfx10;
    let wide = opcode.is_vector_alu() && opcode.operands.iter().any(|operand| operand.bits > 32);
    match control {
        // row_share, which gfx90a calls row_newbcast
        0x150..=0x15f if wide => target.has(Feature::Dpp64),
        0x150..=0x15f => rdna || target.has(Feature::Gfx90aInsts),
        _ if wide => false,
        // quad_perm, row_shl, row_shr, row_ror, row_mirror, row_half_mirror
        0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => true,
        // wave_shl, wave_rol, wave_shr, wave_ror, row_bcast
        0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => !rdna,
        // row_xmask
        0x160..=0x16f => rdna,
        _ => false,
    }
}

impl Check<'_> {
    pub(super) fn fields(&mut self) {
        for (index, spec, operand) in self.operands() {
            let Some(value) = operand.as_imm() else { continue };
            if matches!(spec.role, Role::Offset | Role::Offset0 | Role::Offset1) {
                // llc may write a negative offset as its 32 bits, which encode the same.
                let value = u32::try_from(value).map_or(value, |dword| (dword as i32).into());
                let fits = offset_range(self.opcode, self.target).contains(&value);
                self.require(fits, Rule::Offset, Some(index), "is an offset that does not fit its field");
            } else {
                self.require(
                    self.knows(spec.role, value),
                    Rule::Field,
                    Some(index),
                    "has a value that the target lacks",
                );
            }
        }
        match self.opcode.encoding {
            Encoding::Sdwa => self.sdwa(),
            Encoding::Image => self.image(),
            Encoding::Packed if self.target.has(Feature::Gfx1250Insts) => self.packed_scalars(),
            Encoding::E64 if self.opcode.facts.stem == "DIV_SCALE" => self.div_scale(),
            _ => {}
        }
    }

    fn knows(&self, role: Role, value: i64) -> bool {
        let (opcode, has) = (self.opcode, |feature| self.target.has(feature));
        let sdwa = opcode.encoding == Encoding::Sdwa;
        match role {
            Role::DppCtrl => allows_dpp_control(opcode, value, self.target),
            Role::RowMask | Role::BankMask | Role::Dmask => (0..16).contains(&value),
            Role::DstSel | Role::Src0Sel | Role::Src1Sel => (0..=6).contains(&value),
            Role::DstUnused => (0..=2).contains(&value),
            Role::Omod if sdwa && !has(Feature::SdwaOmod) => value == 0,
            Role::Omod => (0..4).contains(&value),
            Role::Clamp if sdwa && opcode.position(Role::DstSel).is_none() && opcode.position(Role::Src1).is_some() => {
                value == 0 || has(Feature::SdwaCompareModifiers)
            }
            Role::Gds => value == 0 || has(Feature::Gds),
            Role::Dim => (0..8).contains(&value),
            Role::Src0Modifiers if sdwa && opcode.reads_8_bit_floats() => value == 0,
            // The bits of `abs` hold the second result there.
            Role::Src0Modifiers | Role::Src1Modifiers | Role::Src2Modifiers if opcode.results == 2 => value & ABS == 0,
            Role::Imm if matches!(opcode.facts.stem, "MOVK" | "CMOVK" | "ADDK" | "MULK") => signed(16).contains(&value),
            Role::Imm if opcode.is(Traits::COMPARES) => {
                let is_unsigned = opcode.source_type().is_some_and(|ty| ty.number == Number::Unsigned);
                if is_unsigned { unsigned(16) } else { signed(16) }.contains(&value)
            }
            _ => true,
        }
    }

    fn sdwa(&mut self) {
        if self.inst.imm(Role::DstUnused) == Some(UNUSED_PRESERVE) {
            let tied = self.inst.regs().any(|reg| reg.tied_def == Some(0)) || self.register(Role::Src2).is_some();
            self.require(tied, Rule::Tie, None, "preserves part of its result, but no source is tied to it");
        }
        let mask = self.register(Role::Dst).filter(|_| self.opcode.operands[0].bits == 0);
        let reachable = mask.is_none_or(|mask| self.target.has(Feature::SdwaSdst) || mask.reg == PhysReg::VCC.into());
        self.require(reachable, Rule::Class, Some(0), "must be $vcc on this target");
    }

    /// gfx1250 reads only the low dword of a scalar pair of floats.
    fn packed_scalars(&mut self) {
        for (index, spec, operand) in self.operands().filter(|(_, spec, _)| spec.ty == ValueType::PackedF32) {
            let is_scalar =
                operand.as_reg().and_then(|reg| shape(self.function, reg)).is_some_and(|it| it.0 == Bank::Scalar);
            let selects_high =
                spec.role.modifiers().and_then(|role| self.inst.imm(role)).is_some_and(|it| it & SELECTS != 0);
            self.require(
                !(is_scalar && selects_high),
                Rule::Field,
                Some(index),
                "is a scalar pair whose high half is selected",
            );
        }
    }

    /// The value to scale must be the numerator or the denominator.
    fn div_scale(&mut self) {
        if let [Some(scaled), Some(first), Some(second)] =
            [Role::Src0, Role::Src1, Role::Src2].map(|role| self.register(role))
        {
            let repeated = scaled.reg == first.reg || scaled.reg == second.reg;
            self.require(repeated, Rule::Tie, None, "scales a value that is neither of its other sources");
        }
    }

    fn image(&mut self) {
        // Even an address of one dword must start at an even register.
        if let Some(address) = self.register(Role::VAddr).filter(|_| self.target.has(Feature::AlignedVgprs)) {
            let even = match address.reg {
                Reg::Virtual(vreg) => self.function[vreg].class.is_none_or(|class| class.alignment() > 1),
                other => other.as_physical().is_none_or(|reg| reg.first % 4 == 0),
            };
            let even = even && address.sub.is_none_or(|sub| sub.first % 4 == 0);
            self.require(even, Rule::Class, self.opcode.position(Role::VAddr), "may be an odd register");
        }
        let set = |role| self.inst.imm(role).is_some_and(|value| value != 0);
        let Some(dmask) = self.inst.imm(Role::Dmask).filter(|_| !self.opcode.effects.contains(Effects::STORES)) else {
            return;
        };
        let components = if matches!(self.opcode.facts.stem, "GATHER4" | "GATHER4H") { 4 } else { dmask.count_ones() };
        let packed = set(Role::D16) && !self.target.has(Feature::UnpackedD16);
        let dwords = components.div_ceil(if packed { 2 } else { 1 }) + u32::from(set(Role::Tfe) || set(Role::Lwe));
        let fits = dwords * 32 <= self.opcode.operands[0].bits.into();
        self.require(fits, Rule::Size, Some(0), "is too small for what the instruction returns");
    }
}
