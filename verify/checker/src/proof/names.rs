//! The names that the output's run gives to all that it leaves open: undefined values, free bits and loaded values.
//!
//! They depend on the run alone, so that two runs under one witness have the same terms.

use gcn_tv_mir::BlockId;
use gcn_tv_semantics::program::Space;
use gcn_tv_semantics::symbolic::{Identity, Item, Location, OpenRead, Piece, Trace};
use gcn_tv_semantics::term::{Name, Scope, Term, Terms, Unknown};
use rustc_hash::{FxHashMap, FxHashSet};

/// What the output's run has named so far.
#[derive(Default)]
pub(super) struct Names {
    /// Its loads from memory, in order.
    pub loads: Vec<NamedLoad>,
    /// Its values for registers that are not simply defined.
    pub offers: FxHashSet<Offer>,
    /// The undefined bits of registers, which are the same each time that they are read.
    garbage: FxHashMap<(Identity, bool), Term>,
    undefined_count: u64,
    clock: Clock,
}

/// A value of the output that the input may take for an undefined one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Offer {
    pub value: Term,
    /// The loop that it was made in.
    pub scope: Scope,
}

impl Offer {
    /// Whether it has one meaning at the end of the trace `input`, and can be what `read` gives.
    pub fn fits(self, terms: &Terms, read: OpenRead, input: &Trace, output: &Trace) -> bool {
        (read.per_lane || !terms[self.value].per_lane) && self.is_usable(terms, input, output)
    }

    /// Whether it has one meaning at the end of the trace `input`.
    pub fn is_usable(self, terms: &Terms, input: &Trace, output: &Trace) -> bool {
        let scope = terms[self.value].scope;
        scope.index() <= input.loops.len()
            && output.loops.len() >= input.loops.len()
            && output.keeps_meaning(scope, self.scope, input.scope)
    }
}

/// A load of the output.
#[derive(Clone, Copy)]
pub(super) struct NamedLoad {
    pub piece: Piece,
    pub value: Term,
    /// How many items that are not loads come before it.
    pub writers: usize,
}

/// A load of the input that took the value of one of the output.
#[derive(Clone, Copy)]
pub(super) struct BorrowedLoad {
    pub piece: Piece,
    /// How many items that are not loads come before it.
    pub writers: usize,
    pub lender: NamedLoad,
}

/// A load of the input and one of the output, by their instructions.
pub(super) type Pairing = [(BlockId, u32); 2];

impl Names {
    /// The undefined bits of `read`, and whether no read has had them before.
    pub fn undefined(&mut self, terms: &mut Terms, read: OpenRead) -> (Term, bool) {
        let key = read.identity.map(|identity| (identity, read.per_lane));
        let known = key.and_then(|key| self.garbage.get(&key).copied());
        let bits = known.unwrap_or_else(|| {
            self.undefined_count += 1;
            let name = Name::Numbered("undefined", self.undefined_count);
            terms.unknown(Unknown::within(read.scope, name, read.per_lane), 32, &[])
        });
        self.garbage.extend(key.map(|key| (key, bits)));
        let whole = read.held.filled(terms, bits);
        self.offers.extend([bits, whole].map(|value| Offer { value, scope: read.scope }));
        (bits, known.is_none())
    }

    /// What `piece` reads from memory, at the end of `trace`.
    pub fn load(&mut self, terms: &mut Terms, piece: &Piece, trace: &Trace) -> Term {
        self.clock.advance(trace);
        let value = self.clock.read(terms, "output memory", piece, trace);
        self.loads.push(NamedLoad { piece: *piece, value, writers: self.clock.writers });
        value
    }
}

/// `value`, with `bits` changed in the way that the output does where `when` holds.
pub(super) fn loosened(terms: &mut Terms, value: Term, when: Term, bits: u64) -> Term {
    if when == Term::FALSE {
        return value;
    }
    terms.unknown(Unknown::fixed(Name::Loosened(bits), false), terms[value].width, &[value, when])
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
