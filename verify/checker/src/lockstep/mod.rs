//! Proves that the output refines the input by running the two in step, without a solver and in linear time.
//!
//! This decides register allocation and most later passes, which move values between registers, spill slots and lanes,
//! and reorder instructions and blocks, but compute the same things and take the same branches.
//!
//! **The idea.** A *node* is a pair of points, one in each program. Its [`State`] says what each register of either
//! program holds there, as terms, so two registers that hold one term are equal. From a node both programs run up to
//! their next branch or join ([`machine`]). They must have the same effects on the way ([`effects`]), and branch on the
//! same condition. Where edges meet, a register that they disagree on gets a variable, which it shares with all
//! registers that came the same ways ([`join`]). This repeats until no state changes.
//!
//! A vector instruction writes only the active lanes, so a vector register has a value for each *group* of lanes: those
//! that are active, and those that wait in each of the masks that will switch them on again ([`lanes`]).
//!
//! **Why it is sound.** The states are an inductive invariant: at the end, each one holds of every edge into its node.
//! A variable is born at one node and takes a new value whenever that node runs. Nodes have ranks, and a state names
//! only variables of lower ranks and those that its own join defines, so it never speaks of an earlier run of its node.
//! To forget a value is always safe, so [liveness](survey) only saves work. The input may give an undefined value any
//! bits, and takes those that the output has in the same place ([`choices`]).

mod choices;
mod debts;
mod effects;
mod frames;
mod join;
mod lanes;
mod machine;
mod skips;
mod survey;
mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use gcn_tv_mir::BlockId;
use gcn_tv_semantics::concrete::Site;
use gcn_tv_semantics::program::{Origin, Slot};
use gcn_tv_semantics::term::{Name, Term, Terms, Unknown};
use rustc_hash::{FxHashMap, FxHashSet};

use self::debts::Debts;
use self::lanes::Lanes;
use self::machine::{Machine, Stop};
use self::survey::Survey;
use self::value::{Half, Register, Values, word};
use crate::side::{Descriptions, Side};
use crate::{Assumption, Version};

/// The most nodes that may share a point of the input, as they do where the output has duplicated a block.
const VARIANTS: u32 = 64;

/// How often one node may run. A loop needs a run for each step of the longest chain of copies around it.
const MAX_RUNS: u32 = 200;

const OTHER_TWIN: &str = "a value may come from a copy with a flag, where that of the input has none";

/// Why the two programs could not be kept in step. That says nothing against the output.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mismatch {
    what: &'static str,
    place: Option<(Version, Site)>,
}

impl Mismatch {
    fn general(what: &'static str) -> Self {
        Self { what, place: None }
    }

    fn at(what: &'static str, version: Version, site: Site) -> Self {
        Self { what, place: Some((version, site)) }
    }

    /// Whether the full proof would overlook this, as it does not follow such copies to their uses.
    pub fn is_final(self) -> bool {
        self.what == OTHER_TWIN
    }

    pub fn explain(self, sides: [Side; 2]) -> String {
        let place = |(version, site)| {
            format!(", at `{}` in the {version}", sides[usize::from(version == Version::After)].text(site))
        };
        format!("when the two run in step, {}{}", self.what, self.place.map(place).unwrap_or_default())
    }
}

/// The place before a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Point {
    block: BlockId,
    step: u32,
}

/// The registers of one program, by slot. Nothing is known of those that are left out.
type File = Vec<(Slot, Register)>;

/// What holds at a node or on an edge. The input comes first, here and in all other pairs.
#[derive(Clone, PartialEq)]
struct State {
    files: [File; 2],
    lanes: Lanes,
}

struct Node {
    points: [Point; 2],
    /// By the rank of the node that they come from, and by which of its ways out they are.
    edges: BTreeMap<(u32, usize), State>,
    /// The ranks that its own edges lead to.
    targets: Vec<u32>,
    state: Option<State>,
    /// Whether an edge from a lower rank has changed since the last join.
    is_entered_anew: bool,
    runs: u32,
    debts: Debts,
}

/// Proves that the second side refines the first, and returns what the proof rests on.
pub(crate) fn prove(
    sides: [Side; 2],
    descriptions: &dyn Descriptions,
    deadline: Instant,
) -> Result<BTreeSet<Assumption>, Mismatch> {
    let surveys = sides.map(|side| Survey::new(side.program));
    let attempt = |cuts_at_joins| {
        let product = || Product::new(sides, &surveys, descriptions, deadline, cuts_at_joins);
        let (assumptions, twins) = product().prove()?;
        if twins[1].is_empty() {
            return Ok(assumptions);
        }
        let mut product = product();
        product.machines.iter_mut().zip(twins).for_each(|(machine, twins)| machine.twins = twins);
        product
            .prove()
            .map(|(assumptions, _)| assumptions)
            .map_err(|mismatch| Mismatch { what: OTHER_TWIN, ..mismatch })
    };
    // Where blocks were merged or duplicated, only the branches still correspond. Running through a join also decides a
    // branch on a flag that each predecessor has set.
    attempt(true).or_else(|mismatch| attempt(false).map_err(|_| mismatch))
}

