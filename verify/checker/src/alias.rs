//! What the input's memory operands and IR promise about its accesses.
//!
//! These are the checker's own conclusions, from the rules of LLVM's language reference. They are only ever drawn from
//! the input of a pass: what the output claims may be the very fault. A proof may rest on them, and a counterexample
//! must keep them. Whatever is not understood may alias.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use gcn_tv_mir::{
    AliasScope, CallingConvention, FrameObject, Function, Inst, MemFlags, MemOperand, MetadataId, Object, ObjectKind,
    Pointee, Pointer, TbaaTag,
};
use gcn_tv_semantics::translate::space;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::side::Iterations;

/// The longest path through type metadata that is followed. Malformed input may hold a cycle.
const MAX_TYPE_DEPTH: usize = 64;

/// The alias facts of one function.
pub(crate) struct Facts<'f> {
    function: &'f Function,
    details: RefCell<FxHashMap<&'f MemOperand, Rc<Details>>>,
    /// Whether two `!tbaa` tags rule an overlap out.
    types_apart: RefCell<FxHashMap<[MetadataId; 2], bool>>,
    /// For each object that is not captured, all the values that are based on it.
    based_on: RefCell<FxHashMap<Arc<str>, Option<Names>>>,
    scopes_of_iterations: OnceCell<FxHashSet<MetadataId>>,
}

type Names = FxHashSet<Arc<str>>;

/// What the IR says of one memory operand.
struct Details {
    pointer: Option<Pointer>,
    scopes: Vec<AliasScope>,
    excluded_scopes: Vec<AliasScope>,
    is_constant: bool,
}

/// Whether every access of the instruction is a load that cannot fault.
pub(crate) fn is_dereferenceable(inst: &Inst) -> bool {
    all_loads(inst, |operand| operand.flags.contains(MemFlags::DEREFERENCEABLE) || is_constant_pool(&operand.pointee))
}

/// Whether the instruction only loads bytes that nothing in the function wrote earlier. A later store may write them.
pub(crate) fn is_unclobbered(inst: &Inst) -> bool {
    all_loads(inst, |operand| operand.flags.contains(MemFlags::NO_CLOBBER))
}

fn all_loads<'f>(inst: &'f Inst, holds: impl Fn(&'f MemOperand) -> bool) -> bool {
    let only_loads = |operand: &MemOperand| operand.flags & (MemFlags::LOAD | MemFlags::STORE) == MemFlags::LOAD;
    !inst.memory.is_empty() && inst.memory.iter().all(|operand| only_loads(operand) && holds(operand))
}

fn is_constant_pool(pointee: &Pointee) -> bool {
    matches!(pointee, Pointee::Pseudo(name) if matches!(&**name, "got" | "constant-pool" | "jump-table"))
}

impl<'f> Facts<'f> {
    /// The facts of `function`. Each is worked out when it is first needed.
    pub fn new(function: &'f Function) -> Self {
        let (details, types_apart, based_on, scopes_of_iterations) = Default::default();
        Self { function, details, types_apart, based_on, scopes_of_iterations }
    }

    /// Whether neither of two instructions of the function writes a byte that the other touches.
    pub fn disjoint(&self, a: &'f Inst, b: &'f Inst, iterations: Iterations) -> bool {
        let described = !a.memory.is_empty() && !b.memory.is_empty();
        self.is_invariant(a)
            || self.is_invariant(b)
            || described && a.memory.iter().all(|a| b.memory.iter().all(|b| self.operands_apart(a, b, iterations)))
    }

    /// Whether the instruction only loads bytes that never change while the function runs.
    pub fn is_invariant(&self, inst: &'f Inst) -> bool {
        all_loads(inst, |operand| {
            let is_plain = !operand.flags.contains(MemFlags::VOLATILE) && operand.ordering.is_none();
            is_plain
                && (operand.flags.contains(MemFlags::INVARIANT)
                    || is_constant_space(operand.address_space)
                    || is_constant_pool(&operand.pointee)
                    || self.is_immutable(operand)
                    || self.details(operand).is_constant)
        })
    }

