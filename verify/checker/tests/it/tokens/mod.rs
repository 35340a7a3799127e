//! The token trial: what the checker does not read, it must not accept.
//!
//! It takes proved runs of llc's passes, and changes one token of the output's text at a time: in the IR, the header and
//! the body. A mutant that is still proved must be one of two kinds. Either its [`Program`] differs from the output's, so
//! the proof has read the change, and random runs agree with it. Or the change is on the list of [`harmless`] ones.
//!
//! `GCN_TV_TOKEN_INPUTS=folder` takes other files named NAME.CPU.ll, and `GCN_TV_TOKEN_ONE_IN=1` tries every mutant.

mod edits;
mod harmless;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use gcn_tv_checker::{Options, Verdict, check};
use gcn_tv_mir::{Function, ReadOptions, Target};
use gcn_tv_semantics::lower::lower;
use gcn_tv_semantics::program::Program;

use crate::crashers::assert_none;

const PASSES: [&str; 9] = [
    "si-fix-sgpr-copies",
    "finalize-isel",
    "machine-cse",
    "si-fold-operands",
    "si-shrink-instructions",
    "si-lower-control-flow",
    "register-coalescer",
    "si-wqm",
    "machine-scheduler",
];

/// The share of the mutants that `cargo test` tries.
const ONE_IN: usize = 60;

fn dump(file: &Path, cpu: &str, stop: &str) -> String {
    let output = Command::new("llc-22").arg(file).args([&format!("-mcpu={cpu}"), stop, "-o", "-"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// All of a program but the places of its instructions.
fn meaning(program: Program) -> String {
    let nodes = program.blocks.iter().flatten().filter(|step| !step.nodes.is_empty()).map(|step| &step.nodes);
    format!("{:?}", nodes.collect::<Vec<_>>())
}

#[test]
fn a_changed_token_is_not_proved_or_is_harmless() {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tokens");
    let folder = env::var_os("GCN_TV_TOKEN_INPUTS").map_or(own, PathBuf::from);
    let one_in = env::var("GCN_TV_TOKEN_ONE_IN").map_or(ONE_IN, |text| text.parse().unwrap());
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    // A change that nothing reads leaves both sides with the same terms, so it would need no solver.
    let (mut proof_only, mut rng) = (Options::default(), fastrand::Rng::with_seed(0));
    (proof_only.random_runs, proof_only.hurries) = (false, true);
    let (mut counts, mut faults) = (BTreeMap::<&str, usize>::new(), Vec::new());
    for (file, pass) in files.iter().flat_map(|file| PASSES.map(|pass| (file, pass))) {
        let cpu = Path::new(file.file_stem().unwrap()).extension().unwrap().to_str().unwrap();
        let [before, text] = ["before", "after"].map(|side| dump(file, cpu, &format!("-stop-{side}={pass}")));
        let options = ReadOptions::for_target(Target::new(cpu, "").unwrap(), Default::default());
        let [before, after] = [&before, &text].map(|text| Function::parse(text, &options).unwrap());
        if !matches!(check(&before, &after, &proof_only).verdict, Verdict::Proved { .. }) {
            continue;
        }
        let original = meaning(lower(&after, &[]).unwrap());
        for edit in edits::all(&text).into_iter().filter(|_| rng.usize(..one_in) == 0) {
            let outcome = match Function::parse(&edit.apply(&text), &options) {
                Err(_) => Ok("it cannot be read"),
                Ok(mutant) if !check(&before, &mutant, &proof_only).verdict.is_right() => Ok("it is not proved"),
                Ok(mutant) if lower(&mutant, &[]).is_ok_and(|program| meaning(program) != original) => {
                    let is_right = check(&before, &mutant, &Options::default()).verdict.is_right();
                    is_right.then_some("the proof reads the change, and runs agree").ok_or("runs refute it")
                }
                Ok(_) => harmless::reason(&edit, &text).ok_or("it is not listed as harmless"),
            };
            match outcome {
                Ok(reason) => *counts.entry(reason).or_default() += 1,
                Err(fault) => faults.push(format!("{}, {pass}: proved, but {fault}: {edit}", file.display())),
            }
        }
    }
    counts.iter().for_each(|(reason, count)| println!("{count:7} {reason}"));
    assert_none(faults.into_iter());
    assert!(counts["it is not proved"] >= 100, "too few mutants were tried");
}
