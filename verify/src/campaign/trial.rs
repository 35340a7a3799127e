//! The mutant trial: pass outputs with a fault put in must never be proved.

use std::collections::BTreeMap;
use std::fmt;

use gcn_tv_checker::mutants::{Mutant, Outcome, judge, judge_selection, mutate};
use gcn_tv_checker::{IrFunction, Options, check, check_selection};
use gcn_tv_generator::{Dice, Profile, generate, targets};
use gcn_tv_mir::{Dialect, Function};
use gcn_tv_optimizer::{Pass, Stats};

/// What came of the mutants so far.
#[derive(Default)]
pub struct Tally {
    counts: BTreeMap<&'static str, BTreeMap<Outcome, usize>>,
    /// Each input with a wrong output that was proved.
    pub false_proofs: Vec<(Function, Mutant)>,
}

/// A generated function, and what one of our passes makes of it.
pub fn generated_pair(dice: &mut Dice) -> Option<[Function; 2]> {
    let pass = dice.pick(&Pass::all().collect::<Vec<_>>());
    let target = dice.pick(&targets(Dialect::default()));
    let before = generate(dice, Profile::for_pass(pass.name()), target, Dialect::default());
    let mut after = before.clone();
    pass.run(&mut after, &mut Stats::default()).ok()?;
    Some([before, after])
}

impl Tally {
    /// Tries `count` mutants of `after`. None is tried unless `after` itself is proved, since they would prove nothing.
    pub fn of([before, after]: &[Function; 2], count: usize, dice: &mut Dice, options: &Options) -> Self {
        let count = if check(before, after, options).verdict.is_right() { count } else { 0 };
        Self::judged([before, after], count, dice, |mutant| judge(before, mutant, options))
    }

    /// The same for code that was selected for the IR in its own file.
    pub fn of_selection(after: &Function, count: usize, dice: &mut Dice, options: &Options) -> Self {
        let Some((module, _)) = after.ir() else { return Self::default() };
        let before = IrFunction::new(module.clone(), &after.name, after.target);
        let count = if check_selection(&before, after, options).verdict.is_right() { count } else { 0 };
        Self::judged([after; 2], count, dice, |mutant| judge_selection(&before, mutant, options))
    }

    fn judged(
        [before, after]: [&Function; 2],
        count: usize,
        dice: &mut Dice,
        judge: impl Fn(&Function) -> Outcome,
    ) -> Self {
        let mut tally = Self::default();
        for mutant in (0..4 * count).filter_map(|_| mutate(after, dice.bits())).take(count) {
            let outcome = judge(&mutant.function);
            *tally.counts.entry(mutant.kind).or_default().entry(outcome).or_default() += 1;
            if outcome == Outcome::FalselyProved {
                tally.false_proofs.push((before.clone(), mutant));
            }
        }
        tally
    }

    /// Adds the mutants of another tally.
    pub fn add(&mut self, other: Self) {
        for (kind, counts) in other.counts {
            for (outcome, count) in counts {
                *self.counts.entry(kind).or_default().entry(outcome).or_default() += count;
            }
        }
        self.false_proofs.extend(other.false_proofs);
    }

    fn total(&self, outcome: Outcome) -> usize {
        self.counts.values().filter_map(|counts| counts.get(&outcome)).sum()
    }

    /// The mutants that are wrong for certain, and on which the proof came to an end.
    pub fn decided(&self) -> usize {
        self.total(Outcome::Refused) + self.total(Outcome::FalselyProved)
    }
}

/// A Markdown table by kind of fault.
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Outcome::{FalselyProved, Illegal, Refused, TimedOut, Unseen};
        let mut row = |title: &str, cell: &dyn Fn(Outcome) -> String| {
            let cells =
                [Illegal, Unseen, TimedOut, Refused, FalselyProved].map(|outcome| format!("{:>9}", cell(outcome)));
            writeln!(f, "| {title:26} | {} |", cells.join(" | "))
        };
        row("fault", &|outcome| outcome.to_string())?;
        row(&"-".repeat(26), &|_| "--------:".into())?;
        for (kind, counts) in &self.counts {
            row(kind, &|outcome| counts.get(&outcome).unwrap_or(&0).to_string())?;
        }
        row("all", &|outcome| self.total(outcome).to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_wrong_mutant_is_proved() {
        let (mut tally, mut options) = (Tally::default(), Options::default());
        options.time_limit = std::time::Duration::from_secs(2);
        for seed in 0..25 {
            let dice = &mut Dice::seeded(seed);
            if let Some(pair) = generated_pair(dice) {
                tally.add(Tally::of(&pair, 12, dice, &options));
            }
        }
        if let Some((before, mutant)) = tally.false_proofs.first() {
            panic!("{}:\n{}\nis proved to refine\n{}", mutant.kind, mutant.function.body(), before.body());
        }
        assert!(tally.decided() >= 30, "too few mutants were wrong:\n{tally}");
    }
}
