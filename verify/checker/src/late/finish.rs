//! Leaves out what the stage `final` checks in the finished code: waits, wait states and the memory model's sequences.
//!
//! None of it changes what a wave computes. But a wait or a fence also holds accesses in their places, so those of the
//! input are left out only for passes that come after all scheduling, and fences only if no access has moved.

use std::borrow::Cow;
use std::ops::Range;

use gcn_tv_mir::{
    Effects, Encoding, Function, Generation, Inst, InstFlags, MemFlags, Operand, RegFlags, Role, Target, Traits,
};
use gcn_tv_semantics::timing::{self, Timing};

use crate::unread::is_relative;

/// The passes from the memory legalizer on.
pub(super) const PASSES: [&str; 19] = [
    "si-memory-legalizer",
    "si-insert-waitcnts",
    "si-mode-register",
    "si-insert-hard-clauses",
    "si-late-branch-lowering",
    "si-set-wave-priority",
    "amdgpu-set-wave-priority",
    "si-pre-emit-peephole",
    "post-RA-hazard-rec",
    "post-ra-hazard-rec",
    "amdgpu-wait-sgpr-hazards",
    "amdgpu-lower-vgpr-encoding",
    "amdgpu-insert-delay-alu",
    "branch-relaxation",
    "release-vgprs",
    "remove-loads-into-fake-uses",
    "livedebugvalues",
    "machine-sanmd",
    "amdgpu-preload-kern-arg-prolog",
];

/// The bits of a cache policy that the memory model sets: coherence, scope and temporal hints.
const MODEL_BITS: i64 = SCOPE | HINT;

/// Their two fields from gfx12 on, and two values of the second.
const SCOPE: i64 = 0x18;
const HINT: i64 = 7;
const NON_TEMPORAL: i64 = 1;
const LAST_USE: i64 = 3;

fn is_cache_control(inst: &Inst) -> bool {
    inst.opcode.is(Traits::CACHE_CONTROL)
}

/// The operands by which gfx11's loads of parameters and interpolations wait for earlier instructions.
fn wait_fields(inst: &Inst) -> Range<usize> {
    let end = inst.opcode.operands.len();
    match inst.opcode.name {
        "LDS_PARAM_LOAD" | "LDS_DIRECT_LOAD" => end.saturating_sub(1)..end,
        "DS_PARAM_LOAD" | "DS_DIRECT_LOAD" => end.saturating_sub(2)..end,
        name if name.starts_with("V_INTERP_") && name.contains("_inreg") => end.saturating_sub(1)..end,
        _ => 0..0,
    }
}

fn retain(function: &mut Cow<Function>, mut keeps: impl FnMut(&Inst) -> bool) {
    let function = function.to_mut();
    for block in function.layout.clone() {
        function[block].insts.retain(&mut keeps);
    }
}

/// Says whether it has left anything out, or the `passes` may have had to add something.
pub(super) fn leave_out(functions: &mut [Cow<Function>; 2], passes: &[&str]) -> bool {
    let target = functions[0].target;
    let is_timing = |inst: &Inst| {
        // Only the program itself waits for its exports' turn, and for its asynchronous transfers.
        matches!(timing::of(inst, target), Some(Timing::Wait | Timing::WaitState))
            && !matches!(inst.opcode.operation, "S_WAIT_EVENT" | "S_WAIT_ASYNCCNT" | "S_WAIT_TENSORCNT")
            || inst.opcode.operation == "S_INST_PREFETCH"
    };
    let only_finishes = passes.iter().all(|pass| PASSES.contains(pass));
    let has_timing = functions.each_ref().map(|function| function.insts().any(is_timing));
    let adds = passes.iter().any(|pass| PASSES.contains(pass));
    // What lies within a sum with the program counter is a part of its value.
    let counts_bytes = functions[1].insts().any(is_relative);
    if has_timing[0] && !only_finishes || counts_bytes {
        return true;
    }
    if only_finishes && (passes.is_empty() || passes.contains(&"si-memory-legalizer")) {
        leave_out_fences(functions);
    }
    for (function, _) in functions.iter_mut().zip(has_timing).filter(|(_, has_timing)| *has_timing) {
        retain(function, |inst| !is_timing(inst));
    }
    for function in functions.iter_mut().filter(|it| adds && it.insts().any(|inst| !wait_fields(inst).is_empty())) {
        for inst in function.to_mut().blocks.iter_mut().flat_map(|block| &mut block.insts) {
            let fields = wait_fields(inst);
            inst.operands
                .get_mut(fields)
                .into_iter()
                .flatten()
                .filter(|it| it.as_imm().is_some())
                .for_each(|it| *it = Operand::Imm(0));
        }
    }
    adds || has_timing.contains(&true) || functions.iter().any(|function| matches!(function, Cow::Owned(_)))
}