    /// A tail call may write its own arguments over an immutable object.
    fn is_immutable(&self, operand: &MemOperand) -> bool {
        let Pointee::Frame(index) = operand.pointee else { return false };
        self.function.frame_object(index).is_some_and(|own| {
            let end = |it: &FrameObject| it.offset.saturating_add_unsigned(it.size);
            let overlaps = |it: &&FrameObject| it.index.fixed && it.offset < end(own) && own.offset < end(it);
            own.says("isImmutable: true")
                && self.function.frame.iter().filter(overlaps).all(|it| it.says("isImmutable: true"))
        })
    }

    /// Whether LLVM may know two accesses to be apart for a reason that is not followed here: by the ranges and strides
    /// of their indices, by the size of a variable, or by where a pointer is captured.
    pub fn may_be_known_apart(&self, a: &'f Inst, b: &'f Inst) -> bool {
        let ([a], [b]) = (&a.memory[..], &b.memory[..]) else { return false };
        let (of_a, of_b) = (self.details(a), self.details(b));
        let Some((x, y)) = of_a.pointer.as_ref().zip(of_b.pointer.as_ref()) else { return false };
        let is_beyond = |object: &Object, own: &MemOperand, (other, pointer): (&MemOperand, &Pointer)| match object.kind
        {
            ObjectKind::Global { .. } => other.bytes > own.bytes || pointer.offset > 0,
            kind => {
                matches!(kind, ObjectKind::Alloca | ObjectKind::Allocated | ObjectKind::Argument { noalias: true, .. })
            }
        };
        let is_subtle = |p: &Object, q: &Object| p.name == q.name || is_beyond(p, a, (b, y)) || is_beyond(q, b, (a, x));
        x.base != y.base && x.objects.iter().all(|p| y.objects.iter().all(|q| is_subtle(p, q)))
    }

    fn frame_says(&self, operand: &MemOperand, entry: &str) -> bool {
        matches!(operand.pointee, Pointee::Frame(index) if self.function.frame_object(index).is_some_and(|it| it.says(entry)))
    }

    fn details(&self, operand: &'f MemOperand) -> Rc<Details> {
        let work_out = || {
            let scopes = |list: Option<_>| list.and_then(|list| self.function.alias_scopes(list)).unwrap_or_default();
            let pointer = self.function.pointer(&operand.pointee);
            let is_constant = pointer.as_ref().is_some_and(|pointer| pointer.objects.iter().all(never_changes))
                || operand.tbaa.and_then(|tag| self.function.tbaa_tag(tag)).is_some_and(|tag| tag.is_constant);
            let (scopes, excluded_scopes) = (scopes(operand.alias_scope), scopes(operand.noalias));
            Rc::new(Details { pointer, scopes, excluded_scopes, is_constant })
        };
        self.details.borrow_mut().entry(operand).or_insert_with(work_out).clone()
    }

    fn operands_apart(&self, a: &'f MemOperand, b: &'f MemOperand, iterations: Iterations) -> bool {
        if spaces_apart(a.address_space, b.address_space) || self.shuns_space(a, b) || self.shuns_space(b, a) {
            return true;
        }
        let (of_a, of_b) = (self.details(a), self.details(b));
        let by_pointers = match (&a.pointee, &b.pointee, &of_a.pointer, &of_b.pointer) {
            (Pointee::Frame(x), Pointee::Frame(y), ..) if x == y => ranges_apart((a, 0), (b, 0)),
            // Fixed objects lie where the caller put them, and may overlap each other.
            (Pointee::Frame(x), Pointee::Frame(y), ..) => !(x.fixed && y.fixed),
            // The IR has no pointer to a spill slot.
            (Pointee::Frame(_), Pointee::Ir(_), ..) => self.frame_says(a, "type: spill-slot"),
            (Pointee::Ir(_), Pointee::Frame(_), ..) => self.frame_says(b, "type: spill-slot"),
            (_, _, Some(x), Some(y)) if x.base == y.base => {
                (iterations == Iterations::Same || is_fixed(x)) && ranges_apart((a, x.offset), (b, y.offset))
            }
            (_, _, Some(_), Some(_)) => self.objects_apart(a, b),
            _ => false,
        };
        by_pointers
            || is_from_host(a, &of_a) && is_on_chip(b.address_space)
            || is_from_host(b, &of_b) && is_on_chip(a.address_space)
            || self.excludes(&of_a.excluded_scopes, &of_b.scopes, iterations)
            || self.excludes(&of_b.excluded_scopes, &of_a.scopes, iterations)
            || a.tbaa.zip(b.tbaa).is_some_and(|(a, b)| self.types_apart(a, b))
    }

