//! Whether the accesses that met at one byte were allowed to, by what the input function says of them.

use gcn_tv_semantics::concrete::{Accessed, Site};
use rustc_hash::FxHashMap;

use crate::side::{Iterations, Side};

/// The most pairs of accesses that are compared for one run. Their number is quadratic, and must not outlast the time
/// limit. Past it an access counts as a breach, so the run is tried again with fewer lanes.
const MAX_COMPARISONS: usize = 1 << 21;

/// Checks the bytes of one run, one after another.
pub(super) struct Sharing<'a> {
    side: Side<'a>,
    /// By site, and whether it stores, the last byte that it has touched.
    visited: FxHashMap<(Site, bool), usize>,
    /// The number of the byte that is being checked, from 1.
    byte: usize,
    comparisons: usize,
}

impl<'a> Sharing<'a> {
    pub fn new(side: Side<'a>) -> Self {
        Self { side, visited: FxHashMap::default(), byte: 0, comparisons: 0 }
    }

    /// The first of a byte's accesses that the function says cannot share it. `changes` says that others write it.
    pub fn first_breach<'r>(
        &mut self,
        accesses: impl Iterator<Item = &'r Accessed>,
        changes: bool,
    ) -> Option<&'r Accessed> {
        self.byte += 1;
        let mut earlier: Vec<(usize, bool, Site)> = Vec::new();
        let mut is_written = changes;
        for access in accesses {
            let (said, source) = (self.side.access(access.site), self.side.source);
            if is_written && said.is_unclobbered {
                return Some(access);
            }
            is_written |= access.is_store;
            if self.visited.insert((access.site, access.is_store), self.byte) == Some(self.byte) {
                continue;
            }
            self.comparisons += earlier.len();
            let is_kept_apart = |&(_, stores, other): &(usize, bool, Site)| {
                (access.is_store || stores)
                    && (source.are_disjoint([access.site, other], Iterations::Same)
                        || source.may_be_rightly_swapped([access.site, other]))
            };
            if self.comparisons > MAX_COMPARISONS
                || changes && source.is_invariant(access.site)
                || earlier.iter().any(is_kept_apart)
            {
                return Some(access);
            }
            if !earlier.iter().any(|&(class, stores, _)| (class, stores) == (said.alias_class, access.is_store)) {
                earlier.push((said.alias_class, access.is_store, access.site));
            }
        }
        None
    }
}
