//! `gcn-tv report`, and what a finding offers to LLVM's maintainers.

use crate::common::{SATURATE_IR, Sandbox, add_mir};

const CHECK: &str = "gcn-tv llc --mcpu gfx803 --passes si-fold-operands";

#[test]
fn chromium_shows_the_page_and_names_stay_text() {
    let sandbox = Sandbox::new();
    sandbox.write("f.mir", add_mir("right", false) + &add_mir("'<script>document.write(6*7+\"!\")</script>'", true));
    sandbox.sh(&format!("{CHECK} f.mir --out results")).expect(1);
    sandbox.sh("gcn-tv report results -o page.html").expect(0).says("2 verdicts; 1 finding");
    let chromium = "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                    --disable-component-update --disable-sync --user-data-dir=profile $([ $UID != 0 ] || echo --no-sandbox)";
    let dom = sandbox.sh(&format!("{chromium} --dump-dom file://$PWD/page.html")).expect(0).stdout;
    assert!(dom.contains("&lt;script&gt;document.write") && !dom.contains("<script") && !dom.contains("42!"), "{dom}");
    assert_eq!(dom.matches(" title=\"lane ").count(), 64);
    for part in [": active, wrong\"", "class=\"added\">    %2:vgpr_32 = V_ADD_CO_U32_e32", "<circle", "<td>50.0%</td>"]
    {
        assert!(dom.contains(part), "no {part} in {dom}");
    }
    assert!(!dom.contains(" src=") && !dom.contains(" href="));
}

#[test]
fn shards_are_merged_by_cause_and_a_missing_one_is_named() {
    let sandbox = Sandbox::new();
    for name in ["a", "b", "c"] {
        sandbox.write(&format!("{name}.mir"), add_mir(name, true));
    }
    let shard = |index| sandbox.sh(&format!("{CHECK} *.mir --shard {index}/3 --out node{index}")).expect(1);
    _ = [0, 2].map(shard);
    sandbox.sh("gcn-tv report node* -o page.html").expect(3).says("shard 1/3 of `llc` is missing");
    assert!(sandbox.read("page.html").contains("of `llc` is missing"));
    shard(1);
    sandbox.sh("gcn-tv report node* node1 -o page.html").expect(0).says("3 verdicts; 3 findings with 1 cause");
    sandbox.sh("mkdir empty; gcn-tv report empty -o page.html").expect(2).says("no results");
}

#[test]
fn a_finding_gives_a_reduced_bug_report_and_a_lit_test() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ll", SATURATE_IR).sh(&format!("{CHECK} k.ll --out results")).expect(1);
    sandbox.sh("ls results/findings/*/{report.md,test.mir} && gcn-tv upstream results/findings/* -o found").expect(0);
    assert!(sandbox.read("found/before.mir").lines().count() < 30);
    let report = sandbox.read("found/report.md");
    for part in ["# LLVM 22.", "-mcpu=gfx803 -run-pass=si-fold-operands", ":vgpr_32 = V_ADD_CO_U32_e32", "## Witness"] {
        assert!(report.contains(part), "no {part} in {report}");
    }
    let test = sandbox.read("found/test.mir");
    let run = test.lines().next().unwrap().strip_prefix("# RUN: ").unwrap();
    let run = run.replace("%s", "found/test.mir").replace("llc ", "llc-22 ").replace("FileCheck", "FileCheck-22");
    sandbox.sh(&run).expect(0);
    // The test notices when the pass stops doing this.
    sandbox.sh(&run.replace("si-fold-operands", "none")).expect(1);
    sandbox.sh("gcn-tv lit found/test.mir").expect(1).says("refuted");
}
