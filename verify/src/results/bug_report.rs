//! A finding as LLVM's maintainers want it: a report in Markdown, and a lit test.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::Result;
use gcn_tv_checker::Finding;
use gcn_tv_generator::ir::Sample;
use gcn_tv_mir::Function;

use crate::llc::{pass_flags, target_flags};
use crate::results::finding::{self, Details};
use crate::stage::WHOLE_COMPILE;

/// A title names the operations of IR that has no more than so many.
const TITLE_OPERATIONS: usize = 5;

/// The names and the contents of the two files.
pub fn files(finding: &Finding) -> Result<Vec<(String, String)>> {
    let (before, wrong) = finding.functions()?;
    let report = markdown(finding, &before, wrong.as_ref())?;
    Ok(vec![("report.md".into(), report), (test_name(finding).into(), lit_test(finding, &before, wrong.as_ref())?)])
}

pub(crate) fn test_name(finding: &Finding) -> &'static str {
    if finding.is_of_ir() { "test.ll" } else { "test.mir" }
}

/// The name and the text of the file that llc is run on. A pass that takes LLVM IR runs only within the pipeline.
fn input(finding: &Finding) -> (&str, &str) {
    let source = finding.attachments.iter().find(|(name, _)| name == finding::FROM_IR && finding.is_of_ir());
    source.map_or((finding.file_names()[0], &finding.before), |(name, text)| (name, text))
}

/// The flag that stops the pipeline where the finding's output is from.
fn stop_flag(finding: &Finding) -> String {
    match (finding.case.pass.as_str(), finding.case.extra.get("instance")) {
        ("amdgpu-isel" | "instruction-select", _) => "-stop-after=finalize-isel".into(),
        (WHOLE_COMPILE, _) => "-stop-after=branch-relaxation".into(),
        (pass, Some(instance)) => format!("-stop-after={pass},{instance}"),
        (pass, None) => format!("-stop-after={pass}"),
    }
}

/// llc's flags for running the pass alone, quoted for a shell.
fn llc_flags(finding: &Finding, before: &Function) -> Result<String> {
    let mut further = finding::flags(finding);
    further.extend(finding.is_of_ir().then(|| stop_flag(finding)));
    let flags = [target_flags(before.target), pass_flags(&finding.case.pass, &further)].concat();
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
    let source = finding.attachments.iter().filter(|(name, _)| name == finding::FROM_IR);
    let operations: BTreeSet<_> = source.flat_map(|it| Sample::all_of(&it.1)).flat_map(|it| it.operations()).collect();
    let fault = match Vec::from_iter(operations) {
        few if (1..=TITLE_OPERATIONS).contains(&few.len()) && case.kind.starts_with("wrong") => {
            format!("miscompiles {}", few.join(" + "))
        }
        few if (1..=TITLE_OPERATIONS).contains(&few.len()) => format!("{fault} for {}", few.join(" + ")),
        _ => fault.into(),
    };
    let mut out = format!("# [AMDGPU] {pass} {fault} on {}\n\n{}\n\n", before.target, fenced("", &case.why));
    for (key, words) in [("wrong_in", "It is wrong in"), ("right_in", "No fault shows in")] {
        let releases = case.extra.get(key).and_then(toml::Value::as_array).into_iter().flatten();
        let releases: Vec<_> = releases.map(ToString::to_string).collect();
        if !releases.is_empty() {
            writeln!(out, "{words} LLVM {}.\n", releases.join(", "))?;
        }
    }
    let ((file, text), language) = (input(finding), if finding.is_of_ir() { "llvm" } else { "yaml" });
    let llc = format!("llc {} {file} -o -", llc_flags(finding, before)?);
    let command = match (finding.llc(), case.extra.contains_key("found") && !finding.is_of_ir()) {
        (Some(used), _) => format!("# LLVM {}\n{llc}", used.version),
        (None, false) => format!("# LLVM {}\n{llc}", before.dialect.0),
        (None, true) => format!("gcn-tv opt before.mir --mcpu {} --mattr='{}' --passes {pass}", case.mcpu, case.mattr),
    };
    writeln!(out, "## To reproduce\n\n{}\n\n`{file}`:\n\n{}\n", fenced("sh", &command), fenced(language, text))?;
    if let Some(wrong) = wrong {
        let (old, new) = (finding::listing(before), finding::listing(wrong));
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
    let (mark, text) = (if finding.is_of_ir() { ';' } else { '#' }, input(finding).1);
    let Some(wrong) = wrong else {
        return Ok(format!("{mark} RUN: not --crash llc {flags} -o /dev/null %s\n\n{mark} FIXME: {why}\n\n{text}"));
    };
    let mut out =
        format!("{mark} RUN: llc {flags} -o - %s | FileCheck %s\n\n{mark} FIXME: This output is wrong. {why}\n\n");
    let (label, insts): (String, Vec<_>) = match wrong.ir().filter(|_| wrong.is_ir()) {
        Some((module, own)) => {
            let insts =
                module.body(own)?.instructions.iter().filter_map(|inst| module.text_of(&inst.span).lines().next());
            (format!("define {{{{.*}}}}{}(", module.text_of(&own.name_span)), insts.map(Into::into).collect())
        }
        None => {
            let label = if finding.is_of_ir() { format!("name: {}", wrong.name) } else { "body:".into() };
            (label, wrong.insts().map(|inst| wrong.show(inst).to_string()).collect())
        }
    };
    writeln!(out, "{mark} CHECK-LABEL: {label}")?;
    for inst in insts {
        writeln!(out, "{mark} CHECK: {}", pattern(&inst))?;
    }
    Ok(format!("{out}\n{text}"))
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
