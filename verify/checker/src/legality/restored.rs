//! The callee-saved registers that a return reads for the caller, though it lists none of them.

use std::collections::BTreeSet;

use gcn_tv_mir::{Function, Inst, PhysReg};

use crate::late::is_callee_saved;
use crate::lowering::written_dwords;

/// Those that earlier passes have restored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Restored {
    #[default]
    None,
    Scalars,
    All,
}

/// The dwords that a function names and its returns read, if passes have restored those of `so_far`, and those of
/// `next` are about to be. The ones that it never writes need no pass for that.
pub(super) fn read_by_caller(function: &Function, so_far: Restored, next: Restored) -> BTreeSet<PhysReg> {
    let is_expanded = function.insts().any(|inst| inst.opcode.name == "S_SETPC_B64_return");
    let (so_far, next) = if is_expanded { (Restored::All, Restored::All) } else { (so_far, next) };
    if function.abi.is_entry || next == Restored::None {
        return BTreeSet::new();
    }
    let written = written_dwords(function);
    let is_read = |dword: &PhysReg| {
        let needs = if dword.is_vector() { Restored::All } else { Restored::Scalars };
        needs <= if written.contains(dword) { so_far } else { next } && is_callee_saved(function, *dword)
    };
    let operands = function.insts().flat_map(Inst::regs).filter(|it| it.is_def() || !it.is_undef());
    let named: BTreeSet<_> = operands.filter_map(|it| it.reg.as_physical()).flat_map(PhysReg::dwords).collect();
    named.into_iter().filter(is_read).collect()
}
