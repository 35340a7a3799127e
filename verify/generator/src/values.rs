//! Where operands come from: earlier values and their parts, inputs, constants, copies and tuples.

use gcn_tv_mir::{
    Bank, Feature, Operand, PhysReg, RegClass, RegFile, RegFlags, RegOperand, Role, SubReg, VReg, ValueType,
};

use crate::builder::{Builder, read};

/// Integers at the edges of inline constants, bytes, words, 24-bit products, shifts and signs.
const INTEGERS: &[i64] = &[
    0,
    0,
    1,
    1,
    -1,
    -1,
    2,
    3,
    4,
    8,
    15,
    16,
    24,
    31,
    32,
    33,
    63,
    64,
    65,
    -16,
    -17,
    0xff,
    0x100,
    5000,
    0x7fff,
    0x8000,
    0xffff,
    0x1_0000,
    0xff_ffff,
    0x80_0000,
    0x7fff_ffff,
    -0x8000_0000,
    -0x1_0000,
    0x1_0001,
];
/// Half-precision numbers that no inline constant gives: -0, infinity, NaN, a denormal, the largest, 3.
const HALVES: &[u64] = &[0x8000, 0x7c00, 0xfc00, 0x7e00, 0x0100, 0x7bff, 0x4200];
const SINGLES: &[u64] = &[0x8000_0000, 0x7f80_0000, 0xff80_0000, 0x7fc0_0000, 0x0010_0000, 0x7f7f_ffff, 0x4040_0000];

impl Builder<'_, '_> {
    /// The bits of a constant that is likely to matter to an operand of this type and size.
    pub fn constant_bits(&mut self, ty: ValueType, bits: u32) -> u64 {
        use ValueType::*;
        let half = matches!(ty, I16 | F16 | Bf16 | PackedI16 | PackedF16 | PackedBf16);
        let float = matches!(ty, F16 | Bf16 | F32 | F64 | PackedF16 | PackedBf16 | PackedF32);
        let element = |this: &mut Self| match this.dice.below(10) {
            0 => this.dice.bits(),
            1 => this.dice.pick(ty.inline_floats(this.target)),
            2..=5 if float => this.dice.pick(ty.inline_floats(this.target)),
            6 if float => this.dice.pick(if half { HALVES } else { SINGLES }) << if ty == F64 { 32 } else { 0 },
            _ => this.dice.pick(INTEGERS) as u64,
        };
        let low = element(self);
        let width = if half { 16 } else { 32 };
        let pair = half && bits > 16 || bits > 32 && (!matches!(ty, I64 | F64) || self.dice.percent(35));
        if !pair {
            return low;
        }
        let other = element(self);
        let (low, high) = self.dice.pick(&[(low, 0), (low, 0), (low, low), (low, other), (0, low), (low, u64::MAX)]);
        (low & ((1 << width) - 1)) | (high << width)
    }

    /// A value that holds `bits` in each lane, or in each of its dwords if it is wider than 64 bits.
    pub fn constant(&mut self, bank: Bank, size: u32, bits: u64) -> Option<VReg> {
        let imm = if size == 64 { bits as i64 } else { (bits as i32).into() };
        let name = match (bank, size) {
            (Bank::Scalar, 32) => "S_MOV_B32",
            (Bank::Scalar, 64) if (-16..=i64::from(i32::MAX)).contains(&imm) => "S_MOV_B64",
            (Bank::Scalar, 64) => "S_MOV_B64_IMM_PSEUDO",
            (Bank::Vector, 16) => "V_MOV_B16_t16_e64",
            (Bank::Vector, 32) => self.dice.pick(&["V_MOV_B32_e32", "V_MOV_B32_e32", "V_MOV_B32_e64"]),
            (Bank::Vector, 64) => self.dice.pick(&["V_MOV_B64_PSEUDO", "V_MOV_B64_PSEUDO", "V_MOV_B64_e32"]),
            (Bank::Accumulator, 32) => self.dice.pick(&["V_ACCVGPR_WRITE_B32_e64", "AV_MOV_B32_IMM_PSEUDO"]),
            _ => "",
        };
        let imm = if size == 16 { (imm as i16).into() } else { imm };
        let direct = self.opcode(name).filter(|_| size == 32 || self.profile.allocated || self.dice.percent(75));
        if let Some(inst) = direct.and_then(|opcode| self.plain_inst(opcode, &[(Role::Src0, Operand::Imm(imm))])) {
            let vreg = inst.operands[0].as_reg()?.reg.as_virtual()?;
            self.function[vreg].class = RegClass::of(bank, size, self.target);
            if self.emit(inst).is_some() {
                return Some(vreg);
            }
        }
        if size <= 32 {
            let scalar = self.constant(Bank::Scalar, 32, bits)?;
            let source = if bank == Bank::Accumulator { self.copy(read(scalar), Bank::Vector, 32)? } else { scalar };
            return self.copy(read(source), bank, size);
        }
        let part_bank =
            self.dice.pick(&[bank, bank, if bank == Bank::Accumulator { Bank::Vector } else { Bank::Scalar }]);
        let low = self.constant(part_bank, 32, bits)?;
        let same = bits >> 32 == bits & 0xffff_ffff || size > 64 && self.dice.percent(60);
        let high = if same { low } else { self.constant(part_bank, 32, bits >> 32)? };
        self.sequence(
            bank,
            [low, high].into_iter().cycle().take(size as usize / 32).map(|part| (read(part), 32)).collect(),
        )
    }

