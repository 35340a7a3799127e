//! Whether one instruction is legal for its function's target.
//!
//! An instruction is legal if the hardware can encode it, or llc can lower it, whatever registers are later assigned. That
//! is a little stricter than `llc -verify-machineinstrs`, which lets some unencodable immediates and opcodes pass. An
//! opcode without a row has no faults. Nothing here looks beyond the instruction and the classes of its registers.

mod constants;
mod fields;
mod generic;
mod registers;

use std::fmt;
use std::ops::RangeInclusive;

use crate::{Accepts, Effects, Encoding, Function, Inst, Opcode, Operand, OperandSpec, Reg, RegOperand, Role, Target};

/// A rule that an instruction can break.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Rule {
    /// The target has the opcode.
    Opcode,
    /// It has its opcode's operands, with the results first.
    Layout,
    /// Each operand is of a kind that its place accepts.
    OperandKind,
    /// Registers are of the right bank.
    Bank,
    /// Registers are of the right size, and have the parts that are named.
    Size,
    /// Registers are of the right class, and aligned.
    Class,
    /// Tied operands are one register once there are no others to choose, and early clobbers overlap no source.
    Tie,
    /// Each immediate can be encoded.
    Immediate,
    /// There is room for its literals.
    Literal,
    /// It reads no more scalar values than the constant bus carries.
    ConstantBus,
    /// Control fields and modifiers have values that the target knows.
    Field,
    /// Offsets fit their fields.
    Offset,
}

/// A broken rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InstFault {
    /// The rule.
    pub rule: Rule,
    /// The position of the operand at fault, if it is one's alone.
    pub operand: Option<usize>,
    /// What is wrong, to follow the name of the operand or the opcode.
    pub problem: &'static str,
}

impl fmt::Display for InstFault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.operand {
            Some(index) => write!(out, "operand {index} {}", self.problem),
            None => write!(out, "it {}", self.problem),
        }
    }
}

impl Function {
    /// Every fault of `inst`, were it to stand in this function.
    pub fn faults_in(&self, inst: &Inst) -> Vec<InstFault> {
        let mut check = Check { function: self, target: self.target, inst, opcode: inst.opcode, faults: Vec::new() };
        check.run();
        check.faults
    }

    /// Whether `inst` has as many results and sources as the row of its opcode.
    #[doc(hidden)]
    pub fn fits_row(&self, inst: &Inst) -> bool {
        let mut check = Check { function: self, target: self.target, inst, opcode: inst.opcode, faults: Vec::new() };
        inst.opcode.encoding == Encoding::Unknown || check.has_layout()
    }

    /// The first fault of `inst`, were it to stand in this function.
    pub fn fault_in(&self, inst: &Inst) -> Option<InstFault> {
        self.faults_in(inst).into_iter().next()
    }

    /// Narrows the classes of `inst`'s virtual registers as far as that makes it legal, and says whether it does.
    ///
    /// If it does not, nothing changes. A narrower class stays legal in the other operands that name the register.
    pub fn constrain_operands(&mut self, inst: &Inst) -> bool {
        let faults = self.faults_in(inst);
        if faults.iter().any(|fault| !matches!(fault.rule, Rule::Class | Rule::Bank)) {
            return false;
        }
        let mut previous = Vec::new();
        for index in faults.iter().filter_map(|fault| fault.operand) {
            if let Some((vreg, class)) = registers::narrowed(self, inst, index) {
                previous.push((vreg, self[vreg].class.replace(class)));
            }
        }
        let legal = faults.is_empty() || self.faults_in(inst).is_empty();
        if !legal {
            previous.into_iter().rev().for_each(|(vreg, class)| self[vreg].class = class);
        }
        legal
    }
}

