//! `gcn-tv llc`

use crate::common::{SATURATE_IR, Sandbox, add_mir, checkout};

#[test]
fn the_sample_kernel_is_proved() {
    let outcome = Sandbox::new().sh(&format!("gcn-tv llc '{}' --json", checkout("samples/row_sums.ll"))).expect(0);
    assert!(outcome.changed().contains(&"row_sums si-fold-operands proved".into()));
    assert!(outcome.json().iter().all(|record| record["loops"] == true && record["target"] == "gfx90a"));
}

#[test]
fn all_passes_blame_the_wrong_one_and_name_the_unchecked() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ll", SATURATE_IR);
    let outcome = sandbox.sh("gcn-tv llc k.ll --mcpu gfx803 --passes all --json --out results").expect(1);
    let outcome =
        outcome.says("first wrong pass on saturate in k.ll: si-fold-operands").says("not checked").says("greedy");
    let wrong: Vec<_> = outcome.changed().into_iter().filter(|line| !line.ends_with(" proved")).collect();
    assert_eq!(wrong, ["saturate si-fold-operands refuted"]);
    let records = outcome.json();
    for pass in
        ["si-fix-sgpr-copies", "peephole-opt", "si-lower-control-flow", "register-coalescer", "machine-scheduler"]
    {
        assert!(records.iter().any(|record| record["pass"] == pass), "{pass}");
    }

    let difference =
        &records.iter().find(|record| record["verdict"] == "refuted").unwrap()["counterexample"]["first_difference"];
    let wrong = sandbox.read(format!("results/findings/{}/wrong.mir", sandbox.list("results/findings")[0]));
    assert_eq!(
        wrong.lines().nth(difference["line"].as_u64().unwrap() as usize - 1).unwrap().trim(),
        difference["message"]
    );
    sandbox.sh("gcn-tv run results/findings/*").says("0xffffffff");
}

#[test]
fn one_trace_gives_the_verdicts_of_many_stops() {
    let sandbox = Sandbox::new();
    sandbox.llc_wrapper("counting", "echo >> starts").llc_wrapper("old", "[[ $* != *print-changed* ]] || exit 1");
    let check = |llc| {
        let outcome = sandbox.sh(&format!("gcn-tv llc '{}' --json --llc ./{llc}", checkout("samples/row_sums.ll")));
        let key =
            |record: &serde_json::Value| ["function", "pass", "instance", "verdict"].map(|key| record[key].clone());
        outcome.expect(0).json().iter().map(key).collect::<Vec<_>>()
    };
    assert_eq!(check("counting"), check("old"));
    // One for the version, one for the list of passes, one for the file.
    assert_eq!(sandbox.read("starts").len(), 3);
}

#[test]
fn bitcode_debug_info_and_inline_asm_are_taken() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", "kernel void k(global int *p, int n) { int x = p[n] + 5000; ASM p[0] = x; }");
    for asm in ["", r#"__asm volatile("s_nop 0");"#] {
        let clang = "clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O2 -g -c -emit-llvm";
        let outcome =
            sandbox.sh(&format!("{clang} -DASM='{asm}' k.cl && gcn-tv llc k.bc --function k --json")).expect(0);
        assert!(outcome.changed().contains(&"k si-fold-operands proved".into()));
    }
}

#[test]
fn passes_run_on_mir_one_after_the_other() {
    let sandbox = Sandbox::new();
    sandbox.write("two.mir", add_mir("right", false) + &add_mir("wrong", true));
    let outcome =
        sandbox.sh("gcn-tv llc - --mcpu gfx803 --passes si-fold-operands,livevars --json < two.mir").expect(1);
    let expected = [
        "right si-fold-operands proved",
        "right livevars proved",
        "wrong si-fold-operands refuted",
        "wrong livevars proved",
    ];
    assert_eq!(outcome.changed(), expected);
}

#[test]
fn a_crash_or_a_hang_costs_only_its_own_function() {
    let sandbox = Sandbox::new();
    sandbox.write("three.mir", ["fine", "dies", "sleeps"].map(|name| add_mir(name, false)).concat());
    sandbox.llc_wrapper(
        "llc",
        r#"if [[ $* == *si-fold-operands* ]]; then
             input=$(cat)
             [[ $input != *dies* ]] || kill -SEGV $$
             [[ $input != *sleeps* ]] || sleep 600
             exec llc-22 "$@" <<< "$input"
           fi"#,
    );
    let outcome =
        sandbox.sh("gcn-tv llc three.mir --mcpu gfx803 --passes si-fold-operands --llc ./llc --timeout 3 --json");
    let outcome = outcome.expect(1).says("SIGSEGV").says("no result after");
    assert_eq!(
        outcome.changed(),
        ["fine si-fold-operands proved", "dies si-fold-operands crashed", "sleeps si-fold-operands crashed"]
    );
}

