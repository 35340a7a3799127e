//! The order in which a program's blocks run: topological, with each loop in one piece.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use gcn_tv_mir::BlockId;

use super::masks;
use crate::program::{Op, Program, Slot, Step};

/// A cycle that can be entered at more than one block.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the control flow is irreducible")]
pub struct Irreducible;

#[derive(Clone, Copy, Debug)]
pub(super) enum Visit {
    /// The loop with this header starts.
    Enter(BlockId),
    Block(BlockId),
    /// The innermost loop ends.
    Leave,
}

/// What the text of a loop shows, its inner loops included.
#[derive(Clone, Debug, Default)]
pub(super) struct Body {
    pub written: Vec<Slot>,
    pub writes_memory: bool,
    /// One step both changes EXEC and goes round, as `SI_LOOP` does.
    pub drops_lanes: bool,
    /// The positions of its blocks among the visits.
    visits: std::ops::Range<usize>,
}

/// What the symbolic interpreter works out about a program once, for all its runs.
#[derive(Debug)]
pub struct Plan {
    visits: Vec<Visit>,
    /// By loop, in the order of entry.
    bodies: Vec<Body>,
    /// By block, its position among the visits.
    positions: Vec<usize>,
    /// By slot, the half of the wave that it holds a mask of.
    masks: Vec<Option<bool>>,
}

impl Plan {
    /// Plans the runs of `program`.
    pub fn new(program: &Program) -> Result<Self, Irreducible> {
        let successors: Vec<Vec<usize>> = program.blocks.iter().map(|steps| jumps(steps).collect()).collect();
        let forest = Forest::new(&successors, program.entry.index())?;
        let visits = forest.schedule(program, &successors);
        let mut plan = Self { visits, bodies: Vec::new(), positions: vec![0; successors.len()], masks: Vec::new() };
        plan.survey(program);
        if !plan.bodies.is_empty() {
            plan.masks = masks::find(program);
        }
        Ok(plan)
    }

    /// How many loops the program has.
    pub fn loop_count(&self) -> usize {
        self.bodies.len()
    }

    /// The blocks of the loop that is entered as number `index`, from 0. Its header comes first.
    pub fn blocks_of_loop(&self, index: usize) -> Vec<BlockId> {
        let visits = self.visits[self.bodies[index].visits.clone()].iter();
        visits.filter_map(|visit| if let Visit::Block(block) = visit { Some(*block) } else { None }).collect()
    }

    /// A block's place in the order.
    pub fn position(&self, block: BlockId) -> usize {
        self.positions[block.index()]
    }

    pub(super) fn visits(&self) -> &[Visit] {
        &self.visits
    }

    pub(super) fn body(&self, index: usize) -> &Body {
        &self.bodies[index]
    }

    pub(super) fn is_in_loop(&self, block: BlockId, index: usize) -> bool {
        self.bodies[index].visits.contains(&self.positions[block.index()])
    }

    pub(super) fn mask_half(&self, slot: Slot) -> Option<bool> {
        self.masks[slot.index()]
    }

    fn survey(&mut self, program: &Program) {
        let mut open: Vec<(usize, BlockId)> = Vec::new();
        for (position, &visit) in self.visits.iter().enumerate() {
            match visit {
                Visit::Enter(header) => {
                    open.push((self.bodies.len(), header));
                    self.bodies.push(Body { visits: position..position, ..Body::default() });
                }
                Visit::Block(block) => {
                    self.positions[block.index()] = position;
                    if let Some(&(index, header)) = open.last() {
                        program.blocks[block.index()].iter().for_each(|step| self.bodies[index].add(step, header));
                    }
                }
                Visit::Leave => {
                    let Some((index, _)) = open.pop() else { continue };
                    let (outer, inner) = self.bodies.split_at_mut(index);
                    let inner = &mut inner[0];
                    inner.visits.end = position;
                    inner.written.sort_unstable();
                    inner.written.dedup();
                    if let Some(&(parent, _)) = open.last() {
                        outer[parent].written.extend(&inner.written);
                        outer[parent].writes_memory |= inner.writes_memory;
                    }
                }
            }
        }
    }
}

impl Body {
    fn add(&mut self, step: &Step, header: BlockId) {
        let mut writes_exec = false;
        for node in &step.nodes {
            match &node.op {
                Op::Write { cell, .. } => {
                    self.written.push(cell.slot);
                    writes_exec |= Slot::EXEC.contains(&cell.slot);
                }
                Op::Store(..) | Op::Event(_) => self.writes_memory = true,
                Op::Jump { to, .. } => self.drops_lanes |= writes_exec && *to == header,
                _ => {}
            }
        }
    }
}

