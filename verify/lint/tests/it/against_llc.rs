//! Random sequences of instructions go through llc's passes for waits and hazards. What comes out must be accepted, and
//! nearly all that llc added must be missed when it is taken away. Whatever is accepted must survive late delivery.

use gcn_tv_lint::read::instructions;
use gcn_tv_lint::trial::{late_delivery, mutations};
use gcn_tv_lint::{Options, Rule, RuleSet, lint};
use gcn_tv_mir::{Encoding, Function, MemFlags, MemOperand, Module, Target};

use crate::{llc, read_mir};

/// `V4` stands for a random tuple of four VGPRs, `S1` and `A16` likewise, and `M` for a lane mask. A target takes the
/// lines that it has.
const LINES: &str = "v_add_f32_e32 V1, V1, V1
v_add_f32_e32 V1, S1, V1
v_exp_f32_e32 V1, V1
v_fma_f64 V2, V2, V2, V2
v_cmp_eq_u32_e64 M, V1, V1
v_cmp_eq_u32_e32 VCC, V1, V1
v_cmpx_eq_u32_e32 vcc, V1, V1
v_cmpx_eq_u32_e32 V1, V1
v_cndmask_b32_e64 V1, V1, V1, M
v_cndmask_b32_e32 V1, V1, V1, VCC
v_div_fmas_f32 V1, V1, V1, V1
v_readfirstlane_b32 S1, V1
v_readlane_b32 S1, V1, S1
v_writelane_b32 V1, 0, S1
v_add_f32_dpp V1, V1, V1
v_mov_b32_sdwa V1, V1 dst_sel:WORD_1 dst_unused:UNUSED_PAD
v_cvt_pk_fp8_f32 V1, V1, V1 op_sel:[0,0,1]
v_cvt_scalef32_pk_fp4_f32 V1, V1, V1, V1
v_cvt_scalef32_pk_fp4_f32 V1, V1, V1, V1 op_sel:[0,0,1,0]
v_cvt_scalef32_sr_pk_fp4_f16 V1, V1, V1, V1
v_cvt_scalef32_pk_fp8_f32 V1, V1, V1, V1 op_sel:[0,0,0,1]
v_cvt_sr_fp8_f32 V1, V1, V1 op_sel:[0,0,1,0]
v_fma_f16 V1, V1, V1, V1 op_sel:[0,0,0,1]
v_dot2c_f32_f16_e32 V1, V1, V1
v_permlane32_swap_b32_e32 V1, V1
v_permlane16_b32 V1, V1, 0, 0
v_dot2_f32_f16 V1, V1, V1, V1
v_dot4_u32_u8 V1, V1, V1, V1
v_accvgpr_read_b32 V1, A1
v_accvgpr_write_b32 A1, V1
v_mfma_f32_4x4x1f32 A4, V1, V1, A4
v_mfma_f32_4x4x4f16 A4, V2, A2, A4
v_mfma_f32_16x16x4f32 A4, V1, A1, A4
v_mfma_f32_16x16x16f16 A4, V2, V2, A4
v_mfma_f32_16x16x16f16 V4, V2, V2, V4
v_mfma_f32_16x16x4f16 A16, V2, V2, A16
v_mfma_f32_32x32x2f32 A16, V1, V1, A16
v_mfma_f32_32x32x8f16 V16, V2, V2, V16
v_mfma_f32_16x16x8_xf32 V4, V2, V2, V4
v_mfma_f32_32x32x16_bf16 V16, V4, V4, V16
v_mfma_f32_16x16x128_f8f6f4 V4, V8, V8, V4
v_mfma_f32_16x16x128_f8f6f4 V4, V4, V4, V4 cbsz:4 blgp:4
v_smfmac_f32_16x16x32_f16 V4, V2, V4, V1
v_smfmac_f32_32x32x16_f16 V16, V2, V4, V1
v_mfma_f64_4x4x4f64 V2, V2, V2, V2
v_mfma_f64_16x16x4f64 V8, V2, V2, V8
v_wmma_f32_16x16x16_f16 V8, V8, V8, V8
v_wmma_f32_16x16x16_f16 V8, V4, V4, V8
v_wmma_f32_16x16x32_f16 V8, V8, V8, V8
v_wmma_i32_16x16x64_iu8 V8, V8, V8, V8
v_wmma_f32_16x16x4_f32 V8, V2, V2, V8
v_wmma_f32_16x16x128_f8f6f4 V8, V16, V8, V8 matrix_b_fmt:MATRIX_FMT_FP4
v_wmma_f32_16x16x128_f8f6f4 V8, V8, V8, V8 matrix_a_fmt:MATRIX_FMT_FP4 matrix_b_fmt:MATRIX_FMT_FP4
v_swmmac_f32_16x16x64_f16 V8, V8, V16, V1
v_swmmac_i32_16x16x128_iu8 V8, V8, V16, V2
buffer_store_dwordx4 V4, V1, S4, 0 offen
s_buffer_load_dword S1, S4, 0x0
s_mov_b32 S1, S1
s_mov_b32 m0, S1
s_mov_b64 exec, S2
s_movrels_b32 S1, S1
s_load_dwordx2 S2, S2, 0x0
global_load_dwordx2 V2, V2, off
global_load_dword V1, V1, S2
global_store_dwordx4 V2, V4, off
global_atomic_add V1, V2, V1, off glc sc0 th:TH_ATOMIC_RETURN
flat_load_dword V1, V2
buffer_load_dword V1, V1, S4, S1 offen
image_sample V1, V1, S8, S4 dmask:0x1
ds_read_b64 V2, V1
ds_write_b32 V1, V1
exp mrt0 V1, V1, V1, V1";

