//! The notation of the family files.
//!
//! A line is a pattern of names and the words that describe them. `{A,B}` in the pattern stands for each choice in turn.
//! A line in brackets gives words to all lines up to the next such line, and an indented line continues the one above.
//!
//! | word | says |
//! |---|---|
//! | `$=32,64` | the line stands once for each value, with `$` replaced by it |
//! | `#16-19`, `#20+`, `#-15` | the LLVM releases that the line is for. After another word: that this word is for |
//! | `@9-942,1030+` | the GPUs that have it, as in [`series`](super::series) |
//! | `+scc`, `!scc` | it reads, or writes, a register without naming it |
//! | `loads`, `terminator` | one of the [`Effects`](super::Effects) |
//! | `barrier`, `quiet` | one of the [`Traits`](super::Traits) that its name does not say |
//! | `clamp` | an immediate field with that [`Role`](super::Role) |
//! | `src0:svcl:f32` | an operand: its role, what it accepts, and its type. A narrower class may follow |
//! | `old:v:32=0` | an operand that is tied to a result |
//! | `<-` | the operands so far are results |
//!
//! An operand accepts `s`calar, `v`ector or `a`ccumulation registers, inline `c`onstants, `l`iterals, a `f`ield or a
//! `b`lock. A type is that of a value (`i32`, `2f16`, `mask`), a size in bits (`128`) or dwords (`4w`), or both
//! (`512/f32`). A family's module may read further words of its own.

use std::sync::Arc;

use crate::Dialect;

/// Suffixes that tell variants of one operation apart.
const VARIANTS: &[&str] = &[
    "agpr",
    "const",
    "e32",
    "e64",
    "fake16",
    "gfx11",
    "gfx1250",
    "gfx9",
    "mode",
    "opsel",
    "pseudo",
    "soft",
    "t16",
    "term",
    "threeaddr",
    "twoaddr",
    "w32",
    "w64",
];

/// One name of a line, with the line's words.
pub(super) struct Entry {
    pub name: &'static str,
    pub dialect: Dialect,
    words: Arc<[&'static str]>,
}

impl Entry {
    pub fn operation(&self) -> &'static str {
        let mut name = self.name;
        while let Some((rest, _)) = name.rsplit_once('_').filter(|(_, suffix)| VARIANTS.contains(suffix)) {
            name = rest;
        }
        name
    }

    pub fn words(&self) -> impl Iterator<Item = &'static str> {
        self.words.iter().copied()
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    /// What follows `prefix` in the last word that starts with it.
    pub fn value(&self, prefix: &str) -> Option<&'static str> {
        self.words.iter().rev().find_map(|word| word.strip_prefix(prefix))
    }

    /// Whether `part` stands between underscores in the name.
    pub fn is(&self, part: &str) -> bool {
        self.name.split('_').any(|word| word == part)
    }

    pub fn since(&self, release: u8) -> bool {
        self.dialect >= Dialect(release)
    }
}

/// The entries of a family file that hold for `dialect`.
pub(super) fn entries(text: &'static str, dialect: Dialect) -> Vec<Entry> {
    let mut lines: Vec<Vec<&str>> = Vec::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
        match lines.last_mut() {
            Some(last) if line.starts_with(' ') => last.extend(line.split_whitespace()),
            _ => lines.push(line.split_whitespace().collect()),
        }
    }
    let mut shared = Vec::new();
    let mut entries = Vec::new();
    for line in lines {
        if line[0].starts_with('[') {
            shared = line.iter().map(|word| word.trim_matches(['[', ']'])).filter(|word| !word.is_empty()).collect();
            continue;
        }
        let words = shared.iter().chain(&line[1..]).copied();
        if words.clone().filter_map(|word| word.strip_prefix('#')).any(|range| !covers(range, dialect)) {
            continue;
        }
        let values = line.iter().find_map(|word| word.strip_prefix("$=")).unwrap_or_default();
        for value in values
            .split(',')
            .filter_map(|value| if value.is_empty() { Some(value) } else { for_release(value, dialect) })
        {
            let fill = |word: &'static str| if word.contains('$') { &*word.replace('$', value).leak() } else { word };
            let kept =
                words.clone().filter(|word| !word.starts_with("$=")).filter_map(|word| for_release(word, dialect));
            let words: Arc<[_]> = kept.map(fill).collect();
            let names = expand(fill(line[0]));
            entries.extend(names.into_iter().map(|name| Entry { name: name.leak(), dialect, words: words.clone() }));
        }
    }
    entries
}

/// The word without its releases, if `dialect` is among them.
pub(super) fn for_release(word: &str, dialect: Dialect) -> Option<&str> {
    match word.split_once('#') {
        None => Some(word),
        Some((word, range)) => (!word.is_empty() && covers(range, dialect)).then_some(word),
    }
}

fn covers(ranges: &str, dialect: Dialect) -> bool {
    ranges.split(',').any(|range| {
        let (first, last) = bounds(range);
        (first.parse().unwrap_or(0)..=last.parse().unwrap_or(u8::MAX)).contains(&dialect.0)
    })
}

/// The ends of `A-B`, `A+`, `-B` or `A`. An open end is empty.
pub(super) fn bounds(range: &str) -> (&str, &str) {
    range.split_once(['-', '+']).unwrap_or((range, range))
}

fn expand(pattern: &str) -> Vec<String> {
    let Some((head, rest)) = pattern.split_once('{') else { return vec![pattern.into()] };
    let (choices, tail) = rest.split_once('}').expect("braces pair up");
    let tails = expand(tail);
    choices.split(',').flat_map(|choice| tails.iter().map(move |tail| [head, choice, tail].concat())).collect()
}
