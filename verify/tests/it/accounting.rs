//! All that is asked for ends as a verdict or as a skip, and exit 0 means that it was checked.

use crate::common::{SATURATE_IR, Sandbox, add_mir};

const RUN: &str = "RUN: llc -mtriple=amdgcn -mcpu=gfx900";

#[test]
fn a_skip_shows_in_the_text_the_summary_junit_and_the_page() {
    let sandbox = Sandbox::new();
    sandbox.write("t/a.ll", format!("; {RUN} %s\n; RUN: llvm-link %s | llc\n; RUN: not llc %s\n{SATURATE_IR}"));
    sandbox.write("t/b.ll", "; RUN: opt %s\n");
    let text = sandbox.sh("gcn-tv lit t --passes machine-cse --out results --junit j.xml").expect(3);
    let text = text.says("RUN lines have 3 runs of llc: 1 checked, 2 not").stdout;
    sandbox.sh("gcn-tv report results -o page.html").expect(3).says("not checked: t/a.ll:2");
    let summary = sandbox.sh("cat results/summary-*").stdout;
    for shown in [text, summary, sandbox.read("j.xml"), sandbox.read("page.html")] {
        let parts =
            ["a.ll:1", "si-fold-operands", "a.ll:2", "llvm-link", "a.ll:3", "expected to fail", "b.ll", "no RUN line"];
        assert!(parts.iter().all(|part| shown.contains(part)), "{shown}");
    }
}

#[test]
fn lit_fails_when_it_checks_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("skipped.ll", format!("; RUN: not llc %s\n; RUN: llc -mtriple=r600 %s\n{SATURATE_IR}"));
    sandbox.sh("gcn-tv lit skipped.ll --out results").expect(3).says("nothing was checked");
    sandbox.sh("gcn-tv report results -o page.html").expect(3).says("`lit` checked nothing");

    sandbox.write("t.mir", format!("# {RUN} -run-pass=livevars %s\n{}", add_mir("f", false)));
    sandbox.sh("gcn-tv lit t.mir skipped.ll").expect(0);
    sandbox.sh("gcn-tv lit t.mir --passes livevars,si-fould --shard 0/2").expect(2).says("unknown pass `si-fould`");
    sandbox.sh("gcn-tv lit t.mir --passes livevars,machine-cse").expect(3).says("machine-cse: no test has a run");
    sandbox.sh("gcn-tv lit t.mir --shard 1/2").expect(3).says("nothing was checked");
}