    /// Whether two operands point into different objects of the IR.
    pub fn objects_apart(&self, a: &'f MemOperand, b: &'f MemOperand) -> bool {
        let are_apart =
            |x: &Object, y: &Object| x.name != y.name && (self.cannot_reach(x, y) || self.cannot_reach(y, x));
        let (a, b) = (self.details(a), self.details(b));
        let pointers = a.pointer.as_ref().zip(b.pointer.as_ref());
        pointers.is_some_and(|(a, b)| a.objects.iter().all(|x| b.objects.iter().all(|y| are_apart(x, y))))
    }

    /// Whether `!noalias.addrspace` keeps a flat access out of the memory that the other is in.
    fn shuns_space(&self, flat: &MemOperand, other: &MemOperand) -> bool {
        let intervals = flat.noalias_address_space.and_then(|node| self.function.value_range(node));
        let holds_other = |&[start, end]: &[u64; 2]| (start..end).contains(&other.address_space.into());
        is_on_chip(other.address_space) && intervals.is_some_and(|(_, intervals)| intervals.iter().any(holds_other))
    }

    /// Whether, in some domain, an access has scopes and the other excludes them all.
    fn excludes(&self, excluded: &[AliasScope], scopes: &[AliasScope], iterations: Iterations) -> bool {
        let holds = |entry: &AliasScope| {
            let renewed = || self.scopes_of_iterations.get_or_init(|| self.function.scopes_of_iterations());
            excluded.contains(entry) && (iterations == Iterations::Same || !renewed().contains(&entry.scope))
        };
        scopes.iter().any(|one| scopes.iter().filter(|entry| entry.domain == one.domain).all(holds))
    }

    /// Whether nothing lets `object` out of the function's sight, and `other` is not computed from it.
    fn is_hidden_from(&self, object: &Object, other: &Object) -> bool {
        let mut known = self.based_on.borrow_mut();
        let based = known.entry(object.name.clone()).or_insert_with(|| self.function.values_based_on(&object.name));
        let is_value = other.name.starts_with('%') && !other.name.starts_with("%ir.");
        is_value && based.as_ref().is_some_and(|names| !names.contains(&other.name))
    }

    /// Whether a pointer based on `other` cannot point into `object`, which is another value.
    fn cannot_reach(&self, object: &Object, other: &Object) -> bool {
        use ObjectKind::{Alloca, Allocated, Argument, Global};
        let is_kernel = self.function.abi.convention == CallingConvention::Kernel;
        match (object.kind, other.kind) {
            (
                Alloca | Allocated | Argument { noalias: true, .. },
                Alloca | Allocated | Argument { .. } | Global { .. },
            ) => true,
            (Alloca | Allocated | Argument { noalias: true, .. }, _) => self.is_hidden_from(object, other),
            (Global { .. }, Global { .. }) => true,
            // The host makes a kernel's flat arguments, and cannot point into LDS.
            (Global { .. }, Argument { .. }) => {
                is_kernel && object.address_space == space::LOCAL && other.address_space == space::FLAT
            }
            _ => false,
        }
    }

    fn types_apart(&self, a: MetadataId, b: MetadataId) -> bool {
        let work_out = || {
            let (a, b) = (self.function.tbaa_tag(a)?, self.function.tbaa_tag(b)?);
            let (above_a, above_b) = (self.ancestors(a.access)?, self.ancestors(b.access)?);
            // Types of different languages say nothing of each other.
            let common = *above_a.iter().find(|ty| above_b.contains(ty))?;
            Some(!self.may_enclose(a, b, common)?.or(self.may_enclose(b, a, common)?).unwrap_or(false))
        };
        *self.types_apart.borrow_mut().entry([a, b]).or_insert_with(|| work_out().unwrap_or(false))
    }

