//! Operations on registers and lanes, each with the unknown bits of its result.

use super::bits::{Bits, Function, free_nan_bits};
use super::executable::Lanewise;
use super::kernels::blend;
use super::storage::{Doubt, LANES, Place, Shape, Storage, lanes_of};
use crate::operator::{Operator, ones};

impl Storage {
    /// Copies a value into a place whose shape has at least as much room.
    #[inline(always)]
    pub(super) fn convert(&mut self, to: Place, from: Place) {
        match to.shape {
            Shape::Shared => self.words[to.at()] = self.get(from, 0),
            Shape::Mask => self.words[to.at()] = self.mask(from),
            Shape::Narrow | Shape::Wide => {
                self.convert_values(to, from);
                let doubt = self.doubt(from);
                self.set_doubt(to, doubt.all);
                if doubt.some != doubt.all {
                    self.copy_each(to, from, doubt.some & !doubt.all);
                }
            }
        }
    }

    #[inline(never)]
    fn copy_each(&mut self, to: Place, from: Place, lanes: u64) {
        for lane in lanes_of(lanes) {
            self.set(to, lane, self.get(from, lane));
        }
    }

    /// Sets a register on `lanes`, from a place of its own shape.
    #[inline(always)]
    pub(super) fn write(&mut self, to: Place, from: Place, lanes: Place) {
        let (at, source, lanes) = (to.at(), from.at(), self.mask(lanes));
        if to.shape == Shape::Shared {
            self.words[at] = lanes.select(self.words[source], self.words[at]);
            return;
        }
        self.rows[at] = match lanes.value {
            u64::MAX => self.rows[source],
            mask => blend(mask, &self.rows[source], &self.rows[at]),
        };
        let (old, new) = (self.doubts[at], self.doubts[source]);
        let merge = |old: u64, new: u64| old & !lanes.value | new & lanes.value | lanes.unknown;
        let partly_known = new.some & !new.all & lanes.least();
        if partly_known != 0 {
            self.copy_each(to, from, partly_known);
        }
        self.doubts[at] = Doubt { some: merge(old.some, new.some), all: merge(old.all, new.all) };
    }

    /// Applies a function to the `needed` lanes. With `free_nans`, the NaNs that it makes have unknown bits.
    #[inline(always)]
    pub(super) fn lanewise(&mut self, lanewise: &Lanewise, needed: u64, free_nans: bool) {
        let mut left = self.compute(lanewise);
        let [a, b, c, d] = lanewise.args;
        let doubted = self.doubt(a).some | self.doubt(b).some | self.doubt(c).some | self.doubt(d).some;
        self.set_doubt(lanewise.to, doubted);
        if doubted & needed != 0 {
            left |= doubted & !self.hopeless(lanewise);
        }
        if left & needed != 0 {
            self.apply_each(lanewise, left & needed, free_nans);
        }
    }

    /// Lanes where it is not worth asking what is known of the result.
    #[inline(never)]
    fn hopeless(&self, lanewise: &Lanewise) -> u64 {
        let [a, b, c, d] = lanewise.args.map(|arg| self.doubt(arg).all);
        match lanewise.function.operator {
            _ if lanewise.function.is_strict() => a | b | c | d,
            Operator::Select => b & c,
            Operator::And | Operator::Or | Operator::Concat => a & b,
            Operator::ShiftLeft | Operator::ShiftRight | Operator::ShiftRightSigned => b,
            _ => a & b,
        }
    }

    #[inline(never)]
    fn apply_each(&mut self, lanewise: &Lanewise, lanes: u64, free_nans: bool) {
        let [a, b, c, d] = lanewise.args;
        for lane in lanes_of(lanes) {
            // Not `array::map`, which is left out of line.
            let args = [self.get(a, lane), self.get(b, lane), self.get(c, lane), self.get(d, lane)];
            let result = apply(lanewise.function, args, free_nans);
            self.set(lanewise.to, lane, result);
        }
    }

    /// Applies a function of conditions to all lanes at once.
    #[inline]
    pub(super) fn logic(&mut self, function: Function, to: Place, args: [Place; 3]) {
        let [a, b, c] = args.map(|arg| self.mask(arg));
        let (clear, set) = (Bits::known(0), Bits::known(u64::MAX));
        self.words[to.at()] = match function.operator {
            Operator::And => a.select(b, clear),
            Operator::Or => a.select(set, b),
            Operator::Not => a.select(clear, set),
            Operator::Select => a.select(b, c),
            _ => {
                let entry = |a, b| Bits::known(function.evaluate([a, b, 0, 0])).spread();
                a.select(b.select(entry(1, 1), entry(1, 0)), b.select(entry(0, 1), entry(0, 0)))
            }
        };
    }

    /// The mask that two 32-bit halves make in a wave with these lanes.
    #[inline]
    pub(super) fn join(&self, [low, high]: [Place; 2], wave: u64) -> Bits {
        self.words[high.at()].map(|bits| bits << 32).merge(self.words[low.at()], ones(32)).map(|bits| bits & wave)
    }

    pub(super) fn at_lane(&mut self, to: Place, value: Place, index: Place, wave: u64) {
        for lane in lanes_of(if to.shape == Shape::Shared { 1 } else { wave }) {
            let index = self.get(index, lane);
            let mut result = self.get(value, index.value as usize % LANES);
            if index.unknown != 0 && value.shape != Shape::Shared {
                result.unknown = ones(to.width);
            }
            self.set(to, lane, result);
        }
    }
}

/// Applies a function to one lane's values.
#[inline]
pub(super) fn apply(function: Function, args: [Bits; 4], free_nans: bool) -> Bits {
    let mut result = function.apply(args);
    if free_nans && let Some(format) = function.result_format() {
        result.unknown |= free_nan_bits(format, result.value);
    }
    result
}
