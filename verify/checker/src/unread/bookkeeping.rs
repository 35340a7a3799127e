//! What register allocation and frame lowering note in the header.
//!
//! These entries may change in those passes, because the programs show all that follows from them: spill slots are
//! registers, the layout of the frame is checked, and which registers are set aside only steers the later passes, whose
//! own proofs show whether they destroy a value.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use gcn_tv_mir::{FrameIndex, Function};
use gcn_tv_semantics::lower::{named_objects, spill_slots};
use rustc_hash::FxHashMap;

use crate::late::Step;

/// The keys that allocation and frame lowering may change, by the start of their path.
const OF_BOTH: [&str; 7] = [
    "frameInfo.isCalleeSavedInfoValid",
    "machineFunctionInfo.hasSpilled",
    "machineFunctionInfo.reserved.",
    "machineFunctionInfo.spillPhysVGPRs",
    "frameInfo.maxAlignment",
    "registers.",
    "noVRegs",
];

/// Those that only frame lowering may.
const OF_FRAMES: [&str; 7] = [
    "frameInfo.stackSize",
    "frameInfo.maxCallFrameSize",
    "frameInfo.savePoint",
    "frameInfo.restorePoint",
    "machineFunctionInfo.scavengeFI",
    "machineFunctionInfo.scratchReservedForDynamicVGPRs",
    "machineFunctionInfo.scratchRSrcReg",
];

pub(super) struct Bookkeeping<'a> {
    functions: [&'a Function; 2],
    step: &'a Step,
    /// By name, the objects whose entries may change in any way.
    free_objects: OnceCell<BTreeSet<String>>,
}

impl<'a> Bookkeeping<'a> {
    pub fn new(functions: [&'a Function; 2], step: &'a Step) -> Self {
        Self { functions, step, free_objects: OnceCell::new() }
    }

    pub fn covers(&self, path: &str) -> bool {
        let (lays_out, is_entry) = (self.step.frame.is_some(), self.functions[0].abi.is_entry);
        let starts = |keys: &[&str]| keys.iter().any(|key| path.starts_with(key));
        match path.rsplit_once('.').filter(|_| path.starts_with("%stack.")) {
            Some((object, key)) => {
                lays_out && key == "offset" || self.free_objects.get_or_init(|| self.find_free()).contains(object)
            }
            // Only a kernel may choose where its descriptor is.
            None if path.ends_with("scratchRSrcReg") && !is_entry => false,
            None => (lays_out || self.step.allocates) && starts(&OF_BOTH) || lays_out && starts(&OF_FRAMES),
        }
    }

    /// Spill slots, and all that frame lowering adds.
    fn find_free(&self) -> BTreeSet<String> {
        let [before, after] = self.functions;
        let slots = self.functions.map(spill_slots);
        let named = self.functions.map(|function| function.insts().flat_map(named_objects).collect::<BTreeSet<_>>());
        let objects =
            self.functions.map(|function| function.frame.iter().map(|it| (it.index, it)).collect::<FxHashMap<_, _>>());
        let is_free = |index: &FrameIndex| {
            let is_slot = |side: usize| {
                let is_idle =
                    |object: &&gcn_tv_mir::FrameObject| object.says("type: spill-slot") && !named[side].contains(index);
                slots[side].contains_key(index) || objects[side].get(index).is_none_or(is_idle)
            };
            let is_laid_out =
                self.step.frame.is_some() && !objects[1].get(index).is_some_and(|it| it.says("type: variable-sized"));
            is_slot(0)
                && (is_laid_out || is_slot(1) && (self.step.allocates || slots.iter().any(|it| it.contains_key(index))))
        };
        before
            .frame
            .iter()
            .chain(&after.frame)
            .map(|object| object.index)
            .filter(is_free)
            .map(|it| it.to_string())
            .collect()
    }
}
