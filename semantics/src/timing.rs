//! The instructions that only govern when others run. What they guard against is not modelled.

use gcn_tv_mir::{Feature, Generation, Inst, Role, Target, Traits};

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

/// Whether `inst` lets gfx1250 replay several groups of accesses after a page fault, as llc's kernels do when they start.
pub fn sets_replay_mode(inst: &Inst, target: Target) -> bool {
    /// Bit 25 of MODE, as `S_SETREG` names it.
    const REPLAY_MODE: i64 = 25 << 6 | 1;
    target.has(Feature::Gfx1250Insts)
        && inst.opcode.operation == "S_SETREG_IMM32_B32"
        && inst.imm(Role::Imm) == Some(REPLAY_MODE)
        && inst.imm(Role::Src0).is_some_and(|value| value & (1 | inst.stray_window_bits(target)) == 1)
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
        "S_SETREG_IMM32_B32" if sets_replay_mode(inst, target) => Some(Timing::WaitState),
        "S_SENDMSG" if frees_registers() => Some(Timing::Wait),
        "S_SLEEP" | "S_SLEEP_VAR" | "S_SETPRIO" | "S_SETPRIO_INC_WG" | "S_INST_PREFETCH" | "S_VERSION" => {
            Some(Timing::Hint)
        }
        _ if inst.opcode.is(Traits::PREFETCH) => Some(Timing::Hint),
        _ if inst.opcode.is(Traits::WAIT) => Some(Timing::Wait),
        _ => None,
    }
}
