//! `gcn-tv lit`

use crate::common::{SATURATE_IR, Sandbox, add_mir};

fn tests() -> Sandbox {
    let sandbox = Sandbox::new();
    let run = "RUN: llc -mtriple=amdgcn -mcpu=gfx803";
    let functions = add_mir("right", false) + &add_mir("wrong", true);
    sandbox.write("tests/a.mir", format!("# {run} -run-pass si-fold-operands -o - %s | touch ran\n{functions}"));
    sandbox.write("tests/deep/b.ll", format!("; {run} -verify-machineinstrs < %s\n; RUN: not llc %s\n{SATURATE_IR}"));
    sandbox.write("tests/deep/c.ll", format!("; RUN: opt -S %s\n{SATURATE_IR}"));
    sandbox
}

#[test]
fn folders_of_mir_and_ir_tests_are_checked_without_a_shell() {
    let sandbox = tests();
    let outcome = sandbox
        .sh("gcn-tv lit tests --passes si-fold-operands --json")
        .expect(1)
        .says("b.ll:2: llc is expected to fail");
    let expected =
        ["right si-fold-operands proved", "wrong si-fold-operands refuted", "saturate si-fold-operands refuted"];
    assert_eq!(outcome.changed()[..3], expected);
    assert!(!sandbox.path("ran").exists());
    sandbox.sh("gcn-tv lit tests/deep/c.ll").expect(2).says("no RUN line");
}

#[test]
fn parts_of_the_pipeline_and_the_new_pass_manager_are_followed() {
    let sandbox = Sandbox::new();
    let run = "# RUN: llc -mtriple=amdgcn -mcpu=gfx803 %s";
    let lines =
        format!("{run} -start-before=si-fold-operands -stop-after gcn-dpp-combine\n{run} -passes=si-fold-operands\n");
    sandbox.write("t.mir", format!("{lines}# RUN: llc -mtriple=amdgcn -run-pass=livevars %s\n{}", add_mir("f", true)));
    let records = sandbox.sh("gcn-tv lit t.mir --json").expect(1).json();
    let seen: Vec<_> = records
        .iter()
        .map(|it| format!("{} {} {}", it["run_line"], it["pass"], it["verdict"]).replace('"', ""))
        .collect();
    assert_eq!(
        seen,
        [
            "1 si-fold-operands refuted",
            "1 gcn-dpp-combine identical",
            "2 si-fold-operands refuted",
            "3 livevars proved"
        ]
    );
}

#[test]
fn a_line_that_ends_with_selection_gets_that_checked() {
    let sandbox = Sandbox::new();
    let run = "; RUN: llc -mtriple=amdgcn -mcpu=gfx900 %s";
    let lines = format!("{run} -stop-after=finalize-isel\n{run} -global-isel -stop-after=legalizer\n");
    sandbox.write("t.ll", lines + SATURATE_IR);
    let records = sandbox.sh("gcn-tv lit t.ll --json").expect(3).json();
    let selection = records.iter().filter(|it| it["stage"] == "selection");
    let seen: Vec<_> = selection.map(|it| format!("{} {}", it["pass"], it["verdict"]).replace('"', "")).collect();
    assert_eq!(seen, ["finalize-isel proved", "legalizer unproved"]);
}

