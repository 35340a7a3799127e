//! Intrinsics across lanes that no one instruction stands for. LLVM has no generic opcodes for these.

use super::Wide;
use super::elements::Args;
use crate::lower::bits::Bits;
use crate::lower::context::Context;

pub(super) fn lower(cx: Context, name: &str) -> Option<()> {
    if name == "IN_ONE_WAVE" {
        // The work-items of a wave follow one another, from a multiple of its size on.
        let first = cx.element(0, 0)?.bits.narrow()? - cx.lane();
        cx.expects(|| {
            first.equals(first.at_lane(cx.first_lane().0)) & (first & u64::from(cx.wave_size() - 1)).equals(0)
        });
        return Some(());
    }
    cx.for_each_element(|x| operation(x, name))
}

fn operation<'a>(x: &Args<'a>, name: &str) -> Option<Wide<'a>> {
    let cx = x.cx;
    let lane = |index: Bits<'a>| {
        let lane = index & u64::from(cx.wave_size() - 1);
        if cx.reading().is_strict() {
            x.spoil(|| !cx.active().at_lane(lane) | !lane.equals(index));
        }
        lane
    };
    if name == "FROM_ACTIVE_LANE" {
        lane(x.get(1)?.narrow()?);
        return x.get(0);
    }
    let operator = name.strip_prefix("WAVE_")?;
    let value = cx.settled(x.peek(0)?).narrow()?;
    if operator == "SHUFFLE" {
        let from = lane(x.get(1)?.narrow()?);
        return Some(cx.active().at_lane(from).select(value.at_lane(from), 0).into());
    }
    let least = 1 << (value.width - 1);
    let (neutral, combine): (u64, fn(Bits<'a>, Bits<'a>) -> Bits<'a>) = match operator.strip_prefix("REDUCE_")? {
        "ADD" => (0, |a, b| a + b),
        "SUB" => (0, |a, b| a - b),
        "AND" => (u64::MAX, |a, b| a & b),
        "OR" => (0, |a, b| a | b),
        "XOR" => (0, |a, b| a ^ b),
        "UMIN" => (u64::MAX, |a, b| a.min(b, false)),
        "UMAX" => (0, |a, b| a.max(b, false)),
        "MIN" => (least - 1, |a, b| a.min(b, true)),
        "MAX" => (least, |a, b| a.max(b, true)),
        _ => return None,
    };
    let own = cx.active().select(value, neutral);
    let lanes = (0..cx.wave_size()).map(|lane| own.at_lane(cx.constant(lane.into(), 32)));
    Some(lanes.fold(cx.constant(neutral, value.width), combine).into())
}
