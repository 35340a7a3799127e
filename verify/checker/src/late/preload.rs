//! The block that `amdgpu-preload-kern-arg-prolog` puts before a kernel.
//!
//! Firmware that preloads kernel arguments skips it. Older firmware runs it, and it loads the same registers. So if each
//! of those gets its own dword of the arguments, the kernel starts alike either way, and the loads can be left out.

use std::borrow::Cow;

use gcn_tv_mir::{BlockId, Effects, Feature, Function, Inst, PhysReg, Role};

/// How far firmware that preloads starts into the kernel.
const SKIPPED_BYTES: u32 = 256;

fn is_load(inst: &Inst) -> bool {
    inst.opcode.effects.contains(Effects::LOADS) && inst.memory.is_empty()
}

/// Where a kernel with such a block starts if that is skipped. Only there are its live-ins listed.
pub(crate) fn entry_past_preloads(function: &Function) -> Option<BlockId> {
    let &[entry, padding, start, ..] = &function.layout[..] else { return None };
    let has_prolog = function[entry].insts.first().is_some_and(is_load) && function[padding].insts.is_empty();
    let leads_there = |block: BlockId| function[block].successors.iter().map(|it| it.block).eq([start]);
    (function.abi.is_entry && has_prolog && leads_there(entry) && leads_there(padding)).then_some(start)
}

/// What is wrong with the block. With `is_owed`, the pass that adds it has run.
pub(super) fn flaw(before: &Function, after: &Function, is_owed: bool) -> Option<&'static str> {
    let Some(start) = entry_past_preloads(after) else {
        let preloads = before.header_entry("machineFunctionInfo.numKernargPreloadSGPRs").is_some();
        let is_needed = is_owed && preloads && before.target.has(Feature::Gfx90aInsts);
        return (is_needed || entry_past_preloads(before).is_some())
            .then_some("no block loads the preloaded arguments");
    };
    let alignment = |block: BlockId| {
        after[block].attributes().find_map(|it| it.strip_prefix("align ")?.parse::<u32>().ok()).unwrap_or(1)
    };
    let rest = after[after.layout[0]].insts.iter().skip_while(|inst| is_load(inst));
    let only_loads = rest.map(|inst| inst.opcode.operation).eq(["S_WAITCNT", "S_BRANCH"]);
    let runs_once = after.blocks.iter().flat_map(|block| &block.successors).all(|it| it.block != after.layout[0]);
    let is_skipped = only_loads
        && runs_once
        && loads_of_arguments(after).is_some()
        && alignment(after.layout[1]) == SKIPPED_BYTES
        && alignment(start) <= SKIPPED_BYTES;
    (!is_skipped).then_some("firmware that preloads arguments would skip more or less than their loads")
}

pub(super) fn leave_out([before, after]: &mut [Cow<Function>; 2]) -> Option<()> {
    entry_past_preloads(after).filter(|_| entry_past_preloads(before).is_none())?;
    let (entry, length) = (after.layout[0], loads_of_arguments(after)?);
    after.to_mut()[entry].insts.drain(..length);
    Some(())
}

/// How many loads the function starts with, if they give each preloaded register its own dword and do nothing else.
fn loads_of_arguments(function: &Function) -> Option<usize> {
    let count: u16 = function.header_entry("machineFunctionInfo.numKernargPreloadSGPRs")?.parse().ok()?;
    let first = function.header_entry("machineFunctionInfo.argumentInfo.firstKernArgPreloadReg.reg")?;
    let first = PhysReg::named(first.strip_prefix('$')?)?;
    let loads = function[function.layout[0]].insts.iter().take_while(|inst| is_load(inst));
    let mut loaded = 0;
    for load in loads.clone() {
        let register = |role| load.operand(role)?.as_reg()?.reg.as_physical();
        let result = register(Role::Dst).filter(|it| (it.file, it.first) == (first.file, first.first + 2 * loaded))?;
        let is_plain = load.opcode.operation.starts_with("S_LOAD_DWORD") && load.regs().count() == 2;
        let is_its_own = register(Role::SAddr) == function.abi.kernel_arguments
            && load.imm(Role::Offset) == Some(4 * i64::from(loaded));
        loaded += (is_plain && is_its_own).then(|| result.dwords().count() as u16)?;
    }
    (loaded == count).then(|| loads.count())
}