fn jumps(steps: &[Step]) -> impl Iterator<Item = usize> {
    steps.iter().flat_map(|step| &step.nodes).filter_map(|node| match node.op {
        Op::Jump { to, .. } => Some(to.index()),
        _ => None,
    })
}

/// The loops of a graph.
struct Forest {
    is_header: Vec<bool>,
    /// By block, the header of the innermost loop around it, other than its own.
    parent: Vec<Option<usize>>,
    /// By block, its predecessors, but for those that close a loop.
    forward: Vec<Vec<usize>>,
    /// By block, when a depth-first search found it and when it left it.
    span: Vec<(usize, usize)>,
}

impl Forest {
    fn new(successors: &[Vec<usize>], entry: usize) -> Result<Self, Irreducible> {
        let count = successors.len();
        let mut forest = Self {
            is_header: vec![false; count],
            parent: vec![None; count],
            forward: vec![Vec::new(); count],
            span: vec![(usize::MAX, usize::MAX); count],
        };
        let preorder = forest.search(successors, entry);
        let mut latches = vec![Vec::new(); count];
        for &from in &preorder {
            for &to in &successors[from] {
                if forest.is_ancestor(to, from) { &mut latches[to] } else { &mut forest.forward[to] }.push(from);
            }
        }
        // Inner loops first, each then standing in for its blocks.
        let mut outermost: Vec<usize> = (0..count).collect();
        for &header in preorder.iter().rev() {
            let mut pending = std::mem::take(&mut latches[header]);
            forest.is_header[header] = !pending.is_empty();
            while let Some(mut block) = pending.pop() {
                while outermost[block] != block {
                    outermost[block] = outermost[outermost[block]];
                    block = outermost[block];
                }
                if block == header {
                    continue;
                }
                if !forest.is_ancestor(header, block) {
                    return Err(Irreducible);
                }
                outermost[block] = header;
                forest.parent[block] = Some(header);
                pending.extend(&forest.forward[block]);
            }
        }
        Ok(forest)
    }

    fn search(&mut self, successors: &[Vec<usize>], entry: usize) -> Vec<usize> {
        let mut preorder = vec![entry];
        self.span[entry].0 = 0;
        let mut stack = vec![(entry, successors[entry].iter())];
        while let Some((block, rest)) = stack.last_mut() {
            if let Some(&next) = rest.find(|&&next| self.span[next].0 == usize::MAX) {
                self.span[next].0 = preorder.len();
                preorder.push(next);
                stack.push((next, successors[next].iter()));
            } else {
                self.span[*block].1 = preorder.len();
                stack.pop();
            }
        }
        preorder
    }

    fn is_ancestor(&self, ancestor: usize, block: usize) -> bool {
        (self.span[ancestor].0..self.span[ancestor].1).contains(&self.span[block].0)
    }

    /// Blocks with effects run in the order of their numbers where they can, and the others as soon as they can. So
    /// splitting an edge or inverting a branch does not change the order of a trace.
    fn schedule(&self, program: &Program, successors: &[Vec<usize>]) -> Vec<Visit> {
        let has_effects = |block: usize| {
            let mut nodes = program.blocks[block].iter().flat_map(|step| &step.nodes);
            self.is_header[block] || nodes.any(|node| matches!(node.op, Op::Load(_) | Op::Store(..) | Op::Event(_)))
        };
        let function = successors.len();
        let mut ready = vec![BinaryHeap::new(); function + 1];
        let mut waiting: Vec<usize> = self.forward.iter().map(Vec::len).collect();
        let mut open = vec![function];
        let mut visits = Vec::new();
        ready[function].push(Reverse((false, program.entry.index())));
        while let Some(&innermost) = open.last() {
            let Some(Reverse((_, block))) = ready[innermost].pop() else {
                open.pop();
                visits.extend((innermost != function).then_some(Visit::Leave));
                continue;
            };
            if self.is_header[block] {
                open.push(block);
                visits.push(Visit::Enter(BlockId(block as u32)));
            }
            visits.push(Visit::Block(BlockId(block as u32)));
            for &next in successors[block].iter().filter(|&&next| !self.is_ancestor(next, block)) {
                waiting[next] -= 1;
                if waiting[next] == 0 {
                    ready[self.parent[next].unwrap_or(function)].push(Reverse((has_effects(next), next)));
                }
            }
        }
        visits
    }
}
