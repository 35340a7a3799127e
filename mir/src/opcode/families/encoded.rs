//! VOPD and DPP8, for which LLVM has no pseudo-instructions: each generation's encoding is an opcode of its own.
//!
//! An entry with the word `dpp8` lists its operands. Any other names the two halves of a dual instruction, whose rows give
//! the operands: both results, and then the sources of each half. The words `gfx1250` and `vopd3` name that GPU's two
//! encodings. The halves of VOPD3 are 64-bit forms with fewer fields.

use crate::opcode::draft::Draft;
use crate::opcode::notation::Entry;
use crate::opcode::{Accepts, Encoding, Opcode, OperandSpec, Role, ValueType};

/// Each generation's suffix, its GPUs, and the release that added it.
const GENERATIONS: [(&str, &str, u8); 3] =
    [("_gfx10", "@10-1030", 13), ("_gfx11", "@11-1150", 15), ("_gfx12", "@12+", 18)];

pub(super) fn rows(entry: &Entry) -> Vec<Draft> {
    let (base, generations) = match entry.has("dpp8") {
        false if entry.has("vopd3") => {
            return dual(entry).map(|row| row.variant("_e96_gfx1250").with("@1250+")).into_iter().collect();
        }
        false if entry.has("gfx1250") => {
            return dual(entry).map(|row| row.variant("_gfx1250").with("@1250+")).into_iter().collect();
        }
        true => (Some(Draft::listed(entry, Encoding::Dpp8, &["dpp8"])), &GENERATIONS[..]),
        false if !entry.since(18) => return dual(entry).map(|row| row.with("@11-1150")).into_iter().collect(),
        // LLVM 18 and 19 lack the dot products on gfx12.
        false if !entry.since(20) && entry.is("DOT2C") => (dual(entry), &GENERATIONS[1..2]),
        false => (dual(entry).map(|row| row.with("@-12")), &GENERATIONS[1..]),
    };
    let generations = generations.iter().filter(|generation| entry.since(generation.2));
    generations.filter_map(|(suffix, gpus, _)| Some(base.clone()?.variant(suffix).with(gpus))).collect()
}

/// `None` if the release lacks one of the halves.
fn dual(entry: &Entry) -> Option<Draft> {
    let (first, second) = entry.name.strip_prefix("V_DUAL_")?.split_once("_X_")?;
    let half = |name: &str| match entry.has("vopd3") {
        true => {
            let long = format!("V_{}", name.replace("_e32", "_e64").replace("BITOP2", "BITOP3"));
            Opcode::find(&long, entry.dialect).map(|half| (half, vopd3_sources(half)))
        }
        false => Opcode::find(&format!("V_{name}"), entry.dialect).map(|half| (half, half.operands[1..].to_vec())),
    };
    Some(Draft::new(entry, Encoding::Dual).with("@w32").of_halves([half(first)?, half(second)?]))
}

/// VOPD3 has no literal and no output modifiers, and only its first source may be scalar.
fn vopd3_sources(half: Opcode) -> Vec<OperandSpec> {
    let accumulates = half.spec(Role::Src2).is_some_and(|source| source.tied_to.is_some());
    let kept = |&spec: &OperandSpec| match spec.role {
        Role::Clamp | Role::Omod => None,
        Role::Src2Modifiers if accumulates => None,
        Role::Src2 if half.position(Role::BitOp).is_some() => None,
        Role::Src0 => Some(OperandSpec { accepts: spec.accepts - Accepts::LITERAL, ..spec }),
        Role::Src1 | Role::Src2 if spec.ty != ValueType::LaneMask => {
            Some(OperandSpec { accepts: Accepts::VGPR, ..spec })
        }
        _ => Some(spec),
    };
    half.operands[1..].iter().filter_map(kept).collect()
}
