//! Arithmetic that rounds: on the host for `f32` and `f64` to nearest, in software otherwise.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::{Format, mode};

/// Evaluates `$body` with `$soft` naming the format's software type, and gives the bits of its result.
macro_rules! in_software {
    ($format:expr, $soft:ident => $body:expr) => {
        in_software!($format, $soft, $body, F16 Half, Bf16 BFloat, F32 Single, F64 Double)
    };
    ($format:expr, $soft:ident, $body:expr, $($variant:ident $ty:ty),*) => {
        match $format {
            $(Format::$variant => {
                type $soft = $ty;
                let result: $soft = $body;
                result.to_bits() as u64
            })*
        }
    };
}

fn soft<F: Float>(bits: u64) -> F {
    F::from_bits(bits.into())
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn direction(rounding: u64) -> Round {
    match rounding {
        mode::UP => Round::TowardPositive,
        mode::DOWN => Round::TowardNegative,
        mode::TOWARD_ZERO => Round::TowardZero,
        _ => Round::NearestTiesToEven,
    }
}

#[inline]
pub(super) fn add(format: Format, a: u64, b: u64, rounding: u64) -> u64 {
    match (format, rounding) {
        (Format::F32, 0) => (single(a) + single(b)).to_bits().into(),
        (Format::F64, 0) => (f64::from_bits(a) + f64::from_bits(b)).to_bits(),
        _ => in_software!(format, F => soft::<F>(a).add_r(soft(b), direction(rounding)).value),
    }
}

#[inline]
pub(super) fn multiply(format: Format, a: u64, b: u64, rounding: u64) -> u64 {
    match (format, rounding) {
        (Format::F32, 0) => (single(a) * single(b)).to_bits().into(),
        (Format::F64, 0) => (f64::from_bits(a) * f64::from_bits(b)).to_bits(),
        _ => in_software!(format, F => soft::<F>(a).mul_r(soft(b), direction(rounding)).value),
    }
}

#[inline]
pub(super) fn multiply_add(format: Format, [a, b, c]: [u64; 3], rounding: u64) -> u64 {
    match (format, rounding) {
        (Format::F32, 0) => single(a).mul_add(single(b), single(c)).to_bits().into(),
        (Format::F64, 0) => f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c)).to_bits(),
        _ => in_software!(format, F => soft::<F>(a).mul_add_r(soft(b), soft(c), direction(rounding)).value),
    }
}

/// `(a * b + c) * 2^power`. The sum is rounded to odd in a far wider format, so that the last rounding is as the only one.
pub(super) fn scaled_multiply_add(format: Format, sources: [u64; 3], power: i32, rounding: u64) -> u64 {
    let [a, b, c]: [Quad; 3] =
        sources.map(|bits| soft::<Double>(format.decode(bits).to_bits()).convert(&mut false).value);
    let truncated = a.mul_add_r(b, c, Round::TowardZero);
    let sum = match truncated.status.contains(rustc_apfloat::Status::INEXACT) {
        true => Quad::from_bits(truncated.value.to_bits() | 1),
        false => a.mul_add_r(b, c, direction(rounding)).value,
    };
    in_software!(format, F => sum.scalbn(power).convert_r(direction(rounding), &mut false).value)
}

pub(super) fn scale(format: Format, a: u64, power: i32, rounding: u64) -> u64 {
    in_software!(format, F => soft::<F>(a).scalbn_r(power, direction(rounding)))
}

#[inline]
pub(super) fn narrow(format: Format, value: f64, rounding: u64) -> u64 {
    match (format, rounding) {
        (Format::F64, _) => value.to_bits(),
        (Format::F32, 0) => (value as f32).to_bits().into(),
        _ => {
            in_software!(format, F => soft::<Double>(value.to_bits()).convert_r(direction(rounding), &mut false).value)
        }
    }
}
