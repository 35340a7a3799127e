//! What the table says of one operand: its role, its type, and what may stand in it.

use crate::{Bank, Feature, RegClass, Target};

/// The part that an operand plays. The names are LLVM's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Role {
    /// The main result, scalar or vector, of an ALU instruction, a load or an atomic.
    Dst,
    /// A second, scalar result: a carry or a condition.
    CarryOut,
    /// The tied source that supplies what the instruction leaves unwritten: `old`, `vdst_in`.
    Old,
    /// An `old` that LLVM lists without tying it to the result, so the hardware never sees it.
    UntiedOld,
    Src0,
    Src1,
    Src2,
    Src3,
    Src0Modifiers,
    Src1Modifiers,
    Src2Modifiers,
    Clamp,
    Omod,
    OpSel,
    OpSelHi,
    NegLo,
    NegHi,
    ByteSel,
    /// The truth table of `V_BITOP3`.
    BitOp,
    DstSel,
    DstUnused,
    Src0Sel,
    Src1Sel,
    DppCtrl,
    RowMask,
    BankMask,
    BoundCtrl,
    FetchInactive,
    Cbsz,
    Abid,
    Blgp,
    /// The 16-bit immediate of a scalar instruction, or the constant of `V_FMAAK` and `V_FMAMK`.
    Imm,
    /// A branch's destination.
    Target,
    /// The address, index or offset in vector registers. An image's may be spread over several operands.
    VAddr,
    /// The base address in scalar registers: `saddr`, `sbase`.
    SAddr,
    /// A buffer's or image's descriptor.
    Resource,
    Sampler,
    SOffset,
    Offset,
    Offset0,
    Offset1,
    /// What a store or an atomic writes.
    Data0,
    Data1,
    Gds,
    CachePolicy,
    Swizzle,
    Format,
    Dmask,
    Dim,
    Unorm,
    R128,
    A16,
    Tfe,
    Lwe,
    Da,
    D16,
    /// An operand that needs no name.
    Other,
}

/// How an instruction reads an operand's bits. It decides what an immediate and a modifier mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ValueType {
    I16,
    I32,
    I64,
    F16,
    Bf16,
    F32,
    F64,
    PackedI16,
    PackedF16,
    PackedBf16,
    PackedI32,
    PackedF32,
    /// A bit for each lane, as wide as the wave.
    LaneMask,
    /// Bits that the instruction only moves, or a control field.
    Untyped,
}

bitflags::bitflags! {
    /// What may stand in an operand.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Accepts: u8 {
        /// A scalar register.
        const SGPR = 1 << 0;
        /// A vector register.
        const VGPR = 1 << 1;
        /// An accumulation register.
        const AGPR = 1 << 2;
        /// An inline constant.
        const INLINE = 1 << 3;
        /// A literal, where the target has room for one.
        const LITERAL = 1 << 4;
        /// An immediate that is a field of the instruction.
        const FIELD = 1 << 5;
        /// A block.
        const BLOCK = 1 << 6;
    }
}

/// One explicit operand of an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OperandSpec {
    /// The part that it plays.
    pub role: Role,
    /// How its bits are read.
    pub ty: ValueType,
    /// What may stand in it.
    pub accepts: Accepts,
    /// The size of a register in it; 0 where that depends on the wave or on the instruction.
    pub bits: u16,
    /// A narrower class than `accepts` implies, such as one without `$exec`. See [`Self::class_in`].
    pub class: Option<RegClass>,
    /// The result that it shares a register with.
    pub tied_to: Option<u8>,
}

impl OperandSpec {
    /// Whether a register may stand in it.
    pub fn takes_register(&self) -> bool {
        self.accepts.intersects(Accepts::SGPR | Accepts::VGPR | Accepts::AGPR)
    }

    /// The size of a register in it on `target`; 0 where any will do.
    pub fn bits_on(&self, target: Target) -> u32 {
        if self.ty == ValueType::LaneMask { target.wave_size() } else { self.bits.into() }
    }

    /// The largest class of `bank` whose registers may all stand in it on `target`.
    pub fn class_in(&self, bank: Bank, target: Target) -> Option<RegClass> {
        let needs = match bank {
            Bank::Scalar => Accepts::SGPR,
            Bank::Vector => Accepts::VGPR,
            Bank::Accumulator if target.has(Feature::Mai) => Accepts::AGPR,
            Bank::VectorOrAccumulator => Accepts::VGPR | Accepts::AGPR,
            Bank::VectorOrScalar => Accepts::VGPR | Accepts::SGPR,
            Bank::Accumulator | Bank::LaneBoolean => return None,
        };
        match self.class {
            _ if !self.accepts.contains(needs) => None,
            Some(_) if self.ty == ValueType::LaneMask => Some(target.lane_mask_class()),
            Some(class) if class.bank() == bank => Some(class),
            // No scalar register has 16 bits, so such an operand reads the low half of a whole one.
            _ if bank == Bank::Scalar => RegClass::of(bank, self.bits_on(target).max(32), target),
            _ => RegClass::of(bank, self.bits_on(target), target),
        }
    }
}
