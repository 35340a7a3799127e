//! Buffer operations in each addressing form, and in the VBUFFER encoding of gfx12.

use super::{Access, data_dwords, loads_half};
use crate::opcode::draft::Draft;
use crate::opcode::notation::Entry;
use crate::opcode::{Addressing, Encoding};

const FORMS: [(&str, Addressing, &str); 5] = [
    ("_OFFSET", Addressing::Offset, ""),
    ("_OFFEN", Addressing::VectorOffset, "vaddr:v:32"),
    ("_IDXEN", Addressing::VectorIndex, "vaddr:v:32"),
    ("_BOTHEN", Addressing::VectorIndexAndOffset, "vaddr:v:64"),
    ("_ADDR64", Addressing::Address64, "vaddr:v:64 @-7"),
];

pub(super) fn rows(entry: &Entry) -> Vec<Draft> {
    let (access, typed) = (Access::of(entry), entry.is("TBUFFER"));
    let data = format!("va:{}w", data_dwords(entry) + u32::from(entry.is("TFE")));
    let plain = match access {
        Access::Load => format!("dst:{data} <-"),
        Access::Store | Access::Atomic => format!("data0:{data}"),
        Access::LoadToLds => String::new(),
    };
    // `_exact` marks an access that later passes may not give another addressing form.
    let other = match access {
        Access::Atomic => ("_RTN", format!("dst:{data} <- data0:{data}=0")),
        _ => ("_exact", plain.clone()),
    };
    let encodings = [("", "soffset:sc:i32 @-1150"), ("_VBUFFER", "soffset:s:i32 @12+")];
    let mut rows = Vec::new();
    for (encoding, soffset) in encodings.into_iter().take(if entry.since(18) { 2 } else { 1 }) {
        for (form, addressing, address) in FORMS {
            for (suffix, operands) in [("", &plain), (other.0, &other.1)] {
                if suffix == "_exact" && addressing == Addressing::Address64 {
                    continue;
                }
                let row = Draft::new(entry, if typed { Encoding::TypedBuffer } else { Encoding::Buffer });
                let row = (row.variant(encoding).addressed(form, addressing).variant(suffix))
                    .with(&format!("{operands} {address} rsrc:s:128 {soffset} offset"))
                    .with(if typed { "format cpol" } else { "cpol" })
                    .with_if(matches!(access, Access::Load | Access::Store), "tfe#-15")
                    .with_if(access != Access::Atomic, "swz")
                    .with_if(access == Access::Load && loads_half(entry), &format!("old:{data}=0"))
                    .with_if(access == Access::Atomic || suffix == "_exact", "no_helpers")
                    .with("+exec");
                rows.push(row.with(access.effects()));
            }
        }
    }
    rows
}
