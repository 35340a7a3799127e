//! File tests of verdicts. Each file in `tests/verdicts` holds cases like this one:
//!
//! ```text
//! === gfx900: a sum is not a difference
//! expect refuted: %0 at S_ENDPGM
//! - %0:vgpr_32 = V_ADD_U32_e32 $vgpr0, $vgpr1, implicit $exec
//! + %0:vgpr_32 = V_SUB_U32_e32 $vgpr0, $vgpr1, implicit $exec
//!   S_ENDPGM 0, implicit %0
//! ```
//!
//! Lines with `-` belong to the input, lines with `+` to the output, and the rest to both. They make a function's body,
//! or a whole MIR file if one is `---`. Each `expect` line must be a part of the verdict, with runs of spaces as one,
//! and no `reject` line may be. Lines with `#` are comments. A case that is not proved must also not be proved with
//! random runs switched off. `CASE=words` runs only the cases with those words in their title, and prints the verdicts.
//! `CASES=file` runs those of another file.
//!
//! `after P,Q` names the passes that made the output, and checks it as `--whole` would.
//!
//! `label wrong` rejects `proved` and `identical`, and `label right` rejects `refuted` and `illegal`.

use std::path::Path;
use std::sync::Arc;
use std::{env, fs};

use gcn_tv_checker::{Options, SharedProgram, Verdict, check};
use gcn_tv_mir::{Function, ReadOptions, Target};

use crate::crashers::assert_none;

/// A case as its file has it.
pub struct Written {
    pub title: String,
    pub target: Target,
    pub sides: [String; 2],
    /// Texts, each with whether the verdict must have it or must lack it.
    expectations: Vec<(String, bool)>,
    /// The other lines, by their first words.
    settings: Vec<(String, String)>,
}

/// The cases in a folder of `tests`, or in the file that a variable names. `CASE` picks some by their titles.
pub fn written(folder: &str, variable: &str) -> Vec<Written> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder);
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let files = env::var_os(variable).map_or(files, |file| vec![file.into()]);
    let texts = files.iter().map(|file| format!("\n{}", fs::read_to_string(file).unwrap()));
    let cases = texts.flat_map(|text| text.split("\n=== ").skip(1).map(Written::parse).collect::<Vec<_>>());
    cases.filter(|case| env::var("CASE").ok().is_none_or(|words| case.title.contains(&words))).collect()
}

impl Written {
    fn parse(text: &str) -> Self {
        let (title, text) = text.split_once('\n').unwrap();
        let target = title.split_once(':').unwrap().0;
        let (cpu, features) = target.split_once(' ').unwrap_or((target, ""));
        let (mut sides, mut expectations, mut settings) = ([String::new(), String::new()], Vec::new(), Vec::new());
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (mark, rest) = line.split_once(' ').unwrap_or((line, ""));
            match mark {
                "expect" | "reject" => expectations.push((rest.into(), mark == "expect")),
                "after" | "select" | "edit" => settings.push((mark.into(), rest.into())),
                "label" => {
                    let verdicts = if rest == "wrong" { ["proved", "identical"] } else { ["refuted", "illegal"] };
                    expectations.extend(verdicts.map(|verdict| (verdict.into(), false)));
                }
                "-" | "+" => sides[usize::from(mark == "+")].extend([rest, "\n"]),
                _ => sides.iter_mut().for_each(|side| side.extend([&line[2..], "\n"])),
            }
        }
        assert!(!expectations.is_empty(), "{title} expects nothing");
        Self { title: title.into(), target: Target::new(cpu, features).unwrap(), sides, expectations, settings }
    }

    pub fn settings(&self, mark: &str) -> impl Iterator<Item = &str> {
        self.settings.iter().filter(move |it| it.0 == mark).map(|it| it.1.as_str())
    }

    /// What is wrong with the verdicts that `decide` gives.
    pub fn fault(&self, options: &Options, decide: &dyn Fn(&Options) -> Verdict) -> Option<String> {
        let (title, verdict, mut options) = (&self.title, decide(options), options.clone());
        options.random_runs = false;
        if env::var_os("CASE").is_some() {
            println!("{title}\n{verdict}");
        }
        let text = verdict.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        // As whole words, so that `proved` is no part of `unproved`.
        let has = |part: &str| format!(" {text}").contains(&format!(" {part}"));
        if self.expectations.iter().any(|(part, wanted)| has(part) != *wanted) {
            return Some(format!("{title}: {verdict}"));
        }
        let is_falsely_proved = !verdict.is_right() && decide(&options).is_right();
        is_falsely_proved.then(|| format!("{title}: proved without random runs, but {verdict}"))
    }
}

