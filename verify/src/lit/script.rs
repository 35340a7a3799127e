//! A test's directives, with lit's substitutions made.
//!
//! Which features lit would find in a build is not known here, so a line with `%if` stands for each of its variants.

use std::path::Path;

/// What `%t` and `%T` start with. Nothing is ever written there.
pub(super) const TEMPORARY: &str = "/\u{e000}temporary";

/// Stands for `%%` while substitutions are made.
const PERCENT: &str = "\u{e001}";

/// The characters that a shell would act on. In a path, private characters stand for them until it is a word.
const SPECIAL: [char; 9] = [' ', '\'', '"', '\\', '|', '&', ';', '<', '>'];

/// The most different conditions in one line.
const MAX_CONDITIONS: usize = 8;

/// The longest line that substitutions may make.
const MAX_LINE_BYTES: usize = 1 << 20;

const KEYWORDS: [&str; 7] = ["RUN:", "REDEFINE:", "DEFINE:", "REQUIRES:", "UNSUPPORTED:", "XFAIL:", "END."];

#[derive(Default)]
pub(super) struct Script {
    /// The number of each RUN line, with its variants as a shell would get them, or why it has none.
    pub lines: Vec<(usize, Vec<Result<String, String>>)>,
    pub proviso: Option<String>,
}

/// What `%s` stands for.
pub(super) fn own_path(test: &Path) -> String {
    std::path::absolute(test).unwrap_or_else(|_| test.into()).display().to_string()
}

/// A path that stays one word, within quotes or without.
fn protect(path: &str) -> String {
    let hide = |character| match SPECIAL.iter().position(|&special| special == character) {
        Some(index) => char::from_u32(0xe010 + index as u32).unwrap_or(character),
        None => character,
    };
    path.chars().map(hide).collect::<String>().replace('%', PERCENT)
}

/// The character that [`protect`] hid.
pub(super) fn restore(character: char) -> char {
    let index = (character as u32).checked_sub(0xe010);
    index.and_then(|index| SPECIAL.get(index as usize).copied()).unwrap_or(character)
}

pub(super) fn read(test: &Path, text: &str) -> Script {
    let own = own_path(test);
    let folder = Path::new(&own).parent().map(|folder| folder.display().to_string()).unwrap_or_default();
    let temporary = format!("{TEMPORARY}/test.tmp");
    let paths = [('s', &*own), ('S', &folder), ('p', &folder), ('t', &temporary), ('T', TEMPORARY)];
    let spellings = |(letter, path): (char, &str)| {
        let names = [format!("%{letter}"), format!("%/{letter}"), format!("%{{{letter}:real}}")];
        names.map(|name| (name, protect(path)))
    };
    let mut substitutions: Vec<(String, String)> = paths.into_iter().flat_map(spellings).collect();
    let mut script = Script::default();
    for (number, keyword, body) in directives(text) {
        match (keyword, body.split_once('=').map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()))) {
            ("RUN:", _) => script.lines.push((number, variants(&body, &substitutions))),
            // The latest definition is applied first, so it may use earlier ones.
            ("DEFINE:", Some(definition)) => substitutions.insert(0, definition),
            ("REDEFINE:", Some((name, value))) => {
                substitutions.iter_mut().filter(|old| old.0 == name).for_each(|old| old.1.clone_from(&value));
            }
            ("DEFINE:" | "REDEFINE:", None) => {}
            _ => _ = script.proviso.get_or_insert(format!("{keyword} {body}")),
        }
    }
    script
}

/// Each directive with the line that it starts on. A backslash continues one on the next line with its keyword.
fn directives(text: &str) -> Vec<(usize, &'static str, String)> {
    let mut directives: Vec<(usize, &str, String)> = Vec::new();
    let mut continues = false;
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| line.contains([':', '.'])) {
        let found = KEYWORDS.into_iter().filter_map(|keyword| Some((line.find(keyword)?, keyword))).min();
        let Some((at, keyword)) = found else { continue };
        let body = with_line_numbers(line[at + keyword.len()..].trim(), number);
        match directives.last_mut() {
            _ if keyword == "END." && body.is_empty() => break,
            _ if keyword == "END." => continue,
            Some((_, last, text)) if continues && *last == keyword => text.extend([" ", body.trim_end_matches('\\')]),
            _ => directives.push((number, keyword, body.trim_end_matches('\\').into())),
        }
        continues = body.ends_with('\\');
    }
    directives
}

/// Replaces `%(line)`, `%(line+1)` and `%(line-1)`.
fn with_line_numbers(text: &str, number: usize) -> String {
    let mut pieces = text.split("%(line");
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (offset, rest) = piece.split_once(')').unwrap_or(("", piece));
        let offset = offset.replace(' ', "").parse().unwrap_or(0);
        result.extend([&number.saturating_add_signed(offset).to_string(), rest]);
    }
    result
}

/// The line under each choice of its conditions.
fn variants(line: &str, substitutions: &[(String, String)]) -> Vec<Result<String, String>> {
    let mut line = line.replace("%%", PERCENT);
    for (name, value) in substitutions {
        line = line.replace(name, &value.replace("%%", PERCENT));
        if line.len() > MAX_LINE_BYTES {
            return vec![Err("its substitutions make it too long".into())];
        }
    }
    let mut conditions: Vec<_> = line.split("%if ").skip(1).filter_map(|rest| Some(rest.split_once("%{")?.0)).collect();
    let nesting = conditions.len();
    conditions.sort_unstable();
    conditions.dedup();
    if conditions.len() > MAX_CONDITIONS || nesting > 8 * MAX_CONDITIONS {
        return vec![Err("it has too many conditions".into())];
    }
    let variant = |choice: u32| {
        let holds = |condition: &str| conditions.binary_search(&condition).is_ok_and(|index| choice >> index & 1 == 0);
        choose(&mut &*line, &holds, false).map(|text| text.replace(PERCENT, "%"))
    };
    let mut variants = Vec::new();
    for variant in (0..1 << conditions.len()).map(variant) {
        if !variants.contains(&variant) {
            variants.push(variant);
        }
    }
    variants
}

/// Reads to the end, or past the `%}` that closes a branch, and keeps one branch of each `%if`.
fn choose(rest: &mut &str, holds: &dyn Fn(&str) -> bool, is_branch: bool) -> Result<String, String> {
    let mut text = String::new();
    loop {
        let closes = rest.find("%}").filter(|_| is_branch);
        let Some(at) = rest.find("%if ").into_iter().chain(closes).min() else {
            return if is_branch { Err("`%if` lacks its `%}`".into()) } else { Ok(text + std::mem::take(rest)) };
        };
        text += &rest[..at];
        if closes == Some(at) {
            *rest = &rest[at + "%}".len()..];
            return Ok(text);
        }
        let (condition, branch) = rest[at + "%if ".len()..].split_once("%{").ok_or("`%if` lacks its `%{`")?;
        *rest = branch;
        let (then, mut otherwise) = (choose(rest, holds, true)?, String::new());
        if let Some(branch) = rest.trim_start().strip_prefix("%else") {
            *rest = branch.trim_start().strip_prefix("%{").ok_or("`%else` lacks its `%{`")?;
            otherwise = choose(rest, holds, true)?;
        }
        text += if holds(condition) { &then } else { &otherwise };
    }
}
