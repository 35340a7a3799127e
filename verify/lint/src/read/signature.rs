//! What a code object's metadata says of each kernel.

use rmpv::ValueRef;
use rustc_hash::FxHashMap;

/// What a launch must give a kernel.
#[derive(Clone, Debug, Default)]
pub struct Signature {
    /// Its parameters, the hidden ones too. `None` if the object has no metadata.
    pub parameters: Option<Vec<Parameter>>,
    /// The bytes of LDS that it has without the launch's.
    pub lds: u32,
    /// The size that its workgroups must have.
    pub required_size: Option<[u32; 3]>,
    /// The most work-items that a workgroup may have.
    pub most_work_items: Option<u32>,
}

/// A part of a kernel's argument segment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its name in the source, if that is recorded.
    pub name: Option<String>,
    /// Its `.value_kind`, such as `global_buffer`, `by_value` or `hidden_block_count_x`.
    pub kind: String,
    /// Where it lies in the segment.
    pub offset: u32,
    /// Its bytes.
    pub size: u32,
}

/// What the metadata records of a kernel.
#[derive(Clone, Debug, Default)]
pub(crate) struct Recorded {
    pub lds: Option<u32>,
    pub scratch: Option<u32>,
    pub counts_spills: bool,
    pub signature: Signature,
}

fn member<'v, 'a>(map: &'v ValueRef<'a>, key: &str) -> Option<&'v ValueRef<'a>> {
    let ValueRef::Map(members) = map else { return None };
    members.iter().find(|(name, _)| text(name) == Some(key)).map(|(_, value)| value)
}

fn text<'v>(value: &'v ValueRef) -> Option<&'v str> {
    if let ValueRef::String(text) = value { text.as_str() } else { None }
}

fn number(value: &ValueRef) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn items<'v, 'a>(list: Option<&'v ValueRef<'a>>) -> &'v [ValueRef<'a>] {
    if let Some(ValueRef::Array(items)) = list { items } else { &[] }
}

fn parameter(entry: &ValueRef) -> Option<Parameter> {
    Some(Parameter {
        name: member(entry, ".name").and_then(text).map(Into::into),
        kind: text(member(entry, ".value_kind")?)?.into(),
        offset: number(member(entry, ".offset")?)?,
        size: number(member(entry, ".size")?)?,
    })
}

/// What a metadata note records, by the name of each kernel's descriptor.
pub(super) fn recorded(mut note: &[u8]) -> FxHashMap<String, Recorded> {
    let Ok(root) = rmpv::decode::read_value_ref_with_max_depth(&mut note, 32) else { return FxHashMap::default() };
    let kernel = |kernel: &ValueRef| {
        let size = |key| number(member(kernel, key)?);
        let required: Vec<_> = items(member(kernel, ".reqd_workgroup_size")).iter().filter_map(number).collect();
        let recorded = Recorded {
            lds: size(".group_segment_fixed_size"),
            scratch: size(".private_segment_fixed_size"),
            counts_spills: size(".sgpr_spill_count").is_some(),
            signature: Signature {
                parameters: items(member(kernel, ".args")).iter().map(parameter).collect(),
                lds: 0,
                required_size: required.try_into().ok(),
                most_work_items: size(".max_flat_workgroup_size"),
            },
        };
        Some((text(member(kernel, ".symbol")?)?.to_owned(), recorded))
    };
    items(member(&root, "amdhsa.kernels")).iter().filter_map(kernel).collect()
}
