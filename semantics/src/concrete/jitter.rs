//! Rounds floating-point results a little wrongly, to show how far rounding can move what a function computes.
//!
//! The error is a function of the result, so equal results stay equal. A result with few digits is likely to be exact, and
//! is left alone; so are zeros and infinities.

use super::input::mix;
use super::machine::Wave;
use super::storage::{Place, Shape, lanes_of};
use crate::float::{FloatFunction, Format};
use crate::model::{Approximation, Exact, Model};
use crate::operator::{Operator, ones};
use crate::program::{Nature, Op, Program};

/// The format of an operator's result, if it is rounded.
pub(super) fn rounded_format(operator: Operator) -> Option<Format> {
    use FloatFunction::{Add, Convert, Multiply, MultiplyAdd};
    let Operator::Float(operator) = operator else { return None };
    match operator.function {
        Add | Multiply | MultiplyAdd => Some(operator.format),
        Convert(format) if format.width() < operator.format.width() => Some(format),
        _ => None,
    }
}

/// The same for a model. A compiler leaves a matrix product as it is.
pub(super) fn rounded_by(model: Model) -> Option<Format> {
    match model {
        Model::Approximate(Approximation::DivisionScale, _) => None,
        Model::Approximate(_, format) | Model::Exact(Exact::Quotient | Exact::Root, format) => Some(format),
        _ => None,
    }
}

/// Whether a program has results that are rounded.
pub fn rounds(program: &Program) -> bool {
    program.blocks.iter().flatten().flat_map(|step| &step.nodes).any(|node| match &node.op {
        Op::Apply(operator, _) => rounded_format(*operator).is_some(),
        Op::Core(core) => matches!(core.nature, Nature::Modelled(model) if rounded_by(model).is_some()),
        _ => false,
    })
}

impl Wave<'_, '_> {
    /// Changes the last bits of a result, if the settings ask for it.
    #[inline(always)]
    pub(super) fn jitter(&mut self, place: Place, format: impl FnOnce() -> Option<Format>) {
        if let Some(seed) = self.settings.jitter
            && let Some(format) = format()
        {
            self.spoil(place, format, seed);
        }
    }

    fn spoil(&mut self, place: Place, format: Format, seed: u64) {
        // Approximations of wide numbers may be several places off.
        let (digits, spoilt) = (ones(format.fraction_width().min(16)), if format.width() == 16 { 1 } else { 31 });
        for lane in lanes_of(if place.shape == Shape::Shared { 1 } else { self.lanes }) {
            let mut bits = self.storage.get(place, lane);
            if bits.value & digits != 0 {
                bits.value ^= mix(seed, bits.value) & spoilt;
                self.storage.set(place, lane, bits);
            }
        }
    }
}
