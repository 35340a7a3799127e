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
            "3 livevars unsupported"
        ]
    );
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
