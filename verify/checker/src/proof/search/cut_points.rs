//! Suggests which result of the output a result of the input may equal.

use std::collections::BTreeMap;

use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::term::{Kind, Name, Sample, Scope, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use super::leader::Lead;
use crate::proof::names::{NamedLoad, Offer};
use crate::proof::prover::Prover;

/// How many results with the same sample are looked at, on either side of the cursor.
const NEARBY: usize = 8;

/// How many terms of two rare conditions are searched for what they have in common.
const MAX_UNSHARED: usize = 80;

/// The output's results, ready to be searched.
pub(super) struct CutPoints<'a> {
    results: &'a [Offer],
    /// Where each term first is among them.
    positions: FxHashMap<Term, usize>,
    by_sample: FxHashMap<(u8, Sample), Vec<usize>>,
    /// Its loads, by the samples of their addresses.
    sources: FxHashMap<(u8, Sample), Vec<&'a NamedLoad>>,
    /// The position of the latest result that the input has met.
    cursor: usize,
    met: FxHashSet<Term>,
    /// For each value of a lane that the output makes a scalar of: that scalar, and the lanes that it is taken from.
    gathered: Option<FxHashMap<Term, Vec<(Term, Term)>>>,
}

impl<'a> CutPoints<'a> {
    pub fn new(terms: &Terms, prover: &mut Prover, lead: &'a Lead) -> Self {
        let (mut positions, mut by_sample) = (FxHashMap::default(), FxHashMap::<_, Vec<usize>>::default());
        for (position, &Offer { value: term, .. }) in lead.results.iter().enumerate() {
            if terms.as_constant(term).is_none() && *positions.entry(term).or_insert(position) == position {
                by_sample.entry((terms[term].width, prover.sampler.sample(terms, term))).or_default().push(position);
            }
        }
        let mut sources = FxHashMap::<_, Vec<_>>::default();
        for load in &lead.names.loads {
            let address = load.piece.location.address;
            sources.entry((terms[address].width, prover.sampler.sample(terms, address))).or_default().push(load);
        }
        Self {
            results: &lead.results,
            positions,
            by_sample,
            sources,
            cursor: 0,
            met: FxHashSet::default(),
            gathered: None,
        }
    }

    pub fn has(&self, term: Term) -> bool {
        self.positions.contains_key(&term)
    }

    /// The address of the output's load that most likely is one from `address` after so many `writers`.
    pub fn source_like(&self, terms: &Terms, prover: &mut Prover, address: Term, writers: usize) -> Option<Offer> {
        let alike = self.sources.get(&(terms[address].width, prover.sampler.sample(terms, address)))?;
        let (earlier, later) = alike.split_at(alike.partition_point(|load| load.writers < writers));
        let near = earlier.iter().rev().take(NEARBY).chain(later.iter().take(NEARBY));
        let load = near.min_by_key(|load| (load.writers.abs_diff(writers), load.piece.location.address != address))?;
        Some(Offer { value: load.piece.location.address, scope: load.piece.scope })
    }

    /// Notes that the input has `term`, and says whether the output does.
    pub fn meet(&mut self, term: Term) -> bool {
        let Some(&position) = self.positions.get(&term) else { return false };
        if self.met.insert(term) {
            self.cursor = position;
        }
        true
    }

    /// The scalars that the output makes of `own`, each with the lanes that it looks at.
    pub fn gathered(&mut self, terms: &mut Terms, own: Term) -> &[(Term, Term)] {
        let gathered = self.gathered.get_or_insert_with(|| {
            let mut gathered = FxHashMap::<_, Vec<_>>::default();
            for &Offer { value, .. } in self.results {
                for (own, lanes) in sources(terms, value) {
                    gathered.entry(own).or_default().push((value, lanes));
                }
            }
            gathered
        });
        gathered.get(&own).map_or(&[], Vec::as_slice)
    }