impl Opcode {
    /// The values that its `Offset`, `Offset0` and `Offset1` can have on `target`.
    ///
    /// A scalar load counts dwords before gfx8, and bytes since. Offsets that the hardware gets wrong are left out.
    pub fn offset_range(self, target: Target) -> RangeInclusive<i64> {
        fields::offset_range(self, target)
    }

    /// Whether `control` is a value of its `DppCtrl` on `target`.
    pub fn allows_dpp_control(self, control: i64, target: Target) -> bool {
        fields::allows_dpp_control(self, control, target)
    }
}

struct Check<'a> {
    function: &'a Function,
    target: Target,
    inst: &'a Inst,
    opcode: Opcode,
    faults: Vec<InstFault>,
}

impl<'a> Check<'a> {
    fn require(&mut self, holds: bool, rule: Rule, operand: Option<usize>, problem: &'static str) {
        if !holds {
            self.faults.push(InstFault { rule, operand, problem });
        }
    }

    fn operands(&self) -> impl Iterator<Item = (usize, &'static OperandSpec, &'a Operand)> + use<'a> {
        let specs: &'static [OperandSpec] = self.opcode.operands;
        specs.iter().zip(&self.inst.operands).enumerate().map(|(index, (spec, operand))| (index, spec, operand))
    }

    fn register(&self, role: Role) -> Option<&'a RegOperand> {
        self.inst.operand(role)?.as_reg()
    }

    fn run(&mut self) {
        self.registers_exist();
        self.parts_exist();
        if self.opcode.encoding == Encoding::Unknown || !self.has_layout() {
            return;
        }
        self.require(self.opcode.exists_on(self.target), Rule::Opcode, None, "does not exist on this target");
        self.ties();
        if self.opcode.encoding == Encoding::Generic {
            return self.generic();
        }
        for (index, spec, operand) in self.operands() {
            match operand {
                Operand::Reg(reg) if spec.takes_register() => self.register_fits(index, spec, reg),
                _ => self.require(
                    self.takes(spec, operand),
                    Rule::OperandKind,
                    Some(index),
                    "is of a kind that it cannot take",
                ),
            }
        }
        self.data_banks();
        self.dual_banks();
        self.constants();
        self.fields();
    }

    fn has_layout(&mut self) -> bool {
        let explicit = |operand: &&Operand| match operand {
            Operand::Reg(reg) => !reg.is_implicit(),
            other => !matches!(other, Operand::RegMask(_)),
        };
        let (count, wanted) = (self.inst.operands.iter().filter(explicit).count(), self.opcode.operands.len());
        let counted = count == wanted || count > wanted && self.opcode.effects.contains(Effects::VARIADIC);
        let writes = |operand: &Operand| operand.as_reg().is_some_and(RegOperand::is_def);
        let ordered =
            self.operands().all(|(index, _, it)| explicit(&it) && writes(it) == (index < self.opcode.results));
        self.require(counted && ordered, Rule::Layout, None, "does not have the results and sources of its opcode");
        counted && ordered
    }

    /// Whether an operand other than a register in a register's place can stand there.
    fn takes(&self, spec: &OperandSpec, operand: &Operand) -> bool {
        // These places hold callees, symbols and frame objects as well.
        let loose = matches!(spec.role, Role::Other | Role::VAddr) && spec.accepts == Accepts::FIELD;
        match operand {
            _ if loose => true,
            Operand::Imm(_) => spec.accepts.intersects(Accepts::INLINE | Accepts::LITERAL | Accepts::FIELD),
            Operand::Block(_) => spec.accepts.intersects(Accepts::BLOCK | Accepts::LITERAL),
            // A frame index is replaced later, by a register where need be.
            Operand::Frame(_) => spec.accepts != Accepts::BLOCK,
            Operand::Reg(reg) => reg.reg == Reg::None,
            // llc prints some fields by name.
            Operand::Text(_) if spec.accepts == Accepts::FIELD => true,
            _ => spec.accepts.contains(Accepts::LITERAL) || spec.role == Role::Offset,
        }
    }
}
