//! Values that are put aside and fetched again, in each form that an allocator leaves.

use std::sync::LazyLock;

use gcn_tv_mir::{
    Bank, Dialect, Feature, FrameIndex, FrameObject, Function, Inst, MemFlags, MemOperand, Operand, PhysReg, Pointee,
    ReadOptions, RegFile, RegOperand, Role, Target,
};

use crate::builder::{Builder, implicit, read};

/// Where a value is put aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// VGPRs or AGPRs, in a slot.
    Vector,
    /// SGPRs, in a slot that is still to become lanes or memory.
    Scalar,
    /// An SGPR, in a lane of [`LANES`].
    Lane,
}

/// The VGPR that holds spilled SGPRs. Calls preserve it, and no value is allocated to it.
pub(crate) const LANES: PhysReg = PhysReg::new(RegFile::Vgpr, 136, 1);

/// A slot for vectors and one for scalars. Only the reader gives an object a type.
static SLOTS: LazyLock<Vec<FrameObject>> = LazyLock::new(|| {
    let text = "---\nname: f\nstack:
  - { id: 0, type: spill-slot, size: 4, alignment: 4 }
  - { id: 1, type: spill-slot, size: 4, alignment: 4, stack-id: sgpr-spill }
body: |\n  bb.0:\n    S_ENDPGM 0\n...\n";
    let options = ReadOptions::for_target(Target::new("gfx900", "").expect("it is known"), Dialect::default());
    Function::parse(text, &options).expect("it is valid").frame
});

impl Builder<'_, '_> {
    /// Saves a value, and restores it later.
    pub fn spill(&mut self) -> Option<()> {
        match self.dice.weighted(self.profile.spills) {
            Place::Vector if self.target.has(Feature::Mai) && self.dice.percent(25) => {
                self.through_slot(Bank::Accumulator)
            }
            Place::Vector => self.through_slot(Bank::Vector),
            Place::Scalar => self.through_slot(Bank::Scalar),
            Place::Lane => self.through_lane(),
        }
    }

    fn through_slot(&mut self, bank: Bank) -> Option<()> {
        let is_scalar = bank == Bank::Scalar;
        // Its save may lie in a branch or a loop that has ended.
        let earlier = self.function.frame.iter().filter(|it| it.says("type: spill-slot"));
        let earlier: Vec<_> = earlier.filter(|it| it.says("stack-id: sgpr-spill") == is_scalar).cloned().collect();
        if let Some(slot) = self.dice.recent(&earlier).filter(|_| self.dice.percent(25)) {
            return self.restore(bank, slot.index, 8 * slot.size as u32);
        }
        let dwords: &[u32] = if is_scalar { &[1, 1, 1, 2, 2, 4, 8, 16] } else { &[1, 1, 2, 3, 4, 5, 6, 7, 8, 16] };
        let bits = 32 * self.dice.pick(dwords);
        let value = self.existing(bank, bits)?;
        if self.dice.percent(70) {
            self.frame_object();
        }
        let (mut slot, index) = (SLOTS[usize::from(is_scalar)].clone(), self.next_frame_index());
        (slot.index, slot.size) = (index, (bits / 8).into());
        let save = self.slot_access(bank, index, bits, (Role::Data0, value))?;
        self.function.frame.push(slot);
        self.while_scc_is_live(save)?;
        self.interlude();
        self.restore(bank, index, bits)
    }

    fn restore(&mut self, bank: Bank, slot: FrameIndex, bits: u32) -> Option<()> {
        let restored = self.fresh(bank, bits)?;
        self.while_scc_is_live(self.slot_access(bank, slot, bits, (Role::Dst, read(restored)))?)?;
        self.values.push(restored);
        Some(())
    }

    /// Now and then puts `inst` between a compare and its use, since what it becomes may need SCC too.
    fn while_scc_is_live(&mut self, inst: Inst) -> Option<()> {
        let keeps_scc = self.dice.percent(25) && self.set_scc().is_some();
        self.emit_private(inst)?;
        keeps_scc.then(|| self.read_scc());
        Some(())
    }

    /// The save of `data`, or its restore if it is a result.
    fn slot_access(&self, bank: Bank, slot: FrameIndex, bits: u32, data: (Role, Operand)) -> Option<Inst> {
        let (action, flags) = if data.0 == Role::Dst { ("RESTORE", MemFlags::LOAD) } else { ("SAVE", MemFlags::STORE) };
        let letter = match bank {
            Bank::Scalar => 'S',
            Bank::Accumulator => 'A',
            _ => 'V',
        };
        let (opcode, base) =
            (self.opcode(&format!("SI_SPILL_{letter}{bits}_{action}"))?, self.function.abi.stack_pointer);
        let mut operands = vec![data, (Role::VAddr, Operand::Frame(slot))];
        if bank != Bank::Scalar {
            operands.extend([(Role::SOffset, RegOperand::read(base).into()), (Role::Offset, Operand::Imm(0))]);
        }
        let mut inst = Inst::build(opcode, operands)?;
        inst.operands.extend((bank == Bank::Scalar).then(|| implicit(RegOperand::read(base))));
        let mut access = MemOperand::new(flags, Some((bits / 8).into()), 5);
        (access.pointee, access.base_alignment) = (Pointee::Frame(slot), Some(4));
        inst.memory = vec![access];
        Some(inst)
    }

    fn through_lane(&mut self) -> Option<()> {
        let (save, restore) = (self.opcode("SI_SPILL_S32_TO_VGPR")?, self.opcode("SI_RESTORE_S32_FROM_VGPR")?);
        let taken = self.function.insts().filter(|inst| inst.opcode == save).count() as u32;
        let lane = (Role::Src1, Operand::Imm((taken % self.target.wave_size()).into()));
        let (value, lanes) = (self.existing(Bank::Scalar, 32)?, Operand::from(RegOperand::read(LANES)));
        self.plain(save, &[(Role::Dst, lanes.clone()), (Role::Src0, value), lane.clone(), (Role::Old, lanes.clone())])?;
        self.interlude();
        self.plain(restore, &[(Role::Src0, lanes), lane]).map(drop)
    }
}
