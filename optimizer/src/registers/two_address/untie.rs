//! Forms of accumulating instructions whose result need not share the accumulator's register.

use gcn_tv_mir::{Encoding, Inst, Operand, Role, VReg};

use super::{COMMUTE, CONSTANT, THREE_ADDRESS};
use crate::editor::{Editor, InstId};
use crate::forms;
use crate::registers::{discard, sources};

/// Switches the instruction to such a form, if it has a legal one.
pub(super) fn untie(editor: &mut Editor, id: InstId) -> bool {
    let with_constant = [(Role::Src2, CONSTANT), (Role::Src1, CONSTANT), (Role::Src0, COMMUTE)].into_iter();
    let mut with_constant =
        with_constant.filter(|_| editor[id].opcode.encoding == Encoding::E32).filter_map(|(role, rule)| {
            let (constant, moved) = constant_in(editor, editor[id].operand(role)?)?;
            Some((forms::with_constant(editor.function, &editor[id], role, constant)?, rule, moved))
        });
    let plain = || {
        let multiply_add =
            forms::three_address(editor.function, &editor[id]).and_then(|inst| forms::if_legal(editor.function, inst));
        Some((multiply_add.or_else(|| matrix_form(&editor[id]))?, THREE_ADDRESS, None))
    };
    let Some((inst, rule, moved)) = with_constant.next().or_else(plain) else { return false };
    editor.replace(id, inst);
    editor.fired(rule);
    if let Some(vreg) = moved.filter(|&vreg| editor.uses(vreg).is_empty())
        && let Some(def) = editor.def(vreg)
    {
        discard(editor, def.inst);
    }
    true
}

/// The constant that the operand is, with the register that it was moved into, if it was.
fn constant_in(editor: &Editor, operand: &Operand) -> Option<(i64, Option<VReg>)> {
    if let Operand::Imm(value) = operand {
        return Some((*value, None));
    }
    let read = operand.as_reg().filter(|reg| !reg.is_undef())?;
    let vreg = read.reg.as_virtual()?;
    let def = editor.def(vreg).filter(|&def| editor.reg(def).sub == read.sub && !editor.is_bundled(def.inst))?.inst;
    let is_move = matches!(editor[def].opcode.name, "V_MOV_B32_e32" | "S_MOV_B32")
        && editor[def].regs().filter(|reg| reg.is_def()).count() == 1
        && sources(editor, def).next().is_none();
    Some((editor[def].imm(Role::Src0).filter(|_| is_move)?, Some(vreg)))
}

/// An MFMA or WMMA that writes its result early instead of over the accumulator. It takes the same operands.
fn matrix_form(inst: &Inst) -> Option<Inst> {
    let opcode = inst.opcode.untied()?;
    let mut untied = inst.converted(opcode, [])?;
    untied.regs_mut().for_each(|reg| reg.tied_def = None);
    Some(untied)
}
