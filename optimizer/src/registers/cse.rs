//! `machine-cse`: reuses the results of an equal instruction that dominates.
//!
//! The walk follows the dominator tree and keeps the instructions seen so far by what they compute. A physical source
//! counts by the write that reaches it. Whether exec allows the reuse is [`super::reuse`]'s question.

use std::collections::hash_map::Entry;

use gcn_tv_mir::{BlockId, Effects, Inst, MemFlags, PhysReg, RegFlags, VReg};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::reuse::{Earlier, Expression, Lanes, classes_agree, common_class, fingerprint, merge};
use super::{discard, is_cheap, reg_at, reg_sites, results, sources};
use crate::analysis::PhysicalLiveness;
use crate::analysis::effects::{
    ExecUse, all_accesses_are, clobbers, exec_use, is_per_lane, loads, physical_reads, physical_writes,
};
use crate::analysis::liveness::LiveHalves;
use crate::editor::{Editor, InstId, Kind};
use crate::pass::{Definition, in_ssa_form};
use crate::{Rule, forms};

rules! {
    /// Reuses an equal instruction that dominates and ran with at least the same lanes.
    EQUAL = "equal";
    /// Reuses an instruction that is equal once the sources are swapped.
    COMMUTED = "commuted";
    /// Moves one of two equal instructions, neither of which dominates, up to the branch that leads to both.
    HOIST_COMMON = "hoist-common";
    /// Reuses a load of invariant memory.
    INVARIANT_LOAD = "invariant-load";
    /// Reuses an instruction that looks at other lanes, in any block, if exec is the same.
    CROSS_LANE = "cross-lane";
    /// Drops a second write of a physical register that still holds the value of the first.
    PHYSICAL_RESULT = "physical-result";
    /// Reads the source of a copy in place of its result, which shows more instructions to be equal.
    THROUGH_COPY = "through-copy";
}

pub(crate) static PASS: Definition = Definition { name: "machine-cse", rules: RULES, accepts: in_ssa_form, run };

/// How many equal instructions are tried, nearest first.
const CANDIDATES: usize = 4;
/// How many uses of a register the estimate of profit looks at.
const USES_CONSIDERED: usize = 64;

fn run(editor: &mut Editor) {
    let lanes = Lanes::new(editor);
    let ever_written = ever_written(editor);
    let mut walk = Walk {
        needed_writes: needed_physical_writes(editor, &lanes),
        kept_down_to: FxHashMap::default(),
        mode_changes: ever_written.0.iter().any(|reg| reg.overlaps(PhysReg::MODE)),
        ever_written,
        available: FxHashMap::default(),
        waiting: FxHashMap::with_capacity_and_hasher(editor.inst_bound(), FxBuildHasher),
        writers: Writers::default(),
        lanes,
    };
    let mut at_end: FxHashMap<BlockId, Writers> = FxHashMap::default();
    for block in walk.lanes.flow.dominators.preorder() {
        let inherited = match walk.lanes.flow.cfg.predecessors(block) {
            [only] => at_end.get(only).cloned(),
            _ => None,
        };
        walk.writers = inherited.unwrap_or(Writers { others: Writer::Before(block), latest: Vec::new() });
        for id in editor.list(block) {
            if is_candidate(editor, id) {
                walk.visit(editor, id);
            }
            if editor.is_physical(id) && !editor.is_removed(id) {
                walk.writers.record(editor, id);
            }
        }
        at_end.insert(block, std::mem::take(&mut walk.writers));
    }
}

fn is_candidate(editor: &Editor, id: InstId) -> bool {
    let inst = &editor[id];
    let fixed = |reg: PhysReg| reg.is_vector() || reg.overlaps(PhysReg::EXEC) || reg == PhysReg::MODE;
    // Copies are the coalescer's to remove.
    let writes_fixed = || editor.is_physical(id) && physical_writes(inst, editor.target()).any(fixed);
    !editor.is(id, Kind::COPY)
        && editor.is_repeatable(id)
        && !matches!(inst.opcode.name, "SUBREG_TO_REG" | "IMPLICIT_DEF")
        && !editor.is_bundled(id)
        && (!loads(inst) || all_accesses_are(inst, MemFlags::INVARIANT))
        && !writes_fixed()
}

