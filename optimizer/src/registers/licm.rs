//! `early-machinelicm`: moves what a loop computes the same in every iteration to the block before it.
//!
//! An instruction goes as far out as its sources, exec ([`super::reuse`]) and the register budget allow. It may then
//! run when it did not before, which is harmless for all but loads: a load moves only if every lane that enters the
//! loop was going to perform it.

use gcn_tv_mir::{BlockId, Effects, Encoding, Inst, MemFlags, PhysReg, RegFlags};
use rustc_hash::{FxHashMap, FxHashSet};

use super::pressure::Pressure;
use super::reuse::{Earlier, Expression, Lanes, classes_agree, merge};
use super::{edges, is_cheap, results, sources};
use crate::Rule;
use crate::analysis::effects::{
    ExecUse, all_accesses_are, clobbers, exec_use, loads, only_writes_registers, physical_reads, physical_writes,
};
use crate::analysis::exec::phi_predecessor;
use crate::analysis::liveness::live_ins;
use crate::analysis::{Flow, Loop, PhysicalLiveness};
use crate::editor::{Editor, InstId, Place};
use crate::pass::{Definition, in_ssa_form};

rules! {
    /// Hoists a constant, which the register allocator can make again wherever it runs short.
    CONSTANT = "constant";
    /// Hoists an invariant instruction while the loop stays within the register budget.
    INVARIANT = "invariant";
    /// Hoists a load of memory that the loop cannot change, even beyond the budget.
    LOAD = "load";
    /// Hoists an instruction that looks at other lanes out of a loop that never changes exec.
    CROSS_LANE = "cross-lane";
    /// Drops a hoisted instruction for an equal one that already stands before the loop.
    DUPLICATE = "duplicate";
    /// Gives a loop that a uniform branch enters a block of its own to hoist into.
    PREHEADER = "preheader";
}

pub(crate) static PASS: Definition = Definition { name: "early-machinelicm", rules: RULES, accepts: in_ssa_form, run };

/// How many loops an instruction may leave in one run.
const DEPTH: usize = 16;
/// How many equal instructions are tried, latest first.
const CANDIDATES: usize = 4;
/// How many uses are looked at to tell whether a value feeds a `PHI`.
const USES_CONSIDERED: usize = 64;

fn run(editor: &mut Editor) {
    let flow = editor.flow();
    let has_invariant = loops_with_invariants(editor, &flow);
    if !has_invariant.contains(&true) {
        return;
    }
    add_preheaders(editor, &flow, &has_invariant);
    let lanes = Lanes::new(editor);
    let loops = survey(editor, &lanes);
    let preheaders: FxHashSet<_> = loops.iter().filter_map(|facts| facts.preheader).collect();
    let mode_changes = editor.writes_mode();
    let mut hoister = Hoister { lanes, loops, mode_changes, outside: FxHashMap::default() };
    for block in hoister.lanes.flow.dominators.preorder() {
        let around: Vec<_> = hoister.lanes.flow.loops.around(block).take(DEPTH).collect();
        if around.is_empty() && !preheaders.contains(&block) {
            continue;
        }
        let is_preheader = preheaders.contains(&block);
        for id in editor.list(block) {
            let may_leave = around.first().is_some_and(|&inner| is_invariant(editor, &hoister.lanes.flow, id, inner));
            if !(may_leave || is_preheader) || !is_candidate(editor, id) {
                continue;
            }
            let plan = around.iter().rev().find_map(|&left| Some((left, hoister.plan(editor, id, left)?)));
            if let Some((left, (preheader, rule))) = plan {
                hoister.hoist(editor, id, left, preheader, rule);
            } else if is_preheader {
                hoister.remember(editor, id);
            }
        }
    }
}

fn is_candidate(editor: &Editor, id: InstId) -> bool {
    let inst = &editor[id];
    let is_dead = |reg: PhysReg| {
        let flagged = inst.regs().any(|it| it.reg == reg.into() && it.flags.contains(RegFlags::DEF | RegFlags::DEAD));
        reg.is_null() || (flagged && !editor.function.is_reserved(reg))
    };
    editor.is_repeatable(id)
        && !editor.is_bundled(id)
        && results(editor, id).next().is_some()
        && physical_writes(inst, editor.target()).all(is_dead)
        && physical_reads(inst, editor.target()).all(|reg| editor.function.is_reserved(reg))
}

