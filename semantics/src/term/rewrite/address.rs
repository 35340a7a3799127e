//! Finds the 64-bit sum in an address that was added up dword by dword.
//!
//! Registers keep the two dwords as they were computed. Only an address is regrouped, so that constants that were
//! added in different steps come together.

use super::{Rewrite, Term, Terms};
use crate::operator::Operator::{Add, Concat, Extract};

pub(super) const CARRY_CHAIN: &str = "carry_chain";

/// How many additions back an address is followed.
const DEPTH: u32 = 4;

impl Terms {
    /// `address`, with additions of constants by carry chains turned into 64-bit ones.
    pub fn regroup_address(&mut self, address: Term) -> Term {
        if self[address].width != 64 {
            return address;
        }
        let regrouped = self.regroup(address, DEPTH);
        if let Some(rewrites) = self.rewrites.as_mut().filter(|_| regrouped != address) {
            rewrites.push(Rewrite { rule: CARRY_CHAIN, from: address, to: regrouped });
        }
        regrouped
    }

    fn regroup(&mut self, sum: Term, depth: u32) -> Term {
        let (Some(base), offset) = self.base_and_offset(sum) else { return sum };
        let Some((inner, more)) = self.carried_constant(base).filter(|_| depth > 0) else { return sum };
        let (inner, offset) = (self.regroup(inner, depth - 1), self.constant(64, offset.wrapping_add(more)));
        self.binary(Add, inner, offset)
    }

    /// `(h + carry(l, c) + d) : (l + c)` as `h : l` and the constant `d : c`.
    fn carried_constant(&mut self, pair: Term) -> Option<(Term, u64)> {
        let [high, low] = [32, 0].map(|start| self.extract(pair, start, 32));
        self.as_applied::<2>(pair, Concat)?;
        let (high, upper) = self.base_and_offset(high);
        let [first, second] = self.as_applied(high?, Add)?;
        [(first, second), (second, first)].into_iter().find_map(|(base_high, carry)| {
            let [zeros, carry] = self.as_applied(carry, Concat)?;
            let [wide] = self.as_applied(carry, Extract(32))?;
            let (base_low, lower) = self.base_and_offset(wide);
            let base_low = self.extract(base_low?, 0, 32);
            let (widened, constant) = (self.zero_extend(base_low, 33), self.constant(33, lower));
            let is_carry =
                self.as_constant(zeros) == Some(0) && lower >> 32 == 0 && self.binary(Add, widened, constant) == wide;
            let constant = self.constant(32, lower);
            (is_carry && self.binary(Add, base_low, constant) == low)
                .then(|| (self.concat(base_high, base_low), upper << 32 | lower))
        })
    }
}
