//! What llc reads in a test: the test itself, a part of it, or what some tools make of it.
//!
//! The tools run from pipe to pipe, without a shell and without the flags that would make them write a file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::script::TEMPORARY;
use crate::input;
use crate::llc::Llc;
use crate::skip::Kind;
use crate::system::process::run_program;

const LIMIT: Duration = Duration::from_secs(600);

/// The flags of LLVM's tools that take their value from the next word even if that starts with a dash, or is a file.
const WITH_VALUE: [&str; 4] = ["mattr", "o", "load", "load-pass-plugin"];

/// The starts of flags that only print, verify or write a file. llc's verifier would turn a wrong output into a crash.
const IGNORED: [&str; 19] = [
    "verify-",
    "print-",
    "debug-only",
    "debug-pass",
    "stats",
    "time-passes",
    "time-trace",
    "info-output-file",
    "ir-dump-directory",
    "split-dwarf-output",
    "thin-link-bitcode-file",
    "dot-",
    "view-",
    "simplify-mir",
    "filetype",
    "pass-remarks",
    "asm-",
    "show-",
    "mir-debug",
];

/// A program that is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tool {
    Sed,
    Llc,
    /// Another tool of llc's release.
    Llvm(&'static str),
}

/// A recipe for the contents of a file or a pipe.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Source {
    Text {
        name: String,
        text: String,
    },
    File(PathBuf),
    Joined(Vec<Arc<Source>>),
    Output {
        tool: Tool,
        flags: Vec<String>,
        input: Arc<Source>,
    },
    /// What this describes, which cannot be had.
    Unknown(String),
}

/// A tool's arguments, sorted.
#[derive(Default)]
pub(super) struct Call {
    /// For LLVM's tools, each with its value after `=`.
    pub flags: Vec<String>,
    pub input: Option<String>,
    pub output: Option<String>,
}

/// The name and the value of one of [`Call::flags`].
pub(super) fn split_flag(flag: &str) -> (&str, &str) {
    let flag = flag.trim_start_matches('-');
    flag.split_once('=').unwrap_or((flag, ""))
}

impl Tool {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "sed" => Some(Self::Sed),
            "llc" => Some(Self::Llc),
            _ => ["opt", "llvm-as", "llvm-dis", "llvm-extract"].into_iter().find(|&own| own == name).map(Self::Llvm),
        }
    }

    /// `is_file` tells the input from the value of the flag before it.
    pub fn sort(self, arguments: &[String], is_file: impl Fn(&str) -> bool) -> Call {
        let mut call = Call::default();
        let (mut words, mut is_in_place) = (arguments.iter().peekable(), false);
        while let Some(word) = words.next() {
            if self == Self::Sed {
                // A script may look like a path, but comes before the input.
                let has_script = call.flags.last().is_some_and(|last| last != "-e")
                    && call.flags.iter().any(|flag| !flag.starts_with('-'));
                if word == "-i" {
                    is_in_place = true;
                } else if has_script && call.input.is_none() && !word.starts_with('-') {
                    call.input = Some(word.clone());
                } else {
                    call.flags.push(word.clone());
                }
            } else if word == "-" || !word.starts_with('-') && call.input.is_none() && !word.starts_with('%') {
                call.input = Some(word.clone());
            } else {
                let is_value = |next: &&String| {
                    let is_plain = !next.starts_with(['-', '%']) && !is_file(next);
                    !word.contains('=') && (is_plain || WITH_VALUE.contains(&split_flag(word).0))
                };
                let flag = words.next_if(is_value).map_or(word.clone(), |value| format!("{word}={value}"));
                match split_flag(&flag) {
                    ("o", path) => call.output = Some(path.into()),
                    ("debug", _) => {}
                    (name, value) if value.contains(TEMPORARY) || IGNORED.iter().any(|it| name.starts_with(it)) => {}
                    _ => call.flags.push(flag),
                }
            }
        }
        if is_in_place {
            call.output.clone_from(&call.input);
        }
        call
    }

    /// Why it must not run with `flags`.
    pub fn objection(self, flags: &[String]) -> Option<String> {
        flags.iter().find_map(|flag| match self {
            Self::Sed => {
                let is_harmless = !flag.starts_with('-') || ["-e", "-E", "-r", "-n"].contains(&flag.as_str());
                (!is_harmless).then(|| format!("gcn-tv does not run sed with `{flag}`"))
            }
            _ if split_flag(flag).0.starts_with("load") && WITH_VALUE.contains(&split_flag(flag).0) => {
                Some("it loads a plugin".into())
            }
            _ if flag.starts_with('%') || flag.contains("%{") => {
                Some(format!("`{flag}` is a substitution that gcn-tv does not know"))
            }
            _ => None,
        })
    }

    fn run(self, flags: &[String], input: &[u8], llc: &Llc) -> Result<Vec<u8>> {
        let (program, own) = match self {
            // The sandbox refuses the commands that run a program, or read or write a file.
            Self::Sed => ("sed".into(), vec!["--sandbox"]),
            Self::Llc => (llc.program().into(), vec!["-o", "-", "-"]),
            Self::Llvm(name) => match llc.companion(name) {
                Some(program) => (program, vec!["-o", "-", "-"]),
                None => {
                    bail!(Kind::Unchecked.because(format!("there is no {name} beside {}", llc.program().display())))
                }
            },
        };
        let arguments: Vec<&str> = own.into_iter().chain(flags.iter().map(String::as_str)).collect();
        let output = run_program(&program, &arguments, input, LIMIT);
        Ok(output.with_context(|| format!("{} failed", program.display()))?.stdout)
    }
}

