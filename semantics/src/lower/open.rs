//! Values that the sources leave open.
//!
//! Where the manuals, LLVM and Mesa disagree or are silent, a proof must hold for every answer, and a difference that
//! rests on one answer is no counterexample.

use super::bits::Bits;
use super::context::Context;
use crate::model::Model;
use crate::program::Nature;

impl<'a> Context<'a> {
    /// Whether a statement about the hardware is true. It is the same throughout both functions.
    pub(super) fn perhaps(self, statement: &str) -> Bits<'a> {
        self.core(statement, &[], None, Nature::Modelled(Model::Likely)).get(0, 1)
    }

    /// `known`, but `when` set some function of `args` that no source describes.
    pub(super) fn unless_open(self, when: Bits<'a>, name: &str, args: &[Bits<'a>], known: Bits<'a>) -> Bits<'a> {
        match when.as_constant() {
            Some(0) => known,
            _ => when.select(self.core(name, args, None, Nature::Unmodelled).get(0, known.width), known),
        }
    }
}
