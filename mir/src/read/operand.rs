//! Reads one operand.

use std::sync::Arc;

use super::body::Reader;
use super::{Result, fault};
use crate::spelling::{REG_FLAGS, look_up};
use crate::{FrameIndex, Operand, PhysReg, Reg, RegClass, RegFlags, RegOperand, SubReg, Symbol};
use crate::{VReg, VRegInfo, VRegLabel};

/// What starts with `%` and is no register.
const NOT_REGISTERS: [&str; 8] =
    ["bb.", "subreg.", "stack.", "fixed-stack.", "const.", "jump-table.", "ir.", "ir-block."];

/// The words that start an operand which is kept as text.
const TEXT_WORDS: [&str; 14] = [
    "half",
    "bfloat",
    "float",
    "double",
    "fp128",
    "intrinsic",
    "intpred",
    "floatpred",
    "shufflemask",
    "blockaddress",
    "target-index",
    "liveout",
    "lanemask",
    "dbg-instr-ref",
];

impl Reader<'_, '_> {
    pub fn operand(&mut self) -> Result<Operand> {
        let operand = match self.cursor.peek() {
            b'0'..=b'9' | b'-' => Operand::Imm(self.cursor.integer()?),
            b'@' | b'&' => self.symbol(None)?,
            b'!' | b'<' | b'.' => self.text_operand(b",{")?,
            _ => match self.register_operand(RegFlags::empty())? {
                Some(reg) => return Ok(reg.into()),
                None => self.rare_operand()?,
            },
        };
        self.cursor.space();
        Ok(operand)
    }

    fn rare_operand(&mut self) -> Result<Operand> {
        let start = self.cursor.at;
        if self.cursor.eat_prefix("%bb.") {
            return Ok(Operand::Block(self.block_reference()?));
        }
        if self.cursor.eat_prefix("%subreg.") {
            return Ok(Operand::SubRegIndex(self.subregister()?));
        }
        if let Some(index) = self.frame_index()? {
            return Ok(Operand::Frame(index));
        }
        let word = self.cursor.word();
        if word == "target-flags" {
            let flags = self.cursor.parenthesized()?;
            if matches!(self.cursor.peek(), b'@' | b'&') {
                return self.symbol(Some(flags));
            }
        }
        self.cursor.at = start;
        let is_type = word.strip_prefix(['i', 's', 'p']).is_some_and(|bits| bits.parse::<u32>().is_ok());
        if word.starts_with("csr_") || word.starts_with("amdgpu_") || word == "CustomRegMask" {
            let text = self.cursor.balanced(b",{")?;
            Ok(Operand::RegMask(self.share(text)))
        } else if is_type || word == "target-flags" || TEXT_WORDS.contains(&word) || self.cursor.peek() == b'%' {
            self.text_operand(b",{")
        } else {
            self.cursor.fail("an operand")
        }
    }

    pub fn text_operand(&mut self, stops: &[u8]) -> Result<Operand> {
        let text = self.cursor.balanced(stops)?;
        Ok(Operand::Text(self.share(text)))
    }

    fn symbol(&mut self, target_flags: Option<&str>) -> Result<Operand> {
        let start = self.cursor.at;
        self.cursor.at += 1;
        if self.cursor.name()?.is_empty() {
            return self.cursor.fail("a name");
        }
        let name = self.cursor.since(start).into();
        let symbol = Symbol { name, offset: self.cursor.offset()?, target_flags: target_flags.map(Into::into) };
        Ok(Operand::Symbol(Arc::new(symbol)))
    }

    pub fn frame_index(&mut self) -> Result<Option<FrameIndex>> {
        let start = self.cursor.at;
        let fixed = self.cursor.eat_prefix("%fixed-stack.");
        if !fixed && !self.cursor.eat_prefix("%stack.") {
            return Ok(None);
        }
        let index = FrameIndex { fixed, id: self.cursor.unsigned()? };
        if !self.frame.contains(&index) {
            return fault(start, format!("the header lists no frame object {index}"));
        }
        self.skip_name_suffix()?;
        Ok(Some(index))
    }

    fn subregister(&mut self) -> Result<SubReg> {
        let at = self.cursor.at;
        let name = self.cursor.word();
        SubReg::named(name).map_or_else(|| fault(at, format!("unknown subregister index `{name}`")), Ok)
    }

