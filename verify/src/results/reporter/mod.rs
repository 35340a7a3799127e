//! Sends verdicts where the user wants them: standard output, a JUnit file, an output folder.

mod junit;
mod progress;

use std::collections::BTreeSet;
use std::io::{self, Write};

use anstyle::AnsiColor;
use anyhow::Result;
use gcn_tv_checker::Verdict;

use self::junit::Junit;
pub use self::progress::Progress;
use crate::exit::Exit;
use crate::options::{CheckOptions, ReportOptions};
use crate::record::Record;
use crate::results::finding;
use crate::results::folder;
use crate::results::summary::Summary;
use crate::shard::Shard;
use crate::system::jobs::{self, Event, Job};
pub use crate::system::messages::{print_error, printable};

/// The verdicts' words, from the best to the worst.
pub const VERDICTS: [&str; 7] = ["identical", "proved", "unproved", "unsupported", "refuted", "illegal", "crashed"];

/// What a job has to say.
pub enum Entry {
    /// A verdict.
    Record(Box<Record>),
    /// Something that the user should know. It is said once, at the end.
    Note(String),
    /// Input that could not be checked. The rest still is.
    Error(anyhow::Error),
    /// A verdict on this function that the user did not ask to see.
    Hidden(String),
}

impl From<Record> for Entry {
    fn from(record: Record) -> Self {
        Self::Record(Box::new(record))
    }
}

/// A job whose result is known.
pub fn ready<'a>(entry: Entry) -> Job<'a, Entry> {
    Box::new(|| entry)
}

/// A verdict as a person reads it.
pub fn describe(record: &Record) -> String {
    let style = match Exit::from(&record.report.verdict) {
        Exit::Right => AnsiColor::Green.on_default(),
        Exit::Unknown => AnsiColor::Yellow.on_default(),
        _ => AnsiColor::Red.on_default().bold(),
    };
    let pass = record.pass_instance().map(|pass| format!("{pass}: ")).unwrap_or_default();
    let subject = printable(&format!("{}: {}: {pass}", record.place(), record.function()));
    let verdict = printable(&record.report.verdict.to_string());
    let (word, rest) = verdict.split_at(record.report.verdict.name().len());
    format!("{subject}{style}{word}{style:#}{rest}")
}

/// The counts in one line, if there are any.
pub fn counts(summary: &Summary) -> Option<String> {
    let total = summary.total();
    let counts: Vec<_> = VERDICTS.iter().filter_map(|&word| Some(format!("{} {word}", total.get(word)?))).collect();
    (!counts.is_empty()).then(|| counts.join(", "))
}

/// Whether an argument only says how verdicts are shown.
fn is_manner(argument: &std::ffi::OsStr) -> bool {
    ["--json", "--verbose", "-v"].iter().any(|flag| argument == *flag)
}

/// Collects the entries of one command.
pub struct Reporter<'a> {
    options: &'a ReportOptions,
    /// Standard output is taken, so that text goes to standard error.
    uses_stderr: bool,
    summary: Summary,
    junit: Option<Junit>,
    progress: Progress,
    notes: Vec<String>,
    /// Each file and function that has a wrong pass.
    blamed: BTreeSet<(String, String)>,
    seen_functions: BTreeSet<String>,
    exit: Exit,
}

impl<'a> Reporter<'a> {
    /// A reporter for `command`. Fails early if the output folder cannot be written.
    pub fn new(command: &str, options: &'a ReportOptions, shard: Shard) -> Result<Self> {
        let summary = Summary::new(command, shard).about(std::env::args_os().skip(1).filter(|word| !is_manner(word)));
        if let Some(folder) = &options.out {
            summary.save(folder)?;
        }
        Ok(Self {
            options,
            uses_stderr: false,
            summary,
            junit: options.junit.is_some().then(Junit::default),
            progress: Progress::new(0, "files"),
            notes: Vec::new(),
            blamed: BTreeSet::new(),
            seen_functions: BTreeSet::new(),
            exit: Exit::Right,
        })
    }

    /// Leaves standard output to the caller.
    pub fn on_stderr(self, uses_stderr: bool) -> Self {
        Self { uses_stderr, ..self }
    }

