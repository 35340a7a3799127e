//! The parts of two functions that their programs say nothing of.
//!
//! A proof about programs covers a function only if all else is the same on both sides, or cannot matter. So whatever
//! differs here stops the proof, unless it is listed as harmless with its reason. Nothing here is a fault for sure, so
//! the verdict is `unproved`.

mod bookkeeping;
mod code;
mod header;
mod reserved;
mod twins;

use gcn_tv_mir::Function;

pub(crate) use self::code::is_relative;
pub(crate) use self::header::settled;
use crate::late::Step;

/// llc's passes whose job is to add what is not modelled, each with what that is. One that adds nothing may be wrong.
const ADDERS: [(&str, &str); 7] = [
    ("si-insert-waitcnts", WAITS),
    ("si-memory-legalizer", FENCES),
    ("post-RA-hazard-rec", WAIT_STATES),
    ("amdgpu-insert-delay-alu", WAIT_STATES),
    ("amdgpu-wait-sgpr-hazards", WAIT_STATES),
    ("si-insert-hard-clauses", WAIT_STATES),
    ("post-ra-hazard-rec", WAIT_STATES),
];

pub(crate) const MISLEADS: &str = "the output may mislead later passes";
const WAITS: &str = "waits are not modelled";
const WAIT_STATES: &str = "wait states are not modelled";
const FENCES: &str = "the waits and cache controls of the memory model are not modelled";
pub(crate) const FRAMES: &str = "the frame has changed in a way that is not modelled";
const LONG_BRANCHES: &str = "the addresses of code are not modelled";

/// A difference that the programs do not show.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    /// Why it stops the proof. The first line names its kind.
    pub reason: String,
    /// Whether the programs may differ because of it, though the output is right.
    pub misleads_runs: bool,
}

impl Change {
    /// A change of which runs see nothing.
    pub fn new(kind: &str, detail: impl std::fmt::Display) -> Self {
        Self { reason: format!("{kind}\n  {detail}"), misleads_runs: false }
    }

    /// A change that makes runs differ, though the output may be right.
    pub fn misleading(kind: &str, detail: impl std::fmt::Display) -> Self {
        Self { misleads_runs: true, ..Self::new(kind, detail) }
    }
}

/// What a run of `passes` leaves unchecked whatever it does.
pub(crate) fn owed_by(passes: &str) -> Option<Change> {
    let (pass, kind) = ADDERS.iter().find(|(name, _)| passes.split(',').any(|pass| pass == *name))?;
    Some(Change::misleading(kind, format!("it is the job of {pass} to add them")))
}

/// The changes outside the code, and with `code_differs` those within it. One that misleads runs comes first.
pub(crate) fn change(before: &Function, after: &Function, code_differs: bool, step: &Step) -> Option<Change> {
    let mut changes = header::changes(before, after, code_differs, step);
    if code_differs {
        changes.extend(code::changes(before, after, step));
    }
    changes.extend(code_differs.then(|| reserved::change(before, after)).flatten());
    changes.extend(code_differs.then(|| twins::change(before, after)).flatten());
    changes.into_iter().min_by_key(|change| !change.misleads_runs)
}

/// Whether the output may reach one frame object from another's address, which runs would place elsewhere.
pub(crate) fn joins_frame_objects(before: &Function, after: &Function) -> bool {
    !after.frame.is_empty() && after.entries_beside(before).keys().any(|path| path.ends_with(".local-offset"))
}

/// Whether no instruction names a virtual register.
pub(crate) fn is_allocated(function: &Function) -> bool {
    function.insts().flat_map(|inst| inst.regs()).all(|operand| operand.reg.as_virtual().is_none())
}
