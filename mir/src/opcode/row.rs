//! What the table says of one opcode.

use super::facts::{Facts, Traits, Type};
use super::series::Gpus;
use crate::{Dialect, Opcode, OperandSpec, PhysReg, Role, Target};

/// The family and form of an opcode, which fix the layout of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// `COPY`, `PHI` and LLVM's other target-independent opcodes.
    Generic,
    /// `SI_IF` and the back end's other pseudo-instructions.
    Pseudo,
    /// Scalar ALU and program control.
    Scalar,
    /// Vector ALU in 32 bits: VOP1, VOP2, VOPC.
    E32,
    /// Vector ALU in 64 bits: VOP3.
    E64,
    /// Sub-dword addressing.
    Sdwa,
    /// The 32-bit form with DPP.
    Dpp,
    /// The 64-bit or packed form with DPP.
    E64Dpp,
    /// VOP3P.
    Packed,
    /// MFMA and WMMA.
    Matrix,
    /// Scalar memory.
    ScalarMemory,
    /// LDS and GDS.
    DataShare,
    /// Untyped buffers.
    Buffer,
    /// Typed buffers.
    TypedBuffer,
    /// Flat addresses.
    Flat,
    /// Global addresses.
    Global,
    /// Scratch addresses.
    Scratch,
    /// Images.
    Image,
    /// Exports.
    Export,
    /// The table has no row for the opcode.
    Unknown,
    /// VOPD: two operations of the vector ALU at once.
    Dual,
    /// A move with DPP8.
    Dpp8,
}

/// Where a memory instruction takes its address from. Each form also has the immediate offset, unless said otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Addressing {
    /// The form without a suffix: the address is in vector registers, or the opcode has no other form.
    Plain,
    /// `_SADDR`: a scalar base, and for global memory a vector offset.
    ScalarBase,
    /// `_SVS`: a scalar and a vector scratch offset.
    ScalarAndVector,
    /// `_ST`, `_OFFSET`, `_IMM`: no register beyond the base or descriptor, and a buffer's scalar offset.
    Offset,
    /// `_OFFEN`: a vector offset into a buffer.
    VectorOffset,
    /// `_IDXEN`: a vector index into a buffer.
    VectorIndex,
    /// `_BOTHEN`: a vector index and offset.
    VectorIndexAndOffset,
    /// `_ADDR64`: a 64-bit vector address, before gfx8.
    Address64,
    /// `_SGPR`: a scalar offset, and no immediate.
    ScalarOffsetOnly,
    /// `_SGPR_IMM`: a scalar offset.
    ScalarOffset,
}

bitflags::bitflags! {
    /// What an opcode does beyond its register operands.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Effects: u16 {
        /// It reads memory.
        const LOADS = 1 << 0;
        /// It writes memory.
        const STORES = 1 << 1;
        /// It must keep its place among others of its kind: barriers, fences, messages, atomics.
        const ORDERED = 1 << 2;
        /// A lane's result depends on other lanes, or on which of them are active.
        const CROSS_LANE = 1 << 3;
        /// It may stand only among the last instructions of a block.
        const TERMINATOR = 1 << 4;
        /// It may jump to a block.
        const BRANCH = 1 << 5;
        /// Control never falls through it.
        const NO_FALL_THROUGH = 1 << 6;
        /// It leaves the function.
        const RETURN = 1 << 7;
        /// It calls a function.
        const CALL = 1 << 8;
        /// It emits no code and changes nothing: debug values, labels.
        const ANNOTATION = 1 << 9;
        /// More explicit operands may follow those of its row.
        const VARIADIC = 1 << 10;
        /// It writes its first result before it has read every source, so they may share no register.
        const EARLY_CLOBBER = 1 << 11;
        /// It must not run on a pixel shader's helper lanes. LLVM calls that `DisableWQM`.
        const NO_HELPERS = 1 << 15;
    }
}

/// One row of the opcode table.
#[derive(Debug)]
#[non_exhaustive]
pub struct Row {
    /// The name in MIR: `V_ADD_F16_t16_e64`, `GLOBAL_LOAD_DWORD_SADDR`, `S_MOV_B64_term`.
    pub name: &'static str,
    /// The name without encoding, addressing form or variant: `V_ADD_F16`, `GLOBAL_LOAD_DWORD`, `S_MOV_B64`.
    pub operation: &'static str,
    /// Its family and form.
    pub encoding: Encoding,
    /// Its addressing form.
    pub addressing: Addressing,
    /// Its explicit operands, results first.
    pub operands: &'static [OperandSpec],
    /// How many of them are results.
    pub results: usize,
    /// The registers that it reads without naming them. `$exec` and `$vcc` stand for their low halves in wave32.
    pub implicit_uses: &'static [PhysReg],
    /// The registers that it writes without naming them.
    pub implicit_defs: &'static [PhysReg],
    /// What else it does.
    pub effects: Effects,
    /// The release whose layout this is.
    pub dialect: Dialect,
    /// Its unit, stem, types and traits.
    #[doc(hidden)]
    pub facts: Facts,
    /// The name without the suffix for its encoding or addressing form.
    pub(super) variant: &'static str,
    pub(super) gpus: Gpus,
    pub(super) halves: Option<[Opcode; 2]>,
}

impl Row {
    /// The position of the first operand that plays `role`.
    pub fn position(&self, role: Role) -> Option<usize> {
        self.operands.iter().position(|operand| operand.role == role)
    }

    /// The first operand that plays `role`.
    pub fn spec(&self, role: Role) -> Option<&'static OperandSpec> {
        self.operands.iter().find(|operand| operand.role == role)
    }

    /// Whether `word` is one of the parts of the name between underscores, such as `RTN` or `t16`.
    pub fn has_word(&self, word: &str) -> bool {
        self.name.split('_').any(|part| part == word)
    }

    /// Whether it has any of `traits`.
    #[doc(hidden)]
    pub fn is(&self, traits: Traits) -> bool {
        self.facts.traits.intersects(traits)
    }

    /// The last of its types, which is that of its sources.
    #[doc(hidden)]
    pub fn source_type(&self) -> Option<Type> {
        self.facts.types.last().copied()
    }

    /// Whether it is one operation of the vector ALU, in an encoding that passes may change.
    pub fn is_vector_alu(&self) -> bool {
        use Encoding::*;
        matches!(self.encoding, E32 | E64 | Sdwa | Dpp | E64Dpp | Packed | Matrix)
    }

    /// The two operations of a VOPD instruction, as opcodes of their own.
    #[doc(hidden)]
    pub fn halves(&self) -> Option<[Opcode; 2]> {
        self.halves
    }

    /// The half of a VOPD instruction that the operand at `index` belongs to. Both results come first.
    #[doc(hidden)]
    pub fn half_of(&self, index: usize) -> usize {
        let last_source = self.operands.iter().rposition(|spec| spec.role == Role::Src0).unwrap_or(0);
        let has_modifiers = last_source > 0 && self.operands[last_source - 1].role == Role::Src0Modifiers;
        usize::from(index == 1 || index >= last_source - usize::from(has_modifiers))
    }

    /// Whether `target` has an encoding for it, or llc a lowering.
    pub fn exists_on(&self, target: Target) -> bool {
        self.gpus.include(target)
    }
}
