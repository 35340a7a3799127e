//! Tries a query on random values before the solver gets it. Most guesses are wrong, and this shows it far sooner.
//!
//! A trial can only make the prover give up on a query, so no proof rests on it.

use std::hash::BuildHasher;

use fastrand::Rng;
use gcn_tv_semantics::term::{Kind, Term, Terms};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

const TRIALS: usize = 96;

/// Whether some values of the terms that are not `open` meet the `premises`, and make the `sides` differ.
pub(super) fn refutes(terms: &Terms, premises: &[Term], sides: [Term; 2], open: &FxHashSet<Term>) -> bool {
    let roots = open.iter().flat_map(|&term| terms[term].args.iter()).chain(premises).chain(&sides).chain(open);
    let mut order: Vec<Term> = roots.copied().chain([Term::LANE]).collect();
    order.sort_unstable();
    order.dedup();
    let position: FxHashMap<Term, usize> = order.iter().copied().zip(0..).collect();
    let args: Vec<Vec<usize>> = order
        .iter()
        .map(|term| terms[*term].args.iter().filter(|_| open.contains(term)).map(|arg| position[arg]).collect())
        .collect();
    let constants: Vec<u64> = order.iter().filter_map(|&term| terms.as_constant(term)).chain([0]).collect();
    let (mut rng, mut values) = (Rng::with_seed(0), Vec::with_capacity(order.len()));
    (0..TRIALS).any(|_| {
        values.clear();
        for (&term, args) in order.iter().zip(&args) {
            let (node, arg) = (&terms[term], |index: usize| args.get(index).map_or(0, |&at| values[at]));
            let value = match node.kind {
                Kind::Constant(bits) => bits,
                // A condition that a premise names is mostly set.
                _ if args.is_empty() && node.width == 1 => (rng.u8(..4) != 0).into(),
                _ if args.is_empty() => draw(&mut rng, node.width, &constants, &values),
                Kind::Apply(operator) => {
                    operator.evaluate(node.width, terms[node.args[0]].width, std::array::from_fn(arg))
                }
                Kind::Branch => arg(if arg(0) != 0 { 1 } else { 2 }),
                Kind::MaskBit => arg(0) >> (values[position[&Term::LANE]] % 32),
                kind => FxBuildHasher.hash_one((kind, (0..args.len()).map(arg).collect::<Vec<_>>())),
            };
            values.push(value & node.possible);
        }
        let value = |term: &Term| values[position[term]];
        value(&sides[0]) != value(&sides[1]) && premises.iter().all(|premise| value(premise) != 0)
    })
}

/// A value that is often near a constant of the query, an earlier value or the end of a range.
fn draw(rng: &mut Rng, width: u8, constants: &[u64], earlier: &[u64]) -> u64 {
    let near = match rng.u8(..6) {
        0 | 1 => constants[rng.usize(..constants.len())],
        2 => rng.choice(earlier).copied().unwrap_or(0),
        3 => rng.u64(..2) << (width - 1),
        4 => return rng.u64(..) >> rng.u8(..64),
        _ => return rng.u64(..),
    };
    near.wrapping_add_signed(rng.choice([0, 0, 1, -1]).unwrap_or(0))
}
