//! What the instructions of a function of the IR say that their translation does not show.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{Discriminant, discriminant};

use gcn_tv_ir::{Attributes, Body, Call, Instruction, Metadata, Module, Operation, Value};
use gcn_tv_semantics::translate::space;
use rustc_hash::FxHashMap;

use super::signature::counts;

/// The metadata that the translation reads on a load or a store.
const OF_ACCESSES: [&str; 12] = [
    "tbaa",
    "alias.scope",
    "noalias",
    "noalias.addrspace",
    "range",
    "nonnull",
    "align",
    "noundef",
    "nofpclass",
    "invariant.load",
    "amdgpu.noclobber",
    "amdgpu.last.use",
];

/// Metadata that steers speed or debuggers. No proof of selection trusts the marks of uniformity, and loops are taken to end.
const HARMLESS: [&str; 9] = [
    "dbg",
    "prof",
    "srcloc",
    "annotation",
    "nontemporal",
    "unpredictable",
    "llvm.loop",
    "amdgpu.uniform",
    "structurizecfg.uniform",
];

/// The attributes of an intrinsic's argument that the translation reads, or that its declaration has anyway.
const OF_ARGUMENTS: [&str; 4] = ["noundef", "zeroext", "signext", "immarg"];

/// The attributes of a call of an intrinsic, and of its result, that let a later pass do more.
const OF_INTRINSICS: [&str; 8] =
    ["noreturn", "memory", "read", "writeonly", "argmemonly", "speculatable", "dereferenceable", "noalias"];

/// How far nodes of metadata are followed.
const DEPTH: u32 = 3;

#[derive(Default)]
pub(super) struct Unread {
    /// What must stay, in order.
    demands: Vec<String>,
    /// By their kind, the promises, each with the number of its instruction among those like it. All of a kind may go.
    promises: BTreeMap<String, Vec<(usize, String)>>,
    /// Whether like instructions differ in their demands.
    has_uneven_demands: bool,
    /// The kinds of promises in which they differ.
    uneven_promises: BTreeSet<String>,
}

/// By their kind, the promises of one instruction.
type Promises = BTreeMap<String, Vec<String>>;

impl Unread {
    pub fn of(module: &Module, body: &Body) -> Self {
        let (mut unread, mut firsts) = (Self::default(), FxHashMap::default());
        for instruction in &body.instructions {
            let like = likeness(instruction);
            let (demand, promises) = (demand(module, instruction), promises(module, instruction));
            let (count, first_demand, first_promises) =
                firsts.entry(like).or_insert_with(|| (0, demand.clone(), promises.clone()));
            *count += 1;
            unread.has_uneven_demands |= demand != *first_demand;
            let kinds = promises.keys().chain(first_promises.keys());
            unread.uneven_promises.extend(kinds.filter(|&it| promises.get(it) != first_promises.get(it)).cloned());
            unread.demands.extend(demand.map(|it| format!("{like:?} {it}")));
            for (kind, all) in promises {
                unread
                    .promises
                    .entry(kind)
                    .or_default()
                    .extend(all.into_iter().map(|what| (*count, format!("{like:?} {what}"))));
            }
        }
        unread
    }

    /// Whether an output that says `other` may stand for this. Where like instructions differ, only their places in
    /// the text tell which is which, so the code must be the same.
    pub fn allows(&self, other: &Self, has_same_code: impl FnOnce() -> bool) -> bool {
        let is_uneven = self.has_uneven_demands
            || other.promises.keys().any(|kind| [self, other].iter().any(|it| it.uneven_promises.contains(kind)))
            // It holds only on the paths that the instruction stands on.
            || other.promises.keys().any(|kind| kind.starts_with("dereferenceable"));
        self.demands == other.demands
            && other.promises.iter().all(|(kind, all)| self.promises.get(kind) == Some(all))
            && (!is_uneven || has_same_code())
    }
}

/// What a proof needs to be the same in two instructions, if it takes one for the other.
fn likeness(instruction: &Instruction) -> (Discriminant<Operation>, &str) {
    let detail = match &instruction.operation {
        Operation::Fence { atomic } => atomic.ordering.keyword(),
        Operation::Call(call) => match (&call.callee.value, call.callee_name()) {
            (Value::InlineAsm(asm), _) => &asm.text,
            (_, Some(name)) if name.starts_with("llvm.memcpy") || name.starts_with("llvm.memmove") => "a copy",
            (_, name) => name.map_or("", |it| it),
        },
        _ => "",
    };
    (discriminant(&instruction.operation), detail)
}