/// The instructions that write a physical register that is read later.
fn needed_physical_writes(editor: &Editor, lanes: &Lanes) -> FxHashSet<InstId> {
    let liveness = PhysicalLiveness::new(editor);
    let (mut needed, mut live) = (FxHashSet::default(), LiveHalves::default());
    for &block in lanes.flow.dominators.order() {
        live.start_at_end(&liveness, block);
        for id in std::iter::successors(editor.last(block), |&id| editor.prev(id)).filter(|&id| editor.is_physical(id))
        {
            let explicit =
                |reg: PhysReg| editor[id].regs().any(|it| it.reg == reg.into() && it.is_def() && !it.is_implicit());
            // A function that just ends shows the registers that it names, so those count as read.
            if physical_writes(&editor[id], editor.target())
                .any(|reg| !reg.is_null() && (explicit(reg) || live.has(editor, reg)))
            {
                needed.insert(id);
            }
            live.undo_writes(editor, id);
            live.add_reads(editor, id);
        }
    }
    needed
}

/// The physical registers that the function writes, and whether it may write others.
fn ever_written(editor: &Editor) -> (Vec<PhysReg>, bool) {
    let all = || editor.all(Kind::PHYSICAL).map(|id| &editor[id]);
    let written: FxHashSet<_> = all().flat_map(|inst| physical_writes(inst, editor.target())).collect();
    (written.into_iter().collect(), all().any(clobbers))
}

/// Where the value of a physical register comes from.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Writer {
    #[default]
    Caller,
    /// One of the paths to this block.
    Before(BlockId),
    Inst(InstId),
}

/// The latest write of each physical register.
#[derive(Clone, Default)]
struct Writers {
    /// Oldest first.
    latest: Vec<(PhysReg, InstId)>,
    others: Writer,
}

impl Writers {
    fn record(&mut self, editor: &Editor, id: InstId) {
        if clobbers(&editor[id]) {
            *self = Self { latest: Vec::new(), others: Writer::Inst(id) };
        }
        for reg in physical_writes(&editor[id], editor.target()) {
            self.latest.retain(|entry| !reg.contains(entry.0));
            self.latest.push((reg, id));
        }
    }

    fn of(&self, reg: PhysReg) -> Writer {
        self.latest.iter().rfind(|entry| entry.0.overlaps(reg)).map_or(self.others, |entry| Writer::Inst(entry.1))
    }
}

type Key = (Expression, SmallVec<[Writer; 2]>);

struct Walk {
    lanes: Lanes,
    needed_writes: FxHashSet<InstId>,
    /// For an instruction whose physical results were reused, how far down they are known to be live.
    kept_down_to: FxHashMap<InstId, InstId>,
    ever_written: (Vec<PhysReg>, bool),
    mode_changes: bool,
    available: FxHashMap<Key, SmallVec<[InstId; 2]>>,
    /// By [`fingerprint`], the one instruction that has had it so far. That joins `available` when a second one comes.
    waiting: FxHashMap<u64, Option<InstId>>,
    writers: Writers,
}

impl Walk {
    fn visit(&mut self, editor: &mut Editor, id: InstId) {
        self.read_through_copies(editor, id);
        if self.waits(editor, id) {
            return;
        }
        let key = self.key(editor, &editor[id]);
        let previous = self.available.get(&key).and_then(|equal| equal.last()).copied();
        let found = self.find(editor, &key, id).map(|kept| (kept, EQUAL)).or_else(|| {
            let commuted = forms::commuted(editor.function, &editor[id])?;
            Some((self.find(editor, &self.key(editor, &commuted), id)?, COMMUTED))
        });
        if let Some(previous) = previous.filter(|_| found.is_none() && key.1.is_empty())
            && let Some(branch) = self.common_branch(editor, previous, id)
        {
            self.lanes.move_up(editor, previous, branch);
            self.available.entry(key).or_default().push(previous);
            editor.fired(HOIST_COMMON);
            return merge(editor, previous, id);
        }
        match found {
            Some((kept, rule)) => {
                let rule = self.rule(editor, id, rule);
                editor.fired(rule);
                if self.needed_writes.contains(&id) {
                    self.needed_writes.insert(kept);
                    let done = editor.prev(id).and_then(|reached| self.kept_down_to.insert(kept, reached));
                    keep_physical_results(editor, kept, id, done.unwrap_or(kept));
                }
                merge(editor, kept, id);
            }
            None => self.available.entry(key).or_default().push(id),
        }
    }

    /// Most instructions are alone with their fingerprint, and so need no key.
    fn waits(&mut self, editor: &Editor, id: InstId) -> bool {
        // The key of one that reads a changing physical register depends on where it stands.
        let can_wait = !editor.is(id, Kind::READS_PHYSICAL) && !self.mode_changes
            || self.writers_read(editor, &editor[id]).is_empty();
        match self.waiting.entry(fingerprint(&editor[id])) {
            Entry::Vacant(entry) => entry.insert(can_wait.then_some(id)).is_some(),
            Entry::Occupied(mut entry) => {
                if let Some(earlier) = entry.get_mut().take() {
                    self.available
                        .entry((Expression::of(&editor[earlier]), SmallVec::new()))
                        .or_default()
                        .push(earlier);
                }
                false
            }
        }
    }