    /// A register with its flags, if one stands at the cursor.
    pub fn register_operand(&mut self, mut flags: RegFlags) -> Result<Option<RegOperand>> {
        let start = self.cursor.at;
        while self.cursor.peek().is_ascii_lowercase() {
            let at = self.cursor.at;
            flags |= match self.cursor.word() {
                "implicit" => RegFlags::IMPLICIT,
                "implicit-def" => RegFlags::IMPLICIT | RegFlags::DEF,
                "def" => RegFlags::DEF,
                word => look_up(REG_FLAGS, word).unwrap_or_else(|| {
                    self.cursor.at = at;
                    RegFlags::empty()
                }),
            };
            if self.cursor.at == at {
                break;
            }
            self.cursor.space();
        }
        let Some(reg) = self.register()? else {
            return if self.cursor.at == start { Ok(None) } else { self.cursor.fail("a register") };
        };
        let mut operand = RegOperand { reg, sub: None, flags, tied_def: None };
        if let Reg::Virtual(vreg) = reg {
            if self.cursor.eat_prefix(".") {
                operand.sub = Some(self.subregister()?);
            }
            self.cursor.space();
            if self.cursor.peek_at(1) != b':' && self.cursor.eat(b':') {
                let at = self.cursor.at;
                let name = self.cursor.word();
                self.set_class(vreg, name, at)?;
            }
        }
        self.cursor.space();
        while self.cursor.peek() == b'(' {
            self.tie_or_type(&mut operand)?;
        }
        Ok(Some(operand))
    }

    fn tie_or_type(&mut self, operand: &mut RegOperand) -> Result<()> {
        let at = self.cursor.at;
        let inside = self.cursor.parenthesized()?;
        match (inside.strip_prefix("tied-def").map(|index| index.trim().parse()), operand.reg) {
            (Some(Ok(index)), _) => operand.tied_def = Some(index),
            (None, Reg::Virtual(vreg)) => self.function[vreg].details.get_or_insert_default().ty = Some(inside.into()),
            _ => return fault(at, "expected `(tied-def N)`"),
        }
        Ok(())
    }

    fn register(&mut self) -> Result<Option<Reg>> {
        let start = self.cursor.at;
        match (self.cursor.peek(), self.cursor.peek_at(1)) {
            (b'%', b'0'..=b'9') => {
                self.cursor.at += 1;
                let number = self.label_number()?;
                Ok(Some(self.numbered_vreg(number, start).into()))
            }
            (b'%', _) if !NOT_REGISTERS.iter().any(|prefix| self.cursor.rest()[1..].starts_with(prefix)) => {
                self.cursor.at += 1;
                match self.cursor.word() {
                    "" => self.cursor.fail("a register's number or name"),
                    name => Ok(Some(self.named_vreg(name, start).into())),
                }
            }
            (b'$', _) => {
                self.cursor.at += 1;
                Ok(Some(self.physical_register()?.map_or(Reg::None, Reg::Physical)))
            }
            (b'_', _) => Ok(self.cursor.eat_word("_").then_some(Reg::None)),
            _ => Ok(None),
        }
    }

    /// What follows a `$`. `None` is `$noreg`.
    pub fn physical_register(&mut self) -> Result<Option<PhysReg>> {
        let at = self.cursor.at;
        let name = self.cursor.word();
        Ok(Some(match name {
            "exec" => PhysReg::EXEC,
            "mode" => PhysReg::MODE,
            "scc" => PhysReg::SCC,
            "noreg" => return Ok(None),
            _ => match self.physical.get(name).copied().or_else(|| PhysReg::named(name)) {
                Some(reg) => *self.physical.entry(name).or_insert(reg),
                None => return fault(at - 1, format!("unknown register `${name}`")),
            },
        }))
    }

    pub fn numbered_vreg(&mut self, number: u32, at: usize) -> VReg {
        let next = VReg(self.function.vregs.len() as u32);
        let vreg = *self.numbered.entry(number).or_insert(next);
        if vreg == next {
            self.function.next_vreg_number = self.function.next_vreg_number.max(number + 1);
            self.add_vreg(VRegLabel::Number(number), at);
        }
        vreg
    }

    pub fn named_vreg(&mut self, name: &str, at: usize) -> VReg {
        self.named.get(name).copied().unwrap_or_else(|| {
            let (name, vreg) = (Arc::<str>::from(name), VReg(self.function.vregs.len() as u32));
            self.named.insert(name.clone(), vreg);
            self.add_vreg(VRegLabel::Name(name), at);
            vreg
        })
    }

    fn add_vreg(&mut self, label: VRegLabel, at: usize) {
        self.function.vregs.push(VRegInfo { label, class: None, is_listed: false, details: None });
        self.mentions.push(at);
    }

    /// Gives `vreg` the class, or GlobalISel's bank, called `name`.
    pub fn set_class(&mut self, vreg: VReg, name: &str, at: usize) -> Result<()> {
        let info = &mut self.function[vreg];
        match info.class {
            Some(class) if class.name() == name => {}
            Some(class) => return fault(at, format!("{} already has the class `{class}`", info.label)),
            None if matches!(name, "_" | "sgpr" | "vgpr" | "agpr" | "vcc") => {
                info.details.get_or_insert_default().bank = Some(name.into());
            }
            None => match RegClass::named(name) {
                Some(class) => info.class = Some(class),
                None => return fault(at, format!("unknown register class `{name}`")),
            },
        }
        Ok(())
    }
}
