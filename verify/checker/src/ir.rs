//! Checks that start from LLVM IR.

use std::sync::Arc;
use std::time::Duration;

use gcn_tv_mir::{Function, Target};

use crate::{Action, Execution, ExecutionError, Options, Remark, Report, State, Verdict, Version};

/// A function of LLVM IR, and the target that it is compiled for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IrFunction {
    /// The module that defines it.
    pub module: Arc<gcn_tv_ir::Module>,
    /// Its name there.
    pub name: String,
    /// Its own target.
    pub target: Target,
}

impl IrFunction {
    /// The definition of `name` in `module`.
    pub fn new(module: Arc<gcn_tv_ir::Module>, name: impl Into<String>, target: Target) -> Self {
        Self { module, name: name.into(), target }
    }
}

fn unsupported() -> Remark {
    Remark::new("LLVM IR has no meaning yet", Version::Before, 0)
}

/// Decides whether `after` refines `before`.
pub fn check_ir(_before: &IrFunction, _after: &IrFunction, _options: &Options) -> Report {
    Report::new(Verdict::Unsupported(unsupported()), Duration::ZERO)
}

/// Decides whether the machine function `after` refines `before`.
pub fn check_selection(_before: &IrFunction, _after: &Function, _options: &Options) -> Report {
    Report::new(Verdict::Unsupported(unsupported()), Duration::ZERO)
}

/// As [`crate::execute`], for LLVM IR.
pub fn execute_ir(
    _function: &IrFunction,
    _state: &State,
    _step_limit: u64,
    _trace: Option<&mut dyn FnMut(Action)>,
) -> Result<Execution, ExecutionError> {
    Err(ExecutionError::Unsupported(unsupported()))
}