/// Whether it reads other lanes and does no more. The markers of whole-wave code, for one, must stay where they are.
fn is_plain_lane_read(inst: &Inst) -> bool {
    matches!(inst.opcode.encoding, Encoding::Dpp | Encoding::E64Dpp | Encoding::Scalar)
        || matches!(inst.opcode.operation, "V_READFIRSTLANE_B32" | "V_READLANE_B32" | "COPY")
}

fn is_invariant(editor: &Editor, flow: &Flow, id: InstId, of: Loop) -> bool {
    sources(editor, id)
        .all(|(_, vreg)| editor.def(vreg).is_some_and(|def| !flow.loops.contains(of, editor.block_of(def.inst))))
}

/// For each loop, whether some instruction in it has only sources from outside.
fn loops_with_invariants(editor: &Editor, flow: &Flow) -> Vec<bool> {
    let mut has_invariant = vec![false; flow.loops.all().len()];
    for &block in flow.dominators.order() {
        let Some(innermost) = flow.loops.innermost(block) else { continue };
        let invariants = editor.insts(block).filter(|&id| is_invariant(editor, flow, id, innermost));
        for id in invariants.filter(|&id| is_candidate(editor, id)) {
            let left = flow.loops.around(block).take(DEPTH).take_while(|&left| is_invariant(editor, flow, id, left));
            left.for_each(|left| has_invariant[left.index()] = true);
        }
    }
    has_invariant
}

fn add_preheaders(editor: &mut Editor, flow: &Flow, has_invariant: &[bool]) {
    let entries = flow.loops.all().filter(|it| has_invariant[it.index()]).filter_map(|it| {
        let from = flow.loops.entered_from(&flow.cfg, it).filter(|&from| edges::can_split_after(editor, from))?;
        Some((from, flow.loops.header(it)))
    });
    let entries: Vec<_> = entries.collect();
    edges::split(editor, &entries);
    entries.iter().for_each(|_| editor.fired(PREHEADER));
}

/// What hoisting needs to know of one loop, those within it included.
#[derive(Clone, Default)]
struct Facts {
    /// The one block that enters the loop, if it leads nowhere else.
    preheader: Option<BlockId>,
    /// The physical registers that are live into it, which hoisted code must not clobber in passing.
    live_before: Vec<PhysReg>,
    /// The last block that every way out of the loop passes.
    always_runs: Option<BlockId>,
    /// The reserved registers that it writes, exec aside.
    writes: Vec<PhysReg>,
    calls: bool,
    may_change_memory: bool,
    /// The registers that are taken all through it.
    pressure: Pressure,
}

fn survey(editor: &Editor, lanes: &Lanes) -> Vec<Facts> {
    let Flow { cfg, dominators, loops } = &*lanes.flow;
    let mut all = vec![Facts::default(); loops.all().len()];
    for &block in dominators.order() {
        let Some(innermost) = loops.innermost(block) else { continue };
        for successor in &editor.function[block].successors {
            for left in loops.around(block).take_while(|&left| !loops.contains(left, successor.block)) {
                let always_runs = &mut all[left.index()].always_runs;
                *always_runs = dominators.common(always_runs.unwrap_or(block), block);
            }
        }
        let facts = &mut all[innermost.index()];
        let has_effects = |&id: &InstId| editor.is_physical(id) || !editor[id].opcode.effects.is_empty();
        for inst in editor.insts(block).filter(has_effects).map(|id| &editor[id]) {
            let reserved = physical_writes(inst, editor.target()).filter(|&reg| editor.function.is_reserved(reg));
            facts.add_writes(reserved.filter(|reg| !reg.overlaps(PhysReg::EXEC)));
            facts.calls |= clobbers(inst);
            let only_steers = matches!(inst.opcode.name, "SI_IF" | "SI_ELSE" | "SI_LOOP" | "SI_END_CF");
            facts.may_change_memory |= clobbers(inst)
                || (loads(inst) && !only_writes_registers(inst))
                || inst.opcode.effects.contains(Effects::STORES)
                || (inst.opcode.effects.contains(Effects::ORDERED) && !only_steers);
        }
    }

    let live_ins = live_ins(editor, loops.all().map(|it| loops.header(it)));
    let physical = PhysicalLiveness::new(editor);
    for inner in loops.all().rev() {
        let header = loops.header(inner);
        let carried = editor.insts(header).filter(|&id| editor[id].is_phi()).flat_map(|phi| results(editor, phi));
        let facts = &mut all[inner.index()];
        facts.pressure =
            Pressure::of(editor, live_ins[header.index()].iter().copied().chain(carried.map(|(_, vreg)| vreg)));
        facts.preheader = loops.entered_from(cfg, inner).filter(|&from| only_jumps(editor, from));
        facts.live_before = physical.live_in(header).to_vec();
        let facts = facts.clone();
        if let Some(outer) = loops.parent(inner).map(|outer| &mut all[outer.index()]) {
            outer.add_writes(facts.writes);
            outer.calls |= facts.calls;
            outer.may_change_memory |= facts.may_change_memory;
        }
    }
    all
}

