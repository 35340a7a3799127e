//! What a proof of one pass has shown, as text and as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};
use std::time::Duration;

use gcn_tv_checker::{Assumption, Verdict};
use gcn_tv_optimizer::{Pass, Rule};
use serde_json::{Value, json};

use super::cause::{Group, Groups};
use super::families::{Family, not_covered};
use super::lemmas::{Lemma, Proof};
use super::members::Outcome;
use crate::exit::Exit;
use crate::results::reporter::VERDICTS;
use crate::skip::{Kind, Skip};

/// Counts by verdict.
type Tally = BTreeMap<&'static str, u64>;

pub(super) struct PassReport {
    pub pass: Pass,
    /// Whether it was our pass that ran, so that rules can be told apart.
    pub is_ours: bool,
    /// Whether every family of the pass ran on every target, in full or as a sample, so that every rule must fire.
    pub is_complete: bool,
    /// How much of each family ran.
    pub extent: String,
    pub sweeps: Vec<(&'static Family, Outcome)>,
    pub proofs: Vec<(&'static Lemma, Proof, Duration)>,
    pub failures: Groups,
}

fn worst(verdicts: impl IntoIterator<Item = &'static str>) -> &'static str {
    verdicts.into_iter().max_by_key(|word| VERDICTS.iter().position(|it| it == word)).unwrap_or("identical")
}

fn tally(counts: impl IntoIterator<Item = (&'static str, u64)>) -> Tally {
    let mut tally = Tally::new();
    counts.into_iter().for_each(|(verdict, count)| *tally.entry(verdict).or_default() += count);
    tally
}

fn verdicts(outcome: &Outcome) -> Tally {
    tally(outcome.verdicts.iter().map(|(key, &count)| (key.1, count)))
}

fn in_words(tally: &Tally) -> String {
    let counts: Vec<_> = VERDICTS.iter().filter_map(|&word| Some(format!("{} {word}", tally.get(word)?))).collect();
    if counts.is_empty() { "none".into() } else { counts.join(", ") }
}

/// The evidence for one rule.
struct RuleReport {
    rule: Rule,
    /// Of the members that it changed.
    changed: Tally,
    families: Vec<&'static str>,
    lemmas: Vec<&'static str>,
    verdict: &'static str,
    never_fired: bool,
}

impl PassReport {
    fn rules(&self) -> impl Iterator<Item = RuleReport> {
        self.pass.rules().iter().filter(|_| self.is_ours).map(|&rule| {
            let of_rule = |outcome: &Outcome| {
                outcome
                    .rules
                    .iter()
                    .filter(|(key, _)| key.0 == rule.name())
                    .map(|(key, &count)| (key.1, count))
                    .collect::<Vec<_>>()
            };
            let changed = tally(self.sweeps.iter().flat_map(|(_, outcome)| of_rule(outcome)));
            let families =
                self.sweeps.iter().filter(|(_, outcome)| !of_rule(outcome).is_empty()).map(|(family, _)| family.name);
            let proofs = self.proofs.iter().filter(|(lemma, ..)| lemma.rules.contains(&rule.name()));
            let never_fired = changed.is_empty() && self.is_complete;
            let verdicts = changed.keys().copied().chain(proofs.clone().map(|(_, proof, _)| proof.verdict()));
            let verdict = worst(verdicts.chain(never_fired.then_some("unproved")));
            let lemmas = proofs.map(|(lemma, ..)| lemma.name).collect();
            RuleReport { rule, families: families.collect(), lemmas, verdict, never_fired, changed }
        })
    }

    fn total(&self) -> Tally {
        tally(self.sweeps.iter().flat_map(|(_, outcome)| verdicts(outcome)))
    }

    fn assumptions(&self) -> BTreeSet<Assumption> {
        self.sweeps.iter().flat_map(|(_, outcome)| outcome.assumptions.iter().copied()).collect()
    }

    /// The members that have no verdict. A family or a pass that has none at all has shown nothing.
    pub fn skips(&self) -> impl Iterator<Item = Skip> {
        let of_family = |(family, outcome): &(&Family, Outcome)| {
            let kind = if outcome.verdicts.is_empty() { Kind::Unchecked } else { Kind::LeftOut };
            let refused =
                outcome.refusal.as_ref().map(|why| format!("{} members that llc refused: {why}", outcome.refused));
            let unmodelled = format!("{} members with an opcode that has no semantics", outcome.unmodelled);
            let reasons = refused.into_iter().chain((outcome.unmodelled > 0).then_some(unmodelled));
            let name = family.name;
            reasons.map(move |reason| kind.because(reason).at(name))
        };
        let is_empty = self.total().is_empty() && self.proofs.is_empty();
        let nothing = is_empty.then(|| Kind::Unchecked.because("no member has a verdict"));
        self.sweeps.iter().flat_map(of_family).chain(nothing).map(|skip| skip.at(self.pass.name()))
    }

    fn verdict(&self) -> &'static str {
        let proofs = self.proofs.iter().map(|(_, proof, _)| proof.verdict());
        let nothing = self.skips().any(|skip| skip.kind == Kind::Unchecked).then_some("unproved");
        worst(self.total().into_keys().chain(proofs).chain(self.rules().map(|rule| rule.verdict)).chain(nothing))
    }

    pub fn exit(&self) -> Exit {
        let says_nothing = |(_, proof, _): &(_, Proof, _)| proof.proved == 0 && proof.unknown.is_empty();
        match self.verdict() {
            _ if self.rules().any(|rule| rule.never_fired) || self.proofs.iter().any(says_nothing) => Exit::Wrong,
            "identical" | "proved" => Exit::Right,
            "unproved" | "unsupported" => Exit::Unknown,
            _ => Exit::Wrong,
        }
    }

    /// One object for each family, failure, rule proof and rule, and last one for the pass.
    pub fn json(&self) -> Vec<Value> {
        let line = |kind: &str, name: &str, verdict: &str, time: Duration, more: Value| {
            let mut line = json!({
                "kind": kind, "file": name, "function": null, "pass": self.pass.name(), "verdict": verdict,
                "seconds": time.as_secs_f64(), "assumptions": [],
            });
            if let (Value::Object(line), Value::Object(more)) = (&mut line, more) {
                line.extend(more);
            }
            line
        };
        let mut lines = Vec::new();
        for (family, outcome) in &self.sweeps {
            let counts = verdicts(outcome);
            let more = json!({
                "members": family.members, "counts": counts, "refused": outcome.refused,
                "reason": outcome.refusal, "unmodelled": outcome.unmodelled, "assumptions": outcome.assumptions,
            });
            let refused_all = (counts.is_empty() && outcome.refused > 0).then_some("unproved");
            lines.push(line(
                "family",
                family.name,
                worst(counts.keys().copied().chain(refused_all)),
                outcome.time,
                more,
            ));
        }
        for Group { cause, families, member, rules, trial, count } in &self.failures.0 {
            let more = json!({
                "function": member, "target": trial.run.before.target.to_string(), "cause": cause, "count": count,
                "families": families, "rules": rules, "reason": trial.verdict.reason(),
                "counterexample": trial.verdict.counterexample(),
            });
            lines.push(line("failure", families[0], trial.verdict.name(), Duration::ZERO, more));
        }
        for (lemma, proof, time) in &self.proofs {
            let reason = Some([&proof.refuted[..], &proof.unknown].concat().join("; ")).filter(|it| !it.is_empty());
            let more = json!({
                "statement": lemma.statement, "cases": proof.proved, "vacuous": proof.vacuous, "reason": reason,
            });
            lines.push(line("rule-proof", lemma.name, proof.verdict(), *time, more));
        }
        for RuleReport { rule, changed, families, lemmas, verdict, never_fired } in self.rules() {
            let reason = never_fired.then_some("the rule never fired");
            let more = json!({"counts": changed, "families": families, "rule_proofs": lemmas, "reason": reason});
            lines.push(line("rule", rule.name(), verdict, Duration::ZERO, more));
        }
        let time = self.sweeps.iter().map(|it| it.1.time).chain(self.proofs.iter().map(|it| it.2)).sum();
        let more = json!({
            "counts": self.total(), "extent": self.extent, "assumptions": self.assumptions(),
            "not_covered": not_covered(self.pass.name()),
        });
        lines.push(line("pass", self.pass.name(), self.verdict(), time, more));
        lines
    }
}

fn indented(text: impl fmt::Display, depth: usize) -> String {
    text.to_string().lines().filter(|line| !line.trim().is_empty()).fold(String::new(), |mut all, line| {
        _ = writeln!(all, "{:depth$}{line}", "");
        all
    })
}

impl fmt::Display for Group {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { cause, families, member, rules, trial, count } = self;
        let by = if rules.is_empty() { String::new() } else { format!(", by {}", rules.join(" and ")) };
        writeln!(out, "  {cause}")?;
        writeln!(
            out,
            "    {count} of {}, like member {member} on {}{by}:",
            families.join(", "),
            trial.run.before.target
        )?;
        let before = trial.run.before.body().to_string();
        let after = trial.run.after.as_ref().map_or(before.clone(), |after| after.body().to_string());
        let diff = similar::TextDiff::from_lines(&before, &after);
        let lines = diff.iter_all_changes().filter(|change| !change.value().trim().is_empty());
        out.write_str(&indented(lines.map(|change| format!("{}{change}", change.tag())).collect::<String>(), 4))?;
        if !matches!(trial.verdict, Verdict::Crashed(_)) || cause.contains('…') {
            out.write_str(&indented(&trial.verdict, 4))?;
        }
        Ok(())
    }
}

impl fmt::Display for PassReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}: {} ({}: {})", self.pass, self.verdict(), self.extent, in_words(&self.total()))?;
        for (family, outcome) in &self.sweeps {
            let counts = verdicts(outcome);
            write!(out, "  family {}, {} members: {}", family.name, counts.values().sum::<u64>(), in_words(&counts))?;
            if outcome.unmodelled > 0 {
                write!(out, "; {} more are not covered, as an opcode has no semantics", outcome.unmodelled)?;
            }
            if let Some(why) = &outcome.refusal {
                write!(out, "; llc does not read {} more ({why})", outcome.refused)?;
            }
            writeln!(out, "\n    {}", family.members)?;
        }
        self.failures.0.iter().try_for_each(|group| write!(out, "{group}"))?;
        for (lemma, proof, _) in &self.proofs {
            writeln!(
                out,
                "  rule proof {}, {} cases: {}\n    {}",
                lemma.name,
                proof.proved,
                proof.verdict(),
                lemma.statement
            )?;
            proof.refuted.iter().try_for_each(|case| writeln!(out, "    refuted: {case}"))?;
            proof.unknown.iter().try_for_each(|case| writeln!(out, "    the solver gave up: {case}"))?;
            if proof.proved == 0 && proof.vacuous > 0 {
                writeln!(out, "    its precondition can never be met")?;
            }
        }
        for RuleReport { rule, changed, families, lemmas, never_fired, .. } in self.rules() {
            let methods =
                [("sweep of", families), ("rule proof", lemmas)].into_iter().filter(|(_, names)| !names.is_empty());
            let methods: String = methods.map(|(method, names)| format!("; {method} {}", names.join(", "))).collect();
            let changed = if never_fired { "FAILED, as it never fired".into() } else { in_words(&changed) };
            writeln!(out, "  rule {}: {changed}{methods}", rule.name())?;
        }
        let assumptions: Vec<_> = self.assumptions().iter().map(Assumption::to_string).collect();
        writeln!(out, "  assumes: {}", if assumptions.is_empty() { "nothing".into() } else { assumptions.join("; ") })?;
        write!(out, "  not covered: {}", not_covered(self.pass.name()))
    }
}
