//! Registers. Everything is measured in 16-bit halves, the smallest part that can be named.

/// A virtual register: an index into [`Function::vregs`](crate::Function::vregs).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VReg(pub u32);

impl VReg {
    /// The index into the function's table.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A set of physical registers that are numbered together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RegFile {
    /// Scalar registers.
    Sgpr,
    /// Vector registers.
    Vgpr,
    /// Accumulation registers.
    Agpr,
    /// Trap temporaries.
    Ttmp,
    /// Registers with names of their own, such as `$vcc` and `$m0`. See the constants of [`PhysReg`].
    Special,
}

/// A physical register or tuple: a run of halves in one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PhysReg {
    /// The file that it lies in.
    pub file: RegFile,
    /// Its first half: `$vgpr3` starts at 6.
    pub first: u16,
    /// Its size in halves.
    pub halves: u16,
}

impl PhysReg {
    /// `$exec`
    pub const EXEC: Self = Self::new(RegFile::Special, 0, 2);
    /// `$exec_lo`
    pub const EXEC_LO: Self = Self::new(RegFile::Special, 0, 1);
    /// `$exec_hi`
    pub const EXEC_HI: Self = Self::new(RegFile::Special, 1, 1);
    /// `$vcc`
    pub const VCC: Self = Self::new(RegFile::Special, 2, 2);
    /// `$vcc_lo`
    pub const VCC_LO: Self = Self::new(RegFile::Special, 2, 1);
    /// `$vcc_hi`
    pub const VCC_HI: Self = Self::new(RegFile::Special, 3, 1);
    /// `$scc`
    pub const SCC: Self = Self::new(RegFile::Special, 4, 1);
    /// `$m0`
    pub const M0: Self = Self::new(RegFile::Special, 5, 1);
    /// `$mode`
    pub const MODE: Self = Self::new(RegFile::Special, 6, 1);
    /// `$sgpr_null`
    pub const NULL: Self = Self::new(RegFile::Special, 8, 1);
    /// `$sgpr_null64`
    pub const NULL64: Self = Self::new(RegFile::Special, 8, 2);
    /// `$flat_scr`
    pub const FLAT_SCR: Self = Self::new(RegFile::Special, 10, 2);
    /// `$src_shared_base`
    pub const SHARED_BASE: Self = Self::new(RegFile::Special, 12, 2);
    /// `$src_private_base`
    pub const PRIVATE_BASE: Self = Self::new(RegFile::Special, 14, 2);
    /// `$private_rsrc_reg`, which stands for the scratch buffer until registers are reserved.
    pub const PRIVATE_RSRC: Self = Self::new(RegFile::Special, 16, 4);
    /// `$sp_reg`
    pub const STACK_POINTER: Self = Self::new(RegFile::Special, 20, 1);
    /// `$fp_reg`
    pub const FRAME_POINTER: Self = Self::new(RegFile::Special, 21, 1);
    /// `$src_shared_limit`
    pub const SHARED_LIMIT: Self = Self::new(RegFile::Special, 22, 2);
    /// `$src_private_limit`
    pub const PRIVATE_LIMIT: Self = Self::new(RegFile::Special, 24, 2);
    /// `$src_vccz`
    pub const SRC_VCCZ: Self = Self::new(RegFile::Special, 26, 1);
    /// `$src_execz`
    pub const SRC_EXECZ: Self = Self::new(RegFile::Special, 27, 1);
    /// `$src_scc`
    pub const SRC_SCC: Self = Self::new(RegFile::Special, 28, 1);
    /// `$lds_direct`
    pub const LDS_DIRECT: Self = Self::new(RegFile::Special, 29, 1);
    /// `$src_flat_scratch_base`
    #[doc(hidden)]
    pub const FLAT_SCRATCH_BASE: Self = Self::new(RegFile::Special, 46, 2);
    pub(crate) const XNACK_MASK: Self = Self::new(RegFile::Special, 40, 2);
    pub(crate) const NULL128: Self = Self::new(RegFile::Special, 32, 4);
    pub(crate) const NULL256: Self = Self::new(RegFile::Special, 32, 8);

