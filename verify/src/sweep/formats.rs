//! The formats of typed buffers, listed in the order of the manuals' tables, apart from the optimizer's arithmetic.

use gcn_tv_mir::Generation;

/// A format whose components are all alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Format {
    pub code: u64,
    pub components: u32,
    pub bytes: u32,
    /// UNORM, SNORM, USCALED, SSCALED, UINT, SINT and FLOAT are 0 to 5 and 7.
    pub kind: u64,
}

/// The number of components and the bytes of each, by data format. Packed layouts such as `10_11_11` have no bytes.
const LAYOUTS: [(u32, u32); 14] =
    [(1, 1), (1, 2), (2, 1), (1, 4), (2, 2), (3, 0), (3, 0), (4, 0), (4, 0), (4, 1), (2, 4), (4, 2), (3, 4), (4, 4)];

pub(super) fn formats(generation: Generation) -> Vec<Format> {
    let mut all = Vec::new();
    for (data_format, (components, bytes)) in (1..).zip(LAYOUTS) {
        let kinds: &[u64] = match (bytes, data_format) {
            (4, _) => &[4, 5, 7],
            (0, 6 | 7) if generation >= Generation::Gfx11 => &[7],
            (0, 8) if generation >= Generation::Gfx11 => &[0, 1, 4, 5],
            (2, _) | (0, 6 | 7) => &[0, 1, 2, 3, 4, 5, 7],
            _ => &[0, 1, 2, 3, 4, 5],
        };
        for &kind in kinds {
            // From gfx10 on, the pairs that exist are simply counted.
            let code = if generation >= Generation::Gfx10 { all.len() as u64 + 1 } else { data_format | kind << 4 };
            all.push(Format { code, components, bytes, kind });
        }
    }
    all.retain(|format| format.bytes > 0);
    all
}
