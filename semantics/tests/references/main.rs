//! The semantics against references that we did not write. `docs/semantics.md` says what each shows.
//!
//! These are the quick, seeded runs. `ci/references` makes them longer.

mod cross_lane;
mod host;
mod kernels;
mod llc_bugs;
mod matrix;
mod page;
mod pseudocode;
mod support;
