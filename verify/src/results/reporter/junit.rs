//! Verdicts as JUnit XML: a suite for each file, and a case for each function and pass run and for each skip.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;

use super::printable;
use crate::exit::Exit;
use crate::record::Record;
use crate::skip::{Kind, Skip};

#[derive(Default)]
pub(super) struct Junit {
    suites: Vec<Suite>,
    by_name: HashMap<String, usize>,
}

#[derive(Serialize)]
struct Suite {
    name: String,
    cases: Vec<Case>,
}

#[derive(Serialize)]
struct Case {
    name: String,
    seconds: String,
    /// The element that marks a case as not passed.
    element: Option<&'static str>,
    verdict: &'static str,
    text: String,
}

/// XML 1.0 has no way to write control characters, nor these two.
fn xml_text(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

impl Junit {
    pub fn add(&mut self, record: &Record) {
        let verdict = &record.report.verdict;
        let pass = record.subject().map(|pass| format!(": {pass}")).unwrap_or_default();
        let case = Case {
            name: xml_text(&format!("{}{pass}", record.function())),
            seconds: format!("{:.3}", record.report.elapsed.as_secs_f64()),
            element: match Exit::from(verdict) {
                Exit::Right => None,
                Exit::Unknown => Some("skipped"),
                _ => Some("failure"),
            },
            verdict: verdict.name(),
            text: xml_text(&record.verdict_text()),
        };
        self.push(&record.place(), case);
    }

    pub fn add_skip(&mut self, skip: &Skip) {
        let text = xml_text(&skip.to_string());
        let name = text.lines().next().unwrap_or_default().into();
        let (suite, element) = if skip.kind == Kind::Failed { ("errors", "error") } else { ("skipped", "skipped") };
        self.push(suite, Case { name, seconds: "0".into(), element: Some(element), verdict: skip.kind.label(), text });
    }

    fn push(&mut self, suite: &str, case: Case) {
        let name = xml_text(suite);
        let index = *self.by_name.entry(name.clone()).or_insert(self.suites.len());
        match self.suites.get_mut(index) {
            Some(suite) => suite.cases.push(case),
            None => self.suites.push(Suite { name, cases: vec![case] }),
        }
    }

    pub fn render(&self) -> Result<String> {
        let context = minijinja::context! { suites => self.suites };
        Ok(minijinja::Environment::new().render_named_str("junit.xml", include_str!("junit.xml"), context)? + "\n")
    }
}
