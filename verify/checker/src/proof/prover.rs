//! Decides claims about terms: by their form, then by [`algebra`] or [bit by bit](bits), and only then by the solver.
//!
//! A query starts with just the terms in which the two sides differ, and treats what they share as variables. It is
//! opened further only when that is not enough.

use std::collections::{BTreeSet, BinaryHeap};

use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::term::{Kind, Sampler, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use super::gap::{Claim, Obstacle};
use super::{algebra, bits, trial};
use crate::Assumption;
use crate::solver::{Answer, Effort, MAX_EXACT_PRODUCTS, Precision, Query, Solver};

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

/// How a claim may be decided. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Means {
    /// By the terms being the same, and by decision diagrams.
    #[default]
    Form,
    Algebra,
    Solver,
}

/// How much a claim matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Guess,
    Proof,
}

/// By [`Need`], how much work the solver may spend on queries that it cannot answer. After that it gets only a glance at
/// each, and as much again. A pair that has defeated it once mostly goes on doing so.
const PATIENCE: [u32; 2] = [2 * Effort::SOME.0, Effort::FULL.0];

/// By [`Need`], the most steps that decision diagrams may take for one claim.
const STEPS: [usize; 2] = [30_000, 200_000];

/// Each time that they have taken so many in vain, a guess gets half as many, up to so many times.
const STEP_PATIENCE: usize = 1_000_000;
const MAX_HALVINGS: usize = 4;

/// How many windows they are tried in.
const DEEPENINGS: u8 = 4;

/// What a trial costs for each open term, in steps of the term graph.
const TRIAL_COST: u64 = 4;

/// How many steps of decision diagrams take as long as one of those. A unit of the solver's effort counts as a whole step.
const STEPS_PER_TERM: u64 = 6;

/// What a query that gets an answer is taken to cost.
const ANSWER_COST: u64 = 20_000;

pub(super) struct Prover<'a> {
    pub solver: Solver<'a>,
    pub sampler: Sampler,
    pub means: Means,
    proved: FxHashSet<Claim>,
    /// What each claim has resisted.
    failed: FxHashMap<Claim, (Means, Need)>,
    /// By [`Need`], the work that the solver has spent without an answer.
    wasted: [u32; 2],
    /// The steps of decision diagrams that proved nothing.
    wasted_steps: usize,
    assumptions: BTreeSet<Assumption>,
    write_error: Option<std::io::Error>,
}

impl<'a> Prover<'a> {
    pub fn new(solver: Solver<'a>) -> Self {
        let (sampler, proved, failed, wasted, wasted_steps, assumptions, write_error) = Default::default();
        Self { solver, sampler, means: Means::Form, proved, failed, wasted, wasted_steps, assumptions, write_error }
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
        self.decide(terms, claim, Need::Proof)
    }

    /// Whether `claim`, which is only a guess, is easily proved.
    pub fn confirms(&mut self, terms: &mut Terms, claim: Claim) -> bool {
        self.decide(terms, claim, Need::Guess)
    }

    fn decide(&mut self, terms: &mut Terms, mut claim: Claim, need: Need) -> bool {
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
            return self.decide(terms, Claim::equal(claim.guard, terms[a].args[0], terms[b].args[0]), need);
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
        if self.solver.is_late()
            || terms.exhausted()
            || self.means == Means::Form
            || self.failed.get(&claim).is_some_and(|&resisted| resisted >= (self.means, need))
        {
            return false;
        }
        let holds = chooses_alike(terms, claim) || self.is_plausible(terms, claim) && self.solve(terms, claim, need);
        if holds {
            self.proved.insert(claim);
        } else {
            self.failed.insert(claim, (self.means, need));
        }
        holds
    }

    /// Whether no sample refutes `claim`.
    fn is_plausible(&mut self, terms: &Terms, Claim { guard, sides }: Claim) -> bool {
        let [guard, a, b] = [guard, sides[0], sides[1]].map(|term| self.sampler.sample(terms, term));
        (0..guard.len()).all(|point| guard[point] == 0 || a[point] == b[point])
    }

