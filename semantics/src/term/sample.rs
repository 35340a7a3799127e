//! The values of terms on a few fixed, pseudo-random inputs.
//!
//! Terms with equal samples are worth asking the solver about, and no more than that: what looks at other lanes gets
//! a made-up value.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Kind, Term, Terms};
use crate::concrete::mix;
use crate::operator::ones;

const POINTS: usize = 16;

/// A term's value at each of the sample points.
pub type Sample = [u64; POINTS];

/// Evaluates terms, and remembers the results.
#[derive(Default)]
pub struct Sampler {
    known: FxHashMap<Term, Sample>,
}

impl Sampler {
    /// The values of `term`.
    pub fn sample(&mut self, terms: &Terms, term: Term) -> Sample {
        if let Some(&sample) = self.known.get(&term) {
            return sample;
        }
        for part in terms.cone(&[term], |part| !self.known.contains_key(&part)) {
            let args: Vec<&Sample> = terms[part].args.iter().map(|arg| &self.known[arg]).collect();
            let sample = std::array::from_fn(|point| evaluate(terms, part, &args, point));
            self.known.insert(part, sample);
        }
        self.known[&term]
    }
}

fn evaluate(terms: &Terms, term: Term, args: &[&Sample], point: usize) -> u64 {
    let node = &terms[term];
    let arg = |index: usize| args.get(index).map_or(0, |sample| sample[point]);
    let lane = mix(point as u64, 0) % u64::from(terms.wave_size);
    let made_up = |identity: u64| draw(mix(identity, point as u64), point) & ones(node.width);
    match node.kind {
        Kind::Constant(bits) => bits,
        Kind::Lane => lane,
        Kind::Apply(operator) => operator.evaluate(node.width, terms[node.args[0]].width, std::array::from_fn(arg)),
        Kind::Branch => arg(if arg(0) != 0 { 1 } else { 2 }),
        Kind::MaskBit => arg(0) >> (lane % 32) & 1,
        Kind::Any => arg(0) | made_up(term.0.into()),
        Kind::Unknown(id) if terms[id].lane_wise => {
            made_up(args.iter().fold(FxBuildHasher.hash_one(id), |hash, arg| mix(hash, arg[point])))
        }
        // As in a wave whose lanes agree, so that a value and its copy in a scalar register look alike.
        Kind::AtLane if !node.per_lane && terms.as_constant(node.args[1]).is_none() => arg(0),
        Kind::AtLane => made_up(FxBuildHasher.hash_one((args[0], arg(1)))),
        Kind::Unknown(_) | Kind::Ballot { .. } => made_up(FxBuildHasher.hash_one((node.kind, args))),
    }
}

/// Random `bits`, in a shape that depends on the point, so that comparisons come out both ways and floats are ordinary.
fn draw(bits: u64, point: usize) -> u64 {
    match point % 4 {
        // A small number that is added to this carries.
        _ if point == POINTS - 1 => bits | !0b1111,
        0 => bits & 0b11,
        1 => bits & 0x87ff_ffff_87ff_ffff | 0x3800_0000_3800_0000,
        _ => bits,
    }
}
