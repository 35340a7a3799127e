//! Finds the runs of llc in a lit test.
//!
//! The [`script`] is read as lit reads it, and each of its lines is cut into commands by [`shell`]. No shell is run.
//! What a command writes is kept as a [`source`]: a recipe, which is followed only if llc reads it. llc's own
//! arguments become an [`invocation`].

mod invocation;
mod script;
mod shell;
mod source;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use self::invocation::{LlcRun, Mode};
use self::shell::Command;
use self::source::{Source, Tool};
use crate::skip::{Kind, Skip};

/// What the RUN lines of one test have llc do.
pub(crate) struct Test {
    /// Each run of llc with the number of its line, or why it cannot be checked.
    pub runs: Vec<(usize, Result<LlcRun, Skip>)>,
    /// The directive, such as `XFAIL: *`, by which lit may not expect the test to work.
    pub proviso: Option<String>,
}

/// What the commands so far would have left.
struct Files {
    by_path: HashMap<String, Arc<Source>>,
    /// The working folder. lit starts in one of its own.
    folder: String,
}

impl Test {
    pub fn new(path: &Path, text: &str) -> Self {
        let script = script::read(path, text);
        let itself = Arc::new(Source::Text { text: text.into(), name: path.display().to_string() });
        let mut files =
            Files { by_path: HashMap::from([(script::own_path(path), itself)]), folder: script::TEMPORARY.into() };
        let mut runs: Vec<(usize, Result<LlcRun, Skip>)> = Vec::new();
        for (line, variants) in script.lines {
            let first = runs.len();
            for variant in variants {
                for run in files.follow_line(variant) {
                    let earlier = runs
                        .iter()
                        .position(|(_, other)| other.as_ref().ok().is_some_and(|it| run.as_ref().ok() == Some(it)));
                    match earlier {
                        Some(index) if index >= first => {}
                        Some(index) => {
                            let reason = format!("it compiles as line {} does", runs[index].0);
                            runs.push((line, Err(Kind::NotApplicable.because(reason))));
                        }
                        None => runs.push((line, run)),
                    }
                }
            }
        }
        Self { runs, proviso: script.proviso }
    }
}

/// The name of a program, without its folder and its version.
fn program_name(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word);
    match name.trim_end_matches(|last: char| last.is_ascii_digit()).strip_suffix('-').unwrap_or(name) {
        "%llc_dwarf" => "llc",
        name => name,
    }
}

/// Whether a command is another's prefix, or sets a variable for it.
fn is_prefix(word: &str) -> bool {
    matches!(word, "env" | "not" | "!" | "--crash") || word.split_once('=').is_some_and(|(name, _)| !name.contains('/'))
}

impl Files {
    fn follow_line(&mut self, text: Result<String, String>) -> Vec<Result<LlcRun, Skip>> {
        let pipelines = match text.and_then(|text| shell::parse(&text)) {
            Ok(pipelines) => pipelines,
            Err(why) => return vec![Err(Kind::Unchecked.because(why))],
        };
        let mut runs = Vec::new();
        for pipeline in pipelines {
            let mut piped = Arc::new(Source::Unknown("nothing".into()));
            for command in pipeline {
                let stdin = command.stdin.as_ref().map_or(piped, |path| self.open(path));
                piped = self.follow(&command, stdin, &mut runs);
                if let Some((path, appends)) = &command.stdout {
                    let appended = || Arc::new(Source::Joined(vec![self.open(path), piped.clone()]));
                    let contents =
                        if *appends && self.by_path.contains_key(&self.resolve(path)) { appended() } else { piped };
                    self.write(path, contents);
                    piped = Arc::new(Source::Unknown("nothing".into()));
                }
            }
        }
        runs
    }

