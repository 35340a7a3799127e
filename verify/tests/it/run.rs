//! `gcn-tv run`

use crate::common::{Sandbox, add_mir};

/// Doubles as many floats as its second argument says.
pub const KERNEL: &str = "\
---
name: double
tracksRegLiveness: true
machineFunctionInfo:
  argumentInfo:
    kernargSegmentPtr: { reg: '$sgpr4_sgpr5' }
body: |
  bb.0:
    liveins: $vgpr0, $sgpr4_sgpr5
    %0:sreg_64_xexec = S_LOAD_DWORDX2_IMM $sgpr4_sgpr5, 0, 0
    %1:sreg_32_xm0_xexec = S_LOAD_DWORD_IMM $sgpr4_sgpr5, 8, 0
    %2:sreg_64 = V_CMP_LT_U32_e64 $vgpr0, %1, implicit $exec
    $exec = S_MOV_B64 %2
    %3:vgpr_32 = V_LSHLREV_B32_e32 2, $vgpr0, implicit $exec
    %4:vgpr_32 = GLOBAL_LOAD_DWORD_SADDR %0, %3, 0, 0, implicit $exec
    %5:vgpr_32 = V_ADD_F32_e32 %4, %4, implicit $mode, implicit $exec
    GLOBAL_STORE_DWORD_SADDR %3, %5, %0, 0, 0, implicit $exec
    S_ENDPGM 0
...
";

const STATE: &str = "\
version = 1
arguments = [{ u64 = 0x1000 }, { u32 = 3 }]
[registers]
vgpr0 = { first = 0, step = 1 }
[[memory]]
address = 0x1000
f32 = [1.0, 1.0, nan, 5.0]
";

#[test]
fn a_kernel_runs_on_a_written_state() {
    let sandbox = Sandbox::new();
    sandbox.write("kernel.mir", KERNEL).write("state.toml", STATE);
    let run = "gcn-tv run kernel.mir --mcpu gfx900 --input state.toml";
    let outcome = sandbox.sh(run).expect(0).says("global[0x1004] = 0x40000000").says("global[0x1008] = 0x?f??????");
    assert!(!outcome.stdout.contains("0x100c"), "{}", outcome.stdout);

    let outcome = sandbox.sh(&format!("{run} --trace")).expect(0);
    outcome
        .says("13 | $exec = S_MOV_B64 %2\n          exec = 0x0000000000000007")
        .says("%5 = 0x40000000 [0-1] 0x?f?????? [2]");
    let lines = sandbox.sh(&format!("{run} --trace --json")).expect(0).json();
    assert_eq!(lines.len(), 10);
    assert_eq!(lines[9]["events"][0]["values"][0]["value"], "0x40000000");
}

#[test]
fn a_finding_shows_its_difference() {
    let sandbox = Sandbox::new();
    sandbox.write("add.mir", add_mir("add", true));
    let records =
        sandbox.sh("gcn-tv llc add.mir --mcpu gfx803 --passes si-fold-operands --json --out out").expect(1).json();
    let lines = sandbox.sh("gcn-tv run out/findings/* --json").expect(0).json();
    for (line, key) in lines.iter().zip(["expected", "actual"]) {
        assert_eq!(line["events"][0]["values"][0]["value"], records[0]["counterexample"][key]);
    }
    assert_eq!(lines.len(), 2);
}

#[test]
fn what_cannot_run_says_why() {
    let sandbox = Sandbox::new();
    sandbox.write("two.mir", add_mir("first", true) + &add_mir("second", true));
    sandbox.write("spin.mir", "---\nname: spin\nbody: |\n  bb.0:\n    S_BRANCH %bb.0\n...\n");
    sandbox.write("state.toml", STATE).write("typo.toml", "version = 1\n[registers]\nv0 = 1\n");
    let run = |arguments: &str| sandbox.sh(&format!("gcn-tv run --mcpu gfx803 {arguments}"));
    run("two.mir").expect(2).says("--function");
    run("two.mir --function second").expect(0).says("0x00001388 [0-63]");
    run("two.mir --function second --input typo.toml").expect(2).says("typo.toml").says("line 3, column 1");
    run("two.mir --function second --input state.toml").expect(2).says("kernargSegmentPtr");
    run("spin.mir").expect(3).says("for ever");
}

#[test]
fn an_endless_store_loop_is_stopped_in_bounded_memory() {
    let sandbox = Sandbox::new();
    sandbox.write("state.toml", "version = 1\n[registers]\nvgpr0 = { first = 0, step = 16 }\n");
    for (stride, end) in [(0, "still running after"), (1024, "it has touched over")] {
        let body = format!(
            "  bb.0:
    GLOBAL_STORE_DWORDX4_SADDR $vgpr0, $vgpr4_vgpr5_vgpr6_vgpr7, $sgpr0_sgpr1, 0, 0, implicit $exec
    $vgpr4 = V_ADD_U32_e32 1, $vgpr4, implicit $exec
    $vgpr0 = V_ADD_U32_e32 {stride}, $vgpr0, implicit $exec
    S_BRANCH %bb.0"
        );
        sandbox.write("loop.mir", format!("---\nname: f\nbody: |\n{body}\n...\n"));
        let peak = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)";
        let outcome = sandbox.sh(&format!("python3 -c '{peak}' gcn-tv run loop.mir --mcpu gfx900 --input state.toml"));
        let kibibytes: u64 = outcome.says(end).stdout.lines().last().unwrap().parse().unwrap();
        assert!(kibibytes < 512 << 10, "{kibibytes}");
    }
}
