//! Floating-point operations, bit for bit.
//!
//! Every operator takes its sources and then a mode of [`mode::WIDTH`] bits. A NaN that an operator returns is quiet,
//! and stands for one of any sign and payload. Denormal sources, and results after rounding, become zeros of their sign
//! unless the mode keeps them.

mod evaluate;
mod rounded;
#[cfg(test)]
mod tests;

/// The bits of an operator's last argument.
pub mod mode {
    /// The width of a mode.
    pub const WIDTH: u8 = 6;
    /// The rounding direction: to nearest even, up, down, toward zero.
    pub const ROUNDING: u64 = 0b11;
    /// Rounds toward positive infinity.
    pub const UP: u64 = 1;
    /// Rounds toward negative infinity.
    pub const DOWN: u64 = 2;
    /// Rounds toward zero.
    pub const TOWARD_ZERO: u64 = 3;
    /// Denormal sources are kept.
    pub const INPUT_DENORMALS: u64 = 1 << 2;
    /// Denormal results are kept.
    pub const OUTPUT_DENORMALS: u64 = 1 << 3;
    /// Denormal sources and results are kept.
    pub const DENORMALS: u64 = INPUT_DENORMALS | OUTPUT_DENORMALS;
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

    /// The bits of 1.
    pub fn one(self) -> u64 {
        (self.infinity() >> 1) & self.infinity()
    }

    /// The bit that makes a NaN quiet.
    pub fn quiet(self) -> u64 {
        1 << (self.fraction_width() - 1)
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
    /// `a` in another format.
    Convert(Format),
    /// The number that a signed 32-bit integer stands for.
    FromSigned,
    /// The number that an unsigned 32-bit integer stands for.
    FromUnsigned,
    /// 32 bits: `a` rounded toward zero and saturated. A NaN gives 0.
    ToSigned,
    /// 32 bits: `a` rounded toward zero and saturated. A NaN gives 0.
    ToUnsigned,
    /// The whole number next to `a` in the mode's direction.
    Round,
    /// `a - floor(a)`, but below 1.
    Fraction,
    /// `a * 2^b`, for a signed 32-bit `b`.
    Scale,
    /// `a` scaled to a magnitude from 0.5 to below 1. Zeros and infinities stay.
    Mantissa,
    /// 32 bits: the power of two that takes the [`Self::Mantissa`] to `a`; 0 unless `a` is finite.
    Exponent,
    /// `a * b + c` with the scaling that `V_DIV_SCALE` applied to a quotient undone, rounded once.
    ScaledMultiplyAdd,
    /// The quotient `a` of `c / b`, with its sign and special cases put right.
    FixQuotient,
}

/// A floating-point function on sources of one format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatOperator {
    /// What it computes.
    pub function: FloatFunction,
    /// The format of its floating-point sources, or of its result if it has none.
    pub format: Format,
}

impl FloatOperator {
    /// Whether it makes a new number, and does not only compare or choose among its sources.
    pub fn rounds(self) -> bool {
        use FloatFunction::{Clamp, Equal, Less, Max, Min};
        !matches!(self.function, Clamp | Equal | Less | Max | Min)
    }

    /// The format of the result, if that is a floating-point number.
    pub fn result_format(self) -> Option<Format> {
        use FloatFunction::{Convert, Equal, Exponent, Less, ToSigned, ToUnsigned};
        match self.function {
            Less | Equal | ToSigned | ToUnsigned | Exponent => None,
            Convert(format) => Some(format),
            _ => Some(self.format),
        }
    }

    /// The number of sources, which is also the position of the mode.
    pub fn source_count(self) -> usize {
        use FloatFunction as F;
        match self.function {
            F::MultiplyAdd | F::ScaledMultiplyAdd | F::FixQuotient => 3,
            F::Add | F::Multiply | F::Min | F::Max | F::Less | F::Equal | F::Scale => 2,
            _ => 1,
        }
    }

    /// How many of the sources, from the first on, are floating-point numbers. The rest are integers.
    pub fn float_source_count(self) -> usize {
        match self.function {
            FloatFunction::FromSigned | FloatFunction::FromUnsigned => 0,
            FloatFunction::Scale => 1,
            _ => self.source_count(),
        }
    }

    /// Whether the first two sources may be swapped.
    pub fn commutes(self) -> bool {
        use FloatFunction::{Add, Equal, Max, Min, Multiply, MultiplyAdd, ScaledMultiplyAdd};
        matches!(self.function, Add | Multiply | MultiplyAdd | ScaledMultiplyAdd | Min | Max | Equal)
    }
}
