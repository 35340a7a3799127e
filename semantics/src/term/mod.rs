//! Terms: one hash-consed graph that simplifies as it is built.
//!
//! A term is the value that *one* lane sees, for any lane. Equal terms are the same [`Term`], so two runs that
//! compute the same thing need no solver. Only [`Kind::Ballot`], [`Kind::Any`], [`Kind::AtLane`] and unknowns that
//! are not lane-wise look at other lanes.
//!
//! A term of one bit is a reduced, ordered decision diagram over the other one-bit terms, its atoms. Lane masks and
//! path conditions are therefore canonical, and "does this exec lie within that one" is a lookup.
//!
//! Work is bounded. Past the bound, results are meaningless and [`Terms::exhausted`] says so; whoever draws a
//! conclusion from terms must ask it last.

mod boolean;
mod build;
mod known;
mod rewrite;
mod sample;
mod unknown;
mod wave;

use std::hash::BuildHasher;
use std::ops::Index;
use std::time::Instant;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub use rewrite::{Rewrite, rule_names};
pub use sample::{Sample, Sampler};
pub use unknown::{Name, Scope, Unknown, UnknownId};

use crate::operator::Operator;

/// The most terms and cached results that one graph may hold. It keeps a check well below 1 GB.
const MAX_ENTRIES: usize = 6_000_000;

/// How many terms share their [`Tables`].
const STRETCH: usize = 2048;

/// A term: an index into [`Terms`]. Its arguments are always smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

impl Term {
    /// The one-bit 0.
    pub const FALSE: Self = Self(0);
    /// The one-bit 1.
    pub const TRUE: Self = Self(1);
    /// The lane's index, in 32 bits.
    pub const LANE: Self = Self(2);
    /// Whether the lane's index is below 32.
    const LOW_LANE: Self = Self(4);

    /// The index into the graph.
    pub fn index(self) -> usize {
        self.0 as usize
    }

    fn stretch(self) -> usize {
        self.index() / STRETCH
    }
}

/// What a term computes from its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A constant.
    Constant(u64),
    /// The lane's index.
    Lane,
    /// A function that nothing is known of; without arguments, a variable.
    Unknown(UnknownId),
    /// A pure function.
    Apply(Operator),
    /// A node of a decision diagram: an atom, the value if it is set, the value if it is clear.
    Branch,
    /// The bit of a 32-bit word at the lane's index modulo 32.
    MaskBit,
    /// The word of a condition's values in lanes 0 to 31, or 32 to 63.
    Ballot {
        /// Which half of the wave.
        high: bool,
    },
    /// Whether a condition holds in some lane.
    Any,
    /// The first argument as the lane that the second names has it.
    AtLane,
}

/// A term's definition, and what follows from it.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it computes.
    pub kind: Kind,
    /// Its width in bits.
    pub width: u8,
    /// Its arguments.
    pub args: SmallVec<[Term; 4]>,
    /// Whether lanes may differ in it.
    pub per_lane: bool,
    /// The last loop that any unknown in it changes with.
    pub scope: Scope,
    /// The bits that may be set in it.
    pub possible: u64,
    /// Whether, as a decision diagram, it has an atom of [`Kind::Any`].
    tests_any: bool,
    /// Whether, as a decision diagram, it has the atom [`Term::LOW_LANE`].
    tests_half: bool,
}

/// An operation whose results are remembered.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Memo {
    Choose(Term, Term, Term),
    Overlap(Term, Term),
    Implies(Term, Term),
    Cofactor(Term, Term, bool),
    Separate(Term, Term),
    Constrain(Term, Term),
    Forget(Term, bool),
    Absorb(Term),
    AtLane(Term, Term),
    Impossible(Term),
    MaskBit(Term, bool),
    Extract(Term, u8, u8),
}

impl Memo {
    fn newest(self) -> Term {
        match self {
            Self::Choose(a, b, c) => a.max(b).max(c),
            Self::Overlap(a, b) | Self::Implies(a, b) | Self::Separate(a, b) | Self::Constrain(a, b) => a.max(b),
            Self::Cofactor(a, b, _) => a.max(b),
            Self::AtLane(term, _)
            | Self::Forget(term, _)
            | Self::Absorb(term)
            | Self::Impossible(term)
            | Self::MaskBit(term, _)
            | Self::Extract(term, ..) => term,
        }
    }
}

