//! Floating-point numbers under construction, and the mode that governs them.

use std::ops::{Add, Mul, Neg, Sub};

use gcn_tv_mir::Generation;
use smallvec::SmallVec;

use super::bits::Bits;
use super::context::Context;
use crate::float::{FloatFunction, FloatOperator, Format, mode};
use crate::operator::Operator;

impl<'a> Context<'a> {
    /// The mode of operations in `format`.
    pub(super) fn float_mode(self, format: Format) -> Bits<'a> {
        let fields = self.mode_fields();
        let at = if matches!(format, Format::F32 | Format::Bf16) { 0 } else { 2 };
        let nan_handling = match self.generation() {
            Generation::Gfx12 => self.constant(mode::DX10_CLAMP >> 4, 2),
            _ => fields.bit(8).above(fields.bit(9)),
        };
        Bits::join([fields.field(at, 2), fields.field(4 + at, 2), nan_handling])
    }

    pub(super) fn real(self, bits: Bits<'a>, format: Format) -> Real<'a> {
        Real { bits, format, mode: self.float_mode(format), saturates: self.saturates_f16() }
    }
}

/// A floating-point number for each lane. An operation takes the mode of its first source.
#[derive(Clone, Copy)]
pub(super) struct Real<'a> {
    pub(super) bits: Bits<'a>,
    pub(super) format: Format,
    pub(super) mode: Bits<'a>,
    /// `FP16_OVFL`: an f16 result that overflows becomes the largest finite one.
    pub(super) saturates: Bits<'a>,
}

impl<'a> Real<'a> {
    pub(super) fn with_bits(self, bits: Bits<'a>) -> Self {
        Self { bits, ..self }
    }

    /// A constant of the same format.
    pub(super) fn number(self, value: f64) -> Self {
        self.with_bits(self.bits.constant(self.format.encode(value), self.bits.width))
    }

    /// The same number, under a mode whose `field` is replaced by `bits`.
    pub(super) fn under(self, field: u64, bits: u64) -> Self {
        Self { mode: self.mode & !field | bits, ..self }
    }

    /// A result of `width` bits, for this source and `others`.
    pub(super) fn query(self, function: FloatFunction, others: &[Bits<'a>], width: u8) -> Bits<'a> {
        let args: SmallVec<[_; 4]> = [self.bits].iter().chain(others).chain([&self.mode]).copied().collect();
        let operator = FloatOperator { function, format: self.format };
        let result = Bits::apply(Operator::Float(operator), &args, width);
        if self.saturates.as_constant() == Some(0) || operator.result_format() != Some(Format::F16) {
            return result;
        }
        let is_infinite = |bits: Bits<'a>, format: Format| (bits & !format.sign()).equals(format.infinity());
        let sources = args[..operator.float_source_count()].iter();
        let overflows = sources
            .fold(is_infinite(result, Format::F16), |so_far, &source| so_far & !is_infinite(source, self.format));
        (self.saturates & overflows).select(result - 1, result)
    }

    pub(super) fn apply(self, function: FloatFunction, others: &[Bits<'a>]) -> Self {
        self.with_bits(self.query(function, others, self.format.width()))
    }

    pub(super) fn fused(self, factor: Self, addend: Self) -> Self {
        self.apply(FloatFunction::MultiplyAdd, &[factor.bits, addend.bits])
    }

    /// The whole number next to this one in a direction of [`mode::ROUNDING`].
    pub(super) fn round(self, direction: u64) -> Self {
        self.with_bits(self.under(mode::ROUNDING, direction).apply(FloatFunction::Round, &[]).bits)
    }

    /// The number in `format`, rounded and flushed as that format's `mode` says.
    pub(super) fn convert(self, format: Format, mode: Bits<'a>) -> Self {
        let source = Self { mode: self.mode & mode::INPUT_DENORMALS | mode & !mode::INPUT_DENORMALS, ..self };
        Self { bits: source.query(FloatFunction::Convert(format), &[], format.width()), format, mode, ..self }
    }

    /// This result as the source of a modifier, which sees a denormal whenever the result may be one.
    pub(super) fn into_modifier(self) -> Self {
        Self { mode: self.mode & !mode::INPUT_DENORMALS | (self.mode & mode::OUTPUT_DENORMALS) >> 1, ..self }
    }

    pub(super) fn less(self, other: Self) -> Bits<'a> {
        self.query(FloatFunction::Less, &[other.bits], 1)
    }

    pub(super) fn equals(self, other: Self) -> Bits<'a> {
        self.query(FloatFunction::Equal, &[other.bits], 1)
    }

    pub(super) fn as_constant(self) -> Option<f64> {
        self.bits.as_constant().map(|bits| self.format.decode(bits))
    }

    pub(super) fn is_number(self) -> Bits<'a> {
        self.equals(self)
    }

    /// Whether a mask has the bit of its class: 0 and 1 for signalling and quiet NaNs; then 2 to 9, from negative infinity
    /// through the normals, denormals and zeros to positive infinity.
    ///
    /// A mask with all normals is tested by its complement, so that only the classes that it singles out are asked for.
    pub(super) fn is_in_classes(self, mask: Bits<'a>) -> Bits<'a> {
        let (format, magnitude) = (self.format, self.abs().bits);
        let is_complement = mask.bit(3) & mask.bit(8);
        let has = |class| mask.bit(class) ^ is_complement;
        let signed = |positive| self.bits.sign().select(has(11 - positive), has(positive));
        let (is_zero, is_infinite) = (magnitude.equals(0), magnitude.equals(format.infinity()));
        let is_small = (magnitude & format.infinity()).equals(0);
        let found = !self.is_number() & self.bits.bit(format.fraction_width() - 1).select(has(1), has(0))
            | is_zero & signed(6)
            | is_small & !is_zero & signed(7)
            | self.is_number() & !is_small & !is_infinite & signed(8)
            | is_infinite & signed(9);
        found ^ is_complement
    }

    /// `other` where a condition holds, and else this number.
    pub(super) fn select(self, condition: Bits<'a>, other: Self) -> Self {
        let width = self.bits.width.min(32);
        self.with_bits(Bits::join(
            other.bits.split(width).zip(self.bits.split(width)).map(|(a, b)| condition.select(a, b)),
        ))
    }

    /// One of two constants of the same format.
    pub(super) fn choose(self, condition: Bits<'a>, then: f64, otherwise: f64) -> Self {
        self.number(otherwise).select(condition, self.number(then))
    }

    pub(super) fn with_sign_of(self, other: Bits<'a>) -> Self {
        self.with_bits(other.sign().above(self.bits.low(self.bits.width - 1)))
    }

    pub(super) fn abs(self) -> Self {
        self.with_bits(self.bits & !self.format.sign())
    }
}

impl Neg for Real<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.with_bits(self.bits ^ self.format.sign())
    }
}

impl Add for Real<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.apply(FloatFunction::Add, &[other.bits])
    }
}

impl Sub for Real<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(other.neg())
    }
}

impl Mul for Real<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.apply(FloatFunction::Multiply, &[other.bits])
    }
}
