//! `si-opt-vgpr-liverange`: tells the register allocator where a vector value is needed by no active lane.
//!
//! The two sides of a divergent branch run one after the other, so a value that only the second side needs looks live
//! all through the first, though in other lanes. A `PHI` that is `undef` from the first side frees its register there.
//! The same goes for the back edge of a waterfall loop, whose body runs once for each lane. This is sound as long as
//! no reader of the `PHI` looks at the lanes that were given up, which rules out `V_READLANE` and its kin.

use gcn_tv_mir::{Bank, BlockId, Operand, RegFlags, RegOperand, VReg};
use rustc_hash::FxHashSet;

use super::{build, live_variables};
use crate::Rule;
use crate::analysis::effects::writes_exec;
use crate::analysis::exec::{Mask, branch_target, names_exec, origin, phi_predecessor};
use crate::analysis::liveness::live_ins;
use crate::analysis::{ExecRegions, Flow};
use crate::editor::{Editor, InstId, Kind, Place, Site};
use crate::pass::{Definition, in_ssa_form};

rules! {
    /// Frees a vector register on the first side of a divergent branch when only the second side still needs it.
    ELSE_ONLY = "else-only";
    /// Frees a vector register after its last use in a waterfall loop.
    WATERFALL = "waterfall";
}

pub(crate) static PASS: Definition =
    Definition { name: "si-opt-vgpr-liverange", rules: RULES, accepts: in_ssa_form, run };

/// A register is split once in a round, at the outermost region. This bounds the nesting that is looked into.
const ROUNDS: usize = 32;

fn run(editor: &mut Editor) {
    if !editor.all(Kind::DIVERGES).any(|id| matches!(editor[id].opcode.name, "SI_ELSE" | "SI_WATERFALL_LOOP")) {
        return;
    }
    let flow = editor.flow();
    let exec = ExecRegions::new(editor, &flow);
    let regions =
        flow.dominators.order().iter().filter_map(|&block| {
            if_else(editor, &flow, &exec, block).or_else(|| waterfall(editor, &flow, &exec, block))
        });
    let regions: Vec<_> = regions.collect();
    let mut changed = false;
    for _ in 0..if regions.is_empty() { 0 } else { ROUNDS } {
        let live_ins = live_ins(editor, regions.iter().flat_map(|region| [region.join, region.exit]));
        let mut split = FxHashSet::default();
        for region in &regions {
            let ends_here = |vreg: &VReg| live_ins[region.exit.index()].binary_search(vreg).is_err();
            for vreg in live_ins[region.join.index()].iter().copied().filter(ends_here) {
                if !split.contains(&vreg)
                    && let Some(readers) = region.readers(editor, &flow, &exec, vreg)
                {
                    region.split(editor, &flow, vreg, readers);
                    split.insert(vreg);
                }
            }
        }
        if split.is_empty() {
            break;
        }
        changed = true;
    }
    if changed {
        live_variables::refresh(editor);
    }
}

/// Code that runs only for lanes that did not come to `join` by another edge than that from `entry`.
struct Region {
    rule: Rule,
    entry: BlockId,
    /// Where the `PHI` goes. It dominates the region.
    join: BlockId,
    /// The block after the region.
    exit: BlockId,
    /// The lanes that keep the value.
    lanes: Option<Mask>,
}

impl Region {
    /// The uses of `vreg` in the region, if it can be split and they all look only at lanes that keep it.
    fn readers(&self, editor: &Editor, flow: &Flow, exec: &ExecRegions, vreg: VReg) -> Option<Vec<Site>> {
        let is_vector =
            matches!(editor.class(vreg)?.bank(), Bank::Vector | Bank::Accumulator | Bank::VectorOrAccumulator);
        let def = editor.def(vreg).filter(|_| is_vector)?;
        let place = |site: Site| phi_predecessor(editor, site).unwrap_or_else(|| editor.block_of(site.inst));
        let inside = |site: &Site| {
            flow.dominators.dominates(self.join, place(*site)) && !flow.dominators.dominates(self.exit, place(*site))
        };
        let readers: Vec<_> = editor.uses(vreg).iter().copied().filter(inside).collect();
        let is_safe = |&site: &Site| {
            editor.reg(site).is_undef()
                || (exec.within(exec.at_use(editor, site), self.lanes)
                    && !exec.may_read_inactive_lane(editor, site.inst))
        };
        // A `PHI` of the join that takes the value from the other side keeps it live there anyway.
        let passes_through =
            |&site: &Site| editor.block_of(site.inst) == self.join && place(site) != self.entry && !inside(&site);
        let possible = flow.dominators.dominates(editor.block_of(def.inst), self.entry)
            && readers.iter().any(|&site| !editor.reg(site).is_undef())
            && readers.iter().all(is_safe)
            && !editor.uses(vreg).iter().any(passes_through);
        possible.then(|| readers.into_iter().chain(editor.debug_uses(vreg).iter().copied().filter(inside)).collect())
    }

