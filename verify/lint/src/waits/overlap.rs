//! Whether two accesses may touch the same memory, by their memory operands and the IR, or by their addresses.

use gcn_tv_mir::{Function, MemFlags, MemOperand, ObjectKind, Pointer, Role};

use crate::code::{At, Code, Kind, Op};

const FLAT: u32 = 0;
const LOCAL: u32 = 3;
const CONSTANT: [u32; 2] = [4, 6];

/// Whether `access` may touch the LDS that `dma` writes.
pub(super) fn shares_lds(function: &Function, dma: &Op, access: &Op) -> bool {
    let written = dma.inst.memory.iter().filter(|operand| operand.flags.contains(MemFlags::STORE));
    let mut touched = access.inst.memory.iter().filter(|operand| matches!(operand.address_space, FLAT | LOCAL));
    access.inst.memory.is_empty()
        || touched.any(|b| written.clone().next().is_none() || written.clone().any(|a| !are_apart(function, a, b)))
}

/// Whether a scalar load reads what a store might change.
pub(super) fn may_change(load: &Op) -> bool {
    let is_constant = |it: &MemOperand| it.flags.contains(MemFlags::INVARIANT) || CONSTANT.contains(&it.address_space);
    load.is(Kind::LOADS) && (load.inst.memory.is_empty() || !load.inst.memory.iter().all(is_constant))
}

/// Whether a vector store may write what a scalar load reads, and the code gives a reason to think so: the two have
/// addresses that meet or the same base register, or come from the same object of the IR.
pub(super) fn overwrites(code: &Code, from: At, to: At) -> bool {
    let (function, load, store) = (code.function, &code[from], &code[to]);
    let pairs = || load.inst.memory.iter().flat_map(|a| store.inst.memory.iter().map(move |b| (a, b)));
    if pairs().next().is_some() && pairs().all(|(a, b)| are_apart(function, a, b)) {
        return false;
    }
    let by_addresses =
        || code.values().overlap(&code.values().footprint_in_memory(from)?, &code.values().footprint_in_memory(to)?);
    if let Some(overlap) = code.listing.and_then(|_| by_addresses()) {
        return overlap.maybe_one_wave;
    }
    let base = |op: &Op| op.reg(Role::SAddr).or(op.reg(Role::Resource));
    let bytes = load.reg(Role::Dst).map_or(4, |reg| i64::from(reg.bits() / 8));
    // A lane's own offset can only add to the store's.
    let may_reach = load.reg(Role::SOffset).is_some() || store.imm(Role::Offset) < load.imm(Role::Offset) + bytes;
    let shares_object =
        |a: &MemOperand, b: &MemOperand| match (function.pointer(&a.pointee), function.pointer(&b.pointee)) {
            (Some(a), Some(b)) => a.objects.iter().any(|object| b.objects.contains(object)),
            _ => a.address_space == b.address_space || b.address_space == FLAT,
        };
    let is_kept = |reg| !code.ops.get(from..to).unwrap_or_default().iter().any(|op| op.writes_reg(reg));
    base(load) == base(store) && may_reach && base(load).is_some_and(is_kept)
        || pairs().any(|(a, b)| shares_object(a, b))
}

fn are_apart(function: &Function, a: &MemOperand, b: &MemOperand) -> bool {
    let by_pointers = |x: Pointer, y: Pointer| match x.base == y.base && a.address_space != LOCAL {
        // The operand of a direct load has the size of one lane's data, so its range says nothing.
        true => ends_before(a, x.offset, b, y.offset) || ends_before(b, y.offset, a, x.offset),
        false => x.objects.iter().all(|x| y.objects.iter().all(|y| x.name != y.name && are_distinct(x.kind, y.kind))),
    };
    excludes(function, a, b)
        || excludes(function, b, a)
        || function.pointer(&a.pointee).zip(function.pointer(&b.pointee)).is_some_and(|(x, y)| by_pointers(x, y))
}

fn ends_before(a: &MemOperand, a_offset: i64, b: &MemOperand, b_offset: i64) -> bool {
    let start = |operand: &MemOperand, offset| i128::from(operand.offset) + i128::from(offset);
    a.bytes.is_some_and(|bytes| start(a, a_offset) + i128::from(bytes) <= start(b, b_offset))
}

fn are_distinct(a: ObjectKind, b: ObjectKind) -> bool {
    use ObjectKind::{Argument, Global};
    match (a, b) {
        (Argument { noalias: a, .. }, Argument { noalias: b, .. }) => a || b,
        (Argument { noalias, .. }, Global { .. }) | (Global { .. }, Argument { noalias, .. }) => noalias,
        (Global { .. }, Global { .. }) => true,
        _ => false,
    }
}

/// Whether, in some domain, `b` has scopes and `a` is said to alias none of them.
fn excludes(function: &Function, a: &MemOperand, b: &MemOperand) -> bool {
    let list = |id: Option<_>| id.and_then(|id| function.alias_scopes(id)).unwrap_or_default();
    let (excluded, scopes) = (list(a.noalias), list(b.alias_scope));
    scopes.iter().any(|one| scopes.iter().filter(|it| it.domain == one.domain).all(|it| excluded.contains(it)))
}
