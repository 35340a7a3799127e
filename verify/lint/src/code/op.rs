//! One instruction as the hardware sees it: its classes, and the registers that it reads and writes.

use gcn_tv_mir::{Effects, Encoding, Generation, Inst, Opcode, Operand, PhysReg, RegFile, RegOperand, Role, Traits};
use smallvec::SmallVec;

use super::Kind;
use crate::chip::Chip;

/// The bit of a source's modifiers that selects its high half.
const OP_SEL: i64 = 4;
/// The bit of the first source's modifiers that selects the result's high half.
const DST_OP_SEL: i64 = 8;
const SDWA_DWORD: i64 = 6;
const SDWA_PRESERVE: i64 = 2;
/// The operand of `s_sendmsg` that frees the wave's VGPRs.
const DEALLOC_VGPRS: i64 = 3;

/// A read or a write of a register.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub reg: PhysReg,
    pub role: Role,
    pub writes: bool,
    /// The instruction does not name the register.
    pub is_implicit: bool,
}

pub(crate) struct Op<'f> {
    pub inst: &'f Inst,
    /// The row that lays out its operands.
    pub row: Opcode,
    pub kind: Kind,
    /// The wait states that it puts between the instructions around it.
    pub wait_states: u8,
    /// Its place among the function's instructions, in layout order.
    pub ordinal: u32,
    pub accesses: SmallVec<[Access; 6]>,
}

/// The whole registers that `reg` lies in.
pub(crate) fn whole(reg: PhysReg) -> PhysReg {
    PhysReg::new(reg.file, reg.first / 2, reg.halves.div_ceil(2))
}

/// Whether it is an SGPR, a trap temporary or VCC: what a scalar load can write.
pub(crate) fn is_sgpr(reg: PhysReg) -> bool {
    matches!(reg.file, RegFile::Sgpr | RegFile::Ttmp) || PhysReg::VCC.contains(reg)
}

impl<'f> Op<'f> {
    pub fn new(chip: &Chip, inst: &'f Inst, row: Opcode, kind: Kind, ordinal: u32) -> Self {
        let mut op = Self { inst, row, kind, wait_states: 1, ordinal, accesses: SmallVec::new() };
        if kind.intersects(Kind::META | Kind::INLINE_ASM) || row.name == "S_WAITCNT_lds_direct" {
            op.wait_states = u8::from(row.name == "COPY");
        } else if row.name == "S_NOP" {
            // Only gfx9 and later read more than three bits of the count.
            let bits = if chip.generation > Generation::Gfx8 { 15 } else { 7 };
            op.wait_states += (op.imm(Role::Imm) & bits) as u8;
        }
        if !kind.contains(Kind::META) {
            op.add_operands(chip);
            op.classify_operands(chip);
        }
        op
    }

    /// llc lists more implicit operands than the hardware has, to keep tuples alive. They count only where they stand
    /// for the registers that an index can reach.
    fn add_operands(&mut self, chip: &Chip) {
        let (row, inst) = (self.row, self.inst);
        for (position, operand) in inst.operands.iter().enumerate() {
            let Operand::Reg(operand) = operand else { continue };
            let Some(reg) = operand.reg.as_physical() else {
                self.kind.set(Kind::UNKNOWN, self.is(Kind::UNKNOWN) || operand.reg.as_virtual().is_some());
                continue;
            };
            let role = row.operands.get(position).map_or(Role::Other, |spec| spec.role);
            if !reg.is_null() && self.counts(operand, reg, role) {
                let (reg, writes) = (self.part_moved(chip, reg, role), operand.is_def());
                self.accesses.push(Access { reg, role, writes, is_implicit: operand.is_implicit() });
            }
        }
        for (regs, writes) in [(row.implicit_uses, false), (row.implicit_defs, true)] {
            for &reg in regs {
                let reg = match reg {
                    PhysReg::EXEC => chip.target.exec(),
                    PhysReg::VCC if row.encoding == Encoding::Sdwa && self.is(Kind::COMPARE) => continue,
                    PhysReg::VCC => chip.target.vcc(),
                    PhysReg::MODE => continue,
                    // LLVM orders asynchronous transfers by registers that stand for their counters.
                    _ if reg != PhysReg::M0 && self.is(Kind::ASYNC | Kind::WAIT) => continue,
                    reg => reg,
                };
                self.accesses.push(Access { reg, role: Role::Other, writes, is_implicit: true });
            }
        }
        if self.accesses.iter().any(|access| access.reg == PhysReg::SRC_VCCZ) {
            self.accesses.push(Access { reg: chip.target.vcc(), role: Role::Other, writes: false, is_implicit: true });
        }
        let Some(&first) = self.accesses.first() else { return };
        if row.encoding == Encoding::Sdwa && self.imm(Role::DstUnused) == SDWA_PRESERVE {
            self.accesses.push(Access { role: Role::Old, writes: false, ..first });
        } else if self.is(Kind::INDEXED) && (row.has_word("MOVRELD") || row.has_word("write")) {
            self.accesses[0].writes = true;
        }
    }

