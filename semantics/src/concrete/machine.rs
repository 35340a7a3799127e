//! The loop that runs a wave.

use std::cell::RefCell;
use std::ops::ControlFlow;

use gcn_tv_mir::BlockId;

use super::bits::Bits;
use super::executable::{Executable, Operation};
use super::group::{Member, World};
use super::input::{Source, mix};
use super::jitter::rounded_format;
use super::lanes::apply;
use super::memory::{Dwords, Frame};
use super::record::{Ending, Flaw, FlawKind, Run, Site};
use super::storage::{LANES, Place, Row, Shape, Storage, lanes_of};
use super::trace::Executed;
use crate::operator::ones;
use crate::program::{Assumption, Given, Origin, Slot};

/// How a function is run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Whether the function is the one to be refined. What it leaves open is then unknown, and its flags are promises.
    /// Otherwise what it leaves open is known garbage: one of the things that it may do.
    pub is_specification: bool,
    /// Whether the results of unmodelled cores and events are unknown.
    pub doubts_unmodelled: bool,
    /// If set, modelled results count as known, and each approximation is off by so many units in its last place.
    pub nudge: Option<i8>,
    /// A seed for errors in the last bits of each floating-point result.
    pub jitter: Option<u64>,
    /// A fence is left out if it repeats the last event, with no access between them. Whether loads may lie between.
    #[doc(hidden)]
    pub merges_fences_over_loads: bool,
    /// Whether the run ends at its first [`Flaw`].
    pub stops_at_flaw: bool,
    /// About how many steps it may take. Every 16 accesses of single lanes count as one more.
    pub step_limit: u64,
    /// For a run that is only shown: how many dwords and accesses it may keep. It then forgets the accesses of
    /// blocks without an event.
    pub most_kept: Option<u64>,
}

impl Settings {
    /// For the input of a pass.
    pub fn specification(step_limit: u64) -> Self {
        Self {
            is_specification: true,
            doubts_unmodelled: true,
            nudge: None,
            jitter: None,
            merges_fences_over_loads: false,
            stops_at_flaw: true,
            step_limit,
            most_kept: None,
        }
    }

    /// For the output of a pass.
    pub fn implementation(step_limit: u64) -> Self {
        Self { is_specification: false, ..Self::specification(step_limit) }
    }
}

/// Runs one program, again and again.
#[derive(Debug)]
pub struct Machine<'p> {
    executable: Executable<'p>,
    storage: Storage,
    dwords: Dwords,
    undefined_inputs: Vec<Slot>,
}

impl<'p> Machine<'p> {
    /// A machine for `executable`.
    pub fn new(executable: Executable<'p>) -> Self {
        Self { storage: executable.storage(), executable, dwords: Dwords::default(), undefined_inputs: Vec::new() }
    }

    /// From now on, these physical registers are undefined on entry, whatever the source says.
    pub fn undefine_inputs(&mut self, slots: Vec<Slot>) {
        self.undefined_inputs = slots;
    }

    /// Runs the program from its entry.
    pub fn run(&mut self, source: &mut dyn Source, settings: Settings) -> Run<'p> {
        self.start(source, settings).finish(None)
    }

    /// How many values its runs have computed one lane at a time, each of which costs about as much as a step.
    #[doc(hidden)]
    pub fn lane_steps(&self) -> u64 {
        self.storage.lane_steps
    }

    /// Runs the program from its entry, and shows each step to `watch`.
    pub fn trace(&mut self, source: &mut dyn Source, settings: Settings, watch: &mut Watcher<'_, 'p>) -> Run<'p> {
        self.start(source, settings).finish(Some(watch))
    }

    fn start<'m>(&'m mut self, source: &'m mut dyn Source, settings: Settings) -> Wave<'m, 'p> {
        let Self { executable, storage, dwords, undefined_inputs } = self;
        dwords.clear();
        let mut wave = Wave::new(executable, storage, dwords, source, settings);
        undefined_inputs.iter().for_each(|slot| wave.undefine(executable.slots[slot.index()]));
        wave
    }
}

pub(super) type Watcher<'w, 'p> = dyn FnMut(&Executed<'_, 'p>) + 'w;

/// Where control goes from a block.
pub(super) enum Exit {
    To(BlockId),
    End(Ending),
}

