//! Tests a kernel against a reference, on launches that are made up.
//!
//! A launch is void if the reference does anything undefined in it, races, or takes too long.

use std::time::Instant;

use gcn_tv_lint::read::{Loaded, Signature};
use gcn_tv_semantics::concrete::{Site, Stop, rounds};
use gcn_tv_semantics::program::Program;

use crate::dispatch::Plan;
use crate::memory::Memory;
use crate::{Entry, IrKernel, Kernel, Manner, Mismatch, Replay, rounding};

/// The steps that one workgroup of the reference may take.
const STEP_LIMIT: u64 = 400_000;
/// The steps of the reference after which no further launch starts, once one has been compared.
const ALL_STEPS: u64 = 1_200_000;
const MOST_LAUNCHES: u32 = 24;
const ENOUGH_LAUNCHES: u32 = 8;
/// The samples of rounding after each of which a difference must still stand.
const SAMPLES: [u64; 2] = [2, 12];

/// A kernel of the IR, and the code that is held to it.
pub struct Trial<'a> {
    pub(crate) reference: &'a IrKernel,
    pub(crate) code: &'a Loaded,
    pub(crate) program: &'a Program,
    pub(crate) kernels: [Kernel<'a>; 2],
    /// The LDS that a launch adds, unless that is not known.
    pub(crate) dynamic_lds: Option<u32>,
    /// Whether the reference computes with floats.
    rounds: bool,
    /// Where the arguments and the buffers' contents come from.
    pub(crate) seed: u64,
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

    pub(crate) fn places(&self, side: usize) -> impl Fn(Site) -> String {
        move |site| if side == 0 { self.reference.place(site) } else { self.code.site(site).to_string() }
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
}
