//! The operands of an instruction, as LLVM prints them.

use gcn_tv_mir::{PhysReg, RegFile, SubReg};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Value {
    Reg(PhysReg),
    Int(i64),
    Float(f64),
    /// `off`
    Off,
}

/// A register or a number, with the modifiers that are written around it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Argument {
    pub value: Value,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
}

#[derive(Default)]
pub(super) struct Tokens<'a> {
    pub arguments: SmallVec<[Argument; 8]>,
    /// All else, each with what follows its colon: `glc`, `offset:16`, `vmcnt(0)`, a label.
    pub words: SmallVec<[(&'a str, &'a str); 6]>,
}

/// Special registers whose name in assembly is not that in MIR.
const RENAMED: [(&str, &str); 3] =
    [("null", "sgpr_null"), ("flat_scratch", "flat_scr"), ("src_lds_direct", "lds_direct")];

/// How assembly spells a register.
pub(crate) fn register_name(reg: PhysReg) -> String {
    let prefix = match reg.file {
        RegFile::Sgpr => "s",
        RegFile::Vgpr => "v",
        RegFile::Agpr => "a",
        RegFile::Ttmp => "ttmp",
        RegFile::Special => {
            let name = reg.to_string().replace('$', "");
            let renamed = RENAMED.iter().find_map(|(own, mir)| Some(format!("{own}{}", name.strip_prefix(mir)?)));
            return renamed.unwrap_or(name);
        }
    };
    let first = reg.first / 2;
    match reg.halves {
        1 => format!("{prefix}{first}.{}", if reg.first.is_multiple_of(2) { 'l' } else { 'h' }),
        2 => format!("{prefix}{first}"),
        _ => format!("{prefix}[{first}:{}]", first + reg.halves / 2 - 1),
    }
}

fn register(text: &str) -> Option<PhysReg> {
    let (file, rest, size) = match text.as_bytes() {
        [b'v', b'0'..=b'9' | b'[', ..] => (RegFile::Vgpr, &text[1..], 256),
        [b's', b'0'..=b'9' | b'[', ..] => (RegFile::Sgpr, &text[1..], 106),
        [b'a', b'0'..=b'9' | b'[', ..] => (RegFile::Agpr, &text[1..], 256),
        [b't', b't', b'm', b'p', ..] => (RegFile::Ttmp, &text[4..], 16),
        _ => return special_register(text),
    };
    let index = |text: &str| text.parse().ok().filter(|&index: &u16| index < size);
    if let Some(range) = rest.strip_prefix('[') {
        let range = range.strip_suffix(']')?;
        let (first, last) = range.split_once(':').unwrap_or((range, range));
        let count = index(last)?.checked_sub(index(first)?).filter(|&more| more < 32)? + 1;
        return Some(PhysReg::new(file, index(first)?, count));
    }
    match rest.as_bytes() {
        [.., b'.', half] => PhysReg::new(file, index(&rest[..rest.len() - 2])?, 1).part(if *half == b'h' {
            SubReg::HI16
        } else {
            SubReg::LO16
        }),
        _ => Some(PhysReg::new(file, index(rest)?, 1)),
    }
}

fn special_register(text: &str) -> Option<PhysReg> {
    match text {
        "vcc" => Some(PhysReg::VCC),
        "vcc_lo" => Some(PhysReg::VCC_LO),
        "exec" => Some(PhysReg::EXEC),
        "exec_lo" => Some(PhysReg::EXEC_LO),
        "m0" => Some(PhysReg::M0),
        "null" => Some(PhysReg::NULL),
        _ if text.starts_with("flat_scratch") => PhysReg::named(&text.replace("flat_scratch", "flat_scr")),
        "src_lds_direct" => Some(PhysReg::LDS_DIRECT),
        _ if ["vcc_", "exec_", "src_", "xnack_", "tba", "tma"].iter().any(|start| text.starts_with(start)) => {
            PhysReg::named(text)
        }
        _ => None,
    }
}

pub(super) fn integer(text: &str) -> Option<i64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let value = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
    value.ok().map(|value| (value as i64).wrapping_mul(sign))
}

fn argument(mut text: &str) -> Option<Argument> {
    let mut argument = Argument { value: Value::Off, neg: false, abs: false, sext: false };
    loop {
        let within = |start, end| text.strip_prefix(start)?.strip_suffix(end);
        text = match text.as_bytes() {
            [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => {
                let value = integer(text).map(Value::Int).or_else(|| text.parse().ok().map(Value::Float))?;
                return Some(Argument { value, ..argument });
            }
            [b'-', ..] => {
                argument.neg = true;
                &text[1..]
            }
            [.., b'|' | b')'] => {
                let wrappers =
                    [("|", '|'), ("abs(", ')'), ("neg(", ')'), ("sext(", ')'), ("lit(", ')'), ("lit64(", ')')];
                let (start, inner) =
                    wrappers.into_iter().find_map(|(start, end)| Some((start, within(start, end)?)))?;
                argument.abs |= matches!(start, "|" | "abs(");
                argument.neg |= start == "neg(";
                argument.sext |= start == "sext(";
                inner
            }
            b"off" => return Some(argument),
            _ => return Some(Argument { value: Value::Reg(register(text)?), ..argument }),
        };
    }
}

impl<'a> Tokens<'a> {
    /// Splits at spaces and commas outside brackets. A list of registers becomes its members.
    pub fn new(text: &'a str) -> Self {
        let (mut tokens, mut start, mut depth) = (Self::default(), 0, 0i32);
        for (at, &byte) in text.as_bytes().iter().enumerate() {
            match byte {
                b'[' | b'(' => depth += 1,
                b']' | b')' => depth -= 1,
                b' ' | b',' | b'\t' if depth == 0 => {
                    tokens.add(&text[start..at]);
                    start = at + 1;
                }
                _ => {}
            }
        }
        tokens.add(&text[start..]);
        tokens
    }

    fn add(&mut self, text: &'a str) {
        if text.is_empty() {
            return;
        }
        // After an image's descriptor this is a modifier, and not an AGPR.
        let is_descriptor = |it: &Argument| matches!(it.value, Value::Reg(reg) if !reg.is_vector() && reg.halves >= 8);
        if text == "a16" && self.arguments.last().is_some_and(is_descriptor) {
            self.words.push((text, ""));
        } else if let Some(argument) = argument(text) {
            self.arguments.push(argument);
        } else if let Some(list) = text.strip_prefix('[').and_then(|list| list.strip_suffix(']')) {
            list.split(',').for_each(|member| self.add(member.trim_matches([' ', '['])));
        } else {
            self.words.push(text.split_once(':').unwrap_or((text, "")));
        }
    }

    pub fn word(&self, name: &str) -> Option<&'a str> {
        self.words.iter().find(|word| word.0 == name).map(|word| word.1)
    }

    pub fn has(&self, name: &str) -> bool {
        self.word(name).is_some()
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        integer(self.word(name)?)
    }

    /// A list such as `op_sel:[1,0]` as a number, with `width` bits for each member and the first lowest.
    pub fn list(&self, name: &str, width: u32) -> Option<i64> {
        let members = self.word(name)?.trim_matches(['[', ']']).rsplit(',');
        members.map(integer).try_fold(0, |bits: i64, member| Some(bits << width | member?))
    }
}