    /// A scalar type and its parents, up to the root.
    fn ancestors(&self, scalar: MetadataId) -> Option<Vec<MetadataId>> {
        let mut path = vec![scalar];
        while path.len() <= MAX_TYPE_DEPTH {
            match self.function.tbaa_fields(path[path.len() - 1])?[..] {
                [] => return Some(path),
                [(_, parent)] => path.push(parent),
                _ => break,
            }
        }
        None
    }

    /// Whether the accesses may overlap, if the object of `inner` can be a part of that of `outer`; else `Some(None)`.
    /// `common` is the lowest type above both accessed types. `None` if the metadata is not understood.
    fn may_enclose(&self, outer: TbaaTag, inner: TbaaTag, common: MetadataId) -> Option<Option<bool>> {
        if outer.access == outer.base && outer.access == common {
            return Some(Some(true));
        }
        let (mut ty, mut offset) = (outer.base, outer.offset);
        for _ in 0..MAX_TYPE_DEPTH {
            if ty == inner.base {
                return Some(Some(offset == inner.offset || ty == outer.access || inner.base == inner.access));
            }
            let fields = self.function.tbaa_fields(ty)?;
            let Some(&(start, field)) = fields.iter().rfind(|(start, _)| *start <= offset) else {
                return fields.is_empty().then_some(None);
            };
            (ty, offset) = (field, offset - start);
        }
        None
    }
}

fn is_constant_space(address_space: u32) -> bool {
    matches!(address_space, space::CONSTANT | space::CONSTANT_32BIT)
}

fn is_on_chip(address_space: u32) -> bool {
    matches!(address_space, space::LOCAL | space::PRIVATE)
}

/// Whether a pointer's base is the same in all iterations of any loop.
fn is_fixed(pointer: &Pointer) -> bool {
    use ObjectKind::{Argument, Global, KernelArguments};
    matches!(&pointer.objects[..], [object] if object.name == pointer.base
        && matches!(object.kind, Argument { .. } | Global { .. } | KernelArguments | ObjectKind::Alloca))
}

fn never_changes(object: &Object) -> bool {
    is_constant_space(object.address_space)
        || matches!(
            object.kind,
            ObjectKind::Global { constant: true } | ObjectKind::Argument { noalias: true, readonly: true }
        )
}

/// Whether a flat pointer was read from constant memory, which only the host writes.
fn is_from_host(operand: &MemOperand, details: &Details) -> bool {
    let from_constants = |object: &Object| object.kind == ObjectKind::Loaded { from: space::CONSTANT };
    operand.address_space == space::FLAT
        && details.pointer.as_ref().is_some_and(|pointer| pointer.objects.iter().all(from_constants))
}

/// Whether saying that an access is in the address space `wider` says no more than that it is in `own`.
pub(crate) fn is_within_space(own: u32, wider: u32) -> bool {
    own == wider || wider == space::FLAT && own != space::REGION || wider == space::GLOBAL && is_constant_space(own)
}

fn spaces_apart(a: u32, b: u32) -> bool {
    let memories = |address_space| match address_space {
        space::GLOBAL
        | space::CONSTANT
        | space::CONSTANT_32BIT
        | space::BUFFER_POINTER..=space::STRIDED_BUFFER_POINTER => 0b0001,
        space::LOCAL => 0b0010,
        space::PRIVATE => 0b0100,
        space::REGION => 0b1000,
        // An operand that states no address space reads as flat, whatever the instruction reaches.
        _ => 0b1111,
    };
    memories(a) & memories(b) == 0
}

/// Whether two operands, each at a distance from one base, cover different bytes.
fn ranges_apart(a: (&MemOperand, i64), b: (&MemOperand, i64)) -> bool {
    let range = |(operand, distance): (&MemOperand, i64)| {
        // A buffer's operand names the descriptor, and leaves out the offsets in registers.
        let is_buffer = (space::BUFFER_POINTER..=space::STRIDED_BUFFER_POINTER).contains(&operand.address_space);
        let start = i128::from(distance) + i128::from(operand.offset);
        let end = start + i128::from(operand.bytes.filter(|_| !is_buffer)?);
        // Addresses may have only 32 bits, and wrap.
        (start > -(1 << 30) && end < 1 << 30).then_some(start..end)
    };
    range(a).zip(range(b)).is_some_and(|(a, b)| a.end <= b.start || b.end <= a.start)
}

