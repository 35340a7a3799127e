//! `dead-mi-elimination`: removes instructions whose results nothing needs.
//!
//! It marks what has an effect, then what marked instructions read, and sweeps the rest, so values that only feed each
//! other around a loop go too. A write of a physical VGPR hides an earlier one only in the active lanes, so where exec
//! changes at all, such a write stays unless nothing ever reads the register.

use gcn_tv_mir::{Effects, PhysReg};

use super::{discard, results};
use crate::analysis::PhysicalLiveness;
use crate::analysis::effects::{loads, physical_reads, physical_writes, writes_exec};
use crate::analysis::liveness::{ByHalf, needs_value};
use crate::editor::{Editor, InstId, Kind};
use crate::pass::{Definition, in_any_form};

rules! {
    /// Removes an instruction whose virtual results are not needed.
    UNUSED_VALUE = "unused-value";
    /// Removes a load whose result is not needed, unless it is volatile or atomic.
    UNUSED_LOAD = "unused-load";
    /// Removes a PHI whose result is not needed, even if it feeds itself around a loop.
    UNUSED_PHI = "unused-phi";
    /// Removes a write of a physical register that is not read before the next.
    UNUSED_PHYSICAL = "unused-physical";
}

pub(crate) static PASS: Definition =
    Definition { name: "dead-mi-elimination", rules: RULES, accepts: in_any_form, run };

fn run(editor: &mut Editor) {
    let needed = needed(editor);
    let unneeded: Vec<_> = editor.all(Kind::PURE).filter(|id| !needed[id.index()]).collect();
    for id in unneeded {
        editor.fired(match &editor[id] {
            inst if inst.is_phi() => UNUSED_PHI,
            inst if loads(inst) => UNUSED_LOAD,
            _ if results(editor, id).next().is_none() => UNUSED_PHYSICAL,
            _ => UNUSED_VALUE,
        });
        discard(editor, id);
    }
}

fn needed(editor: &Editor) -> Vec<bool> {
    let physical = PhysicalFlow::new(editor);
    let mut pending = physical.escaping;
    pending.extend(editor.every_inst().filter(|&id| {
        let reserved = |reg: PhysReg| editor.function.is_reserved(reg) && !reg.is_null();
        !editor.is(id, Kind::PURE)
            || editor.is_bundled(id)
            || (editor.is_physical(id) && physical_writes(&editor[id], editor.target()).any(reserved))
    }));
    let mut needed = vec![false; editor.inst_bound()];
    let mut read = vec![false; editor.function.vregs.len()];
    while let Some(id) = pending.pop() {
        if std::mem::replace(&mut needed[id.index()], true) || editor.is(id, Kind::ANNOTATION) {
            continue;
        }
        if editor.is(id, Kind::READS_PHYSICAL) {
            let providers = &physical.providers[physical.providers.partition_point(|&(reader, _)| reader < id)..];
            pending.extend(providers.iter().take_while(|&&(reader, _)| reader == id).map(|&(_, writer)| writer));
        }
        for vreg in editor[id].regs().filter(|reg| needs_value(reg)).filter_map(|reg| reg.reg.as_virtual()) {
            if !std::mem::replace(&mut read[vreg.index()], true) {
                editor.defs(vreg).iter().for_each(|def| pending.push(def.inst));
            }
        }
    }
    needed
}

/// Who reads the writes of physical registers.
#[derive(Default)]
struct PhysicalFlow {
    /// Each reader with each write in its block that it sees, sorted.
    providers: Vec<(InstId, InstId)>,
    /// The writes that may be seen otherwise.
    escaping: Vec<InstId>,
}

impl PhysicalFlow {
    fn new(editor: &Editor) -> Self {
        let target = editor.target();
        let (mut flow, liveness) = (Self::default(), PhysicalLiveness::new(editor));
        let mut writers = ByHalf::<Option<InstId>>::default();
        for &block in &editor.function.layout {
            let is_local = |writer: &InstId| editor.block_of(*writer) == block;
            for id in editor.insts(block).filter(|&id| editor.is_physical(id) && !editor.is(id, Kind::ANNOTATION)) {
                if editor.is(id, Kind::READS_PHYSICAL) {
                    for reg in physical_reads(&editor[id], target).filter(|&reg| !editor.function.is_reserved(reg)) {
                        let seen = writers.of(reg).iter().flatten().copied().filter(is_local);
                        flow.providers.extend(seen.map(|writer| (id, writer)));
                    }
                }
                physical_writes(&editor[id], target)
                    .filter(|&reg| !editor.function.is_reserved(reg))
                    .for_each(|reg| writers.of(reg).fill(Some(id)));
            }
            flow.escaping
                .extend(liveness.live_out(block).iter().filter_map(|&half| writers.of(half)[0]).filter(is_local));
        }
        flow.providers.dedup();
        flow.providers.sort_unstable();
        flow.escaping.extend(shown_writes(editor));
        flow
    }
}

/// The instructions whose physical results may be seen, though no read follows them before the next write.
fn shown_writes(editor: &Editor) -> impl Iterator<Item = InstId> {
    let target = editor.target();
    // A function that just ends shows the registers that it names.
    let just_ends = editor.function.layout.iter().any(|&block| {
        let returns = |id: InstId| editor[id].opcode.effects.contains(Effects::RETURN);
        editor.function[block].successors.is_empty() && !editor.insts(block).any(returns)
    });
    let mut is_read = ByHalf::default();
    if editor.all(Kind::HANDLES_EXEC).any(|id| editor.is_physical(id) && writes_exec(&editor[id], target)) {
        let reads = editor.all(Kind::READS_PHYSICAL).flat_map(|id| physical_reads(&editor[id], target));
        reads.filter(|reg| reg.is_vector()).for_each(|reg| is_read.of(reg).fill(true));
    }
    editor.all(Kind::PHYSICAL).filter(move |&id| {
        editor[id].regs().filter(|operand| operand.is_def()).any(|operand| {
            operand.reg.as_physical().is_some_and(|reg| {
                (just_ends && !operand.is_implicit() && !reg.is_null())
                    || (reg.is_vector() && is_read.of(reg).contains(&true))
            })
        })
    })
}
