//! Conversions to and from floats of 8 and 4 bits, with a scale that is a power of two.
//!
//! Widening multiplies by the scale and narrowing divides by it. A conversion has two results: the bits, and whether the
//! manuals leave them open, as they do for the sign of a NaN, denormal wide values, and scales of 0 or 255.

use crate::float::Format;

/// A format of at most 8 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Minifloat {
    /// E4M3 as the OCP defines it.
    Fp8,
    /// E5M2 as the OCP defines it.
    Bf8,
    /// gfx942's E4M3, whose one NaN takes the place of -0.
    Fp8Fnuz,
    /// gfx942's E5M2, likewise.
    Bf8Fnuz,
    /// E2M1.
    Fp4,
}

/// The exponent field of a scale of 1.
pub(crate) const UNIT_SCALE: u64 = 127;

impl Minifloat {
    pub(crate) fn width(self) -> u8 {
        if self == Self::Fp4 { 4 } else { 8 }
    }

    /// The number of fraction bits, the bias, and the bits of the largest finite number.
    fn layout(self) -> (i32, i32, u64) {
        match self {
            Self::Fp8 => (3, 7, 0x7e),
            Self::Bf8 => (2, 15, 0x7b),
            Self::Fp8Fnuz => (3, 8, 0x7f),
            Self::Bf8Fnuz => (2, 16, 0x7f),
            Self::Fp4 => (1, 1, 7),
        }
    }

    fn sign(self) -> u64 {
        1 << (self.width() - 1)
    }

    fn has_one_zero(self) -> bool {
        matches!(self, Self::Fp8Fnuz | Self::Bf8Fnuz)
    }

    /// The number that some bits without a sign would be, were the exponent unbounded.
    fn magnitude(self, bits: u64) -> f64 {
        let (fraction, bias, _) = self.layout();
        let (exponent, rest) = ((bits >> fraction) as i32, bits & ((1 << fraction) - 1));
        let significand = rest | u64::from(exponent != 0) << fraction;
        significand as f64 * 2f64.powi(exponent.max(1) - bias - fraction)
    }

    pub(super) fn widen(self, to: Format, bits: u64, scale: u64) -> Option<u64> {
        let (magnitude, largest) = (bits & (self.sign() - 1), self.layout().2);
        let value = match magnitude {
            0 if bits != 0 && self.has_one_zero() => return None,
            _ if magnitude <= largest => self.magnitude(magnitude) * factor(scale)?,
            _ if self == Self::Bf8 && magnitude == largest + 1 => f64::INFINITY * factor(scale)?,
            _ => return None,
        };
        let wide = to.encode(value);
        (to.decode(to.flush(wide)) == value).then_some(if bits == magnitude { wide } else { wide | to.sign() })
    }

    pub(super) fn narrow(self, from: Format, bits: u64, scale: u64, saturates: bool) -> Option<u64> {
        let (value, largest) = (from.decode(bits).abs() / factor(scale)?, self.layout().2);
        if !value.is_finite() || from.flush(bits) != bits {
            return None;
        }
        let below = (0..=largest).rfind(|&code| self.magnitude(code) <= value)?;
        let middle = (self.magnitude(below) + self.magnitude(below + 1)) / 2.0;
        let nearest = below + u64::from(value > middle || value == middle && below % 2 == 1);
        let magnitude = match self {
            _ if value <= self.magnitude(largest) => nearest,
            _ if saturates || self == Self::Fp4 => largest,
            // It is not said whether the range is checked before rounding or after.
            _ if nearest == largest => return None,
            Self::Fp8Fnuz | Self::Bf8Fnuz => return Some(self.sign()),
            Self::Bf8 => largest + 1,
            _ => return None,
        };
        let is_negative = bits & from.sign() != 0 && !(magnitude == 0 && self.has_one_zero());
        Some(if is_negative { magnitude | self.sign() } else { magnitude })
    }
}

fn factor(scale: u64) -> Option<f64> {
    (1..255).contains(&scale).then(|| 2f64.powi(scale as i32 - UNIT_SCALE as i32))
}

#[cfg(test)]
mod tests {
    use super::Minifloat::{Bf8, Bf8Fnuz, Fp4, Fp8, Fp8Fnuz};
    use super::*;

    /// The limits are those of the tables of small floats in the CDNA3 and CDNA4 manuals.
    #[test]
    fn each_format_has_its_range_and_every_number_comes_back() {
        let limits =
            [(Fp8, 448.0, -9), (Bf8, 57344.0, -16), (Fp8Fnuz, 240.0, -10), (Bf8Fnuz, 57344.0, -17), (Fp4, 6.0, -1)];
        for (format, largest, least) in limits {
            let number = |bits| format.widen(Format::F32, bits, UNIT_SCALE).map(|wide| Format::F32.decode(wide));
            assert_eq!((number(format.layout().2), number(1)), (Some(largest), Some(2f64.powi(least))));
            for bits in (0..1 << format.width()).filter(|&bits| number(bits).is_some_and(f64::is_finite)) {
                let wide = format.widen(Format::F32, bits, 130).unwrap();
                assert_eq!(format.narrow(Format::F32, wide, 130, false), Some(bits), "{format:?}");
            }
        }
    }

    /// E5M2 is the upper half of an f16.
    #[test]
    fn narrowing_rounds_to_nearest_even() {
        for half in 0x400..=0x7b00 {
            let rounded = (half + 0x7f + (half >> 8 & 1)) >> 8;
            assert_eq!(Bf8.narrow(Format::F16, half, UNIT_SCALE, false), Some(rounded), "{half:x}");
        }
    }
}
