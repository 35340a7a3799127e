//! `gcn-tv prove`

use serde_json::Value;

use crate::common::Sandbox;

fn of_kind<'a>(lines: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    lines.iter().filter(move |line| line["kind"] == kind)
}

#[test]
fn the_report_gives_each_rule_its_method_and_says_what_is_left_out() {
    Sandbox::new()
        .sh("gcn-tv prove detect-dead-lanes --quick --timeout 60")
        .expect(0)
        .says("detect-dead-lanes: proved (a sample with seed 0:")
        .says("rule proof transfer, 2 cases: proved")
        .says("sweep of tuples, control-flow; rule proof transfer")
        .says("not covered:");
}

#[test]
fn shards_make_up_the_whole_family() {
    let proved = |flags: &str| {
        let lines = Sandbox::new()
            .sh(&format!("gcn-tv prove si-fold-operands --family lanes-and-m0 --json {flags}"))
            .expect(0)
            .json();
        of_kind(&lines, "family").map(|line| line["counts"]["proved"].as_u64().unwrap()).sum::<u64>()
    };
    let shares = [proved("--shard 1/2"), proved("--shard 2/2")];
    assert!(shares.iter().all(|&share| share > 0));
    assert_eq!(shares[0] + shares[1], proved(""));
}

#[test]
fn a_bug_of_llc_is_listed_once_and_kept_as_a_finding() {
    let sandbox = Sandbox::new();
    let command = "gcn-tv prove si-fold-operands --family selects --mcpu gfx942 --llc llc-22 --out out --json";
    let lines = sandbox.sh(command).expect(1).json();
    let wrong_size = |line: &&Value| line["cause"].as_str().unwrap().contains("wrong size");
    let [failure] = of_kind(&lines, "failure").filter(wrong_size).collect::<Vec<_>>()[..] else { panic!("{lines:?}") };
    assert!(failure["count"].as_u64().unwrap() > 1);
    let finding = format!("out/findings/si-fold-operands-selects-{}", failure["function"].as_str().unwrap());
    sandbox
        .sh(&format!("gcn-tv check {finding}/before.mir {finding}/wrong.mir --mcpu gfx942"))
        .expect(1)
        .says("illegal");
}

#[test]
fn a_cause_that_meets_several_opcodes_is_listed_once() {
    let command = "gcn-tv prove machine-cse --family swapped-sources --mcpu gfx900 --llc llc-22 --json";
    let lines = Sandbox::new().sh(command).expect(1).json();
    let refuted = of_kind(&lines, "failure").filter(|line| line["cause"].as_str().unwrap().starts_with("refuted"));
    let causes: Vec<_> = refuted.map(|line| &line["cause"]).collect();
    assert_eq!(causes, ["refuted: changes MIN/MAX", "refuted: changes DPP"]);
}

#[test]
fn unknown_names_are_refused_with_the_known_ones() {
    let sandbox = Sandbox::new();
    sandbox.sh("gcn-tv prove machine-sink").expect(2).says("machine-cse");
    sandbox.sh("gcn-tv prove livevars --family ties").expect(2).says("physical-registers");
    sandbox.sh("gcn-tv prove livevars --mcpu gfx803").expect(2).says("gfx900");
}

#[test]
fn cvc5_answers_the_emitted_queries_as_z3_does() {
    let sandbox = Sandbox::new();
    sandbox.sh("gcn-tv prove detect-dead-lanes --quick --timeout 60 --emit-smt smt").expect(0);
    let script = crate::common::checkout("ci/compare_solvers.py");
    sandbox.sh(&format!("{script} smt --sample 4 --at-least 2 --timeout 30")).expect(0).says("agree");
}
