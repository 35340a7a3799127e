//! Looks for an input on which two functions differ, by running both.
//!
//! Inputs are [drawn](draw) as the input function asks for them, to suit the [use](uses) that it makes of each. A
//! difference in [what is observed](compare) is only a candidate. It becomes a counterexample once it shows again on
//! a plain list of values, on bits that both runs know, in a run that [keeps every assumption](confirm). So nothing
//! rests on the way in which it was found, and the list can be [shrunk](shrink) freely before it is [shown](explain).

mod compare;
mod confirm;
mod draw;
mod explain;
mod launch;
mod loss;
mod sharing;
mod shrink;
mod uses;
mod values;
mod void;

use std::time::{Duration, Instant};

use gcn_tv_semantics::concrete::{Ending, Executable, FlawKind, Input, Machine, Run, Settings, Source, mix};
use gcn_tv_semantics::program::{Assumption, Class};

use self::compare::{Comparison, Difference};
use self::draw::{Draw, Material};
use self::launch::Launch;
use self::void::Voids;
use crate::proof::Hint;
use crate::side::Side;
use crate::{Counterexample, Runs};

/// How often an input is tried again with other lanes, after some of them broke an assumption.
const RETRIES: u32 = 2;

/// The steps that the output may take for each of the input's, and beyond those.
const OUTPUT_STEPS: (u64, u64) = (8, 1 << 14);

/// In a function of more steps than this, the memory that 64 lanes touch outgrows the CPU's caches.
const LARGE: u64 = 4096;

/// One lane in nine, so that each row and each place in a quad has one.
const FEW_LANES: u64 = 0x8040_2010_0804_0201;

/// The most rounds of [`Search::explore`], and the most in a row that reach no new block.
const MAX_ROUNDS: u32 = 24;
const MAX_IDLE_ROUNDS: u32 = 4;

const TOO_FREE: &str = "the runs differ, but not all that the input allows can be run";

/// The least that it is content with. The runs must also reach four blocks in five.
#[derive(Clone, Copy)]
pub(crate) struct Testing {
    pub rounds: u32,
    /// Those that are compared.
    pub runs: u32,
}

/// How much a search may do. Work is counted, not timed, so that verdicts repeat.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// The most inputs that are tried.
    pub runs: u32,
    /// The most steps that all runs together take.
    pub steps: u64,
    /// The most values that they compute, load or store one lane at a time.
    pub lane_steps: u64,
    /// The most steps that one run of the input function takes.
    pub steps_per_run: u64,
    /// The lanes that start active, where the input allows a choice.
    pub lanes: u64,
}

impl Effort {
    /// About as much as lowering costs. It finds most faults, and spares the solver those.
    pub fn quick(side: Side) -> Self {
        let steps = side.step_count() as u64;
        let lanes = if steps > LARGE { FEW_LANES } else { u64::MAX };
        Self { runs: 4, steps: 2 * steps + 200, lane_steps: u64::MAX, steps_per_run: 2 * steps + 200, lanes }
    }

    /// For the many mutants of a trial, and the many functions of a campaign.
    pub fn moderate(side: Side) -> Self {
        let quick = Self::quick(side);
        Self {
            runs: 60,
            steps: 8 * quick.steps + (1 << 14),
            steps_per_run: quick.steps + (1 << 13),
            lanes: u64::MAX,
            ..quick
        }
    }

    /// For the many functions of a campaign on the whole back end, whose lanes mostly have values of their own.
    pub fn brief(side: Side) -> Self {
        let moderate = Self::moderate(side);
        Self { runs: 24, steps: moderate.steps / 3, lane_steps: 40_000, ..moderate }
    }

    /// For where there is no proof.
    pub fn thorough(side: Side) -> Self {
        let quick = Self::quick(side);
        let (steps, steps_per_run) = (20 * quick.steps + (1 << 20), 2 * quick.steps + (1 << 14));
        Self { runs: 3000, steps, steps_per_run, lanes: u64::MAX, ..quick }
    }

    /// For a [round](Search::explore) of a few hundredths of a second, or else of one run.
    fn round(side: Side) -> Self {
        Self { steps: 1 << 17, lane_steps: 1 << 19, ..Self::thorough(side) }
    }
}

