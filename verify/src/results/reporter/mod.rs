//! Sends verdicts where the user wants them: standard output, a JUnit file, an output folder.

mod junit;
mod progress;

use std::collections::BTreeSet;
use std::io::{self, Write};

use anstyle::AnsiColor;
use anyhow::Result;
use gcn_tv_checker::Verdict;
use gcn_tv_mir::{Dialect, Encoding, Inst};

use self::junit::Junit;
pub use self::progress::Progress;
use crate::exit::Exit;
use crate::options::{CheckOptions, ReportOptions};
use crate::record::Record;
use crate::results::finding;
use crate::results::folder;
use crate::results::stages::Stages;
use crate::results::summary::Summary;
pub use crate::results::summary::VERDICTS;
use crate::shard::Shard;
use crate::skip::{Kind, Skip};
use crate::system::jobs::{self, Event, Job};
pub use crate::system::messages::{print_error, printable};

/// What a job has to say.
pub enum Entry {
    /// A verdict.
    Record(Box<Record>),
    /// Something that the user should know. It is said once, at the end.
    Note(String),
    /// Input that could not be checked. The rest still is. The error may say that it is only a skip.
    Error(anyhow::Error),
    /// A verdict on this function that the user did not ask to see.
    Hidden(String),
}

impl From<Record> for Entry {
    fn from(record: Record) -> Self {
        Self::Record(Box::new(record))
    }
}

impl From<Skip> for Entry {
    fn from(skip: Skip) -> Self {
        Self::Error(skip.into())
    }
}

/// A job whose result is known.
pub fn ready<'a>(entry: Entry) -> Job<'a, Entry> {
    Box::new(|| entry)
}

/// A job whose only entry is known.
pub(crate) fn listed<'a>(entry: impl Into<Entry>) -> Job<'a, Vec<Entry>> {
    let entry = entry.into();
    Box::new(|| vec![entry])
}

