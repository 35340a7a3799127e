//! `si-load-store-opt`: neighbouring accesses become one wider access.
//!
//! A block is cut into stretches at each ordered access or other barrier. Within a stretch, accesses that agree in
//! everything but their offset and data form a group, and neighbours in a group merge until none can. The later of two
//! loads moves up and the earlier of two stores moves down. That is sound because:
//! - the address registers are in SSA form and are the same for both, and a group never spans a write of a physical
//!   register that its members read, such as exec or M0;
//! - the moving access passes none that [`Aliases`] cannot tell from it, unless both only load;
//! - lanes do not race between synchronization points, so only each lane's own order matters.

mod access;
mod merge;
mod promote;

use gcn_tv_mir::{Effects, Inst, MemFlags, PhysReg};
use rustc_hash::FxHashMap;

use crate::analysis::alias::Aliases;
use crate::analysis::effects::{clobbers, is_annotation, physical_writes};
use crate::analysis::values::Values;
use crate::editor::{Editor, InstId, Kind};
use crate::pass::{Definition, in_ssa_form};
use access::{Access, Family, GroupKey};

rules! {
    /// Two LDS accesses become a `DS_READ2` or `DS_WRITE2`.
    LDS_PAIR = "lds-pair";
    /// The pair's offsets count 64 elements.
    LDS_STRIDE64 = "lds-stride64";
    /// The pair gets a new base, because its offsets do not fit.
    LDS_REBASE = "lds-rebase";
    /// Two adjacent scalar loads become one.
    SCALAR = "scalar";
    /// Two adjacent buffer accesses become one.
    BUFFER = "buffer";
    /// Two adjacent typed buffer accesses become one, with the format of both.
    TYPED_BUFFER = "typed-buffer";
    /// Two adjacent flat or global accesses become one.
    FLAT = "flat";
    /// Two image loads or samples of different channels become one.
    IMAGE = "image";
    /// The constant part of a global address moves into the offset field, beside a base that others share.
    PROMOTE_OFFSET = "promote-offset";
}

pub(crate) static PASS: Definition = Definition { name: "si-load-store-opt", rules: RULES, accepts: in_ssa_form, run };

/// How many accesses one may move past. With it the pass takes linear time.
const MAX_PASSED: usize = 256;
/// How many of the following members of its group an access is tried with.
const PARTNERS: usize = 3;

fn run(editor: &mut Editor) {
    let (mut aliases, mut values) = (Aliases::default(), None::<Values>);
    for block in editor.function.layout.clone() {
        // One access alone has nothing to merge with, or to share a base with.
        if editor.insts(block).filter(|&id| editor.is(id, Kind::MEMORY)).nth(1).is_none() {
            continue;
        }
        promote::promote_offsets(editor, &mut values, block);
        let insts = editor.list(block);
        let stretches: Vec<_> = insts
            .split(|&id| {
                editor.is_bundled(id) || (editor.is(id, Kind::MEMORY | Kind::PHYSICAL) && is_barrier(&editor[id]))
            })
            .collect();
        for stretch in stretches {
            Stretch::new(editor, stretch).merge_all(editor, &mut aliases);
        }
    }
}

/// An access without a memory operand may be volatile.
fn is_barrier(inst: &Inst) -> bool {
    let effects = inst.opcode.effects;
    let is_ordered = |inst: &Inst| {
        inst.memory.is_empty()
            || inst.memory.iter().any(|access| access.ordering.is_some() || access.flags.contains(MemFlags::VOLATILE))
    };
    !is_annotation(inst)
        && (clobbers(inst)
            || effects.contains(Effects::ORDERED)
            || (effects.intersects(Effects::LOADS | Effects::STORES) && is_ordered(inst)))
}

/// Instructions between barriers. Positions count from the first.
struct Stretch {
    groups: Vec<Vec<Access>>,
    stores: Vec<(usize, InstId)>,
    loads_and_stores: Vec<(usize, InstId)>,
}

