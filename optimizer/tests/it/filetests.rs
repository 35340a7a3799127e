//! Runs the files in `filetests/PASS/`.
//!
//! A file is MIR. `# mcpu:` and `# mattr:` set the target of the functions after them. Before each function,
//! `# fires:` and `# refuses:` name the rules that must and must not rewrite it. After it, lines that start with `#|`
//! show how the pass changes it; `BLESS=1 cargo test -p gcn-tv-optimizer` writes them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use gcn_tv_mir::{Function, ReadOptions};
use gcn_tv_optimizer::{Pass, Stats};
use similar::{ChangeTag, TextDiff};

/// The rules that some test names, each with whether it is to fire there.
type Coverage = BTreeSet<(String, bool)>;

fn files_of(pass: Pass) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("filetests").join(pass.name());
    let entries = fs::read_dir(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

fn directives<'a>(case: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    case.lines().filter_map(move |line| Some(line.strip_prefix("# ")?.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

fn changes(before: &str, after: &str) -> String {
    let diff = TextDiff::from_lines(before, after);
    let changed =
        diff.iter_all_changes().filter(|line| line.tag() != ChangeTag::Equal && !line.value().trim().is_empty());
    changed.map(|line| format!("#| {} {}\n", line.tag(), line.value().trim())).collect()
}

/// Runs one function, and gives the lines that should follow it.
fn run_case(pass: Pass, case: &str, options: &ReadOptions, coverage: &mut Coverage) -> Result<String, String> {
    let before = Function::parse(case, options).map_err(|error| format!("{error} in\n{case}"))?;
    let (mut after, mut stats) = (before.clone(), Stats::default());
    pass.run(&mut after, &mut stats).map_err(|error| error.to_string())?;
    let changes = changes(&before.body().to_string(), &after.body().to_string());
    let fail = |problem: String| Err(format!("{}: {problem}\n{changes}", before.name));
    for (directive, fires) in [("fires", true), ("refuses", false)] {
        for rule in directives(case, directive).flat_map(|list| list.split(',')).map(str::trim) {
            if pass.rules().iter().all(|known| known.name() != rule) {
                return fail(format!("there is no rule {rule}"));
            } else if (stats.count(pass, rule) > 0) != fires {
                return fail(format!("it is not so that {rule} {directive}"));
            }
            coverage.insert((rule.to_owned(), fires));
        }
    }
    for function in [&before, &after] {
        if let Some((inst, fault)) = function.insts().find_map(|inst| Some((inst, function.fault_in(inst)?))) {
            return fail(format!("{}: {fault}", function.show(inst)));
        }
    }
    Ok(changes)
}

fn run_file(pass: Pass, path: &Path, coverage: &mut Coverage, failures: &mut Vec<String>) {
    let text = fs::read_to_string(path).unwrap();
    let (mut expected, mut case, mut options) = (String::new(), String::new(), ReadOptions::default());
    for line in text.lines().filter(|line| !line.starts_with("#|")) {
        case.extend([line, "\n"]);
        if line != "..." || !case.contains("\nname:") {
            continue;
        }
        if let Some(cpu) = directives(&case, "mcpu").last() {
            options = ReadOptions::for_cpu(cpu);
        }
        options.features = directives(&case, "mattr").last().map(str::to_owned).or(options.features);
        expected += &case;
        match run_case(pass, &case, &options, coverage) {
            Ok(changes) => expected += &changes,
            Err(problem) => failures.push(format!("{}: {problem}", path.display())),
        }
        case.clear();
    }
    assert!(case.trim().is_empty(), "{} does not end with `...`", path.display());
    if std::env::var_os("BLESS").is_some() {
        fs::write(path, expected).unwrap();
    } else if expected != text {
        failures.push(format!(
            "{} differs:\n{}",
            path.display(),
            TextDiff::from_lines(&text, &expected).unified_diff()
        ));
    }
}

#[test]
fn every_rule_fires_and_refuses_as_its_files_say() {
    let mut failures = Vec::new();
    for pass in Pass::all() {
        let mut coverage = Coverage::new();
        for path in files_of(pass) {
            run_file(pass, &path, &mut coverage, &mut failures);
        }
        for rule in pass.rules() {
            for (fires, verb) in [(true, "fires"), (false, "refuses")] {
                if !coverage.contains(&(rule.name().to_owned(), fires)) {
                    failures.push(format!("{pass} has no test in which {} {verb}", rule.name()));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
