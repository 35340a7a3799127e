//! Reductions and scans over a wave, written by others, against plain sums.
//!
//! Those of ROCm's device libraries use DPP, swizzles, permutes and `V_READLANE`, and are written for waves whose first
//! lanes are the active ones. Those that LLVM makes of an atomic on one address take any EXEC: they use DPP in whole-wave
//! mode, or a loop over `V_READLANE` and `V_WRITELANE`.

use std::path::Path;

use gcn_tv_mir::{Generation, Target};

use crate::kernels::{self, NATIVE_ATOMIC, STAGES};
use crate::support::{Random, output, setting, target};

type Operation = (&'static str, fn(u32, u32) -> u32, u32);

/// Each with the name that the library has for it, and its identity.
const LIBRARY: [Operation; 4] = [
    ("add_u32", u32::wrapping_add, 0),
    ("min_i32", |a, b| (a as i32).min(b as i32) as u32, i32::MAX as u32),
    ("xor_u32", |a, b| a ^ b, 0),
    ("add_f32", |a, b| (f32::from_bits(a) + f32::from_bits(b)).to_bits(), 0),
];

/// Each with the name that `atomicrmw` has for it, and the value that memory starts with.
const ATOMIC: [Operation; 3] = [("add", u32::wrapping_add, 0), ("umax", u32::max, 0), ("xor", |a, b| a ^ b, 0)];

/// The lanes whose values a lane's result combines.
#[derive(Clone, Copy)]
enum Span {
    All,
    UpToOwn,
    BeforeOwn,
}

fn kernel(index: usize, ty: &str, call: &str) -> String {
    format!(
        "define amdgpu_kernel void @k{index}(ptr addrspace(4) %in, ptr addrspace(1) %out) {{
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           %from = getelementptr i32, ptr addrspace(4) %in, i32 %lane
           %to = getelementptr i32, ptr addrspace(1) %out, i32 %lane
           %shared = getelementptr i32, ptr addrspace(1) %out, i32 64
           %x = load {ty}, ptr addrspace(4) %from
           %y = {call}
           store {ty} %y, ptr addrspace(1) %to
           ret void
         }}\n"
    )
}

fn targets() -> Vec<Target> {
    let names = kernels::targets("gfx900 gfx1030 gfx1100+wavefrontsize64");
    names.iter().map(|name| target(name)).filter(|target| target.generation() >= Generation::Gfx8).collect()
}

/// Runs the kernels of `file`, which compute `cases` in order, under full EXEC and under `partial` ones.
fn check(
    directory: &Path,
    file: &str,
    target: Target,
    options: &[&str],
    cases: &[(Operation, Span)],
    partial: fn(&mut Random) -> u64,
) {
    let mut random = Random(3);
    for stage in STAGES {
        let compiled = kernels::compile(directory, file, target, stage, options);
        assert_eq!(compiled.len(), cases.len());
        for (code, &((name, combine, identity), span)) in compiled.iter().zip(cases) {
            for round in 0..setting("GCN_TV_CROSS_LANE_ROUNDS", 6) {
                let exec =
                    if round == 0 { u64::MAX } else { partial(&mut random) } & u64::MAX >> (64 - target.wave_size());
                // Sums of small whole numbers do not depend on their order.
                let mut value =
                    || if name.ends_with("f32") { (random.below(999) as f32).to_bits() } else { random.bits() as u32 };
                let values: [u32; 64] = std::array::from_fn(|_| value());
                let bytes =
                    kernels::run(code, &mut kernels::launch(exec, values.map(u32::to_le_bytes).as_flattened()), 260)
                        .unwrap();
                let active = || (0..64).filter(|lane| exec >> lane & 1 != 0);
                for lane in active() {
                    let end = match span {
                        Span::All => 64,
                        Span::UpToOwn => lane + 1,
                        Span::BeforeOwn => lane,
                    };
                    let sum = active().filter(|&other| other < end).map(|other| values[other]).fold(identity, combine);
                    let what =
                        format!("{} ({name}) on {} after {stage}, lane {lane} of {exec:#x}", code.name, target.cpu());
                    assert_eq!(bytes[lane * 4..][..4], sum.to_le_bytes(), "{what}");
                }
            }
        }
    }
}

#[test]
fn reductions_and_scans_of_the_device_libraries_are_sums() {
    let directory = tempfile::tempdir().unwrap();
    let debian = format!("/usr/lib/{}-linux-gnu/amdgcn/bitcode/ockl.bc", std::env::consts::ARCH);
    let library = setting("GCN_TV_OCKL", debian);
    let cases: Vec<_> =
        LIBRARY.iter().flat_map(|&it| [Span::All, Span::UpToOwn, Span::BeforeOwn].map(|span| (it, span))).collect();
    let mut text = String::from("target triple = \"amdgcn-amd-amdhsa\"\n");
    for (name, ..) in LIBRARY {
        let ty = if name.ends_with("f32") { "float" } else { "i32" };
        text +=
            &format!("declare {ty} @__ockl_wfred_{name}({ty})\ndeclare {ty} @__ockl_wfscan_{name}({ty}, i1 zeroext)\n");
    }
    for (index, ((name, ..), span)) in cases.iter().enumerate() {
        let ty = if name.ends_with("f32") { "float" } else { "i32" };
        let call = match span {
            Span::All => format!("call {ty} @__ockl_wfred_{name}({ty} %x)"),
            _ => format!("call {ty} @__ockl_wfscan_{name}({ty} %x, i1 zeroext {})", matches!(span, Span::UpToOwn)),
        };
        text += &kernel(index, ty, &call);
    }
    for target in targets() {
        let version = match target.generation() {
            Generation::Gfx8 => 8003,
            Generation::Gfx9 => 9000,
            _ => 10300,
        };
        let constants = format!(
            "@__oclc_ISA_version = addrspace(4) constant i32 {version}
             @__oclc_wavefrontsize64 = addrspace(4) constant i8 {}",
            u8::from(target.wave_size() == 64)
        );
        std::fs::write(directory.path().join("kernels.ll"), format!("{text}{constants}")).unwrap();
        output(
            directory.path(),
            "llvm-link-22",
            &["--only-needed", "--internalize", "kernels.ll", &library, "-o", "linked.bc"],
        );
        let (cpu, features) = (format!("-mcpu={}", target.cpu()), format!("-mattr={}", target.mattr()));
        output(
            directory.path(),
            "opt-22",
            &["-O2", "-inline-threshold=9999", &cpu, &features, "linked.bc", "-o", "inlined.bc"],
        );
        check(directory.path(), "inlined.bc", target, &[], &cases, |random| u64::MAX >> random.below(64));
    }
}

#[test]
fn scans_of_the_atomic_optimizer_are_sums() {
    let directory = tempfile::tempdir().unwrap();
    let call = |name| format!("atomicrmw {name} ptr addrspace(1) %shared, i32 %x {NATIVE_ATOMIC}");
    let kernels: Vec<_> =
        ATOMIC.iter().enumerate().map(|(index, (name, ..))| kernel(index, "i32", &call(name))).collect();
    std::fs::write(directory.path().join("kernels.ll"), kernels.concat()).unwrap();
    let sparse = |random: &mut Random| random.bits() & (random.bits() | random.integer(64)) | 1 << random.below(32);
    for target in targets() {
        for strategy in ["DPP", "Iterative"] {
            let option = format!("-amdgpu-atomic-optimizer-strategy={strategy}");
            check(directory.path(), "kernels.ll", target, &[&option], &ATOMIC.map(|it| (it, Span::BeforeOwn)), sparse);
        }
    }
}
