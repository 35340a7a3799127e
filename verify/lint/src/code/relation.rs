//! What a comparison of integers tests.

use gcn_tv_mir::{Number, Traits};

use super::Op;

/// A comparison of two 32-bit integers: the outcomes for which it holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Relation {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub is_signed: bool,
}

impl Relation {
    pub fn of(op: &Op) -> Option<Self> {
        let ty = op.row.facts.types.last().filter(|ty| ty.is_integer() && ty.width == 32)?;
        let [less, equal, greater] = match op.row.facts.stem {
            _ if !op.row.is(Traits::COMPARES) || op.row.has_word("CMPK") => return None,
            "EQ" => [false, true, false],
            "LG" | "NE" => [true, false, true],
            "LT" => [true, false, false],
            "LE" => [true, true, false],
            "GT" => [false, false, true],
            "GE" => [false, true, true],
            _ => return None,
        };
        Some(Self { less, equal, greater, is_signed: ty.number == Number::Signed && less != greater })
    }

    pub fn holds(self, a: u32, b: u32) -> bool {
        let is_less = if self.is_signed { (a as i32) < b as i32 } else { a < b };
        if a == b { self.equal } else { is_less && self.less || !is_less && self.greater }
    }
}
