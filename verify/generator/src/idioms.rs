//! Short chains of instructions in the shapes that instruction selection leaves.

use gcn_tv_mir::{
    Bank, Encoding, Feature, Generation, Inst, InstFlags, Opcode, Operand, PhysReg, RegClass, RegFile, RegOperand,
    Role, SubReg, Traits, VReg, ValueType,
};

use crate::builder::{Builder, implicit, read, result_of};

/// The old values that leave some operation's other source unchanged.
const IDENTITIES: &[i64] = &[0, 0, 0, 1, -1, 0x7fff_ffff, -0x8000_0000];

fn source_of_size(opcode: Opcode, role: Role, bits: u32) -> bool {
    opcode.spec(role).is_some_and(|spec| u32::from(spec.bits) == bits && spec.tied_to.is_none())
}

impl Builder<'_, '_> {
    /// A vector instruction that reads `value`.
    pub fn user(&mut self, value: Operand, bits: u32, wanted: impl Fn(Opcode) -> bool) -> Option<Inst> {
        let role = self.dice.weighted(&[(6, Role::Src0), (3, Role::Src1), (1, Role::Src2)]);
        let catalog = self.catalog;
        let shelf = self.dice.weighted(&[(14, &catalog.vector), (2, &catalog.compare), (1, &catalog.packed)]);
        let opcode = shelf.pick_where(self.dice, |opcode| source_of_size(opcode, role, bits) && wanted(opcode))?;
        let mut given = vec![(role, value)];
        if self.dice.percent(60) {
            // Modifiers and scalar sources keep most users from changing their encoding.
            for spec in opcode.operands.iter().skip(opcode.results).filter(|spec| spec.role != role) {
                if let Some(class) = spec.class_in(Bank::Vector, self.target) {
                    given.push((spec.role, self.existing(Bank::Vector, class.bits())?));
                } else if matches!(spec.role, Role::Clamp | Role::Omod) {
                    given.push((spec.role, Operand::Imm(0)));
                }
            }
        }
        self.instruction(opcode, &given)
    }

    /// An operation with a tied source, which other instructions may go on reading.
    pub fn tied_source(&mut self) -> Option<()> {
        let opcode = self.catalog.tied.pick(self.dice)?;
        let inst = self.instruction(opcode, &[])?;
        let index = opcode.operands.iter().position(|spec| spec.tied_to.is_some())?;
        if self.dice.percent(45) {
            self.interlude();
            self.user(inst.operands[index].clone(), opcode.operands[index].bits.into(), |_| true)?;
        }
        Some(())
    }

    pub fn read_scc(&mut self) -> Option<()> {
        let reader = self.catalog.scalar.pick_where(self.dice, |it| it.implicit_uses.contains(&PhysReg::SCC));
        self.instruction(reader.or(self.opcode("S_CSELECT_B32"))?, &[]).map(drop)
    }

    pub fn compare(&mut self) -> Option<()> {
        let opcode = self.catalog.compare.pick(self.dice)?;
        let compare = self.instruction(opcode, &[])?;
        self.use_mask(&compare)
    }

    /// Often, the use that instruction selection makes of a compare's mask: a select on it, or its active lanes.
    pub fn use_mask(&mut self, compare: &Inst) -> Option<()> {
        let mask = result_of(compare).filter(|_| {
            compare.opcode.is(Traits::COMPARES)
                && !compare.opcode.implicit_defs.contains(&PhysReg::EXEC)
                && self.dice.percent(70)
        })?;
        self.withhold(mask);
        let (name, sources) = if self.dice.percent(50) {
            ("S_AND_B$", vec![(Role::Src0, read(mask)), (Role::Src1, RegOperand::read(self.target.exec()).into())])
        } else {
            ("V_CNDMASK_B32_e64", vec![(Role::Src2, read(mask))])
        };
        self.instruction(self.mask_opcode(name)?, &sources).map(drop)
    }

    pub fn broadcast(&mut self) -> Option<()> {
        let scalar = self.existing(Bank::Scalar, 32)?;
        self.copy(scalar, Bank::Vector, 32).map(drop)
    }

