//! Runs the workgroups of a launch.

use std::cell::RefCell;
use std::sync::Arc;

use gcn_tv_lint::read::{Loaded, Memory as Image, Signature};
use gcn_tv_mir::{Feature, Function, Generation};
use gcn_tv_semantics::concrete::{Executable, Group, Settings, Site, Stop};
use gcn_tv_semantics::program::Program;

use crate::blame::Watcher;
use crate::launch::{ARGUMENTS, PACKET, QUEUE, buffer_address};
use crate::memory::{Memory, Region};
use crate::races::Commuting;
use crate::{Argument, Contents, Entry, Launch, LaunchError};

/// What a run is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// Its results are shown. Memory that nothing has written is unknown, and races in LDS are found.
    Shown,
    /// Another run is held to it. All that it leaves open is unknown, and so is what races decide.
    Reference,
    /// It is held to another. What it leaves open is garbage.
    Tested,
}

/// How the workgroups of a launch are run.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub manner: Manner,
    /// Whether the last wave of each takes the first turn.
    pub is_reversed: bool,
    /// The seed of errors in floating-point results.
    pub jitter: Option<u64>,
    pub step_limit: u64,
}

/// A kernel that is ready to be launched.
pub struct Kernel<'p> {
    group: Group<'p>,
    entry: Entry,
    signature: Signature,
    /// What its code object brings into memory.
    image: Arc<[u8]>,
    most_lds: u32,
    pub(crate) commuting: Arc<Commuting>,
}

/// Why a dispatch did not end.
#[derive(Clone, Copy, Debug)]
pub struct Halt {
    /// What happened.
    pub stop: Stop,
    /// The workgroup.
    pub group: [u32; 3],
    /// The wave.
    pub wave: u8,
    /// The instruction.
    pub site: Site,
}

/// What a dispatch leaves behind.
pub struct Dispatched {
    /// Why it did not end, if it did not.
    pub halt: Option<Halt>,
    /// The instructions that its waves ran.
    pub steps: u64,
    /// By block, whether it was entered with a lane active.
    pub reached: Vec<bool>,
    pub(crate) memory: Memory,
}

impl<'p> Kernel<'p> {
    /// The kernel `function`, which was lowered to `program`.
    pub(crate) fn new(
        function: &Function,
        entry: Entry,
        program: &'p Program,
        signature: Signature,
        image: &[u8],
    ) -> Self {
        Self {
            group: Group::new(Executable::new(program)),
            entry,
            signature,
            image: image.into(),
            commuting: Arc::default(),
            most_lds: match function.target {
                target if target.has(Feature::Gfx1250Insts) => 320 << 10,
                target if target.has(Feature::Gfx950Insts) => 160 << 10,
                target if target.generation() == Generation::Gfx6 => 32 << 10,
                _ => 64 << 10,
            },
        }
    }

    /// A kernel of a code object, whose function was lowered to `program`.
    pub fn loaded(loaded: &Loaded, program: &'p Program) -> Self {
        Self::new(
            &loaded.function,
            Entry::of(&loaded.function),
            program,
            loaded.signature.clone().unwrap_or_default(),
            &loaded.memory.bytes,
        )
    }

    /// What a launch must give it.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Runs the workgroups that are named, or else all, each for about `step_limit` instructions at most. With
    /// `is_reversed`, the last wave of each takes the first turn.
    pub fn dispatch(
        &self,
        launch: &Launch,
        only: &[[u32; 3]],
        is_reversed: bool,
        step_limit: u64,
    ) -> Result<Dispatched, LaunchError> {
        let [x, y, z] = if only.is_empty() { launch.groups } else { [0; 3] };
        let all = (0..z).flat_map(|z| (0..y).flat_map(move |y| (0..x).map(move |x| [x, y, z])));
        let plan = Plan { manner: Manner::Shown, is_reversed, jitter: None, step_limit };
        self.dispatch_some(launch, all.chain(only.iter().copied()), plan, None)
    }

    /// Runs these workgroups.
    pub(crate) fn dispatch_some(
        &self,
        launch: &Launch,
        groups: impl Iterator<Item = [u32; 3]>,
        Plan { manner, is_reversed, jitter, step_limit }: Plan,
        watcher: Option<Watcher>,
    ) -> Result<Dispatched, LaunchError> {
        let segments = launch.segments(&self.signature)?;
        let own = [(ARGUMENTS, &segments.arguments), (PACKET, &segments.packet), (QUEUE, &segments.queue)];
        let own =
            own.into_iter().map(|(start, bytes)| (start, bytes[..].into())).chain([(Image::START, self.image.clone())]);
        let mut regions: Vec<_> =
            own.map(|(start, bytes)| Region { start, contents: Contents::Bytes(bytes) }).collect();
        for (index, argument) in launch.arguments.iter().enumerate() {
            if let Argument::Buffer(contents) | Argument::Descriptor(contents, _) = argument {
                regions.push(Region { start: buffer_address(index), contents: contents.clone() });
            }
        }
        let mut memory = Memory::new(regions, segments.lds.unwrap_or(self.most_lds), manner);
        (memory.watcher, memory.log.1) = (watcher, self.commuting.clone());
        let memory = RefCell::new(memory);
        let mut settings = match manner {
            Manner::Reference => Settings::specification(step_limit),
            Manner::Shown | Manner::Tested => Settings::implementation(step_limit),
        };
        settings.jitter = jitter;
        let (mut halt, mut steps, mut reached) = (None, 0, Vec::new());
        for group in groups {
            memory.borrow_mut().start_group(group);
            let input = |wave| self.entry.input(launch, &segments.arguments, group, wave);
            let mut inputs: Vec<_> = (0..self.entry.waves(launch)).map(input).collect();
            let run = self.group.run(&mut inputs, &memory, settings, is_reversed);
            steps += run.steps;
            memory.borrow_mut().has_blind_loads |= run.loads_blindly;
            reached.resize(run.reached.len(), false);
            reached.iter_mut().zip(run.reached).for_each(|(all, own)| *all |= own);
            if let Some((stop, wave, site)) = run.stop {
                halt = Some(Halt { stop, group, wave, site });
                break;
            }
        }
        Ok(Dispatched { halt, steps, reached, memory: memory.into_inner() })
    }
}

impl Dispatched {
    /// The argument whose buffer a global address lies nearest to, and its distance from the buffer's start.
    pub fn buffer_at(&self, address: u64) -> Option<(usize, i64)> {
        let spacing = buffer_address(1) - buffer_address(0);
        let argument = (address.wrapping_sub(buffer_address(0)).wrapping_add(spacing / 2) / spacing) as usize;
        let start = self
            .memory
            .regions
            .iter()
            .map(|it| it.start)
            .find(|&it| argument < 1 << 16 && it == buffer_address(argument))?;
        Some((argument, address.wrapping_sub(start) as i64))
    }

    /// Brings `bytes`, which the buffer of an argument held at the start, up to date. Returns the offsets of those that
    /// rest on something that is not known.
    pub fn read_back(&self, argument: usize, bytes: &mut [u8]) -> Vec<usize> {
        let mut unknown = Vec::new();
        for (start, chunk) in (0..).step_by(crate::memory::PAGE).zip(bytes.chunks_mut(crate::memory::PAGE)) {
            if let Some(page) = self.memory.global_page(buffer_address(argument) + start as u64) {
                chunk.copy_from_slice(&page.bytes[..chunk.len()]);
                unknown.extend((0..chunk.len()).filter(|&at| page.unknown[at] != 0).map(|at| start + at));
            }
        }
        unknown
    }
}
