//! Errors and warnings on standard error.

use std::io::Write;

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