#[cfg(test)]
mod tests {
    use gcn_tv_mir::ReadOptions;

    use super::*;

    const IR: &str = r#"
  @a = addrspace(1) global i32 0
  @b = addrspace(1) global i32 0
  @table = addrspace(1) constant i32 0
  define void @f(ptr addrspace(1) noalias %only, ptr addrspace(1) %p, ptr addrspace(1) %q, i1 %c,
                 ptr addrspace(1) noalias %stored, ptr addrspace(1) noalias readonly %read) {
    store ptr addrspace(1) %stored, ptr addrspace(1) %q
    %frozen = freeze ptr addrspace(1) %only
    %p8 = getelementptr i32, ptr addrspace(1) %p, i64 2
    %either = select i1 %c, ptr addrspace(1) %only, ptr addrspace(1) %p
    %loaded = load ptr addrspace(1), ptr addrspace(1) %q
    ret void
  }
  !0 = !{!"root"}
  !1 = !{!"char", !0, i64 0}
  !2 = !{!"int", !1, i64 0}
  !3 = !{!"float", !1, i64 0}
  !4 = !{!"pair", !2, i64 0, !2, i64 4}
  !5 = !{!1, !1, i64 0}
  !6 = !{!2, !2, i64 0}
  !7 = !{!3, !3, i64 0}
  !8 = !{!4, !2, i64 0}
  !9 = !{!4, !2, i64 4}
  !10 = distinct !{!10}
  !11 = distinct !{!11, !10}
  !12 = distinct !{!12, !10}
  !13 = !{!11}
  !14 = !{!11, !12}
  !15 = !{i32 5, i32 6}
"#;

    /// Whether a store into `store` and a load from `load` are disjoint, in either order.
    fn disjoint(store: &str, load: &str) -> bool {
        let text = format!(
            "--- |{IR}...\n---\nname: f\nbody: |\n  bb.0:\n    S_NOP 0 :: (store (s32) into {store})\n    \
             S_NOP 0 :: (load (s32) from {load})\n...\n"
        );
        let function = Function::parse(&text, &ReadOptions::for_cpu("gfx900")).unwrap();
        let (facts, insts) = (Facts::new(&function), &function.blocks[0].insts);
        let [forth, back] = [(0, 1), (1, 0)].map(|(a, b)| facts.disjoint(&insts[a], &insts[b], Iterations::Same));
        assert_eq!(forth, back);
        forth
    }

    #[test]
    fn promises_keep_accesses_apart() {
        for (store, load) in [
            ("%ir.p, addrspace 1", "%ir.q, addrspace 3"),
            ("%ir.p", "%ir.q, addrspace 4"),
            ("%ir.p", "@table"),
            ("%ir.only", "%ir.p"),
            ("%ir.only", "%ir.loaded"),
            ("%ir.p", "%ir.read"),
            ("%ir.p, !noalias.addrspace !15, addrspace 0", "%ir.q, addrspace 5"),
            ("@a", "@b"),
            ("%ir.p + 4", "%ir.p8"),
            ("%ir.p, !tbaa !6", "%ir.q, !tbaa !7"),
            ("%ir.p, !tbaa !8", "%ir.q, !tbaa !9"),
            ("%ir.p, !alias.scope !13", "%ir.q, !noalias !14"),
        ] {
            assert!(disjoint(store, load), "{store} and {load}");
        }
    }

    #[test]
    fn anything_else_may_alias() {
        for (store, load) in [
            ("%ir.p", "%ir.q"),
            ("%ir.p", "@a"),
            ("%ir.only", "%ir.either"),
            ("%ir.stored", "%ir.loaded"),
            ("%ir.only", "%ir.frozen"),
            ("%ir.p + 6", "%ir.p8"),
            ("%ir.p + 4, addrspace 8", "%ir.p, addrspace 8"),
            ("%ir.p, !tbaa !5", "%ir.q, !tbaa !7"),
            ("%ir.p, !tbaa !6", "%ir.q, !tbaa !9"),
            ("%ir.p, !alias.scope !14", "%ir.q, !noalias !13"),
        ] {
            assert!(!disjoint(store, load), "{store} and {load}");
        }
    }
}