    /// Notes what `command` writes and whether it runs llc, and gives its standard output.
    fn follow(&mut self, command: &Command, stdin: Arc<Source>, runs: &mut Vec<Result<LlcRun, Skip>>) -> Arc<Source> {
        let mut words = &command.words[..];
        let mut must_fail = false;
        while let [first, rest @ ..] = words {
            must_fail ^= first == "not" || first == "!";
            words = match first.as_str() {
                "-u" if command.words.contains(&"env".into()) => rest.get(1..).unwrap_or_default(),
                "-i" if command.words.contains(&"env".into()) => rest,
                word if is_prefix(word) => rest,
                _ => break,
            };
        }
        let [program, arguments @ ..] = words else { return stdin };
        let name = program_name(program);
        let unknown = Arc::new(Source::Unknown(format!("the output of `{program}`, which gcn-tv does not run")));
        let open = |path: &String| if path == "-" { stdin.clone() } else { self.open(path) };
        match (name, arguments) {
            ("llc", _) if must_fail => runs.push(Err(Kind::NotApplicable.because("llc is expected to fail"))),
            ("cat", []) => return stdin,
            ("cat", paths) => return Arc::new(Source::Joined(paths.iter().map(open).collect())),
            ("cp" | "mv", [from, to]) => self.write(to, open(from)),
            ("cd", [folder]) => self.folder = self.resolve(folder),
            ("echo", words) if words.first().is_none_or(|first| !first.starts_with('-')) => {
                return Arc::new(Source::Text { name: "echo".into(), text: words.join(" ") + "\n" });
            }
            ("split-file", _) => {
                if let [from, folder] = arguments.iter().filter(|word| !word.starts_with("--")).collect::<Vec<_>>()[..]
                {
                    let parts = source::parts(&open(from));
                    parts.into_iter().for_each(|(name, part)| self.write(&format!("{folder}/{name}"), part));
                }
            }
            _ => match Tool::named(name) {
                Some(tool) => {
                    let call = tool.sort(arguments, |word| self.is_file(word));
                    let input = call.input.as_ref().map_or(stdin.clone(), open);
                    if tool == Tool::Llc {
                        runs.push(LlcRun::new(&call.flags, input.clone()));
                    }
                    let output = Arc::new(Source::Output { tool, flags: call.flags, input });
                    let Some(path) = call.output.filter(|path| path != "-") else { return output };
                    self.write(&path, output);
                    return Arc::new(Source::Unknown(format!("nothing from `{program}`, which writes a file")));
                }
                None if name.contains("llc") || name.starts_with('%') || runs_llc_for_another(name, arguments) => {
                    runs.push(Err(Kind::Unchecked.because(format!("gcn-tv cannot follow `{program}`"))));
                }
                None => {
                    // Whatever file it names with -o is no longer what it was.
                    let written = arguments.windows(2).filter(|pair| pair[0] == "-o");
                    written.for_each(|pair| self.write(&pair[1], unknown.clone()));
                }
            },
        }
        unknown
    }

    fn is_file(&self, word: &str) -> bool {
        self.by_path.contains_key(&self.resolve(word)) || word.starts_with(script::TEMPORARY) || word.starts_with('/')
    }

    fn resolve(&self, path: &str) -> String {
        Path::new(&self.folder).join(path).components().collect::<PathBuf>().display().to_string()
    }

    fn write(&mut self, path: &str, contents: Arc<Source>) {
        self.by_path.insert(self.resolve(path), contents);
    }

    fn open(&self, path: &str) -> Arc<Source> {
        let path = &self.resolve(path);
        self.by_path.get(path).cloned().unwrap_or_else(|| match path.starts_with(script::TEMPORARY) {
            true => Arc::new(Source::Unknown("a temporary file that gcn-tv cannot make".into())),
            false => Arc::new(Source::File(path.into())),
        })
    }
}

