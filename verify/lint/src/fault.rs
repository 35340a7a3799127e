//! What a run of the rules finds.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use crate::{Rule, RuleSet};

/// What the rules found in one function.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The sets of rules that ran.
    pub rules: Vec<RuleSet>,
    /// The first faults of each rule, in the order of the code.
    pub faults: Vec<Fault>,
    /// How many more there are.
    pub more_faults: usize,
    /// The first breach of each rule that binds only other code: see [`Rule::LLVM_ONLY`] and [`Rule::BEYOND_LLC`].
    pub notes: Vec<Fault>,
    /// What was not understood. The paths that lead through it are not checked.
    pub unsupported: Option<Unsupported>,
    /// What the code does not say, and the rules took for granted.
    pub assumes: BTreeSet<&'static str>,
}

/// One broken rule.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// The rule.
    pub rule: Rule,
    /// Where the rule is laid down.
    pub source: &'static str,
    /// What is wrong.
    pub message: String,
    /// The register at stake.
    pub register: Option<String>,
    /// The earlier instruction, where the rule is about two.
    pub producer: Option<Site>,
    /// The instruction that comes too early, or lacks something.
    pub consumer: Site,
    /// The branches that are taken on the way from the producer to the consumer.
    pub path: Vec<Site>,
    /// What would mend it.
    pub fix: String,
    /// How LLVM and the manual differ on it.
    pub note: Option<&'static str>,
}

/// A construct that the rules cannot judge.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Unsupported {
    /// Why not.
    pub reason: String,
    /// Where it stands, if in one place.
    pub site: Option<Site>,
}

/// An instruction, and where it stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Site {
    /// Its line, in MIR and assembly.
    pub line: Option<u32>,
    /// Its address, in an object.
    pub address: Option<u64>,
    /// The instruction.
    pub text: String,
    /// Whether it stands within inline assembly in MIR, where llc does not answer for it.
    #[serde(skip)]
    pub is_inline_asm: bool,
}

impl Outcome {
    /// The outcome where no rule could run.
    pub fn unsupported(reason: &str) -> Self {
        Self { unsupported: Some(Unsupported { reason: reason.into(), site: None }), ..Self::default() }
    }

    /// Adds what further rules found.
    pub fn extend(&mut self, Self { rules, faults, more_faults, notes, unsupported, assumes }: Self) {
        self.rules.extend(rules);
        self.rules.sort();
        self.rules.dedup();
        self.faults.extend(faults);
        self.more_faults += more_faults;
        for note in notes {
            if self.notes.iter().all(|known| known.rule != note.rule) {
                self.notes.push(note);
            }
        }
        self.unsupported = self.unsupported.take().or(unsupported);
        self.assumes.extend(assumes);
    }
}

/// What follows the name of the verdict.
impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.write_verdict(out)?;
        let mut notes = self.notes.iter();
        notes.try_for_each(|it| write!(out, "\n  note: {}: {} [{}]", it.consumer.place(), it.message, it.rule))
    }
}

impl Outcome {
    fn write_verdict(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.faults.is_empty() {
            if let Some(unsupported) = &self.unsupported {
                return write!(out, ": {unsupported}");
            }
            write!(out, " ({})", self.rules.iter().map(RuleSet::to_string).collect::<Vec<_>>().join(", "))?;
            let mut assumptions = self.assumes.iter().enumerate();
            return assumptions
                .try_for_each(|(index, it)| write!(out, "{} {it}", if index == 0 { ", assuming" } else { ";" }));
        }
        for fault in &self.faults {
            write!(out, "\n  {}: {}", fault.consumer.place(), fault.to_string().replace('\n', "\n  "))?;
        }
        if self.more_faults > 0 {
            write!(out, "\n  and {} more of the same rules", self.more_faults)?;
        }
        self.unsupported.iter().try_for_each(|unsupported| write!(out, "\n  not checked further: {unsupported}"))
    }
}

impl Site {
    /// `line 12` or `0x1a40`.
    pub fn place(&self) -> String {
        match (self.line, self.address) {
            (Some(line), _) => format!("line {line}"),
            (None, Some(address)) => format!("{address:#x}"),
            (None, None) => "unknown line".into(),
        }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: {}", self.place(), self.text)
    }
}

impl Fault {
    /// The lines that stand below the message: the instructions, the mend and the source.
    pub fn details(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.producer.iter().map(|site| format!("from  {site}")).collect();
        lines.extend(self.path.iter().map(|site| format!("via   {site}")));
        lines.push(format!("at    {}", self.consumer));
        lines.push(format!("fix:  {}", self.fix));
        lines.push(format!("see:  {}", self.source));
        lines.extend(self.note.map(|note| format!("note: {note}")));
        lines
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} [{}]", self.message, self.rule)?;
        self.details().iter().try_for_each(|line| write!(out, "\n  {line}"))
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.reason)?;
        self.site.iter().try_for_each(|site| write!(out, " ({site})"))
    }
}
