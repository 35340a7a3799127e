//! `--whole` and `check --after-pass`

use serde_json::Value;

use crate::common::{Outcome, SATURATE_IR, Sandbox};

const STAGES: [&str; 6] = ["ir", "selection", "virtual", "allocation", "late", "final"];

const KERNELS: &str = "\
define amdgpu_kernel void @flip(ptr addrspace(1) %p, ptr addrspace(1) %q) {
  %a = load volatile i32, ptr addrspace(1) %p
  %b = load volatile i32, ptr addrspace(1) %q
  %m = mul i32 %a, %b
  store volatile i32 %m, ptr addrspace(1) %q
  %x = xor i32 %a, %b
  store i32 %x, ptr addrspace(1) %p
  ret void
}
define amdgpu_kernel void @idle() {
  ret void
}
";

/// The kernels, and an llc that does `act` to its output `$out` whenever its list of passes matches `passes`.
fn with_llc_that(passes: &str, act: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let prelude = format!(
        r#"[[ $1 == --version ]] || {{
             {{ out=$(llc-22 "$@" -debug-pass=Arguments 2> said.$$); }} || {{ cat said.$$ >&2; exit 1; }}
             cat said.$$ >&2
             [[ $out != *flip* ]] || ! grep -q -e '^Pass Arguments.* -{passes}' said.$$ || {act}
             echo "$out"; exit
           }}"#
    );
    sandbox.write("k.ll", KERNELS).llc_wrapper("llc", &prelude);
    sandbox
}

const MISCOMPILE: &str = "out=${out//V_XOR_B32/V_AND_B32}";

fn stages_of(records: &[Value], function: &str) -> Vec<String> {
    let own = records.iter().filter(|record| record["function"] == function);
    let mut stages: Vec<_> = own.map(|record| record["stage"].as_str().unwrap().to_owned()).collect();
    stages.dedup();
    stages
}

/// The records of a command that found no fault, whether or not it proved everything.
fn finding_nothing(outcome: Outcome) -> Vec<Value> {
    let status = if outcome.status == Some(0) { 0 } else { 3 };
    outcome.expect(status).json()
}

/// `stage pass instance verdict` for each wrong verdict.
fn blamed(outcome: &Outcome) -> Vec<String> {
    let is_wrong = |record: &Value| ["refuted", "illegal", "crashed"].iter().any(|word| record["verdict"] == *word);
    let line = |record: Value| ["stage", "pass", "instance", "verdict"].map(|key| record[key].to_string()).join(" ");
    outcome.json().into_iter().filter(is_wrong).map(|record| line(record).replace('"', "")).collect()
}

#[test]
fn stages_can_be_named_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ll", KERNELS);
    let records = sandbox.sh("gcn-tv llc k.ll --mcpu gfx900 --passes allocation,late --json").json();
    assert_eq!(stages_of(&records, "flip"), STAGES[3..5]);
    assert!(records.iter().all(|record| record["verdict"] == "proved" || record["verdict"] == "identical"));
}

#[test]
fn a_kernel_without_a_frame_owes_no_scratch_for_a_private_pointer_that_it_is_given() {
    let sandbox = Sandbox::new();
    let body = "store i32 1, ptr addrspace(5) %p\nret void";
    sandbox.write("k.ll", format!("define amdgpu_kernel void @given(ptr addrspace(5) %p) {{\n{body}\n}}\n"));
    let records = finding_nothing(sandbox.sh("gcn-tv llc k.ll --mcpu gfx1100 --passes final --json"));
    assert_eq!(stages_of(&records, "given"), ["final"]);
}

#[test]
fn every_machine_pass_of_every_function_is_in_one_record() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ll", KERNELS);
    for flag in ["-O0", "-O3", "-global-isel"] {
        let records = sandbox.sh(&format!("gcn-tv llc k.ll --mcpu gfx1100 --whole --llc-flag={flag} --json"));
        let records = finding_nothing(records);
        assert_eq!([stages_of(&records, "flip"), stages_of(&records, "idle")], [STAGES; 2]);

        let passes = |stage: &str| -> Vec<&str> {
            let own = records.iter().filter(|record| record["function"] == "flip" && record["stage"] == stage);
            own.flat_map(|record| record["passes"].as_array().unwrap()).flat_map(Value::as_str).collect()
        };
        let allocator = if flag == "-O0" { ["regallocfast"; 2] } else { ["greedy", "virtregrewriter"] };
        assert_eq!([passes("allocation")[0], passes("allocation").pop().unwrap()], allocator);
        assert_eq!(passes("selection").last(), Some(&"finalize-isel"));
        let ran = sandbox.sh(&format!("llc-22 -mtriple=amdgcn -mcpu=gfx1100 {flag} -debug-pass=Arguments k.ll")).stderr;
        let listed = STAGES[1..].iter().flat_map(|stage| passes(stage)).collect::<Vec<_>>();
        let ran = ran.lines().next().unwrap().split(" -").filter(|pass| listed.contains(pass));
        assert_eq!(ran.collect::<Vec<_>>(), listed);
        assert!(
            ["prologepilog", "si-insert-waitcnts", "branch-relaxation"].iter().all(|it| passes("late").contains(it))
        );
    }
}

