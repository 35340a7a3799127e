//! The opcode table.

mod row;

use std::hash::{Hash, Hasher};
use std::ops::Deref;

pub use row::{Accepts, Effects, Encoding, OperandSpec, Role, Row, ValueType};

/// An opcode of one dialect: a handle on its row of the table.
#[derive(Clone, Copy, Debug)]
pub struct Opcode(&'static Row);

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
