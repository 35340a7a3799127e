//! Stand-ins for the operations whose last bits AMD does not specify.

use std::f64::consts::TAU;

use crate::float::{FloatFunction, FloatOperator, Format, mode};

/// An operation that is known only closely.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approximation {
    /// `1 / a`
    Reciprocal,
    /// `1 / sqrt(a)`
    ReciprocalRoot,
    /// `sqrt(a)`
    Root,
    /// `2^a`
    Exponential,
    /// `log2(a)`
    Logarithm,
    /// `sin(2 pi a)`
    Sine,
    /// `cos(2 pi a)`
    Cosine,
    /// `a`, which is the divisor `b` or the dividend `c`, scaled so that a division stays clear of denormals. The second
    /// result says whether that scales the quotient.
    DivisionScale,
    /// `a + b`, as the memory system adds: its handling of denormals depends on where the address points.
    Sum,
}

impl Approximation {
    pub(super) fn evaluate(self, format: Format, result: u32, arg: impl Fn(usize) -> u64) -> u64 {
        let function: fn(f64) -> f64 = match self {
            Self::Reciprocal => f64::recip,
            Self::ReciprocalRoot => |a| a.sqrt().recip(),
            Self::Root => f64::sqrt,
            Self::Exponential => f64::exp2,
            Self::Logarithm => f64::log2,
            Self::Sine => |a| (a % 1.0 * TAU).sin(),
            Self::Cosine => |a| (a % 1.0 * TAU).cos(),
            Self::Sum => return format.encode(format.decode(arg(0)) + format.decode(arg(1))),
            Self::DivisionScale => {
                let (scaled, scales_quotient) = division_scale(format, [arg(0), arg(1), arg(2)]);
                return if result == 0 { scaled } else { scales_quotient.into() };
            }
        };
        let kept = |bits, flag| if arg(1) & flag == 0 { format.flush(bits) } else { bits };
        kept(format.encode(function(format.decode(kept(arg(0), mode::INPUT_DENORMALS)))), mode::OUTPUT_DENORMALS)
    }
}

/// The manuals' cases, with the signs of the powers that make the division sequence come out right.
fn division_scale(format: Format, [value, divisor, dividend]: [u64; 3]) -> (u64, bool) {
    let (power, huge_quotient) = if format == Format::F64 { (128, 768) } else { (64, 96) };
    let scaled = |power: i32| {
        let args = [value, (power as u32).into(), mode::DENORMALS, 0];
        FloatOperator { function: FloatFunction::Scale, format }.evaluate(args)
    };
    let only = |which, power| if value == which { scaled(power) } else { value };
    let (over, under) = (format.decode(dividend), format.decode(divisor));
    let is_tiny = |number: f64| number.abs() < format.decode(1 << format.fraction_width());
    if over == 0.0 || under == 0.0 {
        (format.encode(f64::NAN), false)
    } else if format.biased_exponent(dividend) - format.biased_exponent(divisor) >= huge_quotient {
        (only(divisor, power), true)
    } else if is_tiny(under) {
        (scaled(power), false)
    } else if is_tiny(under.recip()) && is_tiny(over / under) {
        (only(divisor, -power), true)
    } else if is_tiny(under.recip()) {
        (scaled(-power), false)
    } else if is_tiny(over / under) {
        (only(dividend, power), true)
    } else if format.biased_exponent(dividend) <= i32::from(format.fraction_width()) + 1 {
        (scaled(power), false)
    } else {
        (value, false)
    }
}
