//! `gcn-tv check` of IR against finished code, and `gcn-tv triton`

use crate::common::Sandbox;

/// Each work-item takes its mirror's number through LDS, and computes with it in a way that llc approximates.
const MIRROR: &str = r#"
target triple = "amdgcn-amd-amdhsa"
@shared = external addrspace(3) global [0 x float]

define amdgpu_kernel void @mirror(ptr addrspace(1) %x, ptr addrspace(1) %y, float %scale) "amdgpu-flat-work-group-size"="1,256" {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %start = shl i32 %group, 8
  %index = or i32 %start, %item
  %from = getelementptr float, ptr addrspace(1) %x, i32 %index
  %own = load float, ptr addrspace(1) %from
  %slot = getelementptr float, ptr addrspace(3) @shared, i32 %item
  store float %own, ptr addrspace(3) %slot
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %mirror = xor i32 %item, 255
  %other = getelementptr float, ptr addrspace(3) @shared, i32 %mirror
  %got = load float, ptr addrspace(3) %other
  %quotient = fdiv afn float %got, %scale
  %product = fmul contract float %quotient, %own
  %sum = fadd contract float %product, 0x3FF3333340000000
  %to = getelementptr float, ptr addrspace(1) %y, i32 %index
  store float %sum, ptr addrspace(1) %to
  ret void
}
"#;

fn compiled() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("k.ll", MIRROR).sh("llc-22 -mcpu=gfx942 k.ll").expect(0);
    sandbox
}

#[test]
fn code_is_held_to_its_ir_on_whole_workgroups_up_to_rounding() {
    let sandbox = compiled();
    let check = |edit: &str| sandbox.sh(&format!("sed '{edit}' k.s > e.s && gcn-tv check k.ll e.s --timeout 2 --json"));
    let right = &check("").json()[0];
    assert!(["proved", "unproved"].contains(&right["verdict"].as_str().unwrap()), "{right}");
    check("/s_barrier/d").expect(1).says("of %y (of 4 bytes each)").says("written by workgroup");
    check("s/0x3f99999a/0x3f9a999a/").expect(1).says("which it does not in the input").says("0x3f9a999a");
    check("/s_waitcnt vmcnt/d").expect(1).says("read-before-wait");
    check("s/ 8, v/ 9, v/").expect(1).says("accesses byte 2048 of %x");
}

#[test]
fn a_counterexample_is_kept_as_a_launch_that_runs_again() {
    let sandbox = compiled();
    let found = &sandbox.sh("sed -i s/v_xor_b32/v_or_b32/ k.s && gcn-tv check k.ll k.s --out out --json").json()[0];
    let [what, expected, actual, replay] =
        ["what", "expected", "actual", "replay"].map(|key| found["counterexample"][key].as_str().unwrap());
    // The `or` gives 255 in all lanes, a constant that the IR has too.
    assert_eq!(found["counterexample"]["first_difference"]["message"], "v_lshl_add_u32 v4, v4, 2, 0");
    sandbox.sh(replay).expect(0);
    let folder = std::path::Path::new(&replay["sh ".len()..]).with_file_name("");
    let element: usize = what.split(' ').nth(1).unwrap().parse().unwrap();
    for (side, shown) in [("expected", expected), ("actual", actual)] {
        let bytes = std::fs::read(sandbox.path(folder.join(side).join("2.npy"))).unwrap();
        let value = u32::from_le_bytes(bytes[128..].as_chunks().0[element]);
        assert!(shown.starts_with(&format!("{value:#010x}")), "{side} is {value:#x}, not {shown}");
    }
}

