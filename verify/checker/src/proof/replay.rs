//! Runs each function under a witness.
//!
//! An answer of the witness is used only if it passes its check here. One that does not is dropped, and the run goes
//! on with a value of its own, which is always allowed. Two kinds of answer can be checked only once both runs are
//! over: pairs of loads, by [`memory`](super::memory), and invariants, by [`induction`](super::induction).

use std::iter::Peekable;
use std::slice;

use gcn_tv_semantics::operator::{Operator, ones};
use gcn_tv_semantics::program::Program;
use gcn_tv_semantics::symbolic::{
    self, Exec, Form, Guide, Header, Held, OpenRead, Piece, Place, Plan, Relaxed, Run, Trace,
};
use gcn_tv_semantics::term::{Scope, Term, Terms};
use rustc_hash::FxHashMap;

use super::forwarding::stored_value;
use super::gap::Claim;
use super::names::{BorrowedLoad, Clock, Names, Offer, key, loosened};
use super::prover::Prover;
use super::reals;
use super::uniform::Twins;
use super::witness::{Choice, Cut, Loosening, Witness};
use crate::Assumption;

/// What the input's run took from the output's, and what it learned.
#[derive(Default)]
pub(super) struct Taken {
    pub borrowed: Vec<BorrowedLoad>,
    pub twins: Twins,
}

/// Runs the output.
pub(super) fn output(
    terms: &mut Terms,
    prover: &mut Prover,
    program: &Program,
    plan: &Plan,
    witness: &Witness,
) -> (Run, Names) {
    let mut guide = Output { witness, prover, names: Names::default() };
    (symbolic::run(terms, program, plan, &mut guide), guide.names)
}

/// Runs the input, after the output.
pub(super) fn input(
    terms: &mut Terms,
    prover: &mut Prover,
    program: &Program,
    plan: &Plan,
    witness: &Witness,
    (output, names): (&Trace, &Names),
) -> (Run, Taken) {
    let mut guide = Input {
        witness,
        prover,
        output,
        names,
        choices: witness.answers.choices.iter(),
        loads: witness.answers.loads.iter(),
        forms: witness.answers.forms.iter(),
        rearranged: witness.answers.rearranged.iter(),
        loosenings: witness.answers.loosenings.iter(),
        cuts: witness.answers.cuts.iter().peekable(),
        results: 0,
        clock: Clock::default(),
        taken: Taken::default(),
    };
    let run = symbolic::run(terms, program, plan, &mut guide);
    (run, guide.taken)
}

struct Output<'a, 'b> {
    witness: &'a Witness,
    prover: &'a mut Prover<'b>,
    names: Names,
}

impl Guide for Output<'_, '_> {
    fn narrows(&self) -> bool {
        self.witness.narrows
    }

    fn arbitrary(&mut self, terms: &mut Terms, read: OpenRead, _: &Trace) -> Term {
        self.names.undefined(terms, read).0
    }

    fn merged(&mut self, _: Term, value: Term, scope: Scope) {
        self.names.offers.insert(Offer { value, scope });
    }

    fn loosen(&mut self, terms: &mut Terms, value: Term, when: Term, bits: u64, _: &Trace) -> Term {
        loosened(terms, value, when, bits)
    }

    fn load(&mut self, terms: &mut Terms, piece: &Piece, trace: &Trace) -> Term {
        forwarded(terms, self.prover, self.witness, piece, trace)
            .unwrap_or_else(|| self.names.load(terms, piece, trace))
    }

    fn settle(&mut self, _: &mut Terms, result: Term, _: Term, _: &Trace) -> Term {
        result
    }

    fn exec(&mut self, scope: Scope, _: bool) -> Exec {
        exec(self.witness, scope)
    }

    fn is_spared(&mut self, place: Place) -> bool {
        !self.witness.invariants.overrun.after.contains(&place)
    }

    fn at_header(&mut self, terms: &mut Terms, header: &Header, _: &Trace) -> Held {
        at_header(terms, &self.witness.invariants.places.after, header)
    }
}

struct Input<'a, 'b> {
    witness: &'a Witness,
    prover: &'a mut Prover<'b>,
    output: &'a Trace,
    names: &'a Names,
    choices: slice::Iter<'a, Choice>,
    loads: slice::Iter<'a, Option<usize>>,
    forms: slice::Iter<'a, usize>,
    rearranged: slice::Iter<'a, Option<Term>>,
    loosenings: slice::Iter<'a, Loosening>,
    cuts: Peekable<slice::Iter<'a, (usize, Cut)>>,
    /// How many results there have been.
    results: usize,
    clock: Clock,
    taken: Taken,
}

impl Input<'_, '_> {
    /// What stands for `result`, where `care` holds, after `cut`.
    fn cut(&mut self, terms: &mut Terms, result: Term, care: Term, cut: Cut, trace: &Trace) -> Term {
        let twins = &mut self.taken.twins;
        match cut {
            Cut::Equal(other) => {
                let claim = twins.reduce(terms, Claim::equal(care, result, other));
                if self.prover.proves(terms, claim) { other } else { result }
            }
            Cut::Uniform { own, lanes } => {
                twins.link(terms, [result, care], [own, lanes], trace, |terms, claim| self.prover.proves(terms, claim));
                result
            }
        }
    }
}

impl Guide for Input<'_, '_> {
    fn narrows(&self) -> bool {
        self.witness.narrows
    }

    fn arbitrary(&mut self, terms: &mut Terms, read: OpenRead, trace: &Trace) -> Term {
        let bits = match self.choices.next() {
            Some(Choice::Output(offer))
                if self.names.offers.contains(offer) && offer.fits(terms, read, trace, self.output) =>
            {
                return offer.value;
            }
            Some(&Choice::Own(bits)) => bits,
            Some(Choice::Output(_)) | None => 0,
        };
        read.held.value.unwrap_or_else(|| terms.constant(32, bits.into()))
    }

