//! Checks the guess that the places of one class stay equal, and splits the classes where it fails.

use gcn_tv_semantics::symbolic::{Carried, Guesses};
use gcn_tv_semantics::term::{Term, Terms};
use rustc_hash::FxHashMap;

use super::Pair;
use super::gap::Claim;
use super::prover::Prover;

/// How many of a class's groups a place is compared with, when its next value is not simply one of theirs.
const COMPARISONS: usize = 16;

/// A place, and whether it is the output's.
type Member<'a> = (&'a Carried, bool);

/// Gives new colours to places whose next values are not shown equal to those of their class. Says whether it did.
pub(super) fn refine(
    terms: &mut Terms,
    prover: &mut Prover,
    carried: Pair<&[Carried]>,
    guesses: &mut Pair<Guesses>,
    colours: &mut u32,
) -> bool {
    let mut classes: FxHashMap<Option<Term>, Vec<Member>> = FxHashMap::default();
    let members =
        carried.after.iter().map(|place| (place, true)).chain(carried.before.iter().map(|place| (place, false)));
    for member in members {
        classes.entry(member.0.now.value).or_default().push(member);
    }
    let mut split = false;
    for members in classes.into_values() {
        let groups = group(terms, prover, members);
        split |= groups.len() > 1;
        for group in groups.iter().filter(|_| groups.len() > 1) {
            *colours += 1;
            for &(member, is_output) in group {
                if is_output { &mut guesses.after } else { &mut guesses.before }.recolour(member.place, *colours);
            }
        }
    }
    split
}

/// Parts `members` into groups that each step to the next value of their first.
fn group<'a>(terms: &mut Terms, prover: &mut Prover, members: Vec<Member<'a>>) -> Vec<Vec<Member<'a>>> {
    let mut groups: Vec<Vec<Member>> = Vec::new();
    let mut by_next = FxHashMap::default();
    for member in members {
        let mut agrees = |&index: &usize| follows(terms, prover, member.0, groups[index][0].0);
        let known = by_next.get(&member.0.next).copied();
        let index = known.or_else(|| (0..groups.len().min(COMPARISONS)).find(&mut agrees)).unwrap_or_else(|| {
            by_next.insert(member.0.next, groups.len());
            groups.len()
        });
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(member);
    }
    groups
}

/// Whether `member` has the next value of `first`, wherever its own matters.
fn follows(terms: &mut Terms, prover: &mut Prover, member: &Carried, first: &Carried) -> bool {
    let (mine, theirs) = (member.next, first.next);
    let defined = terms.or(mine.defined[0], mine.defined[1]);
    let matters = terms.and(member.care, defined);
    let values = match (mine.value, theirs.value) {
        (Some(mine), Some(theirs)) => Claim::equal(matters, mine, theirs),
        _ => Claim::holds(matters, Term::FALSE),
    };
    (0..2).all(|half| prover.proves(terms, Claim::equal(member.care, mine.defined[half], theirs.defined[half])))
        && prover.proves(terms, values)
}
