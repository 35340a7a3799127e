//! The few things that the driver needs from the text of LLVM IR, alone or at the top of a MIR file.

/// The module's triple, unless it is empty.
pub(crate) fn triple(text: &str) -> Option<&str> {
    let stated = text.lines().find_map(|line| line.trim_start().strip_prefix("target triple")?.split('"').nth(1));
    stated.filter(|triple| !triple.is_empty())
}

/// The release of the LLVM that made it, as `llvm.ident` says it, or llc's complaint about bitcode.
pub(crate) fn release(text: &str) -> Option<u8> {
    let version = ["clang version ", "Producer: 'LLVM"].iter().find_map(|mark| Some(text.rsplit_once(mark)?.1))?;
    version.split('.').next()?.parse().ok()
}

/// The names of the functions that it defines, as they are written, without `@` and quotes.
pub(crate) fn defined_functions(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let rest = line.trim_start().strip_prefix("define ")?.split_once('@')?.1;
        rest.strip_prefix('"').map_or_else(|| rest.split(['(', ' ']).next(), |quoted| quoted.split('"').next())
    })
}

/// The IR with a name for each `@0`, `@1` and so on, if several functions have none. llc would call them all ``.
pub(crate) fn with_names(text: &str) -> Option<String> {
    let is_number = |name: &&str| name.bytes().all(|byte| byte.is_ascii_digit());
    defined_functions(text).filter(is_number).nth(1)?;
    let mut named = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let mut is_quoted = false;
        for (at, character) in line.char_indices() {
            named.push(character);
            is_quoted ^= character == '"';
            if character == '@' && !is_quoted && line[at + 1..].starts_with(|next: char| next.is_ascii_digit()) {
                named += "__unnamed_";
            }
        }
    }
    Some(named)
}
