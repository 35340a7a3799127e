//! Keeps edits from making nonsense of control flow.
//!
//! LLVM counts on a region to restore only lanes that were on before it. A pass that goes wrong where some arbitrary
//! value switches lanes on is not at fault, so neither reducing nor mutating may bring that about.

use gcn_tv_checker::legality;
use gcn_tv_mir::{Function, Inst, Operand, PhysReg, Reg, Traits, VReg};
use rustc_hash::{FxHashMap, FxHashSet};

use super::tidy::virtual_results;

/// Whether `edited` has no more wild masks than `base`, and breaks no rule that `base` keeps.
pub(crate) fn stays_sensible(base: &Function, edited: &Function) -> bool {
    wild_masks(edited) <= wild_masks(base) && legality::new_faults(base, edited).is_empty()
}

/// How many instructions may switch on lanes that were never on.
fn wild_masks(function: &Function) -> usize {
    let mut origins = Origins::of(function);
    let is_wild = |inst: &&Inst| {
        origins.seen.clear();
        !origins.has_tame_sources(inst)
    };
    setting_exec(function).filter(is_wild).count()
}

/// The registers that masks pass through on their way to exec. Without them it would be wild.
pub(super) fn mask_registers(function: &Function) -> FxHashSet<VReg> {
    let mut origins = Origins::of(function);
    setting_exec(function).for_each(|inst| _ = origins.has_tame_sources(inst));
    origins.seen
}

fn setting_exec(function: &Function) -> impl Iterator<Item = &Inst> {
    let exec = Reg::from(function.target.exec());
    function.insts().filter(move |inst| {
        matches!(inst.opcode.name, "SI_ELSE" | "SI_END_CF" | "SI_LOOP")
            || inst.regs().any(|operand| operand.is_def() && !operand.is_implicit() && operand.reg == exec)
    })
}

struct Origins<'a> {
    definitions: FxHashMap<VReg, &'a Inst>,
    /// For each read of a physical register, the last instruction above it that writes the register.
    writers: FxHashMap<*const Operand, &'a Inst>,
    seen: FxHashSet<VReg>,
}

impl<'a> Origins<'a> {
    fn of(function: &'a Function) -> Self {
        let definitions = function.insts().flat_map(|inst| virtual_results(inst).map(move |vreg| (vreg, inst)));
        let (mut last, mut writers) = (FxHashMap::default(), FxHashMap::default());
        for inst in function.insts() {
            for operand in &inst.operands {
                let writer = operand.as_reg().and_then(|it| last.get(&it.reg.as_physical()?));
                writers.extend(writer.map(|&writer| (std::ptr::from_ref(operand), writer)));
            }
            let written = inst.regs().filter(|it| it.is_def()).filter_map(|it| it.reg.as_physical());
            last.extend(written.map(|reg| (reg, inst)));
        }
        Self { definitions: definitions.collect(), writers, seen: FxHashSet::default() }
    }

    fn has_tame_sources(&mut self, inst: &Inst) -> bool {
        let is_source = |operand: &&Operand| match operand {
            Operand::Reg(reg) => !reg.is_def() && !reg.is_implicit(),
            other => other.as_imm().is_some(),
        };
        // A break adds only active lanes to its second source.
        let skipped = usize::from(inst.opcode.name == "SI_IF_BREAK");
        let mut tame = inst.operands.iter().filter(is_source).skip(skipped).map(|source| self.is_tame(source));
        let narrows =
            matches!(inst.opcode.facts.stem, "AND" | "ANDN2" | "AND_SAVEEXEC" | "ANDN2_SAVEEXEC" | "ANDN2_WREXEC");
        if narrows { tame.any(|it| it) } else { tame.all(|it| it) }
    }

    /// Whether the mask holds only lanes that have been on.
    fn is_tame(&mut self, mask: &Operand) -> bool {
        let (vreg, origin) = match mask.as_reg().map(|operand| operand.reg) {
            Some(Reg::Virtual(vreg)) => (Some(vreg), self.definitions.get(&vreg)),
            Some(Reg::Physical(reg)) if PhysReg::EXEC.contains(reg) => return true,
            Some(_) => (None, self.writers.get(&std::ptr::from_ref(mask))),
            None => return mask.as_imm() == Some(0),
        };
        let Some(&inst) = origin else { return false };
        let passes_on =
            inst.is_phi() || matches!(inst.opcode.facts.stem, "COPY" | "MOV" | "AND" | "OR" | "XOR" | "IF_BREAK");
        let saves_exec = matches!(inst.opcode.name, "SI_IF" | "SI_ELSE") || inst.opcode.is(Traits::SAVES_EXEC);
        (saves_exec || passes_on)
            && (vreg.is_some_and(|vreg| !self.seen.insert(vreg)) || saves_exec || self.has_tame_sources(inst))
    }
}

#[cfg(test)]
mod tests {
    use gcn_tv_mir::Target;

    use super::*;

    #[test]
    fn a_loop_must_start_with_no_lanes_to_restore() {
        let count = |first: &str| {
            let body = format!(
                "bb.0:
                 %0:sreg_64 = {first}
                 bb.1:
                 %1:sreg_64 = PHI %0, %bb.0, %2, %bb.1
                 %2:sreg_64 = SI_IF_BREAK $sgpr0_sgpr1, %1, implicit-def $scc
                 SI_LOOP %2, %bb.1, implicit-def $exec, implicit-def $scc, implicit $exec
                 bb.2:
                 SI_END_CF %2, implicit-def $exec, implicit-def $scc, implicit $exec
                 S_ENDPGM 0"
            );
            wild_masks(&Function::parse_body(&body, Target::new("gfx900", "").unwrap()).unwrap())
        };
        assert_eq!(["S_MOV_B64 0", "S_MOV_B64 1", "COPY $sgpr2_sgpr3"].map(count), [0, 2, 2]);
    }
}
