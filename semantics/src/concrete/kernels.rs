//! Loops over all lanes, written so that the host's compiler vectorizes them.
//!
//! Each is a faster way to what [`Operator::evaluate`] gives for one lane, and is tested against that.

use std::array::from_fn;

use super::bits::Function;
use super::executable::{Kernel, Lanewise, Shortcut};
use super::storage::{LANES, Place, Row, Shape, Storage};
use crate::float::{FloatFunction, FloatOperator, Format, mode};
use crate::operator::{Operator, ones};

/// The lanes that meet a condition.
#[inline(always)]
pub(super) fn mask_where(holds: impl Fn(usize) -> bool) -> u64 {
    let mut halves = [0_u32; 2];
    for (half, bits) in halves.iter_mut().enumerate() {
        for (lane, bit) in BIT.iter().enumerate() {
            *bits |= u32::from(holds(32 * half + lane)).wrapping_neg() & bit;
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
        let signed = |bits| signed(bits, function.source_width);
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
        let Some(result) = integer_row(function, a, b) else { return u64::MAX };
        self.rows[to.at()] = result;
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

    #[inline(always)]
    fn compute_float(&mut self, operator: FloatOperator, to: Place, args: &[Place; 4]) -> u64 {
        let count = operator.source_count();
        if operator.format != Format::F32
            || operator.float_source_count() != count
            || args[count].shape != Shape::Shared
        {
            return u64::MAX;
        }
        let mode = self.words[args[count].at()].value;
        let sources = [0, 1.min(count - 1), count - 1].map(|index| &self.rows[args[index].at()].0);
        let [a, b, c] = sources;
        let flushed = match mode & mode::INPUT_DENORMALS {
            0 => mask_where(|i| is_tiny(a[i]) | is_tiny(b[i]) | is_tiny(c[i])),
            _ => 0,
        };
        match operator.function {
            FloatFunction::Less => self.words[to.at()].value = mask_where(|i| float(a[i]) < float(b[i])),
            FloatFunction::Equal => self.words[to.at()].value = mask_where(|i| float(a[i]) == float(b[i])),
            _ if mode & mode::ROUNDING != 0 => return u64::MAX,
            function => {
                let Some(result) = float_row(function, sources) else { return u64::MAX };
                self.rows[to.at()] = result;
                let flushes = mode & mode::OUTPUT_DENORMALS == 0;
                return flushed | mask_where(|i| float(result.0[i]).is_nan() | flushes & is_tiny(result.0[i]));
            }
        }
        flushed
    }

    /// Takes a shortcut, unless some lane needs more than the host's arithmetic. Says whether it did.
    #[inline(always)]
    pub(super) fn shortcut(&mut self, shortcut: &Shortcut) -> bool {
        // Not `array::map`, which is left out of line in a function this large.
        let [a, b, c] = shortcut.args;
        let args = [a as usize, b as usize, c as usize];
        let active = self.words[Place::ACTIVE.at()];
        if args.iter().fold(0, |lanes, &arg| lanes | self.doubts[arg].some) & active.value | active.unknown != 0 {
            return false;
        }
        // With a copy of all the rest in each arm, a result stays in vector registers until it is stored.
        macro_rules! one_of {
            ($($integer:ident)*; $($float:ident)*) => {
                match shortcut.kernel {
                    $(Kernel::Integer(Operator::$integer) => {
                        self.finish(Kernel::Integer(Operator::$integer), shortcut, args)
                    })*
                    $(Kernel::Float { function: FloatFunction::$float, flushes } => {
                        self.finish(Kernel::Float { function: FloatFunction::$float, flushes }, shortcut, args)
                    })*
                    Kernel::Copy => self.finish(Kernel::Copy, shortcut, args),
                    _ => false,
                }
            };
        }
        one_of!(Not And Or Xor Add Subtract Multiply ShiftLeft ShiftRight ShiftRightSigned; Add Multiply MultiplyAdd Min Max)
    }

    #[inline(always)]
    fn finish(&mut self, kernel: Kernel, shortcut: &Shortcut, args: [usize; 3]) -> bool {
        let sources = [&self.rows[args[0]].0, &self.rows[args[1]].0, &self.rows[args[2]].0];
        let [a, b, c] = sources;
        let result = match kernel {
            Kernel::Copy => Some(Row(*a)),
            Kernel::Integer(operator) => integer_row(Function { operator, width: 32, source_width: 32 }, a, b),
            Kernel::Float { function, flushes } => {
                // Not `Option::filter`: a call that is left out of line loses the vector instructions.
                let Some(Row(result)) = float_row(function, sources) else { return false };
                if has_nan(&result)
                    || flushes && any(|i| is_tiny(a[i]) | is_tiny(b[i]) | is_tiny(c[i]) | is_tiny(result[i]))
                {
                    return false;
                }
                Some(Row(result))
            }
        };
        let Some(result) = result else { return false };
        let (to, active) = (shortcut.to as usize, self.words[Place::ACTIVE.at()].value);
        let target = &mut self.rows[to];
        if active | shortcut.absent_lanes == u64::MAX {
            *target = result;
        } else {
            *target = blend(active, &result, target);
        }
        let doubt = &mut self.doubts[to];
        (doubt.some, doubt.all) = (doubt.some & !active, doubt.all & !active);
        true
    }
}

/// One host instruction tests two vectors for NaNs.
#[inline(always)]
fn has_nan(row: &[u32; LANES]) -> bool {
    let mut found = [0_u32; 8];
    for pair in row.chunks_exact(16) {
        for (lane, found) in found.iter_mut().enumerate() {
            *found |= u32::from(float(pair[lane]).is_nan() | float(pair[lane + 8]).is_nan()).wrapping_neg();
        }
    }
    found.into_iter().fold(0, |any, found| any | found) != 0
}

#[inline(always)]
fn any(holds: impl Fn(usize) -> bool) -> bool {
    (0..LANES).fold(0, |found, lane| found | u32::from(holds(lane)).wrapping_neg()) != 0
}

#[inline(always)]
fn signed(bits: u32, width: u8) -> i32 {
    (bits << (32 - width)) as i32 >> (32 - width)
}

#[inline(always)]
fn integer_row(
    Function { operator, width, source_width }: Function,
    a: &[u32; LANES],
    b: &[u32; LANES],
) -> Option<Row> {
    let keep = ones(width) as u32;
    Some(match operator {
        Operator::Not => row(|i| a[i] ^ keep),
        Operator::And => row(|i| a[i] & b[i]),
        Operator::Or => row(|i| a[i] | b[i]),
        Operator::Xor => row(|i| a[i] ^ b[i]),
        Operator::Add => row(|i| a[i].wrapping_add(b[i]) & keep),
        Operator::Subtract => row(|i| a[i].wrapping_sub(b[i]) & keep),
        Operator::Multiply => row(|i| a[i].wrapping_mul(b[i]) & keep),
        Operator::ShiftLeft => row(|i| a[i].unbounded_shl(b[i]) & keep),
        Operator::ShiftRight => row(|i| a[i].unbounded_shr(b[i])),
        Operator::ShiftRightSigned => row(|i| (signed(a[i], width) >> b[i].min(31)) as u32 & keep),
        Operator::Extract(low) => row(|i| a[i] >> low & keep),
        Operator::Concat => row(|i| a[i] << (width - source_width) | b[i]),
        Operator::SignExtend => row(|i| signed(a[i], source_width) as u32 & keep),
        _ => return None,
    })
}

#[inline(always)]
fn float(bits: u32) -> f32 {
    f32::from_bits(bits)
}

/// Whether flushing may change a number. The smallest normal one counts: rounding may have made it from a denormal.
#[inline(always)]
fn is_tiny(bits: u32) -> bool {
    (bits & !(1 << 31)).wrapping_sub(1) < f32::MIN_POSITIVE.to_bits()
}

/// The results when rounding to nearest, on lanes where they are no NaN and nothing is flushed.
#[inline(always)]
fn float_row(function: FloatFunction, [a, b, c]: [&[u32; LANES]; 3]) -> Option<Row> {
    let choose = |first: bool, a, b| match float(a).is_nan() | float(b).is_nan() {
        true => u32::MAX,
        false if first => a,
        false => b,
    };
    Some(match function {
        FloatFunction::Add => row(|i| (float(a[i]) + float(b[i])).to_bits()),
        FloatFunction::Multiply => row(|i| (float(a[i]) * float(b[i])).to_bits()),
        FloatFunction::MultiplyAdd => row(|i| float(a[i]).mul_add(float(b[i]), float(c[i])).to_bits()),
        FloatFunction::Min => row(|i| choose(float(a[i]).total_cmp(&float(b[i])).is_lt(), a[i], b[i])),
        FloatFunction::Max => row(|i| choose(float(a[i]).total_cmp(&float(b[i])).is_gt(), a[i], b[i])),
        _ => return None,
    })
}