#[test]
fn a_baseline_leaves_only_what_got_worse() {
    let sandbox = tests();
    sandbox.llc_wrapper("never-folds", r#"set -- "${@/-run-pass=si-fold-operands/-run-pass=none}""#);
    let lit = |llc, baseline| sandbox.sh(&format!("gcn-tv lit tests --json --llc {llc} --baseline {baseline}"));
    assert_eq!(lit("llc-22", "./never-folds").expect(1).changed(), ["wrong si-fold-operands refuted"]);
    assert_eq!(lit("./never-folds", "llc-22").expect(0).stdout, "");
}

#[test]
fn shards_share_out_the_tests() {
    let sandbox = tests();
    let changed =
        |shard| sandbox.sh(&format!("gcn-tv lit tests --passes si-fold-operands --json --shard {shard}")).changed();
    assert_eq!([changed("0/2"), changed("1/2")].concat(), changed("0/1"));
    assert_eq!(changed("2/2"), changed("0/2"));
    sandbox.sh("gcn-tv lit tests --shard 3/2").expect(2);
}

#[test]
fn a_miscompile_is_found_however_its_line_is_written() {
    let sandbox = Sandbox::new();
    let llc = "llc -mtriple=amdgcn -mcpu=gfx803";
    let lines = [
        format!("RUN: %if asserts %{{ {llc} < %s | FileCheck %s %}}"),
        format!("DEFINE: %{{llc}} = {llc}\n; RUN: %{{llc}} < %s"),
        format!("RUN: env A=1 {llc} <%s|FileCheck %s"),
        format!("RUN: {llc} -O2 -filetype obj < %s -o %t"),
        format!("RUN: {llc} -stop-after=liveintervals %s"),
        format!("RUN: {llc} -enable-new-pm -stop-after=gcn-dpp-combine %s"),
        format!("RUN: opt -passes=instcombine %s -o %t.bc\n; RUN: {llc} < %t.bc"),
        format!("RUN: llvm-as < %s | {llc}"),
        format!("RUN: ({llc} %s) 2>&1"),
        format!("RUN: echo '; first' | cat - %s | {llc}"),
        format!("RUN: {llc} -stop-before=machine-cse %s -o - | {llc} -x mir -start-before=machine-cse"),
    ];
    let mut tests: Vec<_> = lines.iter().map(|line| format!("; {line}\n{SATURATE_IR}")).collect();
    tests.push(format!("; RUN: sed -e 's/N/5000/' %s | {llc}\n{}", SATURATE_IR.replace("5000", "N")));
    tests.push(format!("; RUN: cp %s %t; sed -i s/N/5000/ %t; {llc} %t\n{}", SATURATE_IR.replace("5000", "N")));
    tests.push(format!("; RUN: split-file %s %t && cd %t\n; RUN: {llc} -global-isel ./b.ll\n;--- b.ll\n{SATURATE_IR}"));
    tests.push(format!("; RUN: split-file %s %t\n; RUN: {llc} %t/b.ll\n;--- a.s\ns_nop 0\n;--- b.ll\n{SATURATE_IR}"));
    tests.push(format!("; RUN: llc -global-isel -mtriple=amdgcn -mcpu=gfx1200 < %s\n{}", crate::compiles::OR_IR));
    for (index, test) in tests.iter().enumerate() {
        sandbox.write(&format!("my tests/{index}.ll"), test);
    }
    let records = sandbox.sh("gcn-tv lit 'my tests' --passes si-fold-operands --json").expect(1).json();
    for (index, test) in tests.iter().enumerate() {
        let file = format!("my tests/{index}.ll");
        assert!(records.iter().any(|record| record["file"] == *file && record["verdict"] == "refuted"), "{test}");
    }
    assert_eq!(sandbox.list("."), ["my tests"]);
}

#[test]
fn sed_neither_runs_programs_nor_writes_files() {
    let sandbox = Sandbox::new();
    for (script, status) in [("'1e touch made'", 2), ("'w made'", 2), ("-i s/a/b/", 3)] {
        let test = format!("; RUN: sed {script} %s | llc -mtriple=amdgcn -mcpu=gfx900\n{SATURATE_IR}");
        sandbox.write("t.ll", &test).sh("gcn-tv lit t.ll").expect(status).says("sed");
        assert_eq!((sandbox.list("."), sandbox.read("t.ll")), (vec!["t.ll".into()], test));
    }
}

#[test]
fn the_passes_that_a_line_leaves_out_are_named() {
    let sandbox = Sandbox::new();
    let run = "# RUN: llc -mtriple=amdgcn -mcpu=gfx900 %s";
    sandbox.write(
        "late.mir",
        format!("{run} -start-before=postrapseudos -stop-after=postmisched\n{}", add_mir("f", false)),
    );
    sandbox.sh("gcn-tv lit late.mir --passes machine-cse").expect(3).says("late.mir:1: it runs none of the passes");
    sandbox.write("two.mir", format!("{run} -run-pass=machine-cse,livevars\n{}", add_mir("f", false)));
    sandbox.sh("gcn-tv lit two.mir --passes livevars").expect(0).says("two.mir:1: ").says("does not name: machine-cse");
    sandbox.write("new.ll", format!("; RUN: llc -mtriple=amdgpu8.03-amd-amdhsa < %s\n{SATURATE_IR}"));
    sandbox.sh("gcn-tv lit new.ll").expect(1).says("si-fold-operands");
    sandbox
        .sh("sed -i s/8.03/13.10/ new.ll && gcn-tv lit new.ll two.mir")
        .expect(3)
        .says("new.ll:1: the triple `amdgpu13.10");
}
