//! Whether a whole function is legal: its instructions, its structure, SSA, and its claims about liveness.
//!
//! `killed` and `dead` change no value, so no run can show them wrong. But later passes act on them, so a wrong one is a
//! miscompile that waits for its register to be reused. They are checked here against the reads that can follow. `undef`
//! needs no such check: the semantics give it an arbitrary value, and a wrong one then shows in what is computed.
//!
//! A *doubt* is a claim that looks false, though llc may make it too and do no harm. A new one stops the proof.

mod bundles;
mod claims;
mod disowned;
mod expansions;
mod masks;
mod physical;
mod restored;
mod structure;
mod virtuals;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem::take;
use std::ops::Range;

use gcn_tv_mir::{Block, Cfg, Function, Inst, InstFlags, Operand, PhysReg, Reg, Rule, VRegLabel};

use self::disowned::Disowned;
pub(crate) use self::restored::Restored;
use crate::late::overwrites_only_parts;
use crate::{Remark, Version};

/// The kind of a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// One instruction breaks a rule of the target.
    Instruction(Rule),
    /// A PHI, a terminator or a branch does not fit its block or the edges.
    Structure,
    /// A register of a function in SSA form has several definitions.
    Redefined,
    /// A register is read where it may have no value.
    Undefined,
    /// A register is read after it was marked `killed` or `dead`.
    Liveness,
}

/// One way in which a function is illegal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// Its kind.
    pub kind: FaultKind,
    /// What is wrong.
    pub message: String,
    /// The line of the instruction at fault, or 0.
    pub line: u32,
    operation: &'static str,
    /// The registers involved, by the names that they keep across a pass.
    registers: Vec<Name>,
    /// What another fault must share to be surely this one: the message without the instruction, and its immediates.
    likeness: (String, Vec<i64>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Name {
    Virtual(VRegLabel),
    Physical(PhysReg),
}

struct Faults<'a> {
    function: &'a Function,
    cfg: Cfg,
    found: Vec<Fault>,
    doubts: Vec<Fault>,
    base_pointer: Option<PhysReg>,
    read_by_caller: BTreeSet<PhysReg>,
    /// Those that do no harm if a value is undefined, which a proof can tell.
    left_to_proof: Vec<Fault>,
    disowned: Vec<Disowned>,
    /// Whether tied virtual registers are meant to be one, as they are after the two-address pass.
    expects_ties_resolved: bool,
}

impl Faults<'_> {
    fn add(&mut self, kind: FaultKind, inst: &Inst, registers: impl IntoIterator<Item = Reg>, problem: &str) {
        self.found.push(self.fault(kind, inst, registers, problem));
    }

    fn doubt(&mut self, inst: &Inst, problem: &str) {
        self.doubts.push(self.fault(FaultKind::Structure, inst, [], problem));
    }

    fn fault(&self, kind: FaultKind, inst: &Inst, registers: impl IntoIterator<Item = Reg>, problem: &str) -> Fault {
        let name = |reg| match reg {
            Reg::Virtual(vreg) => Some(Name::Virtual(self.function[vreg].label.clone())),
            Reg::Physical(reg) => Some(Name::Physical(reg)),
            Reg::None => None,
        };
        let registers = registers.into_iter().filter_map(name).collect();
        let message = format!("{problem}: {}", self.function.show(inst));
        // A field that is out of range may mean anything, so it must keep its value.
        let is_of_field =
            matches!(kind, FaultKind::Instruction(Rule::Field | Rule::Offset | Rule::Immediate | Rule::Layout));
        let immediates = inst.operands.iter().filter(|_| is_of_field).filter_map(Operand::as_imm).collect();
        let likeness = (problem.to_owned(), immediates);
        Fault { kind, message, line: inst.line, operation: inst.opcode.operation, registers, likeness }
    }

    /// Adds a fault of one register, whose name `problem` follows.
    fn add_for(&mut self, kind: FaultKind, inst: &Inst, reg: Reg, problem: &str) {
        let operand = gcn_tv_mir::RegOperand::read(reg).into();
        let problem = format!("{} {problem}", self.function.show_operand(&operand));
        self.add(kind, inst, [reg], &problem);
    }
}

/// The runs of instructions that execute as one: each bundle, and each instruction outside one.
fn steps(block: &Block) -> impl Iterator<Item = Range<usize>> {
    let runs = block.insts.chunk_by(|_, next| next.flags.contains(InstFlags::IN_BUNDLE));
    runs.scan(0, |start, run| Some(std::mem::replace(start, *start + run.len())..*start))
}

/// Every fault of `function`.
pub fn faults(function: &Function) -> Vec<Fault> {
    let Faults { found, left_to_proof, .. } = examine(function, false, [Restored::None; 2]);
    [found, left_to_proof].concat()
}

