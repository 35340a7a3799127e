//! What is checked is the compile that the user has, or else gcn-tv says so.

use crate::common::{SATURATE_IR, Sandbox, add_mir};

/// With GlobalISel, llc 22 folds the `or` with all ones into a move of the other source.
pub const OR_IR: &str = "\
define i64 @ones(i64 %s, i32 %v) {
  %a = insertelement <2 x i32> <i32 -1, i32 poison>, i32 %v, i32 1
  %m = bitcast <2 x i32> %a to i64
  %r = or i64 %s, %m
  ret i64 %r
}
";

#[test]
fn the_passes_after_globalisel_are_checked_from_one_trace() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ll", OR_IR).llc_wrapper("counting", "echo >> starts");
    for fallback in ["", "--llc-flag=-global-isel-abort=2"] {
        let check = format!("gcn-tv llc k.ll --mcpu gfx1200 --llc-flag=-global-isel {fallback} --llc ./counting");
        sandbox
            .sh(&format!("{check} --passes all"))
            .expect(1)
            .says("first wrong pass on ones in k.ll: si-fold-operands");
        sandbox.sh(&format!("rm starts; {check} --passes machine-cse,livevars")).expect(0);
        assert_eq!(sandbox.read("starts").len(), 3);
    }
}

#[test]
fn a_processor_or_feature_that_llc_ignores_gives_no_verdict() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ll", SATURATE_IR).write("f.mir", add_mir("f", false));
    // It stands for a release that is older than the processor.
    sandbox.llc_wrapper("old", r#"set -- "${@/gfx950/gfx951}""#);
    for file in ["k.ll", "f.mir"] {
        let check = |flags: &str| sandbox.sh(&format!("gcn-tv llc {file} --passes livevars --json {flags}"));
        assert_eq!(check("--mcpu gfx950 --llc ./old").expect(2).says("is not a recognized processor").stdout, "");
        check("--mcpu gfx1100 --mattr +wavefrontsize46")
            .expect(2)
            .says("'+wavefrontsize46' is not a recognized feature");
    }
    sandbox.write("stale.ll", SATURATE_IR.replacen(") {", ") \"target-features\"=\"+long-gone\" {", 1));
    sandbox.sh("gcn-tv llc stale.ll --mcpu gfx900").expect(0).says("warning: llc-22: '+long-gone' is not a recognized");
}

#[test]
fn target_ids_are_taken() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ll", SATURATE_IR).write("f.mir", add_mir("f", false)).llc_wrapper("spy", "echo $* >> flags");
    for file in ["k.ll", "f.mir"] {
        let check = format!("gcn-tv llc {file} --mcpu gfx90a:sramecc+:xnack- --passes livevars --llc ./spy");
        sandbox
            .sh(&format!("{check} && tail -n 1 flags"))
            .expect(0)
            .says("-mcpu=gfx90a ")
            .says("-mattr=+sramecc,-xnack");
    }
    sandbox.sh("gcn-tv check f.mir f.mir --mcpu gfx90a:xnack-").expect(0);
    sandbox.sh("gcn-tv check f.mir f.mir --mcpu gfx90a:xnack").expect(2).says("a target id is");
}

#[test]
fn input_from_a_newer_llvm_is_called_that() {
    let sandbox = Sandbox::new();
    let ident = "!llvm.ident = !{!0}\n!0 = !{!\"clang version 31.0.0\"}\n";
    let novel = SATURATE_IR.replacen("i32 %a", "i32 novelty %a", 1);
    sandbox.write("k.ll", format!("{SATURATE_IR}{ident}")).write("novel.ll", format!("{novel}{ident}"));
    sandbox.sh("gcn-tv llc k.ll --mcpu gfx900").expect(0).says("LLVM 31, which is newer than gcn-tv's opcode table");
    sandbox.sh("gcn-tv llc novel.ll --mcpu gfx900").expect(2).says("LLVM 31, which is newer than this llc");
    sandbox
        .write("bare.ll", novel)
        .sh("gcn-tv llc bare.ll --mcpu gfx900")
        .expect(2)
        .says("an LLVM newer than this llc");
    sandbox.sh("gcn-tv llc k.ll --mtriple amdgpu13.10-amd-amdhsa").expect(2).says("newer than LLVM 22");

    let mir = add_mir("f", false);
    sandbox.write("f.mir", &mir).write("opcode.mir", mir.replace("V_ADD_CO_U32", "V_NOVELTY"));
    sandbox.sh("gcn-tv check f.mir opcode.mir --mcpu gfx900").expect(3).says("opcode table lacks V_NOVELTY_e64");
    sandbox.write("class.mir", mir.replace("sreg_32", "novel_32"));
    sandbox.sh("gcn-tv check f.mir class.mir --mcpu gfx900").expect(2).says("an LLVM newer than 22");
    sandbox.llc_wrapper("next", "[ $1 != --version ] || { echo LLVM version 31.0.0git; exit; }");
    sandbox.sh("gcn-tv llc f.mir --mcpu gfx900 --passes livevars --llc ./next").says("./next is from LLVM 31");
}
