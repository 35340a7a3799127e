//! Finds the registers that a loop steps by a fixed amount.
//!
//! Each is then described by the number of the iteration, as `first + step * n`. So all counters of both functions are
//! affine functions of one variable, and what they have to do with each other is a matter of algebra.

use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::symbolic::{Carried, Form, Zone};
use gcn_tv_semantics::term::{Name, Scope, Term, Terms, Unknown};

use crate::proof::gap::Claim;
use crate::proof::induction::substitute;
use crate::proof::prover::Prover;
use crate::proof::witness::Variable;

/// How a register counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Counter {
    step: Term,
    /// If it is the high half of a counter, the first value of the low half.
    low: Option<Term>,
}

impl Counter {
    /// Its value in the iteration `n`, if it starts as `first`.
    pub fn value(self, terms: &mut Terms, first: Term, n: Term) -> Term {
        let first = self.low.map_or(first, |low| terms.concat(first, low));
        let width = terms[first].width;
        let n = terms.extract(n, 0, width);
        let distance = terms.binary(Operator::Multiply, self.step, n);
        let whole = terms.binary(Operator::Add, first, distance);
        terms.extract(whole, width - 32, 32)
    }
}

/// The variable that numbers the iterations of a loop, and its definition.
pub(super) fn iteration(terms: &mut Terms, scope: Scope) -> (Term, Variable) {
    let n = terms.unknown(Unknown::within(scope, Name::Carried(u64::MAX), false), 64, &[]);
    let [first, one] = [0, 1].map(|bits| terms.constant(64, bits));
    (n, Variable { first, next: terms.binary(Operator::Add, n, one) })
}

/// How `place` counts, on its own or as the high half of one of `others`.
pub(super) fn find(terms: &mut Terms, prover: &mut Prover, place: &Carried, others: &[Carried]) -> Option<Counter> {
    let scope = place.header.place.scope;
    let values = |terms: &Terms, place: &Carried| {
        let fits = place.header.form != Form::Mask
            && (place.header.place.scope, place.header.place.zone) == (scope, Zone::Active);
        let now = place.now.as_known().filter(|&now| fits && matches!(terms.name(now), Some(Name::Carried(_))))?;
        Some([place.header.entry.as_known()?, now, place.next.as_known()?])
    };
    let [_, now, next] = values(terms, place)?;
    let changing = terms.cone(&[next], |part| terms[part].scope >= scope);
    let mut step_of = |terms: &mut Terms, now: Term, next: Term, variables: [Term; 2]| {
        let zero = terms.constant(32, 0);
        let step = substitute(terms, next, scope, |_, unknown| variables.contains(&unknown).then_some(zero))?;
        let sum = terms.binary(Operator::Add, now, step);
        (terms.as_constant(step) != Some(0) && prover.confirms(terms, Claim::equal(place.care, next, sum)))
            .then_some(step)
    };
    if let Some(step) = step_of(terms, now, next, [now; 2]) {
        return Some(Counter { step, low: None });
    }
    others.iter().find_map(|other| {
        let [first, low_now, low_next] =
            values(terms, other).filter(|low| low[2] != next && changing.contains(&low[1]))?;
        let (wide_now, wide_next) = (terms.concat(now, low_now), terms.concat(next, low_next));
        Some(Counter { step: step_of(terms, wide_now, wide_next, [now, low_now])?, low: Some(first) })
    })
}
