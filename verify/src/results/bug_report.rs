//! A finding as LLVM's maintainers want it: a report in Markdown, and a lit test.

use std::fmt::Write;

use anyhow::Result;
use gcn_tv_checker::Finding;
use gcn_tv_mir::Function;

use crate::llc::{pass_flags, target_flags};
use crate::results::finding::{self, Details};

/// The names and the contents of the two files.
pub fn files(finding: &Finding) -> Result<Vec<(String, String)>> {
    let (before, wrong) = finding.functions()?;
    let report = markdown(finding, &before, wrong.as_ref())?;
    Ok(vec![("report.md".into(), report), ("test.mir".into(), lit_test(finding, &before, wrong.as_ref())?)])
}

/// llc's flags for running the pass alone, quoted for a shell.
fn llc_flags(finding: &Finding, before: &Function) -> Result<String> {
    let flags = [target_flags(before.target), pass_flags(&finding.case.pass, &finding::flags(finding))].concat();
    let is_plain = |flag: &str| flag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=+,.".contains(&byte));
    let quoted = flags.iter().map(|flag| if is_plain(flag) { Ok(flag.into()) } else { shlex::try_quote(flag) });
    Ok(quoted.collect::<Result<Vec<_>, _>>()?.join(" "))
}

/// A code block that no backticks in `text` can end.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

fn markdown(finding: &Finding, before: &Function, wrong: Option<&Function>) -> Result<String> {
    let case = &finding.case;
    let pass = case.pass.replace(|character: char| !character.is_ascii_alphanumeric() && character != '_', "-");
    let fault = match case.kind.as_str() {
        "crash" => "crashes",
        "illegal-code" => "produces invalid MIR",
        _ => "changes what a function computes",
    };
    let mut out = format!("# [AMDGPU] {pass} {fault} on {}\n\n{}\n\n", before.target, fenced("", &case.why));
    let llc = format!("llc {} before.mir -o -", llc_flags(finding, before)?);
    let command = match (finding.llc(), case.extra.contains_key("found")) {
        (Some(used), _) => format!("# LLVM {}\n{llc}", used.version),
        (None, false) => format!("# LLVM {}\n{llc}", before.dialect.0),
        (None, true) => format!("gcn-tv opt before.mir --mcpu {} --mattr='{}' --passes {pass}", case.mcpu, case.mattr),
    };
    writeln!(
        out,
        "## To reproduce\n\n{}\n\n`before.mir`:\n\n{}\n",
        fenced("sh", &command),
        fenced("yaml", &finding.before)
    )?;
    if let Some(wrong) = wrong {
        let (old, new) = (before.body().to_string(), wrong.body().to_string());
        let diff = similar::TextDiff::from_lines(&old, &new).unified_diff().header("before", "after").to_string();
        writeln!(out, "## What the pass does\n\n{}\n", fenced("diff", &diff))?;
    }
    if let Some(mut witness) = finding.counterexample() {
        witness.first_difference.line = None;
        writeln!(out, "## Witness\n\nInputs that are not listed are 0.\n\n{}\n", fenced("", &witness.to_string()))?;
    }
    writeln!(
        out,
        "Found by gcn-tv {}, from its model of the ISA. It was not run on a GPU.",
        env!("CARGO_PKG_VERSION")
    )?;
    Ok(out)
}

/// A test that records today's output, as LLVM commits them ahead of a fix. The fix then shows as a change to it.
fn lit_test(finding: &Finding, before: &Function, wrong: Option<&Function>) -> Result<String> {
    let (flags, why) = (llc_flags(finding, before)?, finding.case.why.split_whitespace().collect::<Vec<_>>().join(" "));
    // A colon after a directive's name would make it one.
    let why = why.replace(':', ";");
    let Some(wrong) = wrong else {
        return Ok(format!("# RUN: not --crash llc {flags} -o /dev/null %s\n\n# FIXME: {why}\n\n{}", finding.before));
    };
    let mut out = format!("# RUN: llc {flags} -o - %s | FileCheck %s\n\n# FIXME: This output is wrong. {why}\n\n");
    writeln!(out, "# CHECK-LABEL: body:")?;
    for inst in wrong.insts() {
        writeln!(out, "# CHECK: {}", pattern(&wrong.show(inst).to_string()))?;
    }
    Ok(format!("{out}\n{}", finding.before))
}

/// What FileCheck finds in llc's print of an instruction, however llc numbers registers, blocks and metadata.
fn pattern(inst: &str) -> String {
    let marks = [" ::", " &\"", "(", "!", "debug-", "{", "["];
    let end = marks.iter().filter_map(|mark| inst.find(mark)).min().unwrap_or(inst.len());
    let words = inst[..end].trim_end_matches([',', ' ']).split(' ').map(|word| {
        match word.starts_with('%') && !word.starts_with("%subreg.") {
            true if word.ends_with(',') => "%{{[^ ]+}},",
            true => "%{{[^ ]+}}",
            false => word,
        }
    });
    words.collect::<Vec<_>>().join(" ")
}
