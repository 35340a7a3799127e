//! The header, the frame objects and the IR.

use std::collections::BTreeSet;

use gcn_tv_mir::{
    Abi, CallingConvention, Entries, FrameIndex, FrameObject, Function, Likeness, MemOperand, MetadataId, Operand,
    PhysReg, Pointee,
};

use super::bookkeeping::Bookkeeping;
use super::{Change, FRAMES, is_allocated};
use crate::late::Step;

/// The keys that may change, by the start of their path, each under its reason.
const HARMLESS: [&str; 13] = [
    // They steer speed alone.
    "alignment",
    "machineFunctionInfo.occupancy",
    "machineFunctionInfo.memoryBound",
    "machineFunctionInfo.waveLimiter",
    "machineFunctionInfo.maxMemoryClusterDWords",
    // They serve debuggers.
    "debugInstrRef",
    "tracksDebugUserValues",
    "debugValueSubstitutions",
    "callSites",
    "entry_values",
    // They speak to llc's verifier, or llc works them out from the code when it reads it.
    "failsVerification",
    "hasFakeUses",
    // Memory operands are compared with the nodes that they name.
    "machineMetadataNodes",
];

/// What may become true: it only makes the prologue more careful.
const MAY_BE_SET: [&str; 2] = ["frameInfo.adjustsStack", "frameInfo.hasCalls"];

/// Where every function that is no kernel finds its hidden arguments. llc lists them even if its input does not.
const FIXED_ARGUMENTS: [(&str, &str); 15] = [
    ("privateSegmentBuffer.reg", "$sgpr0_sgpr1_sgpr2_sgpr3"),
    ("dispatchPtr.reg", "$sgpr4_sgpr5"),
    ("queuePtr.reg", "$sgpr6_sgpr7"),
    ("implicitArgPtr.reg", "$sgpr8_sgpr9"),
    ("dispatchID.reg", "$sgpr10_sgpr11"),
    ("workGroupIDX.reg", "$sgpr12"),
    ("workGroupIDY.reg", "$sgpr13"),
    ("workGroupIDZ.reg", "$sgpr14"),
    ("LDSKernelId.reg", "$sgpr15"),
    ("workItemIDX.reg", "$vgpr31"),
    ("workItemIDY.reg", "$vgpr31"),
    ("workItemIDZ.reg", "$vgpr31"),
    ("workItemIDX.mask", "1023"),
    ("workItemIDY.mask", "1047552"),
    ("workItemIDZ.mask", "1072693248"),
];

/// The input with the registers that the output has chosen for its placeholders, if it has, as `finalize-isel` does.
pub(crate) fn settled(before: &Function, after: &Function) -> Option<Function> {
    let (open, chosen) = (&before.abi, &after.abi);
    let mut abi: Abi = open.clone();
    if open.scratch_resource == PhysReg::PRIVATE_RSRC {
        abi.scratch_resource = chosen.scratch_resource;
    }
    for (place, choice, placeholder, usual) in [
        (&mut abi.stack_pointer, chosen.stack_pointer, PhysReg::STACK_POINTER, PhysReg::ABI_STACK_POINTER),
        (&mut abi.frame_pointer, chosen.frame_pointer, PhysReg::FRAME_POINTER, PhysReg::ABI_FRAME_POINTER),
    ] {
        if *place == placeholder && choice == usual {
            *place = choice;
        }
    }
    (abi != *open).then(|| {
        let mut settled = before.clone();
        settled.settle_abi(&abi);
        settled
    })
}

pub(super) fn changes(before: &Function, after: &Function, code_differs: bool, step: &Step) -> Vec<Change> {
    // Most runs of a pass change nothing.
    if std::ptr::eq(before, after) {
        return ir_change(before, after, code_differs).into_iter().collect();
    }
    let sides = Sides { before, after, old: before.entries_beside(after), new: after.entries_beside(before) };
    let paths: BTreeSet<&String> = sides.old.keys().chain(sides.new.keys()).collect();
    let differing = paths.into_iter().filter(|&path| sides.old.get(path) != sides.new.get(path));
    let bookkeeping = Bookkeeping::new([before, after], step);
    let change = |path: &String| {
        let [old, new] = [&sides.old, &sides.new].map(|entries| entries.get(path).map_or("unset", String::as_str));
        let detail = format!("`{path}` is {old} in the input and {new} in the output");
        match path.starts_with('%') || path.starts_with("frameInfo.") {
            true => Change::misleading(FRAMES, detail),
            false => Change::new("the header has changed in what is not modelled", detail),
        }
    };
    differing
        .filter(|path| !bookkeeping.covers(path) && !sides.is_harmless(path))
        .map(change)
        .chain(ir_change(before, after, code_differs))
        .collect()
}

struct Sides<'a> {
    before: &'a Function,
    after: &'a Function,
    old: Entries,
    new: Entries,
}