/// What is wrong with the timing of the output that its finished code does not show.
pub(super) fn flaw(before: &Function, after: &Function) -> Option<&'static str> {
    let wait_states = |function: &Function| {
        let nops = function.insts().filter(|inst| inst.opcode.name == "S_NOP" && inst.regs().next().is_none());
        nops.map(|nop| nop.imm(Role::Imm).map_or(1, |more| (more & 15) + 1)).sum::<i64>()
    };
    if releases_early(after)
        && (!releases_early(before) || before.insts().map(|it| it.opcode).ne(after.insts().map(|it| it.opcode)))
    {
        return Some("the wave goes on after it has given up its VGPRs");
    }
    (wait_states(after) < wait_states(before)).then_some("an `S_NOP` of the input is gone")
}

/// The hazard recognizer swaps registers around a 64-bit shift, and moves one to itself before a `V_PERMLANE`. It does not
/// know which of them are live, and marks them all `undef`. No later pass acts on that.
pub(crate) fn keep_swapped_values(function: &mut Cow<Function>) {
    let is_marked = |inst: &Inst| {
        let is_workaround = match inst.opcode.operation {
            "V_SWAP_B32" | "V_LSHLREV_B64" | "V_LSHRREV_B64" | "V_ASHRREV_I64" => true,
            "V_MOV_B32" => inst.regs().nth(1).map(|it| it.reg) == inst.regs().next().map(|it| it.reg),
            _ => false,
        };
        is_workaround && inst.regs().any(|it| it.is_undef())
    };
    if function.insts().any(is_marked) {
        let insts = function.to_mut().blocks.iter_mut().flat_map(|block| &mut block.insts);
        let operands = insts.filter(|inst| is_marked(inst)).flat_map(Inst::regs_mut);
        operands
            .filter(|it| it.reg.as_physical().is_some_and(|reg| reg.is_vector()))
            .for_each(|it| it.flags.remove(RegFlags::UNDEF));
    }
}

/// Whether a wave gives up its VGPRs, and then does anything but end.
fn releases_early(function: &Function) -> bool {
    let is_timing = |inst: &&Inst| timing::of(inst, function.target).is_some();
    function.blocks.iter().any(|block| {
        let release = block.insts.iter().position(|inst| inst.opcode.is(Traits::MESSAGE) && is_timing(&inst));
        let next = |at: usize| block.insts[at..].iter().find(|inst| !is_timing(inst) && !inst.opcode.is(Traits::DEBUG));
        release.is_some_and(|at| !next(at).is_some_and(|inst| inst.opcode.is(Traits::ENDS_WAVE)))
    })
}

