//! Shows that the output loads only what the input loads or says can be loaded, and says no more of it.

use gcn_tv_semantics::symbolic::{Item, Location, Piece, Trace};
use gcn_tv_semantics::term::Term;
use rustc_hash::FxHashMap;

use super::gap::{Claim, Obstacle};
use super::iterations::in_first_iteration;
use super::memory::{Memory, Moves, SAYS_MORE};
use super::names::key;
use crate::side::Support;

/// A load, with the number of items before it that are not loads.
type Load<'t> = (&'t Piece, usize);

fn loads(trace: &Trace) -> impl Iterator<Item = Load<'_>> {
    let mut writers = 0;
    trace.items.iter().filter_map(move |item| match item {
        Item::Load(piece) => Some((piece, writers)),
        _ => {
            writers += 1;
            None
        }
    })
}

impl Memory<'_, '_, '_> {
    pub(super) fn check_loads(&mut self, output: &Trace, moves: &Moves) -> Result<(), Obstacle> {
        let mut inputs: FxHashMap<Location, Vec<Load>> = FxHashMap::default();
        for load in loads(self.trace) {
            inputs.entry(key(load.0.location)).or_default().push(load);
        }
        for load @ (piece, writers) in loads(output) {
            // Its own counterpart is most likely among the nearest.
            let all = inputs.get(&key(piece.location)).map_or(&[][..], Vec::as_slice);
            let (earlier, later) = all.split_at(all.partition_point(|other| other.1 < writers));
            let (mut covered, mut best, mut doubted) = (Term::FALSE, Support::None, None);
            for &candidate in later.iter().chain(earlier.iter().rev()) {
                if best == Support::Full && self.terms.implies(piece.guard, covered) {
                    break;
                }
                let lanes = self.lanes_covered(candidate, load, moves);
                if lanes == Term::FALSE {
                    continue;
                }
                let is_timely = !self.sides.after.access(piece.source).speaks_of_its_time
                    || self.reads_the_same(candidate, load, moves);
                match if is_timely { self.support_of_load(candidate, piece) } else { Support::None } {
                    Support::None => doubted = Some(candidate.0.source),
                    support => (covered, best) = (self.terms.or(covered, lanes), best.max(support)),
                }
            }
            let obstacle = match doubted {
                Some(source) => Obstacle::between(SAYS_MORE, source, piece.source),
                None => Obstacle::in_output("the output may load what the input does not", piece.source),
            };
            self.prover.require(self.terms, Claim::holds(piece.guard, covered), obstacle)?;
            if best != Support::None {
                self.vouch(piece, best);
            }
        }
        Ok(())
    }

    /// A merged load keeps the flags of its first part. That no store precedes the others can be seen from the code.
    fn support_of_load(&mut self, (input, writers): Load, output: &Piece) -> Support {
        match [false, true].map(|is_unclobbered| self.support(input, output, is_unclobbered)) {
            [Support::None, support] if support != Support::None && self.is_unclobbered(input, writers) => support,
            [support, _] => support,
        }
    }

    /// The lanes on which a load of the input shows that the output may make its load of the same bytes.
    fn lanes_covered(&mut self, (piece, writers): Load, (load, load_writers): Load, moves: &Moves) -> Term {
        if self.sides.before.access(piece.source).is_dereferenceable
            && self.same_space(&Piece { guard: load.guard, ..*piece }, load)
        {
            return Term::TRUE;
        }
        let address = piece.location.address;
        let scope = self.terms[piece.guard].scope.max(self.terms[address].scope);
        if !self.trace.keeps_meaning(scope, piece.scope, load.scope) || !self.same_space(piece, load) {
            return Term::FALSE;
        }
        let mut lanes = in_first_iteration(self.terms, self.trace, [piece.guard, address], piece.scope, load.scope);
        // The input never gets to its load if the wave ends on the way.
        for index in moves.crossed(writers, load_writers).filter(|&index| index < writers) {
            if let Item::Event(event) = self.writers[index]
                && event.signature.class.may_end()
            {
                lanes = self.terms.and_not(lanes, event.path);
            }
        }
        lanes
    }
}