    /// What `result` may equal, likeliest first: results that the input has not met, then the nearest, then a constant.
    pub fn candidates(&self, terms: &mut Terms, prover: &mut Prover, result: Term) -> Vec<Offer> {
        let (width, sample) = (terms[result].width, prover.sampler.sample(terms, result));
        let all = self.by_sample.get(&(width, sample)).map_or(&[][..], Vec::as_slice);
        let middle = all.partition_point(|&position| position <= self.cursor);
        let mut near = all[middle.saturating_sub(NEARBY)..all.len().min(middle + NEARBY)].to_vec();
        let is_met = |position: usize| self.met.contains(&self.results[position].value);
        // Samples that hardly vary say little, so there the terms must also look related.
        let values: FxHashSet<u64> = sample.into_iter().collect();
        if values.len() <= 2 {
            let mine = top(terms, result);
            near.retain(|&position| {
                let theirs = self.results[position].value;
                !is_met(position)
                    && top(terms, theirs).iter().any(|term| mine.contains(term))
                    && (values.len() > 1 || have_same_sources(terms, [result, theirs]))
            });
        }
        near.sort_by_key(|&position| (is_met(position), position.abs_diff(self.cursor + 1)));
        let constant =
            (values.len() == 1).then(|| Offer { value: terms.constant(width, sample[0]), scope: Scope::default() });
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

/// Whether all that either of two terms is made of comes, within a few operations, from terms that both use.
fn have_same_sources(terms: &Terms, sides: [Term; 2]) -> bool {
    const BOTH: u8 = 0b11;
    let mut pending = BTreeMap::from([(sides[0], 0b01), (sides[1], 0b10)]);
    for _ in 0..MAX_UNSHARED {
        let Some((term, users)) = pending.pop_last() else { return true };
        let args = &terms[term].args;
        if users != BOTH && terms.as_constant(term).is_none() {
            if terms.name(term).is_some_and(|it| !matches!(it, Name::Core(..) | Name::Loosened(_))) {
                return false;
            }
            args.iter().for_each(|&arg| *pending.entry(arg).or_default() |= users);
        }
    }
    false
}

/// The values of a lane that `scalar` may be taken from, each with its lanes: by a read of the first of them, or by a test
/// of whether any of them meets a condition.
fn sources(terms: &mut Terms, scalar: Term) -> Vec<(Term, Term)> {
    if terms[scalar].per_lane {
        return Vec::new();
    }
    if terms[scalar].width > 1 {
        return read_from(terms, scalar).into_iter().collect();
    }
    let mut found = Vec::new();
    for any in terms.any_atoms(scalar) {
        let condition = terms[any].args[0];
        for atom in terms.atoms(condition, |_| true) {
            if let [lanes, Term::FALSE] | [Term::FALSE, lanes] =
                [true, false].map(|set| terms.cofactor(condition, atom, set))
            {
                found.extend([atom, terms.not(atom)].map(|own| (own, lanes)));
            }
        }
    }
    found
}

/// What `scalar` is the first lane's value of, and among which lanes.
fn read_from(terms: &mut Terms, scalar: Term) -> Option<(Term, Term)> {
    let mut args = terms[scalar].args.clone();
    match terms[scalar].kind {
        Kind::AtLane => {
            let index = terms.cone(&[args[1]], |part| !terms[part].per_lane && terms[part].width > 1);
            let mask = index.into_iter().rev().find(|&part| matches!(terms[part].kind, Kind::Ballot { .. }))?;
            Some((args[0], terms[mask].args[0]))
        }
        Kind::Apply(Operator::Concat | Operator::Extract(_) | Operator::SignExtend) => {
            let mut lanes = None;
            for arg in &mut args {
                if let Some((own, among)) = read_from(terms, *arg) {
                    (*arg, lanes) = (own, Some(among));
                }
            }
            lanes.map(|lanes| (terms.with_args(scalar, &args), lanes))
        }
        _ => None,
    }
}
