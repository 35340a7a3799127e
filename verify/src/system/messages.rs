//! Errors and warnings on standard error.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

use anstyle::AnsiColor;

/// Prints an error, with its causes, to standard error.
pub fn print_error(error: &anyhow::Error) {
    let red = AnsiColor::Red.on_default().bold();
    _ = writeln!(anstream::stderr(), "{red}error{red:#}: {}", printable(&format!("{error:#}")));
}

/// `text` without the control characters that a terminal would act on.
pub fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && character != '\n' && character != '\t', "\u{fffd}")
}

/// Prints a warning to standard error, unless it has been printed before.
pub(crate) fn warn(text: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().unwrap_or_else(PoisonError::into_inner).insert(text.into()) {
        let yellow = AnsiColor::Yellow.on_default().bold();
        _ = writeln!(anstream::stderr(), "{yellow}warning{yellow:#}: {}", printable(text));
    }
}