/// Whether a program such as `timeout`, `xargs` or `sh -c` is given llc to run.
fn runs_llc_for_another(name: &str, arguments: &[String]) -> bool {
    let mut words = arguments.iter().flat_map(|argument| argument.split_whitespace());
    !["FileCheck", "echo", "grep"].contains(&name) && words.any(|word| program_name(word) == "llc")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(text: &str) -> Vec<(usize, Result<LlcRun, String>)> {
        let runs = Test::new(Path::new("/tests/a b.ll"), text).runs.into_iter();
        runs.map(|(line, run)| (line, run.map_err(|skip| skip.reason))).collect()
    }

    /// The line and the processor of each run.
    fn processors(text: &str) -> Vec<String> {
        runs(text).into_iter().map(|(line, run)| format!("{line} {}", run.unwrap().cpu)).collect()
    }

    #[test]
    fn flags_are_read_in_every_spelling() {
        let test = "# RUN: llc --mtriple amdgcn -mcpu=gfx1100 -mattr -real-true16 \\\r\n\
                    # RUN:   -run-pass a -run-pass=b,c -O3 -verify-machineinstrs -o - %s 2>&1 | FileCheck %s\n\
                    ; RUN: llc -march=amdgcn --passes='require<x,y>,z' <%s>%t&&llc -stop-after z -filetype obj \\\n\
                    ; RUN:   -misched gcn-max-ilp %s|FileCheck %s";
        let runs: Vec<_> = runs(test).into_iter().map(|(line, run)| (line, run.unwrap())).collect();
        let [(1, first), (3, second), (3, third)] = &runs[..] else { panic!("{runs:?}") };
        assert_eq!(first.mode, Mode::Passes("-run-pass", vec!["a".into(), "b".into(), "c".into()]));
        assert_eq!((&first.flags[..], &*first.cpu), (&["-O3".to_owned()][..], "gfx1100"));
        assert_eq!(first.features, ["-real-true16"]);
        assert_eq!(second.mode, Mode::Passes("-passes", vec!["require<x,y>".into(), "z".into()]));
        assert_eq!(third.mode, Mode::Pipeline(None, Some("-stop-after=z".into())));
        assert_eq!(third.flags, ["-misched=gcn-max-ilp"]);
    }

    #[test]
    fn substitutions_are_made_as_lit_makes_them() {
        let test = "; DEFINE: %{cpu} = first\n\
                    ; DEFINE: %{llc} = llc \\\n\
                    ; DEFINE:   -mcpu=%{cpu}\n\
                    ; RUN: %{llc} %s\n\
                    ; REDEFINE: %{cpu} = 100%%s\n\
                    ; RUN: env -u A B=1 %{llc} < %s\n\
                    ; RUN: %if a %{ llc -mcpu=%if b %{x%} %else %{y%} %s %} %else %{ llc -mcpu=%(line) %s %}\n\
                    ; END.\n\
                    ; RUN: llc -mcpu=never %s";
        let mut found = processors(test);
        found.sort();
        assert_eq!(found, ["4 first", "6 100%s", "7 7", "7 x", "7 y"]);
    }

    #[test]
    fn runs_that_cannot_be_checked_say_why() {
        for (line, reason) in [
            ("not --crash llc %s", "llc is expected to fail"),
            ("llvm-link %s | llc", "llc reads the output of `llvm-link`, which gcn-tv does not run"),
            ("llvm-link %s -o %t; llc %t", "llc reads the output of `llvm-link`, which gcn-tv does not run"),
            ("llc %t.bc", "llc reads a temporary file that gcn-tv cannot make"),
            ("llc -mtriple=r600 < %s", "its target is not amdgcn"),
            ("timeout 5 llc %s", "gcn-tv cannot follow `timeout`"),
            ("%{undefined} %s", "gcn-tv cannot follow `%{undefined}`"),
            ("llc %s %{flags}", "`%{flags}` is a substitution that gcn-tv does not know"),
            ("llc '%s", "a quote is not closed"),
            ("%if a %{ llc %s", "`%if` lacks its `%}`"),
            ("llc %s\n; RUN: llc -verify-machineinstrs < %s", "it compiles as line 1 does"),
        ] {
            assert_eq!(runs(&format!("; RUN: {line}")).pop().unwrap().1.unwrap_err(), reason);
        }
    }
}
