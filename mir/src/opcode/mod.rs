//! The opcode table.

mod row;

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::Dialect;

pub use row::{Accepts, Effects, Encoding, OperandSpec, Role, Row, ValueType};

/// An opcode of one dialect: a handle on its row of the table.
#[derive(Clone, Copy, Debug)]
pub struct Opcode(&'static Row);

impl Opcode {
    /// The opcode that `dialect` calls `name`. A name without a row gets [`Encoding::Unknown`].
    pub fn named(name: &str, _dialect: Dialect) -> Self {
        static UNKNOWN: LazyLock<Mutex<FxHashMap<&str, Opcode>>> = LazyLock::new(Mutex::default);
        let mut unknown = UNKNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&opcode) = unknown.get(name) {
            return opcode;
        }
        let name: &str = name.to_owned().leak();
        let row = Row {
            name,
            operation: name,
            encoding: Encoding::Unknown,
            operands: &[],
            results: 0,
            implicit_uses: &[],
            implicit_defs: &[],
            effects: Effects::LOADS | Effects::STORES | Effects::ORDERED | Effects::CROSS_LANE | Effects::VARIADIC,
        };
        *unknown.entry(name).or_insert(Self(Box::leak(Box::new(row))))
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
