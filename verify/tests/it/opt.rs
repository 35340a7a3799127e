//! `gcn-tv opt` and `gcn-tv check`

use crate::common::{Sandbox, add_mir};

#[test]
fn opt_rewrites_a_file_in_place_and_check_agrees() {
    let sandbox = Sandbox::new();
    sandbox.write("f.mir", add_mir("f", false)).sh("cp f.mir old.mir; chmod 640 f.mir").expect(0);
    let outcome = sandbox.sh("gcn-tv opt f.mir --mcpu gfx1010 --mattr +wavefrontsize64 --passes si-fold-operands --verify --stats --json -o f.mir");
    assert_eq!(outcome.expect(0).says(" si-fold-operands ").changed(), ["f si-fold-operands proved"]);
    assert!(sandbox.read("f.mir").contains("V_ADD_CO_U32_e64 %0, 5000"));
    sandbox.sh("stat -c %a f.mir").says("640");
    assert_eq!(sandbox.list("."), ["f.mir", "old.mir"]);
    let outcome = sandbox.sh("gcn-tv check old.mir f.mir --mcpu gfx1010 --mattr +wavefrontsize64 --json").expect(0);
    assert_eq!(outcome.changed(), ["f - proved"]);
}

#[test]
fn a_failed_run_leaves_its_output_alone() {
    let sandbox = Sandbox::new();
    let text = "# padding\n".repeat(200) + &add_mir("f", false);
    sandbox.write("f.mir", &text);
    sandbox.sh("gcn-tv opt f.mir --mcpu gfx900 --passes nonsense -o f.mir").expect(2).says("unknown pass `nonsense`");
    // A limit on the size of files stands in for a full disk.
    sandbox
        .sh("trap '' XFSZ; ulimit -f 1; gcn-tv opt f.mir --mcpu gfx900 --passes none -o f.mir")
        .expect(2)
        .says("cannot write");
    assert_eq!((sandbox.read("f.mir"), sandbox.list(".")), (text, vec!["f.mir".into()]));
}

#[test]
fn check_takes_the_target_from_the_file_that_names_it() {
    let sandbox = Sandbox::new();
    sandbox.write("before.mir", add_mir("right", false) + &add_mir("wrong", true));
    sandbox.sh("llc-22 -mtriple=amdgcn -mcpu=gfx803 -run-pass=si-fold-operands before.mir -o after.mir").expect(0);
    assert_eq!(
        sandbox.sh("gcn-tv check before.mir after.mir --json").expect(1).changed(),
        ["right - proved", "wrong - refuted"]
    );
    sandbox.sh("gcn-tv check before.mir after.mir --function right").expect(0);
    sandbox.sh("gcn-tv check before.mir before.mir").expect(2).says("--mcpu");
    sandbox.write("less.mir", add_mir("right", false));
    sandbox
        .sh("gcn-tv check before.mir less.mir --mcpu gfx803")
        .expect(2)
        .says("has no function `wrong`")
        .says("identical");
}
