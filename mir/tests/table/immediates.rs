//! Compares what an immediate encodes to with the bytes that LLVM's machine-code layer emits for it.
//!
//! The immediates go in as MIR, through llc. What we take each to mean then goes through `llvm-mc` as a number, and
//! must give the same bytes. `LLC` lists the programs to compare with, as `PATH` does. The default is `llc-22`.

use std::env;
use std::path::Path;
use std::process::Command;

use gcn_tv_mir::{Dialect, Function, Inst, Opcode, Operand, PhysReg, RegFile, RegOperand, Role, ValueType};

use crate::target;

/// One opcode for each type of operand, with the byte at which its first source is encoded.
const PROBES: &[(&str, usize)] = &[
    ("S_MOV_B32", 0),
    ("S_MOV_B64", 0),
    ("S_ASHR_I64", 0),
    ("V_ADD_F32_e32", 0),
    ("V_ADD_F16_e32", 0),
    ("V_ADD_F16_fake16_e32", 0),
    ("V_CVT_F16_U16_e32", 0),
    ("V_FRACT_F64_e32", 0),
    ("V_CMP_LT_U64_e32", 0),
    ("V_PK_ADD_F16", 4),
    ("V_PK_ADD_U16", 4),
    ("V_PK_ADD_F32", 4),
];

fn immediates() -> Vec<i64> {
    let floats = [ValueType::F16, ValueType::F32, ValueType::F64].map(|ty| ty.inline_floats(target("gfx900")));
    let edges = [0, 1, 64, 65, -1, -16, -17, 0x7fff, 0xfff0, 0xffff, 0x1_0001, 0x3c00_3c00, 0x3c00_0000, 0x1234_5678];
    let wide = [0xffff_fff0, 0xffff_ffff, 0x8000_0000, -0x8000_0000, -0x4400, 0x4009 << 48, 1 << 32];
    floats.concat().into_iter().map(|bits| bits as i64).chain(edges).chain(wide).collect()
}

/// The bits of the inline constant with this code, by the ISA manuals.
fn inline_bits(code: u8, ty: ValueType) -> Option<u64> {
    match code {
        128..=192 => Some(u64::from(code - 128)),
        193..=208 => Some(-i64::from(code - 192) as u64),
        240..=248 => Some(ty.inline_floats(target("gfx900"))[usize::from(code - 240)]),
        _ => None,
    }
}

fn probe(opcode: Opcode, imm: i64) -> Inst {
    let operand = |spec: &gcn_tv_mir::OperandSpec| {
        let file = if spec.accepts.contains(gcn_tv_mir::Accepts::VGPR) { RegFile::Vgpr } else { RegFile::Sgpr };
        match spec.role {
            Role::Src0 => Some(Operand::Imm(imm)),
            _ => spec.takes_register().then(|| RegOperand::read(PhysReg::new(file, 4, spec.bits / 32)).into()),
        }
    };
    Inst::build_with(opcode, operand).unwrap()
}

/// The assembly and the bytes of each instruction that `command` prints for `text`.
fn listing(command: &mut Command, file: &str, text: &str) -> Vec<(String, Vec<u8>)> {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(file);
    std::fs::write(&path, text).unwrap();
    let output = command.arg(&path).output().expect("LLVM is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let bytes = |list: &str| {
        list.trim_end_matches(']').split(',').map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap()).collect()
    };
    let lines = String::from_utf8(output.stdout).unwrap();
    lines.lines().filter_map(|line| line.split_once("; encoding: [")).map(|it| (it.0.into(), bytes(it.1))).collect()
}

/// `assembly` with `bits` for its first source, if the assembler has a way to say so.
fn with_source(assembly: &str, bits: u64, ty: ValueType, is_literal: bool) -> Option<String> {
    let mut operands: Vec<_> = assembly.split(',').map(str::to_owned).collect();
    let number = match ty {
        ValueType::F64 if is_literal => (bits >> 32) as i64,
        ValueType::I16 | ValueType::F16 => Some(i64::from(bits as i32)).filter(|it| (-16..0xfff0).contains(it))?,
        _ => bits as i64,
    };
    // It takes an inline constant wherever there is one.
    if is_literal && (-16..=64).contains(&number) {
        return None;
    }
    operands[1] = number.to_string();
    Some(operands.join(",") + "\n")
}

