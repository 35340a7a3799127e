//! Which lanes are active where.
//!
//! Each value that exec takes gets a name, a [`Mask`], as if exec were in SSA form, and each name knows one other that
//! it lies within. `SI_IF` makes a new mask within the current one; `SI_END_CF` returns to the old name when its
//! operand is known to hold just the missing lanes; a write that is not understood starts a tree of its own.
//!
//! A name is only ever carried forward from the place that made it, so that place dominates every place that has the
//! name. Hence the one fact that passes rely on: if `a` dominates `b` and `b`'s mask is within `a`'s, then each lane
//! active at `b` was active at the *latest* run of `a`; and if the masks are the same, exec was the same.
//!
//! At the target of a backward edge the analysis guesses that exec is unchanged, or else that it only shrinks, and
//! gives up a guess that the edge does not bear out. Calls are taken to preserve exec.

use gcn_tv_mir::{BlockId, Encoding, Inst, Number, Operand, PhysReg, Reg, Traits, Type, VReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Flow;
use super::effects::{is_per_lane, reads_inactive_lanes, writes_exec};
use super::forest::Forest;
use crate::editor::{Editor, InstId, Kind, Place, Site};

/// After this many rounds of wrong guesses nothing is guessed, which keeps the time linear.
const ROUNDS: usize = 6;
/// How many copies of a saved mask are looked through.
const COPY_DEPTH: usize = 16;

/// One value of exec.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mask(usize);

/// What a scalar register is known to hold.
#[derive(Clone, Copy)]
enum Saved {
    Exactly(Mask),
    /// Lanes of `whole`, among them all that are not in `part`.
    Rest {
        part: Mask,
        whole: Mask,
    },
}

/// What backward edges bring to a block, compared with what enters it from above.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Guess {
    Same,
    Within,
    Anything,
}

/// A loop that runs until each lane that entered has asked to leave.
#[derive(Clone, Copy)]
struct DivergentLoop {
    entry: Mask,
    header: BlockId,
    latch: BlockId,
}

#[derive(Clone, Copy, Default)]
struct BlockMasks {
    /// What forward edges bring.
    from_above: Option<Mask>,
    start: Option<Mask>,
    end: Option<Mask>,
}

/// The mask at each instruction. An unreachable or newly added instruction has none.
#[derive(Default)]
pub(crate) struct ExecRegions {
    masks: Forest,
    at_inst: Vec<Option<Mask>>,
    blocks: Vec<BlockMasks>,
    saved: FxHashMap<VReg, Saved>,
    /// By the mask at their header.
    divergent_loops: FxHashMap<Mask, DivergentLoop>,
    some_cycle_diverges: bool,
    /// The masks that have a lane wherever code runs with them, except in the block that a branch on them skips to.
    populated: FxHashMap<Mask, Option<BlockId>>,
}

impl ExecRegions {
    pub fn new(editor: &Editor, flow: &Flow) -> Self {
        let mut guesses = vec![Guess::Same; editor.function.blocks.len()];
        let reachable = editor.all(Kind::DIVERGES).filter(|&id| flow.dominators.is_reachable(editor.block_of(id)));
        for id in reachable.filter(|&id| loops_while_lanes_remain(editor, id)) {
            if let Some(header) = branch_target(&editor[id]) {
                guesses[header.index()] = Guess::Within;
            }
        }
        for _ in 0..ROUNDS {
            let regions = Self::assuming(editor, flow, &guesses);
            if regions.bears_out(flow, &mut guesses) {
                return regions;
            }
        }
        guesses.fill(Guess::Anything);
        Self::assuming(editor, flow, &guesses)
    }

    /// Exec as the instruction starts. For a `PHI`, exec as its result is written, after the block's `SI_END_CF`.
    pub fn at(&self, id: InstId) -> Option<Mask> {
        *self.at_inst.get(id.index())?
    }

