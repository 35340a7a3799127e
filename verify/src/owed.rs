//! What code owes beyond computing what its input does: waits, wait states, the memory model's sequences, resources.
//!
//! A pass owes the set of rules that it is there to establish, whatever its input. A later pass owes only that a set
//! which its input keeps still holds, since passes are also run alone on code that never met the earlier ones.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use gcn_tv_checker::{Remark, Report, Runs, Verdict, Version};
use gcn_tv_lint::{Fault, Options, Outcome, Rule, RuleSet, Site};
use gcn_tv_mir::Function;

use crate::stage::known_position;

/// What a finding of `gcn-tv lint` has in place of a pass.
pub(crate) const LINT: &str = "lint";

/// The sets that MIR can owe.
pub(crate) const OF_MIR: [RuleSet; 4] = [RuleSet::MemoryModel, RuleSet::Waits, RuleSet::Hazards, RuleSet::SgprHazards];

/// Runs the rules. A fault of theirs costs this function alone.
pub(crate) fn lint(function: &Function, options: &Options) -> Outcome {
    catch_unwind(AssertUnwindSafe(|| gcn_tv_lint::lint(function, options)))
        .unwrap_or_else(|_| Outcome::unsupported("the rules failed, which is a bug in gcn-tv"))
}

/// Runs one set of rules.
pub(crate) fn lint_set(function: &Function, set: RuleSet, earlier: Option<&Function>, allowed: &[Rule]) -> Outcome {
    let (mut options, sets) = (Options::default(), [set]);
    (options.sets, options.earlier, options.allowed) = (&sets, earlier, allowed);
    lint(function, &options)
}

/// Whether llc answers for the fault. It does not look into inline assembly, except to wait for its operands.
pub(crate) fn is_llcs(fault: &Fault) -> bool {
    let is_own = |site: &Site| !site.is_inline_asm;
    fault.producer.iter().all(is_own) && (is_own(&fault.consumer) || fault.rule.set() == RuleSet::Waits)
}

/// Adds to the report on what `after` computes what it owes after `passes`, which have commas between them.
pub(crate) fn by_passes(passes: &str, before: &Function, after: &Function, mut report: Report) -> Report {
    let start = Instant::now();
    let ran: BTreeSet<_> = passes.split(',').filter_map(known_position).collect();
    let mut outcome = Outcome::default();
    if report.verdict.is_wrong() {
        return report;
    }
    for set in OF_MIR {
        let Some(owner) = known_position(set.pass()) else { continue };
        let earlier = Some(before).filter(|_| ran.first() >= known_position(RuleSet::MemoryModel.pass()).as_ref());
        if passes == LINT || ran.contains(&owner) {
            outcome.extend(lint_set(after, set, earlier, &[]));
        } else if ran.last() > Some(&owner) {
            let known = lint_set(before, set, None, &[]);
            // Each rule of the memory model stands alone, while one missing wait may hide another.
            let broken: Vec<_> = known.faults.iter().map(|fault| fault.rule).collect();
            if known.unsupported.is_none() && (broken.is_empty() || set == RuleSet::MemoryModel) {
                outcome.extend(lint_set(after, set, earlier, &broken));
            }
            let count = |outcome: &Outcome| outcome.faults.len() + outcome.more_faults;
            if !broken.is_empty()
                && count(&lint_set(after, set, None, &[])) > count(&known)
                && report.verdict.is_right()
            {
                let reason = format!("the input already breaks the rules of {set}, and the output does so more often");
                report.verdict = Verdict::Unproved { reason, runs: Runs::default() };
            }
        }
    }
    outcome.faults.retain(|fault| passes == LINT || is_llcs(fault));
    if !outcome.faults.is_empty() || outcome.unsupported.is_some() && report.verdict.is_right() {
        report.verdict = verdict(&outcome);
    }
    report.elapsed += start.elapsed();
    report
}

/// The verdict that an outcome amounts to. Each instruction of a fault has a remark of its own, with its line.
pub(crate) fn verdict(outcome: &Outcome) -> Verdict {
    let remark = |message: String, site: &Site| match (site.line, site.address) {
        (None, Some(address)) => Remark::new(format!("{message}, at {address:#x}"), Version::After, 0),
        (line, _) => Remark::new(message, Version::After, line.unwrap_or(0)),
    };
    let remarks = |fault: &Fault| {
        let note = fault.note.map(|note| format!("; {note}")).unwrap_or_default();
        let head = remark(format!("{} [{}]; {}{note}", fault.message, fault.rule, fault.fix), &fault.consumer);
        let producer = fault.producer.iter().map(|site| remark(format!("  from `{}`", site.text), site));
        let path = fault.path.iter().map(|site| remark(format!("  via `{}`", site.text), site));
        [head].into_iter().chain(producer).chain(path).collect::<Vec<_>>()
    };
    match &outcome.unsupported {
        _ if !outcome.faults.is_empty() => Verdict::Illegal(outcome.faults.iter().flat_map(remarks).collect()),
        Some(unsupported) => Verdict::Unsupported(match &unsupported.site {
            Some(site) => remark(format!("{}: `{}`", unsupported.reason, site.text), site),
            None => Remark::new(&unsupported.reason, Version::After, 0),
        }),
        None => Verdict::Proved { assumptions: BTreeSet::new(), nothing_observed: false },
    }
}

/// The rule that a remark of [`verdict`] names. Ranges of registers stand in brackets too.
pub(crate) fn rule_of(remark: &Remark) -> Option<&str> {
    Some(remark.message.split_once("]; ")?.0.rsplit_once('[')?.1)
}

/// The opcode in a remark of [`verdict`] on the instruction that a fault comes from.
pub(crate) fn producer_of(remark: &Remark) -> Option<&str> {
    let text = remark.message.strip_prefix("  from `")?;
    text.split([' ', '`']).find(|word| word.starts_with(|first: char| first.is_ascii_uppercase()))
}

#[cfg(test)]
mod tests {
    use super::{Remark, Version, producer_of, rule_of};

    #[test]
    fn a_range_of_registers_is_no_rule() {
        let remark = Remark::new("v[10:13] is read too early [mfma-result]; add s_nop 3", Version::After, 0);
        assert_eq!(rule_of(&remark), Some("mfma-result"));
    }

    #[test]
    fn results_and_flags_are_no_producer() {
        let remark = Remark::new("  from `renamable $vgpr6 = frame-setup DS_READ_B32 $vgpr1, 0, 0`", Version::After, 0);
        assert_eq!(producer_of(&remark), Some("DS_READ_B32"));
    }
}
