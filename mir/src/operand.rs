//! Operands of an instruction.

use std::sync::Arc;

use crate::{BlockId, Opcode, PhysReg, Reg, SubReg};

bitflags::bitflags! {
    /// What an instruction does with a register, and what it claims about it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegFlags: u16 {
        /// The register is written.
        const DEF = 1 << 0;
        /// `implicit` or `implicit-def`.
        const IMPLICIT = 1 << 1;
        /// `dead`: nothing reads the value written.
        const DEAD = 1 << 2;
        /// `killed`: nothing later reads the value.
        const KILLED = 1 << 3;
        /// `undef`: the value read, or the rest of the register written, does not matter.
        const UNDEF = 1 << 4;
        /// `internal`: the value comes from the same bundle.
        const INTERNAL = 1 << 5;
        /// `early-clobber`: written before the sources are read.
        const EARLY_CLOBBER = 1 << 6;
        /// `debug-use`
        const DEBUG = 1 << 7;
        /// `renamable`
        const RENAMABLE = 1 << 8;
    }
}

/// A register as an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    /// The register.
    pub reg: Reg,
    /// The part of it, or `None` for the whole.
    pub sub: Option<SubReg>,
    /// Direction and claims.
    pub flags: RegFlags,
    /// The operand named by a written `(tied-def N)`. The opcode's own ties are in its row.
    pub tied_def: Option<u16>,
}

impl RegOperand {
    /// A plain read of the whole register.
    pub fn read(reg: impl Into<Reg>) -> Self {
        Self { reg: reg.into(), sub: None, flags: RegFlags::empty(), tied_def: None }
    }

    /// A plain write of the whole register.
    pub fn write(reg: impl Into<Reg>) -> Self {
        Self { flags: RegFlags::DEF, ..Self::read(reg) }
    }

    /// Whether the register is written.
    pub fn is_def(&self) -> bool {
        self.flags.contains(RegFlags::DEF)
    }

    /// Whether the operand is marked `implicit` or `implicit-def`.
    pub fn is_implicit(&self) -> bool {
        self.flags.contains(RegFlags::IMPLICIT)
    }

    /// Whether the operand is implicit, and `opcode` always has VCC in its direction.
    pub(crate) fn is_own_vcc(&self, opcode: Opcode) -> bool {
        let own = if self.is_def() { opcode.implicit_defs } else { opcode.implicit_uses };
        self.is_implicit() && own.contains(&PhysReg::VCC)
    }

    /// Whether the operand is marked `undef`.
    pub fn is_undef(&self) -> bool {
        self.flags.contains(RegFlags::UNDEF)
    }
}

/// `%stack.N` or `%fixed-stack.N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FrameIndex {
    /// Whether it is a fixed object.
    pub fixed: bool,
    /// The `N`.
    pub id: u32,
}

/// The address of a global or an external symbol, such as `target-flags(amdgpu-rel32-lo) @f + 4`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// The name as written, with its `@` or `&`.
    pub name: Box<str>,
    /// The bytes added to it.
    pub offset: i64,
    /// What stands in `target-flags(...)`.
    pub target_flags: Option<Box<str>>,
}

/// One operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operand {
    /// A register.
    Reg(RegOperand),
    /// An immediate.
    Imm(i64),
    /// `%bb.3`
    Block(BlockId),
    /// A frame object's address.
    Frame(FrameIndex),
    /// A symbol's address.
    Symbol(Arc<Symbol>),
    /// `%subreg.sub0`
    SubRegIndex(SubReg),
    /// The registers that a call preserves, as written: `csr_amdgpu`.
    RegMask(Arc<str>),
    /// Anything else, as written: metadata, CFI, predicates, asm text.
    Text(Arc<str>),
}

impl Operand {
    /// The register operand, if it is one.
    pub fn as_reg(&self) -> Option<&RegOperand> {
        match self {
            Self::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    /// The register operand, if it is one.
    pub fn as_reg_mut(&mut self) -> Option<&mut RegOperand> {
        match self {
            Self::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    /// The immediate, if it is one.
    pub fn as_imm(&self) -> Option<i64> {
        match self {
            Self::Imm(value) => Some(*value),
            _ => None,
        }
    }
}

impl From<RegOperand> for Operand {
    fn from(reg: RegOperand) -> Self {
        Self::Reg(reg)
    }
}
