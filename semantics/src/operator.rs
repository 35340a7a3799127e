//! Pure operations on one lane's bit vectors, of 1 to 64 bits.

use crate::float::FloatOperator;

/// A pure function of up to four bit vectors. Unless it says otherwise, arguments and result have one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    /// Bitwise complement.
    Not,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
    /// Wrapping sum.
    Add,
    /// Wrapping difference.
    Subtract,
    /// Wrapping product.
    Multiply,
    /// A shift by the width or more gives 0.
    ShiftLeft,
    /// A shift by the width or more gives 0.
    ShiftRight,
    /// A shift by the width or more gives copies of the sign.
    ShiftRightSigned,
    /// One bit: whether the two are equal.
    Equal,
    /// One bit: unsigned less-than.
    Less,
    /// One bit: signed less-than.
    LessSigned,
    /// The second argument if the first, of one bit, is set, else the third.
    Select,
    /// As many bits as the result has, from this bit upwards.
    Extract(u8),
    /// The first argument above the second.
    Concat,
    /// Widens with copies of the sign.
    SignExtend,
    /// The number of set bits.
    CountOnes,
    /// The number of clear bits above the highest set one; the width for 0.
    LeadingZeros,
    /// The number of clear bits below the lowest set one; the width for 0.
    TrailingZeros,
    /// The bits in the opposite order.
    Reverse,
    /// A floating-point operation.
    Float(FloatOperator),
}

/// The value whose low `width` bits are set.
pub fn ones(width: u8) -> u64 {
    u64::MAX >> (64 - width)
}

/// The two's-complement value of the low `width` bits.
pub fn signed(bits: u64, width: u8) -> i64 {
    ((bits << (64 - width)) as i64) >> (64 - width)
}

impl Operator {
    /// Whether the first two arguments may be swapped.
    pub fn commutes(self) -> bool {
        match self {
            Self::Float(operator) => operator.commutes(),
            _ => matches!(self, Self::And | Self::Or | Self::Xor | Self::Add | Self::Multiply | Self::Equal),
        }
    }

    /// The result, of `width` bits, for arguments whose first has `source_width` bits. Unused arguments are ignored.
    #[inline(always)]
    pub fn evaluate(self, width: u8, source_width: u8, args: [u64; 4]) -> u64 {
        let [a, b, c, _] = args;
        let result = match self {
            Self::Not => !a,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::ShiftLeft | Self::ShiftRight if b >= width.into() => 0,
            Self::ShiftLeft => a << b,
            Self::ShiftRight => a >> b,
            Self::ShiftRightSigned => (signed(a, width) >> b.min(63)) as u64,
            Self::Equal => (a == b).into(),
            Self::Less => (a < b).into(),
            Self::LessSigned => (signed(a, source_width) < signed(b, source_width)).into(),
            Self::Select if a != 0 => b,
            Self::Select => c,
            Self::Extract(low) => a >> low,
            Self::Concat => a << (width - source_width) | b,
            Self::SignExtend => signed(a, source_width) as u64,
            Self::CountOnes => a.count_ones().into(),
            Self::LeadingZeros => u64::from(a.leading_zeros()) - u64::from(64 - width),
            Self::TrailingZeros => a.trailing_zeros().min(width.into()).into(),
            Self::Reverse => a.reverse_bits() >> (64 - width),
            Self::Float(operator) => operator.evaluate(args),
        };
        result & ones(width)
    }
}
