//! Finds the runs of llc in a lit test's RUN lines. Nothing is handed to a shell, and no other program is run.

use gcn_tv_mir::ReadOptions;

/// The flags whose value may be the next word.
const WITH_VALUE: [&str; 13] = [
    "mtriple",
    "march",
    "mcpu",
    "mattr",
    "run-pass",
    "passes",
    "p",
    "start-before",
    "start-after",
    "stop-before",
    "stop-after",
    "o",
    "x",
];

/// Flags that only print or verify. llc's verifier would turn a wrong output into a crash.
const IGNORED: [&str; 11] = [
    "verify-",
    "print-",
    "debug",
    "stats",
    "time-passes",
    "simplify-mir",
    "filetype",
    "pass-remarks",
    "asm-",
    "show-",
    "mir-debug",
];

/// How a RUN line has llc treat the test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    /// `-run-pass` or `-passes`, with its passes.
    Passes(&'static str, Vec<String>),
    /// The pipeline, between a `-start-` and a `-stop-` flag where they are given.
    Pipeline(Option<String>, Option<String>),
}

/// One run of llc on the test itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LlcRun {
    triple: Option<String>,
    cpu: String,
    features: Vec<String>,
    /// The flags that may change the code, beside the target and the passes.
    pub flags: Vec<String>,
    /// The passes.
    pub mode: Mode,
}

impl LlcRun {
    /// The target. Without `-mcpu` it is llc's default.
    pub fn target(&self) -> ReadOptions {
        let features = (!self.features.is_empty()).then(|| self.features.join(","));
        ReadOptions { features, triple: self.triple.clone(), ..ReadOptions::for_cpu(&self.cpu) }
    }
}

/// Each run of llc with the number of its line, or why it cannot be checked. A run that repeats another is left out.
pub fn llc_runs(test: &str) -> Vec<(usize, Result<LlcRun, &'static str>)> {
    let mut runs: Vec<(usize, Result<LlcRun, &str>)> = Vec::new();
    for (line, text) in run_lines(test) {
        let Some(words) = shlex::split(&text) else {
            runs.push((line, Err("a quote is not closed")));
            continue;
        };
        for command in words.split(|word| matches!(word.as_str(), "|" | "&&" | "||" | ";")) {
            let run = match command.iter().position(|word| word == "llc") {
                Some(0) => parse(&command[1..]),
                Some(_) if command[0] == "not" => Err("llc is expected to fail"),
                _ => continue,
            };
            if run.is_err() || runs.iter().all(|(_, earlier)| *earlier != run) {
                runs.push((line, run));
            }
        }
    }
    runs
}

/// The commands, each with the line that it starts on. A backslash continues one on the next RUN line.
fn run_lines(test: &str) -> Vec<(usize, String)> {
    let mut commands: Vec<(usize, String)> = Vec::new();
    let mut continues = false;
    for (number, line) in (1..).zip(test.lines()) {
        let Some((_, text)) = line.split_once("RUN:") else { continue };
        let part = text.trim().trim_end_matches('\\');
        match commands.last_mut() {
            Some((_, command)) if continues => command.extend([" ", part]),
            _ => commands.push((number, part.into())),
        }
        continues = text.trim().ends_with('\\');
    }
    commands
}

/// Splits at the commas outside `<>` and `()`.
fn pass_list(text: &str) -> Vec<String> {
    let mut depth = 0;
    let is_separator = |character| {
        depth += i32::from(matches!(character, '<' | '(')) - i32::from(matches!(character, '>' | ')'));
        character == ',' && depth == 0
    };
    text.split(is_separator).map(Into::into).collect()
}

