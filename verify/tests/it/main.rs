//! Tests of the `gcn-tv` command, with the real llc, clang, CMake and Chromium.

mod accounting;
mod bad_input;
mod campaign;
mod common;
mod compiles;
mod from_ir;
mod grid;
mod interrupts;
mod kernels;
mod launcher;
mod lint;
mod lit;
mod llc;
mod manners;
mod opt;
mod optimizer;
mod prove;
mod report;
mod run;
mod stored;
mod whole;
