//! Reads the value of one key of a function's document, with the place in the file of whatever is wrong with it.

use std::borrow::Cow;
use std::str::FromStr;

use super::document::Section;
use super::{Result, fault};
use crate::PhysReg;
use crate::yaml::{Node, Place, Value};

/// YAML forbids tabs for indentation. Alone, each stands for a level; beside lines of spaces, for two.
pub(super) fn expand_tabs(text: &str) -> Cow<'_, str> {
    if memchr::memchr(b'\t', text.as_bytes()).is_none() {
        return text.into();
    }
    text.replace('\t', if text.contains("\n ") { "    " } else { "  " }).into()
}

/// The value of one key, which knows where it lies in the file.
pub(super) struct Field<'a> {
    pub start: usize,
    pub written: &'a str,
    yaml: Cow<'a, str>,
}

impl<'a> Field<'a> {
    pub fn new(text: &'a str, section: &Section) -> Self {
        Self::at(section.value.start, &text[section.value.clone()])
    }

    pub fn at(start: usize, written: &'a str) -> Self {
        Self { start, written, yaml: expand_tabs(written) }
    }

    pub fn parse(&self) -> Result<Node<'_>> {
        match self.written.trim() {
            "[]" => Ok(Node::scalar("")),
            word if word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') => Ok(Node::scalar(word)),
            _ => Node::parse(&self.yaml).or_else(|(place, message)| fault(self.position(place), message)),
        }
    }

    pub fn position(&self, (line, column): Place) -> usize {
        let mut lines = self.written.split_inclusive('\n');
        let before: usize = lines.by_ref().take(line).map(str::len).sum();
        self.start + before + lines.next().map_or(0, |line| column.min(line.trim_end().len()))
    }

    pub fn fail<T>(&self, node: &Node, expected: &str) -> Result<T> {
        fault(self.position(node.place), format!("expected {expected}"))
    }

    pub fn text<'n>(&self, node: &'n Node) -> Result<&'n str> {
        node.text().map_or_else(|| self.fail(node, "a single value"), Ok)
    }

    pub fn items<'n>(&self, node: &'n Node<'n>) -> Result<&'n [Node<'n>]> {
        match &node.value {
            Value::Sequence(items) => Ok(items),
            _ if node.is_empty() => Ok(&[]),
            _ => self.fail(node, "a list"),
        }
    }

    pub fn require<'n>(&self, node: &'n Node<'n>, key: &str) -> Result<&'n Node<'n>> {
        node.get(key).map_or_else(|| self.fail(node, &format!("an entry with `{key}:`")), Ok)
    }

    pub fn boolean(&self, node: &Node) -> Result<bool> {
        match self.text(node)?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "y" => Ok(true),
            "false" | "no" | "off" | "n" => Ok(false),
            _ => self.fail(node, "`true` or `false`"),
        }
    }

    pub fn number<T: FromStr>(&self, node: &Node) -> Result<T> {
        self.text(node)?.parse().or_else(|_| self.fail(node, "a number"))
    }

    pub fn physical(&self, node: &Node) -> Result<Option<PhysReg>> {
        match self.text(node)? {
            "" | "$noreg" => Ok(None),
            name => match name.strip_prefix('$').and_then(PhysReg::named) {
                None => self.fail(node, "a physical register"),
                reg => Ok(reg),
            },
        }
    }
}
