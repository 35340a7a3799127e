//! The one place that talks to Z3.
//!
//! A question is SMT-LIB text, so what `--emit-smt` writes is what was asked, and equal shapes share one answer. Only
//! `unsat` proves anything. Z3 skips text that it cannot parse, which could only drop an assertion, and so never turns
//! an answer into `unsat`. The text holds generated names only, none of the user's.

mod encode;
mod float;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::Instant;

pub(crate) use encode::{Precision, Query};
use gcn_tv_semantics::term::Term;
use rustc_hash::FxHashMap;
use z3::ast::BV;
use z3::{Params, SatResult};

/// How much query text a thread remembers answers for.
const CACHE_BYTES: usize = 16 << 20;

/// The most products in one query that are worth turning into circuits.
pub(crate) const MAX_EXACT_PRODUCTS: usize = 2;

/// How much work a query may take, in Z3's own repeatable units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Effort(pub u32);

impl Effort {
    /// A few hundredths of a second.
    pub const GLANCE: Self = Self(300_000);
    /// A few tenths of a second.
    pub const SOME: Self = Self(2_000_000);
    /// A few seconds.
    pub const FULL: Self = Self(20_000_000);
}

/// Whether a query's claim holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Holds,
    /// It fails for some values of the query's variables, which the terms that they replace may never take.
    Fails,
    Unknown,
}

#[derive(Default)]
struct Cache {
    answers: FxHashMap<String, (Answer, Effort)>,
    bytes: usize,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

/// Z3, with a deadline.
#[derive(Clone, Copy)]
pub(crate) struct Solver<'a> {
    pub deadline: Instant,
    /// Receives each query that gets an answer.
    pub folder: Option<&'a Path>,
}

impl Solver<'_> {
    pub fn is_late(self) -> bool {
        Instant::now() >= self.deadline
    }

    /// Decides `query`. It fails only if the query cannot be written to the folder.
    pub fn decide(self, query: &Query, effort: Effort) -> std::io::Result<Answer> {
        let remembered = CACHE.with_borrow(|cache| cache.answers.get(&query.text).copied());
        let answer = match remembered {
            Some((answer, spent)) if answer != Answer::Unknown || spent >= effort => answer,
            _ => {
                let answer = self.run(query, effort).0;
                if !self.is_late() {
                    CACHE.with_borrow_mut(|cache| cache.insert(&query.text, answer, effort));
                }
                answer
            }
        };
        if let Some(folder) = self.folder {
            write_query(folder, query, answer)?;
        }
        Ok(answer)
    }

    /// Values of the query's variables on which its claim fails.
    pub fn counter_model(self, query: &Query, effort: Effort) -> Option<Vec<(Term, u64)>> {
        let (Answer::Fails, Some(solver)) = self.run(query, effort) else { return None };
        let model = solver.get_model()?;
        let value = |variable: &encode::Variable| {
            let constant = BV::new_const(variable.name.as_str(), variable.width.into());
            Some((variable.term, model.eval(&constant, true)?.as_u64()?))
        };
        Some(query.variables.iter().filter_map(value).collect())
    }

    fn run(self, query: &Query, effort: Effort) -> (Answer, Option<z3::Solver>) {
        // The core engine starts several times faster. Z3's own choice of tactics is better at hard arithmetic.
        match self.run_on(z3::Tactic::new("smt").solver(), query, effort.min(Effort::GLANCE)) {
            (Answer::Unknown, _) if effort > Effort::GLANCE => self.run_on(z3::Solver::new(), query, effort),
            outcome => outcome,
        }
    }

    fn run_on(self, solver: z3::Solver, query: &Query, effort: Effort) -> (Answer, Option<z3::Solver>) {
        let left = self.deadline.saturating_duration_since(Instant::now()).as_millis();
        if left == 0 {
            return (Answer::Unknown, None);
        }
        let mut params = Params::new();
        // Z3 would take Ctrl-C for itself, and only give up the query.
        params.set_bool("ctrl_c", false);
        params.set_u32("rlimit", effort.0);
        params.set_u32("timeout", u32::try_from(left).unwrap_or(u32::MAX));
        solver.set_params(&params);
        solver.from_string(query.text.as_str());
        let answer = match solver.check() {
            SatResult::Unsat => Answer::Holds,
            SatResult::Sat => Answer::Fails,
            SatResult::Unknown => Answer::Unknown,
        };
        (answer, Some(solver))
    }
}

impl Cache {
    fn insert(&mut self, text: &str, answer: Answer, effort: Effort) {
        if self.bytes > CACHE_BYTES {
            *self = Self::default();
        }
        self.bytes += text.len();
        self.answers.insert(text.to_owned(), (answer, effort));
    }
}

fn write_query(folder: &Path, query: &Query, answer: Answer) -> std::io::Result<()> {
    let status = match answer {
        Answer::Holds => "unsat",
        Answer::Fails => "sat",
        Answer::Unknown => "unknown",
    };
    let mut hasher = DefaultHasher::new();
    query.text.hash(&mut hasher);
    let script = format!("(set-logic ALL)\n(set-info :status {status})\n{}(check-sat)\n", query.text);
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join(format!("{:016x}.smt2", hasher.finish())), script)
}
