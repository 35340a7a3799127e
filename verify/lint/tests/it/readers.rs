//! Objects are read into the instructions that llc's MIR has, containers are opened, and damage is refused.

use gcn_tv_lint::read::{self, CodeObject, code_objects};
use gcn_tv_lint::{Options, Rule, lint};
use gcn_tv_mir::Operand;

use crate::{assemble, disassemble, llc, read_mir, run};

const KERNEL: &str = r#"
@tile = addrspace(3) global [256 x half] poison
define amdgpu_kernel void @k(ptr addrspace(1) %p, ptr %flat, double %d, i32 %n) {
entry:
  %stack = alloca [40 x i32], addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.y()
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %at = getelementptr <2 x half>, ptr addrspace(1) %p, i32 %id
  %pair = load <2 x half>, ptr addrspace(1) %at
  %negated = fneg <2 x half> %pair
  %product = fmul <2 x half> %negated, <half 2.0, half 3.0>
  %high = extractelement <2 x half> %product, i32 1
  %slot = getelementptr half, ptr addrspace(3) @tile, i32 %i
  store volatile half %high, ptr addrspace(3) %slot
  %moved = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %id, i32 273, i32 15, i32 3, i1 true)
  %own = getelementptr i32, ptr addrspace(5) %stack, i32 %moved
  store volatile i32 %i, ptr addrspace(5) %own
  %quotient = fdiv double 1.5, %d
  store double %quotient, ptr %flat
  %next = add i32 %i, 100000
  %done = icmp ugt i32 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  call void @g()
  ret void
}
define void @g() noinline {
  %old = atomicrmw add ptr addrspace(3) @tile, i32 1 monotonic
  ret void
}
"#;

#[test]
fn an_object_has_the_instructions_of_the_last_mir() {
    let wave64 = "+wavefrontsize64";
    for (processor, features) in
        [("gfx803", ""), ("gfx942", ""), ("gfx1030", wave64), ("gfx1100", ""), ("gfx1201", ""), ("gfx1250", "")]
    {
        let last = read_mir(llc(KERNEL, processor, features, &["-stop-after=branch-relaxation"]));
        for finished in disassemble(&llc(KERNEL, processor, features, &["-filetype=obj"]), "") {
            let check = |mir| {
                let mut options = Options::default();
                (options.listing, options.last_mir) = (Some(&finished.listing), Some(mir));
                lint(&finished.function, &options)
            };
            let mir = last.iter().find(|function| function.name == finished.function.name).unwrap();
            let outcome = check(mir);
            assert!(outcome.faults.is_empty() && outcome.unsupported.is_none(), "{processor}{outcome}");
            assert_eq!((finished.function.target, finished.function.abi.is_entry), (mir.target, mir.abi.is_entry));

            let mut other = mir.clone();
            let operands =
                other.blocks.iter_mut().flat_map(|block| &mut block.insts).flat_map(|inst| &mut inst.operands);
            operands
                .filter(|operand| **operand == Operand::Imm(100_000))
                .for_each(|operand| *operand = Operand::Imm(7));
            let rules: Vec<_> = check(&other).faults.iter().map(|fault| fault.rule).collect();
            assert_eq!(rules, if mir.name == "k" { vec![Rule::Encoding] } else { vec![] }, "{processor}");
        }
    }
}

fn bundle(objects: &[&[u8]]) -> Vec<u8> {
    let id = b"hipv4-amdgcn-amd-amdhsa--gfx900";
    let mut bytes = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &(objects.len() as u64).to_le_bytes()].concat();
    let mut offset = bytes.len() + objects.len() * (24 + id.len());
    for object in objects {
        bytes.extend([offset, object.len(), id.len()].iter().flat_map(|&number| (number as u64).to_le_bytes()));
        bytes.extend(id);
        offset += object.len();
    }
    [bytes, objects.concat()].concat()
}

/// A compressed bundle of version 3. Method 0 is zlib, and 1 is zstd.
fn compressed(bundle: &[u8], method: u8) -> Vec<u8> {
    let packed = match method {
        0 => miniz_oxide::deflate::compress_to_vec_zlib(bundle, 6),
        _ => ruzstd::encoding::compress_to_vec(bundle, ruzstd::encoding::CompressionLevel::Fastest),
    };
    let sizes = [32 + packed.len() as u64, bundle.len() as u64, 0].map(u64::to_le_bytes).concat();
    [&b"CCOB\x03\0"[..], &[method, 0], &sizes, &packed].concat()
}

fn host_object(bundles: &[&[u8]]) -> Vec<u8> {
    let data = |bundle: &&[u8]| format!(".p2align 12\n.byte {}\n", format!("{bundle:?}").trim_matches(['[', ']']));
    let text = format!(".section .hip_fatbin,\"a\"\n{}", bundles.iter().map(data).collect::<String>());
    run("llvm-mc", &["-triple=x86_64-linux-gnu", "-filetype=obj"], text.as_bytes())
}

#[test]
fn containers_are_opened_and_damage_is_refused() {
    let [old, new] = ["gfx900", "gfx1201"].map(|processor| assemble("s_endpgm", processor, ""));
    let plain = bundle(&[&old, &new]);
    let (zlib, zstd) = (compressed(&plain, 0), compressed(&plain, 1));
    let host = host_object(&[&plain, &zstd, &zlib]);
    let processors = |file: &[u8]| -> Result<Vec<String>, read::Error> {
        code_objects(file)?.iter().map(|image| Ok(CodeObject::parse(&image.bytes)?.processor().into())).collect()
    };
    assert_eq!(processors(&host).unwrap(), ["gfx900", "gfx1201"].repeat(3));
    assert!(processors(&host_object(&[])).unwrap_err().to_string().contains("no code for an AMD GPU"));
    for file in [&old, &plain, &zlib, &zstd, &host] {
        assert!(processors(file).is_ok());
        assert!((0..file.len()).step_by(7).all(|length| processors(&file[..length]).is_err()));
    }
}

#[test]
fn no_damage_makes_a_reader_panic() {
    let mut random = fastrand::Rng::with_seed(2);
    let object = llc(KERNEL, "gfx1100", "", &["-filetype=obj"]);
    let text = run("llvm-objdump", &["-d", "-"], &object);
    let seeds = [[&text[..], &[0], &object].concat(), compressed(&bundle(&[&object]), 1), bundle(&[&object]), text];
    for _ in 0..300 {
        let mut data = seeds[random.usize(..seeds.len())].clone();
        for _ in 0..random.usize(1..30) {
            let (to, from) = (random.usize(..data.len()), random.usize(..data.len()));
            data[to] = if random.bool() { data[from] } else { random.u8(..) };
        }
        read::fuzz(&data);
    }
}
