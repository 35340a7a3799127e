//! Flat, global and scratch operations in each addressing form.

use super::{Access, data_dwords, loads_half};
use crate::opcode::draft::Draft;
use crate::opcode::notation::Entry;
use crate::opcode::{Addressing, Encoding};

/// An addressing form: its suffix, and its vector and scalar address.
struct Form(&'static str, Addressing, &'static str, &'static str);

const FLAT: &[Form] = &[
    Form("", Addressing::Plain, "vaddr:v:64 @7+", ""),
    Form("_SADDR", Addressing::ScalarBase, "vaddr:v:32 @1250+", "saddr:s:64:sreg_64_xexec_xnull"),
];
const GLOBAL: &[Form] = &[
    Form("", Addressing::Plain, "vaddr:v:64 @9+", ""),
    Form("_SADDR", Addressing::ScalarBase, "vaddr:v:32 @9+", "saddr:s:64:sreg_64_xexec_xnull#20+ saddr:s:64#-19"),
];
const SCRATCH: &[Form] = &[
    Form("", Addressing::Plain, "vaddr:v:32 @9+", ""),
    Form("_SADDR", Addressing::ScalarBase, "@9+", "saddr:s:32:sreg_32_xexec_hi"),
    Form("_ST", Addressing::Offset, "@942-950,1030+", ""),
    Form("_SVS", Addressing::ScalarAndVector, "vaddr:v:32 @942-950,11+", "saddr:s:32:sreg_32_xexec_hi"),
];

pub(super) fn rows(entry: &Entry) -> Vec<Draft> {
    let (encoding, forms) = match () {
        _ if entry.is("GLOBAL") => (Encoding::Global, GLOBAL),
        _ if entry.is("SCRATCH") => (Encoding::Scratch, &SCRATCH[..if entry.since(15) { 4 } else { 3 }]),
        _ => (Encoding::Flat, &FLAT[..if entry.since(22) { 2 } else { 1 }]),
    };
    let (access, bits) = (Access::of(entry), data_dwords(entry) * 32);
    let mut variants = vec![("", "va", bits, "")];
    if entry.has("true16") {
        variants.push(("_t16", "v", 16, "@11+"));
    } else if access == Access::Atomic && entry.since(22) {
        variants.extend([("_RTN", "v", bits, ""), ("_RTN_agpr", "a", bits, "@90a-950")]);
    } else if access == Access::Atomic {
        variants.push(("_RTN", "va", bits, ""));
    }
    let mut rows = Vec::new();
    for &Form(form, addressing, vector, scalar) in forms {
        for &(suffix, bank, bits, gpus) in &variants {
            let is_based_flat = (encoding, addressing) == (Encoding::Flat, Addressing::ScalarBase);
            if is_based_flat && bank == "a" {
                continue;
            }
            let result = if entry.name.contains("CMPSWAP") { bits / 2 } else { bits };
            let data = format!("data0:{bank}:{bits}");
            let operands = match (access, encoding) {
                (Access::Load | Access::LoadToLds, Encoding::Global | Encoding::Flat) => [scalar, vector, ""],
                (Access::Load | Access::LoadToLds, _) => [vector, scalar, ""],
                (_, Encoding::Scratch) => [&data, vector, scalar],
                _ => [vector, &data, scalar],
            };
            let row = match is_based_flat && access == Access::Load {
                true => Draft::new(entry, encoding).variant(suffix).addressed(form, addressing),
                false => Draft::new(entry, encoding).addressed(form, addressing).variant(suffix),
            };
            let row = row
                .with_if(access == Access::Load || suffix.contains("RTN"), &format!("dst:{bank}:{result} <-"))
                .with(&operands.join(" "))
                .with("offset cpol")
                .with_if(access == Access::Load && loads_half(entry) && bits > 16, "old:va:32=0")
                .with(access.effects())
                .with("+exec")
                .with_if(encoding != Encoding::Global && access != Access::LoadToLds, "+flat_scr");
            rows.push(row.with(gpus));
        }
    }
    rows
}