/// A run under way.
pub(super) struct Wave<'m, 'p> {
    pub executable: &'m Executable<'p>,
    pub storage: &'m mut Storage,
    pub dwords: &'m mut Dwords,
    /// In a workgroup, the memory that stands in place of `dwords`.
    pub world: Option<&'m RefCell<dyn World>>,
    pub member: Member,
    pub source: &'m mut dyn Source,
    pub settings: Settings,
    pub run: Run<'p>,
    pub seed: u64,
    /// The lanes that the wave has.
    pub lanes: u64,
    /// The lanes that may touch memory: all, except within an atomic.
    pub open_lanes: u64,
    /// The shared and the private one.
    pub apertures: [u64; 2],
    pub frame: Frame,
    /// The number of synchronizing events so far.
    pub epoch: u32,
    /// The number of events so far that are no exports.
    pub main_events: u64,
    /// The epoch that the last unmodelled event began.
    pub last_unmodelled_epoch: u32,
    /// The number of events and of stores that changed memory.
    pub changes: u64,
    garbage: Row,
    garbage_key: u64,
}

/// An earlier state. A run that meets it again never ends.
struct Snapshot {
    block: BlockId,
    changes: u64,
    storage: Storage,
}

/// The steps before the first [`Snapshot`]. Each later one comes after twice as many, as in Brent's method.
const FIRST_SNAPSHOT: u64 = 1 << 12;

impl Executable<'_> {
    /// The storage of one wave, with the constants in place.
    pub(super) fn storage(&self) -> Storage {
        let mut storage = Storage::new(self.words.clone(), self.rows);
        storage.rows[self.lane.at()] = Row(std::array::from_fn(|lane| lane as u32));
        for &(row, value) in &self.constant_rows {
            storage.rows[row as usize] = Row([value; LANES]);
        }
        storage
    }
}

impl<'m, 'p> Wave<'m, 'p> {
    /// A wave at the program's entry.
    pub fn new(
        executable: &'m Executable<'p>,
        storage: &'m mut Storage,
        dwords: &'m mut Dwords,
        source: &'m mut dyn Source,
        settings: Settings,
    ) -> Self {
        let seed = source.seed();
        let garbage_seed = mix(seed, settings.is_specification.into());
        let mut wave = Wave {
            executable,
            storage,
            dwords,
            world: None,
            member: Member::default(),
            settings,
            run: Run { reached: vec![false; executable.blocks.len()], ..Run::default() },
            lanes: ones(executable.program.wave_size as u8),
            open_lanes: u64::MAX,
            apertures: [Given::SharedAperture, Given::PrivateAperture].map(|given| source.given(&given)),
            frame: Frame::default(),
            main_events: 0,
            epoch: 0,
            last_unmodelled_epoch: 0,
            changes: 0,
            garbage: Row(std::array::from_fn(|lane| mix(garbage_seed, lane as u64) as u32)),
            garbage_key: garbage_seed,
            seed,
            source,
        };
        wave.enter();
        wave
    }

    fn enter(&mut self) {
        let executable = self.executable;
        for (index, (slot, &place)) in executable.program.slots.iter().zip(&executable.slots).enumerate() {
            match slot.origin {
                _ if index < Slot::EXEC.len() => {
                    self.storage.words[place.at()] =
                        Bits::known(self.source.exec() & self.lanes).field(32 * index as u32, 32);
                }
                Origin::Physical(register) if slot.per_lane => {
                    self.storage.rows[place.at()] = Row(self.source.register(register));
                    self.storage.set_doubt(place, 0);
                }
                Origin::Physical(register) => {
                    self.storage.words[place.at()] = Bits::known(self.source.register(register)[0].into());
                }
                Origin::Virtual(..) | Origin::Hidden => self.undefine(place),
            }
        }
        for &(given, place) in &executable.givens {
            let value = self.source.given(given) & ones(place.width);
            self.storage.words[place.at()] = Bits::known(value);
            if let Given::Frame { index, size, .. } = *given {
                self.frame.add(index, value, size);
            }
        }
        self.refresh_active();
    }

