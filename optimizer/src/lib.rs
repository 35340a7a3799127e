//! Optimization passes over AMDGPU machine IR.
//!
//! Each [`Pass`] carries its `llc` name and is a short list of named [`Rule`]s. [`Stats`] counts what each rule did.
//!
//! ```
//! use gcn_tv_mir::Function;
//! use gcn_tv_optimizer::{Error, Pass, Stats};
//!
//! fn optimize(function: &mut Function) -> Result<Stats, Error> {
//!     let mut stats = Stats::default();
//!     for name in ["si-fold-operands", "dead-mi-elimination"] {
//!         name.parse::<Pass>()?.run(function, &mut stats)?;
//!     }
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
mod registers;
mod stats;

pub use error::Error;
pub use pass::Pass;
pub use rule::Rule;
pub use stats::Stats;