/// The functions of a case of MIR, and `options` with its passes.
fn read(case: &Written, mut options: Options) -> ([Function; 2], Options) {
    let functions = case.sides.each_ref().map(|text| match text.lines().any(|line| line == "---") {
        true => Function::parse(text, &ReadOptions::for_target(case.target, Default::default())),
        false => Function::parse_body(text, case.target),
    });
    options.pass = case.settings("after").next().map(String::from);
    options.leaves_to_final = options.pass.is_some();
    (functions.map(|it| it.unwrap_or_else(|error| panic!("{}: {error}", case.title))), options)
}

#[test]
fn each_case_gets_its_verdict() {
    assert_none(written("verdicts", "CASES").iter().filter_map(|case| {
        let ([before, after], options) = read(case, Options::default());
        case.fault(&options, &|options| check(&before, &after, options).verdict)
    }));
}

/// Each case meets the terms and guesses of all those before it, which have the same names for other values.
#[test]
fn shared_terms_prove_no_wrong_case() {
    let mut shared = Options::default().for_one_function();
    (shared.random_runs, shared.hurries) = (false, true);
    assert_none(written("verdicts", "CASES").iter().filter_map(|case| {
        let ([before, after], options) = read(case, shared.clone());
        let says_wrong =
            |(part, wanted): &(String, bool)| if *wanted { part.starts_with("refuted") } else { part == "proved" };
        let is_proved = check(&before, &after, &options).verdict.name() == "proved";
        (is_proved && case.expectations.iter().any(says_wrong)).then(|| case.title.clone())
    }));
}

/// The check before each case is its reverse, so that the input has been an output beside what misleads the most.
#[test]
fn a_program_from_the_last_check_changes_no_verdict() {
    let mut quick = Options::default();
    (quick.random_runs, quick.hurries) = (false, true);
    assert_none(written("verdicts", "CASES").iter().filter_map(|case| {
        let (functions, mut options) = read(case, quick.clone());
        let [before, after] = functions.map(Arc::new);
        let alone = check(&before, &after, &options).verdict.to_string();
        options.shared_program = SharedProgram::of(vec![before.clone(), after.clone()]);
        check(&after, &before, &options);
        (check(&before, &after, &options).verdict.to_string() != alone).then(|| case.title.clone())
    }));
}

/// The runs before the proof of a large function leave lane 5 off.
#[test]
fn a_large_function_is_refuted_in_any_lane() {
    let function = |lane: u32| {
        let mut body = String::from("%0:vgpr_32 = COPY $vgpr0\n");
        body.extend((0..5000).map(|n| format!("%{}:vgpr_32 = V_NOT_B32_e32 %{n}, implicit $exec\n", n + 1)));
        body += &format!("%mask:sreg_64_xexec = S_MOV_B64 {}\n", 1 << lane | 1 << 4);
        body += "$vgpr0 = V_CNDMASK_B32_e64 0, 0, 0, %5000, %mask, implicit $exec\nSI_RETURN implicit $vgpr0\n";
        Function::parse_body(&body, Target::new("gfx900", "").unwrap()).unwrap()
    };
    let verdict = check(&function(4), &function(5), &Options::default()).verdict;
    assert_eq!(verdict.name(), "refuted", "{verdict}");
}

/// Comparing these stores pair by pair would pass the limit on comparisons, and void the run.
#[test]
fn thousands_of_stores_to_one_address_hide_no_fault() {
    let function = |opcode: &str| {
        let mut body = String::from("%0:vgpr_32 = COPY $vgpr0\n%1:vgpr_32 = COPY $vgpr1\n");
        body += &"DS_WRITE_B32_gfx9 %0, %1, 0, 0, implicit $exec :: (store (s32), addrspace 3)\n".repeat(2500);
        body += &format!("%2:vgpr_32 = {opcode} %1, implicit $exec\nS_ENDPGM 0, implicit %2\n");
        Function::parse_body(&body, Target::new("gfx900", "").unwrap()).unwrap()
    };
    let mut options = Options::default();
    options.time_limit *= 30;
    let verdict = check(&function("V_MOV_B32_e32"), &function("V_NOT_B32_e32"), &options).verdict;
    assert_eq!(verdict.name(), "refuted", "{verdict}");
}
