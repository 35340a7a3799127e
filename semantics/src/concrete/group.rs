//! All waves of a workgroup run one program, and meet at its barriers.
//!
//! A wave runs until it waits at a barrier, ends, or has had its turn. Then the next one runs. So a wave gets as far
//! ahead of the others as the barriers allow, which shows a missing one. Memory is not the waves' own here, but a
//! [`World`] that they share. Values that have a [model](crate::model) are trusted, and all others that a run would make
//! up are unknown.

use std::cell::RefCell;
use std::ops::ControlFlow;

use gcn_tv_mir::BlockId;

use super::executable::{Executable, Operation};
use super::input::Source;
use super::machine::{Exit, Settings, Wave};
use super::memory::{Dwords, Location, Memory};
use super::record::{Flaw, Site};
use super::storage::{LANES, Shape};
use crate::program::{Class, Event, Slot};

/// The steps of one turn. A wave that spins on a flag must let the others set it.
const TURN: u64 = 1 << 14;

/// The memory of a workgroup.
pub trait World {
    /// Reads for each lane of the request.
    fn load(&mut self, request: &Request, data: &mut Values);

    /// Writes for each lane of the request, the lowest first.
    fn store(&mut self, request: &Request, data: &Values);

    /// Whether the run should stop.
    fn has_failed(&self) -> bool;

    /// Whether it wants to be told of each instruction and of the registers that it writes, which is slow.
    fn watches(&self) -> bool;

    /// A wave begins an instruction.
    fn step(&mut self, wave: u8, site: Site);

    /// The instruction has written these lanes of a register. A scalar register has none, and its value comes first.
    fn write(&mut self, slot: Slot, lanes: Option<u64>, row: &[u32; LANES]);
}

/// An access of 1, 2 or 4 bytes by some lanes of a wave. Lane 0 stands for the wave in a scalar one.
pub struct Request<'a> {
    /// For scratch, that of any lane.
    pub memory: Memory,
    /// By lane.
    pub addresses: &'a [u64; LANES],
    /// The lanes that take part.
    pub lanes: u64,
    /// Its size.
    pub bytes: u8,
    /// Who makes it, with any lane unless it is scalar.
    pub by: Accessor,
}

impl Request<'_> {
    /// Where a lane's access begins.
    #[inline]
    pub fn location(&self, lane: usize) -> Location {
        let memory = if let Memory::Private(_) = self.memory { Memory::Private(lane as u8) } else { self.memory };
        Location { memory, address: self.addresses[lane] }.plus(0)
    }

    /// Who makes a lane's access.
    #[inline]
    pub fn accessor(&self, lane: usize) -> Accessor {
        Accessor { lane: self.by.lane.and(Some(lane as u8)), ..self.by }
    }
}

/// Up to 32 bits for each lane.
pub struct Values {
    /// The bits.
    pub values: [u32; LANES],
    /// Those that are not known.
    pub unknown: [u32; LANES],
}

/// Who makes an access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Member {
    /// Its place among the waves of the workgroup.
    pub wave: u8,
    /// At how many barriers it has arrived.
    pub arrivals: u32,
    /// How many it has passed. It sees what others did before they arrived at one of those.
    pub passed: u32,
    /// Whether it is within an atomic or a volatile access.
    pub is_atomic: bool,
}

/// Who makes an access, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accessor {
    /// The wave.
    pub member: Member,
    /// The lane, unless the access is scalar.
    pub lane: Option<u8>,
    /// The instruction.
    pub site: Site,
}

/// What a workgroup's run leaves behind, beside its memory.
#[derive(Clone, Debug, Default)]
pub struct GroupRun {
    /// Why it did not end, with the wave and the instruction.
    pub stop: Option<(Stop, u8, Site)>,
    /// The steps of all its waves.
    pub steps: u64,
    /// By block, whether some wave entered it with a lane active.
    pub reached: Vec<bool>,
    /// Whether some load had an address that is not known.
    pub loads_blindly: bool,
}

/// Why a workgroup did not end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It used up its steps.
    OutOfSteps,
    /// A wave waits at a barrier that another never reaches.
    Deadlock,
    /// A wave trapped.
    Trapped,
    /// A wave did something whose effect is not modelled.
    Unmodelled,
    /// The run shows nothing for certain from here on.
    Flawed(Flaw),
    /// The world says so.
    Failed,
}

