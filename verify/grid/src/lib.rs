//! Runs a kernel on a whole grid: every wave of every workgroup, with barriers, shared LDS and buffers.
//!
//! This crate stands in for the runtime and the command processor. It lays out the arguments and the dispatch packet, and
//! gives each wave the registers that `AMDGPUUsage` promises. The workgroups then run one after the other.
//!
//! On that stands a test of finished code against its LLVM IR, for kernels whose waves work together.
//!
//! Only gcn-tv's own crates use it, so all of it may change.
#![doc(hidden)]

mod arguments;
mod blame;
mod dispatch;
mod entry;
mod familiar;
mod launch;
mod memory;
mod mismatch;
mod races;
mod reference;
mod replay;
mod rounding;
mod trial;
mod words;

pub use self::arguments::Takes;
pub use self::dispatch::{Dispatched, Halt, Kernel, Manner};
use self::entry::Entry;
pub use self::entry::first_wave;
pub use self::launch::{Argument, Launch, LaunchError};
pub use self::memory::{Contents, Fault};
pub use self::mismatch::Mismatch;
pub use self::races::{Access, Race};
pub use self::reference::IrKernel;
pub use self::replay::Replay;
pub use self::trial::{Tested, Trial};
pub use self::words::Places;
