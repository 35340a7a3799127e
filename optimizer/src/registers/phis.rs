//! `phi-node-elimination`: leaves SSA form.
//!
//! Each `PHI` gets a register of its own, which every predecessor writes before its terminators and which the block
//! copies out. As no `PHI` reads another's register, the order of the copies does not matter. A vector copy moves only
//! the active lanes, so the copy out must wait until `SI_END_CF` has brought back the lanes of all predecessors.

use gcn_tv_mir::{BlockId, Effects, Inst, Operand, PhysReg, RegFlags, RegOperand, VReg};
use rustc_hash::FxHashSet;

use super::{build, copy, discard, edges, live_variables, reg_at, sources};
use crate::analysis::LiveRange;
use crate::analysis::effects::{is_annotation, is_per_lane, writes_exec};
use crate::analysis::exec::phi_predecessor;
use crate::editor::{Editor, InstId, Kind, Place};
use crate::pass::Definition;

rules! {
    /// Turns a PHI into a copy in each predecessor and one in its block, after exec is restored.
    COPIES = "copies";
    /// Gives an undefined source no copy, but an `IMPLICIT_DEF`.
    UNDEFINED_SOURCE = "undefined-source";
    /// Copies a mask that `SI_IF` or `SI_ELSE` writes with a terminator that follows it.
    TERMINATOR_SOURCE = "terminator-source";
    /// Copies a result out ahead of the `SI_END_CF` that reads it.
    SAVED_MASK = "saved-mask";
    /// Splits a uniform edge when a source lives on along the other, so that its copy can be coalesced.
    SPLIT_EDGE = "split-edge";
}

pub(crate) static PASS: Definition = Definition { name: "phi-node-elimination", rules: RULES, accepts, run };

fn accepts(editor: &Editor) -> Result<(), String> {
    let well_formed = |phi: &Inst| {
        let has_class = |vreg: VReg| editor.class(vreg).is_some();
        let is_pair = |pair: &[_]| matches!(pair, [Operand::Reg(_), Operand::Block(_)]);
        reg_at(phi, 0).and_then(|reg| reg.reg.as_virtual()).is_some_and(has_class)
            && phi.operands[1..].chunks(2).all(is_pair)
    };
    match editor.all(Kind::PHI).map(|id| &editor[id]).find(|phi| !well_formed(phi)) {
        Some(phi) => {
            Err(format!("the PHI on line {} needs a result with a class, and pairs of register and block", phi.line))
        }
        None => Ok(()),
    }
}

fn run(editor: &mut Editor) {
    editor.function.is_ssa = false;
    if editor.all(Kind::PHI).next().is_none() {
        return;
    }
    let crowded = edges_worth_splitting(editor);
    edges::split(editor, &crowded);
    crowded.iter().for_each(|_| editor.fired(SPLIT_EDGE));
    for block in editor.function.layout.clone() {
        let phis = phis_of(editor, block);
        let restores: Vec<_> = editor
            .insts(block)
            .filter(|&id| !editor[id].is_phi() && !is_annotation(&editor[id]))
            .take_while(|&id| restores_exec(editor, id))
            .collect();
        let mut last = restores.last().or(phis.last()).copied();
        for &phi in &phis {
            lower(editor, phi, &restores, &mut last);
        }
        phis.into_iter().for_each(|phi| editor.remove(phi));
    }
    remove_unused_undefined_values(editor);
    live_variables::refresh(editor);
}

fn phis_of(editor: &Editor, block: BlockId) -> Vec<InstId> {
    editor.insts(block).filter(|&id| editor.is(id, Kind::PHI)).collect()
}

fn restores_exec(editor: &Editor, id: InstId) -> bool {
    let opcode = editor[id].opcode;
    writes_exec(&editor[id], editor.target()) && !opcode.effects.contains(Effects::TERMINATOR) && opcode.name != "COPY"
}