    fn split(&self, editor: &mut Editor, flow: &Flow, vreg: VReg, readers: Vec<Site>) {
        let Some(class) = editor.class(vreg) else { return };
        let (kept, given_up) = (editor.function.new_vreg(class), editor.function.new_vreg(class));
        readers.into_iter().for_each(|site| editor.edit_reg(site, |reg| reg.reg = kept.into()));
        let undefined = RegOperand { flags: RegFlags::UNDEF, ..RegOperand::read(given_up) };
        let incoming = flow.cfg.predecessors(self.join).iter().flat_map(|&from| {
            [if from == self.entry { RegOperand::read(vreg) } else { undefined }.into(), Operand::Block(from)]
        });
        let phi = build(editor, "PHI", [RegOperand::write(kept).into()].into_iter().chain(incoming));
        editor.insert(Place::Start(self.join), phi);
        editor.fired(self.rule);
    }
}

fn find(editor: &Editor, block: BlockId, name: &str) -> Option<InstId> {
    editor.insts(block).find(|&id| editor.is(id, Kind::DIVERGES) && editor[id].opcode.name == name)
}

/// The second side of the branch that `entry` ends in.
fn if_else(editor: &Editor, flow: &Flow, exec: &ExecRegions, entry: BlockId) -> Option<Region> {
    let branch = find(editor, entry, "SI_IF")?;
    let join = branch_target(&editor[branch])?;
    let flip = find(editor, join, "SI_ELSE")?;
    let exit = branch_target(&editor[flip])?;
    let first_side = exec.at_end(entry);
    // Then the flip leaves just the lanes that the branch set aside, and the first side gives up none of those.
    let regular = origin(editor, &editor[flip], 1)?.1 == branch
        && exec.same(exec.at(flip), exec.at(branch))
        && exec.same(exec.before_terminators(editor, entry), exec.at(branch))
        && editor.insts(join).all(|id| id == flip || !writes_exec(&editor[id], editor.target()))
        && flow.dominators.dominates(entry, join)
        && flow.cfg.predecessors(join).contains(&entry)
        && flow.backward_edges(join).next().is_none()
        && flow
            .cfg
            .predecessors(join)
            .iter()
            .all(|&from| from == entry || exec.within(exec.before_terminators(editor, from), first_side));
    regular.then_some(Region { rule: ELSE_ONLY, entry, join, exit, lanes: exec.at_end(join) })
}

/// The waterfall loop that `latch` ends: it picks some lanes, works on them, and drops them from exec.
fn waterfall(editor: &Editor, flow: &Flow, exec: &ExecRegions, latch: BlockId) -> Option<Region> {
    let branch = find(editor, latch, "SI_WATERFALL_LOOP")?;
    let join = branch_target(&editor[branch])?;
    let entry =
        flow.loops.entered_from(&flow.cfg, flow.loops.innermost(join).filter(|&it| flow.loops.header(it) == join)?)?;
    let [a, b] = editor.function[latch].successors[..] else { return None };
    let exit = if a.block == join { b.block } else { a.block };

    let drop = editor.prev(branch)?;
    let (_, pick) = origin(editor, &editor[drop], 2)?;
    let remaining = exec.at(editor.first(join)?);
    let regular = matches!(editor[drop].opcode.name, "S_XOR_B32_term" | "S_XOR_B64_term")
        && names_exec(editor, &editor[drop], 0)
        && names_exec(editor, &editor[drop], 1)
        && editor[pick].opcode.facts.stem == "AND_SAVEEXEC"
        && flow.dominators.dominates(join, editor.block_of(pick))
        && exec.same(exec.at(pick), remaining)
        && exec.same(exec.before_terminators(editor, latch), exec.at(drop))
        && exec.same(exec.at(drop), editor.next(pick).map_or(exec.at_end(editor.block_of(pick)), |next| exec.at(next)))
        && exec.within(remaining, exec.before_terminators(editor, entry))
        && flow.backward_edges(join).eq([latch]);
    regular.then_some(Region { rule: WATERFALL, entry, join, exit, lanes: remaining })
}
