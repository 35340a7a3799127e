//! Fuzzing: campaigns, the reduction and grouping of what they find, and the bodies of the cargo-fuzz targets.

mod cause;
mod editor;
mod edits;
mod masks;
mod reduce;
mod round;
mod state;
mod subject;
pub mod targets;
mod tidy;

pub use cause::{cause_of, finding};
pub(crate) use cause::{change_of_lanes, difference, fields_in_use, kinds};
pub use reduce::reduce;
pub(crate) use round::{Campaign, Outcome};
pub(crate) use state::State;
pub(crate) use subject::run_own;
pub use subject::{Subject, Trial};
