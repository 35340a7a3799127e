//! Floating-point operations, bit for bit.
//!
//! Every operator takes its sources and then a mode of [`mode::WIDTH`] bits. A NaN that an operator returns is quiet,
//! and stands for one of any sign and payload.

/// The bits of an operator's last argument.
pub mod mode {
    /// The width of a mode.
    pub const WIDTH: u8 = 6;
    /// The rounding direction: to nearest even, up, down, toward zero.
    pub const ROUNDING: u64 = 0b11;
    /// Denormal sources are kept.
    pub const INPUT_DENORMALS: u64 = 1 << 2;
    /// Denormal results are kept.
    pub const OUTPUT_DENORMALS: u64 = 1 << 3;
    /// A minimum or maximum with a signalling NaN is a NaN.
    pub const IEEE: u64 = 1 << 4;
    /// Clamping turns a NaN into 0.
    pub const DX10_CLAMP: u64 = 1 << 5;
}

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// IEEE half precision.
    F16,
    /// The upper half of an f32.
    Bf16,
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
}

impl Format {
    /// The size in bits.
    pub fn width(self) -> u8 {
        match self {
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// The number of stored fraction bits.
    pub fn fraction_width(self) -> u8 {
        match self {
            Self::F16 => 10,
            Self::Bf16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    /// The sign bit.
    pub fn sign(self) -> u64 {
        1 << (self.width() - 1)
    }

    /// The bits of positive infinity.
    pub fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_width())
    }

    /// Whether `bits` is a NaN.
    pub fn is_nan(self, bits: u64) -> bool {
        bits & (self.sign() - 1) > self.infinity()
    }
}

/// What a floating-point operator computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FloatFunction {
    /// `a + b`
    Add,
    /// `a * b`
    Multiply,
    /// `a * b + c`, rounded once.
    MultiplyAdd,
    /// The smaller, with -0 below +0. A quiet NaN loses to a number.
    Min,
    /// The larger, with -0 below +0. A quiet NaN loses to a number.
    Max,
    /// The nearest value from +0 to 1.
    Clamp,
    /// One bit: `a < b`.
    Less,
    /// One bit: `a == b`.
    Equal,
}

/// A floating-point function on sources of one format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatOperator {
    /// What it computes.
    pub function: FloatFunction,
    /// The format of its floating-point sources.
    pub format: Format,
}

impl FloatOperator {
    /// The format of the result, if that is a floating-point number.
    pub fn result_format(self) -> Option<Format> {
        match self.function {
            FloatFunction::Less | FloatFunction::Equal => None,
            _ => Some(self.format),
        }
    }

    /// Whether the first two sources may be swapped.
    pub fn commutes(self) -> bool {
        use FloatFunction::{Add, Equal, Max, Min, Multiply, MultiplyAdd};
        matches!(self.function, Add | Multiply | MultiplyAdd | Min | Max | Equal)
    }

    /// The result for the sources and the mode that follows them.
    pub fn evaluate(self, args: [u64; 4]) -> u64 {
        unimplemented!("{self:?} of {args:?}")
    }
}
