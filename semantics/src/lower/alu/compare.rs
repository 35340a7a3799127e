//! Compares, scalar and vector. Each is built from "less" and "equal", so that a swapped compare gives the same nodes.

use gcn_tv_mir::Role::{Src0, Src1};

use super::Typed;
use super::sources::Sources;
use crate::lower::bits::Bits;
use crate::lower::real::Real;

/// By number: a bit each for "holds if less", "if equal", "if greater" and "if unordered".
const FLOAT_RELATIONS: [&str; 16] =
    ["F", "LT", "EQ", "LE", "GT", "LG", "GE", "O", "U", "NGE", "NLG", "NGT", "NLE", "NEQ", "NLT", "TRU"];

pub(super) const GREATER_OR_EQUAL: u8 = 6;

pub(super) fn compare<'a>(x: Sources<'a>, name: Typed) -> Option<Bits<'a>> {
    let Some(format) = name.format() else {
        return integer_relation(x.int(Src0, name.width), x.int(Src1, name.width), name);
    };
    if name.stem == "CLASS" {
        return Some(x.real(Src0, format).is_in_classes(x.int(Src1, 16)));
    }
    let relation = FLOAT_RELATIONS.iter().position(|&relation| relation == name.stem)?;
    Some(float_relation(x.real(Src0, format), x.real(Src1, format), relation as u8))
}

pub(super) fn integer_relation<'a>(a: Bits<'a>, b: Bits<'a>, name: Typed) -> Option<Bits<'a>> {
    let signed = name.is_signed();
    Some(match name.stem {
        "F" => a.constant(0, 1),
        "LT" => a.less(b, signed),
        "EQ" => a.equals(b),
        "LE" => !b.less(a, signed),
        "GT" => b.less(a, signed),
        "NE" | "LG" => !a.equals(b),
        "GE" => !a.less(b, signed),
        "T" => a.constant(1, 1),
        _ => return None,
    })
}

/// The relation of this number in [`FLOAT_RELATIONS`].
pub(in crate::lower) fn float_relation<'a>(a: Real<'a>, b: Real<'a>, relation: u8) -> Bits<'a> {
    match relation {
        0 => a.bits.constant(0, 1),
        1 => a.less(b),
        2 => a.equals(b),
        3 => a.less(b) | a.equals(b),
        4 => b.less(a),
        5 => a.less(b) | b.less(a),
        GREATER_OR_EQUAL => b.less(a) | b.equals(a),
        7 => a.is_number() & b.is_number(),
        _ => !float_relation(a, b, !relation & 7),
    }
}