/// A verdict as a person reads it.
pub fn describe(record: &Record) -> String {
    let style = match Exit::from(&record.report.verdict) {
        Exit::Right => AnsiColor::Green.on_default(),
        Exit::Unknown => AnsiColor::Yellow.on_default(),
        _ => AnsiColor::Red.on_default().bold(),
    };
    let pass = record.subject().map(|pass| format!("{pass}: ")).unwrap_or_default();
    let subject = printable(&format!("{}: {}: {pass}", record.place(), record.function()));
    let verdict = printable(&record.verdict_text());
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
    stages: Stages,
    /// Each file and function that has a wrong pass.
    blamed: BTreeSet<(String, String)>,
    seen_functions: BTreeSet<String>,
    /// Whether the command is there to check something.
    owes_verdicts: bool,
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
            stages: Stages::default(),
            blamed: BTreeSet::new(),
            seen_functions: BTreeSet::new(),
            owes_verdicts: true,
            exit: Exit::Right,
        })
    }

    /// Leaves standard output to the caller.
    pub fn on_stderr(self, uses_stderr: bool) -> Self {
        Self { uses_stderr, ..self }
    }

    /// Says whether the command is there to check something, so that it fails if it has no verdict.
    pub(crate) fn owing_verdicts(self, owes_verdicts: bool) -> Self {
        Self { owes_verdicts, ..self }
    }

    /// Turns each unit into jobs, runs them, and reports what they say. `noun` names the units, in the plural.
    pub fn run<'j, U: Send>(
        &mut self,
        check: &CheckOptions,
        units: Vec<U>,
        noun: &'static str,
        expand: impl Fn(U) -> Result<Vec<Job<'j, Entry>>> + Sync,
    ) {
        let alone = |job: Job<'j, Entry>| -> Job<'j, Vec<Entry>> { Box::new(|| vec![job()]) };
        self.run_lists(check, units, noun, |unit| Ok(expand(unit)?.into_iter().map(alone).collect()));
    }

    /// As [`Self::run`], with jobs that may have several things to say.
    pub(crate) fn run_lists<'j, U: Send>(
        &mut self,
        check: &CheckOptions,
        units: Vec<U>,
        noun: &'static str,
        expand: impl Fn(U) -> Result<Vec<Job<'j, Vec<Entry>>>> + Sync,
    ) {
        self.progress = Progress::new(units.len() as u64, noun);
        let expand = |unit| {
            let jobs = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| expand(unit)));
            let jobs = jobs.unwrap_or_else(|_| Err(anyhow::anyhow!("an input was skipped for a bug in gcn-tv")));
            jobs.unwrap_or_else(|error| vec![listed(Entry::Error(error))])
        };
        jobs::in_order(check.threads(), units.into_iter(), expand, |event| match event {
            Event::Result(entries) => entries.into_iter().for_each(|entry| self.add(entry)),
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
                if let Err(error) = self.record(*record) {
                    self.add(Entry::Error(error));
                }
            }
            Entry::Note(note) if !self.notes.contains(&note) => self.notes.push(note),
            Entry::Note(_) => {}
            Entry::Hidden(function) => {
                self.seen_functions.insert(function);
                self.summary.as_in_baseline += 1;
                self.progress.count();
            }
            Entry::Error(error) => self.skip(error.into()),
        }
    }

    /// An error is printed at once, and any other skip at the end.
    fn skip(&mut self, skip: Skip) {
        self.exit = self.exit.max(skip.kind.exit());
        if skip.kind == Kind::Failed {
            self.progress.suspend(|| print_error(&skip.clone().into()));
        }
        if let Some(junit) = &mut self.junit {
            junit.add_skip(&skip);
        }
        self.summary.skipped.add(skip);
    }

    fn record(&mut self, mut record: Record) -> Result<()> {
        let kept = self.options.out.as_ref().and_then(|out| Some(folder::save(out, finding::of(&record)?)));
        record.kept = kept.iter().flatten().next().map(|path| path.display().to_string());
        let record = &record;
        let verdict = &record.report.verdict;
        self.exit = self.exit.max(verdict.into());
        self.summary.add(&record.heading(), record.target(), verdict.name());
        self.stages.add(record);
        self.seen_functions.insert(record.function().into());
        self.progress.count();
        if let Some(junit) = &mut self.junit {
            junit.add(record);
        }
        if self.options.json {
            self.print(&serde_json::to_string(record)?);
        } else if self.options.verbose || self.summary.command == "check" || !matches!(verdict, Verdict::Identical) {
            self.print(&describe(record));
        }
        if let Some(pass) = record.pass_instance()
            && verdict.is_wrong()
            && self.blamed.insert((record.place(), record.function().into()))
        {
            self.notes.push(format!("first wrong pass on {} in {}: {pass}", record.function(), record.place()));
        }
        let functions = record.evidence.iter().flat_map(|run| run.after.iter().chain([&run.before]));
        let functions = functions.filter(|_| record.lint.is_none());
        let is_new = |inst: &&Inst| inst.opcode.encoding == Encoding::Unknown && !inst.opcode.name.starts_with("G_");
        if let Some(inst) = functions.flat_map(|it| it.insts()).find(is_new) {
            let (name, newest) = (inst.opcode.name, Dialect::default().0);
            self.add(Entry::Note(format!(
                "gcn-tv's opcode table lacks {name}; it may be from an LLVM newer than {newest}, or of another release"
            )));
        }
        if let Some(path) = record.kept.as_ref().filter(|_| !self.options.json) {
            self.print(&format!("  kept in {path}"));
        }
        kept.transpose().map(drop)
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
        let is_check = self.summary.command == "check";
        if !self.blamed.is_empty() && self.options.out.is_none() {
            self.notes.push("add `--out DIR` to keep each wrong run, with its input and a bug report".into());
        } else if self.summary.total().contains_key("unproved") && self.options.out.is_none() && !is_check {
            self.notes.push("add `--out DIR` to keep each unproved run, with the files that its lines mean".into());
        }
        if self.owes_verdicts && self.summary.checked_nothing() {
            // The summary shows as much without it, and another shard may have more.
            let nothing = Kind::Unchecked.because("nothing was checked");
            self.junit.iter_mut().for_each(|junit| junit.add_skip(&nothing));
            self.notes.push(nothing.reason);
            self.exit = self.exit.max(Exit::Unknown);
        }
        // The gravest come last, where they are seen.
        let skips: Vec<_> = self.summary.skipped.lines().filter(|(kind, _)| *kind != Kind::Failed).collect();
        for (_, line) in skips.chunk_by(|a, b| a.0 == b.0).rev().flatten() {
            self.print(&printable(line));
        }
        for note in &self.notes {
            self.print(&printable(note));
        }
        let says_more = !is_check || self.seen_functions.len() > 1;
        if let Some(counts) = counts(&self.summary).filter(|_| says_more) {
            self.print(&counts);
        }
        self.stages.lines().for_each(|line| self.print(&printable(&line)));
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