    fn merged(&mut self, _: Term, _: Term, _: Scope) {}

    fn either(&mut self, _: &mut Terms, forms: &[Term], _: Term, _: &Trace) -> Term {
        *self.forms.next().and_then(|&position| forms.get(position)).unwrap_or(&forms[0])
    }

    fn relax(&mut self, terms: &mut Terms, result: Relaxed, trace: &Trace) -> Term {
        let other = self.rearranged.next().copied().flatten();
        other.filter(|&other| may_stand_for(terms, result, other, trace, self.output)).unwrap_or(result.value)
    }

    fn loosen(&mut self, terms: &mut Terms, mut value: Term, when: Term, bits: u64, trace: &Trace) -> Term {
        let Loosening { clears, equal, follows } = self.loosenings.next().copied().unwrap_or_default();
        if clears {
            value = cleared(terms, value, when, bits);
        }
        if let Some(equal) = equal {
            let is_free = Offer { value: equal, scope: trace.scope }.is_usable(terms, trace, self.output)
                && (!terms[equal].per_lane || terms[value].per_lane || terms[when].per_lane);
            let bound = if is_free { bound_where(terms, value, when, bits) } else { Term::TRUE };
            value = self.cut(terms, value, bound, Cut::Equal(equal), trace);
        }
        // The choice may vary only with what the value or its freedom varies with.
        let fits = |changes: Term| {
            let [changes, value, when] = [changes, value, when].map(|term| &terms[term]);
            changes.width == 1
                && (!changes.per_lane || value.per_lane || when.per_lane)
                && changes.scope <= value.scope.max(when.scope)
        };
        match follows.filter(|&(_, changes)| fits(changes)) {
            Some((changed, changes)) if changed & !bits == 0 && terms.implies(changes, when) => {
                loosened(terms, value, changes, changed)
            }
            _ => value,
        }
    }

    fn load(&mut self, terms: &mut Terms, piece: &Piece, trace: &Trace) -> Term {
        if let Some(value) = forwarded(terms, self.prover, self.witness, piece, trace) {
            return value;
        }
        self.clock.advance(trace);
        match self.loads.next().and_then(|&number| self.names.loads.get(number?)) {
            Some(&lender) if key(lender.piece.location) == key(piece.location) => {
                self.taken.borrowed.push(BorrowedLoad { piece: *piece, writers: self.clock.writers, lender });
                lender.value
            }
            _ => self.clock.read(terms, "input memory", piece, trace),
        }
    }

    fn settle(&mut self, terms: &mut Terms, mut result: Term, care: Term, trace: &Trace) -> Term {
        if self.taken.twins.learn(terms, trace) {
            self.prover.assume(Assumption::UniformCopy);
        }
        while let Some(&(_, cut)) = self.cuts.next_if(|&&(number, _)| number <= self.results) {
            result = self.cut(terms, result, care, cut, trace);
        }
        self.results += 1;
        result
    }

    fn exec(&mut self, scope: Scope, _: bool) -> Exec {
        exec(self.witness, scope)
    }

    fn is_spared(&mut self, place: Place) -> bool {
        !self.witness.invariants.overrun.before.contains(&place)
    }

    fn at_header(&mut self, terms: &mut Terms, header: &Header, _: &Trace) -> Held {
        at_header(terms, &self.witness.invariants.places.before, header)
    }
}

/// Whether the input may go on with the term `other` of the output in place of a result that may be rearranged.
pub(super) fn may_stand_for(terms: &mut Terms, result: Relaxed, other: Term, input: &Trace, output: &Trace) -> bool {
    let [mine, theirs] = [result.value, other].map(|term| &terms[term]);
    mine.width == theirs.width
        && (mine.per_lane || !theirs.per_lane)
        && theirs.scope <= mine.scope
        && Offer { value: other, scope: input.scope }.is_usable(terms, input, output)
        && reals::are_equal(terms, result, other, &input.exact)
}

/// Where not all of `value` is free.
pub(super) fn bound_where(terms: &mut Terms, value: Term, when: Term, bits: u64) -> Term {
    if bits == ones(terms[value].width) { terms.not(when) } else { Term::TRUE }
}

/// `value`, without `bits` where `when` holds.
pub(super) fn cleared(terms: &mut Terms, value: Term, when: Term, bits: u64) -> Term {
    let kept = terms.constant(terms[value].width, !bits);
    let cleared = terms.binary(Operator::And, value, kept);
    terms.select(when, cleared, value)
}

fn forwarded(terms: &mut Terms, prover: &mut Prover, witness: &Witness, load: &Piece, trace: &Trace) -> Option<Term> {
    let value = witness.narrows.then(|| stored_value(terms, load, trace))??;
    prover.assume(Assumption::NoRaces);
    Some(value)
}

fn exec(witness: &Witness, scope: Scope) -> Exec {
    witness.invariants.exec.get(&scope).copied().unwrap_or(Exec::Free)
}

/// What `places` say of a place, if its register can hold that.
fn at_header(terms: &Terms, places: &FxHashMap<Place, Held>, header: &Header) -> Held {
    let is = |term: Term, width, may_differ| terms[term].width == width && (may_differ || !terms[term].per_lane);
    let fits = |held: &Held| {
        held.defined.iter().all(|&defined| is(defined, 1, header.form == Form::Vector))
            && held.value.map_or(held.defined == [Term::FALSE; 2], |value| match header.form {
                Form::Scalar => is(value, 32, false),
                Form::Vector => is(value, 32, true),
                Form::Mask => is(value, 1, true),
            })
    };
    places.get(&header.place).copied().filter(fits).unwrap_or(header.entry)
}