    /// Values that are loaded, or taken from AGPRs, and then go to AGPRs, into a tuple or round a branch.
    pub fn accumulators(&mut self) -> Option<()> {
        if self.dice.percent(25) {
            let loaded = result_of(&self.any_access(true)?)?;
            self.withhold(loaded);
            return self.copy(read(loaded), Bank::Accumulator, self.class(loaded).bits()).map(drop);
        }
        let (tuple, mut parts) = (self.input(Bank::Accumulator, 128)?, Vec::new());
        for _ in 0..self.dice.pick(&[1, 2, 2, 4]) {
            let part = self.part_of(tuple, 32).into();
            parts.push((read(self.copy(part, Bank::Vector, 32)?), 32));
        }
        if parts.len() == 1 {
            return self.may_branch().then(|| self.uniform_if())?;
        }
        let (bits, whole) = (32 * parts.len() as u32, self.sequence(Bank::Vector, parts)?);
        self.withhold(whole);
        if self.dice.percent(50) {
            return self.copy(read(whole), Bank::Accumulator, bits).map(drop);
        }
        self.store(read(whole), bits)
    }

    /// One scalar compare before each of two readers of SCC.
    pub fn repeated_compare(&mut self) -> Option<()> {
        self.set_scc()?;
        let compare = self.earlier.last()?.clone();
        for again in [true, false] {
            self.read_scc()?;
            if again {
                self.interlude();
                self.emit(compare.clone())?;
            }
        }
        Some(())
    }

    pub fn dpp_move_and_users(&mut self) -> Option<()> {
        let bits = self.dice.weighted(&[(5, 32), (1, 64)]);
        let native = self.opcode("V_MOV_B64_dpp").filter(|_| self.dice.percent(50));
        let opcode =
            if bits == 32 { self.opcode("V_MOV_B32_dpp") } else { native.or(self.opcode("V_MOV_B64_DPP_PSEUDO")) }?;
        let identity = self.dice.pick(IDENTITIES) as u64;
        let old = match self.dice.below(10) {
            0..=2 => self.undefined(Bank::Vector, bits)?,
            3..=8 => read(self.constant(Bank::Vector, bits, identity)?),
            _ => self.existing(Bank::Vector, bits)?,
        };
        let mut given = vec![(Role::Old, old), (Role::Src0, self.existing(Bank::Vector, bits)?)];
        if self.dice.percent(45) {
            given.extend(
                [(Role::RowMask, 15), (Role::BankMask, 15), (Role::BoundCtrl, 1)].map(|it| (it.0, Operand::Imm(it.1))),
            );
        }
        let mut moved = result_of(&self.instruction(opcode, &given)?)?;
        // Other steps should seldom become its users.
        let is_private = self.dice.percent(85);
        if is_private {
            self.withhold(moved);
        }
        if bits == 32 && self.dice.percent(12) {
            let mut parts = vec![(read(moved), 32), (self.existing(Bank::Vector, 32)?, 32)];
            parts.rotate_left(self.dice.below(2));
            moved = self.sequence(Bank::Vector, parts)?;
        }
        let short = |opcode: Opcode| matches!(opcode.encoding, Encoding::E32 | Encoding::E64 | Encoding::Packed);
        let has_dpp =
            |opcode: Opcode| [Encoding::Dpp, Encoding::E64Dpp].iter().any(|&it| opcode.in_encoding(it).is_some());
        for _ in 0..self.dice.weighted(&[(6, 1), (2, 2), (1, 3)]) {
            let size = if self.dice.percent(40) { self.class(moved).bits() } else { 32 };
            let value = self.part_of(moved, size).into();
            let any = self.dice.percent(20);
            self.follow_up(|this| this.user(value, size, |opcode| short(opcode) && (any || has_dpp(opcode))));
        }
        Some(())
    }