struct Product<'a> {
    sides: [Side<'a>; 2],
    surveys: &'a [Survey; 2],
    descriptions: &'a dyn Descriptions,
    deadline: Instant,
    cuts_at_joins: bool,
    enablers: Vec<survey::Enablers>,
    machines: [Machine<'a>; 2],
    values: Values,
    nodes: FxHashMap<u32, Node>,
    ranks: FxHashMap<[Point; 2], u32>,
    idle_skips: FxHashMap<Point, bool>,
    pending: BTreeSet<u32>,
    /// The nodes whose last join took an edge from a higher rank to be out of date.
    provisional: BTreeSet<u32>,
}

impl<'a> Product<'a> {
    fn new(
        sides: [Side<'a>; 2],
        surveys: &'a [Survey; 2],
        descriptions: &'a dyn Descriptions,
        deadline: Instant,
        cuts_at_joins: bool,
    ) -> Self {
        Self {
            sides,
            surveys,
            descriptions,
            deadline,
            cuts_at_joins,
            enablers: surveys[0].enablers(sides[0].program),
            machines: [
                Machine::new(sides[0], &surveys[0], Version::Before),
                Machine::new(sides[1], &surveys[1], Version::After),
            ],
            values: Values::new(Terms::new(sides[0].program.wave_size, Some(deadline))),
            nodes: FxHashMap::default(),
            ranks: FxHashMap::default(),
            idle_skips: FxHashMap::default(),
            pending: BTreeSet::new(),
            provisional: BTreeSet::new(),
        }
    }

    /// What the proof rests on, and the [twins](debts::twins) that it has not told apart.
    fn prove(mut self) -> Result<(BTreeSet<Assumption>, [FxHashSet<Site>; 2]), Mismatch> {
        let entry = self.entry();
        self.send((0, 0), self.sides.map(|side| Point { block: side.program.entry, step: 0 }), entry)?;
        while let Some(rank) = self.pending.pop_first().or_else(|| self.provisional.pop_first()) {
            let outcome = self.visit(rank);
            if self.values.terms.exhausted() || Instant::now() > self.deadline {
                return Err(Mismatch::general("the proof ran out of time or room"));
            }
            outcome?;
        }
        let debts = self
            .nodes
            .iter()
            .map(|(&rank, node)| (rank, (&node.debts, node.edges.keys().map(|from| from.0).collect())));
        let debts = debts.collect();
        Ok((debts::settle(&debts, self.descriptions)?, debts::twins(&debts)))
    }

    /// Physical registers hold the same inputs in both, and all others are undefined.
    fn entry(&mut self) -> State {
        let terms = &mut self.values.terms;
        let exec = terms.unknown(Unknown::fixed(Name::EntryExec, true), 1, &[]);
        let files = [0, 1].map(|index| {
            let program = self.sides[index].program;
            let start = Point { block: program.entry, step: 0 };
            let slots = (0..).map(Slot).zip(&program.slots);
            let register = |(slot, info): (Slot, &gcn_tv_semantics::program::SlotInfo)| {
                let word = match info.origin {
                    _ if Slot::EXEC.contains(&slot) => word(terms.ballot(exec, slot == Slot::EXEC[1])),
                    Origin::Physical(reg) => {
                        word(terms.unknown(Unknown::fixed(Name::Input(reg), info.per_lane), 32, &[]))
                    }
                    _ if index == 0 && self.surveys[0].is_live(slot, start) => [Half::UNDEFINED; 2],
                    _ => return None,
                };
                Some((slot, Register::plain(word)))
            };
            slots.filter_map(register).collect()
        });
        State { files, lanes: Lanes { possible: Term::TRUE, inhabited: vec![exec] } }
    }

    /// Joins the edges of a node and, if that changes its state, runs both programs from it.
    fn visit(&mut self, rank: u32) -> Result<(), Mismatch> {
        self.provisional.remove(&rank);
        let Some(node) = self.nodes.get_mut(&rank).filter(|node| !node.edges.is_empty()) else { return Ok(()) };
        let outdated = node.state.as_ref().filter(|_| std::mem::take(&mut node.is_entered_anew));
        node.is_entered_anew = false;
        let enablers = &self.enablers[node.points[0].block.index()];
        let site = join::Site { rank, points: node.points, surveys: self.surveys, enablers, outdated };
        let (state, is_provisional) = join::join(&mut self.values, site, &node.edges)?;
        if is_provisional {
            self.provisional.insert(rank);
        }
        if node.state.as_ref() == Some(&state) {
            return Ok(());
        }
        node.runs += 1;
        if node.runs > MAX_RUNS {
            return Err(Mismatch::general("what a loop carries does not settle"));
        }
        self.values.start(rank, state.lanes.clone());
        for ((machine, file), point) in self.machines.iter_mut().zip(&state.files).zip(node.points) {
            machine.start(file, point);
        }
        node.state = Some(state);
        let old_targets = std::mem::take(&mut node.targets);

        let stops = self.run()?;
        let [input, output] = &self.machines;
        let debts = effects::compare(&mut self.values, self.sides, self.descriptions, [&input.log, &output.log])?;
        let mut targets = Vec::new();
        for (way, (points, lanes)) in self.ways_out(stops)?.into_iter().enumerate() {
            let files = [0, 1].map(|index| self.machines[index].file(points[index]));
            targets.push(self.send((rank, way), points, State { files, lanes })?);
        }
        for (way, old) in old_targets.into_iter().enumerate().filter(|&(way, old)| targets.get(way) != Some(&old)) {
            self.nodes.entry(old).and_modify(|node| _ = node.edges.remove(&(rank, way)));
        }
        self.nodes.entry(rank).and_modify(|node| (node.targets, node.debts) = (targets, debts));
        Ok(())
    }

    /// Runs both programs until they stop in the same way.
    fn run(&mut self) -> Result<[Stop; 2], Mismatch> {
        let [input, output] = &mut self.machines;
        let values = &mut self.values;
        let mut after = output.run(values, None, self.cuts_at_joins)?;
        let mut before = input.run(values, Some(&output.log), self.cuts_at_joins)?;
        loop {
            match (before.sure_way(), after.sure_way()) {
                // A branch that is decided may be missing on the other side, even where that has come to a join.
                _ if before.is_decided_branch() && after.is_decided_branch() => return Ok([before, after]),
                (Some(_), Some(_)) if !before.is_decided_branch() && !after.is_decided_branch() => {
                    return Ok([before, after]);
                }
                (_, Some(to)) if !before.is_decided_branch() => {
                    output.go_to(to);
                    after = output.run(values, None, self.cuts_at_joins)?;
                }
                (Some(to), _) => {
                    input.go_to(to);
                    before = input.run(values, Some(&output.log), self.cuts_at_joins)?;
                }
                (None, _) => {
                    let Stop::Branch { when, ways: [_, on] } = before else { return Ok([before, after]) };
                    let unless = values.terms.not(when);
                    let is_idle = || skips::is_idle_skip(self.sides[0], &self.surveys[0], input.last_point());
                    if matches!(after, Stop::Branch { when: other, .. } if other == when || other == unless)
                        || !*self.idle_skips.entry(input.last_point()).or_insert_with(is_idle)
                    {
                        return Ok([before, after]);
                    }
                    input.go_to(on);
                    before = input.run(values, Some(&output.log), self.cuts_at_joins)?;
                }
            }
        }
    }

    /// The pairs of points at which the programs go on, each with what is known of the lanes there.
    fn ways_out(&mut self, stops: [Stop; 2]) -> Result<Vec<([Point; 2], Lanes)>, Mismatch> {
        let lanes = self.values.lanes.clone();
        if let [Some(before), Some(after)] = stops.map(Stop::sure_way) {
            return Ok(vec![([before, after], lanes)]);
        }
        let differs = Mismatch::at("a branch may go another way", Version::Before, self.machines[0].site());
        match stops {
            [Stop::End, Stop::End] => Ok(Vec::new()),
            [Stop::Branch { when, ways }, Stop::Branch { when: other, ways: mut other_ways }] => {
                let active = self.machines[0].active(&mut self.values)?;
                let terms = &mut self.values.terms;
                let unless = terms.not(when);
                if other == unless {
                    other_ways.reverse();
                } else if other != when {
                    return Err(differs);
                }
                let way =
                    |(index, when): (usize, Term)| ([ways[index], other_ways[index]], lanes.given(terms, when, active));
                Ok([when, unless].into_iter().enumerate().map(way).collect())
            }
            _ => Err(differs),
        }
    }

    /// Sets an edge into the node at `points`, and returns that node's rank.
    fn send(&mut self, from: (u32, usize), points: [Point; 2], state: State) -> Result<u32, Mismatch> {
        let rank = match self.ranks.get(&points) {
            Some(&rank) => rank,
            None => {
                let first = (self.surveys[0].order(points[0]) + 1).checked_mul(VARIANTS);
                let free = first.and_then(|first| (first..first + VARIANTS).find(|it| !self.nodes.contains_key(it)));
                let rank = free.ok_or(Mismatch::general("a block of the input has too many counterparts"))?;
                let (edges, targets, debts) = Default::default();
                self.nodes
                    .insert(rank, Node { points, edges, targets, state: None, is_entered_anew: false, runs: 0, debts });
                self.ranks.insert(points, rank);
                rank
            }
        };
        if let Some(node) = self.nodes.get_mut(&rank).filter(|node| node.edges.get(&from) != Some(&state)) {
            node.edges.insert(from, state);
            node.is_entered_anew |= from.0 < rank;
            self.pending.insert(rank);
        }
        Ok(rank)
    }
}
