//! Finds the bits that the input should take for an undefined value: those that the same instruction of the output read.
//!
//! The search is a guess. [`Reading::may_stand_for`] checks each choice.

use std::hash::{Hash, Hasher};

use gcn_tv_semantics::program::{Node, Op, Step};
use gcn_tv_semantics::term::Term;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::effects::Log;
use super::survey::single_lane;
use super::value::{Half, Register, Values};

/// How many steps of the same shape are tried on either side of the likeliest.
const REACH: usize = 256;

/// A value that the output read.
pub(super) struct Reading {
    pub view: Register,
    /// The lanes on which `term` is what the register holds.
    pub care: Term,
    pub term: Term,
}

impl Reading {
    fn fits(&self, values: &Values, node: &Node) -> bool {
        let term = &values.terms[self.term];
        term.width == node.width && (node.per_lane || !term.per_lane)
    }

    /// Whether the input's `node`, which reads `view` on the lanes of `care`, may get this value.
    pub fn may_stand_for(&self, values: &mut Values, node: &Node, view: &Register, care: Term) -> bool {
        self.fits(values, node)
            && (view.is_blank() && view.pins.is_empty()
                || values.terms.implies(care, self.care) && values.refines(view, &self.view, care))
    }
}

/// The steps of the output that those of the input have been paired with, since the node.
#[derive(Default)]
pub(super) struct Partners {
    /// The output's steps by their shape, each with whether it is taken.
    by_shape: FxHashMap<u64, Vec<(usize, bool)>>,
    indexed: usize,
    /// How many steps of each shape the input has run.
    counts: FxHashMap<u64, usize>,
    counted: usize,
    /// For the nodes of the input's last step, the readings that they take.
    chosen: Vec<(usize, usize)>,
    /// The values in the output's first so many readings.
    read: (FxHashSet<Half>, usize),
}

/// What a step computes, whatever it reads.
fn shape(step: &Step) -> u64 {
    let mut hasher = FxHasher::default();
    for node in &step.nodes {
        match &node.op {
            Op::Apply(operator, _) => operator.hash(&mut hasher),
            Op::Core(core) => core.name.hash(&mut hasher),
            Op::Write { lanes, .. } => single_lane(step, *lanes).into_iter().for_each(|lane| lane.hash(&mut hasher)),
            Op::Load(_) | Op::Store(..) | Op::AtLane { .. } => std::mem::discriminant(&node.op).hash(&mut hasher),
            _ => {}
        }
    }
    hasher.finish()
}

impl Partners {
    pub fn has_looked_at(&self, input: &Log) -> bool {
        self.counted == input.steps.len()
    }

    /// The reading for the node at `position` of the input's last step.
    pub fn of(&self, position: usize) -> Option<usize> {
        self.chosen.iter().find(|choice| choice.0 == position).map(|choice| choice.1)
    }

    /// For a read without a partner: one of the values that it may take, if possible one that the output has read.
    pub fn likeliest(&mut self, members: &[Half], output: &Log) -> Option<Half> {
        let (read, count) = &mut self.read;
        if members.len() > 1 {
            let new = &output.readings[std::mem::replace(count, output.readings.len())..];
            read.extend(new.iter().flat_map(|reading| reading.view.halves()));
        }
        members.iter().rfind(|member| read.contains(member)).or(members.first()).copied()
    }

    /// Seeks a partner for the input's last step, which makes these `reads`.
    pub fn look(&mut self, values: &mut Values, input: &Log, output: &Log, reads: &[(usize, &Node, Register)]) {
        for (index, (step, _)) in output.steps.iter().enumerate().skip(self.indexed) {
            self.by_shape.entry(shape(step)).or_default().push((index, false));
        }
        let mut own = 0;
        for (step, _) in &input.steps[self.counted..] {
            own = shape(step);
            *self.counts.entry(own).or_default() += 1;
        }
        (self.indexed, self.counted) = (output.steps.len(), input.steps.len());
        self.chosen.clear();
        let Some(candidates) = self.by_shape.get_mut(&own) else { return };
        let likeliest = self.counts[&own].min(candidates.len()) - 1;
        let nearby = (0..REACH).flat_map(|distance| [Some(likeliest + distance), likeliest.checked_sub(distance + 1)]);
        for at in nearby.flatten() {
            if let Some((index, is_taken @ false)) = candidates.get_mut(at)
                && let Some(chosen) = assign(values, output, *index, reads)
            {
                (self.chosen, *is_taken) = (chosen, true);
                return;
            }
        }
    }
}

/// Gives each of the `reads` a reading of the output's step `index`, if it has one for all that are open or plain.
fn assign(
    values: &mut Values,
    output: &Log,
    index: usize,
    reads: &[(usize, &Node, Register)],
) -> Option<Vec<(usize, usize)>> {
    let end = output.steps.get(index + 1).map_or(output.readings.len(), |next| next.1);
    let all = output.steps[index].1..end;
    let mut free: Vec<usize> = all.clone().collect();
    let mut chosen = Vec::new();
    // The less a read leaves open, the sooner it picks. Two may pick one reading, as when registers were coalesced.
    let mut reads: Vec<_> = reads.iter().collect();
    reads.sort_by_key(|(_, _, view)| (view.is_open(), view.is_blank()));
    for (position, node, view) in reads {
        let mut agrees = |&at: &usize| {
            let reading = &output.readings[at];
            reading.fits(values, node) && values.refines(view, &reading.view, reading.care)
        };
        if view.halves().all(|half| half == Half::Lost) {
            continue;
        }
        let found = free.iter().copied().find(&mut agrees).or_else(|| all.clone().find(&mut agrees))?;
        free.retain(|&other| other != found);
        chosen.push((*position, found));
    }
    Some(chosen)
}
