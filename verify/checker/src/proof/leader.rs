//! Guides the output's run: gives a name of its own to all that it leaves open, and keeps them for the input's run.

use std::hash::BuildHasher;

use gcn_tv_semantics::program::{Origin, Space};
use gcn_tv_semantics::symbolic::{Guide, Held, Identity, Item, Location, OpenRead, Piece, Trace};
use gcn_tv_semantics::term::{Name, Scope, Term, Terms, Unknown};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Strategy;
use super::forwarding::stored_value;
use crate::side::Side;

/// What the output's run named.
#[derive(Default)]
pub(super) struct Lead {
    pub strategy: Strategy,
    /// Whether a load took its value from a store.
    pub forwards: bool,
    /// Its loads, in order, by [`key`].
    pub loads: FxHashMap<Location, Vec<NamedLoad>>,
    /// Its values for registers that are not simply defined, in order.
    pub offers: FxHashMap<Resemblance, Vec<Offer>>,
    /// By exact value, the terms that loosen it.
    pub loosened: FxHashMap<Term, Vec<Term>>,
    /// The results of its instructions, in order, with the loop that each is in.
    pub results: Vec<(Term, Scope)>,
}

/// A load of the output.
#[derive(Clone, Copy)]
pub(super) struct NamedLoad {
    pub piece: Piece,
    pub value: Term,
    /// How many items that are not loads come before it.
    pub writers: usize,
}

/// What tells which read of the output goes with a read of the input.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Resemblance {
    /// Both hold this.
    Alike(Held),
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

impl Resemblance {
    /// By the virtual register that `read` comes from, if any.
    pub fn of_register(side: Side, read: OpenRead) -> Option<Self> {
        let Origin::Virtual(vreg, dword) = side.program.slots[read.register?.index()].origin else { return None };
        Some(Self::Register(FxBuildHasher.hash_one((&side.function[vreg].label, dword))))
    }
}

/// A value that the input may take for an undefined one.
#[derive(Clone, Copy)]
pub(super) struct Offer {
    pub value: Term,
    /// The loop that it was made in.
    pub scope: Scope,
}

/// `location` without what tells flat accesses from each other and from global ones.
pub(super) fn key(location: Location) -> Location {
    match location.space {
        Space::Flat(_) => Location { space: Space::Global, ..location },
        _ => location,
    }
}

/// Counts the items of a growing trace that may change memory.
#[derive(Default)]
pub(super) struct Clock {
    seen: usize,
    /// How many items are not loads.
    pub writers: usize,
    /// The value of `writers` when memory last changed.
    changed: usize,
}

impl Clock {
    pub fn advance(&mut self, trace: &Trace) {
        for item in &trace.items[std::mem::replace(&mut self.seen, trace.items.len())..] {
            self.writers += usize::from(!matches!(item, Item::Load(_)));
            match *item {
                Item::Load(_) => {}
                Item::Enter(scope) | Item::Leave(scope) if !trace.summary(scope).writes_memory => {}
                _ => self.changed = self.writers,
            }
        }
    }

    /// What `piece` reads from memory as it is now. `owner` keeps the two functions' names apart.
    pub fn read(&self, terms: &mut Terms, owner: &'static str, piece: &Piece, trace: &Trace) -> Term {
        let Location { space, address, bytes, .. } = piece.location;
        let mut args = vec![address];
        let (tag, per_lane) = match space {
            Space::Global => (0, false),
            Space::Shared => (1, false),
            Space::Region => (2, false),
            Space::Image => (3, false),
            Space::Private => (4, true),
            Space::Flat(base) => {
                args.push(base);
                (5, true)
            }
        };
        let scope = trace.enclosing(piece.scope).find(|&scope| trace.summary(scope).writes_memory).unwrap_or_default();
        let name = Name::Numbered(owner, (self.changed as u64) << 3 | tag);
        terms.unknown(Unknown::within(scope, name, per_lane), bytes * 8, &args)
    }
}

pub(super) struct Leader<'a> {
    side: Side<'a>,
    lead: Lead,
    clock: Clock,
    /// The undefined bits of registers, which are the same each time that they are read.
    garbage: FxHashMap<(Identity, bool), Term>,
}

impl<'a> Leader<'a> {
    pub fn new(side: Side<'a>, strategy: Strategy) -> Self {
        Self {
            side,
            lead: Lead { strategy, ..Lead::default() },
            clock: Clock::default(),
            garbage: FxHashMap::default(),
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
        self.lead.strategy == Strategy::Narrow
    }

    fn arbitrary(&mut self, terms: &mut Terms, read: OpenRead, _: &Trace) -> Term {
        let known = read.identity.and_then(|identity| self.garbage.get(&(identity, read.per_lane)).copied());
        let fresh = known.unwrap_or_else(|| terms.fresh(read.scope, 32, read.per_lane));
        self.garbage.extend(read.identity.map(|identity| ((identity, read.per_lane), fresh)));
        match read.held.value {
            Some(_) if known.is_some() => {}
            Some(defined) => {
                let whole = read.held.filled(terms, fresh);
                self.offer(Resemblance::Alike(read.held), fresh, read.scope);
                self.offer(Resemblance::Defined(defined), whole, read.scope);
            }
            None => {
                if let Some(register) = Resemblance::of_register(self.side, read) {
                    self.offer(register, fresh, read.scope);
                }
                self.offer(Resemblance::Context(read.context), fresh, read.scope);
                self.offer(Resemblance::Undefined, fresh, read.scope);
            }
        }
        fresh
    }

    fn merged(&mut self, part: Term, value: Term, scope: Scope) {
        self.offer(Resemblance::Merged(part), value, scope);
    }

    fn loosen(&mut self, terms: &mut Terms, value: Term, when: Term, bits: u64, _: &Trace) -> Term {
        if when == Term::FALSE {
            return value;
        }
        let loose = terms.unknown(Unknown::fixed(Name::Loosened(bits), false), terms[value].width, &[value, when]);
        self.lead.loosened.entry(value).or_default().push(loose);
        loose
    }

    fn load(&mut self, terms: &mut Terms, piece: &Piece, trace: &Trace) -> Term {
        if self.narrows()
            && let Some(value) = stored_value(terms, piece, trace)
        {
            self.lead.forwards = true;
            return value;
        }
        self.clock.advance(trace);
        let value = self.clock.read(terms, "output memory", piece, trace);
        let load = NamedLoad { piece: *piece, value, writers: self.clock.writers };
        self.lead.loads.entry(key(piece.location)).or_default().push(load);
        value
    }

    fn settle(&mut self, _: &mut Terms, result: Term, _: Term, trace: &Trace) -> Term {
        if self.lead.strategy != Strategy::Terms {
            self.lead.results.push((result, trace.scope));
        }
        result
    }
}
