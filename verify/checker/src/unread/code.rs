//! What instructions say of timing, of frames and of their own addresses.

use gcn_tv_mir::{BlockId, Effects, Encoding, Function, Inst, InstFlags, Operand, PhysReg, Reg, Traits};
use gcn_tv_semantics::timing::{self, Timing};
use rustc_hash::FxHashMap;

use super::{Change, FENCES, FRAMES, LONG_BRANCHES, MISLEADS, WAIT_STATES, WAITS, is_allocated};
use crate::late::Step;

pub(super) fn changes(before: &Function, after: &Function, step: &Step) -> Vec<Change> {
    let sides = [before, after];
    let is = |wanted| move |inst: &Inst| timing::of(inst, before.target) == Some(wanted);
    let is_frame_code = |inst: &Inst| step.frame.is_none() && inst.opcode.is(Traits::CALL_FRAME);
    let is_label = |inst: &Inst| inst.opcode.is(Traits::LABEL);
    let mut changes = vec![
        unequal(sides, is(Timing::Wait)).map(|detail| Change::new(WAITS, detail)),
        unequal(sides, is(Timing::WaitState)).map(|detail| Change::new(WAIT_STATES, detail)),
        unequal(sides, is_frame_code).map(|detail| Change::misleading(FRAMES, detail)),
        unequal(sides, is_long_branch).map(|detail| Change::misleading(LONG_BRANCHES, detail)),
        unequal(sides, is_label).map(|detail| Change::new("labels are not modelled", detail)),
        annotation_change(sides),
    ];
    if sides.map(relative_sequences).iter().collect::<Vec<_>>().windows(2).any(|pair| pair[0] != pair[1]) {
        changes.push(Some(Change::misleading(LONG_BRANCHES, "the code around an `S_GETPC_B64` has changed")));
    }
    // The model gives the counter one value.
    let [old, new] = sides.map(|function| function.insts().filter(|it| it.opcode.operation == "S_GETPC_B64").count());
    changes
        .push((new > old && old > 0).then(|| Change::new(LONG_BRANCHES, "the output reads the program counter anew")));
    let marks_whole_wave = |inst: &Inst| {
        matches!(inst.opcode.name, "ENTER_STRICT_WWM" | "ENTER_STRICT_WQM" | "EXIT_STRICT_WWM" | "EXIT_STRICT_WQM")
    };
    if before.insts().any(marks_whole_wave) && !is_allocated(after) {
        let counts = sides.map(|function| function.insts().filter(|inst| marks_whole_wave(inst)).count());
        let detail = "the output has lost a mark by which the allocator finds whole-wave code";
        changes.push((counts[1] < counts[0]).then(|| Change::new(MISLEADS, detail)));
    }
    // LLVM gives a VOPD instruction the flags of both halves. No pass after that reads them.
    let flags = before.insts().fold(InstFlags::IN_BUNDLE, |flags, inst| flags | inst.flags);
    let gainer = after.insts().find(|inst| inst.opcode.encoding == Encoding::Dual && !flags.contains(inst.flags));
    changes.push(gainer.map(|inst| Change::new(MISLEADS, format!("`{}` has a new flag", after.show(inst)))));
    changes.push(unpinned_copy(sides).map(|detail| Change::new(MISLEADS, detail)));
    let lost = |test: fn(&Inst) -> bool| before.insts().any(test) && !after.insts().any(test) && is_allocated(after);
    if lost(|inst| inst.opcode.operation == "ATOMIC_FENCE") && is_allocated(before) {
        changes.push(Some(Change::misleading(FENCES, "the output has lowered the fences of the input")));
    }
    let names_frame = |inst: &Inst| inst.operands.iter().any(|operand| matches!(operand, Operand::Frame(_)));
    let keeps_spills = |inst: &Inst| inst.opcode.is(Traits::SPILL);
    if step.frame.is_none()
        && lost(names_frame)
        && is_allocated(before)
        && !(step.allocates && before.insts().filter(|it| names_frame(it)).all(keeps_spills))
    {
        changes.push(Some(Change::misleading(FRAMES, "the output has replaced the frame indices of the input")));
    }
    // Finished code relies on its distances, and on which registers are still being written.
    type Test<'a> = &'a dyn Fn(&Inst) -> bool;
    let kinds: [(&str, Test); 3] =
        [(WAITS, &is(Timing::Wait)), (WAIT_STATES, &is(Timing::WaitState)), (LONG_BRANCHES, &is_long_branch)];
    for (kind, test) in kinds {
        if let Some(inst) = before.insts().find(|inst| test(inst))
            && is_allocated(before)
            && (kind == LONG_BRANCHES || !step.leaves_timing)
            && !encode_alike(before, after)
        {
            let detail = format!("the code around `{}` has changed, and may need others", before.show(inst));
            changes.push(Some(Change::new(kind, detail)));
        }
    }
    changes.into_iter().flatten().collect()
}

fn is_long_branch(inst: &Inst) -> bool {
    matches!(inst.opcode.name, "S_SETPC_B64" | "S_ADD_PC_I64")
}

/// What the hardware sees of an operand, which is nothing of an implicit one, and of a virtual register only that it is one.
#[derive(PartialEq, Eq, Hash)]
enum Encoded<'a> {
    Register(Option<PhysReg>),
    /// By its place in the layout.
    Block(Option<usize>),
    Other(&'a Operand),
}

fn encoding<'a>(function: &Function, inst: &'a Inst) -> (&'static str, Vec<Encoded<'a>>) {
    let encoded = |operand: &'a Operand| match operand {
        Operand::Reg(register) if register.is_implicit() => None,
        Operand::Reg(register) => {
            Some(Encoded::Register(register.reg.as_physical().filter(|_| register.reg != Reg::None)))
        }
        Operand::Block(block) => Some(Encoded::Block(function.layout.iter().position(|other| other == block))),
        other => Some(Encoded::Other(other)),
    };
    (inst.opcode.name, inst.operands.iter().filter_map(encoded).collect())
}

