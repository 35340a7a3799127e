//! All that a function says outside its instructions, as entries that can be compared.
//!
//! The structures are taken apart without `..`, so a new field does not compile until it has a place here. An entry
//! that has llc's default is left out, so a function as a person writes it has the entries of its print by llc.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::function::VRegDetails;
use crate::source::{Header, Source};
use crate::spelling::mode_keys;
use crate::yaml::{Node, Value};
use crate::{Abi, Block, FrameObject, Function, PhysReg, VRegInfo};

/// Values by their path, such as `frameInfo.stackSize` or `%stack.0.size`.
pub type Entries = BTreeMap<String, String>;

/// The defaults other than `false`, 0 and nothing, by the last part of their path.
const DEFAULTS: [(&str, &str); 8] = [
    ("maxCallFrameSize", "4294967295"),
    ("dynLDSAlign", "1"),
    ("returnsVoid", "true"),
    ("maxMemoryClusterDWords", "8"),
    ("maxKernArgAlign", "1"),
    ("type", "default"),
    ("stack-id", "default"),
    ("callee-saved-restored", "true"),
];

/// The keys of `machineFunctionInfo` that are read into fields, which may have changed since.
const READ_KEYS: [&str; 10] = [
    "isEntryFunction",
    "ldsSize",
    "scratchRSrcReg",
    "stackPtrOffsetReg",
    "frameOffsetReg",
    "sgprForEXECCopy",
    "longBranchReservedReg",
    "vgprForAGPRCopy",
    "wwmReservedRegs",
    "mode",
];

impl Function {
    /// Its entries. Those that were kept as text are left out if `other` has the very same text.
    #[doc(hidden)]
    pub fn entries_beside(&self, other: &Self) -> Entries {
        let Self {
            name: _,
            target,
            dialect: _,
            mode,
            tracks_liveness,
            is_ssa: _,
            vregs,
            frame,
            blocks,
            layout: _,
            abi,
            arguments,
            next_vreg_number: _,
            next_block_number: _,
            source: Source { ir: _, definition: _, header },
        } = self;
        let mut entries = Entries::new();
        let mut add = |path: &str, value: &dyn ToString| _ = entries.insert(path.into(), value.to_string());
        add("target", &format!("{} {target}", target.triple()));
        add("tracksRegLiveness", tracks_liveness);
        for (key, bit) in mode_keys(&mut { *mode }) {
            add(&format!("machineFunctionInfo.mode.{key}"), bit);
        }
        for (register, _) in arguments {
            add(&format!("liveins.{register}"), &true);
        }
        list_abi(abi, &mut entries);
        vregs.iter().for_each(|info| list_register(info, &mut entries));
        frame.iter().for_each(|object| list_object(object, &mut entries));
        blocks.iter().for_each(|block| list_block(block, &mut entries));
        if !Arc::ptr_eq(header, &other.source.header) && header.text != other.source.header.text {
            entries.extend(self.header_entries().clone());
        }
        entries
    }

    /// What its header says at a path, unless that is the default.
    #[doc(hidden)]
    pub fn header_entry(&self, path: &str) -> Option<String> {
        self.header_entries().get(path).cloned()
    }

    /// All that its header says beyond the defaults, by path.
    #[doc(hidden)]
    pub fn header_entries(&self) -> &Entries {
        // The nodes of `metadata` are in the text too.
        let Header { text, sections: _, mode: _, abi: _, no_phis: _, metadata: _, entries } = &*self.source.header;
        entries.get_or_init(|| {
            let mut entries = Entries::new();
            list_text("", text, &mut entries);
            entries
        })
    }
}

impl Block {
    /// The parts of its live-in registers that are live, which lane masks may narrow to 16 bits.
    #[doc(hidden)]
    pub fn live_parts(&self) -> Vec<PhysReg> {
        let parts = |&register: &PhysReg| -> Vec<PhysReg> {
            let masks = self.live_in_masks.iter().filter(|(other, _)| *other == register).map(|&(_, mask)| mask);
            let listed = self.live_ins.iter().filter(|&&other| other == register).count();
            let Some(mask) = masks.clone().reduce(|a, b| a | b).filter(|_| masks.count() == listed) else {
                return vec![register];
            };
            // A mask has two bits for each dword, of which LLVM sets either one for a half or both.
            let is_live = |half: &u16| mask >> (half & !1).min(62) & 3 != 0;
            (0..register.halves)
                .filter(is_live)
                .map(|half| PhysReg { first: register.first + half, halves: 1, ..register })
                .collect()
        };
        self.live_ins.iter().flat_map(parts).collect()
    }
}

