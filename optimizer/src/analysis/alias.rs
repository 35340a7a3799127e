//! Whether two accesses of one lane may touch the same byte.
//!
//! The answer is "no" only on one of these grounds: the opcodes reach different memories; the same address registers
//! have offsets that keep the bytes apart; or the memory operands and the IR behind them say so. Both accesses must
//! stand in one block, so that a name in the IR means one value for both.

use gcn_tv_mir::{
    Effects, Encoding, Function, Generation, Inst, MemFlags, MemOperand, MetadataId, Object, ObjectKind, Operand,
    Pointee, Pointer, Role, TbaaTag, Traits,
};
use rustc_hash::FxHashMap;

use crate::arithmetic::format;
use crate::forms::reread;

/// How far a chain of TBAA types is followed.
const TYPE_DEPTH: usize = 32;

/// The memories that never share a byte.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Memory {
    Global,
    Local,
    Region,
    Private,
}

/// The analysis, with what it has learnt of the IR.
#[derive(Default)]
pub(crate) struct Aliases {
    pointers: FxHashMap<Pointee, Option<Pointer>>,
    tags: FxHashMap<(MetadataId, MetadataId), bool>,
    scopes: FxHashMap<(MetadataId, MetadataId), bool>,
}

impl Aliases {
    pub fn may_alias(&mut self, function: &Function, a: &Inst, b: &Inst) -> bool {
        let described = !a.memory.is_empty() && !b.memory.is_empty();
        let apart = differ(memory_of_opcode(a), memory_of_opcode(b))
            || offsets_keep_apart(a, b, function.target.generation())
            || (described && a.memory.iter().all(|a| b.memory.iter().all(|b| self.are_apart(function, a, b))));
        !apart
    }

    fn are_apart(&mut self, function: &Function, a: &MemOperand, b: &MemOperand) -> bool {
        let never_written =
            |access: &MemOperand| access.flags.contains(MemFlags::INVARIANT) && !access.flags.contains(MemFlags::STORE);
        never_written(a)
            || never_written(b)
            || differ(memory_of_space(a.address_space), memory_of_space(b.address_space))
            || self.point_apart(function, a, b)
            || self.scopes_exclude(function, a, b)
            || self.scopes_exclude(function, b, a)
            || a.tbaa.zip(b.tbaa).is_some_and(|tags| {
                *self.tags.entry(tags).or_insert_with(|| types_exclude(function, tags.0, tags.1) == Some(true))
            })
    }

    fn point_apart(&mut self, function: &Function, a: &MemOperand, b: &MemOperand) -> bool {
        match (&a.pointee, &b.pointee) {
            (Pointee::Frame(x), Pointee::Frame(y)) if x == y => {
                return are_disjoint((a.offset, a.bytes), (b.offset, b.bytes));
            }
            (Pointee::Frame(x), Pointee::Frame(y)) => return !(x.fixed && y.fixed),
            (Pointee::Ir(_), Pointee::Ir(_)) => {}
            _ => return false,
        }
        for access in [a, b] {
            self.pointers.entry(access.pointee.clone()).or_insert_with(|| function.pointer(&access.pointee));
        }
        let (Some(x), Some(y)) = (&self.pointers[&a.pointee], &self.pointers[&b.pointee]) else { return false };
        if x.base == y.base {
            // A buffer's memory operand names the descriptor, and not the place within the buffer.
            let is_address = !(7..=9).contains(&a.address_space);
            let start =
                |pointer: &Pointer, access: &MemOperand| (pointer.offset.wrapping_add(access.offset), access.bytes);
            return is_address && are_disjoint(start(x, a), start(y, b));
        }
        x.objects.iter().all(|x| y.objects.iter().all(|y| are_distinct(x, y)))
    }

    /// Whether, in some domain, every scope of `a` is one that `b` does not alias.
    fn scopes_exclude(&mut self, function: &Function, a: &MemOperand, b: &MemOperand) -> bool {
        let Some(lists) = a.alias_scope.zip(b.noalias) else { return false };
        *self.scopes.entry(lists).or_insert_with(|| {
            let Some((scopes, excluded)) = function.alias_scopes(lists.0).zip(function.alias_scopes(lists.1)) else {
                return false;
            };
            let covers =
                |domain| scopes.iter().filter(|scope| scope.domain == domain).all(|scope| excluded.contains(scope));
            scopes.iter().any(|scope| covers(scope.domain))
        })
    }
}

fn differ(a: Option<Memory>, b: Option<Memory>) -> bool {
    a.zip(b).is_some_and(|(a, b)| a != b)
}

fn memory_of_space(address_space: u32) -> Option<Memory> {
    match address_space {
        1 | 4 | 6..=9 => Some(Memory::Global),
        2 => Some(Memory::Region),
        3 => Some(Memory::Local),
        5 => Some(Memory::Private),
        _ => None,
    }
}

/// Buffers may lie in global or private memory, and the forms that load into LDS touch two memories.
fn memory_of_opcode(inst: &Inst) -> Option<Memory> {
    match inst.opcode.encoding {
        _ if inst.opcode.is(Traits::TO_LDS | Traits::ASYNCHRONOUS) => None,
        Encoding::DataShare if inst.imm(Role::Gds).is_some_and(|gds| gds != 0) => Some(Memory::Region),
        Encoding::DataShare => Some(Memory::Local),
        Encoding::Global | Encoding::Image => Some(Memory::Global),
        Encoding::Scratch => Some(Memory::Private),
        _ => None,
    }
}