    fn rule(&self, editor: &Editor, id: InstId, plain: Rule) -> Rule {
        match &editor[id] {
            _ if self.needed_writes.contains(&id) => PHYSICAL_RESULT,
            inst if loads(inst) => INVARIANT_LOAD,
            inst if exec_use(editor.function, inst) == ExecUse::WholeMask => CROSS_LANE,
            _ => plain,
        }
    }

    fn key(&self, editor: &Editor, inst: &Inst) -> Key {
        (Expression::of(inst), self.writers_read(editor, inst))
    }

    fn writers_read(&self, editor: &Editor, inst: &Inst) -> SmallVec<[Writer; 2]> {
        let (written, clobbered) = &self.ever_written;
        // Calls preserve the mode.
        let varies =
            |reg: &PhysReg| (*clobbered && *reg != PhysReg::MODE) || written.iter().any(|it| it.overlaps(*reg));
        let read = physical_reads(inst, editor.target()).filter(|reg| !reg.overlaps(PhysReg::EXEC)).filter(varies);
        let mut writers = SmallVec::new();
        read.for_each(|reg| writers.push(self.writers.of(reg)));
        writers
    }

    fn find(&mut self, editor: &Editor, key: &Key, id: InstId) -> Option<InstId> {
        let equal = self.available.get_mut(key)?;
        // In this order of blocks, an instruction that does not dominate this one dominates no later one either.
        while equal.last().is_some_and(|&earlier| !self.lanes.flow.dominators.runs_before(editor, earlier, id)) {
            equal.pop();
        }
        self.available[key].iter().rev().take(CANDIDATES).copied().find(|&earlier| {
            self.lanes.flow.dominators.runs_before(editor, earlier, id)
                && self.physical_results_reach(editor, earlier, id)
                && classes_agree(editor, earlier, id)
                && pays(editor, earlier, id)
                && self.lanes.same_if_run_at(editor, id, self.lanes.place_of(editor, earlier))
        })
    }

    /// The end of a block that dominates both, if one instruction there can stand in for the two at little cost.
    fn common_branch(&self, editor: &Editor, previous: InstId, id: InstId) -> Option<Earlier> {
        let (inst, flow) = (&editor[id], &self.lanes.flow);
        let blocks = [editor.block_of(previous), editor.block_of(id)];
        let block = flow.dominators.common(blocks[0], blocks[1]).filter(|common| !blocks.contains(common))?;
        let branch = Earlier { block, mask: self.lanes.exec.before_terminators(editor, block) };
        let is_ready = |(_, vreg)| {
            editor.def(vreg).is_some_and(|def| !editor[def.inst].opcode.effects.contains(Effects::TERMINATOR))
        };
        let possible = !loads(inst)
            && !is_cheap(inst)
            && physical_writes(inst, editor.target()).all(PhysReg::is_null)
            && physical_reads(inst, editor.target()).all(|reg| editor.function.is_reserved(reg))
            && exec_use(editor.function, inst) != ExecUse::WholeMask
            && editor.function[block].successors.iter().any(|successor| blocks.contains(&successor.block))
            && flow
                .loops
                .innermost(block)
                .is_none_or(|around| blocks.iter().all(|&it| flow.loops.contains(around, it)))
            && sources(editor, id).all(is_ready)
            && classes_agree(editor, previous, id)
            && editor.uses(results(editor, previous).next()?.1).len() <= USES_CONSIDERED
            && [previous, id].into_iter().all(|it| self.lanes.same_if_run_at(editor, it, branch));
        possible.then_some(branch)
    }

    fn physical_results_reach(&self, editor: &Editor, earlier: InstId, id: InstId) -> bool {
        if !self.needed_writes.contains(&id) {
            return true;
        }
        let (from, to) = (editor.block_of(earlier), editor.block_of(id));
        let same_lanes = exec_use(editor.function, &editor[id]) == ExecUse::Ignores
            || self.lanes.exec.same(self.lanes.exec.at(earlier), self.lanes.exec.at(id));
        // Only SCC is carried over an edge: a register that the allocator hands out should not stay taken for long.
        let carried = |reg| from == to || (reg == PhysReg::SCC && self.lanes.flow.cfg.predecessors(to) == [from]);
        let reaches = |reg| self.writers.of(reg) == Writer::Inst(earlier) && carried(reg);
        same_lanes && physical_writes(&editor[id], editor.target()).all(reaches)
    }