impl Source {
    /// Why it cannot be had, as far as that shows without running anything.
    pub fn objection(&self) -> Option<String> {
        match self {
            Self::Text { .. } | Self::File(_) => None,
            Self::Joined(parts) => parts.iter().find_map(|part| part.objection()),
            Self::Output { tool, flags, input } => tool.objection(flags).or_else(|| input.objection()),
            Self::Unknown(what) => Some(format!("llc reads {what}")),
        }
    }

    /// The file that it comes from.
    pub fn name(&self) -> String {
        match self {
            Self::Text { name, .. } | Self::Unknown(name) => name.clone(),
            Self::File(path) => path.display().to_string(),
            Self::Joined(parts) => parts.first().map(|part| part.name()).unwrap_or_default(),
            Self::Output { input, .. } => input.name(),
        }
    }

    /// Follows the recipe, with the tools of `llc`'s release.
    pub fn contents(&self, llc: &Llc) -> Result<Vec<u8>> {
        match self {
            Self::Text { text, .. } => Ok(text.clone().into()),
            Self::File(path) => input::read_bytes(path),
            Self::Joined(parts) => {
                Ok(parts.iter().map(|part| part.contents(llc)).collect::<Result<Vec<_>>>()?.concat())
            }
            Self::Output { tool, flags, input } => tool.run(flags, &input.contents(llc)?, llc),
            Self::Unknown(what) => bail!("llc reads {what}"),
        }
    }
}

/// What `split-file` makes of a text, by name. Blank lines stand for all before a part, so that its lines keep their
/// numbers.
pub(super) fn parts(whole: &Source) -> Vec<(String, Arc<Source>)> {
    let read;
    let text = match whole {
        Source::Text { text, .. } => text,
        Source::File(path) => {
            read = input::read_text(Path::new(path)).unwrap_or_default();
            &read
        }
        _ => return Vec::new(),
    };
    let mut parts: Vec<(String, String)> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let after_comment = line.strip_prefix("//").or(line.get(1..));
        match (after_comment.and_then(|rest| rest.strip_prefix("--- ")), parts.last_mut()) {
            (Some(name), _) => parts.push((name.trim().into(), "\n".repeat(number))),
            (None, Some((_, text))) => text.extend([line, "\n"]),
            (None, None) => {}
        }
    }
    parts.into_iter().map(|(part, text)| (part, Arc::new(Source::Text { name: whole.name(), text }))).collect()
}
