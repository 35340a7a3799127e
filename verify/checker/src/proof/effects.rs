//! Compares the events of two runs, and where their loops start and end among them.

use gcn_tv_semantics::program::{EventKind, Part, Queue};
use gcn_tv_semantics::symbolic::{Argument, Item, Occurrence, Trace};
use gcn_tv_semantics::term::{Term, Terms};

use super::Pair;
use super::gap::{Claim, Obstacle};
use super::memory::SAYS_MORE;
use super::prover::Prover;
use crate::side::Descriptions;

/// Shows that both runs have the same events and loops, in the same order within each queue.
pub(super) fn compare(
    terms: &mut Terms,
    prover: &mut Prover,
    descriptions: &dyn Descriptions,
    traces: Pair<&Trace>,
) -> Result<(), Obstacle> {
    let queues = [Queue::Main, Queue::Positions, Queue::Exports];
    queues.into_iter().try_for_each(|queue| compare_queue(terms, prover, descriptions, traces, queue))?;
    // The results of an event are named by its number among all events. Exports have none.
    let moved = events_of(traces.before).zip(events_of(traces.after)).find(|(before, after)| {
        (before.signature.class.queue() == Queue::Main) != (after.signature.class.queue() == Queue::Main)
    });
    moved.map_or(Ok(()), |(before, after)| {
        Err(Obstacle::between("instructions with side effects have changed places", before.source, after.source))
    })
}

fn events_of(trace: &Trace) -> impl Iterator<Item = &Occurrence> {
    trace.items.iter().filter_map(|item| if let Item::Event(event) = item { Some(event) } else { None })
}

fn compare_queue(
    terms: &mut Terms,
    prover: &mut Prover,
    descriptions: &dyn Descriptions,
    traces: Pair<&Trace>,
    queue: Queue,
) -> Result<(), Obstacle> {
    let is_ordered = |item: &&Item| match item {
        Item::Load(_) | Item::Store(..) => false,
        Item::Event(event) => event.signature.class.queue() == queue,
        Item::Enter(_) | Item::Leave(_) => true,
    };
    let mut outputs = traces.after.items.iter().filter(is_ordered);
    for input in traces.before.items.iter().filter(is_ordered) {
        match (input, outputs.next()) {
            (Item::Event(before), Some(Item::Event(after))) => {
                events(terms, prover, Pair { before, after })?;
                if !descriptions.are_kept(before.source, after.source) {
                    return Err(Obstacle::between(SAYS_MORE, before.source, after.source));
                }
            }
            (Item::Enter(_), Some(Item::Enter(_))) | (Item::Leave(_), Some(Item::Leave(_))) => {}
            (Item::Event(event), _) => {
                return Err(Obstacle::in_input("an instruction with side effects has moved or gone", event.source));
            }
            (_, Some(Item::Event(event))) => {
                return Err(Obstacle::in_output("an instruction with side effects has moved or is new", event.source));
            }
            _ => return Err(Obstacle::general("the loops are nested differently")),
        }
    }
    if let Some(Item::Event(event)) = outputs.next() {
        return Err(Obstacle::in_output("an instruction with side effects has moved or is new", event.source));
    }
    Ok(())
}

fn events(terms: &mut Terms, prover: &mut Prover, Pair { before, after }: Pair<&Occurrence>) -> Result<(), Obstacle> {
    let obstacle = |what| Obstacle::between(what, before.source, after.source);
    if !before.signature.acts_like(&after.signature) || before.kind != after.kind {
        return Err(obstacle("the next instruction with side effects is another"));
    }
    if before.signature.claims != after.signature.claims {
        return Err(obstacle("an instruction with side effects has other flags, clobbers or kinds of operands"));
    }
    let counterparts = before.signature.counterparts(before.args.len(), &after.signature, after.args.len());
    let counterparts = counterparts.and_then(|all| all.into_iter().collect::<Option<Vec<_>>>());
    let counterparts =
        counterparts.ok_or(obstacle("a return or an instruction with side effects takes other registers"))?;
    let reached = Claim::equal(Term::TRUE, before.path, after.path);
    prover.require(terms, reached, obstacle("an instruction with side effects may be reached on other paths"))?;
    if before.kind != EventKind::End {
        let lanes = Claim::equal(Term::TRUE, before.guard, after.guard);
        prover.require(terms, lanes, obstacle("an instruction with side effects may run under another EXEC"))?;
    }
    let different = obstacle("an operand of a return or of an instruction with side effects may differ");
    let mut pairs = before.args.iter().zip(counterparts);
    pairs.try_for_each(|(&before, at)| operand(terms, prover, before, after.args[at], different))
}

/// Shows that the output's operand is the input's, wherever that is defined.
fn operand(
    terms: &mut Terms,
    prover: &mut Prover,
    before: Argument,
    after: Argument,
    obstacle: Obstacle,
) -> Result<(), Obstacle> {
    let by_halves = [before, after].iter().any(|side| side.held.defined[0] != side.held.defined[1]);
    let is_dword = |side: Argument| side.held.value.is_none_or(|value| terms[value].width == 32);
    if by_halves && !(is_dword(before) && is_dword(after)) {
        return Err(obstacle);
    }
    for &part in if by_halves { &[Part::Low, Part::High][..] } else { &[Part::Whole] } {
        let (expected, actual) = (before.held.part(terms, part), after.held.part(terms, part));
        let Some(value) = expected.value else { continue };
        let (matters, present) =
            (terms.and(before.guard, expected.defined[0]), terms.and(after.guard, actual.defined[0]));
        prover.require(terms, Claim::holds(matters, present), obstacle)?;
        prover.require(terms, Claim::equal(matters, value, actual.value.unwrap_or(value)), obstacle)?;
    }
    Ok(())
}
