//! Whether the accesses that met at one byte were allowed to, by what the input function says of them.

use gcn_tv_mir::{Inst, MemOperand};
use gcn_tv_semantics::concrete::{Accessed, Site};
use rustc_hash::FxHashMap;

use crate::alias::{Facts, Iterations, is_unclobbered};
use crate::side::Side;

/// The most pairs of accesses that are compared for one run. Their number is quadratic, and must not outlast the time
/// limit. Past it an access counts as a breach, so the run is tried again with fewer lanes.
const MAX_COMPARISONS: usize = 1 << 21;

/// Checks the bytes of one run, one after another.
pub(super) struct Sharing<'a, 'f> {
    side: Side<'f>,
    facts: &'a Facts<'f>,
    /// Alias facts rest on memory operands alone, so instructions with equal ones share a number.
    descriptions: FxHashMap<&'f [MemOperand], usize>,
    /// By site, and whether it stores.
    visitors: FxHashMap<(Site, bool), Visitor>,
    /// The number of the byte that is being checked, from 1.
    byte: usize,
    comparisons: usize,
}

struct Visitor {
    description: usize,
    last_byte: usize,
}

impl<'a, 'f> Sharing<'a, 'f> {
    pub fn new(side: Side<'f>, facts: &'a Facts<'f>) -> Self {
        let (descriptions, visitors) = Default::default();
        Self { side, facts, descriptions, visitors, byte: 0, comparisons: 0 }
    }

    /// The first of a byte's accesses that the function says cannot share it. `changes` says that others write it.
    pub fn first_breach<'r>(
        &mut self,
        accesses: impl Iterator<Item = &'r Accessed>,
        changes: bool,
    ) -> Option<&'r Accessed> {
        self.byte += 1;
        let mut earlier: Vec<(usize, bool, &Inst)> = Vec::new();
        let mut is_written = changes;
        for access in accesses {
            let Some(inst) = self.side.inst(access.site) else { continue };
            if is_written && is_unclobbered(inst) {
                return Some(access);
            }
            is_written |= access.is_store;
            let Some(description) = self.first_visit(access, inst) else { continue };
            self.comparisons += earlier.len();
            let is_kept_apart = |&(_, stores, other): &(usize, bool, &'f Inst)| {
                (access.is_store || stores) && self.facts.disjoint(inst, other, Iterations::Same)
            };
            if self.comparisons > MAX_COMPARISONS
                || changes && self.facts.is_invariant(inst)
                || earlier.iter().any(is_kept_apart)
            {
                return Some(access);
            }
            if !earlier.iter().any(|&(other, stores, _)| (other, stores) == (description, access.is_store)) {
                earlier.push((description, access.is_store, inst));
            }
        }
        None
    }

    /// The number of the access's description, unless its instruction has made such an access to this byte already.
    fn first_visit(&mut self, access: &Accessed, inst: &'f Inst) -> Option<usize> {
        let visitor = self.visitors.entry((access.site, access.is_store)).or_insert_with(|| {
            let next = self.descriptions.len();
            Visitor { description: *self.descriptions.entry(&inst.memory).or_insert(next), last_byte: 0 }
        });
        (std::mem::replace(&mut visitor.last_byte, self.byte) != self.byte).then_some(visitor.description)
    }
}
