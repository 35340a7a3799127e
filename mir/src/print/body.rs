//! Prints blocks, instructions and operands.

use std::fmt::{self, Display, Write};

use crate::spelling::{INST_FLAGS, MEM_FLAGS, MEM_METADATA, REG_FLAGS, mem_metadata};
use crate::{BlockId, FrameIndex, Function, Inst, InstFlags, MemFlags, MemOperand, Operand, Pointee};
use crate::{PhysReg, Reg, RegFlags, RegOperand, VReg, VRegInfo, VRegLabel};

pub(super) struct Printer<'a> {
    pub out: &'a mut String,
    pub function: &'a Function,
    /// A register without a definition shows its class where it is used.
    undefined: Vec<bool>,
    is_for_llc: bool,
}

impl Display for VRegLabel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(out, "%{number}"),
            Self::Name(name) => write!(out, "%{name}"),
        }
    }
}

impl Display for FrameIndex {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "%{}stack.{}", if self.fixed { "fixed-" } else { "" }, self.id)
    }
}

pub(super) fn class_or_bank(info: &VRegInfo) -> &str {
    info.class.map(|class| class.name()).or_else(|| info.details.as_ref()?.bank.as_deref()).unwrap_or("_")
}

impl<'a> Printer<'a> {
    pub fn for_line(out: &'a mut String, function: &'a Function) -> Self {
        Self { out, function, undefined: Vec::new(), is_for_llc: false }
    }

    pub fn for_function(out: &'a mut String, function: &'a Function) -> Self {
        let mut undefined = vec![true; function.vregs.len()];
        for operand in function.insts().flat_map(Inst::regs).filter(|operand| operand.is_def()) {
            if let Reg::Virtual(vreg) = operand.reg {
                undefined[vreg.index()] = false;
            }
        }
        let lines: usize = function.blocks.iter().map(|block| block.insts.len() + 2).sum();
        out.reserve(2048 + 96 * lines + 40 * function.vregs.len());
        Self { out, function, undefined, is_for_llc: true }
    }

    pub fn is_undefined(&self, vreg: VReg) -> bool {
        self.undefined.get(vreg.index()) == Some(&true)
    }

    pub fn text(&mut self, text: &str) {
        self.out.push_str(text);
    }

    pub fn number(&mut self, number: impl itoa::Integer) {
        self.text(itoa::Buffer::new().format(number));
    }

    pub fn blocks(&mut self) -> fmt::Result {
        for (position, &id) in self.function.layout.iter().enumerate() {
            if position > 0 {
                self.text("\n");
            }
            self.block_header(position, id)?;
            let insts = &self.function[id].insts;
            let is_member = |index: usize| {
                index > 0 && insts.get(index).is_some_and(|inst| inst.flags.contains(InstFlags::IN_BUNDLE))
            };
            for (index, inst) in insts.iter().enumerate() {
                self.text(if is_member(index) { "      " } else { "    " });
                self.inst(inst)?;
                self.text(match (is_member(index), is_member(index + 1)) {
                    (false, true) => " {\n",
                    (true, false) => "\n    }\n",
                    _ => "\n",
                });
            }
        }
        Ok(())
    }

    fn block_header(&mut self, position: usize, id: BlockId) -> fmt::Result {
        let block = &self.function[id];
        writeln!(self.out, "  bb.{}{}:", block.number, block.label_suffix.as_deref().unwrap_or_default())?;
        let start = self.out.len();
        if !block.successors_are_implied || self.function.implied_successors(position) != block.successors {
            self.text("    successors:");
            for (index, successor) in block.successors.iter().enumerate() {
                self.text(if index == 0 { " " } else { ", " });
                self.block_reference(successor.block);
                if let Some(probability) = successor.probability {
                    write!(self.out, "({probability:#010x})")?;
                }
            }
            self.text("\n");
        }
        if !block.live_ins.is_empty() {
            for (index, &reg) in block.live_ins.iter().enumerate() {
                self.text(if index == 0 { "    liveins: " } else { ", " });
                reg.write(self.out)?;
                if let Some((_, mask)) = block.live_in_masks.iter().find(|(masked, _)| *masked == reg) {
                    write!(self.out, ":{mask:#018X}")?;
                }
            }
            self.text("\n");
        }
        if self.out.len() > start && !block.insts.is_empty() {
            self.text("\n");
        }
        Ok(())
    }

    fn block_reference(&mut self, block: BlockId) {
        self.text("%bb.");
        self.number(self.function[block].number);
    }

    fn words<F: bitflags::Flags + Copy>(&mut self, words: &[(&str, F)], flags: F) {
        if !flags.is_empty() {
            for (word, _) in words.iter().filter(|(_, flag)| flags.contains(*flag)) {
                self.text(word);
                self.text(" ");
            }
        }
    }

