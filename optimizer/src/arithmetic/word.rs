//! 64-bit values, concrete or symbolic.

use std::ops;

/// An operation on two 64-bit values. Shifts by 64 or more move every bit out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    /// 1 if the two are equal, else 0.
    Equal,
    /// 1 if the first is less, unsigned, else 0.
    Below,
}

/// A domain of 64-bit values.
pub trait Bits: Copy {
    /// The value with these bits.
    fn constant(value: u64) -> Self;
    /// `self operator other`.
    fn apply(self, operator: Operator, other: Self) -> Self;
    /// `then` if `self` is not 0, else `otherwise`.
    fn select(self, then: Self, otherwise: Self) -> Self;
}

impl Bits for u64 {
    fn constant(value: u64) -> Self {
        value
    }

    #[inline]
    fn apply(self, operator: Operator, other: Self) -> Self {
        let distance = other.min(64) as u32;
        match operator {
            Operator::Add => self.wrapping_add(other),
            Operator::Sub => self.wrapping_sub(other),
            Operator::Mul => self.wrapping_mul(other),
            Operator::And => self & other,
            Operator::Or => self | other,
            Operator::Xor => self ^ other,
            Operator::ShiftLeft => self.unbounded_shl(distance),
            Operator::ShiftRight => self.unbounded_shr(distance),
            Operator::ShiftRightSigned => (self as i64).unbounded_shr(distance) as u64,
            Operator::Equal => (self == other).into(),
            Operator::Below => (self < other).into(),
        }
    }

    fn select(self, then: Self, otherwise: Self) -> Self {
        if self != 0 { then } else { otherwise }
    }
}

/// A value of some domain, with Rust's operators. Arithmetic wraps, and a condition is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word<B>(pub B);

impl<B: Bits> From<u64> for Word<B> {
    fn from(value: u64) -> Self {
        Self(B::constant(value))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $operator:ident,)+) => {$(
        impl<B: Bits, Other: Into<Word<B>>> ops::$name<Other> for Word<B> {
            type Output = Self;

            fn $method(self, other: Other) -> Self {
                self.apply(Operator::$operator, other)
            }
        }
    )+};
}

operators! {
    Add add Add,
    Sub sub Sub,
    Mul mul Mul,
    BitAnd bitand And,
    BitOr bitor Or,
    BitXor bitxor Xor,
    Shl shl ShiftLeft,
    Shr shr ShiftRight,
}

impl<B: Bits> ops::Not for Word<B> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ u64::MAX
    }
}

impl<B: Bits> Word<B> {
    /// `self operator other`.
    pub fn apply(self, operator: Operator, other: impl Into<Self>) -> Self {
        Self(self.0.apply(operator, other.into().0))
    }

    /// Whether the two are equal.
    pub fn is(self, other: impl Into<Self>) -> Self {
        self.apply(Operator::Equal, other)
    }

    /// Whether the two differ.
    pub fn is_not(self, other: impl Into<Self>) -> Self {
        self.is(other) ^ 1
    }

    /// Whether it is less, unsigned.
    pub fn below(self, other: impl Into<Self>) -> Self {
        self.apply(Operator::Below, other)
    }

    /// `then` if it is not 0, else `otherwise`.
    pub fn select(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        Self(self.0.select(then.into().0, otherwise.into().0))
    }

    /// Its low `bits` bits, from 1 to 64, extended with zeros.
    pub fn low(self, bits: u32) -> Self {
        self & (u64::MAX >> (64 - bits))
    }

    /// Its low `bits` bits, from 1 to 64, extended with their sign.
    pub fn signed(self, bits: u32) -> Self {
        let unused = u64::from(64 - bits);
        (self << unused).apply(Operator::ShiftRightSigned, unused)
    }

    /// `value`, to be used where this condition holds.
    pub fn allows<T>(self, value: T) -> Guarded<B, T> {
        Guarded { condition: self, value }
    }
}

impl Word<u64> {
    /// The bits of an immediate.
    pub(crate) fn of(imm: i64) -> Self {
        Self(imm as u64)
    }

    /// The immediate with these bits.
    pub(crate) fn imm(self) -> i64 {
        self.0 as i64
    }

    pub(crate) fn holds(self) -> bool {
        self.0 != 0
    }
}

/// A rule's result, with its precondition.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Guarded<B, T> {
    /// 1 where the rule applies, else 0.
    pub condition: Word<B>,
    /// The result. It means nothing where the rule does not apply.
    pub value: T,
}

impl<T> Guarded<u64, T> {
    /// The result, if the rule applies.
    pub fn get(self) -> Option<T> {
        self.condition.holds().then_some(self.value)
    }
}
