//! Tests of the rules and the readers. They run LLVM 22's `llc`, `llvm-mc` and `llvm-objdump`.

mod against_llc;
mod memory_model;
mod readers;
mod rules;

use std::io::Write;
use std::process::{Command, Stdio};

use gcn_tv_lint::read::{Assembly, CodeObject, Finished};
use gcn_tv_lint::{Options, Outcome, Rule, lint};
use gcn_tv_mir::{Function, Module, ReadOptions};

/// What a tool of LLVM 22 writes for this input.
fn run(tool: &str, flags: &[impl AsRef<std::ffi::OsStr>], input: &[u8]) -> Vec<u8> {
    let mut command = Command::new(format!("{tool}-22"));
    let mut child =
        command.args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("LLVM 22 is installed");
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    assert!(output.status.success(), "{tool} failed");
    output.stdout
}

fn target_flags(processor: &str, features: &str) -> [String; 2] {
    [format!("-mcpu={processor}"), format!("-mattr={features}")]
}

fn assemble(text: &str, processor: &str, features: &str) -> Vec<u8> {
    let flags = ["-triple=amdgcn-amd-amdhsa".into(), "-filetype=obj".into()];
    run("llvm-mc", &[target_flags(processor, features), flags].concat(), Assembly::new(text).marked().as_bytes())
}

fn disassemble(bytes: &[u8], features: &str) -> Vec<Finished> {
    let object = CodeObject::parse(bytes).unwrap();
    let text = run("llvm-objdump", &[object.disassembler_flags(features), vec!["-".into()]].concat(), bytes);
    object.functions(&String::from_utf8(text).unwrap(), features).unwrap()
}

fn llc(input: &str, processor: &str, features: &str, flags: &[&str]) -> Vec<u8> {
    let flags = flags.iter().copied().chain(["-mtriple=amdgcn-amd-amdhsa", "-o=-"]).map(String::from);
    run("llc", &flags.chain(target_flags(processor, features)).collect::<Vec<_>>(), input.as_bytes())
}

fn read_mir(text: Vec<u8>) -> Vec<Function> {
    Module::parse(&String::from_utf8(text).unwrap(), &ReadOptions::default()).unwrap().functions
}

fn lint_finished(finished: &Finished) -> Outcome {
    let mut options = Options::default();
    (options.listing, options.denied) = (Some(&finished.listing), Rule::ALL);
    lint(&finished.function, &options)
}
