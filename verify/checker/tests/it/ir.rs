//! File tests of verdicts on LLVM IR. Each file in `tests/ir` holds cases like those of [`verdicts`](crate::verdicts), whose
//! two sides are modules of IR. The function `@f` is checked.
//!
//! After a line `select FLAGS`, llc compiles the second module with these flags up to `finalize-isel`, and the output is that
//! MIR. Each line `edit OLD => NEW` then changes the first place in its body that reads `OLD`. A `\n` starts
//! another line.
//!
//! `IR_CASES=file` runs the cases of another file.

use std::process::Command;

use gcn_tv_checker::{Ambition, IrFunction, Options, Verdict, check_ir, check_selection};
use gcn_tv_mir::{Module, ReadOptions, Target};

use crate::crashers::assert_none;
use crate::verdicts::{Written, written};

const TRIPLE: &str = "target triple = \"amdgcn-amd-amdhsa\"\n";

/// What llc prints of a module when it stops.
fn compiled(text: &str, target: Target, flags: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, if text.contains("target triple") { text.into() } else { format!("{TRIPLE}{text}") })
        .unwrap();
    let mut llc = Command::new("llc-22");
    llc.args([format!("-mcpu={}", target.cpu()), format!("-mattr={}", target.mattr())]).arg(file.path());
    let stop = (!flags.contains("-stop-")).then_some("-stop-after=finalize-isel");
    let output = llc.args(["-o", "-"]).args(stop).args(flags.split_whitespace()).output().unwrap();
    assert!(output.status.success(), "{text}{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn decider(case: &Written) -> Box<dyn Fn(&Options) -> Verdict> {
    let function = |text: &str| {
        let module = gcn_tv_ir::Module::parse(text).unwrap_or_else(|error| panic!("{}: {error}", case.title));
        IrFunction::new(module.into(), "f", case.target)
    };
    let before = function(&case.sides[0]);
    let Some(flags) = case.settings("select").next() else {
        let after = function(&case.sides[1]);
        return Box::new(move |options| check_ir(&before, &after, options).verdict);
    };
    let mut text = compiled(&case.sides[1], case.target, flags);
    for edit in case.settings("edit") {
        let ((old, new), body) = (edit.split_once(" => ").unwrap(), text.find("\nbody:").unwrap());
        let at =
            body + text[body..].find(old).unwrap_or_else(|| panic!("{}: no `{old}` in{}", case.title, &text[body..]));
        text.replace_range(at..at + old.len(), &new.replace("\\n", "\n"));
    }
    let options = ReadOptions { triple: None, ..ReadOptions::for_target(case.target, Default::default()) };
    let module = Module::parse(&text, &options);
    let after = module.unwrap_or_else(|error| panic!("{}: {error}", case.title)).function("f").unwrap().clone();
    let before = IrFunction::new(before.module, "f", after.target);
    Box::new(move |options| check_selection(&before, &after, options).verdict)
}

#[test]
fn a_proof_stops_when_its_share_of_work_is_used_up() {
    let function = |operands: &str| {
        let body = format!(
            "define i32 @f(i32 %a, i32 %b, i32 %c) {{\n{operands}\n%r = call i32 @llvm.smax.i32(i32 %m, i32 %n)\nret i32 %r\n}}"
        );
        IrFunction::new(gcn_tv_ir::Module::parse(&body).unwrap().into(), "f", Target::new("gfx900", "").unwrap())
    };
    let before = function("%m = call i32 @llvm.smax.i32(i32 %a, i32 %b)\n%n = add i32 %c, 0");
    let after = function("%m = call i32 @llvm.smax.i32(i32 %a, i32 %c)\n%n = add i32 %b, 0");
    let mut options = Options::default();
    options.time_limit /= 10;
    assert!(check_ir(&before, &after, &options).verdict.is_right());
    options.ambition = Ambition::Low;
    let verdict = check_ir(&before, &after, &options).verdict.to_string();
    assert!(verdict.starts_with("unproved: the time limit allows no more work"), "{verdict}");
}

#[test]
fn each_case_of_ir_gets_its_verdict() {
    let mut options = Options::default();
    options.time_limit /= 2;
    assert_none(written("ir", "IR_CASES").iter().filter_map(|case| case.fault(&options, &*decider(case))));
}