fn parse(words: &[String]) -> Result<LlcRun, &'static str> {
    let mode = Mode::Pipeline(None, None);
    let mut run = LlcRun { triple: None, cpu: String::new(), features: Vec::new(), flags: Vec::new(), mode };
    let mut reads_test = false;
    let mut words = words.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix('-').map(|flag| flag.trim_start_matches('-')) else {
            match word {
                "%s" | "<%s" => reads_test = true,
                ">" | "2>" | "&>" | ">>" => _ = words.next(),
                // The value of a flag that is not listed.
                _ if !word.contains(['%', '<', '>']) => run.flags.extend(run.flags.last().map(|_| word.to_owned())),
                _ => {}
            }
            continue;
        };
        let (name, value) = match flag.split_once('=') {
            None if WITH_VALUE.contains(&flag) => (flag, words.next().ok_or("a flag lacks its value")?),
            split => split.unwrap_or((flag, "")),
        };
        match (name, &mut run.mode) {
            ("mtriple", _) => run.triple = Some(value.into()),
            ("march", _) => _ = run.triple.get_or_insert_with(|| format!("{value}--")),
            ("mcpu", _) => run.cpu = value.into(),
            ("mattr", _) => run.features.push(value.into()),
            ("run-pass", Mode::Passes(_, passes)) => passes.extend(pass_list(value)),
            ("run-pass", mode) => *mode = Mode::Passes("-run-pass", pass_list(value)),
            ("passes" | "p", mode) => *mode = Mode::Passes("-passes", pass_list(value)),
            ("start-before" | "start-after", Mode::Pipeline(start, _)) => *start = Some(format!("-{name}={value}")),
            ("stop-before" | "stop-after", Mode::Pipeline(_, stop)) => *stop = Some(format!("-{name}={value}")),
            ("enable-new-pm", _) if !matches!(value, "0" | "false") => {
                return Err("it runs the new pass manager's pipeline");
            }
            ("load" | "load-pass-plugin", _) => return Err("it loads a plugin"),
            ("" | "o" | "x", _) => {}
            _ if word.contains('%') || IGNORED.iter().any(|ignored| name.starts_with(ignored)) => {}
            _ => run.flags.push(word.into()),
        }
    }
    match &run.triple {
        Some(triple) if !triple.starts_with("amdgcn") => Err("its target is not amdgcn"),
        _ if !reads_test => Err("llc does not read the test itself"),
        _ => Ok(run),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_read_in_every_spelling() {
        let test = "# RUN: llc --mtriple amdgcn -mcpu=gfx1100 -mattr=-real-true16 \\\r\n\
                    # RUN:   -run-pass a -run-pass=b,c -O3 -verify-machineinstrs -o - %s 2>&1 | FileCheck %s\n\
                    ; RUN: llc -march=amdgcn --passes='require<x,y>,z' < %s > %t && llc -stop-after z %s";
        let runs: Vec<_> = llc_runs(test).into_iter().map(|(line, run)| (line, run.unwrap())).collect();
        let [(1, first), (3, second), (3, third)] = &runs[..] else { panic!("{runs:?}") };
        assert_eq!(first.mode, Mode::Passes("-run-pass", vec!["a".into(), "b".into(), "c".into()]));
        assert_eq!(first.flags, ["-O3"]);
        assert_eq!(
            (first.target().cpu.unwrap(), first.target().features.unwrap()),
            ("gfx1100".into(), "-real-true16".into())
        );
        assert_eq!(second.mode, Mode::Passes("-passes", vec!["require<x,y>".into(), "z".into()]));
        assert_eq!(third.mode, Mode::Pipeline(None, Some("-stop-after=z".into())));
    }

    #[test]
    fn runs_that_cannot_be_checked_say_why() {
        let reasons = |line: &str| llc_runs(line).into_iter().filter_map(|(_, run)| run.err()).collect::<Vec<_>>();
        assert_eq!(reasons("; RUN: not --crash llc %s"), ["llc is expected to fail"]);
        assert_eq!(reasons("; RUN: opt -S %s | llc -mtriple=amdgcn"), ["llc does not read the test itself"]);
        assert_eq!(reasons("; RUN: llc -mtriple=r600 < %s"), ["its target is not amdgcn"]);
        assert_eq!(llc_runs("; RUN: llc %s | FileCheck %s\n; RUN: llc -verify-machineinstrs < %s").len(), 1);
    }
}
