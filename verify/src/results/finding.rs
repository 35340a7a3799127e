//! Makes a finding of a run, and reads what reports need back from it.

use std::path::Path;

use anyhow::{Context, Result};
use gcn_tv_checker::{Counterexample, Finding, Verdict};
use gcn_tv_mir::{Function, Module, ReadOptions};

use crate::lines::point_into_prints;
use crate::llc::is_bound;
use crate::owed;
use crate::record::{Invocation, PassRun, Record};
use crate::system;

/// The file that keeps the IR of a finding, and the key of the flags with which llc compiled it.
pub(crate) const FROM_IR: &str = "from-ir.ll";
pub(crate) const LLC_FLAGS: &str = "llc_flags";

/// The finding of a record, if its run is one to keep.
pub(crate) fn of(record: &Record) -> Option<Finding> {
    let run = record.evidence.as_ref()?;
    let mut finding = new(run, &record.report.verdict);
    if let Some(fault) = record.lint.iter().flat_map(|outcome| &outcome.faults).next() {
        finding.case.pass = owed::LINT.into();
        finding.case.why = format!("{}: {}", record.place(), record.verdict_text());
        finding.case.extra.insert("cause".into(), format!("{} {}", owed::LINT, fault.rule).into());
    }
    // MIR has no place for a descriptor or an encoding, so it cannot always show again what an object did.
    if finding.case.pass == owed::LINT || finding.case.pass == gcn_tv_lint::RuleSet::Encoding.pass() {
        let is_shown = |(code, _)| !owed::lint(&code, &Default::default()).faults.is_empty();
        if finding.case.pass != owed::LINT || !finding.functions().is_ok_and(is_shown) {
            finding.wrong = None;
        }
    }
    if let Some(source) = &record.source {
        let flags = run.llc.iter().flat_map(|llc| &llc.flags).filter(|flag| !is_bound(flag));
        finding.case.extra.insert(LLC_FLAGS.into(), flags.cloned().collect::<Vec<_>>().into());
        finding.attachments.push((FROM_IR.into(), source.to_string()));
    }
    Some(finding)
}

/// Gives a reduced finding the IR of the one in `folder`, which it was made from.
pub(crate) fn inherit_source(reduced: &mut Finding, folder: &Path) {
    if let (Some(source), Ok(original)) = (source(folder), Finding::read(folder)) {
        reduced.case.extra.extend(original.case.extra.into_iter().filter(|(key, _)| key == LLC_FLAGS));
        reduced.attachments.push((FROM_IR.into(), source));
    }
}

/// What llc needs beside the target to run the pass of a finding again.
pub(crate) fn flags(finding: &Finding) -> Vec<String> {
    let stated = || match finding.case.extra.get("flags").or(finding.case.extra.get(LLC_FLAGS))? {
        toml::Value::String(words) => shlex::split(words),
        list => list.clone().try_into().ok(),
    };
    finding.llc().map(|llc| llc.flags).or_else(stated).unwrap_or_default()
}

/// Whether it holds a run that is not known to be wrong. Its `wrong.mir` is then just the output.
pub(crate) fn is_open(finding: &Finding) -> bool {
    matches!(finding.case.kind.as_str(), "unproved" | "unsupported")
}

/// The finding of a run that is not proved, with what reports need to know of it. Its lines are those of its own files.
pub fn new(run: &PassRun, verdict: &Verdict) -> Finding {
    let (mut run, mut verdict) = (run.clone(), verdict.clone());
    point_into_prints(&mut run, &mut verdict, false);
    let (run, verdict) = (&run, &verdict);
    let pass = run.pass.as_deref().unwrap_or("unknown");
    let mut finding = Finding::new(pass, &run.before, run.after.as_deref().ok(), verdict);
    let extra = &mut finding.case.extra;
    extra.insert("function".into(), run.before.name.clone().into());
    extra.extend((run.before.is_ir() && run.instance > 0).then(|| ("instance".into(), run.instance.into())));
    extra.insert("mtriple".into(), run.before.target.triple().into());
    extra.insert("found".into(), i64::try_from(system::now()).unwrap_or_default().into());
    extra.insert("cause".into(), signature(run, verdict).into());
    extra.extend(run.llc.as_deref().and_then(|llc| Some(("llc".into(), toml::Value::try_from(llc).ok()?))));
    let witness = verdict.counterexample().cloned().and_then(|mut witness| {
        witness.state.clear();
        toml::Value::try_from(witness).ok()
    });
    extra.extend(witness.map(|witness| ("counterexample".into(), witness)));
    finding
}

