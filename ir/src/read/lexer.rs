//! Tokens. Whatever is not one comes out as a mark, which no rule expects.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword, or `...`.
    Word,
    Number,
    String,
    /// A name with its `:`.
    Label,
    /// `%x`.
    Local,
    /// `@x`.
    Global,
    /// `!7`, `!range`, `!"text"`, and the `!` before a brace.
    Metadata,
    /// `#0` and `#dbg_value`.
    Hash,
    /// `$comdat`, and `^0` of a summary.
    OtherName,
    Mark,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    /// With its sigil and quotes.
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'$')
}

fn run_end(bytes: &[u8], from: usize, belongs: impl Fn(u8) -> bool) -> usize {
    from + bytes[from..].iter().take_while(|&&byte| belongs(byte)).count()
}

fn string_end(bytes: &[u8], quote: usize) -> Option<usize> {
    Some(quote + 2 + memchr::memchr(b'"', &bytes[quote + 1..])?)
}

/// The end of the comment that starts at `at`, if one does.
fn comment_end(bytes: &[u8], at: usize) -> Option<usize> {
    let length = match &bytes[at..] {
        rest @ [b';', ..] => memchr::memchr(b'\n', rest),
        [b'/', b'*', rest @ ..] => memchr::memmem::find(rest, b"*/").map(|inside| inside + 4),
        _ => return None,
    };
    Some(length.map_or(bytes.len(), |length| at + length))
}

fn number_end(bytes: &[u8], start: usize) -> usize {
    let first = start + usize::from(matches!(bytes[start], b'+' | b'-'));
    let digits_end = run_end(bytes, first, |byte| byte.is_ascii_digit());
    let is_hexadecimal =
        bytes[first..].starts_with(b"0x") && bytes.get(first + 2).is_some_and(u8::is_ascii_alphanumeric);
    if digits_end > first && bytes.get(digits_end) != Some(&b'.') && !is_hexadecimal {
        return digits_end;
    }
    let end = run_end(bytes, first, |byte| byte.is_ascii_alphanumeric() || byte == b'.');
    let exponent = if is_hexadecimal { b'p' } else { b'e' };
    match bytes.get(end) {
        Some(b'+' | b'-') if bytes[end - 1].to_ascii_lowercase() == exponent => {
            run_end(bytes, end + 1, |byte| byte.is_ascii_digit())
        }
        _ => end,
    }
}

/// The first token at or after `start`.
pub(super) fn token_at(text: &str, mut start: usize) -> Token<'_> {
    let bytes = text.as_bytes();
    loop {
        start = run_end(bytes, start, |byte| byte.is_ascii_whitespace());
        let Some(end) = comment_end(bytes, start) else { break };
        start = end;
    }
    let token = |kind, end| Token { kind, text: &text[start..end], start };
    let Some(&first) = bytes.get(start) else { return token(Kind::End, start) };
    let name = |kind| match bytes.get(start + 1) {
        Some(b'"') => string_end(bytes, start + 1).map_or(token(Kind::Mark, bytes.len()), |end| token(kind, end)),
        _ => token(kind, run_end(bytes, start + 1, |byte| is_in_name(byte) || byte == b'\\')),
    };
    if is_in_name(first) {
        let end = run_end(bytes, start, is_in_name);
        match bytes.get(end) {
            Some(b':') => return token(Kind::Label, end + 1),
            // Else a long run would be scanned again for each token in it.
            _ if end - start > 64 && first != b'$' && !first.is_ascii_digit() && first != b'-' => {
                return token(Kind::Word, end);
            }
            _ if end - start > 64 && first != b'$' => return token(Kind::Number, end.max(number_end(bytes, start))),
            _ => {}
        }
    }
    match first {
        b'%' => name(Kind::Local),
        b'@' => name(Kind::Global),
        b'!' => name(Kind::Metadata),
        b'#' => name(Kind::Hash),
        b'$' | b'^' => name(Kind::OtherName),
        b'"' => match string_end(bytes, start) {
            Some(end) if bytes.get(end) == Some(&b':') => token(Kind::Label, end + 1),
            Some(end) => token(Kind::String, end),
            None => token(Kind::Mark, bytes.len()),
        },
        b'0'..=b'9' | b'+' | b'-' => token(Kind::Number, number_end(bytes, start)),
        b'.' => token(Kind::Word, run_end(bytes, start, |byte| byte == b'.')),
        _ if is_in_name(first) => {
            token(Kind::Word, run_end(bytes, start, |it| it.is_ascii_alphanumeric() || it == b'_'))
        }
        _ => token(Kind::Mark, start + text[start..].chars().next().map_or(1, char::len_utf8)),
    }
}

/// The offset after the partner of the bracket at `start`.
pub(super) fn group_end(text: &str, start: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    let (open, close) =
        [(b'(', b')'), (b'[', b']'), (b'{', b'}')].into_iter().find(|it| Some(&it.0) == bytes.get(start))?;
    let (mut at, mut depth) = (start + 1, 1);
    while depth > 0 {
        // Two searches over one stretch are faster than one loop over its bytes.
        let stop = at + memchr::memchr3(open, close, b';', &bytes[at..])?;
        loop {
            let Some(other) = memchr::memchr2(b'"', b'/', &bytes[at..stop]).map(|it| at + it) else {
                depth += i32::from(bytes[stop] == open) - i32::from(bytes[stop] == close);
                at = comment_end(bytes, stop).unwrap_or(stop + 1);
                break;
            };
            at = if bytes[other] == b'"' {
                string_end(bytes, other)?
            } else {
                comment_end(bytes, other).unwrap_or(other + 1)
            };
            if at > stop {
                break;
            }
        }
    }
    Some(at)
}

/// The bytes of a string without its quotes.
pub(super) fn unescape(inside: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::with_capacity(inside.len()), inside.as_bytes());
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    while let [first, after @ ..] = rest {
        let code = after.first().and_then(digit).zip(after.get(1).and_then(digit));
        let (byte, length) = match (first, code) {
            (b'\\', Some((high, low))) => ((high * 16 + low) as u8, 3),
            (b'\\', None) if after.first() == Some(first) => (b'\\', 2),
            _ => (*first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    bytes
}

/// A name or a string without its sigil, quotes and escapes. A byte that is not UTF-8 keeps its escape.
pub fn unquote(token: &str) -> Cow<'_, str> {
    let bare = token.strip_prefix(['%', '@', '!']).unwrap_or(token).trim_matches('"');
    if !bare.contains('\\') {
        return bare.into();
    }
    let mut name = String::new();
    for chunk in unescape(bare).utf8_chunks() {
        name.push_str(chunk.valid());
        name.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:02X}")));
    }
    name.into()
}

/// A name as the IR writes it after `sigil`.
pub fn spell(sigil: char, name: &str) -> String {
    let is_number = name.bytes().all(|byte| byte.is_ascii_digit());
    if !name.is_empty() && name.bytes().all(is_in_name) && (is_number || !name.as_bytes()[0].is_ascii_digit()) {
        return format!("{sigil}{name}");
    }
    let escaped = name.bytes().map(|byte| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    });
    format!("{sigil}\"{}\"", escaped.collect::<String>())
}

/// The tokens of a text. A name keeps its sigil, and a string its quotes.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> + Clone {
    let all = std::iter::successors(Some(token_at(text, 0)), |token| Some(token_at(text, token.end())));
    all.take_while(|token| token.kind != Kind::End).map(|token| token.text)
}
