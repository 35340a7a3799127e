//! Compares what two runs show.
//!
//! Only bits that both runs know can differ, and nothing differs at an event whose opcode is not understood: two
//! spellings of it may well mean the same.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};

use gcn_tv_mir::PhysReg;
use gcn_tv_semantics::concrete::{Accessed, Bits, Ending, Location, Memory, Observed, Run, Site, Stored, lanes_of};
use gcn_tv_semantics::program::{Class, EventKind, Nature, Op, Queue};
use rustc_hash::FxHashMap;

use crate::side::Side;

/// How two runs compare.
pub(super) enum Comparison {
    Same,
    Differs(Difference),
    /// They cannot be compared in full. There may be something that looks like a difference.
    Unsettled(Option<String>),
}

/// The first thing that two runs show differently.
pub(super) struct Difference {
    pub what: String,
    pub expected: String,
    pub actual: String,
    pub lane: Option<u8>,
    /// Whether values differ, and not only which bytes are touched.
    pub is_visible: bool,
    /// All lanes that differ in the same event.
    pub wrong_lanes: u64,
    /// The instruction that shows it in the input, where one does.
    pub before: Option<Site>,
    /// The instruction that shows it in the output, where one does.
    pub after: Option<Site>,
}

/// Compares a finished run of the input with a run of the output.
pub(super) fn compare((before, expected): (Side, &Run), (after, actual): (Side, &Run)) -> Comparison {
    match (Runs { before, after, expected, actual }).all() {
        Continue(()) => Comparison::Same,
        Break(comparison) => comparison,
    }
}

struct Runs<'a> {
    before: Side<'a>,
    after: Side<'a>,
    expected: &'a Run<'a>,
    actual: &'a Run<'a>,
}

impl Difference {
    fn new(what: impl Into<String>, expected: impl Into<String>, actual: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            expected: expected.into(),
            actual: actual.into(),
            lane: None,
            is_visible: true,
            wrong_lanes: 0,
            before: None,
            after: None,
        }
    }

    fn at(self, before: Option<Site>, after: Option<Site>, lane: Option<u8>) -> ControlFlow<Comparison> {
        let wrong_lanes = self.wrong_lanes | lane.map_or(0, |lane| 1 << lane);
        Break(Comparison::Differs(Self { before, after, lane, wrong_lanes, ..self }))
    }
}

