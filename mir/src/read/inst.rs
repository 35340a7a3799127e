//! Reads one instruction.

use super::body::Reader;
use super::{Result, counters};
use crate::inline_asm::is_symbolic;
use crate::spelling::{INST_FLAGS, look_up};
use crate::{Dialect, Inst, InstFlags, Opcode, Operand, PhysReg, RegFlags, RegOperand, SubReg};

/// The words that end the operands.
const ANNOTATIONS: [&str; 9] = [
    "debug-location",
    "debug-instr-number",
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
    "pcsections",
    "mmra",
    "cfi-type",
    "deactivation-symbol",
];

impl Reader<'_, '_> {
    pub fn inst(&mut self) -> Result<Inst> {
        let line = self.cursor.line;
        self.results()?;
        let (flags, opcode) = self.opcode()?;
        let mut annotations = None;
        while !self.at_operands_end() {
            if self.at_annotation() {
                let text = self.cursor.balanced(b"{")?;
                annotations = Some(self.share(text));
                break;
            }
            let operand = match opcode.name {
                "CFI_INSTRUCTION" => self.text_operand(b"{")?,
                "INLINEASM" | "INLINEASM_BR" if is_symbolic(self.cursor.rest()) => self.text_operand(b",{")?,
                _ => self.operand()?,
            };
            let counted = match &operand {
                Operand::Text(text) => counters::immediate(opcode, self.function.target.generation(), text),
                _ => None,
            };
            self.operands.push(counted.map_or(operand, Operand::Imm));
            if !self.cursor.eat(b',') {
                break;
            }
        }
        let mut memory = Vec::new();
        if self.cursor.eat_prefix("::") {
            self.cursor.space();
            memory = vec![self.memory_operand()?];
            while self.cursor.eat(b',') {
                memory.push(self.memory_operand()?);
            }
        }
        // llc moves implicit operands to the end as it reads them, except in inline asm.
        let is_implicit = |operand: &Operand| operand.as_reg().is_some_and(RegOperand::is_implicit);
        if !self.operands.is_sorted_by_key(is_implicit) && !opcode.name.starts_with("INLINEASM") {
            self.operands.sort_by_key(is_implicit);
        }
        let mut operands = Vec::with_capacity(self.operands.len());
        operands.append(&mut self.operands);
        let mut inst = Inst { opcode, flags, operands, memory, annotations, line };
        name_subregister_indices(&mut inst);
        if self.function.target.wave_size() == 32 {
            self.narrow_vcc(&mut inst);
        }
        Ok(inst)
    }

    /// In wave32, llc insists on reading an implicit `$vcc` and takes it as `$vcc_lo`. Before LLVM 19 it did not
    /// rewrite the operand, so there only the opcode's own are taken so.
    fn narrow_vcc(&self, inst: &mut Inst) {
        let (opcode, rewrites_all) = (inst.opcode, self.function.dialect >= Dialect(19));
        for operand in inst.regs_mut().filter(|operand| operand.is_implicit() && operand.reg == PhysReg::VCC.into()) {
            if operand.is_own_vcc(opcode) || (rewrites_all && !opcode.name.starts_with("INLINEASM")) {
                operand.reg = PhysReg::VCC_LO.into();
            }
        }
    }

    fn results(&mut self) -> Result<()> {
        while let Some(result) = self.register_operand(RegFlags::DEF)? {
            self.operands.push(result.into());
            if !self.cursor.eat(b',') {
                break;
            }
        }
        if self.operands.is_empty() { Ok(()) } else { self.cursor.expect(b'=') }
    }

    fn opcode(&mut self) -> Result<(InstFlags, Opcode)> {
        let mut flags = InstFlags::empty();
        loop {
            let start = self.cursor.at;
            let word = self.cursor.word();
            self.cursor.space();
            if word.starts_with(|first: char| first.is_ascii_uppercase()) {
                let dialect = self.function.dialect;
                return Ok((flags, *self.opcodes.entry(word).or_insert_with(|| Opcode::read(word, dialect))));
            }
            let Some(flag) = look_up(INST_FLAGS, word) else {
                self.cursor.at = start;
                return self.cursor.fail("an opcode");
            };
            flags |= flag;
        }
    }

    fn at_operands_end(&self) -> bool {
        matches!(self.cursor.peek(), b'\n' | b':' | b'{')
    }

    fn at_annotation(&self) -> bool {
        matches!(self.cursor.peek(), b'c' | b'd' | b'h' | b'm' | b'p')
            && ANNOTATIONS.iter().any(|word| self.cursor.rest().starts_with(word))
    }
}

/// Turns a number that stands where a subregister index belongs into that index.
fn name_subregister_indices(inst: &mut Inst) {
    let (first, step) = match inst.opcode.name {
        "REG_SEQUENCE" | "EXTRACT_SUBREG" => (2, 2),
        "INSERT_SUBREG" | "SUBREG_TO_REG" => (3, 1),
        _ => return,
    };
    for operand in inst.operands.iter_mut().skip(first).step_by(step) {
        if let Some(sub) = operand.as_imm().and_then(SubReg::numbered) {
            *operand = Operand::SubRegIndex(sub);
        }
    }
}
