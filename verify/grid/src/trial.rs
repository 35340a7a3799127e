//! Tests a kernel against a reference, on launches that are made up.
//!
//! Buffers have no ends, and hold moderate floats or small integers, so almost any arguments will do. Integer arguments
//! are mostly sizes and strides. They grow from launch to launch, and are at first all the same, which describes square
//! arrays. A launch is void if the reference does anything undefined in it, races, or takes too long.

use std::time::Instant;

use gcn_tv_lint::read::{Loaded, Signature};
use gcn_tv_mir::{Generation, Target};
use gcn_tv_semantics::concrete::{Location, Memory as Space, Site, Stop, mix, rounds};
use gcn_tv_semantics::float::Format;
use gcn_tv_semantics::program::Program;

use crate::blame::{Deed, Suspect, Tracker, Watcher};
use crate::dispatch::Plan;
use crate::familiar::Familiar;
use crate::memory::Memory;
use crate::rounding::{self, Difference};
use crate::words::who;
use crate::{Argument, Contents, Dispatched, Entry, IrKernel, Kernel, Launch, Manner, Replay};

/// The steps that one workgroup of the reference may take.
const STEP_LIMIT: u64 = 400_000;
/// The steps of the reference after which no further launch starts, once one has been compared.
const ALL_STEPS: u64 = 1_200_000;
const MOST_LAUNCHES: u32 = 24;
const ENOUGH_LAUNCHES: u32 = 8;
/// The samples of rounding after each of which a difference must still stand.
const SAMPLES: [u64; 2] = [2, 12];

/// Multiples of 16 that are none of a tile's size, as compilers are told of sizes; and then other numbers.
const SIZES: [u64; 10] = [80, 2064, 208, 16, 400, 8208, 5, 67, 1, 3];

/// What a parameter takes.
#[derive(Clone, Copy, Debug)]
pub enum Takes {
    /// The address of a buffer.
    Buffer,
    /// The descriptor of a buffer.
    Descriptor,
    /// An address in LDS.
    Lds,
    /// So many bytes of integers, of the second size each.
    Integers(usize, usize),
    /// So many bytes, of which the first is 0 or 1.
    Flags(usize),
    /// So many floats.
    Floats(usize, Format),
}

/// A kernel of the IR, and the code that is held to it.
pub struct Trial<'a> {
    reference: &'a IrKernel,
    code: &'a Loaded,
    program: &'a Program,
    kernels: [Kernel<'a>; 2],
    /// The LDS that a launch adds, unless that is not known.
    dynamic_lds: Option<u32>,
    /// Whether the reference computes with floats.
    rounds: bool,
    /// Where the arguments and the buffers' contents come from.
    seed: u64,
}

/// What the launches showed.
#[derive(Debug, Default)]
pub struct Tested {
    /// The launches that were made.
    pub tried: u32,
    /// Those in which both kernels ended, and the reference wrote something.
    pub compared: u32,
    /// The bytes that were compared.
    pub bytes: usize,
    /// The blocks of the IR.
    pub blocks: u32,
    /// Those that a launch reached which was compared.
    pub blocks_reached: u32,
    reached: Vec<bool>,
    /// Why the first launch that could not be compared could not.
    pub obstacle: Option<String>,
    /// A launch on which the kernels differ.
    pub mismatch: Option<Mismatch>,
}

/// A launch on which the kernels differ.
#[derive(Debug)]
pub struct Mismatch {
    /// The element, or the ending.
    pub what: String,
    /// What the reference makes of it.
    pub expected: String,
    /// What the tested kernel does.
    pub actual: String,
    /// The work-item that wrote it.
    pub lane: Option<u8>,
    /// The launch, in words.
    pub inputs: Vec<String>,
    /// The instruction of the tested kernel at which it shows first, if one does.
    pub site: Option<Site>,
    /// What that instruction does wrong.
    pub cause: String,
    /// The bytes of the element.
    pub size: usize,
    /// The launch.
    pub replay: Replay,
}

/// Each half is a moderate float of either format, and so is the dword. No byte is a NaN of 8 bits.
fn floats(hash: u64) -> u32 {
    hash as u32 & 0x81bf_81bf | 0x3e01_3e01
}

/// The same with a wider range, which suits f16.
fn spread_floats(hash: u64) -> u32 {
    hash as u32 & 0x87bf_87bf | 0x3801_3801
}

fn small_integers(hash: u64) -> u32 {
    hash as u32 & 15
}

/// The last word of a descriptor of dwords, with no stride, whose bounds count bytes.
fn raw_format(target: Target) -> u32 {
    match target.generation() {
        generation if generation < Generation::Gfx10 => 0x0002_7fac,
        Generation::Gfx10 => 0x3101_6fac,
        _ => 0x3001_4fac,
    }
}