fn list_abi(abi: &Abi, entries: &mut Entries) {
    let Abi {
        convention,
        is_entry,
        scratch_resource,
        stack_pointer,
        frame_pointer,
        kernel_arguments,
        lds_size,
        set_aside,
    } = abi;
    let mut add = |key: &str, value: String| _ = entries.insert(format!("machineFunctionInfo.{key}"), value);
    add("convention", format!("{convention:?}"));
    add("isEntryFunction", is_entry.to_string());
    add("scratchRSrcReg", scratch_resource.to_string());
    add("stackPtrOffsetReg", stack_pointer.to_string());
    add("frameOffsetReg", frame_pointer.to_string());
    add("ldsSize", lds_size.to_string());
    kernel_arguments.iter().for_each(|register| add("argumentInfo.kernargSegmentPtr.reg", register.to_string()));
    set_aside.iter().for_each(|register| add(&format!("reserved.{register}"), true.to_string()));
}

fn list_register(info: &VRegInfo, entries: &mut Entries) {
    let VRegInfo { label, class: _, is_listed: _, details } = info;
    // A register without a class has no meaning, and a hint binds no allocator.
    let Some(VRegDetails { bank: _, ty: _, preferred: _, flags, other_keys }) = details.as_deref() else { return };
    entries.extend(flags.iter().map(|flag| (format!("registers.{label}.{flag}"), true.to_string())));
    entries.extend(other_keys.iter().map(|(key, value)| (format!("registers.{label}.{key}"), value.clone())));
}

fn list_object(object: &FrameObject, entries: &mut Entries) {
    let FrameObject { index, size, alignment, offset, name, other_keys } = object;
    let mut add = |key: &str, value: String| _ = entries.insert(format!("{index}.{key}"), value);
    add("size", size.to_string());
    add("alignment", alignment.to_string());
    add("offset", offset.to_string());
    name.iter().for_each(|name| add("name", name.to_string()));
    list_text(&index.to_string(), &format!("{{ {} }}", other_keys.trim_start_matches(',')), entries);
}

impl Block {
    /// What its label says in parentheses, such as `align 16`.
    #[doc(hidden)]
    pub fn attributes(&self) -> impl Iterator<Item = &str> {
        let list = self.label_suffix.as_deref().and_then(|suffix| suffix.rsplit_once(" (").or(suffix.split_once('(')));
        list.into_iter().flat_map(|(_, list)| list.trim_end().trim_end_matches(')').split(',')).map(str::trim)
    }
}

/// The name of a block in the IR, its alignment and the probabilities of its edges steer only the layout.
fn list_block(block: &Block, entries: &mut Entries) {
    let Block {
        number,
        successors: _,
        live_ins: _,
        insts: _,
        label_suffix: _,
        successors_are_implied: _,
        live_in_masks: _,
    } = block;
    for attribute in block.attributes() {
        if !attribute.starts_with("%ir-block.") && !attribute.starts_with("align ") {
            entries.insert(format!("bb.{number}.{attribute}"), true.to_string());
        }
    }
}

fn list_text(path: &str, text: &str, entries: &mut Entries) {
    match Node::parse(text) {
        Ok(node) => list_node(path, &node, entries),
        Err(_) => _ = entries.insert(format!("{path} (not YAML)"), text.into()),
    }
}

fn list_node(path: &str, node: &Node, entries: &mut Entries) {
    let value = match &node.value {
        Value::Mapping(members) => {
            for (key, member) in members {
                if path != "machineFunctionInfo" || !READ_KEYS.contains(&&**key) {
                    list_node(format!("{path}.{key}").trim_start_matches('.'), member, entries);
                }
            }
            return;
        }
        Value::Sequence(items) if items.is_empty() => return,
        Value::Sequence(_) => node.to_string(),
        Value::Scalar(text) => text.to_string(),
    };
    let key = path.rsplit('.').next().unwrap_or(path);
    let is_default = match DEFAULTS.iter().find(|(known, _)| *known == key) {
        Some((_, default)) => value == *default,
        // An object may well lie at the start of the local block.
        None => matches!(&*value, "" | "false" | "$noreg") || value == "0" && key != "local-offset",
    };
    if !is_default {
        entries.insert(path.into(), value);
    }
}
