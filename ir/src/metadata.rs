//! Metadata. Tuples are read in full; nodes of debug information stay text until a field is asked for.

use crate::{Name, Operand};

/// The number of a node: `!7`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MetadataId(pub u32);

/// A node, or an operand of one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Metadata {
    /// `null`.
    Null,
    /// `!7`. [`crate::Module::resolve`] follows it.
    Reference(MetadataId),
    /// `!"text"`.
    String(Name),
    /// `i32 1`.
    Value(Operand),
    /// `!{...}`.
    Tuple(Vec<Metadata>),
    /// `!DILocation(line: 3, scope: !5)`.
    Specialized {
        /// `DILocation`.
        kind: Name,
        /// What stands between the brackets.
        fields: Name,
    },
}

/// The metadata on an instruction, a function or a variable, each with its kind: `range`, `dbg`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attachments(pub Vec<(Name, Metadata)>);

impl Attachments {
    /// The node of a kind, which is named without its `!`.
    pub fn get(&self, kind: &str) -> Option<&Metadata> {
        self.0.iter().find(|(name, _)| **name == *kind).map(|(_, node)| node)
    }
}

/// A place in the program that the IR was compiled from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLocation {
    /// As the debug information names it. Empty if that names none.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, or 0 if unknown.
    pub column: u32,
}
