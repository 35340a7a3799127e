//! VOPD and DPP8, for which LLVM has no pseudo-instructions: each generation's encoding is an opcode of its own.
//!
//! An entry with the word `dpp8` lists its operands. Any other names the two halves of a dual instruction, whose rows give
//! the operands: both results, and then the sources of each half.

use crate::Opcode;
use crate::opcode::Encoding;
use crate::opcode::draft::Draft;
use crate::opcode::notation::Entry;

/// Each generation's suffix, its GPUs, and the release that added it.
const GENERATIONS: [(&str, &str, u8); 3] =
    [("_gfx10", "@10-1030", 13), ("_gfx11", "@11-1150", 15), ("_gfx12", "@12+", 18)];

pub(super) fn rows(entry: &Entry) -> Vec<Draft> {
    let (base, generations) = match entry.has("dpp8") {
        true => (Some(Draft::listed(entry, Encoding::Dpp8, &["dpp8"])), &GENERATIONS[..]),
        false if !entry.since(18) => return dual(entry).map(|row| row.with("@11-1150")).into_iter().collect(),
        // LLVM 18 and 19 lack the dot products on gfx12.
        false if !entry.since(20) && entry.is("DOT2C") => (dual(entry), &GENERATIONS[1..2]),
        false => (dual(entry), &GENERATIONS[1..]),
    };
    let generations = generations.iter().filter(|generation| entry.since(generation.2));
    generations.filter_map(|(suffix, gpus, _)| Some(base.clone()?.variant(suffix).with(gpus))).collect()
}

/// `None` if the release lacks one of the halves.
fn dual(entry: &Entry) -> Option<Draft> {
    let (first, second) = entry.name.strip_prefix("V_DUAL_")?.split_once("_X_")?;
    let [first, second] = [first, second].map(|name| Opcode::find(&format!("V_{name}"), entry.dialect));
    Some(Draft::new(entry, Encoding::Dual).with("@w32").of_halves([first?, second?]))
}
