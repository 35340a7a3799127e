//! Finds the instruction at which a wrong result begins.
//!
//! The IR and the code share no registers, but each work-item computes much the same values in both. So one workgroup of
//! the reference is watched first, and what it computes and accesses becomes [familiar](crate::familiar). Then the code
//! runs, and leaves a graph of its values and accesses, each with those that it comes from.
//!
//! The graph is sliced backward from the wrong element, through what is not familiar. Where the slice begins at an access
//! that the reference does not make, it goes on through the indices that gave its address. Right code has indices that
//! the IR lacks too, but those are *vouched for* by the familiar ones that they lead to. The earliest node that is left is
//! blamed. This is a guide to the cause, and no part of the evidence.

use std::ops::Range;

use gcn_tv_mir::{Function, Number, Role};
use gcn_tv_semantics::concrete::{LANES, Location, Memory as Space, Request, Site, lanes_of};
use gcn_tv_semantics::program::{Op, Origin, Part, Program, Slot, Step};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::familiar::{Familiar, Standing, is_uniform};

/// The most nodes and edges of a graph. A longer run has only its beginning in it.
const LARGEST_GRAPH: usize = 1 << 23;

/// Where a wrong value may begin.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Suspect {
    pub site: Site,
    pub wave: u8,
    pub lane: Option<u8>,
    pub deed: Deed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deed {
    Computes(u32),
    Loads(u32),
    Accesses(Location),
    Stores,
}

/// The position of a node, which is also its time.
type Id = usize;

/// One dword that a wave writes to a register or to memory, or the addresses of one access.
struct Node {
    suspect: Suspect,
    standing: Standing,
    /// Whether it rests on what a vector instruction has loaded. Any other value is an *index*.
    is_data: bool,
    /// Whether its lanes differ, so that it is not familiar by chance.
    varies: bool,
    /// Whether it is a step of an expansion, which right code does not have in common with the IR either.
    is_expanded: bool,
    /// Its sources, among the edges.
    sources: Range<usize>,
}

/// What an instruction of the code does with its registers.
#[derive(Default)]
struct Shape {
    /// The registers that its results, or the data that it stores, come from.
    sources: Vec<Slot>,
    /// Those that decide where it accesses memory, and in which lanes.
    addresses: Vec<Slot>,
    /// Whether its result may be two 16-bit values.
    has_halves: bool,
    /// Whether it is one with which compilers begin an expansion, so that right code has strange values there.
    expands: bool,
}

pub(crate) struct Tracker {
    familiar: Familiar,
    shapes: FxHashMap<Site, Shape>,
    /// Whether both sides lay out LDS alike.
    compares_lds: bool,
    nodes: Vec<Node>,
    edges: Vec<Id>,
    /// The last writes, by wave and register, and by the address of each 16 bits.
    registers: FxHashMap<(u8, Slot), Id>,
    memory: FxHashMap<Location, Id>,
    /// The instruction under way, with the nodes that its results and its addresses come from.
    now: (u8, Site),
    sources: Vec<Id>,
    addresses: Vec<Id>,
    has_loaded: Option<bool>,
}

/// What is done with the values of a run.
pub(crate) enum Watcher {
    Learning(Familiar, u8),
    Tracking(Box<Tracker>),
}

fn half_of(at: Location) -> Location {
    Location { address: at.address & !1, ..at }
}

impl Shape {
    fn of(function: &Function, program: &Program, step: &Step) -> Self {
        let Some(inst) = function[step.source.0].insts.get(step.source.1 as usize) else { return Self::default() };
        let is_access = step.nodes.iter().any(|node| matches!(node.op, Op::Load(_) | Op::Store(..)));
        let data = [Role::Data0, Role::Data1].map(|role| inst.operand(role)?.as_reg()?.reg.as_physical());
        let is_source = |slot: &Slot| match program.slots[slot.index()].origin {
            Origin::Physical(reg) if is_access => data.iter().flatten().any(|data| data.overlaps(reg)),
            _ => !is_access && (!Slot::EXEC.contains(slot) || !inst.opcode.is_vector_alu()),
        };
        // A write of half a register keeps the other half.
        let read = step.nodes.iter().filter_map(|node| match node.op {
            Op::Read { cell, .. } | Op::Carry { cell, .. } => Some(cell.slot),
            Op::Write { cell, .. } if cell.part != Part::Whole => Some(cell.slot),
            _ => None,
        });
        let (sources, mut addresses): (Vec<_>, Vec<_>) = read.partition(is_source);
        addresses.extend(Slot::EXEC);
        let is_wide_float =
            inst.opcode.facts.types.first().is_some_and(|ty| ty.number == Number::Float && ty.width > 16);
        let expands = ["RCP", "RSQ", "SQRT", "SCALE", "FREXP", "CLASS"].iter().any(|word| inst.opcode.has_word(word));
        Self { sources, addresses, has_halves: !is_wide_float, expands }
    }
}