impl Sides<'_> {
    fn is_harmless(&self, path: &str) -> bool {
        let (old, new) = (self.old.get(path), self.new.get(path));
        let number = |value: Option<&String>| value.and_then(|value| value.parse::<u64>().ok()).unwrap_or(0);
        if let Some(argument) = path.strip_prefix("machineFunctionInfo.argumentInfo.") {
            let is_called = self.before.abi.convention == CallingConvention::Callable;
            let is_fixed = |value: &String| FIXED_ARGUMENTS.contains(&(argument, value));
            return is_called && old.xor(new).is_some_and(is_fixed);
        }
        if let Some(register) = path.strip_prefix("machineFunctionInfo.reserved.$").and_then(PhysReg::named) {
            // A register that the input does not name may be set aside, as a temporary or for later passes.
            let names = |function: &Function| {
                let mut operands = function.insts().flat_map(|inst| inst.regs());
                operands.any(|operand| operand.reg.as_physical().is_some_and(|other| other.overlaps(register)))
            };
            return old.is_none() && !names(self.before) && (!names(self.after) || is_allocated(self.before));
        }
        if let Some(object) = self.before.frame.iter().find(|it| path.starts_with(&format!("{}.", it.index))) {
            let is_gone = self.after.frame_object(object.index).is_none();
            let has_effect = object.index.fixed || object.says("type: variable-sized");
            return is_gone && !has_effect && !is_named(self.before, object.index)
                || path.contains(".debug-info-")
                || path.ends_with(".local-offset") && old.is_none() && self.local_block_is_sound();
        }
        match path {
            // With it, the output's claims about liveness are checked.
            "tracksRegLiveness" => self.after.tracks_liveness,
            "frameInfo.localFrameSize" => old.is_none() && self.local_block_is_sound(),
            // llc raises it to that of the objects when it reads a function.
            "frameInfo.maxAlignment" => {
                let implied = self.before.frame.iter().map(|object| object.alignment).fold(1, u64::max);
                number(old).max(implied) == number(new).max(implied)
            }
            // A further live-in keeps a register for longer.
            _ if path.starts_with("liveins.") || MAY_BE_SET.contains(&path) => old.is_none(),
            _ => HARMLESS.iter().any(|start| path.starts_with(start)),
        }
    }

    /// Whether the objects that `localstackalloc` has placed are aligned, apart, and within their block.
    fn local_block_is_sound(&self) -> bool {
        let number = |path: String| self.new.get(&path).and_then(|value| value.parse::<u64>().ok());
        let placed = |object: &FrameObject| {
            let path = format!("{}.local-offset", object.index);
            self.new.contains_key(&path).then(|| (number(path), object.size, object.alignment))
        };
        let mut objects: Vec<_> = self.after.frame.iter().filter_map(placed).collect();
        objects.sort_unstable();
        let end = objects.into_iter().try_fold(0, |end, (start, size, alignment)| {
            start.filter(|&start| start >= end && start.is_multiple_of(alignment))?.checked_add(size)
        });
        end.is_some_and(|end| end <= number("frameInfo.localFrameSize".into()).unwrap_or(0))
    }
}

fn is_named(function: &Function, index: FrameIndex) -> bool {
    function.insts().any(|inst| {
        inst.operands.contains(&Operand::Frame(index))
            || inst.memory.iter().any(|it| it.pointee == Pointee::Frame(index))
    })
}

/// Later passes read the IR through the module's flags, the function's attributes, its symbols and its memory operands.
/// Alias analysis also looks at what else the function does with a pointer.
fn ir_change(before: &Function, after: &Function, code_differs: bool) -> Option<Change> {
    let mut likeness = Likeness::new(before, after);
    if likeness.is_verbatim() {
        return None;
    }
    let change = |detail: String| Change::new("the IR has changed", detail);
    if !likeness.of_signatures() {
        return Some(change("the function has other parameters or attributes".into()));
    }
    if !likeness.of_bodies() {
        return Some(change("the function has other instructions".into()));
    }
    if !likeness.of_global("!llvm.module.flags") {
        return Some(change("the module has other flags".into()));
    }
    for tag in after.insts().flat_map(|inst| inst.tags()) {
        let node = tag.rsplit_once(" !").and_then(|(_, number)| number.parse().ok()).map(MetadataId);
        if node.is_some_and(|node| !likeness.of_nodes(node, node)) {
            return Some(change(format!("the node of `{tag}` is defined otherwise")));
        }
    }
    // A proof compares the nodes of memory operands. Code that is the same gets no proof.
    let nodes = |it: &MemOperand| [it.tbaa, it.alias_scope, it.noalias, it.range, it.noalias_address_space];
    let mut named = after.insts().flat_map(|inst| &inst.memory).flat_map(nodes).flatten();
    if !code_differs && let Some(node) = named.find(|&node| !likeness.of_nodes(node, node)) {
        return Some(change(format!("`!{}` is defined otherwise", node.0)));
    }
    for inst in after.insts() {
        for operand in &inst.operands {
            if let Operand::Symbol(symbol) = operand
                && symbol.name.starts_with('@')
                && !likeness.of_global(&symbol.name)
            {
                return Some(change(format!("`{}` is defined otherwise", symbol.name)));
            }
        }
        if !inst.memory.iter().all(|operand| likeness.of_pointee(&operand.pointee)) {
            return Some(change(format!("a pointer is computed otherwise, in `{}`", after.show(inst))));
        }
    }
    None
}
