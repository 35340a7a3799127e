//! The preconditions of rules, and their arithmetic on constants.
//!
//! Everything here is generic over [`Bits`]. The passes run it on `u64`. A prover runs the same code on symbolic
//! values, so what it proves is what the passes do. The code therefore never branches on a [`Word`]: it computes a
//! result together with the condition under which that result may be used ([`Guarded`]).

pub mod address;
pub mod dpp;
pub mod format;
pub mod immediate;
pub mod integer;
pub mod parts;
mod word;

pub use word::{Bits, Guarded, Operator, Word};