    /// Exec as the operand is read. A `PHI` reads before the terminators of the predecessor.
    pub fn at_use(&self, editor: &Editor, site: Site) -> Option<Mask> {
        match phi_predecessor(editor, site) {
            Some(block) => self.before_terminators(editor, block),
            None => self.at(site.inst),
        }
    }

    pub fn before_terminators(&self, editor: &Editor, block: BlockId) -> Option<Mask> {
        match editor.before_terminators(block) {
            Place::Before(terminator) => self.at(terminator),
            _ => self.at_end(block),
        }
    }

    /// Exec on the edges that leave the block.
    pub fn at_end(&self, block: BlockId) -> Option<Mask> {
        self.blocks[block.index()].end
    }

    /// Records the mask of an instruction that was added or moved.
    pub fn set(&mut self, id: InstId, mask: Option<Mask>) {
        if self.at_inst.len() <= id.index() {
            self.at_inst.resize(id.index() + 1, None);
        }
        self.at_inst[id.index()] = mask;
    }

    /// Whether both are known and are the same.
    pub fn same(&self, a: Option<Mask>, b: Option<Mask>) -> bool {
        a.is_some() && a == b
    }

    /// Whether both are known and each lane of `inner` is one of `outer`.
    pub fn within(&self, inner: Option<Mask>, outer: Option<Mask>) -> bool {
        inner.zip(outer).is_some_and(|(inner, outer)| self.masks.contains(outer.0, inner.0))
    }

    /// Whether each lane of `reader`, the mask at a place that `def` dominates, took part in the latest run of `def`,
    /// or left a loop around `def` after taking part in an earlier iteration.
    pub fn has_written(&self, editor: &Editor, flow: &Flow, def: InstId, reader: Option<Mask>) -> bool {
        self.has_written_since(editor, flow, def, reader, (editor.block_of(def), self.at(def)))
    }

    /// As [`Self::has_written`], and none of those lanes has since been active at `earlier`, a block that dominates
    /// `def` and a mask in it.
    pub fn has_written_since(
        &self,
        editor: &Editor,
        flow: &Flow,
        def: InstId,
        reader: Option<Mask>,
        earlier: (BlockId, Option<Mask>),
    ) -> bool {
        let mut written = self.at(def);
        while !self.within(reader, written) {
            let Some(left) = written.and_then(|mask| self.divergent_loops.get(&mask)) else { return false };
            let revisits_lanes = flow.dominators.dominates(left.header, earlier.0) && !self.within(earlier.1, written);
            if revisits_lanes || !flow.dominators.dominates(editor.block_of(def), left.latch) {
                return false;
            }
            written = Some(left.entry);
        }
        true
    }

    /// Whether the instruction may see what a vector source holds in a lane that is not active. With no lane active,
    /// even `V_READFIRSTLANE` does.
    pub fn may_read_inactive_lane(&self, editor: &Editor, id: InstId) -> bool {
        let has_lanes = || {
            self.at(id).and_then(|mask| self.populated.get(&mask)).is_some_and(|&to| to != Some(editor.block_of(id)))
        };
        reads_inactive_lanes(&editor[id]) || (editor[id].opcode.operation == "V_READFIRSTLANE_B32" && !has_lanes())
    }

    /// Whether lanes may reach `to` from different iterations of a loop around `from`. A scalar written in `from` then
    /// holds the value of the wave's last iteration, which need not be the one that a lane saw last.
    pub fn leaves_divergent_loop(&self, flow: &Flow, from: BlockId, to: BlockId) -> bool {
        if !flow.loops.is_reducible() {
            return from != to && self.some_cycle_diverges;
        }
        flow.loops.around(from).take_while(|&left| !flow.loops.contains(left, to)).any(|left| {
            let header = self.blocks[flow.loops.header(left).index()];
            header.start != header.from_above
        })
    }