    pub fn inst(&mut self, inst: &Inst) -> fmt::Result {
        let results = inst.operands.iter().map_while(Operand::as_reg);
        let mut count = 0;
        for result in results.take_while(|reg| reg.is_def() && !reg.is_implicit()) {
            if count > 0 {
                self.text(", ");
            }
            self.register(result)?;
            count += 1;
        }
        if count > 0 {
            self.text(" = ");
        }
        self.words(INST_FLAGS, inst.flags);
        self.text(inst.opcode.name);
        let mut separator = " ";
        for operand in &inst.operands[count..] {
            self.text(std::mem::replace(&mut separator, ", "));
            match operand {
                // llc prints `$vcc_lo` here in wave32, and then cannot read it.
                Operand::Reg(reg) if reg.reg == PhysReg::VCC_LO.into() && self.widens_vcc(reg, inst) => {
                    self.operand(&RegOperand { reg: PhysReg::VCC.into(), ..*reg }.into())?;
                }
                _ => self.operand(operand)?,
            }
        }
        if let Some(annotations) = &inst.annotations {
            self.text(separator);
            self.text(annotations);
        }
        for (index, memory) in inst.memory.iter().enumerate() {
            self.text(if index == 0 { " :: " } else { ", " });
            self.memory_operand(memory)?;
        }
        Ok(())
    }

    fn widens_vcc(&self, operand: &RegOperand, inst: &Inst) -> bool {
        self.is_for_llc && self.function.target.wave_size() == 32 && operand.is_own_vcc(inst.opcode)
    }

    pub fn operand(&mut self, operand: &Operand) -> fmt::Result {
        match operand {
            Operand::Reg(reg) => {
                self.text(match (reg.is_implicit(), reg.is_def()) {
                    (true, true) => "implicit-def ",
                    (true, false) => "implicit ",
                    (false, true) => "def ",
                    (false, false) => "",
                });
                self.register(reg)?;
            }
            Operand::Imm(value) => self.number(*value),
            Operand::Block(block) => self.block_reference(*block),
            Operand::Frame(index) => write!(self.out, "{index}")?,
            Operand::Symbol(symbol) => {
                if let Some(flags) = &symbol.target_flags {
                    write!(self.out, "target-flags({flags}) ")?;
                }
                self.text(&symbol.name);
                self.offset(symbol.offset);
            }
            Operand::SubRegIndex(sub) => {
                self.text("%subreg.");
                sub.write(self.out)?;
            }
            Operand::RegMask(text) | Operand::Text(text) => self.text(text),
        }
        Ok(())
    }

    fn offset(&mut self, offset: i64) {
        if offset != 0 {
            self.text(if offset < 0 { " - " } else { " + " });
            self.number(offset.unsigned_abs());
        }
    }

    fn register(&mut self, operand: &RegOperand) -> fmt::Result {
        self.words(REG_FLAGS, operand.flags - RegFlags::DEF - RegFlags::IMPLICIT);
        match operand.reg {
            Reg::None => self.text("$noreg"),
            Reg::Physical(reg) => reg.write(self.out)?,
            Reg::Virtual(vreg) => self.virtual_register(vreg, operand)?,
        }
        match operand.tied_def {
            Some(index) => write!(self.out, "(tied-def {index})"),
            None => Ok(()),
        }
    }

    fn virtual_register(&mut self, vreg: VReg, operand: &RegOperand) -> fmt::Result {
        let info = &self.function[vreg];
        self.text("%");
        match &info.label {
            VRegLabel::Number(number) => self.number(*number),
            VRegLabel::Name(name) => self.text(name),
        }
        if let Some(sub) = operand.sub {
            self.text(".");
            sub.write(self.out)?;
        }
        if operand.is_def() || self.is_undefined(vreg) {
            self.text(":");
            self.text(class_or_bank(info));
            if let Some(ty) = info.details.as_ref().and_then(|details| details.ty.as_ref())
                && operand.tied_def.is_none()
            {
                write!(self.out, "({ty})")?;
            }
        }
        Ok(())
    }

    fn memory_operand(&mut self, memory: &MemOperand) -> fmt::Result {
        self.text("(");
        self.words(MEM_FLAGS, memory.flags);
        if let Some(ordering) = &memory.ordering {
            write!(self.out, "{ordering} ")?;
        }
        match (memory.bytes, &memory.written_type) {
            (Some(bytes), Some((ty, size))) if bytes == *size => write!(self.out, "({ty})")?,
            (Some(bytes), _) => write!(self.out, "(s{})", u128::from(bytes) * 8)?,
            (None, _) => self.text("unknown-size"),
        }
        if memory.pointee != Pointee::Unknown || memory.offset != 0 {
            self.text(match (memory.flags.contains(MemFlags::LOAD), memory.flags.contains(MemFlags::STORE)) {
                (true, true) => " on ",
                (true, false) => " from ",
                (false, _) => " into ",
            });
            match &memory.pointee {
                Pointee::Unknown => self.text("unknown-address"),
                Pointee::Frame(index) => write!(self.out, "{index}")?,
                Pointee::Ir(text) | Pointee::Pseudo(text) => self.text(text),
            }
            self.offset(memory.offset);
        }
        if let Some(base) = memory.base_alignment {
            write!(self.out, ", align {}", memory.alignment())?;
            if base != memory.alignment() {
                write!(self.out, ", basealign {base}")?;
            }
        }
        for (key, id) in MEM_METADATA.iter().zip(mem_metadata(memory)) {
            if let Some(id) = id {
                write!(self.out, ", !{key} !{}", id.0)?;
            }
        }
        if memory.address_space != 0 {
            self.text(", addrspace ");
            self.number(memory.address_space);
        }
        self.text(")");
        Ok(())
    }
}
