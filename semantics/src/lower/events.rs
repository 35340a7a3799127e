//! What the world outside the wave sees: ends, calls, barriers, exports, messages, and opcodes that we do not know.

use gcn_tv_mir::{
    AsmKind, Effects, Encoding, Function, Inst, InstFlags, Operand, PhysReg, Reg, RegFile, RegOperand, Role, Traits,
};

use super::assembly;
use super::context::{Context, Results};
use super::control::targets;
use super::opaque::Call;
use super::place::Kind;
use crate::program::{Class, EventKind, Field, Given, Nature, Queue};
use crate::timing::{self, Timing};

/// The targets of exports that are positions.
const POSITIONS: std::ops::RangeInclusive<i64> = 12..=16;

/// The number of the result that a callee leaves in MODE.
const NEW_MODE: u32 = u32::MAX / 2;

pub(super) fn lower(cx: Context) -> Option<()> {
    use EventKind::{Ordered, Synchronizing};
    let opcode = cx.inst.opcode;
    let happens = |class, kind| event(cx, class, kind, Nature::Arbitrary);
    if let Some(timing) = timing::of(cx.inst, cx.function().target) {
        marker(all_operands(cx, false), if timing == Timing::Wait { Synchronizing } else { Ordered });
        return Some(());
    }
    match opcode.operation {
        _ if opcode.effects.contains(Effects::RETURN) => end(cx),
        _ if opcode.effects.contains(Effects::CALL) => {
            cx.show_ambient();
            happens(Class::Call, Synchronizing);
        }
        "S_NOP" => happens(Class::Probe, Ordered),
        "FAKE_USE" => marker(all_operands(cx, false), Ordered),
        // The prologue has made room for the arguments of all calls.
        _ if opcode.is(Traits::CALL_FRAME)
            && cx.lowering.interface.frame.is_some()
            && cx.inst.operands.first() == Some(&Operand::Imm(0)) => {}
        _ if opcode.is(Traits::CALL_FRAME) => {
            let mut call = all_operands(cx, false);
            // `finalize-isel` adds the stack pointer, which only keeps more code in its place.
            let stack_pointer = Reg::from(cx.function().abi.stack_pointer);
            let lacks_it = |inst: &Inst| inst.opcode == opcode && inst.regs().all(|it| it.reg != stack_pointer);
            let is_added = cx.lowering.input.is(|input| input.insts().any(lacks_it));
            let is_claimed = |reg| reg != PhysReg::SCC.into() && !(is_added && reg == stack_pointer);
            let written = cx.inst.regs().filter(|operand| operand.is_def() && is_claimed(operand.reg));
            call.claims.extend(written.map(|operand| cx.shape_of(operand, true)));
            marker(call, Ordered);
        }
        // These emit no code.
        "SI_MASKED_UNREACHABLE" | "SCHED_BARRIER" | "SCHED_GROUP_BARRIER" | "IGLP_OPT" => {}
        "SI_PC_ADD_REL_OFFSET" | "SI_PC_ADD_REL_OFFSET64" | "S_GETPC_B64" | "GET_GROUPSTATICSIZE" | "S_GETREG_B32"
            if opcode.effects.is_empty() =>
        {
            let mut call = Call::for_core(cx);
            call.explicit(|_| true);
            let value = cx.given(Given::Named(call.name().into()));
            // The pseudo restores the sign that the counter lacks.
            let is_extended = opcode.name == "S_GETPC_B64_pseudo" && cx.function().target.reads_pc_without_sign();
            cx.write(cx.result_at(0), if is_extended { value.low(48).extend(64, true) } else { value });
        }
        // Branch relaxation writes a long branch so. Its address is not modelled, and must stay what it is.
        "S_SETPC_B64" | "S_ADD_PC_I64" => {
            let &[to] = &cx.lowering.successors_of(cx.inst)[..] else { return None };
            marker(all_operands(cx, false), Ordered);
            cx.leave(cx.always(), Some(to));
        }
        "INLINEASM" => assembly::lower(cx)?,
        "ATOMIC_FENCE" | "WAVE_BARRIER" | "MEMBARRIER" => happens(Class::Fence, Synchronizing),
        // These have twins that take the barrier as an immediate.
        _ if opcode.is(Traits::BARRIER)
            && opcode.encoding == Encoding::Scalar
            && opcode.implicit_uses.contains(&PhysReg::M0) =>
        {
            event(cx, Class::Barrier, Synchronizing, Nature::Unmodelled)
        }
        _ if opcode.is(Traits::BARRIER) => happens(Class::Barrier, Synchronizing),
        _ if opcode.is(Traits::CACHE_CONTROL) => happens(Class::CacheControl, Synchronizing),
        _ if opcode.is(Traits::TRAP) => event(cx, Class::Trap, Synchronizing, Nature::Unmodelled),
        _ if opcode.encoding == Encoding::Export => export(cx)?,
        _ if opcode.is(Traits::MESSAGE | Traits::SETS_REGISTER | Traits::GETS_REGISTER) => {
            let has_immediate = opcode.operation == "S_SETREG_IMM32_B32";
            let operation = if has_immediate { "S_SETREG_B32" } else { opcode.operation };
            // A message may announce a store, and a register may govern one. But LLVM lets some loads pass both.
            if opcode.is(Traits::MESSAGE | Traits::SETS_REGISTER) {
                marker(Call::for_event(cx, cx.always()).named(operation), Synchronizing);
            }
            let class = if opcode.is(Traits::MESSAGE) { Class::Message } else { Class::HardwareRegister };
            let mut call = all_operands(cx, false).named(operation);
            if has_immediate {
                call.fields.retain(|field| !matches!(field, Field::Number(Role::Src0, _)));
                call.args.insert(0, cx.source(Role::Src0, 32));
            }
            let results = call.raise(class, Ordered, Nature::Arbitrary);
            // A write of MODE never comes here, so MODE stays as it is.
            for index in 0..opcode.results {
                cx.write(cx.result_at(index), results.shared().get(0, 64));
            }
        }
        _ => return None,
    }
    Some(())
}

