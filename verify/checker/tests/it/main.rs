//! Tests of the checker through its public API.

mod crashers;
mod verdicts;
