//! Joins the checker to the optimizer and to `llc`.
//!
//! The product is the `gcn-tv` command. This library serves it, its tests and the fuzz targets, and is no stable API.

pub mod commands;
pub mod exit;
pub mod input;
pub mod interrupt;
pub mod jobs;
pub mod llc;
pub mod options;
pub mod output;
pub mod record;
pub mod reporter;
pub mod shard;
pub mod summary;
