//! What a register holds in the first work-item of a workgroup, where a few instructions compute it from constants and
//! the work-item's id. That is enough for many addresses in LDS, and costs nothing until a rule asks.

use gcn_tv_mir::{Encoding, Operand, PhysReg, RegFile, Role};
use rustc_hash::FxHashMap;

use super::{At, Code, Kind, Op};

/// The longest chain of instructions that is followed.
const DEPTH: u8 = 8;
const V0: PhysReg = PhysReg::new(RegFile::Vgpr, 0, 1);

pub(crate) struct Values<'c> {
    code: &'c Code<'c>,
    /// The instructions that write each dword, in layout order.
    writers: FxHashMap<(RegFile, u16), Vec<At>>,
    /// From here on, the first work-item may be switched off.
    first_exec_write: At,
    /// The end of the instructions that run once, before all others.
    prologue_end: At,
}

fn dwords(reg: PhysReg) -> impl Iterator<Item = (RegFile, u16)> {
    (reg.first / 2..(reg.first + reg.halves).div_ceil(2)).map(move |index| (reg.file, index))
}

impl<'c> Values<'c> {
    pub fn new(code: &'c Code<'c>) -> Self {
        let mut writers = FxHashMap::<_, Vec<_>>::default();
        for at in code.reachable() {
            code[at]
                .writes()
                .flat_map(|it| dwords(it.reg))
                .for_each(|dword| writers.entry(dword).or_default().push(at));
        }
        let is_reentered = code.runs.iter().any(|run| run.successors.contains(&0));
        let enables_all = |op: &Op| op.row.facts.stem == "MOV" && op.inst.imm(Role::Src0) == Some(-1);
        Self {
            code,
            writers,
            first_exec_write: code.all(Kind::WRITES_EXEC).find(|&at| !enables_all(&code[at])).unwrap_or(At::MAX),
            prologue_end: code.runs.first().filter(|_| !is_reentered).map_or(0, |run| run.ops.end),
        }
    }

    /// The value of a 32-bit register before the instruction at `at`.
    pub fn before(&self, at: At, reg: PhysReg) -> Option<u32> {
        self.of_register(at, reg, DEPTH).filter(|_| !self.code.has(Kind::CALL | Kind::INDEXED))
    }

    fn writers(&self, reg: PhysReg) -> &[At] {
        self.writers.get(&(reg.file, reg.first / 2)).map_or(&[], Vec::as_slice)
    }

    fn of_register(&self, at: At, reg: PhysReg, depth: u8) -> Option<u32> {
        let (code, writers) = (self.code, self.writers(reg));
        let last = writers[..writers.partition_point(|&writer| writer < at)].last().copied();
        let is_settled = at < self.prologue_end || writers.last().is_none_or(|&last| last < self.prologue_end);
        let is_id = reg == V0 && code.listing.is_some_and(|listing| listing.descriptor.is_some());
        match last {
            _ if reg.halves != 2 => None,
            None => (is_id && is_settled && at <= self.first_exec_write).then_some(0),
            Some(writer) if is_settled || writer >= code.run_of(at).ops.start || writers.len() == 1 && reg != V0 => {
                let value =
                    self.result(writer, depth.checked_sub(1)?).filter(|_| code[writer].reg(Role::Dst) == Some(reg));
                // A constant is the same in whichever work-item is active.
                value.filter(|_| {
                    at <= self.first_exec_write
                        || !reg.is_vector()
                        || code[writer].inst.imm(Role::Src0).is_some() && code[writer].row.facts.stem == "MOV"
                })
            }
            Some(_) => None,
        }
    }

