//! `lint`, and the stage `final`

use serde_json::Value;

use crate::common::{Sandbox, checkout};

const ASSEMBLY: &str = "\
.amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"
.macro load to
  global_load_dword \\to, v[2:3], off
.endm
.globl sum
sum: /* one comment
  on two lines */
  load v0
  load v1
  s_waitcnt vmcnt(1)
  v_add_f32 v4, v0, v1
  s_endpgm
";

#[test]
fn a_missing_wait_reaches_each_kind_of_report() {
    let sandbox = Sandbox::new();
    sandbox.write("k.s", ASSEMBLY).write("dos.s", format!("\u{feff}{}", ASSEMBLY.replace('\n', "\r\n")));
    for file in ["k.s", "dos.s"] {
        let text = sandbox.sh(&format!("gcn-tv lint {file}")).expect(1);
        text.says("line 11: v1 is read while").says("from  line 9: global_load_dword v1").says("s_waitcnt vmcnt(0)");
    }
    sandbox.sh("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj k.s -o k.o").expect(0);
    let record = &sandbox.sh("gcn-tv lint k.o --json --junit j.xml --out results").expect(1).json()[0];
    let fault = &record["lint"]["faults"][0];
    assert_eq!([&record["verdict"], &fault["rule"], &fault["register"]], ["illegal", "read-before-wait", "v1"]);
    assert_eq!([&fault["producer"]["address"], &fault["consumer"]["address"]], [8, 20]);
    assert!(sandbox.read("j.xml").contains("<failure"));
    sandbox.sh("gcn-tv report results -o page.html").expect(0);
    assert!(sandbox.read("page.html").contains("read-before-wait"));
    sandbox.sh("gcn-tv replay results").expect(0).says("wrong.mir illegal");
    sandbox
        .sh("rm -r results && gcn-tv lint . --allow read-before-wait")
        .expect(0)
        .says("proved (memory model, waits, hazards)");
}

#[test]
fn input_that_cannot_be_linted_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("typo.s", ASSEMBLY.replace("v_add_f32", "v_ad_f32")).write("bare.s", "s_setpc_b64 s[0:1]\n");
    sandbox.write("k.ll", "define void @f() {\n  ret void\n}\n").write("picture", b"\x89PNG\r\n\x1a\n\0\0");
    sandbox.sh("gcn-tv lint typo.s").expect(2).says("typo.s:11:3: invalid instruction");
    sandbox.sh("gcn-tv lint bare.s").expect(2).says("--mcpu");
    sandbox.sh("gcn-tv lint bare.s --mcpu gfx900").expect(3).says("the target of this jump is not known (line 1");
    sandbox.sh("gcn-tv lint k.ll").expect(2).says("is LLVM IR");
    sandbox.sh("gcn-tv lint picture").expect(2).says("neither text nor an ELF file");
    sandbox.sh("llc-22 -mtriple=amdgcn -mcpu=gfx900 -filetype=obj k.ll -o k.o && head -c 200 k.o > cut.o").expect(0);
    sandbox.sh("gcn-tv lint cut.o").expect(2).says("cut off");
    sandbox.sh("gcn-tv lint k.o --mcpu gfx90a").expect(2).says("has code for gfx900");
    sandbox.sh("gcn-tv lint k.o --allow no-such-rule").expect(2);
}

fn last_stage(sandbox: &Sandbox, arguments: &str, status: i32) -> Value {
    let records = sandbox.sh(&format!("gcn-tv llc {arguments} --whole --timeout 2 --json")).expect(status).json();
    records.into_iter().find(|record| record["stage"] == "final").unwrap()
}

#[test]
fn the_last_stage_blames_the_pass_that_owed_a_wait() {
    let (sandbox, case) = (Sandbox::new(), checkout("ci/crashers/waitcnt-drops-release-wait-in-loop/from-ir.ll"));
    let record = last_stage(&sandbox, &format!("{case} --mcpu gfx1100 --out results"), 1);
    assert_eq!([&record["verdict"], &record["pass"]], ["illegal", "si-insert-waitcnts"]);
    sandbox.sh("gcn-tv replay results/findings --llc llc-22").expect(0).says("wrong.mir illegal");
}

#[test]
fn the_last_stage_reads_the_object_and_places_the_fences() {
    let sandbox = Sandbox::new();
    let kernel = "define amdgpu_kernel void @k(ptr addrspace(1) %p) {\n  store i32 305419896, ptr addrspace(1) %p\n  \
        fence acquire\n  ret void\n}\n";
    sandbox.write("k.ll", kernel);
    let right = last_stage(&sandbox, "k.ll --mcpu gfx1030", 0);
    assert_eq!(
        right["lint"]["rules"],
        serde_json::json!(["memory-model", "waits", "hazards", "resources", "encoding"])
    );

    sandbox.llc_wrapper("llc", r#"[[ $* != *filetype=obj* ]] || { sed s/305419896/305419897/ | llc-22 "$@"; exit; }"#);
    assert_eq!(last_stage(&sandbox, "k.ll --mcpu gfx1030 --llc ./llc", 1)["pass"], "amdgpu-asm-printer");
    sandbox.llc_wrapper("llc", r#"[[ $* != *-stop-* ]] || { llc-22 "$@" | grep -v BUFFER_GL1_INV; exit; }"#);
    assert_eq!(last_stage(&sandbox, "k.ll --mcpu gfx1030 --llc ./llc", 1)["pass"], "si-memory-legalizer");
}

#[test]
fn a_later_pass_owes_the_waits_that_its_input_has() {
    let sandbox = Sandbox::new();
    let mir = |wait| {
        format!(
            "---\nname: f\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |\n  bb.0:\n    \
             $sgpr2 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0\n    {wait}\n    $sgpr3 = S_MOV_B32 $sgpr2\n    S_ENDPGM 0\n...\n"
        )
    };
    sandbox.write("waits.mir", mir("S_WAITCNT 0")).write("hasty.mir", mir(""));
    let check = |files, pass| sandbox.sh(&format!("gcn-tv check {files} --mcpu gfx900 --after-pass {pass}"));
    check("waits.mir hasty.mir", "si-pre-emit-peephole").expect(1).says("read-before-wait");
    check("hasty.mir hasty.mir", "si-pre-emit-peephole").expect(0);
    check("hasty.mir hasty.mir", "si-insert-waitcnts").expect(1).says("read-before-wait");
}

#[test]
fn assembly_of_later_releases_is_read() {
    let sandbox = Sandbox::new();
    let text = ".amdgcn_target \"amdgpu12.01-amd-amdhsa-unknown-gfx1201\"\nv_mov_b16 v1.h, v2.l\n\
        global_load_b32 v9, v[2:3], off\nv_dual_sub_f32 v4, v4, v8 :: v_dual_sub_f32 v5, v5, v8\n\
        v_dual_sub_f32 v4, v4, v9 :: v_dual_sub_f32 v5, v5, v9\ns_endpgm\n";
    sandbox
        .write("k.s", text)
        .sh("gcn-tv lint k.s")
        .expect(1)
        .says("line 5: v_dual_sub_f32 v4, v4, v9 :: v_dual_sub_f32 v5, v5, v9");
}
