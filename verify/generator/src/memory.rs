//! Accesses of every kind of memory: alone, next to each other, and from computed addresses.

use gcn_tv_mir::{
    Addressing, Bank, Effects, Encoding, Feature, Generation, ImageAddress, Inst, MemFlags, MemOperand, Opcode,
    Operand, RegOperand, Role, SubReg, Traits,
};

use crate::builder::{Builder, read};
use crate::catalog::Accesses;

fn data_bits(opcode: Opcode) -> u32 {
    opcode.spec(Role::Dst).or(opcode.spec(Role::Data0)).map_or(32, |spec| spec.bits.into())
}

/// The bytes that one lane accesses, where the opcode alone says so.
fn access_bytes(opcode: Opcode) -> Option<u64> {
    let is_odd = opcode.is(Traits::STATUS)
        || matches!(opcode.facts.stem, "CMPSWAP" | "FCMPSWAP")
        || opcode.position(Role::Offset1).is_some()
        || opcode.encoding == Encoding::Buffer && opcode.is(Traits::FORMATTED);
    let narrow = opcode.facts.transfer.filter(|moved| moved.width < 32 && !opcode.is(Traits::FORMATTED));
    (!is_odd).then(|| u64::from(narrow.map_or(data_bits(opcode), |moved| moved.width.into())) / 8)
}

impl Builder<'_, '_> {
    /// An offset near 0, near the end of its field, or at a stride that the two-address forms can reach.
    pub fn offset(&mut self, opcode: Opcode) -> i64 {
        let range = opcode.offset_range(self.target);
        let near = 4 * self.dice.below(8) as i64;
        let offset = match self.dice.below(12) {
            0 => (range.end() & !3) - near,
            1 => range.start() + near,
            2 => 256 * self.dice.below(64) as i64,
            3 => 1024 + 2 * near,
            4..=6 => 0,
            _ => 2 * near,
        };
        if range.contains(&offset) { offset } else { 0 }
    }

    /// A typed buffer's format. Most have as many components as the opcode moves.
    pub fn format(&mut self, opcode: Opcode) -> i64 {
        let matching = opcode.facts.transfer.map_or(0, |moved| usize::from(moved.count) - 1);
        let components = if self.dice.percent(85) { matching } else { self.dice.below(4) };
        // For each count of components: 32-bit floats and unsigned integers, then 16-bit and 8-bit unsigned integers.
        let formats: [[i64; 4]; 4] = match self.target.generation() {
            old if old < Generation::Gfx10 => {
                [[116, 68, 66, 65], [123, 75, 69, 67], [125, 77, 77, 77], [126, 78, 76, 74]]
            }
            Generation::Gfx10 => [[22, 20, 11, 5], [64, 62, 27, 18], [74, 72, 72, 72], [77, 75, 69, 60]],
            _ => [[22, 20, 11, 5], [50, 48, 27, 18], [60, 58, 58, 58], [63, 61, 55, 46]],
        };
        formats[components][self.dice.weighted(&[(4, 0), (3, 1), (2, 2), (2, 3)])]
    }

    /// Gives an access its memory operand.
    pub fn describe(&mut self, inst: &mut Inst) {
        let opcode = inst.opcode;
        let mut flags = MemFlags::empty();
        flags.set(MemFlags::LOAD, opcode.effects.contains(Effects::LOADS));
        flags.set(MemFlags::STORE, opcode.effects.contains(Effects::STORES));
        let address_space = match opcode.encoding {
            Encoding::DataShare if inst.imm(Role::Gds) == Some(1) => 2,
            Encoding::DataShare => 3,
            Encoding::Flat => self.dice.pick(&[0, 0, 0, 1]),
            Encoding::ScalarMemory => 4,
            Encoding::Scratch => 5,
            _ => 1,
        };
        if flags == MemFlags::LOAD && self.dice.percent(if address_space == 4 { 80 } else { 10 }) {
            flags |= MemFlags::DEREFERENCEABLE | MemFlags::INVARIANT;
        } else if self.dice.percent(3) {
            flags |= MemFlags::VOLATILE;
        }
        let bytes = access_bytes(opcode);
        let mut operand = MemOperand::new(flags, bytes, address_space);
        operand.base_alignment = Some(bytes.unwrap_or(4).min(4));
        inst.memory = vec![operand];
    }

