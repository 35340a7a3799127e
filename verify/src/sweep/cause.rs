//! Groups failed members by their cause, so that one bug that meets a thousand opcodes is listed once.
//!
//! Members are grouped by the rewrite that they show. Much in a member has no part in its fault, so the first of each
//! group is then reduced, and groups whose reduced members show one rewrite are joined, across families too.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use gcn_tv_checker::{Options, Verdict};
use gcn_tv_mir::{Encoding, Function, Inst, Role};

use crate::reduction::{Subject, Trial, change_of_lanes, difference, fields_in_use, kinds, reduce};
use crate::system::jobs;

const REDUCTION_TIME: Duration = Duration::from_secs(20);

/// Failed members that have one cause, with the first of them.
pub(super) struct Group {
    pub cause: String,
    /// Those that have such members. The first holds `member`.
    pub families: Vec<&'static str>,
    pub member: String,
    /// The rules of our pass that fired on it.
    pub rules: Vec<&'static str>,
    pub trial: Trial,
    pub count: u64,
}

/// Groups with different causes, in the order in which they first showed.
#[derive(Default)]
pub(super) struct Groups(pub Vec<Group>);

impl Group {
    pub fn new(family: &'static str, member: String, rules: Vec<&'static str>, trial: Trial) -> Self {
        let cause = format!("{}: {}", trial.verdict.name(), detail(&trial, false));
        Self { cause, families: vec![family], member, rules, trial, count: 1 }
    }

    /// One that cannot be reduced stays as it is.
    fn reduced(mut self, subject: &Subject, options: &Options) -> Self {
        let (before, deadline) = (Function::clone(&self.trial.run.before), Instant::now() + REDUCTION_TIME);
        if self.trial.verdict.is_wrong()
            && let Ok(Some(trial)) = reduce(subject, before, options, deadline)
        {
            self.cause = format!("{}: {}", trial.verdict.name(), detail(&trial, true));
            self.trial = trial;
        }
        self
    }
}

impl Groups {
    pub fn add(&mut self, group: Group) {
        let Some(first) = self.0.iter_mut().find(|first| first.cause == group.cause) else { return self.0.push(group) };
        first.count += group.count;
        for family in group.families {
            if !first.families.contains(&family) {
                first.families.push(family);
            }
        }
    }

    /// Reduces the first member of each, and joins those that then look alike.
    pub fn joined(self, subject: &Subject, options: &Options, threads: usize) -> Self {
        let mut joined = Self::default();
        jobs::each(threads, self.0, |group| group.reduced(subject, options), |group| joined.add(group));
        joined
    }
}

fn detail(trial: &Trial, is_reduced: bool) -> String {
    let first_words = |text: &str, ends: &[char]| without_names(text.split(ends).next().unwrap_or_default().trim());
    match (&trial.verdict, &trial.run.after) {
        (Verdict::Refuted(_), Ok(after)) => {
            let [went, came] = difference(&trial.run.before, after);
            match change_of_lanes(&trial.run.before, &went) {
                // It sees inactive lanes, however they came to be so.
                _ if went.iter().any(|inst| inst.opcode.facts.stem == "READLANE") => "changes READLANE".into(),
                Some((_, change)) if is_reduced => format!("code across {change}"),
                Some((what, change)) => format!("{what} across {change}"),
                None => rewrite(went, came),
            }
        }
        (Verdict::Illegal(faults), _) => {
            let fault = first_words(&faults[0].message, &[':']).replace("in a later block", "later");
            let fault = if fault.contains("literal") { "there is no room for a literal".into() } else { fault };
            match trial.culprit().map(|opcode| opcode.encoding) {
                Some(Encoding::Dpp | Encoding::E64Dpp) => format!("{fault}, in DPP"),
                Some(Encoding::Generic) | None => fault,
                Some(encoding) => format!("{fault}, in {encoding:?}"),
            }
        }
        (verdict, _) => first_words(&verdict.reason().unwrap_or_default(), &[';', '(', '\n']),
    }
}

/// What went, what came and which fields were set. An instruction that only takes up a neighbour's work is not named.
fn rewrite(went: Vec<&Inst>, came: Vec<&Inst>) -> String {
    let (mut removed, mut stayed, mut edited, mut added) = (went, Vec::new(), Vec::new(), Vec::new());
    for inst in came {
        match removed.iter().position(|old| old.opcode == inst.opcode) {
            Some(index) => {
                stayed.push(removed.remove(index));
                edited.push(inst);
            }
            None => added.push(inst),
        }
    }
    let names = |insts: &[&Inst], are_new| insts.iter().filter_map(|inst| name(inst, are_new)).collect::<BTreeSet<_>>();
    let fields = |insts: &[&Inst]| -> BTreeSet<_> {
        insts.iter().flat_map(|inst| fields_in_use(inst)).map(|role| format!("{role:?}")).collect()
    };
    let mut changed = names(&removed, false);
    let (added, set) = (&names(&added, true) - &changed, &fields(&edited) - &fields(&stayed));
    // An instruction that gets such a form or field is known by that.
    if added.iter().any(|name| name.ends_with("_dpp")) || set.contains("Omod") {
        changed.clear();
    } else if changed.is_empty() {
        changed = names(&edited, false);
    }
    let parts = [("changes", changed), ("adds", added), ("sets", set)];
    let parts = parts.into_iter().filter(|(_, names)| !names.is_empty());
    let parts: Vec<_> = parts.map(|(verb, names)| format!("{verb} {}", Vec::from_iter(names).join(" and "))).collect();
    if parts.is_empty() { "changes only moves, flags or the order".into() } else { parts.join(", ") }
}

/// `None` for moves and tuples, which nearly every rewrite touches.
fn name(inst: &Inst, is_new: bool) -> Option<String> {
    let kind = kinds([inst], is_new).pop_first().filter(|kind| kind != "REG_SEQUENCE")?;
    // Packed sources are encoded in a way of their own, so a wrong one is a fault of that way and not of the operation.
    let is_packed = inst.opcode.encoding == Encoding::Packed && fields_in_use(inst).all(|role| role != Role::Clamp);
    let source = inst.opcode.spec(Role::Src0).filter(|_| is_packed);
    Some(source.map_or_else(|| stem(&kind), |source| format!("a packed operation on {:?}", source.ty)))
}

/// `MIN/MAX+Clamp` for `V_PK_MAX_NUM_F16+Clamp`: without the unit, the types and what tells twins apart.
fn stem(kind: &str) -> String {
    let (name, fields) = kind.split_at(kind.find('+').unwrap_or(kind.len()));
    let is_type = |word: &str| word.trim_start_matches(['B', 'F', 'I', 'U']).parse::<u8>().is_ok();
    let words = name.split('_').filter(|word| !matches!(*word, "V" | "S" | "PK" | "NUM") && !is_type(word));
    let words: Vec<_> = words.map(|word| if matches!(word, "MIN" | "MAX") { "MIN/MAX" } else { word }).collect();
    words.join("_") + fields
}

/// A message without the words that name an opcode, a register or a number.
fn without_names(message: &str) -> String {
    let is_name = |word: &str| word.contains(|character: char| character.is_ascii_digit() || "_%$".contains(character));
    message.split(' ').map(|word| if is_name(word) { "…" } else { word }).collect::<Vec<_>>().join(" ")
}