#[test]
fn atomics_that_commute_do_not_race() {
    let sandbox = Sandbox::new();
    let check = |second: &str, edit: &str| {
        let ir = format!(
            "target triple = \"amdgcn-amd-amdhsa\"\ndefine amdgpu_kernel void @k(ptr addrspace(1) %p) {{\n\
            %item = call i32 @llvm.amdgcn.workitem.id.x()\n%value = xor i32 %item, 9\n\
            atomicrmw add ptr addrspace(1) %p, i32 %value syncscope(\"agent\") monotonic\n\
            atomicrmw {second} ptr addrspace(1) %p, i32 %item syncscope(\"agent\") monotonic\nret void\n}}\n"
        );
        let command = format!("llc-22 -mcpu=gfx942 k.ll && sed -i '{edit}' k.s && gcn-tv check k.ll k.s --timeout 1");
        sandbox.write("k.ll", ir).sh(&command)
    };
    check("add", "").says("no difference in").says(" launches of ");
    check("add", "s/v_xor_b32/v_or_b32/").expect(1).says("element 0 of %p");
    check("umax", "").expect(3).says("no barrier orders two accesses");
}

#[test]
fn tritons_cache_is_checked_once() {
    let sandbox = compiled();
    sandbox.write("triton/A/mirror.json", r#"{"shared": 1024}"#).write("triton/cuda/other.ptx", "");
    sandbox
        .sh("cp k.ll triton/A/mirror.llir && llc-22 -mcpu=gfx942 -filetype=obj k.ll -o triton/A/mirror.hsaco")
        .expect(0);
    let run = || sandbox.sh("TRITON_CACHE_DIR=triton gcn-tv triton --timeout 2");
    let first = run().says("triton/A/mirror.hsaco: mirror: unproved: on gfx942, no difference in ");
    assert!(!first.stdout.contains("remembered"), "{}", first.stdout);
    run().expect(3).says("(remembered)");
    sandbox.sh("sed -i s/255$/127/ triton/A/mirror.llir").expect(0);
    run().expect(1).says("refuted");
    sandbox.sh("gcn-tv triton triton/cuda").expect(3).says("has no kernel for an AMD GPU");
    sandbox.sh("gcn-tv triton nowhere").expect(2).says("is no folder");
}

#[test]
fn a_plain_kernel_is_proved_and_a_function_refuted() {
    let sandbox = Sandbox::new();
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %x) {\n  %y = add i32 %x, 5\n  \
        store i32 %y, ptr addrspace(1) %p\n  ret void\n}\ndefine i32 @f(i32 %x) {\n  %y = xor i32 %x, 9\n  ret i32 %y\n}\n";
    sandbox.write("k.ll", format!("target triple = \"amdgcn-amd-amdhsa\"\n{ir}"));
    sandbox.sh("llc-22 -mcpu=gfx1100 k.ll && gcn-tv check k.ll k.s").says("k: proved").says("its results are proved");
    sandbox.sh("sed -i s/v_xor_b32/v_or_b32/ k.s && gcn-tv check k.ll k.s").expect(1).says("f: refuted");
}

#[test]
fn a_relocated_literal_may_have_64_bits() {
    let sandbox = Sandbox::new();
    let kernel = "@table = protected addrspace(4) constant [2 x i32] [i32 11, i32 22]\n\
        define amdgpu_kernel void @k(ptr addrspace(1) %out) \"amdgpu-flat-work-group-size\"=\"2,2\" {\n\
        %id = call i32 @llvm.amdgcn.workitem.id.x()\n%from = getelementptr i32, ptr addrspace(4) @table, i32 %id\n\
        %to = getelementptr i32, ptr addrspace(1) %out, i32 %id\n%value = load i32, ptr addrspace(4) %from\n\
        store i32 %value, ptr addrspace(1) %to\nret void\n}\n";
    sandbox.write("k.ll", format!("target triple = \"amdgcn-amd-amdhsa\"\n{kernel}"));
    sandbox.sh("llc-22 -mcpu=gfx1250 k.ll && gcn-tv check k.ll k.s").expect(3).says("no difference in 8 launches");
    sandbox.sh("sed -i s/@rel64+4/@rel64+8/ k.s && gcn-tv check k.ll k.s").expect(1).says("element 0 of %out");
}
