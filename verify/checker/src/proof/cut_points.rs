//! Suggests which result of the output a result of the input may equal.

use gcn_tv_semantics::term::{Sample, Scope, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use super::leader::Lead;
use super::prover::Prover;

/// How many results with the same sample are looked at, on either side of the cursor.
const NEARBY: usize = 8;

/// The output's results, ready to be searched.
pub(super) struct CutPoints<'a> {
    results: &'a [(Term, Scope)],
    /// Where each term first is among them.
    positions: FxHashMap<Term, usize>,
    by_sample: FxHashMap<(u8, Sample), Vec<usize>>,
    /// The position of the latest result that the input has met.
    cursor: usize,
    met: FxHashSet<Term>,
}

impl<'a> CutPoints<'a> {
    pub fn new(terms: &Terms, prover: &mut Prover, lead: &'a Lead) -> Self {
        let (mut positions, mut by_sample) = (FxHashMap::default(), FxHashMap::<_, Vec<usize>>::default());
        for (position, &(term, _)) in lead.results.iter().enumerate() {
            if terms.as_constant(term).is_none() && *positions.entry(term).or_insert(position) == position {
                by_sample.entry((terms[term].width, prover.sampler.sample(terms, term))).or_default().push(position);
            }
        }
        Self { results: &lead.results, positions, by_sample, cursor: 0, met: FxHashSet::default() }
    }

    pub fn has(&self, term: Term) -> bool {
        self.positions.contains_key(&term)
    }

    /// Notes that the input has `term`, and says whether the output does.
    pub fn meet(&mut self, term: Term) -> bool {
        let Some(&position) = self.positions.get(&term) else { return false };
        if self.met.insert(term) {
            self.cursor = position;
        }
        true
    }

    /// What `result` may equal, likeliest first: results that the input has not met, then the nearest, then a constant.
    pub fn candidates(&self, terms: &mut Terms, prover: &mut Prover, result: Term) -> Vec<(Term, Scope)> {
        let (width, sample) = (terms[result].width, prover.sampler.sample(terms, result));
        let all = self.by_sample.get(&(width, sample)).map_or(&[][..], Vec::as_slice);
        let middle = all.partition_point(|&position| position <= self.cursor);
        let mut near = all[middle.saturating_sub(NEARBY)..all.len().min(middle + NEARBY)].to_vec();
        let is_met = |position: usize| self.met.contains(&self.results[position].0);
        // Samples that hardly vary say little, so there the terms must also look related.
        let values: FxHashSet<u64> = sample.into_iter().collect();
        if values.len() <= 2 {
            let mine = top(terms, result);
            near.retain(|&position| {
                !is_met(position) && top(terms, self.results[position].0).iter().any(|term| mine.contains(term))
            });
        }
        near.sort_by_key(|&position| (is_met(position), position.abs_diff(self.cursor + 1)));
        let constant = (values.len() == 1).then(|| (terms.constant(width, sample[0]), Scope::default()));
        near.into_iter().map(|position| self.results[position]).chain(constant.filter(|_| width > 1)).collect()
    }
}

/// The terms, other than constants, within a few operations of `root`.
fn top(terms: &Terms, root: Term) -> Vec<Term> {
    let mut found = vec![root];
    let mut next = 0;
    while next < found.len().min(6) {
        let args = terms[found[next]].args.iter().copied();
        found.extend(args.filter(|&arg| terms.as_constant(arg).is_none()));
        next += 1;
    }
    found
}
