//! Guesses what holds at the headers of loops.
//!
//! Places that enter a loop with the same content form a *class*, and are guessed to stay equal: they share the
//! variables of the invariant. A class whose members step to different values is split, by giving them *colours*.
//! There are also guesses about single places. Each guess starts strong, or as the proof of an earlier pass has left it,
//! and is weakened when a round refutes it.

use gcn_tv_semantics::program::Part;
use gcn_tv_semantics::symbolic::{Carried, Exec, Form, Header, Held, Place, Run, Trace, Zone};
use gcn_tv_semantics::term::{Name, Scope, Term, Terms, Unknown};
use rustc_hash::FxHashMap;

use super::Strategy;
use super::counters::{self, Counter};
use super::halves;
use crate::proof::Pair;
use crate::proof::induction;
use crate::proof::prover::{Means, Prover};
use crate::proof::uniform::{Known, Twins};
use crate::proof::witness::{Invariants, Variable};
use crate::verdict::Version;

/// How many of a class's groups a place is compared with, when its next value is not simply one of theirs.
const COMPARISONS: usize = 16;

/// Whether the value of a place is known without a variable of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Course {
    /// It gets a variable. Guessing otherwise first would cost a round for nearly every loop.
    #[default]
    Untried,
    /// An iteration seemed to leave it alone, as a waterfall loop does the lanes that it has yet to serve.
    Constant,
    /// It starts out undefined, at least in places, and has this value from before the loop wherever it is defined.
    WhereDefined(Term),
    /// It goes up by the same amount in each iteration.
    Counts(Counter),
    Refuted,
}

/// The guesses about one place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Guess {
    colour: u32,
    course: Course,
    /// It is a vector of the output that enters with the twin of a scalar of the input.
    stands_for_scalar: bool,
    /// It enters as 0 or 1, and comes to be more.
    outgrows_a_bit: bool,
    /// The loop changes lanes that never entered it.
    changes_outside: bool,
    /// Lanes come to differ in a value that they share on entry.
    diverges: bool,
    /// Where it is defined changes.
    definedness_changes: bool,
    /// Its halves come to be defined in different places.
    halves_differ: bool,
}

/// A place of one of the functions, or a half of one.
type Key = (Version, Place, Part);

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

/// How a place enters its loop.
type Entry = (Scope, Zone, Form, Held);

/// That, and how many places that enter alike were read before it. Unlike a register, it mostly stays the same across a pass.
type Arrival = (Entry, u32);

/// The guesses that held of an output's loops. They spare the proof of the next pass its first rounds.
#[derive(Default)]
pub(in crate::proof) struct Lessons {
    exec: FxHashMap<Scope, Exec>,
    places: FxHashMap<Arrival, Guess>,
    colours: u32,
}

impl Lessons {
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }
}

/// The guesses about the loops of both functions.
#[derive(Default)]
pub(super) struct Guesses {
    strategy: Strategy,
    exec: FxHashMap<Scope, Exec>,
    places: FxHashMap<Key, Guess>,
    colours: u32,
    /// What the first round starts from.
    earlier: FxHashMap<Arrival, Guess>,
    /// The places that the current round has read, in order, by how they enter.
    arrivals: FxHashMap<(Version, Entry), Vec<Key>>,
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
    pub fn new(strategy: Strategy, Lessons { exec, places, colours }: Lessons) -> Self {
        Self { strategy, exec, earlier: places, colours, ..Self::default() }
    }

    /// Forgets what the last round has read.
    pub fn start_round(&mut self) {
        self.arrivals.clear();
    }

    /// What the last round has shown, without the guesses that only dearer strategies make.
    pub fn lessons(&self) -> Lessons {
        let lesson = |key: Key| {
            let guess = self.get(key);
            let course =
                if matches!(guess.course, Course::Constant | Course::Refuted) { guess.course } else { Course::Untried };
            Guess { course, stands_for_scalar: false, changes_outside: false, ..guess }
        };
        let of_output = self.arrivals.iter().filter(|((side, _), _)| *side == Version::After);
        let places = of_output.flat_map(|(&(_, entry), keys)| {
            keys.iter().zip(0..).map(move |(&key, number)| ((entry, number), lesson(key)))
        });
        Lessons { exec: self.exec.clone(), places: places.collect(), colours: self.colours }
    }

    pub fn exec(&mut self, scope: Scope, drops_lanes: bool) -> Exec {
        self.weaken_exec(scope, if drops_lanes { Exec::Draining } else { Exec::Steady });
        self.exec[&scope]
    }

