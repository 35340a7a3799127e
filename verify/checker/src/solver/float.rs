//! What IEEE 754 says of the floating-point operators, for the few queries that need it.
//!
//! An operator stays a call of an unknown function, and a condition ties the call to its sources. Of a NaN the
//! condition says only that it is quiet.

use gcn_tv_semantics::float::{FloatFunction, FloatOperator, Format, mode};

use super::encode::{bit, literal};

/// A condition on `result`, the bits of `operator` on `args` under `mode`, if the operator has one.
pub(super) fn define(operator: FloatOperator, mode: u64, args: &[String], result: &str) -> Option<String> {
    let source = Sort(operator.format);
    let keeps_input = mode & mode::INPUT_DENORMALS != 0;
    let bits = |index: usize| if keeps_input { args[index].clone() } else { source.flush(&args[index]) };
    let number = |index: usize| source.number(&bits(index));
    let rounding = ["RNE", "RTP", "RTN", "RTZ"][(mode & mode::ROUNDING) as usize];
    let Some(target) = operator.result_format().map(Sort) else {
        let relation = match operator.function {
            FloatFunction::Less => "fp.lt",
            FloatFunction::Equal => "fp.eq",
            _ => return None,
        };
        return Some(format!("(= {result} {})", bit(&format!("({relation} {} {})", number(0), number(1)))));
    };
    let value = match operator.function {
        FloatFunction::Add => format!("(fp.add {rounding} {} {})", number(0), number(1)),
        FloatFunction::Multiply => format!("(fp.mul {rounding} {} {})", number(0), number(1)),
        FloatFunction::Convert(_) => format!("((_ to_fp {}) {rounding} {})", target.dimensions(), number(0)),
        FloatFunction::FromSigned => format!("((_ to_fp {}) {rounding} {})", target.dimensions(), args[0]),
        FloatFunction::FromUnsigned => format!("((_ to_fp_unsigned {}) {rounding} {})", target.dimensions(), args[0]),
        FloatFunction::Min | FloatFunction::Max => {
            let larger = operator.function == FloatFunction::Max;
            source.number(&source.extreme(&bits(0), &bits(1), mode & mode::IEEE != 0, larger))
        }
        FloatFunction::Clamp => {
            let [zero, one] = [0, source.0.encode(1.0)].map(|bits| source.number(&source.literal(bits)));
            let of_nan = if mode & mode::DX10_CLAMP == 0 { "x" } else { &zero };
            let clamped = format!("(ite (fp.gt x {one}) {one} (ite (fp.gt x {zero}) x {zero}))");
            format!("(let ((x {})) (ite (fp.isNaN x) {of_nan} {clamped}))", number(0))
        }
        _ => return None,
    };
    let mut exact = format!("(= {} r)", target.number(result));
    if mode & mode::OUTPUT_DENORMALS == 0 {
        let zero = format!("(ite (fp.isNegative r) {} {})", target.literal(target.0.sign()), target.literal(0));
        exact = format!("(ite (fp.isSubnormal r) (= {result} {zero}) {exact})");
    }
    Some(format!("(let ((r {value})) (ite (fp.isNaN r) {} {exact}))", target.is_quiet_nan(result)))
}

/// A format, as the solver spells it.
#[derive(Clone, Copy)]
struct Sort(Format);

impl Sort {
    fn dimensions(self) -> String {
        format!("{} {}", self.0.width() - self.0.fraction_width() - 1, self.0.fraction_width() + 1)
    }

    fn literal(self, bits: u64) -> String {
        literal(bits, self.0.width())
    }

    fn number(self, bits: &str) -> String {
        format!("((_ to_fp {}) {bits})", self.dimensions())
    }

    fn masked(self, bits: &str, mask: u64) -> String {
        format!("(bvand {bits} {})", self.literal(mask))
    }

    fn flush(self, bits: &str) -> String {
        let (exponent, sign) = (self.masked(bits, self.0.infinity()), self.masked(bits, self.0.sign()));
        format!("(ite (= {exponent} {}) {sign} {bits})", self.literal(0))
    }

    fn quiet_nan(self) -> u64 {
        self.0.infinity() | self.0.quiet()
    }

    fn is_nan(self, bits: &str) -> String {
        format!("(bvugt {} {})", self.masked(bits, self.0.sign() - 1), self.literal(self.0.infinity()))
    }

    fn is_quiet_nan(self, bits: &str) -> String {
        format!("(= {} {})", self.masked(bits, self.quiet_nan()), self.literal(self.quiet_nan()))
    }

    /// The bits of the larger or the smaller of `a` and `b`.
    fn extreme(self, a: &str, b: &str, ieee: bool, larger: bool) -> String {
        let signals = |bits| format!("(and {} (not {}))", self.is_nan(bits), self.is_quiet_nan(bits));
        // Sign and magnitude as one ordered integer, with -0 below +0.
        let (zero, magnitude) = (self.literal(0), self.literal(self.0.sign() - 1));
        let rank = |bits| format!("(ite (bvslt {bits} {zero}) (bvxor {bits} {magnitude}) {bits})");
        let b_wins = format!("({} {} {})", if larger { "bvsgt" } else { "bvslt" }, rank("b"), rank("a"));
        let mut choice = format!("(ite (or {} (and (not {}) {b_wins})) b a)", self.is_nan("a"), self.is_nan("b"));
        if ieee {
            choice =
                format!("(ite (or {} {}) {} {choice})", signals("a"), signals("b"), self.literal(self.quiet_nan()));
        }
        format!("(let ((a {a}) (b {b})) {choice})")
    }
}
