//! The control-flow graph of a function.

use crate::{BlockId, Function};

/// Predecessors and a visiting order. It does not follow later changes to the function.
#[derive(Clone, Debug)]
pub struct Cfg {
    predecessors: Vec<Vec<BlockId>>,
    order: Vec<BlockId>,
    positions: Vec<Option<u32>>,
}

impl Cfg {
    /// The graph that the successor lists of `function` give.
    pub fn new(function: &Function) -> Self {
        let mut predecessors = vec![Vec::new(); function.blocks.len()];
        for &block in &function.layout {
            for successor in &function[block].successors {
                let list = &mut predecessors[successor.block.index()];
                if list.last() != Some(&block) {
                    list.push(block);
                }
            }
        }
        let mut order = postorder(function);
        order.reverse();
        let mut positions = vec![None; function.blocks.len()];
        for (position, block) in (0..).zip(&order) {
            positions[block.index()] = Some(position);
        }
        Self { predecessors, order, positions }
    }

    /// The blocks that lead to `block`, unreachable ones too, each once and in layout order.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    /// The reachable blocks, each before its successors except along back edges.
    pub fn reverse_postorder(&self) -> &[BlockId] {
        &self.order
    }

    /// The place of `block` in the reverse postorder, or `None` if it is unreachable.
    pub fn position(&self, block: BlockId) -> Option<usize> {
        self.positions[block.index()].map(|position| position as usize)
    }

    /// Whether the reachable blocks hold a cycle.
    pub fn has_loop(&self) -> bool {
        let is_header = |&block: &BlockId| {
            self.predecessors(block).iter().any(|&predecessor| self.position(predecessor) >= self.position(block))
        };
        self.order.iter().any(is_header)
    }
}

fn postorder(function: &Function) -> Vec<BlockId> {
    let mut order = Vec::with_capacity(function.layout.len());
    let mut seen = vec![false; function.blocks.len()];
    let mut path = Vec::new();
    if let Some(&entry) = function.layout.first() {
        seen[entry.index()] = true;
        path.push((entry, function[entry].successors.iter()));
    }
    while let Some((block, successors)) = path.last_mut() {
        if let Some(next) = successors.find(|successor| !seen[successor.block.index()]) {
            seen[next.block.index()] = true;
            path.push((next.block, function[next.block].successors.iter()));
        } else {
            order.push(*block);
            path.pop();
        }
    }
    order
}