/// A search for a counterexample, which can be taken up again.
pub(crate) struct Search<'a> {
    pair: Pair<'a>,
    /// The input as it is most likely compiled, which knows every value. Only where it differs is `pair` asked.
    scout: Option<(Side<'a>, Machine<'a>)>,
    /// Gives the input with all that it allows. Most searches never need that, and until one does, `pair` has the scout.
    freest: Option<&'a Freest<'a>>,
    /// Why a difference may be no fault.
    doubt: Option<&'static str>,
    material: Material<'a>,
    seed: u64,
    /// The inputs that reached a block first. Later ones are often variations of these.
    pioneers: Vec<Draw>,
    reached: Vec<bool>,
    /// The blocks that compared runs have reached.
    covered: Vec<bool>,
    hint: Hint,
    /// What has been tried.
    pub runs: Runs,
    /// A difference that was seen and could not be confirmed.
    suspicion: Option<String>,
    /// Why runs did not count, for as long as none did.
    voids: Voids,
}

/// Lowers the input in its freest reading, if it has one.
pub(crate) type Freest<'a> = dyn Fn() -> Option<Side<'a>> + 'a;

/// The two functions, ready to run.
struct Pair<'a> {
    before: Side<'a>,
    after: Side<'a>,
    machines: [Machine<'a>; 2],
    deadline: Instant,
    /// The steps of all runs so far.
    steps: u64,
    lane_steps: u64,
    /// How long it last took to confirm a difference.
    trial_time: Duration,
    /// Whether the input's machine knows which registers are not live on entry. Finding that out can wait.
    is_strict: bool,
    /// For an input of IR, how far off approximations are. See [`Settings::nudge`].
    nudge: Option<i8>,
    /// Whether the scout stands for the input, so that made-up values count as known.
    is_scouting: bool,
    /// See [`Settings::merges_fences_over_loads`].
    merges_fences_over_loads: bool,
}

/// What came of one input.
enum Trial {
    Same,
    Differs(Difference),
    /// It shows nothing, but might with this EXEC.
    Retry(u64),
    /// It shows nothing, for a reason that may be worth telling.
    Void(Option<String>),
}

impl<'a> Search<'a> {
    pub fn new(before: Side<'a>, after: Side<'a>, seed: u64, deadline: Instant) -> Self {
        let machines = [before, after].map(|side| Machine::new(Executable::new(side.program)));
        Self {
            pair: Pair {
                before,
                after,
                machines,
                deadline,
                steps: 0,
                lane_steps: 0,
                trial_time: Duration::ZERO,
                is_strict: false,
                is_scouting: false,
                merges_fences_over_loads: false,
                nudge: before.facts.ir.as_ref().map(|_| 0),
            },
            scout: None,
            freest: None,
            doubt: before.facts.ir.as_ref().and_then(|facts| facts.doubt),
            covered: vec![false; before.program.blocks.len()],
            material: Material::new(before, after),
            seed,
            pioneers: Vec::new(),
            reached: vec![false; before.program.blocks.len()],
            hint: Hint::default(),
            runs: Runs { blocks: before.facts.blocks.len() as u32, ..Runs::default() },
            suspicion: None,
            voids: Voids::default(),
        }
    }

    /// Makes the input a mere scout for `freest`, which has the same blocks.
    pub fn scouting_for(mut self, freest: &'a Freest<'a>) -> Self {
        (self.freest, self.pair.is_scouting) = (Some(freest), true);
        self
    }

    /// With a reason, no difference counts as a counterexample.
    pub fn doubt(&mut self, reason: Option<&'static str>) {
        self.doubt = self.doubt.or(reason);
    }

    /// Runs both functions on a draw, the scout first.
    fn attempt(&mut self, draw: &mut Draw, step_limit: u64) -> (Trial, Run<'a>) {
        self.exchange_scout();
        let (trial, run) = self.pair.attempt(&mut draw.source(&self.material), step_limit);
        self.exchange_scout();
        if !matches!(trial, Trial::Differs(_)) {
            return (trial, run);
        }
        if let Some(freest) = self.freest {
            let Some(side) = freest() else { return (Trial::Void(Some(TOO_FREE.into())), run) };
            (self.scout, self.freest) = (Some((side, Machine::new(Executable::new(side.program)))), None);
            self.exchange_scout();
        }
        match self.scout {
            Some(_) => (self.pair.attempt(&mut draw.source(&self.material), step_limit).0, run),
            None => (trial, run),
        }
    }

    /// Puts the scout in the place of the input, or back.
    fn exchange_scout(&mut self) {
        if let Some((side, machine)) = &mut self.scout {
            std::mem::swap(&mut self.pair.before, side);
            std::mem::swap(&mut self.pair.machines[0], machine);
            self.pair.is_scouting = !self.pair.is_scouting;
        }
    }

