//! Natural loops and their nesting. A cycle with several entries is no loop here; [`Loops::may_repeat`] minds those.

use std::iter::successors;

use gcn_tv_mir::{BlockId, Cfg, Function};

use super::Dominators;
use super::forest::Forest;

/// A natural loop. An outer loop has a lower number than those within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Loop(usize);

impl Loop {
    pub fn index(self) -> usize {
        self.0
    }
}

pub(crate) struct Loops {
    headers: Vec<BlockId>,
    nesting: Forest,
    innermost: Vec<Option<Loop>>,
    reducible: bool,
}

impl Loops {
    pub fn new(function: &Function, cfg: &Cfg, dominators: &Dominators) -> Self {
        let count = function.blocks.len();
        // The header of the innermost loop that holds a block, other than the loop that it heads itself.
        let mut enclosing = vec![None; count];
        // Union-find: a finished loop is collapsed into its header.
        let mut collapsed: Vec<_> = (0..count as u32).map(BlockId).collect();
        let mut is_header = vec![false; count];
        let mut reducible = true;
        for &header in dominators.order().iter().rev() {
            let reachable =
                |block| cfg.predecessors(block).iter().copied().filter(|&from| dominators.is_reachable(from));
            let retreating = reachable(header).filter(|&from| !dominators.comes_before(from, header));
            let (mut pending, side_entries): (Vec<_>, Vec<_>) =
                retreating.partition(|&from| dominators.dominates(header, from));
            reducible &= side_entries.is_empty();
            is_header[header.index()] = !pending.is_empty();
            while let Some(mut block) = pending.pop() {
                while collapsed[block.index()] != block {
                    collapsed[block.index()] = collapsed[collapsed[block.index()].index()];
                    block = collapsed[block.index()];
                }
                if block != header {
                    enclosing[block.index()] = Some(header);
                    collapsed[block.index()] = header;
                    pending.extend(reachable(block));
                }
            }
        }

        let mut loops =
            Self { headers: Vec::new(), nesting: Forest::default(), innermost: vec![None; count], reducible };
        for &block in dominators.order() {
            let mut innermost = enclosing[block.index()].and_then(|header| loops.innermost(header));
            if is_header[block.index()] {
                innermost = Some(Loop(loops.nesting.add(innermost.map(Loop::index))));
                loops.headers.push(block);
            }
            loops.innermost[block.index()] = innermost;
        }
        loops
    }

    /// Every loop, outer ones first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + use<> {
        (0..self.headers.len()).map(Loop)
    }

    pub fn header(&self, of: Loop) -> BlockId {
        self.headers[of.0]
    }

    pub fn parent(&self, of: Loop) -> Option<Loop> {
        self.nesting.parent(of.0).map(Loop)
    }

    pub fn innermost(&self, block: BlockId) -> Option<Loop> {
        self.innermost[block.index()]
    }

    /// The loops that hold `block`, innermost first.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = Loop> + '_ {
        successors(self.innermost(block), |&inner| self.parent(inner))
    }

    pub fn contains(&self, outer: Loop, block: BlockId) -> bool {
        self.innermost(block).is_some_and(|inner| self.nesting.contains(outer.0, inner.0))
    }

    /// Whether every cycle is a natural loop.
    pub fn is_reducible(&self) -> bool {
        self.reducible
    }

    /// False only if the block runs at most once.
    pub fn may_repeat(&self, block: BlockId) -> bool {
        !self.reducible || self.innermost(block).is_some()
    }

    /// The block that leads into the loop, if there is just one.
    pub fn entered_from(&self, cfg: &Cfg, of: Loop) -> Option<BlockId> {
        let mut outside = cfg.predecessors(self.header(of)).iter().filter(|&&from| !self.contains(of, from));
        let first = *outside.next()?;
        outside.all(|&other| other == first).then_some(first)
    }
}