    /// The tuple of `dwords` 32-bit registers that starts at register `index`.
    pub const fn new(file: RegFile, index: u16, dwords: u16) -> Self {
        Self { file, first: index * 2, halves: dwords * 2 }
    }

    /// The size in bits.
    pub fn bits(self) -> u32 {
        u32::from(self.halves) * 16
    }

    /// The 32-bit registers that it lies in, the lowest first.
    #[doc(hidden)]
    pub fn dwords(self) -> impl Iterator<Item = Self> {
        (self.first / 2..(self.first + self.halves).div_ceil(2)).map(move |index| Self::new(self.file, index, 1))
    }

    /// Whether it holds a value for each lane.
    pub fn is_vector(self) -> bool {
        matches!(self.file, RegFile::Vgpr | RegFile::Agpr)
    }

    /// Whether it reads as 0 and drops what is written.
    pub fn is_null(self) -> bool {
        Self::NULL64.contains(self) || Self::NULL256.contains(self)
    }

    /// Whether a scalar tuple could start where this one does.
    pub(crate) fn is_aligned_scalar(self) -> bool {
        match self.halves {
            ..=2 => true,
            4 => self.first.is_multiple_of(4),
            _ => self.first.is_multiple_of(8),
        }
    }

    /// Whether the two share a bit.
    pub fn overlaps(self, other: Self) -> bool {
        self.file == other.file && self.first < other.first + other.halves && other.first < self.first + self.halves
    }

    /// Whether every bit of `other` lies in this register.
    pub fn contains(self, other: Self) -> bool {
        self.file == other.file && self.first <= other.first && other.first + other.halves <= self.first + self.halves
    }

    /// The part that `sub` names, if it lies within the register.
    pub fn part(self, sub: SubReg) -> Option<Self> {
        (sub.end() <= self.halves).then(|| Self {
            file: self.file,
            first: self.first + u16::from(sub.first),
            halves: sub.halves.into(),
        })
    }
}

/// A subregister index, such as `sub2_sub3` or `hi16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SubReg {
    /// Its first half.
    pub first: u8,
    /// Its size in halves.
    pub halves: u8,
}

impl SubReg {
    /// `lo16`
    pub const LO16: Self = Self { first: 0, halves: 1 };
    /// `hi16`
    pub const HI16: Self = Self { first: 1, halves: 1 };

    /// The index of `count` dwords that starts at dword `first`.
    pub const fn dwords(first: u8, count: u8) -> Self {
        Self { first: first * 2, halves: count * 2 }
    }

    /// The size in bits.
    pub fn bits(self) -> u32 {
        u32::from(self.halves) * 16
    }

    /// The half after its last.
    pub fn end(self) -> u16 {
        u16::from(self.first) + u16::from(self.halves)
    }

    /// The part `inner` of this part, if it lies within it.
    pub fn compose(self, inner: Self) -> Option<Self> {
        (inner.end() <= self.halves.into()).then(|| Self { first: self.first + inner.first, halves: inner.halves })
    }
}

/// The register that an operand names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reg {
    /// `$noreg`
    None,
    /// `%7`
    Virtual(VReg),
    /// `$vgpr7`
    Physical(PhysReg),
}

impl Reg {
    /// The virtual register, if it is one.
    pub fn as_virtual(self) -> Option<VReg> {
        match self {
            Self::Virtual(vreg) => Some(vreg),
            _ => None,
        }
    }

    /// The physical register, if it is one.
    pub fn as_physical(self) -> Option<PhysReg> {
        match self {
            Self::Physical(reg) => Some(reg),
            _ => None,
        }
    }
}

impl From<VReg> for Reg {
    fn from(vreg: VReg) -> Self {
        Self::Virtual(vreg)
    }
}

impl From<PhysReg> for Reg {
    fn from(reg: PhysReg) -> Self {
        Self::Physical(reg)
    }
}
