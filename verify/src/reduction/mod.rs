//! Shrinks a function on which a pass fails, and names the cause by what is left.
//!
//! The [`reducer`] tries [`edits`], which the [`editor`] makes, on a [`subject`]: a pass of ours or of an llc. LLVM IR
//! is left to `llvm-reduce`, in [`ir`].

pub(crate) mod cause;
mod editor;
mod edits;
pub(crate) mod ir;
mod masks;
mod physical;
mod reducer;
mod subject;
mod tidy;

pub use cause::{cause_of, finding};
pub(crate) use cause::{change_of_lanes, difference, fields_in_use, kinds};
pub(crate) use masks::stays_sensible;
pub use reducer::reduce;
pub(crate) use reducer::shrink;
pub(crate) use subject::run_own;
pub use subject::{Subject, Trial};
pub(crate) use tidy::canonical;
