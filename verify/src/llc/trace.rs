//! Cuts what `llc -print-changed` writes into the states of each function.

use std::collections::HashMap;

/// For each function, each pass that llc was asked about, with the listing after it if it changed the function.
pub(super) type Trace<'a> = HashMap<&'a str, Vec<(&'a str, Option<&'a str>)>>;

/// Reads lines such as `*** IR Dump After Machine code sinking (machine-sink) on f ***`, and what follows them.
pub(super) fn split(stderr: &str) -> Option<Trace<'_>> {
    let mut trace = Trace::new();
    for entry in stderr.split("*** IR Dump After ").skip(1) {
        let (title, rest) = entry.split_once(" ***\n")?;
        if title.ends_with(" filtered out") {
            continue;
        }
        let (pass, function) = title.split_once(") on ")?;
        let (function, listing) = match function.strip_suffix(" omitted because no change") {
            Some(function) => (function, None),
            None => (function, Some(rest.rsplit_once("# End machine code for function")?.0)),
        };
        trace.entry(function).or_default().push((pass.rsplit_once('(')?.1, listing));
    }
    Some(trace)
}