fn examine(function: &Function, expects_ties_resolved: bool, [so_far, next]: [Restored; 2]) -> Faults<'_> {
    let base_pointer = physical::base_pointer(function);
    let (found, doubts, left_to_proof, disowned) = Default::default();
    let mut faults = Faults {
        function,
        cfg: Cfg::new(function),
        found,
        doubts,
        base_pointer,
        read_by_caller: restored::read_by_caller(function, so_far, next),
        left_to_proof,
        disowned,
        expects_ties_resolved,
    };
    for inst in function.insts() {
        for fault in function.faults_in(inst) {
            let explicit = inst.regs().filter(|operand| !operand.is_implicit()).map(|operand| operand.reg);
            faults.add(FaultKind::Instruction(fault.rule), inst, explicit, &fault.to_string());
            if fault.rule == Rule::Tie && overwrites_only_parts(inst) && fault.to_string().contains("written early") {
                faults.left_to_proof.extend(faults.found.pop());
            }
        }
    }
    faults.check_structure();
    faults.check_claims_of_operands();
    faults.check_masks();
    faults.check_virtual_registers();
    if function.tracks_liveness {
        faults.check_physical_registers();
        faults.find_untracked_claims();
    }
    faults.find_announced_reads();
    faults
}

/// The faults of `after` that it did not inherit from `before`.
///
/// A pass may move, copy and rewrite an illegal instruction, or carry its operand elsewhere. So a fault is inherited if
/// it involves a register of an old one, or if it is of an old one's kind and either has its operation or can take its
/// place in the count.
pub fn new_faults(before: &Function, after: &Function) -> Vec<Remark> {
    judge(before, after, [Restored::None; 2]).faults
}

/// What an output has that its input has not.
pub(crate) struct Judgement {
    /// The [new faults](new_faults).
    pub faults: Vec<Remark>,
    /// A fault or a doubt that is not surely the input's.
    pub doubt: Option<Remark>,
    /// Both functions with all undefined that they [disown](disowned), if the output disowns more than the input.
    pub at_their_word: Option<[Function; 2]>,
}

/// Each function comes with the callee-saved registers that are `restored` in it.
pub(crate) fn judge(before: &Function, after: &Function, restored: [Restored; 2]) -> Judgement {
    let remark = |fault: &Fault| Remark::new(&fault.message, Version::After, fault.line);
    let mut output = examine(after, !before.is_ssa, [restored[1]; 2]);
    let (mut found, doubts) = (take(&mut output.found), take(&mut output.doubts));
    let (mut doubt, mut at_their_word) = (None, None);
    if !found.is_empty() || !doubts.is_empty() || !output.disowned.is_empty() {
        let mut input = examine(before, !before.is_ssa, restored);
        let (old, old_doubts) = (take(&mut input.found), take(&mut input.doubts));
        // Where the input hands a part that holds nothing to the next block, tail duplication comes to read just that.
        let disowned: HashSet<_> = input
            .disowned
            .iter()
            .filter(|it| it.operation.is_empty())
            .filter_map(|it| it.register.reg.as_physical())
            .map(Name::Physical)
            .collect();
        found.retain(|fault| {
            fault.kind != FaultKind::Undefined || !fault.registers.iter().any(|it| disowned.contains(it))
        });
        at_their_word = output.disowns_more_than(&input).then(|| [input, output].map(Faults::at_its_word));
        let mut spare: HashMap<_, isize> = HashMap::new();
        old.iter()
            .chain(&old_doubts)
            .for_each(|fault| *spare.entry((fault.kind, fault.likeness.clone())).or_default() += 1);
        *spare.entry((FaultKind::Structure, (bundles::UNWRITTEN.into(), Vec::new()))).or_default() +=
            before.insts().filter(|inst| bundles::becomes_empty(inst)).count() as isize;
        let is_beyond_input = |fault: &&Fault| {
            let count = spare.get_mut(&(fault.kind, fault.likeness.clone()));
            count.is_none_or(|count| std::mem::replace(count, *count - 1) <= 0)
        };
        doubt = found.iter().chain(&doubts).find(is_beyond_input).map(remark);
        let of_instruction = |fault: &Fault| matches!(fault.kind, FaultKind::Instruction(_));
        let registers: HashSet<_> =
            old.iter().flat_map(|fault| fault.registers.iter().map(|name| (of_instruction(fault), name))).collect();
        let operations: HashSet<_> =
            old.iter().filter(|it| of_instruction(it)).map(|it| (it.kind, it.operation)).collect();
        let mut growth: HashMap<FaultKind, isize> = HashMap::new();
        for (faults, step) in [(&found, 1), (&old, -1)] {
            faults.iter().for_each(|fault| *growth.entry(fault.kind).or_default() += step);
        }
        found.retain(|fault| {
            growth[&fault.kind] > 0
                && !operations.contains(&(fault.kind, fault.operation))
                && !fault.registers.iter().any(|name| registers.contains(&(of_instruction(fault), name)))
        });
    }
    Judgement { faults: found.iter().map(remark).collect(), doubt, at_their_word }
}
