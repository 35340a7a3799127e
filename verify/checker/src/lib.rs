//! Proves or refutes that one AMDGPU machine function refines another.

mod alias;
mod check;
mod counterexample;
pub mod legality;
mod proof;
mod solver;
mod verdict;

pub use check::{Options, check};
pub use counterexample::Counterexample;
pub use verdict::{Assumption, Remark, Report, Runs, Verdict, Version};
