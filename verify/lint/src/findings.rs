//! Collects what the rules find. Only the first faults of a rule are described, so that a function that is wrong
//! throughout costs no more than a right one.
//!
//! LLVM and the manuals differ on some rules. Code is held to those of its author: compiled code to LLVM's, and other code
//! to the manuals'. Where it breaks one of the others, that is a note.

use gcn_tv_mir::PhysReg;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{At, Code, Kind};
use crate::read::register_name;
use crate::{Fault, Options, Outcome, Rule, Unsupported};

const DESCRIBED_PER_RULE: usize = 10;

/// A fault, in terms of positions in the code.
#[derive(Default)]
pub(crate) struct Draft {
    pub message: String,
    pub fix: String,
    pub register: Option<PhysReg>,
    pub producer: Option<At>,
    /// The branches taken, where the rule knows them. Otherwise the shortest path is shown.
    pub path: Option<Vec<At>>,
    pub note: Option<&'static str>,
}

pub(crate) struct Findings<'c> {
    code: &'c Code<'c>,
    allowed: Vec<Rule>,
    noted: Vec<Rule>,
    seen: FxHashSet<(Rule, At)>,
    counts: FxHashMap<Rule, usize>,
    faults: Vec<(At, Fault)>,
    outcome: Outcome,
}

impl Draft {
    pub fn new(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { message: message.into(), fix: fix.into(), ..Self::default() }
    }
}

impl<'c> Findings<'c> {
    pub fn new(code: &'c Code<'c>, options: &Options<'c>) -> Self {
        let (mut allowed, mut noted) = (options.allowed.to_vec(), Rule::BEYOND_LLC.to_vec());
        // A target allows any XNACK mode unless it is told one.
        let asks_for_xnack = match code.listing {
            Some(listing) => listing.asks_for_xnack,
            None => code.function.attribute("target-features").is_some_and(|features| features.contains("+xnack")),
        };
        if code.is_handwritten() {
            noted = Rule::LLVM_ONLY.to_vec();
            noted.extend([Rule::XnackClause, Rule::XnackSource].into_iter().filter(|_| !asks_for_xnack));
        } else if !asks_for_xnack && !options.denied.contains(&Rule::XnackSource) {
            allowed.push(Rule::XnackSource);
        }
        noted.retain(|rule| !options.denied.contains(rule));
        let (seen, counts, faults, outcome) = Default::default();
        Self { code, allowed, noted, seen, counts, faults, outcome }
    }

    /// Records that the instruction at `consumer` breaks `rule`.
    pub fn add(&mut self, rule: Rule, consumer: At, describe: impl FnOnce() -> Draft) {
        if self.allowed.contains(&rule) || !self.seen.insert((rule, consumer)) {
            return;
        }
        let count = self.counts.entry(rule).or_default();
        *count += 1;
        let is_note = self.noted.contains(&rule);
        if *count > if is_note { 1 } else { DESCRIBED_PER_RULE } {
            self.outcome.more_faults += usize::from(!is_note);
            return;
        }
        let Draft { message, fix, register, producer, path, note } = describe();
        let shortest = || self.code.path(producer?, consumer, (), |(), _| Some(()));
        let path = path.or_else(shortest).unwrap_or_default();
        let branches = path.into_iter().filter(|&at| self.code[at].is(Kind::BRANCH));
        let fault = Fault {
            rule,
            source: rule.source(),
            message,
            register: register.map(register_name),
            producer: producer.map(|at| self.code.site(at)),
            consumer: self.code.site(consumer),
            path: branches.map(|at| self.code.site(at)).collect(),
            fix,
            note,
        };
        if !is_note {
            return self.faults.push((consumer, fault));
        }
        self.outcome.notes.push(fault);
        if matches!(rule, Rule::XnackClause | Rule::XnackSource) {
            self.assume("no memory instruction is replayed after a page fault");
        }
    }

    pub fn assume(&mut self, assumption: &'static str) {
        self.outcome.assumes.insert(assumption);
    }

    pub fn unsupported(&mut self, at: Option<At>, reason: &str) {
        let site = || at.map(|at| self.code.site(at));
        self.outcome.unsupported.get_or_insert_with(|| Unsupported { reason: reason.into(), site: site() });
    }

    pub fn finish(mut self) -> Outcome {
        self.faults.sort_by_key(|(at, fault)| (*at, fault.rule));
        Outcome { faults: self.faults.into_iter().map(|(_, fault)| fault).collect(), ..self.outcome }
    }
}
