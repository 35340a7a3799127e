//! Whether a result that may be spoilt can reach anything that is observed.
//!
//! This follows registers and not terms, in which a result may have been simplified away. A step that reads a spoilt
//! register spoils all that it writes, on the lanes and paths where it reads it.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use gcn_tv_semantics::operator::Operator;
use gcn_tv_semantics::program::{Node, Op, Part, Program, Slot, Value};
use gcn_tv_semantics::symbolic::Trace;
use gcn_tv_semantics::term::{Term, Terms};
use rustc_hash::FxHashMap;

/// The most accesses to registers that are looked at for one function. Past that, every result counts as used.
const MAX_WORK: usize = 1 << 20;

pub(super) struct Spoilage<'a> {
    program: &'a Program,
    trace: &'a Trace,
    /// For each register, the steps that read or write it, in order.
    accesses: OnceCell<FxHashMap<Slot, Vec<usize>>>,
    work: usize,
}

impl<'a> Spoilage<'a> {
    pub fn new(program: &'a Program, trace: &'a Trace) -> Self {
        Self { program, trace, accesses: OnceCell::new(), work: 0 }
    }

    fn nodes(&self, step: usize) -> &'a [Node] {
        let (block, index) = self.trace.steps[step].at;
        &self.program.blocks[block.index()][index as usize].nodes
    }

    /// Whether nothing that is observed depends on what `step` writes on `lanes`.
    pub fn is_unused(&mut self, terms: &mut Terms, step: usize, lanes: Term) -> bool {
        let mut spoilt = FxHashMap::from_iter([(step, lanes)]);
        let mut pending = BTreeMap::from([(step, lanes)]);
        while let Some((step, lanes)) = pending.pop_first() {
            for node in self.nodes(step) {
                let slot = match node.op {
                    Op::Store(..) | Op::Event(_) | Op::Jump { .. } | Op::Stop { .. } => return false,
                    Op::Write { cell, .. } => cell.slot,
                    _ => continue,
                };
                let readers = self.readers(terms, step, slot, lanes);
                if Slot::EXEC.contains(&slot) || self.work > MAX_WORK {
                    return false;
                }
                for (reader, lanes) in readers {
                    let known = spoilt.entry(reader).or_insert(Term::FALSE);
                    if !terms.implies(lanes, *known) {
                        *known = terms.or(*known, lanes);
                        pending.insert(reader, *known);
                    }
                }
            }
        }
        true
    }

    /// The steps that may read what `writer` leaves in `slot` on `lanes`, each with the lanes of its results.
    fn readers(&mut self, terms: &mut Terms, writer: usize, slot: Slot, mut lanes: Term) -> Vec<(usize, Term)> {
        let trace = self.trace;
        let accesses = self.accesses.get_or_init(|| self.index()).get(&slot).map_or(&[][..], Vec::as_slice);
        let (earlier, later) = accesses.split_at(accesses.partition_point(|&step| step <= writer));
        let (mut found, mut work) = (Vec::new(), 0);
        let mut follow = |terms: &mut Terms, steps: &mut dyn Iterator<Item = &usize>, mut lanes: Term| {
            for &step in steps {
                if terms.impossible(lanes) {
                    break;
                }
                work += 1;
                let spoilt = self.read(terms, step, slot, lanes);
                found.extend((!terms.impossible(spoilt)).then_some((step, spoilt)));
                let overwritten = self.written(terms, step, slot);
                lanes = terms.and_not(lanes, overwritten);
            }
        };
        // In a loop, an earlier iteration may have spoilt the register wherever this one has not written it yet.
        for scope in trace.enclosing(trace.steps[writer].scope) {
            let written = self.written(terms, writer, slot);
            let unwritten = terms.not(written);
            lanes = terms.or(lanes, unwritten);
            let is_in_loop = |step: &&usize| trace.enclosing(trace.steps[**step].scope).any(|it| it == scope);
            follow(terms, &mut earlier.iter().filter(is_in_loop), Term::TRUE);
        }
        follow(terms, &mut later.iter(), lanes);
        self.work += work;
        found
    }

    /// Where the results of `step` are spoilt, if `slot` is on `lanes`.
    fn read(&self, terms: &mut Terms, step: usize, slot: Slot, lanes: Term) -> Term {
        let (nodes, ran) = (self.nodes(step), self.trace.steps[step]);
        let mut reads = nodes
            .iter()
            .filter_map(|node| match node.op {
                Op::Read { cell, lanes } | Op::Carry { cell, lanes } if cell.slot == slot => Some(lanes),
                _ => None,
            })
            .peekable();
        if reads.peek().is_none() {
            return Term::FALSE;
        }
        let on_path = terms.and(lanes, ran.path);
        let is_vector = self.program.slots[slot.index()].per_lane;
        let writes_active_lanes = nodes.iter().all(|node| match node.op {
            Op::Write { lanes, .. } => is_within_active(nodes, lanes),
            Op::Store(..) | Op::Event(_) | Op::Jump { .. } | Op::Stop { .. } => false,
            _ => true,
        });
        let matters = match ran.active {
            Some(active) if is_vector && reads.all(|lanes| is_within_active(nodes, lanes)) => {
                terms.and(on_path, active)
            }
            // A scalar source matters only if some lane is active.
            Some(active) if !is_vector && writes_active_lanes => terms.and(on_path, active),
            _ => on_path,
        };
        let crosses_lanes = nodes.iter().any(|node| match &node.op {
            Op::Core(core) => core.across.is_some(),
            op => matches!(op, Op::AtLane { .. } | Op::Ballot { .. }),
        });
        if crosses_lanes || !writes_active_lanes { terms.any(matters) } else { matters }
    }

    /// Lanes on which `step` surely writes all of `slot`.
    fn written(&self, terms: &mut Terms, step: usize, slot: Slot) -> Term {
        let (nodes, ran) = (self.nodes(step), self.trace.steps[step]);
        let lanes = nodes.iter().find_map(|node| match node.op {
            Op::Write { cell, lanes, .. } if cell.slot == slot && cell.part == Part::Whole => {
                match nodes[lanes.index()].op {
                    Op::Constant(1) => Some(Term::TRUE),
                    Op::Active => ran.active,
                    _ => None,
                }
            }
            _ => None,
        });
        terms.and(lanes.unwrap_or(Term::FALSE), ran.path)
    }

    fn index(&self) -> FxHashMap<Slot, Vec<usize>> {
        let mut accesses = FxHashMap::<_, Vec<_>>::default();
        for step in 0..self.trace.steps.len() {
            for node in self.nodes(step) {
                if let Op::Read { cell, .. } | Op::Carry { cell, .. } | Op::Write { cell, .. } = node.op {
                    let steps = accesses.entry(cell.slot).or_default();
                    steps.extend((steps.last() != Some(&step)).then_some(step));
                }
            }
        }
        accesses
    }
}

fn is_within_active(nodes: &[Node], lanes: Value) -> bool {
    match &nodes[lanes.index()].op {
        Op::Active => true,
        Op::Apply(Operator::And, args) => args.iter().any(|&arg| is_within_active(nodes, arg)),
        _ => false,
    }
}
