//! How a batch is compiled: its target and flags.

use std::time::Duration;

use gcn_tv_generator::Dice;
use gcn_tv_mir::{Dialect, ReadOptions, Target};

use crate::llc::{Llc, Request, Selection};

/// The limit for each check while a pass is looked for, and for llc to show that it hangs.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);

const GLOBAL_ISEL: [&str; 2] = ["-global-isel", "-global-isel-abort=0"];

const NEW_BANKS: &str = "-new-reg-bank-select";

/// Flags that take llc down paths which small functions miss, each with its odds and its first release.
const OPTIONS: [(usize, &str, u8); 5] = [
    (15, "-amdgpu-atomic-optimizer-strategy=DPP", 17),
    (8, "-amdgpu-s-branch-bits=5", 15),
    (8, "-mem-intrinsic-expand-size=8", 17),
    (5, "-amdgpu-spill-sgpr-to-vgpr=0", 15),
    (5, "-amdgpu-early-ifcvt", 15),
];

/// Targets that differ from those of every campaign in what they make of IR. Shaders need another triple.
pub(crate) fn further_targets(dialect: Dialect) -> impl Iterator<Item = Target> {
    const HSA: &str = Target::DEFAULT_TRIPLE;
    const PAL: &str = "amdgcn-amd-amdpal";
    let known_since = [
        (PAL, "gfx600", "", 15),
        (HSA, "gfx700", "", 15),
        (PAL, "gfx900", "", 15),
        (HSA, "gfx900", "+xnack,+enable-flat-scratch", 15),
        (PAL, "gfx1030", "+wavefrontsize64", 15),
        (PAL, "gfx1100", "", 16),
        (PAL, "gfx1200", "+wavefrontsize64", 18),
        (HSA, "gfx1150", "", 18),
        (HSA, "gfx950", "", 20),
        (HSA, "gfx1250", "", 22),
    ];
    let known = known_since.into_iter().filter(move |it| dialect >= Dialect(it.3));
    known.filter_map(|(triple, cpu, features, _)| Target::for_triple(triple, cpu, features).ok())
}

#[derive(Clone)]
pub(super) struct Setup {
    pub target: Target,
    pub flags: Vec<String>,
    /// Whether llc may read the IR otherwise than it is written: it upgrades old IR, and makes attributes of some flags.
    pub has_users_input: bool,
}

impl Setup {
    /// Draws flags unless some are given.
    pub fn new(target: Target, flags: Option<Vec<String>>, has_seeds: bool, llc: &Llc, dice: &mut Dice) -> Self {
        let has_users_input = has_seeds || flags.is_some();
        let flags = flags.unwrap_or_else(|| {
            let mut flags = if dice.percent(35) { GLOBAL_ISEL.to_vec() } else { Vec::new() };
            flags.extend((!flags.is_empty() && llc.dialect().0 == 22 && dice.percent(30)).then_some(NEW_BANKS));
            flags.extend(dice.pick(&[None, None, None, None, Some("-O3"), Some("-O1"), Some("-O0")]));
            flags.extend(OPTIONS.iter().filter(|it| llc.dialect().0 >= it.2 && dice.percent(it.0)).map(|it| it.1));
            flags.into_iter().map(Into::into).collect()
        });
        Self { target, flags, has_users_input }
    }

    pub fn is_global_isel(&self) -> bool {
        self.flags.iter().any(|flag| flag == GLOBAL_ISEL[0])
    }

    /// GlobalISel's old choice of register banks does not, so that many functions with branches fail for that one cause.
    pub fn follows_divergence(&self) -> bool {
        !self.is_global_isel() || self.flags.iter().any(|flag| flag == NEW_BANKS)
    }

    /// The request for a module with this text.
    pub fn request<'l>(&self, llc: &'l Llc, text: &str) -> Request<'l> {
        let mut target = ReadOptions::for_target(self.target, llc.dialect());
        target.features = target.features.filter(|features| !features.is_empty());
        // Only the check of the passes on IR can tell an array that was moved to LDS from a stray store.
        let may_promote = text.contains("amdgpu_kernel") && text.contains("alloca");
        let flags = self.flags.iter().cloned().chain(may_promote.then(|| "-disable-promote-alloca-to-lds".into()));
        Request { llc, target, flags: flags.collect(), selection: Selection::All, functions: &[], limit: PATIENCE / 20 }
    }
}