#[test]
fn the_stage_virtual_is_split_only_around_a_wrong_pass() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ll", SATURATE_IR);
    let check = |cpu| sandbox.sh(&format!("gcn-tv llc k.ll --mcpu {cpu} --passes virtual --json"));
    let passes = |record: &Value| record["passes"].as_array().unwrap().clone();
    let right = check("gfx900").expect(0).json();
    assert!(matches!(&right[..], [only] if only["verdict"] == "proved"), "{right:?}");

    let wrong = check("gfx803").expect(1);
    assert_eq!(blamed(&wrong), ["virtual si-fold-operands 0 refuted"]);
    let records = wrong.json();
    assert!(records.iter().all(|record| record["verdict"] != "refuted" || passes(record).len() == 1));
    assert!(records.iter().any(|record| passes(record).len() > 10), "{records:?}");
    assert_eq!(records.iter().flat_map(passes).collect::<Vec<_>>(), passes(&right[0]));
}

#[test]
fn a_stage_is_not_split_for_a_target_that_is_not_modelled() {
    let sandbox = Sandbox::new();
    let records = sandbox
        .write("k.ll", KERNELS)
        .sh("gcn-tv llc k.ll --mcpu gfx1250 --mattr=+wavefrontsize64 --function flip --whole --json --llc-flag=-amdgpu-enable-remove-incompatible-functions=0");
    let late: Vec<_> = records.expect(3).json().into_iter().filter(|record| record["stage"] == "late").collect();
    assert!(matches!(&late[..], [only] if only["verdict"] == "unsupported"), "{late:?}");
}

#[test]
fn a_wrong_late_pass_is_blamed_alone_and_goes_upstream() {
    let sandbox = with_llc_that("postrapseudos", MISCOMPILE);
    let check = "gcn-tv llc k.ll --mcpu gfx900 --whole --llc ./llc --llc-flag=-O1 --out results --json";
    let outcome = sandbox.sh(check).expect(1);
    assert_eq!(blamed(&outcome), ["late postrapseudos 0 refuted"]);
    let closing: Vec<_> = outcome.stderr.lines().rev().take(2).collect();
    assert!(closing[1].starts_with("k.ll: flip: wrong: late (postrapseudos); proved: "), "{closing:?}");
    assert!(closing[1].contains("selection, virtual, allocation"), "{closing:?}");
    assert!(closing[0].starts_with("k.ll: idle: proved: ir, selection, virtual, allocation, late"), "{closing:?}");

    sandbox.sh("gcn-tv upstream results/findings/* --llc ./llc -o bug").expect(0).says("instructions became 3");
    assert_eq!(sandbox.read("bug/from-ir.ll"), KERNELS);
    assert!(sandbox.read("bug/case.toml").contains("llc_flags = [\"-O1\"]"));
    assert!(sandbox.read("bug/test.mir").contains(" -O1 -run-pass=postrapseudos "));
    sandbox.sh("llc-22 -mtriple=amdgcn -mcpu=gfx900 -run-pass=none -verify-machineinstrs bug/before.mir").expect(0);
    sandbox
        .sh("gcn-tv replay bug --llc ./llc --llc llc-22")
        .expect(0)
        .says("22.1")
        .says(" refuted, llc")
        .says("1 fixed");
}

/// The wrapper leaves the listings alone.
#[test]
fn a_trace_that_differs_from_real_mir_is_not_believed() {
    let sandbox = with_llc_that("si-fix-sgpr-copies", MISCOMPILE);
    let outcome = sandbox.sh("gcn-tv llc k.ll --mcpu gfx900 --passes selection,virtual --llc ./llc --json").expect(1);
    assert_eq!(blamed(&outcome), ["selection si-fix-sgpr-copies 0 refuted"]);
}