    /// A floating-point result that is clamped, doubled or halved by a second instruction.
    pub fn output_modifier(&mut self) -> Option<()> {
        let shelf = self.dice.weighted(&[(5, &self.catalog.vector), (1, &self.catalog.packed)]);
        let any = self.dice.percent(15);
        let is_float = |it: Opcode| {
            it.implicit_uses.contains(&PhysReg::MODE) && matches!(it.encoding, Encoding::E64 | Encoding::Packed)
        };
        let clamps = |it: Opcode| it.position(Role::Clamp).is_some() && it.results > 0;
        let opcode = shelf.pick_where(self.dice, |it| clamps(it) && (any || is_float(it)))?;
        let unmodified = [Role::Clamp, Role::Omod].map(|role| (role, Operand::Imm(0)));
        let given = if self.dice.percent(50) { &unmodified[..] } else { &[] };
        let value = result_of(&self.instruction(opcode, given)?)?;
        let (ty, bits) = (opcode.operands[0].ty, self.class(value).bits());
        let is_private = self.dice.percent(70);
        if is_private {
            self.withhold(value);
        }
        self.interlude();
        let operation = self.dice.pick(&["MAX", "MAX", "MUL", "MUL", "ADD"]);
        let name = match ty {
            _ if bits == 64 && self.target.generation() >= Generation::Gfx12 && operation == "MAX" => {
                "V_MAX_NUM_F64_e64".into()
            }
            _ if bits == 64 => format!("V_{operation}_F64_e64"),
            ValueType::F16 | ValueType::I16 => format!("V_{operation}_F16_e64"),
            ValueType::PackedF16 | ValueType::PackedI16 => format!("V_PK_{operation}_F16"),
            _ => format!("V_{operation}_F32_e64"),
        };
        let second = self.opcode(&name)?;
        let mut given = vec![(Role::Src0, read(value)), (Role::Src1, read(value))];
        if operation == "MUL" {
            // Mostly 0.5, 2 and 4.
            let factor =
                second.spec(Role::Src0)?.ty.inline_floats(self.target)[self.dice.pick(&[0, 0, 4, 4, 6, 6, 2, 5])];
            given[usize::from(self.dice.percent(20))].1 = Operand::Imm(factor as i64);
        } else if self.dice.percent(30) {
            given[self.dice.pick(&[0, 1, 1])].1 = read(self.input(Bank::Vector, bits)?);
        }
        let clamp = if operation == "MAX" { 90 } else { 10 };
        given.push((Role::Clamp, Operand::Imm(self.dice.percent(clamp).into())));
        let is_plain = self.dice.percent(40);
        for role in [Role::Src0Modifiers, Role::Src1Modifiers, Role::Omod] {
            if is_plain || self.dice.percent(60) {
                given.push((role, Operand::Imm(second.neutral(role))));
            }
        }
        let mut inst = self.draft(second, &given)?;
        inst.flags.set(InstFlags::NO_SIGNED_ZEROS, self.dice.percent(85));
        self.complete(inst, &given)?;
        if !is_private && self.dice.percent(50) {
            self.user(read(value), bits, |_| true)?;
        }
        Some(())
    }