/// What findings with one cause share: the opcode that goes wrong, or the complaint without its numbers.
fn signature(run: &PassRun, verdict: &Verdict) -> String {
    let is_opcode = |word: &&str| word.starts_with(|first: char| first.is_ascii_uppercase());
    let detail = match verdict {
        Verdict::Refuted(witness) => {
            witness.first_difference.message.split(' ').find(is_opcode).unwrap_or_default().into()
        }
        Verdict::Illegal(faults) => faults.first().map(|fault| fault.message.clone()).unwrap_or_default(),
        Verdict::Unproved { reason, .. } => reason.lines().next().unwrap_or_default().into(),
        _ => verdict.reason().unwrap_or_default(),
    };
    let is_particular = |word: &str| word.starts_with(|first: char| first.is_ascii_digit() || "%$`".contains(first));
    let words: Vec<_> = detail.split_whitespace().map(|word| if is_particular(word) { "_" } else { word }).collect();
    format!("{} {}: {}", run.pass.as_deref().unwrap_or("unknown"), verdict.name(), words.join(" "))
}

/// What a finding's `case.toml` says beyond its fixed keys.
pub trait Details {
    /// A key that findings of one cause share.
    fn cause(&self) -> String;
    /// When it was found, in seconds since 1970.
    fn found(&self) -> Option<u64>;
    /// The llc that went wrong, unless it was our optimizer or is not recorded.
    fn llc(&self) -> Option<Invocation>;
    /// The input on which the two sides differ.
    fn counterexample(&self) -> Option<Counterexample>;
    /// The input of the pass and its output, unless it crashed.
    fn functions(&self) -> Result<(Function, Option<Function>)>;
}

impl Details for Finding {
    fn cause(&self) -> String {
        let stated = self.case.extra.get("cause").and_then(toml::Value::as_str);
        stated.map_or_else(|| format!("{}: {}", self.case.pass, self.case.why), Into::into)
    }

    fn found(&self) -> Option<u64> {
        self.case.extra.get("found")?.as_integer()?.try_into().ok()
    }

    fn llc(&self) -> Option<Invocation> {
        self.case.extra.get("llc")?.clone().try_into().ok()
    }

    fn counterexample(&self) -> Option<Counterexample> {
        self.case.extra.get("counterexample")?.clone().try_into().ok()
    }

    fn functions(&self) -> Result<(Function, Option<Function>)> {
        let (options, name) = (read_options(self), text_key(self, "function"));
        let read = |text: &str, file: &str| {
            let located = |error| anyhow::anyhow!("{file}:{error}");
            if file.ends_with(".mir") {
                return Function::parse(text, &options).map_err(located);
            }
            let mut functions = Module::parse_ir(text, &options).map_err(located)?.functions.into_iter();
            functions
                .find(|it| name.is_none_or(|name| it.name == name))
                .with_context(|| format!("{file} lacks the function"))
        };
        let [before, wrong] = self.file_names();
        Ok((read(&self.before, before)?, self.wrong.as_deref().map(|text| read(text, wrong)).transpose()?))
    }
}

/// A key of `case.toml` that holds a string.
pub(crate) fn text_key<'a>(finding: &'a Finding, key: &str) -> Option<&'a str> {
    finding.case.extra.get(key)?.as_str()
}

/// Whether a list of releases in `case.toml` has this one, if there is such a list.
pub(crate) fn lists(finding: &Finding, key: &str, release: u8) -> Option<bool> {
    Some(finding.case.extra.get(key)?.as_array()?.contains(&release.into()))
}

/// How to read the input and the wrong output.
pub(crate) fn read_options(finding: &Finding) -> ReadOptions {
    let triple = text_key(finding, "mtriple").map(Into::into);
    ReadOptions { triple, ..finding.case.read_options(finding.case.wrong_from) }
}

/// The IR from which llc got to the finding in `folder`, if that is kept.
pub(crate) fn source(folder: &Path) -> Option<String> {
    std::fs::read_to_string(folder.join(FROM_IR)).ok()
}

/// A function's code without its surroundings, to be shown.
pub(crate) fn listing(function: &Function) -> String {
    match function.embedded_ir().filter(|_| function.is_ir()) {
        Some([_, own]) => {
            let indent = own.rsplit('\n').next().unwrap_or_default().trim_end_matches('}');
            own.lines().flat_map(|line| [line.strip_prefix(indent).unwrap_or(line), "\n"]).collect()
        }
        None => function.body().to_string(),
    }
}