    fn assuming(editor: &Editor, flow: &Flow, guesses: &[Guess]) -> Self {
        let (at_inst, blocks) = (vec![None; editor.inst_bound()], vec![BlockMasks::default(); guesses.len()]);
        let mut regions = Self { at_inst, blocks, ..Self::default() };
        for &block in flow.dominators.order() {
            let incoming = flow.cfg.predecessors(block).iter().filter_map(|from| regions.blocks[from.index()].end);
            let from_above = regions.join(&incoming.collect::<SmallVec<[_; 4]>>());
            let start = match guesses[block.index()] {
                _ if flow.backward_edges(block).next().is_none() => from_above,
                Guess::Same => from_above,
                Guess::Within => regions.fresh(Some(from_above)),
                Guess::Anything => regions.fresh(None),
            };
            regions.some_cycle_diverges |= start != from_above;
            let is_entry = flow.dominators.order().first() == Some(&block);
            let tests_lanes = |from| editor.insts(from).any(|id| loops_while_lanes_remain(editor, id));
            let entered_with_lanes = is_entry
                || (start != from_above && regions.populated.get(&from_above).is_some_and(|&to| to != Some(block)));
            if entered_with_lanes && flow.backward_edges(block).all(tests_lanes) {
                regions.populated.insert(start, None);
            }
            regions.blocks[block.index()] = BlockMasks { from_above: Some(from_above), start: Some(start), end: None };
            regions.blocks[block.index()].end = Some(regions.walk(editor, flow, block, start));
        }
        regions
    }

    /// Weakens each guess that a backward edge contradicts. True if there was none.
    fn bears_out(&self, flow: &Flow, guesses: &mut [Guess]) -> bool {
        let mut right = true;
        for &block in flow.dominators.order() {
            let from_above = self.blocks[block.index()].from_above;
            for returning in flow.backward_edges(block).map(|from| self.at_end(from)) {
                let guess = &mut guesses[block.index()];
                *guess = match *guess {
                    Guess::Same if returning != from_above => Guess::Within,
                    Guess::Within if !self.within(returning, from_above) => Guess::Anything,
                    _ => continue,
                };
                right = false;
                break;
            }
        }
        right
    }

    fn fresh(&mut self, within: Option<Mask>) -> Mask {
        Mask(self.masks.add(within.map(|mask| mask.0)))
    }

    /// A new mask, made of lanes of the given ones.
    fn mixture(&mut self, masks: &[Mask]) -> Mask {
        let bound = masks.split_first().and_then(|(first, others)| {
            others.iter().try_fold(first.0, |bound, other| self.masks.common_ancestor(bound, other.0))
        });
        self.fresh(bound.map(Mask))
    }

    fn join(&mut self, incoming: &[Mask]) -> Mask {
        match incoming {
            [first, others @ ..] if others.iter().all(|other| other == first) => *first,
            _ => self.mixture(incoming),
        }
    }

    fn walk(&mut self, editor: &Editor, flow: &Flow, block: BlockId, mut exec: Mask) -> Mask {
        // `SI_ELSE` brings the other side's lanes back at the top of its block.
        if let Some(flip) =
            editor.insts(block).find(|&id| editor.is(id, Kind::DIVERGES) && editor[id].opcode.name == "SI_ELSE")
        {
            exec = self.with_lanes_of(exec, self.saved_in(editor, &editor[flip], 1));
        }
        let mut in_prologue = true;
        for id in editor.insts(block) {
            let inst = &editor[id];
            self.at_inst[id.index()] = Some(exec);
            in_prologue =
                in_prologue && (editor.is(id, Kind::PHI | Kind::ANNOTATION) || inst.opcode.name == "SI_END_CF");
            if !editor.is(id, Kind::HANDLES_EXEC) {
                continue;
            }
            if editor.is_physical(id) && writes_exec(inst, editor.target()) {
                exec = self.after_write(editor, flow, id, exec);
                for phi in editor.insts(block).take_while(|&id| in_prologue && editor[id].is_phi()) {
                    self.at_inst[phi.index()] = Some(exec);
                }
            } else if is_move(inst) && names_exec(editor, inst, 1) {
                self.save(editor, inst, Saved::Exactly(exec));
            }
        }
        exec
    }

