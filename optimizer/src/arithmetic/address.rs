//! Offsets of merged and rebased memory accesses.

use super::{Bits, Guarded, Word};

/// Which form of `DS_READ2` or `DS_WRITE2` to aim for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PairForm {
    /// The offset fields count 64 elements: the `ST64` opcodes.
    pub stride64: bool,
    /// A constant is added to the address register first.
    pub rebased: bool,
}

impl PairForm {
    /// Every form, the cheapest first.
    pub const ALL: [Self; 4] = [
        Self { stride64: true, rebased: false },
        Self { stride64: false, rebased: false },
        Self { stride64: true, rebased: true },
        Self { stride64: false, rebased: true },
    ];
}

/// The constants of a paired LDS access.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pair<B> {
    /// The bytes to add to the address register.
    pub base: Word<B>,
    /// `offset0` and `offset1`.
    pub fields: [Word<B>; 2],
}

/// Pairs two LDS accesses of `bytes` each, 4 or 8, at the 16-bit byte offsets `low` and `high`.
pub fn lds_pair<B: Bits>(low: Word<B>, high: Word<B>, bytes: u32, form: PairForm) -> Guarded<B, Pair<B>> {
    let shift = u64::from(bytes.trailing_zeros()) + if form.stride64 { 6 } else { 0 };
    let base = if form.rebased { shared_base(low, high, shift) } else { 0.into() };
    let fields = [low, high].map(|offset| (offset - base) >> shift);
    let reaches = |field: Word<B>, offset| field.below(256) & (base + (field << shift)).is(offset);
    let aligned = ((low | high) & u64::from(bytes - 1)).is(0);
    (low.below(high) & high.below(1 << 16) & aligned & reaches(fields[0], low) & reaches(fields[1], high))
        .allows(Pair { base, fields })
}

/// The roundest base that reaches both offsets in steps of `1 << shift`. Neighbouring pairs then tend to share it.
fn shared_base<B: Bits>(low: Word<B>, high: Word<B>, shift: u64) -> Word<B> {
    let within_step = low & ((1 << shift) - 1);
    (shift..=16).fold(low, |best, cleared| {
        let rounder = (low >> cleared << cleared) | within_step;
        ((high - rounder) >> shift).below(256).select(rounder, best)
    })
}

/// Whether an access of `length` units at offset `low` ends where another starts at `high`, with `low` a multiple of
/// `alignment`, a power of two. The merged access then starts at `low`.
pub fn adjacent<B: Bits>(low: Word<B>, length: Word<B>, high: Word<B>, alignment: u64) -> Word<B> {
    (low + length).is(high) & (low & (alignment - 1)).is(0)
}

/// Merges the `dmask`s of two image accesses. The result has the channels of `low` first, then those of `high`.
pub fn channel_union<B: Bits>(low: Word<B>, high: Word<B>) -> Guarded<B, Word<B>> {
    let first_of_high = high & (!high + 1);
    (low.is_not(0) & low.below(first_of_high) & high.below(16)).allows(low | high)
}

/// The 64-bit constant that a carry chain adds with these two 32-bit immediates.
pub fn join<B: Bits>(low: Word<B>, high: Word<B>) -> Word<B> {
    low.low(32) | (high << 32)
}

/// The immediate offset, in a signed field of `bits`, that leads from `base + anchor` to `base + constant + offset`.
pub fn offset_from<B: Bits>(anchor: Word<B>, constant: Word<B>, offset: Word<B>, bits: u32) -> Guarded<B, Word<B>> {
    let distance = constant + offset - anchor;
    distance.signed(bits).is(distance).allows(distance)
}
