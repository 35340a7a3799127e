//! When a DPP move can merge into its user.
//!
//! The move gives an active lane one of three values: `old` where the row and bank masks disable the lane; else the
//! source lane's value; or, where there is no such lane, 0 under `bound_ctrl` and `old` without. A merged instruction
//! writes its own `old` wherever the move would have written the move's.

use super::integer::Binary;
use super::{Bits, Word};

/// The fields of a DPP move that decide which lanes get `old`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Controls<B> {
    pub row_mask: Word<B>,
    pub bank_mask: Word<B>,
    pub bound_ctrl: Word<B>,
}

impl<B: Bits> Controls<B> {
    /// Whether the masks enable every lane.
    pub fn enables_all(self) -> Word<B> {
        (self.row_mask & self.bank_mask & 15).is(15)
    }

    /// Whether no lane gets `old`. Any user then merges, with `bound_ctrl` set.
    pub fn ignores_old(self) -> Word<B> {
        self.enables_all() & self.bound_ctrl.is_not(0)
    }

    /// Whether `bound_ctrl` would give every lane the same as this constant `old` does.
    pub fn old_is_zero_fill(self, old: Word<B>) -> Word<B> {
        self.enables_all() & old.is(0)
    }
}

/// Whether `user` gives its `src1` when its `src0` is `old`. It then merges under any controls, with `src1` as `old`.
pub fn old_is_identity<B: Bits>(user: Binary, old: Word<B>) -> Word<B> {
    user.is_identity(0, old)
}
