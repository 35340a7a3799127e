//! Corrupts witnesses, for the tests and the fuzzing of the kernel. No check uses this.

use std::time::Instant;

use fastrand::Rng;
use gcn_tv_mir::Function;
use gcn_tv_semantics::symbolic::{self, Exec, Held};
use gcn_tv_semantics::term::{Term, Terms};

use super::{Guesses, Kernel, Leader, Lessons, Pair, Problem, Prover, Search, Shape, Strategy, Witness};
use crate::lowering::Agreement;
use crate::mir_side::{MirDescriptions, MirSide};
use crate::proof::names::Offer;
use crate::proof::witness::{Choice, Cut, Loosening, Variable};
use crate::solver::Solver;

/// Changes witnesses, with the terms of the two runs as its material.
struct Forger {
    rng: Rng,
    /// The results of the output's run, in order.
    results: Vec<Offer>,
}

impl Forger {
    fn term_like(&mut self, terms: &Terms, model: Term) -> Term {
        let alike: Vec<Term> = self
            .results
            .iter()
            .map(|result| result.value)
            .filter(|&it| terms[it].width == terms[model].width)
            .collect();
        self.rng.choice(alike).unwrap_or(model)
    }

    fn corrupt(&mut self, terms: &Terms, witness: &mut Witness) {
        let Witness { narrows, invariants, answers } = witness;
        let number = self.rng.usize(..self.results.len());
        let result = self.results[number];
        match self.rng.u8(..11) {
            0 => *narrows = !*narrows,
            // Every result of the input is the output's, from some point on.
            1 => {
                answers.cuts = (number..self.results.len()).map(|at| (at, Cut::Equal(self.results[at].value))).collect()
            }
            2 => {
                let lanes = self.term_like(terms, Term::TRUE);
                answers.cuts =
                    vec![(number, Cut::Uniform { own: result.value, lanes }), (number, Cut::Equal(result.value))];
            }
            3 => answers.loads.iter_mut().for_each(|load| *load = Some(self.rng.usize(..3))),
            4 => answers.choices.fill(Choice::Output(result)),
            5 => {
                let follows = Some((self.rng.u64(..), Term::TRUE));
                answers.loosenings.fill(Loosening { clears: self.rng.bool(), equal: Some(result.value), follows });
            }
            6 => {
                let exec = self.rng.choice([Exec::Steady, Exec::Draining, Exec::Shrinking, Exec::Free]).unwrap();
                invariants.exec.values_mut().for_each(|old| *old = exec);
            }
            7 => invariants.places.after.clone_from(&invariants.places.before),
            8 => {
                let places = if self.rng.bool() { &mut invariants.places.before } else { &mut invariants.places.after };
                let index = self.rng.usize(..places.len().max(1));
                let held = self.rng.choice([Held::UNDEFINED, Held::known(result.value)]).unwrap();
                places.values_mut().skip(index).take(1).for_each(|place| *place = held);
            }
            9 => (invariants.places, invariants.overrun) = Default::default(),
            _ => {
                for (&term, variable) in &mut invariants.variables {
                    *variable = Variable { first: variable.first, next: self.term_like(terms, term) };
                }
            }
        }
    }
}

/// Offers the kernel `count` witnesses that `output` refines `input`, most of them corrupted, and returns the first that
/// it accepts. It is an error if there is no witness to start from, or if time or terms run out.
pub fn accepted_forgery(
    [input, output]: [&Function; 2],
    seed: u64,
    count: u64,
    deadline: Instant,
) -> Result<Option<String>, &'static str> {
    let [of_input, of_output] =
        Agreement::new(input, output, &Default::default()).programs().map_err(|_| "the pair is not modelled")?;
    let sources = [input, output].map(MirSide::new);
    let (before, after) = (sources[0].with(&of_input), sources[1].with(&of_output));
    let descriptions = [input, output].map(|function| MirDescriptions::new(input, function));
    let kernels = [(before, &descriptions[0]), (after, &descriptions[1])].map(|(after, descriptions)| {
        let kernel = Kernel::new(Problem { sides: Pair { before, after }, descriptions }, &Shape::default());
        kernel.ok().filter(|kernel| kernel.count_loops().is_ok())
    });
    let [Some(of_itself), Some(kernel)] = kernels else { return Err("the loops do not correspond") };
    let mut terms = Terms::new(before.program.wave_size, Some(deadline));
    let mut prover = Prover::new(Solver { deadline, folder: None });

    // A witness that the input refines itself is nearly one for the output.
    let proposed = [&of_itself, &kernel].map(|kernel| {
        let guesses = &mut Guesses::new(Strategy::SOLVER, Lessons::default());
        Search::new(kernel).propose(&mut terms, &mut prover, Strategy::SOLVER, guesses)
    });
    let [Some(true_witness), Some(best_effort)] = proposed else { return Err("the search has no witness") };
    of_itself.check(&mut terms, &mut prover, &true_witness).map_err(|_| "the input is not shown to refine itself")?;

    let mut guesses = Guesses::default();
    let mut leader = Leader::new(Pair { before, after }, Strategy::SOLVER, &mut guesses);
    symbolic::run(&mut terms, after.program, &kernel.plans().after, &mut leader);
    let mut forger = Forger { rng: Rng::new(), results: leader.into_lead().results };
    if forger.results.is_empty() {
        return Err("the output computes nothing");
    }
    for number in 0..count {
        forger.rng.seed(seed.wrapping_add(number));
        let mut witness = if number % 2 == 0 { true_witness.clone() } else { best_effort.clone() };
        (0..number / 2 % 4).for_each(|_| forger.corrupt(&terms, &mut witness));
        let is_accepted = kernel.check(&mut terms, &mut prover, &witness).is_ok();
        if terms.exhausted() || prover.solver.is_late() {
            return Err("time or terms ran out");
        }
        if is_accepted {
            return Ok(Some(format!("{witness:?}")));
        }
    }
    Ok(None)
}