impl Stretch {
    fn new(editor: &Editor, insts: &[InstId]) -> Self {
        let mut stretch = Self { groups: Vec::new(), stores: Vec::new(), loads_and_stores: Vec::new() };
        let mut group_of: FxHashMap<GroupKey, usize> = FxHashMap::default();
        let mut last_writes = [0; access::STATE.len()];
        for (position, &id) in insts.iter().enumerate().filter(|&(_, &id)| editor.is(id, Kind::MEMORY | Kind::PHYSICAL))
        {
            let inst = &editor[id];
            if inst.opcode.effects.contains(Effects::STORES) {
                stretch.stores.push((position, id));
            }
            if inst.opcode.effects.intersects(Effects::LOADS | Effects::STORES) {
                stretch.loads_and_stores.push((position, id));
                if let Some(access) = Access::of(editor, id, position)
                    && let Some(key) = access.group_key(editor, last_writes)
                {
                    let group = *group_of.entry(key).or_insert(stretch.groups.len());
                    stretch.groups.resize_with(stretch.groups.len().max(group + 1), Vec::new);
                    stretch.groups[group].push(access);
                }
            }
            if !editor.is_physical(id) {
                continue;
            }
            for written in physical_writes(inst, editor.target()) {
                let state = access::STATE.iter().position(|state: &PhysReg| state.overlaps(written));
                state.into_iter().for_each(|state| last_writes[state] = position + 1);
            }
        }
        stretch
    }

    fn merge_all(mut self, editor: &mut Editor, aliases: &mut Aliases) {
        let mut groups = std::mem::take(&mut self.groups);
        groups.retain(|group| group.len() > 1);
        groups.iter_mut().for_each(|group| group.sort_by_key(|access| access.offset));
        // Each round at least doubles the widths that it goes on with.
        while !groups.is_empty() {
            groups.retain_mut(|group| self.merge_round(editor, aliases, group));
        }
    }

    /// Merges each access with one of the next by offset. True if another round may find more.
    fn merge_round(&self, editor: &mut Editor, aliases: &mut Aliases, group: &mut Vec<Access>) -> bool {
        let mut pending: Vec<_> = group.drain(..).rev().collect();
        let mut widened = false;
        while let Some(low) = pending.pop() {
            let merged = (0..pending.len()).rev().take(PARTNERS).find_map(|index| {
                let plan = merge::plan(editor, &low, &pending[index])?;
                (self.can_meet(editor, aliases, &low, &pending[index]) && plan.make_legal(editor))
                    .then_some((index, plan))
            });
            let Some((index, plan)) = merged else {
                group.push(low);
                continue;
            };
            let high = pending.remove(index);
            let (_, stays) = meeting(&low, &high);
            merge::apply(editor, &low, &high, stays.id, plan);
            if let Some(wider) =
                Access::of(editor, stays.id, stays.position).filter(|wider| wider.family != Family::Lds)
            {
                pending.push(wider);
                widened = true;
            }
        }
        widened && group.len() > 1
    }

    /// Whether one of the two can move to the other.
    fn can_meet(&self, editor: &Editor, aliases: &mut Aliases, a: &Access, b: &Access) -> bool {
        let (moves, _) = meeting(a, b);
        let obstacles = if moves.is_store { &self.loads_and_stores } else { &self.stores };
        let first = obstacles.partition_point(|entry| entry.0 <= a.position.min(b.position));
        let end = obstacles.partition_point(|entry| entry.0 < a.position.max(b.position));
        let conflicts = |&(_, id): &(usize, InstId)| {
            !editor.is_removed(id) && aliases.may_alias(editor.function, &editor[moves.id], &editor[id])
        };
        end - first <= MAX_PASSED && !obstacles[first..end].iter().any(conflicts)
    }
}

/// The access that moves, and the one that it moves to.
fn meeting<'a>(a: &'a Access, b: &'a Access) -> (&'a Access, &'a Access) {
    if (a.position < b.position) == a.is_store { (a, b) } else { (b, a) }
}
