//! Checks finished code on one wave, as selected code is checked, and says where that verdict is not the kernel's.
//!
//! An object records less than MIR does. So a proof may leave waits unchecked, and a difference may be no fault.

use gcn_tv_checker::{Counterexample, IrFunction, Options, Runs, Verdict, Version, check_selection};
use gcn_tv_ir::{Instruction, Operation};
use gcn_tv_lint::read::Loaded;
use gcn_tv_mir::{CallingConvention, Effects, Encoding, Function, Generation, Inst, Operand, Role, Traits};
use gcn_tv_semantics::translate::Surroundings;

use super::{IMAGES, has_images, unproved};

pub(super) fn check(input: &IrFunction, code: &Loaded, is_kernel: bool, options: &Options) -> Verdict {
    if code.uses_addresses {
        return unproved("its addresses of functions and data are only tested".into(), Runs::default());
    }
    let bare = without_waits(&code.function);
    if is_kernel { check_selection(input, &bare, options).verdict } else { check_function(input, bare, options) }
}

/// Why right code may differ from its IR on one wave.
pub(super) fn doubt(input: &IrFunction, code: &Function, witness: &Counterexample) -> Option<&'static str> {
    let (reference, definition) = (input.translate(None, Version::Before).ok()?, input.module.function(&input.name)?);
    let depends_on_order = |inst: &Inst| {
        let name = inst.opcode.name;
        name.starts_with("G_ATOMICRMW_F") || name.starts_with("G_ATOMIC") && reference.diverges
    };
    let has_one_lane = u64::from_str_radix(witness.exec.trim_start_matches("0x"), 16).is_ok_and(u64::is_power_of_two);
    if reference.function.insts().any(depends_on_order) && !has_one_lane && !lanes_are_alike(input) {
        return Some("the IR leaves the order of its lanes' atomics open");
    }
    let vectors = definition.parameters.iter().filter(|parameter| !parameter.attributes.has("inreg"));
    if reference.function.abi.convention == CallingConvention::PixelShader && vectors.count() > 1 {
        return Some("the code does not say which of a pixel shader's inputs have registers");
    }
    has_images(code).then_some(IMAGES)
}

/// Whether it is a kernel in which nothing tells one lane from another, so that their order cannot matter: it calls
/// nothing, and only its last instruction before the end is an atomic.
fn lanes_are_alike(input: &IrFunction) -> bool {
    let Some(definition) = input.module.function(&input.name) else { return false };
    let Ok(body) = input.module.body(definition) else { return false };
    let parts_lanes = |it: &Instruction| {
        matches!(it.operation, Operation::Call(_) | Operation::AtomicRmw { .. } | Operation::CmpXchg { .. })
    };
    let first = body.instructions.iter().position(parts_lanes);
    let rest = first.map(|first| &body.instructions[first..]);
    definition.convention == gcn_tv_ir::CallingConvention::Kernel
        && matches!(rest, Some([atomic, Instruction { operation: Operation::Ret { .. }, .. }]) if matches!(atomic.operation, Operation::AtomicRmw { .. }))
}

/// The code without what only passes time, which lint has judged.
fn without_waits(code: &Function) -> Function {
    const DEALLOC_VGPRS: i64 = 3;
    let is_idle = |inst: &Inst| match inst.opcode.operation {
        "S_NOP" | "V_NOP" | "S_DELAY_ALU" | "S_CLAUSE" | "S_INST_PREFETCH" => true,
        "S_SENDMSG" => code.target.generation() >= Generation::Gfx11 && inst.imm(Role::Imm) == Some(DEALLOC_VGPRS),
        operation => operation.starts_with("S_WAIT") && operation != "S_WAIT_EVENT",
    };
    let mut bare = code.clone();
    bare.blocks.iter_mut().for_each(|block| block.insts.retain(|inst| !is_idle(inst)));
    bare
}

/// Whether a kernel's accesses need no wait that lint cannot ask for, as those of the scalar unit and direct loads into
/// LDS may. A scalar load of the arguments needs none.
pub(super) fn keeps_memory_in_order(code: &Function) -> bool {
    let Some((arguments, _)) = Surroundings::of(code).input("kernargSegmentPtr") else { return false };
    let is_scalar_access = |inst: &Inst| inst.opcode.encoding == Encoding::ScalarMemory;
    let reads_arguments =
        |inst: &Inst| inst.operand(Role::SAddr).and_then(Operand::as_reg).is_some_and(|it| it.reg == arguments.into());
    let moves_them = |inst: &Inst| {
        inst.regs().any(|it| it.is_def() && it.reg.as_physical().is_some_and(|it| it.overlaps(arguments)))
    };
    let mut jumps = code.layout.iter().flat_map(|&from| code[from].successors.iter().map(move |to| (from, to.block)));
    let has_loop = jumps.any(|(from, to)| to <= from);
    // Without a loop, the pointer is as on entry up to the first instruction that writes it.
    let last_safe = code.insts().position(moves_them).map_or(Some(usize::MAX), |first| (!has_loop).then_some(first));
    code.insts().enumerate().all(|(at, inst)| {
        !inst.opcode.is(Traits::TO_LDS) && (!is_scalar_access(inst) || reads_arguments(inst) && Some(at) <= last_safe)
    })
}

/// An object does not say how a function is called, nor what it returns, so the IR's convention is taken. It can be
/// refuted so. A proof would also need the registers and the stack that its caller keeps.
fn check_function(input: &IrFunction, mut code: Function, options: &Options) -> Verdict {
    let reference = match input.translate(None, Version::Before) {
        Ok(translation) => translation.function,
        Err(unsupported) => return Verdict::Unsupported(unsupported),
    };
    (code.mode, code.abi.convention, code.abi.is_entry) =
        (reference.mode, reference.abi.convention, reference.abi.is_entry);
    let is_return = |inst: &Inst| inst.opcode.effects.contains(Effects::RETURN) && !inst.opcode.is(Traits::ENDS_WAVE);
    if let Some(returned) = reference.insts().find(|inst| is_return(inst)) {
        for block in &mut code.blocks {
            match block.insts.last_mut() {
                Some(last) if is_return(last) => {
                    (last.opcode, last.operands) = (returned.opcode, returned.operands.clone())
                }
                Some(last) if last.opcode.effects.contains(Effects::NO_FALL_THROUGH) => {}
                // A shader runs on into its epilog.
                _ if block.successors.is_empty() && code.abi.is_entry => block.insts.push(returned.clone()),
                _ => {}
            }
        }
    }
    match check_selection(input, &code, options).verdict {
        Verdict::Proved { .. } => {
            unproved("its results are proved, but not that it keeps its caller's registers".into(), Runs::default())
        }
        verdict => verdict,
    }
}