impl Runs<'_> {
    fn all(&self) -> ControlFlow<Comparison> {
        // A function that runs into the unreachable promises nothing.
        if self.expected.events.last().is_none_or(|last| last.event.kind != EventKind::End) {
            return Break(Comparison::Unsettled(None));
        }
        [Queue::Main, Queue::Positions, Queue::Exports].into_iter().try_for_each(|queue| self.queue(queue))?;
        // LLVM knows much of the IR's objects that lets it load more.
        if self.before.facts.ir.is_some() { Continue(()) } else { self.loads() }
    }

    /// Compares the events that keep their order with each other.
    fn queue(&self, queue: Queue) -> ControlFlow<Comparison> {
        let [expected, mut actual] = [self.expected, self.actual].map(|run| {
            (0..run.events.len()).filter(move |&index| run.events[index].event.signature.class.queue() == queue)
        });
        for index in expected {
            let (expected, other) = (&self.expected.events[index], actual.next());
            // An access on lanes that are not known may not happen at all, and then the lists do not line up.
            let may_be_absent = |event: &Observed| announces(event) && event.lanes.least() == 0;
            if may_be_absent(expected) || other.is_some_and(|other| may_be_absent(&self.actual.events[other])) {
                return Break(Comparison::Unsettled(None));
            }
            let Some(other) = other else { return self.cut_short(index) };
            let outcome = self.event([index, other]);
            let actual = &self.actual.events[other];
            if outcome.is_break() && [expected, actual].iter().any(|side| side.event.nature == Nature::Unmodelled) {
                let name = &actual.event.signature;
                return Break(Comparison::Unsettled(Some(format!(
                    "the runs differ at `{name}`, which is not modelled"
                ))));
            }
            if outcome.is_break() && self.may_be_rearranged(expected, actual) {
                return Break(Comparison::Unsettled(Some(
                    "the runs have their calls or their events in another order".into(),
                )));
            }
            outcome?;
        }
        let Some(extra) = actual.next().map(|index| &self.actual.events[index]) else { return Continue(()) };
        Difference::new("the next event", "none", extra.event.signature.to_string()).at(None, Some(extra.site), None)
    }

    /// Whether a compiler of IR may have made one event of the other. It inlines, merges and drops calls, and orders
    /// the events of lanes that have branched apart as it likes.
    fn may_be_rearranged(&self, expected: &Observed, actual: &Observed) -> bool {
        let (Some(facts), Some(last)) = (&self.before.facts.ir, self.expected.events.last()) else { return false };
        let signatures = [expected, actual].map(|it| &it.event.signature);
        let is_of_some_lanes = |it: &&Observed| !is_end(it) && it.lanes.value & last.lanes.value != last.lanes.value;
        !signatures[0].acts_like(signatures[1])
            && signatures.iter().any(|it| matches!(it.class, Class::Call | Class::Assembly))
            || facts.diverges && [expected, actual].iter().any(is_of_some_lanes)
    }

    /// The output's run is over before the input's event `index`.
    fn cut_short(&self, index: usize) -> ControlFlow<Comparison> {
        let missed = &self.expected.events[index..];
        let next = &missed[0];
        match self.actual.ending {
            Ending::Forever(block) => {
                Difference::new("the output never ends", "an end", "an endless loop").at(None, Some((block, 0)), None)
            }
            Ending::Finished if next.event.nature != Nature::Unmodelled => Difference::new(
                "the next event",
                next.event.signature.to_string(),
                "none",
            )
            .at(Some(next.site), None, None),
            Ending::OutOfSteps => {
                if let Some(shows) = missed.iter().find(|event| shows_memory(event))
                    && shows.event.nature != Nature::Unmodelled
                {
                    self.extra_stores(&by_location(&shows.stores), &self.actual.stores)?;
                }
                Break(Comparison::Unsettled(Some("the output runs far longer than the input".into())))
            }
            _ => Break(Comparison::Unsettled(None)),
        }
    }

    /// Compares the input's event at one index with the output's at another.
    fn event(&self, indices: [usize; 2]) -> ControlFlow<Comparison> {
        let (expected, actual) = (&self.expected.events[indices[0]], &self.actual.events[indices[1]]);
        let at = |difference: Difference, lane| difference.at(Some(expected.site), Some(actual.site), lane);
        let (name, kind, other) = (&*expected.event.signature, expected.event.kind, &*actual.event.signature);
        if !name.acts_like(other) || kind != actual.event.kind {
            // What caches do is not modelled. So no other policy is a fault for sure, nor a further or another fence.
            let may_be_right = match (name.class, other.class) {
                (_, Class::CacheControl | Class::Fence) | (Class::CacheControl, _) => true,
                // It only holds the scheduler back.
                (Class::Fence, _) => name.operation == "WAVE_BARRIER",
                // A plain access may have become volatile.
                (_, Class::Access) if actual.event.kind == EventKind::Volatile && kind != EventKind::Volatile => true,
                // A flat access may have become a global one.
                (Class::Access, Class::Access) => {
                    name.operation.trim_start_matches("FLAT") == other.operation.trim_start_matches("GLOBAL")
                        || name.operation == other.operation
                }
                (Class::ImageStore, Class::ImageStore) => name.acts_like(other),
                _ => false,
            };
            if may_be_right {
                return Break(Comparison::Unsettled(Some(format!("the output has `{other}` for `{name}`"))));
            }
            return at(Difference::new("the next event", name.to_string(), other.to_string()), None);
        }
        let Some(counterparts) = name.counterparts(expected.args.len(), other, actual.args.len()) else {
            return Break(Comparison::Unsettled(Some(format!("`{name}` has other operands in the output"))));
        };
        if kind != EventKind::End && expected.lanes.conflicts(actual.lanes) != 0 {
            let width = self.before.program.wave_size as u8;
            let lane = expected.lanes.conflicts(actual.lanes).trailing_zeros() as u8;
            let what = format!("the lanes of {name}");
            return at(Difference::new(what, expected.lanes.hex(width), actual.lanes.hex(width)), Some(lane));
        }
        for (position, (x, counterpart)) in expected.args.iter().zip(counterparts).enumerate() {
            let what =
                || format!("{} at {}", self.before.operand_name(expected, position), self.before.event_name(expected));
            let Some(y) = counterpart.map(|counterpart| &actual.args[counterpart]) else {
                let is_passed = |wanted: PhysReg| other.registers.iter().flatten().any(|it| it.overlaps(wanted));
                let mut lanes = lanes_of(if x.is_shared() { 1 } else { expected.lanes.least() });
                match lanes.find(|&lane| x.lane(lane).unknown == 0) {
                    Some(lane) if name.class != Class::Assembly && !name.register(position).is_some_and(is_passed) => {
                        let difference = Difference::new(what(), x.lane(lane).hex(x.width), "no such operand");
                        return at(difference, (!x.is_shared()).then_some(lane as u8));
                    }
                    _ => continue,
                }
            };
            let is_shared = x.is_shared() && y.is_shared();
            let keep = x.width.min(y.width);
            let differs = |&lane: &usize| x.lane(lane).conflicts(y.lane(lane)) << (64 - keep) != 0;
            let mut wrong = lanes_of(if is_shared { 1 } else { expected.lanes.least() }).filter(differs);
            if let Some(lane) = wrong.next() {
                let difference = Difference::new(what(), x.lane(lane).hex(x.width), y.lane(lane).hex(y.width));
                let wrong_lanes = wrong.fold(0, |lanes, lane| lanes | 1 << lane);
                return at(Difference { wrong_lanes, ..difference }, (!is_shared).then_some(lane as u8));
            }
        }
        self.memory(indices[0], expected, actual)?;
        if announces(expected) {
            self.announced(indices, expected, actual)?;
        }
        Continue(())
    }

    fn memory(&self, index: usize, expected: &Observed, actual: &Observed) -> ControlFlow<Comparison> {
        if !shows_memory(expected) {
            return Continue(());
        }
        let is_call = expected.event.signature.class == Class::Call;
        let (by_input, by_output) = (by_location(&expected.stores), by_location(&actual.stores));
        let earlier = self.expected.events[..index].iter().rfind(|event| shows_memory(event));
        let is_first = earlier.is_none();
        // Only a callee sees scratch before the end, and nobody sees the frame afterwards. So a store to scratch may
        // have passed an earlier event, and is not missed after one.
        let is_seen = |stored: &Stored, is_in_both| match stored.at.memory {
            Memory::Private(_) if stored.in_frame => is_call && is_in_both,
            Memory::Private(_) => (is_call || is_end(expected)) && (is_in_both || is_first),
            _ => true,
        };
        let mut wrong = expected.stores.iter().filter_map(|stored| {
            let other = by_output.get(&stored.at);
            let found = other.map_or(stored.old, |other| other.new);
            (is_seen(stored, other.is_some()) && stored.new.conflicts(found) != 0).then_some((stored, other, found))
        });
        if let Some((stored, other, found)) = wrong.next() {
            let actual = found.hex(32) + if other.is_some() { "" } else { ", as it was before" };
            let wrong_lanes = wrong.filter_map(|(stored, ..)| stored.lane).fold(0, |lanes, lane| lanes | 1 << lane);
            let difference =
                Difference { wrong_lanes, ..Difference::new(stored.at.to_string(), stored.new.hex(32), actual) };
            return difference.at(Some(stored.site), other.map(|other| other.site), stored.lane);
        }
        // An event that is not modelled may well have let a store pass.
        if earlier.is_some_and(|earlier| earlier.event.nature == Nature::Unmodelled) {
            return Continue(());
        }
        self.extra_stores(&by_input, &actual.stores)
    }

    /// A store to a byte that the input leaves alone races with whoever owns it, whatever the value.
    fn extra_stores(&self, by_input: &FxHashMap<Location, &Stored>, stores: &[Stored]) -> ControlFlow<Comparison> {
        for stored in stores.iter().filter(|stored| !matches!(stored.at.memory, Memory::Private(_))) {
            let other = by_input.get(&stored.at);
            let expected = other.map_or(stored.old, |other| other.new);
            // An atomic of the IR on a byte becomes one on its dword.
            let counts = self.before.facts.ir.is_none() || expected.conflicts(stored.new) != 0;
            if counts && stored.certainly_written & !other.map_or(0, |other| other.written) != 0 {
                let what = format!("{}, where the output writes bytes that the input does not", stored.at);
                let difference = Difference::new(what, expected.hex(32), stored.new.hex(32));
                return Difference { is_visible: expected.conflicts(stored.new) != 0, ..difference }.at(
                    None,
                    Some(stored.site),
                    stored.lane,
                );
            }
        }
        Continue(())
    }

    /// Compares the accesses of a volatile or atomic instruction, byte by byte.
    fn announced(&self, indices: [usize; 2], expected: &Observed, actual: &Observed) -> ControlFlow<Comparison> {
        if self.expected.loads_blindly
            || self.actual.loads_blindly
            || expected.lanes.unknown | actual.lanes.unknown != 0
        {
            return Continue(());
        }
        let runs = [(self.expected, indices[0]), (self.actual, indices[1])];
        if runs.iter().any(|&(run, index)| run.announced(index).any(|access| !access.is_certain)) {
            return Continue(());
        }
        let [x, y] = runs.map(|(run, index)| {
            let bytes = run
                .announced(index)
                .filter(|access| !access.is_texel)
                .flat_map(|access| access.each_byte().map(|(at, value)| ((access.is_store, at, access.lane), value)));
            bytes.collect::<BTreeMap<_, _>>()
        });
        // Whether an atomic stores can hang on unknown data, so only what it loads is compared.
        let counts =
            |&&(is_store, ..): &&(bool, Location, Option<u8>)| !is_store || expected.event.kind == EventKind::Volatile;
        let describe = |value: Option<&Bits>| value.map_or("no access".into(), |value| value.hex(8));
        for key @ &(is_store, at, lane) in x.keys().chain(y.keys()).filter(counts) {
            if x.get(key).zip(y.get(key)).is_none_or(|(x, y)| is_store && x.conflicts(*y) != 0) {
                let what = format!("{at} at {}", self.before.event_name(expected));
                let difference = Difference::new(what, describe(x.get(key)), describe(y.get(key)));
                return difference.at(Some(expected.site), Some(actual.site), lane);
            }
        }
        Continue(())
    }

    /// A load of a byte that the input does not touch may fault.
    fn loads(&self) -> ControlFlow<Comparison> {
        let same_bytes = |(x, y): (&Accessed, &Accessed)| (x.at, x.bytes) == (y.at, y.bytes);
        let common =
            self.expected.accesses.iter().zip(&self.actual.accesses).take_while(|&pair| same_bytes(pair)).count();
        if self.expected.loads_blindly || common == self.actual.accesses.len() {
            return Continue(());
        }
        let mut touched = FxHashMap::<Location, u8>::default();
        for (dword, bytes) in self.expected.accesses.iter().flat_map(Accessed::each_dword) {
            *touched.entry(dword).or_default() |= bytes;
        }
        for access in &self.actual.accesses[common..] {
            let may_fault = !access.is_store && !access.is_texel && !matches!(access.at.memory, Memory::Private(_));
            if may_fault
                && access.each_dword().any(|(dword, bytes)| bytes & !touched.get(&dword).unwrap_or(&0) != 0)
                && !self.after.access(access.site).is_dereferenceable
            {
                let what = format!("{}, which the input does not touch and may not exist", access.at);
                let difference = Difference { is_visible: false, ..Difference::new(what, "no load", "a load") };
                return difference.at(None, Some(access.site), access.lane);
            }
        }
        Continue(())
    }
}

