//! What attributes, metadata and `llvm.assume` promise. LLVM has no generic opcodes for these, so the names are ours.

use super::elements::Args;
use super::{Reading, Wide};
use crate::lower::context::Context;

pub(super) fn lower(cx: Context, name: &str) -> Option<()> {
    let number = |index: usize| cx.inst.operands.get(index)?.as_imm();
    match name {
        "ASSUME" => cx.element(0, 0).map(|it| cx.requires(|| it.bits.bits(0, 1) & !it.poison)),
        // A condition under which LLVM's rules leave no doubt of what the function does.
        "EXPECT" => cx.element(0, 0).map(|it| cx.expects(|| it.bits.bits(0, 1))),
        // An address and the start of its object, then the most that it may lie beyond.
        "INSIDE" => {
            let (address, start, most) = (cx.element(0, 0)?.bits, cx.element(1, 0)?.bits, number(2)?);
            let width = address.width().min(start.width());
            cx.expects(|| {
                address.low(width).subtract(&start.low(width)).less(&start.low(width).number(most + 1), false)
            });
            Some(())
        }
        // A buffer pointer, and the bits that are clear in its offset and in its base.
        "BUFFER_ALIGNED" => {
            let (offset, base, clear) = (cx.slice(0, 0, 32)?.narrow()?, cx.slice(0, 32, 32)?.narrow()?, number(1)?);
            cx.expects(|| ((offset | base) & clear as u64).equals(0));
            Some(())
        }
        "FOREIGN" if cx.reading() == Reading::Compared => {
            cx.write_foreign(0, cx.slice(1, 0, cx.type_at(1)?.size())?, "a result")
        }
        _ => cx.for_each_element(|x| of_value(x, name)),
    }
}

fn of_value<'a>(x: &Args<'a>, name: &str) -> Option<Wide<'a>> {
    let numbers: Vec<i64> = x.cx.inst.operands.iter().filter_map(|operand| operand.as_imm()).collect();
    Some(match name {
        "FOREIGN" | "ARITHMETIC_FENCE" => x.get(0)?,
        "CALL_FLAGS" => match super::float::source(x, 0) {
            Some(result) => super::freedom::of_call(x, result).into(),
            None => x.get(0)?,
        },
        // An argument of a call with `nsz`. A proof passes it on as it is.
        "EITHER_ZERO" => match super::float::source(x, 0).filter(|_| x.cx.reading() == Reading::Freest) {
            Some(number) => number.bits.loosen(number.abs().bits.equals(0), number.format.sign()).into(),
            None => x.get(0)?,
        },
        "NOUNDEF" => {
            let value = x.peek(0)?;
            x.cx.requires(|| !value.poison);
            value.bits
        }
        "WITHIN" => {
            let value = x.get(0)?;
            let lies_in = |bounds: &[i64]| {
                let [start, end] = [bounds[0], bounds[1]].map(|bound| value.number(bound));
                value.subtract(&start).less(&end.subtract(&start), false)
            };
            x.spoil(|| !numbers.chunks_exact(2).fold(x.cx.never(), |any, bounds| any | lies_in(bounds)));
            value
        }
        "ALIGNED" => {
            let (value, zeros) = (x.get(0)?, numbers.first()?.checked_ilog2().filter(|&zeros| zeros > 0)?);
            x.spoil(|| !value.low(zeros).is_zero());
            value
        }
        "NOT_FPCLASS" => {
            let (value, classes) = (super::float::source(x, 0)?, *numbers.first()? as u64);
            x.spoil(|| value.is_in_classes(x.cx.constant(classes, 16)));
            value.bits.into()
        }
        _ => return None,
    })
}
