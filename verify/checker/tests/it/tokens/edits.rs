//! Every small edit of a MIR file. They know how MIR is spelt, and nothing of what the checker reads.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

const INSTRUCTION_FLAGS: &str = "frame-setup frame-destroy nnan ninf nsz arcp contract afn reassoc nuw nsw exact \
    nofpexcept nomerge unpredictable noconvergent nneg disjoint nusw samesign inbounds";
const REGISTER_FLAGS: &str = "implicit implicit-def internal dead killed undef early-clobber renamable debug-use";
const MEMORY_FLAGS: &str = "volatile non-temporal dereferenceable invariant \"amdgpu-noclobber\" \"amdgpu-last-use\"";
const ORDERINGS: &str = "unordered monotonic acquire release acq_rel seq_cst";

/// What is put at the end of an instruction's operands.
const FURTHER_OPERANDS: [&str; 6] =
    [", 1", ", implicit $m0", ", implicit $vgpr1", ", implicit-def $scc", ", implicit-def $vgpr0", ", csr_amdgpu"];

/// What is put at the end of a memory operand.
const FURTHER_FACTS: [&str; 5] = [", align 64", ", addrspace 4", ", !tbaa !1", ", !noalias !2", ", !range !3"];

/// What an empty value of the header becomes.
const VALUES: [&str; 3] = ["'$sgpr40'", "'%bb.0'", "[ '$vgpr3' ]"];

/// How many other words of the file a word is replaced by.
const ALTERNATIVES: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Ir,
    Header,
    /// A block's label, its successors or its live-ins.
    Block,
    Operands,
    /// What follows the `::` of an instruction.
    Memory,
}

/// One change to one line.
pub struct Edit<'a> {
    pub section: Section,
    /// The keys of the header that the edit lies under, joined by dots.
    pub path: String,
    pub line: &'a str,
    /// What stands before the edit on its line.
    pub lead: &'a str,
    pub old: &'a str,
    pub new: String,
    range: Range<usize>,
}

impl Edit<'_> {
    pub fn apply(&self, text: &str) -> String {
        [&text[..self.range.start], &self.new, &text[self.range.end..]].concat()
    }
}

impl fmt::Display for Edit<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let rest = self.line.get(self.lead.len() + self.old.len()..).unwrap_or_default();
        write!(
            out,
            "{:?} {} {}«{}→{}»{rest}",
            self.section,
            self.path,
            self.lead.trim_start(),
            self.old.trim(),
            self.new.trim()
        )
    }
}

/// The words of a line, each with its offset.
fn words(line: &str) -> impl Iterator<Item = (usize, &str)> {
    let words = line.split(|c: char| !c.is_alphanumeric() && !"_-%$@!#\"".contains(c)).filter(|word| !word.is_empty());
    words.map(move |word| (word.as_ptr() as usize - line.as_ptr() as usize, word))
}

/// Words of one kind can often stand for each other.
fn kind(word: &str) -> &str {
    match word.find(['_', '-']).filter(|_| word.starts_with(char::is_alphabetic)) {
        _ if ORDERINGS.split(' ').any(|it| it == word) => "an ordering",
        _ if word.starts_with('"') => "a string",
        Some(end) => &word[..end],
        None => word.split(char::is_numeric).next().unwrap_or(word),
    }
}

fn replacements(word: &str, vocabulary: &BTreeSet<(&str, &str)>) -> Vec<String> {
    let own = (kind(word), word);
    let others = vocabulary.range(own..).skip(1).take_while(|it| it.0 == own.0);
    let others = others.chain(vocabulary.range(..own).rev().take_while(|it| it.0 == own.0));
    let mut found = vec![String::new()];
    let stem = word.trim_end_matches(char::is_numeric);
    match (word.parse::<i64>(), word[stem.len()..].parse::<u64>()) {
        (Ok(number), _) => {
            found.extend([number + 1, number - 1, number / 2, number * 2, number ^ 4].map(|it| it.to_string()))
        }
        (_, Ok(number)) => found.extend([number + 1, number * 2].map(|it| format!("{stem}{it}"))),
        _ => {
            found.extend(["true", "false"].map(String::from).into_iter().filter(|_| ["true", "false"].contains(&word)))
        }
    }
    found.extend(others.take(ALTERNATIVES).filter(|_| !own.0.is_empty()).map(|it| it.1.to_owned()));
    found.sort();
    found.dedup();
    found.retain(|it| it != word);
    found
}

