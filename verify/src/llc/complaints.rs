//! What llc's warnings and refusals mean for a check.

use gcn_tv_mir::{Feature, ReadError};

use super::{Failure, Llc};
use crate::input::Input;
use crate::ir_text;
use crate::system::messages::warn;
use crate::system::process::lines_that_begin;

const UNRECOGNIZED: &str = "' is not a recognized ";

impl Failure {
    /// Whether llc does not know the processor or a feature, so that no function for that target can do better.
    pub(super) fn is_about_target(&self) -> bool {
        matches!(self, Self::Refused(why) if why.contains(UNRECOGNIZED))
    }
}

impl Llc {
    /// llc ignores a processor or a feature that it does not know, and so compiles for another target than is checked.
    ///
    /// A feature that means nothing here and that the user did not ask for, as old IR has many, is only passed on.
    pub(super) fn heed_warnings(&self, stderr: &[u8]) -> Result<(), Failure> {
        for line in lines_that_begin(stderr, "'").map(String::from_utf8_lossy) {
            let Some((name, kind)) = line[1..].split_once(UNRECOGNIZED) else { continue };
            let is_modelled = |name| Feature::ALL.iter().any(|feature| feature.name() == name);
            if kind.starts_with("processor")
                || name.strip_prefix('+').is_some_and(is_modelled)
                || self.required_features.iter().any(|own| own.trim_start_matches('+') == name.trim_start_matches('+'))
            {
                let kind = kind.split(' ').next().unwrap_or_default();
                let hint = if name.contains(char::is_uppercase) { "; names are in lower case" } else { "" };
                return Err(Failure::Refused(format!(
                    "'{name}{UNRECOGNIZED}{kind} in LLVM {}, which would compile for another target{hint}",
                    self.version
                )));
            }
            warn(&format!("{}: {line}", self.program.display()));
        }
        Ok(())
    }

    /// Adds the likely cause to an error in which llc refuses `input`.
    pub(super) fn explain(&self, input: &Input, error: anyhow::Error) -> anyhow::Error {
        let (text, version) = (format!("{error:#}"), &self.version);
        let cannot_read = ["<stdin>", "Producer:", "cannot read"].iter().any(|mark| text.contains(mark));
        let cause =
            match (ReadError::of_pasting(input.text()), ir_text::release(&text).or(ir_text::release(input.text()))) {
                _ if !cannot_read || text.contains(UNRECOGNIZED) || text.contains("Bad machine code") => return error,
                (Some(mark), _) => format!("{}:{mark}", input.name),
                (_, Some(release)) if release > self.dialect.0 => {
                    format!(
                        "it is from LLVM {release}, which is newer than this llc ({version}); name another with --llc"
                    )
                }
                (_, Some(_)) => return error,
                _ => format!("if it is from an LLVM newer than this llc ({version}), name another with --llc"),
            };
        anyhow::anyhow!("{text}\n  {cause}")
    }
}
