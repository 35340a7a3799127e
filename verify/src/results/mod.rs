//! Where verdicts go.
//!
//! A [`finding`] is one run as data, and a [`bug_report`] is written from it. An output [`folder`] holds those, beside
//! a [`summary`] of each command. The [`reporter`] fills it while a command runs, and the [`page`] shows it afterwards.

pub mod bug_report;
pub(crate) mod finding;
pub(crate) mod folder;
pub(crate) mod page;
pub mod reporter;
pub(crate) mod stages;
pub mod summary;
