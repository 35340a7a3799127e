//! The instructions that only govern when others run. What they guard against is not modelled.

use gcn_tv_mir::{Generation, Inst, Target, Traits};

/// The message by which a wave gives up its vector registers, from gfx11 on.
const DEALLOC_VGPRS: i64 = 3;

/// What such an instruction is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// It waits for results or for memory, or must follow such a wait.
    Wait,
    /// It keeps instructions apart, or together, as a hazard demands.
    WaitState,
    /// It changes nothing but speed.
    Hint,
}

/// What `inst` is for, if it only governs timing.
pub fn of(inst: &Inst, target: Target) -> Option<Timing> {
    let frees_registers = || {
        target.generation() >= Generation::Gfx11
            && inst.operands.first().and_then(|it| it.as_imm()) == Some(DEALLOC_VGPRS)
    };
    match inst.opcode.operation {
        "S_NOP" if inst.regs().next().is_some() => None,
        "S_NOP" | "V_NOP" | "S_CLAUSE" | "S_DELAY_ALU" => Some(Timing::WaitState),
        "S_SENDMSG" if frees_registers() => Some(Timing::Wait),
        "S_SLEEP" | "S_SLEEP_VAR" | "S_SETPRIO" | "S_INST_PREFETCH" | "S_VERSION" => Some(Timing::Hint),
        _ if inst.opcode.is(Traits::PREFETCH) => Some(Timing::Hint),
        _ if inst.opcode.is(Traits::WAIT) => Some(Timing::Wait),
        _ => None,
    }
}
