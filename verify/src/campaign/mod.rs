//! Fuzzing: campaigns, the bodies of the cargo-fuzz targets, and the mutant trial.

mod round;
mod state;
pub mod targets;
pub mod trial;
mod weakened_waits;
pub(crate) mod whole;

pub(crate) use round::{Campaign, Outcome};
pub(crate) use state::State;

pub use crate::reduction::{Subject, Trial, cause_of, finding, reduce};
