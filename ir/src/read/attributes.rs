//! Attributes and calling conventions. Any word that can mean nothing else in its place is an attribute.

use super::lexer::Kind;
use super::{Parser, Result, constants, numbers, types};
use crate::{Attribute, AttributeValue, Attributes, CallingConvention, Type};

/// What else may follow a function's parameters or a call's arguments.
const NOT_ATTRIBUTES: [&str; 11] = [
    "addrspace",
    "section",
    "partition",
    "comdat",
    "gc",
    "prefix",
    "prologue",
    "personality",
    "to",
    "unnamed_addr",
    "local_unnamed_addr",
];

/// The bits of `llvm.is.fpclass` that a word of `nofpclass` names.
fn float_class(word: &str) -> Option<u64> {
    const SINGLE: [&str; 10] = ["snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf"];
    Some(match word {
        "all" => 0x3ff,
        "nan" => 0x3,
        "inf" => 0x204,
        "norm" => 0x108,
        "sub" => 0x90,
        "zero" => 0x60,
        _ => SINGLE.iter().position(|it| *it == word).map(|bit| 1 << bit).or(word.parse().ok())?,
    })
}

impl Parser<'_> {
    /// Those of a parameter, an argument, a result or a group.
    pub(super) fn attributes(&mut self) -> Result<Attributes> {
        self.attributes_while(|_| true)
    }

    /// Those after a call's arguments, where a word on a new line starts the next instruction.
    pub(super) fn call_attributes(&mut self) -> Result<Attributes> {
        self.attributes_while(|it| {
            !it.text[it.previous_end..it.token.start].contains('\n') && !super::instructions::is_opcode(it.token.text)
        })
    }

    fn attributes_while(&mut self, may_be_one: impl Fn(&Self) -> bool) -> Result<Attributes> {
        let (mut groups, mut own) = (Vec::new(), Vec::new());
        loop {
            let word = self.token.text;
            match self.token.kind {
                Kind::Hash if !word.starts_with("#dbg") => {
                    let number: u32 =
                        self.required(|text| text[1..].parse().ok(), "the number of an attribute group")?;
                    // As in LLVM, a group that is not defined is empty.
                    groups.extend(self.module.definitions.groups.get(&number));
                }
                Kind::String => {
                    let name = self.string()?;
                    let value = if self.eat("=") { self.string()? } else { "".into() };
                    own.push(Attribute { name, value: AttributeValue::String(value) });
                }
                Kind::Word
                    if !types::starts_type(word)
                        && !constants::starts_value(word)
                        && !NOT_ATTRIBUTES.contains(&word)
                        && may_be_one(self) =>
                {
                    self.next();
                    own.push(Attribute { name: word.into(), value: self.attribute_value(word)? });
                }
                _ => break,
            }
        }
        Ok(match groups[..] {
            [] if own.is_empty() => Attributes::default(),
            [group] if own.is_empty() => group.clone(),
            _ => own.into_iter().chain(groups.into_iter().flat_map(Attributes::iter).cloned()).collect(),
        })
    }

    fn attribute_value(&mut self, name: &str) -> Result<AttributeValue> {
        if self.eat("=") || (name == "align" && !self.is("(")) {
            return self.number().map(AttributeValue::Integer);
        }
        match name {
            _ if !self.is("(") => Ok(AttributeValue::None),
            "byref" | "byval" | "sret" | "elementtype" | "inalloca" | "preallocated" => {
                self.in_parentheses(Self::ty).map(AttributeValue::Type)
            }
            "range" => self.in_parentheses(|it| {
                let Type::Integer(width) = it.ty()? else { return it.expected("a range of integers") };
                let start = it.required(|text| numbers::integer(text, width), "an integer")?;
                it.expect(",")?;
                Ok(AttributeValue::Range(start, it.required(|text| numbers::integer(text, width), "an integer")?))
            }),
            "nofpclass" => self.in_parentheses(|it| {
                Ok(AttributeValue::Integer(std::iter::from_fn(|| it.keyword(float_class)).fold(0, |a, b| a | b)))
            }),
            _ => {
                let inside = self.skip_group()?.trim();
                Ok(inside.parse().map_or_else(|_| AttributeValue::Other(inside.into()), AttributeValue::Integer))
            }
        }
    }

    pub(super) fn convention(&mut self) -> Result<CallingConvention> {
        use CallingConvention::*;
        let numbered = |number: u32| match number {
            0 => C,
            8 => Fast,
            9 => Cold,
            75 => SpirFunction,
            76 => SpirKernel,
            87..=91 => [Vs, Gs, Ps, Cs, Kernel][number as usize - 87],
            93 => Hs,
            95 => Ls,
            96 => Es,
            100 => Gfx,
            104 => CsChain,
            105 => CsChainPreserve,
            _ => Other,
        };
        if self.eat("cc") {
            return self.number().map(numbered);
        }
        let is_word = self.token.kind == Kind::Word;
        let named = |word: &str| {
            let is_other =
                word.ends_with("cc") || ["amdgpu_", "ptx_", "aarch64_"].iter().any(|it| word.starts_with(it));
            let by_number = word.strip_prefix("cc").and_then(|digits| digits.parse().ok()).map(numbered);
            CallingConvention::from_keyword(word).or(by_number).or((is_word && is_other).then_some(Other))
        };
        Ok(self.keyword(named).unwrap_or(C))
    }
}
