//! The operands of `INLINEASM`: the text, a word of properties, and then groups that each start with a flag word.
//!
//! From LLVM 23 on, MIR spells those numbers in words. They are kept as text, since only llc knows the numbers of classes.

use std::ops::Range;

use crate::{Inst, Operand};

const PROPERTIES: [(&str, i64); 8] = [
    ("attdialect", 0),
    ("sideeffect", 1),
    ("alignstack", 2),
    ("inteldialect", 4),
    ("mayload", 8),
    ("maystore", 16),
    ("isconvergent", 32),
    ("unwind", 64),
];
const KINDS: [(&str, i64); 7] =
    [("reguse", 1), ("regdef", 2), ("regdef-ec", 3), ("clobber", 4), ("imm", 5), ("mem", 6), ("func", 7)];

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
        let ("INLINEASM", [Operand::Symbol(text), properties, ..]) = (self.opcode.name, &self.operands[..]) else {
            return None;
        };
        let properties = match properties {
            Operand::Text(words) => {
                words.split_whitespace().map(|word| number_of(&PROPERTIES, word)).sum::<Option<_>>()?
            }
            number => number.as_imm()?,
        };
        let (mut groups, mut next) = (Vec::new(), 2);
        while let Some(flag) = self.operands.get(next..).and_then(flag_word) {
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
        (next <= self.operands.len()).then_some(InlineAsm { text: &text.name, properties, groups })
    }
}

fn number_of(table: &[(&str, i64)], word: &str) -> Option<i64> {
    table.iter().find(|entry| entry.0 == word).map(|entry| entry.1)
}

/// Whether an operand that begins with `text` is the properties or a flag word, in words.
pub(crate) fn is_symbolic(text: &str) -> bool {
    let word = text.split([' ', '\t', ':', ',', '\n']).next().unwrap_or_default();
    number_of(&PROPERTIES, word).or(number_of(&KINDS, word)).is_some()
}

/// The flag word that begins these operands. Words such as `regdef:VGPR_32` give no count, so their group takes one
/// operand and the explicit registers after it. Any number stands for their class.
fn flag_word(operands: &[Operand]) -> Option<i64> {
    let Operand::Text(words) = operands.first()? else { return operands[0].as_imm() };
    let first = words.split_whitespace().next()?;
    let kind = number_of(&KINDS, first.split(':').next()?)?;
    let more = operands.iter().skip(2).take_while(|it| it.as_reg().is_some_and(|reg| !reg.is_implicit())).count();
    Some(
        kind | (1 + more as i64) << 3
            | i64::from(first.contains(':')) << 16
            | i64::from(words.contains("tiedto")) << 31,
    )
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