    /// What a person should know of a search that found nothing.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let none_counted = || format!("none of {} random runs counted: {}", self.runs.tried, self.voids.commonest());
        self.suspicion.clone().into_iter().chain((self.runs.compared == 0).then(none_counted))
    }

    /// Lets some of the later inputs start from the values on which a proof failed.
    pub fn follow(&mut self, hint: Hint) {
        let constants = hint.constants.iter().flat_map(|&value| [value as u32, (value >> 32) as u32]);
        let values = constants.chain(hint.registers.iter().map(|&(_, value)| value));
        self.material.constants.suspects.extend(values.filter(|&value| value != 0));
        self.hint = hint;
    }

    /// Tries more inputs, and makes the first that shows a difference small.
    pub fn run(&mut self, effort: Effort) -> Option<Counterexample> {
        let found = self.find(effort)?;
        let input = shrink::shrink(&mut self.pair, found, effort.steps_per_run);
        explain::explain(&mut self.pair, input, effort.steps_per_run)
    }

    /// Like [`Self::run`], in rounds. It goes on while runs reach new blocks, or too few have.
    pub fn explore(&mut self, least: Testing) -> Option<Counterexample> {
        let (effort, mut idle) = (Effort::round(self.scout.as_ref().map_or(self.pair.before, |scout| scout.0)), 0);
        for round in 1..=MAX_ROUNDS {
            let reached = self.runs.blocks_reached;
            if let Some(found) = self.run(Effort { runs: effort.runs.saturating_sub(self.runs.tried), ..effort }) {
                return Some(found);
            }
            let Runs { blocks, blocks_reached, compared, .. } = self.runs;
            idle = if blocks_reached > reached { 0 } else { idle + 1 };
            let is_enough = compared >= least.runs && 5 * blocks_reached >= 4 * blocks;
            if round >= least.rounds && (is_enough || idle >= MAX_IDLE_ROUNDS) {
                break;
            }
        }
        None
    }

    /// Tries more inputs, and returns the first that is confirmed to show a difference.
    pub fn find(&mut self, effort: Effort) -> Option<Input> {
        let last_step = self.pair.steps + effort.steps;
        let last_lane_step = self.pair.lane_steps.saturating_add(effort.lane_steps);
        for _ in 0..effort.runs {
            if self.pair.steps >= last_step || self.pair.lane_steps >= last_lane_step || self.pair.is_late() {
                break;
            }
            let (number, seed) = (self.runs.tried, mix(self.seed, self.runs.tried.into()));
            let mut draw = match self.pioneers.len() {
                count @ 1.. if number % 4 == 3 || number % 2 == 1 && count > 2 => self.pioneers
                    [count - 1 - (seed % count as u64).min((seed >> 32) % count as u64) as usize]
                    .vary(seed),
                _ => Draw::new(&self.material, seed, number),
            };
            if number % 16 == 4 || number % 2 == 0 && number < 16 {
                draw.follow(&self.hint, self.pair.before.all_lanes());
            }
            if draw.exec & effort.lanes != 0 {
                draw.exec &= effort.lanes;
            }
            if let Some(input) = self.try_draw(draw, effort.steps_per_run) {
                return Some(input);
            }
        }
        None
    }

    /// Returns a confirmed counterexample, if `draw` leads to one.
    fn try_draw(&mut self, mut draw: Draw, step_limit: u64) -> Option<Input> {
        self.runs.tried += 1;
        for _ in 0..=RETRIES {
            let start = Instant::now();
            let (mut trial, run) = self.attempt(&mut draw, step_limit);
            if run.reached.iter().zip(&self.reached).any(|(&now, &earlier)| now && !earlier) {
                self.reached.iter_mut().zip(&run.reached).for_each(|(earlier, now)| *earlier |= now);
                self.pioneers.push(draw.vary(0));
            }
            // Confirming cannot be interrupted, and takes a few times as long as the attempt did.
            let differed = matches!(trial, Trial::Differs(_));
            if let Some(doubt) = self.doubt.filter(|_| differed) {
                trial = Trial::Void(Some(format!("the runs differ, but that may be no fault: {doubt}")));
            } else if differed && start + 3 * start.elapsed() < self.pair.deadline {
                let mut input = draw.to_input(&self.material);
                trial = self.pair.confirm(&mut input, step_limit);
                if let Trial::Differs(_) = trial {
                    return Some(input);
                }
            }
            if self.runs.compared == 0 && !matches!(trial, Trial::Same) {
                self.voids.add(self.pair.before, &run, differed);
            }
            match trial {
                Trial::Retry(exec) if exec != 0 && exec != draw.exec && !self.pair.is_late() => draw.exec = exec,
                Trial::Same => {
                    self.runs.compared += 1;
                    self.covered.iter_mut().zip(&run.reached).for_each(|(earlier, now)| *earlier |= now);
                    let blocks = self.pair.before.facts.blocks.iter();
                    self.runs.blocks_reached = blocks.filter(|block| self.covered[block.index()]).count() as u32;
                    break;
                }
                Trial::Void(Some(suspicion)) => {
                    self.suspicion.get_or_insert(suspicion);
                    break;
                }
                _ => break,
            }
        }
        None
    }
}