    pub fn copy(&mut self, source: Operand, bank: Bank, bits: u32) -> Option<VReg> {
        self.define("COPY", RegClass::of(bank, bits, self.target)?, [source])
    }

    /// A tuple of these parts, each with its size.
    pub fn sequence(&mut self, bank: Bank, parts: Vec<(Operand, u32)>) -> Option<VReg> {
        if self.profile.allocated {
            return None;
        }
        let (mut operands, mut first) = (Vec::new(), 0);
        for (part, bits) in parts {
            let halves = (bits / 16) as u8;
            operands.extend([part, Operand::SubRegIndex(SubReg { first, halves })]);
            first += halves;
        }
        self.define("REG_SEQUENCE", RegClass::of(bank, u32::from(first) * 16, self.target)?, operands)
    }

    /// A new input of the function.
    pub fn input(&mut self, bank: Bank, bits: u32) -> Option<VReg> {
        let (file, start, end) = match bank {
            Bank::Scalar => (RegFile::Sgpr, 4, 96),
            Bank::Accumulator => (RegFile::Agpr, 0, 128),
            _ => (RegFile::Vgpr, 0, 128),
        };
        let vreg = self.fresh(bank, bits)?;
        let entry = self.function.layout[0];
        let live_ins = &mut self.function[entry].live_ins;
        let taken = live_ins.iter().filter(|reg| reg.file == file).map(|reg| (reg.first + reg.halves) / 2).max();
        let dwords = bits.div_ceil(32) as u16;
        let first = taken.unwrap_or(0).max(start).next_multiple_of(dwords.next_power_of_two().min(4));
        let whole = PhysReg::new(file, if first + dwords <= end { first } else { start }, dwords);
        if !live_ins.contains(&whole) {
            live_ins.push(whole);
        }
        let source = RegOperand::read(PhysReg { halves: (bits / 16) as u16, ..whole });
        self.inputs.push(self.generic("COPY", RegOperand::write(vreg), [source.into()]));
        self.values.insert(0, vreg);
        Some(vreg)
    }

    /// The whole of `vreg` or one of its parts, of `bits` bits.
    pub fn part_of(&mut self, vreg: VReg, bits: u32) -> RegOperand {
        let class = self.class(vreg);
        let halves = bits / 16;
        let step = halves.next_power_of_two().min(if class.bank() == Bank::Scalar { 8 } else { 4 });
        let first = self.dice.below((class.bits().saturating_sub(bits) / 16 / step + 1) as usize) as u32 * step;
        let sub = (class.bits() > bits).then_some(SubReg { first: first as u8, halves: halves as u8 });
        RegOperand { sub, ..RegOperand::read(vreg) }
    }

    /// An earlier value or a part of one, or else an input.
    pub fn existing(&mut self, bank: Bank, bits: u32) -> Option<Operand> {
        let wider = self.dice.percent(40) && bits <= 128;
        let fits = |class: RegClass| {
            class.bank() == bank
                && (class.bits() == bits || wider && class.bits() > bits && (bits > 16 || class.bits() <= 64))
        };
        let fitting: Vec<_> = self.values.iter().copied().filter(|&vreg| fits(self.class(vreg))).collect();
        let found = self.dice.recent(&fitting).copied().filter(|_| fitting.len() > 3 || self.dice.percent(60));
        let vreg = found.or_else(|| self.input(bank, bits))?;
        Some(self.part_of(vreg, bits).into())
    }

