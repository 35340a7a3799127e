//! Whether two accesses of the input can touch one byte.
//!
//! All reasoning is about one lane's two accesses. That another lane's access does not interfere is the assumption
//! that lanes do not race, without which no two accesses could ever be swapped.

use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::program::Space;
use gcn_tv_semantics::symbolic::Piece;
use gcn_tv_semantics::term::{Kind, Name, Scope, Term, Terms, Unknown};
use rustc_hash::FxHashMap;

use super::gap::Claim;
use super::prover::Prover;
use crate::Assumption;
use crate::side::{Iterations, Side};

pub(super) struct Overlap<'a> {
    pub input: Side<'a>,
}

impl Overlap<'_> {
    /// Whether `a` and `b` never touch one byte. With `across`, `b` is in that loop, and stands for all its
    /// iterations rather than for the one that `a` is in.
    pub fn are_apart(
        &self,
        terms: &mut Terms,
        prover: &mut Prover,
        a: &Piece,
        b: &Piece,
        across: Option<Scope>,
    ) -> bool {
        if !may_meet(a.location.space, b.location.space) {
            return true;
        }
        let [address_in_step, guard_in_step] =
            [a.location.address, a.guard].map(|term| across.is_none_or(|scope| terms[term].scope < scope));
        let comparable = address_in_step && !is_made_up(a) && !is_made_up(b);
        let both = if guard_in_step { terms.and(a.guard, b.guard) } else { b.guard };
        if terms.impossible(both) || comparable && offsets_are_apart(terms, a, b) {
            prover.assume(Assumption::NoRaces);
            return true;
        }
        // No run keeps a fact that says otherwise.
        if comparable && a.location.space == b.location.space && a.location.address == b.location.address {
            return false;
        }
        let iterations = if across.is_some() { Iterations::All } else { Iterations::Same };
        if address_in_step && self.input.source.are_disjoint([a.source, b.source], iterations) {
            prover.assume(Assumption::AliasFacts);
            prover.assume(Assumption::NoRaces);
            return true;
        }
        let apart = if comparable { ranges_are_apart(terms, a, b) } else { Term::FALSE };
        let is_proved = prover.proves(terms, Claim::holds(both, apart))
            || self
                .within_launch_bounds(terms, both, apart)
                .is_some_and(|apart| prover.proves(terms, Claim::holds(both, apart)))
                && {
                    prover.assume(Assumption::AliasFacts);
                    true
                };
        if is_proved {
            prover.assume(Assumption::NoRaces);
        }
        is_proved
    }

    /// Another term that equals `term` where `guard` holds, given the range of the lane's own work-item id.
    fn within_launch_bounds(&self, terms: &mut Terms, guard: Term, term: Term) -> Option<Term> {
        let (register, bits) = self.input.facts.work_item_id?;
        let launched = terms.unknown(Unknown::fixed(Name::EntryExec, true), 1, &[]);
        if !terms.entails(guard, launched) {
            return None;
        }
        let (id, bits) =
            (terms.unknown(Unknown::fixed(Name::Input(register), true), 32, &[]), terms.constant(32, bits.into()));
        let mut replaced = FxHashMap::from_iter([(id, terms.binary(Operator::And, id, bits))]);
        for part in terms.cone(&[term], |part| {
            part > id && terms[part].per_lane && matches!(terms[part].kind, Kind::Apply(_) | Kind::Branch)
        }) {
            let args: Vec<Term> = terms[part].args.iter().map(|arg| *replaced.get(arg).unwrap_or(arg)).collect();
            replaced.insert(part, terms.with_args(part, &args));
        }
        replaced.get(&term).copied().filter(|&bounded| bounded != term)
    }
}

pub(super) fn may_meet(a: Space<Term>, b: Space<Term>) -> bool {
    match (a, b) {
        (Space::Flat(_), other) | (other, Space::Flat(_)) => other != Space::Region,
        (Space::Global | Space::Image, Space::Global | Space::Image) => true,
        _ => a == b,
    }
}

/// A texel's address is only a name for it.
fn is_made_up(piece: &Piece) -> bool {
    piece.location.space == Space::Image
}

/// In every space, addresses whose low dwords differ name different bytes.
fn low_dword(terms: &mut Terms, piece: &Piece) -> Term {
    terms.extract(piece.location.address, 0, 32)
}

/// Whether the two have one base, and offsets that keep them apart.
pub(super) fn offsets_are_apart(terms: &mut Terms, a: &Piece, b: &Piece) -> bool {
    if is_made_up(a) || is_made_up(b) {
        return false;
    }
    let [first, second] = [a, b].map(|piece| {
        let address = low_dword(terms, piece);
        terms.base_and_offset(address)
    });
    let distance = (second.1 as u32).wrapping_sub(first.1 as u32);
    first.0 == second.0 && distance >= a.location.bytes.into() && distance.wrapping_neg() >= b.location.bytes.into()
}

fn ranges_are_apart(terms: &mut Terms, a: &Piece, b: &Piece) -> Term {
    let whole = a.location.space == Space::Global && b.location.space == Space::Global;
    let [a_in_b, b_in_a] = [(a, b), (b, a)].map(|(inner, outer)| {
        let [start, base] =
            [inner, outer].map(|piece| if whole { piece.location.address } else { low_dword(terms, piece) });
        let distance = terms.binary(Operator::Subtract, start, base);
        let size = terms.constant(terms[distance].width, outer.location.bytes.into());
        terms.apply(Operator::Less, 1, &[distance, size])
    });
    let meet = terms.or(a_in_b, b_in_a);
    terms.not(meet)
}
