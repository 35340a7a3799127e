//! Finds the runs of llc in a lit test.

mod run_line;

pub(crate) use run_line::{LlcRun, Mode, llc_runs};