impl Side<'_> {
    /// The opcode of an event, which a reader knows better than its name.
    pub(crate) fn event_name(self, observed: &Observed) -> String {
        self.source.operation(observed.site).unwrap_or("the end").into()
    }

    /// The register that an operand of an event is read from, or else its position.
    pub(crate) fn operand_name(self, observed: &Observed, position: usize) -> String {
        let is_event = |op: &Op| matches!(op, Op::Event(event) if std::ptr::eq(&**event, observed.event));
        let steps = &self.program.blocks[observed.site.0.index()];
        let step =
            steps.iter().find(|step| step.source == observed.site && step.nodes.iter().any(|node| is_event(&node.op)));
        let register = step.and_then(|step| match step.nodes[observed.event.args[position].index()].op {
            Op::Read { cell, .. } | Op::Carry { cell, .. } => self.name(cell.slot),
            _ => None,
        });
        let named = |register| self.source.result_name(register).unwrap_or_else(|| register.to_string());
        let register = register.or_else(|| observed.event.signature.register(position).map(named));
        register.unwrap_or_else(|| format!("operand {position}"))
    }
}

fn announces(event: &Observed) -> bool {
    event.event.kind.announces()
}

fn is_end(event: &Observed) -> bool {
    event.event.kind == EventKind::End
}

fn shows_memory(event: &Observed) -> bool {
    event.event.surely_synchronizes() || is_end(event)
}

fn by_location(stores: &[Stored]) -> FxHashMap<Location, &Stored> {
    stores.iter().map(|stored| (stored.at, stored)).collect()
}
