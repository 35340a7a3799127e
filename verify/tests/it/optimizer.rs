//! Our passes against the checker: on their own test files, on the known miscompiles, and on random functions.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gcn_tv_checker::{Options, Verdict, check};
use gcn_tv_generator::{Dice, Profile, generate, targets};
use gcn_tv_mir::{Dialect, Function, ReadOptions};
use gcn_tv_optimizer::{Pass, Stats, trace_passes};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

fn entries(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder);
    let mut entries: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries
}

/// The verdict on one run of `pass`, with the output.
fn verdict(pass: Pass, before: &Function, time_limit: Duration) -> (Verdict, Function) {
    let mut after = before.clone();
    pass.run(&mut after, &mut Stats::default()).unwrap();
    let mut options = Options::default();
    options.time_limit = time_limit;
    (check(before, &after, &options).verdict, after)
}

#[test]
fn every_file_test_is_proved() {
    let mut failures = Vec::new();
    for pass in Pass::all() {
        for path in entries(&format!("optimizer/filetests/{pass}")) {
            let (text, mut options, mut case) =
                (fs::read_to_string(&path).unwrap(), ReadOptions::default(), String::new());
            for line in text.lines() {
                case.extend([line, "\n"]);
                if let Some(cpu) = line.strip_prefix("# mcpu: ") {
                    options = ReadOptions::for_cpu(cpu);
                } else if let Some(features) = line.strip_prefix("# mattr: ") {
                    options.features = Some(features.to_owned());
                } else if line == "..." && case.contains("\nname:") {
                    let before = Function::parse(&std::mem::take(&mut case), &options).unwrap();
                    let (verdict, _) = verdict(pass, &before, Duration::from_secs(60));
                    if !verdict.is_right() {
                        failures.push(format!(
                            "{}: {}: {} {:?}",
                            path.display(),
                            before.name,
                            verdict.name(),
                            verdict.reason()
                        ));
                    }
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn no_pass_repeats_a_known_miscompile() {
    let mut checked = 0;
    // Some cases have only LLVM IR.
    for folder in entries("ci/crashers").into_iter().filter(|path| path.join("before.mir").is_file()) {
        let case = fs::read_to_string(folder.join("case.toml")).unwrap();
        let field =
            |key: &str| case.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(" = \"")?.strip_suffix('"'));
        let Ok(pass) = field("pass").unwrap().parse::<Pass>() else { continue };
        let mut options = ReadOptions::for_cpu(field("mcpu").unwrap());
        options.features = field("mattr").map(str::to_owned);
        let before = Function::parse(&fs::read_to_string(folder.join("before.mir")).unwrap(), &options).unwrap();
        let (verdict, _) = verdict(pass, &before, Duration::from_secs(60));
        assert!(verdict.is_right(), "{}: {} {:?}", folder.display(), verdict.name(), verdict.reason());
        checked += 1;
    }
    assert!(checked >= 20, "only {checked} cases name one of our passes");
}

/// A legal function must come out legal and no different. The pass must change enough of them for that to mean much.
#[test]
fn random_functions_keep_their_meaning() {
    const CASES: u32 = 48;
    let (dialect, targets) = (Dialect::default(), targets(Dialect::default()));
    for pass in Pass::all() {
        let config = Config { cases: CASES, failure_persistence: None, max_shrink_iters: 200, ..Config::default() };
        let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
        let changed = Cell::new(0);
        let outcome = runner.run(&proptest::collection::vec(any::<u8>(), 2048), |bytes| {
            let mut dice = Dice::new(&bytes);
            let target = dice.pick(&targets);
            let before = generate(&mut dice, Profile::for_pass(pass.name()), target, dialect);
            let (verdict, after) = verdict(pass, &before, Duration::from_millis(500));
            changed.set(changed.get() + u32::from(!matches!(verdict, Verdict::Identical)));
            prop_assert!(
                !verdict.is_wrong(),
                "{} on {}:\n{}\n{}",
                verdict.name(),
                target.cpu(),
                before.body(),
                after.body()
            );
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{pass}: {failure}"));
        assert!(changed.get() >= CASES / 8, "{pass} changed only {} of {CASES} functions", changed.get());
    }
}

/// In a row, a pass relies on what the earlier ones left in the editor. A pass that starts afresh must do the same.
#[test]
fn shared_analyses_stay_true() {
    const BY_ANALYSES_ALONE: [&str; 4] =
        ["dead-mi-elimination", "livevars", "si-opt-vgpr-liverange", "phi-node-elimination"];
    let (dialect, all) = (Dialect::default(), Pass::all().collect::<Vec<_>>());
    let (in_ssa, leaving) = all.split_at(all.len() - 2);
    let livevars = "livevars".parse().unwrap();
    for seed in 0..300 {
        let dice = &mut Dice::seeded(seed);
        let mut passes: Vec<_> = (0..5).flat_map(|_| [dice.pick(in_ssa), livevars]).collect();
        passes.extend(leaving.iter().flat_map(|&pass| [pass, livevars]));
        let (profile, target) = (Profile::for_pass(dice.pick(&passes).name()), dice.pick(&targets(dialect)));
        let mut versions = vec![generate(dice, profile, target, dialect)];
        let mut last = versions[0].clone();
        trace_passes(&passes, &mut last, &mut Stats::default(), |version| versions.push(version)).unwrap();
        assert_eq!(versions.last(), Some(&last));
        for (pass, pair) in passes.iter().zip(versions.windows(2)).filter(|it| BY_ANALYSES_ALONE.contains(&it.0.name()))
        {
            let mut afresh = pair[0].clone();
            pass.run(&mut afresh, &mut Stats::default()).unwrap();
            assert_eq!(afresh.body().to_string(), pair[1].body().to_string(), "{pass} with seed {seed}");
        }
    }
}
