//! Holds the term rewrites against Z3, and the encoding against the operators' own evaluation.

mod encoding;
mod rewrites;
mod unroll;

use std::time::{Duration, Instant};

use gcn_tv_semantics::concrete::mix;
use gcn_tv_semantics::operator::ones;
use gcn_tv_semantics::term::{Term, Terms};

use super::{Answer, Effort, Precision, Query, Solver};

/// Whether `premises` make the two sides equal, by all their definitions.
fn decide(terms: &Terms, premises: &[Term], sides: [Term; 2]) -> Answer {
    let solver = Solver { deadline: Instant::now() + Duration::from_secs(300), folder: None };
    solver.decide(&Query::new(terms, premises, sides, Precision::Exact, |_| true), Effort::FULL).unwrap()
}

/// A seeded stream of choices.
struct Dice(u64);

impl Dice {
    fn roll(&mut self) -> u64 {
        self.0 += 1;
        mix(self.0, 0)
    }

    fn below(&mut self, bound: usize) -> usize {
        self.roll() as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Bits that are often a corner case.
    fn bits(&mut self, width: u8) -> u64 {
        let (all, position) = (ones(width), self.below(width.into()));
        let choices = [0, 1, all, all >> position, 1 << position, position as u64, width.into(), self.roll()];
        self.pick(&choices) & all
    }
}