    fn counts(&self, operand: &RegOperand, reg: PhysReg, role: Role) -> bool {
        match role {
            _ if operand.is_implicit() => match self.row.encoding {
                Encoding::Unknown => reg.file == RegFile::Special && reg != PhysReg::MODE,
                _ => self.is(Kind::INDEXED | Kind::INLINE_ASM) && reg.file != RegFile::Special,
            },
            Role::UntiedOld => false,
            // A load of half a register leaves the other half alone.
            Role::Old => !self.is(Kind::VECTOR_MEMORY),
            Role::Src0 | Role::Src1 | Role::Src2 | Role::Src3 if self.is(Kind::EXPORT) => !operand.is_undef(),
            _ => true,
        }
    }

    /// The half of a register that a 16-bit load or store moves, or that a buffer's compare-and-swap returns into.
    fn part_moved(&self, chip: &Chip, reg: PhysReg, role: Role) -> PhysReg {
        let is_returned = role == Role::Dst && self.kind.contains(Kind::BUFFER | Kind::ATOMIC);
        if is_returned && chip.follows_manuals && self.row.has_word("CMPSWAP") {
            return PhysReg { halves: reg.halves / 2, ..reg };
        }
        if !chip.since_gfx11() || reg.halves != 2 || !self.is(Kind::VECTOR_MEMORY) || self.is(Kind::ATOMIC) {
            return reg;
        }
        let is_narrow = match role {
            Role::Dst => self.row.spec(Role::Old).is_some(),
            Role::Data0 => ["BYTE", "SHORT", "B8", "B16"].iter().any(|word| self.row.has_word(word)),
            _ => false,
        };
        if is_narrow {
            PhysReg { first: reg.first + u16::from(self.row.has_word("HI")), halves: 1, ..reg }
        } else {
            reg
        }
    }

    fn classify_operands(&mut self, chip: &Chip) {
        for &Access { reg, writes, .. } in &self.accesses {
            self.kind |= match reg {
                _ if reg.is_vector() => continue,
                PhysReg::SCC => continue,
                PhysReg::M0 if writes => Kind::WRITES_M0 | Kind::WRITES_SCALAR,
                PhysReg::M0 => Kind::READS_M0,
                PhysReg::SRC_VCCZ | PhysReg::SRC_EXECZ => Kind::READS_ZERO_FLAG,
                _ if writes && PhysReg::EXEC.contains(reg) => Kind::WRITES_EXEC | Kind::WRITES_SCALAR,
                _ if writes => Kind::WRITES_SCALAR,
                _ if is_sgpr(reg) => Kind::READS_SCALAR,
                PhysReg::LDS_DIRECT => Kind::READS_M0,
                _ => continue,
            };
        }
        if self.is(Kind::DS) && self.imm(Role::Gds) != 0 {
            self.kind |= Kind::GDS | Kind::READS_M0;
        } else if self.is(Kind::MESSAGE) && chip.since_gfx11() && self.imm(Role::Imm) == DEALLOC_VGPRS {
            self.kind |= Kind::DEALLOC;
        } else if self.is(Kind::VALU) && chip.since_gfx942() && self.writes_part() {
            self.kind |= Kind::PARTIAL;
        }
    }

