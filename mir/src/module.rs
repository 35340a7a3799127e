//! A MIR file.

use std::sync::Arc;

use crate::ir::IrModule;
use crate::{Dialect, Function, Target};

/// A MIR file: functions, and the LLVM IR that they came from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Module {
    /// The machine functions, in the file's order.
    pub functions: Vec<Function>,
    /// The comments at the top, where a test has its RUN lines.
    pub(crate) preamble: String,
    pub(crate) ir: Option<Arc<IrModule>>,
}

impl Module {
    /// A file of these functions, with the IR of the first. They must all come from one file, or have no IR.
    pub fn new(functions: Vec<Function>) -> Self {
        let ir = functions.first().and_then(|function| function.source.ir.clone());
        Self { functions, preamble: String::new(), ir }
    }

    /// The function called `name`.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == name)
    }
}

/// What the text does not say, or what overrides it.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The processor. `None` takes each function's `target-cpu` attribute; an empty name is llc's default.
    pub cpu: Option<String>,
    /// The features, as `-mattr` takes them. `None` takes each function's `target-features` attribute.
    pub features: Option<String>,
    /// The triple. `None` takes that of the IR, or else [`Target::DEFAULT_TRIPLE`].
    pub triple: Option<String>,
    /// The LLVM release that wrote the text.
    pub dialect: Dialect,
    /// Read the options as llc reads its flags: `cpu` yields to a function's attribute, and `features` add to it.
    pub as_llc: bool,
}

impl ReadOptions {
    /// Options that name only the processor.
    pub fn for_cpu(cpu: &str) -> Self {
        Self { cpu: Some(cpu.into()), ..Self::default() }
    }

    /// Options that give every function this target.
    pub fn for_target(target: Target, dialect: Dialect) -> Self {
        let (features, triple) = (Some(target.mattr()), Some(target.triple().into()));
        Self { features, triple, dialect, ..Self::for_cpu(target.cpu()) }
    }
}

/// Why a text cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
#[non_exhaustive]
pub struct ReadError {
    /// The line, from 1.
    pub line: u32,
    /// The column in characters, from 1.
    pub column: u32,
    /// What is wrong.
    pub message: String,
}