    /// Shifts, masks or extracts a byte or a word of `value`.
    fn shift_or_mask(&mut self, value: Operand, names: &[&str]) -> Option<VReg> {
        let name = self.dice.pick(names);
        let opcode = self.opcode(name)?;
        let stem = opcode.facts.stem;
        let amount = Operand::Imm(match () {
            _ if stem == "AND" => self.dice.pick(&[0xff, 0xffff]),
            _ if opcode.source_type()?.width == 16 => 8,
            _ => self.dice.pick(&[16, 16, 24, 8]),
        });
        if stem == "BFE" {
            let (offset, width) = self.dice.pick(&[(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (8, 16)]);
            let sources = [(Role::Src0, value), (Role::Src1, Operand::Imm(offset)), (Role::Src2, Operand::Imm(width))];
            return self.plain(opcode, &sources)?;
        }
        let held = opcode.encoding == Encoding::E64 && stem == "AND";
        let amount = if held { read(self.constant(Bank::Scalar, 32, amount.as_imm()? as u64)?) } else { amount };
        self.plain(opcode, &[(Role::Src0, amount), (Role::Src1, value)])?
    }

    pub fn subword(&mut self) -> Option<()> {
        const TAKE: &[&str] = &[
            "V_LSHRREV_B32_e64",
            "V_ASHRREV_I32_e64",
            "V_LSHRREV_B32_e32",
            "V_LSHRREV_B16_e64",
            "V_ASHRREV_I16_e64",
            "V_AND_B32_e32",
            "V_AND_B32_e64",
            "V_BFE_U32_e64",
            "V_BFE_I32_e64",
        ];
        let has_sdwa =
            |opcode: Opcode| opcode.in_encoding(Encoding::Sdwa).is_some() && opcode.position(Role::DppCtrl).is_none();
        let mut value = self.existing(Bank::Vector, 32)?;
        if self.dice.percent(75) {
            value = read(self.shift_or_mask(value, TAKE)?);
        }
        let result = result_of(&self.follow_up(|this| this.user(value, 32, has_sdwa))?)?;
        if self.dice.percent(45) {
            let placed =
                self.shift_or_mask(read(result), &["V_LSHLREV_B32_e64", "V_LSHLREV_B16_e64", "V_AND_B32_e32"])?;
            if self.dice.percent(40) {
                let sources = [(Role::Src0, read(placed)), (Role::Src1, self.existing(Bank::Vector, 32)?)];
                self.plain(self.opcode("V_OR_B32_e64")?, &sources)?;
            }
        }
        Some(())
    }

    /// Builds a tuple, replaces a part of one, or takes a part out.
    pub fn tuple(&mut self) -> Option<()> {
        let accumulators = usize::from(self.target.has(Feature::Mai)) * 3;
        let bank = self.dice.weighted(&[(4, Bank::Vector), (3, Bank::Scalar), (accumulators, Bank::Accumulator)]);
        let bits = self.dice.pick(&[64, 64, 96, 128, 128, 256]);
        let whole = if self.dice.percent(65) {
            read(self.pieces(bank, bits)?)
        } else {
            self.register(bank, bits, ValueType::I32)?
        };
        let mut whole = whole.as_reg().filter(|reg| reg.sub.is_none() && !reg.is_undef())?.reg.as_virtual()?;
        for _ in 0..self.dice.below(4) {
            let size = if bits > 64 && self.dice.percent(35) { 64 } else { 32 };
            let part = self.part_of(whole, size);
            let index = Operand::SubRegIndex(part.sub?);
            let class = RegClass::of(bank, size, self.target)?;
            match self.dice.below(6) {
                0 | 1 => {
                    let value = self.register(bank, size, ValueType::I32)?;
                    whole = self.define("INSERT_SUBREG", self.class(whole), [read(whole), value, index])?;
                }
                2 if self.profile.unobserved > 0 => _ = self.define("EXTRACT_SUBREG", class, [read(whole), index])?,
                3 if bank != Bank::Scalar => {
                    let other = if accumulators > 0 && bank == Bank::Vector { Bank::Accumulator } else { Bank::Vector };
                    self.copy(read(whole), other, bits)?;
                }
                _ => _ = self.define("COPY", class, [part.into()])?,
            }
        }
        Some(())
    }

    /// Writes parts of a physical tuple, and reads it or other parts of it.
    pub fn through_physical(&mut self) -> Option<()> {
        let (bank, whole) = match self.dice.below(8) {
            0 => (Bank::Scalar, PhysReg::M0),
            1 | 2 => (Bank::Scalar, self.target.vcc()),
            3 | 4 => (Bank::Scalar, PhysReg::new(RegFile::Sgpr, 96, self.dice.pick(&[2, 4]))),
            _ => (Bank::Vector, PhysReg::new(RegFile::Vgpr, 128, self.dice.pick(&[2, 4]))),
        };
        let dwords = (whole.halves / 2) as u8;
        let part = |this: &mut Self| {
            let count = this.dice.pick(&[1, 1, 2, dwords]).min(dwords);
            whole.part(SubReg::dwords(this.dice.below((dwords / count).into()) as u8 * count, count))
        };
        let mut defined: Vec<PhysReg> = Vec::new();
        for _ in 0..2 + self.dice.below(5) {
            let reg = part(self)?;
            let covered = |first| defined.iter().any(|it| it.contains(PhysReg { first, halves: 1, ..reg }));
            if (reg.first..reg.first + reg.halves).all(covered) && self.dice.percent(70) {
                let value = self.copy(RegOperand::read(reg).into(), bank, reg.bits())?;
                if self.dice.percent(20) {
                    let observed =
                        vec![Operand::Imm(0), implicit(RegOperand::read(reg)), implicit(RegOperand::read(value))];
                    self.emit_private(Inst::new(self.opcode("S_NOP")?, observed))?;
                }
            } else {
                let source = self.register(bank, reg.bits(), ValueType::I32)?;
                self.emit(self.generic("COPY", RegOperand::write(reg), [source]))?;
                defined.push(reg);
            }
            // The steps that made the source may have moved on to another block.
            defined.retain(|reg| self.written.contains(reg));
        }
        Some(())
    }

    pub fn barrier(&mut self) -> Option<()> {
        let opcode = self.opcode("S_BARRIER").or(self.opcode("WAVE_BARRIER"))?;
        let fence = Inst::new(self.opcode("ATOMIC_FENCE")?, vec![Operand::Imm(6), Operand::Imm(1)]);
        let inst = if self.dice.percent(50) { fence } else { Inst::build(opcode, [])? };
        self.emit_private(inst)
    }
}
