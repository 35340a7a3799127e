//! Guesses what holds at the headers of loops.
//!
//! Places that enter a loop with the same content form a *class*, and are guessed to stay equal: they share the
//! variables of the invariant. A class whose members step to different values is split, by giving them *colours*.
//! There are also guesses about single places. Each guess starts strong, and is weakened when a round refutes it.

use gcn_tv_semantics::symbolic::{Carried, Exec, Form, Header, Held, Place, Run, Trace, Zone};
use gcn_tv_semantics::term::{Name, Scope, Term, Terms, Unknown};
use rustc_hash::FxHashMap;

use crate::proof::Pair;
use crate::proof::induction::{self, Known};
use crate::proof::prover::Prover;
use crate::proof::uniform::Twins;
use crate::proof::witness::{Invariants, Variable};
use crate::verdict::Version;

/// How many of a class's groups a place is compared with, when its next value is not simply one of theirs.
const COMPARISONS: usize = 16;

/// Whether a place keeps the value that it has on entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Constancy {
    /// It gets a variable. Guessing otherwise first would cost a round for nearly every loop.
    #[default]
    Untried,
    /// An iteration seemed to leave it alone, as a waterfall loop does the lanes that it has yet to serve.
    Guessed,
    /// It starts out undefined, at least in places, and has this value from before the loop wherever it is defined.
    WhereDefined(Term),
    Refuted,
}

/// The guesses about one place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Guess {
    colour: u32,
    constancy: Constancy,
    /// It is a vector of the output that enters with the twin of a scalar of the input.
    stands_for_scalar: bool,
    /// The loop changes lanes that never entered it.
    changes_outside: bool,
    /// Lanes come to differ in a value that they share on entry.
    diverges: bool,
    /// Where it is defined changes.
    definedness_changes: bool,
    /// Its halves come to be defined in different places.
    halves_differ: bool,
}

/// A place of one of the functions.
type Key = (Version, Place);

/// A place that has variables, in the current round.
#[derive(Clone, Copy)]
struct Member {
    key: Key,
    form: Form,
    variables: Held,
    entry: Held,
    next: Held,
    /// Where `next` matters.
    care: Term,
}

/// The guesses about the loops of both functions.
#[derive(Default)]
pub(super) struct Guesses {
    exec: FxHashMap<Scope, Exec>,
    places: FxHashMap<Key, Guess>,
    colours: u32,
    /// The variables that the current round has given to each place, unless it is taken to be constant.
    variables: FxHashMap<Key, Held>,
    /// The output's vectors, by their loop and their value on entry, in the current round.
    vectors: FxHashMap<(Scope, Term), Vec<Place>>,
    /// Whether the current round has refuted a guess.
    weakened: bool,
    /// Whether it has changed a guess about EXEC, or brought up a stronger one. That voids all that was refuted.
    reshaped: bool,
}

impl Guesses {
    pub fn exec(&mut self, scope: Scope, drops_lanes: bool) -> Exec {
        self.weaken_exec(scope, if drops_lanes { Exec::Draining } else { Exec::Steady });
        self.exec[&scope]
    }

    pub fn is_spared(&self, key: Key) -> bool {
        !self.get(key).changes_outside
    }

    /// What a place is guessed to hold. A scalar of the input may come with the `twin` of its value on entry.
    pub fn describe(
        &mut self,
        terms: &mut Terms,
        side: Version,
        header: &Header,
        twin: Option<Term>,
        trace: &Trace,
    ) -> Held {
        let &Header { place, form, entry, .. } = header;
        let (key, guess) = ((side, place), self.get((side, place)));
        if guess.constancy == Constancy::Guessed && entry.value.is_some() {
            return entry;
        }
        if let (Version::After, Form::Vector, Zone::Active, Some(value)) = (side, form, place.zone, entry.value) {
            self.vectors.entry((place.scope, value)).or_default().push(place);
        }
        let twin = twin.filter(|&twin| self.pair_with_vectors(place.scope, twin));
        let variables = variables(terms, place, form, guess, Held { value: twin.or(entry.value), ..entry });
        self.variables.insert(key, variables);
        let value = match (guess.constancy, entry.value, variables.value) {
            (Constancy::WhereDefined(value), first, _) if first.is_none_or(|first| first == value) => Some(value),
            (_, Some(outside), Some(bit)) if form == Form::Mask && !guess.changes_outside => {
                Some(terms.select(trace.summary(place.scope).entering, bit, outside))
            }
            _ => variables.value,
        };
        Held { value, ..variables }
    }

