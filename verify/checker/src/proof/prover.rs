//! Decides claims about terms: by their form, then by samples, and only then by the solver.
//!
//! A query starts with just the terms in which the two sides differ, and treats what they share as variables. It is
//! opened further only when that is not enough.

use std::collections::{BTreeSet, BinaryHeap};

use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::term::{Kind, Sampler, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use super::gap::{Claim, Obstacle};
use crate::Assumption;
use crate::solver::{Answer, Effort, Floats, Query, Solver};

/// How much of the terms a query sees.
#[derive(Clone, Copy)]
struct Window {
    /// How many operations into what both sides share.
    shared_depth: u8,
    /// How many terms in all.
    terms: usize,
    guarded: bool,
}

const WINDOWS: [Window; 3] = [
    Window { shared_depth: 0, terms: 150, guarded: false },
    Window { shared_depth: 2, terms: 250, guarded: true },
    Window { shared_depth: 8, terms: 800, guarded: true },
];

pub(super) struct Prover<'a> {
    pub solver: Solver<'a>,
    pub sampler: Sampler,
    /// Whether the solver may be asked.
    pub solves: bool,
    proved: FxHashSet<Claim>,
    /// The most effort that each claim has resisted.
    failed: FxHashMap<Claim, Effort>,
    assumptions: BTreeSet<Assumption>,
    write_error: Option<std::io::Error>,
}

impl<'a> Prover<'a> {
    pub fn new(solver: Solver<'a>) -> Self {
        let (sampler, proved, failed, assumptions) = Default::default();
        Self { solver, sampler, solves: false, proved, failed, assumptions, write_error: None }
    }

    /// Notes that the proof rests on `assumption`.
    pub fn assume(&mut self, assumption: impl Into<Assumption>) {
        self.assumptions.insert(assumption.into());
    }

    /// The assumptions since the last call.
    pub fn take_assumptions(&mut self) -> BTreeSet<Assumption> {
        std::mem::take(&mut self.assumptions)
    }

    pub fn take_write_error(&mut self) -> Option<std::io::Error> {
        self.write_error.take()
    }

    /// Proves `claim`, or fails with `obstacle`.
    pub fn require(&mut self, terms: &mut Terms, claim: Claim, obstacle: Obstacle) -> Result<(), Obstacle> {
        if self.proves(terms, claim) { Ok(()) } else { Err(obstacle.because(claim)) }
    }

    /// Whether `claim`, which the proof needs, can be proved.
    pub fn proves(&mut self, terms: &mut Terms, claim: Claim) -> bool {
        self.decide(terms, claim, [Effort::FULL, Effort::SOME])
    }

    /// Whether `claim`, which is only a guess, is easily proved.
    pub fn confirms(&mut self, terms: &mut Terms, claim: Claim) -> bool {
        self.decide(terms, claim, [Effort::SOME, Effort::GLANCE])
    }

    /// `efforts` are those for the first window and for the wider ones.
    fn decide(&mut self, terms: &mut Terms, mut claim: Claim, efforts: [Effort; 2]) -> bool {
        let [a, b] = claim.sides;
        if a == b {
            return true;
        }
        if terms[a].width != terms[b].width {
            return false;
        }
        // Masks are equal if they are in each lane, provided that the guard does not single out some lanes.
        if terms[a].kind == terms[b].kind
            && matches!(terms[a].kind, Kind::Ballot { .. })
            && !terms[claim.guard].per_lane
        {
            return self.decide(terms, Claim::equal(claim.guard, terms[a].args[0], terms[b].args[0]), efforts);
        }
        if terms[a].width == 1 {
            let differ = terms.xor(a, b);
            claim.guard = terms.and(claim.guard, differ);
        }
        if terms.impossible(claim.guard) {
            return true;
        }
        if self.proved.contains(&claim) {
            return true;
        }
        if !self.solves || self.failed.get(&claim).is_some_and(|&resisted| resisted >= efforts[0]) {
            return false;
        }
        let holds = chooses_alike(terms, claim) || self.is_plausible(terms, claim) && self.solve(terms, claim, efforts);
        if holds {
            self.proved.insert(claim);
        } else {
            self.failed.insert(claim, efforts[0]);
        }
        holds
    }