/// The lookups whose newest argument lies in one stretch of terms. Work is mostly on recent terms, so the tables in
/// use stay in the CPU's caches however large the graph grows.
#[derive(Default)]
struct Tables {
    interned: HashTable<Term>,
    memo: FxHashMap<Memo, Term>,
}

impl Tables {
    /// With the room that a full stretch mostly needs, as growing would hash every entry again.
    fn roomy() -> Self {
        let memo = FxHashMap::with_capacity_and_hasher(STRETCH + STRETCH / 2, FxBuildHasher);
        Self { interned: HashTable::with_capacity(STRETCH + STRETCH / 2), memo }
    }
}

/// The graph.
pub struct Terms {
    nodes: Vec<Node>,
    /// By [`Term::stretch`].
    tables: Vec<Tables>,
    remembered_results: usize,
    unknowns: unknown::Table,
    wave_size: u32,
    deadline: Option<Instant>,
    exhausted: bool,
    depth: u32,
    steps: u64,
    /// The most steps that it may take.
    budget: u64,
    rewrites: Option<Vec<Rewrite>>,
}

impl Terms {
    /// An empty graph for a wave of 32 or 64 lanes, which gives up at `deadline`.
    pub fn new(wave_size: u32, deadline: Option<Instant>) -> Self {
        let mut terms = Self {
            nodes: Vec::new(),
            tables: vec![Tables::default()],
            remembered_results: 0,
            unknowns: unknown::Table::default(),
            wave_size,
            deadline,
            exhausted: false,
            depth: 0,
            steps: 0,
            budget: u64::MAX,
            rewrites: None,
        };
        terms.intern(Kind::Constant(0), 1, &[]);
        terms.intern(Kind::Constant(1), 1, &[]);
        let lane = terms.intern(Kind::Lane, 32, &[]);
        let half = terms.constant(32, 32);
        let low_lane = terms.intern(Kind::Apply(Operator::Less), 1, &[lane, half]);
        debug_assert_eq!((lane, low_lane), (Term::LANE, Term::LOW_LANE));
        terms.nodes[low_lane.index()].tests_half = true;
        terms
    }

    /// The number of lanes.
    pub fn wave_size(&self) -> u32 {
        self.wave_size
    }

    /// Lets the graph take only so many more steps. A step makes one term, or remembers one result.
    #[doc(hidden)]
    pub fn allow(&mut self, steps: u64) {
        self.budget = self.steps.saturating_add(steps);
    }

    /// Gives the graph another time at which it gives up.
    #[doc(hidden)]
    pub fn set_deadline(&mut self, deadline: Instant) {
        self.deadline = Some(deadline);
    }

