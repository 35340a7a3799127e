//! Rule proofs: the preconditions and arithmetic of rules, for all values of their constants.
//!
//! Each lemma calls the optimizer's own generic code on symbols, and states beside it what the hardware needs of the
//! result. What is not a number in that code, such as an element size or an operation, is enumerated into cases.

mod memory;
mod symbol;
mod values;

use anyhow::Result;
use gcn_tv_checker::{Implication, Options, implies};
use gcn_tv_mir::Dialect;
use gcn_tv_semantics::term::Term;

use self::symbol::{Value, take_graph, truth};
use super::choices::Choices;

/// A statement about some rules of one pass.
pub(super) struct Lemma {
    pub pass: &'static str,
    pub name: &'static str,
    pub rules: &'static [&'static str],
    /// What it says, for the report.
    pub statement: &'static str,
    case: fn(&mut Choices) -> Option<Case>,
}

/// Wherever `premise` is not 0, `claim` is not 0.
struct Case {
    label: String,
    premise: Value,
    claim: Value,
}

pub(super) fn all() -> impl Iterator<Item = &'static Lemma> {
    values::LEMMAS.iter().chain(memory::LEMMAS)
}

/// What became of a lemma's cases.
#[derive(Default)]
pub(super) struct Proof {
    /// Those that hold, and whose premise can be met.
    pub proved: u64,
    /// Those whose premise cannot be met: the rule does not apply there.
    pub vacuous: u64,
    /// Each that the solver gave up on.
    pub unknown: Vec<String>,
    /// Each that is false, with values that show it.
    pub refuted: Vec<String>,
}

impl Lemma {
    pub fn prove(&self, options: &Options) -> Result<Proof> {
        let (mut proof, mut choices) = (Proof::default(), Choices::in_order(Dialect::default()));
        loop {
            let case = (self.case)(&mut choices).map(|case| (case.label, truth(case.premise), truth(case.claim)));
            let graph = take_graph();
            if let Some((label, premise, claim)) = case {
                match implies(&graph.terms, premise, claim, options)? {
                    Implication::Holds => match implies(&graph.terms, premise, Term::FALSE, options)? {
                        Implication::Holds => proof.vacuous += 1,
                        Implication::Fails(_) => proof.proved += 1,
                        Implication::Unknown => proof.unknown.push(label),
                    },
                    Implication::Fails(model) => {
                        let value =
                            |&(name, term)| Some(format!("{name} = {:#x}", model.iter().find(|it| it.0 == term)?.1));
                        let values: Vec<_> = graph.variables.iter().filter_map(value).collect();
                        proof.refuted.push(format!("{label}: {}", values.join(", ")));
                    }
                    Implication::Unknown => proof.unknown.push(label),
                }
            }
            if !choices.advance() {
                return Ok(proof);
            }
        }
    }
}

impl Proof {
    /// A lemma whose premise can never be met says nothing, so that is a failure too.
    pub fn verdict(&self) -> &'static str {
        match self {
            _ if !self.refuted.is_empty() => "refuted",
            _ if !self.unknown.is_empty() || self.proved == 0 => "unproved",
            _ => "proved",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::symbol::any;
    use super::*;

    fn prove(case: fn(&mut Choices) -> Option<Case>) -> Proof {
        Lemma { pass: "", name: "", rules: &[], statement: "", case }.prove(&Options::default()).unwrap()
    }

    #[test]
    fn a_false_lemma_is_refuted_with_its_values() {
        let proof = prove(|_| {
            let offset = any("offset");
            Some(Case { label: "fits".into(), premise: offset.below(257), claim: offset.low(8).is(offset) })
        });
        assert_eq!(proof.refuted, ["fits: offset = 0x100"]);
    }

    #[test]
    fn a_premise_that_cannot_be_met_proves_nothing() {
        let proof = prove(|_| Some(Case { label: String::new(), premise: any("offset").below(0), claim: 0.into() }));
        assert_eq!((proof.verdict(), proof.vacuous), ("unproved", 1));
    }
}