    /// Ends a round. Gives the invariants if its guesses held, and else corrects them.
    pub fn review(
        &mut self,
        terms: &mut Terms,
        prover: &mut Prover,
        runs: Pair<&Run>,
        twins: &Twins,
    ) -> Option<Invariants> {
        let mut invariants = Invariants::default();
        let mut loops: FxHashMap<Scope, Vec<Member>> = FxHashMap::default();
        for (side, run, places) in [
            (Version::After, runs.after, &mut invariants.places.after),
            (Version::Before, runs.before, &mut invariants.places.before),
        ] {
            for (summary, scope) in run.trace.loops.iter().zip(1..) {
                if let Some(weaker) = induction::weaker_exec(terms, summary) {
                    self.weaken_exec(Scope(scope), weaker);
                }
            }
            run.overrun.iter().for_each(|&place| self.weaken((side, place), |guess| guess.changes_outside = true));
            for carried in &run.carried {
                places.insert(carried.header.place, carried.now);
                let member = self.review_place(terms, side, carried, &run.trace);
                loops.entry(carried.header.place.scope).or_default().extend(member);
            }
        }
        self.variables.clear();
        self.vectors.clear();
        if std::mem::take(&mut self.reshaped) {
            for guess in self.places.values_mut() {
                *guess = Guess {
                    constancy: guess.constancy,
                    stands_for_scalar: guess.stands_for_scalar,
                    ..Guess::default()
                };
            }
            self.weakened = false;
            return None;
        }
        for (scope, mut known) in induction::twins_by_loop(&runs.before.trace, twins) {
            let mut classes: FxHashMap<Option<Term>, Vec<Member>> = FxHashMap::default();
            for member in loops.remove(&scope).into_iter().flatten() {
                classes.entry(member.variables.value).or_default().push(member);
            }
            for members in classes.into_values() {
                invariants.variables.extend(self.review_class(terms, prover, &mut known, members));
            }
        }
        invariants.exec.clone_from(&self.exec);
        for (&(side, place), _) in self.places.iter().filter(|(_, guess)| guess.changes_outside) {
            if side == Version::Before { &mut invariants.overrun.before } else { &mut invariants.overrun.after }
                .insert(place);
        }
        (!std::mem::take(&mut self.weakened)).then_some(invariants)
    }

    /// Checks the guesses about one place, and gives it as a member of its class if it has one.
    fn review_place(&mut self, terms: &mut Terms, side: Version, carried: &Carried, trace: &Trace) -> Option<Member> {
        let &Carried { header: Header { place, form, entry, .. }, now, mut next, mut care, last_written } = carried;
        let (key, guess, steps) = ((side, place), self.get((side, place)), care != Term::FALSE);
        let Some(&variables) = self.variables.get(&key) else {
            if steps && next != entry {
                self.weaken(key, |guess| guess.constancy = Constancy::Refuted);
            }
            return None;
        };
        if !steps {
            return Some(Member { key, form, variables, entry, next, care });
        }
        match guess.constancy {
            Constancy::WhereDefined(value)
                if now.value == Some(value) && next.value.is_some_and(|next| next != value) =>
            {
                self.weaken(key, |guess| guess.constancy = Constancy::Refuted);
            }
            Constancy::Untried if form != Form::Mask => {
                let entry = if place.zone == Zone::Active { entry } else { Held::UNDEFINED };
                let is_known = entry.as_known().is_some();
                if (is_known || last_written.and(entry.value).is_some()) && (next == now || next == entry) {
                    self.strengthen(key, |guess| guess.constancy = Constancy::Guessed);
                } else if let Some(value) = last_written.filter(|&value| !is_known && terms[value].scope < place.scope)
                {
                    self.strengthen(key, |guess| guess.constancy = Constancy::WhereDefined(value));
                }
            }
            _ => {}
        }
        if (0..2).any(|half| now.defined[half] <= Term::TRUE && now.defined[half] != next.defined[half]) {
            self.weaken(key, |guess| guess.definedness_changes = true);
        }
        if now.defined[0] == now.defined[1] && next.defined[0] != next.defined[1] {
            self.weaken(key, |guess| guess.halves_differ = true);
        }
        if let (Form::Mask, false, Some(outside), Some(bit)) = (form, guess.changes_outside, entry.value, next.value) {
            let entering = trace.summary(place.scope).entering;
            let (changed, beyond) = (terms.xor(bit, outside), terms.and_not(care, entering));
            if terms.overlap(changed, beyond) {
                self.weaken(key, |guess| guess.changes_outside = true);
            }
            care = terms.and(care, entering);
            next.value = Some(terms.within(bit, care));
        }
        Some(Member { key, form, variables, entry, next, care })
    }