impl<'a> Pair<'a> {
    fn is_late(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// Runs both functions and compares them. Returns the input's run too.
    fn attempt(&mut self, source: &mut dyn Source, step_limit: u64) -> (Trial, Run<'a>) {
        let expected = self.run(0, source, Settings::specification(step_limit));
        if expected.ending != Ending::Finished {
            let trial = match expected.flaw {
                Some(flaw) if flaw.kind == FlawKind::Broken(Assumption::FullWave) => {
                    Trial::Retry(self.before.all_lanes())
                }
                Some(flaw) if flaw.kind == FlawKind::Broken(Assumption::UniformCopy) => {
                    Trial::Retry(source.exec() & source.exec().wrapping_neg())
                }
                Some(flaw) => Trial::Retry(source.exec() & !flaw.lanes),
                None => Trial::Void(None),
            };
            return (trial, expected);
        }
        let actual = self.run(1, source, Settings::implementation(output_limit(&expected)));
        let trial = match compare::compare((self.before, &expected), (self.after, &actual)) {
            Comparison::Same => Trial::Same,
            Comparison::Differs(difference) => Trial::Differs(difference),
            Comparison::Unsettled(suspicion) => Trial::Void(suspicion),
        };
        (trial, expected)
    }

    /// Like [`Self::attempt`], but a difference counts only if the input function keeps every assumption.
    fn confirm(&mut self, input: &mut Input, step_limit: u64) -> Trial {
        if !std::mem::replace(&mut self.is_strict, true) {
            self.machines[0].undefine_inputs(self.before.source.dead_on_entry(self.before.program));
        }
        let start = Instant::now();
        let (trial, run) = self.attempt(input, step_limit);
        let trial = match trial {
            Trial::Differs(_) => match confirm::lanes_at_fault(self.before, input, &run) {
                None if !confirm::buffers_are_linear(self.before, &mut self.machines[0], input, step_limit) => {
                    Trial::Void(None)
                }
                None if !self.differs_for_any_approximation(input, step_limit) => Trial::Void(None),
                None if !self.differs_with_fewest_fences(input, &run, step_limit) => {
                    Trial::Void(Some("the runs differ only in which fences have an access between them".into()))
                }
                None => trial,
                Some(lanes) => Trial::Retry(input.exec & !lanes),
            },
            _ => return trial,
        };
        self.trial_time = start.elapsed();
        trial
    }

    /// Whether the two also differ with every approximation rounded down, and with every one rounded up.
    fn differs_for_any_approximation(&mut self, input: &mut Input, step_limit: u64) -> bool {
        let Some(usual) = self.nudge else { return true };
        let differs = [-1, 1].into_iter().all(|nudge| {
            self.nudge = Some(nudge);
            matches!(self.attempt(input, step_limit).0, Trial::Differs(_))
        });
        self.nudge = Some(usual);
        differs
    }

    /// Two fences become one when a dead or invariant load between them goes. So a difference must not rest on that.
    fn differs_with_fewest_fences(&mut self, input: &mut Input, expected: &Run, step_limit: u64) -> bool {
        if expected.events.iter().all(|it| it.event.signature.class != Class::Fence) {
            return true;
        }
        self.merges_fences_over_loads = true;
        let differs = matches!(self.attempt(input, step_limit).0, Trial::Differs(_));
        self.merges_fences_over_loads = false;
        differs
    }

    fn run(&mut self, side: usize, source: &mut dyn Source, mut settings: Settings) -> Run<'a> {
        (settings.nudge, settings.doubts_unmodelled) = (self.nudge, !self.is_scouting);
        settings.merges_fences_over_loads = self.merges_fences_over_loads;
        let earlier = self.machines[side].lane_steps();
        let run = match &self.before.facts.ir {
            None => self.machines[side].run(source, settings),
            Some(facts) => {
                let mut run = self.machines[side].run(&mut Launch::new(source, facts), settings);
                facts.defer_stores(&mut run);
                run
            }
        };
        self.lane_steps += self.machines[side].lane_steps() - earlier + run.accesses.len() as u64;
        // Setting the registers up costs about as much as a step for every few of them.
        self.steps += run.steps + run.accesses.len() as u64 / 16 + self.before.program.slots.len() as u64 / 4 + 8;
        run
    }
}

fn output_limit(expected: &Run) -> u64 {
    (expected.steps + expected.accesses.len() as u64 / 16) * OUTPUT_STEPS.0 + OUTPUT_STEPS.1
}