pub fn all(text: &str) -> Vec<Edit<'_>> {
    let known = text.lines().chain([ORDERINGS]).flat_map(words);
    let vocabulary: BTreeSet<_> = known.map(|(_, word)| (kind(word), word)).collect();
    let (mut edits, mut part, mut keys) = (Vec::new(), Section::Ir, Vec::<(usize, &str)>::new());
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let (start, code) = (line.as_ptr() as usize - text.as_ptr() as usize, line.trim_start());
        let indent = line.len() - line.trim_start_matches([' ', '-', '{']).len();
        part = match part {
            _ if line.starts_with("...") || line.starts_with("---") => continue,
            Section::Ir if line.starts_with("name:") => Section::Header,
            Section::Ir | Section::Header if !line.starts_with("body:") => part,
            _ if ["body:", "bb.", "successors:", "liveins:"].iter().any(|it| code.starts_with(it)) => Section::Block,
            _ => Section::Operands,
        };
        keys.retain(|&(depth, _)| depth < indent);
        let parents: String = keys.iter().map(|(_, key)| format!("{key}.")).collect();
        keys.extend(line[indent..].split_once(':').filter(|_| part == Section::Header).map(|(key, _)| (indent, key)));
        let memory = line.find(" :: ").filter(|_| part == Section::Operands);
        let mut add = |at: usize, length: usize, new: String| {
            let section = if memory.is_some_and(|memory| at > memory) { Section::Memory } else { part };
            // The key that the edit belongs to is the last one that starts before its end.
            let own = words(line)
                .filter(|&(from, word)| from <= at.max(indent) && line[from + word.len()..].starts_with(':'));
            let path = own.last().filter(|_| part == Section::Header).map(|(_, key)| format!("{parents}{key}"));
            let (lead, old, range) = (&line[..at], &line[at..at + length], start + at..start + at + length);
            edits.push(Edit { section, path: path.unwrap_or_default(), line, lead, old, new, range });
        };
        add(0, line.len(), String::new());
        add(0, 0, format!("{line}\n"));
        for (at, word) in words(line) {
            replacements(word, &vocabulary).into_iter().for_each(|new| add(at, word.len(), new));
            let is_in_memory = memory.is_some_and(|memory| at > memory);
            let flags = match part {
                Section::Operands if is_in_memory && ["load", "store"].contains(&word) => MEMORY_FLAGS,
                Section::Operands if is_in_memory => "",
                Section::Operands if word.starts_with(['%', '$']) => REGISTER_FLAGS,
                Section::Operands if word.starts_with(char::is_uppercase) => INSTRUCTION_FLAGS,
                _ => "",
            };
            flags.split_whitespace().for_each(|flag| add(at, 0, format!("{flag} ")));
        }
        // Whole operands, and whole facts of a memory operand.
        for (at, _) in line.match_indices(", ") {
            let length = line[at + 1..].find([',', ')', '}']).map_or(line.len() - at, |length| length + 1);
            add(
                at,
                memory.filter(|&memory| memory > at).map_or(length, |memory| length.min(memory - at)),
                String::new(),
            );
        }
        for (at, empty) in line.match_indices("''").chain(line.match_indices("[]")) {
            VALUES.iter().for_each(|&value| add(at, empty.len(), value.into()));
        }
        if part == Section::Operands {
            FURTHER_OPERANDS.iter().for_each(|&operand| add(memory.unwrap_or(line.len()), 0, operand.into()));
        }
        if let Some(memory) = memory {
            add(memory + 1, line.len() - memory - 1, String::new());
            FURTHER_FACTS.iter().for_each(|&fact| add(line.len() - 1, 0, fact.into()));
        }
    }
    edits
}