/// The run that lists the passes ends with other MIR than its last listing.
#[test]
fn a_trace_is_tied_to_the_blocks_and_the_claims_of_real_mir() {
    let sandbox = Sandbox::new();
    let source = "define void @f(i32 inreg %c, ptr addrspace(1) %p, ptr addrspace(4) inreg %q) {\n  \
                  %wide = load i64, ptr addrspace(4) %q, !range !{i64 0, i64 9}\n  %x = trunc i64 %wide to i32\n  \
                  %t = icmp eq i32 %c, %x\n  br i1 %t, label %a, label %b\n\
                  a:\n  store volatile i32 1, ptr addrspace(1) %p\n  br label %b\nb:\n  ret void\n}\n";
    sandbox.write("k.ll", source);
    let runs = |edit: &str| {
        let traced = format!("[[ $* == *print-changed* ]] && {{ llc-22 \"$@\" | sed '{edit}'; exit; }}");
        sandbox.write("runs", "").llc_wrapper("llc", &format!("echo >> runs; {traced}"));
        sandbox.sh("gcn-tv llc k.ll --mcpu gfx900 --passes si-fold-operands --llc ./llc");
        sandbox.read("runs").lines().count()
    };
    let usual = runs("");
    for edit in [
        "s/(volatile store/(store/",
        "s/, !range <0x[0-9a-f]*>//",
        "s/liveins: .[sv]gpr[0-9]*, /liveins: /",
        "s/\\(successors: %bb.[0-9]\\)(.*/\\1/",
    ] {
        assert!(runs(edit) > usual, "{edit}");
    }
}

#[test]
fn a_shader_without_results_has_no_epilog() {
    let source = "target triple = \"amdgcn-amd-amdpal\"\ndefine amdgpu_ps void @f(i32 inreg %c, ptr addrspace(1) %p) {\n  \
                  %t = icmp eq i32 %c, 0\n  br i1 %t, label %a, label %b\n\
                  a:\n  store volatile i32 1, ptr addrspace(1) %p\n  ret void\n\
                  b:\n  store volatile i32 2, ptr addrspace(1) %p\n  unreachable\n}\n";
    Sandbox::new().write("k.ll", source).sh("gcn-tv llc k.ll --mcpu gfx900 --passes late").expect(0);
}

#[test]
fn listings_spare_runs_of_llc() {
    let sandbox = Sandbox::new();
    let fenced = KERNELS.replace("  %x = xor", "  fence syncscope(\"agent\") release\n  %x = xor");
    let counter = "input=$(cat); [[ $input != *flip* ]] || echo \"$*\" >> runs; exec <<<\"$input\"";
    sandbox.write("k.ll", fenced).llc_wrapper("llc", counter);
    let records =
        finding_nothing(sandbox.sh("gcn-tv llc k.ll --mcpu gfx900 --function flip --whole --llc ./llc --json"));
    assert_eq!(stages_of(&records, "flip"), STAGES);
    assert_eq!(sandbox.read("runs").lines().count(), 5, "{}", sandbox.read("runs"));

    // Only `liveintervals` changes this function after the last pass that is traced.
    sandbox.write("k.ll", "define i32 @flip(i32 %x) {\n  %y = ashr i32 %x, 9\n  ret i32 %y\n}\n").write("runs", "");
    sandbox.sh("gcn-tv llc k.ll --mcpu gfx900 --passes all --llc ./llc").expect(0);
    assert_eq!(sandbox.read("runs").lines().count(), 1, "{}", sandbox.read("runs"));
}

#[test]
fn a_wrong_round_of_allocation_runs_again_as_that_round() {
    let sandbox = with_llc_that("amdgpu-rewrite-agpr-copy-mfma -virtregrewriter", MISCOMPILE);
    sandbox.sh("llvm-as-22 k.ll").expect(0);
    let outcome = sandbox.sh("gcn-tv llc k.bc --mcpu gfx900 --function flip --whole --llc ./llc --out results --json");
    assert_eq!(blamed(&outcome.expect(1)), ["allocation virtregrewriter 2 refuted"]);
    sandbox.sh("gcn-tv reduce results/findings/* --llc ./llc --case case").expect(0);
    assert!(sandbox.read("case/case.toml").contains("-start-before=greedy,2"));
    assert!(sandbox.read("case/from-ir.ll").contains("define amdgpu_kernel void @flip"));
    sandbox.sh("gcn-tv replay case --llc ./llc").expect(0).says("refuted, llc").says("0 fixed");
}

