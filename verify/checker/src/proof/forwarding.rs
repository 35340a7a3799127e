//! Gives a load the value that the lane has just stored there. Both runs do so alike.

use gcn_tv_semantics::symbolic::{Item, Location, Piece, Trace};
use gcn_tv_semantics::term::{Term, Terms};

use super::overlap::{may_meet, offsets_are_apart};

/// How far back in the trace a store is looked for.
const REACH: usize = 64;

/// What `load` gives, if a store to the same bytes covers it and nothing since can have changed them. That no other
/// lane has done so is the assumption that lanes do not race.
pub(super) fn stored_value(terms: &mut Terms, load: &Piece, trace: &Trace) -> Option<Term> {
    let bytes = |piece: &Piece| Location { policy: 0, ..piece.location };
    for item in trace.items.iter().rev().take(REACH).filter(|item| !matches!(item, Item::Load(_))) {
        let Item::Store(store, value) = item else { return None };
        if bytes(store) == bytes(load) {
            let fits = terms[load.guard].per_lane || !terms[*value].per_lane;
            return (load.location.volatile.is_none() && fits && terms.entails(load.guard, store.guard))
                .then_some(*value);
        }
        if may_meet(store.location.space, load.location.space) && !offsets_are_apart(terms, load, store) {
            return None;
        }
    }
    None
}
