//! What the world outside the wave sees: ends, calls, barriers, exports, messages, and opcodes that we do not know.

use gcn_tv_mir::{Effects, Encoding, Operand, PhysReg, Reg, RegOperand};

use super::bits::Bits;
use super::context::Context;
use super::control::targets;
use super::opaque::Call;
use crate::program::{EventKind, Given, Nature};

/// The bits of an inline assembly statement's second operand that say "has side effects", "may load" and "may store".
const ASM_TOUCHES_MEMORY: i64 = 1 | 8 | 16;

pub(super) fn lower(cx: Context) -> Option<()> {
    let opcode = cx.inst.opcode;
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| opcode.operation.starts_with(prefix));
    let happens = |kind| event(cx, kind, Nature::Arbitrary);
    match opcode.operation {
        _ if opcode.effects.contains(Effects::RETURN) => end(cx),
        _ if opcode.effects.contains(Effects::CALL) => happens(EventKind::Synchronizing),
        // LLVM's tests use it to show and to make values.
        "S_NOP" | "FAKE_USE" if cx.inst.regs().next().is_some() => happens(EventKind::Ordered),
        "S_NOP" | "V_NOP" | "S_CLAUSE" | "S_DELAY_ALU" | "S_INST_PREFETCH" | "S_VERSION" | "IGLP_OPT" => {}
        "ADJCALLSTACKUP" | "ADJCALLSTACKDOWN" | "SI_MASKED_UNREACHABLE" | "SCHED_BARRIER" | "SCHED_GROUP_BARRIER" => {}
        _ if starts(&["S_WAIT"]) => {}
        "SI_PC_ADD_REL_OFFSET" | "S_GETPC_B64" | "GET_GROUPSTATICSIZE" | "S_GETREG_B32"
            if opcode.effects.is_empty() =>
        {
            let mut call = Call::for_core(cx);
            call.explicit(|_| true);
            cx.write(cx.result_at(0), cx.given(Given::Named(call.name.into())));
        }
        "INLINEASM" => {
            let touches_memory = cx.inst.operands.get(1)?.as_imm()? & ASM_TOUCHES_MEMORY != 0;
            happens(if touches_memory { EventKind::Synchronizing } else { EventKind::Ordered });
        }
        "ATOMIC_FENCE" | "WAVE_BARRIER" | "MEMBARRIER" => happens(EventKind::Synchronizing),
        _ if starts(&["S_BARRIER", "DS_GWS", "S_DCACHE", "S_GL1_INV", "BUFFER_WB", "BUFFER_GL", "BUFFER_INV"]) => {
            happens(EventKind::Synchronizing)
        }
        "GLOBAL_INV" | "GLOBAL_WB" | "GLOBAL_WBINV" => happens(EventKind::Synchronizing),
        _ if starts(&["EXP", "S_SENDMSG", "S_SLEEP", "S_SETPRIO", "S_MEM", "S_GETREG", "S_SETREG", "S_PREFETCH"]) => {
            let mut call = Call::for_event(cx, cx.active());
            call.explicit(|_| true);
            call.implied();
            let results = cx.event(&call.name, &call.args, cx.active(), EventKind::Ordered, Nature::Arbitrary);
            // A write of MODE never comes here, so MODE stays as it is.
            for index in 0..opcode.results {
                cx.write(cx.result_at(index), results.shared().get(0, 64));
            }
        }
        _ => return None,
    }
    Some(())
}

/// An opcode of which only the operands are known.
pub(super) fn unknown(cx: Context) {
    let opcode = cx.inst.opcode;
    if opcode.effects.contains(Effects::NO_FALL_THROUGH) && targets(cx.inst).next().is_none() {
        return end(cx);
    }
    let touches_memory = opcode.effects.intersects(Effects::LOADS | Effects::STORES | Effects::ORDERED);
    event(cx, if touches_memory { EventKind::Synchronizing } else { EventKind::Ordered }, Nature::Unmodelled);
}

fn all_operands<'a>(cx: Context<'a>, lanes: Bits<'a>) -> Call<'a> {
    let mut call = Call::for_event(cx, lanes);
    call.explicit(|_| true);
    call.implied();
    call.listed();
    call
}

fn event(cx: Context, kind: EventKind, nature: Nature) {
    let opcode = cx.inst.opcode;
    let sees_every_lane = nature == Nature::Unmodelled && opcode.effects.contains(Effects::CROSS_LANE);
    let lanes = if sees_every_lane { cx.always() } else { cx.active() };
    let mut call = all_operands(cx, lanes);
    if sees_every_lane {
        call.args.push(cx.active());
    }
    if opcode.effects.contains(Effects::CALL) || opcode.encoding == Encoding::Unknown {
        call.args.push(cx.mode_fields());
    }
    // The one becomes the other when it gets a register for the return address.
    let name = if opcode.operation == "SI_CALL_ISEL" { call.name.replacen("_ISEL", "", 1) } else { call.name };
    let results = cx.event(&name, &call.args, lanes, kind, nature);
    clobber(cx);
    cx.write_results(results, |_| true);
    let last = targets(cx.inst).count().saturating_sub(1);
    for (to, index) in targets(cx.inst).zip(0..) {
        let surely = index == last && opcode.effects.contains(Effects::NO_FALL_THROUGH);
        cx.leave(if surely { cx.always() } else { results.shared().get(u32::MAX - index as u32, 1) }, Some(to));
    }
}

/// Makes undefined the registers that a callee need not keep.
fn clobber(cx: Context) {
    let function = cx.function();
    for operand in &cx.inst.operands {
        let Operand::RegMask(mask) = operand else { continue };
        for &reg in cx.lowering.physical_dwords() {
            if reg == PhysReg::M0 || !(function.is_reserved(reg) || function.call_preserves(mask, reg)) {
                cx.undefine(reg.into());
            }
        }
    }
}

fn end(cx: Context) {
    let mut call = all_operands(cx, cx.always());
    if cx.inst.opcode.operation.starts_with("S_SETPC_B64_return") {
        // `SI_RETURN` becomes this, with the return address as an `undef` operand.
        call.name = "SI_RETURN".into();
        if cx.register_at(0).is_some_and(|address| address.undef) {
            call.args.clear();
            call.listed();
        }
    }
    if !cx.inst.opcode.operation.starts_with("S_ENDPGM") {
        call.register(cx.function().target.exec().into());
        call.register(PhysReg::MODE.into());
    }
    stop(cx, &call);
}

/// The end of a block that has neither a successor nor a return.
pub(super) fn just_end(cx: Context, observed: &[Reg]) {
    let mut call = Call::for_event(cx, cx.always());
    call.name = "end".into();
    for &reg in observed {
        call.register(cx.place(&RegOperand::read(reg)));
    }
    stop(cx, &call);
}

fn stop<'a>(cx: Context<'a>, call: &Call<'a>) {
    cx.event(&call.name, &call.args, cx.active(), EventKind::End, Nature::Arbitrary);
    cx.leave(cx.always(), None);
}
