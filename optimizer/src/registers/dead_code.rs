//! `dead-mi-elimination`: removes instructions whose results nothing needs.
//!
//! It marks what has an effect, then what marked instructions read, and sweeps the rest, so values that only feed each
//! other around a loop go too. A write of a physical VGPR hides an earlier one only in the active lanes, so where exec
//! changes at all, such a write stays unless nothing ever reads the register.

use gcn_tv_mir::{Cfg, Effects, PhysReg};

use super::{discard, every_inst, in_any_form, reg_sites, results};
use crate::analysis::Liveness;
use crate::analysis::effects::{
    is_annotation, loads, may_raise, only_writes_registers, physical_reads, physical_writes, writes_exec,
};
use crate::analysis::liveness::needs_value;
use crate::analysis::variables::{ByVariable, halves};
use crate::editor::{Editor, InstId};
use crate::pass::{Definition, always};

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
    Definition { name: "dead-mi-elimination", rules: RULES, accepts: in_any_form, may_apply: always, run };

fn run(editor: &mut Editor) {
    let all: Vec<_> = every_inst(editor).collect();
    let needed = needed(editor, &all);
    for id in all.into_iter().filter(|id| !needed[id.index()]) {
        editor.fired(match &editor[id] {
            inst if inst.is_phi() => UNUSED_PHI,
            inst if loads(inst) => UNUSED_LOAD,
            _ if results(editor, id).next().is_none() => UNUSED_PHYSICAL,
            _ => UNUSED_VALUE,
        });
        discard(editor, id);
    }
}

fn needed(editor: &Editor, all: &[InstId]) -> Vec<bool> {
    let physical = PhysicalFlow::new(editor);
    let mut pending = physical.escaping;
    pending.extend(all.iter().copied().filter(|&id| {
        let reserved = |reg: PhysReg| editor.function.is_reserved(reg) && !reg.is_null();
        !only_writes_registers(&editor[id])
            || may_raise(&editor[id])
            || editor.is_bundled(id)
            || (editor.is_physical(id) && physical_writes(&editor[id], editor.target()).any(reserved))
    }));
    let mut needed = vec![false; editor.inst_bound()];
    let mut read = vec![false; editor.function.vregs.len()];
    while let Some(id) = pending.pop() {
        if std::mem::replace(&mut needed[id.index()], true) || is_annotation(&editor[id]) {
            continue;
        }
        if editor.is_physical(id) {
            let providers = &physical.providers[physical.providers.partition_point(|&(reader, _)| reader < id)..];
            pending.extend(providers.iter().take_while(|&&(reader, _)| reader == id).map(|&(_, writer)| writer));
        }
        for vreg in editor[id].regs().filter(|reg| needs_value(reg)).filter_map(|reg| reg.reg.as_virtual()) {
            if !std::mem::replace(&mut read[vreg.index()], true) {
                pending.extend(editor.defs(vreg).iter().map(|def| def.inst));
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
        let tracked = |reg: &PhysReg| !editor.function.is_reserved(*reg);
        let mut flow = Self::default();
        let liveness = Liveness::physical(editor, &Cfg::new(editor.function));
        let (mut writers, mut written) = (ByVariable::<Option<InstId>>::default(), Vec::new());
        for &block in &editor.function.layout {
            for id in editor.insts(block).filter(|&id| editor.is_physical(id) && !is_annotation(&editor[id])) {
                physical_reads(&editor[id], target).filter(tracked).flat_map(halves).for_each(|half| {
                    flow.providers.extend(writers.get(half).map(|writer| (id, writer)));
                });
                physical_writes(&editor[id], target).filter(tracked).flat_map(halves).for_each(|half| {
                    written.extend(writers.entry(half).replace(id).is_none().then_some(half));
                });
            }
            for half in written.drain(..) {
                flow.escaping.extend(writers.entry(half).take().filter(|_| liveness.is_live_out(block, half)));
            }
        }
        flow.providers.sort_unstable();

        // A function that just ends shows the registers that it names.
        let just_ends = editor.function.layout.iter().any(|&block| {
            let returns = |id: InstId| editor[id].opcode.effects.contains(Effects::RETURN);
            editor.function[block].successors.is_empty() && !editor.insts(block).any(returns)
        });
        let all: Vec<_> = editor.physical_insts().collect();
        let exec_changes = all.iter().any(|&id| writes_exec(&editor[id], target));
        let vector_reads = all.iter().flat_map(|&id| physical_reads(&editor[id], target)).filter(|reg| reg.is_vector());
        let mut read_somewhere = ByVariable::default();
        vector_reads.flat_map(halves).for_each(|half| *read_somewhere.entry(half) = true);
        flow.escaping.extend(all.into_iter().filter(|&id| {
            let mut written = reg_sites(editor, id).filter(|(_, reg)| reg.is_def());
            written.any(|(_, operand)| {
                operand.reg.as_physical().is_some_and(|reg| {
                    (just_ends && !operand.is_implicit() && !reg.is_null())
                        || (exec_changes && halves(reg).any(|half| read_somewhere.get(half)))
                })
            })
        }));
        flow
    }
}