#[test]
fn after_a_crash_no_stage_that_it_cut_short_counts_as_proved() {
    for (pass, stage) in [("machine-sink", "virtual"), ("postmisched", "late")] {
        let sandbox = with_llc_that(pass, "kill -SEGV $$");
        let outcome = sandbox.sh("gcn-tv llc k.ll --mcpu gfx900 --whole --llc ./llc --json").expect(1);
        assert_eq!(blamed(&outcome), [format!("{stage} {pass} 0 crashed")]);
        assert_eq!([stages_of(&outcome.json(), "flip"), stages_of(&outcome.json(), "idle")], [STAGES; 2]);
        let (_, unchecked) = outcome.stderr.lines().last().unwrap().split_once("not checked: ").unwrap();
        assert!(unchecked.contains(stage) && unchecked.ends_with("final"), "{unchecked}");
    }
}

#[test]
fn lit_takes_the_stages_that_a_line_runs() {
    let sandbox = Sandbox::new();
    let run = "RUN: llc -mtriple=amdgcn -mcpu=gfx900 %s";
    sandbox.write("t.ll", format!("; {run} -stop-after=machine-cp\n{KERNELS}"));
    sandbox.sh("llc-22 -mtriple=amdgcn -mcpu=gfx900 -stop-before=postrapseudos t.ll -o late.mir").expect(0);
    let lines = format!("# {run} -start-before=postrapseudos -stop-after=postmisched\n# {run} -run-pass=machine-cp\n");
    sandbox.write("t.mir", lines + &sandbox.read("late.mir"));
    assert_eq!(stages_of(&finding_nothing(sandbox.sh("gcn-tv lit t.ll --whole --json")), "flip"), STAGES[..5]);
    let text = sandbox.sh("gcn-tv lit t.mir --whole --function flip").expect(0).stdout;
    assert!(text.ends_with("t.mir:1: flip: proved: late\nt.mir:2: flip: proved: late\n"), "{text}");
    sandbox.sh("gcn-tv llc t.mir --mcpu gfx900 --whole").expect(2).says("needs LLVM IR");
}

#[test]
fn the_launcher_ends_with_the_stages_and_caches_them_apart() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", "uint saturate(uint a) { return __builtin_elementwise_add_sat(a, 5000u); }");
    let compile = "clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx803 -nogpulib -O2 -c k.cl";
    let closing = "k.cl: saturate: wrong: virtual (si-fold-operands); ";
    assert!(!sandbox.sh(&format!("gcn-tv {compile}")).expect(0).stderr.contains(closing));
    sandbox.sh(&format!("gcn-tv launch --whole {compile}")).expect(0).says(closing);
    sandbox.sh(&format!("GCN_TV_WHOLE=1 gcn-tv {compile}")).expect(0).says("(cached)").says(closing);
}

#[test]
fn after_pass_names_the_pass_and_refuses_a_misspelt_one() {
    let sandbox = Sandbox::new();
    let llc = "llc-22 -mtriple=amdgcn -mcpu=gfx900 k.ll";
    let stops = format!("{llc} -stop-before=postrapseudos -o a.mir && {llc} -stop-after=postrapseudos -o b.mir");
    sandbox.write("k.ll", SATURATE_IR).sh(&stops).expect(0);
    let check = |pass| sandbox.sh(&format!("gcn-tv check a.mir b.mir --mcpu gfx900 --json --after-pass {pass}"));
    for spelling in ["postrapseudos", "post-ra-pseudos", "postrapseudos,0"] {
        assert_eq!(check(spelling).expect(0).json()[0]["pass"], "postrapseudos");
    }
    check("si-insert-waitcnt").expect(2).says("unknown machine pass `si-insert-waitcnt`");
    // The function's callers may leave loads in flight, for which it does not wait yet.
    assert_ne!(check("si-insert-waitcnts").status, Some(0));
}

#[test]
fn the_new_pass_managers_pipeline_has_the_same_stages_and_names() {
    let sandbox = Sandbox::new();
    sandbox.write("t.ll", format!("; RUN: llc -mtriple=amdgcn -mcpu=gfx1250 -enable-new-pm %s\n{KERNELS}"));
    let records = sandbox.sh("gcn-tv lit t.ll --passes allocation,late --function flip --json").expect(0).json();
    assert_eq!(stages_of(&records, "flip"), STAGES[3..5]);
    assert!(records.iter().all(|record| record["verdict"] == "proved"), "{records:?}");
    assert!(records[1]["passes"].as_array().unwrap().contains(&"prologepilog".into()));
}
