//! Gives LLVM IR its meaning on a wave, by way of generic machine code.
//!
//! [`translate`] makes generic instructions of a function, with the ABI's registers and the flow of its lanes written
//! out. [`expand`] replaces each intrinsic that stands for an instruction by that instruction. The result is
//! [lowered](crate::lower) like any machine function, so an operation has one meaning in IR, in GlobalISel's code and
//! after selection. Neither step looks at the code that it will be compared with, only at its [`Surroundings`].

mod builder;
mod expand;
mod ir;
mod surroundings;

use gcn_tv_mir::{Inst, InstFlags, Operand};

pub use self::expand::expand;
pub use self::ir::{Argument, Constant, Home, Translation, named_globals, translate};
pub use self::surroundings::{EntryFact, Surroundings};
use crate::float::Format;

/// The fast-math flags that let LLVM compute a result in another way.
const LOOSE: InstFlags =
    InstFlags::CONTRACT.union(InstFlags::APPROXIMATE).union(InstFlags::REASSOCIATE).union(InstFlags::RECIPROCAL);

/// LLVM's numbers for the address spaces.
#[doc(hidden)]
#[allow(missing_docs)]
pub mod space {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const REGION: u32 = 2;
    pub const LOCAL: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const PRIVATE: u32 = 5;
    pub const CONSTANT_32BIT: u32 = 6;
    pub const BUFFER_POINTER: u32 = 7;
    pub const BUFFER_RESOURCE: u32 = 8;
    pub const STRIDED_BUFFER_POINTER: u32 = 9;

    /// The upper half of the addresses that 32-bit constant pointers stand for.
    pub(crate) fn high_bits(function: &gcn_tv_mir::Function) -> u64 {
        let parse = |text: &str| text.strip_prefix("0x").map_or(text.parse(), |hex| u64::from_str_radix(hex, 16)).ok();
        function.attribute("amdgpu-32bit-address-high-bits").and_then(parse).unwrap_or(0)
    }
}

/// The name of the intrinsic that a generic instruction calls, without `llvm.`.
pub(crate) fn intrinsic_name(inst: &Inst) -> Option<&str> {
    match inst.operands.iter().find(|operand| operand.as_reg().is_none())? {
        Operand::Text(text) if inst.opcode.name.starts_with("G_") => {
            let name = text.strip_prefix("intrinsic(@")?.strip_suffix(')')?;
            Some(name.strip_prefix("llvm.").unwrap_or(name))
        }
        _ => None,
    }
}

/// The bits of a `G_CONSTANT` or a `G_FCONSTANT`, the lowest first. The sign of the last word fills what is missing.
pub(crate) fn constant_words(inst: &Inst) -> Option<Vec<u64>> {
    if !matches!(inst.opcode.name, "G_CONSTANT" | "G_FCONSTANT") {
        return None;
    }
    let [_, Operand::Text(text)] = &inst.operands[..] else {
        return inst.operands.get(1..)?.iter().map(|word| Some(word.as_imm()? as u64)).collect();
    };
    let (ty, number) = text.split_once(' ')?;
    let format = [("half", Format::F16), ("bfloat", Format::Bf16), ("float", Format::F32), ("double", Format::F64)];
    let Some(&(_, format)) = format.iter().find(|it| it.0 == ty) else {
        let whole = number.parse().ok().or_else(|| number.parse::<bool>().ok().map(i128::from))?;
        return Some(vec![whole as u64, (whole >> 64) as u64]);
    };
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    Some(vec![match number.strip_prefix("0x") {
        None => format.encode(number.parse().ok()?),
        Some(digits) if format.width() == 16 => hex(digits.get(1..)?)?,
        // A float is written as the double that it equals. A NaN keeps its payload.
        Some(digits) => match hex(digits)? {
            bits if format == Format::F32 && Format::F64.is_nan(bits) => {
                bits >> 32 & 0xff80_0000 | bits >> 29 & 0x7f_ffff
            }
            bits => format.encode(f64::from_bits(bits)),
        },
    }])
}

/// A name, and then what is left as each type suffix is taken off its end: `readlane.i32`, then `readlane`.
fn without_suffixes(name: &str) -> impl Iterator<Item = &str> {
    let is_type = |word: &str| {
        let element =
            word.strip_prefix(['v', 'a']).map_or(word, |rest| rest.trim_start_matches(|it: char| it.is_ascii_digit()));
        let rest = ["bf", "f", "i", "p"].iter().find_map(|letters| element.strip_prefix(letters));
        word.starts_with("sl_") || rest.is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
    };
    std::iter::successors(Some(name), move |name| {
        name.rsplit_once('.').filter(|(_, last)| is_type(last)).map(|it| it.0)
    })
}