    /// Whether no sample refutes `claim`.
    fn is_plausible(&mut self, terms: &Terms, Claim { guard, sides }: Claim) -> bool {
        let [guard, a, b] = [guard, sides[0], sides[1]].map(|term| self.sampler.sample(terms, term));
        (0..guard.len()).all(|point| guard[point] == 0 || a[point] == b[point])
    }

    fn solve(&mut self, terms: &mut Terms, claim: Claim, efforts: [Effort; 2]) -> bool {
        let mut premises = vec![claim.guard];
        for any in terms.any_atoms(claim.guard) {
            let contradiction = terms.and_not(terms[any].args[0], any);
            premises.push(terms.not(contradiction));
        }
        let mut asked = 0;
        for window in WINDOWS {
            let premises = if window.guarded { &premises[..] } else { &[] };
            let open = open_terms(terms, premises, claim.sides, window);
            if open.len() == std::mem::replace(&mut asked, open.len())
                && premises.iter().all(|&term| term == Term::TRUE)
            {
                continue;
            }
            for floats in [Floats::Opaque, Floats::Exact] {
                let query = Query::new(terms, premises, claim.sides, floats, |term| open.contains(&term));
                let effort = efforts[usize::from(window.shared_depth > 0)];
                match self.solver.decide(&query, effort) {
                    Ok(Answer::Holds) => return true,
                    Ok(Answer::Unknown) => return false,
                    Ok(Answer::Fails) if query.float_count > 0 => {}
                    Ok(Answer::Fails) => break,
                    Err(error) => self.write_error = Some(error),
                }
            }
        }
        false
    }
}

/// Whether both sides choose the same term wherever the guard holds.
fn chooses_alike(terms: &mut Terms, Claim { guard, sides }: Claim) -> bool {
    let choices = terms.choices(sides[0], guard);
    choices.into_iter().all(|(care, mine)| terms.choices(sides[1], care).iter().all(|&(_, theirs)| mine == theirs))
}

/// The terms whose definitions a query gets: newest first, those of one side only, and a little of the rest.
fn open_terms(terms: &Terms, premises: &[Term], sides: [Term; 2], window: Window) -> FxHashSet<Term> {
    const SHARED: u8 = 0b11;
    // For each term reached, the sides that lead to it, and how far it may be opened if they both do.
    let mut reached: FxHashMap<Term, (u8, u8)> = FxHashMap::default();
    let mut newest = BinaryHeap::new();
    let mut reach = |newest: &mut BinaryHeap<Term>, term: Term, from: u8, depth: u8| {
        let entry = reached.entry(term).or_insert_with(|| {
            newest.push(term);
            (0, 0)
        });
        *entry = (entry.0 | from, entry.1.max(depth));
        *entry
    };
    for (term, from) in
        [(sides[0], 0b01), (sides[1], 0b10)].into_iter().chain(premises.iter().map(|&term| (term, SHARED)))
    {
        reach(&mut newest, term, from, window.shared_depth);
    }
    let mut open = FxHashSet::default();
    while let Some(term) = newest.pop()
        && open.len() < window.terms
    {
        let (from, depth) = reach(&mut newest, term, 0, 0);
        let only_rearranges = matches!(
            terms[term].kind,
            Kind::Branch | Kind::Apply(Operator::Concat | Operator::Extract(_) | Operator::SignExtend | Operator::Not)
        );
        let is_free = from != SHARED || only_rearranges;
        if terms.is_lane_wise(term) && (is_free || depth > 0) {
            open.insert(term);
            for &arg in &terms[term].args {
                reach(&mut newest, arg, from, if is_free { depth } else { depth - 1 });
            }
        }
    }
    open
}
