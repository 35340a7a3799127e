//! The formats of typed buffer accesses.
//!
//! In every numbering, a format whose components are alike is a first code for its shape plus a code for its numeric
//! kind, and the kinds of one component size are numbered alike for every count.

use gcn_tv_mir::Generation;

use super::{Bits, Guarded, Word};

/// The first code of the formats with 1 to 4 components, or 0 where there is none, and the codes of their kinds.
fn shapes(generation: Generation, component_bytes: u32) -> ([u64; 4], &'static [u64]) {
    let gfx10 = generation == Generation::Gfx10;
    match (generation >= Generation::Gfx10, component_bytes) {
        (false, 1) => ([1, 3, 0, 10], &[0, 16, 32, 48, 64, 80]),
        (false, 2) => ([2, 5, 0, 12], &[0, 16, 32, 48, 64, 80, 112]),
        (false, 4) => ([4, 11, 13, 14], &[64, 80, 112]),
        (true, 1) => ([1, 14, 0, if gfx10 { 56 } else { 42 }], &[0, 1, 2, 3, 4, 5]),
        (true, 2) => ([7, 23, 0, if gfx10 { 65 } else { 51 }], &[0, 1, 2, 3, 4, 5, 6]),
        (true, 4) => (if gfx10 { [20, 62, 72, 75] } else { [20, 48, 58, 61] }, &[0, 1, 2]),
        _ => ([0; 4], &[]),
    }
}

/// The format of one access that does the work of two, which move `counts` components of `component_bytes` each.
///
/// Each format must have exactly the components that its opcode moves: a missing one reads as a constant, and a
/// surplus one would shift the second access's.
pub fn merged<B: Bits>(
    generation: Generation,
    component_bytes: u32,
    formats: [Word<B>; 2],
    counts: [u32; 2],
) -> Guarded<B, Word<B>> {
    let (first_codes, kinds) = shapes(generation, component_bytes);
    let first_code = |count: u32| first_codes.get((count as usize).wrapping_sub(1)).copied().unwrap_or(0);
    let [low, high, both] = [counts[0], counts[1], counts[0] + counts[1]].map(first_code);
    let kind = formats[0] - low;
    let is_kind = kinds.iter().fold(Word::from(0), |any, &code| any | kind.is(code));
    let exist = u64::from(low != 0 && high != 0 && both != 0);
    (is_kind & formats[1].is(kind + high) & exist).allows(kind + both)
}

/// The size of a format whose components are alike.
pub(crate) fn bytes(generation: Generation, format: u64) -> Option<u32> {
    [1, 2, 4].into_iter().find_map(|component_bytes| {
        let (first_codes, kinds) = shapes(generation, component_bytes);
        let count = first_codes.iter().position(|&first| first != 0 && kinds.contains(&format.wrapping_sub(first)))?;
        Some(component_bytes * (count as u32 + 1))
    })
}
