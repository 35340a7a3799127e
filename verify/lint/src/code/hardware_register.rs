//! The hardware registers that `s_setreg` and `s_getreg` name, by their numbers.

use std::ops::Range;

use gcn_tv_mir::Role;

use super::Op;

pub(crate) const MODE: i64 = 1;
pub(crate) const STATUS: i64 = 2;
pub(crate) const TRAPSTS: i64 = 3;
/// From gfx12 on.
pub(crate) const STATE_PRIV: i64 = 4;
pub(crate) const FLAT_SCR_LO: i64 = 20;
/// From gfx12 on.
pub(crate) const SCHED_MODE: i64 = 26;

impl Op<'_> {
    /// The hardware register that `s_setreg` or `s_getreg` names.
    pub fn hardware_register(&self) -> i64 {
        self.imm(Role::Imm) & 63
    }

    /// The bits of that register that it names.
    pub fn hardware_bits(&self) -> Range<i64> {
        let (offset, size) = (self.imm(Role::Imm) >> 6 & 31, (self.imm(Role::Imm) >> 11 & 31) + 1);
        offset..offset + size
    }
}
