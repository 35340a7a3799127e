//! Joins the checker to the optimizer and to `llc`.
//!
//! The product is the `gcn-tv` command. This library serves it, its tests and the fuzz targets, and is no stable API.

pub mod bug_report;
pub mod campaign;
pub mod commands;
mod device_code;
pub mod exit;
pub mod findings;
pub mod input;
pub mod interrupt;
pub mod jobs;
pub mod llc;
pub mod options;
pub mod output;
mod page;
pub mod prove;
pub mod record;
pub mod reporter;
mod run_line;
pub mod shard;
pub mod summary;
pub mod trial;