/// Whether the block has one successor, and at most a plain jump to it.
fn only_jumps(editor: &Editor, block: BlockId) -> bool {
    editor.function[block].successors.len() == 1
        && match editor.before_terminators(block) {
            Place::Before(first) => editor[first].opcode.name == "S_BRANCH",
            _ => true,
        }
}

impl Facts {
    fn add_writes(&mut self, regs: impl IntoIterator<Item = PhysReg>) {
        for reg in regs {
            if !self.writes.contains(&reg) {
                self.writes.push(reg);
            }
        }
    }

    /// Whether the reserved register `reg` is the same all through the loop. Calls preserve the mode.
    fn keeps(&self, reg: PhysReg) -> bool {
        !self.writes.iter().any(|written| written.overlaps(reg)) && (!self.calls || !reg.overlaps(PhysReg::M0))
    }
}

struct Hoister {
    lanes: Lanes,
    loops: Vec<Facts>,
    mode_changes: bool,
    /// The instructions of the preheaders so far.
    outside: FxHashMap<Expression, Vec<InstId>>,
}

impl Hoister {
    /// Where and by which rule the instruction leaves the loop, if it should.
    fn plan(&self, editor: &Editor, id: InstId, left: Loop) -> Option<(Earlier, Rule)> {
        let (inst, facts, flow) = (&editor[id], &self.loops[left.index()], &self.lanes.flow);
        let block = facts.preheader.filter(|_| is_invariant(editor, flow, id, left))?;
        let preheader = Earlier { block, mask: self.lanes.exec.before_terminators(editor, block) };
        let exec_use = exec_use(editor.function, inst);
        let always_runs = facts.always_runs.is_some_and(|last| flow.dominators.dominates(editor.block_of(id), last));
        let safe_load = || {
            (all_accesses_are(inst, MemFlags::INVARIANT) || !facts.may_change_memory)
                && always_runs
                && (exec_use == ExecUse::Ignores || self.lanes.exec.has_written(editor, flow, id, preheader.mask))
        };
        let legal = physical_reads(inst, editor.target()).all(|reg| facts.keeps(reg))
            && physical_writes(inst, editor.target())
                .all(|reg| !facts.live_before.iter().any(|live| live.overlaps(reg)))
            && (!loads(inst) || safe_load())
            && (exec_use != ExecUse::WholeMask || is_plain_lane_read(inst))
            && self.lanes.same_if_run_at(editor, id, preheader);
        let rule = legal.then(|| self.profit(editor, id, left, always_runs))??;
        Some((preheader, if rule == INVARIANT && exec_use == ExecUse::WholeMask { CROSS_LANE } else { rule }))
    }

    fn profit(&self, editor: &Editor, id: InstId, left: Loop, always_runs: bool) -> Option<Rule> {
        let inst = &editor[id];
        let costs_copy = self.feeds_phi(editor, id, left);
        let change = pressure_change(editor, id);
        let has_room = self.loops[left.index()].pressure.has_room_for(change, Pressure::budget(editor.target()));
        if inst.opcode.name == "IMPLICIT_DEF" {
            Some(CONSTANT)
        } else if is_cheap(inst) && costs_copy {
            None
        } else if loads(inst) {
            (has_room || !costs_copy).then_some(LOAD)
        } else if sources(editor, id).next().is_none() && inst.regs().filter(|reg| reg.is_def()).count() == 1 {
            Some(CONSTANT)
        } else if is_cheap(inst) {
            // A move is worth a register only where it always runs, or lets its readers follow.
            let opens_the_way = always_runs && (has_room || self.has_invariant_reader(editor, id, left));
            (!change.grows() || opens_the_way || self.duplicate(editor, id).is_some()).then_some(INVARIANT)
        } else {
            has_room.then_some(INVARIANT)
        }
    }

