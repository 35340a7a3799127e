//! The meaning of generic machine instructions, and so of the LLVM IR that is [translated](crate::translate) to them.
//!
//! A generic register has a value for each lane, unless it is in the bank `sgpr`. Its elements lie side by side.
//!
//! The language leaves much open: poison, undefined behaviour, whether a product is fused. No one program serves every
//! use of that, so a function is lowered under a [`Reading`].

mod division;
mod elements;
mod expansions;
mod float;
mod forms;
mod freedom;
mod integer;
mod lanes;
mod long_division;
mod promises;
mod vectors;
mod wide;

use gcn_tv_mir::Operand;

pub(super) use self::elements::{Element, Registers};
pub(super) use self::float::format_of;
pub(super) use self::wide::Wide;
use super::context::Context;
use super::memory;
use crate::program::{Class, EventKind, Field, Nature, Signature};

/// What becomes of all that generic code leaves open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// It does what llc would most likely make it do. Poison is the value without the flags.
    Usual,
    /// For the output in a run: poison is garbage.
    Spoilt,
    /// For a run that is shown: poison is unknown, and undefined behaviour is a flaw.
    Strict,
    /// For the input of a counterexample: as above, and every floating-point result that LLVM may change is unknown.
    Freest,
    /// For the input of a proof about machine code, which chooses among the results that are allowed.
    Chosen,
    /// The same, and it may also choose any value for poison.
    ChosenWithPoison,
    /// For both sides of a proof. Poison is followed exactly, and undefined behaviour is a promise.
    Compared,
}

impl Reading {
    /// Whether poison shows in the bits of a value. A run then knows it by their being unknown.
    fn spoils_bits(self) -> bool {
        matches!(self, Self::Spoilt | Self::Strict | Self::Freest)
    }

    /// Whether each element has a bit of its own that says whether it is poison.
    pub(super) fn keeps_poison_apart(self) -> bool {
        matches!(self, Self::ChosenWithPoison | Self::Compared)
    }

    pub(super) fn chooses(self) -> bool {
        matches!(self, Self::Chosen | Self::ChosenWithPoison)
    }

    /// Whether a run is void where it does what LLVM may take never to happen.
    pub(super) fn is_strict(self) -> bool {
        matches!(self, Self::Strict | Self::Freest)
    }
}

/// Lowers a generic instruction, or a copy to or from a generic register.
pub(super) fn lower(cx: Context) -> Option<()> {
    cx.lowering.interface.reading?;
    cx.lowering.step.has_claimed.set(true);
    if cx.inst.opcode.name == "COPY" {
        return cx.copy_generic();
    }
    let name = cx.inst.opcode.name.strip_prefix("G_")?;
    if crate::translate::intrinsic_name(cx.inst).is_some() {
        return unknown_intrinsic(cx, name);
    }
    let families = [integer::lower, float::lower, vectors::lower, promises::lower, lanes::lower, memory::generic];
    families.iter().find_map(|lower| lower(cx, name))
}

/// An intrinsic or inline assembly of which only the operands are known, and what its attributes rule out.
fn unknown_intrinsic(cx: Context, kind: &str) -> Option<()> {
    let (mut fields, mut args) = (Vec::new(), Vec::new());
    for (index, operand) in cx.inst.operands.iter().enumerate().skip(cx.result_count()) {
        match operand {
            Operand::Reg(_) => args.extend(cx.observed(index)?.dwords()),
            other => fields.push(cx.spelled(other)),
        }
    }
    let results = if kind.ends_with("W_SIDE_EFFECTS") {
        let signature = Signature { fields, ..Signature::new(Class::Unknown, "call") };
        cx.event(signature, &args, cx.active(), EventKind::Synchronizing, Nature::Unmodelled)
    } else {
        let name = fields.iter().map(Field::to_string).collect::<Vec<_>>().join(" ");
        args.push(cx.lane());
        cx.core(&name, &args, kind.ends_with("CONVERGENT").then(|| cx.active()), Nature::Unmodelled)
    };
    let mut numbers = 0..;
    for index in 0..cx.result_count() {
        let size = cx.type_at(index)?.size();
        let dwords = numbers.by_ref().take(size.div_ceil(32) as usize).map(|number| results.get(number, 32));
        cx.write_foreign(index, Wide::join(dwords).low(size), "a result")?;
    }
    Some(())
}
