//! The concrete interpreter: one wave runs a [`Program`](crate::program::Program) on actual values.
//!
//! A program is first laid out as an [`Executable`], whose operations name their storage directly. A value that all
//! lanes share is one word, a condition is one mask, and anything else is a row of 32-bit lanes that the host's vector
//! instructions work on.
//!
//! Beside each value the machine keeps which of its bits are *unknown*: those that could be otherwise, had an undefined
//! value or an unmodelled instruction turned out differently. It may call a fixed bit unknown, never the reverse. So a
//! difference between two runs in bits that both know is a difference in truth.

mod bits;
mod compile;
mod events;
mod executable;
mod group;
mod input;
mod jitter;
mod kernels;
mod lanes;
mod machine;
mod memory;
mod record;
mod storage;
#[cfg(test)]
mod tests;
mod trace;
mod transfers;

pub use bits::Bits;
pub use executable::Executable;
pub use group::{Accessor, Group, GroupRun, Member, Request, Stop, Values, World};
pub use input::{Fill, Input, Reader, Source, mix};
pub use jitter::rounds;
pub use machine::{Machine, Settings};
pub use memory::{Location, Memory};
pub use record::{Accessed, Ending, Flaw, FlawKind, Observed, Run, Shown, Site, Stored};
pub use storage::{LANES, lanes_of};
pub use trace::{Executed, Written};
