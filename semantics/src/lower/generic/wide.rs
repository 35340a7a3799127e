//! Integers of any width. Up to 64 bits, each operation is the plain one.

use smallvec::SmallVec;

use crate::lower::bits::Bits;
use crate::operator::Operator;

/// Limbs of 64 bits, the lowest first. The last may be shorter.
#[derive(Clone)]
pub(in crate::lower) struct Wide<'a>(SmallVec<[Bits<'a>; 2]>);

impl<'a> From<Bits<'a>> for Wide<'a> {
    fn from(bits: Bits<'a>) -> Self {
        Self([bits].into_iter().collect())
    }
}

impl<'a> Wide<'a> {
    /// The parts side by side, the first lowest.
    pub fn join(parts: impl IntoIterator<Item = Bits<'a>>) -> Self {
        let mut limbs = SmallVec::<[Bits; 2]>::new();
        for part in parts {
            let room = limbs.last().map_or(0, |last| 64 - last.width).min(part.width);
            if let Some(last) = limbs.last_mut().filter(|_| room > 0) {
                *last = part.low(room).above(*last);
            }
            limbs.extend((room < part.width).then(|| part.high(part.width - room)));
        }
        Self(limbs)
    }

    pub fn concatenate(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(parts.into_iter().flat_map(|part| part.0))
    }

    pub fn width(&self) -> u32 {
        self.0.iter().map(|limb| u32::from(limb.width)).sum()
    }