/// An export shows only the channels that it enables.
fn export(cx: Context) -> Option<()> {
    let field = |index: usize| cx.inst.operands.get(index)?.as_imm();
    let (target, valid, compressed, channels) = (field(0)?, field(5)? & 1, field(6)? & 1, field(7)?);
    let mut call = Call::for_event(cx, cx.active());
    call.fields.extend([target, valid, compressed, channels].map(|value| Field::Number(Role::Other, value as u64)));
    for source in 0..4 {
        let bits = if compressed == 0 { 1 << source } else { 3 << (2 * source) };
        if channels & bits != 0 {
            call.register(cx.register_at(1 + source)?);
        }
    }
    call.implied();
    call.listed();
    call.claims.push(Field::Flags(cx.claimed_flags()));
    let queue = if POSITIONS.contains(&target) { Queue::Positions } else { Queue::Exports };
    call.raise(Class::Export(queue), EventKind::Ordered, Nature::Arbitrary);
    Some(())
}

/// Holds an instruction among the events if a symbol names its address, or if its exceptions may be looked at.
pub(super) fn keep_place(cx: Context) {
    let opcode = cx.inst.opcode;
    let may_raise = cx.lowering.watches_exceptions
        && (opcode.is_vector_alu()
            || opcode.encoding == Encoding::Scalar && !opcode.is(Traits::SETS_REGISTER | Traits::GETS_REGISTER))
        && opcode.implicit_uses.contains(&PhysReg::MODE)
        && !cx.inst.flags.contains(InstFlags::NO_FP_EXCEPT);
    if may_raise || cx.inst.tags().any(|tag| !tag.starts_with("mmra")) {
        marker(all_operands(cx, false), EventKind::Ordered);
    }
}

/// Whether a function may look at the floating-point exceptions that it raises.
pub(super) fn watches_exceptions(function: &Function) -> bool {
    let looks = |inst: &Inst| {
        inst.opcode.effects.contains(Effects::CALL)
            || inst.opcode.is(Traits::SETS_REGISTER | Traits::GETS_REGISTER)
            || inst.opcode.name == "INLINEASM"
    };
    function.insts().any(looks) && function.has_attribute("strictfp")
}

