//! What AMDGPU instructions mean.
//!
//! Each instruction is defined once, by the primitive operations that it is lowered to. The concrete and the symbolic
//! interpreter both run that [`program::Program`], and know no opcode.

#[doc(hidden)]
pub mod concrete;
mod event;
#[doc(hidden)]
pub mod float;
pub mod lower;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod operator;
#[doc(hidden)]
pub mod program;
#[doc(hidden)]
pub mod symbolic;
#[doc(hidden)]
pub mod term;
#[doc(hidden)]
pub mod timing;
#[doc(hidden)]
pub mod translate;
