//! `gcn-tv run` on assembly and code objects

use crate::common::Sandbox;

/// Each workgroup reverses its 100 words through LDS. A callee adds a table's entry, by way of its own scratch.
pub const REVERSE: &str = r#"
target triple = "amdgcn-amd-amdhsa"
@shared = internal addrspace(3) global [100 x i32] poison
@table = internal addrspace(4) constant [4 x i32] [i32 1000, i32 2000, i32 3000, i32 4000]

define internal i32 @add_entry(i32 %value, i32 %index) noinline {
  %slot = alloca i32, addrspace(5)
  store volatile i32 %value, ptr addrspace(5) %slot
  %low = and i32 %index, 3
  %at = getelementptr i32, ptr addrspace(4) @table, i32 %low
  %entry = load i32, ptr addrspace(4) %at
  %kept = load volatile i32, ptr addrspace(5) %slot
  %sum = add i32 %kept, %entry
  ret i32 %sum
}

define amdgpu_kernel void @reverse(ptr addrspace(1) inreg %words, i32 inreg %more) {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %group = call i32 @llvm.amdgcn.workgroup.id.y()
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %width.at = getelementptr i8, ptr addrspace(4) %hidden, i32 12
  %width.16 = load i16, ptr addrspace(4) %width.at
  %width = zext i16 %width.16 to i32
  %row = mul i32 %y, %width
  %item = add i32 %row, %x
  %start = mul i32 %group, 100
  %index = add i32 %start, %item
  %word.at = getelementptr i32, ptr addrspace(1) %words, i32 %index
  %word = load i32, ptr addrspace(1) %word.at
  %own = getelementptr i32, ptr addrspace(3) @shared, i32 %item
  store i32 %word, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %mirror = sub i32 99, %item
  %other = getelementptr i32, ptr addrspace(3) @shared, i32 %mirror
  %got = load i32, ptr addrspace(3) %other
  %sum = call i32 @add_entry(i32 %got, i32 %item)
  %result = add i32 %sum, %more
  store i32 %result, ptr addrspace(1) %word.at
  ret void
}
"#;

const LAUNCH: &str = "--grid 1,3 --workgroup 20,5 --arg words.npy --arg -7";

fn npy(words: impl ExactSizeIterator<Item = i32>) -> Vec<u8> {
    let header =
        format!("{:117}\n", format!("{{'descr': '<i4', 'fortran_order': False, 'shape': ({},), }}", words.len()));
    b"\x93NUMPY\x01\0\x76\0".iter().copied().chain(header.bytes()).chain(words.flat_map(i32::to_le_bytes)).collect()
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("k.ll", REVERSE).write("words.npy", npy(0..300));
    sandbox
}

#[test]
fn a_grid_gives_the_same_results_on_each_target_and_in_each_form() {
    let sandbox = sandbox();
    let expected = npy((0..300).map(|index| index / 100 * 100 + 99 - index % 100 + 1000 * (index % 4 + 1) - 7));
    for (processor, build, file) in [
        ("gfx803", "-o k.s", "k.s"),
        ("gfx900", "-O0 -filetype=obj -o k.o", "k.o"),
        ("gfx942", "-filetype=obj -o k.o && ld.lld-22 -shared k.o -o k.co", "k.co"),
        ("gfx1030", "-o k.s", "k.s"),
        ("gfx1100", "-mattr=+wavefrontsize64 -filetype=obj -o k.o", "k.o"),
        ("gfx1201", "-filetype=obj -o k.o && ld.lld-22 -shared k.o -o k.co", "k.co"),
    ] {
        let line = format!("llc-22 k.ll -mcpu={processor} {build} && gcn-tv run {file} {LAUNCH} --out {processor}");
        let outcome = sandbox.sh(&line).expect(0).says("300 of 300 elements changed");
        assert!(!outcome.stdout.contains("warning"), "{}", outcome.stdout);
        assert!(std::fs::read(sandbox.path(processor).join("words.npy")).unwrap() == expected, "{processor}");
    }
}

#[test]
fn what_goes_wrong_in_a_grid_is_named() {
    let sandbox = sandbox();
    sandbox.write("short.npy", npy(0..299)).write("cut.npy", &npy(0..300)[..500]);
    sandbox.sh("llc-22 k.ll -mcpu=gfx1201 -o k.s").expect(0);
    let run = |edit: &str, launch: &str| sandbox.sh(&format!("sed '{edit}' k.s > e.s && gcn-tv run e.s {launch}"));
    run("", &LAUNCH.replace("words", "short"))
        .expect(1)
        .says("byte 1196 of argument 1 does not exist, and is written by workgroup 0,2,0, wave 3, lane 3, at line");
    run("/s_barrier/d", LAUNCH).expect(3).says("no barrier orders two accesses to lds[").says("ds_store_b32");
    run("/s_barrier_signal/d", LAUNCH).expect(1).says("a barrier that another wave never reaches");
    run("", &LAUNCH.replace("words", "cut")).expect(2).says("cut.npy is cut off");
    run("", "--grid 1 --arg words.npy").expect(2).says("takes 2 arguments");
    run("", &format!("{LAUNCH} --out .")).expect(2).says("would overwrite");
}

#[test]
fn one_wave_of_a_code_object_starts_as_its_descriptor_says() {
    let sandbox = Sandbox::new();
    let kernel = "define amdgpu_kernel void @k(ptr addrspace(1) inreg %p, float inreg %f) \"denormal-fp-math-f32\"=\"MODE\" {\n\
        %id = call i32 @llvm.amdgcn.workitem.id.x()\n%at = getelementptr float, ptr addrspace(1) %p, i32 %id\n\
        %half = fmul float %f, 0.5\nstore float %half, ptr addrspace(1) %at\nret void\n}\n";
    sandbox.write("state.toml", "version = 1\narguments = [{ u64 = 0x1000 }, { u32 = 0x800000 }]\n");
    for (mode, half) in [("ieee", "0x00400000"), ("preserve-sign", "0x00000000")] {
        sandbox.write("k.ll", kernel.replace("MODE", mode));
        let line = "llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 k.ll && gcn-tv run k.s --input state.toml";
        sandbox.sh(line).expect(0).says(&format!("global[0x10fc] = {half}"));
    }
}
