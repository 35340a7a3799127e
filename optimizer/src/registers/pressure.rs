//! An estimate of how many registers are taken, and of how many may be without costing occupancy.

use std::ops::{Add, Sub};

use gcn_tv_mir::{Bank, Feature, Generation, Target, VReg};

use crate::editor::Editor;

/// A number of 32-bit registers of each kind, or a change in it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pressure {
    scalar: i64,
    vector: i64,
}

impl Pressure {
    pub fn of(editor: &Editor, vregs: impl IntoIterator<Item = VReg>) -> Self {
        vregs.into_iter().filter_map(|vreg| editor.class(vreg)).fold(Self::default(), |sum, class| {
            let size = i64::from(class.bits().div_ceil(32));
            match class.bank() {
                Bank::Scalar | Bank::LaneBoolean => sum + Self { scalar: size, vector: 0 },
                _ => sum + Self { scalar: 0, vector: size },
            }
        })
    }

    /// What a wave may take while a SIMD still holds as many waves as it can, or six where its register file is small.
    pub fn budget(target: Target) -> Self {
        match target.generation() {
            Generation::Gfx9 if target.has(Feature::AlignedVgprs) => Self { scalar: 96, vector: 64 },
            Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 | Generation::Gfx9 => {
                Self { scalar: 80, vector: 40 }
            }
            _ => Self { scalar: 106, vector: 64 * 32 / i64::from(target.wave_size()) },
        }
    }

    pub fn grows(self) -> bool {
        self.scalar > 0 || self.vector > 0
    }

    /// Whether `change` raises no kind of register beyond `budget`.
    pub fn has_room_for(self, change: Self, budget: Self) -> bool {
        let after = self + change;
        (change.scalar <= 0 || after.scalar <= budget.scalar) && (change.vector <= 0 || after.vector <= budget.vector)
    }
}

impl Add for Pressure {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { scalar: self.scalar + other.scalar, vector: self.vector + other.vector }
    }
}

impl Sub for Pressure {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { scalar: self.scalar - other.scalar, vector: self.vector - other.vector }
    }
}