/// The recording of the graph.
impl Tracker {
    pub fn new(familiar: Familiar, function: &Function, program: &Program, compares_lds: bool) -> Self {
        let shapes = program.blocks.iter().flatten().map(|step| (step.source, Shape::of(function, program, step)));
        let (nodes, edges, registers, memory, sources, addresses, has_loaded) = Default::default();
        let (shapes, now) = (shapes.collect(), (0, (program.entry, 0)));
        Self { familiar, shapes, compares_lds, nodes, edges, registers, memory, now, sources, addresses, has_loaded }
    }

    fn step(&mut self, wave: u8, site: Site) {
        let nodes = |slots: &[Slot]| slots.iter().filter_map(|&it| self.registers.get(&(wave, it)).copied()).collect();
        (self.sources, self.addresses) = (nodes(&self.shapes[&site].sources), nodes(&self.shapes[&site].addresses));
        (self.now, self.has_loaded) = ((wave, site), None);
    }

    fn add(&mut self, deed: Deed, lane: Option<usize>, standing: Standing, is_data: bool, varies: bool) -> Id {
        let ((wave, site), start) = (self.now, self.edges.len());
        let sources = if matches!(deed, Deed::Accesses(_)) { &mut self.addresses } else { &mut self.sources };
        sources.sort_unstable();
        sources.dedup();
        self.edges.extend(&*sources);
        let is_expanded = standing != Standing::Familiar
            && (self.shapes[&site].expands || sources.iter().any(|&it| self.nodes[it].is_expanded));
        let suspect = Suspect { site, wave, lane: lane.map(|lane| lane as u8), deed };
        self.nodes.push(Node { suspect, standing, is_data, varies, is_expanded, sources: start..self.edges.len() });
        self.nodes.len() - 1
    }

    fn access(&mut self, request: &Request, is_store: bool) {
        let is_vector = request.by.lane.is_some();
        let lane_of = |standing| shown_lane(standing, request.lanes);
        // A scalar load may be wider than the IR's.
        if is_vector && (request.memory == Space::Global || request.memory == Space::Shared && self.compares_lds) {
            let standing = self.familiar.of_access(self.now.0, request);
            let lane = lane_of(standing);
            let access = self.add(Deed::Accesses(request.location(lane)), Some(lane), standing, false, true);
            self.sources.push(access);
        }
        let halves =
            |lane| (0..request.bytes.into()).step_by(2).map(move |it| half_of(request.location(lane).plus(it)));
        let halves = lanes_of(request.lanes).flat_map(halves);
        if is_store {
            let lane = is_vector.then(|| lane_of(Standing::Familiar));
            let store = self.add(Deed::Stores, lane, Standing::Plausible, true, false);
            self.memory.extend(halves.map(|at| (at, store)));
        } else {
            self.sources.extend(halves.filter_map(|at| self.memory.get(&at)));
            self.has_loaded = Some(is_vector);
        }
    }

    fn write(&mut self, slot: Slot, lanes: Option<u64>, row: &[u32; LANES]) {
        let ((wave, site), own) = (self.now, lanes.unwrap_or(1));
        let is_data = self.has_loaded == Some(true) || self.sources.iter().any(|&it| self.nodes[it].is_data);
        let standing = match is_data {
            true => self.familiar.of_data(wave, own, row, self.shapes[&site].has_halves && lanes.is_some()),
            false => self.familiar.of_index(wave, own, row),
        };
        let lane = shown_lane(standing, own);
        let deed = if self.has_loaded.is_some() { Deed::Loads(row[lane]) } else { Deed::Computes(row[lane]) };
        let node = self.add(deed, lanes.and(Some(lane)), standing, is_data, !is_uniform(own, row));
        self.registers.insert((wave, slot), node);
    }
}

fn shown_lane(standing: Standing, lanes: u64) -> usize {
    if let Standing::Strange(lane) = standing { lane } else { lanes.trailing_zeros() as usize % LANES }
}

impl Node {
    fn is_access(&self) -> bool {
        matches!(self.suspect.deed, Deed::Accesses(_))
    }

    fn is_strange(&self) -> bool {
        matches!(self.standing, Standing::Strange(_))
    }
}

/// The slicing of the graph.
impl Tracker {
    /// The nodes that `starts` come from by way of those that `passes` accepts, the earliest first.
    fn slice(&self, starts: impl IntoIterator<Item = Id>, passes: impl Fn(Id, &Node) -> bool) -> Vec<Id> {
        let (mut pending, mut found): (Vec<_>, _) = (starts.into_iter().collect(), vec![false; self.nodes.len()]);
        while let Some(id) = pending.pop() {
            let sources = self.edges[self.nodes[id].sources.clone()].iter().copied();
            pending
                .extend(sources.filter(|&it| passes(it, &self.nodes[it]) && !std::mem::replace(&mut found[it], true)));
        }
        (0..).zip(found).filter_map(|(id, is_found)| is_found.then_some(id)).collect()
    }

