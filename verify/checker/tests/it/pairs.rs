//! Pairs that were written against the edges of the model, in `tests/pairs`. Each is a folder like a finding's.
//!
//! A wrong output need not be refuted, but is never proved; where `sureness` is low, a proof may stand if it names an
//! assumption. A right one need not be proved, but is never blamed. The labels are model-labelled.

use std::fs;
use std::path::Path;

use gcn_tv_checker::{Options, Verdict, check};
use gcn_tv_mir::{Dialect, Function, ReadOptions, Target};

use crate::crashers::assert_none;

/// The verdict on each output called `label`, with its folder and its `case.toml`.
fn verdicts(label: &str, options: &Options) -> impl Iterator<Item = (String, toml::Table, Verdict)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pairs");
    fs::read_dir(root).unwrap().filter_map(move |entry| {
        let folder = entry.unwrap().path();
        let output = fs::read_to_string(folder.join(format!("{label}.mir"))).ok()?;
        let [input, case] = ["before.mir", "case.toml"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
        let case: toml::Table = case.parse().unwrap();
        let text = |key| case.get(key).and_then(toml::Value::as_str).unwrap_or_default();
        let dialect = Dialect(case[&format!("{label}_from")].as_integer().unwrap() as u8);
        let reading = ReadOptions::for_target(Target::new(text("mcpu"), text("mattr")).unwrap(), dialect);
        let [before, after] = [input, output].map(|text| Function::parse(&text, &reading).unwrap());
        let verdict = check(&before, &after, options).verdict;
        Some((folder.display().to_string(), case, verdict))
    })
}

#[test]
fn no_wrong_pair_is_proved() {
    let mut options = Options::default();
    options.random_runs = false;
    assert_none(verdicts("wrong", &options).filter_map(|(name, case, verdict)| match verdict {
        Verdict::Proved { assumptions, .. } if case.contains_key("sureness") && !assumptions.is_empty() => None,
        verdict => verdict.is_right().then(|| format!("{name}: {verdict}")),
    }));
}

#[test]
fn no_right_pair_is_blamed() {
    let options = Options::default();
    let blamed = verdicts("right", &options).filter(|(.., verdict)| verdict.is_wrong());
    assert_none(blamed.map(|(name, _, verdict)| format!("{name}: {verdict}")));
}
