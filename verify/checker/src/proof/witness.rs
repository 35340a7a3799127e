//! What the search hands to the kernel. A witness is only data, and the kernel believes none of it.
//!
//! A symbolic run asks its guide a series of questions: what an undefined register holds, what a load gives, what a
//! result may be replaced by. The witness has the answers for the input's run, numbered by kind in the order asked.

use gcn_tv_mir::BlockId;
use gcn_tv_semantics::symbolic::{Exec, Held, Place};
use gcn_tv_semantics::term::{Scope, Term};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Pair;
use super::names::Offer;

/// How the two functions are changed, so that they have the same loops and lanes. The rest of a witness is
/// about the changed functions.
#[derive(Clone, Debug, Default)]
pub(super) struct Shape {
    /// The waterfall loops of the output that run only once, each as its blocks, the header first.
    pub waterfalls: Vec<Vec<BlockId>>,
    pub duplicates: Pair<Vec<Duplicate>>,
    /// Whether helper lanes run all of the input that they may.
    pub keeps_helpers: bool,
}

/// That the edges from some blocks to `block` get a copy of it.
#[derive(Clone, Debug)]
pub(super) struct Duplicate {
    pub block: BlockId,
    pub from: Vec<BlockId>,
}

/// How two functions correspond.
#[derive(Clone, Debug, Default)]
pub(super) struct Witness {
    /// Whether reads keep only the choices that they can meet, and loads see the lane's own stores.
    pub narrows: bool,
    pub invariants: Invariants,
    pub answers: Answers,
}

/// The answers to the questions of the input's run.
#[derive(Clone, Debug, Default)]
pub(super) struct Answers {
    /// For each read of something undefined.
    pub choices: Vec<Choice>,
    /// For each load from memory, the number of the output's load that gives the same.
    pub loads: Vec<Option<usize>>,
    /// For each choice among several forms, the position of the one that is taken.
    pub forms: Vec<usize>,
    /// For each result that may be rearranged, a term that equals it in real numbers.
    pub rearranged: Vec<Option<Term>>,
    /// For each result of which some bits are free.
    pub loosenings: Vec<Loosening>,
    /// The cut points, in order, each with the number of its result.
    pub cuts: Vec<(usize, Cut)>,
}

/// What the input takes for an undefined value.
#[derive(Clone, Copy, Debug)]
pub(super) enum Choice {
    /// The value that the register has where it is defined, or else these bits.
    Own(u32),
    /// A value of the output's run.
    Output(Offer),
}

/// What the input does with the bits of a result that a flag such as `nsz` frees.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Loosening {
    /// Whether it clears them.
    pub clears: bool,
    /// A term that equals the result then, or that does wherever not all of its bits are free.
    pub equal: Option<Term>,
    /// The bits that it changes as the output does, and when.
    pub follows: Option<(u64, Term)>,
}

/// A fact about a result of the input, which lets the run go on with the output's terms.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cut {
    /// It equals this term wherever it matters.
    Equal(Term),
    /// It is a scalar, and each of `lanes` has the same as `own`.
    Uniform { own: Term, lanes: Term },
}

/// What holds at the header of each loop, in every iteration.
#[derive(Clone, Debug, Default)]
pub(super) struct Invariants {
    /// What each loop does to EXEC, in both functions.
    pub exec: FxHashMap<Scope, Exec>,
    /// What each place holds, as a function of `variables` and of what its loop does not change. A place that is not
    /// listed keeps what it holds on entry.
    pub places: Pair<FxHashMap<Place, Held>>,
    /// The places, on lanes that never entered their loop, that it changes nonetheless.
    pub overrun: Pair<FxHashSet<Place>>,
    pub variables: FxHashMap<Term, Variable>,
}

/// Defines a value for each iteration of a loop.
#[derive(Clone, Copy, Debug)]
pub(super) struct Variable {
    /// Its value in the first iteration.
    pub first: Term,
    /// Its value in the next, in terms of this one.
    pub next: Term,
}
