//! The block that `amdgpu-preload-kern-arg-prolog` puts before a kernel.
//!
//! Firmware that preloads kernel arguments skips it. Older firmware runs it, and it loads the same registers. So if each
//! of those gets its own dword of the arguments, the kernel starts alike either way, and the loads can be left out.

use std::borrow::Cow;

use gcn_tv_mir::{Effects, Function, Inst, PhysReg, Role};

use crate::lowering::dwords;

pub(super) fn leave_out([before, after]: &mut [Cow<Function>; 2]) -> Option<()> {
    let &[entry, padding, ..] = &after.layout[..] else { return None };
    let is_load = |inst: &Inst| inst.opcode.effects.contains(Effects::LOADS) && inst.memory.is_empty();
    let has_prolog = |function: &Function| {
        function.layout.first().and_then(|&entry| function[entry].insts.first()).is_some_and(is_load)
    };
    if !after.abi.is_entry || !after[padding].insts.is_empty() || !has_prolog(after) || has_prolog(before) {
        return None;
    }
    let count: u16 = before.header_entry("machineFunctionInfo.numKernargPreloadSGPRs")?.parse().ok()?;
    let first = before.header_entry("machineFunctionInfo.argumentInfo.firstKernArgPreloadReg.reg")?;
    let first = PhysReg::named(first.strip_prefix('$')?)?;
    let loads = after[entry].insts.iter().take_while(|inst| is_load(inst));
    let mut loaded = 0;
    for load in loads.clone() {
        let register = |role| load.operand(role)?.as_reg()?.reg.as_physical();
        let result = register(Role::Dst).filter(|it| (it.file, it.first) == (first.file, first.first + 2 * loaded))?;
        let is_plain =
            load.opcode.operation.starts_with("S_LOAD_DWORD") && load.opcode.position(Role::SOffset).is_none();
        let is_its_own = register(Role::SAddr) == before.abi.kernel_arguments
            && load.imm(Role::Offset) == Some(4 * i64::from(loaded));
        loaded += (is_plain && is_its_own).then(|| dwords(result).count() as u16)?;
    }
    let length = loads.count();
    (loaded == count).then(|| _ = after.to_mut()[entry].insts.drain(..length))
}
