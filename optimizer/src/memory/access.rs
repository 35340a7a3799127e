//! Which instructions can merge, and with which others.

use gcn_tv_mir::{Addressing, Effects, Encoding, Opcode, Operand, PhysReg, RegOperand, Role, Traits};
use smallvec::SmallVec;

use crate::analysis::effects::physical_reads;
use crate::analysis::values::bits_of;
use crate::editor::{Editor, InstId};
use crate::forms::{are_clear, reread};

/// The physical registers that a mergeable access may read.
pub(super) const STATE: [PhysReg; 3] = [PhysReg::EXEC, PhysReg::M0, PhysReg::FLAT_SCR];

/// LLVM's number for the address space of the stack, whose buffer is swizzled.
const PRIVATE: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Family {
    Lds,
    Scalar,
    Buffer,
    TypedBuffer,
    /// Flat and global.
    Flat,
    Image,
}

/// A load or store of whole registers that has wider or paired forms.
pub(super) struct Access {
    pub id: InstId,
    pub position: usize,
    pub family: Family,
    pub is_store: bool,
    /// The register that is loaded or stored.
    pub data: RegOperand,
    pub dwords: u32,
    /// The offset field, or an image's `dmask`.
    pub offset: i64,
}

/// What the members of a group share.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct GroupKey {
    is_store: bool,
    /// The opcode of their narrowest form. Plain flat and global accesses share a group, and have none.
    form: Option<Opcode>,
    operands: SmallVec<[Operand; 6]>,
    /// For each register of [`STATE`] that they read, where it was last written.
    last_writes: [usize; STATE.len()],
}

impl Access {
    pub fn of(editor: &Editor, id: InstId, position: usize) -> Option<Self> {
        let inst = &editor[id];
        let (family, dwords) = classify(inst.opcode)?;
        let is_store = inst.opcode.effects.contains(Effects::STORES);
        let data = *inst.operand(if is_store { Role::Data0 } else { Role::Dst })?.as_reg()?;
        let offset = inst.imm(if family == Family::Image { Role::Dmask } else { Role::Offset })?;
        let plain = bits_of(editor, &data)? == dwords * 32
            && are_clear(inst, &[Role::Swizzle, Role::Tfe, Role::Lwe])
            && !inst.scales_offset()
            && inst.memory.len() == 1
            && !(matches!(family, Family::Buffer | Family::TypedBuffer) && inst.memory[0].address_space == PRIVATE)
            && (family != Family::Image || offset.count_ones() == dwords);
        let offset = if family == Family::Lds { offset & 0xffff } else { offset };
        plain.then_some(Self { id, position, family, is_store, data, dwords, offset })
    }

    pub fn group_key(&self, editor: &Editor, mut last_writes: [usize; STATE.len()]) -> Option<GroupKey> {
        let inst = &editor[self.id];
        let is_state = |reg: PhysReg| reg.is_null() || STATE.iter().any(|state| state.contains(reg));
        let plain_registers = inst.regs().all(|reg| match reg.reg.as_physical() {
            Some(physical) => !reg.is_def() && is_state(physical),
            None => !reg.is_implicit(),
        });
        if !plain_registers {
            return None;
        }
        for (state, last_write) in STATE.iter().zip(&mut last_writes) {
            // Global accesses share their groups with flat ones.
            let is_read = physical_reads(inst, editor.target()).any(|reg| reg.overlaps(*state))
                || (self.family == Family::Flat && *state == PhysReg::FLAT_SCR);
            *last_write *= usize::from(is_read);
        }
        let differs = |role| matches!(role, Role::Dst | Role::Data0 | Role::Offset | Role::Dmask | Role::Format);
        let shared = inst.opcode.operands.iter().zip(&inst.operands).filter(|(spec, _)| !differs(spec.role));
        let operands = shared.map(|(_, operand)| operand.as_reg().map_or(operand.clone(), |reg| reread(*reg).into()));
        let form = match self.family {
            Family::Flat if inst.opcode.addressing == Addressing::Plain => None,
            Family::Lds => Some(inst.opcode),
            _ => Some(inst.opcode.with_dwords(1)?),
        };
        Some(GroupKey { is_store: self.is_store, form, operands: operands.collect(), last_writes })
    }
}

/// Whether a family's loads and stores of so many dwords merge, or come of merging.
pub(super) fn has_width(family: Family, dwords: u32) -> bool {
    match family {
        Family::Lds => dwords <= 2,
        Family::Scalar => dwords <= 4 || dwords == 8,
        _ => dwords <= 4,
    }
}

fn classify(opcode: Opcode) -> Option<(Family, u32)> {
    let family = match (opcode.encoding, opcode.facts.stem) {
        (Encoding::DataShare, _) if opcode.position(Role::Offset1).is_none() => Family::Lds,
        (Encoding::ScalarMemory, "LOAD") if !opcode.implicit_uses.contains(&PhysReg::FLAT_SCR) => Family::Scalar,
        (Encoding::Buffer, _) if !opcode.is(Traits::FORMATTED) => Family::Buffer,
        (Encoding::TypedBuffer, _) => Family::TypedBuffer,
        (Encoding::Flat | Encoding::Global, _) => Family::Flat,
        (Encoding::Image, "LOAD" | "SAMPLE") => Family::Image,
        _ => return None,
    };
    opcode.dwords().filter(|&dwords| has_width(family, dwords)).map(|dwords| (family, dwords))
}