fn are_disjoint((a, a_bytes): (i64, Option<u64>), (b, b_bytes): (i64, Option<u64>)) -> bool {
    let ends_before = |start: i64, bytes: Option<u64>, other: i64| {
        bytes.is_some_and(|bytes| i128::from(start) + i128::from(bytes) <= i128::from(other))
    };
    a_bytes.is_some() && b_bytes.is_some() && (ends_before(a, a_bytes, b) || ends_before(b, b_bytes, a))
}

/// Objects that the IR tells apart. A pointer that the function was given cannot be based on its own locals.
fn are_distinct(a: &Object, b: &Object) -> bool {
    let is_local = |kind| matches!(kind, ObjectKind::Alloca | ObjectKind::Argument { noalias: true, .. });
    let is_identified = |kind| is_local(kind) || matches!(kind, ObjectKind::Global { .. });
    let is_argument = |kind| matches!(kind, ObjectKind::Argument { .. });
    a.name != b.name
        && ((is_identified(a.kind) && is_identified(b.kind))
            || (is_local(a.kind) && is_argument(b.kind))
            || (is_argument(a.kind) && is_local(b.kind)))
}

/// Whether the two use the same address registers, with offsets that keep their bytes apart.
fn offsets_keep_apart(a: &Inst, b: &Inst, generation: Generation) -> bool {
    let base = |inst: &Inst, role| match inst.operand(role) {
        Some(Operand::Reg(reg)) if reg.is_undef() || reg.reg.as_physical().is_some_and(|reg| !reg.is_null()) => None,
        Some(Operand::Reg(reg)) => Some(Some(reread(*reg).into())),
        other => Some(other.cloned()),
    };
    let same_base = [Role::VAddr, Role::SAddr, Role::Resource, Role::SOffset, Role::Swizzle]
        .into_iter()
        .all(|role| base(a, role).is_some() && base(a, role) == base(b, role));
    let same_form = (a.opcode.encoding, a.opcode.addressing) == (b.opcode.encoding, b.opcode.addressing);
    let apart = |(x, y): (Vec<_>, Vec<_>)| x.iter().all(|&x| y.iter().all(|&y| are_disjoint(x, y)));
    same_form && same_base && spans(a, generation).zip(spans(b, generation)).is_some_and(apart)
}

/// The offsets and sizes, in bytes, of what a plain load or store touches beyond its address registers.
fn spans(inst: &Inst, generation: Generation) -> Option<Vec<(i64, Option<u64>)>> {
    let opcode = inst.opcode;
    let plain = !opcode.effects.contains(Effects::LOADS | Effects::STORES)
        && !opcode.is(Traits::TO_LDS | Traits::BY_LANE | Traits::STATUS | Traits::TRANSPOSES)
        && !inst.scales_offset()
        && inst.imm(Role::Swizzle).is_none_or(|swizzle| swizzle == 0);
    // No access moves more bytes than its data register has, except through a format that is not in the instruction.
    let data = opcode.spec(Role::Data0).or(opcode.spec(Role::Dst)).filter(|_| plain)?;
    let narrow = opcode.facts.transfer.filter(|moved| moved.width < 32 && !opcode.is(Traits::FORMATTED));
    let bytes = u64::from(narrow.map_or(data.bits, |moved| moved.width.into()) / 8);
    match opcode.encoding {
        Encoding::DataShare if opcode.position(Role::Offset0).is_some() => {
            let bytes = if opcode.position(Role::Data0).is_some() { bytes } else { bytes / 2 };
            let step = bytes as i64 * if opcode.is(Traits::STRIDE_64) { 64 } else { 1 };
            [Role::Offset0, Role::Offset1]
                .into_iter()
                .map(|role| Some(((inst.imm(role)? & 0xff) * step, Some(bytes))))
                .collect()
        }
        Encoding::DataShare => Some(vec![(inst.imm(Role::Offset)? & 0xffff, Some(bytes))]),
        Encoding::Buffer if opcode.is(Traits::FORMATTED) => None,
        Encoding::Buffer | Encoding::Flat | Encoding::Global | Encoding::Scratch => {
            Some(vec![(inst.imm(Role::Offset)?, Some(bytes))])
        }
        Encoding::TypedBuffer => {
            let bytes = format::bytes(generation, inst.imm(Role::Format)? as u64)?;
            Some(vec![(inst.imm(Role::Offset)?, Some(bytes.into()))])
        }
        _ => None,
    }
}

/// Whether the rules of type-based aliasing keep accesses with these tags apart.
fn types_exclude(function: &Function, a: MetadataId, b: MetadataId) -> Option<bool> {
    let (a, b) = (function.tbaa_tag(a)?, function.tbaa_tag(b)?);
    let (from_a, from_b) = (type_path(function, a)?, type_path(function, b)?);
    let same_root = from_a.last()?.0 == from_b.last()?.0;
    // Where one access's path meets the other's object, the two alias if they are at the same place in it.
    let meets = |path: &[(MetadataId, u64)], other: TbaaTag| {
        path.iter().any(|&(ty, offset)| ty == other.base && offset == other.offset)
    };
    Some(same_root && !meets(&from_a, b) && !meets(&from_b, a))
}

/// The types that enclose an access, with its offset in each, from its object down to the root.
fn type_path(function: &Function, tag: TbaaTag) -> Option<Vec<(MetadataId, u64)>> {
    let mut path = vec![(tag.base, tag.offset)];
    for _ in 0..TYPE_DEPTH {
        let (ty, offset) = *path.last()?;
        let fields = function.tbaa_fields(ty)?;
        let Some(&(start, field)) = fields.iter().rfind(|field| field.0 <= offset) else { return Some(path) };
        path.push((field, offset - start));
    }
    None
}