    fn finish(mut self, mut watch: Option<&mut Watcher<'_, 'p>>) -> Run<'p> {
        let executable = self.executable;
        let mut block = executable.program.entry;
        let (mut snapshot, mut next_snapshot) = (None::<Snapshot>, FIRST_SNAPSHOT);
        let mut forgotten = 0;
        self.run.ending = loop {
            let code = &executable.blocks[block.index()];
            if self.run.steps + (self.run.accesses.len() + forgotten) as u64 / 16 > self.settings.step_limit {
                break Ending::OutOfSteps;
            }
            let (accesses, events) = (self.run.accesses.len(), self.run.events.len());
            if self.settings.most_kept.is_some_and(|most| (accesses + self.dwords.len()) as u64 > most) {
                break Ending::OutOfRoom;
            }
            if snapshot.as_ref().is_some_and(|snapshot| self.is_at(snapshot, block)) {
                break Ending::Forever(block);
            }
            if self.run.steps >= next_snapshot.max(4 * executable.rows as u64) {
                next_snapshot = 2 * self.run.steps;
                snapshot = Some(Snapshot { block, changes: self.changes, storage: self.storage.clone() });
            }
            self.run.steps += code.steps.len() as u64;
            self.run.reached[block.index()] |= self.active().value != 0;
            let exit = match &mut watch {
                None => self.execute(&code.operations),
                Some(watch) => self.trace_block(block, watch),
            };
            if self.settings.most_kept.is_some() && self.run.events.len() == events {
                forgotten += self.run.accesses.drain(accesses..).len();
            }
            match exit {
                ControlFlow::Break(Exit::To(next)) => block = next,
                ControlFlow::Break(Exit::End(ending)) => break ending,
                ControlFlow::Continue(()) => break Ending::Finished,
            }
        };
        self.run
    }

    fn is_at(&self, snapshot: &Snapshot, block: BlockId) -> bool {
        let (now, then) = (&*self.storage, &snapshot.storage);
        snapshot.block == block && snapshot.changes == self.changes && now.words == then.words && now.rows == then.rows
    }

    pub fn active(&self) -> Bits {
        self.storage.words[Place::ACTIVE.at()]
    }

    fn refresh_active(&mut self) {
        let halves = Slot::EXEC.map(|slot| self.executable.slots[slot.index()]);
        self.storage.words[Place::ACTIVE.at()] = self.storage.join(halves, self.lanes);
    }

    /// Runs operations with the widest vector instructions that the host is known to have.
    pub fn execute(&mut self, operations: &[Operation<'p>]) -> ControlFlow<Exit> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            // SAFETY: the host has the features that the function is compiled for.
            #[allow(unsafe_code)]
            return unsafe { self.execute_with_avx2(operations) };
        }
        self.execute_anywhere(operations)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    fn execute_with_avx2(&mut self, operations: &[Operation<'p>]) -> ControlFlow<Exit> {
        self.execute_anywhere(operations)
    }

    #[inline(always)]
    fn execute_anywhere(&mut self, operations: &[Operation<'p>]) -> ControlFlow<Exit> {
        let free_nans = self.settings.is_specification;
        let mut operations = operations.iter();
        while let Some(operation) = operations.next() {
            match *operation {
                Operation::Shortcut(ref shortcut) => {
                    if self.settings.jitter.is_none() && self.storage.shortcut(shortcut) {
                        operations.nth(usize::from(shortcut.replaces) - 1);
                    }
                }
                Operation::Convert { to, from } => self.storage.convert(to, from),
                Operation::Scalar { function, to, args } => {
                    let words = &mut self.storage.words;
                    words[to.at()] = apply(function, args.map(|arg| words[arg as usize]), free_nans);
                    self.jitter(to, || rounded_format(function.operator));
                }
                Operation::Logic { function, to, args } => self.storage.logic(function, to, args),
                Operation::Lanes(ref lanewise) => {
                    let needed = if lanewise.active_only { self.active().most() } else { self.lanes };
                    self.storage.lanewise(lanewise, needed, free_nans);
                    self.jitter(lanewise.to, || rounded_format(lanewise.function.operator));
                }
                Operation::Undefine { to } => self.undefine(to),
                Operation::Loosen { value, when, bits } => self.loosen(value, when, bits),
                Operation::Write { slot, to, from, lanes } => {
                    self.storage.write(to, from, lanes);
                    if Slot::EXEC.contains(&slot) {
                        self.refresh_active();
                    }
                }
                Operation::MaskBit { to, halves } => {
                    self.storage.words[to.at()] = self.storage.join(halves, self.lanes)
                }
                Operation::Ballot { to, condition, high } => {
                    let mask = self.storage.mask(condition).map(|bits| bits & self.lanes);
                    self.storage.words[to.at()] = mask.field(32 * u32::from(high), 32);
                }
                Operation::AtLane { to, value, lane } => self.storage.at_lane(to, value, lane, self.lanes),
                Operation::Core(ref call) => self.core(call),
                Operation::Load(ref transfer) => self.load(transfer),
                Operation::Store(ref transfer) => self.store(transfer)?,
                Operation::Event(ref call) => self.event(call),
                Operation::Serial { lanes, ref body } => self.serially(lanes, body)?,
                Operation::Assume { holds, lanes, assumption, site } => self.assume(holds, lanes, assumption, site)?,
                Operation::Jump { when, to, site } => self.leave(when, site, Exit::To(to))?,
                Operation::Stop { when, site } => self.leave(when, site, Exit::End(Ending::Finished))?,
            }
        }
        ControlFlow::Continue(())
    }

    fn leave(&mut self, when: Place, site: Site, exit: Exit) -> ControlFlow<Exit> {
        let when = self.storage.words[when.at()];
        if when.unknown != 0 {
            self.flaw(FlawKind::UnknownBranch, site, self.lanes)?;
        }
        if when.value != 0 { ControlFlow::Break(exit) } else { ControlFlow::Continue(()) }
    }

    pub fn flaw(&mut self, kind: FlawKind, site: Site, lanes: u64) -> ControlFlow<Exit> {
        self.run.flaw.get_or_insert(Flaw { kind, site, lanes });
        if self.settings.stops_at_flaw {
            ControlFlow::Break(Exit::End(Ending::Flawed))
        } else {
            ControlFlow::Continue(())
        }
    }

    fn assume(&mut self, holds: Place, lanes: Place, assumption: Assumption, site: Site) -> ControlFlow<Exit> {
        let (holds, lanes) = (self.storage.mask(holds), self.storage.mask(lanes));
        let broken = match assumption {
            // The output makes no promises. The other assumptions mark where the model ends, and bind it too.
            Assumption::IntegerFlags | Assumption::UniformCopy if !self.settings.is_specification => 0,
            // Where it is unknown whether the flags hold, the result that they would spoil is unknown too.
            Assumption::IntegerFlags => !holds.most() & lanes.least(),
            _ => !holds.least() & lanes.most(),
        };
        match broken & self.lanes & self.open_lanes {
            0 => ControlFlow::Continue(()),
            lanes => self.flaw(FlawKind::Broken(assumption), site, lanes),
        }
    }

    fn serially(&mut self, lanes: Place, body: &[Operation<'p>]) -> ControlFlow<Exit> {
        let mask = self.storage.mask(lanes).most() & self.lanes;
        if lanes.shape == Shape::Shared || mask == 0 {
            return self.execute(body);
        }
        let exit = lanes_of(mask).try_for_each(|lane| {
            self.open_lanes = 1 << lane;
            self.execute(body)
        });
        self.open_lanes = u64::MAX;
        exit
    }

    fn draw(&mut self) -> u64 {
        self.garbage_key = mix(self.garbage_key, 0);
        self.garbage_key
    }

    #[inline(always)]
    fn undefine(&mut self, place: Place) {
        let (key, at) = (self.draw(), place.at());
        match place.shape {
            Shape::Shared => self.storage.words[at].value = key & ones(place.width),
            Shape::Mask => self.storage.words[at].value = key,
            Shape::Narrow | Shape::Wide => {
                for half in 0..usize::from(place.width).div_ceil(32) {
                    let (key, keep) = ((key >> (32 * half)) as u32, (ones(place.width) >> (32 * half)) as u32);
                    let row = &mut self.storage.rows[at + half].0;
                    for (value, garbage) in row.iter_mut().zip(&self.garbage.0) {
                        *value = (garbage ^ key) & keep;
                    }
                }
            }
        }
        self.storage.set_doubt(place, if self.settings.is_specification { u64::MAX } else { 0 });
    }

    fn loosen(&mut self, place: Place, when: Place, bits: u64) {
        let (when, bits) = (self.storage.mask(when), bits & ones(place.width));
        // Where the condition is unknown, so are the bits, unless they are already.
        let settled = self.storage.doubt(place).all;
        for lane in lanes_of(when.most() & !settled & if place.shape == Shape::Shared { 1 } else { self.lanes }) {
            let mut value = self.storage.get(place, lane);
            if self.settings.is_specification || when.unknown >> lane & 1 != 0 {
                value.unknown |= bits;
            } else {
                value.value ^= self.draw() & bits;
            }
            self.storage.set(place, lane, value);
        }
    }
}