    /// Emits an access. Its address and fields are those of `like`, where that has them.
    pub fn access_like(
        &mut self,
        opcode: Opcode,
        like: Option<&Inst>,
        mut given: Vec<(Role, Operand)>,
    ) -> Option<Inst> {
        let is_data = |role| matches!(role, Role::Dst | Role::Data0 | Role::Data1 | Role::Old);
        let bank = opcode.spec(Role::Dst).or(opcode.spec(Role::Data0)).map(|spec| self.bank_for(spec))?;
        for (index, spec) in opcode.operands.iter().enumerate().filter(|(_, spec)| is_data(spec.role)) {
            if given.iter().all(|given| given.0 != spec.role) {
                let data = if index < opcode.results {
                    read(self.function.new_vreg(spec.class_in(bank, self.target)?))
                } else {
                    self.register(bank, spec.bits.into(), spec.ty)?
                };
                given.push((spec.role, data));
            }
        }
        let mut inst = self.draft(opcode, &given)?;
        for (index, spec) in opcode.operands.iter().enumerate().filter(|(_, spec)| !is_data(spec.role)) {
            let same_place = like.filter(|like| {
                like.opcode.operands.get(index).is_some_and(|it| (it.role, it.bits) == (spec.role, spec.bits))
            });
            let earlier =
                same_place.map(|like| &like.operands[index]).or(like.and_then(|like| like.operand(spec.role)));
            if let Some(earlier) =
                earlier.filter(|_| given.iter().all(|given| given.0 != spec.role) && self.dice.percent(96))
            {
                inst.operands[index] = earlier.clone();
            }
        }
        self.describe(&mut inst);
        self.complete(inst, &[])
    }

    /// The address, components and flags of an image access, which must agree with the sizes in its opcode.
    fn image(&mut self, opcode: Opcode, like: Option<&Inst>) -> Option<Inst> {
        let addresses = opcode.operands.iter().filter(|spec| spec.role == Role::VAddr);
        let dwords: u32 = addresses.map(|spec| u32::from(spec.bits) / 32).sum();
        let ImageAddress { extras, gradient_bits } = opcode.facts.image_address;
        let is_plain = gradient_bits != 16 && opcode.facts.stem != "MSAA";
        let (gradients, dimensions) = (u32::from(gradient_bits != 0), 1..=3);
        let dimensions =
            dimensions.into_iter().find(|count| extras + count * (1 + 2 * gradients) == dwords && is_plain)?;
        let mut given = vec![(Role::Dim, Operand::Imm((dimensions - 1).into()))];
        let mut flag = |this: &mut Self, role| {
            let earlier = like.and_then(|like| like.imm(role)).filter(|_| this.dice.percent(80));
            let loads = opcode.effects - Effects::CROSS_LANE == Effects::LOADS && opcode.position(role).is_some();
            let value = if loads { earlier.unwrap_or_else(|| this.dice.percent(18).into()) } else { 0 };
            given.push((role, Operand::Imm(value)));
            value as u32
        };
        let status = flag(self, Role::Tfe) | flag(self, Role::Lwe);
        let packed = flag(self, Role::D16) * u32::from(!self.target.has(Feature::UnpackedD16));
        let data = (data_bits(opcode) / 32).checked_sub(status).filter(|&dwords| dwords > 0)?;
        let components = if matches!(opcode.facts.stem, "GATHER4" | "GATHER4H") {
            1
        } else {
            (data << packed) - packed * self.dice.below(2) as u32
        };
        let taken = like.and_then(|like| like.imm(Role::Dmask)).filter(|_| self.dice.percent(90)).unwrap_or(0);
        let atomic = opcode.effects.contains(Effects::ORDERED);
        let suits =
            |mask: &i64| mask.count_ones() == components && mask & taken == 0 && (!atomic || mask & (mask + 1) == 0);
        let masks: Vec<_> = (1..16).filter(suits).collect();
        given.push((Role::Dmask, Operand::Imm(*self.dice.choose(&masks)?)));
        self.access_like(opcode, like, given)
    }

    pub fn any_access(&mut self, whole_dwords: bool) -> Option<Inst> {
        let Accesses { encoding, all, whole } = self.dice.choose(&self.catalog.memory)?;
        let shelf = if whole_dwords { whole } else { all };
        // Two wide accesses seldom fit one instruction.
        let widest = if whole_dwords && self.dice.percent(75) { 64 } else { 512 };
        (0..12).find_map(|_| {
            let opcode = shelf.pick_where(self.dice, |opcode| data_bits(opcode) <= widest)?;
            if *encoding == Encoding::Image {
                self.image(opcode, None)
            } else {
                self.access_like(opcode, None, Vec::new())
            }
        })
    }

    pub fn access(&mut self) -> Option<()> {
        self.any_access(false).map(drop)
    }

