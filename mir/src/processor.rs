//! The processors that llc knows, in groups that share their features.

use crate::Feature::{self, *};
use crate::Generation;

/// Processors that differ in nothing that is modelled.
pub(crate) struct Group {
    pub names: &'static [&'static str],
    pub generation: Generation,
    pub features: u128,
}

const fn with(base: u128, more: &[Feature]) -> u128 {
    base | Feature::set(more)
}

const fn without(base: u128, fewer: &[Feature]) -> u128 {
    base & !Feature::set(fewer)
}

const XNACK: u128 = Feature::set(&[XnackSupport, Xnack]);
const ECC: u128 = Feature::set(&[SramEccSupport, SramEcc]);

const GFX6: u128 = Feature::set(&[MadMacF32, Gds]);
const GFX7: u128 = with(GFX6, &[FlatAddressSpace, UnalignedBufferAccess]);
const SINCE_GFX8: u128 = Feature::set(&[FlatAddressSpace, UnalignedBufferAccess, Insts16Bit, Dpp, Inv2Pi, IntClamp]);
const GFX8: u128 = with(SINCE_GFX8 | GFX6, &[Sdwa, SdwaMac, SdwaCompareModifiers]);
const SINCE_GFX9: u128 = with(
    SINCE_GFX8,
    &[GlobalInsts, ScratchInsts, FlatOffsets, UnalignedDsAccess, UnalignedScratchAccess, Vop3p, AddNoCarry],
);
const FULL_SDWA: u128 = Feature::set(&[Sdwa, SdwaOmod, SdwaScalar, SdwaSdst]);
const GFX9: u128 = with(SINCE_GFX9 | GFX6 | FULL_SDWA | XNACK, &[NegativeScratchOffsetBug]);
const GFX906: u128 = with(GFX9 | ECC, &[FmaMix, DlInsts]);
const GFX90A: u128 = with(without(GFX906, &[Gds]), &[Gfx90aInsts, Mai, AlignedVgprs, Dpp64, PackedF32, FmacF64]);
const GFX942: u128 = with(without(GFX90A, &[MadMacF32]), &[Gfx940Insts, ArchitectedFlatScratch]);
const SINCE_GFX10: u128 = with(SINCE_GFX9, &[Dpp8, Vop3Literal, NoSdstCmpx, DlInsts, NsaEncoding, FmaMix]);
const GFX101: u128 = with(
    SINCE_GFX10 | GFX6 | FULL_SDWA | XNACK,
    &[FlatSegmentOffsetBug, NegativeUnalignedScratchOffsetBug, LdsMisalignedBug],
);
const SINCE_GFX11: u128 = with(SINCE_GFX10, &[Gfx103Insts, True16, ArchitectedFlatScratch]);
const GFX11: u128 = with(SINCE_GFX11, &[Gds, RealTrue16]);
const GFX12: u128 = with(SINCE_GFX11, &[DppSrc1Sgpr, SaluFloat, ScalarDwordx3Loads, RestrictedSoffset]);
const GFX1250: u128 = with(
    without(GFX12 | XNACK | ECC, &[NsaEncoding]),
    &[Gfx1250Insts, AlignedVgprs, PackedF32, FmacF64, Literals64Bit],
) | Feature::set(&[VgprWindows, GloballyAddressableScratch, WideBufferResource, Clusters]);

const fn group(generation: Generation, features: u128, names: &'static [&'static str]) -> Group {
    Group { names, generation, features }
}

pub(crate) const GROUPS: &[Group] = {
    use Generation::*;
    &[
        group(Gfx6, Gds.bit(), &["generic"]),
        group(Gfx7, Feature::set(&[FlatAddressSpace, Gds]), &["generic-hsa"]),
        group(Gfx6, GFX6, &["gfx600", "gfx601", "gfx602", "tahiti", "pitcairn", "verde", "hainan", "oland"]),
        group(Gfx7, GFX7, &["gfx700", "gfx701", "gfx702", "gfx703", "gfx704", "gfx705"]),
        group(Gfx7, GFX7, &["kaveri", "hawaii", "kabini", "mullins", "bonaire"]),
        group(Gfx8, with(GFX8 | XNACK, &[UnpackedD16]), &["gfx801", "carrizo"]),
        group(Gfx8, with(GFX8, &[UnpackedD16]), &["gfx802", "gfx803", "gfx805"]),
        group(Gfx8, with(GFX8, &[UnpackedD16]), &["iceland", "tonga", "fiji", "polaris10", "polaris11", "tongapro"]),
        group(Gfx8, GFX8 | XNACK, &["gfx810", "stoney"]),
        group(Gfx9, GFX9, &["gfx9-generic"]),
        group(Gfx9, with(GFX9, &[MadMix]), &["gfx900", "gfx902", "gfx909", "gfx90c"]),
        group(Gfx9, with(GFX9, &[FmaMix]), &["gfx904"]),
        group(Gfx9, GFX906, &["gfx906"]),
        group(Gfx9, with(GFX906, &[Mai, MfmaInlineLiteralBug]), &["gfx908"]),
        group(Gfx9, GFX90A, &["gfx90a"]),
        group(Gfx9, GFX942, &["gfx940", "gfx941", "gfx942", "gfx9-4-generic"]),
        group(Gfx9, with(GFX942, &[Gfx950Insts]), &["gfx950"]),
        group(Gfx10, GFX101, &["gfx1010", "gfx1011", "gfx1012", "gfx1013", "gfx10-1-generic"]),
        group(
            Gfx10,
            with(SINCE_GFX10 | FULL_SDWA, &[Gfx103Insts, Gds]),
            &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036", "gfx10-3-generic"],
        ),
        group(Gfx11, GFX11, &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx11-generic"]),
        group(Gfx11, with(GFX11, &[DppSrc1Sgpr, SaluFloat]), &["gfx1150", "gfx1151", "gfx1152", "gfx1153"]),
        group(Gfx12, GFX12, &["gfx1200", "gfx1201", "gfx12-generic"]),
        group(Gfx12, with(GFX1250, &[SetregVgprMsbBug]), &["gfx1250"]),
        group(Gfx12, with(GFX1250, &[Dpp64]), &["gfx1251"]),
    ]
};
