//! The value of one key of a function's header, as a tree.

use std::borrow::Cow;
use std::fmt::{self, Write};

use saphyr_parser::{Event, Marker, Parser};

/// How deeply a header's value may nest. llc's own nest three deep.
const MAX_DEPTH: usize = 32;

/// A line and a column within the text that was parsed, both from 0.
pub(crate) type Place = (usize, usize);

#[derive(Debug)]
pub(crate) struct Node<'a> {
    pub place: Place,
    pub value: Value<'a>,
}

#[derive(Debug)]
pub(crate) enum Value<'a> {
    Scalar(Cow<'a, str>),
    Sequence(Vec<Node<'a>>),
    Mapping(Vec<(Cow<'a, str>, Node<'a>)>),
}

fn place(marker: &Marker) -> Place {
    (marker.line().saturating_sub(1), marker.col())
}

impl<'a> Node<'a> {
    pub fn new(value: Value<'a>) -> Self {
        Self { place: (0, 0), value }
    }

    pub fn scalar(text: impl Into<Cow<'a, str>>) -> Self {
        Self::new(Value::Scalar(text.into()))
    }

    pub fn parse(text: &'a str) -> Result<Self, (Place, String)> {
        let mut open: Vec<(Place, Vec<Self>)> = Vec::new();
        let mut root = Self::scalar("");
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|error| (place(error.marker()), error.info().to_owned()))?;
            let here = place(&span.start);
            let node = match event {
                Event::Scalar(text, ..) => Self { place: here, value: Value::Scalar(text) },
                Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == MAX_DEPTH => {
                    return Err((here, format!("the header nests deeper than the limit of {MAX_DEPTH} levels")));
                }
                Event::SequenceStart(..) | Event::MappingStart(..) => {
                    open.push((here, Vec::new()));
                    continue;
                }
                Event::SequenceEnd | Event::MappingEnd => {
                    let Some((place, items)) = open.pop() else { continue };
                    let value = if event == Event::MappingEnd { Self::pair_up(items)? } else { Value::Sequence(items) };
                    Self { place, value }
                }
                Event::Alias(_) => return Err((here, "llc does not read YAML aliases".into())),
                _ => continue,
            };
            match open.last_mut() {
                Some((_, items)) => items.push(node),
                None => root = node,
            }
        }
        Ok(root)
    }

    fn pair_up(items: Vec<Self>) -> Result<Value<'a>, (Place, String)> {
        let mut entries = Vec::with_capacity(items.len() / 2);
        let mut items = items.into_iter();
        while let (Some(key), Some(value)) = (items.next(), items.next()) {
            let Value::Scalar(name) = key.value else { return Err((key.place, "expected a key".into())) };
            entries.push((name, value));
        }
        Ok(Value::Mapping(entries))
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(text) => Some(text),
            _ => None,
        }
    }

    /// Whether the value was left out.
    pub fn is_empty(&self) -> bool {
        matches!(self.text(), Some("" | "~"))
    }

    pub fn entries(&self) -> &[(Cow<'a, str>, Self)] {
        match &self.value {
            Value::Mapping(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }
}

/// Writes `text` so that YAML reads it as it is.
pub(crate) fn write_scalar(out: &mut impl Write, text: &str) -> fmt::Result {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    if text.bytes().all(is_plain) && !matches!(text, "" | "-") {
        return out.write_str(text);
    }
    if !text.contains(char::is_control) {
        return write!(out, "'{}'", text.replace('\'', "''"));
    }
    out.write_char('"')?;
    for character in text.chars() {
        match character {
            '"' | '\\' => write!(out, "\\{character}")?,
            _ if character.is_control() => write!(out, "\\u{:04x}", u32::from(character))?,
            _ => out.write_char(character)?,
        }
    }
    out.write_char('"')
}

/// On one line.
impl fmt::Display for Node<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let separator = |index| if index == 0 { "" } else { ", " };
        match &self.value {
            Value::Scalar(text) => write_scalar(out, text),
            Value::Sequence(items) => {
                out.write_str("[ ")?;
                items.iter().enumerate().try_for_each(|(index, item)| write!(out, "{}{item}", separator(index)))?;
                out.write_str(" ]")
            }
            Value::Mapping(entries) => {
                out.write_str("{ ")?;
                for (index, (key, node)) in entries.iter().enumerate() {
                    write!(out, "{}{key}: {node}", separator(index))?;
                }
                out.write_str(" }")
            }
        }
    }
}