    fn solve(&mut self, terms: &mut Terms, claim: Claim, need: Need) -> bool {
        let mut premises = vec![claim.guard];
        for any in terms.any_atoms(claim.guard) {
            let contradiction = terms.and_not(terms[any].args[0], any);
            premises.push(terms.not(contradiction));
        }
        let (mut hopeful, mut size, mut has_tried_bits) = (Vec::new(), None, false);
        for window in WINDOWS {
            let used = if window.guarded && claim.guard != Term::TRUE { &premises[..] } else { &[] };
            let open = open_terms(terms, used, claim.sides, window);
            let is_new = size.replace((open.len(), used.len())) != Some((open.len(), used.len()));
            terms.spend(if is_new { TRIAL_COST * open.len() as u64 } else { 0 });
            if is_new && !trial::refutes(terms, used, claim.sides, &open) {
                if hopeful.is_empty() && open.iter().all(|&term| only_moves_bits(terms, term)) {
                    if self.holds_by_diagrams(terms, &premises, claim, window, need) {
                        return true;
                    }
                    has_tried_bits = true;
                }
                if algebra::proves(terms, claim, &open) {
                    return true;
                }
                hopeful.push((window, used, open));
            }
        }
        let Some(&(narrowest, ..)) = hopeful.first() else { return false };
        if !has_tried_bits && self.holds_by_diagrams(terms, &premises, claim, narrowest, need) {
            return true;
        }
        if self.means != Means::Solver {
            return false;
        }
        for (window, premises, open) in hopeful {
            let is_narrow = window.shared_depth == 0;
            for precision in [Precision::Opaque, Precision::Floats, Precision::Exact] {
                let query = Query::new(terms, premises, claim.sides, precision, |term| open.contains(&term));
                match self.ask(terms, &query, need, is_narrow) {
                    Answer::Holds => return true,
                    Answer::Unknown => return false,
                    Answer::Fails if precision == Precision::Floats && query.product_count > MAX_EXACT_PRODUCTS => {
                        break;
                    }
                    // Where more precision changes nothing, the solver remembers its answer.
                    Answer::Fails => {}
                }
            }
        }
        false
    }

    fn holds_by_diagrams(
        &mut self,
        terms: &mut Terms,
        premises: &[Term],
        claim: Claim,
        narrowest: Window,
        need: Need,
    ) -> bool {
        let halvings = if need == Need::Guess { MAX_HALVINGS.min(self.wasted_steps / STEP_PATIENCE) } else { 0 };
        let (holds, taken) = holds_bit_by_bit(terms, premises, claim, narrowest, STEPS[need as usize] >> halvings);
        terms.spend(taken as u64 / STEPS_PER_TERM);
        self.wasted_steps += if holds { 0 } else { taken };
        holds
    }

    fn ask(&mut self, terms: &mut Terms, query: &Query, need: Need, is_narrow: bool) -> Answer {
        let wasted = &mut self.wasted[need as usize];
        let effort = match (*wasted / PATIENCE[need as usize], need, is_narrow) {
            (0, Need::Proof, true) => Effort::FULL,
            (0, Need::Proof, false) | (0, Need::Guess, true) => Effort::SOME,
            (0 | 1, ..) => Effort::GLANCE,
            _ => return Answer::Unknown,
        };
        let effort = effort.min(Effort(terms.allowance().try_into().unwrap_or(u32::MAX).max(1)));
        let answer = self.solver.decide(query, effort).unwrap_or_else(|error| {
            self.write_error = Some(error);
            Answer::Unknown
        });
        terms.spend(if answer == Answer::Unknown { effort.0.into() } else { ANSWER_COST });
        if answer == Answer::Unknown {
            *wasted += effort.0.max(PATIENCE[need as usize] / 8);
        }
        answer
    }
}

/// Opens what the sides share one operation at a time, for as long as the diagrams stay small. The premises are used last,
/// as they seldom matter and often make the diagrams large. Also gives the steps that it took.
fn holds_bit_by_bit(terms: &Terms, premises: &[Term], claim: Claim, narrowest: Window, steps: usize) -> (bool, usize) {
    let (first, mut taken) = (narrowest.shared_depth.div_ceil(3), 0);
    let is_guarded = narrowest.guarded && claim.guard != Term::TRUE;
    let holds = [&[][..]].into_iter().chain(is_guarded.then_some(premises)).any(|premises| {
        let mut outcomes = (first..first + DEEPENINGS).map_while(|shared_depth| {
            let (open, mut left) =
                (open_terms(terms, premises, claim.sides, Window { shared_depth, ..WINDOWS[1] }), steps);
            let outcome = bits::proves(terms, premises, claim.sides, &open, &mut left);
            taken += steps - left;
            outcome
        });
        outcomes.any(|holds| holds)
    });
    (holds, taken)
}

/// Whether a term is of those that decision diagrams suit better than polynomials.
fn only_moves_bits(terms: &Terms, term: Term) -> bool {
    use Operator::{And, Concat, Extract, Not, Or, Xor};
    matches!(terms[term].kind, Kind::Constant(_) | Kind::Apply(Not | And | Or | Xor | Extract(_) | Concat))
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
