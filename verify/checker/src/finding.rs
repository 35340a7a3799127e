//! A wrong run of a pass, kept as a folder that can be checked again.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fs, io};

use gcn_tv_mir::{Dialect, Function, ReadOptions};
use serde::{Deserialize, Serialize};

use crate::Verdict;

/// The version of `case.toml` that is written, and the newest that is read.
const VERSION: u32 = 1;

const CASE: &str = "case.toml";
const BEFORE: &str = "before.mir";
const WRONG: &str = "wrong.mir";
const BEFORE_IR: &str = "before.ll";
const WRONG_IR: &str = "wrong.ll";
const FROM_IR: &str = "from-ir.ll";
const RIGHT: &str = "right.mir";
const STATE: &str = "state.toml";

/// The contents of a finding's folder.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// `case.toml`
    pub case: Case,
    /// `before.mir`: the input of the pass. If that is LLVM IR, `before.ll`, or else `from-ir.ll`.
    pub before: String,
    /// `wrong.mir` or `wrong.ll`: its output, unless it crashed.
    pub wrong: Option<String>,
    /// `right.mir`: the output of some version of the pass that is right.
    pub right: Option<String>,
    /// `state.toml`: an input on which the two differ.
    pub state: Option<String>,
    /// Further files to write, by name. Reading leaves this empty.
    pub attachments: Vec<(String, String)>,
}

/// What a finding is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// The version of this format. A file without one has the first.
    #[serde(default = "first_version")]
    version: u32,
    /// The pass, by its name in llc.
    pub pass: String,
    /// The processor.
    pub mcpu: String,
    /// Its features.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub mattr: String,
    /// `wrong-value`, `wrong-memory`, `illegal-code` or `crash`.
    #[serde(default)]
    pub kind: String,
    /// What goes wrong.
    #[serde(default)]
    pub why: String,
    /// The LLVM release in whose dialect `before.mir` and `wrong.mir` are.
    pub wrong_from: Option<u8>,
    /// The LLVM release in whose dialect `right.mir` is.
    pub right_from: Option<u8>,
    /// All other keys.
    #[serde(flatten)]
    pub extra: toml::Table,
}

/// A MIR file indents its IR, or starts a document before it.
fn is_ir(text: &str) -> bool {
    let telling =
        text.lines().find(|line| ["---", "name:", "define "].iter().any(|it| line.trim_start().starts_with(it)));
    telling.is_some_and(|line| line.trim_start().starts_with("define "))
}

fn first_version() -> u32 {
    1
}

/// Why a finding cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FindingError {
    path: PathBuf,
    cause: Box<dyn std::error::Error + Send + Sync>,
}

impl FindingError {
    fn at<E: Into<Box<dyn std::error::Error + Send + Sync>>>(path: &Path) -> impl FnOnce(E) -> Self {
        move |cause| Self { path: path.into(), cause: cause.into() }
    }
}

impl Case {
    /// How to read MIR of this case in the dialect of an LLVM `release`, such as [`Self::wrong_from`].
    pub fn read_options(&self, release: Option<u8>) -> ReadOptions {
        let mut options = ReadOptions::for_cpu(&self.mcpu);
        options.features = (!self.mattr.is_empty()).then(|| self.mattr.clone());
        options.dialect = release.map_or_else(Dialect::default, Dialect);
        options
    }
}

impl Finding {
    /// The finding that `pass` turned `before` into `wrong`, or crashed, with the verdict on that.
    pub fn new(pass: &str, before: &Function, wrong: Option<&Function>, verdict: &Verdict) -> Self {
        let (kind, why) = match verdict {
            Verdict::Refuted(counterexample) => {
                let crate::Counterexample { what, expected, actual, .. } = &**counterexample;
                let kind = if what.contains('[') { "wrong-memory" } else { "wrong-value" };
                (kind, format!("{what}: expected {expected}, found {actual}"))
            }
            Verdict::Illegal(_) => ("illegal-code", verdict.reason().unwrap_or_default()),
            Verdict::Crashed(message) => ("crash", message.clone()),
            _ => (verdict.name(), verdict.to_string()),
        };
        let case = Case {
            version: VERSION,
            pass: pass.into(),
            mcpu: before.target.cpu().into(),
            mattr: before.target.mattr(),
            kind: kind.into(),
            why,
            wrong_from: Some(before.dialect.0),
            right_from: None,
            extra: toml::Table::new(),
        };
        let state = verdict.counterexample().map(|counterexample| counterexample.state.clone());
        Self {
            case,
            before: before.to_file(),
            wrong: wrong.map(Function::to_file),
            right: None,
            state,
            attachments: Vec::new(),
        }
    }

