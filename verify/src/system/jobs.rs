//! Runs work on several threads, and hands over the results in order as they become ready.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::thread;

use super::messages::warn;

/// Z3 recurses deeply. Untouched stack costs nothing.
const STACK_BYTES: usize = 64 << 20;

/// A piece of work.
pub type Job<'a, R> = Box<dyn FnOnce() -> R + Send + 'a>;

/// A unit's index, and a job's index within it.
type Place = (usize, usize);

enum Message<R> {
    Expanded { unit: usize, jobs: usize },
    Done(Place, R),
}

/// What the caller is told, in the order of the units and their jobs.
pub enum Event<R> {
    /// A job's result.
    Result(R),
    /// A unit is finished.
    UnitDone,
}

struct Queue<'a, I, R> {
    units: std::iter::Enumerate<std::iter::Fuse<I>>,
    ready: VecDeque<(Place, Job<'a, R>)>,
    expanding: usize,
}

/// Does `work` on each unit with `threads` threads, and hands over the results in order.
pub(crate) fn each<U: Send, R: Send>(
    threads: usize,
    units: Vec<U>,
    work: impl Fn(U) -> R + Sync,
    mut receive: impl FnMut(R),
) {
    let work = &work;
    let job = |unit| vec![Box::new(move || work(unit)) as Job<R>];
    in_order(threads, units.into_iter(), job, |event| {
        if let Event::Result(result) = event {
            receive(result);
        }
    });
}

/// Turns each unit, such as a file, into jobs, and runs those. Both steps share `threads` threads.
///
/// A unit is opened only when no job waits, so memory holds about one unit a thread.
pub fn in_order<'a, U, R: Send>(
    threads: usize,
    units: impl Iterator<Item = U> + Send,
    expand: impl Fn(U) -> Vec<Job<'a, R>> + Sync,
    mut receive: impl FnMut(Event<R>),
) {
    let queue = Mutex::new(Queue { units: units.fuse().enumerate(), ready: VecDeque::new(), expanding: 0 });
    let changed = Condvar::new();
    let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let work = |send: &mut dyn FnMut(Message<R>)| {
        let mut state = lock();
        loop {
            if let Some((place, job)) = state.ready.pop_front() {
                drop(state);
                send(Message::Done(place, job()));
                state = lock();
            } else if let Some((index, unit)) = state.units.next() {
                state.expanding += 1;
                drop(state);
                let jobs = expand(unit);
                send(Message::Expanded { unit: index, jobs: jobs.len() });
                state = lock();
                state.ready.extend(jobs.into_iter().enumerate().map(|(number, job)| ((index, number), job)));
                state.expanding -= 1;
                changed.notify_all();
            } else if state.expanding > 0 {
                state = changed.wait(state).unwrap_or_else(PoisonError::into_inner);
            } else {
                return;
            }
        }
    };
    let (mut sizes, mut results, mut next) = (BTreeMap::new(), BTreeMap::new(), (0, 0));
    let mut hand_over = |message| {
        match message {
            Message::Expanded { unit, jobs } => _ = sizes.insert(unit, jobs),
            Message::Done(place, result) => _ = results.insert(place, result),
        }
        loop {
            if let Some(result) = results.remove(&next) {
                receive(Event::Result(result));
                next.1 += 1;
            } else if sizes.get(&next.0) == Some(&next.1) {
                sizes.remove(&next.0);
                receive(Event::UnitDone);
                next = (next.0 + 1, 0);
            } else {
                break;
            }
        }
    };
    thread::scope(|scope| {
        let (sender, messages) = mpsc::channel();
        let workers = start(scope, threads.max(1), &work);
        if workers.is_empty() {
            return work(&mut hand_over);
        }
        workers.iter().for_each(|worker| _ = worker.send(sender.clone()));
        drop(sender);
        messages.into_iter().for_each(hand_over);
    });
}

/// Starts up to `count` threads, each of which waits to be told where its messages go.
///
/// If the system refuses one, half of the rest end again. That leaves room for llc, for Z3's timers and for the heap.
fn start<'s, M: Send + 's>(
    scope: &'s thread::Scope<'s, '_>,
    count: usize,
    work: &'s (impl Fn(&mut dyn FnMut(M)) + Sync),
) -> Vec<mpsc::Sender<mpsc::Sender<M>>> {
    let mut workers = Vec::with_capacity(count);
    while workers.len() < count {
        let (order, orders) = mpsc::channel::<mpsc::Sender<M>>();
        let run = move || orders.recv().map(|sender| work(&mut |message| _ = sender.send(message)));
        match thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run) {
            Ok(thread) => workers.push((order, thread)),
            Err(error) => {
                for (order, thread) in workers.split_off(workers.len() / 2) {
                    drop(order);
                    _ = thread.join();
                }
                warn(&format!("cannot start {count} threads, so fewer do the work: {error}"));
                break;
            }
        }
    }
    workers.into_iter().map(|(order, _)| order).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn results_keep_their_order_when_a_later_job_ends_first() {
        let both = Barrier::new(2);
        let expand = |unit: usize| {
            let job = |index: usize| -> Job<_> {
                let both = &both;
                Box::new(move || {
                    // The first job cannot end until the very last has started.
                    if (unit, index) == (1, 0) || (unit, index) == (3, 2) {
                        both.wait();
                    }
                    format!("{unit}.{index}")
                })
            };
            (0..unit).map(job).collect()
        };
        let mut seen = Vec::new();
        in_order(2, 0..4, expand, |event| seen.push(if let Event::Result(name) = event { name } else { "|".into() }));
        assert_eq!(seen.join(" "), "| 1.0 | 2.0 2.1 | 3.0 3.1 3.2 |");
    }
}
