//! A function while a pass edits it.
//!
//! The instructions move out of their blocks into one arena, so an [`InstId`] stays valid through every edit. Each
//! block is a linked list of them ([`order`]), and each virtual register knows its definitions and uses ([`chains`]).
//! Every edit costs time in proportion to the operands that it touches, which is what keeps the passes linear.

mod chains;
mod order;
mod physical;
mod prologue;

use std::ops::Index;

use gcn_tv_mir::{BlockId, Function, Inst, InstFlags, Operand, RegOperand, Target};

use crate::Rule;
use chains::Chains;
pub(crate) use order::Place;

/// An instruction. The id stays valid, and is never reused, after the instruction moves or is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct InstId(u32);

impl InstId {
    /// An index for side tables, below [`Editor::inst_bound`].
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Its operand at this position.
    pub fn site(self, operand: usize) -> Site {
        Site { inst: self, operand }
    }
}

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Site {
    pub inst: InstId,
    pub operand: usize,
}

struct Node {
    inst: Inst,
    block: BlockId,
    prev: Option<InstId>,
    next: Option<InstId>,
    /// Grows along the block.
    rank: u64,
    removed: bool,
    /// See [`Editor::is_physical`].
    is_physical: bool,
    /// Where its operands start in the table of slots of [`Chains`].
    first_slot: u32,
}

impl Node {
    /// One that is in no block and no chain yet.
    fn new(inst: Inst) -> Self {
        let (block, prev, next) = (BlockId(0), None, None);
        Self { inst, block, prev, next, rank: 0, removed: false, is_physical: false, first_slot: 0 }
    }
}

/// A function under edit. Index it by [`InstId`] or [`Site`].
pub(crate) struct Editor<'f> {
    /// Everything but the instructions: its blocks' `insts` are empty until [`Editor::finish`].
    pub function: &'f mut Function,
    nodes: Vec<Node>,
    /// The first and last instruction of each block.
    ends: Vec<(Option<InstId>, Option<InstId>)>,
    chains: Chains,
    fired: Vec<(Rule, u64)>,
    /// What [`Editor::changes_before_phis`] gave at the start.
    changes_before_phis: Vec<InstId>,
}

impl<'f> Editor<'f> {
    pub fn new(function: &'f mut Function) -> Self {
        let count: usize = function.blocks.iter().map(|block| block.insts.len()).sum();
        let (nodes, ends) = (Vec::with_capacity(count + count / 4), vec![(None, None); function.blocks.len()]);
        let (chains, fired, changes_before_phis) = Default::default();
        let mut editor = Self { function, nodes, ends, chains, fired, changes_before_phis };
        (0..editor.function.layout.len()).for_each(|position| editor.take_block(editor.function.layout[position]));
        editor.link_everything();
        editor.changes_before_phis = editor.changes_before_phis();
        editor
    }

    /// Puts the instructions back into their blocks, and says how often each rule fired.
    pub fn finish(mut self) -> Vec<(Rule, u64)> {
        self.keep_prologues();
        for &block in &self.function.layout {
            let mut next = self.ends.get(block.index()).and_then(|ends| ends.0);
            while let Some(Node { inst, next: following, .. }) = next.map(|id| &mut self.nodes[id.index()]) {
                self.function.blocks[block.index()]
                    .insts
                    .push(std::mem::replace(inst, Inst::new(inst.opcode, Vec::new())));
                next = *following;
            }
        }
        self.fired
    }

    pub fn target(&self) -> Target {
        self.function.target
    }

    /// Counts one rewrite by `rule`.
    pub fn fired(&mut self, rule: Rule) {
        match self.fired.iter_mut().find(|entry| entry.0.name == rule.name) {
            Some(entry) => entry.1 += 1,
            None => self.fired.push((rule, 1)),
        }
    }

    /// A bound on the [`InstId::index`] of every instruction so far.
    pub fn inst_bound(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_removed(&self, id: InstId) -> bool {
        self.nodes[id.index()].removed
    }

    /// Whether the instruction heads a bundle or stands in one.
    pub fn is_bundled(&self, id: InstId) -> bool {
        let inside = |id: InstId| self[id].flags.contains(InstFlags::IN_BUNDLE);
        inside(id) || self.next(id).is_some_and(inside)
    }

    /// The register at a site that came from a chain.
    pub fn reg(&self, site: Site) -> &RegOperand {
        self[site].as_reg().expect("a chain holds only register operands")
    }

    pub fn insert(&mut self, place: Place, inst: Inst) -> InstId {
        let id = InstId(self.nodes.len() as u32);
        self.nodes.push(Node::new(inst));
        self.attach(id, place);
        self.link_all(id);
        id
    }

    /// Takes the instruction out of its block and its chains. It can still be read.
    pub fn remove(&mut self, id: InstId) {
        debug_assert!(!self.is_removed(id));
        self.unlink_all(id);
        self.detach(id);
        self.nodes[id.index()].removed = true;
    }

    /// Changes an instruction in any way.
    pub fn edit<T>(&mut self, id: InstId, change: impl FnOnce(&mut Inst) -> T) -> T {
        debug_assert!(!self.is_removed(id));
        self.unlink_all(id);
        let result = change(&mut self.nodes[id.index()].inst);
        self.link_all(id);
        result
    }

    /// Puts `inst` in the place of an instruction, under the same id and source line.
    pub fn replace(&mut self, id: InstId, inst: Inst) {
        self.edit(id, |old| {
            let line = old.line;
            *old = inst;
            old.line = line;
        });
    }

    /// Changes one operand, in constant time.
    pub fn set_operand(&mut self, site: Site, operand: impl Into<Operand>) {
        self.unlink(site);
        self.nodes[site.inst.index()].inst.operands[site.operand] = operand.into();
        self.link(site);
        let is_physical = physical::is_physical_operand(&self[site]);
        self.nodes[site.inst.index()].is_physical |= is_physical;
    }
}

impl Index<InstId> for Editor<'_> {
    type Output = Inst;

    fn index(&self, id: InstId) -> &Inst {
        &self.nodes[id.index()].inst
    }
}

impl Index<Site> for Editor<'_> {
    type Output = Operand;

    fn index(&self, site: Site) -> &Operand {
        &self[site.inst].operands[site.operand]
    }
}
