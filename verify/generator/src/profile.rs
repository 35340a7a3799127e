//! The odds of each kind of step, for each pass.

use gcn_tv_mir::{Feature, Target};

use crate::spills::Place;

macro_rules! topics {
    ($($(#[$doc:meta])* $topic:ident,)*) => {
        /// What one step is about.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Topic {
            $($(#[$doc])* $topic,)*
        }

        pub(crate) const TOPICS: &[Topic] = &[$(Topic::$topic),*];
    };
}

topics! {
    Scalar,
    Vector,
    Compare,
    Packed,
    /// An operation with a tied source.
    Tied,
    Matrix,
    CrossLane,
    /// A DPP move and its users.
    Dpp,
    /// An operation and a clamp or scaling of its result.
    OutputModifier,
    /// A byte or word taken from a register, or put into one.
    Subword,
    /// Tuples put together and taken apart.
    Tuple,
    /// A scalar copied to a VGPR, for later steps to read.
    Broadcast,
    /// Values on their way into and out of AGPRs.
    Accumulators,
    /// Values through physical registers and flags.
    Physical,
    /// An earlier instruction again, perhaps a little changed.
    Echo,
    Access,
    /// Accesses next to each other.
    Neighbours,
    /// Accesses at constant distances from a 64-bit address.
    Addresses,
    Frame,
    /// The address of a frame object as a source of arithmetic.
    FrameOperand,
    Spill,
    /// Loads, a wait, and a use.
    PendingLoads,
    /// A result that is used a certain number of instructions later.
    DistantUse,
    /// Loads in a row.
    Clause,
    Barrier,
    Call,
    InlineAsm,
    /// Steps under a narrower exec mask, without a branch.
    ExecWrite,
    UniformIf,
    DivergentIf,
    UniformLoop,
    DivergentLoop,
    Waterfall,
}

/// The odds that make one pass likely to fire.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    passes: &'static [&'static str],
    /// Weights beyond the 1 that every topic has. The first topic opens most functions.
    pub(crate) favoured: &'static [(usize, Topic)],
    /// The percentage of sources that are a fresh constant or copy.
    pub(crate) moves: usize,
    /// The percentage of functions with another floating-point mode than the default.
    pub(crate) other_modes: usize,
    /// The percentage of unused values that are left unobserved.
    pub(crate) unobserved: usize,
    /// Whether the pass takes code with PHIs.
    pub(crate) phis: bool,
    /// Whether the pass runs after register allocation.
    pub(crate) allocated: bool,
    /// Whether it runs after copies and pseudo-instructions have become real ones.
    pub(crate) expanded: bool,
    /// Whether it restores the callee-saved registers.
    pub(crate) saves_registers: bool,
    /// The spills that it gets, with their weights.
    pub(crate) spills: &'static [(usize, Place)],
    /// What a target must have for the pass to do anything.
    needs: Option<Feature>,
}

use Topic::*;

const GENERAL: Profile = Profile {
    passes: &[],
    favoured: &[(12, Vector), (6, Scalar), (2, Compare), (2, Access), (2, Echo), (2, DivergentIf), (1, DivergentLoop)],
    moves: 25,
    other_modes: 20,
    unobserved: 0,
    phis: true,
    allocated: false,
    expanded: false,
    saves_registers: false,
    spills: &[],
    needs: None,
};

const PROFILES: &[Profile] = &[
    Profile {
        passes: &["si-fold-operands"],
        favoured: &[
            (22, Vector),
            (8, Scalar),
            (8, Packed),
            (18, OutputModifier),
            (6, Tied),
            (5, Matrix),
            (4, Tuple),
            (4, Frame),
            (3, Compare),
            (3, CrossLane),
            (2, Physical),
            (2, Subword),
            (8, Accumulators),
            (4, Broadcast),
            (5, DivergentLoop),
        ],
        moves: 55,
        other_modes: 50,
        ..GENERAL
    },
    Profile {
        passes: &["si-load-store-opt"],
        favoured: &[(90, Neighbours), (20, Addresses), (6, Access)],
        moves: 8,
        ..GENERAL
    },
    Profile { passes: &["gcn-dpp-combine"], favoured: &[(100, Dpp), (6, Vector), (2, ExecWrite)], moves: 8, ..GENERAL },
    Profile {
        passes: &["machine-cse"],
        favoured: &[
            (50, Echo),
            (8, Vector),
            (5, Scalar),
            (14, Compare),
            (3, CrossLane),
            (3, Dpp),
            (4, ExecWrite),
            (3, DivergentIf),
            (12, DivergentLoop),
            (2, Physical),
        ],
        moves: 8,
        ..GENERAL
    },
    Profile {
        passes: &["early-machinelicm", "machinelicm"],
        favoured: &[
            (14, DivergentLoop),
            (10, UniformLoop),
            (16, Vector),
            (8, Scalar),
            (6, CrossLane),
            (5, Compare),
            (5, Access),
        ],
        ..GENERAL
    },
    Profile {
        passes: &["detect-dead-lanes", "dead-mi-elimination"],
        favoured: &[
            (40, Tuple),
            (6, Vector),
            (4, Scalar),
            (4, Physical),
            (3, UniformIf),
            (3, UniformLoop),
            (2, DivergentIf),
        ],
        unobserved: 35,
        ..GENERAL
    },
    Profile {
        passes: &["livevars"],
        favoured: &[
            (25, Physical),
            (8, Vector),
            (6, Scalar),
            (4, Tuple),
            (3, UniformIf),
            (3, UniformLoop),
            (3, DivergentIf),
        ],
        unobserved: 20,
        ..GENERAL
    },
    Profile {
        passes: &["si-opt-vgpr-liverange"],
        favoured: &[(25, DivergentIf), (6, Waterfall), (25, Vector), (14, CrossLane), (3, Dpp), (3, Access)],
        moves: 8,
        ..GENERAL
    },
    Profile {
        passes: &["phi-node-elimination", "machine-sink"],
        favoured: &[
            (12, DivergentIf),
            (8, UniformIf),
            (6, DivergentLoop),
            (4, UniformLoop),
            (16, Vector),
            (6, Scalar),
            (3, Compare),
        ],
        ..GENERAL
    },
    Profile {
        passes: &["twoaddressinstruction"],
        favoured: &[(50, Tied), (12, Tuple), (6, Vector), (5, Matrix), (4, Dpp), (3, Scalar), (2, ExecWrite)],
        moves: 35,
        phis: false,
        ..GENERAL
    },
    Profile {
        passes: &["si-peephole-sdwa"],
        favoured: &[(80, Subword), (10, Vector)],
        moves: 10,
        needs: Some(Feature::Sdwa),
        ..GENERAL
    },
    Profile {
        passes: &["si-shrink-instructions", "peephole-opt"],
        favoured: &[(40, Vector), (12, Scalar), (8, Tied), (6, Compare), (4, Tuple), (3, Physical)],
        moves: 45,
        ..GENERAL
    },
    Profile {
        passes: &["si-pre-emit-peephole"],
        favoured: &[(25, UniformIf), (25, ExecWrite), (8, Scalar), (8, Vector), (4, Packed), (4, Access)],
        phis: false,
        allocated: true,
        expanded: true,
        ..GENERAL
    },
    Profile {
        passes: &["si-optimize-exec-masking", "si-post-ra-bundler"],
        favoured: &[(30, ExecWrite), (8, Scalar), (8, Vector), (4, Compare), (4, Access)],
        phis: false,
        allocated: true,
        ..GENERAL
    },
    Profile {
        passes: &["postrapseudos", "machine-cp"],
        favoured: &[(12, Vector), (6, Scalar), (6, Broadcast), (4, Access), (4, ExecWrite), (3, Matrix)],
        moves: 70,
        phis: false,
        allocated: true,
        ..GENERAL
    },
    Profile {
        passes: &["prologepilog"],
        favoured: &[(15, Frame), (40, FrameOperand), (40, Spill), (10, Scalar), (8, Call), (4, Vector), (4, Compare)],
        saves_registers: true,
        spills: &[(6, Place::Vector), (2, Place::Scalar), (1, Place::Lane)],
        phis: false,
        allocated: true,
        ..GENERAL
    },
    Profile {
        passes: &["si-lower-sgpr-spills"],
        favoured: &[(60, Spill), (10, Scalar), (10, UniformIf), (8, UniformLoop), (6, Call), (4, DivergentLoop)],
        saves_registers: true,
        spills: &[(1, Place::Scalar)],
        phis: false,
        allocated: true,
        ..GENERAL
    },
    Profile {
        passes: &["si-memory-legalizer"],
        favoured: &[(40, Access), (12, Neighbours), (10, Vector), (4, Scalar), (4, Barrier)],
        moves: 8,
        phis: false,
        allocated: true,
        ..GENERAL
    },
    Profile {
        passes: &["si-insert-waitcnts"],
        favoured: &[
            (30, Access),
            (20, PendingLoads),
            (12, Neighbours),
            (10, Vector),
            (8, UniformIf),
            (6, UniformLoop),
            (4, Scalar),
            (4, Barrier),
        ],
        moves: 8,
        expanded: true,
        phis: false,
        allocated: true,
        ..GENERAL
    },
    Profile {
        passes: &["post-RA-hazard-rec"],
        favoured: &[
            (16, Vector),
            (12, Matrix),
            (8, CrossLane),
            (8, Dpp),
            (8, Access),
            (6, Subword),
            (6, Compare),
            (4, ExecWrite),
            (24, DistantUse),
            (8, Clause),
            (6, UniformIf),
        ],
        moves: 8,
        expanded: true,
        phis: false,
        allocated: true,
        ..GENERAL
    },
];

impl Profile {
    /// One pass for each profile.
    pub fn passes() -> impl Iterator<Item = &'static str> {
        PROFILES.iter().map(|profile| profile.passes[0])
    }

    /// The profile for a pass, by its `llc` name. A pass without one of its own gets an even mix.
    pub fn for_pass(pass: &str) -> &'static Self {
        PROFILES.iter().find(|profile| profile.passes.contains(&pass)).unwrap_or(&GENERAL)
    }

    /// Whether its pass can change code for `target`.
    pub fn suits(&self, target: Target) -> bool {
        self.needs.is_none_or(|feature| target.has(feature))
    }

    /// Whether code may still have frame objects, which allocation leaves and `prologepilog` takes.
    pub(crate) fn has_frames(&self) -> bool {
        !self.allocated || !self.spills.is_empty()
    }

    /// The profile for passes that run in a row. It has the odds of the pass at `index`, counted round, and gives a form of
    /// code that the first accepts.
    pub fn for_pipeline(passes: &[&str], index: usize) -> Self {
        let form = passes.first().map_or(&GENERAL, |first| Self::for_pass(first));
        let leaves_ssa = passes.iter().find(|&&pass| pass == "phi-node-elimination" || !Self::for_pass(pass).phis);
        let phis = leaves_ssa.is_none_or(|pass| Self::for_pass(pass).phis);
        let odds = passes.get(index % passes.len().max(1)).map_or(&GENERAL, |pass| Self::for_pass(pass));
        let saves_registers = passes.iter().any(|pass| Self::for_pass(pass).saves_registers);
        Self { phis, allocated: form.allocated, expanded: form.expanded, saves_registers, ..*odds }
    }
}
