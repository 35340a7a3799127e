//! Conventions of LLVM's that the model shares. Every proof may use them, so one names them where they could matter.

use gcn_tv_mir::{Function, Inst, MemOperand, Operand, Reg, RegFlags};
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::program::{Op, Program};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Assumption;
use crate::mir_side::inst_at;

/// The conventions that a proof of the output against the input may have used.
pub(crate) fn relied_on(
    functions: [&Function; 2],
    programs: &[Program; 2],
) -> impl Iterator<Item = Assumption> + use<> {
    let undefined = shares_undefined(functions[0]).then_some(Assumption::UndefinedReads);
    let nan_bits = computes_anew(functions, programs).then_some(Assumption::NanBits);
    let unprinted = functions[1].insts().flat_map(|inst| &inst.memory).any(MemOperand::has_unprinted_metadata);
    [undefined, nan_bits, unprinted.then_some(Assumption::UnprintedMetadata)].into_iter().flatten()
}

/// Whether an undefined value is read twice, or is copied, as instruction selection writes a `freeze`.
fn shares_undefined(function: &Function) -> bool {
    let is_undefined = |inst: &&Inst| matches!(inst.opcode.operation, "IMPLICIT_DEF" | "INIT_UNDEF");
    let defined = function.insts().filter(is_undefined).filter_map(|inst| inst.regs().next());
    let mut is_read: FxHashMap<Reg, bool> = defined.map(|result| (result.reg, false)).collect();
    !is_read.is_empty()
        && function.insts().any(|inst| {
            let reads = inst.regs().filter(|it| !it.flags.intersects(RegFlags::DEF | RegFlags::UNDEF));
            reads.into_iter().any(|operand| {
                is_read
                    .get_mut(&operand.reg)
                    .is_some_and(|is_read| std::mem::replace(is_read, true) || inst.opcode.name == "COPY")
            })
        })
}

/// Whether the output has floating-point arithmetic that is no instruction of the input. Hardware picks a NaN's sign and
/// payload by the order and the modifiers of the sources, and the model does not.
fn computes_anew(functions: [&Function; 2], programs: &[Program; 2]) -> bool {
    let [old, new] = [0, 1].map(|side| {
        let (function, program) = (functions[side], &programs[side]);
        let steps =
            program.blocks.iter().flatten().filter(move |step| step.nodes.iter().any(|it| is_arithmetic(&it.op)));
        steps.filter_map(move |step| inst_at(function, step.source)).map(move |inst| {
            let source = |operand: &'_ Operand| match operand {
                Operand::Reg(read) => {
                    (read.reg.as_virtual().map(|vreg| &function[vreg].label), read.reg.as_physical(), None)
                }
                other => (None, None, other.as_imm()),
            };
            (inst.opcode.name, inst.operands.iter().skip(inst.opcode.results).map(source).collect::<Vec<_>>())
        })
    });
    let old: FxHashSet<_> = old.collect();
    new.into_iter().any(|inst| !old.contains(&inst))
}

/// Whether a program has floating-point arithmetic.
pub(crate) fn has_arithmetic(program: &Program) -> bool {
    program.blocks.iter().flatten().flat_map(|step| &step.nodes).any(|node| is_arithmetic(&node.op))
}

fn is_arithmetic(op: &Op) -> bool {
    matches!(op, Op::Apply(Operator::Float(operator), _) if operator.rounds())
}
