//! The liveness of virtual registers, from their chains.

use std::rc::Rc;

use gcn_tv_mir::{BlockId, VReg};

use super::{Blocks, needs_value};
use crate::analysis::Flow;
use crate::analysis::exec::phi_predecessor;
use crate::editor::{Editor, InstId, Kind};

/// Where a virtual register is live: the one that was last given to [`Self::trace`].
pub(crate) struct LiveRange {
    flow: Rc<Flow>,
    heads: Vec<Option<InstId>>,
    blocks: Blocks,
    /// The rank at which each block first writes the register, if it does.
    first_writes: Vec<u64>,
}

impl LiveRange {
    pub fn new(editor: &Editor) -> Self {
        let count = editor.function.blocks.len();
        Self {
            flow: editor.flow(),
            heads: bundle_heads(editor),
            blocks: Blocks::new(count),
            first_writes: vec![0; count],
        }
    }

    /// The head of the bundle that the instruction stands in, or else the instruction.
    pub fn head(&self, id: InstId) -> InstId {
        self.heads.get(id.index()).copied().flatten().unwrap_or(id)
    }

    pub fn trace(&mut self, editor: &Editor, vreg: VReg) {
        self.blocks.restart();
        for def in editor.defs(vreg) {
            let (block, rank) = (editor.block_of(def.inst), editor.rank(self.head(def.inst)));
            let first = &mut self.first_writes[block.index()];
            *first = if self.blocks.is_written(block) { rank.min(*first) } else { rank };
            self.blocks.write(block);
        }
        for sites in [editor.uses(vreg), editor.defs(vreg)] {
            for &site in sites {
                let (block, rank) = (editor.block_of(site.inst), editor.rank(self.head(site.inst)));
                let is_local = self.blocks.is_written(block) && self.first_writes[block.index()] < rank;
                if editor.is(site.inst, Kind::PHI) {
                    let from = phi_predecessor(editor, site).filter(|_| needs_value(editor.reg(site)));
                    from.into_iter().for_each(|from| self.blocks.need_at_end(from));
                } else if !is_local && !editor.is(site.inst, Kind::ANNOTATION) && needs_value(editor.reg(site)) {
                    self.blocks.need_at_start(block);
                }
            }
        }
        self.blocks.spread(&self.flow.cfg);
    }

    /// Whether it is live into the block. The block's own `PHI`s don't count.
    pub fn is_live_in(&self, block: BlockId) -> bool {
        self.blocks.marks[block.index()].live_in == self.blocks.stamp
    }

    /// Whether it is live after the block's last instruction, as the sources of its successors' `PHI`s are.
    pub fn is_live_out(&self, block: BlockId) -> bool {
        self.blocks.marks[block.index()].live_out == self.blocks.stamp
    }
}

/// By block, the virtual registers that are live into it, sorted. Blocks that are not `wanted` get none.
pub(crate) fn live_ins(editor: &Editor, wanted: impl IntoIterator<Item = BlockId>) -> Vec<Vec<VReg>> {
    let count = editor.function.blocks.len();
    let (mut range, mut is_wanted, mut lists) = (LiveRange::new(editor), vec![false; count], vec![Vec::new(); count]);
    wanted.into_iter().for_each(|block| is_wanted[block.index()] = true);
    for vreg in editor.vregs().filter(|&vreg| !editor.is_local(vreg)) {
        range.trace(editor, vreg);
        let blocks = range.blocks.live_in.iter().filter(|block| is_wanted[block.index()]);
        blocks.for_each(|block| lists[block.index()].push(vreg));
    }
    lists
}

impl Editor<'_> {
    /// Whether it is plain that the register never leaves a block: one instruction writes all of it, and others read
    /// it further down.
    pub fn is_local(&self, vreg: VReg) -> bool {
        let follows =
            |def: InstId, reader: InstId| self.precedes(def, reader) && !self.is(reader, Kind::PHI | Kind::IN_BUNDLE);
        match (self.defs(vreg), self.uses(vreg)) {
            ([], []) => true,
            (&[def], uses) => self.reg(def).sub.is_none() && uses.iter().all(|site| follows(def.inst, site.inst)),
            _ => false,
        }
    }
}

/// By instruction, the head of the bundle that it stands in. It is empty if there is no bundle.
fn bundle_heads(editor: &Editor) -> Vec<Option<InstId>> {
    let mut heads = Vec::new();
    for &block in editor.function.layout.iter().filter(|_| editor.may_have_bundles()) {
        heads.resize(editor.inst_bound(), None);
        let mut head = None;
        for id in editor.insts(block) {
            head = head.filter(|_| editor.is(id, Kind::IN_BUNDLE)).or(Some(id));
            heads[id.index()] = head;
        }
    }
    heads
}
