//! Suggests which term of the output a result of the input may equal in real numbers.
//!
//! Each term that is no arithmetic gets a made-up value, and the others theirs from those. Terms with nearly the same
//! value are worth a check.

use gcn_tv_semantics::concrete::mix;
use gcn_tv_semantics::float::Format;
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::symbolic::Relaxed;
use gcn_tv_semantics::term::{Name, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use super::leader::Lead;
use crate::proof::reals::Reals;

/// A value beyond these bounds has lost too much to cancellation or overflow, and is made up anew.
const USUAL: std::ops::Range<f64> = 1e-100..1e100;

/// By how many units in the last place two values may differ.
const TOLERANCE: f64 = 32.0;

/// How many of the terms with nearly the same value are looked at.
const NEARBY: usize = 32;

/// How many of them are suggested.
const CANDIDATES: usize = 3;

/// The output's numbers of one format.
pub(super) struct Numbers {
    reals: Reals<'static>,
    values: FxHashMap<Term, f64>,
    /// Its terms, by the magnitudes of their values.
    sorted: Vec<(f64, Term)>,
    /// Those that only arithmetic uses. The input can do without them.
    inner: FxHashSet<Term>,
}

impl Numbers {
    pub fn new(terms: &mut Terms, lead: &Lead, format: Format) -> Self {
        let (values, sorted, inner) = Default::default();
        let mut numbers = Self { reals: Reals { format, input: None }, values, sorted, inner };
        let parts = lead.parts(terms);
        // The test of a flag uses a number, but only for the flag's sake.
        let mut used: FxHashSet<Term> = lead.computed.iter().copied().collect();
        lead.loosened.values().flatten().for_each(|(_, test)| _ = used.remove(test));
        let mut outer = FxHashSet::default();
        for &term in parts.iter().rev() {
            let definition = numbers.reals.definition(terms, term).filter(|_| used.contains(&term));
            match definition {
                // A nest of minima and maxima is defined by a term that the output lacks.
                Some(definition) if definition.variables().all(|it| parts.binary_search(&it).is_ok()) => {
                    numbers.inner.extend(definition.variables());
                    used.extend(definition.variables());
                }
                _ if used.contains(&term) => {
                    let is_flagged = matches!(terms.name(term), Some(Name::Loosened(_)));
                    let sources = &terms[term].args[..if is_flagged { 1 } else { terms[term].args.len() }];
                    outer.extend(sources.iter().copied());
                    used.extend(sources);
                }
                _ => {}
            }
        }
        numbers.inner.retain(|term| !outer.contains(term));
        for term in parts {
            if terms[term].width == format.width() && used.contains(&term) && terms.as_constant(term).is_none() {
                let value = numbers.value(terms, term);
                numbers.sorted.push((value.abs(), term));
            }
        }
        numbers.sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        numbers
    }

    fn value(&mut self, terms: &mut Terms, term: Term) -> f64 {
        let mut pending = vec![term];
        while let Some(&term) = pending.last() {
            let definition = (!self.values.contains_key(&term)).then(|| self.reals.definition(terms, term)).flatten();
            let count = pending.len();
            pending.extend(definition.iter().flat_map(|it| it.variables()).filter(|it| !self.values.contains_key(it)));
            if pending.len() == count {
                let power = |term: Term, power: i8| match self.values[&term] {
                    value if terms[term].width == 1 => {
                        if power > 0 {
                            value - 0.5
                        } else {
                            1.5 - value
                        }
                    }
                    value => value.powi(power.into()),
                };
                let computed =
                    definition.map(|it| it.evaluate(power)).filter(|it| *it == 0.0 || USUAL.contains(&it.abs()));
                let made_up = 0.5 + (mix(term.index() as u64, 0) >> 11) as f64 / (1u64 << 53) as f64;
                self.values.entry(term).or_insert(computed.unwrap_or(made_up));
                pending.pop();
            }
        }
        self.values[&term]
    }

    /// What `result` may equal, likeliest first: what the output has on the same path and uses as it is, then what it computes last.
    pub fn candidates(
        &mut self,
        terms: &mut Terms,
        lead: &Lead,
        Relaxed { value: result, care, .. }: Relaxed,
    ) -> Vec<Term> {
        let (value, format) = (self.value(terms, result), self.reals.format);
        if value == 0.0 {
            let zeros = self.sorted.iter().take_while(|it| it.0 == 0.0).map(|it| it.1);
            let mut zeros: Vec<_> = zeros.filter(|it| !self.inner.contains(it)).take(NEARBY).collect();
            zeros.push(terms.constant(format.width(), 0));
            return zeros;
        }
        let tolerance = value.abs() * (TOLERANCE * 0.5f64.powi(format.fraction_width().into())).max(1e-9);
        let [start, end] = [-tolerance, tolerance].map(|by| self.sorted.partition_point(|it| it.0 < value.abs() + by));
        let mut near = self.sorted[start..end].to_vec();
        let distance = |it: &(f64, Term)| ((it.0 / value.abs() - 1.0).abs() * 1e11) as u64;
        near.sort_by_key(distance);
        near.truncate(NEARBY);
        let is_negated = |term: &Term| (self.values[term] < 0.0) != (value < 0.0);
        let mut is_elsewhere = |term: &Term| lead.places.get(term).is_none_or(|&place| !terms.implies(care, place));
        near.sort_by_cached_key(|it| {
            (is_elsewhere(&it.1), self.inner.contains(&it.1), distance(it), is_negated(&it.1), std::cmp::Reverse(it.1))
        });
        let sign = terms.constant(format.width(), format.sign());
        // An operation may change nothing, and the output may not even have its source as a result.
        let source = terms[result].args.iter().copied().find(|it| self.values.get(it) == Some(&value));
        let signed = |(_, term)| if is_negated(&term) { terms.binary(Operator::Xor, term, sign) } else { term };
        near.into_iter().map(signed).take(CANDIDATES).chain(source).collect()
    }
}
