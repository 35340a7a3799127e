//! Tests of the reader, the printer, targets and the embedded IR.

mod errors;
mod ir;
mod registers;
mod round_trip;

use std::io::Write;
use std::process::{Command, Stdio};

/// A file with most of what MIR can say.
const EVERYTHING: &str = include_str!("everything.mir");

/// What llc prints for `input`, on standard output and standard error.
fn llc(flags: &[&str], input: &str) -> (String, String) {
    let mut command = Command::new("llc-22");
    command.args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("llc-22 is installed");
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{stderr}\n{input}");
    (stdout, stderr)
}

/// MIR as llc prints it after reading it.
fn through_llc(cpu: &str, mir: &str) -> String {
    llc(&["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={cpu}"), "-x", "mir", "-run-pass=none"], mir).0
}
