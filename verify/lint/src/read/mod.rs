//! Reads finished code into the same [`Function`] as MIR.
//!
//! ```text
//! assembly ── Assembly ── llvm-mc ──┐
//! library, archive, bundle ── code_objects ──▶ CodeObject ── llvm-objdump ── CodeObject::functions
//! ```
//!
//! LLVM assembles and decodes, and the caller runs it. An instruction that cannot be mapped to an opcode stays in the
//! function as an unknown one, so that the rules report it if a path reaches it.

mod assembly;
mod blocks;
mod container;
mod decoder;
mod descriptor;
mod disassembly;
mod elf;
mod fields;
mod functions;
mod jumps;
mod link;
mod listing;
mod load;
mod memory;
mod mnemonic;
mod signature;
mod token;

use gcn_tv_mir::{Function, Inst, Target};

pub use self::assembly::Assembly;
pub use self::container::{Image, code_objects, is_binary};
pub(crate) use self::decoder::Decoder;
pub(crate) use self::descriptor::Descriptor;
pub use self::elf::CodeObject;
pub(crate) use self::jumps::{RUNS_ON, UNRESOLVED};
pub use self::listing::Listing;
pub use self::load::Loaded;
pub use self::memory::Memory;
pub use self::signature::{Parameter, Signature};
pub(crate) use self::token::register_name;

/// Why a file cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

type Result<T> = std::result::Result<T, Error>;

fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(Error(message.into()))
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self(format!("the file is damaged or cut off: {error}"))
    }
}

/// A disassembled function.
pub struct Finished {
    /// Its code.
    pub function: Function,
    /// What the object says beside that.
    pub listing: Listing,
}

/// Reads arbitrary bytes with each reader, and loads and lints what comes out. None of it may panic.
pub fn fuzz(data: &[u8]) {
    // A zero byte at the end of the text parts a disassembly from the file that it claims to be of.
    let split = data.iter().position(|&byte| byte == 0).filter(|_| !is_binary(data));
    let (text, file) = split.map_or((&[][..], data), |at| (&data[..at], &data[at + 1..]));
    let text = String::from_utf8_lossy(if split.is_some() { text } else { data });
    Assembly::new(&text).marked();
    let images = code_objects(file).unwrap_or_default();
    let mut functions = Vec::new();
    for image in &images {
        let own = CodeObject::parse(&image.bytes).and_then(|object| object.functions(&text, "")).unwrap_or_default();
        (0..own.len()).for_each(|index| _ = Loaded::new(&image.bytes, &own, index));
        functions.extend(own);
    }
    let processors = ["gfx803", "gfx908", "gfx90a", "gfx950", "gfx1010", "gfx1100", "gfx1201"];
    functions.extend(functions::bare_function(&text, processors[data.len() % processors.len()]));
    for Finished { function, listing } in &functions {
        crate::lint(function, &crate::Options { listing: Some(listing), ..Default::default() });
    }
}

/// Instructions as LLVM prints them, each if it is known and can be understood without its encoding.
pub fn instructions<'a>(target: Target, lines: impl IntoIterator<Item = &'a str>) -> Vec<Option<Inst>> {
    let mut decoder = Decoder::new(target);
    lines.into_iter().map(|line| decoder.decode(line, &[])).collect()
}
