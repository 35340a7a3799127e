//! Floating-point operations of the IR that no instruction has. They round to nearest.

use crate::float::{Format, mode};

/// An operation whose result is known to the bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exact {
    /// `a / b`, after a mode.
    Quotient,
    /// `sqrt(a)`, after a mode.
    Root,
    /// The number that an integer of two limbs stands for.
    FromInteger {
        /// Whether the integer is.
        signed: bool,
    },
    /// The limbs of `a`, rounded toward zero.
    ToInteger {
        /// Whether the integer is.
        signed: bool,
    },
}

impl Exact {
    pub(super) fn evaluate(self, format: Format, result: u32, arg: impl Fn(usize) -> u64) -> u64 {
        let kept = |bits, flag| if arg(0) & flag == 0 { format.flush(bits) } else { bits };
        let source = |index| format.decode(kept(arg(index), mode::INPUT_DENORMALS));
        // A double has more than twice the digits of the other formats, so rounding to it first changes nothing.
        let rounded = |value: f64| kept(format.encode(value), mode::OUTPUT_DENORMALS);
        match self {
            Self::Quotient => rounded(source(1) / source(2)),
            Self::Root => rounded(source(1).sqrt()),
            Self::FromInteger { signed } => {
                let whole = u128::from(arg(1)) << 64 | u128::from(arg(0));
                let magnitude = if signed { (whole as i128).unsigned_abs() } else { whole };
                let sign = if magnitude == whole && !(signed && whole >> 127 == 1) { 0 } else { format.sign() };
                // The bits that a double has no room for count as one, so that only the last step rounds.
                let dropped =
                    if format == Format::F64 { 0 } else { (128 - magnitude.leading_zeros()).saturating_sub(53) };
                let sticky = u128::from(magnitude.trailing_zeros() < dropped);
                sign | format.encode(((magnitude >> dropped | sticky) << dropped) as f64)
            }
            Self::ToInteger { signed } => {
                let value = format.decode(arg(0));
                (if signed { value as i128 as u128 } else { value as u128 } >> (64 * result)) as u64
            }
        }
    }
}
