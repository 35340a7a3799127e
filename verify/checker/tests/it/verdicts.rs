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
use std::{env, fs};

use gcn_tv_checker::{Options, check};
use gcn_tv_mir::{Function, ReadOptions, Target};

use crate::crashers::assert_none;

pub struct Case {
    pub title: String,
    pub functions: [Function; 2],
    /// Texts, each with whether the verdict must have it or must lack it.
    pub expectations: Vec<(String, bool)>,
    pub options: Options,
}

pub fn cases() -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/verdicts");
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let files = env::var_os("CASES").map_or(files, |file| vec![file.into()]);
    let texts = files.iter().map(|file| format!("\n{}", fs::read_to_string(file).unwrap()));
    texts.flat_map(|text| text.split("\n=== ").skip(1).map(parse).collect::<Vec<_>>()).collect()
}

fn parse(text: &str) -> Case {
    let (title, text) = text.split_once('\n').unwrap();
    let target = title.split_once(':').unwrap().0;
    let (cpu, features) = target.split_once(' ').unwrap_or((target, ""));
    let target = Target::new(cpu, features).unwrap();
    let (mut sides, mut expectations) = ([String::new(), String::new()], Vec::new());
    let mut options = Options::default();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (mark, rest) = line.split_once(' ').unwrap();
        let (sides, rest) = match mark {
            "expect" | "reject" => {
                expectations.push((rest.into(), mark == "expect"));
                continue;
            }
            "after" => {
                (options.pass, options.leaves_to_final) = (Some(rest.into()), true);
                continue;
            }
            "label" => {
                let verdicts = if rest == "wrong" { ["proved", "identical"] } else { ["refuted", "illegal"] };
                expectations.extend(verdicts.map(|verdict| (verdict.into(), false)));
                continue;
            }
            "-" => (&mut sides[..1], rest),
            "+" => (&mut sides[1..], rest),
            _ => (&mut sides[..], &line[2..]),
        };
        sides.iter_mut().for_each(|side| side.extend([rest, "\n"]));
    }
    assert!(!expectations.is_empty(), "{title} expects nothing");
    let functions = sides.map(|text| match text.lines().any(|line| line == "---") {
        true => Function::parse(&text, &ReadOptions::for_target(target, Default::default())),
        false => Function::parse_body(&text, target),
    });
    let functions = functions.map(|function| function.unwrap_or_else(|error| panic!("{title}: {error}")));
    Case { title: title.into(), functions, expectations, options }
}

#[test]
fn each_case_gets_its_verdict() {
    let filter = env::var("CASE").ok();
    let wanted = cases().into_iter().filter(|case| filter.as_ref().is_none_or(|words| case.title.contains(words)));
    assert_none(wanted.filter_map(|Case { title, functions: [before, after], expectations, mut options }| {
        let verdict = check(&before, &after, &options).verdict;
        options.random_runs = false;
        if filter.is_some() {
            println!("{title}\n{verdict}");
        }
        let text = verdict.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        // As whole words, so that `proved` is no part of `unproved`.
        let has = |part: &str| format!(" {text}").contains(&format!(" {part}"));
        if expectations.iter().any(|(part, wanted)| has(part) != *wanted) {
            return Some(format!("{title}: {verdict}"));
        }
        let is_falsely_proved = !verdict.is_right() && check(&before, &after, &options).verdict.is_right();
        is_falsely_proved.then(|| format!("{title}: proved without random runs, but {verdict}"))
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