#[test]
fn constants_are_what_llvm_emits() {
    let (mut faults, mut compared) = (Vec::new(), 0);
    for llc in env::split_paths(&env::var_os("LLC").unwrap_or("llc-22".into())) {
        let version = String::from_utf8(Command::new(&llc).arg("--version").output().unwrap().stdout).unwrap();
        let release = version.split("version ").nth(1).and_then(|rest| rest.split('.').next()?.parse().ok()).unwrap();
        for cpu in
            ["gfx700", "gfx803", "gfx90a", "gfx1030", "gfx1200"].into_iter().take(if release < 18 { 4 } else { 5 })
        {
            let mut function = Function::new("probes", target(cpu));
            (function.dialect, function.tracks_liveness) = (Dialect(release), false);
            let opcodes = PROBES.iter().filter_map(|&(name, byte)| Some((Opcode::find(name, function.dialect)?, byte)));
            let cases = opcodes
                .flat_map(|(opcode, byte)| immediates().into_iter().map(move |imm| (probe(opcode, imm), imm, byte)));
            // The verifiers of older releases refuse some immediates that are wider than their operand.
            let is_tidy = |inst: &Inst, imm: i64| {
                release >= 18 || !inst.opcode.name.contains("16") || (-16..=0xffff).contains(&imm)
            };
            let cases: Vec<_> =
                cases.filter(|case| function.fault_in(&case.0).is_none() && is_tidy(&case.0, case.1)).collect();
            let block = function.new_block();
            function[block].insts = cases.iter().map(|case| case.0.clone()).collect();
            let mut compile = Command::new(&llc);
            compile.args([
                "-mtriple=amdgcn",
                "-start-after=livedebugvalues",
                "-show-mc-encoding",
                "-mcpu",
                cpu,
                "-o=-",
            ]);
            let compiled = listing(&mut compile, "immediates.mir", &function.to_string());
            assert!(compiled.len() >= cases.len());
            let (mut meanings, mut expected) = (String::new(), Vec::new());
            for ((inst, imm, byte), (assembly, bytes)) in cases.iter().zip(&compiled) {
                let index = inst.opcode.position(Role::Src0).unwrap();
                let (spec, ours) =
                    (inst.opcode.operands[index], inst.opcode.constant(index, *imm, function.target).unwrap());
                let literal =
                    (bytes[*byte] == 0xff).then(|| u32::from_le_bytes(bytes[bytes.len() - 4..].try_into().unwrap()));
                let inline = inline_bits(bytes[*byte], spec.ty).map(|bits| bits & u64::MAX >> (64 - spec.bits));
                if ours.literal != literal || literal.is_none() && inline != Some(ours.bits) {
                    faults.push(format!("LLVM {release} {cpu} {} {imm:#x}: {ours:x?}, but {bytes:02x?}", inst.opcode));
                }
                if let Some(meaning) = with_source(assembly, ours.bits, spec.ty, literal.is_some()) {
                    meanings += &meaning;
                    expected.push((assembly, bytes));
                }
                compared += 1;
            }
            if Dialect(release) == Dialect::default() {
                let mut assemble = Command::new(format!("llvm-mc-{release}"));
                assemble.args(["-triple=amdgcn", "-show-encoding", "-mcpu", cpu]);
                let assembled = listing(&mut assemble, "immediates.s", &meanings);
                assert_eq!(assembled.len(), expected.len());
                let differing = assembled.iter().zip(expected).filter(|(ours, theirs)| ours.1 != *theirs.1);
                faults.extend(differing.map(|(ours, theirs)| format!("llvm-mc {cpu}: {ours:02x?}, but {theirs:02x?}")));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(compared > 500);
}

#[test]
fn a_literal_widens_by_the_operands_type() {
    let bits = |name, imm| {
        let opcode = Opcode::named(name, Dialect::default());
        opcode.constant(opcode.position(Role::Src0).unwrap(), imm, target("gfx1030")).map(|constant| constant.bits)
    };
    assert_eq!(bits("S_MOV_B64", -100), Some(0xffff_ff9c));
    assert_eq!(bits("S_ASHR_I64", -100), Some(-100_i64 as u64));
    assert_eq!(bits("S_MOV_B64_IMM_PSEUDO", -100), Some(-100_i64 as u64));
    assert_eq!(bits("V_FRACT_F64_e32", 0x4009 << 48), Some(0x4009 << 48));
    assert_eq!(bits("V_FRACT_F64_e32", 0x4009 << 48 | 1), None);
    assert_eq!(bits("V_CMP_LT_U64_e32", 1 << 32), None);
}

#[test]
fn llc_picks_an_inline_constant_by_its_own_type_and_the_hardware_reads_it_by_the_operands() {
    let constant = |name, role, imm| {
        let opcode = Opcode::named(name, Dialect::default());
        let constant = opcode.constant(opcode.position(role).unwrap(), imm, target("gfx1150")).unwrap();
        (constant.bits, constant.literal.is_none())
    };
    assert_eq!(constant("V_LDEXP_F16_e64", Role::Src1, 0x3c00), (0x3c00, true));
    assert_eq!(constant("S_CEIL_F16", Role::Src0, 0x3c00), (0x3c00, false));
    assert_eq!(constant("S_CEIL_F16", Role::Src0, 0x3f80_0000), (0x3c00, true));
    assert_eq!(constant("S_ADD_F16", Role::Src0, 0x3f80_0000), (0, true));
}

#[test]
fn gfx1250_has_wide_literals_in_short_encodings_and_widens_other_constants_in_its_own_way() {
    let bits = |name, imm| {
        let opcode = Opcode::named(name, Dialect::default());
        opcode.constant(opcode.position(Role::Src0).unwrap(), imm, target("gfx1250")).map(|constant| constant.bits)
    };
    assert_eq!(bits("S_MOV_B64", -100), Some(-100_i64 as u64));
    assert_eq!(bits("V_FRACT_F64_e32", 0x4009 << 48 | 1), Some(0x4009 << 48 | 1));
    assert_eq!(bits("V_FRACT_F64_e64", 0x4009 << 48 | 1), None);
    assert_eq!(bits("V_ADD_U64_e64", -100), Some(0xffff_ff9c));
    assert_eq!(bits("V_PK_ADD_F32", 0x4040_0000), Some(0x4040_0000_4040_0000));
    assert_eq!(bits("V_PK_ADD_BF16", 0x3f80), Some(0x3f80_0000));
}