    /// Splits a class whose members step apart. Else gives the definitions of its variables.
    fn review_class(
        &mut self,
        terms: &mut Terms,
        prover: &mut Prover,
        known: &mut Known,
        mut members: Vec<Member>,
    ) -> Vec<(Term, Variable)> {
        let is_shared = |terms: &Terms, held: Held| held.value.is_none_or(|value| !terms[value].per_lane);
        let shared = is_shared(terms, members[0].variables);
        let diverges = |terms: &Terms, member: &Member| {
            shared && !(is_shared(terms, member.entry) && is_shared(terms, member.next))
        };
        // The first of a group defines its variables.
        members.sort_by_key(|member| (diverges(terms, member), member.care == Term::FALSE));
        let mut groups: Vec<Vec<Member>> = Vec::new();
        let mut by_next = FxHashMap::default();
        for member in members {
            let diverges = diverges(terms, &member);
            let comparisons = if diverges && known.at_end.is_empty() { 0 } else { COMPARISONS };
            let follows = |group: &Vec<Member>| {
                induction::holds(terms, prover, &mut known.at_end, member.care, member.next, group[0].next)
            };
            match by_next.get(&member.next).copied().or_else(|| groups.iter().take(comparisons).position(follows)) {
                Some(index) => groups[index].push(member),
                None if diverges => self.weaken(member.key, |guess| guess.diverges = member.form == Form::Vector),
                None => {
                    by_next.insert(member.next, groups.len());
                    groups.push(vec![member]);
                }
            }
        }
        if let [group] = &groups[..] {
            return definitions(terms, &group[0]);
        }
        for group in groups {
            self.colours += 1;
            let colour = self.colours;
            group.into_iter().for_each(|member| self.weaken(member.key, |guess| guess.colour = colour));
        }
        Vec::new()
    }

    /// Guesses that the output's vectors that enter the loop `scope` as `twin` stand for a scalar. Says whether one may.
    fn pair_with_vectors(&mut self, scope: Scope, twin: Term) -> bool {
        let vectors = self.vectors.get(&(scope, twin)).cloned().unwrap_or_default();
        for &place in &vectors {
            if !self.get((Version::After, place)).stands_for_scalar {
                self.strengthen((Version::After, place), |guess| guess.stands_for_scalar = true);
            }
        }
        vectors.into_iter().any(|place| !self.get((Version::After, place)).diverges)
    }

    fn get(&self, key: Key) -> Guess {
        self.places.get(&key).copied().unwrap_or_default()
    }

    fn weaken(&mut self, key: Key, change: impl FnOnce(&mut Guess)) {
        change(self.places.entry(key).or_default());
        self.weakened = true;
    }

    fn strengthen(&mut self, key: Key, change: impl FnOnce(&mut Guess)) {
        change(self.places.entry(key).or_default());
        self.reshaped = true;
    }

    fn weaken_exec(&mut self, scope: Scope, to: Exec) {
        let exec = self.exec.entry(scope).or_insert(to);
        self.reshaped |= to > *exec;
        *exec = to.max(*exec);
    }
}

/// The variables of the class of a place that enters its loop with `entry`.
fn variables(terms: &mut Terms, place: Place, form: Form, guess: Guess, entry: Held) -> Held {
    // No lane has left on entry, so any guess holds there.
    let entry = if place.zone == Zone::Left { Held { value: None, defined: [Term::TRUE; 2] } } else { entry };
    let Guess { colour, stands_for_scalar, changes_outside, diverges, definedness_changes, halves_differ, .. } = guess;
    let enters_shared = stands_for_scalar || entry.value.is_none_or(|value| !terms[value].per_lane);
    let shared = form == Form::Scalar || form == Form::Vector && place.zone != Zone::Left && !diverges && enters_shared;
    let flags =
        [changes_outside, definedness_changes, halves_differ, form == Form::Mask, shared, entry.value.is_some()];
    let tag =
        flags.into_iter().fold(u64::from(colour) << 2 | place.zone as u64, |tag, flag| tag << 1 | u64::from(flag));
    // A term stands for all that makes the class, so that its number is the same in every round.
    let parts = [entry.value.unwrap_or(Term::FALSE), entry.defined[0], entry.defined[1]];
    let class =
        terms.unknown(Unknown::within(place.scope, Name::Numbered("class", tag), false), 8, &parts).index() as u64;
    let mut variable = |part: u64, width, per_lane| {
        terms.unknown(Unknown::within(place.scope, Name::Carried(class << 2 | part), per_lane), width, &[])
    };
    let one_definedness = entry.defined[0] == entry.defined[1] && !halves_differ;
    let defined = [0, 1].map(|half| match entry.defined[half] {
        Term::FALSE | Term::TRUE if !definedness_changes => entry.defined[half],
        _ => variable(if one_definedness { 1 } else { 2 + half as u64 }, 1, form == Form::Vector),
    });
    Held { value: Some(variable(0, if form == Form::Mask { 1 } else { 32 }, !shared)), defined }
}

/// The variables of a class, as `member` enters and steps.
fn definitions(terms: &mut Terms, &Member { variables, entry, next, .. }: &Member) -> Vec<(Term, Variable)> {
    let value = variables.value.map(|value| {
        let first = entry.value.unwrap_or_else(|| terms.constant(terms[value].width, 0));
        (value, Variable { first, next: next.value.unwrap_or(value) })
    });
    let defined =
        (0..2).map(|half| (variables.defined[half], Variable { first: entry.defined[half], next: next.defined[half] }));
    value.into_iter().chain(defined).collect()
}