    /// The value, if it has up to 64 bits.
    pub fn narrow(&self) -> Option<Bits<'a>> {
        (self.0.len() == 1).then(|| self.0[0])
    }

    pub fn as_constant(&self) -> Option<u64> {
        self.0[0].as_constant().filter(|_| self.0[1..].iter().all(|limb| limb.as_constant() == Some(0)))
    }

    pub fn limbs(&self) -> &[Bits<'a>] {
        &self.0
    }

    /// A constant of the same width, extended with its sign.
    pub fn number(&self, value: i64) -> Self {
        Self::from(self.0[0].constant(value as u64, 64)).extend(self.width(), true)
    }

    /// The least signed number of the same width.
    pub fn least_signed(&self) -> Self {
        self.number(1).shifted_left(self.width() - 1)
    }

    pub fn field(&self, low: u32, width: u32) -> Self {
        Self::join(self.0.iter().zip((0..).step_by(64)).filter_map(|(limb, start): (_, u32)| {
            let (from, to) = (low.max(start), (low + width).min(start + u32::from(limb.width)));
            (from < to).then(|| limb.field((from - start) as u8, (to - from) as u8))
        }))
    }

    pub fn low(&self, width: u32) -> Self {
        self.field(0, width)
    }

    /// Up to 64 bits from bit `low` upwards.
    pub fn bits(&self, low: u32, width: u32) -> Bits<'a> {
        self.field(low, width).0[0]
    }

    /// Its fields of `width` bits. The last may be shorter.
    pub fn split(&self, width: u32) -> impl DoubleEndedIterator<Item = Bits<'a>> {
        (0..self.width().div_ceil(width)).map(move |index| self.bits(index * width, width))
    }

    /// Its dwords, the last filled with zeros.
    pub fn dwords(&self) -> impl Iterator<Item = Bits<'a>> {
        self.split(32).map(|dword| dword.resize(32))
    }

    pub fn sign(&self) -> Bits<'a> {
        self.bits(self.width() - 1, 1)
    }

    /// Widened with zeros or copies of the sign, or cut.
    pub fn extend(&self, width: u32, signed: bool) -> Self {
        if width <= self.width() {
            return self.low(width);
        }
        let top = self.0[self.0.len() - 1];
        let limb = |index: u32| {
            let width = (width - 64 * index).min(64) as u8;
            match self.0.get(index as usize) {
                Some(limb) => limb.extend(width, signed),
                None if signed => top.sign().extend(width, true),
                None => top.constant(0, width),
            }
        };
        Self((0..width.div_ceil(64)).map(limb).collect())
    }

    pub fn map(&self, change: impl Fn(Bits<'a>) -> Bits<'a>) -> Self {
        Self(self.0.iter().copied().map(change).collect())
    }

    pub fn zip(&self, other: &Self, combine: impl Fn(Bits<'a>, Bits<'a>) -> Bits<'a>) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(&a, &b)| combine(a, b)).collect())
    }

    /// `then` where `condition` is set. It chooses dword by dword, as the hardware does.
    pub fn select(condition: Bits<'a>, then: &Self, otherwise: &Self) -> Self {
        Self::join(then.split(32).zip(otherwise.split(32)).map(|(a, b)| condition.select(a, b)))
    }

    pub fn equals(&self, other: &Self) -> Bits<'a> {
        self.0.iter().zip(&other.0).fold(self.0[0].constant(1, 1), |all, (a, &b)| all & a.equals(b))
    }

    pub fn is_zero(&self) -> Bits<'a> {
        self.equals(&self.number(0))
    }

    pub fn less(&self, other: &Self, signed: bool) -> Bits<'a> {
        let limb = |index: usize| self.0[index].less(other.0[index], signed && index + 1 == self.0.len());
        (1..self.0.len()).fold(limb(0), |lower, index| self.0[index].equals(other.0[index]).select(lower, limb(index)))
    }

    pub fn add(&self, other: &Self) -> Self {
        self.ripple(other, |a, b| a + b, |a, _, sum| sum.below(a))
    }

    pub fn subtract(&self, other: &Self) -> Self {
        self.ripple(other, |a, b| a - b, |a, b, _| a.below(b))
    }

    /// `step` on each limb, and again with what the one below `carries`.
    fn ripple(
        &self,
        other: &Self,
        step: fn(Bits<'a>, Bits<'a>) -> Bits<'a>,
        carries: fn(Bits<'a>, Bits<'a>, Bits<'a>) -> Bits<'a>,
    ) -> Self {
        let mut carry = self.0[0].constant(0, 1);
        let limbs = self.0.iter().zip(&other.0).zip(1..).map(|((&a, &b), count)| {
            let (partial, incoming) = (step(a, b), carry.resize(a.width));
            let result = step(partial, incoming);
            if count < self.0.len() {
                carry = carries(a, b, partial) | carries(partial, incoming, result);
            }
            result
        });
        Self(limbs.collect())
    }

    pub fn multiply(&self, other: &Self) -> Self {
        if let Some((a, b)) = self.narrow().zip(other.narrow()) {
            return (a * b).into();
        }
        let mut sum: Vec<_> = self.number(0).dwords().map(|it| it.resize(64)).collect();
        for (a, row) in self.dwords().zip(0..).filter(|(a, _)| a.as_constant() != Some(0)) {
            let mut carry = a.constant(0, 64);
            for (place, b) in sum[row..].iter_mut().zip(other.dwords()) {
                let product = if b.as_constant() == Some(0) { b.resize(64) } else { a.resize(64) * b.resize(64) };
                let total = product + *place + carry;
                (*place, carry) = (total.low(32).resize(64), total.high(32).resize(64));
            }
        }
        Self::join(sum.into_iter().map(|it| it.low(32))).low(self.width())
    }

    pub fn negated_if(&self, condition: Bits<'a>) -> Self {
        Self::select(condition, &self.number(0).subtract(self), self)
    }

    pub fn shifted_left(&self, distance: u32) -> Self {
        Self::concatenate([self.number(0).low(distance), self.clone()]).low(self.width())
    }

    pub fn shifted_right(&self, distance: u32, signed: bool) -> Self {
        self.extend(self.width() + distance, signed).field(distance, self.width())
    }

    /// A shift by an `amount` that is less than the width.
    pub fn shift(&self, operator: Operator, amount: Bits<'a>) -> Self {
        let signed = operator == Operator::ShiftRightSigned;
        if let Some(value) = self.narrow() {
            let amount = amount.resize(value.width);
            return if operator == Operator::ShiftLeft { value << amount } else { value.shift_right(amount, signed) }
                .into();
        }
        let stages = (0..amount.width).take_while(|&bit| 1 << bit < self.width());
        stages.fold(self.clone(), |value, bit| match operator {
            Operator::ShiftLeft => Self::select(amount.bit(bit), &value.shifted_left(1 << bit), &value),
            _ => Self::select(amount.bit(bit), &value.shifted_right(1 << bit, signed), &value),
        })
    }

    /// The number of its ones, or of its leading or trailing zeros.
    pub fn count(&self, operator: Operator) -> Self {
        if let Some(value) = self.narrow() {
            return value.unary(operator).into();
        }
        let mut limbs = self.0.clone();
        if operator == Operator::TrailingZeros {
            limbs.reverse();
        }
        let count = limbs.into_iter().fold(self.0[0].constant(0, 32), |further, limb| {
            limb.unary(operator).resize(32)
                + if operator == Operator::CountOnes { further } else { limb.equals(0).select(further, 0) }
        });
        count.into()
    }
}
