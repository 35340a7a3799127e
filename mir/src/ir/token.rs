//! The tokens of a line of LLVM IR.

use std::borrow::Cow;

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'$' | 0x80..)
}

/// Words, strings and single marks. A name keeps its `%`, `@`, `!` or `#`, and a string its quotes.
#[derive(Clone)]
pub(super) struct Tokens<'a> {
    pub rest: &'a str,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text }
    }

    pub fn peek(&self) -> Option<&'a str> {
        self.clone().next()
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == Some(token);
        if found {
            self.next();
        }
        found
    }

    /// The text up to the next comma or closing bracket outside all brackets, which is left.
    pub fn item(&mut self) -> &'a str {
        let start = self.rest;
        let mut depth = 0_usize;
        loop {
            let before = self.rest;
            match self.next() {
                Some("(" | "[" | "{" | "<") => depth += 1,
                Some(")" | "]" | "}" | ">") if depth > 0 => depth -= 1,
                Some(",") if depth > 0 => {}
                None | Some("," | ")" | "]" | "}" | ">") => {
                    self.rest = before;
                    return start[..start.len() - before.len()].trim();
                }
                Some(_) => {}
            }
        }
    }

    /// The items up to the closing bracket, which is taken, or else to the end.
    pub fn items(&mut self) -> Vec<&'a str> {
        let mut items = vec![self.item()];
        while self.next() == Some(",") {
            items.push(self.item());
        }
        items.retain(|item| !item.is_empty());
        items
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let mut text = self.rest.trim_ascii_start();
        while text.starts_with(';') {
            text = text.split_once('\n').unwrap_or_default().1.trim_ascii_start();
        }
        let bytes = text.as_bytes();
        let sigil = usize::from(matches!(bytes.first()?, b'%' | b'@' | b'!' | b'#'));
        let length = match bytes.get(sigil) {
            Some(b'"') => memchr::memchr(b'"', &bytes[sigil + 1..]).map_or(bytes.len(), |inside| sigil + inside + 2),
            _ => (sigil + bytes[sigil..].iter().take_while(|&&byte| is_word(byte)).count()).max(1),
        };
        let (token, rest) = text.split_at(length);
        self.rest = rest;
        Some(token)
    }
}

/// A name or a string without its sigil, quotes and escapes.
pub(super) fn unquote(token: &str) -> Cow<'_, str> {
    let bare = token.strip_prefix(['%', '@', '!']).unwrap_or(token).trim_matches('"');
    if !bare.contains('\\') {
        return bare.into();
    }
    let mut bytes = Vec::new();
    let mut at = 0;
    while let Some(&byte) = bare.as_bytes().get(at) {
        let code = bare.get(at + 1..at + 3).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        let (byte, length) = match (byte, code) {
            (b'\\', Some(code)) => (code, 3),
            (b'\\', None) => (byte, 2),
            _ => (byte, 1),
        };
        bytes.push(byte);
        at += length;
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// `name` as a global's name.
pub(super) fn quote_global(name: &str) -> String {
    let escaped = name.bytes().map(|byte| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    });
    format!("@\"{}\"", escaped.collect::<String>())
}
