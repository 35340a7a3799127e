//! The words that the reader and the printer share, each list in the order that llc prints it.

use crate::{FloatMode, InstFlags, MemFlags, MemOperand, MetadataId, RegFlags};

pub(crate) const INST_FLAGS: &[(&str, InstFlags)] = &[
    ("frame-setup", InstFlags::FRAME_SETUP),
    ("frame-destroy", InstFlags::FRAME_DESTROY),
    ("nnan", InstFlags::NO_NANS),
    ("ninf", InstFlags::NO_INFS),
    ("nsz", InstFlags::NO_SIGNED_ZEROS),
    ("arcp", InstFlags::RECIPROCAL),
    ("contract", InstFlags::CONTRACT),
    ("afn", InstFlags::APPROXIMATE),
    ("reassoc", InstFlags::REASSOCIATE),
    ("nuw", InstFlags::NO_UNSIGNED_WRAP),
    ("nsw", InstFlags::NO_SIGNED_WRAP),
    ("exact", InstFlags::EXACT),
    ("nofpexcept", InstFlags::NO_FP_EXCEPT),
    ("nomerge", InstFlags::NO_MERGE),
    ("unpredictable", InstFlags::UNPREDICTABLE),
    ("noconvergent", InstFlags::NO_CONVERGENT),
    ("nneg", InstFlags::NON_NEGATIVE),
    ("disjoint", InstFlags::DISJOINT),
    ("nusw", InstFlags::NO_UNSIGNED_SIGNED_WRAP),
    ("samesign", InstFlags::SAME_SIGN),
    ("inbounds", InstFlags::IN_BOUNDS),
    ("lr-split", InstFlags::LIVE_RANGE_SPLIT),
];

/// The words that may follow `implicit`, `implicit-def` or `def`.
pub(crate) const REG_FLAGS: &[(&str, RegFlags)] = &[
    ("internal", RegFlags::INTERNAL),
    ("dead", RegFlags::DEAD),
    ("killed", RegFlags::KILLED),
    ("undef", RegFlags::UNDEF),
    ("early-clobber", RegFlags::EARLY_CLOBBER),
    ("renamable", RegFlags::RENAMABLE),
    ("debug-use", RegFlags::DEBUG),
];

pub(crate) const MEM_FLAGS: &[(&str, MemFlags)] = &[
    ("volatile", MemFlags::VOLATILE),
    ("non-temporal", MemFlags::NON_TEMPORAL),
    ("dereferenceable", MemFlags::DEREFERENCEABLE),
    ("invariant", MemFlags::INVARIANT),
    ("\"amdgpu-noclobber\"", MemFlags::NO_CLOBBER),
    ("\"amdgpu-last-use\"", MemFlags::LAST_USE),
    ("\"amdgpu-cooperative\"", MemFlags::COOPERATIVE),
    ("\"amdgpu-thread-private\"", MemFlags::THREAD_PRIVATE),
    ("load", MemFlags::LOAD),
    ("store", MemFlags::STORE),
];

pub(crate) const MEM_METADATA: [&str; 6] =
    ["tbaa", "alias.scope", "noalias", "noalias.addrspace", "range", "mem.cache_hint"];

/// The fields that [`MEM_METADATA`] names.
pub(crate) fn mem_metadata(memory: &MemOperand) -> [Option<MetadataId>; 6] {
    [memory.tbaa, memory.alias_scope, memory.noalias, memory.noalias_address_space, memory.range, memory.cache_hint]
}

/// The keys under `mode`, with their fields.
pub(crate) fn mode_keys(mode: &mut FloatMode) -> [(&'static str, &mut bool); 6] {
    [
        ("ieee", &mut mode.ieee),
        ("dx10-clamp", &mut mode.dx10_clamp),
        ("fp32-input-denormals", &mut mode.f32_input_denormals),
        ("fp32-output-denormals", &mut mode.f32_output_denormals),
        ("fp64-fp16-input-denormals", &mut mode.f64_f16_input_denormals),
        ("fp64-fp16-output-denormals", &mut mode.f64_f16_output_denormals),
    ]
}

pub(crate) fn look_up<T: Copy>(words: &[(&str, T)], word: &str) -> Option<T> {
    words.iter().find(|(known, _)| *known == word).map(|&(_, value)| value)
}