    fn writes_part(&self) -> bool {
        let row = self.row;
        match row.encoding {
            Encoding::Sdwa => self.inst.imm(Role::DstSel).is_some_and(|part| part != SDWA_DWORD),
            Encoding::Packed => row.operation.contains("MIXHI") && self.imm(Role::Src0Modifiers) & DST_OP_SEL != 0,
            Encoding::E64 if row.position(Role::OpSel).is_some() => {
                let small = row.facts.types.iter().find(|_| row.is(Traits::CONVERTS)).map(|result| result.width);
                self.imm(Role::Src0Modifiers) & DST_OP_SEL != 0
                    || small == Some(4) && row.has_word("SR")
                    || matches!(small, Some(4 | 8)) && self.imm(Role::Src2Modifiers) & OP_SEL != 0
            }
            _ => false,
        }
    }

    /// Whether it belongs to any of these classes.
    pub fn is(&self, kind: Kind) -> bool {
        self.kind.intersects(kind)
    }

    /// Whether a path may go on to the next instruction.
    pub fn falls_through(&self) -> bool {
        let stops = self.inst.opcode.effects.contains(Effects::NO_FALL_THROUGH);
        !stops && !self.is(Kind::RETURN | Kind::END | Kind::UNKNOWN)
    }

    /// The immediate that plays `role`, or 0.
    pub fn imm(&self, role: Role) -> i64 {
        self.row.position(role).and_then(|at| self.inst.operands.get(at)?.as_imm()).unwrap_or(0)
    }

    /// The immediate that stands `back` places before the last operand of its row.
    pub fn field_from_end(&self, back: usize) -> Option<i64> {
        self.inst.operands.get(self.row.operands.len().checked_sub(back + 1)?)?.as_imm()
    }

    /// The register that plays `role`.
    pub fn reg(&self, role: Role) -> Option<PhysReg> {
        self.accesses.iter().find(|access| access.role == role).map(|access| access.reg)
    }

    pub fn reads(&self) -> impl Iterator<Item = &Access> + Clone {
        self.accesses.iter().filter(|access| !access.writes)
    }

    pub fn writes(&self) -> impl Iterator<Item = &Access> + Clone {
        self.accesses.iter().filter(|access| access.writes)
    }

    /// Whether it reads any part of the registers that `reg` lies in.
    pub fn reads_reg(&self, reg: PhysReg) -> bool {
        self.reads().any(|access| access.reg.overlaps(whole(reg)))
    }

    /// Whether it writes any part of the registers that `reg` lies in.
    pub fn writes_reg(&self, reg: PhysReg) -> bool {
        self.writes().any(|access| access.reg.overlaps(whole(reg)))
    }

    /// Whether it is `s_waitcnt_depctr` or `s_wait_alu`, and waits for `field` to reach 0.
    pub fn drains(&self, field: Depctr) -> bool {
        self.is(Kind::DEPCTR) && self.imm(Role::Imm) & field as i64 == 0
    }
}

/// The fields of `s_waitcnt_depctr`, by their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depctr {
    SaSdst = 0x1,
    VaVcc = 0x2,
    VmVsrc = 0x1c,
    VaSdst = 0xe00,
    VaVdst = 0xf000,
}

impl Depctr {
    /// The advice to wait for the field to reach 0.
    pub fn fix(self, chip: &Chip) -> String {
        Self::fix_all([self].into_iter(), chip)
    }

    pub fn fix_all(fields: impl Iterator<Item = Self>, chip: &Chip) -> String {
        let mnemonic = if chip.is_gfx12() { "s_wait_alu" } else { "s_waitcnt_depctr" };
        format!("put `{mnemonic} {:#06x}` before it", fields.fold(0xffff, |bits, field| bits & !(field as u32)))
    }
}
