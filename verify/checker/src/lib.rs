//! Proves or refutes that one AMDGPU machine function refines another.

mod alias;
mod ambition;
mod check;
mod conventions;
mod counterexample;
mod descriptions;
mod erasure;
mod execution;
mod finding;
mod ir;
mod late;
pub mod legality;
mod lockstep;
mod lowering;
mod mir_side;
pub mod mutants;
mod observed;
mod proof;
mod refute;
mod shared_program;
mod side;
mod solver;
mod state;
mod theorem;
mod unproved;
mod unread;
mod verdict;

#[doc(hidden)]
pub use self::ambition::Ambition;
#[doc(hidden)]
pub use check::quick_runs_agree;
pub use check::{Options, check};
pub use counterexample::Counterexample;
pub use execution::{Action, Entry, Execution, ExecutionError, execute};
pub use finding::{Case, Finding, FindingError};
pub use ir::{IrFunction, check_ir, check_selection, execute_ir};
#[doc(hidden)]
pub use proof::{SharedTerms, accepted_forgery};
#[doc(hidden)]
pub use shared_program::SharedProgram;
pub use state::{State, StateError};
pub use theorem::{Implication, implies};
pub use verdict::{Assumption, Remark, Report, Runs, Verdict, Version};