/// Raises what a proof must find on both sides, and a run skips.
pub(super) fn marker(call: Call, kind: EventKind) {
    call.raise(Class::Marker, kind, Nature::Arbitrary);
}

/// `LIFETIME_START` or `LIFETIME_END`, which no access may pass.
pub(super) fn lifetime(cx: Context) -> Option<()> {
    marker(all_operands(cx, false), EventKind::Synchronizing);
    Some(())
}

/// An opcode of which only the operands are known.
pub(super) fn unknown(cx: Context) {
    let opcode = cx.inst.opcode;
    let ends = opcode.effects.contains(Effects::NO_FALL_THROUGH) && targets(cx.inst).next().is_none();
    let touches_memory = opcode.effects.intersects(Effects::LOADS | Effects::STORES | Effects::ORDERED | Effects::CALL);
    let kind = if touches_memory || ends || !cx.fits_row() { EventKind::Synchronizing } else { EventKind::Ordered };
    cx.show_ambient();
    event(cx, Class::Unknown, kind, Nature::Unmodelled);
    if ends {
        // A jump that may go on in a block of this function has no meaning.
        if !cx.lowering.successors_of(cx.inst).is_empty() && !opcode.effects.contains(Effects::RETURN) {
            cx.give_up(());
        }
        end(cx);
    }
}

/// All that the instruction reads. An opcode that does not read EXEC acts for the whole wave.
fn all_operands(cx: Context, sees_every_lane: bool) -> Call {
    let opcode = cx.inst.opcode;
    let is_vector = opcode.implicit_uses.contains(&PhysReg::EXEC)
        || opcode.effects.intersects(Effects::CALL | Effects::RETURN)
        || opcode.is(Traits::TRAP)
        || cx.inst.regs().any(|operand| cx.place(operand).kind != Kind::Scalar);
    let is_cache_control = opcode.is(Traits::CACHE_CONTROL) && opcode.encoding == Encoding::Buffer;
    let heeds_exec = is_vector && !is_cache_control && !sees_every_lane;
    let mut call = Call::for_event(cx, if heeds_exec { cx.active() } else { cx.always() });
    call.explicit(|_| true);
    call.implied();
    call.listed();
    call.claims.push(Field::Flags(cx.claimed_flags()));
    call.claims.extend(register_masks(cx));
    call
}

fn register_masks(cx: Context) -> impl Iterator<Item = Field> {
    cx.inst.operands.iter().filter(|operand| matches!(operand, Operand::RegMask(_))).map(move |mask| cx.spelled(mask))
}

fn event(cx: Context, class: Class, kind: EventKind, nature: Nature) {
    let opcode = cx.inst.opcode;
    let is_unknown = class == Class::Unknown;
    let sees_every_lane = is_unknown && (opcode.effects.contains(Effects::CROSS_LANE) || !cx.fits_row());
    let mut call = all_operands(cx, sees_every_lane);
    if is_unknown {
        call.args.push(cx.active());
    }
    // Without a row, nothing says which operands are values that may lie anywhere.
    if is_unknown && (opcode.encoding == Encoding::Unknown || !cx.fits_row()) {
        call.claims.extend(cx.inst.operands.iter().map(|operand| match operand {
            Operand::Reg(register) => cx.shape_of(register, register.is_implicit()),
            Operand::Block(_) => Field::Text("a block".into()),
            other => cx.spelled(other),
        }));
    }
    if is_unknown || class == Class::Call {
        call.bound(PhysReg::MODE.into());
    }
    // The one becomes the other when it gets a register for the return address.
    if opcode.operation == "SI_CALL_ISEL" {
        call.operation = "SI_CALL";
    }
    if let Some(address) = cx.inst.regs().next().filter(|first| class == Class::Call && first.is_def()) {
        let is_elsewhere = address.reg != PhysReg::RETURN_ADDRESS.into() && !address.is_implicit();
        call.claims.extend(is_elsewhere.then(|| cx.shape_of(address, true)));
    }
    let results = call.raise(class, kind, nature);
    clobber(cx, results);
    if opcode.operation == "SI_CALL_ISEL" {
        cx.undefine(PhysReg::RETURN_ADDRESS.into());
    }
    cx.write_results(results, |_| true);
    let last = targets(cx.inst).count().saturating_sub(1);
    for (to, index) in targets(cx.inst).zip(0..) {
        let surely = index == last && opcode.effects.contains(Effects::NO_FALL_THROUGH);
        cx.leave(if surely { cx.always() } else { results.shared().get(u32::MAX - index as u32, 1) }, Some(to));
    }
}