const TARGETS: [(&str, &str); 13] = [
    ("gfx600", ""),
    ("gfx700", ""),
    ("gfx803", ""),
    ("gfx900", ""),
    ("gfx908", ""),
    ("gfx90a", ""),
    ("gfx942", ""),
    ("gfx950", ""),
    ("gfx1010", ""),
    ("gfx1100", ""),
    ("gfx1100", "+wavefrontsize64"),
    ("gfx1201", ""),
    ("gfx1250", ""),
];

fn with_registers(line: &str, target: Target, random: &mut fastrand::Rng) -> String {
    let operand = |word: &str| {
        let (name, comma) = word.strip_suffix(',').map_or((word, ""), |name| (name, ","));
        let name = match name {
            "M" => format!("S{}", target.wave_size() / 32),
            "VCC" => return format!("{}{comma}", if target.wave_size() == 32 { "vcc_lo" } else { "vcc" }),
            _ => name.into(),
        };
        let Some(size) = name.strip_prefix(['V', 'S', 'A']).and_then(|size| size.parse::<u32>().ok()) else {
            return word.into();
        };
        let first = random.u32(..(8 / size).max(2)) * size;
        format!("{}[{first}:{}]{comma}", name[..1].to_lowercase(), first + size - 1)
    };
    line.split(' ').map(operand).collect::<Vec<_>>().join(" ")
}

fn random_functions(target: Target, count: usize, random: &mut fastrand::Rng) -> Vec<Function> {
    let samples: Vec<_> = LINES.lines().map(|line| with_registers(line, target, random)).collect();
    let known = instructions(target, samples.iter().map(String::as_str));
    let lines: Vec<_> = LINES.lines().zip(known).filter(|(_, inst)| inst.is_some()).map(|(line, _)| line).collect();
    let text: Vec<_> =
        (0..count * 3).map(|_| with_registers(lines[random.usize(..lines.len())], target, random)).collect();
    let insts = instructions(target, text.iter().map(String::as_str));
    let function = |(number, own): (usize, &[Option<_>])| {
        let mut function = Function::new(format!("f{number}"), target);
        let block = function.new_block();
        function[block].insts = own.iter().cloned().chain(instructions(target, ["s_endpgm"])).flatten().collect();
        for inst in function[block].insts.iter_mut().filter(|inst| inst.opcode.encoding == Encoding::Image) {
            inst.memory.push(MemOperand::new(MemFlags::LOAD, Some(4), 8));
        }
        (function.abi.is_entry, function.tracks_liveness) = (true, false);
        let illegal: Vec<_> = function.insts().filter(|inst| function.fault_in(inst).is_some()).cloned().collect();
        function[block].insts.retain(|inst| !illegal.contains(inst));
        function
    };
    // llc 22 lets a sample overtake a flat load, which `ci/crashers` keeps.
    let has = |function: &Function, encoding| function.insts().any(|inst| inst.opcode.encoding == encoding);
    insts
        .chunks(3)
        .enumerate()
        .map(function)
        .filter(|it| !has(it, Encoding::Flat) || !has(it, Encoding::Image))
        .collect()
}

#[test]
fn the_rules_agree_with_llc() {
    let count = std::env::var("GCN_TV_LINT_SEQUENCES").map_or(200, |count| count.parse().unwrap());
    let (mut random, mut options) = (fastrand::Rng::with_seed(1), Options::default());
    options.sets = &[RuleSet::Waits, RuleSet::Hazards, RuleSet::SgprHazards];
    // Without memory operands llc takes a scalar load to be of other memory than any store.
    options.allowed = &[Rule::ScalarLoadOvertaken];
    let (mut alarms, mut accepted, mut tried) = (Vec::new(), Vec::new(), 0);
    for (processor, features) in TARGETS {
        let input = Module::new(random_functions(Target::new(processor, features).unwrap(), count, &mut random));
        let flags = ["-x=mir", "-run-pass=si-insert-waitcnts,post-RA-hazard-rec,amdgpu-wait-sgpr-hazards"];
        for function in read_mir(llc(&input.to_string(), processor, features, &flags)) {
            let outcome = lint(&function, &options);
            if !outcome.faults.is_empty() || outcome.unsupported.is_some() {
                alarms.push(format!("{}{outcome}\n{}", function.target, function.body()));
                continue;
            }
            assert_eq!(late_delivery(&function, 0, 100), None, "{}", function.body());
            for mutation in mutations(&function) {
                let mutant = mutation.apply(&function);
                tried += 1;
                if lint(&mutant, &options).faults.is_empty() {
                    assert!((0..8).all(|seed| late_delivery(&mutant, seed, 100).is_none()), "{}", mutant.body());
                    accepted.push(format!("accepted on {}: {mutation:?}\n{}", function.target, function.body()));
                }
            }
        }
    }
    println!("{}{} of {tried} mutants are accepted", accepted.join("\n"), accepted.len());
    assert!(alarms.is_empty(), "{}", alarms.join("\n"));
    assert!(accepted.len() * 10 < tried, "{} of {tried} mutants are accepted", accepted.len());
}

#[test]
fn late_delivery_shows_a_missing_wait() {
    let target = Target::new("gfx900", "").unwrap();
    let run = |count: u32| {
        let wait = format!("s_waitcnt vmcnt({count})");
        let lines =
            ["global_load_dword v0, v[2:3], off", "global_load_dword v1, v[2:3], off", &wait, "v_not_b32_e32 v4, v0"];
        let mut function = Function::new("f", target);
        let block = function.new_block();
        function[block].insts = instructions(target, lines).into_iter().flatten().collect();
        late_delivery(&function, 0, 100)
    };
    assert_eq!([run(1), run(2)], [None, Some(3)]);
}
