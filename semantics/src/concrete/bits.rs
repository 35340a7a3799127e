//! A value with its unknown bits, and how operators pass those on.

use crate::float::{FloatOperator, Format};
use crate::operator::{Operator, ones};

/// A value of up to 64 bits, some of which may be unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bits {
    /// What it is in this run.
    pub value: u64,
    /// The bits that could be otherwise.
    pub unknown: u64,
}

impl Bits {
    /// A value that is known in full.
    pub const fn known(value: u64) -> Self {
        Self { value, unknown: 0 }
    }

    /// The bits that are certainly set.
    pub fn least(self) -> u64 {
        self.value & !self.unknown
    }

    /// The bits that may be set.
    pub fn most(self) -> u64 {
        self.value | self.unknown
    }

    /// The bits that both know, and that differ.
    pub fn conflicts(self, other: Self) -> u64 {
        (self.value ^ other.value) & !(self.unknown | other.unknown)
    }

    /// The `width` bits from bit `low` upwards.
    pub fn field(self, low: u32, width: u8) -> Self {
        self.map(|bits| bits >> low & ones(width))
    }

    /// Hexadecimal digits for `width` bits, with `?` for a digit that has an unknown bit.
    pub fn hex(self, width: u8) -> String {
        let digits = (0..u32::from(width).div_ceil(4)).rev().map(|digit| match self.field(4 * digit, 4) {
            Self { value, unknown: 0 } => char::from(b"0123456789abcdef"[value as usize]),
            _ => '?',
        });
        "0x".chars().chain(digits).collect()
    }

    /// Moves known and unknown bits alike.
    pub(super) fn map(self, f: impl Fn(u64) -> u64) -> Self {
        Self { value: f(self.value), unknown: f(self.unknown) }
    }

    /// `other` in the bits of `mask`, and `self` in the rest.
    pub(super) fn merge(self, other: Self, mask: u64) -> Self {
        Self { value: self.value & !mask | other.value & mask, unknown: self.unknown & !mask | other.unknown & mask }
    }

    /// Bit by bit, `then` where `self` is set and `otherwise` elsewhere.
    pub(super) fn select(self, then: Self, otherwise: Self) -> Self {
        let chosen = otherwise.merge(then, self.value);
        let arms_differ = (then.value ^ otherwise.value) | then.unknown | otherwise.unknown;
        Self { unknown: chosen.unknown | self.unknown & arms_differ, ..chosen }
    }

    /// Bit 0 in all 64 places.
    pub(super) fn spread(self) -> Self {
        self.map(|bits| (bits & 1).wrapping_neg())
    }
}

/// An operator at fixed widths.
#[derive(Clone, Copy, Debug)]
pub(super) struct Function {
    pub operator: Operator,
    pub width: u8,
    pub source_width: u8,
}

impl Function {
    /// The result for known arguments.
    #[inline(always)]
    pub fn evaluate(self, args: [u64; 4]) -> u64 {
        self.operator.evaluate(self.width, self.source_width, args)
    }

    /// The result, with every bit unknown that the arguments' unknown bits could change.
    #[inline]
    pub fn apply(self, args: [Bits; 4]) -> Bits {
        let value = self.evaluate(args.map(|arg| arg.value));
        let known = args.iter().fold(0, |unknown, arg| unknown | arg.unknown) == 0;
        Bits { value, unknown: if known { 0 } else { self.unknown_bits(value, args) & ones(self.width) } }
    }

    /// The format of the result, if it is made by floating-point arithmetic.
    pub fn result_format(self) -> Option<Format> {
        match self.operator {
            Operator::Float(operator) => operator.result_format(),
            _ => None,
        }
    }

    /// Whether one argument that is unknown in full leaves nothing known of the result.
    pub fn is_strict(self) -> bool {
        use Operator::{Add, CountOnes, Equal, Extract, Float, Not, Reverse, SignExtend, Subtract, Xor};
        matches!(
            self.operator,
            Not | Xor | Add | Subtract | Equal | Extract(_) | SignExtend | CountOnes | Reverse | Float(_)
        )
    }

    fn unknown_bits(self, value: u64, args: [Bits; 4]) -> u64 {
        let [a, b, c, _] = args;
        let either = a.unknown | b.unknown;
        match self.operator {
            Operator::Not | Operator::Xor => either,
            Operator::And => either & a.most() & b.most(),
            Operator::Or => either & !a.least() & !b.least(),
            // A carry is unknown where the least and the greatest sum disagree on it.
            Operator::Add => either | (a.least().wrapping_add(b.least()) ^ a.most().wrapping_add(b.most())),
            Operator::Subtract => either | (a.least().wrapping_sub(b.most()) ^ a.most().wrapping_sub(b.least())),
            Operator::Multiply => {
                let lowest = |x: Bits, y: Bits| x.unknown.trailing_zeros() + y.most().trailing_zeros();
                u64::MAX.checked_shl(lowest(a, b).min(lowest(b, a))).unwrap_or(0)
            }
            Operator::ShiftLeft | Operator::ShiftRight | Operator::ShiftRightSigned if b.unknown == 0 => {
                self.evaluate([a.unknown, b.value, 0, 0])
            }
            Operator::Extract(_) | Operator::Concat | Operator::SignExtend | Operator::Reverse => {
                self.evaluate([a.unknown, b.unknown, 0, 0])
            }
            Operator::Equal => (a.conflicts(b) == 0).into(),
            Operator::Less => order_is_unknown(a, b).into(),
            Operator::LessSigned => {
                let biased = |x: Bits| Bits { value: x.value ^ 1 << (self.source_width - 1), ..x };
                order_is_unknown(biased(a), biased(b)).into()
            }
            Operator::Select => a.spread().select(b, c).unknown,
            // These are monotonic in the set of bits.
            Operator::CountOnes | Operator::LeadingZeros | Operator::TrailingZeros
                if self.evaluate([a.least(), 0, 0, 0]) == self.evaluate([a.most(), 0, 0, 0]) =>
            {
                0
            }
            Operator::Float(operator) => unknown_float_bits(operator, value, args),
            _ => u64::MAX,
        }
    }
}

fn order_is_unknown(a: Bits, b: Bits) -> bool {
    (a.most() < b.least()) != (a.least() < b.most())
}

/// Tries both extremes of each argument. That covers all cases where an argument has one unknown bit, as a zero of
/// either sign does, or is a quiet NaN whatever its unknown bits are: no operator looks at a payload.
fn unknown_float_bits(operator: FloatOperator, value: u64, args: [Bits; 4]) -> u64 {
    let quiet_nan = operator.format.infinity() | operator.format.quiet();
    let is_nan = |index: usize| index < operator.float_source_count() && args[index].least() & quiet_nan == quiet_nan;
    if !(0..4).all(|index| args[index].unknown.count_ones() <= 1 || is_nan(index)) {
        return u64::MAX;
    }
    let open = (0..4).filter(|&index| args[index].unknown != 0).fold(0, |set, index| set | 1 << index);
    (0..16).filter(|corner| corner & !open == 0).fold(0, |unknown, corner| {
        let pick = |index: usize| if corner >> index & 1 == 0 { args[index].least() } else { args[index].most() };
        let result = operator.evaluate(std::array::from_fn(pick));
        unknown | (result ^ value) | operator.result_format().map_or(0, |format| free_nan_bits(format, result))
    })
}

/// The bits of a floating-point result that the hardware may choose: the sign and payload of a NaN.
pub(super) fn free_nan_bits(format: Format, result: u64) -> u64 {
    if format.is_nan(result) { format.sign() | (format.quiet() - 1) } else { 0 }
}
