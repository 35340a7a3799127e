use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::FloatFunction::{self, *};
use super::Format::{self, *};
use super::{FloatOperator, mode};

const KEEP: u64 = mode::DENORMALS;

fn evaluate(function: FloatFunction, format: Format, args: &[u64]) -> u64 {
    FloatOperator { function, format }.evaluate(std::array::from_fn(|at| args.get(at).copied().unwrap_or(0)))
}

#[test]
fn denormals_follow_the_mode() {
    assert_eq!(evaluate(Add, F32, &[1, 1, KEEP]), 2);
    assert_eq!(evaluate(Add, F32, &[0x40_0000, 0x40_0000, mode::INPUT_DENORMALS]), 0x80_0000);
    assert_eq!(evaluate(Add, F32, &[0x40_0000, 0x40_0000, mode::OUTPUT_DENORMALS]), 0);
    assert_eq!(evaluate(Multiply, F16, &[0x8400, 0x3800, mode::INPUT_DENORMALS]), 0x8000);
    assert_eq!(evaluate(FromUnsigned, F32, &[1, 0]), F32.one());
    assert_eq!(evaluate(Scale, F32, &[F32.one(), 1, 0]), 0x4000_0000);
}

#[test]
fn nans_and_zeros_in_extremes_and_clamps() {
    let (quiet, signalling) = (0x7fc0_0000, 0x7f80_0001);
    assert_eq!(evaluate(Min, F32, &[quiet, F32.one(), mode::IEEE]), F32.one());
    assert_eq!(evaluate(Max, F32, &[F32.one(), signalling, mode::IEEE]), quiet);
    assert_eq!(evaluate(Max, F32, &[F32.one(), signalling, 0]), F32.one());
    assert_eq!(evaluate(Min, F64, &[0, F64.sign(), 0]), F64.sign());
    assert_eq!(evaluate(Max, F16, &[0x8000, 0, 0]), 0);
    assert_eq!(evaluate(Clamp, F32, &[signalling, mode::DX10_CLAMP]), 0);
    assert_eq!(evaluate(Clamp, F32, &[signalling, 0]), quiet);
    assert_eq!(evaluate(Clamp, F16, &[0x7c00, 0]), 0x3c00);
}

#[test]
fn limits_of_conversions() {
    assert_eq!(evaluate(Convert(F16), F32, &[F32.encode(1e9), mode::TOWARD_ZERO]), 0x7bff);
    assert_eq!(evaluate(ToSigned, F32, &[F32.encode(-1e20), 0]), 0x8000_0000);
    assert_eq!(evaluate(Fraction, F32, &[F32.encode(-1e-20), 0]), F32.one() - 1);
    assert_eq!(evaluate(Exponent, F64, &[1, KEEP]) as i32, -1073);
    assert_eq!(evaluate(Mantissa, F64, &[1, KEEP]), 0.5f64.to_bits());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// The host rounds to nearest and the software in the other directions, so each checks the other.
    #[test]
    fn directed_roundings_enclose_the_nearest(a: u32, b: u32, c: u32) {
        for function in [Add, Multiply, MultiplyAdd] {
            let mut args = vec![u64::from(a), b.into(), c.into()];
            args.truncate(FloatOperator { function, format: F32 }.source_count());
            let [nearest, up, down] =
                [0, mode::UP, mode::DOWN].map(|rounding| evaluate(function, F32, &[&args[..], &[KEEP | rounding]].concat()));
            prop_assert!(nearest == up || nearest == down);
            prop_assert!(F32.is_nan(up) || (F32.decode(down) <= F32.decode(up) && (up ^ down == F32.sign() || up.abs_diff(down) <= 1)));
        }
    }
}
