//! What AMDGPU instructions mean.
//!
//! Each instruction is defined once, by the primitive operations that it is lowered to. The concrete and the symbolic
//! interpreter both run that [`program::Program`], and know no opcode.

pub mod concrete;
pub mod float;
pub mod lower;
pub mod model;
pub mod operator;
pub mod program;
pub mod term;
pub mod symbolic;
