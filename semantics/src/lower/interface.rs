//! What the two functions of a check must agree on to be lowered alike.

use std::cell::Cell;

use gcn_tv_mir::{Function, InstFlags, PhysReg, Reg};

use super::frame::{Frame, Kept};
use super::generic::Reading;

/// What a function is lowered with, beyond its own text.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Interface<'a> {
    /// The registers that it shows where it ends without a return.
    pub results: &'a [Reg],
    /// The dwords that a callee relies on, though no operand lists them: the stack pointer and its like.
    pub ambient: &'a [PhysReg],
    /// The dwords that its caller expects back.
    pub kept: &'a [Kept],
    /// The layout of the frame, if the output has one and the input has not.
    pub frame: Option<&'a Frame>,
    /// Whether `LIFETIME_START` and `LIFETIME_END` are observed.
    pub keeps_lifetimes: bool,
    /// Whether `SIMULATED_TRAP` is the code that it stands for, and not one event.
    pub expands_traps: bool,
    /// Whether it is the output of `si-wqm`, so that nothing will switch EXEC that does not stand in it.
    pub shows_all_modes: bool,
    /// For a run that must hold up as a counterexample, the fast-math flags that leave a result open. Such a run is also
    /// void where it breaks `nnan`, `ninf`, `nsz` or `!range`. No proof may rest on a program that is lowered so.
    pub freedoms: Option<InstFlags>,
    /// Whether a proof may rearrange the arithmetic that has all fast-math flags.
    pub relaxes: bool,
    /// Whether each byte of a plain access is a piece of its own, so that accesses of different widths can be paired.
    pub in_bytes: bool,
    /// Whether an address is as aligned as its memory operand says. Only a proof that checks this claim may rest on it.
    pub trusts_alignment: bool,
    /// Whether constant memory holds no poison. No kernel writes it, so only an initializer can put some there.
    pub trusts_constants: bool,
    /// How generic instructions are read. Without it they have no meaning.
    pub reading: Option<Reading>,
}

/// The input of a check, while its output is lowered. An output's calls, for one, destroy what the input says they do.
///
/// It notes whether anything has asked for it. If nothing has, the output's program is the one that it has as an input.
#[derive(Default)]
pub(super) struct InputOfCheck<'a> {
    function: Option<&'a Function>,
    has_mattered: Cell<bool>,
}

impl<'a> InputOfCheck<'a> {
    pub fn new(function: &'a Function) -> Self {
        Self { function: Some(function), ..Self::default() }
    }

    /// There is none while an input is lowered.
    pub fn get(&self) -> Option<&'a Function> {
        self.has_mattered.set(true);
        self.function
    }

    /// Whether there is one of which something `holds`.
    pub fn is(&self, holds: impl FnOnce(&Function) -> bool) -> bool {
        self.function.is_some_and(holds) && self.get().is_some()
    }

    pub fn has_mattered(&self) -> bool {
        self.has_mattered.get()
    }
}
