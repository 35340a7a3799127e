//! What is known of llc's passes by name.

use clap::ValueEnum;

use crate::stage::Stage;

/// The passes that are checked unless others are named, in the order in which llc first runs them.
pub const DEFAULT_PASSES: [&str; 11] = [
    "dead-mi-elimination",
    "early-machinelicm",
    "machine-cse",
    "si-fold-operands",
    "gcn-dpp-combine",
    "si-load-store-opt",
    "detect-dead-lanes",
    "livevars",
    "si-opt-vgpr-liverange",
    "phi-node-elimination",
    "twoaddressinstruction",
];

/// Whether a pass ends instruction selection, by SelectionDAG or GlobalISel. A pipeline that may fall back has both.
pub(super) fn is_selector(pass: &str) -> bool {
    matches!(pass, "amdgpu-isel" | "instruction-select")
}

/// The passes that follow instruction selection, or all if it is not among them.
pub(super) fn after_selection(passes: &[String]) -> &[String] {
    passes.rsplit(|pass| is_selector(pass)).next().unwrap_or_default()
}

/// The passes that allocate registers. The first of them ends `all`.
const ALLOCATORS: [&str; 3] = ["greedy", "regallocfast", "regallocbasic"];

/// What llc lists among its passes, although it only computes or prints something.
const ANALYSES: &[&str] = &[
    "DummyCGSCCPass",
    "PrintMIRPreparePass",
    "RegUsageInfoCollector",
    "aa",
    "amdgpu-resource-usage",
    "basic-aa",
    "basiccg",
    "domtree",
    "edge-bundles",
    "free-machine-function",
    "lazy-machine-block-freq",
    "livedebugvars",
    "liveintervals",
    "liveregmatrix",
    "livestacks",
    "loops",
    "machine-block-freq",
    "machine-cycles",
    "machine-loops",
    "machine-opt-remark-emitter",
    "machine-trace-metrics",
    "machine-uniformity",
    "machinedomtree",
    "machinepostdomtree",
    "machineverifier",
    "reg-usage-collector",
    "slotindexes",
    "spill-code-placement",
    "stack-frame-layout",
    "virtregmap",
    // Those that come only before the end of selection.
    "amdgpu-aa",
    "amdgpu-aa-wrapper",
    "amdgpu-argument-reg-usage-info",
    "assumption-cache-tracker",
    "block-freq",
    "branch-prob",
    "collector-metadata",
    "cseinfo",
    "cycles",
    "debug-ata",
    "demanded-bits",
    "domfrontier",
    "external-aa",
    "gisel-known-bits",
    "iv-users",
    "lazy-block-freq",
    "lazy-branch-prob",
    "lazy-value-info",
    "lcssa-verification",
    "libcall-lowering-info",
    "machine-branch-prob",
    "machinemoduleinfo",
    "memdep",
    "memoryssa",
    "opt-remark-emitter",
    "postdomtree",
    "profile-summary-info",
    "reg-usage-info",
    "regalloc-evict",
    "regalloc-priority",
    "regions",
    "runtime-library-info",
    "scalar-evolution",
    "scoped-noalias-aa",
    "targetlibinfo",
    "targetpassconfig",
    "tbaa",
    "tti",
    "uniformity",
];

/// Whether a pass may change the code. A pass that is new to us may.
pub(crate) fn is_transform(pass: &str) -> bool {
    pass != "none"
        && !ANALYSES.contains(&pass)
        && !["require<", "verify", "print", "invalidate<"].iter().any(|word| pass.starts_with(word))
}

/// The position of the first pass of register allocation, or the end.
pub(super) fn allocation_start(passes: &[String]) -> usize {
    passes.iter().position(|pass| ALLOCATORS.contains(&pass.as_str())).unwrap_or(passes.len())
}

/// The position after the last pass of register allocation, or the end.
pub(super) fn allocation_end(passes: &[String]) -> usize {
    passes.iter().rposition(|pass| ends_assignment(pass)).map_or(passes.len(), |last| last + 1)
}

fn ends_assignment(pass: &str) -> bool {
    matches!(pass, "virtregrewriter" | "regallocfast")
}

/// The last position up to `position` at which MIR holds all of llc's state. From an allocator to the rewriter it does
/// not: the registers that were chosen are in a map of their own.
pub(super) fn assignment_start(passes: &[String], position: usize) -> usize {
    let last = passes[..position].iter().rposition(|pass| ends_assignment(pass) || ALLOCATORS.contains(&pass.as_str()));
    last.filter(|&at| !ends_assignment(&passes[at])).unwrap_or(position)
}

/// The position of the first pass of instruction selection, or the end.
pub(super) fn selection_start(passes: &[String]) -> usize {
    passes.iter().position(|pass| pass == "irtranslator" || is_selector(pass)).unwrap_or(passes.len())
}

/// The word for all passes up to register allocation.
pub(crate) const ALL: &str = "all";

/// Which passes are checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    /// [`DEFAULT_PASSES`].
    Default,
    /// Every machine pass from the end of instruction selection up to register allocation.
    All,
    /// These. Among them `all` stands for those of [`Self::All`].
    Named(Vec<String>),
}

impl Selection {
    /// What `--passes` means.
    pub fn new(names: &[String]) -> Self {
        match names {
            [] => Self::Default,
            _ if names.iter().all(|name| name == ALL) => Self::All,
            _ => Self::Named(names.into()),
        }
    }

    /// The stages that it names, if it names nothing else and some of them lie after selection.
    pub(crate) fn stages(&self) -> Option<Vec<Stage>> {
        let Self::Named(names) = self else { return None };
        let stages: Option<Vec<_>> = names.iter().map(|name| Stage::from_str(name, false).ok()).collect();
        stages.filter(|stages| stages.iter().any(|&it| it > Stage::Selection))
    }

    pub(super) fn takes(&self, pass: &str, is_before_allocation: bool) -> bool {
        match self {
            Self::Default => is_before_allocation && DEFAULT_PASSES.contains(&pass),
            Self::All => is_before_allocation,
            Self::Named(names) => names.iter().any(|name| name == pass || name == ALL && is_before_allocation),
        }
    }
}
