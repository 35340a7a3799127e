//! Addresses of frame objects and symbols, which become literals when the frame is laid out or the code is linked.

use gcn_tv_mir::{Addressing, Bank, Encoding, Inst, Operand, Reg, RegFlags, RegOperand, Role, ValueType};

use super::sources::Fitted;
use super::{FRAME_ACCESS, FRAME_ARITHMETIC, Folder};
use crate::analysis::physical::{is_dead_after, side_results_are_dead};
use crate::analysis::values::{bank_of, definition};
use crate::editor::{InstId, Site};
use crate::forms;

/// A constant that is inline in no operand.
const SOME_LITERAL: i64 = 0x1235;

impl Folder<'_, '_> {
    pub(super) fn fold_frame_access(&mut self, site: Site, address: &Operand) -> Option<()> {
        let (inst, function) = (&self.editor[site.inst], &*self.editor.function);
        if !matches!(address, Operand::Frame(_)) {
            return None;
        }
        let new = match (inst.opcode.encoding, inst.opcode.operands[site.operand].role) {
            (Encoding::Buffer, Role::VAddr) => {
                let on_stack = inst.operand(Role::Resource)?.as_reg()?.reg
                    == Reg::Physical(function.abi.scratch_resource)
                    && inst.imm(Role::SOffset) == Some(0)
                    && inst.opcode.addressing == Addressing::VectorOffset;
                on_stack.then(|| self.with_operand(site, address.clone()))?
            }
            (Encoding::Scratch, Role::SAddr) => self.with_operand(site, address.clone()),
            (Encoding::Scratch, Role::VAddr) if inst.operand(Role::SAddr).is_none() => {
                let name = inst.opcode.with_addressing(Addressing::ScalarBase)?.name;
                forms::recast(function, inst, name, &[(Role::VAddr, None), (Role::SAddr, Some(address.clone()))])?
            }
            _ => return None,
        };
        self.rewrite(site.inst, forms::if_legal(function, new)?, FRAME_ACCESS)
    }

    /// Fits an address into an arithmetic source.
    pub(super) fn fit_address(&self, site: Site, address: Operand) -> Option<Fitted> {
        let inst = &self.editor[site.inst];
        let role = inst.opcode.operands[site.operand].role;
        let other = match role {
            Role::Src0 => Role::Src1,
            _ => Role::Src0,
        };
        let trial = self.with_operand(site, address.clone());
        let is_dword =
            matches!(inst.opcode.operands[site.operand].ty, ValueType::I32 | ValueType::F32 | ValueType::Untyped);
        if !is_dword || !matches!(role, Role::Src0 | Role::Src1 | Role::Src2) {
            return None;
        }
        // Frame layout adds a constant to the object's offset, so the two need only one literal between them.
        let adds_constant = matches!(address, Operand::Frame(_))
            && matches!(inst.opcode.operation, "S_ADD_I32" | "S_ADD_U32" | "V_ADD_U32" | "V_ADD_CO_U32")
            && inst.imm(other).is_some()
            && self.is_only_use(site);
        if adds_constant && forms::is_legal(self.editor.function, &trial) {
            return Some(Fitted { inst: trial, by: None });
        }
        self.fit(site, trial)
    }

    /// Whether the instruction would be legal with a literal of its own for each address.
    pub(super) fn has_room_for_addresses(&self, inst: &Inst) -> bool {
        if !inst.operands.iter().any(|operand| matches!(operand, Operand::Frame(_)))
            || inst.opcode.position(Role::Src0).is_none()
        {
            return true;
        }
        let mut probe = inst.clone();
        let addresses =
            probe.operands.iter_mut().filter(|operand| matches!(operand, Operand::Frame(_) | Operand::Symbol(_)));
        addresses.zip(SOME_LITERAL..).for_each(|(address, literal)| *address = Operand::Imm(literal));
        forms::is_legal(self.editor.function, &probe)
    }

    /// `%v = COPY (S_ADD_I32 x, %stack.0)` becomes `%v = V_ADD_U32 x, %stack.0`, and likewise for other operations.
    pub(super) fn vectorize_frame_arithmetic(&mut self, id: InstId) -> Option<()> {
        let editor = &*self.editor;
        let [Operand::Reg(result), Operand::Reg(sum), ..] = editor[id].operands[..] else { return None };
        if editor[id].opcode.name != "COPY" || bank_of(editor, &result)? != Bank::Vector || sum.sub.is_some() {
            return None;
        }
        let (vreg, def) = (sum.reg.as_virtual()?, definition(editor, &sum)?);
        let operations: &[&str] = match editor[def].opcode.name {
            "S_ADD_I32" => &["V_ADD_U32", "V_ADD_CO_U32"],
            "S_OR_B32" => &["V_OR_B32"],
            "S_AND_B32" => &["V_AND_B32"],
            "S_MUL_I32" => &["V_MUL_LO_U32"],
            _ => return None,
        };
        let (other, frame) = match (editor[def].operand(Role::Src0)?, editor[def].operand(Role::Src1)?) {
            (frame @ Operand::Frame(_), other) | (other, frame @ Operand::Frame(_)) => (other.clone(), frame.clone()),
            _ => return None,
        };
        let alone =
            editor.uses(vreg).len() == 1 && editor.debug_uses(vreg).is_empty() && side_results_are_dead(editor, def);
        if !alone || other.as_reg().is_some_and(|reg| reg.reg.as_virtual().is_none()) {
            return None;
        }
        let other = other.as_reg().map_or(other.clone(), |reg| forms::reread(*reg).into());
        let vcc = editor.target().vcc();
        let vcc_is_free = is_dead_after(editor, id, vcc);
        let carry = self.new_vreg(self.editor.target().lane_mask_class());
        let carry = RegOperand { flags: RegFlags::DEF | RegFlags::DEAD, ..RegOperand::write(carry) };
        let operands =
            [(Role::Dst, result.into()), (Role::CarryOut, carry.into()), (Role::Src0, other), (Role::Src1, frame)];
        let function = &*self.editor.function;
        let names = operations.iter().flat_map(|operation| ["_e64", "_e32"].map(|form| format!("{operation}{form}")));
        let mut new = names
            .filter_map(|name| forms::if_legal(function, forms::build(function, &name, &operands)?))
            .find(|new| vcc_is_free || new.opcode.implicit_defs.is_empty())?;
        forms::mark_dead(&mut new, vcc);
        new.flags = self.editor[def].flags;
        self.rewrite(id, new, FRAME_ARITHMETIC);
        self.editor.remove(def);
        Some(())
    }
}
