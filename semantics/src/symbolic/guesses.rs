//! What a run takes for granted about a program's loops.

use rustc_hash::FxHashMap;

use crate::program::Slot;
use crate::term::{Scope, Term};

/// What a loop does to EXEC, from the strongest guess to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exec {
    /// Every iteration starts with the lanes that entered.
    Steady,
    /// Lanes leave, none comes back, and the loop ends with the last.
    Draining,
    /// Lanes leave, and none comes back.
    Shrinking,
    /// Anything. All lanes count as active, and EXEC is a mask like any other.
    Free,
}

impl Exec {
    pub fn loses_lanes(self) -> bool {
        matches!(self, Self::Draining | Self::Shrinking)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Zone {
    /// The active lanes; for a scalar register, the whole of it.
    Active,
    Left,
    Outside,
}

/// A zone of a register at the header of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub(super) scope: Scope,
    pub(super) slot: Slot,
    pub(super) zone: Zone,
}

/// Whether a place keeps the value that it has on entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Constancy {
    /// It gets an unknown. Guessing otherwise first would cost a round for nearly every loop.
    #[default]
    Untried,
    /// An iteration seemed to leave it alone, as a waterfall loop does the lanes that it has yet to serve.
    Guessed,
    /// It starts out undefined, at least in places, and has this value from before the loop wherever it is defined.
    WhereDefined(Term),
    Refuted,
}

/// The guesses about one place. Each starts strong, at its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Guess {
    pub colour: u32,
    pub constancy: Constancy,
    /// The loop changes lanes that never entered it.
    pub changes_outside: bool,
    /// Lanes come to differ in a value that they share on entry.
    pub diverges: bool,
    /// Where it is defined changes.
    pub definedness_changes: bool,
    /// Its halves come to be defined in different places.
    pub halves_differ: bool,
}

/// The guesses about the loops of one program.
#[derive(Debug, Default)]
pub struct Guesses {
    places: FxHashMap<Place, Guess>,
    exec: FxHashMap<Scope, Exec>,
    weakened: bool,
    reshaped: bool,
}

impl Guesses {
    /// Moves `place` to another class.
    pub fn recolour(&mut self, place: Place, colour: u32) {
        self.places.entry(place).or_default().colour = colour;
    }

    /// Whether a guess about a register has failed since the last call.
    pub fn take_weakened(&mut self) -> bool {
        std::mem::take(&mut self.weakened)
    }

    /// Gives both programs the weaker of their guesses about each loop's EXEC. Says whether such a guess has changed
    /// since the last call, or a stronger one has come up. That voids the last runs, and all that they refuted.
    pub fn reconcile(&mut self, other: &mut Self) -> bool {
        for (&scope, &exec) in &other.exec {
            self.weaken_exec(scope, exec);
        }
        for (&scope, &exec) in &self.exec {
            other.weaken_exec(scope, exec);
        }
        let reshaped = std::mem::take(&mut self.reshaped) | std::mem::take(&mut other.reshaped);
        if reshaped {
            for guess in self.places.values_mut().chain(other.places.values_mut()) {
                *guess = Guess { constancy: guess.constancy, ..Guess::default() };
            }
        }
        reshaped
    }

    pub(super) fn exec(&mut self, scope: Scope, drops_lanes: bool) -> Exec {
        *self.exec.entry(scope).or_insert(if drops_lanes { Exec::Draining } else { Exec::Steady })
    }

    pub(super) fn weaken_exec(&mut self, scope: Scope, to: Exec) {
        let exec = self.exec.entry(scope).or_insert(to);
        self.reshaped |= to > *exec;
        *exec = to.max(*exec);
    }

    pub(super) fn get(&self, place: Place) -> Guess {
        self.places.get(&place).copied().unwrap_or_default()
    }

    pub(super) fn guess_constant(&mut self, place: Place, constancy: Constancy) {
        self.places.entry(place).or_default().constancy = constancy;
        self.reshaped = true;
    }

    pub(super) fn weaken(&mut self, place: Place, change: impl FnOnce(&mut Guess)) {
        change(self.places.entry(place).or_default());
        self.weakened = true;
    }
}