    fn after_write(&mut self, editor: &Editor, flow: &Flow, id: InstId, exec: Mask) -> Mask {
        let inst = &editor[id];
        let is_exec = |position| names_exec(editor, inst, position);
        // The source beside exec, in `$exec = OP $exec, other` or its mirror image.
        let other = [(1, 2), (2, 1)].into_iter().find(|pair| is_exec(0) && is_exec(pair.0)).map(|pair| pair.1);
        let opcode = inst.opcode;
        let whole_mask = Type { number: Number::Bits, width: editor.target().wave_size() as u8 };
        let is_of_masks = opcode.encoding == Encoding::Scalar && opcode.facts.types == [whole_mask];
        match (if is_of_masks { opcode.facts.stem } else { opcode.operation }, other) {
            ("SI_IF" | "SI_ELSE", _) => {
                let part = self.fresh(Some(exec));
                self.save(editor, inst, Saved::Rest { part, whole: exec });
                self.populated.insert(part, branch_target(inst));
                part
            }
            ("SI_LOOP", _) => {
                let part = self.fresh(Some(exec));
                if let Some((finished, regular)) = self.finished_lanes(editor, flow, id, exec) {
                    self.saved.insert(finished, Saved::Rest { part, whole: regular.entry });
                    self.divergent_loops.insert(exec, regular);
                }
                part
            }
            ("SI_END_CF", _) => self.with_lanes_of(exec, self.saved_in(editor, inst, 0)),
            ("OR", Some(other)) => self.with_lanes_of(exec, self.saved_in(editor, inst, other)),
            ("XOR", Some(other)) => match self.saved_in(editor, inst, other) {
                Some(Saved::Exactly(whole) | Saved::Rest { whole, .. }) => self.mixture(&[exec, whole]),
                None => self.fresh(None),
            },
            ("AND", Some(_)) | ("ANDN2", Some(2)) => self.fresh(Some(exec)),
            ("AND_SAVEEXEC", _) => {
                self.save(editor, inst, Saved::Exactly(exec));
                self.fresh(Some(exec))
            }
            ("MOV" | "COPY", _) if is_exec(0) => match self.saved_in(editor, inst, 1) {
                Some(Saved::Exactly(mask)) => mask,
                Some(Saved::Rest { whole, .. }) => self.fresh(Some(whole)),
                None => self.fresh(None),
            },
            _ => {
                let shrinks = opcode.is(Traits::KILLS)
                    || opcode.is(Traits::COMPARES) && opcode.implicit_defs.contains(&PhysReg::EXEC);
                self.fresh(shrinks.then_some(exec))
            }
        }
    }

    /// The mask after saved lanes are added to `exec`.
    fn with_lanes_of(&mut self, exec: Mask, saved: Option<Saved>) -> Mask {
        match saved {
            Some(Saved::Rest { part, whole }) if part == exec => whole,
            Some(Saved::Exactly(whole)) if self.masks.contains(whole.0, exec.0) => whole,
            Some(Saved::Exactly(whole) | Saved::Rest { whole, .. }) => self.mixture(&[exec, whole]),
            None => self.fresh(None),
        }
    }