/// What an event means to the workgroup.
#[derive(Clone, Copy)]
enum Meeting {
    Barrier { arrives: bool, waits: bool },
    Stops(Stop),
}

impl Meeting {
    fn of(event: &Event) -> Option<Self> {
        let has = |word: &str| event.signature.operation.to_ascii_uppercase().replace('.', "_").contains(word);
        Some(match event.signature.class {
            Class::Barrier if has("ISFIRST") || has("M0") || has("VAR") => Self::Stops(Stop::Unmodelled),
            Class::Barrier if has("BARRIER_SIGNAL") => Self::Barrier { arrives: true, waits: false },
            Class::Barrier if has("BARRIER_WAIT") => Self::Barrier { arrives: false, waits: true },
            Class::Barrier if has("S_BARRIER") && !has("BARRIER_") => Self::Barrier { arrives: true, waits: true },
            Class::Trap => Self::Stops(Stop::Trapped),
            Class::Barrier | Class::Call | Class::Assembly | Class::Unknown | Class::ImageStore | Class::Export(_) => {
                Self::Stops(Stop::Unmodelled)
            }
            Class::End
            | Class::Return
            | Class::Message
            | Class::Fence
            | Class::CacheControl
            | Class::Access
            | Class::Unwatched
            | Class::HardwareRegister
            | Class::Probe
            | Class::Marker => return None,
        })
    }
}

/// Operations of a block that a wave runs in one go, and the event that ends them.
struct Stretch {
    end: usize,
    meeting: Option<(Meeting, Site)>,
}

/// A program that is ready for workgroups.
pub struct Group<'p> {
    executable: Executable<'p>,
    /// By block.
    stretches: Vec<Vec<Stretch>>,
}

/// Where a wave stands.
#[derive(Clone, Copy)]
enum Progress {
    /// Before this stretch of the block. It may have to wait for a barrier there.
    At(BlockId, usize, Option<Site>),
    Ended,
}

impl<'p> Group<'p> {
    /// Finds the program's barriers.
    pub fn new(executable: Executable<'p>) -> Self {
        let stretches = executable.blocks.iter().map(|code| {
            let meetings = code.operations.iter().enumerate().filter_map(|(index, operation)| {
                let Operation::Event(call) = operation else { return None };
                Some(Stretch { end: index + 1, meeting: Some((Meeting::of(call.event)?, call.site)) })
            });
            meetings.chain([Stretch { end: code.operations.len(), meeting: None }]).collect()
        });
        Self { stretches: stretches.collect(), executable }
    }

    /// Runs a wave for each source, which gives it its registers. The step limit is for all of them together.
    /// With `is_reversed`, the last wave takes the first turn.
    pub fn run(
        &self,
        sources: &mut [impl Source],
        world: &RefCell<dyn World>,
        settings: Settings,
        is_reversed: bool,
    ) -> GroupRun {
        let mut states: Vec<_> = sources.iter().map(|_| (self.executable.storage(), Dwords::default())).collect();
        let members = (0..).zip(sources).zip(&mut states).map(|((number, source), (storage, dwords))| {
            let mut wave = Wave::new(&self.executable, storage, dwords, source, settings);
            (wave.world, wave.member.wave) = (Some(world), number);
            (wave, Progress::At(self.executable.program.entry, 0, None))
        });
        let mut waves: Vec<_> = members.collect();
        if is_reversed {
            waves.reverse();
        }
        let mut run = GroupRun { reached: vec![false; self.stretches.len()], ..GroupRun::default() };
        run.stop = self.take_turns(&mut waves, settings.step_limit).break_value();
        for (wave, _) in &waves {
            run.steps += wave.run.steps;
            run.loads_blindly |= wave.run.loads_blindly;
            run.reached.iter_mut().zip(&wave.run.reached).for_each(|(all, own)| *all |= own);
        }
        run
    }

