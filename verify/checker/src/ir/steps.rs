//! The steps of a check from IR: a few runs, the proof, and many runs if that fails.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::time::Instant;

use gcn_tv_mir::{Function, VRegInfo};
use gcn_tv_semantics::lower::{Interface, Reading};
use gcn_tv_semantics::program::Program;
use gcn_tv_semantics::translate::Translation;

use super::contents::has_no_poison_in_variables;
use super::side::IrSide;
use super::{lowered, views};
use crate::mir_side::MirDescriptions;
use crate::proof::{self, Budget, Gap};
use crate::refute::{Effort, Search};
use crate::side::{Facts, Side, Source};
use crate::{Assumption, Options, Remark, Runs, Verdict, Version, conventions, observed, unproved};

/// The most dwords of all values of a function that is run, and of one that is proved. They keep a check below 1 GB.
const MAX_DWORDS: u32 = 200_000;
const MAX_PROVED_DWORDS: u32 = 80_000;

/// An input of IR, and an output of either kind.
pub(super) struct Check<'a> {
    pub input: &'a Translation,
    pub source: &'a IrSide<'a>,
    pub output: &'a Function,
    pub theirs: (&'a Facts, &'a dyn Source),
    /// What rules a proof out.
    pub obstacle: Option<String>,
    pub is_ir: bool,
    /// Whether arithmetic with all fast-math flags may be rearranged.
    pub relaxes: bool,
}

impl Check<'_> {
    fn sides<'p>(&'p self, [before, after]: [&'p Program; 2]) -> [Side<'p>; 2] {
        [self.source.with(before), Side { program: after, facts: self.theirs.0, source: self.theirs.1 }]
    }

    pub fn decide(
        &self,
        options: &Options,
        start: Instant,
        mut assumptions: BTreeSet<Assumption>,
    ) -> Result<Verdict, Remark> {
        let sizes = [&self.input.function, self.output].map(dwords_of_values);
        if let Some((_, side)) = sizes.into_iter().zip([Version::Before, Version::After]).find(|it| it.0 > MAX_DWORDS) {
            return Err(Remark::new(format!("a function whose values take more than {MAX_DWORDS} dwords"), side, 0));
        }
        let for_runs = |function, reading, side| {
            lowered(function, reading, Interface::default(), side).map(|it| views::for_runs(it, self.input.is_one_wave))
        };
        let usual = for_runs(&self.input.function, Reading::Usual, Version::Before)?;
        let freest = LazyCell::new(|| for_runs(&self.input.function, Reading::Freest, Version::Before).ok());
        let freest = || Some(self.source.with(freest.as_ref()?));
        let output = for_runs(self.output, Reading::Spoilt, Version::After)?;
        // A proof starts by lowering both again, which cannot be interrupted.
        let preparation = start.elapsed();
        let (end, [scout, after]) = (options.deadline(start), self.sides([&usual, &output]));
        let mut search = Search::new(scout, after, options.seed, end).scouting_for(&freest);
        search.doubt(
            views::makes_up_other_values([&usual, &output]).then_some("the two ask the texture unit in different ways"),
        );
        if options.random_runs
            && let Some(counterexample) = search.run(Effort::quick(scout))
        {
            return Ok(Verdict::Refuted(Box::new(counterexample)));
        }

        // The rest of the time is for the runs that follow a failed proof.
        let deadline = if options.random_runs { end - (end - start) / 3 } else { end };
        let mut gap = match self
            .obstacle
            .clone()
            .or_else(|| {
                sizes.iter().any(|&it| it > MAX_PROVED_DWORDS).then(|| "the function is too large for a proof".into())
            })
            .or_else(|| (Instant::now() + preparation > deadline).then(|| "the time limit was reached".into()))
            .map_or_else(|| self.prove(deadline, options), |reason| Ok(Err(Gap::new(reason))))?
        {
            Ok(used) => {
                assumptions.extend(used);
                assumptions.extend(conventions::has_arithmetic(&output).then_some(Assumption::NanBits));
                return Ok(Verdict::Proved { assumptions, nothing_observed: observed::shows_nothing(&usual) });
            }
            Err(gap) => gap,
        };
        if !options.random_runs {
            return Ok(Verdict::Unproved {
                reason: unproved::reason_of_sides(&gap, [scout, after], std::iter::empty()),
                runs: Runs::default(),
            });
        }
        search.follow(gap.hint.take().unwrap_or_default());
        let found = match (options.only_runs, options.hurries) {
            (true, true) => search.run(Effort::brief(scout)),
            (true, false) | (false, true) => search.run(Effort::moderate(scout)),
            (false, false) => search.explore(options.ambition.testing()),
        };
        if let Some(counterexample) = found {
            return Ok(Verdict::Refuted(Box::new(counterexample)));
        }
        Ok(Verdict::Unproved {
            reason: unproved::reason_of_sides(&gap, [scout, after], search.remarks()),
            runs: search.runs,
        })
    }

    /// Tries the cheapest reading first. It follows poison, or splits accesses into bytes, only if that may help.
    fn prove(&self, deadline: Instant, options: &Options) -> Result<Result<BTreeSet<Assumption>, Gap>, Remark> {
        let descriptions = MirDescriptions::new(&self.input.function, self.output);
        let keeps_lifetimes = self.output.insts().any(|inst| inst.opcode.is(gcn_tv_mir::Traits::LIFETIME));
        let trusts_constants = [&self.input.function, self.output].into_iter().all(has_no_poison_in_variables);
        let lower = |reading, in_bytes| {
            let relaxes = self.relaxes;
            let interface = Interface {
                in_bytes,
                keeps_lifetimes,
                relaxes,
                trusts_alignment: true,
                trusts_constants,
                ..Interface::default()
            };
            let view = |program| views::for_proofs(program, &self.input.entry_facts, self.is_ir);
            let of_output = if self.is_ir { Reading::Compared } else { Reading::Spoilt };
            let before = lowered(&self.input.function, reading, interface, Version::Before)?;
            Ok([before, lowered(self.output, of_output, interface, Version::After)?].map(view))
        };
        let reading = if self.is_ir { Reading::Compared } else { Reading::Chosen };
        let whole = lower(reading, false)?;
        let in_bytes = views::splits_accesses_otherwise(whole.each_ref());
        let may_narrow = !in_bytes && views::loads_less_than_dwords(&whole[1]);
        let later = [may_narrow.then_some((reading, true)), Some((Reading::ChosenWithPoison, in_bytes))];
        let work = options.ambition.work(self.sides(whole.each_ref()), options.time_limit);
        let mut budget = Budget { deadline, work };
        let attempt = |programs: [Program; 2], budget: &mut Budget| {
            proof::prove(self.sides(programs.each_ref()), &descriptions, budget, options)
                .map(proof::Proved::into_assumptions)
        };
        let first = attempt(if in_bytes { lower(reading, true)? } else { whole }, &mut budget);
        for (reading, in_bytes) in
            later.into_iter().flatten().filter(|_| first.is_err() && !self.is_ir && !options.hurries)
        {
            if Instant::now() < deadline
                && budget.work > 0
                && let Ok(assumptions) = attempt(lower(reading, in_bytes)?, &mut budget)
            {
                return Ok(Ok(assumptions));
            }
        }
        Ok(first)
    }
}

fn dwords_of_values(function: &Function) -> u32 {
    let bits = |it: &VRegInfo| it.generic_type().map(|ty| ty.size()).or(it.class.map(|class| class.bits()));
    function.vregs.iter().filter_map(bits).fold(0, |sum, bits| sum.saturating_add(bits.div_ceil(32)))
}
