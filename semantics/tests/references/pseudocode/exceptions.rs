//! Where the pseudocode is not the last word, and why.

use super::value::Value;

/// Whether the manuals say in words that each step of the operation flushes denormals.
pub fn flushes(operation: &str) -> bool {
    operation.starts_with("V_MAD") || operation.starts_with("V_MAC")
}

/// Why the pseudocode of `operation` does not hold for these sources, with `condition` as the lane's bit of VCC.
pub fn reason(operation: &str, sources: &[Value], condition: bool) -> Option<&'static str> {
    let (stem, a) = (operation[2..].rsplit_once('_')?.0, *sources.first()?);
    let bias = || (1 << (a.width - a.fraction_width() - 2)) - 1;
    Some(match stem {
        "RNDNE" if a.number().abs() <= 0.5 || a.exponent_field() >= bias() + i128::from(a.fraction_width()) => {
            "`floor(x + 0.5)` rounds twice and loses -0; the text asks for the nearest even integer"
        }
        "FRACT" if Value::float(a.number() - a.number().floor(), a.width).number() == 1.0 => {
            "the text says that the result is clamped below 1"
        }
        "FREXP_MANT" | "FREXP_EXP_I32" | "FREXP_EXP_I16" if a.exponent_field() == 0 => {
            "`exponent` and `mantissa` leave zeros and denormals open; the text refers to C's `frexp`"
        }
        "LDEXP" if sources[1].reinterpret('I', sources[1].width).bits.abs() >= bias() => {
            "`2 ** n` overflows by itself; the text refers to C's `ldexp`"
        }
        "DIV_FMAS" if condition => {
            "a constant scale cannot undo `V_DIV_SCALE`, which scales both huge and tiny quotients"
        }
        "DIV_FIXUP" if a.width > 16 && a.number().is_nan() => {
            "the test for overflow names the divisor, where it can never hold; the quotient is meant"
        }
        "MED3" if a.is_float && sources.iter().filter(|source| source.number() == 0.0).count() > 1 => {
            "`==` takes -0 for +0, so that the order of the sources would matter; the text asks for the median"
        }
        _ => return None,
    })
}
