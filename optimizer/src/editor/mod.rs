//! A function while passes edit it.
//!
//! The instructions move out of their blocks into one arena, so an [`InstId`] stays valid through every edit. Each
//! block is a linked list of them ([`order`]), each knows its [`kinds`], and each virtual register knows its definitions
//! and uses ([`chains`]). Every edit keeps all that true, in time that is in proportion to the operands that it touches.
//! So the passes are linear, and each goes on where the last one stopped.

mod chains;
mod kinds;
mod order;
mod prologue;

use std::cell::OnceCell;
use std::num::NonZero;
use std::ops::Index;
use std::rc::Rc;

use gcn_tv_mir::{BlockId, Function, Inst, Operand, RegOperand, Target};

use crate::Rule;
use crate::analysis::Flow;
use chains::Chains;
pub(crate) use kinds::Kind;
pub(crate) use order::Place;

/// An instruction. The id stays valid, and is never reused, after the instruction moves or is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct InstId(NonZero<u32>);

impl InstId {
    fn new(index: usize) -> Self {
        Self(NonZero::<u32>::MIN.saturating_add(index as u32))
    }

    /// An index for side tables, below [`Editor::inst_bound`].
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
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

/// What the editor knows of an instruction.
#[derive(Clone, Copy)]
struct Node {
    block: BlockId,
    prev: Option<InstId>,
    next: Option<InstId>,
    /// Grows along the block.
    rank: u64,
    kind: Kind,
    /// Where its operands start in the table of slots of [`Chains`].
    first_slot: u32,
}

impl Node {
    /// One that is in no block and no chain yet.
    const LOOSE: Self = Self { block: BlockId(0), prev: None, next: None, rank: 0, kind: Kind::empty(), first_slot: 0 };
}

/// A function under edit. Index it by [`InstId`] or [`Site`].
pub(crate) struct Editor<'f> {
    /// Everything but the instructions: its blocks' `insts` are empty until [`Editor::finish`].
    pub function: &'f mut Function,
    insts: Vec<Inst>,
    nodes: Vec<Node>,
    /// The first and last instruction of each block.
    ends: Vec<(Option<InstId>, Option<InstId>)>,
    chains: Chains,
    has_bundles: bool,
    flow: OnceCell<Rc<Flow>>,
    /// By the index of the rule.
    fired: Vec<(Rule, u64)>,
}

impl<'f> Editor<'f> {
    pub fn new(function: &'f mut Function) -> Self {
        let count: usize = function.blocks.iter().map(|block| block.insts.len()).sum();
        let (insts, nodes) = (Vec::with_capacity(count + count / 2), Vec::with_capacity(count + count / 2));
        let ends = vec![(None, None); function.blocks.len()];
        let (chains, has_bundles, flow, fired) = Default::default();
        let mut editor = Self { function, insts, nodes, ends, chains, has_bundles, flow, fired };
        (0..editor.function.layout.len()).for_each(|position| editor.take_block(editor.function.layout[position]));
        (0..editor.inst_bound()).for_each(|index| editor.classify(InstId::new(index)));
        editor.link_everything();
        editor
    }

    /// Puts the instructions back into their blocks.
    pub fn finish(mut self) {
        for &block in &self.function.layout {
            let mut next = self.first(block);
            while let Some(id) = next {
                let inst = &mut self.insts[id.index()];
                let inst = std::mem::replace(inst, Inst::new(inst.opcode, Vec::new()));
                self.function.blocks[block.index()].insts.push(inst);
                next = self.nodes[id.index()].next;
            }
        }
    }

    /// A copy of the function as it stands.
    pub fn snapshot(&self) -> Function {
        let mut function = self.function.clone();
        for &block in &self.function.layout {
            function[block].insts = self.insts(block).map(|id| self[id].clone()).collect();
        }
        function
    }

    pub fn target(&self) -> Target {
        self.function.target
    }

    /// The shape of the control flow. It is computed once, and again only after [`Self::forget_flow`].
    pub fn flow(&self) -> Rc<Flow> {
        self.flow.get_or_init(|| Rc::new(Flow::new(self.function))).clone()
    }

    /// Call it whenever a block or an edge comes or goes.
    pub fn forget_flow(&mut self) {
        self.flow.take();
    }

    /// Counts one rewrite by `rule`.
    pub fn fired(&mut self, rule: Rule) {
        if self.fired.len() <= rule.index {
            self.fired.resize(rule.index + 1, (rule, 0));
        }
        let entry = &mut self.fired[rule.index];
        *entry = (rule, entry.1 + 1);
    }

    /// The rules that have fired since the last call, and how often.
    pub fn take_fired(&mut self) -> impl Iterator<Item = (Rule, u64)> {
        self.fired.drain(..).filter(|&(_, count)| count > 0)
    }

    /// A bound on the [`InstId::index`] of every instruction so far.
    pub fn inst_bound(&self) -> usize {
        self.nodes.len()
    }

    /// The register at a site that came from a chain.
    pub fn reg(&self, site: Site) -> &RegOperand {
        self[site].as_reg().expect("a chain holds only register operands")
    }

    pub fn insert(&mut self, place: Place, inst: Inst) -> InstId {
        let id = InstId::new(self.nodes.len());
        self.insts.push(inst);
        self.nodes.push(Node::LOOSE);
        self.attach(id, place);
        self.link_all(id);
        id
    }

    /// Takes the instruction out of its block and its chains. It can still be read.
    pub fn remove(&mut self, id: InstId) {
        debug_assert!(!self.is_removed(id));
        self.unlink_all(id);
        self.detach(id);
        self.nodes[id.index()].kind |= Kind::REMOVED;
    }

    /// Changes an instruction in any way.
    pub fn edit<T>(&mut self, id: InstId, change: impl FnOnce(&mut Inst) -> T) -> T {
        debug_assert!(!self.is_removed(id));
        self.unlink_all(id);
        let result = change(&mut self.insts[id.index()]);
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

    /// Changes one operand. From one virtual register to another that takes constant time.
    pub fn set_operand(&mut self, site: Site, operand: impl Into<Operand>) {
        let operand = operand.into();
        let keeps_kinds = kinds::are_alike(&self[site], &operand);
        self.unlink(site);
        self.insts[site.inst.index()].operands[site.operand] = operand;
        self.link(site);
        if !keeps_kinds {
            self.classify(site.inst);
        }
    }
}

impl Index<InstId> for Editor<'_> {
    type Output = Inst;

    fn index(&self, id: InstId) -> &Inst {
        &self.insts[id.index()]
    }
}

impl Index<Site> for Editor<'_> {
    type Output = Operand;

    fn index(&self, site: Site) -> &Operand {
        &self[site.inst].operands[site.operand]
    }
}
