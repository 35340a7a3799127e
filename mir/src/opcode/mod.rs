//! The opcode table.
//!
//! The text files in `families` describe operations in the notation of [`notation`]. Each family's module turns an
//! operation into its rows: one for each encoding, addressing form and variant. That happens when the operation is first
//! looked up in a dialect, so a run pays only for the opcodes that it meets.

mod build;
pub mod description;
mod draft;
mod facts;
mod families;
mod immediate;
mod mnemonic;
mod modifiers;
mod notation;
mod relatives;
mod row;
mod series;
mod spec;
mod table;

use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{PoisonError, RwLock};

pub use facts::{Facts, ImageAddress, MatrixShape, Number, Traits, Transfer, Type, Unit};
pub use immediate::Constant;
pub use modifiers::SourceModifiers;
pub use row::{Addressing, Effects, Encoding, Row};
pub use spec::{Accepts, OperandSpec, Role, ValueType};
use table::Table;

use crate::{Dialect, Feature, Target};

/// The names whose rows do not describe the llc that is in use.
static WITHDRAWN: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());

/// An opcode of one dialect: a handle on its row of the table.
#[derive(Clone, Copy)]
pub struct Opcode(&'static Row);

impl Opcode {
    /// The opcode that `dialect` calls `name`. A name without a row gets [`Encoding::Unknown`].
    pub fn named(name: &str, dialect: Dialect) -> Self {
        let table = Table::of(dialect);
        Self(table.row(name).unwrap_or_else(|| table.unknown(name)))
    }

    /// From now on, MIR that is read in this process has unknown opcodes for these names.
    #[doc(hidden)]
    pub fn withdraw(names: impl IntoIterator<Item = String>) {
        WITHDRAWN.write().unwrap_or_else(PoisonError::into_inner).extend(names);
    }

    /// The opcode for a name in MIR.
    pub(crate) fn read(name: &str, dialect: Dialect) -> Self {
        let is_withdrawn = WITHDRAWN.read().unwrap_or_else(PoisonError::into_inner).contains(name);
        if is_withdrawn { Self(Table::of(dialect).unknown(name)) } else { Self::named(name, dialect) }
    }

    /// The opcode that `dialect` calls `name`, if it has a row.
    pub fn find(name: &str, dialect: Dialect) -> Option<Self> {
        Table::of(dialect).row(name).map(Self)
    }

    /// Every opcode that has a row, in a fixed order.
    pub fn all(dialect: Dialect) -> impl Iterator<Item = Self> {
        Table::of(dialect).rows().map(Self)
    }

    /// The opcodes that llc would use for `target`: those that exist on it, with its kind of 16-bit register.
    pub fn all_on(target: Target, dialect: Dialect) -> impl Iterator<Item = Self> {
        Self::all(dialect).filter(move |opcode| opcode.suits(target))
    }

    /// Whether it exists on `target`, and is not the twin for the other kind of 16-bit register.
    pub fn suits(self, target: Target) -> bool {
        let half_registers = target.has(Feature::RealTrue16) && self.dialect >= Dialect(21);
        let other_kind = if half_registers {
            self.has_word("fake16")
        } else {
            self.operands.iter().any(|operand| operand.takes_register() && operand.bits == 16)
        };
        self.exists_on(target) && !other_kind
    }

    /// Every form and variant of its operation, itself among them.
    pub fn siblings(self) -> impl Iterator<Item = Self> {
        Self::of_operation(self.operation, self.dialect)
    }

    /// Every form and variant of the operation that `dialect` calls `operation`.
    #[doc(hidden)]
    pub fn of_operation(operation: &str, dialect: Dialect) -> impl Iterator<Item = Self> + use<> {
        Table::of(dialect).operation(operation).iter().map(Self)
    }

    /// The same variant in another encoding. It need not exist on the same targets.
    pub fn in_encoding(self, encoding: Encoding) -> Option<Self> {
        self.in_form(encoding, self.addressing)
    }

    /// The same variant in another addressing form. It need not exist on the same targets.
    pub fn with_addressing(self, addressing: Addressing) -> Option<Self> {
        self.in_form(self.encoding, addressing)
    }

    fn in_form(self, encoding: Encoding, addressing: Addressing) -> Option<Self> {
        self.siblings()
            .find(|other| (other.encoding, other.addressing, other.variant) == (encoding, addressing, self.variant))
    }

    /// The same form and variant of another operation: `V_SUB_F16_t16_e64` for `V_ADD_F16_t16_e64` and `V_SUB_F16`.
    pub fn with_operation(self, operation: &str) -> Option<Self> {
        let suffix = self.name.strip_prefix(self.operation)?;
        let rows = Table::of(self.dialect).operation(operation);
        rows.iter().find(|row| row.name.strip_prefix(operation) == Some(suffix)).map(Self)
    }
}

impl Deref for Opcode {
    type Target = Row;

    fn deref(&self) -> &Row {
        self.0
    }
}

impl PartialEq for Opcode {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Opcode {}

impl Hash for Opcode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name)
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name)
    }
}
