//! Work that was asked for and ends in no verdict.
//!
//! Whatever a command is given ends as a verdict or as a [`Skip`]. Skips reach the text, the summary, JUnit and the
//! page by one road, and their [`Kind`] decides the exit status.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::exit::Exit;

/// Why there is no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kind {
    /// Input that cannot be read, or a program that fails.
    Failed,
    /// Code that should have been checked, and that gcn-tv cannot get at.
    Unchecked,
    /// There is nothing to check there, as in a run of llc for another target.
    NotApplicable,
    /// Some passes of a compile whose other passes are checked.
    LeftOut,
}

/// A file, RUN line, function or pass without a verdict. As an error, it ends a unit of work with its own kind.
#[derive(Clone, Debug)]
pub(crate) struct Skip {
    pub kind: Kind,
    /// Empty where the reason names the place, or is about the whole command.
    pub place: String,
    pub reason: String,
}

/// The places that were skipped, by kind and reason.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Skips(BTreeMap<Kind, BTreeMap<String, Vec<String>>>);

impl Kind {
    pub fn because(self, reason: impl Into<String>) -> Skip {
        Skip { kind: self, place: String::new(), reason: reason.into() }
    }

    pub fn exit(self) -> Exit {
        match self {
            Self::Failed => Exit::Error,
            Self::Unchecked => Exit::Unknown,
            Self::NotApplicable | Self::LeftOut => Exit::Right,
        }
    }

    /// The words that stand before a skip of this kind.
    pub fn label(self) -> &'static str {
        match self {
            Self::Failed => "error",
            Self::Unchecked | Self::LeftOut => "not checked",
            Self::NotApplicable => "skipped",
        }
    }
}

impl Skip {
    /// Puts `outer`, such as a file, before the place that it has.
    pub fn at(mut self, outer: &str) -> Self {
        self.place = if self.place.is_empty() { outer.into() } else { format!("{outer}: {}", self.place) };
        self
    }
}

impl From<anyhow::Error> for Skip {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Kind::Failed.because(format!("{error:#}")))
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.place.is_empty() {
            write!(out, "{}: ", self.place)?;
        }
        out.write_str(&self.reason)
    }
}

impl std::error::Error for Skip {}

impl Skips {
    pub fn add(&mut self, Skip { kind, place, reason }: Skip) {
        let places = self.0.entry(kind).or_default().entry(reason).or_default();
        if !place.is_empty() && places.last() != Some(&place) {
            places.push(place);
        }
    }

    pub fn extend(&mut self, other: &Self) {
        for (kind, reason, places) in other.groups() {
            self.0.entry(kind).or_default().entry(reason.into()).or_default().extend_from_slice(places);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each reason with its places, the gravest kind first.
    pub fn groups(&self) -> impl Iterator<Item = (Kind, &str, &[String])> {
        self.0.iter().flat_map(|(&kind, reasons)| reasons.iter().map(move |(why, places)| (kind, &**why, &**places)))
    }

    /// How many there are of a kind.
    pub fn count(&self, wanted: Kind) -> usize {
        self.groups().filter(|group| group.0 == wanted).map(|(.., places)| places.len().max(1)).sum()
    }

    pub fn exit(&self) -> Exit {
        self.0.keys().map(|kind| kind.exit()).max().unwrap_or_default()
    }

    /// A line for each, with its label. Most compiles leave the same passes out, and share a line.
    pub fn lines(&self) -> impl Iterator<Item = (Kind, String)> {
        self.groups().flat_map(|(kind, reason, places)| {
            let shares_a_line = kind == Kind::LeftOut || places.is_empty();
            let places = if shares_a_line { vec![places.join(", ")] } else { places.to_vec() };
            let skips = places.into_iter().map(move |place| Skip { kind, place, reason: reason.into() });
            skips.map(move |skip| (kind, format!("{}: {skip}", kind.label())))
        })
    }
}
