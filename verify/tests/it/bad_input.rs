//! Input as users really have it.

use crate::common::{SATURATE_IR, Sandbox, add_mir};

#[test]
fn files_as_editors_save_them_give_the_same_verdicts() {
    let sandbox = Sandbox::new();
    for (text, comment) in [(add_mir("saturate", true), "#"), (SATURATE_IR.into(), ";")] {
        let variants = [
            text.replace('\n', "\r\n"),
            format!("\u{feff}{text}"),
            text.replace("  ", "\t"),
            format!("{comment} déjà vu\n\n{text}"),
            text.trim_end().into(),
        ];
        for (index, variant) in variants.iter().enumerate() {
            sandbox.write(&format!("mes noyaux/é {index}"), variant);
        }
        let outcome = sandbox.sh("gcn-tv llc 'mes noyaux'/* --mcpu gfx803 --passes si-fold-operands --json").expect(1);
        assert_eq!(outcome.changed().iter().filter(|line| *line == "saturate si-fold-operands refuted").count(), 5);
    }
}

#[test]
fn what_is_not_mir_is_named_with_a_way_to_get_mir() {
    let sandbox = Sandbox::new();
    let llc = "llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 k.ll";
    sandbox
        .write("k.ll", SATURATE_IR)
        .sh(&format!("{llc} -print-after=machine-cse 2> k.txt && {llc} -filetype=obj"))
        .expect(0);
    for (file, what) in [("k.s", "assembly"), ("k.o", "object file"), ("k.txt", "-print-after")] {
        sandbox.sh(&format!("gcn-tv check {file} {file} --mcpu gfx900")).expect(2).says(what).says("-stop-before");
    }
    sandbox.sh("gcn-tv opt k.ll --passes none --mcpu gfx900 -o -").expect(2).says("LLVM IR").says("-stop-before");
}

#[test]
fn each_failure_names_its_cause() {
    let sandbox = Sandbox::new();
    let mir = add_mir("f", false);
    sandbox.write("f.mir", &mir).write("cut.mir", &mir[..mir.find("_e64 %0").unwrap()]).write("empty.mir", "");
    sandbox.write("k.ll", SATURATE_IR).write("cut.ll", &SATURATE_IR[..60]);
    sandbox.write("coloured.ll", "\x1b[32mdefine\x1b[0m void @f() {\n  ret void\n}\n");
    sandbox.llc_wrapper("broken", "[ $1 = --version ] || { echo out of cheese >&2; exit 1; }");
    for (arguments, cause) in [
        ("absent.mir --mcpu gfx900", "cannot read absent.mir: No such file"),
        ("cut.mir --mcpu gfx900", "cut.mir:9:48: the file ends within function `f`"),
        ("cut.ll --mcpu gfx900", ":2:"),
        ("empty.mir --mcpu gfx900", "empty.mir is empty"),
        ("coloured.ll --mcpu gfx900", "colour codes"),
        ("f.mir --mcpu gfx9000", "unknown processor `gfx9000`"),
        ("f.mir", "--mcpu"),
        ("k.ll", "--mcpu"),
        ("f.mir --mcpu gfx900 --passes si-fould", "si-fould"),
        ("k.ll --mcpu gfx900 --passes si-fould", "unknown pass `si-fould`"),
        ("f.mir --mcpu gfx900 --function g", "no function is called `g`"),
        ("f.mir --mcpu gfx900 --llc ./absent", "cannot run ./absent"),
        ("f.mir --mcpu gfx900 --llc true", "true is no llc"),
        ("f.mir --mcpu gfx900 --llc ./broken", "out of cheese"),
        ("k.ll --mcpu gfx900 --llc ./broken", "out of cheese"),
    ] {
        sandbox.sh(&format!("gcn-tv llc {arguments}")).expect(2).says(cause);
    }
    sandbox.write("pasted.s", "s_nop\u{a0}0\n").write("empty.s", "");
    sandbox.sh("gcn-tv lint pasted.s --mcpu gfx900").expect(2).says("pasted.s:1:6: this is a no-break space");
    sandbox.sh("gcn-tv lint empty.s --mcpu gfx900").expect(2).says("empty.s is empty");
}

#[test]
fn a_huge_file_is_refused_and_hides_no_other_verdict() {
    let sandbox = Sandbox::new();
    sandbox.write("f.mir", add_mir("f", false)).sh("truncate -s 1T huge.mir").expect(0);
    let outcome = sandbox.sh("gcn-tv llc huge.mir f.mir --mcpu gfx803 --passes si-fold-operands --json").expect(2);
    assert_eq!(outcome.says("limit of 512 MiB").changed(), ["f si-fold-operands proved"]);
}

#[test]
fn what_pasting_does_is_named() {
    let sandbox = Sandbox::new();
    let mir = add_mir("f", false);
    let indented: String = mir.lines().map(|line| format!("    {line}\n")).collect();
    for (text, cause) in [
        (format!("```yaml\n{mir}```\n"), "pasted:1:1: this is the fence of a Markdown code block"),
        (format!("```llvm\n{SATURATE_IR}```\n"), "pasted:1:1: this is the fence of a Markdown code block"),
        (indented, "pasted:1:5: the whole text is indented"),
        (mir.replace("    %1", "\u{a0}\u{a0}\u{a0} %1"), "pasted:8:1: this is a no-break space"),
        (mir.replace("MOV_B32 ", "MOV_B32\u{a0}"), "pasted:8:27: this is a no-break space"),
        (SATURATE_IR.replace("  ret", "\u{a0} ret"), "pasted:3:1: this is a no-break space"),
    ] {
        sandbox.write("pasted", text).sh("gcn-tv llc pasted --mcpu gfx900").expect(2).says(cause);
    }
    sandbox.write("f.mir", mir).sh("gcn-tv llc f.mir --mcpu GFX90A").expect(2).says("write `gfx90a`");
    sandbox.write("state", "```\nversion = 1\n```\n");
    sandbox.sh("gcn-tv run f.mir --mcpu gfx900 --input state").expect(2).says("Markdown");
}

#[test]
fn functions_without_names_are_told_apart() {
    let sandbox = Sandbox::new();
    let two =
        SATURATE_IR.replace("@saturate", "@0") + "define i32 @1(i32 %a) {\n  %r = add i32 %a, 5000\n  ret i32 %r\n}\n";
    let caller = "define i32 @2() {\n  %r = call i32 @1(i32 1)\n  ret i32 %r\n}\n";
    sandbox.write("two.ll", &two).write("calls.ll", format!("{two}{caller}"));
    let llc = "llc-22 -mtriple=amdgcn -mcpu=gfx803 -stop-before=si-fold-operands";
    sandbox.sh(&format!("llvm-as-22 two.ll && {llc} two.ll -o two.mir && {llc} calls.ll -o calls.mir")).expect(0);
    let check = |file| sandbox.sh(&format!("gcn-tv llc {file} --mcpu gfx803 --passes si-fold-operands --json"));
    for file in ["two.ll", "two.bc", "two.mir", "calls.ll"] {
        let changed = check(file).expect(1).changed();
        for line in ["__unnamed_0 si-fold-operands refuted", "__unnamed_1 si-fold-operands proved"] {
            assert!(changed.contains(&line.into()), "{file}: {changed:?}");
        }
    }
    check("calls.mir").expect(2).says("name-anon-globals");
}
