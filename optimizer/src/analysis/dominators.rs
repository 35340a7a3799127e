//! The dominator tree: in one sweep if the graph is reducible, else by the iteration of Cooper, Harvey and Kennedy.
//! Unreachable blocks are in no relation.

use gcn_tv_mir::{BlockId, Cfg, Function};

use super::forest::Forest;
use crate::editor::{Editor, InstId};

pub(crate) struct Dominators {
    /// The reachable blocks in reverse postorder. A block's place here is its node in the tree.
    order: Vec<BlockId>,
    place: Vec<Option<usize>>,
    tree: Forest,
}

impl Dominators {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let order = cfg.reverse_postorder().to_vec();
        let mut place = vec![None; function.blocks.len()];
        for (index, block) in order.iter().enumerate() {
            place[block.index()] = Some(index);
        }
        let predecessors = order.iter().map(|&block| {
            let mut places: Vec<_> = cfg.predecessors(block).iter().filter_map(|from| place[from.index()]).collect();
            // Latest first, so that a join of many early exits climbs the tree once, not once for each.
            places.sort_unstable_by(|a, b| b.cmp(a));
            places
        });
        let predecessors: Vec<_> = predecessors.collect();
        let mut tree = Forest::default();
        for (node, from) in predecessors.iter().enumerate() {
            let above = from.iter().copied().filter(|&from| from < node);
            tree.add(above.reduce(|a, b| tree.common_ancestor(a, b).unwrap_or(0)));
        }
        // Forward edges decide alone unless some cycle has a second entry.
        if !predecessors
            .iter()
            .enumerate()
            .all(|(node, from)| from.iter().all(|&from| from < node || tree.contains(node, from)))
        {
            tree = Forest::default();
            for (node, parent) in immediate_dominators(&predecessors).into_iter().enumerate() {
                tree.add(parent.filter(|_| node > 0));
            }
        }
        Self { order, place, tree }
    }

    /// The reachable blocks in reverse postorder, so each after its dominators.
    pub fn order(&self) -> &[BlockId] {
        &self.order
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.place[block.index()].is_some()
    }

    /// Whether both are reachable and `a` comes earlier in [`Self::order`].
    pub fn comes_before(&self, a: BlockId, b: BlockId) -> bool {
        self.places(a, b).is_some_and(|(a, b)| a < b)
    }

    /// Whether every path to `b` passes `a`. A block dominates itself.
    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        self.places(a, b).is_some_and(|(a, b)| self.tree.contains(a, b))
    }

    /// Whether every path to the instruction `b` passes another one, `a`.
    pub fn runs_before(&self, editor: &Editor, a: InstId, b: InstId) -> bool {
        let (first, second) = (editor.block_of(a), editor.block_of(b));
        if first == second { editor.precedes(a, b) } else { self.dominates(first, second) }
    }

    /// The nearest block that dominates both.
    pub fn common(&self, a: BlockId, b: BlockId) -> Option<BlockId> {
        let (a, b) = self.places(a, b)?;
        Some(self.order[self.tree.common_ancestor(a, b)?])
    }

    /// The reachable blocks in an order in which those that a block dominates follow it directly.
    pub fn preorder(&self) -> Vec<BlockId> {
        let mut children = vec![Vec::new(); self.order.len()];
        for node in (0..self.order.len()).rev() {
            if let Some(parent) = self.tree.parent(node) {
                children[parent].push(node);
            }
        }
        let mut pending = Vec::from_iter((!self.order.is_empty()).then_some(0));
        let mut preorder = Vec::with_capacity(self.order.len());
        while let Some(node) = pending.pop() {
            preorder.push(self.order[node]);
            pending.append(&mut children[node]);
        }
        preorder
    }

    fn places(&self, a: BlockId, b: BlockId) -> Option<(usize, usize)> {
        self.place[a.index()].zip(self.place[b.index()])
    }
}

/// Nodes are numbered in reverse postorder. The entry is its own dominator.
fn immediate_dominators(predecessors: &[Vec<usize>]) -> Vec<Option<usize>> {
    let mut parents: Vec<_> = (0..predecessors.len()).map(|node| (node == 0).then_some(0)).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (node, from) in predecessors.iter().enumerate().skip(1) {
            let parent = from.iter().copied().filter(|&from| parents[from].is_some()).reduce(|mut a, mut b| {
                while a != b {
                    (a, b) = (parents[a.max(b)].unwrap_or(0), a.min(b));
                }
                a
            });
            changed |= std::mem::replace(&mut parents[node], parent) != parent;
        }
    }
    parents
}