    /// Whether a result goes, perhaps through a copy, into a `PHI` of the loop or of a block that it exits to.
    fn feeds_phi(&self, editor: &Editor, id: InstId, left: Loop) -> bool {
        let inside = |block| self.lanes.flow.loops.contains(left, block);
        let mut pending = vec![id];
        let mut budget = USES_CONSIDERED;
        while let Some(id) = pending.pop() {
            for &reader in results(editor, id).flat_map(|(_, vreg)| editor.uses(vreg)).take(budget) {
                budget -= 1;
                if phi_predecessor(editor, reader)
                    .is_some_and(|from| inside(from) || inside(editor.block_of(reader.inst)))
                {
                    return true;
                }
                if editor[reader.inst].opcode.name == "COPY" && inside(editor.block_of(reader.inst)) {
                    pending.push(reader.inst);
                }
            }
        }
        false
    }

    fn has_invariant_reader(&self, editor: &Editor, id: InstId, left: Loop) -> bool {
        let inside = |id| self.lanes.flow.loops.contains(left, editor.block_of(id));
        let readers = results(editor, id).flat_map(|(_, vreg)| editor.uses(vreg)).take(USES_CONSIDERED);
        readers.map(|site| site.inst).filter(|&reader| inside(reader) && is_candidate(editor, reader)).any(|reader| {
            sources(editor, reader)
                .all(|(_, vreg)| editor.def(vreg).is_some_and(|def| def.inst == id || !inside(def.inst)))
        })
    }

    fn duplicate(&self, editor: &Editor, id: InstId) -> Option<InstId> {
        self.outside.get(&Expression::of(&editor[id]))?.iter().rev().take(CANDIDATES).copied().find(|&earlier| {
            self.lanes.flow.dominators.runs_before(editor, earlier, id)
                && classes_agree(editor, earlier, id)
                && self.lanes.same_if_run_at(editor, id, self.lanes.place_of(editor, earlier))
        })
    }

    /// Whether the instruction gives the same wherever it stands, on the same sources and with the same lanes.
    fn is_mergeable(&self, editor: &Editor, id: InstId) -> bool {
        let inst = &editor[id];
        let fixed = |reg: PhysReg| reg.overlaps(PhysReg::EXEC) || (reg == PhysReg::MODE && !self.mode_changes);
        inst.opcode.name != "IMPLICIT_DEF"
            && (!loads(inst) || all_accesses_are(inst, MemFlags::INVARIANT))
            && physical_reads(inst, editor.target()).all(fixed)
    }

    fn remember(&mut self, editor: &Editor, id: InstId) {
        if self.is_mergeable(editor, id) {
            self.outside.entry(Expression::of(&editor[id])).or_default().push(id);
        }
    }

    fn hoist(&mut self, editor: &mut Editor, id: InstId, left: Loop, preheader: Earlier, rule: Rule) {
        let from = editor.block_of(id);
        self.lanes.move_up(editor, id, preheader);
        editor.fired(rule);
        if let Some(kept) = self.duplicate(editor, id).filter(|_| self.is_mergeable(editor, id)) {
            merge(editor, kept, id);
            editor.fired(DUPLICATE);
            return;
        }
        self.remember(editor, id);
        let change = pressure_change(editor, id);
        for passed in self.lanes.flow.loops.around(from).take_while(|&passed| passed >= left) {
            let facts = &mut self.loops[passed.index()];
            facts.pressure = facts.pressure + change;
        }
    }
}

/// What hoisting does to the registers that are taken in the loop: its results come, and sources that only it read go.
fn pressure_change(editor: &Editor, id: InstId) -> Pressure {
    if editor[id].opcode.name == "IMPLICIT_DEF" {
        return Pressure::default();
    }
    let freed = sources(editor, id).map(|(_, vreg)| vreg).filter(|&vreg| editor.uses(vreg).len() == 1);
    Pressure::of(editor, results(editor, id).map(|(_, vreg)| vreg)) - Pressure::of(editor, freed)
}
