//! Reads the files that a user names, and says what they are where they are no MIR.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use gcn_tv_mir::{Dialect, Function, Module, ReadError, ReadOptions};

use crate::ir_text;
use crate::system::messages::warn;

/// The size of the largest file that is read. A function of 60,000 instructions takes about 10 MB.
pub const MAX_BYTES: u64 = 512 << 20;

const HOW_TO_GET_MIR: &str = "`llc -stop-before=PASS kernel.ll -o kernel.mir` writes MIR";
const HOW_TO_GET_IR: &str = "`clang -S -emit-llvm` writes LLVM IR (for HIP, add --offload-device-only)";

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// MIR, or nothing that is recognized.
    Mir,
    /// LLVM IR as text.
    Ir,
    /// LLVM bitcode.
    Bitcode,
}

/// A file's contents. Text is UTF-8 with plain line feeds and no byte-order mark.
pub struct Input {
    /// The path as the user gave it.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
    /// The contents.
    pub bytes: Vec<u8>,
}

impl Input {
    /// Reads `path`, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::new(path.display().to_string(), read_bytes(path)?)
    }

    /// Finds out what `bytes` hold.
    pub fn new(name: String, bytes: Vec<u8>) -> Result<Self> {
        if bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b") {
            return Ok(Self { name, kind: Kind::Bitcode, bytes });
        }
        if [&b"\x7fELF"[..], b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB", b"!<arch>"]
            .iter()
            .any(|magic| bytes.starts_with(magic))
        {
            bail!("{name} is an object file, not MIR; {HOW_TO_GET_IR}, and {HOW_TO_GET_MIR}");
        }
        let text = decode(&bytes);
        let kind = classify(&text).map_err(|what| anyhow!("{name} is {}", what.describe()))?;
        if let Some(release) = ir_text::release(&text) {
            warn_if_newer(&name, Dialect(release));
        }
        Ok(Self { name, kind, bytes: text.into_bytes() })
    }

    /// The contents, or nothing for bitcode.
    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.bytes).unwrap_or_default()
    }

    /// Reads it as MIR with at least one function.
    pub fn module(&self, options: &ReadOptions) -> Result<Module> {
        if self.kind != Kind::Mir {
            bail!("{} is LLVM IR, not MIR; `gcn-tv llc` takes it as it is, and {HOW_TO_GET_MIR}", self.name);
        }
        ensure!(!self.text().trim().is_empty(), "{} is empty", self.name);
        let module = Module::parse(self.text(), options).map_err(|error| self.explain(&error))?;
        if module.functions.is_empty() {
            bail!("{}:{}:1: the file ends before any machine function", self.name, self.text().lines().count().max(1));
        }
        Ok(module)
    }

    /// Its functions, of which there is at least one. Those of LLVM IR have no code, and stand for their IR.
    pub(crate) fn functions(&self, options: &ReadOptions) -> Result<Vec<Function>> {
        if self.kind != Kind::Ir {
            return Ok(self.module(options)?.functions);
        }
        let named = ir_text::with_names(self.text());
        let module = Module::parse_ir(named.as_deref().unwrap_or(self.text()), options).map_err(|error| {
            ReadError::of_pasting(self.text()).map_or_else(|| self.explain(&error), |mark| self.explain(&mark))
        })?;
        ensure!(!module.functions.is_empty(), "{} defines no function", self.name);
        Ok(module.functions)
    }

    /// The error, above the line that it points into.
    fn explain(&self, error: &ReadError) -> anyhow::Error {
        const CONTEXT: usize = 80;
        let line = self.text().lines().nth(error.line as usize - 1).unwrap_or_default();
        let column = error.column as usize - 1;
        let shown = line.chars().skip(column.saturating_sub(CONTEXT)).take(2 * CONTEXT);
        let shown: String = shown.map(|character| if character.is_control() { ' ' } else { character }).collect();
        let mut text = format!("{}:{error}\n  {shown}\n  {:width$}^", self.name, "", width = column.min(CONTEXT));
        if error.message.contains("unknown") && !error.message.contains("newer") {
            text +=
                &format!("\n  if it is from an LLVM newer than {}, gcn-tv may not know it yet", Dialect::default().0);
        }
        anyhow!(text)
    }
}