    /// A register operand of this bank and size, for an instruction that reads it as `ty`.
    pub fn register(&mut self, bank: Bank, bits: u32, ty: ValueType) -> Option<Operand> {
        let moved = if self.dice.percent(self.profile.moves) { self.moved(bank, bits, ty) } else { None };
        moved.or_else(|| self.existing(bank, bits))
    }

    /// A value that is made on the spot by something that a pass may see through.
    fn moved(&mut self, bank: Bank, bits: u32, ty: ValueType) -> Option<Operand> {
        let from = match bank {
            Bank::Scalar => bank,
            _ if bits == 16 => bank,
            _ if self.target.has(Feature::Mai) => self.dice.pick(&[Bank::Scalar, Bank::Vector, Bank::Accumulator]),
            _ => self.dice.pick(&[Bank::Scalar, Bank::Vector]),
        };
        let vreg = match self.dice.below(24) {
            0..=9 => {
                let value = self.constant_bits(ty, bits);
                self.constant(bank, bits, value)?
            }
            10 | 11 if bits <= 32 => {
                let (low, high) = (self.constant_bits(ty, 32), self.constant_bits(ty, 32));
                let whole = self.constant(bank, bits * 2, low & 0xffff_ffff | high << 32)?;
                return Some(self.part_of(whole, bits).into());
            }
            12..=14 if bits > 32 => return self.pieces(bank, bits).map(read),
            15 if !self.profile.allocated && self.dice.percent(30) => return self.undefined(bank, bits),
            16 | 17 if bits == 32 && from != Bank::Accumulator && bank != Bank::Accumulator => {
                let source = self.register(from, 32, ty)?;
                let name = if bank == Bank::Scalar { "S_MOV_B32" } else { "V_MOV_B32_e32" };
                self.plain(self.opcode(name)?, &[(Role::Src0, source)])??
            }
            _ => {
                let source = self.register(from, bits, ty)?;
                self.copy(source, bank, bits)?
            }
        };
        if self.dice.percent(30) {
            self.interlude();
        }
        Some(read(vreg))
    }

    /// A tuple of smaller values.
    pub fn pieces(&mut self, bank: Bank, bits: u32) -> Option<VReg> {
        let piece = if bits.is_multiple_of(64) && bits > 64 && self.dice.percent(40) { 64 } else { 32 };
        let from = if bank == Bank::Accumulator && self.dice.percent(40) { Bank::Vector } else { bank };
        let mut parts: Vec<(Operand, u32)> = Vec::new();
        for _ in 0..bits / piece {
            let again = parts.len() >= 4 || self.dice.percent(15);
            let part = match self.dice.choose(&parts).filter(|_| again) {
                Some(earlier) => earlier.0.clone(),
                None if self.dice.percent(10) => self.undefined(from, piece)?,
                None => self.register(from, piece, ValueType::I32)?,
            };
            parts.push((part, piece));
        }
        self.sequence(bank, parts)
    }

    pub fn undefined(&mut self, bank: Bank, bits: u32) -> Option<Operand> {
        let vreg = self.fresh(bank, bits)?;
        if !self.profile.allocated && self.dice.percent(30) {
            return Some(RegOperand { flags: RegFlags::UNDEF, ..RegOperand::read(vreg) }.into());
        }
        let inst = self.generic("IMPLICIT_DEF", RegOperand::write(vreg), []);
        self.emit_private(inst).map(|()| read(vreg))
    }

    /// A lane mask that a compare has just written.
    pub fn condition(&mut self) -> Option<VReg> {
        let name = self.dice.pick(&["V_CMP_LT_U32_e64", "V_CMP_GT_I32_e64", "V_CMP_NE_U32_e64", "V_CMP_LE_F32_e64"]);
        let sources = [(Role::Src0, self.existing(Bank::Vector, 32)?), (Role::Src1, self.existing(Bank::Vector, 32)?)];
        let mask = self.function.new_vreg(self.target.lane_mask_class());
        self.plain(self.opcode(name)?, &[sources[0].clone(), sources[1].clone(), (Role::Dst, read(mask))])?
    }
}
