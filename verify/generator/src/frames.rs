//! Frame objects, and the instructions that take their addresses.

use gcn_tv_mir::{Bank, FrameIndex, FrameObject, Operand, RegOperand, Role};

use crate::builder::{Builder, read, result_of};

/// The operations in which llc leaves the address of a frame object as a source.
const FRAME_USERS: &[&str] = &[
    "S_ADD_I32",
    "S_OR_B32",
    "S_MUL_I32",
    "S_LSHR_B32",
    "S_CSELECT_B32",
    "V_ADD_U32_e32",
    "V_ADD_U32_e64",
    "V_ADD_CO_U32_e32",
    "V_ADD_CO_U32_e64",
    "V_SUB_CO_U32_e32",
    "V_OR_B32_e32",
    "V_CNDMASK_B32_e32",
];

impl Builder<'_, '_> {
    pub fn next_frame_index(&self) -> FrameIndex {
        FrameIndex { fixed: false, id: self.function.frame.iter().map(|it| it.index.id + 1).max().unwrap_or(0) }
    }

    /// An object whose address may be taken.
    pub fn frame_object(&mut self) -> Option<FrameIndex> {
        let variables = |this: &Self| -> Vec<_> {
            this.function.frame.iter().filter(|it| !it.says("type: spill-slot")).map(|it| it.index).collect()
        };
        while variables(self).is_empty() || self.dice.percent(30) {
            // The offsets of objects behind a large one fit no field, or lie at its end.
            let large = self.dice.pick(&[2048, 4096, 4096, 8192]) - 4 * self.dice.below(8) as u64;
            let (size, alignment) = match self.profile.allocated {
                true => (self.dice.pick(&[48, 80, 256, large, large]), self.dice.pick(&[4, 4, 16])),
                false => (256, 16),
            };
            self.function.frame.push(FrameObject::new(self.next_frame_index(), size, alignment));
        }
        self.dice.recent(&variables(self)).copied()
    }

    /// An operation on the address of an object, while SCC or VCC may hold something.
    pub fn frame_operand(&mut self) -> Option<()> {
        let (object, name) = (self.frame_object()?, self.dice.pick(FRAME_USERS));
        let keeps_scc = self.dice.percent(50) && self.set_scc().is_some();
        let source = self.dice.pick(&[Role::Src0, Role::Src0, Role::Src1]);
        self.instruction(self.opcode(name)?, &[(source, Operand::Frame(object))])?;
        if keeps_scc {
            self.read_scc()?;
        }
        if self.written.iter().any(|reg| reg.overlaps(self.target.vcc())) {
            self.instruction(self.opcode("V_CNDMASK_B32_e32")?, &[])?;
        }
        Some(())
    }

    /// The address of a frame object, moved, perhaps added to, and used.
    pub fn frame_access(&mut self) -> Option<()> {
        let object = Operand::Frame(self.frame_object()?);
        let name = self.dice.pick(&["V_MOV_B32_e32", "S_MOV_B32"]);
        let mut address = self.plain(self.opcode(name)?, &[(Role::Src0, object.clone())])??;
        if self.dice.percent(45) {
            let name = self.dice.pick(&[
                "S_ADD_I32",
                "S_OR_B32",
                "S_AND_B32",
                "V_ADD_U32_e64",
                "V_ADD_CO_U32_e64",
                "V_OR_B32_e32",
            ]);
            let first = if self.dice.percent(50) { object } else { read(address) };
            let mut sources = [(Role::Src0, first), (Role::Src1, Operand::Imm(self.dice.pick(&[4, 8, 64, 128])))];
            if self.dice.percent(50) {
                (sources[0].0, sources[1].0) = (Role::Src1, Role::Src0);
            }
            address = result_of(&self.instruction(self.opcode(name)?, &sources)?)?;
        }
        if self.class(address).bank() == Bank::Scalar {
            address = self.copy(read(address), Bank::Vector, 32)?;
        }
        let mut given = vec![(Role::VAddr, read(address)), (Role::Offset, Operand::Imm(4 * self.dice.below(8) as i64))];
        let direction = self.dice.pick(&["LOAD", "STORE"]);
        let name = if self.target.uses_flat_scratch() {
            format!("SCRATCH_{direction}_DWORD")
        } else {
            given.push((Role::Resource, RegOperand::read(self.function.abi.scratch_resource).into()));
            given.extend([Role::SOffset, Role::Swizzle].map(|role| (role, Operand::Imm(0))));
            format!("BUFFER_{direction}_DWORD_OFFEN")
        };
        self.access_like(self.opcode(&name)?, None, given)?;
        self.earlier.pop();
        self.function[self.block].insts.last_mut()?.memory[0].address_space = 5;
        Some(())
    }
}