fn edges_worth_splitting(editor: &Editor) -> Vec<(BlockId, BlockId)> {
    let flow = editor.flow();
    let mut candidates = Vec::new();
    for &to in flow.dominators.order() {
        for (site, source) in phis_of(editor, to).into_iter().flat_map(|phi| sources(editor, phi)) {
            // A block on a back edge would cost a branch in every iteration.
            let Some(from) = phi_predecessor(editor, site).filter(|&from| !flow.dominators.dominates(to, from)) else {
                continue;
            };
            let successors = &editor.function[from].successors;
            if successors.iter().any(|it| it.block == to) && edges::can_split_after(editor, from) {
                candidates.push((source, from, to));
            }
        }
    }
    candidates.sort_unstable();
    let (mut edges, mut range) = (Vec::new(), LiveRange::new(editor));
    for of_source in candidates.chunk_by(|a, b| a.0 == b.0) {
        range.trace(editor, of_source[0].0);
        for &(_, from, to) in of_source {
            let lives_on = editor.function[from].successors.iter().any(|successor| range.is_live_in(successor.block));
            let leaves_loop = flow.loops.innermost(from).is_some_and(|around| !flow.loops.contains(around, to));
            if lives_on && (leaves_loop || !range.is_live_in(to)) {
                edges.push((from, to));
            }
        }
    }
    edges.sort_unstable();
    edges.dedup();
    edges
}

/// `last` is the instruction after which the next copy out goes.
fn lower(editor: &mut Editor, phi: InstId, restores: &[InstId], last: &mut Option<InstId>) {
    let result = *editor.reg(phi.site(0));
    let Some(class) = result.reg.as_virtual().and_then(|vreg| editor.class(vreg)) else { return };
    let incoming = (1..editor[phi].operands.len()).map(|position| phi.site(position));
    let mut seen = FxHashSet::default();
    let incoming: Vec<_> = incoming
        .filter_map(|site| Some((phi_predecessor(editor, site)?, *editor[site].as_reg()?)))
        .filter(|&(from, _)| seen.insert(from))
        .collect();

    let copy_out = if incoming.iter().all(|&(_, source)| is_undefined(editor, source)) {
        editor.fired(UNDEFINED_SOURCE);
        build(editor, "IMPLICIT_DEF", [RegOperand::write(result.reg).into()])
    } else {
        let carrier = editor.function.new_vreg(class);
        incoming.into_iter().for_each(|(from, source)| copy_in(editor, from, carrier, source));
        editor.fired(COPIES);
        copy(editor, result, RegOperand::read(carrier))
    };
    let reader = restores.iter().find(|&&id| editor[id].regs().any(|reg| reg.reg == result.reg));
    if let Some(&reader) = reader {
        editor.insert(Place::Before(reader), copy_out);
        editor.fired(SAVED_MASK);
    } else {
        *last = Some(editor.insert(Place::After(last.unwrap_or(phi)), copy_out));
    }
}

/// Whether it is marked so, or is the result of an `IMPLICIT_DEF` alone.
fn is_undefined(editor: &Editor, source: RegOperand) -> bool {
    let def = source.reg.as_virtual().and_then(|vreg| editor.def(vreg));
    source.is_undef() || def.is_some_and(|def| editor[def.inst].opcode.name == "IMPLICIT_DEF")
}

fn copy_in(editor: &mut Editor, from: BlockId, carrier: VReg, source: RegOperand) {
    let carrier = RegOperand::write(carrier);
    let def = source.reg.as_virtual().and_then(|vreg| editor.defs(vreg).first()).map(|def| def.inst);
    let is_terminator =
        |&id: &InstId| editor.block_of(id) == from && editor[id].opcode.effects.contains(Effects::TERMINATOR);
    if is_undefined(editor, source) {
        editor.insert(editor.before_terminators(from), build(editor, "IMPLICIT_DEF", [carrier.into()]));
        editor.fired(UNDEFINED_SOURCE);
    } else if let Some(terminator) = def.filter(is_terminator).filter(|_| !is_per_lane(editor.function, source.reg)) {
        let name = if editor.target().wave_size() == 32 { "S_MOV_B32_term" } else { "S_MOV_B64_term" };
        let exec = RegOperand { flags: RegFlags::IMPLICIT, ..RegOperand::read(PhysReg::EXEC) };
        editor.insert(Place::After(terminator), build(editor, name, [carrier.into(), source.into(), exec.into()]));
        editor.fired(TERMINATOR_SOURCE);
    } else {
        editor.insert(editor.before_terminators(from), copy(editor, carrier, source));
    }
}

/// An `IMPLICIT_DEF` that fed only `PHI`s is left without a use.
fn remove_unused_undefined_values(editor: &mut Editor) {
    for vreg in editor.vregs() {
        let def = editor.uses(vreg).is_empty().then(|| editor.def(vreg)).flatten().map(|def| def.inst);
        if let Some(def) = def.filter(|&id| editor[id].opcode.name == "IMPLICIT_DEF" && editor[id].operands.len() == 1)
            && !editor.is_bundled(def)
        {
            discard(editor, def);
        }
    }
}