#[test]
fn a_crash_in_the_pipeline_is_blamed_on_its_pass() {
    let sandbox = Sandbox::new();
    // It dies whenever it would get past the first machine-cse.
    let prelude =
        "[[ $* != *-stop-* || $* =~ =(dead-mi-elimination|early-machinelicm|machine-cse),0 ]] || kill -SEGV $$";
    sandbox.write("k.ll", SATURATE_IR).llc_wrapper("llc", prelude);
    let outcome = sandbox.sh("gcn-tv llc k.ll --mcpu gfx900 --llc ./llc --json").expect(1);
    assert_eq!(outcome.changed().last().unwrap(), "saturate machine-cse crashed");
}

#[test]
fn settling_the_stack_registers_and_the_size_of_lds_is_no_change() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.ll",
        "@lds = addrspace(3) global [4 x i32] poison
         @rest = external addrspace(3) global [0 x i32]
         define amdgpu_kernel void @k(i32 %x) {
           %slot = alloca i32, addrspace(5)
           store volatile i32 %x, ptr addrspace(5) %slot
           store i32 %x, ptr addrspace(3) @lds
           store i32 %x, ptr addrspace(3) @rest
           ret void
         }",
    );
    sandbox.sh("gcn-tv llc k.ll --mcpu gfx900 --passes finalize-isel").expect(0);
}

#[test]
fn whole_quad_mode_is_proved_on_pixel_shaders() {
    let runs = [
        ("pixel_shaders.ll", "gfx900", 13),
        ("pixel_shaders.ll", "gfx1100", 13),
        ("demote_in_a_branch.ll", "gfx1030", 1),
        ("interpolation.ll", "gfx1201", 1),
        ("read_inactive_lane.ll", "gfx900", 1),
    ];
    for (file, cpu, count) in runs {
        let file = checkout(&format!("verify/tests/inputs/{file}"));
        let command = format!("gcn-tv llc '{file}' --mcpu {cpu} --passes si-wqm --timeout 100 --json");
        let verdicts = Sandbox::new().sh(&command).expect(0).changed();
        assert_eq!(verdicts.iter().filter(|line| line.ends_with(" si-wqm proved")).count(), count, "{verdicts:?}");
    }
}

#[test]
fn rows_that_differ_from_the_users_build_are_unknown_with_its_llc() {
    let sandbox = Sandbox::new();
    // In place of a patched build, a compiler whose program describes one opcode with one more operand.
    let line = "V_ADD_CO_U32_e64 2 | VGPR_32:2:-1 SReg_1:2:-1 VS_32:13:-1 VS_32:13:-1 -:1:-1 -:1:-1 | EXEC | | pseudo";
    let compiler = format!(
        "while [ $1 != -o ]; do shift; done\nprintf '#!/bin/sh\\necho \"{line}\"\\necho \"S_ENDPGM 0 | -:1:-1 | | | terminator barrier return\"' > $2\nchmod +x $2; exit"
    );
    sandbox.llc_wrapper("cxx", &compiler).llc_wrapper("llc", "").write("add.mir", add_mir("add", true));
    let check = |llc| sandbox.sh(&format!("gcn-tv llc add.mir --mcpu gfx803 --passes si-fold-operands --llc {llc}"));
    sandbox
        .sh("CXX=./cxx gcn-tv table --llc ./llc")
        .expect(3)
        .says("V_ADD_CO_U32_e64: has 2 results of 6 operands, not 5");
    check("./llc").expect(3).says("unproved");
    check("llc-22").expect(1).says("refuted");
    sandbox.sh("llc-22 -mtriple=amdgcn -mcpu=gfx803 -run-pass=si-fold-operands add.mir -o folded.mir").expect(0);
    let check = || sandbox.sh("gcn-tv check add.mir folded.mir --mcpu gfx803");
    check().expect(3).says("unproved").says("are read as unknown");
    sandbox.sh("rm llc").expect(0);
    check().expect(1).says("refuted");
}
