//! One dialect's rows, built an operation at a time.

use std::sync::{Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::draft::Draft;
use super::families::{FAMILIES, Family};
use super::notation::{self, Entry};
use super::{Encoding, Row};
use crate::Dialect;

const OLDEST: u8 = 13;
const NEWEST: u8 = 22;

#[derive(Default)]
struct Operation {
    entries: Vec<(&'static Family, Entry)>,
    rows: OnceLock<Vec<Row>>,
}

impl Operation {
    fn rows(&self) -> &[Row] {
        self.rows.get_or_init(|| {
            self.entries.iter().flat_map(|(family, entry)| (family.rows)(entry)).map(Draft::finish).collect()
        })
    }
}

pub(super) struct Table {
    dialect: Dialect,
    operations: Vec<Operation>,
    by_name: FxHashMap<&'static str, usize>,
    unknown: Mutex<FxHashMap<&'static str, &'static Row>>,
}

impl Table {
    /// Releases outside the known range get the table of the nearest.
    pub fn of(dialect: Dialect) -> &'static Self {
        const COUNT: usize = (NEWEST - OLDEST + 1) as usize;
        static TABLES: [OnceLock<Table>; COUNT] = [const { OnceLock::new() }; COUNT];
        let release = dialect.0.clamp(OLDEST, NEWEST);
        TABLES[usize::from(release - OLDEST)].get_or_init(|| Self::new(Dialect(release)))
    }

    fn new(dialect: Dialect) -> Self {
        let mut operations = Vec::new();
        let mut by_name = FxHashMap::default();
        for family in FAMILIES {
            for entry in notation::entries(family.text, dialect) {
                let index = *by_name.entry(entry.operation()).or_insert_with(|| {
                    operations.push(Operation::default());
                    operations.len() - 1
                });
                operations[index].entries.push((family, entry));
            }
        }
        Self { dialect, operations, by_name, unknown: Mutex::default() }
    }

    pub fn operation(&self, name: &str) -> &[Row] {
        self.by_name.get(name).map_or(&[], |&index| self.operations[index].rows())
    }

    /// An opcode's name starts with that of its operation.
    pub fn row(&self, name: &str) -> Option<&Row> {
        let ends = std::iter::once(name.len()).chain(name.rmatch_indices('_').map(|(end, _)| end));
        ends.flat_map(|end| self.operation(&name[..end])).find(|row| row.name == name)
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.operations.iter().flat_map(Operation::rows)
    }

    /// The one row that stands for a name outside the table.
    pub fn unknown(&self, name: &str) -> &'static Row {
        let mut unknown = self.unknown.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(row) = unknown.get(name) {
            return row;
        }
        let draft = Draft::blank(name.to_owned().leak(), Encoding::Unknown, self.dialect);
        let draft = draft.with("loads stores ordered cross_lane variadic").with_if(name == "G_PHI", "phi");
        let row: &Row = Box::leak(Box::new(draft.finish()));
        unknown.insert(row.name, row);
        row
    }
}
