//! The rules, by name. docs/lint.md lists them with their sources.

use std::fmt;

use serde::{Serialize, Serializer};

/// Rules that run together, and that one pass of llc establishes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RuleSet {
    /// The cache bits, waits, write-backs and invalidations of atomics, fences and volatile accesses.
    MemoryModel,
    /// Waits for the results of memory instructions.
    Waits,
    /// Wait states and other separations between two instructions.
    Hazards,
    /// gfx12's waits for writes of scalar registers.
    SgprHazards,
    /// What the kernel descriptor grants.
    Resources,
    /// The object's instructions are those of the last MIR.
    Encoding,
}

impl RuleSet {
    /// Every set, in the order in which llc establishes them.
    pub const ALL: [Self; 6] =
        [Self::MemoryModel, Self::Waits, Self::Hazards, Self::SgprHazards, Self::Resources, Self::Encoding];

    /// The pass of llc that establishes it.
    pub fn pass(self) -> &'static str {
        match self {
            Self::MemoryModel => "si-memory-legalizer",
            Self::Waits => "si-insert-waitcnts",
            Self::Hazards => "post-RA-hazard-rec",
            Self::SgprHazards => "amdgpu-wait-sgpr-hazards",
            Self::Resources => "amdgpu-resource-usage",
            Self::Encoding => "amdgpu-asm-printer",
        }
    }
}

impl fmt::Display for RuleSet {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::MemoryModel => "memory model",
            Self::Waits => "waits",
            Self::Hazards => "hazards",
            Self::SgprHazards => "SGPR hazards",
            Self::Resources => "resources",
            Self::Encoding => "encoding",
        })
    }
}

macro_rules! rules {
    ($($set:ident { $($variant:ident $name:literal $source:literal,)* })*) => {
        /// One thing that finished code owes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $($(#[doc = concat!("`", $name, "`")] $variant,)*)*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$($(Self::$variant,)*)*];

            /// The name that `--allow` takes.
            pub fn name(self) -> &'static str {
                match self { $($(Self::$variant => $name,)*)* }
            }

            /// The set that it runs in.
            pub fn set(self) -> RuleSet {
                match self { $($(Self::$variant => RuleSet::$set,)*)* }
            }

            /// Where it is laid down: a manual's section, or the function of LLVM that keeps it.
            pub fn source(self) -> &'static str {
                match self { $($(Self::$variant => $source,)*)* }
            }
        }
    };
}