    fn result(&self, at: At, depth: u8) -> Option<u32> {
        let op = &self.code[at];
        if !matches!(op.row.encoding, Encoding::Scalar | Encoding::E32 | Encoding::E64) || op.imm(Role::Clamp) != 0 {
            return None;
        }
        let source = |role| match op.inst.operands.get(op.row.position(role)?)? {
            Operand::Imm(value) => Some(*value as u32),
            operand => self.of_register(at, operand.as_reg()?.reg.as_physical()?, depth),
        };
        let (a, b, c) = (|| source(Role::Src0), || source(Role::Src1), || source(Role::Src2));
        Some(match op.row.operation {
            "S_MOV_B32" | "V_MOV_B32" | "V_READFIRSTLANE_B32" => a()?,
            "S_MOVK_I32" => op.inst.operands.get(1)?.as_imm()? as i16 as u32,
            "S_ADDK_I32" => {
                let constant = op.inst.operands.iter().find_map(Operand::as_imm)? as i16;
                self.of_register(at, op.reg(Role::Dst)?, depth)?.wrapping_add_signed(constant.into())
            }
            "V_BFE_U32" => a()?.wrapping_shr(b()?) & (1u32.wrapping_shl(c()?) - 1),
            "V_MAD_U32_U24" => (a()? & 0xff_ffff).wrapping_mul(b()? & 0xff_ffff).wrapping_add(c()?),
            "V_MBCNT_LO_U32_B32" | "V_MBCNT_HI_U32_B32" => b().filter(|_| at <= self.first_exec_write)?,
            "S_ADD_U32" | "S_ADD_I32" | "V_ADD_U32" | "V_ADD_CO_U32" => a()?.wrapping_add(b()?),
            "S_SUB_U32" | "S_SUB_I32" | "V_SUB_U32" | "V_SUB_CO_U32" => a()?.wrapping_sub(b()?),
            "S_MUL_I32" | "V_MUL_LO_U32" => a()?.wrapping_mul(b()?),
            "V_MUL_U32_U24" => (a()? & 0xff_ffff).wrapping_mul(b()? & 0xff_ffff),
            "S_AND_B32" | "V_AND_B32" => a()? & b()?,
            "S_OR_B32" | "V_OR_B32" => a()? | b()?,
            "S_XOR_B32" | "V_XOR_B32" => a()? ^ b()?,
            "S_LSHL_B32" => a()?.wrapping_shl(b()?),
            "S_LSHR_B32" => a()?.wrapping_shr(b()?),
            "V_LSHLREV_B32" => b()?.wrapping_shl(a()?),
            "V_LSHRREV_B32" => b()?.wrapping_shr(a()?),
            "V_LSHL_ADD_U32" => a()?.wrapping_shl(b()?).wrapping_add(c()?),
            "V_LSHL_OR_B32" => a()?.wrapping_shl(b()?) | c()?,
            _ => return None,
        })
    }

    /// The dwords that a subtraction or a negative constant has a part in, anywhere in the function.
    pub fn maybe_negative(&self) -> impl Fn(PhysReg) -> bool + use<> {
        let is_negative = |op: &Op| {
            let mut constants = op.row.operands.iter().zip(&op.inst.operands).filter(|(spec, _)| spec.takes_register());
            ["SUB", "SUBREV", "SUBB", "NOT", "XNOR"].iter().any(|word| op.row.has_word(word))
                || op.row.name == "S_MOVK_I32"
                    && op.inst.operands.iter().any(|it| it.as_imm().is_some_and(|it| (it as i16) < 0))
                || !op.row.has_word("MBCNT")
                    && !op.row.has_word("AND")
                    && constants.any(|(_, it)| it.as_imm().is_some_and(|it| (it as i32) < 0))
        };
        let mut readers = FxHashMap::<_, Vec<At>>::default();
        let arithmetic = self.code.all(Kind::SALU | Kind::VALU);
        let values = |reg: &PhysReg| reg.file != RegFile::Special;
        for at in arithmetic.clone() {
            let read = self.code[at].reads().map(|it| it.reg).filter(values).flat_map(dwords);
            read.for_each(|dword| readers.entry(dword).or_default().push(at));
        }
        let mut work: Vec<_> = arithmetic.filter(|&at| is_negative(&self.code[at])).collect();
        let mut negative = rustc_hash::FxHashSet::default();
        while let Some(at) = work.pop() {
            for dword in self.code[at].writes().flat_map(|it| dwords(it.reg)).filter(|&it| negative.insert(it)) {
                work.extend(readers.remove(&dword).into_iter().flatten());
            }
        }
        move |reg| dwords(reg).any(|dword| negative.contains(&dword))
    }

    /// The bytes of LDS that the first work-item accesses: a range for each address of the instruction.
    pub fn lds_bytes(&self, at: At) -> Option<[std::ops::Range<i64>; 2]> {
        let op = &self.code[at];
        let base = self.before(at, if op.is(Kind::LDS_DMA) { PhysReg::M0 } else { op.reg(Role::VAddr)? })?;
        let base = if op.is(Kind::LDS_DMA) { i64::from(base & 0x3_ffff) } else { i64::from(base as i32) };
        Some(op.lds_offsets().map(|offset| base + offset..base + offset + op.element_bytes()))
    }
}

impl Op<'_> {
    /// The bytes that one lane moves at each of its addresses.
    pub fn element_bytes(&self) -> i64 {
        self.row.facts.transfer.map_or(1, |it| i64::from(it.count) * i64::from(it.width) / 8)
    }

    /// What an access to LDS adds to its base. Most have one address, which then stands twice.
    pub fn lds_offsets(&self) -> [i64; 2] {
        let stride = self.element_bytes() * if self.row.is(gcn_tv_mir::Traits::STRIDE_64) { 64 } else { 1 };
        [Role::Offset0, Role::Offset1].map(|role| self.imm(Role::Offset) + self.imm(role) * stride)
    }
}
