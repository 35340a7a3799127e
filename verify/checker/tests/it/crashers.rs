//! The miscompiles in `ci/crashers` stay caught, and their repairs proved.

use std::fs;
use std::path::Path;

use gcn_tv_checker::{Finding, Options, State, Verdict, check, execute};
use gcn_tv_mir::Function;

pub fn findings() -> Vec<(String, Finding)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../ci/crashers");
    let mut folders: Vec<_> = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.retain(|folder| Finding::is_in(folder));
    folders.sort();
    assert!(!folders.is_empty());
    let read = |folder: &Path| (folder.file_name().unwrap().display().to_string(), Finding::read(folder).unwrap());
    // The faults of these passes leave what the code computes as it is. `replay` finds them by what the pass owes.
    let is_owed = |finding: &Finding| {
        ["si-memory-legalizer", "si-insert-waitcnts", "post-RA-hazard-rec", "amdgpu-wait-sgpr-hazards"]
            .iter()
            .any(|it| finding.case.pass.contains(it))
            || finding.case.pass == "si-mode-register" && finding.case.kind == "illegal-code"
    };
    folders.iter().map(|folder| read(folder)).filter(|(_, finding)| !is_owed(finding) && !finding.is_of_ir()).collect()
}

/// The input of a finding and one of its outputs, which LLVM `release` wrote.
pub fn pair(finding: &Finding, output: &str, release: Option<u8>) -> [Function; 2] {
    [&finding.before, output].map(|text| Function::parse(text, &finding.case.read_options(release)).unwrap())
}

fn wrong_pairs() -> impl Iterator<Item = (String, [Function; 2])> {
    let wrong = |finding: &Finding| Some(pair(finding, finding.wrong.as_ref()?, finding.case.wrong_from));
    findings().into_iter().filter_map(move |(name, finding)| Some((name, wrong(&finding)?)))
}

pub fn assert_none(failures: impl Iterator<Item = String>) {
    let failures: Vec<String> = failures.collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn every_wrong_output_is_caught_and_its_counterexample_replays() {
    assert_none(wrong_pairs().filter_map(|(name, [before, wrong])| {
        match check(&before, &wrong, &Options::default()).verdict {
            Verdict::Illegal(_) => None,
            // What the caller expects back is no part of either function's own run.
            Verdict::Refuted(it)
                if ["$sgpr30", "$sgpr31", "$sgpr32"]
                    .iter()
                    .any(|kept| it.what.starts_with(&format!("{kept} at SI_RETURN"))) =>
            {
                None
            }
            Verdict::Refuted(counterexample) => {
                let state: State = counterexample.state.parse().unwrap();
                let [expected, actual] = [before, wrong].map(|function| {
                    let events = execute(&function, &state, 100_000, None).unwrap().events;
                    let values = events.iter().flat_map(|event| &event.values).map(|entry| format!("{entry:?}"));
                    (events.len(), values.collect::<Vec<_>>())
                });
                (expected == actual).then(|| format!("{name}: both sides show {expected:?}"))
            }
            verdict => Some(format!("{name}: {verdict}")),
        }
    }));
}

#[test]
fn no_wrong_output_is_proved_without_random_runs() {
    let mut options = Options::default();
    options.random_runs = false;
    assert_none(
        wrong_pairs()
            .filter_map(|(name, [before, wrong])| check(&before, &wrong, &options).verdict.is_right().then_some(name)),
    );
}

#[test]
fn every_right_output_is_proved() {
    assert_none(findings().into_iter().filter_map(|(name, finding)| {
        let [before, right] = pair(&finding, finding.right.as_ref()?, finding.case.right_from);
        let verdict = check(&before, &right, &Options::default()).verdict;
        (!verdict.is_right()).then(|| format!("{name}: {verdict}"))
    }));
}
