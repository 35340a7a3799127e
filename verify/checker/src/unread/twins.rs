//! Code that computes the same as the input's, but in a form that later passes treat with less care.

use gcn_tv_mir::{Effects, Encoding, Function, Generation, Inst, InstFlags, PhysReg, Role};
use rustc_hash::FxHashMap;

use super::{Change, MISLEADS, is_allocated};

/// The bits of MODE that govern rounding and denormals.
const FLOAT_FIELDS: i64 = 8;

pub(super) fn change(before: &Function, after: &Function) -> Option<Change> {
    let mut spare = FxHashMap::<&str, usize>::default();
    before
        .insts()
        .filter(|inst| is_lax(before, inst))
        .for_each(|inst| *spare.entry(inst.opcode.name).or_default() += 1);
    let is_new = |inst: &&Inst| {
        let count = spare.get_mut(inst.opcode.name).filter(|count| **count > 0);
        count.map(|count| *count -= 1).is_none()
    };
    let detail = match after.insts().filter(|inst| is_lax(after, inst)).find(is_new) {
        Some(inst) => format!("`{}` has a form that the input does not give it", after.show(inst)),
        None => [loosened_mask, unmarked_lanes, silenced].into_iter().find_map(|find| find(before, after))?,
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
        "S_GETPC_B64" => function.target.reads_pc_without_sign() && inst.regs().any(|it| it.reg.as_virtual().is_some()),
        // Their results may overlap a source, which gfx11 gets wrong.
        "V_MAD_U64_U32_e64" | "V_MAD_I64_I32_e64" => generation == Generation::Gfx11,
        _ => false,
    }
}

fn writes_exec(inst: &&Inst) -> bool {
    let is_exec = |reg: PhysReg| reg.overlaps(PhysReg::EXEC);
    let is_saving = inst.opcode.encoding == Encoding::Scalar && inst.opcode.implicit_defs.contains(&PhysReg::EXEC);
    is_saving || inst.regs().next().is_some_and(|it| it.is_def() && it.reg.as_physical().is_some_and(is_exec))
}

/// The allocator puts its code after the writes of EXEC that open a block, and before the terminators.
fn loosened_mask(before: &Function, after: &Function) -> Option<String> {
    let keeps_numbers = before.blocks.iter().map(|it| it.number).eq(after.blocks.iter().map(|it| it.number));
    if !keeps_numbers || is_allocated(after) {
        return None;
    }
    let is_terminator = |inst: &&Inst| inst.opcode.effects.contains(Effects::TERMINATOR);
    let opener = |insts: &[Inst]| {
        let is_real = |inst: &&Inst| !inst.is_phi() && !inst.opcode.effects.contains(Effects::ANNOTATION);
        let is_copy = |inst: &&Inst| matches!(inst.opcode.name, "COPY" | "IMPLICIT_DEF");
        insts.iter().filter(is_real).find(|inst| !is_copy(inst)).filter(writes_exec).map(|inst| inst.opcode)
    };
    before.blocks.iter().zip(&after.blocks).find_map(|(old, new)| {
        let [was, is] = [old, new].map(|block| {
            let writes = || block.insts.iter().filter(writes_exec);
            (writes().any(|inst| is_terminator(&inst)), writes().filter(|inst| !is_terminator(inst)).count())
        });
        if was.0 && !is.0 && is.1 > was.1 {
            return Some(format!("`{}` is no terminator", after.show(new.insts.iter().rfind(writes_exec)?)));
        }
        // Once scalar registers are allocated, their spills and restores may stand first.
        let first =
            new.insts.iter().find(writes_exec).filter(|it| it.regs().any(|it| it.reg.as_virtual().is_some()))?;
        let is_displaced = opener(&old.insts) == Some(first.opcode) && opener(&new.insts).is_none() && was.1 == is.1;
        let restores = matches!(first.opcode.facts.stem, "OR" | "OR_SAVEEXEC" | "MOV") && !is_terminator(&first);
        (is_displaced && restores).then(|| format!("`{}` no longer opens its block", after.show(first)))
    })
}

/// The allocator keeps the inactive lanes of other values only from code that stands between `ENTER_STRICT` marks.
fn unmarked_lanes(before: &Function, after: &Function) -> Option<String> {
    let is_strict =
        |inst: &Inst| matches!(inst.opcode.name, "STRICT_WWM" | "STRICT_WQM" | "ENTER_STRICT_WWM" | "ENTER_STRICT_WQM");
    let [old, new] = [before, after].map(|function| function.insts().filter(writes_exec).count());
    let is_lost = before.insts().any(is_strict) && !after.insts().any(is_strict) && !is_allocated(after);
    (is_lost && new > old).then(|| "nothing marks the code that runs on further lanes".into())
}

/// `nofpexcept` speaks of an instruction. The proof follows values, so it allows the flag on each copy of one that has it.
fn silenced(before: &Function, after: &Function) -> Option<String> {
    let is_quiet = |inst: &Inst| inst.flags.contains(InstFlags::NO_FP_EXCEPT);
    // For each operation, how many more the output has without the flag, and with it.
    let mut growth = FxHashMap::<&str, [isize; 2]>::default();
    for (function, step) in [(before, -1), (after, 1)] {
        for inst in function.insts().filter(|inst| inst.opcode.implicit_uses.contains(&PhysReg::MODE)) {
            growth.entry(inst.opcode.operation).or_default()[usize::from(is_quiet(inst))] += step;
        }
    }
    let has_gained = |inst: &&Inst| {
        is_quiet(inst) && growth.get(inst.opcode.operation).is_some_and(|&[loud, quiet]| loud < 0 && quiet > 0)
    };
    Some(format!(
        "more instructions like `{}` are said to raise no exception",
        after.show(after.insts().find(has_gained)?)
    ))
}
