//! LDS and GDS operations.
//!
//! | word | says |
//! |---|---|
//! | `m0` | the plain variant reads `$m0`, as before gfx9 and for GDS, and `_gfx9` does not |
//! | `pair` | it accesses two addresses |
//! | `two` | it has two data operands |
//! | `true16` | it has a variant for 16-bit registers |

use super::{data_dwords, loads_half};
use crate::opcode::Encoding;
use crate::opcode::draft::Draft;
use crate::opcode::notation::Entry;

pub(super) fn rows(entry: &Entry) -> Vec<Draft> {
    let dwords = if entry.is("U64") || entry.is("I64") { 2 } else { data_dwords(entry) };
    let returns = entry.is("RTN") || !entry.has("stores");
    let row = |suffix, bank, bits: u32, facts| {
        let result_bits = bits * if entry.has("pair") { 2 } else { 1 };
        (Draft::new(entry, Encoding::DataShare).variant(suffix))
            .with_if(returns, &format!("dst:{bank}:{result_bits} <-"))
            .with("vaddr:v:32")
            .with_if(entry.has("stores"), &format!("data0:{bank}:{bits}"))
            .with_if(entry.has("two"), &format!("data1:{bank}:{bits}"))
            .with(if entry.has("pair") { "offset0 offset1 gds" } else { "offset gds" })
            .with_if(returns && loads_half(entry), &format!("old:{bank}:32=0"))
            .with(facts)
            .with("+exec")
    };
    // All data of one instruction lies in one bank. From LLVM 22, the opcode says which where that takes two operands.
    let split = entry.since(22) && (entry.has("two") || entry.is("RTN"));
    let (bank, bits) = (if split { "v" } else { "va" }, dwords * 32);
    let mut rows = vec![row("", bank, bits, if entry.has("m0") { "+m0" } else { "" })];
    if entry.has("m0") {
        rows.push(row("_gfx9", bank, bits, "@9+"));
    }
    if split {
        rows.push(row("_agpr", "a", bits, "@90a-950"));
    }
    if entry.has("true16") && !entry.is("I16") {
        rows.push(row("_t16", "v", 16, "@11+"));
    }
    rows
}
