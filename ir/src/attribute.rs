//! The attributes of functions, calls, parameters and results.
//!
//! They are kept by name, so that one which a later release adds is read, and can be compared.

use crate::{Integer, Name, Type};

/// One attribute.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attribute {
    /// A keyword, or the key of a string attribute without its quotes.
    pub name: Name,
    /// What follows the name.
    pub value: AttributeValue,
}

/// What follows an attribute's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AttributeValue {
    /// Nothing: `noundef`.
    None,
    /// `align 4`, `dereferenceable(8)`, and the mask of `nofpclass(nan)` with the bits of `llvm.is.fpclass`.
    Integer(u64),
    /// `byref(i32)`.
    Type(Type),
    /// `range(i32 0, 64)`: from the first up to but without the second. It may wrap.
    Range(Integer, Integer),
    /// Whatever else stands in brackets, as it is spelled: `memory(argmem: read)`.
    Other(Name),
    /// The value of a string attribute, which may be empty: `"amdgpu-no-dispatch-ptr"`, `"target-cpu"="gfx942"`.
    String(Name),
}

/// A set of attributes, with those of its groups, in the order of their names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes(Option<std::sync::Arc<[Attribute]>>);

impl FromIterator<Attribute> for Attributes {
    /// Of two with one name, the later counts.
    fn from_iter<I: IntoIterator<Item = Attribute>>(attributes: I) -> Self {
        let mut all: Vec<_> = attributes.into_iter().collect();
        all.reverse();
        all.sort_by(|a, b| a.key().cmp(&b.key()));
        all.dedup_by(|a, b| a.key() == b.key());
        Self((!all.is_empty()).then(|| all.into()))
    }
}

impl Attribute {
    fn key(&self) -> (&str, bool) {
        (&self.name, matches!(self.value, AttributeValue::String(_)))
    }
}

impl Attributes {
    /// Each of them.
    pub fn iter(&self) -> std::slice::Iter<'_, Attribute> {
        self.0.as_deref().unwrap_or_default().iter()
    }

    fn find(&self, key: (&str, bool)) -> Option<&AttributeValue> {
        let all = self.iter().as_slice();
        Some(&all[all.binary_search_by(|it| it.key().cmp(&key)).ok()?].value)
    }

    /// The value of the attribute with this keyword.
    pub fn get(&self, keyword: &str) -> Option<&AttributeValue> {
        self.find((keyword, false))
    }

    /// Whether there is an attribute with this keyword.
    pub fn has(&self, keyword: &str) -> bool {
        self.get(keyword).is_some()
    }

    /// The number of `align`, `dereferenceable`, `nofpclass` and their like.
    pub fn integer(&self, keyword: &str) -> Option<u64> {
        if let AttributeValue::Integer(number) = self.get(keyword)? { Some(*number) } else { None }
    }

    /// The type of `byref`, `byval`, `sret` and their like.
    pub fn ty(&self, keyword: &str) -> Option<&Type> {
        if let AttributeValue::Type(ty) = self.get(keyword)? { Some(ty) } else { None }
    }

    /// The bounds of `range`.
    pub fn range(&self) -> Option<(&Integer, &Integer)> {
        if let AttributeValue::Range(start, end) = self.get("range")? { Some((start, end)) } else { None }
    }

    /// The value of a string attribute. It is empty if there is only the key.
    pub fn string(&self, key: &str) -> Option<&str> {
        if let AttributeValue::String(value) = self.find((key, true))? { Some(value) } else { None }
    }
}
