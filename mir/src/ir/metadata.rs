//! Alias scopes and type-based alias information, as LLVM's language reference lays them out.

use std::borrow::Cow;

use gcn_tv_ir::{self as ir, Metadata, Operand, Value};

use crate::{Function, MetadataId};

/// An entry of an `!alias.scope` or `!noalias` list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AliasScope {
    /// The scope.
    pub scope: MetadataId,
    /// The domain that it belongs to.
    pub domain: MetadataId,
}

/// What `!tbaa` says: the access is to a value of type `access`, at `offset` in an object of type `base`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TbaaTag {
    /// The type of the enclosing object.
    pub base: MetadataId,
    /// The type of the value.
    pub access: MetadataId,
    /// Where the value lies in the object.
    pub offset: u64,
    /// Whether the memory never changes.
    pub is_constant: bool,
}

fn reference(item: &Metadata) -> Option<MetadataId> {
    if let Metadata::Reference(id) = item { Some(MetadataId(id.0)) } else { None }
}

fn integer(item: &Metadata) -> Option<&ir::Integer> {
    if let Metadata::Value(Operand { value: Value::Integer(integer), .. }) = item { Some(integer) } else { None }
}

impl Function {
    /// The nodes that instruction selection has made, each with the text that defines it.
    pub(super) fn header_nodes(&self) -> impl Iterator<Item = (MetadataId, &str)> {
        self.source.header.metadata.iter().filter_map(|node| {
            let (name, text) = node.split_once('=')?;
            Some((MetadataId(name.trim().strip_prefix('!')?.parse().ok()?), text))
        })
    }

    /// What defines a node, in the IR or else in the header.
    pub(super) fn node_text(&self, id: MetadataId) -> Option<&str> {
        let in_header = || self.header_nodes().find(|node| node.0 == id).map(|node| node.1);
        self.source.ir.as_ref().and_then(|ir| ir.assignment(&format!("!{}", id.0))).or_else(in_header)
    }

    /// The items of a tuple.
    #[doc(hidden)]
    pub fn metadata(&self, id: MetadataId) -> Option<Cow<'_, [Metadata]>> {
        match self.source.ir.as_ref().and_then(|ir| ir.module.node(ir::MetadataId(id.0))) {
            Some(Metadata::Tuple(items)) => Some(items.into()),
            _ => match ir::Module::default().parse_node(self.node_text(id)?)? {
                Metadata::Tuple(items) => Some(items.into()),
                _ => None,
            },
        }
    }

    /// The scopes in an `!alias.scope` or `!noalias` list, or `None` if any of them is not understood.
    pub fn alias_scopes(&self, list: MetadataId) -> Option<Vec<AliasScope>> {
        let scope = |item: &Metadata| {
            let scope = reference(item)?;
            Some(AliasScope { scope, domain: reference(self.metadata(scope)?.get(1)?)? })
        };
        self.metadata(list)?.iter().map(scope).collect()
    }

    /// The width of the integers that a `!range` is about, and its intervals, each of which excludes its end and may wrap.
    #[doc(hidden)]
    pub fn value_range(&self, range: MetadataId) -> Option<(u8, Vec<[u64; 2]>)> {
        let items = self.metadata(range)?;
        let width = integer(items.first()?)?.width().try_into().ok()?;
        let bound = |item| Some(integer(item)?.to_i64()? as u64);
        let intervals = items.chunks(2).map(|pair| Some([bound(&pair[0])?, bound(pair.get(1)?)?]));
        matches!(width, 8 | 16 | 32 | 64).then_some((width, intervals.collect::<Option<_>>()?))
    }

    /// What a `!tbaa` node says, or `None` if it is not in the struct-path format that clang emits by default.
    pub fn tbaa_tag(&self, tag: MetadataId) -> Option<TbaaTag> {
        let items = self.metadata(tag)?;
        let [base, access, offset, rest @ ..] = &items[..] else { return None };
        let (base, access) = (reference(base)?, reference(access)?);
        self.tbaa_fields(base)?;
        let is_constant = rest.first().and_then(|flag| integer(flag)?.to_u64()) == Some(1);
        Some(TbaaTag { base, access, offset: integer(offset)?.to_u64()?, is_constant })
    }

    /// The fields of a type, each with its offset. A scalar's only field is its parent, and a root has none.
    ///
    /// Malformed input may make these edges a cycle, so a walk along them needs a bound.
    pub fn tbaa_fields(&self, ty: MetadataId) -> Option<Vec<(u64, MetadataId)>> {
        let items = self.metadata(ty)?;
        let (_, fields) = items.split_first().filter(|(name, _)| matches!(name, Metadata::String(_)))?;
        let field =
            |pair: &[Metadata]| Some((pair.get(1).map_or(Some(0), |at| integer(at)?.to_u64())?, reference(&pair[0])?));
        fields.chunks(2).map(field).collect()
    }
}
