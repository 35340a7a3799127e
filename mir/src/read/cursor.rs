//! The tokens of a function's body.

use super::{Result, fault};

const WORD: u8 = 1;
const NAME: u8 = 2;

/// A register's name ends at a dot, where its subregister starts. Other names run on.
const KINDS: [u8; 256] = {
    let mut kinds = [0; 256];
    let mut byte = 0_u8;
    while byte < 128 {
        if byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'$') {
            kinds[byte as usize] = WORD | NAME;
        }
        byte += 1;
    }
    kinds[b'.' as usize] = NAME;
    kinds
};

/// A place in the file. `text` ends where the part being read does.
pub(super) struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
    pub line: u32,
}

impl<'a> Cursor<'a> {
    /// The next byte. The end of the text reads as a line break.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn peek_at(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(b'\n')
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    pub fn fail<T>(&self, expected: &str) -> Result<T> {
        match self.rest().chars().next() {
            None => fault(self.at, format!("expected {expected}, but the text ends; is the file cut off?")),
            Some('\n') => fault(self.at, format!("expected {expected}, but the line ends")),
            Some(found) => fault(self.at, format!("expected {expected}, found `{}`", found.escape_debug())),
        }
    }

    /// Skips blanks and comments, but no line break.
    #[inline]
    pub fn space(&mut self) {
        loop {
            match self.peek() {
                b' ' | b'\t' | b'\r' => self.at += 1,
                b';' => self.skip_line(),
                b'/' if self.peek_at(1) == b'*' => self.skip_block_comment(),
                _ => return,
            }
        }
    }

    fn skip_line(&mut self) {
        self.at += memchr::memchr(b'\n', self.rest().as_bytes()).unwrap_or(self.rest().len());
    }

    fn skip_block_comment(&mut self) {
        let length = self.rest().find("*/").map_or(self.rest().len(), |close| close + 2);
        self.line += self.rest()[..length].matches('\n').count() as u32;
        self.at += length;
    }

    /// Moves to the first token of a line, and says whether there is one.
    pub fn next_line(&mut self) -> bool {
        loop {
            self.space();
            match self.text.as_bytes().get(self.at) {
                None => return false,
                Some(b'\n') => {
                    self.at += 1;
                    self.line += 1;
                }
                Some(b'#') => self.skip_line(),
                Some(_) => return true,
            }
        }
    }

    pub fn at_line_end(&self) -> bool {
        self.peek() == b'\n'
    }

    /// Takes `byte`, and the blanks after it.
    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.at += 1;
            self.space();
        }
        found
    }

    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { self.fail(&format!("`{}`", char::from(byte))) }
    }

    /// Takes `prefix` and nothing more.
    #[inline]
    pub fn eat_prefix(&mut self, prefix: &str) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(prefix.as_bytes());
        if found {
            self.at += prefix.len();
        }
        found
    }

    /// Takes `word` if it stands whole, and the blanks after it.
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = KINDS[usize::from(self.peek_at(word.len()))] == 0 && self.eat_prefix(word);
        self.space();
        found
    }

    #[inline]
    fn run(&mut self, kind: u8) -> &'a str {
        let start = self.at;
        while KINDS[usize::from(self.peek())] & kind != 0 {
            self.at += 1;
        }
        self.since(start)
    }

    /// Letters, digits, `_`, `-` and `$`.
    #[inline]
    pub fn word(&mut self) -> &'a str {
        self.run(WORD)
    }

    /// A word that may hold dots, or a quoted string with its quotes.
    pub fn name(&mut self) -> Result<&'a str> {
        match self.peek() {
            b'"' => self.quoted(),
            _ => Ok(self.run(NAME)),
        }
    }

    /// From the quote at the cursor to the next of its kind. A quote within is written `\22`.
    pub fn quoted(&mut self) -> Result<&'a str> {
        let (start, quote) = (self.at, self.peek());
        let inside = &self.text.as_bytes()[start + 1..];
        match memchr::memchr2(quote, b'\n', inside) {
            Some(length) if inside[length] == quote => self.at += length + 2,
            _ => return fault(start, "this quote is not closed on its line"),
        }
        Ok(self.since(start))
    }

    /// A decimal or hexadecimal number.
    #[inline]
    pub fn unsigned<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let start = self.at;
        let radix = if self.eat_prefix("0x") { 16 } else { 10 };
        let first = self.at;
        let mut value = Some(0_u64);
        while let Some(digit) = char::from(self.peek()).to_digit(radix) {
            value = value.and_then(|value| value.checked_mul(radix.into())?.checked_add(digit.into()));
            self.at += 1;
        }
        match value.and_then(|value| T::try_from(value).ok()) {
            _ if self.at == first => self.fail("a number"),
            Some(value) => Ok(value),
            None => fault(start, "this number is too large"),
        }
    }

    /// A number of 64 bits, with or without a sign.
    pub fn integer(&mut self) -> Result<i64> {
        let start = self.at;
        if !self.eat_prefix("-") {
            return Ok(self.unsigned::<u64>()? as i64);
        }
        0_i64.checked_sub_unsigned(self.unsigned()?).map_or_else(|| fault(start, "this number is too large"), Ok)
    }

    /// ` + 4`, ` - 4` or nothing.
    pub fn offset(&mut self) -> Result<i64> {
        self.space();
        let offset = if self.eat(b'+') {
            self.integer()?
        } else if self.eat(b'-') {
            self.integer()?.wrapping_neg()
        } else {
            0
        };
        self.space();
        Ok(offset)
    }

    /// Text up to a byte of `stops` or a `::` outside all brackets and quotes, or else to the end of the line.
    pub fn balanced(&mut self, stops: &[u8]) -> Result<&'a str> {
        let start = self.at;
        let mut depth = 0_usize;
        loop {
            match self.peek() {
                b'\n' | b';' if depth > 0 => return self.fail("a closing bracket"),
                b'\n' | b';' => break,
                byte if depth == 0 && (stops.contains(&byte) || (byte == b':' && self.peek_at(1) == b':')) => break,
                b'"' | b'`' => {
                    self.quoted()?;
                    continue;
                }
                b'(' | b'<' => depth += 1,
                b')' | b'>' => depth = depth.saturating_sub(1),
                _ => {}
            }
            self.at += 1;
        }
        let text = self.since(start).trim_end();
        self.space();
        Ok(text)
    }

    /// What stands between the `(` at the cursor and its `)`.
    pub fn parenthesized(&mut self) -> Result<&'a str> {
        self.expect(b'(')?;
        let inside = self.balanced(b")")?;
        self.expect(b')')?;
        Ok(inside)
    }
}