    /// The cause of what lies at `wrong`, or else of the first access that the reference does not make.
    pub fn blame(&self, wrong: Option<Location>) -> Option<Suspect> {
        let all = || 0..self.nodes.len();
        let witnesses = all().filter(|&id| {
            let node = &self.nodes[id];
            node.standing == Standing::Familiar && node.varies && !node.is_data
        });
        let is_open_index = |node: &Node| !node.is_data && node.standing != Standing::Familiar;
        let mut vouched: FxHashSet<Id> = self.slice(witnesses, |_, node| is_open_index(node)).into_iter().collect();
        let results = all().filter(|&id| self.nodes[id].standing == Standing::Familiar);
        vouched.extend(self.slice(results, |_, node| node.is_expanded));

        let store = wrong.and_then(|at| self.memory.get(&half_of(at)).copied());
        let value = store.and_then(|store| self.first_strange_value(store, &vouched));
        let is_firm = |value: Id| !self.nodes[value].is_expanded;
        let is_odd_access = |&id: &Id| self.nodes[id].is_access() && self.nodes[id].standing != Standing::Familiar;
        let stray = all().filter(is_odd_access).find(|&id| self.nodes[id].is_strange());
        let odd = match store {
            Some(store) => self.slice([store], |_, _| true).into_iter().find(is_odd_access),
            None => all().find(is_odd_access),
        };
        let access = stray
            .into_iter()
            .chain(odd)
            .min()
            .filter(|&access| value.is_none_or(|value| access < value || !is_firm(value)));
        let cause = access.map(|access| self.first_wrong_index(access, &vouched).unwrap_or(access));
        Some(self.nodes[cause.or(value).or_else(|| self.first_strange_data(store?, &vouched)).or(store)?].suspect)
    }

    /// Right code keeps strange values mostly in scalar registers, and within expansions.
    fn first_strange_value(&self, store: Id, vouched: &FxHashSet<Id>) -> Option<Id> {
        // An expansion has some familiar steps even where its source is wrong, so the slice goes on through it.
        let is_open = |id, node: &Node| {
            node.standing != Standing::Familiar && !node.is_access() && (node.is_expanded || !vouched.contains(&id))
        };
        let is_suspect = |id: &Id| self.nodes[*id].is_strange() && !vouched.contains(id);
        let strange = self.slice([store], is_open).into_iter().filter(is_suspect);
        strange.min_by_key(|&id| {
            let Node { suspect, varies, is_data, is_expanded, .. } = self.nodes[id];
            (is_expanded, self.shapes[&suspect.site].expands, !varies && !is_data)
        })
    }

    /// A wrong value may lead to one that is familiar by chance, as another element's is.
    fn first_strange_data(&self, store: Id, vouched: &FxHashSet<Id>) -> Option<Id> {
        self.slice([store], |_, node| node.is_data).into_iter().find(|id| {
            let node = &self.nodes[*id];
            node.is_strange() && !node.is_expanded && !vouched.contains(id)
        })
    }

    /// Lanes that lie wrongly to each other are looked for first, and else a wrong number that all of them add.
    fn first_wrong_index(&self, access: Id, vouched: &FxHashSet<Id>) -> Option<Id> {
        let is_open = |id, node: &Node| node.standing != Standing::Familiar && !vouched.contains(&id);
        let strange = self.slice([access], |id, node| is_open(id, node) && node.is_strange());
        let mut varying = strange.into_iter().filter(|&id| self.nodes[id].varies);
        varying.next().or_else(|| self.slice([access], is_open).first().copied())
    }
}

impl Watcher {
    fn tracker(&mut self) -> Option<&mut Tracker> {
        match self {
            Self::Tracking(tracker) if tracker.nodes.len() + tracker.edges.len() < LARGEST_GRAPH => Some(tracker),
            _ => None,
        }
    }

    pub fn step(&mut self, wave: u8, site: Site) {
        match self {
            Self::Learning(_, current) => *current = wave,
            _ => self.tracker().into_iter().for_each(|tracker| tracker.step(wave, site)),
        }
    }

    pub fn write(&mut self, slot: Slot, lanes: Option<u64>, row: &[u32; LANES]) {
        match self {
            _ if lanes == Some(0) => {}
            Self::Learning(familiar, wave) => familiar.learn(*wave, lanes.unwrap_or(1), row),
            _ => self.tracker().into_iter().for_each(|tracker| tracker.write(slot, lanes, row)),
        }
    }

    pub fn access(&mut self, request: &Request, is_store: bool) {
        match self {
            _ if request.lanes == 0 => {}
            Self::Learning(familiar, wave) => familiar.learn_access(*wave, request),
            _ => self.tracker().into_iter().for_each(|tracker| tracker.access(request, is_store)),
        }
    }
}
