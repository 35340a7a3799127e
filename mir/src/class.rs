//! Register classes.

/// The kind of register that a class holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    /// SGPRs, and special registers that act like them.
    Scalar,
    /// VGPRs.
    Vector,
    /// AGPRs.
    Accumulator,
    /// VGPRs or AGPRs: the `av_` classes.
    VectorOrAccumulator,
    /// VGPRs or SGPRs: the `vs_` classes.
    VectorOrScalar,
    /// A Boolean for each lane: `vreg_1`.
    LaneBoolean,
}

/// A register class, such as `sreg_64_xexec`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegClass {
    name: &'static str,
    bank: Bank,
    bits: u16,
}

impl RegClass {
    /// The name as MIR spells it.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The kind of register that it holds.
    pub fn bank(self) -> Bank {
        self.bank
    }

    /// The size of its registers.
    pub fn bits(self) -> u32 {
        self.bits.into()
    }
}
