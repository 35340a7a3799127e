//! Building instructions, and turning one into another form of itself.

mod commute;
mod multiply_add;

use gcn_tv_mir::{Function, Inst, InstFlags, Opcode, Operand, PhysReg, RegFlags, RegOperand, Role, SubReg, VReg};

pub(crate) use commute::commuted;
pub(crate) use multiply_add::{three_address, with_constant};

/// The opcode of this name, if the function's target has it.
pub(crate) fn opcode(function: &Function, name: &str) -> Option<Opcode> {
    Opcode::find(name, function.dialect).filter(|opcode| opcode.exists_on(function.target))
}

/// Whether the target can encode the instruction.
pub(crate) fn is_legal(function: &Function, inst: &Inst) -> bool {
    function.fault_in(inst).is_none()
}

/// The instruction, if the target can encode it.
pub(crate) fn if_legal(function: &Function, inst: Inst) -> Option<Inst> {
    is_legal(function, &inst).then_some(inst)
}

/// A new instruction, with those of these operands that it has a place for and neutral values in its other fields.
pub(crate) fn build(function: &Function, name: &str, operands: &[(Role, Operand)]) -> Option<Inst> {
    let given = |role| operands.iter().find(|entry| entry.0 == role).map(|entry| entry.1.clone());
    Inst::build_with(opcode(function, name)?, |spec| given(spec.role))
}

/// The instruction under another opcode, each operand in the same role, after `changes` set or drop some of them.
///
/// `None` if an operand is lacking, or if one would be lost that has an effect.
pub(crate) fn recast(
    function: &Function,
    inst: &Inst,
    name: &str,
    changes: &[(Role, Option<Operand>)],
) -> Option<Inst> {
    let opcode = opcode(function, name)?;
    let is_kept = |(role, operand): (Role, &Operand)| {
        opcode.position(role).is_some()
            || changes.iter().any(|change| change.0 == role)
            || (!matches!(role, Role::Src0 | Role::Src1 | Role::Src2)
                && operand.as_imm() == Some(inst.opcode.neutral(role)))
    };
    if !inst.opcode.operands.iter().map(|spec| spec.role).zip(&inst.operands).all(is_kept) {
        return None;
    }
    let mut new =
        inst.converted(opcode, changes.iter().filter_map(|(role, operand)| Some((*role, operand.clone()?))))?;
    new.regs_mut().for_each(|reg| reg.tied_def = None);
    inherit(&mut new, inst);
    Some(new)
}

/// Gives `new` the source position of the instruction that it stands for.
pub(crate) fn inherit(new: &mut Inst, old: &Inst) {
    new.line = old.line;
    // An instruction number would name operands that the new instruction may not have.
    new.annotations = old.annotations.clone().filter(|text| !text.contains("debug-instr-number"));
}

/// `result = COPY source`
pub(crate) fn copy(function: &Function, result: RegOperand, source: RegOperand) -> Inst {
    let result = RegOperand { flags: result.flags - RegFlags::EARLY_CLOBBER, tied_def: None, ..result };
    let source = RegOperand { tied_def: None, ..source };
    Inst::new(Opcode::named("COPY", function.dialect), vec![result.into(), source.into()])
}

/// `result = REG_SEQUENCE` of these parts.
pub(crate) fn sequence(function: &Function, result: RegOperand, parts: &[(RegOperand, SubReg)]) -> Inst {
    let parts = parts.iter().flat_map(|&(reg, sub)| [reg.into(), Operand::SubRegIndex(sub)]);
    Inst::new(Opcode::named("REG_SEQUENCE", function.dialect), std::iter::once(result.into()).chain(parts).collect())
}

/// The parts of a `REG_SEQUENCE`.
pub(crate) fn sequence_parts(inst: &Inst) -> Option<Vec<(RegOperand, SubReg)>> {
    let pairs = inst.operands.get(1..).filter(|_| inst.opcode.name == "REG_SEQUENCE")?.chunks(2);
    pairs
        .map(|pair| match pair {
            [Operand::Reg(reg), Operand::SubRegIndex(sub)] => Some((*reg, *sub)),
            _ => None,
        })
        .collect()
}

/// A plain read of a part of `vreg`.
pub(crate) fn read_part(vreg: VReg, sub: SubReg) -> RegOperand {
    RegOperand { sub: Some(sub), ..RegOperand::read(vreg) }
}

/// The same read, without the claim that it is the last.
pub(crate) fn reread(reg: RegOperand) -> RegOperand {
    RegOperand { flags: reg.flags & RegFlags::UNDEF, tied_def: None, ..reg }
}

/// Marks the instruction's write of a physical register as one that nothing reads.
pub(crate) fn mark_dead(inst: &mut Inst, physical: PhysReg) {
    let writes =
        |reg: &&mut RegOperand| reg.is_def() && reg.reg.as_physical().is_some_and(|reg| reg.overlaps(physical));
    inst.regs_mut().filter(writes).for_each(|reg| reg.flags |= RegFlags::DEAD);
}

/// Whether each of these fields is absent or 0.
pub(crate) fn are_clear(inst: &Inst, fields: &[Role]) -> bool {
    fields.iter().all(|&role| inst.operand(role).is_none_or(|field| *field == Operand::Imm(0)))
}

/// The fields that change a source or the result of a vector instruction.
pub(crate) const MODIFIERS: &[Role] =
    &[Role::Src0Modifiers, Role::Src1Modifiers, Role::Src2Modifiers, Role::Clamp, Role::Omod, Role::OpSel];

/// The bit of a source's modifiers that selects its high half, for the low operation if there are two.
pub(crate) const OP_SEL: i64 = 4;
/// The same for the high operation of a packed instruction. Elsewhere, on `src0`, it selects the result's half.
pub(crate) const OP_SEL_HI: i64 = 8;

/// The promises that an addition or subtraction does not wrap.
pub(crate) const NO_WRAP: InstFlags = InstFlags::NO_SIGNED_WRAP.union(InstFlags::NO_UNSIGNED_WRAP);
