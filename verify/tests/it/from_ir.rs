//! The stages `ir` and `selection`, and the commands on LLVM IR.

use crate::common::{Outcome, Sandbox, checkout};

const MIX: &str = "\
define i32 @mix(i32 %a, i32 %b) {
  %m = mul i32 %a, %b
  %x = xor i32 %m, %b
  ret i32 %x
}
";

/// `pass` of each wrong verdict.
fn blamed(outcome: &Outcome) -> Vec<String> {
    let wrong = outcome.json().into_iter().filter(|record| record["verdict"] == "refuted");
    wrong.map(|record| record["pass"].as_str().unwrap().to_owned()).collect()
}

/// [`MIX`], and an llc that makes an `and` of each `xor` once its list of passes matches `passes`.
fn with_fault_in(passes: &str, edits: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let prelude = format!(
        r#"[[ $1 == --version ]] || {{
             out=$(llc-22 "$@" -debug-pass=Arguments 2> said.$$) || {{ cat said.$$ >&2; exit 1; }}
             cat said.$$ >&2
             ! grep -q -e '^Pass Arguments.* -{passes}' said.$$ || out=$(sed '{edits}' <<< "$out")
             echo "$out"; exit
           }}"#
    );
    sandbox.write("k.ll", MIX).llc_wrapper("llc", &prelude);
    sandbox
}

#[test]
fn check_compares_ir_with_ir_and_with_selected_code() {
    let sandbox = Sandbox::new();
    sandbox.write("a.ll", MIX).write("b.ll", MIX.replace("%m, %b", "%b, %m")).write("c.ll", MIX.replace("xor", "or"));
    sandbox
        .sh("llvm-as-22 b.ll && gcn-tv check a.ll b.bc --mcpu gfx900 --after-pass early-cse")
        .expect(0)
        .says("proved");
    sandbox.sh("gcn-tv check a.ll c.ll --mcpu gfx900 --out results").expect(1).says("refuted").says("%b");
    sandbox.sh("gcn-tv run results/findings/*").expect(0).says("before.ll: mix").says("wrong.ll: mix");
    sandbox.sh("gcn-tv replay results").expect(0).says("wrong.ll refuted");

    sandbox.sh("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -stop-after=finalize-isel a.ll -o a.mir").expect(0);
    sandbox.sh("gcn-tv check a.ll a.mir").expect(0).says("proved");
    sandbox.sh("gcn-tv check c.ll a.mir").expect(1).says("refuted");
    sandbox.sh("gcn-tv check a.mir a.ll").expect(2).says("the input comes first");
    sandbox.write("bad.ll", MIX.replace("%m, %b", "%n, %b"));
    sandbox.sh("gcn-tv check a.ll bad.ll --mcpu gfx900").expect(2).says("bad.ll:3:16: `%n` is not defined");
}

#[test]
fn run_executes_ir() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ll", MIX).write("state.toml", "version = 1\nexec = 1\n[registers]\nvgpr0 = 5\nvgpr1 = 6\n");
    sandbox.sh("gcn-tv run k.ll --mcpu gfx900 --input state.toml").expect(0).says("18");
}

#[test]
fn a_wrong_pass_on_ir_is_blamed_alone() {
    // llc cannot stop at the passes that run only because `licm` needs them.
    for (pass, expected) in [("sink", "sink"), ("loop-simplify", "licm")] {
        let sandbox = with_fault_in(pass, "s/= xor/= and/; s/V_XOR/V_AND/");
        let outcome = sandbox.sh("gcn-tv llc k.ll --mcpu gfx900 --passes ir,selection --llc ./llc --json").expect(1);
        assert_eq!(blamed(&outcome), [expected]);
        outcome.says(&format!("k.ll: mix: wrong: ir ({expected}); proved: selection"));
    }
}

#[test]
fn a_wrong_pass_of_selection_is_blamed_alone() {
    for (pass, flag) in [("amdgpu-isel", "-O2"), ("si-i1-copies", "-O2"), ("legalizer", "-global-isel")] {
        let sandbox = with_fault_in(pass, "s/G_XOR/G_AND/; s/V_XOR/V_AND/");
        // A trace is on standard error, where the fault is not.
        sandbox.llc_wrapper("untraced", "[[ $* != *print-changed* ]] && exec ./llc \"$@\"; exit 1");
        let check =
            format!("gcn-tv llc k.ll --mcpu gfx900 --passes selection --llc ./untraced --llc-flag={flag} --json");
        assert_eq!(blamed(&sandbox.sh(&check).expect(1)), [pass]);
    }
}

#[test]
fn functions_that_llc_removes_or_makes_are_accounted_for() {
    let sandbox = Sandbox::new();
    let constructors = "@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] \
                        [{ i32, ptr, ptr } { i32 1, ptr @start, ptr null }]";
    let start = "define void @start() {\n  %r = call i32 @mix(i32 1, i32 2)\n  ret void\n}";
    let inlined = MIX.replace("define", "define internal").replace(") {", ") alwaysinline {");
    sandbox.write("k.ll", format!("{constructors}\n{start}\n{inlined}"));
    let outcome = sandbox.sh("gcn-tv llc k.ll --mcpu gfx900 --passes ir").expect(3);
    outcome
        .says("llc makes no code of it")
        .says("amdgcn.device.init: not checked: ir")
        .says("llc has made this function");
}

#[test]
fn a_finding_in_selection_goes_upstream_as_a_test_of_ir() {
    let (sandbox, case) = (Sandbox::new(), checkout("ci/crashers/select-one-returns-nan/from-ir.ll"));
    sandbox.write("k.ll", format!("{}\n{MIX}", std::fs::read_to_string(case).unwrap()));
    sandbox.sh("gcn-tv llc k.ll --mcpu gfx900 --passes selection --llc-flag=-O1 --out results").expect(1);
    sandbox.sh("gcn-tv upstream results/findings/* -o bug --seconds 3").expect(0).says("bug/test.ll");
    assert!(sandbox.read("bug/case.toml").contains("llc_flags = [\"-O1\"]"));
    let run = sandbox.read("bug/test.ll").lines().next().unwrap().replace("; RUN: llc", "llc-22");
    sandbox.sh(&run.replace("FileCheck", "FileCheck-22").replace("%s", "bug/test.ll")).expect(0);
    sandbox.sh("gcn-tv replay bug --llc llc-22").expect(0).says("wrong.mir refuted, llc 22").says("0 fixed");
    sandbox.sh("gcn-tv report results -o report.html").expect(0);
    assert!(sandbox.read("report.html").contains("fcmp"));
}

#[test]
fn lit_takes_the_two_stages_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("t.ll", format!("; RUN: llc -mtriple=amdgcn -mcpu=gfx900 -stop-after=sink %s\n{MIX}"));
    sandbox.sh("gcn-tv lit t.ll --passes ir").expect(0).says("t.ll:1: mix: proved: ir\n");
}
