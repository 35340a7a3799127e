//! Optimization passes over AMDGPU machine IR.
//!
//! Each [`Pass`] carries its `llc` name and is a short list of named [`Rule`]s. [`Stats`] counts what each rule did.
//!
//! ```
//! use gcn_tv_mir::Function;
//! use gcn_tv_optimizer::{Error, Stats, run_passes};
//!
//! fn optimize(function: &mut Function) -> Result<Stats, Error> {
//!     let mut stats = Stats::default();
//!     run_passes(&["si-fold-operands".parse()?, "dead-mi-elimination".parse()?], function, &mut stats)?;
//!     Ok(stats)
//! }
//! ```

#[macro_use]
mod rule;

mod analysis;
pub mod arithmetic;
mod dpp;
mod editor;
mod error;
mod fold;
mod forms;
mod memory;
mod pass;
mod pipeline;
mod registers;
mod stats;

pub use error::Error;
pub use pass::Pass;
pub use pipeline::{run_passes, trace_passes};
pub use rule::Rule;
pub use stats::Stats;
