//! Whether the memory operands of the output follow from those of the input.
//!
//! Later passes reorder, hoist and lower accesses by their memory operands, and know more of the IR than we do. So an
//! operand of the output may say only what the input says of the same bytes, or less.

use gcn_tv_mir::{
    Effects, Encoding, Function, Inst, Likeness, MemFlags, MemOperand, MetadataId, Pointee, Role, Traits,
};

use crate::alias::{Facts, is_unclobbered, is_within_space};
use crate::side::Support;

/// The flags that allow later passes something.
const PROMISES: MemFlags = MemFlags::DEREFERENCEABLE
    .union(MemFlags::INVARIANT)
    .union(MemFlags::NO_CLOBBER)
    .union(MemFlags::LAST_USE)
    .union(MemFlags::THREAD_PRIVATE);

const OF_A_MOMENT: MemFlags = MemFlags::NO_CLOBBER.union(MemFlags::LAST_USE);

/// The flags that demand something of them.
const DEMANDS: MemFlags = MemFlags::LOAD.union(MemFlags::STORE).union(MemFlags::VOLATILE).union(MemFlags::COOPERATIVE);

/// Some bytes of an instruction's data.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub inst: &'a Inst,
    /// Their offset within the data.
    pub position: u32,
    pub bytes: u8,
    /// Whether it has been shown that nothing writes them before, whatever the instruction says.
    pub is_unclobbered: bool,
}

pub(crate) struct MemOperands<'a> {
    functions: [&'a Function; 2],
    likeness: Likeness<'a>,
    facts: Facts<'a>,
}

/// Whether an instruction says something that holds of one moment only.
pub(crate) fn speaks_of_its_time(inst: &Inst) -> bool {
    inst.opcode.encoding == Encoding::ScalarMemory
        || inst.memory.iter().any(|it| {
            it.range.or(it.tbaa).or(it.alias_scope).or(it.noalias).is_some() || it.flags.intersects(OF_A_MOMENT)
        })
}

impl<'a> MemOperands<'a> {
    pub fn new(before: &'a Function, after: &'a Function) -> Self {
        let likeness = Likeness::new(before, after);
        Self { functions: [before, after], likeness, facts: Facts::new(before) }
    }