fn emits_code(inst: &&Inst) -> bool {
    !inst.opcode.effects.contains(Effects::ANNOTATION) && inst.opcode.operation != "BUNDLE"
}

/// Whether both come to the same instructions in the same blocks.
fn encode_alike(before: &Function, after: &Function) -> bool {
    let [old, new] = [before, after].map(|function| {
        let code = move |&block: &BlockId| {
            function[block].insts.iter().filter(emits_code).map(|inst| encoding(function, inst))
        };
        function.layout.iter().map(move |block| code(block).collect::<Vec<_>>())
    });
    old.eq(new)
}

/// Says which of the instructions that `wanted` takes is not on both sides equally often, if any.
fn unequal(sides: [&Function; 2], wanted: impl Fn(&Inst) -> bool) -> Option<String> {
    let mut surplus = FxHashMap::<_, isize>::default();
    for (function, step) in sides.into_iter().zip([1, -1]) {
        for inst in function.insts().filter(|inst| wanted(inst)) {
            *surplus.entry(encoding(function, inst)).or_default() += step;
        }
    }
    surplus.retain(|_, count| *count != 0);
    [(sides[0], 1, "lacks"), (sides[1], -1, "adds")].into_iter().find_map(|(function, sign, verb)| {
        let is_surplus = |inst: &&Inst| {
            wanted(inst) && surplus.get(&encoding(function, inst)).is_some_and(|count| count.signum() == sign)
        };
        let inst = function.insts().take_while(|_| !surplus.is_empty()).find(is_surplus)?;
        Some(format!("the output {verb} `{}`", function.show(inst)))
    })
}

/// A `COPY` that has lost its use of EXEC, and so may be moved to where other lanes are active.
fn unpinned_copy([before, after]: [&Function; 2]) -> Option<String> {
    let is_copy = |inst: &&Inst| inst.opcode.name == "COPY" && inst.regs().all(|it| it.reg.as_virtual().is_none());
    let is_pinned = |inst: &Inst| inst.regs().skip(2).any(|operand| operand.reg == PhysReg::EXEC.into());
    let mut is_always_pinned = FxHashMap::default();
    for copy in before.insts().filter(is_copy) {
        *is_always_pinned.entry(encoding(before, copy)).or_insert(true) &= is_pinned(copy);
    }
    let was_pinned = |copy: &&Inst| !is_pinned(copy) && is_always_pinned.get(&encoding(after, copy)) == Some(&true);
    Some(format!("`{}` no longer lists EXEC", after.show(after.insts().filter(is_copy).find(was_pinned)?)))
}

/// Symbols, sections and memory-model tags on instructions must stay with their operations.
fn annotation_change(sides: [&Function; 2]) -> Option<Change> {
    let [old, new] = sides.map(|function| {
        let mut found: Vec<_> =
            function.insts().flat_map(|inst| inst.tags().map(|tag| (inst.opcode.operation, tag))).collect();
        found.sort_unstable();
        found
    });
    let (operation, word) = old.iter().chain(&new).find(|entry| {
        let count = |list: &[_]| list.partition_point(|it| it <= *entry) - list.partition_point(|it| it < *entry);
        count(&old) != count(&new)
    })?;
    Some(Change::new("annotations are not modelled", format!("`{word}` on `{operation}` is not the same in both")))
}

/// Whether a real instruction has an offset from the program counter.
pub(crate) fn is_relative(inst: &Inst) -> bool {
    let is_offset = |operand: &Operand| match operand {
        Operand::Symbol(symbol) => symbol.target_flags.as_deref().is_some_and(|flags| flags.contains("rel")),
        _ => false,
    };
    !inst.opcode.operation.starts_with("SI_PC_ADD_REL_OFFSET") && inst.operands.iter().any(is_offset)
}

/// For each use of an offset from the program counter, the instructions from the `S_GETPC_B64` before it. Their sizes
/// are a part of its value. One without an `S_GETPC_B64` in its block depends on all code.
fn relative_sequences(function: &Function) -> Vec<String> {
    let outline = |inst: &Inst| {
        let constants = inst.operands.iter().filter(|operand| operand.as_reg().is_none());
        let constants: Vec<_> = constants.map(|operand| function.show_operand(operand).to_string()).collect();
        format!("{} {} {constants:?};", inst.opcode.name, inst.flags.contains(InstFlags::IN_BUNDLE))
    };
    let mut sequences = Vec::new();
    for block in &function.blocks {
        for (at, _) in block.insts.iter().enumerate().filter(|(_, inst)| is_relative(inst)) {
            sequences.push(match block.insts[..at].iter().rposition(|inst| inst.opcode.operation == "S_GETPC_B64") {
                Some(start) => {
                    let counter = block.insts[start].regs().next().map(|result| result.reg);
                    let is_counter = |reg: Reg| {
                        let parts = reg.as_physical().zip(counter.and_then(Reg::as_physical));
                        Some(reg) == counter || parts.is_some_and(|(part, whole)| whole.contains(part))
                    };
                    let adds_to_it = block.insts[at].regs().any(|operand| !operand.is_def() && is_counter(operand.reg));
                    block.insts[start..=at]
                        .iter()
                        .filter(emits_code)
                        .map(outline)
                        .chain([adds_to_it.to_string()])
                        .collect()
                }
                None => return vec![function.insts().filter(emits_code).map(outline).collect()],
            });
        }
    }
    sequences.sort_unstable();
    sequences.dedup();
    sequences
}
