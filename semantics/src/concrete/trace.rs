//! Runs step by step, and shows what each step did.

use std::ops::ControlFlow;

use gcn_tv_mir::BlockId;

use super::bits::Bits;
use super::executable::Operation;
use super::machine::{Exit, Watcher, Wave};
use super::record::{Accessed, Observed, Shown, Site};
use super::storage::{Place, Shape, Storage};
use crate::program::Slot;

/// What one step did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Executed<'a, 'p> {
    /// The instruction.
    pub site: Site,
    /// EXEC after it.
    pub exec: Bits,
    /// The registers that it wrote.
    pub writes: &'a [Written],
    /// Its loads and stores.
    pub accesses: &'a [Accessed],
    /// Its events.
    pub events: &'a [Observed<'p>],
    slots: &'a [Place],
    storage: &'a Storage,
}

impl Executed<'_, '_> {
    /// What a register holds in a lane after the step.
    pub fn register(&self, slot: Slot, lane: usize) -> Bits {
        self.storage.get(self.slots[slot.index()], lane)
    }
}

/// A register that a step wrote.
#[derive(Debug)]
#[non_exhaustive]
pub struct Written {
    /// The register.
    pub slot: Slot,
    /// The lanes that were written; 1 for a scalar register.
    pub lanes: u64,
    /// What it held before the step.
    pub old: Shown,
    /// What it holds after.
    pub new: Shown,
}

impl<'p> Wave<'_, 'p> {
    pub(super) fn trace_block(&mut self, block: BlockId, watch: &mut Watcher<'_, 'p>) -> ControlFlow<Exit> {
        let executable = self.executable;
        let code = &executable.blocks[block.index()];
        for (step, range) in executable.program.blocks[block.index()].iter().zip(&code.steps) {
            let (first_access, first_event) = (self.run.accesses.len(), self.run.events.len());
            let mut writes = Vec::new();
            let exit =
                code.operations[range.clone()].iter().try_for_each(|operation| self.watch(operation, &mut writes));
            watch(&Executed {
                site: step.source,
                exec: self.active(),
                writes: &writes,
                accesses: &self.run.accesses[first_access..],
                events: &self.run.events[first_event..],
                slots: &executable.slots,
                storage: self.storage,
            });
            exit?;
        }
        ControlFlow::Continue(())
    }

    fn watch(&mut self, operation: &Operation<'p>, writes: &mut Vec<Written>) -> ControlFlow<Exit> {
        let (slot, to, lanes) = match *operation {
            Operation::Write { slot, to, lanes, .. } => (slot, to, lanes),
            Operation::Shortcut(_) => return ControlFlow::Continue(()),
            _ => return self.execute(std::slice::from_ref(operation)),
        };
        let lanes = self.storage.mask(lanes).most() & if to.shape == Shape::Shared { 1 } else { self.lanes };
        let old = self.show(to);
        self.execute(std::slice::from_ref(operation))?;
        let new = self.show(to);
        match writes.iter_mut().find(|written| written.slot == slot) {
            Some(written) => (written.lanes, written.new) = (written.lanes | lanes, new),
            None => writes.push(Written { slot, lanes, old, new }),
        }
        ControlFlow::Continue(())
    }
}