/// Reads a MIR file with at least one function.
pub fn read_module(path: &Path, options: &ReadOptions) -> Result<Module> {
    Input::read(path)?.module(options)
}

/// Says so if `what` is of a release that is newer than the opcode table.
pub(crate) fn warn_if_newer(what: &str, release: Dialect) {
    let newest = Dialect::default();
    if release > newest {
        warn(&format!(
            "{what} is from LLVM {}, which is newer than gcn-tv's opcode table (LLVM {}); new opcodes stay unmodelled, \
             and those whose operands have changed may be misread",
            release.0, newest.0
        ));
    }
}

/// A file's text, whatever it holds.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    Ok(decode(&read_bytes(path)?))
}

pub(crate) fn decode(bytes: &[u8]) -> String {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() }
}

pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    read_limited(path).with_context(|| format!("cannot read {}", path.display()))
}

fn read_limited(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let size = if path == Path::new("-") {
        io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64
    } else {
        let file = File::open(path)?;
        match file.metadata()?.len() {
            size if size > MAX_BYTES => size,
            size => {
                bytes.reserve(size as usize);
                file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64
            }
        }
    };
    if size > MAX_BYTES {
        bail!("it is larger than the limit of {} MiB", MAX_BYTES >> 20);
    }
    Ok(bytes)
}

/// Text that is neither MIR nor LLVM IR.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Foreign {
    Assembly,
    Listing,
    Source,
    Coloured,
    Binary,
}

impl Foreign {
    fn describe(self) -> String {
        match self {
            Self::Assembly => {
                format!("assembly, not MIR; `gcn-tv lint` takes it, {HOW_TO_GET_IR}, and {HOW_TO_GET_MIR}")
            }
            Self::Listing => format!("the text of llc's -print-after, which is not MIR; {HOW_TO_GET_MIR}"),
            Self::Source => {
                format!("source code, not MIR; put `gcn-tv` before its compile command, or {HOW_TO_GET_IR}")
            }
            Self::Coloured => "text with a terminal's colour codes; remove them".into(),
            Self::Binary => "binary data, and neither MIR nor LLVM IR".into(),
        }
    }
}

/// Whether the text is assembly.
pub(crate) fn is_assembly(text: &str) -> bool {
    classify(text) == Err(Foreign::Assembly)
}

/// Goes by the first line that tells.
fn classify(text: &str) -> Result<Kind, Foreign> {
    const IR: [&str; 7] = ["define ", "declare ", "target ", "source_filename", "attributes #", "@", "module asm"];
    const ASSEMBLY: [&str; 8] = [".text", ".amdgcn_", ".amdhsa_", ".section", ".globl", "s_", "v_", ".p2align"];
    for line in text.lines().map(str::trim_start) {
        let starts = |words: &[&str]| words.iter().any(|word| line.starts_with(word));
        if starts(&["---", "name:"]) {
            break;
        } else if starts(&["# *** IR Dump", "*** IR Dump", "; *** IR Dump", "# Machine code for function"]) {
            return Err(Foreign::Listing);
        } else if starts(&IR) {
            return Ok(Kind::Ir);
        } else if starts(&ASSEMBLY) {
            return Err(Foreign::Assembly);
        } else if starts(&["#include", "__kernel ", "kernel void", "__global__ "]) {
            return Err(Foreign::Source);
        } else if line.contains('\0') {
            return Err(Foreign::Binary);
        } else if line.contains("\x1b[") {
            return Err(Foreign::Coloured);
        }
    }
    Ok(Kind::Mir)
}