    /// For an `SI_LOOP` of the regular shape, the register that collects the lanes that have left.
    /// That register starts at 0 and gains only active lanes, and the loop drops just those from exec, so
    /// together the two always make up the mask on entry.
    fn finished_lanes(&self, editor: &Editor, flow: &Flow, id: InstId, exec: Mask) -> Option<(VReg, DivergentLoop)> {
        let (latch, header) = (editor.block_of(id), branch_target(&editor[id])?);
        let masks = self.blocks[header.index()];
        let (finished, collect) = origin(editor, &editor[id], 0)?;
        if editor[collect].opcode.name != "SI_IF_BREAK" {
            return None;
        }
        let (_, phi) = origin(editor, &editor[collect], 2)?;
        let carried_right = |position: usize| {
            let source = origin(editor, &editor[phi], position);
            if phi_predecessor(editor, phi.site(position)) == Some(latch) {
                source.is_some_and(|source| source.0 == finished)
            } else {
                source.is_some_and(|(_, def)| {
                    is_move(&editor[def]) && editor[def].operands.get(1) == Some(&Operand::Imm(0))
                })
            }
        };
        let regular = masks.start == Some(exec)
            && self.masks.parent(exec.0) == masks.from_above.map(|mask| mask.0)
            && flow.backward_edges(header).eq([latch])
            && !editor.after(id).any(|later| writes_exec(&editor[later], editor.target()))
            && self.within(self.at(collect), Some(exec))
            && editor[phi].is_phi()
            && editor.block_of(phi) == header
            && (1..editor[phi].operands.len()).step_by(2).all(carried_right);
        regular.then_some((finished, DivergentLoop { entry: masks.from_above?, header, latch }))
    }

    fn save(&mut self, editor: &Editor, inst: &Inst, saved: Saved) {
        if let Some(result) = whole_scalar(editor, inst, 0) {
            self.saved.insert(result, saved);
        }
    }

    fn saved_in(&self, editor: &Editor, inst: &Inst, position: usize) -> Option<Saved> {
        self.saved.get(&origin(editor, inst, position)?.0).copied()
    }
}

/// For a source of a `PHI`, the block that it comes from.
pub(crate) fn phi_predecessor(editor: &Editor, site: Site) -> Option<BlockId> {
    match editor[site.inst].operands.get(site.operand + 1) {
        Some(&Operand::Block(block)) if editor[site.inst].is_phi() => Some(block),
        _ => None,
    }
}

/// The first block among its operands.
pub(crate) fn branch_target(inst: &Inst) -> Option<BlockId> {
    inst.operands.iter().find_map(|operand| if let Operand::Block(block) = operand { Some(*block) } else { None })
}

/// Whether the operand is all of exec that the target uses.
pub(crate) fn names_exec(editor: &Editor, inst: &Inst, position: usize) -> bool {
    let reg = inst.operands.get(position).and_then(Operand::as_reg).filter(|reg| !reg.is_implicit() && !reg.is_undef());
    reg.is_some_and(|reg| reg.reg == Reg::Physical(editor.target().exec()))
}

fn loops_while_lanes_remain(editor: &Editor, id: InstId) -> bool {
    editor.is(id, Kind::DIVERGES) && matches!(editor[id].opcode.name, "SI_LOOP" | "SI_WATERFALL_LOOP")
}

fn is_move(inst: &Inst) -> bool {
    matches!(inst.opcode.operation, "COPY" | "S_MOV_B32" | "S_MOV_B64")
}

fn whole_scalar(editor: &Editor, inst: &Inst, position: usize) -> Option<VReg> {
    let reg = inst.operands.get(position)?.as_reg()?;
    let plain =
        editor.function.is_ssa && reg.sub.is_none() && !reg.is_undef() && !is_per_lane(editor.function, reg.reg);
    reg.reg.as_virtual().filter(|_| plain)
}

/// The scalar register that an operand is a copy of, with its definition.
pub(crate) fn origin(editor: &Editor, inst: &Inst, position: usize) -> Option<(VReg, InstId)> {
    let mut vreg = whole_scalar(editor, inst, position)?;
    for _ in 0..COPY_DEPTH {
        let def = editor.def(vreg)?.inst;
        let inst = &editor[def];
        let copies = is_move(inst) || (inst.is_phi() && inst.operands.len() == 3);
        match whole_scalar(editor, inst, 1).filter(|_| copies) {
            Some(source) => vreg = source,
            None => return Some((vreg, def)),
        }
    }
    None
}
