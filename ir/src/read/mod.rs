//! The reader: recursive descent over tokens that are made on demand.
//!
//! A first pass only finds where each top-level entity stands, so that types and attribute groups can be read before
//! what uses them, and a function's body when it is asked for. The limits below keep time linear and the stack small.

mod attributes;
mod body;
mod constants;
mod entities;
mod globals;
mod instructions;
mod lexer;
mod metadata;
mod numbers;
mod types;
mod typing;

use rustc_hash::FxHashMap;

pub(crate) use self::body::body;
pub(crate) use self::entities::module;
use self::lexer::{Kind, Token};
pub use self::lexer::{spell, tokens, unquote};
pub(crate) use self::metadata::field;
use crate::{Attributes, Error, Module, Name, Operand};

/// The size of a module's text.
const MAX_BYTES: usize = 1 << 30;
/// How deep types, constants and metadata may nest.
const MAX_DEPTH: u32 = 128;
/// How many types one may be made of, with named structs spelled out and an array's element counted once.
const MAX_TYPE_PARTS: u32 = 1 << 16;
/// The width of an integer, and the length of a vector.
const MAX_WIDTH: u32 = 1 << 16;

/// What the rest of a module refers to by name, and its data no longer does.
#[derive(Debug, Default)]
pub(crate) struct Definitions {
    types: FxHashMap<Name, types::Measured>,
    groups: FxHashMap<u32, Attributes>,
}

/// An error at an offset. Its line is counted only if it is reported.
#[derive(Debug)]
struct Fault {
    at: usize,
    message: String,
}

type Result<T> = std::result::Result<T, Box<Fault>>;

fn fault<T>(at: usize, message: impl Into<String>) -> Result<T> {
    Err(Box::new(Fault { at, message: message.into() }))
}

/// Counts lines while the offset only grows.
#[derive(Clone, Copy)]
struct Lines {
    offset: usize,
    line: u32,
}

impl Lines {
    const START: Self = Self { offset: 0, line: 1 };

    fn at(&mut self, text: &str, offset: usize) -> u32 {
        self.line += memchr::memchr_iter(b'\n', &text.as_bytes()[self.offset..offset]).count() as u32;
        self.offset = offset;
        self.line
    }

    fn error(mut self, text: &str, fault: Fault) -> Error {
        let column = text[..fault.at].chars().rev().take_while(|&it| it != '\n').count() as u32 + 1;
        Error { line: self.at(text, fault.at), column, message: fault.message }
    }
}

struct Parser<'a> {
    /// The module's text, up to the end of what is being read.
    text: &'a str,
    module: &'a Module,
    token: Token<'a>,
    /// Where the token before `token` ends.
    previous_end: usize,
    depth: u32,
    /// The named types that the current type holds by value, and that are not defined so far.
    missing_types: Vec<Token<'a>>,
    /// Only in a body.
    names: Option<body::Names<'a>>,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, start: usize, module: &'a Module) -> Self {
        let token = lexer::token_at(text, start);
        Self { text, module, token, previous_end: start, depth: 0, missing_types: Vec::new(), names: None }
    }

    fn next(&mut self) -> Token<'a> {
        let token = self.token;
        self.resume_at(token.end());
        token
    }

    fn resume_at(&mut self, offset: usize) {
        (self.previous_end, self.token) = (offset, lexer::token_at(self.text, offset));
    }

    /// The token after the current one.
    fn peek(&self) -> Token<'a> {
        lexer::token_at(self.text, self.token.end())
    }

    fn is(&self, text: &str) -> bool {
        self.token.text == text
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.is(text);
        if found {
            self.next();
        }
        found
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        let found: String = self.token.text.chars().take_while(|&it| it != '\n').take(40).collect();
        match self.token.kind {
            Kind::End => fault(self.previous_end, format!("expected {what}")),
            _ => fault(self.token.start, format!("expected {what}, not `{found}`")),
        }
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    fn take(&mut self, kind: Kind, what: &str) -> Result<Token<'a>> {
        if self.token.kind == kind { Ok(self.next()) } else { self.expected(what) }
    }

    /// The current word as one of a set of keywords, which is then taken.
    fn keyword<T>(&mut self, from: impl Fn(&str) -> Option<T>) -> Option<T> {
        from(self.token.text).inspect(|_| _ = self.next())
    }

    fn required<T>(&mut self, from: impl Fn(&str) -> Option<T>, what: &str) -> Result<T> {
        self.keyword(from).map_or_else(|| self.expected(what), Ok)
    }

    fn number<T: std::str::FromStr>(&mut self) -> Result<T> {
        self.required(|text| text.parse().ok(), "a number in range")
    }

    fn string(&mut self) -> Result<Name> {
        Ok(unquote(self.take(Kind::String, "a string")?.text).into())
    }

    /// Items with commas between them, up to and with `close`.
    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return self.expected(&format!("`,` or `{close}`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn in_parentheses<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inside = read(self)?;
        self.expect(")")?;
        Ok(inside)
    }

    /// Passes over the current bracket and all up to its partner, and gives what is between them.
    fn skip_group(&mut self) -> Result<&'a str> {
        let start = self.token.start;
        let Some(end) = lexer::group_end(self.text, start) else {
            return match self.token.text {
                open @ ("(" | "[" | "{") => fault(start, format!("this `{open}` is not closed")),
                _ => self.expected("`(`"),
            };
        };
        self.resume_at(end);
        Ok(&self.text[start + 1..end - 1])
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return fault(self.token.start, format!("this nests deeper than the limit of {MAX_DEPTH}"));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }
}

/// A constant with its type, such as a memory operand of MIR holds.
pub(crate) fn constant(module: &Module, text: &str) -> Option<Operand> {
    let mut parser = Parser::new(text, 0, module);
    parser.operand().ok().filter(|_| parser.token.kind == Kind::End)
}

/// A node, such as the header of a machine function holds.
pub(crate) fn node(module: &Module, text: &str) -> Option<crate::Metadata> {
    let mut parser = Parser::new(text, 0, module);
    parser.metadata().ok().filter(|_| parser.token.kind == Kind::End)
}
