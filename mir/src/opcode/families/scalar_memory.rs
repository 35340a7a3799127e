//! Scalar memory operations in each addressing form.

use super::{Access, data_dwords};
use crate::opcode::draft::Draft;
use crate::opcode::notation::Entry;
use crate::opcode::{Addressing, Encoding};

const FORMS: [(&str, Addressing, &str); 3] = [
    ("_IMM", Addressing::Offset, "offset"),
    ("_SGPR", Addressing::ScalarOffsetOnly, "soffset:s:32 @-1150"),
    ("_SGPR_IMM", Addressing::ScalarOffset, "soffset:s:32 offset @9+"),
];

pub(super) fn rows(entry: &Entry) -> Vec<Draft> {
    let (access, dwords) = (Access::of(entry), data_dwords(entry));
    let data = match dwords {
        1 => "s:32:sreg_32_xm0_xexec".into(),
        2 => "s:64:sreg_64_xexec".into(),
        _ => format!("s:{dwords}w"),
    };
    let mut variants =
        vec![("", if access == Access::Load { format!("dst:{data} <-") } else { format!("data0:{data}") })];
    if access == Access::Atomic {
        variants.push(("_RTN", format!("dst:{data} <- data0:{data}=0")));
    } else if access == Access::Load && dwords > 1 && entry.since(19) && (entry.since(20) || !entry.is("BUFFER")) {
        // With XNACK a load may be replayed, so its result must not overwrite its address.
        variants.push(("_ec", format!("dst:{data} <- early_clobber")));
    }
    let base = if entry.is("BUFFER") { "rsrc:s:128" } else { "saddr:s:64" };
    let mut rows = Vec::new();
    for (form, addressing, offsets) in FORMS.into_iter().take(if entry.since(15) { 3 } else { 2 }) {
        for (suffix, data) in &variants {
            let row = Draft::new(entry, Encoding::ScalarMemory).addressed(form, addressing).variant(suffix);
            rows.push(row.with(data).with(base).with(offsets).with("cpol").with(access.effects()));
        }
    }
    // gfx7 can take the offset as a literal.
    if access == Access::Load && entry.value("@").is_none() {
        let row = Draft::new(entry, Encoding::ScalarMemory).addressed("_IMM", Addressing::Offset).variant("_ci");
        rows.push(row.with(&variants[0].1).with(base).with("offset cpol loads @7"));
    }
    rows
}
