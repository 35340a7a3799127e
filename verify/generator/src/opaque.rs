//! Calls and inline assembly: instructions whose effects a pass knows only from their operands.

use gcn_tv_mir::{Bank, Feature, Inst, Operand, PhysReg, RegFile, RegFlags, RegOperand, Symbol, ValueType};

use crate::builder::{Builder, implicit};

/// The flag words of `INLINEASM` for one named register. Those for a class differ between releases.
const USE: i64 = 9;
const DEF: i64 = 10;
const CLOBBER: i64 = 12;

const SIDE_EFFECTS: i64 = 1;
const CONVERGENT: i64 = 32;

impl Builder<'_, '_> {
    /// Copies `source` to the register that an instruction takes it in.
    fn pass_in(&mut self, reg: PhysReg, source: Operand) -> Option<()> {
        self.emit_private(self.generic("COPY", RegOperand::write(reg), [source]))
    }

    /// An indirect call with one argument and one result.
    pub fn call(&mut self) -> Option<()> {
        let vgpr = PhysReg::new(RegFile::Vgpr, 0, 1);
        let (callee, argument) = (self.existing(Bank::Scalar, 64)?, self.existing(Bank::Vector, 32)?);
        // The masks had other names before LLVM 15.
        let mask = match (self.function.dialect.0 >= 15, self.target.has(Feature::Gfx90aInsts)) {
            (true, true) => "csr_amdgpu_gfx90ainsts",
            (true, false) => "csr_amdgpu",
            (false, true) => "csr_amdgpu_highregs_with_agprs",
            (false, false) => "csr_amdgpu_highregs",
        };
        let operands = vec![
            RegOperand::write(PhysReg::RETURN_ADDRESS).into(),
            callee,
            Operand::Imm(0),
            Operand::RegMask(mask.into()),
            implicit(RegOperand::read(vgpr)),
            implicit(RegOperand::write(vgpr)),
        ];
        self.pass_in(vgpr, argument)?;
        self.emit_private(Inst::new(self.opcode("SI_CALL")?, operands))?;
        self.written.clear();
        self.copy(RegOperand::read(vgpr).into(), Bank::Vector, 32).map(drop)
    }

    /// A statement with one source and one result, in registers that no value is allocated to.
    pub fn inline_asm(&mut self) -> Option<()> {
        let [source, result, clobbered] = [132, 133, 134].map(|number| PhysReg::new(RegFile::Vgpr, number, 1));
        let value = self.register(Bank::Vector, 32, ValueType::I32)?;
        let text = Symbol { name: "&\"v_not_b32 $0, $1\"".into(), offset: 0, target_flags: None };
        let mut operands = vec![
            Operand::Symbol(text.into()),
            Operand::Imm(self.dice.pick(&[0, SIDE_EFFECTS, CONVERGENT])),
            Operand::Imm(DEF),
            implicit(RegOperand::write(result)),
            Operand::Imm(USE),
            RegOperand::read(source).into(),
        ];
        if self.dice.percent(40) {
            let write = RegOperand::write(clobbered);
            let early = RegOperand { flags: write.flags | RegFlags::EARLY_CLOBBER, ..write };
            operands.extend([Operand::Imm(CLOBBER), implicit(early)]);
        }
        self.pass_in(source, value)?;
        self.emit_private(Inst::new(self.opcode("INLINEASM")?, operands))?;
        self.copy(RegOperand::read(result).into(), Bank::Vector, 32).map(drop)
    }
}
