//! Which GPUs have an opcode.
//!
//! Processors with the same instructions form a series, named for one of them or for its generation. A set is written as
//! ranges in the order of [`SERIES`]: `9-90a,1030+`. `w32` or `w64` among them limits it to that wave size.

use std::ops::BitAnd;

use super::notation::bounds;
use crate::{Feature, Generation, Target};

const SERIES: [&str; 18] = [
    "6", "7", "8", "9", "904", "906", "908", "90a", "942", "950", "10", "1012", "1030", "11", "1150", "12", "1250",
    "1251",
];
const EVERY_SERIES: u32 = (1 << SERIES.len()) - 1;
const WAVE32: u32 = 1 << 30;
const WAVE64: u32 = 1 << 31;

/// A set of series and wave sizes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gpus(u32);

impl Gpus {
    pub const ALL: Self = Self(u32::MAX);

    pub fn parse(text: &str) -> Self {
        let (mut series, mut waves) = (None, WAVE32 | WAVE64);
        for range in text.split(',') {
            match range {
                "w32" => waves = WAVE32,
                "w64" => waves = WAVE64,
                "none" => series = Some(0),
                _ => {
                    let (first, last) = bounds(range);
                    let from = if first.is_empty() { 0 } else { bit(first) - 1 };
                    let to = if last.is_empty() { EVERY_SERIES } else { bit(last) * 2 - 1 };
                    *series.get_or_insert(0) |= to & !from;
                }
            }
        }
        Self(series.unwrap_or(EVERY_SERIES) | waves)
    }

    pub fn include(self, target: Target) -> bool {
        let needs = bit(series_of(target)) | if target.wave_size() == 32 { WAVE32 } else { WAVE64 };
        self.0 & needs == needs
    }
}

impl BitAnd for Gpus {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

fn bit(series: &str) -> u32 {
    1 << SERIES.iter().position(|known| *known == series).unwrap_or_else(|| panic!("no series is named {series}"))
}

fn series_of(target: Target) -> &'static str {
    let first_with = |marks: &[(Feature, &'static str)], otherwise| {
        marks.iter().find(|(feature, _)| target.has(*feature)).map_or(otherwise, |mark| mark.1)
    };
    match target.generation() {
        Generation::Gfx6 => "6",
        Generation::Gfx7 => "7",
        Generation::Gfx8 => "8",
        Generation::Gfx9 => first_with(
            &[
                (Feature::Gfx950Insts, "950"),
                (Feature::Gfx940Insts, "942"),
                (Feature::Gfx90aInsts, "90a"),
                (Feature::Mai, "908"),
                (Feature::DlInsts, "906"),
                (Feature::FmaMix, "904"),
            ],
            "9",
        ),
        Generation::Gfx10 if matches!(target.cpu(), "gfx1011" | "gfx1012") => "1012",
        Generation::Gfx10 => first_with(&[(Feature::Gfx103Insts, "1030")], "10"),
        Generation::Gfx11 => first_with(&[(Feature::SaluFloat, "1150")], "11"),
        Generation::Gfx12 => first_with(&[(Feature::Dpp64, "1251"), (Feature::Gfx1250Insts, "1250")], "12"),
    }
}