    /// Turns each unit into jobs, runs them, and reports what they say. `noun` names the units, in the plural.
    pub fn run<'j, U: Send>(
        &mut self,
        check: &CheckOptions,
        units: Vec<U>,
        noun: &'static str,
        expand: impl Fn(U) -> Result<Vec<Job<'j, Entry>>> + Sync,
    ) {
        self.progress = Progress::new(units.len() as u64, noun);
        let expand = |unit| {
            let jobs = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| expand(unit)));
            let jobs = jobs.unwrap_or_else(|_| Err(anyhow::anyhow!("an input was skipped for a bug in gcn-tv")));
            jobs.unwrap_or_else(|error| vec![ready(Entry::Error(error))])
        };
        jobs::in_order(check.threads(), units.into_iter(), expand, |event| match event {
            Event::Result(entry) => self.add(entry),
            Event::UnitDone => self.progress.advance(),
        });
    }

    /// Reports as errors the names of `--function` that no verdict was about.
    pub fn require_functions(&mut self, check: &CheckOptions) {
        for name in &check.function {
            if !self.seen_functions.contains(name) && self.summary.shard.count == 1 && self.exit != Exit::Error {
                self.add(Entry::Error(anyhow::anyhow!("no function is called `{name}`")));
            }
        }
    }

    /// Reports one entry.
    pub fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Record(record) => {
                if let Err(error) = self.record(&record) {
                    self.add(Entry::Error(error));
                }
            }
            Entry::Note(note) if !self.notes.contains(&note) => self.notes.push(note),
            Entry::Note(_) => {}
            Entry::Hidden(function) => {
                self.seen_functions.insert(function);
                self.progress.count();
            }
            Entry::Error(error) => {
                self.exit = Exit::Error;
                self.progress.suspend(|| print_error(&error));
                if let Some(junit) = &mut self.junit {
                    junit.add_error(&error);
                }
            }
        }
    }

    fn record(&mut self, record: &Record) -> Result<()> {
        let verdict = &record.report.verdict;
        self.exit = self.exit.max(verdict.into());
        self.summary.add(record.pass().unwrap_or("(two files)"), record.target(), verdict.name());
        self.seen_functions.insert(record.function().into());
        self.progress.count();
        if let Some(junit) = &mut self.junit {
            junit.add(record);
        }
        if self.options.json {
            self.print(&serde_json::to_string(record)?);
        } else if self.options.verbose || record.pass().is_none() || !matches!(verdict, Verdict::Identical) {
            self.print(&describe(record));
        }
        if let Some(pass) = record.pass_instance()
            && verdict.is_wrong()
            && self.blamed.insert((record.place(), record.function().into()))
        {
            self.notes.push(format!("first wrong pass on {} in {}: {pass}", record.function(), record.place()));
        }
        if let (Some(folder), Some(run)) = (&self.options.out, &record.evidence) {
            let path = folder::save(folder, finding::new(run, verdict))?;
            if !self.options.json {
                self.print(&format!("  kept in {}", path.display()));
            }
        }
        Ok(())
    }

    fn print(&self, line: &str) {
        let written = self.progress.suspend(|| match self.uses_stderr {
            true => writeln!(anstream::stderr(), "{line}"),
            false => writeln!(anstream::stdout(), "{line}"),
        });
        if let Err(error) = written {
            // Whoever reads the verdicts is gone, so there is no point in reaching more.
            if error.kind() != io::ErrorKind::BrokenPipe {
                print_error(&anyhow::Error::from(error).context("cannot write to standard output"));
            }
            crate::system::interrupt::exit(2);
        }
    }

    /// Prints the notes and the counts, and writes the files that were asked for.
    pub fn finish(mut self) -> Result<Exit> {
        self.progress.finish();
        self.uses_stderr |= self.options.json;
        if !self.blamed.is_empty() && self.options.out.is_none() {
            self.notes.push("add `--out DIR` to keep each wrong run, with its input and a bug report".into());
        }
        for note in &self.notes {
            self.print(&printable(note));
        }
        let says_more = self.summary.command != "check" || self.seen_functions.len() > 1;
        if let Some(counts) = counts(&self.summary).filter(|_| says_more) {
            self.print(&counts);
        }
        if let (Some(junit), Some(path)) = (&self.junit, &self.options.junit) {
            crate::system::output::write(path, junit.render()?.as_bytes())?;
        }
        if let Some(folder) = &self.options.out {
            self.summary.finished = true;
            self.summary.save(folder)?;
        }
        Ok(self.exit)
    }
}