    pub fn is_spared(&self, side: Version, place: Place) -> bool {
        !self.get((side, place, Part::Whole)).changes_outside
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
        if !self.is_split(header) {
            let (key, entry) =
                ((side, header.place, Part::Whole), (header.place.scope, header.place.zone, header.form, header.entry));
            let alike = self.arrivals.entry((side, entry)).or_default();
            self.places.extend(self.earlier.get(&(entry, alike.len() as u32)).map(|&guess| (key, guess)));
            alike.push(key);
            return self.describe_part(terms, key, header, twin, trace);
        }
        let parts = halves::BOTH.map(|part| {
            let half = Header { entry: halves::widened(terms, header.entry, part), ..*header };
            self.describe_part(terms, (side, header.place, part), &half, None, trace)
        });
        halves::joined(terms, parts)
    }

    fn is_split(&self, header: &Header) -> bool {
        self.strategy.splits && header.form == Form::Vector
    }

    fn describe_part(
        &mut self,
        terms: &mut Terms,
        key: Key,
        header: &Header,
        twin: Option<Term>,
        trace: &Trace,
    ) -> Held {
        let &Header { place, form, entry, .. } = header;
        let (side, guess) = (key.0, self.get(key));
        if guess.course == Course::Constant && entry.value.is_some() {
            return entry;
        }
        if let (Course::Counts(counter), Some(first)) = (guess.course, entry.as_known()) {
            let n = counters::iteration(terms, place.scope).0;
            return Held::known(counter.value(terms, first, n));
        }
        if let (Version::After, Form::Vector, Zone::Active, Some(value)) = (side, form, place.zone, entry.value) {
            self.vectors.entry((place.scope, value)).or_default().push(place);
        }
        let twin = twin.filter(|&twin| self.pair_with_vectors(place.scope, twin));
        let class = self.as_class_has_it(terms, key, header, trace);
        let variables = variables(terms, place, class.form, guess, Held { value: twin.or(class.entry.value), ..entry });
        self.variables.insert(key, variables);
        let value = match (guess.course, entry.value, variables.value) {
            (Course::WhereDefined(value), first, _) if first.is_none_or(|first| first == value) => Some(value),
            (_, Some(outside), Some(bit)) if form == Form::Mask && !guess.changes_outside => {
                Some(terms.select(trace.summary(place.scope).entering, bit, outside))
            }
            (_, _, Some(bit)) if form != class.form => Some(terms.zero_extend(bit, 32)),
            _ => variables.value,
        };
        Held { value, ..variables }
    }

