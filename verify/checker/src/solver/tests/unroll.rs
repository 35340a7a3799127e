//! Spells out what the terms that relate lanes mean, lane by lane and without any rewrite.

use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::term::{Kind, Name, Term, Terms, Unknown};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Unroller {
    done: FxHashMap<(Term, u32), Term>,
}

impl Unroller {
    /// The value that `lane` has of `term`, as a term that mentions no lane.
    pub fn at(&mut self, terms: &mut Terms, term: Term, lane: u32) -> Term {
        let node = terms[term].clone();
        let lane = if node.per_lane { lane } else { 0 };
        if let Some(&done) = self.done.get(&(term, lane)) {
            return done;
        }
        let lanes = |terms: &mut Terms, this: &mut Self, range: std::ops::Range<u32>| -> Vec<Term> {
            range.map(|lane| this.at(terms, node.args[0], lane)).collect()
        };
        let args: Vec<Term> = node.args.iter().map(|&arg| self.at(terms, arg, lane)).collect();
        let result = match node.kind {
            Kind::Constant(_) => term,
            Kind::Lane => terms.constant(32, lane.into()),
            Kind::Unknown(_) => {
                let name = Name::Numbered("in one lane", (term.index() as u64) << 8 | u64::from(lane));
                terms.unknown(Unknown::fixed(name, false), node.width, &[])
            }
            Kind::Apply(operator) => terms.verbatim(operator, node.width, &args),
            Kind::Branch => terms.verbatim(Operator::Select, 1, &args),
            Kind::MaskBit => terms.verbatim(Operator::Extract(lane as u8 % 32), 1, &args),
            Kind::Ballot { high } => {
                let first = if high { 32 } else { 0 };
                let bits = lanes(terms, self, first..first + 32).into_iter();
                bits.reduce(|low, bit| terms.verbatim(Operator::Concat, terms[low].width + 1, &[bit, low])).unwrap()
            }
            Kind::Any => {
                let bits = lanes(terms, self, 0..terms.wave_size()).into_iter();
                bits.reduce(|any, bit| terms.verbatim(Operator::Or, 1, &[any, bit])).unwrap()
            }
            Kind::AtLane => unreachable!("no rewrite looks into a read of another lane"),
        };
        self.done.insert((term, lane), result);
        result
    }
}
