//! Which instructions can merge, and with which others.

use gcn_tv_mir::{Addressing, Effects, Encoding, Inst, Operand, PhysReg, RegOperand, Role};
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
    /// The opcode's name before and after the word for its width.
    pub name: (&'static str, &'static str),
}

/// What the members of a group share.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct GroupKey {
    name: (&'static str, &'static str),

    operands: SmallVec<[Operand; 6]>,
    /// For each register of [`STATE`] that they read, where it was last written.
    last_writes: [usize; STATE.len()],
}

impl Access {
    pub fn of(editor: &Editor, id: InstId, position: usize) -> Option<Self> {
        let inst = &editor[id];
        let (family, name, dwords) = classify(inst)?;
        let is_store = inst.opcode.effects.contains(Effects::STORES);
        let data = *inst.operand(if is_store { Role::Data0 } else { Role::Dst })?.as_reg()?;
        let offset = inst.imm(if family == Family::Image { Role::Dmask } else { Role::Offset })?;
        let plain = bits_of(editor, &data)? == dwords * 32
            && are_clear(inst, &[Role::Swizzle, Role::Tfe, Role::Lwe])
            && inst.memory.len() == 1
            && !(matches!(family, Family::Buffer | Family::TypedBuffer) && inst.memory[0].address_space == PRIVATE)
            && (family != Family::Image || offset.count_ones() == dwords);
        let offset = if family == Family::Lds { offset & 0xffff } else { offset };
        plain.then_some(Self { id, position, family, is_store, data, dwords, offset, name })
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
        let name = match self.family {
            Family::Flat if inst.opcode.addressing == Addressing::Plain => {
                (if self.is_store { "STORE" } else { "LOAD" }, "")
            }
            Family::Lds => (inst.opcode.name, ""),
            _ => self.name,
        };

        Some(GroupKey { name, operands: operands.collect(), last_writes })
    }
}

/// The word for a width in the opcodes of a family.
pub(super) fn width_word(family: Family, dwords: u32) -> Option<&'static str> {
    let words: &[&str] = match family {
        Family::Lds => &["_B32", "_B64"],
        Family::TypedBuffer => &["_X", "_XY", "_XYZ", "_XYZW"],
        Family::Image => &["_V1", "_V2", "_V3", "_V4"],
        Family::Scalar if dwords == 8 => return Some("_DWORDX8"),
        _ => &["_DWORD", "_DWORDX2", "_DWORDX3", "_DWORDX4"],
    };
    words.get(dwords.checked_sub(1)? as usize).copied()
}

fn classify(inst: &Inst) -> Option<(Family, (&'static str, &'static str), u32)> {
    let opcode = inst.opcode;
    let (family, stems): (_, &[&str]) = match opcode.encoding {
        Encoding::DataShare => (Family::Lds, &["DS_READ", "DS_WRITE"]),
        Encoding::ScalarMemory => (Family::Scalar, &["S_LOAD", "S_BUFFER_LOAD"]),
        Encoding::Buffer => (Family::Buffer, &["BUFFER_LOAD", "BUFFER_STORE"]),
        Encoding::TypedBuffer => (Family::TypedBuffer, &["TBUFFER_LOAD_FORMAT", "TBUFFER_STORE_FORMAT"]),
        Encoding::Flat => (Family::Flat, &["FLAT_LOAD", "FLAT_STORE"]),
        Encoding::Global => (Family::Flat, &["GLOBAL_LOAD", "GLOBAL_STORE"]),
        Encoding::Image
            if opcode.operation.starts_with("IMAGE_LOAD") || opcode.operation.starts_with("IMAGE_SAMPLE") =>
        {
            (Family::Image, &[opcode.operation])
        }
        _ => return None,
    };
    if opcode.has_word("TFE") || opcode.has_word("LDS") {
        return None;
    }
    let (stem, rest) =
        stems.iter().find_map(|stem| opcode.name.starts_with(stem).then(|| opcode.name.split_at(stem.len())))?;
    [1, 2, 3, 4, 8].into_iter().find_map(|dwords| {
        let form =
            rest.strip_prefix(width_word(family, dwords)?).filter(|form| form.is_empty() || form.starts_with('_'))?;
        Some((family, (stem, form.strip_suffix("_ec").unwrap_or(form)), dwords))
    })
}
