//! Steps for the passes that add waits and wait states: results that are used before they may have arrived.

use gcn_tv_mir::{Bank, Dialect, Effects, Encoding, Generation, Inst, Operand, Role};

use crate::builder::{Builder, read, result_of};

impl Builder<'_, '_> {
    /// Loads that are still pending at a wait, which may be one that llc is free to weaken, and a use of one.
    pub fn pending_loads(&mut self) -> Option<()> {
        let loads: Vec<_> = (0..=self.dice.below(4)).filter_map(|_| result_of(&self.any_access(false)?)).collect();
        let soft = if self.function.dialect >= Dialect(18) && self.dice.percent(50) { "_soft" } else { "" };
        let (name, counts) = match self.target.generation() {
            Generation::Gfx12 => {
                (self.dice.pick(&["S_WAIT_LOADCNT", "S_WAIT_DSCNT", "S_WAIT_STORECNT"]), self.dice.below(3))
            }
            // No bit above a count is set, in the fields of any generation.
            _ => ("S_WAITCNT", self.dice.pick(&[0, 1, 0x70, 0x100, 0x171, 0xf70, 0x7f])),
        };
        self.plain(self.opcode(&format!("{name}{soft}"))?, &[(Role::Imm, Operand::Imm(counts as i64))])?;
        self.earlier.pop();
        let loaded = *self.dice.choose(&loads)?;
        let part = self.part_of(loaded, 32).into();
        self.user(part, 32, |_| true).map(drop)
    }

    /// A result and its use, with as many other instructions between them as a hazard may need.
    pub fn distant_use(&mut self) -> Option<()> {
        let catalog = self.catalog;
        let shelf = self.dice.pick(&[&catalog.matrix, &catalog.matrix, &catalog.vector, &catalog.cross_lane]);
        let opcode = shelf.pick(self.dice).or_else(|| catalog.vector.pick(self.dice))?;
        let (result, filler) = (result_of(&self.instruction(opcode, &[])?)?, self.opcode("S_NOP")?);
        let needed = if opcode.encoding == Encoding::Matrix { self.dice.pick(&[3, 5, 7, 11, 19, 19, 20]) } else { 3 };
        for _ in 0..needed - self.dice.below(3) {
            self.emit_private(Inst::new(filler, vec![Operand::Imm(0)]))?;
        }
        let part = self.part_of(result, 32).into();
        self.user(part, 32, |_| true).map(drop)
    }

    /// Loads of one kind with nothing between them, which the hardware may replay together.
    pub fn clause(&mut self) -> Option<()> {
        let (names, bank) = self.dice.pick(&[
            (["S_LOAD_DWORD_IMM", "S_LOAD_DWORDX2_IMM"], Bank::Scalar),
            (["FLAT_LOAD_DWORD", "FLAT_LOAD_DWORDX2"], Bank::Vector),
        ]);
        let role = if bank == Bank::Scalar { Role::SAddr } else { Role::VAddr };
        let addresses = [self.input(bank, 64)?, self.input(bank, 64)?];
        for index in 0..2 + self.dice.below(9) {
            let name = self.dice.pick(&names);
            let opcode = self.opcode(name).filter(|it| it.effects.contains(Effects::LOADS))?;
            let address = read(addresses[usize::from(index > 0 && self.dice.percent(90))]);
            let mut inst = self.plain_inst(opcode, &[(role, address), (Role::Offset, Operand::Imm(0))])?;
            self.describe(&mut inst);
            self.emit(inst)?;
        }
        Some(())
    }
}
