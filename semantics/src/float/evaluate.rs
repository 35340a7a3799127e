//! The value of each floating-point operator.
//!
//! Every number of every format is also an `f64`, so whatever needs no rounding is done on those. The rest is in
//! [`super::rounded`].

use super::{FloatFunction, FloatOperator, Format, mode, rounded};

impl Format {
    /// The number that `bits` stand for.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::Bf16 => f32::from_bits((bits as u32) << 16).into(),
            Self::F16 => half::f16::from_bits(bits as u16).to_f64_const(),
        }
    }

    /// The bits of the number nearest to `value`, with ties to even.
    pub fn encode(self, value: f64) -> u64 {
        rounded::narrow(self, value, 0)
    }

    /// `bits`, or a zero of their sign if they are denormal.
    #[inline]
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    /// The exponent field of `bits`.
    pub fn biased_exponent(self, bits: u64) -> i32 {
        ((bits & self.infinity()) >> self.fraction_width()) as i32
    }

    fn nan(self) -> u64 {
        self.infinity() | self.quiet()
    }
}

impl FloatOperator {
    /// The result for the sources and the mode that follows them.
    #[inline]
    pub fn evaluate(self, mut args: [u64; 4]) -> u64 {
        let mode = args[self.source_count()];
        if mode & mode::INPUT_DENORMALS == 0 {
            for source in &mut args[..self.float_source_count()] {
                *source = self.format.flush(*source);
            }
        }
        let result = self.compute(args, mode);
        match self.result_format() {
            Some(format) if format.is_nan(result) => format.nan(),
            Some(format) if mode & mode::OUTPUT_DENORMALS == 0 => format.flush(result),
            _ => result,
        }
    }

    #[inline]
    fn compute(self, [a, b, c, _]: [u64; 4], mode: u64) -> u64 {
        let (format, rounding) = (self.format, mode & mode::ROUNDING);
        let number = |bits| format.decode(bits);
        match self.function {
            FloatFunction::Add => rounded::add(format, a, b, rounding),
            FloatFunction::Multiply => rounded::multiply(format, a, b, rounding),
            FloatFunction::MultiplyAdd => rounded::multiply_add(format, [a, b, c], rounding),
            FloatFunction::Min => extreme(format, a, b, mode, false),
            FloatFunction::Max => extreme(format, a, b, mode, true),
            FloatFunction::Clamp if format.is_nan(a) && mode & mode::DX10_CLAMP == 0 => a,
            FloatFunction::Clamp if number(a) > 0.0 => a.min(format.one()),
            FloatFunction::Clamp => 0,
            FloatFunction::Less => (number(a) < number(b)).into(),
            FloatFunction::Equal => (number(a) == number(b)).into(),
            FloatFunction::Convert(to) => rounded::narrow(to, number(a), rounding),
            FloatFunction::FromSigned => rounded::narrow(format, (a as i32).into(), rounding),
            FloatFunction::FromUnsigned => rounded::narrow(format, (a as u32).into(), rounding),
            FloatFunction::ToSigned => (number(a) as i32 as u32).into(),
            FloatFunction::ToUnsigned => (number(a) as u32).into(),
            FloatFunction::Round => format.encode(match rounding {
                mode::UP => number(a).ceil(),
                mode::DOWN => number(a).floor(),
                mode::TOWARD_ZERO => number(a).trunc(),
                _ => number(a).round_ties_even(),
            }),
            FloatFunction::Fraction => match rounded::add(format, a, format.encode(-number(a).floor()), rounding) {
                sum if sum == format.one() => sum - 1,
                sum => sum,
            },
            FloatFunction::Scale => rounded::scale(format, a, b as i32, rounding),
            FloatFunction::Mantissa => rounded::scale(format, a, -exponent(number(a)), 0),
            FloatFunction::Exponent => (exponent(number(a)) as u32).into(),
            FloatFunction::ScaledMultiplyAdd => {
                // A quotient is scaled only when it is huge or tiny, and `c` is already close to it.
                let power = if format == Format::F64 { 128 } else { 64 };
                let huge = format.biased_exponent(c) > format.biased_exponent(format.one());
                rounded::scaled_multiply_add(format, [a, b, c], if huge { power } else { -power }, rounding)
            }
            FloatFunction::FixQuotient => fix_quotient(format, [a, b, c], rounding),
        }
    }
}

fn extreme(format: Format, a: u64, b: u64, mode: u64, larger: bool) -> u64 {
    let signals = |bits| format.is_nan(bits) && bits & format.quiet() == 0;
    // Sign and magnitude as one ordered integer, with -0 below +0.
    let rank = |bits: u64| if bits & format.sign() == 0 { bits as i64 } else { !(bits ^ format.sign()) as i64 };
    if mode & mode::IEEE != 0 && (signals(a) || signals(b)) {
        format.nan()
    } else if format.is_nan(a) || (!format.is_nan(b) && (rank(b) > rank(a)) == larger) {
        b
    } else {
        a
    }
}

fn exponent(value: f64) -> i32 {
    if value == 0.0 || !value.is_finite() {
        0
    } else if value.is_subnormal() {
        exponent(value * 2f64.powi(64)) - 64
    } else {
        Format::F64.biased_exponent(value.to_bits()) - 1022
    }
}

fn fix_quotient(format: Format, [quotient, divisor, dividend]: [u64; 3], rounding: u64) -> u64 {
    let sign = (divisor ^ dividend) & format.sign();
    let magnitude = |bits| bits & (format.sign() - 1);
    let (over, under, infinity) = (magnitude(dividend), magnitude(divisor), format.infinity());
    let vanishing = -(format.biased_exponent(format.one()) + i32::from(format.fraction_width()));
    let beyond_range = |power| rounded::scale(format, sign | format.one(), power, rounding);
    if over > infinity || under > infinity || (over == under && (over == 0 || over == infinity)) {
        format.nan()
    } else if under == 0 || over == infinity {
        sign | infinity
    } else if over == 0 || under == infinity {
        sign
    } else if format == Format::F16 {
        sign | magnitude(quotient)
    } else if format.biased_exponent(over) - format.biased_exponent(under) < vanishing {
        beyond_range(i32::MIN)
    } else if magnitude(quotient) >= infinity {
        beyond_range(i32::MAX)
    } else {
        sign | magnitude(quotient)
    }
}
