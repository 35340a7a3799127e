//! The facts about a processor that the rules turn on.

use gcn_tv_mir::{Feature, Function, Generation, Target};

use crate::read::{Descriptor, Listing};

/// A target, with the modes that decide which waves share a cache.
#[derive(Clone, Copy)]
pub(crate) struct Chip {
    pub target: Target,
    pub generation: Generation,
    /// The waves of a workgroup may run on compute units with first-level caches of their own.
    pub splits_workgroups: bool,
    /// Flat addresses are taken to be global. gfx8 has no other instructions for those, and only MIR tells them apart.
    pub flat_is_global: bool,
}

impl Chip {
    pub fn of(function: &Function, listing: Option<&Listing>) -> Self {
        let descriptor = listing.and_then(|listing| listing.descriptor.as_ref());
        let (target, features) = (function.target, function.attribute("target-features").unwrap_or_default());
        let is_on = |name| features.rsplit(',').find(|it| it.get(1..) == Some(name)).is_some_and(|it| &it[..1] == "+");
        let splits_workgroups = match target.generation() >= Generation::Gfx10 {
            true => !is_on("cumode"),
            false => {
                target.has(Feature::Gfx90aInsts) && descriptor.map_or(is_on("tgsplit"), Descriptor::splits_workgroups)
            }
        };
        let flat_is_global = listing.is_some() && target.generation() == Generation::Gfx8;
        Self { target, generation: target.generation(), splits_workgroups, flat_is_global }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.target.has(feature)
    }

    /// gfx8 and gfx9, which leave many dependencies to software.
    pub fn is_gcn(&self) -> bool {
        self.generation < Generation::Gfx10
    }

    pub fn is_gfx9(&self) -> bool {
        self.generation == Generation::Gfx9
    }

    pub fn is_gfx908(&self) -> bool {
        self.has(Feature::Mai) && !self.has(Feature::Gfx90aInsts)
    }

    pub fn is_gfx90a(&self) -> bool {
        self.has(Feature::Gfx90aInsts) && !self.since_gfx942()
    }

    pub fn since_gfx90a(&self) -> bool {
        self.has(Feature::Gfx90aInsts)
    }

    pub fn since_gfx942(&self) -> bool {
        self.has(Feature::Gfx940Insts)
    }

    pub fn is_gfx950(&self) -> bool {
        self.has(Feature::Gfx950Insts)
    }

    pub fn is_gfx10(&self) -> bool {
        self.generation == Generation::Gfx10
    }

    pub fn is_gfx10_1(&self) -> bool {
        self.is_gfx10() && !self.has(Feature::Gfx103Insts)
    }

    pub fn is_gfx11(&self) -> bool {
        self.generation == Generation::Gfx11
    }

    pub fn is_gfx11_0(&self) -> bool {
        self.is_gfx11() && !self.has(Feature::SaluFloat)
    }

    pub fn since_gfx11(&self) -> bool {
        self.generation >= Generation::Gfx11
    }

    pub fn is_gfx12(&self) -> bool {
        self.generation == Generation::Gfx12
    }

    /// A workgroup that is split over compute units has none.
    pub fn has_lds(&self) -> bool {
        !(self.is_gcn() && self.splits_workgroups)
    }

    pub fn is_wave64(&self) -> bool {
        self.target.wave_size() == 64
    }

    /// Whether a memory instruction may be issued again after a page fault.
    pub fn may_replay(&self) -> bool {
        self.has(Feature::XnackSupport) && self.has(Feature::Xnack)
    }
}
