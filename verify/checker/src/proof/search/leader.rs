//! Guides the output's run, and lists what it has for the input's run to choose from.

use std::hash::BuildHasher;

use gcn_tv_semantics::program::Origin;
use gcn_tv_semantics::symbolic::{Exec, Guide, Header, Held, Location, OpenRead, Piece, Place, Trace};
use gcn_tv_semantics::term::{Scope, Term, Terms};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Strategy;
use super::invariants::Guesses;
use crate::proof::Pair;
use crate::proof::forwarding::stored_value;
use crate::proof::names::{Names, Offer, key, loosened};
use crate::proof::prover::Means;
use crate::side::Side;
use crate::verdict::Version;

/// The widths of the IR's types that the output keeps in the low bits of a register, whatever it has above them.
pub(super) const NARROW: [u8; 2] = [8, 16];

/// What the output's run has.
#[derive(Default)]
pub(super) struct Lead {
    pub strategy: Strategy,
    pub names: Names,
    /// The numbers of its loads, in order, by [`key`].
    pub loads: FxHashMap<Location, Vec<usize>>,
    /// Its values for registers that are not simply defined, in order.
    pub offers: FxHashMap<Resemblance, Vec<Offer>>,
    /// By exact value, the bits of it that are free, and when.
    pub loosened: FxHashMap<Term, Vec<(u64, Term)>>,
    /// The results of its instructions, in order.
    pub results: Vec<Offer>,
    /// Those of them that only lie within an instruction.
    pub inner: FxHashSet<Term>,
    /// The results without those, under any strategy.
    pub computed: Vec<Term>,
    /// For each of those of selected code, the lanes and paths on which it is first computed.
    pub places: FxHashMap<Term, Term>,
}

impl Lead {
    /// All terms that the results are made of, arguments first.
    pub fn parts(&self, terms: &Terms) -> Vec<Term> {
        terms.cone(&self.computed, |_| true)
    }
}

/// What tells which read of the output goes with a read of the input.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Resemblance {
    /// Both hold this, and with a name, come from the register that has it.
    Alike(Held, Option<u64>),
    /// Both have this value where they are defined, which is not in the same places.
    Defined(Term),
    /// Both are undefined, and come from the register with this name.
    Register(u64),
    /// Both are undefined, beside the same other operands.
    Context(u64),
    /// Both are undefined.
    Undefined,
    /// The output has this value in places, and other values elsewhere.
    Merged(Term),
}

/// The name of the virtual register that `read` comes from, if any, hashed.
pub(super) fn register_name(side: Side, read: OpenRead) -> Option<u64> {
    let origin = side.program.slots[read.register?.index()].origin;
    let name = side.source.name(origin).filter(|_| matches!(origin, Origin::Virtual(..)))?;
    Some(FxBuildHasher.hash_one(name))
}

pub(super) struct Leader<'a> {
    side: Side<'a>,
    /// Whether the input is IR, which may have the opposite of a condition, or just the low bits of a register.
    is_selected: bool,
    /// The terms that are among the results already.
    listed: FxHashSet<Term>,
    lead: Lead,
    guesses: &'a mut Guesses,
}

impl<'a> Leader<'a> {
    pub fn new(sides: Pair<Side<'a>>, strategy: Strategy, guesses: &'a mut Guesses) -> Self {
        Self {
            side: sides.after,
            is_selected: sides.before.facts.ir.is_some(),
            listed: FxHashSet::default(),
            lead: Lead { strategy, computed: Vec::with_capacity(2 * sides.after.step_count()), ..Lead::default() },
            guesses,
        }
    }

    pub fn into_lead(self) -> Lead {
        self.lead
    }

    fn offer(&mut self, resemblance: Resemblance, value: Term, scope: Scope) {
        self.lead.offers.entry(resemblance).or_default().push(Offer { value, scope });
    }
}

impl Guide for Leader<'_> {
    fn narrows(&self) -> bool {
        self.lead.strategy.narrows
    }

    fn arbitrary(&mut self, terms: &mut Terms, read: OpenRead, _: &Trace) -> Term {
        let (bits, is_new) = self.lead.names.undefined(terms, read);
        match read.held.value {
            Some(_) if !is_new => {}
            Some(defined) => {
                let whole = read.held.filled(terms, bits);
                for name in register_name(self.side, read).map(Some).into_iter().chain([None]) {
                    self.offer(Resemblance::Alike(read.held, name), bits, read.scope);
                }
                self.offer(Resemblance::Defined(defined), whole, read.scope);
            }
            None => {
                if let Some(name) = register_name(self.side, read) {
                    self.offer(Resemblance::Register(name), bits, read.scope);
                }
                self.offer(Resemblance::Context(read.context), bits, read.scope);
                self.offer(Resemblance::Undefined, bits, read.scope);
            }
        }
        bits
    }

    fn merged(&mut self, part: Term, value: Term, scope: Scope) {
        self.offer(Resemblance::Merged(part), value, scope);
        if self.lead.strategy.means > Means::Form {
            self.lead.results.push(Offer { value, scope });
        }
    }

    fn loosen(&mut self, terms: &mut Terms, value: Term, when: Term, bits: u64, trace: &Trace) -> Term {
        if when != Term::FALSE {
            self.settle(terms, value, when, trace);
            self.lead.loosened.entry(value).or_default().push((bits, when));
        }
        loosened(terms, value, when, bits)
    }

    fn load(&mut self, terms: &mut Terms, piece: &Piece, trace: &Trace) -> Term {
        if self.narrows()
            && let Some(value) = stored_value(terms, piece, trace)
        {
            return value;
        }
        self.lead.loads.entry(key(piece.location)).or_default().push(self.lead.names.loads.len());
        self.lead.names.load(terms, piece, trace)
    }

    fn settle(&mut self, terms: &mut Terms, result: Term, care: Term, trace: &Trace) -> Term {
        self.lead.computed.push(result);
        if self.is_selected {
            self.lead.places.entry(result).or_insert(care);
        }
        if self.lead.strategy.means > Means::Form {
            let mut values = vec![result];
            if self.is_selected {
                // One instruction may do the work of several of the IR.
                let listed = &mut self.listed;
                values = terms.cone(&[result], |part| listed.insert(part) && terms[part].width > 1 || part == result);
                self.lead.inner.extend(&values);
                self.lead.inner.remove(&result);
                match terms[result].width {
                    1 => values.push(terms.not(result)),
                    32 => values.extend(NARROW.map(|width| terms.extract(result, 0, width))),
                    _ => {}
                }
            }
            self.lead.results.extend(values.into_iter().map(|value| Offer { value, scope: trace.scope }));
        }
        result
    }

    fn exec(&mut self, scope: Scope, drops_lanes: bool) -> Exec {
        self.guesses.exec(scope, drops_lanes)
    }

    fn is_spared(&mut self, place: Place) -> bool {
        self.guesses.is_spared(Version::After, place)
    }

    fn at_header(&mut self, terms: &mut Terms, header: &Header, trace: &Trace) -> Held {
        self.guesses.describe(terms, Version::After, header, None, trace)
    }
}
