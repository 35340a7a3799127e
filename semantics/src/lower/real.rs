//! Floating-point numbers under construction, and the mode that governs them.

use std::ops::{Add, Mul, Neg, Sub};

use gcn_tv_mir::{FloatMode, Generation};
use smallvec::SmallVec;

use super::bits::Bits;
use super::context::Context;
use crate::float::{FloatFunction, FloatOperator, Format, mode};
use crate::operator::Operator;

/// The bits of the MODE register that [`FloatMode`] describes. Rounding starts out to nearest.
pub(super) const MODE_FIELDS_WIDTH: u8 = 10;

pub(super) fn mode_fields(mode: FloatMode) -> u64 {
    let from_bit_4 = [
        mode.f32_input_denormals,
        mode.f32_output_denormals,
        mode.f64_f16_input_denormals,
        mode.f64_f16_output_denormals,
        mode.dx10_clamp,
        mode.ieee,
    ];
    from_bit_4.into_iter().zip(4..).map(|(set, bit)| u64::from(set) << bit).sum()
}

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
        Real { bits, format, mode: self.float_mode(format) }
    }
}

/// A floating-point number for each lane. An operation takes the mode of its first source.
#[derive(Clone, Copy)]
pub(super) struct Real<'a> {
    pub(super) bits: Bits<'a>,
    pub(super) format: Format,
    pub(super) mode: Bits<'a>,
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
        Bits::apply(Operator::Float(FloatOperator { function, format: self.format }), &args, width)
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
        Self { bits: source.query(FloatFunction::Convert(format), &[], format.width()), format, mode }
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

    pub(super) fn is_number(self) -> Bits<'a> {
        self.equals(self)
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
