//! What stopped a proof, and where a counterexample might be found.

use gcn_tv_mir::{BlockId, PhysReg};
use gcn_tv_semantics::term::{Name, Term, Terms};

use super::Pair;
use crate::solver::{Effort, MAX_EXACT_PRODUCTS, Precision, Query, Solver};

/// The most terms of a failed claim that are searched for a hint.
const MAX_HINT_TERMS: usize = 400;

/// Why there is no proof.
#[derive(Clone, Debug)]
pub(crate) struct Gap {
    pub reason: String,
    /// The instructions of the input and of the output that did not meet.
    pub sites: [Option<(BlockId, u32)>; 2],
    pub ran_out_of_time: bool,
    /// Whether the two compute the same, and only what the output says of its results is open. No run can refute that.
    pub is_about_flags: bool,
    pub hint: Option<Hint>,
}

/// Values on which a claim of the proof fails. They are only a hint until they replay.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hint {
    /// 32-bit registers on entry.
    pub registers: Vec<(PhysReg, u32)>,
    pub lane: Option<u32>,
    /// Values of whatever else the claim depends on: loads, loop counters.
    pub constants: Vec<u64>,
}

impl Gap {
    pub(crate) fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), sites: [None; 2], ran_out_of_time: false, is_about_flags: false, hint: None }
    }

    /// A `limit` ended the proof, with `step` still open.
    pub(super) fn late(limit: &str, step: Option<Self>) -> Self {
        let open = step.as_ref().map(|step| format!(", with this still open: {}", step.reason));
        let reason = format!("{limit}{}", open.unwrap_or_default());
        Self { sites: step.map_or([None; 2], |step| step.sites), ran_out_of_time: true, ..Self::new(reason) }
    }
}

/// That two terms are equal where a guard holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Claim {
    pub guard: Term,
    pub sides: [Term; 2],
}

impl Claim {
    pub fn equal(guard: Term, a: Term, b: Term) -> Self {
        Self { guard, sides: [a, b] }
    }

    pub fn holds(guard: Term, condition: Term) -> Self {
        Self::equal(guard, condition, Term::TRUE)
    }
}

/// A step of the proof that failed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Obstacle {
    what: &'static str,
    source: Pair<Option<(BlockId, u32)>>,
    claim: Option<Claim>,
    is_about_flags: bool,
}

impl Obstacle {
    pub const EXHAUSTED: Self = Self::general("the branch conditions and exec masks are too many to follow");
    pub const NO_INVARIANT: Self = Self::general("the registers that a loop carries could not be matched");

    pub const fn general(what: &'static str) -> Self {
        Self { what, source: Pair { before: None, after: None }, claim: None, is_about_flags: false }
    }

    pub fn in_input(what: &'static str, source: (BlockId, u32)) -> Self {
        Self { source: Pair { before: Some(source), after: None }, ..Self::general(what) }
    }

    pub fn in_output(what: &'static str, source: (BlockId, u32)) -> Self {
        Self { source: Pair { before: None, after: Some(source) }, ..Self::general(what) }
    }

    pub fn between(what: &'static str, before: (BlockId, u32), after: (BlockId, u32)) -> Self {
        Self { source: Pair { before: Some(before), after: Some(after) }, ..Self::general(what) }
    }

    /// The claim that could not be proved, unless the two functions differ in form.
    pub fn claim(&self) -> Option<Claim> {
        self.claim
    }

    pub fn has_place(&self) -> bool {
        self.source.before.or(self.source.after).is_some()
    }

    pub fn because(self, claim: Claim) -> Self {
        Self { claim: Some(claim), ..self }
    }

    pub fn about_flags(self) -> Self {
        Self { is_about_flags: true, ..self }
    }

    pub fn explain(self, terms: &Terms, solver: Option<Solver>) -> Gap {
        let hint = self.claim.zip(solver).and_then(|(claim, solver)| hint(terms, solver, claim));
        let (sites, is_about_flags) = ([self.source.before, self.source.after], self.is_about_flags);
        Gap { sites, hint, is_about_flags, ..Gap::new(self.what) }
    }
}

fn hint(terms: &Terms, solver: Solver, Claim { guard, sides }: Claim) -> Option<Hint> {
    let cone = terms.cone(&[guard, sides[0], sides[1]], |term| terms.is_lane_wise(term));
    let oldest = cone.get(cone.len().saturating_sub(MAX_HINT_TERMS)).copied().unwrap_or(Term::FALSE);
    // A load's address does not say what it gives, and as a variable its value is reported.
    let is_open = |term| term >= oldest && !matches!(terms.name(term), Some(Name::Numbered(..)));
    let mut query = Query::new(terms, &[guard], sides, Precision::Floats, is_open);
    if (1..=MAX_EXACT_PRODUCTS).contains(&query.product_count) {
        query = Query::new(terms, &[guard], sides, Precision::Exact, is_open);
    }
    let mut hint = Hint::default();
    for (term, value) in solver.counter_model(&query, Effort::SOME)? {
        match terms.name(term) {
            Some(&Name::Input(register)) => hint.registers.push((register, value as u32)),
            _ if term == Term::LANE => hint.lane = Some(value as u32),
            _ if terms[term].width > 1 => hint.constants.push(value),
            _ => {}
        }
    }
    Some(hint)
}
