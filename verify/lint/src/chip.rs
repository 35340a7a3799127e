//! The facts about a processor that the rules turn on.

use gcn_tv_mir::{Effects, Encoding, Feature, Function, Generation, Inst, PhysReg, Target, Traits};

use crate::read::Listing;

/// A target, with the modes that decide which waves share a cache.
#[derive(Clone, Copy)]
pub(crate) struct Chip {
    pub target: Target,
    pub generation: Generation,
    /// The waves of a workgroup may run on compute units with first-level caches of their own.
    pub splits_workgroups: bool,
    /// Flat addresses are taken to be global. gfx8 has no other instructions for those, and only MIR tells them apart.
    pub flat_is_global: bool,
    /// Where LLVM and the manuals differ, the code is held to the manuals.
    pub follows_manuals: bool,
}

/// Whether it uses LDS, or may give a flat address a way there.
fn may_point_into_lds(inst: &Inst) -> bool {
    inst.opcode.encoding == Encoding::DataShare
        || inst.opcode.is(Traits::GETS_REGISTER | Traits::TO_LDS)
        || inst.opcode.effects.contains(Effects::CALL)
        || inst.regs().any(|it| it.reg.as_physical().is_some_and(|reg| reg.overlaps(PhysReg::SHARED_BASE)))
}

impl Chip {
    pub fn of(function: &Function, listing: Option<&Listing>) -> Self {
        let descriptor = listing.and_then(|listing| listing.descriptor.as_ref());
        let (target, features) = (function.target, function.attribute("target-features").unwrap_or_default());
        let is_on = |name| features.rsplit(',').find(|it| it.get(1..) == Some(name)).is_some_and(|it| &it[..1] == "+");
        let splits_workgroups = match descriptor {
            _ if target.has(Feature::Gfx1250Insts) => false,
            Some(descriptor) => descriptor.splits_workgroups(target),
            None if target.generation() >= Generation::Gfx10 => !is_on("cumode"),
            None => target.has(Feature::Gfx90aInsts) && is_on("tgsplit"),
        };
        let follows_manuals = listing.is_some_and(|listing| !listing.is_compiled);
        let has_no_lds = || descriptor.is_some_and(|it| it.lds == 0) && !function.insts().any(may_point_into_lds);
        let flat_is_global =
            listing.is_some() && target.generation() == Generation::Gfx8 || follows_manuals && has_no_lds();
        Self { target, generation: target.generation(), splits_workgroups, flat_is_global, follows_manuals }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.target.has(feature)
    }

    /// gfx6 to gfx9, which leave many dependencies to software.
    pub fn is_gcn(&self) -> bool {
        self.generation < Generation::Gfx10
    }

    pub fn is_gfx8_or_gfx9(&self) -> bool {
        matches!(self.generation, Generation::Gfx8 | Generation::Gfx9)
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

    pub fn since_gfx12(&self) -> bool {
        self.generation >= Generation::Gfx12
    }

    pub fn is_gfx1250(&self) -> bool {
        self.has(Feature::Gfx1250Insts)
    }

    /// Whether the accesses to memory of one workgroup's waves may pass each other. gfx1250's one cache has two ports.
    pub fn has_unordered_waves(&self) -> bool {
        self.splits_workgroups || self.is_gfx1250()
    }

    /// Whether v0 holds all three of a work-item's ids.
    pub fn packs_ids(&self) -> bool {
        self.since_gfx90a() || self.since_gfx11()
    }

    /// The bytes of LDS that a workgroup can have.
    pub fn most_lds(&self) -> u32 {
        match () {
            _ if self.is_gfx1250() => 320 << 10,
            _ if self.is_gfx950() => 160 << 10,
            _ if self.generation == Generation::Gfx6 => 32 << 10,
            _ => 64 << 10,
        }
    }

    /// Before gfx10, a workgroup that is split over compute units has no LDS.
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
