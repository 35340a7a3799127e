//! Cuts a file into documents, and a function's document into keys.

use std::ops::Range;

use super::{Result, fault};
use crate::source::Key;

pub(super) enum Document<'a> {
    /// The lines of LLVM IR.
    Ir(Range<usize>),
    Function(FunctionText<'a>),
}

pub(super) struct FunctionText<'a> {
    pub start: usize,
    /// How far its keys are indented.
    pub indent: usize,
    pub sections: Vec<Section<'a>>,
    /// Whether `...` or `---` follows it.
    pub is_closed: bool,
}

/// A key with its value.
pub(super) struct Section<'a> {
    pub key: Key,
    pub name: &'a str,
    /// The start of its first line.
    pub start: usize,
    /// The number of that line.
    pub line: u32,
    /// All that follows the colon.
    pub value: Range<usize>,
}

/// The comments before the first document, and the documents.
pub(super) fn split(text: &str) -> Result<(&str, Vec<Document<'_>>)> {
    let mut documents = Vec::new();
    let mut open = None;
    let mut preamble = None;
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|newline| newline + 1).chain([text.len()]);
    for (number, end) in (1..).zip(ends) {
        let line = &text[start..end];
        let at = std::mem::replace(&mut start, end);
        if let Some(rest) = after_marker(line) {
            preamble.get_or_insert(at);
            if let Some(Document::Function(function)) = &mut open {
                function.is_closed = true;
            }
            documents.extend(open.take());
            if rest.starts_with('|') {
                open = Some(Document::Ir(end..end));
            } else if !rest.is_empty() && !rest.starts_with('#') {
                return fault(at + 4, "expected a line break or `|` after `---`");
            }
            continue;
        }
        match &mut open {
            Some(Document::Ir(range)) if line.starts_with([' ', '\t']) => range.end = end,
            Some(Document::Function(function)) => function.take_line(line, at, number)?,
            _ if is_blank(line) => {}
            Some(Document::Ir(_)) => return fault(at, "expected indented LLVM IR, or `...` to end it"),
            None => {
                preamble.get_or_insert(at);
                let indent = line.len() - line.trim_start_matches(' ').len();
                let mut function = FunctionText { start: at, indent, sections: Vec::new(), is_closed: false };
                function.take_line(line, at, number)?;
                open = Some(Document::Function(function));
            }
        }
    }
    documents.extend(open);
    Ok((&text[..preamble.unwrap_or(0)], documents))
}

fn after_marker(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("---").or_else(|| line.strip_prefix("..."))?;
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then(|| rest.trim())
}

pub(super) fn is_blank(line: &str) -> bool {
    matches!(line.trim_ascii_start().bytes().next(), None | Some(b'#'))
}

impl<'a> FunctionText<'a> {
    fn take_line(&mut self, line: &'a str, at: usize, number: u32) -> Result<()> {
        let end = at + line.len();
        let starts_key = line.bytes().take(self.indent).all(|byte| byte == b' ')
            && line.as_bytes().get(self.indent).is_some_and(|byte| !b" \t\r\n#-]}".contains(byte));
        if let (Some(section), false) = (self.sections.last_mut(), starts_key) {
            section.value.end = end;
            return Ok(());
        }
        let name = line.split_once(':').map(|(name, _)| name).unwrap_or_default();
        let value = at + name.len() + 1..end;
        let name = name.trim().trim_matches(['"', '\'']);
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return fault(at + self.indent, "expected a key of a machine function, such as `name:` or `body:`");
        }
        let key = Key::named(name);
        if key != Key::Other && self.section(key).is_some() {
            return fault(at + self.indent, format!("the key `{name}` is given twice; is a `---` missing?"));
        }
        self.sections.push(Section { key, name, start: at, line: number, value });
        Ok(())
    }

    pub fn section(&self, key: Key) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.key == key)
    }
}