/// Takes the fences out of the input, and what they became out of the output, if that has the input's accesses in order.
fn leave_out_fences([before, after]: &mut [Cow<Function>; 2]) -> Option<()> {
    let is_fence = |inst: &Inst| inst.opcode.operation == "ATOMIC_FENCE";
    let target = before.target;
    let is_held = |inst: &&Inst| {
        let is_access = inst.opcode.effects.intersects(Effects::LOADS | Effects::STORES | Effects::CALL);
        !is_fence(inst)
            && timing::of(inst, target).is_none()
            && (is_access
                || is_cache_control(inst)
                || inst.opcode.is(Traits::BARRIER)
                || inst.opcode.is(Traits::MESSAGE))
    };
    let mut expected = before.insts().filter(is_held).peekable();
    // For each access of the output, the input's cache policy, or `None` if it is a new cache control.
    let mut policies = Vec::new();
    for inst in after.insts().filter(is_held) {
        match expected.next_if(|old| is_legalized(old, inst, target)) {
            Some(old) => policies.push(Some(old.operand(Role::CachePolicy).cloned())),
            None => policies.push(is_cache_control(inst).then_some(None)?),
        }
    }
    if expected.count() > 0 || after.insts().any(is_fence) {
        return None;
    }
    let mut policies = policies.into_iter();
    let after = after.to_mut();
    for block in after.layout.clone() {
        after[block].insts.retain_mut(|inst| match is_held(&&*inst).then(|| policies.next().flatten()) {
            None => true,
            Some(None) => false,
            Some(Some(policy)) => {
                inst.operand_mut(Role::CachePolicy).zip(policy).into_iter().for_each(|(own, old)| *own = old);
                true
            }
        });
    }
    retain(before, |inst| !is_fence(inst));
    Some(())
}

/// Whether `new` is `old`, but for a cache policy that its memory operands may call for.
fn is_legalized(old: &Inst, new: &Inst, target: Target) -> bool {
    let special = MemFlags::VOLATILE | MemFlags::NON_TEMPORAL | MemFlags::LAST_USE;
    let may_differ =
        old.memory.is_empty() || old.memory.iter().any(|it| it.ordering.is_some() || it.flags.intersects(special));
    // In an atomic, the lowest bit asks for the old value.
    let free = if old.opcode.effects.contains(Effects::LOADS | Effects::STORES) { MODEL_BITS & !1 } else { MODEL_BITS };
    let has = |flag| old.memory.iter().any(|it| it.flags.contains(flag));
    let says_no_less = |x: i64, y: i64| match target.generation() >= Generation::Gfx12 {
        true => {
            let hints = [(MemFlags::NON_TEMPORAL, NON_TEMPORAL), (MemFlags::LAST_USE, LAST_USE)];
            let is_asked = |&(flag, hint): &(MemFlags, i64)| has(flag) && y & HINT == hint;
            x & SCOPE <= y & SCOPE && (x & HINT == y & HINT || hints.iter().any(is_asked))
        }
        // Each bit stands alone, and is only ever set.
        false => x & !y & MODEL_BITS == 0,
    };
    let policy = old.opcode.position(Role::CachePolicy).filter(|_| may_differ);
    let same = |(index, pair): (usize, (&Operand, &Operand))| match pair {
        (Operand::Imm(x), Operand::Imm(y)) if Some(index) == policy => (x ^ y) & !free == 0 && says_no_less(*x, *y),
        (Operand::Reg(x), Operand::Reg(y)) => x.reg == y.reg,
        (x, y) => x == y,
    };
    old.opcode == new.opcode && old.operands.iter().zip(&new.operands).enumerate().all(same)
}

/// Takes the flags that leave a result open from both functions, if the output pairs instructions anew. A pair has the
/// flags of both its halves, and so says nothing of either. No pass after the one that pairs them reads any.
pub(super) fn drop_open_results(functions: &mut [Cow<Function>; 2]) {
    let open = InstFlags::NO_NANS | InstFlags::NO_INFS | InstFlags::NO_SIGNED_ZEROS;
    let has_pairs = functions.each_ref().map(|it| it.insts().any(|inst| inst.opcode.encoding == Encoding::Dual));
    let [old, new] = functions.each_ref().map(|it| it.insts().map(|inst| inst.flags & open).collect::<InstFlags>());
    if has_pairs == [false, true] && !old.is_empty() && old.contains(new) {
        let blocks = functions.iter_mut().flat_map(|function| &mut function.to_mut().blocks);
        blocks.flat_map(|block| &mut block.insts).for_each(|inst| inst.flags -= open);
    }
}
