//! Variables, and functions that nothing is known of.

use std::ops::Index;

use gcn_tv_mir::PhysReg;
use rustc_hash::FxHashMap;

use super::{Kind, Term, Terms};
use crate::program::Given;

/// A loop. Loops are numbered from 1 in the order that they are entered; 0 is the function itself.
///
/// So among the terms that exist when loop `n` ends, those that change with its iterations have a scope of `n` or more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Scope(pub u32);

impl Scope {
    /// The index into a table that starts with the function.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What an unknown stands for. Equal names in equal scopes are equal values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    /// A 32-bit register on entry.
    Input(PhysReg),
    /// The lane's bit of EXEC on entry.
    EntryExec,
    /// A value that the surroundings fix.
    Given(Given),
    /// One result of a function without a definition.
    Core(Box<str>, u32),
    /// One result of the event with this number.
    EventResult(u32, u32),
    /// Whether the lane is still in its loop.
    Looping,
    /// A variable of a loop's invariant.
    Carried(u64),
    /// The argument in the last iteration that the lane took part in.
    AtExit,
    /// The first argument with these bits changed in some way, if the second is set.
    Loosened(u64),
    /// A name of the caller's own.
    Numbered(&'static str, u64),
}

/// An index into the graph's table of unknowns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UnknownId(u32);

/// A variable or a function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unknown {
    /// What it stands for.
    pub name: Name,
    /// Whether lanes may differ in it, even for equal arguments.
    pub per_lane: bool,
    /// The loop whose iterations it changes with.
    pub scope: Scope,
    /// Whether it looks only at the lane's own arguments.
    pub lane_wise: bool,
}

impl Unknown {
    /// A lane-wise unknown that is the same throughout the run.
    pub fn fixed(name: Name, per_lane: bool) -> Self {
        Self::within(Scope::default(), name, per_lane)
    }

    /// A lane-wise unknown that changes with the iterations of a loop.
    pub fn within(scope: Scope, name: Name, per_lane: bool) -> Self {
        Self { name, per_lane, scope, lane_wise: true }
    }
}

#[derive(Default)]
pub(super) struct Table {
    list: Vec<Unknown>,
    ids: FxHashMap<Unknown, UnknownId>,
}

impl Terms {
    /// An unknown applied to `args`.
    pub fn unknown(&mut self, unknown: Unknown, width: u8, args: &[Term]) -> Term {
        let Table { list, ids } = &mut self.unknowns;
        let id = *ids.entry(unknown).or_insert_with_key(|unknown| {
            list.push(unknown.clone());
            UnknownId(list.len() as u32 - 1)
        });
        self.intern(Kind::Unknown(id), width, args)
    }

    /// A variable that differs from every term so far.
    pub fn fresh(&mut self, scope: Scope, width: u8, per_lane: bool) -> Term {
        let name = Name::Numbered("arbitrary", self.unknowns.list.len() as u64);
        self.unknown(Unknown::within(scope, name, per_lane), width, &[])
    }

    /// The name of `term`, if it is an unknown.
    pub fn name(&self, term: Term) -> Option<&Name> {
        match self[term].kind {
            Kind::Unknown(id) => Some(&self[id].name),
            _ => None,
        }
    }
}

impl Index<UnknownId> for Terms {
    type Output = Unknown;

    fn index(&self, id: UnknownId) -> &Unknown {
        &self.unknowns.list[id.0 as usize]
    }
}
