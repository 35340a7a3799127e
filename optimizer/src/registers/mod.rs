//! The passes that work on registers and their live ranges, whatever the instructions compute.

pub(crate) mod cse;
pub(crate) mod dead_code;
pub(crate) mod dead_lanes;
mod edges;
pub(crate) mod licm;
pub(crate) mod live_variables;
pub(crate) mod phis;
mod pressure;
mod reuse;
pub(crate) mod two_address;
pub(crate) mod vgpr_ranges;

use gcn_tv_mir::{Inst, Opcode, Operand, Reg, RegFlags, RegOperand, Role, SubReg, Traits, VReg};

use crate::editor::{Editor, InstId, Site};

/// An instruction with exactly these operands.
fn build(editor: &Editor, name: &str, operands: impl IntoIterator<Item = Operand>) -> Inst {
    Inst::new(Opcode::named(name, editor.function.dialect), operands.into_iter().collect())
}

/// `result = COPY source`. Of the operands' flags it keeps `undef`, and `killed`.
fn copy(editor: &Editor, result: RegOperand, source: RegOperand) -> Inst {
    let plain = |reg: RegOperand, flags| RegOperand { flags, tied_def: None, ..reg }.into();
    let result = plain(result, RegFlags::DEF | (result.flags & RegFlags::UNDEF));
    build(editor, "COPY", [result, plain(source, source.flags & (RegFlags::UNDEF | RegFlags::KILLED))])
}

/// The register operands of an instruction.
fn reg_sites<'a>(editor: &'a Editor, id: InstId) -> impl Iterator<Item = (Site, RegOperand)> + 'a {
    let operands = editor[id].operands.iter().enumerate();
    operands.filter_map(move |(position, operand)| Some((id.site(position), *operand.as_reg()?)))
}

/// The virtual registers that an instruction writes.
fn results<'a>(editor: &'a Editor, id: InstId) -> impl Iterator<Item = (Site, VReg)> + 'a {
    reg_sites(editor, id).filter(|(_, reg)| reg.is_def()).filter_map(|(site, reg)| Some((site, reg.reg.as_virtual()?)))
}

/// The virtual registers whose values an instruction's sources read.
fn sources<'a>(editor: &'a Editor, id: InstId) -> impl Iterator<Item = (Site, VReg)> + 'a {
    let reads = reg_sites(editor, id).filter(|(_, reg)| !reg.is_def() && !reg.is_undef());
    reads.filter_map(|(site, reg)| Some((site, reg.reg.as_virtual()?)))
}

/// Whether the two share a bit. A virtual register counts as a whole.
fn overlap(a: Reg, b: Reg) -> bool {
    match (a, b) {
        (Reg::Physical(a), Reg::Physical(b)) => a.overlaps(b),
        _ => a == b && a != Reg::None,
    }
}

fn reg_at(inst: &Inst, position: usize) -> Option<RegOperand> {
    inst.operands.get(position)?.as_reg().copied()
}

fn index_at(inst: &Inst, position: usize) -> Option<SubReg> {
    match inst.operands.get(position)? {
        Operand::SubRegIndex(sub) => Some(*sub),
        _ => None,
    }
}

/// Whether it costs no more than a move, so that keeping its result for long is not worth a register.
fn is_cheap(inst: &Inst) -> bool {
    let opcode = inst.opcode;
    let moves = matches!(opcode.facts.stem, "MOV" | "BREV" | "ACCVGPR_READ" | "ACCVGPR_WRITE" | "ACCVGPR_MOV");
    (moves && !opcode.is(Traits::PACKED) && opcode.position(Role::DppCtrl).is_none())
        || matches!(opcode.operation, "COPY" | "REG_SEQUENCE" | "SUBREG_TO_REG" | "IMPLICIT_DEF")
}

/// Removes an instruction. Debug values that named a result with no other definition lose their location.
fn discard(editor: &mut Editor, id: InstId) {
    let written: Vec<_> = results(editor, id).map(|(_, vreg)| vreg).collect();
    editor.remove(id);
    for vreg in written {
        if editor.defs(vreg).is_empty() {
            for site in editor.debug_uses(vreg).to_vec() {
                editor.edit_reg(site, |reg| (reg.reg, reg.sub) = (Reg::None, None));
            }
        }
    }
}
