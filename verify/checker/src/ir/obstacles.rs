//! What keeps selected code from being proved, or from being refuted, whatever it computes.

use gcn_tv_mir::{Effects, Encoding, Function, Inst, InstFlags, Operand, Reg, Role};
use gcn_tv_semantics::translate::{Translation, space};

use super::signature::asked_lds;
use crate::{late, legality};

/// The flags that the proof does not follow from one instruction to the next.
const UNFOLLOWED: InstFlags = InstFlags::NO_NANS
    .union(InstFlags::NO_INFS)
    .union(InstFlags::NO_SIGNED_ZEROS)
    .union(InstFlags::RECIPROCAL)
    .union(InstFlags::CONTRACT)
    .union(InstFlags::APPROXIMATE)
    .union(InstFlags::REASSOCIATE);

/// What rules a proof out, and why a difference between runs may be no fault. `restated` is the output [in the terms of the
/// IR](super::selected).
pub(super) fn find(
    input: &Translation,
    output: &Function,
    restated: &Function,
    is_generic: bool,
) -> (Option<String>, Option<&'static str>) {
    let flags = |function: &Function| function.insts().fold(InstFlags::empty(), |all, inst| all | inst.flags);
    let is_strict = input.function.has_attribute("strictfp");
    let least_lds = input.function.ir().and_then(|(_, it)| asked_lds(it));
    let has_symbol = |inst: &Inst| inst.operands.iter().any(|it| matches!(it, Operand::Symbol(_)));
    let is_buffer = |inst: &Inst| inst.opcode.encoding == Encoding::Buffer;
    let has_buffer_pointer = input
        .function
        .vregs
        .iter()
        .any(|it| it.generic_type().and_then(|ty| ty.address_space()) == Some(space::BUFFER_POINTER));
    let names_fixed_object = |function: &Function| {
        function.insts().flat_map(|inst| &inst.operands).any(|it| matches!(it, Operand::Frame(object) if object.fixed))
    };
    let doubts = [
        (
            late::has_met_allocator(output) && names_fixed_object(&input.function) && !names_fixed_object(output),
            "the frame has been laid out, and arguments lie on the stack",
        ),
        (
            late::has_met_allocator(output) && !output.frame.is_empty() && may_be_given_scratch(&input.function),
            "the frame has been laid out, and a pointer that the function is given may point into it",
        ),
        (
            input.function.mode != output.mode,
            "the output has another floating-point mode than the IR's attributes ask for",
        ),
        (
            late::has_met_allocator(output) && !input.escaping_allocas.is_empty(),
            "the frame has been laid out, and its addresses may be seen",
        ),
        (
            restated.insts().any(|inst| inst.opcode.name.starts_with("S_GETPC"))
                && input.function.insts().any(has_symbol),
            "the output computes addresses from the program counter",
        ),
        (
            late::has_met_allocator(output)
                && output.insts().any(|it| is_buffer(it) && it.imm(Role::Offset) > Some(0))
                && has_buffer_pointer,
            "a part of a buffer pointer's offset has become an immediate",
        ),
        (
            !input.function.frame.is_empty()
                && u64::from(output.abi.lds_size) > least_lds.unwrap_or(0)
                && (least_lds.is_some() || input.lds_variables.is_empty()),
            "an alloca may have moved to LDS",
        ),
        (has_waterfall_with_effects(restated), "a waterfall loop serves the lanes in groups, and the IR all at once"),
    ];
    let obstacles = [
        (is_generic, "generic machine code is only tested"),
        (late::entry_past_preloads(output).is_some(), "the block that loads preloaded arguments is left out"),
        (is_strict, "the function is `strictfp`, and exceptions are not modelled"),
        (
            !flags(&input.function).contains(flags(output) & UNFOLLOWED),
            "the output has a fast-math flag that the IR has nowhere",
        ),
        (
            output.abi.is_entry && least_lds > Some(u64::from(output.abi.lds_size)),
            "the output has less LDS than the IR asks for",
        ),
        (output.insts().any(lacks_return_bit), "an atomic's cache policy does not say whether it returns"),
        (output.abi.is_entry != input.function.abi.is_entry, "the output is entered in another way"),
    ];
    let doubt = doubts.into_iter().find(|it| it.0).map(|it| it.1);
    let obstacle = doubt.or(obstacles.into_iter().find(|it| it.0).map(|it| it.1));
    let obstacle = obstacle.or_else(|| super::abi::flaw(input, output)).map(String::from);
    let obstacle = obstacle
        .or_else(|| Some(format!("the output breaks a rule of MIR\n  {}", legality::faults(output).first()?.message)));
    (obstacle, doubt)
}

/// Whether a call or a write of memory is repeated for the lanes that are left. Other loops drop lanes by `S_ANDN2`.
fn has_waterfall_with_effects(function: &Function) -> bool {
    let exec = Reg::from(function.target.exec());
    let drops_lanes =
        |inst: &Inst| inst.opcode.name.starts_with("S_XOR_B") && inst.regs().take(2).all(|operand| operand.reg == exec);
    function.blocks.iter().any(|block| {
        let has = |test: &dyn Fn(&Inst) -> bool| block.insts.iter().any(test);
        has(&|inst| matches!(inst.opcode.name, "SI_WATERFALL_LOOP" | "S_CBRANCH_EXECNZ"))
            && has(&drops_lanes)
            && has(&|inst| inst.opcode.effects.intersects(Effects::CALL | Effects::STORES))
    })
}

/// Whether it has a flat access, or a private one without a frame of its own. Runs draw such addresses freely.
fn may_be_given_scratch(function: &Function) -> bool {
    let mut spaces = function.insts().flat_map(|inst| &inst.memory).map(|access| access.address_space);
    spaces.any(|it| it == space::FLAT || it == space::PRIVATE && function.frame.is_empty())
}

/// The lowest bit of the cache policy makes an atomic return, whatever its opcode says.
fn lacks_return_bit(inst: &Inst) -> bool {
    let is_atomic = inst.opcode.operation.contains("ATOMIC") && inst.opcode.encoding != Encoding::Image;
    let returns = inst.opcode.position(Role::Dst).is_some();
    is_atomic && inst.imm(Role::CachePolicy).is_some_and(|policy| (policy & 1 == 1) != returns)
}
