//! One run of llc, as its flags describe it.

use std::sync::Arc;

use anyhow::{Result, bail};
use gcn_tv_mir::{ReadOptions, Target};

use super::source::{Source, Tool, split_flag};
use crate::input::{self, Input};
use crate::ir_text;
use crate::llc::Llc;
use crate::skip::{Kind, Skip};

/// How a RUN line has llc treat its input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// `-run-pass` or `-passes`, with its passes.
    Passes(&'static str, Vec<String>),
    /// The pipeline, between a `-start-` and a `-stop-` flag where they are given.
    Pipeline(Option<String>, Option<String>),
}

/// One run of llc.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LlcRun {
    source: Arc<Source>,
    triple: Option<String>,
    /// `-march`, which replaces only the first part of a triple.
    architecture: Option<String>,
    pub(super) cpu: String,
    pub(super) features: Vec<String>,
    /// The flags that may change the code, beside the target and the passes.
    pub flags: Vec<String>,
    pub mode: Mode,
}

/// Splits at the commas outside `<>` and `()`.
fn pass_list(text: &str) -> Vec<String> {
    let mut depth = 0;
    let is_separator = |character| {
        depth += i32::from(matches!(character, '<' | '(')) - i32::from(matches!(character, '>' | ')'));
        character == ',' && depth == 0
    };
    text.split(is_separator).map(Into::into).collect()
}

/// Fails for a triple, or an architecture, that is not ours.
fn require_amdgcn(triple: &str) -> Result<(), Skip> {
    match Target::for_triple(triple, "", "") {
        Ok(_) => Ok(()),
        Err(error) if triple.starts_with("amdg") => Err(Kind::Unchecked.because(error.to_string())),
        Err(_) => Err(Kind::NotApplicable.because("its target is not amdgcn")),
    }
}

impl LlcRun {
    pub(super) fn new(flags: &[String], source: Arc<Source>) -> Result<Self, Skip> {
        let (triple, architecture, cpu, features) = Default::default();
        let mode = Mode::Pipeline(None, None);
        let mut run = Self { source, triple, architecture, cpu, features, flags: Vec::new(), mode };
        let objection = Tool::Llc.objection(flags).or_else(|| run.source.objection());
        for flag in flags {
            let (name, value) = split_flag(flag);
            match (name, &mut run.mode) {
                ("mtriple", _) => run.triple = Some(value.into()),
                ("march", _) => run.architecture = Some(value.into()),
                ("mcpu", _) => run.cpu = value.into(),
                ("mattr", _) => run.features.push(value.into()),
                ("run-pass", Mode::Passes(_, passes)) => passes.extend(pass_list(value)),
                ("run-pass", mode) => *mode = Mode::Passes("-run-pass", pass_list(value)),
                ("passes" | "p", mode) => *mode = Mode::Passes("-passes", pass_list(value)),
                ("start-before" | "start-after", Mode::Pipeline(start, _)) => *start = Some(format!("-{name}={value}")),
                ("stop-before" | "stop-after", Mode::Pipeline(_, stop)) => *stop = Some(format!("-{name}={value}")),
                ("x", _) => {}
                _ => run.flags.push(flag.clone()),
            }
        }
        run.architecture.as_deref().or(run.triple.as_deref()).map(require_amdgcn).transpose()?;
        objection.map_or(Ok(run), |objection| Err(Kind::Unchecked.because(objection)))
    }

    /// What llc reads, made with the tools of its release, and the target. Without `-mcpu` that is llc's default.
    pub fn input(&self, llc: &Llc) -> Result<(Input, ReadOptions)> {
        let input = Input::new(self.source.name(), self.source.contents(llc)?)?;
        if input.kind == input::Kind::Mir && !input.text().lines().any(|line| line.trim_start().starts_with("name:")) {
            bail!(Kind::NotApplicable.because("its input has no function"));
        }
        let named = self.triple.as_deref().or(ir_text::triple(input.text()));
        let triple = match (&self.architecture, named) {
            (Some(own), Some(triple)) => Some(format!("{own}-{}", triple.split_once('-').unwrap_or_default().1)),
            (Some(own), None) => Some(format!("{own}--")),
            (None, named) => named.map(String::from),
        };
        triple.as_deref().map(require_amdgcn).transpose()?;
        let features = (!self.features.is_empty()).then(|| self.features.join(","));
        Ok((input, ReadOptions { features, triple, ..ReadOptions::for_cpu(&self.cpu) }))
    }
}
