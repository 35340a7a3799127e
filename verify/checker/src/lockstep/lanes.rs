//! Sorts the lanes of a wave into groups, by the masks that they are in.
//!
//! Structured control flow gives few groups: the active lanes, those that wait at each enclosing branch or loop, and
//! those that were never on. Which masks are looked at is a matter of precision alone.

use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::term::{Kind, Term, Terms};

/// The most combinations of masks that are told apart. Each has a bit in a `u64`.
const MAX_CELLS: usize = 64;

/// The most sets of lanes that are remembered not to be empty.
const MAX_INHABITED: usize = 16;

/// What is known of the lanes, as conditions on one of them.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Lanes {
    /// It holds of every lane.
    pub possible: Term,
    /// Each holds of some lane.
    pub inhabited: Vec<Term>,
}

impl Lanes {
    /// What is known once a branch has found `when` to hold, under the EXEC `active`.
    pub fn given(&self, terms: &mut Terms, when: Term, active: Term) -> Self {
        let (mut known, some_active) = (self.clone(), terms.any(active));
        let tested = terms.any_atoms(when).into_iter().filter(|&atom| terms[atom].kind == Kind::Any);
        let tested: Vec<_> = tested.map(|atom| (terms[atom].args[0], atom)).collect();
        for (lanes, has_one) in tested.into_iter().chain([(active, some_active)]) {
            if terms.implies(when, has_one) {
                known.inhabited.push(lanes);
            } else if !terms.overlap(when, has_one) {
                known.possible = terms.and_not(known.possible, lanes);
            }
        }
        known
    }

    /// Whether `lanes` surely holds of some lane.
    pub fn has_one_in(&self, terms: &mut Terms, lanes: Term) -> bool {
        let outside = terms.and_not(self.possible, lanes);
        self.inhabited.iter().any(|&set| !terms.overlap(set, outside))
    }

    /// Notes that `lanes` has a lane, if it only asks of the first lane of a mask to have its own values, as the
    /// comparisons of a waterfall loop do.
    pub fn note_first_lane(&mut self, terms: &mut Terms, lanes: Term, first: Term) {
        let Some(mask) = self.of_lane(terms, first) else { return };
        let mut rest = lanes;
        for atom in terms.atoms(lanes, |_| true) {
            let Some([a, b]) = terms.as_applied(atom, Operator::Equal) else { continue };
            if [(a, b), (b, a)]
                .into_iter()
                .any(|(shared, own)| !terms[shared].per_lane && terms.at_lane(own, first) == shared)
            {
                rest = terms.cofactor(rest, atom, true);
            }
        }
        let known = terms.and(mask, self.possible);
        if rest != lanes && terms.implies(known, rest) && !self.inhabited.contains(&lanes) {
            self.inhabited.push(lanes);
        }
    }

    /// A condition that holds of the lane with this `index`: a mask that is not empty, if it is the first of that.
    pub fn of_lane(&self, terms: &mut Terms, index: Term) -> Option<Term> {
        let bits = terms.wave_size().ilog2() as u8;
        let (mut term, mut needed) = (index, Term::TRUE);
        if terms[index].possible >> bits != 0 {
            return None;
        }
        // Each step keeps the low bits, where `needed` holds.
        let mask = loop {
            let args = terms[term].args.clone();
            match terms[term].kind {
                _ if terms[term].width < bits => return None,
                Kind::Apply(Operator::TrailingZeros) => break args[0],
                Kind::Apply(Operator::Extract(0)) => term = args[0],
                Kind::Apply(Operator::Concat) => term = args[1],
                Kind::Apply(Operator::Select) if terms.as_constant(args[1]).is_some() => {
                    (term, needed) = (args[2], terms.and_not(needed, args[0]))
                }
                Kind::Apply(Operator::Select) => (term, needed) = (args[1], terms.and(needed, args[0])),
                _ => return None,
            }
        };
        if terms[mask].per_lane || u32::from(terms[mask].width) != terms.wave_size() {
            return None;
        }
        let halves = [0, terms[mask].width - 32].map(|low| terms.extract(mask, low, 32));
        let lanes = terms.mask_bit(halves);
        let has_one = terms.any(lanes);
        (terms.implies(has_one, needed) && self.has_one_in(terms, lanes)).then_some(lanes)
    }
}

/// A set of lanes at a join.
#[derive(Clone, PartialEq)]
pub(super) struct Set {
    /// Its condition after the join.
    pub joined: Term,
    /// The same lanes on each edge.
    pub incoming: Vec<Term>,
}

/// The groups at a join, the active one first, and what is known of the lanes there.
pub(super) fn groups(terms: &mut Terms, edges: &[&Lanes], active: &Set, masks: &[Set]) -> (Vec<Set>, Lanes) {
    let all = Set { joined: Term::TRUE, incoming: edges.iter().map(|edge| edge.possible).collect() };
    let [on, off] = split(terms, &all, active);
    let mut cells: Vec<(bool, Set)> =
        [(true, on.clone()), (false, off)].into_iter().filter(|it| !is_empty(&it.1)).collect();
    for mask in masks {
        let halves = |(is_active, cell): &(bool, Set)| split(terms, cell, mask).map(|half| (*is_active, half));
        let finer: Vec<_> = cells.iter().flat_map(halves).filter(|it| !is_empty(&it.1)).collect();
        if finer.len() <= MAX_CELLS {
            cells = finer;
        }
    }
    let union = |terms: &mut Terms, members: u64| {
        let chosen = cells.iter().enumerate().filter(|(index, _)| members >> index & 1 != 0);
        chosen.fold(Term::FALSE, |union, (_, (_, cell))| terms.or(union, cell.joined))
    };
    // Whichever edge was taken, one of the cells that its set meets has a lane.
    let mut inhabited = vec![0u64];
    for (index, edge) in edges.iter().enumerate() {
        let meets = |&set: &Term| {
            let met = cells.iter().enumerate().filter(|(_, (_, cell))| terms.overlap(cell.incoming[index], set));
            met.fold(0u64, |members, (cell, _)| members | 1 << cell)
        };
        let own: Vec<u64> = edge.inhabited.iter().map(meets).collect();
        inhabited = smallest(inhabited.iter().flat_map(|earlier| own.iter().map(move |own| earlier | own)).collect());
    }
    let inhabited = inhabited.into_iter().map(|members| union(terms, members)).collect();
    let lanes = Lanes { possible: union(terms, u64::MAX), inhabited };
    let waiting = cells.into_iter().filter(|(is_active, _)| !is_active).map(|(_, cell)| cell);
    (std::iter::once(on).chain(waiting).collect(), lanes)
}

pub(super) fn is_empty(set: &Set) -> bool {
    set.incoming.iter().all(|&lanes| lanes == Term::FALSE)
}

/// The lanes of `set` that are in `mask`, and those that are not.
fn split(terms: &mut Terms, set: &Set, mask: &Set) -> [Set; 2] {
    [Terms::and, Terms::and_not].map(|combine| Set {
        joined: combine(terms, set.joined, mask.joined),
        incoming: set.incoming.iter().zip(&mask.incoming).map(|(&set, &mask)| combine(terms, set, mask)).collect(),
    })
}

/// The sets that contain no other.
fn smallest(mut sets: Vec<u64>) -> Vec<u64> {
    sets.sort_unstable_by_key(|&set| (set.count_ones(), set));
    let mut kept: Vec<u64> = Vec::new();
    for set in sets {
        if kept.len() < MAX_INHABITED && kept.iter().all(|smaller| smaller & !set != 0) {
            kept.push(set);
        }
    }
    kept
}
