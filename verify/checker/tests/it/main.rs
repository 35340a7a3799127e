//! Tests of the checker through its public API.

mod crashers;
mod ir;
mod legality;
mod mutants;
mod pairs;
mod tokens;
mod verdicts;
