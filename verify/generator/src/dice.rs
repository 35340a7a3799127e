//! The source of every choice.

use arbitrary::Unstructured;

/// Choices that come from a fuzzer's bytes while they last, and then from a sequence that those bytes seed.
///
/// So a fuzzer steers the choices one by one, and yet its shortest input gives a whole function.
pub struct Dice<'a> {
    bytes: Unstructured<'a>,
    state: u64,
}

impl<'a> Dice<'a> {
    /// Choices that `bytes` steer.
    pub fn new(bytes: &'a [u8]) -> Self {
        let state = bytes.iter().fold(0, |state, &byte| mix(state ^ u64::from(byte)));
        Self { bytes: Unstructured::new(bytes), state }
    }

    /// Choices that `seed` fixes.
    pub fn seeded(seed: u64) -> Self {
        Self { bytes: Unstructured::new(&[]), state: mix(seed) }
    }

    /// Any 64 bits.
    pub fn bits(&mut self) -> u64 {
        if self.bytes.len() >= 8 { self.bytes.arbitrary().unwrap_or(0) } else { self.next() }
    }

    /// A number below `bound`, or 0 if there is none.
    pub fn below(&mut self, bound: usize) -> usize {
        match bound {
            0 | 1 => 0,
            _ if self.bytes.is_empty() => (self.next() % bound as u64) as usize,
            _ => self.bytes.choose_index(bound).unwrap_or(0),
        }
    }

    /// True `odds` times in a hundred.
    pub fn percent(&mut self, odds: usize) -> bool {
        self.below(100) < odds
    }

    /// One of `items`.
    ///
    /// # Panics
    /// If there is none.
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// One of `items`, if there is any.
    pub fn choose<'t, T>(&mut self, items: &'t [T]) -> Option<&'t T> {
        items.get(self.below(items.len()))
    }

    /// One of `items`, most often one of the last.
    pub(crate) fn recent<'t, T>(&mut self, items: &'t [T]) -> Option<&'t T> {
        let span = self.pick(&[1, 1, 2, 4, items.len()]);
        self.choose(&items[items.len().saturating_sub(span)..])
    }

    /// One of `items`, as often as its weight says.
    pub(crate) fn weighted<T: Copy>(&mut self, items: &[(usize, T)]) -> T {
        let mut rest = self.below(items.iter().map(|item| item.0).sum());
        let found = items.iter().find(|item| rest.checked_sub(item.0).map(|left| rest = left).is_none());
        found.unwrap_or(&items[0]).1
    }

    fn next(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        mix(self.state)
    }
}

/// The finalizer of SplitMix64, with 1 added on the way so that 0 does not stay 0.
fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_add(1).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
