//! Sets of the parts of a register, and how copies carry them. Bit `n` stands for the 16-bit half `n`.

use super::{Bits, Word};

/// The set of `halves` halves that starts at `first`.
pub fn span<B: Bits>(first: Word<B>, halves: Word<B>) -> Word<B> {
    ((Word::from(1) << halves) - 1) << first
}

/// A run of halves that an instruction copies from a source into its result.
#[derive(Clone, Copy, Debug)]
pub struct Transfer<B> {
    /// Where it starts in the source.
    pub from: Word<B>,
    /// Where it starts in the result.
    pub to: Word<B>,
    /// Its length.
    pub halves: Word<B>,
    /// The parts of the result that another source overwrites.
    pub hidden: Word<B>,
}

impl<B: Bits> Transfer<B> {
    /// The parts of the result that come from the parts `source`.
    pub fn forward(self, source: Word<B>) -> Word<B> {
        ((source >> self.from) << self.to) & self.visible()
    }

    /// The parts of the source that the parts `result` come from.
    pub fn backward(self, result: Word<B>) -> Word<B> {
        ((result & self.visible()) >> self.to) << self.from
    }

    fn visible(self) -> Word<B> {
        span(self.to, self.halves) & !self.hidden
    }
}
