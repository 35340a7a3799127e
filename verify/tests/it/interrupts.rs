//! Signals, and resources that run out.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::common::{Sandbox, add_mir};

fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn an_interrupt_keeps_finished_findings_and_leaves_nothing_running() {
    for signal in [Signal::INT, Signal::KILL] {
        let sandbox = Sandbox::new();
        sandbox.write("a.mir", add_mir("wrong", true)).write("b.mir", add_mir("sleeps", false)).write("tmp/keep", "");
        let prelude = r#"input=$(cat)
            [[ $input != *sleeps* ]] || { sleep 600 & echo $! > p; mv p pid; wait; exit; }
            exec llc-22 "$@" <<< "$input""#;
        sandbox.llc_wrapper("llc", prelude);
        let line =
            "gcn-tv llc a.mir b.mir --mcpu gfx803 --passes si-fold-operands --llc ./llc --timeout 500 --out results";
        let mut child = sandbox.command(&format!("TMPDIR=$PWD/tmp exec {line} > said")).spawn().unwrap();
        wait_until(|| sandbox.path("pid").exists() && sandbox.read("said").contains("kept in"));
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));

        let sleeper = sandbox.read("pid");
        wait_until(|| !is_running(sleeper.trim()));
        assert_eq!((sandbox.list("tmp").len(), sandbox.list("results").len()), (1, 2));
        sandbox
            .sh("gcn-tv report results -o page.html")
            .expect(3)
            .says("did not finish")
            .says("1 finding with 1 cause");
    }
}

#[test]
fn a_full_disk_leaves_no_half_finding() {
    let sandbox = Sandbox::new();
    sandbox.write("a.mir", add_mir("wrong", true));
    let line = "gcn-tv llc a.mir --mcpu gfx803 --passes si-fold-operands --out results";
    sandbox.sh(&format!("trap '' XFSZ; ulimit -f 1; {line}")).expect(2).says("refuted").says("too large");
    assert_eq!(sandbox.list("results/findings"), [""; 0]);
}

const FOLD: &str = "gcn-tv llc f.mir --mcpu gfx803 --passes si-fold-operands --llc ./llc";

/// A function that is folded rightly, and an llc that does `act` before it runs the pass.
fn with_llc_that(act: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("f.mir", add_mir("f", false)).llc_wrapper("llc", &format!("[[ $* != *fold* ]] || {{ {act}; }}"));
    sandbox
}

#[test]
fn nohup_protects_it() {
    let sandbox = with_llc_that("kill -HUP $PPID; sleep 0.2");
    sandbox.sh(&format!("nohup {FOLD}")).expect(0).says("proved");
}

#[test]
fn time_in_suspension_is_no_hang() {
    for act in ["kill -STOP $PPID; sleep 6; kill -CONT $PPID", "(sleep 6; kill -CONT $$) & kill -STOP $$"] {
        with_llc_that(act).sh(&format!("{FOLD} --timeout 4 & wait $!")).expect(0).says("proved");
    }
}

#[test]
fn an_llc_that_is_killed_from_outside_is_no_finding() {
    let sandbox = with_llc_that("[ -z \"$(cat)\" ] || kill -KILL $$");
    sandbox.sh(&format!("{FOLD} --out results")).expect(2).says("killed from outside, by SIGKILL");
    assert!(!sandbox.path("results/findings").exists());
}

#[test]
fn an_llc_that_closes_its_pipes_meets_the_time_limit() {
    let sandbox = with_llc_that("exec sleep 600 <&- >&- 2>&-");
    sandbox.sh(&format!("{FOLD} --timeout 2")).expect(1).says("no result after");
}

#[test]
fn ctrl_c_ends_it_while_the_solver_runs() {
    let sandbox = Sandbox::new();
    // The bits of x | y and of x & y are as many as those of x and y, which takes a solver long.
    let count = |first: &str, second: &str| {
        let steps = [
            format!("%0:sreg_64 = {first}"),
            format!("%1:sreg_64 = {second}"),
            "%2:sreg_32 = S_BCNT1_I32_B64 %0".into(),
            "%3:sreg_32 = S_BCNT1_I32_B64 %1".into(),
            "%4:sreg_32 = S_ADD_I32 %2, %3".into(),
        ];
        let body = steps.map(|step| format!("    {step}, implicit-def dead $scc\n")).concat();
        let function = |name| format!("---\nname: f{name}\nbody: |\n  bb.0:\n{body}    S_ENDPGM 0, implicit %4\n...\n");
        (0..200).map(function).collect::<String>()
    };
    sandbox.write("a.mir", count("S_OR_B64 $sgpr0_sgpr1, $sgpr2_sgpr3", "S_AND_B64 $sgpr0_sgpr1, $sgpr2_sgpr3"));
    sandbox.write("b.mir", count("S_OR_B64 $sgpr0_sgpr1, 0", "S_OR_B64 $sgpr2_sgpr3, 0"));
    let line = "exec gcn-tv check a.mir b.mir --mcpu gfx900 --jobs 1 --timeout 0.3 > said";
    let mut child = sandbox.write("said", "").command(line).spawn().unwrap();
    wait_until(|| !sandbox.read("said").is_empty());
    std::thread::sleep(Duration::from_millis(100));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::INT.as_raw()));
    assert!(sandbox.read("said").contains("the time limit"), "{}", sandbox.read("said"));
}

#[test]
fn threads_that_cannot_start_cost_only_speed() {
    let sandbox = Sandbox::new();
    sandbox.write("f.mir", add_mir("f", false));
    let check = "gcn-tv llc f.mir --mcpu gfx803 --passes si-fold-operands";
    sandbox
        .sh(&format!("ulimit -v 6000000; {check} --jobs 500"))
        .expect(0)
        .says("cannot start 500 threads")
        .says("proved");
    sandbox.sh(&format!("RUST_MIN_STACK={} {check}", 1_u64 << 60)).expect(0).says("proved");
}

#[test]
fn no_output_option_overwrites_an_input() {
    let sandbox = Sandbox::new();
    let test = format!("# RUN: llc -mtriple=amdgcn -mcpu=gfx803 -run-pass=livevars %s\n{}", add_mir("f", true));
    sandbox.write("t/f.mir", &test).sh("ln -s t/f.mir link; gcn-tv lit t --out results --junit t/j.xml").expect(0);
    for command in [
        "llc t/f.mir --mcpu gfx803 --junit t/f.mir",
        "llc - --mcpu gfx803 --junit t/f.mir < link",
        "check t/f.mir t/f.mir --mcpu gfx803 --junit link",
        "lit t --junit t/../t/f.mir",
        "opt t/f.mir --mcpu gfx803 --passes livevars --verify --junit t/f.mir",
        "opt t/f.mir --mcpu gfx803 --passes livevars --verify --junit new -o new",
        "reduce t/f.mir --mcpu gfx803 --passes si-fold-operands --llc llc-22 -o link",
        "report results -o results/summary-*",
    ] {
        sandbox.sh(&format!("gcn-tv {command}")).expect(2).says("would overwrite");
    }
    assert_eq!(sandbox.read("t/f.mir"), test);
    sandbox
        .sh("gcn-tv lit t --junit t/j.xml && for _ in 1 2; do gcn-tv report results -o results/p.html; done")
        .expect(0);
}
