//! Ctrl-C and `kill -9`.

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
        if signal == Signal::KILL {
            sandbox.sh(&format!("kill {sleeper}")).expect(0);
        }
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