#[test]
fn fuzz_and_prove_fail_when_llc_takes_no_function() {
    let sandbox = Sandbox::new();
    sandbox.llc_wrapper("mute", "[[ $* != *run-pass* ]] || { cat > /dev/null; exit; }");
    sandbox.llc_wrapper("stranger", r#"set -- "${@/gfx900/gfx9000}""#);
    for (llc, cause) in [("mute", "did not print the function"), ("stranger", "not a recognized processor")] {
        let fuzz = format!("gcn-tv fuzz --llc ./{llc} --passes livevars --mcpu gfx900 --rounds 1 --out {llc}.fuzz");
        sandbox.sh(&fuzz).expect(3).says("every function was refused").says(cause);
        sandbox.sh(&format!("gcn-tv report {llc}.fuzz -o page.html")).expect(3).says(cause).says("0 verdicts");
        let prove =
            format!("gcn-tv prove si-fold-operands --family selects --mcpu gfx900 --llc ./{llc} --out {llc}.prove");
        sandbox.sh(&prove).expect(3).says("si-fold-operands: unproved").says(cause);
        sandbox.sh(&format!("gcn-tv report {llc}.prove -o page.html")).expect(3).says(cause);
    }
}

#[test]
fn report_names_a_file_that_failed() {
    let sandbox = Sandbox::new();
    sandbox.write("f.mir", add_mir("f", false));
    sandbox.sh("gcn-tv llc f.mir absent.mir --mcpu gfx900 --passes livevars --out results").expect(2);
    sandbox.sh("gcn-tv report results -o page.html").expect(3).says("cannot read absent.mir");
    assert!(sandbox.read("page.html").contains("cannot read absent.mir"));
}

#[test]
fn passes_and_functions_without_a_run_are_named() {
    let sandbox = Sandbox::new();
    let unused = "define available_externally void @elsewhere() {\n  ret void\n}\n";
    sandbox.write("k.ll", format!("{SATURATE_IR}{unused}")).write("f.mir", add_mir("f", false));
    let outcome = sandbox.sh("gcn-tv llc k.ll --mcpu gfx900 --llc-flag=-O0").expect(0);
    outcome.says("k.ll: elsewhere: llc makes no code of it").says("llc does not run dead-mi-elimination");

    let check = |flags: &str| sandbox.sh(&format!("gcn-tv llc {flags} --mcpu gfx900 --verbose"));
    check("k.ll --passes all,si-fould").expect(2).says("unknown pass `si-fould`");
    check("k.ll --passes all,machine-cp").expect(0).says("machine-sink: identical").says("machine-cp: identical");
    check("f.mir --passes slotindexes,livevars").expect(0).says("f.mir: slotindexes: it changes no code");
    let stopped = check("k.ll --whole --llc-flag=-stop-after=machine-cse").expect(0).stdout;
    assert!(stopped.ends_with("saturate: proved: ir, selection, virtual\n"), "{stopped}");

    sandbox.llc_wrapper("llc", "[[ $* != *machine-cse* ]] || kill -SEGV $$");
    let outcome = sandbox.sh("gcn-tv llc f.mir --mcpu gfx900 --passes machine-cse,livevars --llc ./llc").expect(1);
    outcome.says("f.mir: f: the passes after machine-cse");
}

/// llc's `si-fold-operands` becomes one that turns a reciprocal into a root, which no run can tell apart for sure.
fn with_an_unproved_pass() -> Sandbox {
    let sandbox = Sandbox::new();
    let body = "    %1:vgpr_32 = nofpexcept V_RCP_F32_e32 %0, implicit $mode, implicit $exec
    DS_WRITE_B32_gfx9 %0, %1, 0, 0, implicit $exec
    S_ENDPGM 0\n...\n";
    let head = add_mir("f", false);
    sandbox.write("f.mir", format!("{}{body}", &head[..head.find("    %1").unwrap()]));
    sandbox.llc_wrapper("llc", r#"[[ $* != *fold* ]] || { llc-22 "$@" | sed s/V_RCP_F32/V_SQRT_F32/; exit; }"#);
    sandbox
}

#[test]
fn an_unproved_run_is_kept_with_the_mir_that_its_lines_mean() {
    let sandbox = with_an_unproved_pass();
    let check = "gcn-tv llc f.mir --mcpu gfx900 --passes si-fold-operands --llc ./llc";
    sandbox.sh(check).expect(3).says("try: ").says("add `--out DIR` to keep each unproved run");
    let record = &sandbox.sh(&format!("{check} --out results --json")).expect(3).json()[0];
    let kept = record["kept"].as_str().unwrap();
    assert!(kept.starts_with("results/unproved/"));

    let require_lines = |reason: &str, input: &str| {
        let places = reason.lines().filter_map(|line| line.strip_prefix("    line ")?.split_once(" of the "));
        let places: Vec<_> = places.map(|(line, rest)| (line, rest.split_once(": ").unwrap())).collect();
        assert_eq!(places.len(), 4, "{reason}");
        for (line, (side, inst)) in places {
            let text = sandbox.read(if side == "input" { input.into() } else { format!("{kept}/wrong.mir") });
            assert_eq!(text.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap().trim(), inst);
        }
    };
    require_lines(record["reason"].as_str().unwrap(), "f.mir");
    require_lines(&sandbox.read(format!("{kept}/case.toml")), &format!("{kept}/before.mir"));
    sandbox.sh(&format!("gcn-tv run {kept}")).expect(0);
    sandbox.sh("gcn-tv replay results").expect(0).says("0 regressions");
}

#[test]
fn an_unproved_run_without_random_runs_says_why() {
    let sandbox = Sandbox::new();
    let framed = |size| add_mir("f", false).replace("body:", &format!("stack:\n  - {{ id: 0, size: {size} }}\nbody:"));
    sandbox.write("a.mir", framed(8)).write("b.mir", framed(4).replace("5000", "5001"));
    sandbox.sh("gcn-tv check a.mir b.mir --mcpu gfx900").expect(3).says("no random run was tried, since").says("try: ");
}

#[test]
fn the_page_puts_findings_first_and_lists_unproved_runs_by_reason() {
    let sandbox = with_an_unproved_pass();
    sandbox.write("g.mir", sandbox.read("f.mir").replace("name: f", "name: g")).write("wrong.mir", add_mir("h", true));
    sandbox.sh("gcn-tv llc f.mir g.mir --mcpu gfx900 --passes si-fold-operands --llc ./llc --out results").expect(3);
    sandbox.sh("gcn-tv llc wrong.mir --mcpu gfx803 --passes si-fold-operands --out results").expect(1);
    let page = sandbox.sh("gcn-tv report results -o -").expect(0).says("1 finding with").stdout;
    let parts = ["<h2>Findings", "<h2>Unproved runs", "<summary><b>2</b> ", "V_SQRT_F32", "<h2>Verdicts by pass"];
    assert!(parts.map(|part| page.find(part).unwrap()).is_sorted(), "{page}");
}