    /// `header` in the form in which it is compared with others. A vector of zeros and ones goes with the masks, and
    /// the bits of a mask count only on the lanes that enter.
    fn as_class_has_it(&self, terms: &mut Terms, key: Key, header: &Header, trace: &Trace) -> Header {
        let (guess, Some(value)) = (self.get(key), header.entry.value) else { return *header };
        let is_boolean = header.form == Form::Vector && terms[value].possible <= 1 && !guess.outgrows_a_bit;
        let bit = match header.form {
            _ if self.strategy.means == Means::Form || guess.changes_outside => return *header,
            Form::Mask => value,
            Form::Vector if is_boolean && header.place.zone == Zone::Active => terms.extract(value, 0, 1),
            Form::Vector | Form::Scalar => return *header,
        };
        let care = terms.and(header.entered, trace.summary(header.place.scope).entering);
        Header { form: Form::Mask, entry: Held { value: Some(terms.within(bit, care)), ..header.entry }, ..*header }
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
            run.overrun
                .iter()
                .for_each(|&place| self.weaken((side, place, Part::Whole), |guess| guess.changes_outside = true));
            for carried in &run.carried {
                places.insert(carried.header.place, carried.now);
                let place = carried.header.place;
                let members = loops.entry(place.scope).or_default();
                if self.is_split(&carried.header) {
                    for part in halves::BOTH {
                        let half = halves::step_of(terms, carried, part);
                        members.extend(self.review_place(terms, (side, place, part), &half, &run.trace));
                    }
                    continue;
                }
                self.review_counter(terms, prover, side, carried, run, &mut invariants.variables);
                members.extend(self.review_place(terms, (side, place, Part::Whole), carried, &run.trace));
            }
        }
        self.earlier.clear();
        self.variables.clear();
        self.vectors.clear();
        if std::mem::take(&mut self.reshaped) {
            for guess in self.places.values_mut() {
                *guess = Guess {
                    course: guess.course,
                    stands_for_scalar: guess.stands_for_scalar,
                    outgrows_a_bit: guess.outgrows_a_bit,
                    ..Guess::default()
                };
            }
            self.weakened = false;
            return None;
        }
        for (scope, mut known) in twins.by_loop(&runs.before.trace) {
            let mut classes: FxHashMap<Option<Term>, Vec<Member>> = FxHashMap::default();
            for member in loops.remove(&scope).into_iter().flatten() {
                classes.entry(member.variables.value).or_default().push(member);
            }
            for members in classes.into_values() {
                invariants.variables.extend(self.review_class(terms, prover, &mut known, members));
            }
        }
        invariants.exec.clone_from(&self.exec);
        for (&(side, place, _), _) in self.places.iter().filter(|(_, guess)| guess.changes_outside) {
            if side == Version::Before { &mut invariants.overrun.before } else { &mut invariants.overrun.after }
                .insert(place);
        }
        (!std::mem::take(&mut self.weakened)).then_some(invariants)
    }

    /// Guesses that a place is a counter, or checks that guess.
    fn review_counter(
        &mut self,
        terms: &mut Terms,
        prover: &mut Prover,
        side: Version,
        carried: &Carried,
        run: &Run,
        variables: &mut FxHashMap<Term, Variable>,
    ) {
        let (key, scope) = ((side, carried.header.place, Part::Whole), carried.header.place.scope);
        match self.get(key).course {
            Course::Untried if self.strategy.counts => {
                if let Some(counter) = counters::find(terms, prover, carried, &run.carried) {
                    self.strengthen(key, |guess| guess.course = Course::Counts(counter));
                }
            }
            Course::Counts(_) if !self.reshaped => {
                variables.extend([counters::iteration(terms, scope)]);
                let expected = induction::describe(terms, carried.now, scope, variables, |variable| variable.next);
                if !expected
                    .is_some_and(|it| agree(terms, prover, &mut Twins::default(), carried.care, carried.next, it))
                {
                    self.weaken(key, |guess| guess.course = Course::Refuted);
                }
            }
            _ => {}
        }
    }

    /// Checks the guesses about one place, and gives it as a member of its class if it has one.
    fn review_place(&mut self, terms: &mut Terms, key: Key, carried: &Carried, trace: &Trace) -> Option<Member> {
        let &Carried { header: Header { place, form, entry, .. }, now, mut next, mut care, last_written } = carried;
        let (guess, steps) = (self.get(key), care != Term::FALSE);
        let Some(&variables) = self.variables.get(&key) else {
            if steps && guess.course == Course::Constant && next != entry {
                self.weaken(key, |guess| guess.course = Course::Refuted);
            }
            return None;
        };
        let class = self.as_class_has_it(terms, key, &carried.header, trace);
        if !steps {
            return Some(Member { key, form: class.form, variables, entry: class.entry, next, care });
        }
        match guess.course {
            Course::WhereDefined(value) if now.value == Some(value) && next.value.is_some_and(|next| next != value) => {
                self.weaken(key, |guess| guess.course = Course::Refuted);
            }
            Course::Untried if form != Form::Mask && key.2 == Part::Whole => {
                let entry = if place.zone == Zone::Active { entry } else { Held::UNDEFINED };
                let is_known = entry.as_known().is_some();
                if (is_known || last_written.and(entry.value).is_some()) && (next == now || next == entry) {
                    self.strengthen(key, |guess| guess.course = Course::Constant);
                } else if let Some(value) = last_written.filter(|&value| !is_known && terms[value].scope < place.scope)
                {
                    self.strengthen(key, |guess| guess.course = Course::WhereDefined(value));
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
        if let Some(value) = next.value.filter(|_| form != class.form) {
            if terms[value].possible > 1 {
                self.strengthen(key, |guess| guess.outgrows_a_bit = true);
            }
            let bit = terms.extract(value, 0, 1);
            next.value = Some(terms.within(bit, care));
        }
        Some(Member { key, form: class.form, variables, entry: class.entry, next, care })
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
            let follows =
                |group: &Vec<Member>| agree(terms, prover, &mut known.at_end, member.care, member.next, group[0].next);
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
            if !self.get((Version::After, place, Part::Whole)).stands_for_scalar {
                self.strengthen((Version::After, place, Part::Whole), |guess| guess.stands_for_scalar = true);
            }
        }
        vectors.into_iter().any(|place| !self.get((Version::After, place, Part::Whole)).diverges)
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

/// Whether a place that holds `actual` is easily shown to hold `expected`.
fn agree(terms: &mut Terms, prover: &mut Prover, twins: &mut Twins, care: Term, actual: Held, expected: Held) -> bool {
    induction::agreement(terms, twins, care, actual, expected).into_iter().all(|claim| prover.confirms(terms, claim))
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
