//! Immediates: their parts, splats, and packed 16-bit pairs.

use super::{Bits, Guarded, Word};

/// The `bits` bits of `value` from bit `first` on, extended with their sign as MIR spells an immediate.
pub fn part<B: Bits>(value: Word<B>, first: u32, bits: u32) -> Word<B> {
    (value >> u64::from(first)).signed(bits)
}

/// The element of `element_dwords`, 1 or 2, that repeats to fill a tuple with these dwords.
pub fn splat<B: Bits>(dwords: &[Word<B>], element_dwords: usize) -> Guarded<B, Word<B>> {
    let element = |chunk: &[Word<B>]| match *chunk {
        [low, high] => super::address::join(low, high),
        _ => chunk[0].signed(32),
    };
    let whole = !dwords.is_empty() && dwords.len().is_multiple_of(element_dwords);
    let mut elements = dwords.chunks(element_dwords).map(element);
    let first = elements.next().unwrap_or(0.into());
    elements.fold(Word::from(u64::from(whole)), |all, next| all & next.is(first)).allows(first)
}

/// A constant as a packed 16-bit source.
#[derive(Clone, Copy, Debug)]
pub struct Packed<B> {
    /// Its 32 bits.
    pub value: Word<B>,
    /// `op_sel` and `op_sel_hi`: whether the low and the high operation read the high half.
    pub selects: [bool; 2],
}

impl<B: Bits> Packed<B> {
    fn halves(self) -> [Word<B>; 2] {
        self.selects.map(|high| (self.value >> if high { 16 } else { 0 }).low(16))
    }

    /// Other ways to give both operations the same halves. One of them may be an inline constant.
    pub fn spellings(self) -> [Guarded<B, Self>; 5] {
        let [low, high] = self.halves();
        let always = Word::from(1);
        let spelled = |value: Word<B>, selects| Self { value: value.signed(32), selects };
        [
            always.allows(spelled(low | (high << 16), [false, true])),
            low.is(high).allows(spelled(low, [false, false])),
            low.is(high).allows(spelled(low.signed(16), [false, false])),
            low.is(high).allows(spelled(low << 16, [true, true])),
            always.allows(spelled(high | (low << 16), [true, false])),
        ]
    }

    /// The source that gives each operation the negated integer, which turns an addition into a subtraction.
    pub fn negated(self) -> Self {
        let [low, high] = self.halves().map(|half| (!half + 1).low(16));
        Self { value: low | (high << 16), selects: [false, true] }
    }
}