    fn read_through_copies(&self, editor: &mut Editor, id: InstId) {
        for position in 0..editor[id].operands.len() {
            let site = id.site(position);
            let read = editor[site].as_reg().filter(|reg| !reg.is_def() && !reg.is_undef());
            let Some(copied) = read.and_then(|reg| reg.reg.as_virtual()) else { continue };
            let Some((copy, source)) = copy_of(editor, copied) else { continue };
            let (Some(class), Some(def)) = (common_class(editor, source, copied), editor.def(source)) else { continue };
            let origin = self.lanes.place_of(editor, def.inst);
            if is_per_lane(editor.function, copied.into()) && !self.lanes.sees_no_stale_lane(editor, site, copy, origin)
            {
                continue;
            }
            editor.set_class(source, class);
            editor.edit_reg(site, |reg| (reg.reg, reg.flags) = (source.into(), reg.flags - RegFlags::KILLED));
            editor.clear_kills(source);
            if editor.uses(copied).is_empty() {
                editor.replace_uses(copied, source);
                discard(editor, copy);
            }
            editor.fired(THROUGH_COPY);
        }
    }
}

/// The copy that defines `vreg` as the whole of another virtual register.
fn copy_of(editor: &Editor, vreg: VReg) -> Option<(InstId, VReg)> {
    let copy = Some(editor.def(vreg)?.inst).filter(|&def| editor.is(def, Kind::COPY))?;
    let plain = !editor.is_bundled(copy) && sources(editor, copy).count() == 1;
    let source = reg_at(&editor[copy], 1).filter(|source| plain && source.sub.is_none() && !source.is_undef())?;
    let only_result = editor[copy].regs().filter(|reg| reg.is_def()).count() == 1;
    Some((copy, source.reg.as_virtual().filter(|_| only_result)?))
}

/// Whether the instruction saved is worth the longer live range.
fn pays(editor: &Editor, earlier: InstId, id: InstId) -> bool {
    let (from, to) = (editor.block_of(earlier), editor.block_of(id));
    let readers = |vreg| editor.uses(vreg).iter().take(USES_CONSIDERED).map(|site| site.inst);
    results(editor, earlier).zip(results(editor, id)).all(|((_, kept), (_, dropped))| {
        let lives_as_long = readers(dropped).all(|reader| sources(editor, reader).any(|source| source.1 == kept));
        let near = from == to || editor.function[from].successors.iter().any(|successor| successor.block == to);
        // A constant that is only copied is made again in place of the copy.
        let copied_constant =
            sources(editor, id).next().is_none() && readers(dropped).all(|it| editor[it].opcode.name == "COPY");
        // A source of a `PHI` that lives on past it costs a copy.
        let extends_phi_source =
            readers(kept).any(|it| editor[it].is_phi()) && !readers(kept).any(|it| editor.block_of(it) == to);
        lives_as_long || ((near || !is_cheap(&editor[id])) && !copied_constant && !extends_phi_source)
    })
}

/// Makes the physical results of `kept` live down to `dropped`. As far as `done` they already are.
fn keep_physical_results(editor: &mut Editor, kept: InstId, dropped: InstId, done: InstId) {
    let written: SmallVec<[PhysReg; 2]> = physical_writes(&editor[dropped], editor.target()).collect();
    let (from, to) = (editor.block_of(kept), editor.block_of(dropped));
    if from != to && !editor.function[to].live_ins.contains(&PhysReg::SCC) {
        editor.function[to].live_ins.push(PhysReg::SCC);
    }
    let above = std::iter::successors(editor.last(from).filter(|_| from != to), |&id| editor.prev(id));
    let mut stale = Vec::new();
    let mut unread = written.clone();
    for id in editor.before(dropped).chain(above).take_while(|&id| id != kept && id != done) {
        for (site, operand) in reg_sites(editor, id).filter(|(_, reg)| !reg.is_def() && !reg.is_undef()) {
            let Some(reg) = operand.reg.as_physical().filter(|reg| written.iter().any(|it| it.overlaps(*reg))) else {
                continue;
            };
            stale.push((site, RegFlags::KILLED));
            unread.retain(|it| !reg.contains(*it));
        }
        // Above a read of the whole register, no flag can claim its end.
        if unread.is_empty() {
            break;
        }
    }
    let defs = reg_sites(editor, kept).filter(|(_, reg)| reg.is_def() && reg.reg.as_physical().is_some());
    stale.extend(defs.map(|(site, _)| (site, RegFlags::DEAD)));
    stale.into_iter().for_each(|(site, flag)| editor.set_flags(site, flag, false));
}
