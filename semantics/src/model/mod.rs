//! Values for the cores that proofs treat as unknown functions.
//!
//! A proof needs to know only that equal arguments give equal results. A concrete run needs values, and realistic ones:
//! a division built on `V_RCP_F32` gives the right quotient for any close reciprocal, and for no other.

mod approximation;
mod exact;
mod matrix;
mod minifloat;

pub use approximation::Approximation;
pub use exact::Exact;
pub use matrix::Matrix;
pub(crate) use matrix::{Element, Layout};
pub use minifloat::Minifloat;
pub(crate) use minifloat::UNIT_SCALE;

use crate::float::Format;

/// How to compute the results of a [`Core`](crate::program::Core).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    /// A function of one lane's sources, of this format, and then a floating-point mode.
    Approximate(Approximation, Format),
    /// `A * B + C`. The arguments are the dwords of A, B and C; the results are dwords too.
    Matrix(Matrix),
    /// A conversion of a small float and a scale's exponent. The second result says that the first is open.
    Widen(Minifloat, Format),
    /// The reverse, with `FP16_OVFL` as a third argument.
    Narrow(Format, Minifloat),
    /// The exchange of elements of this width among each 16 lanes, after a transposing load of 64 bits from LDS.
    Transpose(u8),
    /// An operation of the IR on numbers of this format.
    Exact(Exact, Format),
    /// An unsigned division of 128 bits, in limbs of 64. Even results are the quotient, and odd ones the remainder.
    Division,
    /// A bit that is likely to be set, though the sources do not settle it.
    Likely,
    /// How far some registers move a memory that only they reach. A run counts addresses from there, so it is 0.
    Displacement,
}

impl Model {
    /// Whether the hardware gives these very bits.
    pub fn is_exact(self) -> bool {
        match self {
            Self::Approximate(..) | Self::Transpose(_) | Self::Likely => false,
            Self::Displacement | Self::Widen(..) | Self::Narrow(..) | Self::Exact(..) | Self::Division => true,
            Self::Matrix(matrix) => matrix.is_exact(),
        }
    }

    /// A result, `steps` units in its last place away if it is a normal number that the hardware only approximates.
    pub fn nudged(self, result: u64, steps: i8) -> u64 {
        let Self::Approximate(function, format) = self else { return result };
        let is_normal = |bits: u64| bits & format.infinity() != 0 && bits & format.infinity() != format.infinity();
        let moved = result.wrapping_add_signed(steps.into());
        let is_rounded = !matches!(function, Approximation::DivisionScale | Approximation::Sum);
        if is_rounded && is_normal(result) && is_normal(moved) { moved } else { result }
    }

    /// Result number `result` of `lane`, where `arg(n, l)` is argument `n` as lane `l` has it.
    pub fn evaluate(self, result: u32, lane: usize, arg: &dyn Fn(usize, usize) -> u64) -> u64 {
        let unless_open = |bits: Option<u64>| if result == 0 { bits.unwrap_or(0) } else { bits.is_none().into() };
        match self {
            Self::Widen(from, to) => unless_open(from.widen(to, arg(0, lane), arg(1, lane))),
            Self::Narrow(from, to) => unless_open(to.narrow(from, arg(0, lane), arg(1, lane), arg(2, lane) != 0)),
            Self::Approximate(function, format) => function.evaluate(format, result, |index| arg(index, lane)),
            Self::Transpose(width) => transposed(width.into(), result as usize, lane, arg),
            Self::Exact(function, format) => function.evaluate(format, result, |index| arg(index, lane)),
            Self::Division => {
                let [a, b] = [0, 2].map(|low| u128::from(arg(low + 1, lane)) << 64 | u128::from(arg(low, lane)));
                let whole = if result.is_multiple_of(2) { a.checked_div(b) } else { a.checked_rem(b) };
                (whole.unwrap_or(u128::MAX) >> (64 * (result / 2))) as u64
            }
            Self::Likely => 1,
            Self::Displacement => 0,
            Self::Matrix(matrix) => matrix.evaluate(result as usize, lane, arg),
        }
    }
}

/// Each 16 lanes have loaded a matrix of 16 columns, row by row, and each gets its own column.
fn transposed(width: usize, dword: usize, lane: usize, arg: &dyn Fn(usize, usize) -> u64) -> u64 {
    let element = |row: usize| {
        let bit = (16 * row + lane % 16) * width;
        arg(bit % 64 / 32, lane / 16 * 16 + bit / 64) >> (bit % 32) & ((1 << width) - 1)
    };
    (0..32 / width).map(|item| element(dword * 32 / width + item) << (item * width)).sum()
}