fn promises(module: &Module, instruction: &Instruction) -> Promises {
    let mut promises = Promises::new();
    let mut promise = |kind: &str, what| promises.entry(kind.into()).or_default().push(what);
    for (kind, node) in
        instruction.metadata.0.iter().filter(|it| !HARMLESS.contains(&&*it.0) && !is_read(instruction, &it.0))
    {
        promise(kind, spelled(module, node, DEPTH));
    }
    for (position, argument) in instruction.operation.call().iter().flat_map(|call| call.arguments.iter().enumerate()) {
        let attributes = argument.attributes.iter().filter(|it| !OF_ARGUMENTS.contains(&&*it.name));
        attributes.for_each(|it| promise(&it.name, format!("{position} {:?}", it.value)));
    }
    let intrinsic = instruction
        .operation
        .call()
        .filter(|call| call.callee_name().is_some_and(|name| name.starts_with("llvm.") && !name.ends_with(".ptr")));
    for attribute in intrinsic.iter().flat_map(|call| call.attributes.iter().chain(call.result_attributes.iter())) {
        if OF_INTRINSICS.iter().any(|it| attribute.name.starts_with(it)) {
            promise(&attribute.name, format!("{:?}", attribute.value));
        }
    }
    if let Operation::Load { access, .. } | Operation::Store { access, .. } = &instruction.operation
        && access.pointer.ty.address_space() == Some(space::BUFFER_POINTER)
    {
        promise("alignment in a buffer", access.align.to_string());
    }
    if let Operation::CmpXchg { is_weak: true, .. } = instruction.operation {
        promise("weak", String::new());
    }
    promises
}

fn is_read(instruction: &Instruction, kind: &str) -> bool {
    let callee = instruction.operation.call().and_then(Call::callee_name).map_or("", |it| it);
    match &instruction.operation {
        Operation::Load { access, .. } | Operation::Store { access, .. } => {
            OF_ACCESSES.contains(&kind) && access.pointer.ty.address_space() != Some(space::BUFFER_POINTER)
        }
        Operation::Binary { operator: gcn_tv_ir::BinaryOperator::FDiv, .. } => kind == "fpmath",
        Operation::Call(_) => kind == "range" || kind == "fpmath" && callee.starts_with("llvm.sqrt."),
        _ => false,
    }
}

fn demand(module: &Module, instruction: &Instruction) -> Option<String> {
    let listed =
        |attributes: &Attributes| format!("{:?}", attributes.iter().filter(|it| counts(it)).collect::<Vec<_>>());
    match &instruction.operation {
        Operation::Fence { atomic } => Some(format!("{atomic:?}")),
        Operation::Load { access, .. }
        | Operation::Store { access, .. }
        | Operation::AtomicRmw { access, .. }
        | Operation::CmpXchg { access, .. } => {
            let atomic =
                access.atomic.as_ref().filter(|_| access.pointer.ty.address_space() == Some(space::BUFFER_POINTER))?;
            let failure =
                if let Operation::CmpXchg { failure, .. } = instruction.operation { Some(failure) } else { None };
            Some(format!("{atomic:?} {failure:?}"))
        }
        operation => {
            let call = operation.call()?;
            let bundles: Vec<_> = call.bundles.iter().map(|it| (&it.tag, &it.operands)).collect();
            if let Some(name) = call.callee_name().filter(|it| it.starts_with("llvm.")) {
                let matters = [
                    "llvm.mem",
                    "llvm.experimental.",
                    "llvm.launder.",
                    "llvm.strip.",
                    "llvm.invariant.",
                    "llvm.sideeffect",
                ];
                return (!bundles.is_empty()
                    || name.contains(".async")
                    || matters.iter().any(|it| name.starts_with(it)))
                .then(|| format!("{name} {bundles:?}"));
            }
            let asm = if let Value::InlineAsm(asm) = &call.callee.value { Some(asm) } else { None };
            let declared = call.callee_name().and_then(|name| module.function(name));
            let declines =
                |it: &Attributes| it.iter().filter(|it| it.name.starts_with("amdgpu-no-")).cloned().collect::<Vec<_>>();
            let callee = declared.map(|it| (it.convention, listed(&it.attributes), declines(&it.attributes)));
            let arguments: Vec<_> = call.arguments.iter().map(|it| listed(&it.attributes)).collect();
            let own = (call.convention, call.tail, listed(&call.attributes), declines(&call.attributes));
            Some(format!("{own:?} {arguments:?} {bundles:?} {asm:?} {callee:?}"))
        }
    }
}

/// A node by what it holds, as its number means nothing in another module.
fn spelled(module: &Module, node: &Metadata, depth: u32) -> String {
    match module.tuple(node).filter(|_| depth > 0) {
        Some(parts) => {
            format!("{{{}}}", parts.iter().map(|it| spelled(module, it, depth - 1)).collect::<Vec<_>>().join(","))
        }
        None => format!("{:?}", module.resolve(node)),
    }
}
