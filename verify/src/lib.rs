//! Joins the checker to the optimizer and to `llc`.
//!
//! The product is the `gcn-tv` command. This library serves it, its tests and the fuzz targets.
//!
//! | module | holds |
//! |---|---|
//! | `commands` | The command line: a file for each subcommand |
//! | `sweep` | `prove`: families of functions, and proofs of rules |
//! | `campaign` | `fuzz`, the cargo-fuzz targets and the mutant trial |
//! | `reduction` | Shrinking a function on which a pass fails, and naming the cause |
//! | `lit`, `launcher` | Finding the runs of llc in a lit test, and in a compiler's command |
//! | `results` | Verdicts as text, JUnit, an output folder and a page |
//! | `kernel_check` | Finished code against its LLVM IR, with no llc |
//! | `llc` | The llc driver: from a file to the runs of passes |
//! | `record`, `stage`, `skip`, `input`, `options` and the like | What all of them speak of |
//! | `system` | Processes, signals, threads and files |
//!
//! A module uses only those below it.

pub mod campaign;
pub mod commands;
pub mod exit;
mod finished;
pub mod input;
mod ir_text;
mod kernel_check;
mod launcher;
mod lines;
mod lit;
pub mod llc;
mod npy;
pub mod options;
mod owed;
pub mod record;
mod reduction;
mod results;
pub mod shard;
mod skip;
mod stage;
mod sweep;
mod system;

pub use self::campaign::trial;
pub use self::results::{bug_report, reporter, summary};
pub use self::system::{interrupt, jobs, output};

/// Keeps wrong runs as findings in an output folder, and finds them again.
pub mod findings {
    pub use crate::results::finding::{Details, new};
    pub use crate::results::folder::{save, walk, write};
    pub use crate::system::digest;
}

/// Proves a pass on whole families of inputs.
pub mod prove {
    pub use crate::sweep::Plan;
}
