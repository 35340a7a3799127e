//! The operands of `INLINEASM`: the text, a word of properties, and then groups that each start with a flag word.

use std::ops::Range;

use crate::{Inst, Operand};

/// An inline assembly statement.
#[derive(Clone, Debug)]
pub struct InlineAsm<'a> {
    /// The text, with MIR's quotes and escapes.
    text: &'a str,
    properties: i64,
    /// The operands of each constraint.
    pub groups: Vec<AsmGroup>,
}

/// The operands of one constraint.
#[derive(Clone, Debug)]
pub struct AsmGroup {
    /// What the constraint asks for.
    pub kind: AsmKind,
    /// Whether it names its registers, as `{v5}` does, and not a class or another operand.
    pub names_registers: bool,
    /// Whether it asks for the registers of a result.
    pub is_matched: bool,
    /// Their positions in the instruction.
    pub operands: Range<usize>,
}

/// What a constraint asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsmKind {
    /// A register that is read.
    Use,
    /// A register that is written.
    Def,
    /// A register that is written before all are read.
    EarlyClobber,
    /// A register that is destroyed.
    Clobber,
    /// An immediate, an address or a function.
    Other,
}

impl Inst {
    /// Its parts, if it is a well-formed `INLINEASM`.
    #[doc(hidden)]
    pub fn as_inline_asm(&self) -> Option<InlineAsm<'_>> {
        let ("INLINEASM", [Operand::Symbol(text), Operand::Imm(properties), ..]) =
            (self.opcode.name, &self.operands[..])
        else {
            return None;
        };
        let (mut groups, mut next) = (Vec::new(), 2);
        while let Some(flag) = self.operands.get(next).and_then(Operand::as_imm) {
            let kind = match flag & 7 {
                1 => AsmKind::Use,
                2 => AsmKind::Def,
                3 => AsmKind::EarlyClobber,
                4 => AsmKind::Clobber,
                _ => AsmKind::Other,
            };
            let operands = next + 1..next + 1 + (flag >> 3 & 0x1fff) as usize;
            next = operands.end;
            groups.push(AsmGroup { kind, names_registers: flag >> 16 == 0, is_matched: flag >> 31 != 0, operands });
        }
        (next <= self.operands.len()).then_some(InlineAsm { text: &text.name, properties: *properties, groups })
    }
}

impl InlineAsm<'_> {
    /// Whether it is `sideeffect`, or may load or store.
    pub fn has_effects(&self) -> bool {
        const SIDE_EFFECTS_LOADS_STORES: i64 = 1 | 8 | 16;
        self.properties & SIDE_EFFECTS_LOADS_STORES != 0
    }

    /// Whether it is not `sideeffect`, and stores nothing.
    pub fn only_reads(&self) -> bool {
        const SIDE_EFFECTS_STORES: i64 = 1 | 16;
        self.properties & SIDE_EFFECTS_STORES == 0
    }

    /// Its lines of assembly in lower case, without comments.
    pub fn statements(&self) -> Vec<String> {
        let text = self.text.trim_start_matches('&').trim_matches('"').to_ascii_lowercase();
        let code = |line: &str| line.split([';', '#']).next()?.split("//").next().map(|code| code.trim().to_owned());
        text.replace("\\09", " ").split("\\0a").filter_map(code).filter(|code| !code.is_empty()).collect()
    }
}
