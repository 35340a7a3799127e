//! Follows the input's promise that a value copied to a scalar register is the same in all active lanes.
//!
//! The input computes on the one shared value, where the output may compute on each lane's own. On the lanes that the
//! promise is about, a term and its *twin*, with their own values put back in, are equal.

use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::program::Assumption;
use gcn_tv_semantics::symbolic::Trace;
use gcn_tv_semantics::term::{Term, Terms};
use rustc_hash::FxHashMap;

/// A term that equals another on some lanes.
#[derive(Clone, Copy)]
pub(super) struct Twin {
    pub term: Term,
    pub lanes: Term,
}

#[derive(Default)]
pub(super) struct Twins {
    promises_seen: usize,
    /// No term before this one has a twin of its own.
    oldest: Option<Term>,
    known: FxHashMap<Term, Twin>,
}

impl Twins {
    /// Takes in the promises made since the last call, but for shared values that the output has too.
    pub fn learn(&mut self, terms: &Terms, trace: &Trace, is_kept: impl Fn(Term) -> bool) {
        for promise in &trace.promises[std::mem::replace(&mut self.promises_seen, trace.promises.len())..] {
            let Some([a, b]) = terms.as_applied(promise.holds, Operator::Equal) else { continue };
            let (own, shared) = if terms[a].per_lane { (a, b) } else { (b, a) };
            if promise.assumption == Assumption::UniformCopy && !is_kept(shared) {
                self.add(terms, shared, Twin { term: own, lanes: promise.guard });
            }
        }
    }

    /// Notes that `shared` has this twin, and so have the fields that both are made of.
    pub fn add(&mut self, terms: &Terms, shared: Term, twin: Twin) {
        if terms.as_constant(shared).is_some() {
            return;
        }
        self.oldest = Some(self.oldest.map_or(shared, |oldest| oldest.min(shared)));
        self.known.insert(shared, twin);
        let fields = [shared, twin.term].map(|term| terms.as_applied::<2>(term, Operator::Concat));
        if let [Some(mine), Some(theirs)] = fields
            && terms[mine[0]].width == terms[theirs[0]].width
        {
            mine.into_iter().zip(theirs).for_each(|(field, term)| self.add(terms, field, Twin { term, ..twin }));
        }
    }

    /// The twin of `term`, unless it is its own.
    pub fn of(&mut self, terms: &mut Terms, term: Term) -> Option<Twin> {
        let oldest = self.oldest?;
        for part in
            terms.cone(&[term], |part| part > oldest && terms.is_lane_wise(part) && !self.known.contains_key(&part))
        {
            let (mut args, mut lanes) = (terms[part].args.clone(), Term::TRUE);
            for arg in &mut args {
                if let Some(twin) = self.known.get(arg) {
                    (*arg, lanes) = (twin.term, terms.and(lanes, twin.lanes));
                }
            }
            let term = if args == terms[part].args { part } else { terms.with_args(part, &args) };
            self.known.insert(part, Twin { term, lanes });
        }
        self.known.get(&term).copied().filter(|twin| twin.term != term)
    }
}
