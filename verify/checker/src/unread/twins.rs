//! Opcodes that compute the same as another, but that later passes treat with less care.

use gcn_tv_mir::{Effects, Function, Generation, Inst, PhysReg, Role};

use super::{Change, MISLEADS, is_allocated};

/// The bits of MODE that govern rounding and denormals.
const FLOAT_FIELDS: i64 = 8;

pub(super) fn change(before: &Function, after: &Function) -> Option<Change> {
    let is_new = |inst: &&Inst| {
        is_lax(after, inst) && !before.insts().any(|old| old.opcode == inst.opcode && is_lax(before, old))
    };
    let mut lax: Vec<&Inst> = after.insts().filter(|inst| is_lax(after, inst)).collect();
    lax.dedup_by_key(|inst| inst.opcode.name);
    let detail = match lax.into_iter().find(is_new) {
        Some(inst) => format!("`{}` is a form that the input does not have", after.show(inst)),
        None => loosened_mask(before, after)?,
    };
    Some(Change::new(MISLEADS, detail))
}

fn is_lax(function: &Function, inst: &Inst) -> bool {
    let generation = function.target.generation();
    match inst.opcode.name {
        // These have no side effects.
        "S_SETREG_B32_mode" | "S_SETREG_IMM32_B32_mode" => inst
            .imm(Role::Imm)
            .is_none_or(|field| field & 63 != 1 || (field >> 6 & 31) + (field >> 11 & 31) >= FLOAT_FIELDS),
        "S_GETREG_B32_const" | "SI_PS_LIVE" => true,
        // No pass after `finalize-isel` lowers these.
        "SI_KILL_I1_PSEUDO" | "SI_KILL_F32_COND_IMM_PSEUDO" => true,
        // Its pseudo also extends the sign, when it is expanded after allocation.
        "S_GETPC_B64" => generation >= Generation::Gfx12 && inst.regs().any(|it| it.reg.as_virtual().is_some()),
        // Their results may overlap a source, which gfx11 gets wrong.
        "V_MAD_U64_U32_e64" | "V_MAD_I64_I32_e64" => generation == Generation::Gfx11,
        _ => false,
    }
}

/// The allocator puts its code after the writes of EXEC that open a block, and before the terminators.
fn loosened_mask(before: &Function, after: &Function) -> Option<String> {
    let writes_exec = |inst: &&Inst| {
        inst.regs()
            .next()
            .is_some_and(|it| it.is_def() && it.reg.as_physical().is_some_and(|reg| reg.overlaps(PhysReg::EXEC)))
    };
    let is_terminator = |inst: &Inst| inst.opcode.effects.contains(Effects::TERMINATOR);
    let keeps_numbers = before.blocks.iter().map(|it| it.number).eq(after.blocks.iter().map(|it| it.number));
    if !keeps_numbers || is_allocated(after) {
        return None;
    }
    let is_opened = |insts: &[Inst]| {
        let is_real = |inst: &&Inst| !inst.is_phi() && !inst.opcode.effects.contains(Effects::ANNOTATION);
        let is_copy = |inst: &&Inst| matches!(inst.opcode.name, "COPY" | "IMPLICIT_DEF");
        let first = insts.iter().filter(is_real).find(|inst| !is_copy(inst));
        first.filter(writes_exec).is_some_and(|inst| inst.opcode.facts.stem == "OR")
    };
    before.blocks.iter().zip(&after.blocks).find_map(|(old, new)| {
        let [was, is] = [old, new].map(|block| block.insts.iter().rfind(writes_exec));
        let is_demoted = was.zip(is).is_some_and(|(was, is)| {
            was.opcode.operation == is.opcode.operation && is_terminator(was) && !is_terminator(is)
        });
        // Once scalar registers are allocated, their spills and restores may stand first.
        let first = new.insts.iter().find(writes_exec).filter(|it| it.regs().any(|it| it.reg.as_virtual().is_some()));
        let is_displaced =
            is_opened(&old.insts) && !is_opened(&new.insts) && first.is_some_and(|it| it.opcode.facts.stem == "OR");
        let problem = if is_demoted { "is no terminator any more" } else { "no longer opens its block" };
        let inst = if is_demoted { is } else { first.filter(|_| is_displaced) }?;
        Some(format!("`{}` {problem}", after.show(inst)))
    })
}
