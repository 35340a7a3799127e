//! What follows `::` on an instruction: facts about the memory that it touches.

use std::sync::Arc;

use crate::FrameIndex;

bitflags::bitflags! {
    /// The kind of an access.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MemFlags: u16 {
        /// `load`
        const LOAD = 1 << 0;
        /// `store`
        const STORE = 1 << 1;
        /// `volatile`
        const VOLATILE = 1 << 2;
        /// `non-temporal`
        const NON_TEMPORAL = 1 << 3;
        /// `dereferenceable`: the load cannot fault.
        const DEREFERENCEABLE = 1 << 4;
        /// `invariant`: the bytes never change.
        const INVARIANT = 1 << 5;
        /// `"amdgpu-noclobber"`: nothing in the function wrote the bytes before.
        const NO_CLOBBER = 1 << 6;
    }
}

/// What an access says that it points into.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pointee {
    /// Nothing is said.
    Unknown,
    /// A value of the embedded IR, as written: `%ir.p`, `@lds` or a quoted constant expression.
    Ir(Arc<str>),
    /// A frame object.
    Frame(FrameIndex),
    /// A pseudo value, as written: `got`, `stack`, `custom "GWSResource"`.
    Pseudo(Arc<str>),
}

/// One memory operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MemOperand {
    /// The kind of access.
    pub flags: MemFlags,
    /// The atomic ordering, as written, with its scope.
    pub ordering: Option<Arc<str>>,
    /// The size in bytes, where it is known.
    pub bytes: Option<u64>,
    /// What it points into.
    pub pointee: Pointee,
    /// The bytes added to the pointee.
    pub offset: i64,
    /// LLVM's number for the address space.
    pub address_space: u32,
}
