//! The optimizer's 64-bit words as terms. No term is simplified on the way, so the solver sees the code as it runs.

use std::cell::RefCell;

use gcn_tv_optimizer::arithmetic::{self, Bits, Word};
use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::term::{Scope, Term, Terms};

/// A term of 64 bits in this thread's graph.
#[derive(Clone, Copy)]
pub(super) struct Symbol(Term);

pub(super) type Value = Word<Symbol>;

/// The terms of one statement, with the names of its variables.
pub(super) struct Graph {
    pub terms: Terms,
    pub variables: Vec<(&'static str, Term)>,
}

impl Default for Graph {
    fn default() -> Self {
        Self { terms: Terms::new(64, None), variables: Vec::new() }
    }
}

thread_local! {
    // `Bits` builds values out of nothing but other values, so the graph cannot be passed along.
    static GRAPH: RefCell<Graph> = RefCell::default();
}

/// Hands over all that was built since the last call.
pub(super) fn take_graph() -> Graph {
    GRAPH.take()
}

fn with_terms(build: impl FnOnce(&mut Terms) -> Term) -> Term {
    GRAPH.with_borrow_mut(|graph| build(&mut graph.terms))
}

/// Any 64 bits.
pub(super) fn any(name: &'static str) -> Value {
    GRAPH.with_borrow_mut(|graph| {
        let term = graph.terms.fresh(Scope(0), 64, false);
        graph.variables.push((name, term));
        Word(Symbol(term))
    })
}

/// One bit: whether the value is not 0.
pub(super) fn truth(value: Value) -> Term {
    with_terms(|terms| {
        let zero = terms.constant(64, 0);
        terms.verbatim(Operator::Less, 1, &[zero, value.0.0])
    })
}

/// The solver's own operation on the low `bits` of the sources, extended with zeros.
pub(super) fn native(operator: Operator, bits: u32, sources: &[Value]) -> Value {
    Word(Symbol(with_terms(|terms| {
        let narrow = |source: &Value| {
            if bits == 64 { source.0.0 } else { terms.verbatim(Operator::Extract(0), bits as u8, &[source.0.0]) }
        };
        let sources: Vec<_> = sources.iter().map(narrow).collect();
        let width =
            if matches!(operator, Operator::Equal | Operator::Less | Operator::LessSigned) { 1 } else { bits as u8 };
        let result = terms.verbatim(operator, width, &sources);
        if width == 64 {
            return result;
        }
        let zeros = terms.constant(64 - width, 0);
        terms.verbatim(Operator::Concat, 64, &[zeros, result])
    })))
}

impl Bits for Symbol {
    fn constant(value: u64) -> Self {
        Self(with_terms(|terms| terms.constant(64, value)))
    }

    fn apply(self, operator: arithmetic::Operator, other: Self) -> Self {
        let operator = match operator {
            arithmetic::Operator::Add => Operator::Add,
            arithmetic::Operator::Sub => Operator::Subtract,
            arithmetic::Operator::Mul => Operator::Multiply,
            arithmetic::Operator::And => Operator::And,
            arithmetic::Operator::Or => Operator::Or,
            arithmetic::Operator::Xor => Operator::Xor,
            arithmetic::Operator::ShiftLeft => Operator::ShiftLeft,
            arithmetic::Operator::ShiftRight => Operator::ShiftRight,
            arithmetic::Operator::ShiftRightSigned => Operator::ShiftRightSigned,
            arithmetic::Operator::Equal => Operator::Equal,
            arithmetic::Operator::Below => Operator::Less,
        };
        native(operator, 64, &[Word(self), Word(other)]).0
    }

    fn select(self, then: Self, otherwise: Self) -> Self {
        let condition = truth(Word(self));
        Self(with_terms(|terms| terms.verbatim(Operator::Select, 64, &[condition, then.0, otherwise.0])))
    }
}

#[cfg(test)]
mod tests {
    use arithmetic::Operator::*;
    use gcn_tv_checker::{Implication, Options, implies};

    use super::*;

    /// What is proved of symbols holds of the passes only if the two domains agree.
    #[test]
    fn each_operator_means_what_it_does_on_integers() {
        let corners = [0, 1, 63, 64, 1 << 32, 1 << 63, u64::MAX - 2];
        for operator in [Add, Sub, Mul, And, Or, Xor, ShiftLeft, ShiftRight, ShiftRightSigned, Equal, Below] {
            let pairs = corners.into_iter().flat_map(|a| corners.map(|b| (a, b)));
            let agree = pairs.fold(Value::from(1), |all, (a, b)| {
                all & Value::from(a).apply(operator, b).is(a.apply(operator, b))
                    & Value::from(a).select(b, 5).is(a.select(b, 5))
            });
            let claim = truth(agree);
            let answer = implies(&take_graph().terms, Term::TRUE, claim, &Options::default()).unwrap();
            assert_eq!(answer, Implication::Holds, "{operator:?}");
        }
    }
}