    /// Whether the pass takes LLVM IR: it works on IR, or selects instructions.
    pub fn is_of_ir(&self) -> bool {
        is_ir(&self.before)
    }

    /// The names of the files that [`Self::write`] gives to the input and the output.
    #[doc(hidden)]
    pub fn file_names(&self) -> [&'static str; 2] {
        let wrong = if self.wrong.as_deref().is_some_and(is_ir) { WRONG_IR } else { WRONG };
        [if self.is_of_ir() { BEFORE_IR } else { BEFORE }, wrong]
    }

    /// Whether a folder holds a finding.
    pub fn is_in(folder: &Path) -> bool {
        folder.join(CASE).is_file()
    }

    /// Reads the finding in a folder.
    pub fn read(folder: &Path) -> Result<Self, FindingError> {
        let required = |name| fs::read_to_string(folder.join(name)).map_err(FindingError::at(&folder.join(name)));
        let optional = |name| folder.join(name).exists().then(|| required(name)).transpose();
        let case: Case = toml::from_str(&required(CASE)?).map_err(FindingError::at(&folder.join(CASE)))?;
        if case.version > VERSION {
            let message = format!("version {} is newer than this gcn-tv, which reads version {VERSION}", case.version);
            return Err(FindingError::at(&folder.join(CASE))(message));
        }
        let first_of = |names: &[&'static str]| *names.iter().find(|it| folder.join(it).exists()).unwrap_or(&names[0]);
        Ok(Self {
            case,
            before: required(first_of(&[BEFORE, BEFORE_IR, FROM_IR]))?,
            wrong: optional(first_of(&[WRONG, WRONG_IR]))?,
            right: optional(RIGHT)?,
            state: optional(STATE)?,
            attachments: Vec::new(),
        })
    }

    /// Writes the finding as a new folder, which appears whole or not at all. Returns `false`, and changes nothing, if
    /// the folder already holds something.
    pub fn write(&self, folder: &Path) -> Result<bool, FindingError> {
        let case = toml::to_string(&self.case).map_err(FindingError::at(folder))?;
        let [before, wrong] = self.file_names();
        let files = [(CASE, Some(&case)), (before, Some(&self.before)), (wrong, self.wrong.as_ref())];
        let files = files.into_iter().chain([(RIGHT, self.right.as_ref()), (STATE, self.state.as_ref())]);
        let files = files.chain(self.attachments.iter().map(|(name, text)| (name.as_str(), Some(text))));
        let write = || -> io::Result<bool> {
            let parent = folder.parent().unwrap_or(folder);
            fs::create_dir_all(parent)?;
            // One level down, a draft that a killed process leaves is not taken for a finding.
            let scratch = tempfile::tempdir_in(parent)?;
            let draft = scratch.path().join("draft");
            fs::create_dir(&draft)?;
            files
                .filter_map(|(name, text)| Some((name, text?)))
                .try_for_each(|(name, text)| fs::write(draft.join(name), text))?;
            match fs::rename(draft, folder) {
                Err(error) if matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists) => {
                    Ok(false)
                }
                renamed => renamed.map(|()| true),
            }
        };
        write().map_err(FindingError::at(folder))
    }
}

#[cfg(test)]
mod tests {
    use gcn_tv_mir::Target;

    use super::*;

    #[test]
    fn a_finding_reads_back_and_is_never_overwritten() {
        let function = Function::parse_body("S_ENDPGM 0", Target::new("gfx900", "").unwrap()).unwrap();
        let crash = |message: &str| Finding::new("machine-cse", &function, None, &Verdict::Crashed(message.into()));
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("findings/first");
        assert!(crash("a \"quoted\"\nmessage").write(&folder).unwrap());
        assert!(!crash("another").write(&folder).unwrap());
        assert_eq!(Finding::read(&folder).unwrap(), crash("a \"quoted\"\nmessage"));
        assert_eq!(fs::read_dir(root.path().join("findings")).unwrap().count(), 1);

        let case = fs::read_to_string(folder.join(CASE)).unwrap();
        fs::write(folder.join(CASE), case.replace("version = 1", "version = 2")).unwrap();
        assert!(Finding::read(&folder).unwrap_err().to_string().contains("newer"));
    }
}