rules! {
    MemoryModel {
        CacheBits "cache-bits" "AMDGPUUsage, Memory Model",
        Release "release" "AMDGPUUsage, Memory Model",
        Acquire "acquire" "AMDGPUUsage, Memory Model",
        Volatile "volatile" "AMDGPUUsage, Memory Model",
        WriteBackWait "write-back-wait" "AMDGPUUsage, Memory Model; RDNA4 5.7.1.2",
        InvalidateOrder "invalidate-order" "AMDGPUUsage, Memory Model GFX10-GFX11",
        DroppedWait "dropped-wait" "AMDGPUUsage, Memory Model",
    }
    Waits {
        ReadBeforeWait "read-before-wait" "Vega 4.4; RDNA3 5.6; RDNA4 5.7",
        WriteBeforeWait "write-before-wait" "RDNA4 5.7.1; SIInsertWaitcnts",
        SaturatedWait "saturated-wait" "SIInsertWaitcnts",
        LdsOverwrite "lds-overwrite" "SIInsertWaitcnts",
        FlatLdsWait "flat-lds-wait" "RDNA4 5.7.1.3; SIInsertWaitcnts",
        ExportSource "export-source" "RDNA4 5.7.1.5; SIInsertWaitcnts",
        LdsDmaWait "lds-dma-wait" "CDNA3 9.1.9; SIInsertWaitcnts",
        LdsDmaOvertakes "lds-dma-overtakes" "CDNA3 4.4",
        ScalarLoadStale "scalar-load-stale" "CDNA3 4.4; AMDGPUUsage, Memory Model",
        ScalarLoadOvertaken "scalar-load-overtaken" "SIInsertWaitcnts",
        ReturnWait "return-wait" "SIInsertWaitcnts",
        BarrierWait "barrier-wait" "SIInsertWaitcnts",
        LdsBarrier "lds-barrier" "CDNA3 and RDNA3, S_BARRIER",
        StoreBarrier "store-barrier" "RDNA3, S_BARRIER; AMDGPUUsage, Memory Model",
        BarrierPair "barrier-pair" "RDNA4 5.6",
        DeallocScratch "dealloc-scratch" "SIInsertWaitcnts",
        DeallocNop "dealloc-nop" "SIInsertWaitcnts",
        StaleVccz "stale-vccz" "SIInsertWaitcnts",
        ScalarStoreWriteBack "scalar-store-write-back" "SIInsertWaitcnts",
        ReplaySource "replay-source" "CDNA5 5.7; SIInsertWaitcnts, X_CNT",
        ReplayOnce "replay-once" "CDNA5 8.5; SIMemoryLegalizer",
        ExpertMode "expert-mode" "SIInsertWaitcnts, VA_VDST and VM_VSRC",
    }
    Hazards {
        Setreg "setreg" "Vega 4.5; checkGetRegHazards, checkSetRegHazards, checkRFEHazards",
        SetregPair "setreg-pair" "RDNA2 5.8",
        Vskip "vskip" "Vega 4.5",
        ZeroFlagRead "zero-flag-read" "Vega 4.5",
        LaneSelect "lane-select" "Vega 4.5; checkRWLaneHazards",
        DivFmas "div-fmas" "Vega 4.5; checkDivFMasHazards",
        StoreData "store-data" "Vega 4.5; CDNA3 4.5; checkVALUHazards",
        StoreDataOffset "store-data-offset" "llvm/llvm-project#197267",
        SmemSgpr "smem-sgpr" "checkSMRDHazards",
        VmemSgpr "vmem-sgpr" "Vega 4.5; checkVMEMHazards",
        ReplacedSgpr "replaced-sgpr" "checkVALUHazards, checkVMEMHazards, checkRWLaneHazards",
        VmemExec "vmem-exec" "checkVMEMHazards",
        M0Read "m0-read" "Vega 4.5; checkReadM0Hazards",
        M0Buffer "m0-buffer" "checkReadM0Hazards",
        DppSource "dpp-source" "Vega 4.5; checkDPPHazards",
        DppOperand "dpp-operand" "checkDPPHazards",
        DppExec "dpp-exec" "Vega 4.5; checkDPPHazards",
        ValuSgpr "valu-sgpr" "CDNA3 4.5; checkVALUHazards",
        ValuMask "valu-mask" "checkVALUHazards",
        LaneAccess "lane-access" "CDNA3 4.5; checkVALUHazards",
        PartialResult "partial-result" "CDNA3 4.5; checkVALUHazards",
        MixResult "mix-result" "CDNA3 4.5",
        TransResult "trans-result" "CDNA3 4.5; checkVALUHazards",
        Permlane "permlane" "CDNA4 4.5; checkPermlaneHazards, fixVcmpxPermlaneHazards",
        DotResult "dot-result" "CDNA3 7.5; checkMAIVALUHazards",
        DotMfma "dot-mfma" "CDNA3 7.5",
        MfmaSource "mfma-source" "CDNA3 7.5; checkMAIHazards",
        MfmaExec "mfma-exec" "CDNA3 7.5; checkMAIHazards",
        MfmaChain "mfma-chain" "CDNA3 7.5; CDNA4 7.6; checkMAIHazards",
        MfmaResult "mfma-result" "CDNA3 7.5; CDNA4 7.6; checkMAIVALUHazards",
        MfmaOverlap "mfma-overlap" "CDNA3 7.5; CDNA4 7.6",
        MfmaPasses "mfma-passes" "checkMAIHazards, checkMAIVALUHazards",
        MfmaAccumulator "mfma-accumulator" "CDNA3 7.5; checkMAIVALUHazards",
        AccvgprMove "accvgpr-move" "CDNA1 7.2; checkMAIHazards908, checkMAILdStHazards",
        Dgemm "dgemm" "checkMAIVALUHazards",
        Shift64 "shift64" "fixShift64HighRegBug",
        XnackClause "xnack-clause" "CDNA3 8.2; checkSoftClauseHazards",
        XnackSource "xnack-source" "CDNA3 8.2",
        XnackStore "xnack-store" "checkSoftClauseHazards",
        VmemScalarWrite "vmem-scalar-write" "fixVMEMtoScalarWriteHazards",
        VmemExecWrite "vmem-exec-write" "fixVMEMtoScalarWriteHazards",
        SmemVectorWrite "smem-vector-write" "fixSMEMtoVectorWriteHazards",
        VcmpxExecRead "vcmpx-exec-read" "fixVcmpxExecWARHazard",
        LdsBranchVmem "lds-branch-vmem" "fixLdsBranchVmemWARHazard",
        NsaVmem "nsa-vmem" "checkNSAtoVMEMHazard",
        AtomicDenormMode "atomic-denorm-mode" "checkFPAtomicToDenormModeHazard",
        LdsDirect "lds-direct" "RDNA3 12.2.1.2; fixLdsDirectVALUHazard, fixLdsDirectVMEMHazard",
        PartialForwarding "partial-forwarding" "fixVALUPartialForwardingHazard",
        TransUse "trans-use" "fixVALUTransUseHazard",
        MaskWrite "mask-write" "fixVALUMaskWriteHazard",
        Wmma "wmma" "RDNA4 7.12.1; fixWMMAHazards",
        ExportPriority "export-priority" "fixRequiredExportPriority",
        GetregState "getreg-state" "RDNA4 5.7.2; CDNA5 5.7.2",
        Coexecution "coexecution" "CDNA5 5.7.2, 7.12.1; fixWMMACoexecutionHazards, fixVALUTransCoexecutionHazards",
        CoexecutionSpecial "coexecution-special" "CDNA5 7.12.1; llvm/llvm-project#183573, #186269",
        DualLastVgpr "dual-last-vgpr" "llvm/llvm-project#224741",
        SetregWindow "setreg-window" "CDNA5 5.7.2",
        AsyncArrive "async-arrive" "fixDsAtomicAsyncBarrierArriveB64",
        ScratchBase "scratch-base" "fixScratchBaseForwardingHazard",
        VgprWindow "vgpr-window" "CDNA5, S_SET_VGPR_MSB",
        HardClause "hard-clause" "RDNA2 4.1.1; RDNA3 5.2; RDNA4 5.3",
        GwsWait "gws-wait" "CDNA3 11.4; RDNA3 13.4.1",
        DeallocUse "dealloc-use" "RDNA3 5.3",
        ResultOverlap "result-overlap" "LLVM's early-clobber results",
        DppConstant "dpp-constant" "RDNA3 7.7; validateDPP",
        ReturnAddress "return-address" "AMDGPUUsage, Calling Conventions",
        OffsetBug "offset-bug" "FlatSegmentOffsetBug, NegativeUnalignedScratchOffsetBug, Offset3fBug",
    }
    SgprHazards {
        SgprWrite "sgpr-write" "RDNA4 5.7; AMDGPUWaitSGPRHazards",
    }
    Resources {
        RegisterCount "register-count" "AMDGPUUsage, Kernel Descriptor",
        LdsSize "lds-size" "AMDGPUUsage, Kernel Descriptor",
        ScratchSize "scratch-size" "AMDGPUUsage, Kernel Descriptor",
        KernargSize "kernarg-size" "AMDGPUUsage, Kernel Descriptor",
        WaveSize "wave-size" "AMDGPUUsage, Kernel Descriptor",
        UserSgprs "user-sgprs" "UserSGPRInit16Bug",
        DisabledInput "disabled-input" "AMDGPUUsage, Initial Kernel Execution State",
    }
    Encoding {
        Encoding "encoding" "the last MIR",
    }
}

impl Rule {
    /// The rules that LLVM keeps, although the manuals ask less. Code that people wrote for real GPUs breaks them.
    pub const LLVM_ONLY: &[Self] = &[
        Self::SaturatedWait,
        Self::LdsOverwrite,
        Self::VmemExec,
        Self::M0Buffer,
        Self::DppOperand,
        Self::ValuMask,
        Self::XnackStore,
        Self::MfmaPasses,
        Self::ReplacedSgpr,
        Self::DeallocNop,
        Self::Dgemm,
        Self::UserSgprs,
    ];

    /// The rules that llc 22 does not keep, although a manual or a later release asks for them.
    pub const BEYOND_LLC: &[Self] = &[
        Self::StoreDataOffset,
        Self::MixResult,
        Self::DotMfma,
        Self::MfmaOverlap,
        Self::XnackSource,
        Self::VmemExecWrite,
        Self::SetregPair,
        Self::SetregWindow,
        Self::DualLastVgpr,
        Self::CoexecutionSpecial,
        Self::LdsDmaOvertakes,
    ];

    /// The rule that is called `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