    /// How many terms and remembered results it holds.
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        self.nodes.len() + self.remembered_results
    }

    /// The steps that are left.
    #[doc(hidden)]
    pub fn allowance(&self) -> u64 {
        self.budget.saturating_sub(self.steps)
    }

    /// Counts work on terms that took as long as so many steps.
    #[doc(hidden)]
    pub fn spend(&mut self, steps: u64) {
        let earlier = self.steps;
        self.steps += steps;
        self.exhausted |= self.steps >= self.budget;
        if earlier / 4096 != self.steps / 4096 {
            let late = self.deadline.is_some_and(|deadline| Instant::now() > deadline);
            self.exhausted |= late || self.size() > MAX_ENTRIES;
        }
    }

    /// Whether the graph ran out of time or room, which voids every result since.
    pub fn exhausted(&self) -> bool {
        self.exhausted
    }

    /// The terms that `roots` are made of, themselves included, arguments first. Terms that `enter` refuses are left
    /// out, with all that only they lead to.
    pub fn cone(&self, roots: &[Term], mut enter: impl FnMut(Term) -> bool) -> Vec<Term> {
        let mut seen = FxHashSet::default();
        let mut found = Vec::new();
        let mut pending = roots.to_vec();
        while let Some(term) = pending.pop() {
            if seen.insert(term) && enter(term) {
                found.push(term);
                pending.extend(&self[term].args);
            }
        }
        found.sort_unstable();
        found
    }

    /// Whether a lane's value of `term` is a function of the same lane's values of its arguments.
    pub fn is_lane_wise(&self, term: Term) -> bool {
        match self[term].kind {
            Kind::Unknown(id) => self[id].lane_wise,
            Kind::Ballot { .. } | Kind::Any | Kind::AtLane => false,
            Kind::Constant(_) | Kind::Lane | Kind::Apply(_) | Kind::Branch | Kind::MaskBit => true,
        }
    }

    /// The term with exactly this definition, unsimplified.
    fn intern(&mut self, kind: Kind, width: u8, args: &[Term]) -> Term {
        let hash = |kind: Kind, width: u8, args: &[Term]| {
            let mixed = args.iter().fold(u64::from(width), |mixed, arg| mixed.rotate_left(21) ^ u64::from(arg.0));
            FxBuildHasher.hash_one((kind, mixed))
        };
        let nodes = &self.nodes;
        let same = |term: &Term| {
            let node = &nodes[term.index()];
            node.kind == kind && node.width == width && node.args[..] == *args
        };
        let key = hash(kind, width, args);
        let stretch = args.iter().max().map_or(0, |newest| newest.stretch());
        if let Some(&term) = self.tables[stretch].interned.find(key, same) {
            return term;
        }
        let term = Term(self.nodes.len() as u32);
        self.nodes.push(self.describe(kind, width, args));
        self.tables.resize_with(term.stretch() + 1, Tables::roomy);
        let nodes = &self.nodes;
        self.tables[stretch].interned.insert_unique(key, term, |term| {
            let node = &nodes[term.index()];
            hash(node.kind, node.width, &node.args)
        });
        self.spend(1);
        term
    }

    fn describe(&self, kind: Kind, width: u8, args: &[Term]) -> Node {
        let any_arg = |test: fn(&Node) -> bool| args.iter().any(|&arg| test(&self[arg]));
        let mut scope = args.iter().map(|&arg| self[arg].scope).max().unwrap_or_default();
        let per_lane = match kind {
            Kind::Lane | Kind::MaskBit => true,
            Kind::Ballot { .. } | Kind::Any => false,
            Kind::AtLane => self[args[1]].per_lane,
            Kind::Unknown(id) => {
                let unknown = &self[id];
                scope = scope.max(unknown.scope);
                unknown.per_lane || unknown.lane_wise && any_arg(|arg| arg.per_lane)
            }
            Kind::Constant(_) | Kind::Apply(_) | Kind::Branch => any_arg(|arg| arg.per_lane),
        };
        let branches = kind == Kind::Branch;
        let tests_any = kind == Kind::Any || branches && any_arg(|arg| arg.tests_any);
        let tests_half = branches && any_arg(|arg| arg.tests_half);
        Node {
            kind,
            width,
            args: SmallVec::from_slice(args),
            per_lane,
            scope,
            possible: self.possible_bits(kind, width, args),
            tests_any,
            tests_half,
        }
    }

    /// The remembered result of a recursive operation, or else what `compute` gives. Once the graph is exhausted,
    /// it is `fallback`, which only has to have the right width.
    fn remembered(&mut self, key: Memo, fallback: Term, compute: impl FnOnce(&mut Self) -> Term) -> Term {
        const MAX_DEPTH: u32 = 2000;
        if let Some(term) = self.recall(key) {
            return term;
        }
        self.spend(1);
        self.exhausted |= self.depth > MAX_DEPTH;
        if self.exhausted {
            return fallback;
        }
        self.depth += 1;
        let term = compute(self);
        self.depth -= 1;
        self.tables[key.newest().stretch()].memo.insert(key, term);
        self.remembered_results += 1;
        term
    }

    fn recall(&self, key: Memo) -> Option<Term> {
        self.tables[key.newest().stretch()].memo.get(&key).copied()
    }

    /// Voids the graph, for a caller that has hit a limit of its own.
    pub(crate) fn give_up(&mut self) {
        self.exhausted = true;
    }
}

impl Index<Term> for Terms {
    type Output = Node;

    fn index(&self, term: Term) -> &Node {
        &self.nodes[term.index()]
    }
}
