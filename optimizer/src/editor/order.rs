//! The order of instructions within their blocks.
//!
//! Ranks grow along a block, so "which comes first" is one comparison. A new instruction takes the rank halfway
//! between its neighbours. When there is none, only as many followers are spread out as it takes to find a range that
//! is sparse enough (Dietz and Sleator's list labelling), which costs logarithmic time, amortized.

use std::iter::successors;

use gcn_tv_mir::{BlockId, Effects};

use super::{Editor, InstId, Node};

/// The distance between the ranks of instructions that are appended.
const SPACING: u64 = 1 << 32;

/// Where an instruction goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Before(InstId),
    After(InstId),
    Start(BlockId),
    End(BlockId),
}

impl Editor<'_> {
    pub fn block_of(&self, id: InstId) -> BlockId {
        self.nodes[id.index()].block
    }

    pub fn first(&self, block: BlockId) -> Option<InstId> {
        self.ends.get(block.index())?.0
    }

    pub fn last(&self, block: BlockId) -> Option<InstId> {
        self.ends.get(block.index())?.1
    }

    /// The next instruction of the block. For a removed instruction, the one that followed it then.
    pub fn next(&self, id: InstId) -> Option<InstId> {
        self.nodes[id.index()].next
    }

    /// The previous instruction of the block. For a removed instruction, the one that preceded it then.
    pub fn prev(&self, id: InstId) -> Option<InstId> {
        self.nodes[id.index()].prev
    }

    /// The instructions of a block, in order.
    pub fn insts(&self, block: BlockId) -> impl Iterator<Item = InstId> + '_ {
        successors(self.first(block), |&id| self.next(id))
    }

    /// The instructions of a block as they stand now, for a walk that edits.
    pub fn list(&self, block: BlockId) -> Vec<InstId> {
        let mut list = Vec::with_capacity(32);
        self.insts(block).for_each(|id| list.push(id));
        list
    }

    /// The rest of the block after `id`.
    pub fn after(&self, id: InstId) -> impl Iterator<Item = InstId> + '_ {
        successors(self.next(id), |&id| self.next(id))
    }

    /// The instructions of the block before `id`, nearest first.
    pub fn before(&self, id: InstId) -> impl Iterator<Item = InstId> + '_ {
        successors(self.prev(id), |&id| self.prev(id))
    }

    /// Whether the two stand in one block, `first` earlier than `second`.
    pub fn precedes(&self, first: InstId, second: InstId) -> bool {
        self.block_of(first) == self.block_of(second) && self.rank(first) < self.rank(second)
    }

    /// A number that grows along the block. Any insertion may change it.
    pub fn rank(&self, id: InstId) -> u64 {
        self.nodes[id.index()].rank
    }

    /// The place before the block's terminators.
    pub fn before_terminators(&self, block: BlockId) -> Place {
        let has = |id: &InstId, effects| self[*id].opcode.effects.intersects(effects);
        successors(self.last(block), |&id| self.prev(id))
            .take_while(|id| has(id, Effects::TERMINATOR | Effects::ANNOTATION))
            .filter(|id| has(id, Effects::TERMINATOR))
            .last()
            .map_or(Place::End(block), Place::Before)
    }

    /// Moves an instruction, within its block or to another.
    pub fn move_to(&mut self, id: InstId, place: Place) {
        if place != Place::Before(id) && place != Place::After(id) {
            self.detach(id);
            self.attach(id, place);
            self.doubt_flags(id);
        }
    }

    /// Moves the instructions of a block into the arena, in their order.
    pub(super) fn take_block(&mut self, block: BlockId) {
        let insts = &mut self.function.blocks[block.index()].insts;
        let (first, end) = (self.nodes.len(), self.nodes.len() + insts.len());
        let within = |index| (first..end).contains(&index).then(|| InstId::new(index));
        self.ends[block.index()] = (within(first), within(end.wrapping_sub(1)));
        self.insts.append(insts);
        self.nodes.extend((first..end).map(|index| {
            let rank = (index - first + 1) as u64 * SPACING;
            Node { block, prev: within(index.wrapping_sub(1)), next: within(index + 1), rank, ..Node::LOOSE }
        }));
    }

    pub(super) fn attach(&mut self, id: InstId, place: Place) {
        let (block, prev, next) = match place {
            Place::Before(next) => (self.block_of(next), self.prev(next), Some(next)),
            Place::After(prev) => (self.block_of(prev), Some(prev), self.next(prev)),
            Place::Start(block) => (block, None, self.first(block)),
            Place::End(block) => (block, self.last(block), None),
        };
        debug_assert!(prev.into_iter().chain(next).all(|neighbour| !self.is_removed(neighbour)));
        if self.ends.len() <= block.index() {
            self.ends.resize(block.index() + 1, (None, None));
        }
        self.nodes[id.index()].block = block;
        self.join(block, prev, Some(id));
        self.join(block, Some(id), next);
        self.assign_rank(id);
    }

    pub(super) fn detach(&mut self, id: InstId) {
        self.join(self.block_of(id), self.prev(id), self.next(id));
    }

    fn join(&mut self, block: BlockId, first: Option<InstId>, second: Option<InstId>) {
        match first {
            Some(first) => self.nodes[first.index()].next = second,
            None => self.ends[block.index()].0 = second,
        }
        match second {
            Some(second) => self.nodes[second.index()].prev = first,
            None => self.ends[block.index()].1 = first,
        }
    }

    fn assign_rank(&mut self, id: InstId) {
        let floor = self.prev(id).map_or(0, |prev| self.rank(prev));
        let mut count = 1;
        let mut step = SPACING;
        for follower in self.after(id) {
            let room = self.rank(follower) - floor;
            if room > count * count {
                step = room / (count + 1);
                break;
            }
            count += 1;
        }
        let mut cursor = Some(id);
        for position in 1..=count {
            let Some(id) = cursor else { break };
            self.nodes[id.index()].rank = floor + position * step;
            cursor = self.next(id);
        }
    }
}
