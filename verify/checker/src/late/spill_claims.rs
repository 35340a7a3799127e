//! What spills say of their accesses. Their slots are registers to the proof, which so reads none of this, but the
//! scheduler does.

use gcn_tv_mir::{
    Accepts, Effects, FrameIndex, FrameObject, Function, Generation, Inst, MemFlags, MemOperand, Operand, Pointee,
    Role, Traits,
};
use gcn_tv_semantics::lower::{Frame, named_objects};
use gcn_tv_semantics::translate::space;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::unread::{Change, MISLEADS};

/// The temporal hint of gfx12 by which a load is the last use of its bytes, and the bits that it lies in.
const LAST_USE: (i64, i64) = (3, 7);

const PLAIN: MemFlags = MemFlags::LOAD
    .union(MemFlags::STORE)
    .union(MemFlags::DEREFERENCEABLE)
    .union(MemFlags::LAST_USE)
    .union(MemFlags::THREAD_PRIVATE);

/// A spill of the output that says more than which bytes it moves, unless the input has one too.
pub(super) fn change(before: &Function, after: &Function, frame: Option<&Frame>) -> Option<Change> {
    let inst = first_immodest(after, frame).filter(|_| first_immodest(before, None).is_none())?;
    Some(Change::new(MISLEADS, format!("a spill says more of its access than holds: `{}`", after.show(inst))))
}

fn first_immodest<'a>(function: &'a Function, frame: Option<&Frame>) -> Option<&'a Inst> {
    let objects: FxHashMap<FrameIndex, &FrameObject> = function.frame.iter().map(|it| (it.index, it)).collect();
    let areas: FxHashSet<_> = frame.iter().flat_map(|frame| &frame.spill_areas).collect();
    function.insts().filter(|inst| inst.opcode.name != "BUNDLE").find(|inst| {
        let is_pseudo = inst.opcode.is(Traits::SPILL);
        let object = named_objects(inst).next().filter(|index| is_pseudo || areas.contains(index));
        let Some((object, data)) = object.and_then(|index| objects.get(&index)).zip(inst.opcode.operands.first())
        else {
            return false;
        };
        let is_in_lanes = object.says("stack-id: sgpr-spill");
        let drops_bytes = function.target.generation() >= Generation::Gfx12
            && inst.opcode.position(Role::Data0).is_none()
            && inst
                .operand(Role::CachePolicy)
                .and_then(Operand::as_imm)
                .is_some_and(|policy| policy & LAST_USE.1 == LAST_USE.0);
        let direction = match [Effects::LOADS, Effects::STORES].map(|it| inst.opcode.effects.contains(it)) {
            [true, false] => MemFlags::LOAD,
            [false, true] => MemFlags::STORE,
            _ => MemFlags::LOAD | MemFlags::STORE,
        };
        let is_modest = |operand: &MemOperand| {
            let nodes =
                [operand.tbaa, operand.alias_scope, operand.noalias, operand.range, operand.noalias_address_space];
            let alignment =
                frame.filter(|_| !is_pseudo).map_or(object.alignment, |frame| frame.alignment.max(object.alignment));
            let start = if is_pseudo { operand.offset } else { object.offset.wrapping_add(operand.offset) };
            operand.pointee == Pointee::Frame(object.index)
                && PLAIN.contains(operand.flags)
                && operand.flags.intersects(direction)
                && (operand.address_space, nodes) == (space::PRIVATE, [None; 5])
                && operand.bytes.is_none_or(|bytes| bytes >= u64::from(data.bits / 8))
                && operand.alignment() <= alignment
                && start.unsigned_abs().is_multiple_of(operand.alignment())
                && (!drops_bytes || operand.flags.contains(MemFlags::LAST_USE))
        };
        !inst.memory.iter().all(is_modest) || is_in_lanes && !data.accepts.contains(Accepts::SGPR)
    })
}