    /// Compares a part of an access of the input with the part of the output's that touches the same bytes.
    pub fn support(&mut self, input: Part<'a>, output: Part<'a>) -> Support {
        let (old, new) = (&input.inst.memory, &output.inst.memory);
        let is_fresh = input.is_unclobbered && !output.inst.opcode.effects.contains(Effects::STORES);
        if !(is_fresh || self.may_use_unit(input.inst, output.inst)) || old.is_empty() && !new.is_empty() {
            return Support::None;
        }
        let is_unchanged = input.position == output.position && old == new && self.likeness.is_verbatim();
        if new.is_empty() || is_unchanged {
            return Support::Full;
        }
        if oversteps(input.inst, output.inst) {
            return Support::None;
        }
        let [whole] = &new[..] else {
            // Several operands say that each byte lies in one of them.
            let gains_one = input.inst.opcode.operation == output.inst.opcode.operation
                && new.iter().any(|new| !old.iter().any(|old| self.says_less(input.inst, old, new, MemFlags::empty())));
            return if !gains_one && self.keeps_each(input.inst, output.inst) { Support::Full } else { Support::None };
        };
        let room =
            |operand: &MemOperand, part: Part| operand.bytes.map(|bytes| bytes as i64 - i64::from(part.position));
        let has_room = room(whole, output).is_none_or(|room_left| {
            room_left >= output.bytes.into()
                || old.iter().all(|it| room(it, input).is_some_and(|left| left <= room_left))
        });
        let shift = i64::from(output.position) - i64::from(input.position);
        let keeps_range = whole.range.is_none() || shift == 0 && old.iter().all(|it| it.bytes == whole.bytes);
        let shown = if input.is_unclobbered { MemFlags::NO_CLOBBER } else { MemFlags::empty() };
        if !has_room || !keeps_range || !old.iter().all(|operand| self.says_less(input.inst, operand, whole, shown)) {
            return Support::None;
        }
        let is_same_access = shift == 0 && input.inst.opcode.operation == output.inst.opcode.operation;
        let is_contiguous = is_same_access || [input.inst, output.inst].into_iter().all(is_contiguous);
        let starts_alike = |operand: &MemOperand| {
            let is_exact = operand.bytes.is_some() || whole.bytes.is_none();
            old.len() == 1 && is_contiguous && is_exact && self.distance(operand, whole) == Some(-shift)
        };
        let holds_it = |operand: &MemOperand| starts_alike(operand) || is_same_access && self.encloses(operand, whole);
        let is_elsewhere = |it: &'a MemOperand| match self.distance(it, whole) {
            Some(_) => !holds_it(it) && !self.encloses(it, whole),
            None if matches!((&it.pointee, &whole.pointee), (Pointee::Frame(_), Pointee::Frame(_))) => true,
            None => self.facts.objects_apart(it, whole),
        };
        if whole.pointee != Pointee::Unknown && (!is_contiguous || old.iter().any(is_elsewhere)) {
            return Support::None;
        }
        let is_placed = |operand: &MemOperand| {
            (whole.pointee == Pointee::Unknown || holds_it(operand))
                && is_aligned_no_more(operand, whole)
                && shift.unsigned_abs().is_multiple_of(whole.alignment())
        };
        if old.iter().all(is_placed) { Support::Full } else { Support::Partial }
    }

    /// Whether an instruction with side effects keeps its memory operands, which say how it is to be lowered.
    pub fn are_kept(&mut self, input: &'a Inst, output: &'a Inst) -> bool {
        let spaces = |inst: &'a Inst| inst.memory.iter().map(|operand| (operand.address_space, &operand.ordering));
        spaces(input).eq(spaces(output))
            && !oversteps(input, output)
            && self.may_use_unit(input, output)
            && self.keeps_each(input, output)
    }

    /// The scalar cache does not see vector stores, so only a load of bytes that nothing has written may move to it.
    fn may_use_unit(&self, input: &'a Inst, output: &Inst) -> bool {
        let [was_scalar, is_scalar] = [input, output].map(|inst| inst.opcode.encoding == Encoding::ScalarMemory);
        let only_loads = !output.opcode.effects.contains(Effects::STORES);
        was_scalar == is_scalar || only_loads && (was_scalar || is_unclobbered(input) || self.facts.is_invariant(input))
    }

    /// Whether each operand of the input lies within one of the output that says no more.
    fn keeps_each(&mut self, input: &'a Inst, output: &'a Inst) -> bool {
        input.memory.iter().all(|old| {
            output.memory.iter().any(|new| {
                let is_as_wide = new.bytes.is_none_or(|bytes| old.bytes.is_some_and(|own| own <= bytes));
                (new.pointee == Pointee::Unknown && is_as_wide || self.encloses(old, new))
                    && (new.range.is_none() || old.bytes == new.bytes)
                    && is_aligned_no_more(old, new)
                    && self.says_less(input, old, new, MemFlags::empty())
            })
        })
    }

    /// Whether `new` says no more than `old` does and than has been `shown`, of all but where the bytes lie.
    fn says_less(&mut self, input: &'a Inst, old: &MemOperand, new: &MemOperand, shown: MemFlags) -> bool {
        let MemOperand {
            flags, ordering, address_space, tbaa, alias_scope, noalias, range, noalias_address_space, ..
        } = new;
        let constant = MemFlags::INVARIANT | MemFlags::NO_CLOBBER;
        let added = (*flags & PROMISES) - old.flags - shown;
        let mut is_kept = |old: Option<MetadataId>, new: Option<MetadataId>| {
            new.is_none_or(|new| old.is_some_and(|old| self.likeness.of_nodes(old, new)))
        };
        let nodes = [
            (old.tbaa, tbaa),
            (old.alias_scope, alias_scope),
            (old.noalias, noalias),
            (old.range, range),
            (old.noalias_address_space, noalias_address_space),
        ];
        nodes.into_iter().all(|(old, &new)| is_kept(old, new))
            && flags.contains(old.flags & DEMANDS)
            && *ordering == old.ordering
            && (added.is_empty() || constant.contains(added) && self.facts.is_invariant(input))
            && is_within_space(old.address_space, *address_space)
    }

    /// How far the start of `new` lies after that of `old`, if both point into one thing.
    fn distance(&self, old: &MemOperand, new: &MemOperand) -> Option<i64> {
        let offsets = new.offset.checked_sub(old.offset)?;
        if old.pointee == new.pointee {
            return Some(offsets);
        }
        let (from, to) = (self.functions[0].pointer(&old.pointee)?, self.functions[1].pointer(&new.pointee)?);
        (from.base == to.base).then_some(offsets.checked_add(to.offset.checked_sub(from.offset)?)?)
    }

    fn encloses(&self, old: &MemOperand, new: &MemOperand) -> bool {
        self.distance(old, new).is_some_and(|distance| match (old.bytes, new.bytes) {
            (Some(inner), Some(outer)) => distance <= 0 && inner.saturating_add(distance.unsigned_abs()) <= outer,
            (_, outer) => distance <= 0 && outer.is_none(),
        })
    }
}

/// Whether an operand of `output` names more bytes than it moves and than `input` does, or is a last use that `input` is not.
fn oversteps(input: &Inst, output: &Inst) -> bool {
    let elements = if output.opcode.position(Role::Offset1).is_some() { 2 } else { 1 };
    let moved = output.opcode.facts.transfer.map(|it| u64::from(it.count) * u64::from(it.width / 8) * elements);
    // A generic access moves what its operand says.
    let moved =
        moved.or(output.memory.first().filter(|_| output.opcode.name.starts_with("G_")).and_then(|it| it.bytes));
    let moved = moved.or(output.opcode.dwords().map(|dwords| u64::from(dwords) * 4)).unwrap_or(0);
    let most = input.memory.iter().map(|operand| operand.bytes.unwrap_or(u64::MAX)).fold(moved, u64::max);
    let is_last = |inst: &Inst| inst.memory.iter().any(|operand| operand.flags.contains(MemFlags::LAST_USE));
    output.memory.iter().any(|operand| operand.bytes > Some(most))
        || output.memory.len() > 1 && is_last(output) && !is_last(input)
}

/// Whether the data of an instruction lies in one run of bytes, which it need not with two offsets.
fn is_contiguous(inst: &Inst) -> bool {
    let offsets = inst.imm(Role::Offset0).zip(inst.imm(Role::Offset1));
    offsets.is_none_or(|(first, second)| second == first + 1 && !inst.opcode.is(Traits::STRIDE_64))
}

fn is_aligned_no_more(old: &MemOperand, new: &MemOperand) -> bool {
    let of_base = |operand: &MemOperand| operand.base_alignment.unwrap_or(0).max(operand.alignment());
    new.alignment() <= old.alignment() && of_base(new) <= of_base(old)
}
