//! One form for the nests of minima, maxima, medians and clamps that are equal on numbers.
//!
//! Such a nest is a *core* between two constants. The core is a term, or the maximum of a set of terms, or the negation of
//! either. So a minimum is the negated maximum of negations, and neither order nor grouping matters.

use gcn_tv_semantics::float::{FloatFunction, FloatOperator};
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::term::{Kind, Name, Term, Terms, Unknown};

use super::Reals;

/// The most terms of one nest.
const MAX_TERMS: usize = 200;

const MAXIMUM: Name = Name::Numbered("maximum", 0);

/// A core, but at least `low` and at most `high`. A constant has no core.
#[derive(Clone, Copy)]
struct Bounded {
    core: Option<Term>,
    low: f64,
    high: f64,
}

struct Nest<'a> {
    reals: Reals<'a>,
    terms: &'a mut Terms,
    /// The terms that have been taken in, of which none is a NaN unless a core is.
    parts: Vec<Term>,
}

/// The one term for all nests that equal `term`, if it is one.
pub(super) fn canonical(reals: Reals, terms: &mut Terms, term: Term) -> Option<Term> {
    let mut nest = Nest { reals, terms, parts: Vec::new() };
    let bounded = nest.open(term)?;
    Some(nest.term_of(bounded))
}

impl Nest<'_> {
    fn bounded(&mut self, term: Term) -> Bounded {
        self.parts.push(term);
        if let Some(value) = self.reals.number(self.terms, term) {
            return Bounded { core: None, low: value, high: value };
        }
        let may_open = self.parts.len() < MAX_TERMS && !self.reals.is_exact(term);
        let opened = may_open.then(|| match self.terms.before_negation(term) {
            Some(plain) => {
                let plain = self.bounded(plain);
                Some(self.negated(plain))
            }
            None => self.reals.before_flag(self.terms, term).map(|it| self.bounded(it)).or_else(|| self.open(term)),
        });
        opened.flatten().unwrap_or(Bounded { core: Some(term), low: f64::NEG_INFINITY, high: f64::INFINITY })
    }

    fn open(&mut self, term: Term) -> Option<Bounded> {
        let args = self.terms[term].args.clone();
        if let Some([condition, then, otherwise]) = self.terms.as_applied(term, Operator::Select) {
            return self.if_numbers(condition, then, otherwise);
        }
        let Kind::Apply(Operator::Float(FloatOperator { function, format })) = self.terms[term].kind else {
            return None;
        };
        (format == self.reals.format && self.reals.allows(self.terms, *args.last()?)).then_some(())?;
        Some(match function {
            FloatFunction::Max => {
                let [a, b] = [0, 1].map(|at| self.bounded(args[at]));
                self.maximum(a, b)
            }
            FloatFunction::Min => {
                let [a, b] = [0, 1].map(|at| self.bounded(args[at])).map(|it| self.negated(it));
                let maximum = self.maximum(a, b);
                self.negated(maximum)
            }
            FloatFunction::Clamp => {
                let Bounded { core, low, high } = self.bounded(args[0]);
                Bounded { core, low: low.clamp(0.0, 1.0), high: high.clamp(0.0, 1.0) }
            }
            _ => return None,
        })
    }

    /// `then`, if `condition` holds whenever its parts are numbers, as in a median. Both arms must be nests of those parts,
    /// so that a NaN among them breaks a flag whichever is taken.
    fn if_numbers(&mut self, mut condition: Term, then: Term, otherwise: Term) -> Option<Bounded> {
        let format = self.reals.format;
        let equal = Operator::Float(FloatOperator { function: FloatFunction::Equal, format });
        let mut tested = Vec::new();
        for atom in self.terms.atoms(condition, |_| true) {
            let [number, _, _] = self.terms.as_applied(atom, equal).filter(|[a, b, _]| a == b)?;
            tested.push(number);
            condition = self.terms.cofactor(condition, atom, true);
        }
        (condition == Term::TRUE).then_some(())?;
        let unsigned = self.terms.constant(format.width(), !format.sign());
        let [other, bounded] = [otherwise, then].map(|arm| {
            let first = self.parts.len();
            let bounded = self.open(Some(arm).filter(|&it| first < MAX_TERMS && !self.reals.is_exact(it))?)?;
            let is_part = |&number: &Term| {
                let magnitude = self.terms.binary(Operator::And, number, unsigned);
                self.parts[first..].iter().any(|&part| part == number || part == magnitude)
            };
            tested.iter().all(is_part).then_some(bounded)
        });
        other.and(bounded)
    }

    fn negation(&mut self, term: Term) -> Term {
        let sign = self.terms.constant(self.reals.format.width(), self.reals.format.sign());
        self.terms.binary(Operator::Xor, term, sign)
    }

    fn negated(&mut self, Bounded { core, low, high }: Bounded) -> Bounded {
        Bounded { core: core.map(|it| self.negation(it)), low: -high, high: -low }
    }

    fn maximum(&mut self, a: Bounded, b: Bounded) -> Bounded {
        let (low, high) = (a.low.max(b.low), a.high.max(b.high));
        let (cores, low, high) = match (a.core, b.core) {
            (Some(x), Some(y)) if x != y && a.high.min(b.high) == f64::INFINITY => ([x, y], low, high),
            (Some(x), Some(y)) if x != y => ([a, b].map(|it| self.term_of(it)), f64::NEG_INFINITY, f64::INFINITY),
            (x, y) => return Bounded { core: x.or(y), low, high },
        };
        let is_set = |core: &Term| self.terms.name(*core) == Some(&MAXIMUM);
        let members = |core: &Term| if is_set(core) { self.terms[*core].args.to_vec() } else { vec![*core] };
        let mut all: Vec<Term> = cores.iter().flat_map(members).collect();
        all.sort_unstable();
        all.dedup();
        Bounded {
            core: Some(self.terms.unknown(Unknown::fixed(MAXIMUM, false), self.reals.format.width(), &all)),
            low,
            high,
        }
    }

    fn term_of(&mut self, bounded: Bounded) -> Term {
        let format = self.reals.format;
        let Some(core) = bounded.core else { return self.terms.constant(format.width(), format.encode(bounded.low)) };
        if (bounded.low, bounded.high) == (f64::NEG_INFINITY, f64::INFINITY) {
            return core;
        }
        if self.terms.before_negation(core).is_some() {
            let positive = self.negated(bounded);
            let positive = self.term_of(positive);
            return self.negation(positive);
        }
        // Adding 0 gives both zeros one sign.
        let [low, high] = [bounded.low, bounded.high].map(|it| self.terms.constant(64, (it + 0.0).to_bits()));
        self.terms.unknown(Unknown::fixed(Name::Numbered("bounded", 0), false), format.width(), &[core, low, high])
    }
}
