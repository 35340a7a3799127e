//! The stages of a compile, and where each of llc's machine passes stands among them.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use serde::Serialize;

/// A part of the way from llc's input to its object code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stage {
    /// From llc's input to the IR that selection takes.
    Ir,
    /// Up to the end of `finalize-isel`.
    Selection,
    /// Up to register allocation.
    Virtual,
    /// Up to the last `virtregrewriter`, or the last run of the fast allocator.
    Allocation,
    /// Up to the last machine pass, as far as what the code computes.
    Late,
    /// What finished code owes.
    Final,
}

/// What stands in place of a pass for all of llc, from its input to its last MIR.
pub(crate) const WHOLE_COMPILE: &str = "llc";

/// The machine passes of LLVM 13 to 22, in the order in which they run. A compile has its own list; this one serves
/// where only a name is known.
const PASSES: [(Stage, &str); 4] = [
    (
        Stage::Selection,
        "amdgpu-isel irtranslator amdgpu-prelegalizer-combiner localizer legalizer amdgpu-postlegalizer-combiner \
         amdgpu-global-isel-divergence-lowering regbankselect amdgpu-regbankselect amdgpu-regbanklegalize \
         amdgpu-regbank-combiner instruction-select reset-machine-function si-fix-sgpr-copies si-i1-copies finalize-isel",
    ),
    (
        Stage::Virtual,
        "early-tailduplication opt-phis stack-coloring localstackalloc dead-mi-elimination early-ifcvt machine-combiner \
         early-machinelicm machine-cse machine-sink peephole-opt si-fold-operands gcn-dpp-combine si-load-store-opt \
         si-peephole-sdwa si-shrink-instructions reg-usage-propagation amdgpu-prepare-agpr-alloc detect-dead-lanes \
         init-undef processimpdefs unreachable-mbb-elimination livevars si-opt-vgpr-liverange phi-node-elimination \
         si-lower-control-flow twoaddressinstruction register-coalescer simple-register-coalescing \
         rename-independent-subregs rewrite-partial-reg-uses amdgpu-rewrite-partial-reg-uses machine-scheduler \
         amdgpu-pre-ra-optimizations si-wqm si-optimize-exec-masking-pre-ra si-form-memory-clauses \
         amdgpu-pre-ra-long-branch-reg",
    ),
    (
        Stage::Allocation,
        "greedy regallocfast regallocbasic si-lower-sgpr-spills si-pre-allocate-wwm-regs si-lower-wwm-copies \
         amdgpu-reserve-wwm-regs amdgpu-nsa-reassign amdgpu-rewrite-agpr-copy-mfma virtregrewriter",
    ),
    (
        Stage::Late,
        "amdgpu-mark-last-scratch-load stack-slot-coloring machine-cp machinelicm si-fix-vgpr-copies \
         si-optimize-exec-masking removeredundantdebugvalues fixup-statepoint-caller-saved postra-machine-sink \
         shrink-wrap prologepilog machine-latecleanup branch-folder tailduplication postrapseudos si-shrink-instructions \
         si-post-ra-bundler postmisched post-RA-sched gc-analysis block-placement fentry-insert xray-instrumentation \
         patchable-function gcn-create-vopd si-memory-legalizer si-insert-waitcnts si-mode-register \
         si-insert-hard-clauses si-late-branch-lowering amdgpu-set-wave-priority si-pre-emit-peephole \
         post-RA-hazard-rec amdgpu-wait-sgpr-hazards amdgpu-lower-vgpr-encoding amdgpu-insert-single-use-vdst \
         amdgpu-insert-delay-alu release-vgprs branch-relaxation funclet-layout remove-loads-into-fake-uses \
         stackmap-liveness livedebugvalues machine-sanmd amdgpu-preload-kern-arg-prolog",
    ),
];

/// Each known pass with its stage, in the order of the pipeline.
pub(crate) fn known_passes() -> impl Iterator<Item = (Stage, &'static str)> {
    static ALL: LazyLock<Vec<(Stage, &str)>> = LazyLock::new(|| {
        PASSES.into_iter().flat_map(|(stage, names)| names.split(' ').map(move |name| (stage, name))).collect()
    });
    ALL.iter().copied()
}

/// Where a pass first stands among the known ones.
pub(crate) fn known_position(name: &str) -> Option<usize> {
    static BY_NAME: LazyLock<HashMap<&str, usize>> = LazyLock::new(|| {
        let all: Vec<_> = known_passes().map(|it| it.1).zip(0..).collect();
        all.into_iter().rev().collect()
    });
    BY_NAME.get(name).or_else(|| BY_NAME.get(known_pass(name)?)).copied()
}

/// The name that `-stop-after` has for a known pass. The two pass managers mostly differ in dashes and capitals.
pub(crate) fn known_pass(name: &str) -> Option<&'static str> {
    fn letters(name: &str) -> String {
        name.replace('-', "").to_ascii_lowercase()
    }
    static BY_LETTERS: LazyLock<HashMap<String, &str>> =
        LazyLock::new(|| known_passes().map(|(_, known)| (letters(known), known)).collect());
    BY_LETTERS.get(&letters(name.split('<').next().unwrap_or(name))).copied()
}

impl Stage {
    /// The stage of a pass that runs by itself. Where its name leaves that open, its input decides.
    pub fn of_pass(pass: &str, has_virtual_registers: bool) -> Self {
        let known = known_pass(pass);
        let stages: Vec<_> = known_passes().filter(|it| Some(it.1) == known).collect();
        match stages[..] {
            [(stage, _)] => stage,
            _ if has_virtual_registers => Self::Virtual,
            _ => Self::Late,
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Ir => "ir",
            Self::Selection => "selection",
            Self::Virtual => "virtual",
            Self::Allocation => "allocation",
            Self::Late => "late",
            Self::Final => "final",
        })
    }
}
