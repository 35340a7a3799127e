//! The lemmas of `si-load-store-opt`.

use gcn_tv_mir::Generation;
use gcn_tv_optimizer::arithmetic::address::{PairForm, adjacent, channel_union, join, lds_pair, offset_from};
use gcn_tv_optimizer::arithmetic::format::merged;

use super::symbol::{Value, any};
use super::{Case, Lemma};
use crate::sweep::choices::Choices;
use crate::sweep::formats::formats;

const PASS: &str = "si-load-store-opt";

pub(super) const LEMMAS: &[Lemma] = &[
    Lemma {
        pass: PASS,
        name: "lds-offsets",
        rules: &["lds-pair", "lds-stride64", "lds-rebase"],
        statement: "both fields fit 8 bits, and with the new base reach the two original addresses, which do not \
                    overlap",
        case: lds_offsets,
    },
    Lemma {
        pass: PASS,
        name: "widths",
        rules: &["scalar", "buffer", "typed-buffer", "flat"],
        statement: "each byte of the merged access is a byte of exactly one of the two, at the same place in its data",
        case: widths,
    },
    Lemma {
        pass: PASS,
        name: "formats",
        rules: &["typed-buffer"],
        statement: "the merged format has the components of both accesses, of the same size and kind",
        case: typed,
    },
    Lemma {
        pass: PASS,
        name: "channels",
        rules: &["image"],
        statement: "each channel lands in the merged result where the copies out of it expect",
        case: channels,
    },
    Lemma {
        pass: PASS,
        name: "promotion",
        rules: &["promote-offset"],
        statement: "the shared base plus the signed field is the address that the carry chain and the old offset gave",
        case: promotion,
    },
];

fn lds_offsets(choices: &mut Choices) -> Option<Case> {
    let (bytes, form) = (choices.of([4, 8]), choices.of(PairForm::ALL));
    let offsets = [any("low"), any("high")];
    let pair = lds_pair(offsets[0], offsets[1], bytes, form);
    let unit = u64::from(bytes) * if form.stride64 { 64 } else { 1 };
    let reaches = |index: usize| {
        let field = pair.value.fields[index];
        field.below(256) & (pair.value.base + field.low(8) * unit).is(offsets[index])
    };
    let apart = (offsets[1] - offsets[0]).below(u64::from(bytes)).is(0);
    let base_is_sound = if form.rebased { pair.value.base.below(1 << 16) } else { pair.value.base.is(0) };
    let claim = reaches(0) & reaches(1) & apart & base_is_sound;
    Some(Case { label: format!("{bytes} bytes, {form:?}"), premise: pair.condition, claim })
}

fn widths(choices: &mut Choices) -> Option<Case> {
    let alignment = choices.of([1, 2, 4]);
    // Distances from `low` stand for any values just as well, and spare the solver most of the carries.
    let (low, distance, place) = (any("low"), any("distance"), any("place"));
    let high = low + distance;
    let lengths = [any("low_length").low(8), any("high_length").low(8)];
    let in_high = place - distance;
    let [of_low, of_high] = [place.below(lengths[0]), in_high.below(lengths[1])];
    let claim = place.below(lengths[0] + lengths[1]).is(of_low + of_high)
        & of_high.select(place.is(lengths[0] + in_high), 1)
        & (low & (alignment - 1)).is(0);
    Some(Case { label: format!("aligned to {alignment}"), premise: adjacent(low, lengths[0], high, alignment), claim })
}

fn typed(choices: &mut Choices) -> Option<Case> {
    let generation = choices.of([Generation::Gfx9, Generation::Gfx10, Generation::Gfx11, Generation::Gfx12]);
    let (bytes, counts) = (choices.of([1, 2, 4]), [choices.of([1, 2, 3]), choices.of([1, 2, 3])]);
    let codes = [any("low_format"), any("high_format")];
    let both = merged(generation, bytes, codes, counts);
    let all = formats(generation);
    let code_of =
        |components, kind| all.iter().find(|it| (it.components, it.bytes, it.kind) == (components, bytes, kind));
    let agree_on = |kind| {
        let wanted = [(codes[0], counts[0]), (codes[1], counts[1]), (both.value, counts[0] + counts[1])];
        wanted
            .into_iter()
            .try_fold(Value::from(1), |all, (code, components)| Some(all & code.is(code_of(components, kind)?.code)))
    };
    let claim = (0..8).filter_map(agree_on).fold(Value::from(0), |any, this| any | this);
    Some(Case { label: format!("{generation:?}, {counts:?} of {bytes} bytes"), premise: both.condition, claim })
}

fn channels(choices: &mut Choices) -> Option<Case> {
    let channel = choices.below(4) as u64;
    let (low, high) = (any("low"), any("high"));
    let both = channel_union(low, high);
    let has = |mask: Value| (mask >> channel) & 1;
    // A result holds the enabled channels in order, with no gaps.
    let count_below = |mask: Value, end| (0..end).fold(Value::from(0), |sum, bit| sum + ((mask >> bit) & 1));
    let place = count_below(both.value, channel);
    let claim = both.value.below(16)
        & has(both.value).is(has(low) + has(high))
        & has(low).select(place.is(count_below(low, channel)), 1)
        & has(high).select(place.is(count_below(low, 4) + count_below(high, channel)), 1);
    Some(Case { label: format!("channel {channel}"), premise: both.condition, claim })
}

fn promotion(choices: &mut Choices) -> Option<Case> {
    let (low, high) = (any("low_constant"), any("high_constant"));
    let Some(bits) = choices.of([None, Some(12), Some(13), Some(24)]) else {
        let base = any("base");
        let low_sum = base.low(32) + low.low(32);
        let high_sum = (base >> 32) + high.low(32) + (low_sum >> 32);
        let claim = (low_sum.low(32) | (high_sum << 32)).is(base + join(low, high));
        return Some(Case { label: "the carry chain".into(), premise: 1.into(), claim });
    };
    let (anchor, offset) = (any("anchor"), any("offset"));
    let field = offset_from(anchor, join(low, high), offset, bits);
    let claim = (anchor + field.value.signed(bits)).is(join(low, high) + offset);
    Some(Case { label: format!("a field of {bits} bits"), premise: field.condition, claim })
}
