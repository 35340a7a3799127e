//! What an earlier release has stored opens whole. See `tests/stored`.

use serde_json::Value;

use crate::common::{Sandbox, checkout};

fn stored() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("cp -r '{}'/* .", checkout("verify/tests/stored/0.1.0"))).expect(0);
    sandbox
}

#[test]
fn findings_replay_run_and_reduce() {
    let sandbox = stored();
    sandbox.sh("gcn-tv replay llc prove --llc llc-22").expect(0).says("wrong.mir refuted").says("wrong.mir illegal");
    sandbox.sh("gcn-tv run llc/findings/*").expect(0).says("$vgpr0 = 0xffffffff").says("$vgpr0 = 0x00001378");
    sandbox.sh("gcn-tv upstream llc/findings/* -o bug && cat bug/report.md").expect(0).says("## Witness");
}

#[test]
fn summaries_and_findings_make_a_page() {
    let sandbox = stored();
    sandbox
        .sh("gcn-tv report llc prove campaign -o page.html")
        .expect(0)
        .says("157 verdicts; 2 findings with 2 causes");
    let page = sandbox.read("page.html");
    assert!(
        ["LLVM 22.1.8", "$vgpr0 = 0xfffffff0 in lane 0", ">gcn-dpp-combine<"].iter().all(|part| page.contains(part))
    );
}

#[test]
fn a_state_file_runs() {
    let sandbox = stored();
    let run = sandbox.write("k.mir", crate::run::KERNEL).sh("gcn-tv run k.mir --mcpu gfx900 --input state.toml");
    run.expect(0).says("global[0x1000] = 0x40000000").says("global[0x1004] = 0x40a00000");
}

#[test]
fn a_campaign_goes_on_with_all_that_it_had_learnt() {
    let sandbox = stored();
    let state = || serde_json::from_str::<Value>(&sandbox.read("campaign/campaign-0-of-1.json")).unwrap();
    // No round comes to this count by itself.
    let mut old = state();
    let proved = "/summary/counts/gcn-dpp-combine/gfx900/proved";
    *old.pointer_mut(proved).unwrap() = 1_000_000.into();
    sandbox.write("campaign/campaign-0-of-1.json", old.to_string());
    let fuzz = "gcn-tv fuzz --passes gcn-dpp-combine --mcpu gfx900 --rounds 1 --seconds 600 --out campaign";
    sandbox.sh(fuzz).expect(0).says("seed 7, from round 1");
    let new = state();
    assert!(new.pointer(proved).unwrap().as_u64() > Some(1_000_000));
    let rewrites = new["rewrites"].as_array().unwrap();
    assert!(old["rewrites"].as_array().unwrap().iter().all(|rewrite| rewrites.contains(rewrite)));
    assert_eq!(new["summary"]["started"], old["summary"]["started"]);
    assert!(!old["promising"]["gcn-dpp-combine"].as_array().unwrap().is_empty());
}
