//! The kernel descriptor, as `AMDGPUUsage` lays it out, and what the metadata repeats of it.

use gcn_tv_mir::{Feature, Generation};
use rmpv::ValueRef;
use rustc_hash::FxHashMap;

use crate::chip::Chip;

#[derive(Clone, Debug)]
pub(crate) struct Descriptor {
    pub lds: u32,
    pub scratch: u32,
    rsrc1: u32,
    rsrc2: u32,
    rsrc3: u32,
    properties: u32,
    pub recorded: Recorded,
}

/// What the code object's metadata says of a kernel.
#[derive(Clone, Debug, Default)]
pub(crate) struct Recorded {
    pub lds: Option<u32>,
    pub scratch: Option<u32>,
    pub counts_spills: bool,
}

impl Descriptor {
    pub const SIZE: usize = 64;

    pub fn new(bytes: &[u8; Self::SIZE], recorded: Recorded) -> Self {
        let word = |at: usize| u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]);
        Self {
            lds: word(0),
            scratch: word(4),
            rsrc3: word(44),
            rsrc1: word(48),
            rsrc2: word(52),
            properties: word(56),
            recorded,
        }
    }

    /// From gfx90a on, AGPRs are among them.
    pub fn vgprs(&self, chip: &Chip) -> u32 {
        ((self.rsrc1 & 63) + 1) * if chip.since_gfx90a() || !chip.is_wave64() { 8 } else { 4 }
    }

    pub fn accum_offset(&self) -> u32 {
        ((self.rsrc3 & 63) + 1) * 4
    }

    /// Before gfx10, VCC and the like are among them. gfx9 grants them sixteen at a time.
    pub fn sgprs(&self, chip: &Chip) -> u32 {
        let count = ((self.rsrc1 >> 6 & 15) + 1) * 8;
        match chip.generation {
            Generation::Gfx8 => count,
            Generation::Gfx9 => count.next_multiple_of(16),
            _ => 128,
        }
    }

    /// `tg_split`, from gfx90a on.
    pub fn splits_workgroups(&self) -> bool {
        self.rsrc3 >> 16 & 1 != 0
    }

    pub fn is_wave32(&self) -> bool {
        self.properties >> 10 & 1 != 0
    }

    pub fn has_dynamic_stack(&self) -> bool {
        self.properties >> 11 & 1 != 0
    }

    pub fn has_scratch_buffer(&self) -> bool {
        self.properties & 1 != 0
    }

    pub fn enables_scratch(&self) -> bool {
        self.rsrc2 & 1 != 0
    }

    /// The dimensions in which a work-item gets its id.
    pub fn work_item_ids(&self) -> u32 {
        (self.rsrc2 >> 11 & 3).min(2) + 1
    }

    /// How many SGPRs hold inputs on entry: the user SGPRs, the workgroup's ids and info, and the scratch offset.
    pub fn initial_sgprs(&self, chip: &Chip) -> u32 {
        let offset = self.enables_scratch() && !chip.has(Feature::ArchitectedFlatScratch);
        (self.rsrc2 >> 1 & 31) + (self.rsrc2 >> 7 & 15).count_ones() + u32::from(offset)
    }
}

fn member<'v, 'a>(map: &'v ValueRef<'a>, key: &str) -> Option<&'v ValueRef<'a>> {
    let ValueRef::Map(members) = map else { return None };
    members.iter().find(|(name, _)| text(name) == Some(key)).map(|(_, value)| value)
}

fn text<'v>(value: &'v ValueRef) -> Option<&'v str> {
    if let ValueRef::String(text) = value { text.as_str() } else { None }
}

fn items<'v, 'a>(list: Option<&'v ValueRef<'a>>) -> &'v [ValueRef<'a>] {
    if let Some(ValueRef::Array(items)) = list { items } else { &[] }
}

/// What a metadata note records, by the name of each kernel's descriptor.
pub(super) fn recorded(mut note: &[u8]) -> FxHashMap<String, Recorded> {
    let Ok(root) = rmpv::decode::read_value_ref_with_max_depth(&mut note, 32) else { return FxHashMap::default() };
    let kernel = |kernel: &ValueRef| {
        let size = |key| member(kernel, key)?.as_u64()?.try_into().ok();
        let (lds, scratch) = (size(".group_segment_fixed_size"), size(".private_segment_fixed_size"));
        Some((
            text(member(kernel, ".symbol")?)?.to_owned(),
            Recorded { lds, scratch, counts_spills: size(".sgpr_spill_count").is_some() },
        ))
    };
    items(member(&root, "amdhsa.kernels")).iter().filter_map(kernel).collect()
}
