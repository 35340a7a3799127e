//! The reader.
//!
//! A file is YAML, but nearly all of its bytes lie in block scalars and in keys that mean nothing here. So it is cut
//! into documents and keys by indentation alone, and only the values that matter go through a YAML parser. Bodies are
//! read in place, which keeps lines and columns exact.

mod body;
mod counters;
mod cursor;
mod document;
mod field;
mod header;
mod inst;
mod listing;
mod memory;
mod operand;
mod pasted;
mod registers;

use std::sync::Arc;

use rustc_hash::FxHashSet;

use self::document::Document;
use crate::ir::IrModule;
use crate::{Function, Module, ReadError, ReadOptions, Target};

/// An error at a byte of the file.
struct Fault {
    at: usize,
    message: String,
}

type Result<T, E = Box<Fault>> = std::result::Result<T, E>;

#[cold]
fn fault<T>(at: usize, message: impl Into<String>) -> Result<T> {
    Err(Box::new(Fault { at, message: message.into() }))
}

impl Fault {
    fn locate(self, text: &str) -> ReadError {
        let before = String::from_utf8_lossy(&text.as_bytes()[..self.at.min(text.len())]);
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        ReadError {
            line: before.matches('\n').count() as u32 + 1,
            column: before[line_start..].chars().count() as u32 + 1,
            message: self.message,
        }
    }
}

impl Module {
    /// Reads a file of LLVM IR, with a function [without code](Function::is_ir) for each definition.
    #[doc(hidden)]
    pub fn parse_ir(text: &str, options: &ReadOptions) -> Result<Self, ReadError> {
        let read = gcn_tv_ir::Module::parse(text).and_then(|mut module| {
            // As llc does, whatever the text states.
            module.layout = Default::default();
            module.read_bodies().map(|()| module)
        });
        let module = read.map_err(|it| ReadError { line: it.line, column: it.column, message: it.message })?;
        let ir = Arc::new(IrModule::from(Arc::new(module)));
        let declared = |own: &gcn_tv_ir::Function| {
            // llc gives no name to a function that has only a number.
            let name = if *own.name == *"0" { "" } else { &own.name };
            let function = header::declared(name, Some(&ir), ir.find(&own.name), options);
            function.map_err(|message| ReadError { line: own.line, column: 1, message })
        };
        let functions = ir.module.definitions().map(declared).collect::<Result<_, _>>()?;
        Ok(Self { functions, preamble: String::new(), ir: Some(ir) })
    }

    /// Reads a MIR file.
    pub fn parse(text: &str, options: &ReadOptions) -> Result<Self, ReadError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        read_module(text, options).map_err(|fault| ReadError::of_pasting(text).unwrap_or_else(|| fault.locate(text)))
    }
}

fn read_module(text: &str, options: &ReadOptions) -> Result<Module> {
    let (preamble, documents) = document::split(text)?;
    let mut module = Module { preamble: preamble.replace('\r', ""), ..Module::default() };
    let (mut names, mut unnamed) = (FxHashSet::default(), 0);
    for (index, document) in documents.iter().enumerate() {
        match document {
            Document::Ir(range) if index == 0 => {
                let Some(ir) = IrModule::new(&text[range.clone()]) else {
                    return fault(range.end, "the IR ends within a function; is the file cut off?");
                };
                module.ir = Some(Arc::new(ir));
            }
            Document::Ir(range) => return fault(range.start, "only the first document of a file may be LLVM IR"),
            Document::Function(document) => {
                let function = header::read_function(text, document, module.ir.as_ref(), options, &mut unnamed)?;
                if !names.insert(function.name.clone()) {
                    return fault(document.start, format!("function `{}` is defined twice", function.name));
                }
                module.functions.push(function);
            }
        }
    }
    Ok(module)
}

impl Function {
    /// Reads a MIR file that holds exactly one function.
    pub fn parse(text: &str, options: &ReadOptions) -> Result<Self, ReadError> {
        let functions = Module::parse(text, options)?.functions;
        let [function] = functions.try_into().map_err(|functions: Vec<_>| ReadError {
            line: 1,
            column: 1,
            message: format!("expected one function, found {}", functions.len()),
        })?;
        Ok(function)
    }

    /// Reads bare blocks as a function called `f` that tracks liveness. The first block needs no label.
    pub fn parse_body(body: &str, target: Target) -> Result<Self, ReadError> {
        let mut function = Self::new("f", target);
        let mut reader = body::Reader::new(body, &mut function);
        reader.read_body(0..body.len(), 1, true).map_err(|fault| fault.locate(body))?;
        function.is_ssa = function.has_single_definitions();
        Ok(function)
    }
}
