//! The solver's meaning of each operator is the one that the concrete interpreter uses.

use gcn_tv_semantics::float::{FloatFunction, FloatOperator, Format, mode};
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::term::Terms;

use super::{Answer, Dice, decide};

/// Checks that the solver finds exactly the evaluated result, but for the sign and payload of a NaN.
fn assert_agrees(operator: Operator, width: u8, args: &[(u8, u64)]) {
    let mut terms = Terms::new(64, None);
    let constants: Vec<_> = args.iter().map(|&(width, bits)| terms.constant(width, bits)).collect();
    let mut applied = terms.verbatim(operator, width, &constants);
    let mut expected =
        operator.evaluate(width, args[0].0, std::array::from_fn(|at| args.get(at).map_or(0, |arg| arg.1)));
    if let Operator::Float(float) = operator
        && let Some(format) = float.result_format().filter(|format| format.is_nan(expected))
    {
        expected = format.infinity() | format.quiet();
        let mask = terms.constant(width, expected);
        applied = terms.verbatim(Operator::And, width, &[applied, mask]);
    }
    let [right, wrong] = [expected, expected ^ 1].map(|bits| terms.constant(width, bits));
    assert_eq!(decide(&terms, &[], [applied, right]), Answer::Holds, "{operator:?} of {args:x?}");
    assert_eq!(decide(&terms, &[], [applied, wrong]), Answer::Fails, "{operator:?} of {args:x?}");
}

#[test]
fn integer_operators_agree() {
    use Operator::*;
    let mut dice = Dice(1);
    for width in [8, 32, 64, 16, 32, 33] {
        let mut source = || (width, dice.bits(width));
        for operator in [And, Or, Xor, Add, Subtract, Multiply, ShiftLeft, ShiftRight, ShiftRightSigned] {
            assert_agrees(operator, width, &[source(), source()]);
        }
        for operator in [Equal, Less, LessSigned] {
            assert_agrees(operator, 1, &[source(), source()]);
        }
        for operator in [Not, CountOnes, LeadingZeros, TrailingZeros, Reverse] {
            assert_agrees(operator, width, &[source()]);
        }
        assert_agrees(Select, width, &[(1, u64::from(width > 16)), source(), source()]);
        assert_agrees(Extract(3), 4, &[source()]);
        assert_agrees(SignExtend, 64, &[source()]);
        assert_agrees(Concat, width.min(32) + 4, &[(width.min(32), source().1 & 0xff), (4, 9)]);
    }
}

#[test]
fn float_operators_agree() {
    use FloatFunction::*;
    let mut dice = Dice(2);
    let functions = [Add, Multiply, Min, Max, Clamp, Less, Equal, Convert(Format::F16), FromSigned, FromUnsigned];
    for function in functions.into_iter().cycle().take(functions.len() * 24) {
        let format = dice.pick(&[Format::F16, Format::F32, Format::F64]);
        let operator = FloatOperator { function, format };
        let smallest_normal = 1 << format.fraction_width();
        let nans = [format.infinity() | 1, format.infinity() | format.quiet()];
        let corners =
            [0, 1, smallest_normal, format.encode(0.5), format.encode(1.5), format.infinity(), nans[0], nans[1]];
        let mut args: Vec<(u8, u64)> = (0..operator.source_count())
            .map(|index| match index < operator.float_source_count() {
                true => (format.width(), dice.pick(&corners) | dice.pick(&[0, format.sign()])),
                false => (32, dice.bits(32)),
            })
            .collect();
        args.push((mode::WIDTH, dice.roll() & 0x3f));
        assert_agrees(Operator::Float(operator), operator.result_format().map_or(1, Format::width), &args);
    }
}
