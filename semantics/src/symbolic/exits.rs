//! What a register holds after a loop.
//!
//! A lane that left early still has what it had when it left, provided that the loop writes only active lanes. So its
//! value is that of the end of an iteration, with every unknown of the loop replaced by its value in *the lane's own*
//! last iteration. That makes scalars differ by lane, as they do in a copy that outlives a divergent loop, and it
//! relates masks, values and definedness without any invariant between them.
//!
//! Everything else is what the wave's last iteration left.

use super::registers::Cases;
use super::{LoopSummary, Machine, Place, Zone};
use crate::program::Slot;
use crate::term::{Kind, Name, Scope, Term, Unknown};

impl Machine<'_> {
    /// Adds the cases of `slot` within `care`, after the loop `scope`.
    pub(super) fn collect_at_exit(&mut self, scope: Scope, slot: Slot, care: Term, cases: &mut Cases) {
        let entering = self.trace.summary(scope).entering;
        for (zone, lanes) in self.zones(slot, entering, entering) {
            let (place, mut rest) = (Place { scope, slot, zone }, self.terms.and(care, lanes));
            if self.terms.impossible(rest) {
                continue;
            }
            let known = self.after_loops.get(&place).cloned().unwrap_or_else(|| self.after_loop(place));
            for &(condition, held) in &known {
                let hit = self.terms.and(rest, condition);
                if !self.terms.impossible(hit) {
                    cases.push((hit, held));
                    rest = self.terms.and_not(rest, hit);
                }
            }
            self.after_loops.insert(place, known);
        }
    }

    /// The cases of `place`, whose conditions mean something only within it.
    fn after_loop(&mut self, place: Place) -> Cases {
        let Place { scope, slot, zone } = place;
        let LoopSummary { path, entering, repeats, .. } = *self.trace.summary(scope);
        let written = self.written(place);
        let loses_lanes = self.trace.summary(scope).exec.loses_lanes();
        let by_lane = loses_lanes && written.confined && zone == Zone::Active;
        let (care, fact) = if by_lane {
            self.lane_leaves(scope)
        } else {
            let ends = self.terms.not(repeats);
            let last = self.terms.and(path, ends);
            (self.extent(place, last, entering), ends)
        };
        let mut cases = Cases::new();
        self.collect(slot, written.end, care, &mut cases);
        let mask = self.plan.mask_half(slot);
        if mask.is_some() {
            cases = [(care, self.merge(&cases, care))].into_iter().collect();
        }
        for (condition, held) in &mut cases {
            *condition = self.terms.within(*condition, care);
            for part in std::iter::once(condition).chain(&mut held.defined) {
                *part =
                    if by_lane { self.condition_at_exit(scope, *part, fact) } else { self.given(scope, *part, fact) };
            }
            held.value = held.value.map(|value| match mask {
                Some(high) => {
                    let bit = self.terms.half_bit(value, high);
                    let mut bit = self.given(scope, bit, fact);
                    if loses_lanes && let Some(kept) = self.mask_bit_at_exit(place) {
                        bit = self.terms.select(entering, kept, bit);
                    }
                    self.terms.ballot(bit, high)
                }
                None if by_lane => self.at_exit(scope, value),
                None => value,
            });
        }
        cases
    }

    /// The bit that a mask has after the loop, on lanes that entered, if a lane keeps its bit once it has left.
    fn mask_bit_at_exit(&mut self, place: Place) -> Option<Term> {
        let LoopSummary { path, entering, active, repeats, .. } = *self.trace.summary(place.scope);
        // A `PHI` after the loop gets its mask only on the way out. What follows is about the term, not the register.
        let last = self.terms.and_not(path, repeats);
        let end = self.mask_bit_at_end(place, path).or_else(|| self.mask_bit_at_end(place, last))?;
        let left = self.terms.and_not(entering, active);
        let left = self.terms.and(left, path);
        let set = self.terms.and(end, left);
        let mut kept = Slot::EXEC.contains(&place.slot) && self.terms.impossible(set);
        // The bit comes round again in this mask or in a copy of it, whose unknown it then is.
        for atom in self.terms.atoms(end, |_| true) {
            for index in 0..self.masks.get(&atom).map_or(0, Vec::len) {
                kept = kept || self.passes_through(self.masks[&atom][index], place, end, left);
            }
        }
        kept.then(|| {
            let (care, leaves) = self.lane_leaves(place.scope);
            let end = self.terms.within(end, care);
            self.condition_at_exit(place.scope, end, leaves)
        })
    }

    fn mask_bit_at_end(&mut self, place: Place, care: Term) -> Option<Term> {
        let end = self.read_content(place.slot, self.written(place).end, care);
        self.bitwise(place.slot, end).as_known()
    }

    /// Whether `carrier` takes the bit `end` of `place` to the next header, and it is `end` again on the lanes `left`.
    fn passes_through(&mut self, carrier: Place, place: Place, end: Term, left: Term) -> bool {
        if carrier.scope != place.scope || self.plan.mask_half(carrier.slot) != self.plan.mask_half(place.slot) {
            return false;
        }
        let LoopSummary { path, repeats, .. } = *self.trace.summary(place.scope);
        let (back, header) = (self.terms.and(path, repeats), self.at_header(carrier));
        let (Some(sent), Some(received)) =
            (self.mask_bit_at_end(carrier, back), self.bitwise(carrier.slot, header).value)
        else {
            return false;
        };
        // A lane has left only after an iteration, and every iteration leaves the carrier defined.
        let left = header.defined.into_iter().fold(left, |left, defined| self.terms.and(left, defined));
        [(sent, back), (received, left)].into_iter().all(|(bit, care)| {
            let differs = self.terms.xor(bit, end);
            let differs = self.terms.and(differs, care);
            self.terms.impossible(differs)
        })
    }

    /// When an iteration is the lane's last: in full, and given that the lane takes part in it.
    fn lane_leaves(&mut self, scope: Scope) -> (Term, Term) {
        let LoopSummary { path, active, repeats, staying, .. } = *self.trace.summary(scope);
        let stays = self.terms.and(repeats, staying);
        let stays = self.terms.absorb(stays);
        let takes_part = self.terms.and(path, active);
        let care = self.terms.and_not(takes_part, stays);
        (care, self.terms.within(care, takes_part))
    }

    /// `condition`, with a `fact` about the loop's unknowns built in.
    fn given(&mut self, scope: Scope, condition: Term, fact: Term) -> Term {
        if self.terms[condition].scope < scope { condition } else { self.terms.constrain(condition, fact) }
    }

    fn condition_at_exit(&mut self, scope: Scope, condition: Term, leaves: Term) -> Term {
        let condition = self.given(scope, condition, leaves);
        self.at_exit(scope, condition)
    }

    /// The value that `term` had in the last iteration that the lane took part in.
    fn at_exit(&mut self, scope: Scope, term: Term) -> Term {
        let terms = &mut *self.terms;
        let known = &mut self.loops[scope.index() - 1].at_exit;
        let mut opaque = Vec::new();
        let open = terms.cone(&[term], |part| {
            if terms[part].scope < scope || known.contains_key(&part) {
                return false;
            }
            let changes_itself = matches!(terms[part].kind, Kind::Unknown(id) if terms[id].scope >= scope);
            let is_open = terms.is_lane_wise(part) && !changes_itself;
            opaque.extend((!is_open).then_some(part));
            is_open
        });
        opaque.sort_unstable();
        for part in opaque {
            let unknown = Unknown { name: Name::AtExit, per_lane: true, scope, lane_wise: false };
            let is_looping = terms.name(part) == Some(&Name::Looping) && terms[part].scope == scope;
            known
                .insert(part, if is_looping { Term::TRUE } else { terms.unknown(unknown, terms[part].width, &[part]) });
        }
        for part in open {
            let mut args = terms[part].args.clone();
            args.iter_mut().for_each(|arg| *arg = known.get(arg).copied().unwrap_or(*arg));
            known.insert(part, terms.with_args(part, &args));
        }
        known.get(&term).copied().unwrap_or(term)
    }
}
