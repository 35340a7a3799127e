//! The subtarget features that change what is legal or what an instruction means.

macro_rules! features {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// A subtarget feature. [`Feature::name`] is LLVM's name for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Feature {
            $($(#[$doc])* $variant,)*
        }

        impl Feature {
            /// Every feature.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name as `-mattr` takes it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

features! {
    /// The instructions of gfx90a, which later CDNA processors have too.
    Gfx90aInsts = "gfx90a-insts",
    /// The instructions of gfx942, which gfx950 has too.
    Gfx940Insts = "gfx940-insts",
    /// The instructions of gfx950.
    Gfx950Insts = "gfx950-insts",
    /// The instructions of gfx10.3, which later generations have too.
    Gfx103Insts = "gfx10-3-insts",
    /// The instructions of gfx1250.
    Gfx1250Insts = "gfx1250-insts",
    /// 16-bit arithmetic.
    Insts16Bit = "16-bit-insts",
    /// AGPRs and MFMA.
    Mai = "mai-insts",
    /// Tuples of VGPRs and AGPRs start at even registers.
    AlignedVgprs = "vgpr-align2",
    /// Instructions can name either half of a VGPR.
    True16 = "true16",
    /// The compiler uses 16-bit registers, and so the `_t16` opcodes in place of `_fake16`.
    RealTrue16 = "real-true16",
    /// Flat addresses.
    FlatAddressSpace = "flat-address-space",
    /// `GLOBAL_` instructions.
    GlobalInsts = "flat-global-insts",
    /// `SCRATCH_` instructions.
    ScratchInsts = "flat-scratch-insts",
    /// Flat instructions have an offset field.
    FlatOffsets = "flat-inst-offsets",
    /// The hardware sets up the scratch base.
    ArchitectedFlatScratch = "architected-flat-scratch",
    /// The compiler is asked to reach the stack by `SCRATCH_` instructions. See [`crate::Target::uses_flat_scratch`].
    EnableFlatScratch = "enable-flat-scratch",
    /// The offset field of `FLAT_` instructions must be 0.
    FlatSegmentOffsetBug = "flat-segment-offset-bug",
    /// A scratch offset beside a scalar base must not be negative.
    NegativeScratchOffsetBug = "negative-scratch-offset-bug",
    /// A negative scratch offset must be a multiple of 4.
    NegativeUnalignedScratchOffsetBug = "negative-unaligned-scratch-offset-bug",
    /// Unaligned accesses are switched on, where the hardware has them.
    UnalignedAccessMode = "unaligned-access-mode",
    /// The hardware has unaligned global and buffer accesses.
    UnalignedBufferAccess = "unaligned-buffer-access",
    /// The hardware has unaligned LDS accesses.
    UnalignedDsAccess = "unaligned-ds-access",
    /// The hardware has unaligned scratch accesses.
    UnalignedScratchAccess = "unaligned-scratch-access",
    /// Wide LDS accesses must be aligned in workgroup-processor mode.
    LdsMisalignedBug = "lds-misaligned-bug",
    /// Each 16-bit component of a d16 access takes a whole register.
    UnpackedD16 = "unpacked-d16-vmem",
    /// Memory may have error correction, so that a d16 load need not keep the other half of its register.
    SramEccSupport = "sramecc-support",
    /// Error correction is not ruled out.
    SramEcc = "sramecc",
    /// Memory instructions may be replayed after a page fault.
    XnackSupport = "xnack-support",
    /// Replay is not ruled out.
    Xnack = "xnack",
    /// DPP.
    Dpp = "dpp",
    /// DPP8.
    Dpp8 = "dpp8",
    /// DPP on 64-bit operations.
    Dpp64 = "dpp-64bit",
    /// The second source of a DPP instruction may be scalar.
    DppSrc1Sgpr = "dpp-src1-sgpr",
    /// SDWA.
    Sdwa = "sdwa",
    /// SDWA forms of `V_MAC`.
    SdwaMac = "sdwa-mav",
    /// SDWA with an output modifier.
    SdwaOmod = "sdwa-omod",
    /// SDWA compares with clamp.
    SdwaCompareModifiers = "sdwa-out-mods-vopc",
    /// SDWA with scalar sources and inline constants.
    SdwaScalar = "sdwa-scalar",
    /// SDWA compares that write any scalar register.
    SdwaSdst = "sdwa-sdst",
    /// VOP3 instructions may carry a literal.
    Vop3Literal = "vop3-literal",
    /// Literals of 64 bits.
    Literals64Bit = "64-bit-literals",
    /// Packed instructions.
    Vop3p = "vop3p",
    /// Packed f32 instructions.
    PackedF32 = "packed-fp32-ops",
    /// 1/(2 pi) is an inline constant.
    Inv2Pi = "inv-2pi-inline-imm",
    /// Vector additions that write no carry.
    AddNoCarry = "add-no-carry-insts",
    /// Integer instructions saturate on `clamp`.
    IntClamp = "int-clamp-insts",
    /// `V_MAD_F32` and `V_MAC_F32`.
    MadMacF32 = "mad-mac-f32-insts",
    /// `V_FMAC_F32` and `V_XNOR_B32`.
    DlInsts = "dl-insts",
    /// `V_FMAC_F64`.
    FmacF64 = "fmacf64-inst",
    /// `V_MAD_MIX`.
    MadMix = "mad-mix-insts",
    /// `V_FMA_MIX`.
    FmaMix = "fma-mix-insts",
    /// The accumulator of an MFMA must not be an inline constant.
    MfmaInlineLiteralBug = "mfma-inline-literal-bug",
    /// Scalar floating point.
    SaluFloat = "salu-float",
    /// Scalar loads of three dwords.
    ScalarDwordx3Loads = "scalar-dwordx3-loads",
    /// A buffer's scalar offset must be a register.
    RestrictedSoffset = "restricted-soffset",
    /// `V_CMPX` writes only EXEC.
    NoSdstCmpx = "no-sdst-cmpx",
    /// Image addresses in registers that are not adjacent.
    NsaEncoding = "nsa-encoding",
    /// GDS.
    Gds = "gds",
    /// The user allows an LDS offset beside a base that may be negative.
    UnsafeDsOffsetFolding = "unsafe-ds-offset-folding",
    /// The user does not need exact bounds checks on buffers.
    RelaxedBufferBounds = "relaxed-buffer-oob-mode",
    /// A wave has up to 1024 VGPRs, and MODE says which 256 of them each operand can name.
    VgprWindows = "1024-addressable-vgprs",
    /// Every `S_SETREG` of MODE also writes the bits that select those VGPRs.
    SetregVgprMsbBug = "setreg-vgpr-msb-fixup",
    /// A flat address in scratch names the wave and the lane.
    GloballyAddressableScratch = "globally-addressable-scratch",
    /// A buffer's descriptor has a base of 57 bits and a size of 45.
    WideBufferResource = "45-bit-num-records-buffer-resource",
    /// Workgroups may be launched in clusters.
    Clusters = "clusters",
}

impl Feature {
    pub(crate) const fn bit(self) -> u128 {
        1 << self as u32
    }

    pub(crate) const fn set(features: &[Self]) -> u128 {
        let (mut bits, mut index) = (0, 0);
        while index < features.len() {
            bits |= features[index].bit();
            index += 1;
        }
        bits
    }
}