/// Whether the instruction runs code that may set the rounding mode, which only a `strictfp` function allows.
pub(super) fn may_set_rounding(function: &Function, inst: &Inst) -> bool {
    let runs_code =
        inst.opcode.effects.contains(Effects::CALL) || inst.as_inline_asm().is_some_and(|asm| asm.has_effects());
    runs_code && function.has_attribute("strictfp")
}

/// Makes undefined what a callee or inline assembly destroys, by the instruction's word or by the input's.
pub(super) fn clobber<'a>(cx: Context<'a>, results: Results<'a>) {
    let function = cx.function();
    for inst in [cx.inst].into_iter().chain(cx.lowering.in_input(cx.inst)) {
        for operand in &inst.operands {
            let Operand::RegMask(mask) = operand else { continue };
            for &reg in cx.lowering.physical_dwords() {
                // A callee does not know what this function has set aside.
                let descriptor = Some(&function.abi.scratch_resource)
                    .filter(|it| it.file == RegFile::Sgpr && **it != PhysReg::ABI_SCRATCH_DESCRIPTOR);
                let is_own = function.abi.set_aside.iter().chain(descriptor).any(|it| it.overlaps(reg));
                let is_shared = function.is_reserved(reg) && !is_own;
                if reg == PhysReg::M0 || !(is_shared || function.call_preserves(mask, reg)) {
                    cx.undefine(reg.into());
                }
            }
        }
        let groups = inst.as_inline_asm().into_iter().flat_map(|asm| asm.groups);
        for index in groups.filter(|group| group.kind == AsmKind::Clobber).flat_map(|group| group.operands) {
            let reg = inst.operands[index].as_reg().and_then(|operand| operand.reg.as_physical());
            reg.filter(|&reg| !reg.overlaps(PhysReg::EXEC) && reg != PhysReg::MODE)
                .into_iter()
                .for_each(|reg| cx.undefine(reg.into()));
        }
    }
    if may_set_rounding(function, cx.inst) {
        let rest = cx.read(PhysReg::MODE.into(), 32).high(28);
        cx.write(PhysReg::MODE.into(), rest.above(results.shared().get(NEW_MODE, 4)));
    }
}

fn end(cx: Context) {
    let opcode = cx.inst.opcode;
    let returns = !opcode.is(Traits::ENDS_WAVE);
    if returns {
        cx.show_kept();
    }
    let mut call = Call::for_event(cx, cx.active());
    // `SI_RETURN` becomes this, with the return address as an `undef` operand.
    let jumps_back = returns && opcode.encoding == Encoding::Scalar && opcode.effects.contains(Effects::RETURN);
    let address = cx.inst.regs().next().filter(|_| jumps_back);
    if address.is_some() {
        call.operation = "SI_RETURN";
    }
    match address.filter(|address| address.is_undef()) {
        Some(address) if address.reg == PhysReg::RETURN_ADDRESS.into() => {}
        Some(address) => call.claims.push(cx.shape_of(address, true)),
        None => call.explicit(|_| true),
    }
    call.implied();
    call.listed();
    call.claims.extend(register_masks(cx));
    if returns {
        call.bound(cx.function().target.exec().into());
        call.bound(PhysReg::MODE.into());
    }
    stop(cx, call, if returns { Class::Return } else { Class::End });
}

/// The end of a block that has neither a successor nor a return.
pub(super) fn just_end(cx: Context, observed: &[Reg]) {
    let mut call = Call::for_event(cx, cx.active());
    call.operation = "end";
    for &reg in observed {
        call.register(cx.place(&RegOperand::read(reg)));
    }
    stop(cx, call, Class::End);
}

fn stop<'a>(cx: Context<'a>, call: Call<'a>, class: Class) {
    call.raise(class, EventKind::End, Nature::Arbitrary);
    cx.leave(cx.always(), None);
}