    pub fn store(&mut self, data: Operand, bits: u32) -> Option<()> {
        let shelf = &self.dice.choose(&self.catalog.memory)?.whole;
        let fits = |it: Opcode| it.results == 0 && data_bits(it) == bits && it.encoding != Encoding::Image;
        let opcode = shelf.pick_where(self.dice, fits)?;
        self.access_like(opcode, None, vec![(Role::Data0, data)]).map(drop)
    }

    /// The same kind of access in the same form, perhaps of another size or direction.
    fn relative(&mut self, opcode: Opcode) -> Opcode {
        let mut shelves = self.catalog.memory.iter().filter(|kind| kind.encoding == opcode.encoding);
        let Some(Accesses { all, whole, .. }) = shelves.next().filter(|_| self.dice.percent(35)) else { return opcode };
        let shelf = if self.dice.percent(75) { whole } else { all };
        let other = shelf.pick(self.dice).and_then(|other| opcode.with_operation(other.operation));
        other.filter(|other| other.suits(self.target)).unwrap_or(opcode)
    }

    pub fn neighbours(&mut self) -> Option<()> {
        let mut last = self.any_access(true)?;
        for _ in 0..self.dice.weighted(&[(5, 1), (3, 2), (2, 3), (1, 5)]) {
            self.interlude();
            if last.opcode.encoding == Encoding::Image {
                let sized = |other: &Opcode| other.with_dwords(data_bits(last.opcode) / 32) == Some(last.opcode);
                let sizes: Vec<_> =
                    last.opcode.siblings().filter(sized).filter(|&other| data_bits(other) <= 96).collect();
                last = (0..4)
                    .find_map(|_| self.dice.choose(&sizes).copied().and_then(|it| self.image(it, Some(&last))))?;
                continue;
            }
            let opcode = self.relative(last.opcode);
            let (after, before) = (i64::from(data_bits(last.opcode) / 8), i64::from(data_bits(opcode) / 8));
            let strided = usize::from(opcode.encoding == Encoding::DataShare) * 6;
            let far = after * self.dice.pick(&[2, 63, 64, 128, 255, 256, 64 * 255]);
            let distance = self.dice.weighted(&[(14, after), (5, -before), (1, 0), (1, 4), (1, 2), (1 + strided, far)]);
            let offset = last.imm(Role::Offset).map(|offset| (Role::Offset, Operand::Imm(offset + distance)));
            let format = opcode.position(Role::Format).filter(|_| opcode != last.opcode);
            let format = format.map(|_| (Role::Format, Operand::Imm(self.format(opcode))));
            last = self.access_like(opcode, Some(&last), offset.into_iter().chain(format).collect())?;
        }
        Some(())
    }

    /// Accesses whose addresses are one base plus constants, by a pair of additions each.
    pub fn addresses(&mut self) -> Option<()> {
        let pointers = |encoding| matches!(encoding, Encoding::Global | Encoding::Flat);
        let kinds: Vec<_> = self.catalog.memory.iter().filter(|kind| pointers(kind.encoding)).collect();
        let shelf = &self.dice.choose(&kinds)?.whole;
        let base = self.input(Bank::Vector, 64)?;
        let stride = self.dice.pick(&[4, 16, 1000, 2048, 4096, 8192, -2048, 1 << 22, 1 << 31]);
        let start = self.dice.pick(&[0, 0, 1, 1, 3, -2]);
        for index in start..start + 2 + self.dice.below(3) as i64 {
            let opcode = shelf.pick_where(self.dice, |opcode| opcode.addressing == Addressing::Plain)?;
            let distance = (index * stride) as u64;
            let half = |index| RegOperand { sub: Some(SubReg::dwords(index, 1)), ..RegOperand::read(base) }.into();
            let (low, carry) =
                (self.constant(Bank::Scalar, 32, distance)?, self.function.new_vreg(self.target.lane_mask_class()));
            let high = Operand::Imm(((distance >> 32) as i32).into());
            let sources = [(Role::Src0, half(0)), (Role::Src1, read(low)), (Role::CarryOut, read(carry))];
            let low = self.plain(self.opcode("V_ADD_CO_U32_e64")?, &sources)??;
            let sources = [(Role::Src0, half(1)), (Role::Src1, high), (Role::Src2, read(carry))];
            let high = self.plain(self.opcode("V_ADDC_U32_e64")?, &sources)??;
            let address = self.sequence(Bank::Vector, vec![(read(low), 32), (read(high), 32)])?;
            let offset = if self.dice.percent(85) { 0 } else { self.offset(opcode) };
            self.access_like(opcode, None, vec![(Role::VAddr, read(address)), (Role::Offset, Operand::Imm(offset))])?;
        }
        Some(())
    }
}