    fn take_turns(&self, waves: &mut [(Wave<'_, 'p>, Progress)], step_limit: u64) -> ControlFlow<(Stop, u8, Site)> {
        loop {
            let (mut waiting, mut has_moved) = (None, false);
            for index in 0..waves.len() {
                let Progress::At(block, stretch, barrier) = waves[index].1 else { continue };
                let (number, passed) = (waves[index].0.member.wave, waves[index].0.member.passed);
                // A wave that has ended counts as arrived.
                let is_late = |(wave, progress): &(Wave, _)| {
                    wave.member.arrivals <= passed && !matches!(progress, Progress::Ended)
                };
                if let Some(site) = barrier.filter(|_| waves.iter().any(is_late)) {
                    waiting = waiting.or(Some((Stop::Deadlock, number, site)));
                    continue;
                }
                if waves.iter().map(|(wave, _)| wave.run.steps).sum::<u64>() > step_limit {
                    return ControlFlow::Break((Stop::OutOfSteps, number, (block, 0)));
                }
                let (wave, progress) = &mut waves[index];
                wave.member.passed += u32::from(barrier.is_some());
                *progress = self.turn(wave, block, stretch).map_break(|(stop, site)| (stop, number, site))?;
                has_moved = true;
            }
            if !has_moved {
                return waiting.map_or(ControlFlow::Continue(()), ControlFlow::Break);
            }
        }
    }

    fn turn(
        &self,
        wave: &mut Wave<'_, 'p>,
        mut block: BlockId,
        mut index: usize,
    ) -> ControlFlow<(Stop, Site), Progress> {
        let end = wave.run.steps + TURN;
        while wave.run.steps < end {
            let (code, stretches) = (&self.executable.blocks[block.index()], &self.stretches[block.index()]);
            if index == 0 {
                wave.run.steps += code.steps.len() as u64;
                wave.run.reached[block.index()] |= wave.active().value != 0;
            }
            let start = index.checked_sub(1).map_or(0, |before| stretches[before].end);
            let exit = match wave.world.filter(|world| world.borrow().watches()) {
                Some(world) => (start..stretches[index].end).try_for_each(|at| wave.execute_watched(world, block, at)),
                None => wave.execute(&code.operations[start..stretches[index].end]),
            };
            let has_lanes = wave.run.events.drain(..).next_back().is_some_and(|event| event.lanes.most() != 0);
            if let Some(flaw) = wave.run.flaw {
                return ControlFlow::Break((Stop::Flawed(flaw), flaw.site));
            }
            if wave.world.is_some_and(|world| world.borrow().has_failed()) {
                return ControlFlow::Break((Stop::Failed, (block, 0)));
            }
            index += 1;
            match (exit, stretches[index - 1].meeting) {
                (ControlFlow::Break(Exit::To(next)), _) => (block, index) = (next, 0),
                (ControlFlow::Break(Exit::End(_)), _) | (_, None) => return ControlFlow::Continue(Progress::Ended),
                (_, Some((Meeting::Stops(Stop::Unmodelled), _))) if !has_lanes => {}
                (_, Some((Meeting::Stops(stop), site))) => return ControlFlow::Break((stop, site)),
                (_, Some((Meeting::Barrier { arrives, waits }, site))) => {
                    wave.member.arrivals += u32::from(arrives);
                    if waits {
                        return ControlFlow::Continue(Progress::At(block, index, Some(site)));
                    }
                }
            }
        }
        ControlFlow::Continue(Progress::At(block, index, None))
    }
}

impl Wave<'_, '_> {
    /// Runs one operation of a block, and tells the world of it.
    fn execute_watched(&mut self, world: &RefCell<dyn World>, block: BlockId, at: usize) -> ControlFlow<Exit> {
        let (executable, code) = (self.executable, &self.executable.blocks[block.index()]);
        let step = code.steps.partition_point(|step| step.end <= at);
        if code.steps[step].start == at {
            world.borrow_mut().step(self.member.wave, executable.program.blocks[block.index()][step].source);
        }
        if !matches!(code.operations[at], Operation::Shortcut(_)) {
            self.execute(&code.operations[at..=at])?;
        }
        match code.operations[at] {
            Operation::Write { slot, to, .. } if to.shape == Shape::Shared => {
                world.borrow_mut().write(slot, None, &[self.storage.words[to.at()].value as u32; LANES]);
            }
            Operation::Write { slot, to, lanes, .. } => {
                let lanes = self.storage.mask(lanes).most() & self.lanes;
                world.borrow_mut().write(slot, Some(lanes), &self.storage.rows[to.at()].0);
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