type Fill = (fn(u64) -> u32, &'static str);

impl<'a> Trial<'a> {
    /// `program` is what `code` was lowered to. Both kernels get their arguments where the IR's signature puts them.
    pub fn new(
        reference: &'a IrKernel,
        code: &'a Loaded,
        program: &'a Program,
        dynamic_lds: Option<u32>,
        seed: u64,
    ) -> Self {
        let signature = Signature { lds: code.function.abi.lds_size, ..reference.signature.clone() };
        let tested = Kernel::new(&code.function, Entry::of(&code.function), program, signature, &code.memory.bytes);
        let dynamic_lds = dynamic_lds.or((!reference.has_dynamic_lds).then_some(0));
        Self {
            reference,
            code,
            program,
            kernels: [reference.kernel(), tested],
            dynamic_lds,
            rounds: rounds(&reference.program),
            seed,
        }
    }

    fn places(&self, side: usize) -> impl Fn(Site) -> String {
        move |site| if side == 0 { self.reference.place(site) } else { self.code.site(site).to_string() }
    }

    /// The launch with this number, and its arguments in words.
    fn launch(&self, number: u32) -> (Launch, Vec<String>) {
        let (mut arguments, mut words) = (Vec::new(), Vec::new());
        let seed = mix(self.seed, number.into());
        for ((name, takes), index) in self.reference.parameters.iter().zip(0..) {
            let draw = |salt: usize| mix(mix(seed, index), salt as u64);
            // Sizes mostly stand before strides, so integers that rise keep the rows of a matrix apart.
            let is_integer = |it: &&(String, Takes)| matches!(it.1, Takes::Integers(..));
            let earlier = self.reference.parameters[..index as usize].iter().filter(is_integer).count() as u64;
            let size = |element| match number {
                0 => SIZES[0] + 16 * earlier.min(2),
                1..3 => SIZES[number as usize],
                3..6 => SIZES[draw(element) as usize % 5],
                _ => SIZES[draw(element) as usize % SIZES.len()],
            };
            let bytes = |values: &[u64], size: usize| {
                values.iter().flat_map(|it| it.to_le_bytes().into_iter().take(size)).collect()
            };
            let (argument, shown) = match *takes {
                Takes::Buffer | Takes::Descriptor => {
                    let (fill, shown): Fill = match number % 2 {
                        _ if number >= 5 && draw(0) % 3 == 0 => (small_integers, "small integers"),
                        0 => (floats, "floats"),
                        _ => (spread_floats, "floats"),
                    };
                    let contents = Contents::Endless(fill, draw(1));
                    let argument = match takes {
                        Takes::Buffer => Argument::Buffer(contents),
                        _ => Argument::Descriptor(contents, [1 << 31, raw_format(self.code.function.target)]),
                    };
                    (argument, shown.into())
                }
                Takes::Lds => (Argument::Lds(8 << 10), "8 KiB of LDS".into()),
                Takes::Flags(length) => (Argument::Value(bytes(&[draw(0) & 1], length)), (draw(0) & 1).to_string()),
                Takes::Integers(length, each) => {
                    let values: Vec<_> =
                        (0..length.div_ceil(each)).map(|it| size(it) & u64::MAX >> (64 - 8 * each)).collect();
                    let mut all: Vec<u8> = bytes(&values, each);
                    all.truncate(length);
                    (Argument::Value(all), values.iter().map(u64::to_string).collect::<Vec<_>>().join(" "))
                }
                Takes::Floats(count, format) => {
                    let values: Vec<_> = (0..count).map(|it| (draw(it) % 61 + 3) as f64 / 128.0).collect();
                    let bits: Vec<_> = values.iter().map(|&it| format.encode(it)).collect();
                    let shown = values.iter().map(f64::to_string).collect::<Vec<_>>().join(" ");
                    (Argument::Value(bytes(&bits, usize::from(format.width() / 8))), shown)
                }
            };
            arguments.push(argument);
            words.push(format!("{name} = {shown}"));
        }
        (
            Launch { groups: [3, 2, 2], size: self.reference.workgroup(), dynamic_lds: self.dynamic_lds, arguments },
            words,
        )
    }

    /// Makes launches until enough are compared, one differs, or the time is up.
    pub fn run(&self, deadline: Instant) -> Tested {
        let (mut tested, mut steps) = (Tested::default(), 0);
        tested.obstacle = self.reference.doubt().map(String::from);
        for number in 0..if tested.obstacle.is_some() { 0 } else { MOST_LAUNCHES } {
            let has_enough = tested.compared >= ENOUGH_LAUNCHES || tested.compared > 0 && steps > ALL_STEPS;
            if has_enough || tested.mismatch.is_some() || number > 0 && Instant::now() >= deadline {
                break;
            }
            tested.tried += 1;
            if let Err(obstacle) = self.compare(number, &mut tested, &mut steps) {
                tested.obstacle.get_or_insert(obstacle);
            }
        }
        let blocks = &self.reference.translation.blocks;
        let reached = blocks.iter().filter(|block| tested.reached.get(block.index()) == Some(&true)).count();
        Tested { blocks: blocks.len() as u32, blocks_reached: reached as u32, ..tested }
    }

    fn compare(&self, number: u32, tested: &mut Tested, steps: &mut u64) -> Result<(), String> {
        let (launch, inputs) = self.launch(number);
        // Two workgroups that differ in x do not write the same places, whichever other ids the kernel ignores.
        let groups = [&[[0, 0, 0], [1, 1, 0]][..], &[[1, 0, 1]], &[[2, 1, 1], [0, 1, 0]]][number as usize % 3];
        let plan = Plan { manner: Manner::Reference, is_reversed: false, jitter: None, step_limit: STEP_LIMIT };
        let run = |side: usize, plan| {
            self.kernels[side]
                .dispatch_some(&launch, groups.iter().copied(), plan, None)
                .map_err(|error| error.to_string())
        };
        let mut reference = |plan| {
            let dispatched = run(0, plan)?;
            *steps += dispatched.steps;
            match dispatched.why_halted(&self.places(0)).or(dispatched.warnings(&self.places(0)).pop()) {
                Some(why) => Err(format!("in the input, {why}")),
                None => Ok(dispatched),
            }
        };
        let expected = reference(plan)?;
        // Each order of the waves shows the loss of other barriers.
        let limit = 8 * STEP_LIMIT;
        let own_plan = Plan { manner: Manner::Tested, is_reversed: number % 2 == 1, step_limit: limit, ..plan };
        let actual = run(1, own_plan)?;
        let (memories, mut samples) = ([&expected.memory, &actual.memory], Vec::new());
        let mut differences = rounding::differences(memories, &samples, self.rounds);
        let halt = actual.halt.zip(actual.why_halted(&self.places(1)));
        if let Some((_, why)) =
            halt.as_ref().filter(|it| !matches!(it.0.stop, Stop::Failed | Stop::Trapped | Stop::Deadlock))
        {
            return Err(format!("in the output, {why}"));
        }
        let may_stray = self.reference.allows_speculation() || expected.memory.has_blind_loads;
        let mut stray = actual.memory.first_load_beyond(&expected.memory).filter(|_| !may_stray);
        for count in SAMPLES.into_iter().filter(|_| self.rounds) {
            while (halt.is_some() || stray.is_some() || !differences.is_empty()) && (samples.len() as u64) < count {
                samples.push(reference(Plan { jitter: Some(samples.len() as u64), ..plan })?.memory);
            }
            if !differences.is_empty() {
                differences = rounding::differences(memories, &samples, self.rounds);
            }
        }
        // Where rounding decides an address, it may decide this one.
        let is_alike = |sample: &Memory| sample.first_load_beyond(&expected.memory).is_none();
        stray = stray.filter(|_| samples.iter().all(is_alike));
        let replay = || Replay::new(launch.clone(), groups, own_plan.is_reversed, &expected.memory);
        let blame = |group, wrong| self.blame(&launch, group, wrong, [plan, own_plan], [&expected, &actual]);
        tested.mismatch = match halt {
            Some((halt, why)) => {
                let (site, cause) = actual.memory.fault.and_then(|fault| blame(fault.access.group, None)).unwrap_or((
                    actual.memory.fault.map_or(halt.site, |fault| fault.access.by.site),
                    "it does not end".into(),
                ));
                Some(Mismatch {
                    what: "the end of the kernel".into(),
                    expected: "it ends".into(),
                    actual: why,
                    lane: None,
                    inputs,
                    site: Some(site),
                    cause,
                    size: 4,
                    replay: replay(),
                })
            }
            None if differences.is_empty() => stray.map(|(address, load)| {
                let (site, cause) =
                    blame(load.group, None).unwrap_or((load.by.site, "it loads what the input does not".into()));
                Mismatch {
                    what: self.name(&actual, address, 1),
                    expected: "nothing accesses it, so it need not exist".into(),
                    actual: format!("it is loaded by {}", load.describe(&self.places(1))),
                    lane: load.by.lane,
                    inputs,
                    site: Some(site),
                    cause,
                    size: 4,
                    replay: replay(),
                }
            }),
            None => differences.first().map(|first| {
                let writer = first.writers.iter().rev().flatten().next();
                let blamed = writer.and_then(|writer| blame(writer.group, Some(first.address)));
                self.mismatch(first, differences.len(), [&expected, &actual], blamed, inputs, replay())
            }),
        };
        let bytes = rounding::written_bytes(&expected.memory);
        if bytes == 0 && tested.mismatch.is_none() {
            return Err("the input writes nothing that is known".into());
        }
        (tested.compared, tested.bytes) = (tested.compared + 1, tested.bytes + bytes);
        tested.reached.resize(expected.reached.len(), false);
        tested.reached.iter_mut().zip(expected.reached).for_each(|(all, own)| *all |= own);
        Ok(())
    }

    fn name(&self, dispatched: &Dispatched, address: u64, size: usize) -> String {
        match dispatched.buffer_at(address) {
            Some((index, offset)) if size == 1 => format!("byte {offset} of {}", self.reference.parameters[index].0),
            Some((index, offset)) => format!(
                "element {} of {} (of {size} bytes each)",
                offset / size as i64,
                self.reference.parameters[index].0
            ),
            None => format!("global[{address:#x}]"),
        }
    }

    /// Runs a workgroup again on both sides, to see where the `wrong` element or a wrong address begins, and how.
    fn blame(
        &self,
        launch: &Launch,
        group: [u32; 3],
        wrong: Option<u64>,
        plans: [Plan; 2],
        [expected, actual]: [&Dispatched; 2],
    ) -> Option<(Site, String)> {
        let watch = |side: usize, watcher| {
            self.kernels[side]
                .dispatch_some(launch, [group].into_iter(), plans[side], Some(watcher))
                .ok()?
                .memory
                .watcher
        };
        let Watcher::Learning(familiar, _) = watch(0, Watcher::Learning(Familiar::new(expected.steps), 0))? else {
            return None;
        };
        let compares_lds = self.reference.translation.lds_variables.len() == 1;
        let tracker = Tracker::new(familiar, &self.code.function, self.program, compares_lds);
        let Watcher::Tracking(tracker) = watch(1, Watcher::Tracking(tracker.into()))? else { return None };
        let Suspect { site, wave, lane, deed } =
            tracker.blame(wrong.map(|address| Location { memory: Space::Global, address }))?;
        let deed = match deed {
            Deed::Computes(value) => format!("computes {value:#010x}, which it does not in the input"),
            Deed::Loads(value) => format!("loads {value:#010x}, which it does not in the input"),
            Deed::Accesses(at) if at.memory == Space::Global => {
                format!("accesses {}, in a way that the input does not", self.name(actual, at.address, 1))
            }
            Deed::Accesses(at) => format!("accesses {at}, in a way that the input does not"),
            Deed::Stores => "stores the wrong value".into(),
        };
        Some((site, format!("{} {deed}", who(group, wave, lane))))
    }

    fn mismatch(
        &self,
        first: &Difference,
        count: usize,
        [expected, actual]: [&Dispatched; 2],
        blamed: Option<(Site, String)>,
        inputs: Vec<String>,
        replay: Replay,
    ) -> Mismatch {
        let show = |side: usize, bits: u64| {
            let digits = format!("{bits:#0width$x}", width = 2 + 2 * first.size);
            match first.writers[side] {
                Some(writer) => format!("{digits}, written by {}", writer.describe(&self.places(side))),
                None => format!("{digits}, as it was"),
            }
        };
        let more = if count > 1 { format!(", and {} more", count - 1) } else { String::new() };
        let (site, cause) = match (actual.memory.first_load_beyond(&expected.memory), blamed) {
            (_, Some((site, cause))) => (Some(site), cause),
            (Some((address, load)), None) => {
                let (who, what) = (who(load.group, load.by.member.wave, load.by.lane), self.name(actual, address, 1));
                (Some(load.by.site), format!("{who} loads {what}, which the input does not"))
            }
            (None, None) => match first.writers[0]
                .and_then(|it| actual.memory.counterpart(&expected.memory, it.by.site))
            {
                Some(store) => (Some(store.by.site), "this stores other such elements, and leaves this one out".into()),
                None => (None, "no instruction stores it".into()),
            },
        };
        Mismatch {
            what: self.name(expected, first.address, first.size) + &more,
            expected: show(0, first.expected),
            actual: show(1, first.actual),
            lane: first.writers.iter().rev().flatten().next().and_then(|writer| writer.by.lane),
            inputs,
            site,
            cause,
            size: first.size,
            replay,
        }
    }
}
