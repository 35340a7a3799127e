//! Loops over all lanes, written so that the host's compiler vectorizes them.
//!
//! Each is a faster way to what [`Operator::evaluate`] gives for one lane, and is tested against that.

use std::array::from_fn;

use super::bits::Function;
use super::executable::Lanewise;
use super::storage::{LANES, Place, Row, Shape, Storage};
use crate::float::{FloatFunction, FloatOperator, Format, mode};
use crate::operator::{Operator, ones};

/// The lanes that meet a condition.
#[inline(always)]
pub(super) fn mask_where(holds: impl Fn(usize) -> bool) -> u64 {
    let mut halves = [0_u32; 2];
    for (half, bits) in halves.iter_mut().enumerate() {
        for lane in 0..32 {
            *bits |= u32::from(holds(32 * half + lane)).wrapping_neg() & BIT[lane];
        }
    }
    u64::from(halves[1]) << 32 | u64::from(halves[0])
}

const BIT: [u32; 32] = {
    let mut bits = [0; 32];
    let mut lane = 0;
    while lane < 32 {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

#[inline(always)]
fn row(value: impl Fn(usize) -> u32) -> Row {
    let mut result = Row::ZERO;
    for lane in 0..LANES {
        result.0[lane] = value(lane);
    }
    result
}

/// `then` on the lanes of `mask`, and `otherwise` on the rest.
#[inline(always)]
pub(super) fn blend(mask: u64, then: &Row, otherwise: &Row) -> Row {
    let mut result = Row::ZERO;
    for (first, bits) in [(0, mask as u32), (32, (mask >> 32) as u32)] {
        for (lane, bit) in (first..).zip(BIT) {
            let chosen = u32::from(bits & bit != 0).wrapping_neg();
            result.0[lane] = then.0[lane] & chosen | otherwise.0[lane] & !chosen;
        }
    }
    result
}

impl Storage {
    /// Copies the values, but not the doubts, of a place into one whose shape has at least as much room.
    #[inline(always)]
    pub(super) fn convert_values(&mut self, to: Place, from: Place) {
        let (at, source) = (to.at(), from.at());
        match (to.shape, from.shape) {
            (Shape::Narrow, Shape::Narrow) => self.rows[at] = self.rows[source],
            (Shape::Wide, Shape::Wide) => self.rows.copy_within(source..source + 2, at),
            (Shape::Narrow, Shape::Mask) => {
                self.rows[at] = blend(self.words[source].value, &Row([1; LANES]), &Row::ZERO)
            }
            _ => {
                let value = self.words[source].value;
                self.rows[at] = Row([value as u32; LANES]);
                if to.shape == Shape::Wide {
                    self.rows[at + 1] = Row([(value >> 32) as u32; LANES]);
                }
            }
        }
    }

    /// Computes the values of a lanewise function. Returns the lanes that it leaves to be computed one by one.
    #[inline(always)]
    pub(super) fn compute(&mut self, lanewise: &Lanewise) -> u64 {
        let &Lanewise { function, to, ref args, .. } = lanewise;
        match function.operator {
            Operator::Select => {
                let mask = self.mask(args[0]).value;
                for half in 0..usize::from(to.width).div_ceil(32) {
                    let (then, otherwise) = (&self.rows[args[1].at() + half], &self.rows[args[2].at() + half]);
                    self.rows[to.at() + half] = blend(mask, then, otherwise);
                }
                0
            }
            Operator::Float(operator) => self.compute_float(operator, to, args),
            _ if to.shape == Shape::Wide || args[0].shape == Shape::Wide => self.compute_wide(function, to, args),
            _ => self.compute_narrow(function, to, args),
        }
    }

    #[inline(always)]
    fn compute_narrow(&mut self, function: Function, to: Place, args: &[Place; 4]) -> u64 {
        // An absent argument names row 0, which is harmless.
        let (a, b) = (&self.rows[args[0].at()].0, &self.rows[args[1].at()].0);
        let (width, source_width) = (u32::from(function.width), u32::from(function.source_width));
        let signed = |bits: u32| (bits << (32 - source_width)) as i32 >> (32 - source_width);
        if to.shape == Shape::Mask {
            self.words[to.at()].value = match function.operator {
                Operator::Equal => mask_where(|i| a[i] == b[i]),
                Operator::Less => mask_where(|i| a[i] < b[i]),
                Operator::LessSigned => mask_where(|i| signed(a[i]) < signed(b[i])),
                Operator::Extract(low) => mask_where(|i| a[i] >> low & 1 != 0),
                _ => return u64::MAX,
            };
            return 0;
        }
        let keep = ones(function.width) as u32;
        self.rows[to.at()] = match function.operator {
            Operator::Not => row(|i| a[i] ^ keep),
            Operator::And => row(|i| a[i] & b[i]),
            Operator::Or => row(|i| a[i] | b[i]),
            Operator::Xor => row(|i| a[i] ^ b[i]),
            Operator::Add => row(|i| a[i].wrapping_add(b[i]) & keep),
            Operator::Subtract => row(|i| a[i].wrapping_sub(b[i]) & keep),
            Operator::Multiply => row(|i| a[i].wrapping_mul(b[i]) & keep),
            Operator::ShiftLeft => row(|i| a[i].unbounded_shl(b[i]) & keep),
            Operator::ShiftRight => row(|i| a[i].unbounded_shr(b[i])),
            Operator::ShiftRightSigned => row(|i| (signed(a[i]) >> b[i].min(31)) as u32 & keep),
            Operator::Extract(low) => row(|i| a[i] >> low & keep),
            Operator::Concat => row(|i| a[i] << (width - source_width) | b[i]),
            Operator::SignExtend => row(|i| signed(a[i]) as u32 & keep),
            _ => return u64::MAX,
        };
        0
    }

    #[inline(always)]
    fn compute_wide(&mut self, function: Function, to: Place, args: &[Place; 4]) -> u64 {
        if function.operator == Operator::Concat && args[1].width == 32 {
            self.rows[to.at()] = self.rows[args[1].at()];
            self.rows[to.at() + 1] = self.rows[args[0].at()];
            return 0;
        }
        let (a, b) = (self.joined(args[0]), self.joined(args[1]));
        let mut result = [0; LANES];
        // With the operator a constant, each loop holds only its own arm of `evaluate`.
        macro_rules! each_lane {
            ($operator:expr) => {
                for lane in 0..LANES {
                    result[lane] = Function { operator: $operator, ..function }.evaluate([a[lane], b[lane], 0, 0]);
                }
            };
        }
        macro_rules! one_of {
            ($($name:ident)*) => {
                match function.operator {
                    $(Operator::$name => each_lane!(Operator::$name),)*
                    Operator::Extract(low) => each_lane!(Operator::Extract(low)),
                    _ => return u64::MAX,
                }
            };
        }
        one_of!(And Or Xor Add Subtract Multiply ShiftLeft ShiftRight Equal Less LessSigned Concat SignExtend);
        if to.shape == Shape::Mask {
            self.words[to.at()].value = mask_where(|i| result[i] != 0);
            return 0;
        }
        self.rows[to.at()] = row(|i| result[i] as u32);
        if to.shape == Shape::Wide {
            self.rows[to.at() + 1] = row(|i| (result[i] >> 32) as u32);
        }
        0
    }

    #[inline(always)]
    fn joined(&self, place: Place) -> [u64; LANES] {
        let low = &self.rows[place.at()].0;
        let high = if place.shape == Shape::Wide { &self.rows[place.at() + 1].0 } else { &Row::ZERO.0 };
        from_fn(|lane| u64::from(high[lane]) << 32 | u64::from(low[lane]))
    }

    /// The host's arithmetic gives the result on lanes where neither a NaN nor a flushed denormal is in play.
    #[inline(always)]
    fn compute_float(&mut self, operator: FloatOperator, to: Place, args: &[Place; 4]) -> u64 {
        use FloatFunction::{Add, Equal, Less, Max, Min, Multiply, MultiplyAdd};
        if !matches!(
            (operator.format, operator.function),
            (Format::F32, Add | Multiply | MultiplyAdd | Min | Max | Less | Equal)
        ) {
            return u64::MAX;
        }
        let sources = operator.source_count();
        let mode_bits = self.words.get(args[sources].at()).map_or(0, |word| word.value);
        if args[sources].shape != Shape::Shared || mode_bits & mode::ROUNDING != 0 {
            return u64::MAX;
        }
        let [a, b, c] = [0, 1, sources - 1].map(|index| &self.rows[args[index].at()].0);
        let float = f32::from_bits;
        // The smallest normal number counts too: rounding may have made it from a denormal.
        let tiny = |bits: u32| (bits & !(1 << 31)).wrapping_sub(1) < f32::MIN_POSITIVE.to_bits();
        let mut left = 0;
        if mode_bits & mode::INPUT_DENORMALS == 0 {
            left = mask_where(|i| tiny(a[i]) | tiny(b[i]) | tiny(c[i]));
        }
        let result = match operator.function {
            Add => row(|i| (float(a[i]) + float(b[i])).to_bits()),
            Multiply => row(|i| (float(a[i]) * float(b[i])).to_bits()),
            MultiplyAdd => row(|i| float(a[i]).mul_add(float(b[i]), float(c[i])).to_bits()),
            Min | Max => {
                left |= mask_where(|i| float(a[i]).is_nan() | float(b[i]).is_nan());
                let takes_smaller = operator.function == Min;
                row(|i| if float(a[i]).total_cmp(&float(b[i])).is_lt() == takes_smaller { a[i] } else { b[i] })
            }
            comparison => {
                self.words[to.at()].value = match comparison {
                    Less => mask_where(|i| float(a[i]) < float(b[i])),
                    _ => mask_where(|i| float(a[i]) == float(b[i])),
                };
                return left;
            }
        };
        left |= match mode_bits & mode::OUTPUT_DENORMALS {
            0 => mask_where(|i| float(result.0[i]).is_nan() | tiny(result.0[i])),
            _ => mask_where(|i| float(result.0[i]).is_nan()),
        };
        self.rows[to.at()] = result;
        left
    }
}
