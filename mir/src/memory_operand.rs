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
        /// `"amdgpu-last-use"`
        const LAST_USE = 1 << 7;
        /// `"amdgpu-cooperative"`
        const COOPERATIVE = 1 << 8;
        /// `"amdgpu-thread-private"`
        const THREAD_PRIVATE = 1 << 9;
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
    /// The alignment of the pointee without the offset, where it is stated.
    pub base_alignment: Option<u64>,
    /// `!tbaa`
    pub tbaa: Option<MetadataId>,
    /// `!alias.scope`
    pub alias_scope: Option<MetadataId>,
    /// `!noalias`
    pub noalias: Option<MetadataId>,
    /// `!range`
    pub range: Option<MetadataId>,
    /// `!noalias.addrspace`
    pub noalias_address_space: Option<MetadataId>,
    /// `!mem.cache_hint`, which says nothing of values.
    pub(crate) cache_hint: Option<MetadataId>,
    /// The type as written, with the size that it has. It is printed only while that is still `bytes`.
    pub(crate) written_type: Option<(Arc<str>, u64)>,
}

/// The `N` of a metadata node `!N`. It means something only within its own function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MetadataId(pub u32);

impl MetadataId {
    /// Stands for each node that llc prints by its address alone, which differs from run to run. It is like no node of the IR.
    pub(crate) const UNPRINTED: Self = Self(u32::MAX);
}

impl MemOperand {
    /// An access of which nothing more is known.
    pub fn new(flags: MemFlags, bytes: Option<u64>, address_space: u32) -> Self {
        Self {
            flags,
            ordering: None,
            bytes,
            pointee: Pointee::Unknown,
            offset: 0,
            address_space,
            base_alignment: None,
            tbaa: None,
            alias_scope: None,
            noalias: None,
            range: None,
            noalias_address_space: None,
            cache_hint: None,
            written_type: None,
        }
    }

    /// Whether it makes a claim by metadata whose contents llc has not printed.
    #[doc(hidden)]
    pub fn has_unprinted_metadata(&self) -> bool {
        [self.tbaa, self.alias_scope, self.noalias, self.range, self.noalias_address_space]
            .contains(&Some(MetadataId::UNPRINTED))
    }

    /// The alignment of the access in bytes. Where none is stated, it is the size.
    pub fn alignment(&self) -> u64 {
        let base = self.base_alignment.or_else(|| self.bytes?.checked_next_power_of_two()).unwrap_or(1);
        1 << (base.max(1) | self.offset as u64).trailing_zeros()
    }
}

/// The size of a pointer into an address space.
pub(crate) fn pointer_bits(address_space: u32) -> u64 {
    match address_space {
        2 | 3 | 5 | 6 => 32,
        7 => 160,
        8 => 128,
        9 => 192,
        _ => 64,
    }
}
